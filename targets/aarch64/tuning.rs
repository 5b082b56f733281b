//! What the preparing passes and the combiner should aim for on AArch64.

use super::form::takes;
use super::table::row;
use crate::ir::Type;
use crate::targets::native::Native;

impl Native for super::AArch64 {
    const UNROLLED_SIZE: usize = 0;
    const HAS_SHUFFLES: bool = false;

    fn has_conditional_move(ty: Type) -> bool {
        !ty.is_vector() && ty != Type::F128
    }

    fn constant_cost(ty: Type, bits: u64) -> u32 {
        let number = ty.signed(bits);
        let mask = if ty.bits() > 32 { row::AND64_I } else { row::AND32_I };
        match number {
            -4095..4096 => 0,
            _ if takes(mask, number) => 0,
            _ => 4 * super::emit::constant_steps(number, ty.bits() > 32).len() as u32,
        }
    }
}
