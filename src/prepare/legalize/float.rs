//! Float operations and conversions in terms of simpler ones, for scalars and vectors alike.

use super::{Legalizer, layout::Layout};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Promises, Type, Value};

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

impl Legalizer<'_, '_> {
    pub fn expand_float(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty, a) = (inst.op, inst.ty, inst.args[0]);
        let (b, from) = (*inst.args.get(1).unwrap_or(&a), self.ty(a));
        Some(match op {
            Select if !ty.is_vector() => {
                let [then, otherwise] = [b, inst.args[2]].map(|arg| self.as_int(arg));
                let chosen = self.select(a, then, otherwise);
                self.bitcast(chosen, ty)
            }
            FNeg | FAbs | CopySign => {
                let (bits, sign) = (self.as_int(a), self.sign_bit(ty.as_int()));
                let mask = if op == FNeg { sign } else { self.not(sign) };
                let mut bits = self.binary(if op == FNeg { Xor } else { And }, bits, mask);
                if op == CopySign {
                    let other = self.as_int(b);
                    let sign = self.binary(And, other, sign);
                    bits = self.binary(Or, bits, sign);
                }
                self.bitcast(bits, ty)
            }
            FMulAdd if self.legal.has_op(Fma, ty) => self.op(Fma, ty, &inst.args),
            FMulAdd => {
                let product = self.binary(FMul, a, b);
                self.binary(FAdd, product, inst.args[2])
            }
            MinNum | MaxNum | Minimum | Maximum => self.float_extreme(op, a, b),
            FOne | FUeq => {
                let [less, greater] = [FOlt, FOgt].map(|op| self.op(op, ty, &[a, b]));
                let differs = self.binary(Or, less, greater);
                if op == FOne { differs } else { self.not(differs) }
            }
            _ if op.is_float_compare() => self.reorient_compare(inst)?,
            FpExt if from == Type::BF16 && ty == Type::F32 => {
                let bits = self.as_int(a);
                let wide = self.convert(ZExt, bits, Type::I32);
                let shifted = self.binary_const(Shl, wide, 16u32);
                self.bitcast(shifted, ty)
            }
            FpTrunc if ty == Type::BF16 => self.round_to_brain_float(a),
            FpToSiSat | FpToUiSat => self.convert_saturating(op == FpToSiSat, a, ty),
            SiToFp | UiToFp | FpToSi | FpToUi => return self.expand_conversion(inst),
            _ => return None,
        })
    }

    /// The float nearest to two to this power.
    pub fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        let integer = self.bit_range(ty.with_lane(Type::int(exponent + 1)), exponent..exponent + 1);
        self.op(UiToFp, ty, &[integer])
    }

    fn float_extreme(&mut self, op: Op, a: Value, b: Value) -> Value {
        let is_least = matches!(op, MinNum | Minimum);
        // A constant that is no NaN wins whenever the comparison fails.
        for (other, known) in [(a, b), (b, a)] {
            if matches!(op, MinNum | MaxNum) && matches!(self.function[known].op, Const(_) | Bytes(_)) {
                let is_nan = self.compare(FUno, known, known);
                if self.is_zero(is_nan) {
                    let beats =
                        if is_least { self.compare(FOlt, other, known) } else { self.compare(FOlt, known, other) };
                    return self.select(beats, other, known);
                }
            }
        }
        let beats = if is_least { self.compare(FOlt, b, a) } else { self.compare(FOlt, a, b) };
        let best = self.select(beats, b, a);
        if matches!(op, MinNum | MaxNum) {
            let is_nan = self.compare(FUno, a, a);
            return self.select(is_nan, b, best);
        }
        // Equal operands can differ only in the sign of a zero.
        let [a_bits, b_bits] = [a, b].map(|arg| self.as_int(arg));
        let merged = self.binary(if is_least { Or } else { And }, a_bits, b_bits);
        let (is_tie, merged) = (self.compare(FOeq, a, b), self.bitcast(merged, self.ty(a)));
        let ordered = self.select(is_tie, merged, best);
        let (has_nan, nan) = (self.compare(FUno, a, b), self.binary(FAdd, a, b));
        self.select(has_nan, nan, ordered)
    }

    fn round_to_brain_float(&mut self, value: Value) -> Value {
        let from = self.ty(value);
        let single = if from == Type::F32 { value } else { self.convert(FpTrunc, value, Type::F32) };
        let mut bits = self.as_int(single);
        if from != Type::F32 {
            // Rounding to odd in the first step keeps the second from rounding twice.
            let back = self.convert(FpExt, single, from);
            let [rounded, exact] = [back, value].map(|number| self.unary(FAbs, number));
            let tests = [FOgt, FOne].map(|op| self.compare(op, rounded, exact));
            let [too_large, inexact] = tests.map(|test| self.convert(ZExt, test, Type::I32));
            let truncated = self.binary(Sub, bits, too_large);
            bits = self.binary(Or, truncated, inexact);
        }
        let upper = self.binary_const(LShr, bits, 16u32);
        let (odd, nearly_half) = (self.binary_const(And, upper, 1u32), self.binary_const(Add, bits, 0x7fffu32));
        let sum = self.binary(Add, nearly_half, odd);
        let (rounded, quiet) = (self.binary_const(LShr, sum, 16u32), self.binary_const(Or, upper, 0x40u32));
        let is_nan = self.compare(FUno, single, single);
        let result = self.select(is_nan, quiet, rounded);
        let result = self.convert(Trunc, result, Type::I16);
        self.bitcast(result, Type::BF16)
    }

    fn convert_saturating(&mut self, is_signed: bool, value: Value, ty: Type) -> Value {
        let (from, digits) = (self.ty(value), ty.lane_bits() - u32::from(is_signed));
        let (limit, zero) = (self.power_of_two(from, digits), self.constant(ty, 0));
        let mut result = self.op(if is_signed { FpToSi } else { FpToUi }, ty, &[value]);
        let (too_large, largest) = (self.compare(FOge, value, limit), self.bit_range(ty, 0..digits));
        result = self.select(too_large, largest, result);
        let gives_zero = if is_signed {
            let lower_limit = self.unary(FNeg, limit);
            let (too_small, least) = (self.compare(FOle, value, lower_limit), self.sign_bit(ty));
            result = self.select(too_small, least, result);
            self.compare(FUno, value, value)
        } else {
            self.compare_const(FUle, value, 0)
        };
        self.select(gives_zero, zero, result)
    }

    fn expand_conversion(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty, a) = (inst.op, inst.ty, inst.args[0]);
        let (integer, float) = if ty.is_float() { (self.ty(a), ty) } else { (ty, self.ty(a)) };
        let bits = integer.lane_bits();
        if let Layout::Carried(carrier) = self.layout(integer) {
            return self.promote(inst, carrier);
        }
        Some(match op {
            _ if bits > 128 && ty.is_float() => self.huge_integer_to_float(op == SiToFp, a, ty),
            _ if bits > 128 => self.float_to_huge_integer(a, ty),
            UiToFp if inst.promises.contains(Promises::NON_NEGATIVE) => self.op(SiToFp, ty, &[a]),
            // Both halves convert exactly, so only their sum rounds.
            UiToFp if fraction_bits(float) >= bits / 2 => {
                let mask = self.bit_range(integer, 0..bits / 2);
                let halves = [self.binary(And, a, mask), self.binary_const(LShr, a, bits / 2)];
                let [low, high] = halves.map(|half| self.op(SiToFp, ty, &[half]));
                let scale = self.power_of_two(ty, bits / 2);
                let scaled = self.binary(FMul, high, scale);
                self.binary(FAdd, scaled, low)
            }
            // A large number is halved first, and the bit that drops out still counts for rounding.
            UiToFp => {
                let (half, odd) = (self.binary_const(LShr, a, 1u32), self.binary_const(And, a, 1u32));
                let (is_large, halved) = (self.compare_const(Slt, a, 0), self.binary(Or, half, odd));
                let chosen = self.select(is_large, halved, a);
                let number = self.op(SiToFp, ty, &[chosen]);
                let doubled = self.binary(FAdd, number, number);
                self.select(is_large, doubled, number)
            }
            FpToUi => {
                let (limit, top) = (self.power_of_two(float, bits - 1), self.sign_bit(ty));
                let (is_large, reduced) = (self.compare(FOge, a, limit), self.binary(FSub, a, limit));
                let [small, rest] = [a, reduced].map(|number| self.op(FpToSi, ty, &[number]));
                let large = self.binary(Xor, rest, top);
                self.select(is_large, large, small)
            }
            _ => return None,
        })
    }

    /// Converts the 128 leading bits, with the lowest also standing for all the rest, and scales the result.
    fn huge_integer_to_float(&mut self, is_signed: bool, value: Value, ty: Type) -> Value {
        let wide = self.ty(value);
        let magnitude = if is_signed { self.unary(Abs, value) } else { value };
        let zeros = self.unary(Ctlz, magnitude);
        let (zeros, most) =
            (self.convert(Trunc, zeros, Type::I64), self.constant(Type::I64, (wide.bits() - 128).into()));
        let dropped = self.binary(USubSat, most, zeros);
        let count = self.convert(ZExt, dropped, wide);
        let leading = self.binary(LShr, magnitude, count);
        let back = self.binary(Shl, leading, count);
        let inexact = self.compare(Ne, back, magnitude);
        let [leading, inexact] = [leading, inexact].map(|part| self.resize(ZExt, part, Type::I128));
        let digits = self.binary(Or, leading, inexact);
        let mut number = self.op(UiToFp, ty, &[digits]);
        for exponent in (0..=wide.bits().ilog2()).map(|power| 1u32 << power) {
            let (bit, scale) = (self.binary_const(And, dropped, exponent), self.power_of_two(ty, exponent));
            let (applies, scaled) = (self.compare_const(Ne, bit, 0), self.binary(FMul, number, scale));
            number = self.select(applies, scaled, number);
        }
        if !is_signed {
            return number;
        }
        let (is_negative, negated) = (self.compare_const(Slt, value, 0), self.unary(FNeg, number));
        self.select(is_negative, negated, number)
    }

    /// Shifts the digits of a binary128 into place.
    fn float_to_huge_integer(&mut self, value: Value, ty: Type) -> Value {
        const BIAS: u64 = 16383;
        let quad = if self.ty(value) == Type::F128 { value } else { self.convert(FpExt, value, Type::F128) };
        let (bits, point) = (self.as_int(quad), fraction_bits(Type::F128));
        let upper = self.binary_const(LShr, bits, point);
        let (fraction, unit) = (self.bit_range(Type::I128, 0..point), self.bit_range(Type::I128, point..point + 1));
        let digits = self.binary(And, bits, fraction);
        let digits = self.binary(Or, digits, unit);
        let exponent = self.binary_const(And, upper, 2 * BIAS + 1);
        let [digits, exponent] = [digits, exponent].map(|part| self.convert(ZExt, part, ty));
        let up = self.binary_const(Sub, exponent, BIAS + u64::from(point));
        let down = self.negate(up);
        let (large, small) = (self.binary(Shl, digits, up), self.binary(LShr, digits, down));
        let (is_small, is_fraction) = (self.compare_const(Slt, up, 0), self.compare_const(Ult, exponent, BIAS));
        let (magnitude, zero) = (self.select(is_small, small, large), self.constant(ty, 0));
        let magnitude = self.select(is_fraction, zero, magnitude);
        let (is_negative, negated) = (self.compare_const(Slt, bits, 0), self.negate(magnitude));
        self.select(is_negative, negated, magnitude)
    }
}
