//! Infers from a body what its callers can rely on: which memory it reads and writes, what it does with each pointer
//! that it is given, and how it can end.
//!
//! What is found goes to the calls, not to the definition, whose attributes also say which unwind tables it needs.

use std::sync::Arc;

use super::calls::pad_of;
use crate::ir::{
    Arena, Attributes, Block, Call, Callee, Cfg, Function, Intrinsic, MemoryEffects, ModRef, Module, Op, Param,
    PointerFacts, Setting, Signature, SymbolId, SymbolKind, Value,
};

/// How often the blocks are walked to follow pointers round loops. If that is not enough, nothing is inferred.
const MAX_SWEEPS: usize = 6;

/// What a pointer may be derived from: a bit for each of the first parameters, and one for all memory that is reached
/// in another way. The function's own slots and constant variables have none.
type Sources = u32;
const OTHER: Sources = 1 << 31;
const MAX_PARAMETERS: usize = 31;

/// What holds for every call of a function.
pub(super) struct Summary {
    attributes: Attributes,
    /// The signature as a call has it, with the facts about each pointer.
    signature: Arc<Signature>,
}

impl Summary {
    /// Every block must be reachable.
    pub fn of(function: &Function, module: &Module) -> Option<Summary> {
        // Code that the body does not show would run in such a function.
        let additions = [
            Setting::Patchable,
            Setting::PatchableEntry,
            Setting::EntryHookAfterInlining,
            Setting::ExitHookAfterInlining,
        ];
        if function.attributes.intersects(Attributes::GC | Attributes::FENTRY | Attributes::RETURNS_TWICE)
            || function.entry_data.is_some()
            || function.signature.fixed_params.is_some()
            || function.signature.params.len() > MAX_PARAMETERS
            || additions.iter().any(|&setting| function.settings.text(setting).is_some())
            || function.calls_returns_twice()
        {
            return None;
        }
        let cfg = Cfg::new(function);
        let mut survey = Survey::new(function, module);
        (0..MAX_SWEEPS).find(|_| !survey.sweep(&cfg))?;
        Some(survey.conclude())
    }

    /// Keeps later passes from making the summary untrue, by using a parameter's memory as room for a temporary.
    pub fn bind(function: &mut Function) {
        let spare = PointerFacts::DEAD_ON_RETURN | PointerFacts::DEAD_ON_UNWIND;
        if function.signature.params.iter().any(|param| param.facts.intersects(spare)) {
            Arc::make_mut(&mut function.signature).params.iter_mut().for_each(|param| param.facts -= spare);
        }
    }
}

/// Adds to each direct call what is known of its callee.
pub(super) fn inform_calls(function: &mut Function, summaries: &Arena<SymbolId, Option<Summary>>) {
    for block in function.blocks.keys() {
        for index in 0..function.blocks[block].insts.len() {
            let site = function.blocks[block].insts[index];
            let Some(summary) = function.callee(site).and_then(|callee| summaries[callee].as_ref()) else { continue };
            let Some(call) = function[site].op.call() else { continue };
            inform(&mut function.calls[call], summary);
        }
    }
}

fn inform(call: &mut Call, summary: &Summary) {
    let known = &summary.signature;
    let pairs = || call.signature.params.iter().zip(&known.params);
    let agrees = call.signature.params.len() == known.params.len()
        && call.signature.results.len() == known.results.len()
        && pairs().all(|(given, known)| (given.ty, given.passing) == (known.ty, known.passing));
    if !call.is_ordinary() || !agrees {
        return;
    }
    call.attributes |= summary.attributes;
    if pairs().all(|(given, known)| given.facts.contains(known.facts)) {
        return;
    }
    let says_no_more =
        |(given, known): (&Param, &Param)| Param { facts: given.facts | known.facts, ..*given } == *known;
    let site = &call.signature;
    if pairs().all(says_no_more) && (site.conv, &site.results, site.fixed_params) == (known.conv, &known.results, None)
    {
        call.signature = known.clone();
        return;
    }
    for (given, known) in Arc::make_mut(&mut call.signature).params.iter_mut().zip(&known.params) {
        given.facts |= known.facts;
    }
}

/// All sets only grow, so a sweep may visit an instruction again.
struct Survey<'a> {
    function: &'a Function,
    module: &'a Module,
    sources: Arena<Value, Sources>,
    read: Sources,
    written: Sources,
    captured: Sources,
    /// The pointers whose address has been looked at.
    compared: Sources,
    hidden: ModRef,
    returns: bool,
    unwinds: bool,
    may_never_end: bool,
}

impl<'a> Survey<'a> {
    fn new(function: &'a Function, module: &'a Module) -> Self {
        let mut sources = Arena::filled(function.insts.len(), 0);
        for (index, &param) in function.blocks[Function::ENTRY].params.iter().enumerate() {
            sources[param] = 1 << index;
        }
        // The float environment is such memory. A stack limit is read through a parameter, and may end in a trap.
        let is_strict = function.attributes.contains(Attributes::STRICT_FP);
        let has_limit = function.settings.text(Setting::StackLimit).is_some();
        Survey {
            function,
            module,
            sources,
            read: if has_limit { Sources::MAX } else { 0 },
            written: 0,
            captured: 0,
            compared: 0,
            hidden: if is_strict { ModRef::all() } else { ModRef::empty() },
            returns: false,
            unwinds: false,
            may_never_end: has_limit,
        }
    }

    fn sources(&self, value: Value) -> Sources {
        let inst = &self.function[value];
        match inst.op {
            _ if !inst.ty.is_pointer() => 0,
            Op::Slot(_) | Op::Undef => 0,
            Op::Symbol(symbol)
                if matches!(self.module.symbols[symbol].kind, SymbolKind::Variable { constant: true, .. }) =>
            {
                0
            }
            op if op.is_leaf() => OTHER,
            _ => self.sources[value],
        }
    }

    /// Says whether something was learnt about a block that had been visited before.
    fn sweep(&mut self, cfg: &Cfg) -> bool {
        let function = self.function;
        let mut is_stale = false;
        for &block in &cfg.order {
            let data = &function.blocks[block];
            data.insts.iter().for_each(|&value| self.visit(block, value));
            for edge in &data.edges {
                let leads_back = cfg.rank(edge.to) <= cfg.rank(block);
                self.may_never_end |= leads_back;
                for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                    let new = self.sources(arg) & !self.sources[param];
                    self.sources[param] |= new;
                    is_stale |= leads_back && new != 0;
                }
            }
        }
        is_stale
    }

    fn touch(&mut self, sources: Sources, usage: ModRef) {
        if usage.contains(ModRef::READ) {
            self.read |= sources;
        }
        if usage.contains(ModRef::WRITE) {
            self.written |= sources;
        }
    }

    fn capture(&mut self, values: &[Value]) {
        self.captured |= values.iter().fold(0, |all, &value| all | self.sources(value));
    }

    fn visit(&mut self, block: Block, value: Value) {
        let function = self.function;
        let inst = &function[value];
        let mut result = OTHER;
        match inst.op {
            Op::PtrAdd | Op::Freeze => result = self.sources(inst.args[0]),
            Op::Select => result = self.sources(inst.args[1]) | self.sources(inst.args[2]),
            Op::Alloca { .. } => result = 0,
            Op::Eq | Op::Ne if function.as_const(inst.args[1]) == Some(0) => {}
            op if op.is_int_compare() => self.compared |= self.sources(inst.args[0]) | self.sources(inst.args[1]),
            Op::Load(access) if access.is_simple() => self.read |= self.sources(inst.args[0]),
            Op::Store(access) if access.is_simple() => {
                self.written |= self.sources(inst.args[0]);
                self.capture(&inst.args[1..]);
            }
            Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk) if !bulk.volatile => {
                self.written |= self.sources(inst.args[0]);
                self.read |= self.sources(inst.args[1]);
            }
            Op::Call(call) | Op::Invoke(call) | Op::AsmGoto(call) => self.call(block, value, &function.calls[call]),
            Op::Return => {
                self.returns = true;
                self.capture(&inst.args);
            }
            Op::LifetimeStart(_) | Op::LifetimeEnd(_) | Op::StackSave | Op::StackRestore | Op::LandingPad(_) => {}
            op if op.is_terminator() || !op.has_effect() && op.access().is_none() => self.capture(&inst.args),
            // It may synchronize with another thread, talk to a device, or fault.
            _ => {
                self.capture(&inst.args);
                self.touch(OTHER, ModRef::all());
                self.hidden = ModRef::all();
                self.may_never_end = true;
            }
        }
        self.sources[value] = result;
    }

    fn call(&mut self, block: Block, site: Value, call: &Call) {
        let function = self.function;
        let inst = &function[site];
        let effects = match &call.callee {
            Callee::Asm(_) => Attributes::empty(),
            _ => call.attributes,
        }
        .memory_effects();
        self.touch(OTHER, effects.other);
        self.hidden |= effects.hidden;
        for (index, &arg) in inst.args.iter().enumerate() {
            let sources = self.sources(arg);
            self.touch(sources, call.use_of_operand(index));
            if !call.spares_operand(index, PointerFacts::NO_CAPTURE) {
                self.captured |= sources;
            }
            if !call.spares_operand(index, PointerFacts::ANY_ADDRESS) {
                self.compared |= sources;
            }
        }
        self.may_never_end |=
            !call.attributes.contains(Attributes::WILL_RETURN) || matches!(call.callee, Callee::Asm(_));
        let may_unwind = match call.callee {
            _ if call.attributes.contains(Attributes::NO_UNWIND) => false,
            // If nothing else in the function unwinds, no call of it does.
            Callee::Pointer => function.callee(site) != Some(function.symbol),
            Callee::Intrinsic(called, _) => {
                matches!(called, Intrinsic::Statepoint | Intrinsic::Deoptimize | Intrinsic::Other)
            }
            Callee::Asm(_) => false,
        };
        // The search for a handler passes a mere cleanup, even one that never resumes.
        let is_caught = matches!(inst.op, Op::Invoke(_))
            && pad_of(function, function.blocks[block].edges[1].to).is_some_and(|pad| function.catches_everything(pad));
        self.unwinds |= may_unwind && !is_caught;
    }

    fn conclude(self) -> Summary {
        let usage_of = |sources: Sources| {
            let mut usage = ModRef::empty();
            usage.set(ModRef::READ, self.read & sources != 0);
            usage.set(ModRef::WRITE, self.written & sources != 0);
            usage
        };
        let other = usage_of(OTHER);
        // A pointer that was captured may have come back as any other.
        let by_detour = if self.captured & !OTHER != 0 { other } else { ModRef::empty() };
        let mut attributes =
            Attributes::from(MemoryEffects { arguments: usage_of(!OTHER) | by_detour, other, hidden: self.hidden });
        attributes.set(Attributes::NO_RETURN, !self.returns);
        attributes.set(Attributes::NO_UNWIND, !self.unwinds);
        attributes.set(Attributes::WILL_RETURN, self.returns && !self.may_never_end);
        // A call that has become direct has not seen the declaration.
        let stated = Attributes::MEMORY
            | Attributes::NO_UNWIND
            | Attributes::NO_RETURN
            | Attributes::WILL_RETURN
            | Attributes::COLD;
        attributes |= self.function.attributes & stated;

        let mut signature = Signature::clone(&self.function.signature);
        for (index, param) in signature.params.iter_mut().enumerate() {
            let own = 1 << index;
            param.dereferenceable = 0;
            if param.ty.is_pointer() && !param.ty.is_vector() && self.captured & own == 0 {
                let mut facts = PointerFacts::NO_CAPTURE;
                facts.set(PointerFacts::ANY_ADDRESS, self.compared & own == 0);
                facts.set(PointerFacts::NO_READ, self.read & own == 0);
                facts.set(PointerFacts::NO_WRITE, self.written & own == 0);
                param.facts |= facts;
            }
        }
        Summary { attributes, signature: Arc::new(signature) }
    }
}
