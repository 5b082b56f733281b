//! Products and quotients of fixed-point numbers. They are computed exactly at twice the width, and rounded down.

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
        let lane = Type::int((2 * bits).next_power_of_two().max(16));
        let wide = ty.with_lane(lane);
        let [a, b] = [a, b].map(|operand| self.convert(if is_signed { SExt } else { ZExt }, operand, lane));
        let mut exact = if matches!(op, SMulHi | UMulHi) {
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
        Some(self.convert(Trunc, exact, ty.lane()))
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
