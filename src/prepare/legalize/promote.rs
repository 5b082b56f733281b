//! Doing an operation at a wider type: because no register has its own, or because the table says so.

use super::{Legalizer, is_test, layout::Layout};
use crate::ir::{Args, Inst, Op, Promises, Type, Value};

impl Legalizer<'_, '_> {
    /// A shift's count, taken modulo the width of its type.
    pub fn reduce_count(&mut self, count: Value) -> Value {
        let bits = self.ty(count).lane_bits();
        if bits.is_power_of_two() {
            self.binary_const(Op::And, count, bits - 1)
        } else {
            self.binary_const(Op::URem, count, bits)
        }
    }

    /// Does the operation with `lane` in place of its integer or float lanes, whichever kind that is.
    pub fn promote(&mut self, inst: &Inst, lane: Type) -> Option<Value> {
        if lane.is_float() {
            return Some(self.promote_float(inst, lane));
        }
        use Op::*;
        let (op, a) = (inst.op, inst.args[0]);
        let bits = self.ty(*inst.args.last()?).lane_bits();
        let spare = lane.lane_bits().saturating_sub(bits);
        let is_signed =
            matches!(op, SDiv | SRem | SMin | SMax | Abs | AShr | SMulHi | SMulO | Slt | Sle | Sgt | Sge | SiToFp);
        let exact = if is_signed { SExt } else { ZExt };
        let at_top = |this: &mut Self, value| {
            let wide = this.widen(None, value, lane);
            this.binary_const(Shl, wide, spare)
        };
        let args: Args = match op {
            // Every unsigned number of the narrow type is a signed one of the wide type.
            FpToSi | FpToUi => {
                let wide = self.convert(FpToSi, a, lane);
                return Some(self.op(Trunc, inst.ty, &[wide]));
            }
            SiToFp | UiToFp => {
                let wide = self.resize(exact, a, lane);
                return Some(self.op(SiToFp, inst.ty, &[wide]));
            }
            Select => {
                [a, self.widen(None, inst.args[1], lane), self.widen(None, inst.args[2], lane)].into_iter().collect()
            }
            Add | Sub | Mul | And | Or | Xor => inst.args.iter().map(|&arg| self.widen(None, arg, lane)).collect(),
            Shl | LShr | AShr => {
                let count = self.reduce_count(inst.args[1]);
                [self.widen((op != Shl).then_some(exact), a, lane), self.resize(ZExt, count, lane)]
                    .into_iter()
                    .collect()
            }
            Cttz if inst.promises.contains(Promises::NON_ZERO) => Args::from_slice(&[self.widen(None, a, lane)]),
            Cttz => {
                let wide = self.widen(None, a, lane);
                let stop = self.bit_range(self.ty(wide), bits..bits + 1);
                Args::from_slice(&[self.binary(Or, wide, stop)])
            }
            Bswap | BitReverse => Args::from_slice(&[at_top(self, a)]),
            UAddO | SAddO | SSubO | UAddSat | SAddSat | SSubSat => {
                inst.args.iter().map(|&arg| at_top(self, arg)).collect()
            }
            UMulHi | SMulHi if spare >= bits => {
                let (a, b) = (self.resize(exact, a, lane), self.resize(exact, inst.args[1], lane));
                let product = self.binary(Mul, a, b);
                let high = self.binary_const(LShr, product, bits);
                return Some(self.op(Trunc, inst.ty, &[high]));
            }
            UMulHi | SMulHi | UMulO | SMulO => {
                [at_top(self, a), self.resize(exact, inst.args[1], lane)].into_iter().collect()
            }
            RotL | RotR | FShl | FShr | UShlSat | SShlSat => return self.expand_integer(inst),
            _ => inst.args.iter().map(|&arg| self.resize(exact, arg, lane)).collect(),
        };
        if is_test(op) {
            let result = self.compare(op, args[0], args[1]);
            return Some(self.resize(SExt, result, inst.ty.lane()));
        }
        let promises = match op {
            Cttz => Promises::NON_ZERO,
            Ctlz => inst.promises & Promises::NON_ZERO,
            _ => Promises::empty(),
        };
        let wide = self.op_promising(op, inst.ty.with_lane(lane), &args, promises);
        let wide = match op {
            Ctlz => self.binary_const(Sub, wide, spare),
            UAddSat | SAddSat | SSubSat => self.binary_const(LShr, wide, spare),
            _ => wide,
        };
        Some(self.op(Trunc, inst.ty, &[wide]))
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

    /// A truncation or extension between scalars, of which one is not in a register.
    pub(super) fn lower_resize(&mut self, op: Op, value: Value, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        Some(match (self.layout(from), self.layout(ty)) {
            (Layout::Carried(carrier), _) => {
                let mut wide = self.carrier(value);
                let spare = carrier.bits() - from.bits();
                if op == Op::ZExt {
                    let low = self.bit_range(carrier, 0..from.bits());
                    wide = self.binary(Op::And, wide, low);
                } else if op == Op::SExt && carrier.bits() > 64 {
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
            _ if op == Op::SExt && from == Type::I1 => {
                let one = self.op(Op::ZExt, ty, &[value]);
                self.negate(one)
            }
            _ if op == Op::SExt => {
                let wide = self.op(Op::ZExt, ty, &[value]);
                let high = self.binary_const(Op::Shl, wide, ty.bits() - from.bits());
                self.binary_const(Op::AShr, high, ty.bits() - from.bits())
            }
            _ => return None,
        })
    }
}
