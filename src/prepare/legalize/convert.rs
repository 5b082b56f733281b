//! Conversions to and from floats, in terms of simpler ones. Those from integers round once, so they are right in every
//! rounding mode and raise no flag of their own.

use super::formats::{bias, fraction_bits, precision};
use super::{Legalizer, layout::Layout};
use crate::ir::Op::*;
use crate::ir::{Inst, Promises, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn round_to_brain_float(&mut self, value: Value) -> Value {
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

    pub(super) fn convert_saturating(&mut self, is_signed: bool, value: Value, ty: Type) -> Value {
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

    pub(super) fn expand_conversion(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty, a) = (inst.op, inst.ty, inst.args[0]);
        let (integer, float) = if ty.is_float() { (self.ty(a), ty) } else { (ty, self.ty(a)) };
        let bits = integer.lane_bits();
        if let Layout::Carried(carrier) = self.layout(integer) {
            return self.promote(inst, carrier);
        }
        Some(match op {
            _ if bits > 64 && ty == Type::BF16 => {
                let double = self.shorten_and_scale(op == SiToFp, a, Type::I32, Type::F64);
                self.convert(FpTrunc, double, ty)
            }
            _ if bits > 128 && ty.is_float() => self.shorten_and_scale(op == SiToFp, a, Type::I128, ty),
            _ if bits > 128 => self.shift_digits(a, ty),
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

    /// Converts the leading bits that fit in `kept`, with the lowest also standing for all the rest, and scales the result.
    fn shorten_and_scale(&mut self, is_signed: bool, value: Value, kept: Type, ty: Type) -> Value {
        let wide = self.ty(value);
        let sign = if is_signed { self.sign_fill(value) } else { self.constant(wide, 0) };
        let significant = self.binary(Xor, value, sign);
        let spare = self.unary(Ctlz, significant);
        let spare = self.convert(Trunc, spare, Type::I32);
        let most = self.constant(Type::I32, (wide.bits() - kept.bits() + u32::from(is_signed)).into());
        let dropped = self.binary(USubSat, most, spare);
        let count = self.convert(ZExt, dropped, wide);
        let leading = self.binary(if is_signed { AShr } else { LShr }, value, count);
        let back = self.binary(Shl, leading, count);
        let inexact = self.compare(Ne, back, value);
        let [leading, inexact] = [leading, inexact].map(|part| self.resize(ZExt, part, kept));
        let digits = self.binary(Or, leading, inexact);
        let number = self.op(if is_signed { SiToFp } else { UiToFp }, ty, &[digits]);
        // The largest finite scale overflows wherever a larger one would.
        let exponent = self.binary_const(UMin, dropped, bias(ty));
        let exponent = self.binary_const(Add, exponent, bias(ty));
        let scale = self.with_biased_exponent(ty, exponent);
        self.binary(FMul, number, scale)
    }

    /// The whole part of a scalar, by integer operations alone. `ty` has room for all its digits.
    pub(super) fn shift_digits(&mut self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        let point = precision(from) - 1;
        let bits = self.as_int(value);
        let fraction = self.bit_range(from.as_int(), 0..point);
        let unit = self.bit_range(from.as_int(), point..point + 1);
        let digits = self.binary(And, bits, fraction);
        let digits = self.binary(Or, digits, unit);
        let digits = self.resize(ZExt, digits, ty);
        let exponent = self.biased_exponent(value);
        let up = self.binary_const(Sub, exponent, bias(from) + point);
        let down = self.negate(up);
        let [large, small] = [(Shl, up), (LShr, down)].map(|(shift, count)| {
            let count = self.convert(ZExt, count, ty);
            self.binary(shift, digits, count)
        });
        let is_small = self.compare_const(Slt, up, 0);
        let magnitude = self.select(is_small, small, large);
        let is_fraction = self.compare_const(Ult, exponent, bias(from).into());
        let zero = self.constant(ty, 0);
        let magnitude = self.select(is_fraction, zero, magnitude);
        let is_negative = self.compare_const(Slt, bits, 0);
        let negated = self.negate(magnitude);
        self.select(is_negative, negated, magnitude)
    }
}
