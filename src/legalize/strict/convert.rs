//! Conversions whose ordinary expansions raise too many flags or too few, or know only one rounding mode.

use crate::ir::Op::*;
use crate::ir::{Inst, Intrinsic, Type, Value};
use crate::legalize::formats::{bias, precision};
use crate::legalize::{Action, Legalizer};

impl Legalizer<'_, '_> {
    /// Whether an integer of this many bits holds the whole part of the value.
    fn fits_integer(&mut self, is_signed: bool, value: Value, bits: u32) -> Value {
        let ty = self.ty(value);
        let digits = bits - u32::from(is_signed);
        // Just below the range is -1, or the least integer less 1, or the float before that if floats are further apart.
        let step = bits.saturating_sub(precision(ty));
        let below = if is_signed { self.sum_of_powers(ty, &[digits, step]) } else { self.power_of_two(ty, 0) };
        let below = self.unary(FNeg, below);
        let above = self.power_of_two(ty, digits);
        let tests = [self.compare(FOgt, value, below), self.compare(FOlt, value, above)];
        self.binary(And, tests[0], tests[1])
    }

    /// A scalar `FpToSi` or `FpToUi` that is no instruction. Out of range it is invalid, and else inexact if it drops a
    /// fraction. The signed conversion that does the work has another range, so it gets a NaN for all that is out of ours.
    pub(super) fn convert_in_range(&mut self, inst: &Inst) -> Value {
        let ty = inst.ty;
        let value = inst.args[0];
        let from = self.ty(value);
        if from.bits() < 32 {
            let wide = self.convert(FpExt, value, Type::F32);
            return self.op(inst.op, ty, &[wide]);
        }
        // Whatever is too large for this type has no fraction.
        let word = if precision(from) <= 64 { Type::I64 } else { Type::I128 };
        // A library that computes with integers alone checks the range. One that has the CPU's help may not.
        let has_floats = self.legal.has_conversion(FpToSi, word, from);
        if !has_floats && matches!(self.legal.action(inst.op, ty, from), Action::Library(_)) {
            return self.lower(inst);
        }
        if !has_floats && (inst.op, ty) == (FpToSi, word) {
            return self.refuse(&format!("this target cannot convert `{from}` to an integer"), ty);
        }

        let fits = self.fits_integer(inst.op == FpToSi, value, ty.bits());
        let nan = self.quiet_nan(from);
        let checked = self.select(fits, value, nan);
        if ty.bits() < word.bits() {
            let wide = self.convert(FpToSi, checked, word);
            return self.convert(Trunc, wide, ty);
        }
        let limit = self.power_of_two(from, word.bits() - 1);
        let zero = self.constant(from, 0);
        if ty == word {
            // Taking 2^63 from a number below 2^64 is exact.
            let is_large = self.compare(FOge, checked, limit);
            let offset = self.select(is_large, limit, zero);
            let reduced = self.binary(FSub, checked, offset);
            let low = self.convert(FpToSi, reduced, ty);
            let top = self.convert(ZExt, is_large, ty);
            let top = self.binary_const(Shl, top, ty.bits() - 1);
            return self.binary(Xor, low, top);
        }
        let magnitude = self.unary(FAbs, checked);
        let is_large = self.compare(FOge, magnitude, limit);
        let small = self.select(is_large, zero, checked);
        let small = self.convert(FpToSi, small, word);
        let small = self.convert(SExt, small, ty);
        let large = self.shift_digits(value, ty);
        self.select(is_large, large, small)
    }

    /// `lrint` if the current mode `rounds`, else `lround`, for an integer of any width.
    pub(super) fn round_to_integer(&mut self, rounds: bool, value: Value, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        let whole = if rounds {
            self.call_function(Intrinsic::Nearbyint, &[value], from)?
        } else {
            self.unary(RoundAway, value)
        };
        if rounds {
            // This raises the inexact flag, which an invalid operation must not.
            let fits = self.fits_integer(true, whole, ty.lane_bits());
            let zero = self.constant(from, 0);
            let checked = self.select(fits, value, zero);
            self.unary(Rint, checked);
        }
        Some(self.op(FpToSi, ty, &[whole]))
    }

    /// A `bfloat` is the upper half of a `float`, so what is left to do once the value has only 8 digits is an ordinary
    /// conversion, which also deals with overflow and NaNs.
    pub(super) fn round_to_brain_float_strictly(&mut self, value: Value) -> Value {
        const LEAST_EXPONENT: i32 = -126;
        let value = if self.ty(value) == Type::F32 { self.convert(FpExt, value, Type::F64) } else { value };
        let ty = self.ty(value);
        let rounded = self.round_to_eight_digits(value, LEAST_EXPONENT);

        // It underflows if it is inexact, and would be below the least normal number even if exponents went on.
        let unbounded = self.round_to_eight_digits(value, LEAST_EXPONENT - 1);
        let magnitude = self.unary(FAbs, unbounded);
        let least_normal = self.fixed_power(ty, LEAST_EXPONENT);
        let is_tiny = self.compare(FOlt, magnitude, least_normal);
        let is_inexact = self.compare(FUne, rounded, value);
        let underflows = self.binary(And, is_tiny, is_inexact);
        let too_small = self.fixed_power(ty, 2 * LEAST_EXPONENT);
        let zero = self.constant(ty, 0);
        let witness = self.select(underflows, too_small, zero);
        self.convert(FpTrunc, witness, Type::F32);

        let single = self.convert(FpTrunc, rounded, Type::F32);
        let bits = self.as_int(single);
        let upper = self.binary_const(LShr, bits, 16u32);
        let upper = self.convert(Trunc, upper, Type::I16);
        self.bitcast(upper, Type::BF16)
    }

    /// Rounds in the current mode, as a format with this least exponent would. Adding a power of two that is large
    /// enough pushes the unwanted digits out of the sum, and taking it away again is exact.
    fn round_to_eight_digits(&mut self, value: Value, least_exponent: i32) -> Value {
        const OVERFLOWING_EXPONENT: i32 = 128;
        let ty = self.ty(value);
        let [least, most] = [least_exponent, OVERFLOWING_EXPONENT].map(|limit| self.biased(ty, limit));
        let exponent = self.biased_exponent(value);
        let exponent = self.binary(UMax, exponent, least);
        let exponent = self.binary(UMin, exponent, most);
        let exponent = self.binary_const(Add, exponent, precision(ty) - precision(Type::BF16));
        let power = self.with_biased_exponent(ty, exponent);
        // With equal signs, the sum rounds towards zero where the value would.
        let power = self.binary(CopySign, power, value);
        let sum = self.binary(FAdd, value, power);
        let rounded = self.binary(FSub, sum, power);
        self.binary(CopySign, rounded, value)
    }

    fn biased(&mut self, ty: Type, exponent: i32) -> Value {
        self.constant(Type::I32, bias(ty).wrapping_add_signed(exponent).into())
    }

    /// Two to a power that gives a normal number.
    fn fixed_power(&mut self, ty: Type, exponent: i32) -> Value {
        let exponent = self.biased(ty, exponent);
        self.with_biased_exponent(ty, exponent)
    }
}
