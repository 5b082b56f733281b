//! Returns, and the results of calls.
//!
//! Results that do not all fit the convention's registers go through memory: the caller passes its address as a first
//! argument, and the callee stores them there as the aggregate that they came from. These are ordinary stores and loads
//! of the results' own types, so the bits that pad an odd integer are zeros, as LLVM's loads take for granted.

use super::Legalizer;
use crate::ir::{
    Access, Args, Attributes, Block, Call, Function, Inst, Op, Param, Signature, Slot, SlotId, Tail, Type, Value,
};

/// So many results that registers hold need no rewriting, whatever their types and the convention.
pub(super) const MAX_PLAIN_RESULTS: usize = 2;

/// A callee may store results as aligned vectors, of up to 64 bytes.
const AREA_ALIGN: std::ops::RangeInclusive<u64> = 16..=64;

#[derive(Default)]
pub(super) struct Returns {
    /// The parameter that points at this function's results.
    own_area: Option<Value>,
    /// Results are read as soon as their call returns, so one slot serves all calls.
    shared_area: Option<SlotId>,
    tail_call: Option<TailCall>,
}

/// The last call that may become a jump, and that returns as this function does.
struct TailCall {
    block: Block,
    /// The instructions that put its results together.
    reception: std::ops::Range<usize>,
    registers: Args,
    results: Args,
}

impl Legalizer<'_, '_> {
    /// The results as registers return them, or `None` if they go through memory.
    pub(super) fn legal_results(&self, signature: &Signature) -> Option<Vec<Param>> {
        self.cx.target.fit_results(signature.conv, self.legal_params(&signature.results))
    }

    /// Gives the function the parameter that points at its results, if it needs one.
    pub(super) fn add_result_pointer(&mut self) {
        if self.legal_results(&self.function.signature).is_none() {
            self.returns.own_area = Some(self.function.add_param(Function::ENTRY, Type::PTR));
            self.function.blocks[Function::ENTRY].params.rotate_right(1);
        }
    }

    /// Where a call leaves its results, if they go through memory.
    pub(super) fn result_area(&mut self, call: &mut Call) -> Value {
        call.attributes.remove(Attributes::MEMORY);
        if call.tail == Tail::Must {
            return match self.returns.own_area {
                Some(own) if call.signature.results == self.function.signature.results => own,
                _ => self.refuse("this `musttail` call cannot be made a jump", Type::PTR),
            };
        }
        call.tail = Tail::No;
        let slots = &mut self.function.slots;
        let id = *self.returns.shared_area.get_or_insert_with(|| slots.push(Slot::new(0, 0)));
        for (result, offset) in call.signature.results.iter().zip(call.signature.result_offsets()) {
            let size = u64::from(result.ty.bytes());
            let align = result.natural_align().clamp(*AREA_ALIGN.start(), *AREA_ALIGN.end());
            slots[id].size = slots[id].size.max(offset + size);
            slots[id].align_log2 = slots[id].align_log2.max(align.ilog2() as u8);
        }
        self.function.leaf(Op::Slot(id), Type::PTR)
    }

    pub(super) fn load_results(&mut self, signature: &Signature, area: Value) -> Args {
        let placed = signature.results.iter().zip(signature.result_offsets());
        placed.map(|(result, offset)| self.load_at(result.ty, area, offset, Access::aligned(1))).collect()
    }

    pub(super) fn receive_results(&mut self, signature: &Signature, registers: &[Value]) -> Args {
        let held = self.legal_params(&signature.results);
        let registers = self.floats_as(Op::FpTrunc, registers, &held);
        let mut registers = registers.into_iter();
        signature.results.iter().map(|result| self.received(result.ty, &mut registers)).collect()
    }

    /// Converts the floats that the target returns in another type than it holds them in.
    fn floats_as(&mut self, conversion: Op, registers: &[Value], wanted: &[Param]) -> Args {
        let convert = |(&register, wanted): (&Value, &Param)| {
            if self.ty(register) == wanted.ty { register } else { self.convert(conversion, register, wanted.ty) }
        };
        registers.iter().zip(wanted).map(convert).collect()
    }

    /// The instructions from `start` to the end of the current block have made `results` of `registers`.
    pub(super) fn note_tail_call(&mut self, signature: &Signature, start: usize, registers: Args, results: &Args) {
        let own = &*self.function.signature;
        if signature.results == own.results && self.legal_results(signature) == self.legal_results(own) {
            let reception = start..self.function.blocks[self.block].insts.len();
            self.returns.tail_call =
                Some(TailCall { block: self.block, reception, registers, results: results.clone() });
        }
    }

    pub(super) fn rewrite_return(&mut self, inst: &Inst) {
        let registers = self.handed_on(&inst.args).unwrap_or_else(|| self.returned(&inst.args));
        self.function.append(self.block, Op::Return, Type::VOID, &registers, self.origin);
    }

    /// The registers of a tail call whose results are returned at once. Putting those together and taking them apart
    /// again would stand between the call and the return, so it is undone.
    fn handed_on(&mut self, results: &[Value]) -> Option<Args> {
        let call = self.returns.tail_call.take()?;
        let insts = &mut self.function.blocks[self.block].insts;
        if call.block != self.block || call.reception.end != insts.len() || *call.results != *results {
            return None;
        }
        insts.truncate(call.reception.start);
        Some(call.registers)
    }

    fn returned(&mut self, results: &[Value]) -> Args {
        let signature = self.function.signature.clone();
        if let Some(area) = self.returns.own_area {
            for (&result, offset) in results.iter().zip(signature.result_offsets()) {
                self.store_at(result, area, offset, Access::aligned(1));
            }
            return Args::new();
        }
        let legal = self.legal_results(&signature).expect("results that have no area fit registers");
        let registers = self.sent(results, &signature.results);
        self.floats_as(Op::FpExt, &registers, &legal)
    }
}
