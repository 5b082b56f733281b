//! The numbers with which a product does the work of a division by a constant (Granlund and Montgomery, 1994).
//!
//! With `m = 2^p / d + 1`, `x * m / 2^p` exceeds `x / d` by `x * e / (d * 2^p)`, where `e = m * d - 2^p`. While
//! `x * e < 2^p` that is under `1 / d`, so the integer parts agree.

use crate::ir::Type;

/// The least `p` from `least` on, with its `m`, that is exact for dividends up to `most`.
pub(crate) fn reciprocal(divisor: u64, most: u64, least: u32) -> (u32, u128) {
    let divisor = u128::from(divisor);
    let exact = |power: &u32| (divisor - (1 << power) % divisor) * u128::from(most) < 1 << power;
    // The divisor is below 2^63, so 127 always serves.
    let power = (least..127).find(exact).unwrap_or(127);
    (power, (1 << power) / divisor + 1)
}

/// The number whose product with this one ends in 1. Each of Newton's steps doubles the right bits, from three.
pub(crate) fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))))
}

/// The factor, offset, count and bound with which `x % divisor == remainder` is `rotr(x * factor + offset, count) <=
/// bound`. Multiplying by the inverse of the divisor's odd part permutes the words, and takes the multiples of that part
/// to their quotients, which are the least. A rotation then lifts those out of range whose quotient lacks the factors of
/// two. The divisor is a magnitude. The remainder is less than it, and zero if the division is signed.
pub(crate) fn divisibility(ty: Type, is_signed: bool, divisor: u64, remainder: u64) -> [u64; 4] {
    let zeros = divisor.trailing_zeros();
    let factor = inverse(divisor >> zeros);
    // The quotients of signed multiples lie on both sides of zero, and are moved up by the greatest.
    let (offset, bound) = if is_signed && !divisor.is_power_of_two() {
        let most = (ty.lane_mask() >> 1) / divisor;
        (most << zeros, 2 * most)
    } else {
        (remainder.wrapping_mul(factor).wrapping_neg(), (ty.lane_mask() - remainder) / divisor)
    };
    [factor, offset, zeros.into(), bound]
}
