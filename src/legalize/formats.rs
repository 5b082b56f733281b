//! The fields of a float, and the constants that expansions need in each format.

use super::Legalizer;
use super::rules::Emit;
use crate::ir::Op::*;
use crate::ir::{Type, Value, eval};

/// The number of bits below a format's exponent.
pub(super) fn fraction_bits(ty: Type) -> u32 {
    match ty.lane() {
        Type::BF16 => 7,
        Type::F16 => 10,
        Type::F32 => 23,
        Type::F64 => 52,
        Type::F80 => 64,
        _ => 112,
    }
}

/// The number of binary digits. Only the x87's format stores the one before the point.
pub(crate) fn precision(ty: Type) -> u32 {
    fraction_bits(ty) + u32::from(ty.lane() != Type::F80)
}

/// What is added to an exponent to store it. It is also the largest exponent of a finite number.
pub(super) fn bias(ty: Type) -> u32 {
    (1 << (ty.lane_bits() - fraction_bits(ty) - 2)) - 1
}

/// The bytes of the float nearest to a sum of powers of two, whatever the function's rounding mode.
pub(super) fn sum_of_powers(ty: Type, exponents: &[u32]) -> eval::Bits {
    let sum: num_bigint::BigUint = exponents.iter().map(|&exponent| num_bigint::BigUint::from(1u8) << exponent).sum();
    let integer = (Type::int(sum.bits() as u32), &*sum.to_bytes_le());
    eval::value(UiToFp, ty.lane(), &[integer], &[], false).expect("every integer has a nearest float")
}

impl Legalizer<'_, '_> {
    /// The float nearest to two to this power.
    pub(super) fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        self.sum_of_powers(ty, &[exponent])
    }

    pub(super) fn sum_of_powers(&mut self, ty: Type, exponents: &[u32]) -> Value {
        self.repeated(ty, &sum_of_powers(ty, exponents))
    }

    pub(super) fn quiet_nan(&mut self, ty: Type) -> Value {
        self.bit_range(ty, precision(ty) - 2..ty.lane_bits() - 1)
    }

    /// A scalar's exponent as it is stored, in an `i32`.
    pub(super) fn biased_exponent(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let bits = self.as_int(value);
        let upper = self.binary_const(LShr, bits, fraction_bits(ty));
        let upper = self.resize(ZExt, upper, Type::I32);
        self.binary_const(And, upper, 2 * bias(ty) + 1)
    }

    /// The power of two that has this `biased_exponent`.
    pub(super) fn with_biased_exponent(&mut self, ty: Type, exponent: Value) -> Value {
        let exponent = self.resize(ZExt, exponent, ty.as_int());
        let upper = self.binary_const(Shl, exponent, fraction_bits(ty));
        let stored_unit = self.bit_range(ty.as_int(), precision(ty) - 1..fraction_bits(ty));
        let bits = self.binary(Or, upper, stored_unit);
        self.bitcast(bits, ty)
    }
}
