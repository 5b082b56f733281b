//! What the preparing passes and the combiner should aim for on x86-64.

use crate::ir::Type;
use crate::targets::native::Native;

impl Native for super::X86 {
    const UNROLLED_SIZE: usize = 24;
    const HAS_SHUFFLES: bool = true;

    fn has_conditional_move(ty: Type) -> bool {
        !ty.is_float() && !ty.is_vector() || ty == Type::F80
    }

    fn constant_cost(ty: Type, bits: u64) -> u32 {
        if i32::try_from(ty.signed(bits)).is_ok() { 0 } else { 4 }
    }
}
