//! The products and shifts of whole registers that depend on what is known of their operands.

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Type, Value};

/// The shift of such lanes by a number, and by a register. Bytes are shifted as words.
fn shift_rows(op: Op, ty: Type) -> [Form; 2] {
    match (op, ty.lane_bits()) {
        (Shl, ..=16) => [form::PSLLW_I, form::PSLLW],
        (Shl, 32) => [form::PSLLD_I, form::PSLLD],
        (Shl, _) => [form::PSLLQ_I, form::PSLLQ],
        (LShr, ..=16) => [form::PSRLW_I, form::PSRLW],
        (LShr, 32) => [form::PSRLD_I, form::PSRLD],
        (LShr, _) => [form::PSRLQ_I, form::PSRLQ],
        (_, 16) => [form::PSRAW_I, form::PSRAW],
        (_, 64) => [form::PSRAQ_I, form::PSRAQ],
        _ => [form::PSRAD_I, form::PSRAD],
    }
}

impl Vectors<'_, '_, '_> {
    /// A product whose factors are narrower than their lanes, or of quadwords.
    pub(super) fn multiply(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        match ty.lane() {
            // The upper word of one factor is zero, and so is the second of the products that `pmaddwd` adds.
            Type::I32 if [(a, b), (b, a)].iter().any(|&(x, y)| self.fits(x, ZExt, 15) && self.fits(y, SExt, 16)) => {
                Some(self.on_registers(form::PMADDWD, ty, &[a, b]))
            }
            Type::I64 => self.multiply_by_shift(a, b).or_else(|| Some(self.multiply_quadwords(a, b))),
            _ => None,
        }
    }

    /// Long multiplication with digits of 32 bits, less the products of digits that are known to be zero.
    pub(super) fn multiply_quadwords(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let low = [a, b].map(|factor| self.with_low_halves(factor));
        let is_short = [a, b].map(|factor| self.fits(factor, ZExt, 32));
        if is_short != [true; 2] && self.has(features::SSE4_1) && [a, b].iter().all(|&it| self.fits(it, SExt, 32)) {
            return self.on_registers(form::PMULDQ, ty, &low);
        }
        if is_short != [true; 2] && self.has(features::EVEX) {
            return self.on_registers(form::VPMULLQ, ty, &[a, b]);
        }
        let mut cross = self.constant(ty, 0);
        for (at, factor) in [a, b].into_iter().enumerate().filter(|&(at, _)| !is_short[at]) {
            let upper = self.binary_const(LShr, factor, 32u32);
            let product = self.on_registers(form::PMULUDQ, ty, &[upper, low[1 - at]]);
            cross = self.binary(Add, cross, product);
        }
        let product = self.on_registers(form::PMULUDQ, ty, &low);
        let high = self.binary_const(Shl, cross, 32u32);
        self.binary(Add, product, high)
    }

    /// A value with the same low halves of its quadwords, from before those were extended in place.
    fn with_low_halves(&self, value: Value) -> Value {
        match (self.with_constant(And, value), self.with_constant(AShr, value)) {
            (Some((whole, 0xffff_ffff)), _) => whole,
            (_, Some((raised, 32))) if let Some((whole, 32)) = self.with_constant(Shl, raised) => whole,
            _ => value,
        }
    }

    /// The count of a shift that `is_uniform`, as the low quadword of a register.
    fn count_register(&mut self, count: Value) -> Value {
        let ty = self.ty(count);
        let length = 128 / ty.lane_bits();
        let first = self.common_lane(count, length);
        if ty.lane() == Type::I64 && self.fits(count, ZExt, 6) {
            return first;
        }
        let most = u64::from(ty.lane_bits() - 1);
        let kept = self.vector_constant(ty.by(length), (0..length).map(|lane| if lane == 0 { most } else { 0 }));
        self.binary(And, first, kept)
    }

    /// Funnel shifts and rotations of bytes are shifts of the words that have one byte of each operand.
    pub(super) fn funnel_bytes(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        let (&count, operands) = inst.args.split_last()?;
        let counts = self.constant_lanes(count);
        if !self.legal.has_type(ty) || counts.is_some() == self.is_uniform(count, 0) {
            return None;
        }
        let is_left = matches!(inst.op, FShl | RotL);
        let words = Type::I16.by(ty.lanes() / 2);
        let by = counts.is_none().then(|| self.count_register(count));
        let halves = [(form::PUNPCKLBW, 0), (form::PUNPCKHBW, 8)].map(|(unpack, first)| {
            let pairs = self.machine(unpack, words, &[operands[operands.len() - 1], operands[0]]);
            let raised = match (by, &counts) {
                (Some(by), _) if !is_left => {
                    let lowered = self.machine(form::PSRLW, words, &[pairs, by]);
                    return self.binary_const(And, lowered, 0xffu32);
                }
                (Some(by), _) => self.machine(form::PSLLW, words, &[pairs, by]),
                (None, counts) => {
                    let own = counts.iter().flat_map(|counts| counts.chunks(16)).flat_map(|block| &block[first..][..8]);
                    let factors = own.map(|count| 1 << if is_left { count % 8 } else { 8 - count % 8 });
                    let factors = self.vector_constant(words, factors);
                    self.binary(Mul, pairs, factors)
                }
            };
            self.binary_const(LShr, raised, 8u32)
        });
        Some(self.machine(form::PACKUSWB, ty, &halves))
    }

    /// A shift by one count, or else one for each lane's count, of which that lane is taken.
    pub(super) fn shift(&mut self, op: Op, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        let most = ty.lane_bits() - 1;
        if let Some(number) = self.uniform(count) {
            let number = self.constant(ty.lane(), number & u64::from(most));
            return self.shift_all(op, value, number);
        }
        if let (Splat, &[scalar]) = self.asked(count) {
            let is_small = self.fits(count, ZExt, most.count_ones());
            let scalar = if is_small { scalar } else { self.binary_const(And, scalar, most) };
            return self.shift_all(op, value, scalar);
        }
        if self.is_uniform(count, 0) {
            let by = self.count_register(count);
            let [_, row] = shift_rows(op, ty);
            let shifted = self.machine(row, ty, &[value, by]);
            if ty.lane() != Type::I8 {
                return shifted;
            }
            let low_byte = self.constant(Type::I16.by(8), 0xff);
            let own = self.machine(row, Type::I8.by(16), &[low_byte, by]);
            let own = self.shuffle(own, own, &vec![0; ty.lanes() as usize]);
            return self.binary(And, shifted, own);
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
        let shifted = self.shift_by(shift_rows(op, ty), value, count);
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
