//! What the preparing passes and the combiner should aim for on AArch64.

use super::form::takes;
use super::table::{TABLES, row};
use crate::Options;
use crate::ir::{Function, Module, Op, Type};
use crate::target::{Inline, Policy, Tuning, typical_cost};

impl Tuning for super::AArch64 {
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
        !ty.is_vector() && ty != Type::F128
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

impl Policy for super::AArch64 {
    fn has_verifier(&self) -> bool {
        false
    }

    fn is_fast(&self, _ty: Type, _align: u64) -> bool {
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

    /// Most cores forward from at most two stores; otherwise the load waits until all have reached the cache.
    fn stall_cost(&self) -> u32 {
        32
    }

    fn constant_cost(&self, ty: Type, bits: u64) -> u32 {
        let number = ty.signed(bits);
        let mask = if ty.bits() > 32 { row::AND64_I } else { row::AND32_I };
        match number {
            _ if ty.is_float() => 4 + 4 * u32::from(bits != 0),
            -4095..4096 => 0,
            _ if takes(mask, number) => 0,
            _ => 4 * super::emit::constant_steps(number, ty.bits() > 32).len() as u32,
        }
    }
}
