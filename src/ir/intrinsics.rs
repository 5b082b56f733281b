//! The operations that LLVM's text writes as calls, for the reader and the printer alike.

use super::Op;

/// Each operation, the name of its intrinsic, and its number of operands. Names under `chainsel.` are our own, for
/// what LLVM has no spelling of. Where an operation has several names, the first is printed.
#[rustfmt::skip]
const OPERATIONS: &[(Op, &str, usize)] = {
    use Op::*;
    &[
        (FShl, "fshl", 3), (FShr, "fshr", 3), (Ctpop, "ctpop", 1), (Ctlz, "ctlz", 1), (Cttz, "cttz", 1),
        (Bswap, "bswap", 1), (BitReverse, "bitreverse", 1), (Abs, "abs", 1),
        (SMin, "smin", 2), (SMax, "smax", 2), (UMin, "umin", 2), (UMax, "umax", 2),
        (UAddSat, "uadd.sat", 2), (SAddSat, "sadd.sat", 2), (USubSat, "usub.sat", 2), (SSubSat, "ssub.sat", 2),
        (UShlSat, "ushl.sat", 2), (SShlSat, "sshl.sat", 2),
        (FAbs, "fabs", 1), (CopySign, "copysign", 2), (Sqrt, "sqrt", 1), (Fma, "fma", 3), (FMulAdd, "fmuladd", 3),
        (MinNum, "minnum", 2), (MaxNum, "maxnum", 2), (Minimum, "minimum", 2), (Maximum, "maximum", 2),
        (Floor, "floor", 1), (Ceil, "ceil", 1), (RoundToZero, "trunc", 1), (RoundEven, "roundeven", 1),
        (RoundAway, "round", 1), (Rint, "rint", 1), (Rint, "nearbyint", 1),
        (FpToSiSat, "fptosi.sat", 1), (FpToUiSat, "fptoui.sat", 1),
        (StackSave, "stacksave", 0), (StackRestore, "stackrestore", 1),
        (UMulHi, "chainsel.umulhi", 2), (SMulHi, "chainsel.smulhi", 2),
        (Opaque, "chainsel.opaque", 1), (Opaque, "arithmetic.fence", 1), (Keep, "chainsel.keep", 1),
    ]
};

/// The operation that an intrinsic with this stem is, and its number of operands.
pub(crate) fn operation(stem: &str) -> Option<(Op, usize)> {
    OPERATIONS.iter().find(|(_, name, _)| *name == stem).map(|&(op, _, operands)| (op, operands))
}

pub(crate) fn stem_of(op: Op) -> Option<&'static str> {
    OPERATIONS.iter().find(|(known, ..)| *known == op).map(|&(_, name, _)| name)
}

/// An intrinsic's name without `llvm.` and without the types at its end: `uadd.sat` for `llvm.uadd.sat.v4i32`.
pub(crate) fn stem(name: &str) -> &str {
    let name = name.strip_prefix("llvm.").unwrap_or(name);
    let starts_type = |rest: &str| {
        matches!(rest.as_bytes(), [b'i' | b'f' | b'p' | b'v' | b'a', b'0'..=b'9', ..])
            || ["bf16", "s_", "sl_"].iter().any(|prefix| rest.starts_with(prefix))
    };
    let end = name.match_indices('.').map(|(dot, _)| dot).find(|&dot| starts_type(&name[dot + 1..]));
    &name[..end.unwrap_or(name.len())]
}
