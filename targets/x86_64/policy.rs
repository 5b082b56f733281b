//! What the combiner may do on x86-64, and what pays.

use super::table::TABLES;
use crate::ir::{Op, Type};
use crate::target::{Policy, typical_cost};

impl Policy for super::X86 {
    fn has_verifier(&self) -> bool {
        false
    }

    fn is_fast(&self, _ty: Type, _align: u64) -> bool {
        true
    }

    fn has_shuffles(&self) -> bool {
        true
    }

    fn cost(&self, op: Op, ty: Type) -> u32 {
        match op {
            // Most end up inside an address.
            Op::PtrAdd => 3,
            Op::Mul | Op::UMulHi | Op::SMulHi | Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::Sqrt => {
                TABLES.cost(op, ty).map_or(typical_cost(op, ty), |latency| 4 * latency)
            }
            _ => typical_cost(op, ty),
        }
    }

    /// The processor forwards from one store only; otherwise the load waits until all have reached the cache.
    fn stall_cost(&self) -> u32 {
        32
    }

    fn constant_cost(&self, ty: Type, bits: u64) -> u32 {
        if ty.is_float() {
            // All but zero are loaded from memory.
            return if bits == 0 { 4 } else { 8 };
        }
        if i32::try_from(ty.signed(bits)).is_ok() { 0 } else { 4 }
    }
}
