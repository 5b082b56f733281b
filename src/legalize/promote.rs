//! Doing an operation at a wider type: because no register has its own, or because the table says so. For
//! integers that is a row of `promotions/`.

use super::rules::PROMOTIONS;
use super::{Legalizer, layout::Layout};
use crate::ir::{Args, Inst, Op, Promises, Type, Value};

impl Legalizer<'_, '_> {
    /// Does the operation with `lane` in place of its integer or float lanes, whichever kind that is.
    pub fn promote(&mut self, inst: &Inst, lane: Type) -> Option<Value> {
        if lane.is_float() {
            return Some(self.promote_float(inst, lane));
        }
        match inst.op {
            Op::Ctlz | Op::Cttz => Some(self.promote_count(inst, lane)),
            // These depend on the width itself.
            Op::RotL | Op::RotR | Op::FShl | Op::FShr | Op::UShlSat | Op::SShlSat => self.expand_by_table(inst),
            _ => self.apply(&PROMOTIONS, inst, lane),
        }
    }

    /// These are no rows, since they pass on the promise that the operand is not zero, of which a proof knows nothing.
    fn promote_count(&mut self, inst: &Inst, lane: Type) -> Value {
        let ty = inst.ty.with_lane(lane);
        let bits = inst.ty.lane_bits();
        let promised = inst.promises & Promises::NON_ZERO;
        let count = if inst.op == Op::Ctlz {
            let wide = self.resize(Op::ZExt, inst.args[0], lane);
            let count = self.op_promising(Op::Ctlz, ty, &[wide], promised);
            self.binary_const(Op::Sub, count, lane.bits() - bits)
        } else {
            // A one just above the narrow value stops the count there.
            let stop = if promised.is_empty() { self.bit_range(ty, bits..bits + 1) } else { self.constant(ty, 0) };
            let wide = self.widen(None, inst.args[0], lane);
            let stopped = self.binary(Op::Or, wide, stop);
            self.op_promising(Op::Cttz, ty, &[stopped], Promises::NON_ZERO)
        };
        self.op(Op::Trunc, inst.ty, &[count])
    }

    fn promote_float(&mut self, inst: &Inst, lane: Type) -> Value {
        let extend = |&arg: &Value| if self.ty(arg).is_float() { self.convert(Op::FpExt, arg, lane) } else { arg };
        let args: Args = inst.args.iter().map(extend).collect();
        if !inst.ty.is_float() || inst.op == Op::FpExt {
            return self.op(inst.op, inst.ty, &args);
        }
        let wide = self.op(inst.op, inst.ty.with_lane(lane), &args);
        self.op(Op::FpTrunc, inst.ty, &[wide])
    }

    /// An operation on vectors, of which the one of type `odd` is held in wider lanes.
    pub(super) fn promote_odd_lanes(&mut self, inst: &Inst, odd: Type) -> Option<Value> {
        let lane = self.carrier_type(odd).lane();
        match inst.op {
            Op::Trunc | Op::ZExt | Op::SExt => self.lower_resize(inst),
            Op::Select | Op::Splat | Op::ExtractLane | Op::InsertLane | Op::Shuffle(_) => {
                let widen =
                    |&arg: &Value| if self.ty(arg).lane() == odd.lane() { self.widen(None, arg, lane) } else { arg };
                let args: Args = inst.args.iter().map(widen).collect();
                let wide = self.op(inst.op, inst.ty.with_lane(lane), &args);
                Some(self.op(Op::Trunc, inst.ty, &[wide]))
            }
            _ => self.promote(inst, lane),
        }
    }

    /// A truncation or extension between scalars, of which one is not in a register, or to or from odd lanes.
    pub(super) fn lower_resize(&mut self, inst: &Inst) -> Option<Value> {
        let Inst { op, ty, .. } = *inst;
        let value = inst.args[0];
        let from = self.ty(value);
        Some(match (self.layout(from), self.layout(ty)) {
            (Layout::Carried(carrier), _) => {
                let mut wide = self.carrier(value);
                let spare = carrier.lane_bits() - from.lane_bits();
                if op == Op::ZExt {
                    let low = self.bit_range(carrier, 0..from.lane_bits());
                    wide = self.binary(Op::And, wide, low);
                } else if op == Op::SExt && carrier.lane_bits() > 64 {
                    let mut words = self.parts(wide);
                    let top = self.convert(Op::Trunc, words.pop()?, Type::int(from.bits() % 64));
                    words.push(self.convert(Op::SExt, top, Type::I64));
                    wide = self.assemble(carrier, &words);
                } else if op == Op::SExt {
                    wide = self.binary_const(Op::Shl, wide, spare);
                    wide = self.binary_const(Op::AShr, wide, spare);
                }
                self.resize(op, wide, ty)
            }
            (_, Layout::Carried(carrier)) => {
                let wide = self.resize(op, value, carrier);
                self.assemble(ty, &[wide])
            }
            (Layout::Parts { .. }, Layout::Register) => {
                let low = self.carrier(value);
                self.resize(op, low, ty)
            }
            (_, Layout::Parts { count, .. }) => {
                let wide = if from.bits() < 64 { self.convert(op, value, Type::I64) } else { value };
                let mut words = self.parts(wide);
                let fill = if op == Op::SExt { self.sign_fill(*words.last()?) } else { self.constant(Type::I64, 0) };
                words.resize(count as usize, fill);
                self.assemble(ty, &words)
            }
            _ => return self.expand_by_table(inst),
        })
    }
}
