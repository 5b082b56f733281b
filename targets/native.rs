//! What the preparing passes and the combiner should aim for on any CPU that runs its code unverified, beside a C
//! library. A target says only where it differs.

use crate::Options;
use crate::ir::{Function, Module, Op, Type};
use crate::select::Lowering;
use crate::target::{Inline, Policy, Tuning, typical_cost};

/// Each item answers the question of that name in `Tuning` or `Policy`.
pub(super) trait Native: Lowering {
    const UNROLLED_SIZE: usize;
    const HAS_SHUFFLES: bool;

    fn has_conditional_move(ty: Type) -> bool;

    /// For a constant that is no float.
    fn constant_cost(ty: Type, bits: u64) -> u32;
}

impl<T: Native> Tuning for T {
    fn has_jump_tables(&self) -> bool {
        true
    }

    fn has_bit_tests(&self) -> bool {
        true
    }

    fn fuses_range_checks(&self) -> bool {
        true
    }

    fn has_conditional_move(&self, ty: Type) -> bool {
        <T as Native>::has_conditional_move(ty)
    }

    fn moves_code(&self) -> bool {
        true
    }

    fn reshapes_loops(&self) -> bool {
        true
    }

    fn index_scales(&self) -> &'static [i64] {
        &[1, 2, 4, 8]
    }

    fn unrolled_size(&self) -> usize {
        T::UNROLLED_SIZE
    }

    fn has_c_library(&self) -> bool {
        true
    }

    fn splits_conditions(&self) -> bool {
        true
    }

    fn widest_unaligned_load(&self) -> Option<Type> {
        Some(Type::I64)
    }

    fn looks_across_calls(&self) -> bool {
        true
    }

    fn inlining(&self, _module: &Module, _callee: &Function, options: &Options) -> Inline {
        if options.optimize() { Inline::IfItPays } else { Inline::Never }
    }
}

impl<T: Native> Policy for T {
    fn has_verifier(&self) -> bool {
        false
    }

    fn is_fast(&self, _ty: Type, _align: u64) -> bool {
        true
    }

    fn has_shuffles(&self) -> bool {
        T::HAS_SHUFFLES
    }

    fn cost(&self, op: Op, ty: Type) -> u32 {
        match op {
            // Most end up inside an address.
            Op::PtrAdd => 3,
            Op::Mul | Op::UMulHi | Op::SMulHi | Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::Sqrt => {
                self.tables().cost(op, ty).map_or(typical_cost(op, ty), |latency| 4 * latency)
            }
            _ => typical_cost(op, ty),
        }
    }

    /// A processor forwards from one store, or at most two; otherwise the load waits until all have reached the cache.
    fn stall_cost(&self) -> u32 {
        32
    }

    fn constant_cost(&self, ty: Type, bits: u64) -> u32 {
        if ty.is_float() {
            // All but zero are loaded from memory.
            return if bits == 0 { 4 } else { 8 };
        }
        <T as Native>::constant_cost(ty, bits)
    }
}
