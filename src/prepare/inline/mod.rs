//! The inliner.
//!
//! Functions are visited after those that they name. So a callee has been simplified, with its own calls inlined, by
//! the time that it is judged, and recursion is never followed. What it reads and writes is known by then too, which
//! helps the callers that keep their call.
//!
//! Functions that do not depend on each other form a *wave*, and are simplified side by side. Which calls are inlined
//! depends on how many are left in the whole module, so that is decided for one function after another. The output is
//! then the same for any number of threads.

mod cost;
mod fit;
mod locations;
mod protections;
mod splice;
mod unwind;

use std::cell::LazyCell;
use std::sync::{Mutex, PoisonError};

use super::effects::Summary;
use super::queries::may_have_queries;
use super::references::References;
use super::{merge_blocks, optimizes, remove_unreachable, simplify_calls, tidy};
use crate::analysis::Flow;
use crate::ir::hash::Set;
use crate::ir::{Arena, Attributes, Block, Function, Linkage, Mentions, Module, SymbolId, Value};
use crate::target::{Inline, Target};
use crate::{Context, Error, Options, Report, Result, threads};
use cost::{Candidate, Site};
use locations::Locations;

/// No choice of ours takes a caller past this many instructions, or past twice what it had.
const MAX_CALLER: usize = 10_000;
/// How many instructions we may choose to copy for each that the module has.
const CHOSEN_PER_INSTRUCTION: usize = 4;
/// How many instructions may be copied on demand in any module, and how many more for each that it has. Without a
/// limit, forty functions that each call the next twice would fill any memory.
const LEAST_FORCED: usize = 1 << 22;
const FORCED_PER_INSTRUCTION: usize = 512;
/// Once a caller is simplified, a call through a pointer may have become direct, and an argument constant.
const MAX_ROUNDS: usize = 4;
/// Fewer instructions are not worth a thread.
const LEAST_PER_THREAD: usize = 2048;
/// To improve a function of up to this many instructions once more takes little time.
const SMALL: usize = 60;
/// An exported function that came optimized is a candidate only if it has no more values. It stays for others to call,
/// so a larger one seldom pays.
const MAX_OPTIMIZED_VALUES: usize = 40;
/// A function with a slot for each so many values may be raw after all, whatever its attributes say.
const VALUES_PER_RAW_SLOT: usize = 48;

/// Some steps of the list of passes, which tell whether they found work.
type Steps<'a> = &'a (dyn Fn(&mut Function, &mut Context) -> Result<bool> + Sync);

/// What the list of passes has run on a function before it is judged, and after calls are inlined into it.
pub(crate) struct Simplifier<'a> {
    pub promote_slots: Steps<'a>,
    pub improve: Steps<'a>,
    pub settle_queries: Steps<'a>,
}

/// Inlines calls, tells the others what their callees do, and removes the local functions and variables that nothing
/// needs.
pub(crate) fn inline(
    module: &mut Module,
    options: &Options,
    target: &dyn Target,
    simplifier: &Simplifier,
    report: &mut Report,
) -> Result<()> {
    let policy = |function: &Function| policy(module, function, options, target);
    if !options.optimize() && module.functions.heads().iter().all(|function| policy(function) == Inline::Never) {
        return Ok(());
    }
    let references = References::new(module, options);
    let waves = references.waves(module);
    let mut policies = Arena::filled(module.symbols.len(), Inline::Never);
    module.functions.heads().iter().for_each(|function| policies[function.symbol] = policy(function));
    let order: Vec<SymbolId> = module.functions.heads().iter().map(|function| function.symbol).collect();
    let instructions: usize = module.functions.heads().iter().map(Function::value_count).sum();
    let mut bodies: Arena<SymbolId, Option<Box<Function>>> = module.symbols.keys().map(|_| None).collect();
    for function in module.functions.take_heads() {
        let symbol = function.symbol;
        bodies[symbol] = Some(Box::new(function));
    }
    let mut inliner = Inliner {
        module,
        options,
        target,
        simplifier,
        idle_contexts: Mutex::default(),
        locations: Locations::new(&module.metadata),
        summaries: module.symbols.keys().map(|_| None).collect(),
        candidates: module.symbols.keys().map(|_| None).collect(),
        bodies,
        policies,
        references,
        room: MAX_CALLER + CHOSEN_PER_INSTRUCTION * instructions,
        forced: 0,
        max_forced: LEAST_FORCED + FORCED_PER_INSTRUCTION * instructions,
    };
    for mut wave in waves {
        wave.retain(|&symbol| inliner.needs_visit(symbol));
        inliner.visit(&wave, report)?;
    }
    let functions = inliner.finish(&order, report)?;
    let Inliner { locations, references, idle_contexts, .. } = inliner;
    drop(idle_contexts);
    locations.into_nodes().iter().for_each(|node| _ = module.metadata.add(node));
    module.functions = functions.into();
    references.remove_unused(module);
    Ok(())
}

fn policy(module: &Module, function: &Function, options: &Options, target: &dyn Target) -> Inline {
    let has = |attributes| function.attributes.intersects(attributes);
    if has(Attributes::NAKED | Attributes::RETURNS_TWICE) || function.signature.fixed_params.is_some() {
        return Inline::Never;
    }
    if has(Attributes::ALWAYS_INLINE) {
        return Inline::Always;
    }
    match target.inlining(module, function, options) {
        _ if !module.symbols[function.symbol].is_exact() => Inline::Never,
        Inline::IfItPays if has(Attributes::NO_INLINE | Attributes::OPT_NONE) => Inline::Never,
        policy => policy,
    }
}

fn length(function: &Function) -> usize {
    function.blocks.items.iter().map(|data| data.insts.len() + data.edges.len().saturating_sub(2)).sum()
}

fn indirect_calls(function: &Function) -> usize {
    let is_indirect = |&value: &Value| {
        function[value].op.call().is_some_and(|call| function.calls[call].is_ordinary())
            && function.callee(value).is_none()
    };
    function.instructions().filter(is_indirect).count()
}

/// For each block, whether an edge leads from it or a later one to it or an earlier one. Any cycle through it has one.
fn spanned_by_way_back(function: &Function) -> Arena<Block, bool> {
    let mut spanned = Arena::filled(function.blocks.len(), false);
    let mut earliest = Block(u32::MAX);
    for block in function.blocks.keys().rev() {
        earliest = function.successors(block).fold(earliest, Block::min);
        spanned[block] = earliest <= block;
    }
    spanned
}

/// A function whose wave is under way.
struct Visit {
    function: Box<Function>,
    was_packed: bool,
    /// The length that our choices may take it to.
    max_length: usize,
    /// Whether it may have calls that have not been judged as they now stand.
    has_news: bool,
    was_spliced: bool,
    /// Whether LLVM's optimizer has seen all its calls, and has declined to inline those that are left.
    is_judged: bool,
    /// What it names now, if the module's counts are yet to learn of that.
    mentions: Option<Mentions>,
    summary: Option<Summary>,
    candidate: Option<Candidate>,
}

struct Inliner<'a> {
    module: &'a Module,
    options: &'a Options,
    target: &'a dyn Target,
    simplifier: &'a Simplifier<'a>,
    idle_contexts: Mutex<Vec<Context<'a>>>,
    locations: Locations<'a>,
    references: References,
    policies: Arena<SymbolId, Inline>,
    /// The functions that are not being visited. Any but a candidate may be packed.
    bodies: Arena<SymbolId, Option<Box<Function>>>,
    /// What is known of those that have been visited, and of those among them that can be inlined.
    summaries: Arena<SymbolId, Option<Summary>>,
    candidates: Arena<SymbolId, Option<Candidate>>,
    /// How many more instructions we may choose to copy, and how many were copied on demand.
    room: usize,
    forced: usize,
    max_forced: usize,
}

impl Inliner<'_> {
    /// Most functions that came optimized are nothing to their callers, and have nothing to learn of their callees.
    fn needs_visit(&self, symbol: SymbolId) -> bool {
        let Some(function) = &self.bodies[symbol] else { return false };
        let has_news = |callee: &SymbolId| self.candidates[*callee].is_some() || self.summaries[*callee].is_some();
        !self.is_judged(function)
            || function.slots.len() * VALUES_PER_RAW_SLOT > function.optimized_values
            || self.references.callees(symbol).iter().any(has_news)
    }

    /// Whether LLVM's optimizer has declined to inline a function. An exported one may have callers in other files.
    fn is_judged(&self, function: &Function) -> bool {
        let symbol = function.symbol;
        let is_tempting = function.optimized_values <= MAX_OPTIMIZED_VALUES
            && !self.module.symbols[symbol].is_local()
            && self.references.calls(symbol) > 0;
        function.came_optimized()
            && match self.policies[symbol] {
                Inline::Never => true,
                Inline::Always => false,
                _ => !is_tempting,
            }
    }

    fn visit(&mut self, wave: &[SymbolId], report: &mut Report) -> Result<()> {
        let mut visits = self.take_out(wave);
        self.side_by_side(&mut visits, report, Self::prepare)?;
        let mut done = Vec::with_capacity(visits.len());
        for round in 0..MAX_ROUNDS {
            for visit in &mut visits {
                visit.was_spliced =
                    self.inline_into(visit, report).map_err(|error| error.within(self.module, &visit.function))?;
            }
            if round > 0 {
                done.extend(visits.extract_if(.., |visit| !visit.was_spliced));
            }
            self.side_by_side(&mut visits, report, Self::simplify)?;
            done.extend(visits.extract_if(.., |visit| !visit.has_news));
        }
        done.extend(visits);
        self.side_by_side(&mut done, report, |this, visit, cx| {
            this.sum_up(visit, cx);
            if visit.was_packed && visit.candidate.is_none() {
                visit.function.pack(false);
            }
            visit.function.shrink();
            Ok(())
        })?;
        for visit in done {
            let symbol = visit.function.symbol;
            self.summaries[symbol] = visit.summary;
            self.candidates[symbol] = visit.candidate;
            self.bodies[symbol] = Some(visit.function);
        }
        Ok(())
    }

    /// Starts on those of some functions that are still needed.
    fn take_out(&mut self, symbols: &[SymbolId]) -> Vec<Visit> {
        let start = |function: Box<Function>| Visit {
            was_packed: function.is_packed(),
            function,
            max_length: MAX_CALLER,
            has_news: false,
            was_spliced: false,
            is_judged: false,
            mentions: None,
            summary: None,
            candidate: None,
        };
        let needed = symbols.iter().filter(|&&symbol| self.references.is_needed(symbol));
        needed.filter_map(|&symbol| self.bodies[symbol].take()).map(start).collect()
    }

    /// Gives the functions that are left, in their first order.
    fn finish(&mut self, order: &[SymbolId], report: &mut Report) -> Result<Vec<Function>> {
        let may_ask = |symbol: &SymbolId| self.bodies[*symbol].as_deref().is_some_and(may_have_queries);
        let mut visits = self.take_out(&order.iter().copied().filter(may_ask).collect::<Vec<_>>());
        self.side_by_side(&mut visits, report, |this, visit, cx| {
            visit.function.unpack();
            // Nothing more is inlined, so its answers are final. What only the code that they rule out names can go.
            if (this.simplifier.settle_queries)(&mut visit.function, cx)? {
                visit.mentions = Some(Mentions::of(&visit.function));
            }
            Ok(())
        })?;
        for Visit { function, .. } in visits {
            let symbol = function.symbol;
            self.bodies[symbol] = Some(function);
        }
        let needed = order.iter().filter(|&&symbol| self.references.is_needed(symbol));
        Ok(needed.filter_map(|&symbol| self.bodies[symbol].take()).map(|function| *function).collect())
    }

    /// Works on each function, on several threads if there are any, and then counts what they name.
    fn side_by_side(
        &mut self,
        visits: &mut [Visit],
        report: &mut Report,
        work: impl Fn(&Self, &mut Visit, &mut Context) -> Result<()> + Sync,
    ) -> Result<()> {
        let idle = || self.idle_contexts.lock().unwrap_or_else(PoisonError::into_inner);
        let one = |_: &mut (), visit: &mut Visit| {
            let kept = idle().pop();
            let mut cx = kept.unwrap_or_else(|| Context::new(self.module, self.options, self.target));
            let outcome = work(self, visit, &mut cx).map(|()| cx.take_report());
            idle().push(cx);
            outcome.map_err(|error| error.within(self.module, &visit.function))
        };
        let size: usize = visits.iter().map(|visit| visit.function.value_count()).sum();
        let threads = if self.options.optimize() { self.options.threads.min(size / LEAST_PER_THREAD) } else { 1 };
        let outcomes: Vec<Result<Report>> = threads::map(threads, visits.iter_mut(), || (), one)?.collect();
        for (visit, outcome) in visits.iter_mut().zip(outcomes) {
            report.absorb(outcome?);
            if let Some(mentions) = visit.mentions.take() {
                self.update(visit.function.symbol, mentions);
            }
        }
        Ok(())
    }

    fn update(&mut self, symbol: SymbolId, mentions: Mentions) {
        for unused in self.references.update(symbol, mentions) {
            self.bodies[unused] = None;
        }
    }

    /// Whether a function has to be simplified now, for the sake of its callers or of what it names. Any other is left
    /// to the stage `simplify`.
    fn matters(&self, function: &Function, cx: &Context) -> bool {
        let is_callee = self.references.calls(function.symbol) > 0;
        optimizes(function, cx) && (is_callee || self.references.names_function(function.symbol, self.module))
    }

    /// Does the little that it takes to see which calls a function makes, and with what.
    fn prepare(&self, visit: &mut Visit, cx: &mut Context) -> Result<()> {
        let function = &mut *visit.function;
        function.unpack();
        remove_unreachable(function);
        if self.matters(function, cx) {
            self.inform_calls(function);
            if (self.simplifier.promote_slots)(function, cx)? {
                tidy(function);
                simplify_calls(function);
            }
        }
        visit.is_judged = self.is_judged(function);
        visit.max_length = MAX_CALLER.max(2 * length(function));
        Ok(())
    }

    fn simplify(&self, visit: &mut Visit, cx: &mut Context) -> Result<()> {
        let function = &mut *visit.function;
        if visit.was_spliced {
            function.resolve_copies();
            remove_unreachable(function);
            merge_blocks(function);
        }
        visit.has_news = false;
        function.is_improved &= !visit.was_spliced;
        if !(self.matters(function, cx) || visit.was_spliced && optimizes(function, cx)) {
            visit.mentions = visit.was_spliced.then(|| Mentions::of(function));
            return Ok(());
        }
        if visit.was_spliced {
            (self.simplifier.promote_slots)(function, cx)?;
        }
        if function.came_optimized() {
            // What one optimized function gains from standing in another, the combiner's last run finds.
            function.is_improved = true;
            if !visit.was_spliced {
                return Ok(());
            }
            self.inform_calls(function);
            tidy(function);
        } else if self.can_wait(function) {
            tidy(function);
        } else {
            let indirect = indirect_calls(function);
            (self.simplifier.improve)(function, cx)?;
            self.inform_calls(function);
            // Another round means another run of the optimizer, which a large function is worth only for a new callee,
            // or for a verifier's sake.
            let is_small = length(function) <= SMALL;
            visit.has_news =
                is_small || self.target.has_verifier() || indirect > 0 && indirect_calls(function) < indirect;
        }
        visit.mentions = Some(Mentions::of(function));
        Ok(())
    }

    /// Whether a function is about to be inlined at its only call, and can as well be improved there. But what is
    /// promised of a parameter is lost by then, and a needless landing pad could keep the body from fitting.
    fn can_wait(&self, function: &Function) -> bool {
        self.policies[function.symbol] == Inline::IfItPays
            && self.references.calls_that_keep(function.symbol, self.module) == Some(1)
            && (SMALL..=cost::MAX_LENGTH / 2).contains(&length(function))
            && !function.signature.params.iter().any(|param| param.noalias || param.dereferenceable > 0)
            && function.pads.is_empty()
    }

    /// Tells each call what its callee has turned out to do, and draws the conclusions for the control flow.
    fn inform_calls(&self, function: &mut Function) {
        super::effects::inform_calls(function, &self.summaries);
        if simplify_calls(function) {
            tidy(function);
        }
    }

    fn sum_up(&self, visit: &mut Visit, cx: &Context) {
        let function = &*visit.function;
        let symbol = function.symbol;
        if !self.references.is_named(symbol) || visit.is_judged {
            return;
        }
        // Another copy of an ODR function may have been compiled to do more. A JIT replaces exported functions, and so
        // does a kernel.
        let declared = &self.module.symbols[symbol];
        let is_replaced = self.options.jit || self.target.has_verifier();
        let is_this_body =
            declared.is_local() || declared.linkage == Linkage::External && declared.is_exact() && !is_replaced;
        // Of a function that came optimized, its attributes say it all.
        if is_this_body && !function.came_optimized() && optimizes(function, cx) && self.target.looks_across_calls() {
            visit.summary = Summary::of(function, self.module);
        }
        if self.policies[symbol] != Inline::Never && !self.references.names_itself(symbol) {
            let counts_on_inlining = self.target.counts_on_inlining(self.module, function);
            visit.candidate = Candidate::of(function, self.policies[symbol], counts_on_inlining);
        }
        if visit.summary.is_some() {
            Summary::bind(&mut visit.function);
        }
    }

    /// Says whether there was a call to inline. Leaves copies, and perhaps blocks that nothing reaches.
    fn inline_into(&mut self, visit: &mut Visit, report: &mut Report) -> Result<bool> {
        let mut tables = unwind::Tables::of(&visit.function);
        let chosen = self.choose(visit, &mut tables, report)?;
        if chosen.is_empty() {
            return Ok(false);
        }
        let caller = &mut *visit.function;
        tables.give_to(caller);
        let body_at = |caller: &Function, site: Value| {
            let body = self.bodies[caller.callee(site)?].as_deref();
            if chosen.contains(&site) { body } else { None }
        };
        let handlers = unwind::open_pads(caller, |caller, site| body_at(caller, site).is_some_and(unwind::resumes));
        for block in caller.blocks.keys() {
            // Going backwards keeps the earlier calls of the block in their places.
            for at in (0..caller.blocks[block].insts.len()).rev() {
                if let Some(callee) = body_at(caller, caller.blocks[block].insts[at]) {
                    if !callee.came_optimized() {
                        caller.optimized_values = 0;
                    }
                    splice::splice(caller, block, at, callee, &handlers, &mut self.locations);
                }
            }
        }
        // The callees' last calls may be gone now, and the next caller should know.
        let mentions = Mentions::of(caller);
        self.update(caller.symbol, mentions);
        Ok(true)
    }

    /// The calls that are to be inlined.
    fn choose(&mut self, visit: &Visit, tables: &mut unwind::Tables, report: &mut Report) -> Result<Set<Value>> {
        let caller = &*visit.function;
        let mut chosen = Set::default();
        if !fit::takes_bodies(caller) {
            return Ok(chosen);
        }
        let may_choose = optimizes(caller, &Context::new(self.module, self.options, self.target));
        let flow = LazyCell::new(|| Flow::new(caller));
        let spanned = LazyCell::new(|| spanned_by_way_back(caller));
        let has_verifier = self.target.has_verifier();
        let counts_on_inlining = LazyCell::new(|| self.target.counts_on_inlining(self.module, caller));
        // Each copy of the caller would have the callee, so it is too early to tell whether this is its last call.
        let will_be_copied = has_verifier && self.policies[caller.symbol] == Inline::Always;
        let mut caller_length = length(caller);
        for (block, data) in caller.blocks.iter() {
            for &value in &data.insts {
                let Some(symbol) = caller.callee(value) else { continue };
                let (Some(candidate), Some(callee)) = (&self.candidates[symbol], &self.bodies[symbol]) else {
                    continue;
                };
                if !fit::fits_call(caller, value, callee) {
                    continue;
                }
                let is_forced = self.policies[symbol] == Inline::Always;
                let site = Site {
                    caller,
                    value,
                    frequency: &|| flow.frequencies[block],
                    may_repeat: &|| spanned[block],
                    calls: self.references.calls(symbol),
                    is_removable: !will_be_copied && self.references.calls_that_keep(symbol, self.module).is_some(),
                    is_exported: matches!(self.module.symbols[symbol].linkage, Linkage::External | Linkage::WeakOdr),
                    // A verifier checks an exported function by itself, and knows its arguments by their types alone.
                    is_expected: has_verifier
                        && (!self.module.symbols[symbol].is_local()
                            || candidate.counts_on_inlining
                            || *counts_on_inlining),
                };
                let is_wanted = is_forced
                    || may_choose
                        && caller_length + candidate.length <= visit.max_length
                        && candidate.pays(callee, &site);
                if !is_wanted
                    || !fit::fits(caller, block, value, callee, is_forced, self.options, self.target)
                    || !tables.admit(callee)
                {
                    continue;
                }
                if is_forced {
                    self.forced += candidate.length;
                } else if candidate.length <= self.room {
                    self.room -= candidate.length;
                } else {
                    *report.spent_budgets.entry("inlining").or_default() += 1;
                    continue;
                }
                if self.forced > self.max_forced {
                    return Err(Error::limit(format!(
                        "inlining would copy more than {} instructions",
                        self.max_forced
                    )));
                }
                caller_length += candidate.length;
                chosen.insert(value);
            }
        }
        Ok(chosen)
    }
}
