//! Which instructions need a place in the code of their own.
//!
//! A signal handler, or a function that reports an error, knows only an address. That names one position in the source,
//! so a machine instruction that did the work of two could be blamed on the wrong one.

use super::{Attributes, Function, Op, Value};

impl Function {
    /// Whether the program may stop at the instruction: it traps, divides, calls, or touches memory outside the frame.
    pub fn may_fault(&self, value: Value) -> bool {
        let inst = &self[value];
        match inst.op {
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) | Op::MachineEffect(_) | Op::Alloca { .. } => true,
            op if op.access().is_some() => !self.is_in_frame(inst.args[0]),
            op => op.may_trap() || op.call().is_some(),
        }
    }

    fn is_in_frame(&self, address: Value) -> bool {
        let inst = &self[address];
        let base = if inst.op == Op::PtrAdd && self.as_const(inst.args[1]).is_some() { inst.args[0] } else { address };
        matches!(self[base].op, Op::Slot(_))
    }

    /// Whether one machine instruction can stand for both, and still tell where a fault came from.
    pub fn fault_alike(&self, a: Value, b: Value) -> bool {
        self[a].origin.debug == self[b].origin.debug || !(self.may_fault(a) || self.may_fault(b))
    }

    /// Whether the instruction is a call, or a trap, that has asked not to be merged with any other.
    pub fn must_stay_apart(&self, value: Value) -> bool {
        self[value].op.call().is_some_and(|call| self.calls[call].attributes.contains(Attributes::NO_MERGE))
    }
}
