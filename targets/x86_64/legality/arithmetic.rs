//! The products and shifts of whole registers that depend on what is known of their operands.

use super::{Form, Vectors, form};
use crate::ir::Op::*;
use crate::ir::{Op, Type, Value};

impl Vectors<'_, '_, '_> {
    /// Long multiplication with digits of 32 bits, less the products of digits that are known to be zero.
    pub(super) fn multiply_quadwords(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if [a, b].iter().all(|&x| self.is_made_by(x, &[form::PMOVSXDQ, form::PMOVSXWQ, form::PMOVSXBQ])) {
            return self.machine(form::PMULDQ, ty, &[a, b]);
        }
        let mut cross = self.constant(ty, 0);
        for (x, y) in [(a, b), (b, a)] {
            if !self.has_zero_upper_halves(x) {
                let upper = self.binary_const(LShr, x, 32u32);
                let product = self.machine(form::PMULUDQ, ty, &[upper, y]);
                cross = self.binary(Add, cross, product);
            }
        }
        let low = self.machine(form::PMULUDQ, ty, &[a, b]);
        let high = self.binary_const(Shl, cross, 32u32);
        self.binary(Add, low, high)
    }

    fn has_zero_upper_halves(&self, value: Value) -> bool {
        let is_small = |value| self.constant_lanes(value).is_some_and(|lanes| lanes.iter().all(|lane| lane >> 32 == 0));
        let value = if self.function[value].op == Bitcast { self.function[value].args[0] } else { value };
        let inst = &self.function[value];
        let is_quadwords = self.ty(value).lane_bits() == 64;
        (is_quadwords && (is_small(value) || (inst.op == And && is_small(inst.args[1]))))
            || self.is_made_by(value, &[form::PMOVZXDQ, form::PMOVZXWQ, form::PMOVZXBQ])
            || (self.is_made_by(value, &[form::PSRLQ_I]) && self.function.as_const(inst.args[1]) >= Some(32))
            || (self.is_made_by(value, &[form::PUNPCKLDQ, form::PUNPCKHDQ]) && self.is_zero(inst.args[1]))
    }

    /// A shift by one count, or else one for each lane's count, of which that lane is taken.
    pub(super) fn shift(&mut self, op: Op, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        if self.is_uniform(count, 0) {
            let common = self.common_lane(count);
            let common = self.binary_const(And, common, ty.lane_bits() - 1);
            return self.shift_all(op, value, common);
        }
        let count = self.binary_const(And, count, ty.lane_bits() - 1);
        let one_lane = |lane| {
            let own = self.extract(count, lane);
            Some((self.shift_all(op, value, own), lane))
        };
        let places: Vec<_> = (0..ty.lanes()).map(one_lane).collect();
        self.gather_lanes(ty, &places)
    }

    /// Shifts all lanes by one scalar, which is less than their width.
    fn shift_all(&mut self, op: Op, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        let bits = self.ty(value).lane_bits();
        if op == Shl && self.function.as_const(count) == Some(1) {
            return self.binary(Add, value, value);
        }
        let rows = match (op, bits) {
            (Shl, ..=16) => [form::PSLLW_I, form::PSLLW],
            (Shl, 32) => [form::PSLLD_I, form::PSLLD],
            (Shl, _) => [form::PSLLQ_I, form::PSLLQ],
            (LShr, ..=16) => [form::PSRLW_I, form::PSRLW],
            (LShr, 32) => [form::PSRLD_I, form::PSRLD],
            (LShr, _) => [form::PSRLQ_I, form::PSRLQ],
            (_, 16) => [form::PSRAW_I, form::PSRAW],
            _ => [form::PSRAD_I, form::PSRAD],
        };
        let shifted = self.shift_by(rows, value, count);
        if bits > 8 {
            return shifted;
        }
        // Bytes are shifted as words, and lose what came in from their neighbours.
        let all = self.ones(Type::I8);
        let own = self.binary(op, all, count);
        let own = self.op(Splat, ty, &[own]);
        self.binary(And, shifted, own)
    }

    /// Uses the first row for a constant count, and the second for one in a register.
    pub(super) fn shift_by(&mut self, rows: [Form; 2], value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        if let Some(count) = self.function.as_const(count) {
            return self.with_number(rows[0], ty, &[value], count.min(0xff));
        }
        let count = self.resize(ZExt, count, Type::I32);
        let zeros = self.constant(Type::I32.by(4), 0);
        let count = self.insert(zeros, count, 0);
        self.machine(rows[1], ty, &[value, count])
    }
}
