//! Integer operations in terms of simpler ones at the same type, which may be a vector's.

use super::Legalizer;
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Type, Value};

impl Legalizer<'_, '_> {
    pub fn expand_integer(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty) = (inst.op, self.ty(inst.args[0]));
        let (a, b, bits) = (inst.args[0], *inst.args.get(1).unwrap_or(&inst.args[0]), ty.lane_bits());
        Some(match op {
            RotL | RotR => self.op(if op == RotL { FShl } else { FShr }, ty, &[a, a, b]),
            FShl | FShr => self.funnel_shift(op, a, b, inst.args[2]),
            UMulHi if bits == 1 => self.constant(ty, 0),
            UMulHi => self.high_product(a, b),
            SMulHi => [(a, b), (b, a)].into_iter().fold(self.binary(UMulHi, a, b), |high, (x, y)| {
                let sign = self.sign_fill(x);
                let excess = self.binary(And, sign, y);
                self.binary(Sub, high, excess)
            }),
            UDiv | SDiv | URem | SRem => self.divide_cheaply(inst).unwrap_or_else(|| self.divide(op, a, b)),
            Abs if self.legal.has_op(SMax, ty) || self.legal.has_op(UMin, ty) => {
                let negated = self.negate(a);
                self.binary(if self.legal.has_op(SMax, ty) { SMax } else { UMin }, a, negated)
            }
            Abs => {
                let sign = self.sign_fill(a);
                self.negate_if(sign, a)
            }
            UMin | UMax if self.legal.has_op(USubSat, ty) => {
                let excess = self.binary(USubSat, a, b);
                if op == UMin { self.binary(Sub, a, excess) } else { self.binary(Add, b, excess) }
            }
            SMin | SMax | UMin | UMax => {
                let greater = self.compare(if matches!(op, SMin | SMax) { Sgt } else { Ugt }, a, b);
                if matches!(op, SMax | UMax) { self.select(greater, a, b) } else { self.select(greater, b, a) }
            }
            UAddSat | SAddSat | USubSat | SSubSat | UShlSat | SShlSat => self.saturate(op, a, b),
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO => self.overflows(op, a, b),
            Ctpop => self.count_ones(a),
            Ctlz => {
                let steps = (0..bits.next_power_of_two().ilog2()).map(|step| 1u32 << step);
                let smeared = steps.fold(a, |x, step| {
                    let shifted = self.binary_const(LShr, x, step);
                    self.binary(Or, x, shifted)
                });
                let above = self.not(smeared);
                self.unary(Ctpop, above)
            }
            Cttz => {
                let (less, inverse) = (self.binary_const(Sub, a, 1u32), self.not(a));
                let below = self.binary(And, less, inverse);
                self.unary(Ctpop, below)
            }
            Bswap => (3..bits.ilog2()).fold(a, |x, step| self.exchange_fields(x, 1 << step)),
            BitReverse => {
                let swapped = if bits > 8 { self.unary(Bswap, a) } else { a };
                (0..bits.ilog2().min(3)).fold(swapped, |x, step| self.exchange_fields(x, 1 << step))
            }
            _ if op.is_int_compare() => self.expand_compare(inst)?,
            _ => return None,
        })
    }

    /// Negates the lanes in which `sign` is all ones; in the others it is zero.
    pub(super) fn negate_if(&mut self, sign: Value, value: Value) -> Value {
        let flipped = self.binary(Xor, value, sign);
        self.binary(Sub, flipped, sign)
    }

    fn funnel_shift(&mut self, op: Op, high: Value, low: Value, count: Value) -> Value {
        let (ty, bits) = (self.ty(high), self.ty(high).lane_bits());
        let reduced = self.reduce_count(count);
        let (high, low) = match self.uniform(reduced) {
            Some(0) => return if op == FShl { high } else { low },
            Some(count) => {
                let left = if op == FShl { count } else { u64::from(bits) - count };
                (self.binary_const(Shl, high, left), self.binary_const(LShr, low, u64::from(bits) - left))
            }
            // The other shift is done in two steps, since its count may be the whole width.
            None if bits > 1 => {
                let most = self.constant(ty, u64::from(bits) - 1);
                let rest = self.binary(Sub, most, reduced);
                if op == FShl {
                    let low = self.binary_const(LShr, low, 1u32);
                    (self.binary(Shl, high, reduced), self.binary(LShr, low, rest))
                } else {
                    let high = self.binary_const(Shl, high, 1u32);
                    (self.binary(Shl, high, rest), self.binary(LShr, low, reduced))
                }
            }
            None => return if op == FShl { high } else { low },
        };
        self.binary(Or, high, low)
    }

    /// Long multiplication, with digits of half the width.
    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let half = self.ty(a).lane_bits() / 2;
        let low = self.bit_range(self.ty(a), 0..half);
        let digits = |this: &mut Self, x| (this.binary(And, x, low), this.binary_const(LShr, x, half));
        let multiply_add = |this: &mut Self, x, y, z| {
            let product = this.binary(Mul, x, y);
            this.binary(Add, product, z)
        };
        let ((a0, a1), (b0, b1)) = (digits(self, a), digits(self, b));
        let lowest = self.binary(Mul, a0, b0);
        let carry = self.binary_const(LShr, lowest, half);
        let first = multiply_add(self, a1, b0, carry);
        let (middle, carry) = digits(self, first);
        let second = multiply_add(self, a0, b1, middle);
        let (high, other_carry) = (multiply_add(self, a1, b1, carry), self.binary_const(LShr, second, half));
        self.binary(Add, high, other_carry)
    }

    fn saturate(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let (exact, overflows) = match op {
            UAddSat if ty.is_vector() && self.legal.has_op(UMin, ty) => {
                let room = self.not(b);
                let clamped = self.binary(UMin, a, room);
                return self.binary(Add, clamped, b);
            }
            USubSat if ty.is_vector() && self.legal.has_op(UMax, ty) => {
                let clamped = self.binary(UMax, a, b);
                return self.binary(Sub, clamped, b);
            }
            UAddSat => (self.binary(Add, a, b), self.compare(UAddO, a, b)),
            SAddSat => (self.binary(Add, a, b), self.compare(SAddO, a, b)),
            USubSat => (self.binary(Sub, a, b), self.compare(Ult, a, b)),
            SSubSat => (self.binary(Sub, a, b), self.compare(SSubO, a, b)),
            _ => {
                let shifted = self.binary(Shl, a, b);
                let back = self.binary(if op == UShlSat { LShr } else { AShr }, shifted, b);
                (shifted, self.compare(Ne, back, a))
            }
        };
        let limit = match op {
            USubSat => self.constant(ty, 0),
            UAddSat | UShlSat => self.ones(ty),
            _ => {
                let (sign, largest) = (self.sign_fill(a), self.bit_range(ty, 0..ty.lane_bits() - 1));
                self.binary(Xor, sign, largest)
            }
        };
        self.select(overflows, limit, exact)
    }

    fn overflows(&mut self, op: Op, a: Value, b: Value) -> Value {
        match op {
            USubO => self.compare(Ult, a, b),
            UAddO => {
                let sum = self.binary(Add, a, b);
                self.compare(Ult, sum, a)
            }
            SAddO | SSubO => {
                let result = self.binary(if op == SAddO { Add } else { Sub }, a, b);
                let (changed, other) =
                    (self.binary(Xor, a, result), self.binary(Xor, b, if op == SAddO { result } else { a }));
                let both = self.binary(And, changed, other);
                self.compare_const(Slt, both, 0)
            }
            UMulO => {
                let high = self.binary(UMulHi, a, b);
                self.compare_const(Ne, high, 0)
            }
            _ => {
                let (low, high) = (self.binary(Mul, a, b), self.binary(SMulHi, a, b));
                let sign = self.sign_fill(low);
                self.compare(Ne, high, sign)
            }
        }
    }

    /// Ones in the lower of each two fields of this width.
    fn lower_fields(&mut self, ty: Type, width: u32) -> Value {
        self.constant(ty, u64::MAX / ((1 << width) + 1))
    }

    fn exchange_fields(&mut self, x: Value, width: u32) -> Value {
        if 2 * width == self.ty(x).lane_bits() {
            return self.binary_const(RotL, x, width);
        }
        let (fields, down) = (self.lower_fields(self.ty(x), width), self.binary_const(LShr, x, width));
        let (upper, lower) = (self.binary(And, down, fields), self.binary(And, x, fields));
        let up = self.binary_const(Shl, lower, width);
        self.binary(Or, upper, up)
    }

    /// Sums neighbouring fields, whose width doubles with each step.
    fn count_ones(&mut self, x: Value) -> Value {
        let (ty, bits) = (self.ty(x), self.ty(x).lane_bits());
        if bits == 1 {
            return x;
        }
        let [ones, twos, fours] = [1, 2, 4].map(|width| self.lower_fields(ty, width));
        let halved = self.binary_const(LShr, x, 1u32);
        let odd = self.binary(And, halved, ones);
        let pairs = self.binary(Sub, x, odd);
        let down = self.binary_const(LShr, pairs, 2u32);
        let (lower, upper) = (self.binary(And, pairs, twos), self.binary(And, down, twos));
        let nibbles = self.binary(Add, lower, upper);
        let down = self.binary_const(LShr, nibbles, 4u32);
        let sums = self.binary(Add, nibbles, down);
        let bytes = self.binary(And, sums, fours);
        let total = if bits > 8 && self.legal.has_op(Mul, ty) {
            self.binary_const(Mul, bytes, u64::MAX / 0xff)
        } else {
            (3..bits.ilog2()).fold(bytes, |sum, step| {
                let up = self.binary_const(Shl, sum, 1u32 << step);
                self.binary(Add, sum, up)
            })
        };
        self.binary_const(LShr, total, bits - 8)
    }

    /// Turns a comparison into one that the target has, if there is one.
    fn expand_compare(&mut self, inst: &Inst) -> Option<Value> {
        let (op, a, b, ty) = (inst.op, inst.args[0], inst.args[1], self.ty(inst.args[0]));
        if let Some(result) = self.reorient_compare(inst) {
            return Some(result);
        }
        let signed = match op {
            Ule | Uge if self.legal.has_op(UMin, ty) => {
                let bound = self.binary(if op == Ule { UMin } else { UMax }, a, b);
                return Some(self.op(Eq, inst.ty, &[a, bound]));
            }
            Ult => Slt,
            Ule => Sle,
            Ugt => Sgt,
            Uge => Sge,
            _ => return None,
        };
        let sign = self.sign_bit(ty);
        let args = [a, b].map(|arg| self.binary(Xor, arg, sign));
        Some(self.op(signed, inst.ty, &args))
    }

    /// Exchanges a comparison's operands, or negates it, or both, if the table has an entry for what that gives.
    pub(super) fn reorient_compare(&mut self, inst: &Inst) -> Option<Value> {
        let (a, b, ty) = (inst.args[0], inst.args[1], self.ty(inst.args[0]));
        let opposite = inst.op.negated()?;
        let forms = [(inst.op.swapped(), [b, a], false), (opposite, [a, b], true), (opposite.swapped(), [b, a], true)];
        let is_listed = |op| op != inst.op && self.legal.action(op, ty, ty) != super::Action::Expand;
        let (op, args, negated) = forms.into_iter().find(|&(op, ..)| is_listed(op))?;
        let result = self.op(op, inst.ty, &args);
        Some(if negated { self.not(result) } else { result })
    }
}
