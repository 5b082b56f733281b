//! Division where the target has no instruction for it. It is Rust since it takes a loop, or a reciprocal that is
//! computed with big numbers.

use num_bigint::BigUint;

use super::Legalizer;
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Type, Value};

impl Legalizer<'_, '_> {
    /// Division by some constants, or of wide integers that are known to be narrow.
    pub(super) fn divide_cheaply(&mut self, inst: &Inst) -> Option<Value> {
        let (UDiv | SDiv | URem | SRem, &[a, b]) = (inst.op, &*inst.args) else { return None };
        let bits = inst.ty.lane_bits();
        let quick = self.divide_lanes(inst).or_else(|| self.expand_by_table(inst));
        if quick.is_some() || inst.ty.is_vector() || bits <= 64 {
            return quick;
        }
        let a = self.parts(a);
        let b = self.parts(b);
        if !a[1..].iter().chain(&b[1..]).all(|&word| self.is_zero(word)) {
            return self.divide_by_constant(inst);
        }
        let narrow = self.binary(if matches!(inst.op, UDiv | SDiv) { UDiv } else { URem }, a[0], b[0]);
        Some(self.op(ZExt, inst.ty, &[narrow]))
    }

    /// Negates the lanes in which `sign` is all ones; in the others it is zero.
    pub(super) fn negate_if(&mut self, sign: Value, value: Value) -> Value {
        let flipped = self.binary(Xor, value, sign);
        self.binary(Sub, flipped, sign)
    }

    pub(super) fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if matches!(op, SDiv | SRem) {
            let sign = self.sign_fill(a);
            let other_sign = self.sign_fill(b);
            let a = self.negate_if(sign, a);
            let b = self.negate_if(other_sign, b);
            let magnitude = self.binary(if op == SDiv { UDiv } else { URem }, a, b);
            let sign = if op == SDiv { self.binary(Xor, sign, other_sign) } else { sign };
            return self.negate_if(sign, magnitude);
        }
        // One bit a round: the dividend leaves `bits` at the top while the quotient enters at the bottom.
        let zero = self.constant(ty, 0);
        let one = self.constant(ty, 1);
        let rounds = self.constant(Type::I64, ty.bits().into());
        let last = self.repeat(&[a, zero, rounds], |this, state| {
            let bits = state[0];
            let remainder = this.op(FShl, ty, &[state[1], state[0], one]);
            let fits = this.compare(Uge, remainder, b);
            let reduced = this.binary(Sub, remainder, b);
            let bits = this.binary(Shl, bits, one);
            let digit = this.op(ZExt, ty, &[fits]);
            let left = this.binary_const(Sub, state[2], 1u32);
            let next = [this.binary(Or, bits, digit), this.select(fits, reduced, remainder), left];
            (this.compare_const(Ne, left, 0), Args::from_slice(&next))
        });
        if op == URem {
            return last[1];
        }
        let by_zero = self.compare(Eq, b, zero);
        self.select(by_zero, zero, last[0])
    }

    /// Multiplies by a rounded-up reciprocal with one bit more than the type has, after Granlund and Montgomery.
    fn divide_by_constant(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        let a = inst.args[0];
        let bits = inst.ty.lane_bits();
        let divisor = self.uniform(inst.args[1])?;
        let is_signed = matches!(inst.op, SDiv | SRem);
        // The combiner does better with scalars that fit a register, and longer products take too much code.
        if bits != 128 || divisor < 2 {
            return None;
        }
        let shift = (divisor - 1).ilog2();
        let scale = BigUint::from(1u8) << (bits + shift + u32::from(!is_signed));
        let mut lane = (scale / divisor + 1u8).to_bytes_le();
        lane.resize(ty.lane().bytes() as usize, 0);
        let reciprocal = self.function.constant_from_bytes(ty, &lane);
        let high = self.binary(if is_signed { SMulHi } else { UMulHi }, a, reciprocal);
        let quotient = if is_signed {
            let sum = self.binary(Add, high, a);
            let floor = self.binary_const(AShr, sum, shift);
            let sign = self.sign_fill(a);
            self.binary(Sub, floor, sign)
        } else {
            let rest = self.binary(Sub, a, high);
            let half = self.binary_const(LShr, rest, 1u32);
            let mean = self.binary(Add, half, high);
            self.binary_const(LShr, mean, shift)
        };
        if matches!(inst.op, UDiv | SDiv) {
            return Some(quotient);
        }
        let multiple = self.binary(Mul, quotient, inst.args[1]);
        Some(self.binary(Sub, a, multiple))
    }
}
