//! The instructions that join neighbouring lanes: sums of products, sums of distances, and the least word.

use super::{Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Op, Type, Value};

impl Vectors<'_, '_, '_> {
    /// `pmaddwd` is a sum of two products of signed words. `pmaddubsw` has an unsigned byte in each, and saturates.
    pub(super) fn add_products(&mut self, op: Op, terms: [Value; 2]) -> Option<Value> {
        let ty = self.ty(terms[0]);
        match (op, ty.lane()) {
            (Add, Type::I32) => {
                let factors = self.neighbouring_products(terms, [SExt; 2], Type::I16)?;
                Some(self.on_registers(form::PMADDWD, ty, &factors))
            }
            (SAddSat, Type::I16) => self.add_byte_products(terms),
            _ => None,
        }
    }

    fn add_byte_products(&mut self, terms: [Value; 2]) -> Option<Value> {
        if !self.has(features::SSSE3) {
            return None;
        }
        let ty = self.ty(terms[0]).with_lane(Type::I16);
        let factors = self.neighbouring_products(terms, [ZExt, SExt], Type::I8)?;
        Some(self.on_registers(form::PMADDUBSW, ty, &factors))
    }

    /// The same, where the sum is wider and then brought into the range of a word.
    pub(super) fn add_clamped_products(&mut self, wide: Value) -> Option<Value> {
        let bounds = [(SMin, i64::from(i16::MAX)), (SMax, i16::MIN.into())];
        let past = |value, (op, bound)| self.with_constant(op, value).filter(|it| it.1 == bound).map(|it| it.0);
        let sum = (0..2).find_map(|outer| past(past(wide, bounds[outer])?, bounds[1 - outer]))?;
        let (Add, &[a, b]) = self.asked(sum) else { return None };
        self.add_byte_products([a, b])
    }

    /// The vector that this one is an extension of, or else itself.
    fn unextended(&self, mut value: Value) -> Value {
        while let (op @ (ZExt | SExt), &[narrow]) = self.asked(value)
            && (op == ZExt || self.fits(narrow, ZExt, self.ty(narrow).lane_bits() - 1))
        {
            value = narrow;
        }
        value
    }

    /// The vectors of bytes whose distances these lanes are. A byte is its own distance from zero.
    fn distances(&mut self, value: Value) -> Option<[Value; 2]> {
        let value = self.unextended(value);
        let operands = match self.asked(value) {
            (Abs, &[difference])
                if let (Sub, &[a, b]) = self.asked(difference)
                    && self.ty(a).lane_bits() > 8 =>
            {
                [a, b].map(|operand| self.unextended(operand))
            }
            (Sub, &[most, least])
                if let ((UMax, &[a, b]), (UMin, &[c, d])) = (self.asked(most), self.asked(least))
                    && ([a, b] == [c, d] || [a, b] == [d, c]) =>
            {
                [a, b]
            }
            _ => {
                let ty = self.ty(value);
                [value, self.constant(ty, 0)]
            }
        };
        operands.iter().all(|&operand| self.ty(operand).lane() == Type::I8).then_some(operands)
    }

    pub(super) fn partial_sums(&mut self, vector: Value) -> Option<Value> {
        let ty = self.ty(vector);
        if !self.has_integer_registers(ty.with_lane(Type::I8)) || !ty.is_int() || ty.lanes() < 4 {
            return None;
        }
        // Sums of bytes that wrap are quicker by halves, until one register is left.
        let is_worth_it = ty.lane_bits() > 8 || (8..=16).contains(&ty.lanes());
        if is_worth_it && let Some(operands) = self.distances(vector) {
            let length = ty.lanes().next_multiple_of(8);
            let zeros = self.constant(ty.with_lane(Type::I8), 0);
            let padded: Vec<i32> = (0..length).map(|lane| lane.min(ty.lanes()) as i32).collect();
            let whole = length.next_multiple_of(16);
            let operands = operands.map(|operand| {
                let operand = self.shuffle(operand, zeros, &padded);
                self.slice(operand, 0, whole)
            });
            let sums = self.on_registers(form::PSADBW, Type::I64.by(whole / 8), &operands);
            return Some(self.slice(sums, 0, length / 8));
        }
        let (Mul, &[a, b]) = self.asked(vector) else { return None };
        let is_word =
            |factor: Value| self.fits(factor, SExt, 16) && matches!(self.asked(factor).0, ZExt | SExt | Bytes(_));
        let words = ty.with_lane(Type::I16);
        let is_paired = ty.lane() == Type::I32 && ty.lanes().is_multiple_of(2) && self.has_integer_registers(words);
        if !is_paired || !is_word(a) || !is_word(b) {
            return None;
        }
        let factors = [a, b].map(|factor| self.convert(Trunc, factor, Type::I16));
        Some(self.on_registers(form::PMADDWD, ty.by(ty.lanes() / 2), &factors))
    }

    /// `phminposuw` finds the least of eight unsigned words. Flipping bits makes that of any other order.
    pub(super) fn least_word(&mut self, op: Op, vector: Value) -> Option<Value> {
        let ty = self.ty(vector);
        if ty.bits() != 128 || !matches!(ty.lane(), Type::I8 | Type::I16) || !self.has(features::SSE4_1) {
            return None;
        }
        let flipped = match op {
            UMin => 0,
            UMax => ty.lane_mask(),
            SMin => ty.lane_mask() / 2 + 1,
            SMax => ty.lane_mask() / 2,
            _ => return None,
        };
        let mut lanes = self.binary_const(Xor, vector, flipped);
        if ty.lane() == Type::I8 {
            let words = self.bitcast(lanes, Type::I16.by(8));
            let upper = self.binary_const(LShr, words, 8u32);
            let upper = self.bitcast(upper, ty);
            lanes = self.binary(UMin, lanes, upper);
        }
        let found = self.machine(form::PHMINPOSUW, ty, &[lanes]);
        let least = self.extract(found, 0);
        Some(self.binary_const(Xor, least, flipped))
    }
}
