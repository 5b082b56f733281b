//! Conversions whose ordinary expansions raise too many flags or too few, or know only one rounding mode.

use crate::ir::Op::*;
use crate::ir::{Inst, Intrinsic, Op, Promises, Type, Value};
use crate::legalize::formats::{bias, precision};
use crate::legalize::{Action, Legalizer};

impl Legalizer<'_, '_> {
    /// The floats just below and just above those whose whole parts an integer of this many bits holds.
    fn bounds(&mut self, is_signed: bool, ty: Type, bits: u32) -> [Value; 2] {
        let digits = bits - u32::from(is_signed);
        // Just below the range is -1, or the least integer less 1, or the float before that if floats are further apart.
        let step = bits.saturating_sub(precision(ty));
        let below = if is_signed { self.sum_of_powers(ty, &[digits, step]) } else { self.power_of_two(ty, 0) };
        [self.unary(FNeg, below), self.power_of_two(ty, digits)]
    }

    /// A comparison on the way to a conversion, which is invalid for any NaN anyway. So it may raise what it likes, and
    /// need not be kept.
    fn compare_freely(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if ty.is_vector() || !self.legal.has_op(op, ty) {
            return self.op_promising(op, ty.with_lane(Type::I1), &[a, b], Promises::SIGNALS);
        }
        self.function.append(self.block, op, Type::I1, &[a, b], self.origin)
    }

    /// The value, or a NaN if an integer of this many bits does not hold its whole part.
    fn nan_unless_in_range(&mut self, is_signed: bool, value: Value, bits: u32) -> Value {
        let ty = self.ty(value);
        let nan = self.ones(ty);
        let [below, above] = self.bounds(is_signed, ty, bits);
        [(FOle, below), (FOge, above)].into_iter().fold(value, |checked, (op, bound)| {
            let is_outside = self.compare_freely(op, value, bound);
            if !ty.is_vector() {
                return self.select(is_outside, nan, checked);
            }
            let mask = self.convert(SExt, is_outside, ty.lane().as_int());
            let bits = self.as_int(checked);
            let bits = self.binary(Or, bits, mask);
            self.bitcast(bits, ty)
        })
    }

    /// An `FpToSi` or `FpToUi` that is no instruction. Out of range it is invalid, and else inexact if it drops a
    /// fraction. The signed conversion that does the work has another range, so it gets a NaN for all that is out of ours.
    pub(super) fn convert_in_range(&mut self, inst: &Inst) -> Value {
        let ty = inst.ty;
        let bits = ty.lane_bits();
        let value = inst.args[0];
        let from = self.ty(value);
        if from.lane_bits() < 32 {
            let wide = self.convert(FpExt, value, Type::F32);
            return self.op(inst.op, ty, &[wide]);
        }
        // Whatever is too large for this type has no fraction. A vector is never converted to more than it holds.
        let word = match precision(from) {
            _ if ty.is_vector() && bits <= 32 => Type::I32,
            ..=64 => Type::I64,
            _ => Type::I128,
        };
        // A library that computes with integers alone checks the range. One that has the CPU's help may not.
        let has_floats = self.legal.has_conversion(FpToSi, word, from.lane());
        if !has_floats && matches!(self.legal.action(inst.op, ty, from), Action::Library(_)) {
            return self.lower(inst);
        }
        if !has_floats && (inst.op, ty) == (FpToSi, word) {
            return self.refuse(&format!("this target cannot convert `{from}` to an integer"), ty);
        }

        let checked = self.nan_unless_in_range(inst.op == FpToSi, value, bits);
        if bits < word.bits() {
            let wide = self.convert(FpToSi, checked, word);
            return self.convert(Trunc, wide, ty.lane());
        }
        let limit = self.power_of_two(from, word.bits() - 1);
        let zero = self.constant(from, 0);
        if bits == word.bits() {
            // Taking 2^63 from a number below 2^64 is exact.
            let is_large = self.compare_freely(FOge, checked, limit);
            let offset = self.select(is_large, limit, zero);
            let reduced = self.binary(FSub, checked, offset);
            let low = self.convert(FpToSi, reduced, word);
            let top = self.convert(if ty.is_vector() { SExt } else { ZExt }, is_large, word);
            let top = self.binary_const(Shl, top, bits - 1);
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
            let [below, above] = self.bounds(true, from, ty.lane_bits());
            let tests = [self.compare_freely(FOgt, whole, below), self.compare_freely(FOlt, whole, above)];
            let fits = self.binary(And, tests[0], tests[1]);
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
