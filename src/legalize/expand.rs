//! Operations in terms of simpler ones at the same type. Nearly all are rows of `expansions/`; the choices that depend
//! on more than a shape are made here.

use super::rules::SHARED;
use super::{Action, Legalizer};
use crate::ir::Op::*;
use crate::ir::{Inst, Type, Value};

impl Legalizer<'_, '_> {
    pub fn expand(&mut self, inst: &Inst) -> Option<Value> {
        match (inst.op, &*inst.args) {
            (UDiv | SDiv | URem | SRem, &[a, b]) => {
                self.divide_cheaply(inst).or_else(|| Some(self.divide(inst.op, a, b)))
            }
            (SiToFp | UiToFp | FpToSi | FpToUi, _) => self.expand_conversion(inst),
            // It may round once or twice, so it has no one meaning that a row could be proven against.
            (FMulAdd, _) if self.legal.has_op(Fma, inst.ty) => Some(self.op(Fma, inst.ty, &inst.args)),
            (FMulAdd, &[a, b, addend]) => {
                let product = self.binary(FMul, a, b);
                Some(self.binary(FAdd, product, addend))
            }
            _ => self.reorient_compare(inst).or_else(|| self.expand_by_table(inst)),
        }
    }

    pub(super) fn expand_by_table(&mut self, inst: &Inst) -> Option<Value> {
        self.apply(&SHARED, inst, Type::VOID)
    }

    /// Exchanges a comparison's operands, or negates it, or both, if the target has an entry for what that gives.
    fn reorient_compare(&mut self, inst: &Inst) -> Option<Value> {
        let opposite = inst.op.negated()?;
        let [a, b] = [inst.args[0], inst.args[1]];
        let ty = self.ty(a);
        let forms = [(inst.op.swapped(), [b, a], false), (opposite, [a, b], true), (opposite.swapped(), [b, a], true)];
        let is_listed = |op| op != inst.op && self.legal.action(op, ty, ty) != Action::Expand;
        let (op, args, negated) = forms.into_iter().find(|&(op, ..)| is_listed(op))?;
        let result = self.op(op, inst.ty, &args);
        Some(if negated { self.not(result) } else { result })
    }
}
