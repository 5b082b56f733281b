//! Conversions between floats and integers too wide for any library, which work on the fields of the float. Those from
//! integers round once, so they are right in every rounding mode and raise no flag of their own.

use super::formats::{bias, precision};
use super::{Legalizer, layout::Layout};
use crate::ir::Op::*;
use crate::ir::{Inst, Promises, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn expand_conversion(&mut self, inst: &Inst) -> Option<Value> {
        let Inst { op, ty, .. } = *inst;
        let a = inst.args[0];
        let integer = if ty.is_float() { self.ty(a) } else { ty };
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
            _ => return self.expand_by_table(inst),
        })
    }

    /// Converts the leading bits that fit in `kept`, whose lowest also stands for the rest, and scales the result.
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
