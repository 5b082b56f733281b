//! Vectors of `i1`. Each is held in integer lanes as wide as those of the comparison that made it, and changes width
//! only where a user needs another.

use super::{Action, Legalizer};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Promises, Type, Value};

/// What marks a truncation or extension whose lanes are all ones or all zeros. The input never has it on either.
pub(crate) const RESIZES_MASK: Promises = Promises::EXACT;

impl Legalizer<'_, '_> {
    /// The mask as lanes of this type, all ones or all zeros.
    pub fn mask_as(&mut self, mask: Value, lane: Type) -> Value {
        let ty = self.ty(mask).with_lane(lane);
        if self.is_undef(mask) {
            return self.constant(ty, 0);
        }
        if self.function[mask].op.is_leaf() || !self.is_mask(self.ty(mask)) {
            return self.op(SExt, ty, &[mask]);
        }
        let carrier = self.carrier(mask);
        if self.ty(carrier) == ty {
            return carrier;
        }
        // It is quicker to spread an integer's bits again than to change the width of the lanes.
        if let ((Bitcast, &[bits]), (Eq, _)) = (self.asked(mask), self.asked(carrier))
            && !self.ty(bits).is_vector()
            && ty.lanes() <= lane.bits()
        {
            let again = self.bits_to_mask(bits, ty);
            return self.carrier(again);
        }
        let op = if self.ty(carrier).lane_bits() > lane.bits() { Trunc } else { SExt };
        self.op_promising(op, ty, &[carrier], RESIZES_MASK)
    }

    pub(super) fn lower_with_masks(&mut self, inst: &Inst) -> Option<Value> {
        let op = inst.op;
        let ty = inst.ty;
        let a = inst.args[0];
        let from = self.ty(a);
        let lane = ty.lane().as_int();
        match op {
            _ if ty.lane() == Type::I1 && from.lane() != Type::I1 && !self.is_in_vector_registers(from) => None,
            Trunc => {
                let signs = self.lowest_bits_as_signs(a);
                Some(self.compare_const(Slt, signs, 0))
            }
            And | Or | Xor
                if let ((Trunc, &[x]), (Trunc, &[y])) = (self.asked(a), self.asked(inst.args[1]))
                    && self.ty(x) == self.ty(y) =>
            {
                let wide = self.binary(op, x, y);
                Some(self.op(Trunc, ty, &[wide]))
            }
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO if from.lane() != Type::I1 => self.expand(inst),
            _ if (op.is_int_compare() || op.is_float_compare()) && from.lane() != Type::I1 => {
                let carrier = self.op(op, from.as_int(), &inst.args);
                Some(self.assemble(ty, &[carrier]))
            }
            ExtractLane => {
                let carrier = self.carrier(a);
                let wide = self.op(op, self.ty(carrier).lane(), &[carrier, inst.args[1]]);
                Some(self.convert(Trunc, wide, Type::I1))
            }
            And | Or | Xor | Select | Splat | InsertLane | Shuffle(_) if ty.lane() == Type::I1 => {
                Some(self.move_masks(inst))
            }
            _ if ty.lane() != Type::I1 && !self.is_in_vector_registers(ty) => None,
            SExt => Some(self.mask_as(a, lane)),
            ZExt => {
                let wide = match self.asked(a) {
                    (Trunc, &[bits]) => self.resize(ZExt, bits, lane),
                    _ => self.mask_as(a, lane),
                };
                Some(self.binary_const(And, wide, 1u32))
            }
            Select => Some(self.select_lanes(a, inst.args[1], inst.args[2])),
            SiToFp | UiToFp => self.promote(inst, Type::I32),
            FpToSi | FpToUi | FpToSiSat | FpToUiSat => None,
            _ => self.promote(inst, Type::I8),
        }
    }

    /// The other bits hold anything, so bytes can be shifted in pairs, as more targets are able to.
    fn lowest_bits_as_signs(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if self.fits(value, SExt, 1) {
            return value;
        }
        let is_paired = ty.lane() == Type::I8 && ty.lanes().is_multiple_of(2) && ty.lanes() > 2;
        let whole = if is_paired { self.bitcast(value, Type::I16.by(ty.lanes() / 2)) } else { value };
        let shifted = self.binary_const(Shl, whole, ty.lane_bits() - 1);
        self.bitcast(shifted, ty)
    }

    /// The complement of a mask, if that takes fewer instructions than the mask does.
    fn cheaper_opposite(&mut self, mask: Value) -> Option<Value> {
        let Inst { op, ty, args, .. } = self.source(mask).clone();
        if op == Xor && self.is_ones(args[1]) {
            return Some(args[0]);
        }
        if !op.is_int_compare() || !self.is_in_vector_registers(self.ty(args[0])) {
            return None;
        }
        let part = self.part_type(self.ty(args[0]));
        let has = |op: Op| [op, op.swapped()].iter().any(|&op| self.legal.action(op, part, part) != Action::Expand);
        let opposite = op.negated()?;
        let is_cheaper = match op {
            _ if has(op) => false,
            Ult | Ugt => self.legal.has_op(UMin, part),
            Ule | Uge => !self.legal.has_op(UMin, part),
            _ => has(opposite),
        };
        is_cheaper.then(|| self.op(opposite, ty, &args))
    }

    /// A vector whose sign bits are a mask's lanes, and whether they are their opposites instead.
    pub fn signs_of(&mut self, mask: Value) -> (Value, bool) {
        let opposite = self.cheaper_opposite(mask);
        let carrier = self.carrier(opposite.unwrap_or(mask));
        let compared = self.with_constant(Slt, carrier).filter(|&(_, number)| number == 0);
        (compared.map_or(carrier, |(signs, _)| signs), opposite.is_some())
    }

    fn select_lanes(&mut self, mut mask: Value, mut then: Value, mut otherwise: Value) -> Value {
        let ty = self.ty(then);
        if let Some(lanes) = self.constant_lanes(mask) {
            let place = |(at, &is_on): (u32, &u64)| (if is_on == 0 { ty.lanes() + at } else { at }) as i32;
            return self.shuffle(then, otherwise, &(0..).zip(&lanes).map(place).collect::<Vec<_>>());
        }
        if let Some(opposite) = self.cheaper_opposite(mask) {
            mask = opposite;
            std::mem::swap(&mut then, &mut otherwise);
        }
        let lanes = self.mask_as(mask, ty.lane().as_int());
        if !self.is_ones(then) {
            return self.select(lanes, then, otherwise);
        }
        let otherwise = self.as_int(otherwise);
        let bits = self.binary(Or, lanes, otherwise);
        self.int_as(bits, ty)
    }

    /// Does an operation that treats all bits of a lane alike, at the narrowest width that an operand has.
    fn move_masks(&mut self, inst: &Inst) -> Value {
        let carriers = inst.args.iter().filter(|&&arg| self.is_mask(self.ty(arg)));
        let lanes = carriers.filter_map(|arg| self.parts.get(arg)).map(|parts| self.ty(parts[0]).lane());
        let lane = lanes.min_by_key(|lane| lane.bits()).unwrap_or(self.carrier_type(inst.ty).lane());
        let lane = if lane == Type::I1 { Type::I8 } else { lane };
        let carried = |(index, &arg): (usize, &Value)| match self.ty(arg) {
            ty if ty.is_vector() && self.is_undef(arg) && inst.op != Select => self.constant(ty.with_lane(lane), 0),
            ty if ty.is_vector() => self.mask_as(arg, lane),
            Type::I1 if (inst.op, index) != (Select, 0) => self.convert(SExt, arg, lane),
            _ => arg,
        };
        let args: Args = inst.args.iter().enumerate().map(carried).collect();
        let carrier = self.op(inst.op, inst.ty.with_lane(lane), &args);
        if self.is_mask(inst.ty) { self.assemble(inst.ty, &[carrier]) } else { self.convert(Trunc, carrier, Type::I1) }
    }

    pub(super) fn reduce_mask(&mut self, op: Op, mask: Value) -> Value {
        let bits = self.bitcast(mask, Type::int(self.ty(mask).lanes()));
        match op {
            And | Mul | UMin | SMax => {
                let all = self.ones(self.ty(bits));
                self.compare(Eq, bits, all)
            }
            Or | UMax | SMin => self.compare_const(Ne, bits, 0),
            _ => {
                let count = self.unary(Ctpop, bits);
                self.convert(Trunc, count, Type::I1)
            }
        }
    }
}
