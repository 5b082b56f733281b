//! Quiet and signalling comparisons. Both raise the invalid flag for a signalling NaN; the latter for any NaN.
//!
//! Every target that compares floats has what C's operators need: `<` and `<=` that signal, and `==` and a test for NaNs
//! that are quiet. The rest is made of those, unless the target has them all.

use crate::ir::Op::*;
use crate::ir::{Inst, Op, Promises, Value};
use crate::legalize::{Action, Legalizer};

impl Legalizer<'_, '_> {
    pub(super) fn compare_strictly(&mut self, inst: &Inst, action: Action) -> Value {
        let a = inst.args[0];
        let b = inst.args[1];
        let signals = inst.promises.contains(Promises::SIGNALS);
        let test =
            |this: &mut Self, op: Op, a, b| this.op_promising(op, inst.ty, &[a, b], inst.promises & Promises::SIGNALS);
        let both_ways = |this: &mut Self, op: Op, join: Op| {
            let forwards = test(this, op, a, b);
            let backwards = test(this, op, b, a);
            this.binary(join, forwards, backwards)
        };
        match (inst.op, signals) {
            _ if let Action::Promote(lane) = action => {
                let [a, b] = [a, b].map(|operand| self.convert(FpExt, operand, lane));
                test(self, inst.op, a, b)
            }
            _ if self.cx.target.has_all_comparisons(self.ty(a), self.legal.features) => self.run_here(inst),
            (FOlt | FOle, true) | (FOeq | FUne | FUno, false) => self.lower_in_place(inst),
            // Where there is a NaN, 1 is compared with 0 in its place.
            (FOlt | FOle, false) => {
                let has_nan = test(self, FUno, a, b);
                let one = self.power_of_two(self.ty(a), 0);
                let zero = self.constant(self.ty(a), 0);
                let numbers = [self.select(has_nan, one, a), self.select(has_nan, zero, b)];
                self.op_promising(inst.op, inst.ty, &numbers, Promises::SIGNALS)
            }
            (FOgt | FOge, _) => test(self, inst.op.swapped(), b, a),
            (FOne, _) => both_ways(self, FOlt, Or),
            (FOeq, true) => both_ways(self, FOle, And),
            (FOrd, true) => both_ways(self, FOle, Or),
            _ => {
                let opposite = test(self, inst.op.negated().expect("every comparison has an opposite"), a, b);
                self.not(opposite)
            }
        }
    }
}
