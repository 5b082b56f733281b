//! Products and quotients of fixed-point numbers. They are computed exactly in a wider type, and rounded down.

use super::Legalizer;
use crate::ir::Op::*;
use crate::ir::{Op, Type, Value};

/// Wider numbers than any front end makes are left to be refused.
const MAX_BITS: u32 = 1024;

impl Legalizer<'_, '_> {
    /// `op` is a high product or a quotient, and `scale` is the number of bits after the point.
    pub(super) fn fixed_point(&mut self, op: Op, saturates: bool, a: Value, b: Value, scale: u64) -> Option<Value> {
        let ty = self.ty(a);
        let bits = ty.lane_bits();
        let is_signed = matches!(op, SMulHi | SDiv);
        if bits > MAX_BITS || scale > u64::from(bits - u32::from(is_signed)) {
            return None;
        }
        let is_product = matches!(op, SMulHi | UMulHi);
        if is_product && scale == 0 && !(is_signed && saturates) {
            let product = self.binary(Mul, a, b);
            if !saturates {
                return Some(product);
            }
            let overflows = self.compare(UMulO, a, b);
            let greatest = self.ones(ty);
            return Some(self.select(overflows, greatest, product));
        }
        // A quotient has one bit more than its dividend, where the least number is divided by -1.
        let needed = if is_product { 2 * bits } else { bits + scale as u32 + u32::from(is_signed) };
        let lane = Type::int(needed.next_power_of_two().max(if ty.is_vector() { 16 } else { 32 }));
        let wide = ty.with_lane(lane);
        let [a, b] = [a, b].map(|operand| self.resize(if is_signed { SExt } else { ZExt }, operand, lane));
        let mut exact = if is_product {
            let product = self.binary(Mul, a, b);
            self.binary_const(if is_signed { AShr } else { LShr }, product, scale)
        } else {
            let dividend = self.binary_const(Shl, a, scale);
            if is_signed { self.floor_quotient(dividend, b) } else { self.binary(UDiv, dividend, b) }
        };
        if saturates {
            let greatest = self.bit_range(wide, 0..bits - u32::from(is_signed));
            exact = self.binary(if is_signed { SMin } else { UMin }, exact, greatest);
            if is_signed {
                let least = self.bit_range(wide, bits - 1..lane.bits());
                exact = self.binary(SMax, exact, least);
            }
        }
        Some(self.resize(ZExt, exact, ty.lane()))
    }

    /// Division rounds towards zero, which is one too high if the quotient is negative and not exact.
    fn floor_quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let quotient = self.binary(SDiv, dividend, divisor);
        let multiple = self.binary(Mul, quotient, divisor);
        let is_exact = self.compare(Eq, multiple, dividend);
        let signs = self.binary(Xor, dividend, divisor);
        let correction = self.sign_fill(signs);
        let corrected = self.binary(Add, quotient, correction);
        self.select(is_exact, quotient, corrected)
    }
}
