//! Lane-by-lane operations on vectors of any length: register by register if possible, else one lane at a time.

use super::{Action, Legalizer, is_test, layout::Layout};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Promises, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_vector(&mut self, inst: &Inst, action: Action) -> Value {
        let types = || inst.args.iter().map(|&arg| self.ty(arg)).chain([inst.ty]);
        let has_masks = types().any(|ty| self.is_mask(ty));
        let has_carriers = types().any(|ty| ty.is_vector() && matches!(self.layout(ty), Layout::Carried(_)));
        let in_registers = types().all(|ty| self.legal.holds(ty));
        let lowered = match inst.op {
            _ if has_carriers => self.lower_on_carriers(inst),
            _ if has_masks => self.lower_with_masks(inst),
            Splat | ExtractLane | InsertLane | Shuffle(_) => None,
            UDiv | SDiv | URem | SRem => self.divide_cheaply(inst),
            Select if !self.ty(inst.args[0]).is_vector() && self.part_type(inst.ty).is_vector() => {
                let lane = self.convert(SExt, inst.args[0], inst.ty.lane().as_int());
                let mask = self.op(Splat, inst.ty.as_int(), &[lane]);
                Some(self.select(mask, inst.args[1], inst.args[2]))
            }
            _ if !in_registers => self.split_vector(inst),
            _ if action == Action::Halve => Some(self.halve(inst)),
            _ if action == Action::Scalarize => None,
            _ => self.expand(inst),
        };
        lowered.or_else(|| self.move_lanes(inst)).unwrap_or_else(|| self.scalarize(inst))
    }

    /// Vectors of pointers and of 16-bit floats are moved as integers. The former are computed with as such, and the
    /// latter as vectors of `float`.
    fn lower_on_carriers(&mut self, inst: &Inst) -> Option<Value> {
        if let Some(odd) = [self.ty(inst.args[0]), inst.ty].into_iter().find(|&ty| self.has_odd_lanes(ty)) {
            return self.promote_odd_lanes(inst, odd);
        }
        let lanes = [inst.ty, self.ty(inst.args[0])].map(Type::lane);
        let op = match inst.op {
            PtrAdd => Add,
            PtrToInt | IntToPtr | AddrSpaceCast => Bitcast,
            FNeg | FAbs | CopySign => return self.expand(inst),
            FpExt | FpTrunc if [[Type::BF16, Type::F32], [Type::F32, Type::BF16]].contains(&lanes) => {
                return self.expand(inst);
            }
            Select | Splat | ExtractLane | InsertLane | Shuffle(_) => inst.op,
            op if op.is_int_compare() => op,
            op if self.legal.action(op, lanes[usize::from(is_test(op))], lanes[1]) == Action::Promote(Type::F32) => {
                return self.promote(inst, Type::F32);
            }
            _ => return None,
        };
        let types = inst.args.iter().map(|&arg| self.ty(arg)).chain([inst.ty]);
        if types.filter(|ty| ty.is_vector() && !ty.is_int()).any(|ty| self.carrier_type(ty) == ty) {
            return None;
        }
        let carrier = |&arg: &Value| match self.ty(arg) {
            ty if ty.is_int() => arg,
            ty if ty.is_vector() => self.carrier(arg),
            _ => self.as_int(arg),
        };
        let args: Args = inst.args.iter().map(carrier).collect();
        let result = self.op(op, inst.ty.as_int(), &args);
        Some(if inst.ty.is_vector() && !inst.ty.is_int() {
            self.assemble(inst.ty, &[result])
        } else {
            self.int_as(result, inst.ty)
        })
    }

    /// Does the operation on each register, if those of its operands and result match.
    fn split_vector(&mut self, inst: &Inst) -> Option<Value> {
        let ty = self.part_type(inst.ty);
        let from = self.part_type(self.ty(inst.args[0]));
        let action = self.legal.action(inst.op, if is_test(inst.op) { from } else { ty }, from);
        if !ty.is_vector() || ty.lanes() != from.lanes() || action == Action::Scalarize {
            return None;
        }
        let operands: Vec<Args> = inst.args.iter().map(|&arg| self.parts(arg)).collect();
        let one_part = |at: usize| {
            let args: Args = operands.iter().map(|parts| parts[at]).collect();
            self.op_promising(inst.op, ty, &args, inst.promises & (Promises::NON_NEGATIVE | Promises::SMALL_COUNT))
        };
        let parts: Args = (0..operands[0].len()).map(one_part).collect();
        Some(self.assemble(inst.ty, &parts))
    }

    pub fn halve(&mut self, inst: &Inst) -> Value {
        let length = inst.ty.lanes() / 2;
        let halves = [0, length].map(|start| {
            let half = |&arg: &Value| if self.ty(arg).is_vector() { self.slice(arg, start, length) } else { arg };
            let args: Args = inst.args.iter().map(half).collect();
            self.op_promising(inst.op, inst.ty.by(length), &args, inst.promises)
        });
        self.concatenate(&halves)
    }

    pub(super) fn lane_or_scalar(&mut self, value: Value, lane: u32) -> Value {
        if self.ty(value).is_vector() { self.extract(value, lane) } else { value }
    }

    pub(super) fn scalarize(&mut self, inst: &Inst) -> Value {
        if inst.ty.lanes() > 1 {
            self.cx.count("scalarize");
        }
        let one_lane = |lane| {
            let mut args: Args = inst.args.iter().map(|&arg| self.lane_or_scalar(arg, lane)).collect();
            if inst.op == Select {
                args[0] = self.resize(ZExt, args[0], Type::I1);
            }
            if !is_test(inst.op) {
                return self.op(inst.op, inst.ty.lane(), &args);
            }
            let truth = self.op_promising(inst.op, Type::I1, &args, inst.promises & Promises::SIGNALS);
            self.resize(SExt, truth, inst.ty.lane())
        };
        let lanes: Vec<Value> = (0..inst.ty.lanes()).map(one_lane).collect();
        self.build(inst.ty, &lanes)
    }

    /// `llvm.vector.reduce`. A sum or product of floats starts from a value of its own.
    pub(super) fn lower_reduction(&mut self, op: Op, args: &[Value], ty: Type, promises: Promises) -> Option<Value> {
        let (&(mut vector), start) = args.split_last()?;
        let fits =
            if matches!(op, FAdd | FMul | MinNum | MaxNum | Minimum | Maximum) { ty.is_float() } else { ty.is_int() };
        if !fits
            || !self.ty(vector).is_vector()
            || self.ty(vector).lane() != ty
            || start.iter().any(|&start| self.ty(start) != ty)
        {
            return None;
        }
        let mut length = self.ty(vector).lanes();
        if self.is_mask(self.ty(vector)) {
            return Some(self.reduce_mask(op, vector));
        }
        let mut scalars = start.to_vec();
        // Halving computes with spare lanes, which could raise flags.
        let is_watched = self.is_strict() && op.may_raise();
        let may_reorder = !is_watched && (start.is_empty() || promises.contains(Promises::REASSOCIATE));
        while may_reorder && length > 1 && self.part_type(self.ty(vector)).is_vector() {
            if let Some(total) = self.reduce_at_once(op, vector) {
                return Some(scalars.into_iter().fold(total, |total, lane| self.binary(op, total, lane)));
            }
            if length % 2 == 1 {
                scalars.push(self.extract(vector, length - 1));
            }
            length /= 2;
            // A vector of one lane would be a scalar, and cost a second extraction.
            let [low, high] = [0, length].map(|start| {
                let mask: Vec<i32> =
                    (0..length.max(2)).map(|lane| if lane < length { (start + lane) as i32 } else { -1 }).collect();
                self.shuffle(vector, vector, &mask)
            });
            vector = self.binary(op, low, high);
        }
        scalars.extend((0..length).map(|lane| self.extract(vector, lane)));
        scalars.into_iter().reduce(|total, lane| self.binary(op, total, lane))
    }
}
