//! Which instructions need a place in the code of their own.
//!
//! A signal handler, or a function that reports an error, knows only an address. That names one position in the source
//! and one trap code, so a machine instruction that did the work of two could be blamed on the wrong one.

use std::fmt;

use super::{Attributes, Function, Intrinsic, Op, Setting, Value};
use crate::{Error, Result};

/// Where a function finds the lowest address that its frame may have, and the code of its trap. As text, it is
/// `"param,offset,code"`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct StackLimit {
    /// The limit is read at `offset` bytes from the parameter with this index. So such a function keeps its parameters.
    pub param: usize,
    pub offset: i32,
    pub code: u8,
}

impl StackLimit {
    pub fn of(function: &Function) -> Result<Option<StackLimit>> {
        let parse = |text: &str| {
            let (param, rest) = text.split_once(',')?;
            let (offset, code) = rest.split_once(',')?;
            Some(StackLimit { param: param.parse().ok()?, offset: offset.parse().ok()?, code: code.parse().ok()? })
        };
        let malformed = || Error::invalid("a stack limit is a parameter's index, an offset and a code up to 255");
        function.settings.text(Setting::StackLimit).map(|text| parse(text).ok_or_else(malformed)).transpose()
    }
}

impl fmt::Display for StackLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{},{},{}", self.param, self.offset, self.code)
    }
}

impl Function {
    /// Whether the program may stop at the instruction: it traps, divides, calls, or touches memory outside the frame.
    pub fn may_fault(&self, value: Value) -> bool {
        let inst = &self[value];
        match inst.op {
            Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) | Op::MachineEffect(_) | Op::Alloca { .. } => true,
            op if let Some(access) = op.access() => access.trap_code().is_some() || !self.is_in_frame(inst.args[0]),
            op => op.may_trap() || op.call().is_some(),
        }
    }

    /// The code of a trap that has one, or of an access that is meant to fault.
    pub fn trap_code(&self, value: Value) -> Option<u8> {
        match self[value].op {
            Op::Load(access) | Op::Store(access) => access.trap_code(),
            _ if self.intrinsic(value) == Some(Intrinsic::Ubsantrap) => {
                self.as_const(*self[value].args.first()?).map(|code| code as u8)
            }
            _ => None,
        }
    }

    fn is_in_frame(&self, address: Value) -> bool {
        let inst = &self[address];
        let base = if inst.op == Op::PtrAdd && self.as_const(inst.args[1]).is_some() { inst.args[0] } else { address };
        matches!(self[base].op, Op::Slot(_))
    }

    /// Whether one machine instruction can stand for both, and still tell where a fault came from.
    pub fn fault_alike(&self, a: Value, b: Value) -> bool {
        self.location(self[a].origin.debug) == self.location(self[b].origin.debug)
            && self.trap_code(a) == self.trap_code(b)
            || !(self.may_fault(a) || self.may_fault(b))
    }

    /// Whether the instruction is a call, or a trap, that has asked not to be merged with any other.
    pub fn must_stay_apart(&self, value: Value) -> bool {
        self[value].op.call().is_some_and(|call| self.calls[call].attributes.contains(Attributes::NO_MERGE))
    }
}
