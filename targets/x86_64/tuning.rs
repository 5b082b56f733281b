//! What the preparing passes should aim for on x86-64.

use crate::Options;
use crate::ir::{Function, Module, Type};
use crate::target::{Inline, Tuning};

impl Tuning for super::X86 {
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
        !ty.is_float() && !ty.is_vector() || ty == Type::F80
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
        24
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
