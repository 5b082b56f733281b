//! The idioms of x86-64 that no row of `vector-idioms.tbl` can say, since they follow lanes through shuffles, go round
//! a loop over registers, or choose among many instructions by what is known of their operands.

mod bits;
mod intrinsics;
mod sums;

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Type, Value};
use crate::legalize::rules::{Emit, Rules};
use crate::legalize::{Idioms, Legalizer};
use crate::targets::x86_64::X86;

static IDIOMS: Rules = include!(concat!(env!("OUT_DIR"), "/x86_64_idioms.rs"));

impl Idioms for X86 {
    fn rules(&self) -> &'static Rules {
        &IDIOMS
    }

    fn recognize(&self, legalizer: &mut Legalizer, inst: &Inst) -> Option<Value> {
        let mut vectors = Vectors(legalizer);
        match (inst.op, &*inst.args) {
            (Eq | Ne, &[a, b]) if !inst.ty.is_vector() => vectors.test_all_bits(inst.op, a, b),
            (ZExt, &[bits]) if !inst.ty.is_vector() => vectors.extend_mask_bits(bits, inst.ty),
            (FpExt | FpTrunc, &[a]) => vectors.convert_halves(a, inst.ty),
            (Shuffle(mask), &[a, b]) if inst.ty.is_float() => {
                let mask = vectors.function.masks[mask].clone();
                vectors.alternate([a, b], &mask)
            }
            _ if !vectors.has_integer_registers(inst.ty) => None,
            (Mul, &[a, b]) => vectors.multiply(a, b),
            (Add | SAddSat, &[a, b]) => vectors.add_products(inst.op, [a, b]),
            (Trunc, &[wide]) if inst.ty.lane() == Type::I16 => vectors.add_clamped_products(wide),
            (FShl | FShr | RotL | RotR, _) if inst.ty.lane() == Type::I8 => vectors.funnel_bytes(inst),
            _ => None,
        }
    }

    fn reduce(&self, legalizer: &mut Legalizer, op: Op, vector: Value) -> Option<Value> {
        Vectors(legalizer).least_word(op, vector)
    }

    fn partial_sums(&self, legalizer: &mut Legalizer, vector: Value) -> Option<Value> {
        Vectors(legalizer).partial_sums(vector)
    }
}

impl Vectors<'_, '_, '_> {
    /// Whether the CPU computes with the registers that hold these integers. AVX alone only moves those of 256 bits.
    pub(super) fn has_integer_registers(&self, ty: Type) -> bool {
        ty.is_int() && self.is_in_vector_registers(ty) && self.legal.has_op(Add, self.part_type(ty))
    }

    /// An instruction on each register of its operands, which are as large as its result.
    pub(super) fn on_registers(&mut self, form: Form, ty: Type, args: &[Value]) -> Value {
        self.0.instruction(form, ty, args)
    }

    /// A shuffle that takes differences and sums of the same operands in turn.
    fn alternate(&mut self, operands: [Value; 2], mask: &[i32]) -> Option<Value> {
        let ty = self.ty(operands[0]);
        let length = mask.len() as i32;
        let takes = |first: i32| (0..).zip(mask).all(|(at, &it)| it < 0 || it == at + (at + first) % 2 * length);
        let first = (0..2).find(|&first| takes(first))? as usize;
        if mask.len() != ty.lanes() as usize || !self.is_in_vector_registers(ty) || self.is_strict() {
            return None;
        }
        let pick = |rows: [Form; 2]| rows[usize::from(ty.lane() == Type::F64)];
        let is_negation = |negated: Value, value: Value| self.asked(negated) == (FNeg, &[value][..]);
        let (form, args) = match (self.asked(operands[first]), self.asked(operands[1 - first])) {
            ((FSub, &[a, b]), (FAdd, &[c, d]))
                if self.has(features::SSE3) && ([a, b] == [c, d] || [a, b] == [d, c]) =>
            {
                (pick([form::ADDSUBPS, form::ADDSUBPD]), Args::from_slice(&[a, b]))
            }
            ((Fma, &[a, b, negated]), (Fma, &[c, d, addend]))
                if self.has(features::FMA) && [a, b] == [c, d] && is_negation(negated, addend) =>
            {
                (pick([form::VFMADDSUBPS, form::VFMADDSUBPD]), Args::from_slice(&[a, b, addend]))
            }
            _ => return None,
        };
        Some(self.on_registers(form, ty, &args))
    }

    /// F16C converts between `half` and `float`, up to eight lanes at a time.
    fn convert_halves(&mut self, value: Value, ty: Type) -> Option<Value> {
        let is_extension = match (self.ty(value).lane(), ty.lane()) {
            _ if !self.has(features::F16C) || ty.lanes() == 1 => return None,
            (Type::F16, Type::F32) => true,
            (Type::F32, Type::F16) => false,
            _ => return None,
        };
        let step = if ty.lanes() > 4 { 8 } else { 4 };
        let source = if is_extension { self.as_int(value) } else { value };
        let one_piece = |start| {
            let piece = self.slice(source, start, step);
            if is_extension {
                let piece = self.slice(piece, 0, 8);
                return self.machine(form::WHOLE_CVTPH2PS, Type::F32.by(step), &[piece]);
            }
            // The number asks for the current rounding mode.
            let halves = self.with_number(form::VCVTPS2PH, Type::I16.by(8), &[piece], 4);
            self.slice(halves, 0, step)
        };
        let pieces: Args = (0..ty.lanes()).step_by(step as usize).map(one_piece).collect();
        let all = self.concatenate(&pieces);
        let all = self.slice(all, 0, ty.lanes());
        Some(self.bitcast(all, ty))
    }
}
