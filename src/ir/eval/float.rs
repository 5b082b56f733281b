//! Float operations in software. A float is passed as its bits.

use std::cmp::Ordering::{Equal, Greater, Less};

use num_bigint::{BigInt, BigUint};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::ir::{Op, Type};

/// Evaluates `$body` with `$F` naming the format of `$ty`.
macro_rules! with_format {
    ($ty:expr, $F:ident => $body:expr) => {
        with_format!($ty, $F => $body; F16 Half, BF16 BFloat, F32 Single, F64 Double, F80 X87DoubleExtended)
    };
    ($ty:expr, $F:ident => $body:expr; $($name:ident $format:ident),*) => {
        match $ty.lane() {
            $(Type::$name => { type $F = $format; $body })*
            _ => { type $F = Quad; $body }
        }
    };
}

/// An operation whose operands are floats of type `from`, other than a conversion to an integer.
pub(super) fn apply(op: Op, ty: Type, from: Type, args: [u128; 3]) -> Option<u128> {
    let sign = 1 << (from.lane_bits() - 1);
    match op {
        Op::FNeg => Some(args[0] ^ sign),
        Op::FAbs => Some(args[0] & !sign),
        Op::CopySign => Some(args[0] & !sign | args[1] & sign),
        Op::FpTrunc | Op::FpExt => {
            // The widest format holds every value of the others, so only the second step rounds.
            let exact: Quad = with_format!(from, F => F::from_bits(args[0]).convert(&mut false).value);
            Some(with_format!(ty, F => FloatConvert::<F>::convert(exact, &mut false).value.to_bits()))
        }
        _ if op.is_float_compare() => {
            let order = with_format!(from, F => F::from_bits(args[0]).partial_cmp(&F::from_bits(args[1])));
            Some(compare(op, order).into())
        }
        _ => with_format!(from, F => arithmetic(op, args.map(F::from_bits)).map(F::to_bits)),
    }
}

/// Whether this is a denormal, or the least normal number, which one may have been rounded to.
pub(super) fn may_flush(ty: Type, bits: u128) -> bool {
    with_format!(ty, F => {
        let number = F::from_bits(bits);
        number.is_finite_non_zero() && number.abs() <= F::smallest_normalized()
    })
}

/// The nearest float to `magnitude * 2^exponent`.
pub(super) fn from_int(ty: Type, negative: bool, magnitude: u128, exponent: i32) -> u128 {
    let bits = with_format!(ty, F => F::from_u128(magnitude).value.scalbn(exponent).to_bits());
    bits | u128::from(negative) << (ty.lane_bits() - 1)
}

/// The whole part, unless this is a NaN. An infinity gives a number that no integer type holds.
pub(super) fn truncate(ty: Type, bits: u128) -> Option<BigInt> {
    fn whole_part<F: Float>(number: F) -> Option<BigInt> {
        if number.is_nan() {
            return None;
        }
        let (digits, exponent) = if number.is_infinite() { (1, Type::MAX_BITS as i32) } else { split(number) };
        let magnitude = BigInt::from(digits) << exponent.max(0) >> (-exponent).max(0);
        Some(if number.is_negative() { -magnitude } else { magnitude })
    }
    with_format!(ty, F => whole_part(F::from_bits(bits)))
}

fn compare(op: Op, order: Option<std::cmp::Ordering>) -> bool {
    use Op::*;
    match order {
        None => matches!(op, FUeq | FUne | FUlt | FUle | FUgt | FUge | FUno),
        Some(Less) => matches!(op, FOne | FOlt | FOle | FOrd | FUne | FUlt | FUle),
        Some(Equal) => matches!(op, FOeq | FOle | FOge | FOrd | FUeq | FUle | FUge),
        Some(Greater) => matches!(op, FOne | FOgt | FOge | FOrd | FUne | FUgt | FUge),
    }
}

fn arithmetic<F: Float>(op: Op, [a, b, c]: [F; 3]) -> Option<F> {
    Some(match op {
        Op::FAdd => (a + b).value,
        Op::FSub => (a - b).value,
        Op::FMul => (a * b).value,
        Op::FDiv => (a / b).value,
        Op::FRem => a.c_fmod(b).value,
        Op::Sqrt => square_root(a),
        Op::Fma => a.mul_add(b, c).value,
        Op::FMulAdd => ((a * b).value + c).value,
        Op::MinNum | Op::MaxNum if a.is_nan() => b,
        Op::MinNum | Op::MaxNum if b.is_nan() => a,
        Op::MinNum | Op::Minimum => a.minimum(b),
        Op::MaxNum | Op::Maximum => a.maximum(b),
        Op::Floor => a.round_to_integral(Round::TowardNegative).value,
        Op::Ceil => a.round_to_integral(Round::TowardPositive).value,
        Op::RoundToZero => a.round_to_integral(Round::TowardZero).value,
        Op::RoundEven | Op::Rint => a.round_to_integral(Round::NearestTiesToEven).value,
        Op::RoundAway => a.round_to_integral(Round::NearestTiesToAway).value,
        _ => return None,
    })
}

fn square_root<F: Float>(number: F) -> F {
    if number.is_negative() && !number.is_zero() {
        return F::NAN;
    }
    if !number.is_finite_non_zero() {
        return (number + number).value;
    }
    // The root gets two bits more than the format keeps, and the lowest also says whether it is inexact.
    let (digits, exponent) = split(number);
    let least = F::PRECISION as i32 + 4;
    let scale = least + ((exponent - least) & 1);
    let square = BigUint::from(digits) << scale;
    let root = square.sqrt();
    let inexact = &root * &root != square;
    F::from_u128(u128::try_from(root).unwrap_or(0) | u128::from(inexact)).value.scalbn((exponent - scale) / 2)
}

/// The magnitude of a finite number as `digits * 2^exponent`, with all of the format's digits in use.
fn split<F: Float>(number: F) -> (u128, i32) {
    let mut exponent = 0;
    let digits = number.abs().frexp(&mut exponent).scalbn(F::PRECISION as i32).to_u128(128).value;
    (digits, exponent - F::PRECISION as i32)
}
