//! Strict operations on vectors. An instruction computes in all lanes of its register, so the spare ones repeat the
//! others, and raise no flag of their own.

use crate::ir::Op::*;
use crate::ir::{Args, Inst, Promises, Type, Value};
use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    /// Whether the operands fill one register each, and the target has the operation on those.
    pub(super) fn is_one_instruction(&self, inst: &Inst) -> bool {
        let from = self.ty(inst.args[0]);
        let is_listed = inst.op.is_float_compare() || self.legal.has_conversion(inst.op, inst.ty, from);
        is_listed && self.legal.has_type(from) && self.legal.has_type(inst.ty) && from.bits() == inst.ty.bits()
    }

    pub(super) fn lower_vector_strictly(&mut self, inst: &Inst) -> Value {
        let from = self.ty(inst.args[0]);
        if let Some(converted) = self.convert_vector_strictly(inst) {
            return converted;
        }
        if !self.is_in_vector_registers(from) {
            return self.scalarize(inst);
        }
        if inst.op.is_float_compare() {
            let lanes = self.on_each_register(inst, from.as_int());
            return if inst.ty == from.as_int() { lanes } else { self.assemble(inst.ty, &[lanes]) };
        }
        let part = self.part_type(from);
        let is_listed = from.lane_bits() == inst.ty.lane_bits()
            && self.legal.has_conversion(inst.op, part.with_lane(inst.ty.lane()), part);
        match inst.op {
            FMulAdd | Minimum | Maximum if from == part => self.lower(inst),
            FMulAdd | Minimum | Maximum => self.on_each_register(inst, inst.ty),
            _ if is_listed => self.on_each_register(inst, inst.ty),
            _ => self.scalarize(inst),
        }
    }

    /// Brings a conversion to one between `float`, `double` and `i32`, which vector units have.
    fn convert_vector_strictly(&mut self, inst: &Inst) -> Option<Value> {
        let value = inst.args[0];
        let from = self.ty(value);
        let float = if from.is_float() { from } else { inst.ty };
        if !matches!(float.lane(), Type::F32 | Type::F64) || !self.is_in_vector_registers(float) {
            return None;
        }
        let step: fn(&mut Self, &Inst) -> Value = match (inst.op, from.lane_bits(), inst.ty.lane_bits()) {
            (SiToFp | UiToFp, ..32, _) => {
                let wide = self.convert(if inst.op == SiToFp { SExt } else { ZExt }, value, Type::I32);
                return Some(self.op(SiToFp, inst.ty, &[wide]));
            }
            (UiToFp, 32, _) => |this, inst| this.expand_by_table(inst).expect("both halves convert exactly"),
            (FpExt, 32, 64) | (FpTrunc, 64, 32) | (SiToFp, 32, 64) | (FpToSi, 64, 32) => |this, inst| {
                let converted = this.lower(inst);
                this.unary(Keep, converted)
            },
            (FpToSi, _, 32 | 64) => return None,
            (FpToSi | FpToUi, _, ..=64) => Self::convert_in_range,
            _ => return None,
        };
        // With so many lanes, no register of the wider type has one to spare.
        let widest = from.with_lane(if from.lane_bits().max(inst.ty.lane_bits()) > 32 { Type::F64 } else { Type::F32 });
        let length = from.lanes().next_multiple_of(self.part_type(widest).lanes());
        let repeating: Vec<i32> = (0..length).map(|lane| (lane % from.lanes()) as i32).collect();
        let filled = self.shuffle(value, value, &repeating);
        let whole = step(self, &Inst { ty: inst.ty.by(length), args: Args::from_slice(&[filled]), ..inst.clone() });
        Some(self.slice(whole, 0, from.lanes()))
    }

    /// A vector's registers, with its own lanes repeated in the spare ones.
    pub fn filled_parts(&mut self, vector: Value) -> Args {
        let ty = self.ty(vector);
        let part = self.part_type(ty);
        let in_last = (ty.lanes() - 1) % part.lanes() + 1;
        let repeating: Vec<i32> = (0..part.lanes()).map(|lane| (lane % in_last) as i32).collect();
        let mut parts = self.parts(vector);
        let last = parts.len() - 1;
        parts[last] = self.shuffle(parts[last], parts[last], &repeating);
        parts
    }

    fn on_each_register(&mut self, inst: &Inst, ty: Type) -> Value {
        let part = self.part_type(ty);
        let operands: Vec<Args> = inst.args.iter().map(|&arg| self.filled_parts(arg)).collect();
        let one_part = |at: usize| {
            let args: Args = operands.iter().map(|parts| parts[at]).collect();
            self.op_promising(inst.op, part, &args, inst.promises & Promises::SIGNALS)
        };
        let parts: Args = (0..operands[0].len()).map(one_part).collect();
        self.assemble(ty, &parts)
    }
}
