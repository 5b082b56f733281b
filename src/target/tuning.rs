//! What the preparing passes ask of a target. Each default leaves the code as the input has it.

use crate::Options;
use crate::ir::{Block, Function, Module, Type};

/// Whether a call is replaced by the body of its callee.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Inline {
    Never,
    /// Where the cost model finds that it pays.
    IfItPays,
    Always,
}

/// Whether a counted loop is replaced by copies of its body.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Unroll {
    IfNoLarger,
    IfItPays,
    /// Wherever C compilers do, since programs count on that.
    IfShort,
    Always,
}

pub(crate) trait Tuning {
    /// Whether `JumpTable` can be selected.
    fn has_jump_tables(&self) -> bool {
        false
    }

    /// Whether a switch may test a bit of a 64-bit mask in place of several comparisons.
    fn has_bit_tests(&self) -> bool {
        false
    }

    /// How many of a switch's cases may be tested one after the other.
    fn longest_case_chain(&self) -> usize {
        3
    }

    /// Whether a switch may test a range by a subtraction and one comparison.
    fn fuses_range_checks(&self) -> bool {
        false
    }

    /// Whether a `Select` of this type on an integer condition is as cheap as an addition.
    fn has_conditional_move(&self, _ty: Type) -> bool {
        false
    }

    /// Whether slots become values at `-O0` too.
    fn always_promotes_slots(&self) -> bool {
        false
    }

    /// Whether computations and loads may be shared between blocks, and moved over branches.
    fn moves_code(&self) -> bool {
        false
    }

    /// Whether loops may be rotated, and their induction variables and exit tests rewritten.
    fn reshapes_loops(&self) -> bool {
        false
    }

    /// The factors by which an address can multiply an index at no cost.
    fn index_scales(&self) -> &'static [i64] {
        &[]
    }

    /// Up to how many instructions a small loop gains by being unrolled in part.
    fn unrolled_size(&self) -> usize {
        0
    }

    /// Whether a loop may become a call of `memset`, `memcpy` or `memmove`.
    fn has_c_library(&self) -> bool {
        false
    }

    /// Whether a counted loop with these blocks is unrolled in full, though it does not ask for that.
    fn unrolling(&self, _module: &Module, _function: &Function, _blocks: &[Block]) -> Unroll {
        if self.reshapes_loops() { Unroll::IfItPays } else { Unroll::IfNoLarger }
    }

    /// Whether a branch on the `and` or `or` of two comparisons is better as two branches.
    fn splits_conditions(&self) -> bool {
        false
    }

    /// The widest integer that can be loaded at any alignment, to compare memory without a call.
    fn widest_unaligned_load(&self) -> Option<Type> {
        None
    }

    /// Whether what a function does may be inferred for its callers, and its parameters changed to suit them.
    fn looks_across_calls(&self) -> bool {
        false
    }

    /// What is done with calls of a function that is not marked `alwaysinline`. `Always` overrides `noinline`.
    fn inlining(&self, _module: &Module, _callee: &Function, _options: &Options) -> Inline {
        Inline::Never
    }

    /// Whether a verifier may refuse the function unless the calls in it and of it are inlined as C compilers do.
    fn counts_on_inlining(&self, _module: &Module, _function: &Function) -> bool {
        false
    }
}
