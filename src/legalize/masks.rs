//! Vectors of `i1`. Each is held in integer lanes as wide as those of the comparison that made it, and changes width
//! only where a user needs another.

use super::Legalizer;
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
                let low = self.binary_const(And, a, 1u32);
                Some(self.compare_const(Eq, low, 1))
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
                let wide = self.mask_as(a, lane);
                Some(self.binary_const(And, wide, 1u32))
            }
            Select => {
                let mask = self.mask_as(a, lane);
                Some(self.select(mask, inst.args[1], inst.args[2]))
            }
            SiToFp | UiToFp => self.promote(inst, Type::I32),
            FpToSi | FpToUi | FpToSiSat | FpToUiSat => None,
            _ => self.promote(inst, Type::I8),
        }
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
