//! Arithmetic that is written with wide lanes, as C's promotions have it, and that the CPU can do with narrow ones.

use super::{Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Type, Value};

impl Vectors<'_, '_, '_> {
    pub(super) fn lower_idiom(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, wide) = (inst.ty, inst.args[0]);
        if ![ty, self.ty(wide)].iter().all(|&ty| self.is_in_vector_registers(ty)) || ty.lanes() > Type::MAX_LANES / 16 {
            return None;
        }
        match (inst.op, ty.lane_bits()) {
            (Mul, 32) => self.widening_product(wide, inst.args[1]),
            (Trunc, 8 | 16) => (self.clamped(wide, ty))
                .or_else(|| self.narrow_difference(wide, ty))
                .or_else(|| self.distance(wide, ty))
                .or_else(|| self.average(wide, ty))
                .or_else(|| self.upper_half(wide, ty)),
            _ => None,
        }
    }

    fn operands_of(&self, op: Op, value: Value) -> Option<[Value; 2]> {
        let inst = self.source(value);
        (inst.op == op).then(|| [inst.args[0], inst.args[1]])
    }

    /// The first operand and the constant second one.
    fn with_constant(&self, op: Op, value: Value) -> Option<(Value, i64)> {
        let [a, b] = self.operands_of(op, value)?;
        Some((a, self.ty(b).signed(self.uniform(b)?)))
    }

    /// The vector with lanes of type `lane` that gives this one by `extension`.
    fn unextended(&mut self, extension: Op, value: Value, lane: Type) -> Option<Value> {
        let inst = self.source(value).clone();
        if matches!(inst.op, Bytes(_)) {
            let narrow = self.convert(Trunc, value, lane);
            return (self.op(extension, inst.ty, &[narrow]) == value).then_some(narrow);
        }
        let from = self.ty(*inst.args.first()?).lane_bits();
        let fits = if inst.op == extension { from <= lane.bits() } else { inst.op == ZExt && from < lane.bits() };
        fits.then(|| self.resize(inst.op, inst.args[0], lane))
    }

    /// The operands as words, and the operation that gives the upper half of their product.
    fn word_factors(&mut self, a: Value, b: Value) -> Option<(Op, [Value; 2])> {
        [(SExt, SMulHi), (ZExt, UMulHi)].into_iter().find_map(|(extension, high)| {
            Some((high, [self.unextended(extension, a, Type::I16)?, self.unextended(extension, b, Type::I16)?]))
        })
    }

    fn widening_product(&mut self, a: Value, b: Value) -> Option<Value> {
        let (high, [x, y]) = self.word_factors(a, b)?;
        let (low, high, count) = (self.binary(Mul, x, y), self.binary(high, x, y), self.ty(a).lanes() as i32);
        let pairs = self.shuffle(low, high, &(0..2 * count).map(|at| at % 2 * count + at / 2).collect::<Vec<_>>());
        let ty = self.ty(a);
        Some(self.bitcast(pairs, ty))
    }

    /// The packing instructions clamp signed lanes to either range of the narrow type.
    fn clamped(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let (mut value, bounds) =
            [(SMin, SMax), (UMin, SMax), (SMax, SMin)].into_iter().find_map(|(outer, inner)| {
                let (partly, second) = self.with_constant(outer, wide)?;
                let (value, first) = self.with_constant(inner, partly)?;
                (outer != UMin || first == 0)
                    .then_some((value, if inner == SMax { [first, second] } else { [second, first] }))
            })?;
        let largest = ty.lane_mask() as i64;
        let last = match (bounds == [!(largest / 2), largest / 2], bounds == [0, largest], ty.lane_bits()) {
            _ if self.ty(wide).lane_bits() > 32 => return None,
            (true, _, 8) => form::PACKSSWB,
            (true, ..) => form::PACKSSDW,
            (_, true, 8) => form::PACKUSWB,
            (_, true, _) if self.has(features::SSE4_1) => form::PACKUSDW,
            _ => return None,
        };
        if self.ty(value).lane_bits() > 2 * ty.lane_bits() {
            value = self.pack_registers(form::PACKSSDW, value);
        }
        Some(self.pack_registers(last, value))
    }

    /// Whatever is past the narrow type's range takes a narrow number down to zero, and so does its largest value.
    fn narrow_difference(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let [a, b] = self.operands_of(USubSat, wide)?;
        let a = self.unextended(ZExt, a, ty.lane())?;
        let scalar = self.common_lane(b, 0);
        let bounded = self.binary_const(UMin, scalar.unwrap_or(b), ty.lane_mask());
        let narrow = self.convert(Trunc, bounded, ty.lane());
        let b = if scalar.is_some() { self.op(Splat, ty, &[narrow]) } else { narrow };
        Some(self.binary(USubSat, a, b))
    }

    /// `abs(a - b)` is the greater less the smaller.
    fn distance(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let inst = self.source(wide);
        let [a, b] = self.operands_of(Sub, *inst.args.first().filter(|_| inst.op == Abs)?)?;
        [(ZExt, [UMax, UMin]), (SExt, [SMax, SMin])].into_iter().find_map(|(extension, extremes)| {
            let (a, b) = (self.unextended(extension, a, ty.lane())?, self.unextended(extension, b, ty.lane())?);
            let [greater, smaller] = extremes.map(|op| self.binary(op, a, b));
            Some(self.binary(Sub, greater, smaller))
        })
    }

    /// `(a + b + 1) >> 1`, with the sum in any order.
    fn average(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let (sum, 1) = self.with_constant(LShr, wide)? else { return None };
        let [x, y] = self.operands_of(Add, sum)?;
        let mut terms = [(x, y), (y, x)]
            .into_iter()
            .find_map(|(inner, last)| Some([&self.operands_of(Add, inner)?[..], &[last]].concat()))?;
        terms.remove(terms.iter().position(|&term| self.uniform(term) == Some(1))?);
        let (a, b) = (self.unextended(ZExt, terms[0], ty.lane())?, self.unextended(ZExt, terms[1], ty.lane())?);
        let (part, row) = (self.part_type(ty), if ty.lane_bits() == 8 { form::PAVGB } else { form::PAVGW });
        if part.bits() == 256 && !self.has(features::AVX2) {
            return None;
        }
        let pairs = self.parts(a).into_iter().zip(self.parts(b));
        let parts: Vec<Value> = pairs.map(|(a, b)| self.machine(row, part, &[a, b])).collect();
        Some(self.assemble(ty, &parts))
    }

    /// The upper words of doublewords: of a product directly, and else by a shift that leaves them ready to pack.
    fn upper_half(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let (value, count) = self.with_constant(LShr, wide).or_else(|| self.with_constant(AShr, wide))?;
        if (count, ty.lane_bits(), self.ty(wide).lane_bits()) != (16, 16, 32) {
            return None;
        }
        if let Some((high, [a, b])) = self.operands_of(Mul, value).and_then(|[a, b]| self.word_factors(a, b)) {
            return Some(self.binary(high, a, b));
        }
        let shifted = self.binary_const(AShr, value, 16u32);
        Some(self.truncate(true, shifted, ty))
    }
}
