//! Float operations in a `strictfp` function, where the program can see the rounding mode and the exception flags.
//!
//! Two things change there. Each instruction that can raise a flag is followed by a `Keep` of its value, so it runs
//! once and in its place. And an expansion may not compute a value only to throw it away, unless that raises nothing
//! or what the whole operation must raise anyway. So the expansions here choose among harmless *operands*, where the
//! ordinary ones choose among results.

mod compare;
mod convert;
mod vector;

use super::{Action, IntrinsicCall, Legalizer};
use crate::ir::Op::*;
use crate::ir::constrained::{Computes, Constrained};
use crate::ir::{Attributes, Call, Inst, Intrinsic, Promises, Type, Value};

impl Legalizer<'_, '_> {
    pub fn is_strict(&self) -> bool {
        self.function.attributes.contains(Attributes::STRICT_FP)
    }

    pub(super) fn lower_constrained(&mut self, kind: Constrained, call: &Call, args: &[Value]) -> Option<Value> {
        let ty = call.signature.results[0].ty;
        Some(match kind.computes {
            Computes::Comparison { signals: true } => self.op_promising(kind.op(call)?, ty, args, Promises::SIGNALS),
            Computes::Op(_) | Computes::Comparison { .. } => self.op(kind.op(call)?, ty, args),
            // The library's functions check only the range of a `long`.
            Computes::Integer(_) if ty.lane() != Type::I64 => self.round_to_integer(kind.rounds, args[0], ty)?,
            Computes::Function(ordinary, _) | Computes::Scaling(ordinary) | Computes::Integer(ordinary) => {
                self.call_function(ordinary, args, ty)?
            }
        })
    }

    /// Does what an ordinary intrinsic does, if the target has it.
    fn call_function(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Type) -> Option<Value> {
        if intrinsic == Intrinsic::Nearbyint && ty.lane_bits() == 16 {
            let wide = self.convert(FpExt, args[0], Type::F32);
            let rounded = self.call_function(intrinsic, &[wide], self.ty(wide))?;
            return Some(self.convert(FpTrunc, rounded, ty.lane()));
        }
        Some(self.lower_listed(&IntrinsicCall { intrinsic, name: "", args, results: &[ty] })?[0])
    }

    /// As `lower`, for an instruction that `is_watched`.
    pub(super) fn lower_strictly(&mut self, inst: &Inst) -> Value {
        let from = self.ty(inst.args[0]);
        let action = self.legal.action_of(self.function, inst);
        match inst.op {
            _ if matches!(action, Action::Refuse(_)) => self.lower(inst),
            MinNum | MaxNum => self.strict_extreme(inst),
            _ if from.is_vector() && !self.is_one_instruction(inst) => self.lower_vector_strictly(inst),
            op if op.is_float_compare() => self.compare_strictly(inst, action),
            FpToSi | FpToUi if !matches!(action, Action::Legal) => self.convert_in_range(inst),
            FpTrunc if inst.ty == Type::BF16 => self.round_to_brain_float_strictly(inst.args[0]),
            // A shift alone would leave a signalling NaN as it is.
            FpExt if from == Type::BF16 && inst.ty == Type::F32 => {
                let wide = self.lower(inst);
                let one = self.power_of_two(inst.ty, 0);
                self.binary(FMul, wide, one)
            }
            _ => self.lower_in_place(inst),
        }
    }

    /// Does the operation as any other function would, but here and now.
    fn lower_in_place(&mut self, inst: &Inst) -> Value {
        if self.legal.action_of(self.function, inst) != Action::Legal {
            return self.lower(inst);
        }
        self.run_here(inst)
    }

    /// Appends an instruction that the target can select, and that is to run even if its value is not used.
    fn run_here(&mut self, inst: &Inst) -> Value {
        let value = self.function.insts.push(inst.clone());
        self.keep(value);
        self.unary(Keep, value)
    }

    /// IEEE's `minNum` and `maxNum` pass over a quiet NaN, but answer a signalling one with a NaN.
    fn strict_extreme(&mut self, inst: &Inst) -> Value {
        const SIGNALLING_NAN: u64 = 1;
        let [first, second] = [0, 1].map(|at| self.is_in_classes(inst.args[at], SIGNALLING_NAN));
        let is_invalid = self.binary(Or, first, second);
        let best = self.expand_by_table(inst).expect("one row takes any floats");
        let nan = self.quiet_nan(inst.ty);
        self.select(is_invalid, nan, best)
    }
}
