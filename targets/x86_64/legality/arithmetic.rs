//! The multiplications, shifts and comparisons of whole registers that no one instruction does.

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Type, Value};

/// How many operations are looked through to find that a shift's count is the same in all lanes.
const COUNT_DEPTH: u32 = 3;

/// The same register, seen as integer lanes of this width.
fn lanes_of(ty: Type, bits: u32) -> Type {
    Type::int(bits).by(ty.bits() / bits)
}

impl Vectors<'_, '_, '_> {
    pub(super) fn lower_arithmetic(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, a, b) = (inst.ty, inst.args[0], *inst.args.last()?);
        if !ty.is_vector() || !self.legal.has_type(ty) {
            return None;
        }
        Some(match (inst.op, ty.lane_bits()) {
            (Mul, 8) => self.multiply_bytes(a, b),
            (Mul | UMulHi, 32) => self.multiply_doublewords(inst.op == UMulHi, a, b),
            (Mul, 64) => self.multiply_quadwords(a, b),
            (Shl | LShr | AShr, _) => self.shift(inst.op, a, b),
            (Eq | Sgt, 64) => self.compare_quadwords(inst.op, a, b),
            (Bswap, bits) => {
                let bytes = self.bitcast(a, lanes_of(ty, 8));
                let reversed: Vec<i32> = (0..ty.bytes()).map(|at| (at ^ (bits / 8 - 1)) as i32).collect();
                let swapped = self.shuffle(bytes, bytes, &reversed);
                self.bitcast(swapped, ty)
            }
            _ => return None,
        })
    }

    /// The low byte of a product of words depends on the low bytes alone.
    fn multiply_bytes(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let [a, b] = [a, b].map(|bytes| self.bitcast(bytes, lanes_of(ty, 16)));
        let (a_odd, b_odd) = (self.binary_const(LShr, a, 8u32), self.binary_const(And, b, 0xff00u32));
        let (even, odd) = (self.binary(Mul, a, b), self.binary(Mul, a_odd, b_odd));
        let even = self.binary_const(And, even, 0xffu32);
        let both = self.binary(Or, even, odd);
        self.bitcast(both, ty)
    }

    /// `pmuludq` gives the whole products of the even lanes.
    fn multiply_doublewords(&mut self, wants_high: bool, a: Value, b: Value) -> Value {
        let (ty, count) = (self.ty(a), self.ty(a).lanes() as i32);
        let odd_lanes: Vec<i32> = (0..count).map(|at| at | 1).collect();
        let odd = [a, b].map(|x| self.shuffle(x, x, &odd_lanes));
        let [even, odd] = [[a, b], odd].map(|operands| self.machine(form::PMULUDQ, ty, &operands));
        let gather: Vec<i32> =
            (0..count).map(|at| at / 4 * 4 + at % 2 * 2 + i32::from(wants_high) + at / 2 % 2 * count).collect();
        let gathered = self.shuffle(even, odd, &gather);
        self.with_number(form::PSHUFD, ty, &[gathered], 0xd8)
    }

    fn multiply_quadwords(&mut self, a: Value, b: Value) -> Value {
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
        let (low, high) = (self.machine(form::PMULUDQ, ty, &[a, b]), self.binary_const(Shl, cross, 32u32));
        self.binary(Add, low, high)
    }

    fn has_zero_upper_halves(&self, value: Value) -> bool {
        let is_small = |value| self.constant_lanes(value).is_some_and(|lanes| lanes.iter().all(|lane| lane >> 32 == 0));
        let value = if self.function[value].op == Bitcast { self.function[value].args[0] } else { value };
        let (inst, is_quadwords) = (&self.function[value], self.ty(value).lane_bits() == 64);
        (is_quadwords && (is_small(value) || (inst.op == And && is_small(inst.args[1]))))
            || self.is_made_by(value, &[form::PMOVZXDQ, form::PMOVZXWQ, form::PMOVZXBQ])
            || (self.is_made_by(value, &[form::PSRLQ_I]) && self.function.as_const(inst.args[1]) >= Some(32))
            || (self.is_made_by(value, &[form::PUNPCKLDQ, form::PUNPCKHDQ]) && self.is_zero(inst.args[1]))
    }

    fn compare_quadwords(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (ty, halves) = (self.ty(a), Type::I32.by(4));
        if op == Sgt && self.is_zero(a) {
            return self.sign_fill(b);
        }
        // The lower halves compare as unsigned numbers.
        let bias = self.constant(ty, if op == Sgt { 1 << 31 } else { 0 });
        let [a, b] = [a, b].map(|x| {
            let biased = self.binary(Xor, x, bias);
            self.bitcast(biased, halves)
        });
        let equal = self.op(Eq, halves, &[a, b]);
        if op == Eq {
            let other = self.with_number(form::PSHUFD, halves, &[equal], 0xb1);
            return self.machine(form::PAND, ty, &[equal, other]);
        }
        let greater = self.op(Sgt, halves, &[a, b]);
        let lower_greater = self.with_number(form::PSHUFD, halves, &[greater], 0xa0);
        let by_lower = self.binary(And, equal, lower_greater);
        let decided = self.binary(Or, by_lower, greater);
        self.with_number(form::PSHUFD, ty, &[decided], 0xf5)
    }

    /// The scalar that is in every lane.
    pub(super) fn common_lane(&mut self, vector: Value, depth: u32) -> Option<Value> {
        let inst = self.source(vector).clone();
        match inst.op {
            _ if let Some(bits) = self.uniform(vector) => Some(self.constant(inst.ty.lane(), bits)),
            Splat => Some(inst.args[0]),
            And | Sub if depth > 0 => {
                let (a, b) = (self.common_lane(inst.args[0], depth - 1)?, self.common_lane(inst.args[1], depth - 1)?);
                Some(self.binary(inst.op, a, b))
            }
            _ => None,
        }
    }

    fn shift(&mut self, op: Op, value: Value, count: Value) -> Value {
        let (ty, bits) = (self.ty(value), self.ty(value).lane_bits());
        if op == AShr && matches!(bits, 8 | 64) {
            return self.shift_signed(value, count);
        }
        let count = self.reduce_count(count);
        if let Some(common) = self.common_lane(count, COUNT_DEPTH) {
            return self.shift_all(op, value, common);
        }
        if bits >= 32 && self.has(features::AVX2) {
            let row = match (op, bits) {
                (Shl, 32) => form::VPSLLVD,
                (Shl, _) => form::VPSLLVQ,
                (LShr, 32) => form::VPSRLVD,
                (LShr, _) => form::VPSRLVQ,
                _ => form::VPSRAVD,
            };
            return self.machine(row, ty, &[value, count]);
        }
        if let Some(counts) = self.constant_lanes(count).filter(|_| op == Shl && bits < 64) {
            let factors = self.vector_constant(ty, counts.into_iter().map(|count| 1 << count));
            return self.binary(Mul, value, factors);
        }
        if ty == Type::I64.by(2) && self.constant_lanes(count).is_none() {
            let (row, upper) = (if op == Shl { form::PSLLQ } else { form::PSRLQ }, self.shuffle(count, count, &[1, 1]));
            let [low, high] = [count, upper].map(|count| self.machine(row, ty, &[value, count]));
            return self.shuffle(low, high, &[0, 3]);
        }
        if bits >= 32 {
            let one_lane = |lane| {
                let own = self.extract(count, lane);
                Some((self.shift_all(op, value, own), lane))
            };
            let places: Vec<_> = (0..ty.lanes()).map(one_lane).collect();
            return self.gather_lanes(ty, &places);
        }
        (0..bits.ilog2()).map(|power| 1u64 << power).fold(value, |value, step| {
            let (bit, shifted) = (self.binary_const(And, count, step), self.binary_const(op, value, step));
            let applies = self.compare_const(Eq, bit, step);
            self.select(applies, shifted, value)
        })
    }

    /// An unsigned shift, whose result is then extended from the place that the sign has moved to.
    fn shift_signed(&mut self, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        if self.uniform(count) == Some(u64::from(ty.lane_bits()) - 1) {
            if ty.lane_bits() == 8 {
                let zero = self.constant(ty, 0);
                return self.op(Sgt, ty, &[zero, value]);
            }
            let signs = self.with_number(form::PSRAD_I, ty, &[value], 31);
            return self.with_number(form::PSHUFD, ty, &[signs], 0xf5);
        }
        let sign = self.sign_bit(ty);
        let [shifted, sign] = [value, sign].map(|x| self.binary(LShr, x, count));
        let flipped = self.binary(Xor, shifted, sign);
        self.binary(Sub, flipped, sign)
    }

    /// Shifts all lanes by one scalar, which is less than their width.
    fn shift_all(&mut self, op: Op, value: Value, count: Value) -> Value {
        let (ty, bits) = (self.ty(value), self.ty(value).lane_bits());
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
        let (count, zeros) = (self.resize(ZExt, count, Type::I32), self.constant(Type::I32.by(4), 0));
        let count = self.insert(zeros, count, 0);
        self.machine(rows[1], ty, &[value, count])
    }
}
