//! The stated result of every pure operation.
//!
//! The constant folder and the interpreter must agree with each other on any host, so both come here, and floats are
//! computed in software. Three things are left open, and this module makes one of the allowed choices: which NaN
//! arithmetic gives, which zero `MinNum` and `MaxNum` pick, and whether `FMulAdd` is fused (here it is not).
//! Rounding is always to nearest.

mod float;
mod narrow;
#[cfg(test)]
mod tests;
mod vector;
mod wide;

use smallvec::SmallVec;

use super::{Attributes, Function, Op, Type, Value};

pub(crate) use vector::{from_memory, to_memory};

/// A value of any type, laid out as for `Op::Bytes`: each lane little-endian in whole bytes, lane 0 first.
pub(crate) type Bits = SmallVec<[u8; 16]>;

/// The result of `op` on scalars of at most 64 bits, all zero-extended. `from` is the type of the first operand.
///
/// There is none if the operation is not pure, a type is wider, or the result is not specified.
pub(crate) fn scalar(op: Op, ty: Type, from: Type, args: &[u64]) -> Option<u64> {
    if !is_narrow(ty) || !is_narrow(from) {
        return None;
    }
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    match op {
        Op::Select => Some(if arg(0) != 0 { arg(1) } else { arg(2) }),
        Op::Copy | Op::Bitcast => Some(arg(0)),
        Op::SiToFp => {
            let number = from.signed(arg(0));
            Some(float::from_int(ty, number < 0, number.unsigned_abs().into(), 0) as u64)
        }
        Op::UiToFp => Some(float::from_int(ty, false, arg(0).into(), 0) as u64),
        Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => {
            u64::try_from(wide::float_to_int(op, ty, from, arg(0).into())?).ok()
        }
        _ if from.is_float() => float::apply(op, ty, from, [0, 1, 2].map(|index| arg(index).into())).map(|x| x as u64),
        _ => narrow::apply(op, from, arg(0), arg(1), arg(2)).map(|bits| bits & ty.lane_mask()),
    }
}

/// The result of `op` on values of any type. `mask` is a shuffle's; the byte order matters to `Bitcast` alone.
pub(crate) fn value(op: Op, ty: Type, args: &[(Type, &[u8])], mask: &[i32], big_endian: bool) -> Option<Bits> {
    let &(from, first) = args.first()?;
    if op == Op::Freeze {
        return Some(first.into());
    }
    if is_narrow(ty) && args.iter().all(|&(ty, _)| is_narrow(ty)) {
        let words: SmallVec<[u64; 3]> = args.iter().map(|(_, bits)| to_word(bits)).collect();
        return scalar(op, ty, from, &words).map(|word| from_word(ty, word));
    }
    vector::apply(op, ty, args, mask, big_endian)
}

/// The constant that `op` gives, if all of `args` are constants and the result is known before the program runs.
pub(crate) fn fold(function: &mut Function, op: Op, ty: Type, args: &[Value], big_endian: bool) -> Option<Value> {
    let constants = args.iter().map(|&arg| constant(function, arg)).collect::<Option<SmallVec<[Bits; 3]>>>()?;
    let typed: SmallVec<[_; 3]> = args.iter().zip(&constants).map(|(&arg, bits)| (function[arg].ty, &**bits)).collect();
    let bits = value(op, ty, &typed, shuffle_mask(function, op), big_endian)?;
    if is_left_to_processor(function, op, typed.iter().copied().chain([(ty, &*bits)])) {
        return None;
    }
    Some(function.constant_from_bytes(ty, &bits))
}

/// As [`scalar`], for an instruction of this function whose operands turn out to be `args`.
pub(crate) fn fold_scalar(function: &Function, value: Value, args: &[u64]) -> Option<u64> {
    let inst = &function[value];
    let from = function[*inst.args.first()?].ty;
    let result = scalar(inst.op, inst.ty, from, args)?;
    let words = args.iter().map(|&arg| (from, arg)).chain([(inst.ty, result)]);
    let values = words.map(|(ty, word)| (ty, from_word(ty, word)));
    (!is_left_to_processor(function, inst.op, values)).then_some(result)
}

/// Whether an operation with these operands and this result may do something else in the function's float environment.
fn is_left_to_processor(
    function: &Function,
    op: Op,
    mut values: impl Iterator<Item = (Type, impl AsRef<[u8]>)>,
) -> bool {
    let has_denormal = |(ty, bits): (Type, _)| {
        let lanes = AsRef::<[u8]>::as_ref(&bits).chunks(size(ty.lane()));
        ty.is_float() && lanes.map(to_wide_word).any(|lane| float::may_flush(ty, lane))
    };
    let flushes = function.attributes.contains(Attributes::FLUSHES_DENORMALS);
    function.is_watched(op) || flushes && op.may_raise() && values.any(has_denormal)
}

fn to_wide_word(bits: &[u8]) -> u128 {
    bits.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

/// The bits of a `Const` or `Bytes` leaf.
pub(crate) fn constant(function: &Function, value: Value) -> Option<Bits> {
    match function[value].op {
        Op::Const(word) => Some(from_word(function[value].ty, word)),
        Op::Bytes(bytes) => Some(Bits::from_slice(&function.bytes[bytes])),
        _ => None,
    }
}

pub(crate) fn shuffle_mask(function: &Function, op: Op) -> &[i32] {
    match op {
        Op::Shuffle(mask) => &function.masks[mask],
        _ => &[],
    }
}

/// The length of a value's [`Bits`].
pub(crate) fn size(ty: Type) -> usize {
    ty.lane().bytes() as usize * ty.lanes() as usize
}

/// The low 64 bits.
pub(crate) fn to_word(bits: &[u8]) -> u64 {
    bits.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A value whose first lane is `word`, cut or zero-extended, and whose other lanes are zero.
pub(crate) fn from_word(ty: Type, word: u64) -> Bits {
    let mut bits = Bits::from_slice(&(word & ty.lane_mask()).to_le_bytes());
    bits.resize(size(ty), 0);
    bits
}

fn is_narrow(ty: Type) -> bool {
    !ty.is_vector() && ty.bits() <= 64
}
