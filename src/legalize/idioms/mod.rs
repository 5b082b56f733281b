//! Idioms: several vector operations that together take fewer instructions than each by itself.
//!
//! An average or a sum of products is written with wide lanes, which would be split into many registers long before
//! the narrow result is seen. So each vector operation is first looked at whole, with the operations that were *asked
//! for* as its operands (`Legalizer::source`). Those have been lowered by then, and die if an idiom passes them over.
//! An idiom that is only a shape is a row of a table here, or of the target's.

mod known;
mod products;

use super::Legalizer;
use super::rules::{self, Rules};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Promises, Type, Value};

/// How deeply what one idiom makes may lead to another. Each may look at its operands twice.
const MAX_NESTED: u32 = 6;

/// The idioms that take a target's own instructions.
pub(crate) trait Idioms {
    /// Its `idiom` entries.
    fn rules(&self) -> &'static Rules;

    /// Rewrites an operation that gives a vector, or tests or extends the bits of one, where no such entry can.
    fn recognize(&self, legalizer: &mut Legalizer, inst: &Inst) -> Option<Value>;

    /// Joins all lanes of a vector by `op`, if that can be done better than by halving it.
    fn reduce(&self, legalizer: &mut Legalizer, op: Op, vector: Value) -> Option<Value>;

    /// A shorter vector whose lanes have the same sum. If they are wider, then each fits in 16 bits.
    fn partial_sums(&self, legalizer: &mut Legalizer, vector: Value) -> Option<Value>;
}

#[inline]
pub(super) fn computes_vector(inst: &Inst) -> bool {
    inst.ty.is_vector() && (inst.op.is_lanewise() || matches!(inst.op, Shuffle(_)) && inst.ty.is_float())
}

impl Legalizer<'_, '_> {
    #[inline]
    pub(super) fn may_be_idiom(&self, inst: &Inst) -> bool {
        computes_vector(inst) || matches!(inst.op, Eq | Ne | ZExt) && !self.sources.is_empty()
    }

    pub(super) fn recognize(&mut self, inst: &Inst) -> Option<Value> {
        let idioms = self.expansions.idioms()?;
        if self.nested_idioms == MAX_NESTED || self.function.is_watched(inst.op) {
            return None;
        }
        self.nested_idioms += 1;
        let mut found = idioms.recognize(self, inst);
        if inst.ty.is_vector() {
            found = found
                .or_else(|| self.apply(idioms.rules(), inst, Type::VOID))
                .or_else(|| self.apply(&rules::IDIOMS, inst, Type::VOID))
                .or_else(|| self.simplify(inst));
        }
        self.nested_idioms -= 1;
        found
    }

    /// What the combiner would do, for the operations that it has not seen because expansions make them.
    fn simplify(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        match (inst.op, &*inst.args) {
            (Trunc, &[wide]) if let (op @ (ZExt | SExt), &[narrow]) = self.asked(wide) => {
                Some(self.resize(op, narrow, ty.lane()))
            }
            (And, &[a, mask])
                if let Some(kept) = self.uniform(mask)
                    && ty.lane_bits() <= 64
                    && self.known(a).maybe() & !kept == 0 =>
            {
                Some(a)
            }
            (Slt, &[a, zero]) if self.ty(a) == ty && self.is_zero(zero) && self.fits(a, SExt, 1) => Some(a),
            (Eq | Ne, _) => self.test_remainders(inst),
            (Mul, &[a, b]) if !self.legal.has_op(Mul, self.part_type(ty)) => self.multiply_by_shift(a, b),
            _ => None,
        }
    }

    /// The operation that was asked for where a value was made, and its operands.
    pub fn asked(&self, value: Value) -> (Op, &[Value]) {
        let inst = self.source(value);
        (inst.op, &inst.args)
    }

    /// The first operand of such an operation, and the signed number that is in each lane of its second.
    pub fn with_constant(&self, op: Op, value: Value) -> Option<(Value, i64)> {
        let inst = self.source(value);
        if inst.op != op {
            return None;
        }
        let number = self.uniform(inst.args[1])?;
        let ty = self.ty(inst.args[1]);
        (ty.lane_bits() <= 64).then(|| (inst.args[0], ty.signed(number)))
    }

    /// The vector that this one is a bitcast of, or else itself.
    pub fn uncast(&self, value: Value) -> Value {
        match self.asked(value) {
            (Bitcast, &[inner]) if self.is_in_vector_registers(self.ty(inner)) => inner,
            _ => value,
        }
    }

    /// `llvm.vector.partial.reduce.add`, which may add each term to any lane.
    pub(super) fn add_partly(&mut self, sums: Value, mut terms: Value) -> Value {
        let ty = self.ty(sums);
        if matches!(ty.lane_bits(), 16 | 32 | 64)
            && let Some(fewer) = self.expansions.idioms().and_then(|idioms| idioms.partial_sums(self, terms))
        {
            let lanes = self.ty(fewer).bits() / ty.lane_bits();
            let fewer = self.bitcast(fewer, ty.by(lanes));
            let zeros = self.constant(ty.by(lanes), 0);
            let padded: Vec<i32> = (0..lanes.next_multiple_of(ty.lanes())).map(|lane| lane.min(lanes) as i32).collect();
            terms = self.shuffle(fewer, zeros, &padded);
        }
        (0..self.ty(terms).lanes()).step_by(ty.lanes() as usize).fold(sums, |sums, start| {
            let some = self.slice(terms, start, ty.lanes());
            self.binary(Add, sums, some)
        })
    }

    /// All lanes joined by `op`, if an idiom does that.
    pub(super) fn reduce_at_once(&mut self, op: Op, vector: Value) -> Option<Value> {
        let idioms = self.expansions.idioms()?;
        let ty = self.ty(vector);
        if matches!(op, And | Or) && ty.lane_bits() <= 64 && self.fits(vector, SExt, 1) {
            let mask = self.compare_const(Slt, vector, 0);
            let joined = self.reduce_mask(op, mask);
            return Some(self.convert(SExt, joined, ty.lane()));
        }
        let shorter = match op {
            Add => idioms.partial_sums(self, vector),
            // The low byte of a product of words depends on the low bytes alone.
            Mul if ty.lane() == Type::I8 && ty.lanes().is_multiple_of(2) => {
                let words = self.bitcast(vector, Type::I16.by(ty.lanes() / 2));
                let upper = self.binary_const(LShr, words, 8u32);
                Some(self.binary(Mul, words, upper))
            }
            _ => None,
        };
        let Some(shorter) = shorter else { return idioms.reduce(self, op, vector) };
        let lane = self.ty(shorter).lane();
        let total = self.lower_reduction(op, &[shorter], lane, Promises::empty())?;
        Some(self.resize(ZExt, total, ty.lane()))
    }
}
