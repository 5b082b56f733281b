//! What AVX-512 needs after the legalizer: mask registers, and the EVEX prefix with its further registers.
//!
//! The legalizer and the combiner know one kind of mask, integer lanes of all ones or all zeros, so all that they do
//! for AVX2 holds here too. Once they are done, `masks` moves what it can to mask registers, and `logic` joins bitwise
//! operations. After selection, `fold` puts masks and broadcasts into the instructions beside them.

pub(crate) mod evex;
pub(super) mod fold;
pub(super) mod logic;
pub(super) mod masks;

use super::features::{AVX512ER, AVX512F, AVX512VL, EVEX, PREFER_256_BIT, ZMM};
use crate::ir::{Function, Setting, Type};
use crate::machine::{Class, RegSet};
use crate::target::Features;

/// The registers that only AVX-512 has. No convention preserves them. In an instruction's mask field, `k0` means none.
pub(super) const VECTORS: RegSet = RegSet::numbered(Class::Float, 0xffff_0000);
pub(super) const MASKS: RegSet = RegSet::numbered(Class::Mask, 0xfe);
pub(super) const REGISTERS: RegSet = VECTORS.with(MASKS);

/// The features of a function that has `avx512f`, with `EVEX` and `ZMM` as its settings have them.
///
/// Every CPU with `avx512f` has the rest of x86-64-v4, but for the Xeon Phi, which `avx512er` tells apart, and
/// unless the options refuse a part. Like LLVM, we
/// use 512-bit registers unless the function both prefers narrower vectors and says that it needs none so wide.
pub(super) fn choose(features: Features, function: &Function, is_refused: bool) -> Features {
    let own = ZMM.0 & !AVX512F.0 | PREFER_256_BIT.0;
    let stated = Features(features.0 & !own);
    if features.has(AVX512ER) || is_refused {
        return stated;
    }
    Features(stated.0 | if stays_narrow(features, function) { EVEX.0 } else { ZMM.0 })
}

/// Whether LLVM keeps a function that has AVX-512 to registers of 256 bits.
pub(super) fn stays_narrow(features: Features, function: &Function) -> bool {
    let preferred = function.settings.number(Setting::PreferVectorWidth).filter(|&bits| bits > 0);
    features.has(AVX512VL)
        && preferred.map_or(features.has(PREFER_256_BIT), |bits| bits < 512)
        && function.settings.number(Setting::MinLegalVectorWidth).is_some_and(|bits| bits <= 256)
}

/// Whether a value of this type is in a mask register. Only `masks` makes such values.
pub(super) fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.lane() == Type::I1
}

/// Among an instruction's forms, the place of the one for vectors of this size.
pub(super) fn form_of_size(bits: u32) -> usize {
    match bits {
        512 => 4,
        256 => 2,
        _ => 1,
    }
}
