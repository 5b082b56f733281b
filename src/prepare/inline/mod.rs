//! The inliner.
//!
//! Functions are visited after those that they name, so a callee is judged by its size once it has been simplified,
//! and recursion is never followed. On IR that was optimized before, hardly any call qualifies, and the cost is one
//! look at each instruction.

mod locations;
mod protections;
mod references;
mod splice;

use super::{merge_blocks, optimizes, remove_unreachable};
use crate::ir::{
    Arena, Attributes, Call, Callee, Function, Intrinsic, IntrinsicTraits, Module, Op, Param, Passing, SymbolId, Tail,
    Value,
};
use crate::target::Features;
use crate::target::{Inline, Target};
use crate::{Context, Error, Options, Report, Result};
use locations::Locations;
use references::{References, is_disposable};

/// The largest callee that is inlined although an optimizer may have seen it and declined.
const TINY: usize = 8;
/// The largest other callee that is inlined at any call, without and with `inlinehint`, and at its only call.
const SMALL: usize = 16;
const HINTED: usize = 48;
const CALLED_ONCE: usize = 400;
/// The mentions of a function that is called once.
const ONE_CALL: u32 = 2;
/// By how much promoting its slots may shrink a function.
const SHRINKAGE: usize = 4;
/// No choice of ours takes a caller past this many instructions, or adds this many bytes to its frame.
const MAX_CALLER: usize = 10_000;
const MAX_FRAME: u64 = 512;
/// How many instructions may be copied on demand in any module, and how many more for each that it has. Without a
/// limit, forty functions that each call the next twice would fill any memory.
const LEAST_FORCED: usize = 1 << 22;
const FORCED_PER_INSTRUCTION: usize = 512;
/// A call through a pointer may become direct once its caller is inlined.
const MAX_ROUNDS: usize = 3;

/// Some steps of the list of passes, which tell whether they found work.
type Steps<'a> = &'a dyn Fn(&mut Function, &mut Context) -> Result<bool>;

/// What the list of passes has run on a function before it is judged, and after calls are inlined into it.
pub(crate) struct Simplifier<'a> {
    pub promote_slots: Steps<'a>,
    pub improve: Steps<'a>,
    pub settle_queries: Steps<'a>,
}

/// Inlines calls, and removes the local functions and variables that nothing needs.
pub(crate) fn inline(
    module: &mut Module,
    options: &Options,
    target: &dyn Target,
    simplifier: &Simplifier,
    report: &mut Report,
) -> Result<()> {
    let policy = |function: &Function| policy(module, function, options, target);
    if !options.optimize() && module.functions.iter().all(|function| policy(function) == Inline::Never) {
        return Ok(());
    }
    let mut references = References::new(module);
    let count = module.symbols.len();
    let mut places = Arena::filled(count, None);
    let mut policies = Arena::filled(count, Inline::Never);
    for (index, function) in module.functions.iter().enumerate() {
        places[function.symbol] = Some(index);
        policies[function.symbol] = policy(function);
    }
    let mut functions: Vec<Option<Function>> = std::mem::take(&mut module.functions).into_iter().map(Some).collect();
    let instructions: usize = functions.iter().flatten().map(|function| function.insts.len()).sum();
    let mut inliner = Inliner {
        cx: Context::new(module, options, target),
        simplifier,
        ready: Arena::filled(count, None),
        raw: Arena::filled(count, false),
        locations: Locations::new(&module.metadata),
        places,
        policies,
        mentions: references.mentions(),
        room: MAX_CALLER + 2 * instructions,
        forced: 0,
        max_forced: LEAST_FORCED + FORCED_PER_INSTRUCTION * instructions,
    };
    for symbol in references.post_order(module.symbols.keys()) {
        let Some(place) = inliner.places[symbol] else { continue };
        let Some(mut function) = functions[place].take() else { continue };
        if references.0[symbol].iter().any(|&named| inliner.ready[named].is_some())
            && inliner.inline_into(&mut function, &functions).map_err(|error| error.within(module, &function))?
        {
            references.update(&function);
        }
        if !references.0[symbol].contains(&symbol) {
            inliner.ready[symbol] = inliner.consider(&mut function)?;
        }
        // This one is inlined nowhere, so its answers are final. What only the code that they rule out names can go.
        if inliner.ready[symbol].is_none() && (simplifier.settle_queries)(&mut function, &mut inliner.cx)? {
            references.update(&function);
        }
        functions[place] = Some(function);
    }
    report.absorb(inliner.cx.take_report());
    let nodes = { inliner }.locations.into_nodes();
    nodes.iter().for_each(|node| _ = module.metadata.add(node));
    module.functions = functions.into_iter().flatten().collect();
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
        Inline::IfItPays if has(Attributes::NO_INLINE | Attributes::OPT_NONE | Attributes::COLD) => Inline::Never,
        policy => policy,
    }
}

fn size(function: &Function) -> usize {
    function.blocks.items.iter().map(|data| data.insts.len() + data.edges.len().saturating_sub(2)).sum()
}

/// Whether the body means the same in another function's frame.
fn is_movable(function: &Function) -> bool {
    let is_tied = |call: &Call| {
        call.tail == Tail::Must || call.intrinsic().is_some_and(|called| called.is(IntrinsicTraits::TIED_TO_FRAME))
    };
    let grows_frame = |&value: &Value| matches!(function[value].op, Op::Alloca { .. } | Op::IndirectJump);
    // Nothing says where the references lie in a copy that is passed by value.
    let hides_references = function.attributes.contains(Attributes::GC)
        && function.signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }));
    !function.calls_returns_twice()
        && !hides_references
        && !function.calls.items.iter().any(is_tied)
        && function.blocks.items.iter().all(|data| data.label.is_none() && !data.insts.iter().any(grows_frame))
}

/// Whether a body that was written for the features `own` can be compiled with `new` ones.
fn keeps_meaning(function: &Function, own: Features, new: Features, target: &dyn Target) -> bool {
    // A vector that no register held may get one with more features, and so not be where its callee looks.
    let passes_vector = |call: &Call| {
        let mut values = call.signature.params.iter().chain(&call.signature.results);
        matches!(call.callee, Callee::Pointer)
            && values.any(|value| value.ty.is_vector() && !target.legal(own).has_type(value.ty))
    };
    new == own || new.has(own) && !function.calls.items.iter().any(passes_vector)
}

fn has_statepoints(function: &Function) -> bool {
    [Intrinsic::Statepoint, Intrinsic::GcBase, Intrinsic::GcOffset].iter().any(|&of| function.calls_intrinsic(of))
}

fn is_special(call: &Call) -> bool {
    let details = call.details.as_deref();
    call.tail == Tail::Must
        || details.is_some_and(|more| !more.bundles.is_empty() || more.statepoint_id.is_some() || more.patch_bytes > 0)
}

/// Whether a call is an ordinary one, and passes and expects what the function takes and gives.
fn fits_call(callee: &Function, call: &Call) -> bool {
    let same = |a: &[Param], b: &[Param]| a.iter().map(|a| (a.ty, a.passing)).eq(b.iter().map(|b| (b.ty, b.passing)));
    same(&call.signature.params, &callee.signature.params)
        && same(&call.signature.results, &callee.signature.results)
        && !is_special(call)
}

#[derive(Clone, Copy)]
struct Candidate {
    size: usize,
    /// Whether its callers are likely to be unoptimized too, or to need folding once it is in them.
    is_raw: bool,
}

struct Inliner<'a> {
    cx: Context<'a>,
    simplifier: &'a Simplifier<'a>,
    locations: Locations<'a>,
    places: Arena<SymbolId, Option<usize>>,
    policies: Arena<SymbolId, Inline>,
    mentions: Arena<SymbolId, u32>,
    /// The functions that have been visited and are to be inlined.
    ready: Arena<SymbolId, Option<Candidate>>,
    /// The functions that turned out to be unoptimized.
    raw: Arena<SymbolId, bool>,
    /// How many more instructions we may choose to copy, and how many were copied on demand.
    room: usize,
    forced: usize,
    max_forced: usize,
}

impl Inliner<'_> {
    /// Simplifies a function that may be worth inlining, and says whether it is.
    fn consider(&mut self, function: &mut Function) -> Result<Option<Candidate>> {
        let symbol = function.symbol;
        let policy = self.policies[function.symbol];
        let is_forced = policy == Inline::Always;
        let may_be_raw = is_forced || self.raw[symbol] || !function.slots.is_empty();
        let limit = match policy {
            _ if self.mentions[symbol] == 0 => return Ok(None),
            Inline::Never => return Ok(None),
            Inline::Always => usize::MAX,
            _ if !may_be_raw => TINY,
            _ if self.mentions[symbol] == ONE_CALL && is_disposable(&self.cx.module.symbols[symbol]) => CALLED_ONCE,
            _ if function.attributes.contains(Attributes::INLINE_HINT) => HINTED,
            _ => SMALL,
        };
        if size(function) > limit.saturating_mul(if may_be_raw { SHRINKAGE } else { 1 }) || !is_movable(function) {
            return Ok(None);
        }
        remove_unreachable(function);
        if optimizes(function, &self.cx) && (self.simplifier.promote_slots)(function, &mut self.cx)? {
            (self.simplifier.improve)(function, &mut self.cx)?;
            self.raw[symbol] = true;
        }
        let candidate = Candidate { size: size(function), is_raw: is_forced || self.raw[symbol] };
        let frame = function.slots.items.iter().fold(0, |bytes, slot| slot.size.saturating_add(bytes));
        let is_small = frame <= MAX_FRAME && candidate.size <= if candidate.is_raw { limit } else { TINY };
        Ok((is_forced || is_small).then_some(candidate))
    }

    /// Says whether there was a call to inline.
    fn inline_into(&mut self, caller: &mut Function, functions: &[Option<Function>]) -> Result<bool> {
        if caller.attributes.contains(Attributes::NAKED) || has_statepoints(caller) {
            return Ok(false);
        }
        let optimizes = optimizes(caller, &self.cx);
        for round in 0..MAX_ROUNDS {
            let mut changed = false;
            let mut is_raw = false;
            let mut caller_size = size(caller);
            for block in caller.blocks.keys() {
                for at in (0..caller.blocks[block].insts.len()).rev() {
                    let site = caller.blocks[block].insts[at];
                    let Some((callee, candidate)) = self.callee_at(caller, site, functions) else { continue };
                    let size = candidate.size;
                    if self.policies[callee.symbol] == Inline::Always {
                        self.forced += size;
                    } else if !optimizes || caller_size + size > MAX_CALLER {
                        continue;
                    } else if size <= self.room {
                        self.room -= size;
                    } else {
                        self.cx.note_spent("inlining");
                        continue;
                    }
                    if self.forced > self.max_forced {
                        let limit = self.max_forced;
                        return Err(Error::limit(format!("inlining would copy more than {limit} instructions")));
                    }
                    splice::splice(caller, block, at, callee, &mut self.locations);
                    changed = true;
                    is_raw |= candidate.is_raw;
                    caller_size += size;
                }
            }
            if !changed {
                return Ok(round > 0);
            }
            caller.resolve_copies();
            remove_unreachable(caller);
            merge_blocks(caller);
            if !optimizes || !((self.simplifier.promote_slots)(caller, &mut self.cx)? || is_raw) {
                break;
            }
            (self.simplifier.improve)(caller, &mut self.cx)?;
            self.raw[caller.symbol] = true;
        }
        Ok(true)
    }

    /// The function that an instruction calls, if it is ready and fits there.
    fn callee_at<'f>(
        &self,
        caller: &Function,
        site: Value,
        functions: &'f [Option<Function>],
    ) -> Option<(&'f Function, Candidate)> {
        let inst = &caller[site];
        let call = &caller.calls[inst.op.call()?];
        let symbol = caller.callee(site)?;
        let candidate = self.ready[symbol]?;
        let callee = functions[self.places[symbol]?].as_ref()?;
        let features = |function| self.cx.target.features(self.cx.options, function).ok();
        // Selectors are numbered by the function's list of types.
        let pads_fit = callee.pads.is_empty()
            || matches!(inst.op, Op::Call(_))
                && caller.personality.is_none_or(|own| callee.personality == Some(own))
                && caller.type_infos.iter().zip(&callee.type_infos).all(|(a, b)| a == b);
        let ours = caller.attributes;
        let theirs = callee.attributes;
        let is_refused = call.attributes.intersects(Attributes::NO_INLINE | Attributes::COLD)
            || (ours ^ theirs).contains(Attributes::NO_IMPLICIT_FLOAT)
            || ours.contains(Attributes::OPT_SIZE) && candidate.size > SMALL && self.mentions[symbol] > ONE_CALL;
        let fits = fits_call(callee, call)
            && pads_fit
            && (self.policies[symbol] == Inline::Always || protections::are_kept(caller, callee))
            && !(ours ^ theirs).intersects(Attributes::GC | Attributes::STRICT_FP)
            && (self.policies[symbol] == Inline::Always || !is_refused)
            && ((&caller.cpu, &caller.features) == (&callee.cpu, &callee.features)
                || keeps_meaning(callee, features(callee)?, features(caller)?, self.cx.target));
        fits.then_some((callee, candidate))
    }
}
