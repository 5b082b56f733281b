//! LLVM's `constrained` intrinsics: float operations that depend on the rounding mode and raise exception flags.
//!
//! Up to the legalizer each is a call with effects, so no pass folds, drops, copies or moves it. We keep neither the
//! mode that it may assume nor its leave to raise other flags: what is right without them is right with them.

use super::{Call, Intrinsic, Op};

/// What a constrained intrinsic computes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Computes {
    Op(Op),
    /// The comparison that the call's `predicate` names. If it `signals`, a quiet NaN is an invalid operand too.
    Comparison {
        signals: bool,
    },
    /// What this ordinary intrinsic does, on this many floats.
    Function(Intrinsic, usize),
    /// The same, on a float and an integer.
    Scaling(Intrinsic),
    /// The same, from a float to an integer.
    Integer(Intrinsic),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Constrained {
    pub computes: Computes,
    /// Whether LLVM's text gives it a rounding mode.
    pub rounds: bool,
}

pub(super) const fn rounding(op: Op) -> Constrained {
    Constrained { computes: Computes::Op(op), rounds: true }
}

/// An operation whose result is the same in every rounding mode.
pub(super) const fn exact(op: Op) -> Constrained {
    Constrained { computes: Computes::Op(op), rounds: false }
}

pub(super) const fn comparison(signals: bool) -> Constrained {
    Constrained { computes: Computes::Comparison { signals }, rounds: false }
}

pub(super) const fn function(ordinary: Intrinsic, operands: usize) -> Constrained {
    Constrained { computes: Computes::Function(ordinary, operands), rounds: true }
}

pub(super) const fn scaling(ordinary: Intrinsic) -> Constrained {
    Constrained { computes: Computes::Scaling(ordinary), rounds: true }
}

pub(super) const fn integer(ordinary: Intrinsic, rounds: bool) -> Constrained {
    Constrained { computes: Computes::Integer(ordinary), rounds }
}

impl Constrained {
    /// The operation that gives this call's value, if there is one.
    pub fn op(self, call: &Call) -> Option<Op> {
        match self.computes {
            Computes::Op(op) => Some(op),
            Computes::Comparison { .. } => call.details.as_ref()?.predicate,
            _ => None,
        }
    }
}
