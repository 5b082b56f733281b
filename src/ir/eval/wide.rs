//! Scalars of any width, computed on unbounded integers.

use num_bigint::{BigInt, BigUint, Sign};

use super::float;
use crate::ir::{Op, Type};

/// `from` is the type of the first operand.
pub(super) fn apply(op: Op, ty: Type, from: Type, args: &[BigUint]) -> Option<BigUint> {
    let arg = |index: usize| args.get(index).cloned().unwrap_or_default();
    let float = |index: usize| u128::try_from(arg(index)).unwrap_or(0);
    match op {
        Op::Copy | Op::Bitcast => Some(arg(0)),
        Op::SiToFp => Some(int_to_float(ty, &signed(from, &arg(0))).into()),
        Op::UiToFp => Some(int_to_float(ty, &arg(0).into()).into()),
        Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => float_to_int(op, ty, from, float(0)),
        _ if from.is_float() => float::apply(op, ty, from, [0, 1, 2].map(float)).map(BigUint::from),
        _ => integer(op, from, arg(0), arg(1), arg(2)).map(|exact| wrap(ty, exact)),
    }
}

/// The result before it is cut to its width.
fn integer(op: Op, ty: Type, a: BigUint, b: BigUint, c: BigUint) -> Option<BigInt> {
    let width = ty.lane_bits();
    let count = |count: &BigUint| u32::try_from(count % width).unwrap_or(0);
    let sa = signed(ty, &a);
    let sb = signed(ty, &b);
    let ua = BigInt::from(a.clone());
    let ub = BigInt::from(b.clone());
    let overflows = |exact: BigInt, signed: bool| (clamp(ty, exact.clone(), signed) != exact).into();
    Some(match op {
        Op::UDiv | Op::SDiv if b == BigUint::ZERO => BigInt::ZERO,
        Op::URem | Op::SRem if b == BigUint::ZERO => ua,
        Op::Add | Op::PtrAdd => ua + ub,
        Op::Sub => ua - ub,
        Op::Mul => ua * ub,
        Op::UMulHi => (ua * ub) >> width,
        Op::SMulHi => (sa * sb) >> width,
        Op::UDiv => ua / ub,
        Op::SDiv => sa / sb,
        Op::URem => ua % ub,
        Op::SRem => sa % sb,
        Op::And => ua & ub,
        Op::Or => ua | ub,
        Op::Xor => ua ^ ub,
        Op::Shl => ua << count(&b),
        Op::LShr => ua >> count(&b),
        Op::AShr => sa >> count(&b),
        Op::RotL => integer(Op::FShl, ty, a.clone(), a, b)?,
        Op::RotR => integer(Op::FShr, ty, a.clone(), a, b)?,
        Op::FShl => (ua << width | ub) << count(&c) >> width,
        Op::FShr => (ua << width | ub) >> count(&c),
        Op::Ctpop => a.count_ones().into(),
        Op::Ctlz => (u64::from(width) - a.bits()).into(),
        Op::Cttz => a.trailing_zeros().unwrap_or(width.into()).into(),
        Op::Bswap => reverse_digits(&a, 8, width)?,
        Op::BitReverse => reverse_digits(&a, 1, width)?,
        Op::Abs => sa.magnitude().clone().into(),
        Op::SMin => sa.min(sb),
        Op::SMax => sa.max(sb),
        Op::UMin => ua.min(ub),
        Op::UMax => ua.max(ub),
        Op::UAddSat => clamp(ty, ua + ub, false),
        Op::SAddSat => clamp(ty, sa + sb, true),
        Op::USubSat => clamp(ty, ua - ub, false),
        Op::SSubSat => clamp(ty, sa - sb, true),
        Op::UShlSat => clamp(ty, ua << count(&b), false),
        Op::SShlSat => clamp(ty, sa << count(&b), true),
        Op::UAddO => overflows(ua + ub, false),
        Op::SAddO => overflows(sa + sb, true),
        Op::USubO => overflows(ua - ub, false),
        Op::SSubO => overflows(sa - sb, true),
        Op::UMulO => overflows(ua * ub, false),
        Op::SMulO => overflows(sa * sb, true),
        Op::Eq => ua.eq(&ub).into(),
        Op::Ne => ua.ne(&ub).into(),
        Op::Ult => ua.lt(&ub).into(),
        Op::Ule => ua.le(&ub).into(),
        Op::Ugt => ua.gt(&ub).into(),
        Op::Uge => ua.ge(&ub).into(),
        Op::Slt => sa.lt(&sb).into(),
        Op::Sle => sa.le(&sb).into(),
        Op::Sgt => sa.gt(&sb).into(),
        Op::Sge => sa.ge(&sb).into(),
        Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => ua,
        Op::SExt => sa,
        _ => return None,
    })
}

pub(super) fn float_to_int(op: Op, ty: Type, from: Type, bits: u128) -> Option<BigUint> {
    let saturates = matches!(op, Op::FpToSiSat | Op::FpToUiSat);
    let Some(whole) = float::truncate(from, bits) else {
        return saturates.then_some(BigUint::ZERO);
    };
    let nearest = clamp(ty, whole.clone(), matches!(op, Op::FpToSi | Op::FpToSiSat));
    (saturates || nearest == whole).then(|| wrap(ty, nearest))
}

fn int_to_float(ty: Type, number: &BigInt) -> u128 {
    // Every format keeps far fewer than 128 bits, so the lowest bit can stand for all that are dropped.
    let dropped = number.bits().saturating_sub(128);
    let inexact = number.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let top = u128::try_from(number.magnitude() >> dropped).unwrap_or(0) | u128::from(inexact);
    float::from_int(ty, number.sign() == Sign::Minus, top, dropped as i32)
}

fn reverse_digits(number: &BigUint, digit_bits: u32, width: u32) -> Option<BigInt> {
    let mut digits = number.to_radix_le(1 << digit_bits);
    digits.resize(width.div_ceil(digit_bits) as usize, 0);
    BigInt::from_radix_be(Sign::Plus, &digits, 1 << digit_bits)
}

fn power_of_two(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

fn signed(ty: Type, bits: &BigUint) -> BigInt {
    let negative = bits.bit(u64::from(ty.lane_bits()) - 1);
    BigInt::from(bits.clone()) - if negative { power_of_two(ty.lane_bits()) } else { BigInt::ZERO }
}

fn clamp(ty: Type, exact: BigInt, signed: bool) -> BigInt {
    let end = power_of_two(ty.lane_bits() - u32::from(signed));
    exact.clamp(if signed { -&end } else { BigInt::ZERO }, end - 1)
}

fn wrap(ty: Type, exact: BigInt) -> BigUint {
    (exact & (power_of_two(ty.lane_bits()) - 1u8)).into_parts().1
}
