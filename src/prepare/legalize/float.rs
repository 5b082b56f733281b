//! Float operations in terms of simpler ones, for scalars and vectors alike.

use super::Legalizer;
use crate::ir::Op::*;
use crate::ir::{Attributes, Inst, Op, Type, Value};

impl Legalizer<'_, '_> {
    pub fn expand_float(&mut self, inst: &Inst) -> Option<Value> {
        let (op, ty, a) = (inst.op, inst.ty, inst.args[0]);
        let (b, from) = (*inst.args.get(1).unwrap_or(&a), self.ty(a));
        Some(match op {
            Select if !ty.is_vector() => {
                let [then, otherwise] = [b, inst.args[2]].map(|arg| self.as_int(arg));
                let chosen = self.select(a, then, otherwise);
                self.bitcast(chosen, ty)
            }
            FNeg | FAbs | CopySign => {
                let (bits, sign) = (self.as_int(a), self.sign_bit(ty.as_int()));
                let mask = if op == FNeg { sign } else { self.not(sign) };
                let mut bits = self.binary(if op == FNeg { Xor } else { And }, bits, mask);
                if op == CopySign {
                    let other = self.as_int(b);
                    let sign = self.binary(And, other, sign);
                    bits = self.binary(Or, bits, sign);
                }
                self.bitcast(bits, ty)
            }
            FMulAdd if self.legal.has_op(Fma, ty) => self.op(Fma, ty, &inst.args),
            FMulAdd => {
                let product = self.binary(FMul, a, b);
                self.binary(FAdd, product, inst.args[2])
            }
            Fma if ty == Type::BF16 => self.fuse_brain_floats(&inst.args),
            MinNum | MaxNum | Minimum | Maximum => self.float_extreme(op, a, b),
            FOne | FUeq => {
                let [less, greater] = [FOlt, FOgt].map(|op| self.op(op, ty, &[a, b]));
                let differs = self.binary(Or, less, greater);
                if op == FOne { differs } else { self.not(differs) }
            }
            _ if op.is_float_compare() => self.reorient_compare(inst)?,
            FpExt if from == Type::BF16 && ty == Type::F32 => {
                let bits = self.as_int(a);
                let wide = self.convert(ZExt, bits, Type::I32);
                let shifted = self.binary_const(Shl, wide, 16u32);
                self.bitcast(shifted, ty)
            }
            FpTrunc if ty == Type::BF16 => self.round_to_brain_float(a),
            FpToSiSat | FpToUiSat => self.convert_saturating(op == FpToSiSat, a, ty),
            SiToFp | UiToFp | FpToSi | FpToUi => return self.expand_conversion(inst),
            _ => return None,
        })
    }

    pub(super) fn float_extreme(&mut self, op: Op, a: Value, b: Value) -> Value {
        let is_least = matches!(op, MinNum | Minimum);
        // A constant that is no NaN wins whenever the comparison fails.
        for (other, known) in [(a, b), (b, a)] {
            if matches!(op, MinNum | MaxNum) && matches!(self.function[known].op, Const(_) | Bytes(_)) {
                let is_nan = self.compare(FUno, known, known);
                if self.is_zero(is_nan) {
                    let beats =
                        if is_least { self.compare(FOlt, other, known) } else { self.compare(FOlt, known, other) };
                    return self.select(beats, other, known);
                }
            }
        }
        let beats = if is_least { self.compare(FOlt, b, a) } else { self.compare(FOlt, a, b) };
        let best = self.select(beats, b, a);
        if matches!(op, MinNum | MaxNum) {
            let is_nan = self.compare(FUno, a, a);
            return self.select(is_nan, b, best);
        }
        let ty = self.ty(a);
        let [a_bits, b_bits] = [a, b].map(|arg| self.as_int(arg));
        let merged = if self.function.attributes.intersects(Attributes::FLUSHES_DENORMALS | Attributes::STRICT_FP) {
            // A denormal may equal the zero of the other sign, so one operand must be taken whole.
            let wins = self.compare_const(if is_least { Slt } else { Sge }, a_bits, 0);
            self.select(wins, a_bits, b_bits)
        } else {
            // Equal operands can differ only in the sign of a zero.
            self.binary(if is_least { Or } else { And }, a_bits, b_bits)
        };
        let is_tie = self.compare(FOeq, a, b);
        let merged = self.bitcast(merged, ty);
        let ordered = self.select(is_tie, merged, best);
        let has_nan = self.compare(FUno, a, b);
        // The sum of two numbers could raise a flag.
        let nan = if self.is_strict() { self.quiet_nan(ty) } else { self.binary(FAdd, a, b) };
        self.select(has_nan, nan, ordered)
    }

    /// A `double` holds the product exactly. It holds the sum too, once a term that is too small to do more than break
    /// a tie is replaced by a larger one that does the same. So only the last step rounds.
    fn fuse_brain_floats(&mut self, args: &[Value]) -> Value {
        let [a, b, addend] = [0, 1, 2].map(|at| self.convert(FpExt, args[at], Type::F64));
        let product = self.binary(FMul, a, b);
        let negligible = self.constant(Type::F64, (1.0 / f64::from(1 << 30)).to_bits());
        let infinity = self.constant(Type::F64, f64::INFINITY.to_bits());
        let terms = [(product, addend), (addend, product)].map(|(term, other)| {
            let [own, other] = [term, other].map(|number| self.unary(FAbs, number));
            let least = self.binary(FMul, other, negligible);
            let tests =
                [self.compare_const(FOgt, own, 0), self.compare(FOlt, own, least), self.compare(FOlt, least, infinity)];
            let is_small = self.binary(And, tests[0], tests[1]);
            let is_small = self.binary(And, is_small, tests[2]);
            let stand_in = self.binary(CopySign, least, term);
            self.select(is_small, stand_in, term)
        });
        let sum = self.binary(FAdd, terms[0], terms[1]);
        self.convert(FpTrunc, sum, Type::BF16)
    }
}
