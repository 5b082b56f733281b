//! LLVM's `constrained` intrinsics: float operations that depend on the rounding mode and raise exception flags.
//!
//! Up to the legalizer each is a call with effects, so no pass folds, drops, copies or moves it. We keep neither the
//! mode that it may assume nor its leave to raise other flags: what is right without them is right with them.

use super::{Call, Op, intrinsics};

/// How their names start, after `llvm.`.
pub(crate) const PREFIX: &str = "experimental.constrained.";

/// What a constrained intrinsic computes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Computes {
    Op(Op),
    /// The comparison that the call's `predicate` names. If it `signals`, a quiet NaN is an invalid operand too.
    Comparison {
        signals: bool,
    },
    /// What the ordinary intrinsic of the same name does, on this many floats.
    Function {
        operands: usize,
    },
    /// The same, on a float and an integer.
    Scaling,
    /// The same, from a float to an integer.
    Integer,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Constrained {
    /// The name of the ordinary instruction or intrinsic.
    pub stem: &'static str,
    pub computes: Computes,
    /// Whether LLVM's text gives it a rounding mode.
    pub rounds: bool,
}

#[rustfmt::skip]
const ALL: &[(&str, Computes, bool)] = {
    use Op::*;
    const fn op(op: Op) -> Computes {
        Computes::Op(op)
    }
    const UNARY: Computes = Computes::Function { operands: 1 };
    const BINARY: Computes = Computes::Function { operands: 2 };
    &[
        ("fadd", op(FAdd), true), ("fsub", op(FSub), true), ("fmul", op(FMul), true), ("fdiv", op(FDiv), true),
        ("frem", op(FRem), true), ("sqrt", op(Sqrt), true), ("fma", op(Fma), true), ("fmuladd", op(FMulAdd), true),
        ("fpext", op(FpExt), false), ("fptrunc", op(FpTrunc), true),
        ("sitofp", op(SiToFp), true), ("uitofp", op(UiToFp), true),
        ("fptosi", op(FpToSi), false), ("fptoui", op(FpToUi), false),
        ("fcmp", Computes::Comparison { signals: false }, false),
        ("fcmps", Computes::Comparison { signals: true }, false),
        ("minnum", op(MinNum), false), ("maxnum", op(MaxNum), false),
        ("minimum", op(Minimum), false), ("maximum", op(Maximum), false),
        ("floor", op(Floor), false), ("ceil", op(Ceil), false), ("trunc", op(RoundToZero), false),
        ("round", op(RoundAway), false), ("roundeven", op(RoundEven), false), ("rint", op(Rint), true),
        // It differs from `rint` in that it is never inexact.
        ("nearbyint", UNARY, true),
        ("lrint", Computes::Integer, true), ("llrint", Computes::Integer, true),
        ("lround", Computes::Integer, false), ("llround", Computes::Integer, false),
        ("powi", Computes::Scaling, true), ("ldexp", Computes::Scaling, true),
        ("pow", BINARY, true), ("atan2", BINARY, true),
        ("sin", UNARY, true), ("cos", UNARY, true), ("tan", UNARY, true),
        ("asin", UNARY, true), ("acos", UNARY, true), ("atan", UNARY, true),
        ("sinh", UNARY, true), ("cosh", UNARY, true), ("tanh", UNARY, true),
        ("exp", UNARY, true), ("exp2", UNARY, true),
        ("log", UNARY, true), ("log2", UNARY, true), ("log10", UNARY, true),
    ]
};

impl Constrained {
    /// The intrinsic with this whole name, if it is a constrained one.
    pub fn named(name: &str) -> Option<Constrained> {
        let wanted = intrinsics::stem(name).strip_prefix(PREFIX)?;
        let &(stem, computes, rounds) = ALL.iter().find(|(stem, ..)| *stem == wanted)?;
        Some(Constrained { stem, computes, rounds })
    }

    /// The operation that gives this call's value, if there is one.
    pub fn op(self, call: &Call) -> Option<Op> {
        match self.computes {
            Computes::Op(op) => Some(op),
            Computes::Comparison { .. } => call.details.as_ref()?.predicate,
            _ => None,
        }
    }
}
