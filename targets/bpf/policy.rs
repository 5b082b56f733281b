//! What the combiner may do on BPF, where a right rewrite can make a program unloadable.

use crate::ir::{Op, Type};
use crate::target::{Base, Policy};

/// In the combiner's units. The kernel limits instructions, and not time.
const INSTRUCTION: u32 = 4;

impl Policy for super::Bpf {
    /// Any other pointer may be the context or a kernel object, whose fields have fixed widths. Eight bytes of the
    /// stack may hold a pointer, which survives only whole.
    fn may_reshape(&self, base: Base, ty: Type) -> bool {
        match base {
            Base::Slot => ty.bits() < 64,
            Base::Symbol(symbol) => {
                !ty.is_pointer() && self.is_plain.get().is_some_and(|is_plain| is_plain.get(symbol) == Some(&true))
            }
            Base::Unknown => false,
        }
    }

    fn cost(&self, op: Op, _ty: Type) -> u32 {
        match op {
            Op::PtrToInt | Op::IntToPtr | Op::Trunc => 1,
            Op::ZExt => INSTRUCTION - 1,
            Op::SExt | Op::Load(_) | Op::Store(_) => 2 * INSTRUCTION,
            Op::Select => 3 * INSTRUCTION,
            _ => INSTRUCTION,
        }
    }

    fn constant_cost(&self, ty: Type, bits: u64) -> u32 {
        match (i32::try_from(ty.signed(bits)), u32::try_from(bits)) {
            (Ok(_), _) => 0,
            (_, Ok(_)) => INSTRUCTION,
            _ => 2 * INSTRUCTION,
        }
    }
}
