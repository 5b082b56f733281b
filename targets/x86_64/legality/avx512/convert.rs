//! Conversions. AVX-512 has an instruction for nearly each pair of lane types, so one loop over registers serves all.

use super::{Form, Vectors, form};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Type, Value};

fn form_for(op: Op, from: u32, to: u32) -> Option<Form> {
    let by_sign = |unsigned, signed| if matches!(op, SExt | SiToFp | FpToSi) { signed } else { unsigned };
    Some(match (op, from, to) {
        (ZExt | SExt, 8, 16) => by_sign(form::PMOVZXBW, form::PMOVSXBW),
        (ZExt | SExt, 8, 32) => by_sign(form::PMOVZXBD, form::PMOVSXBD),
        (ZExt | SExt, 8, 64) => by_sign(form::PMOVZXBQ, form::PMOVSXBQ),
        (ZExt | SExt, 16, 32) => by_sign(form::PMOVZXWD, form::PMOVSXWD),
        (ZExt | SExt, 16, 64) => by_sign(form::PMOVZXWQ, form::PMOVSXWQ),
        (ZExt | SExt, 32, 64) => by_sign(form::PMOVZXDQ, form::PMOVSXDQ),
        (Trunc, 16, 8) => form::VPMOVWB,
        (Trunc, 32, 8) => form::VPMOVDB,
        (Trunc, 64, 8) => form::VPMOVQB,
        (Trunc, 32, 16) => form::VPMOVDW,
        (Trunc, 64, 16) => form::VPMOVQW,
        (Trunc, 64, 32) => form::VPMOVQD,
        (FpExt, 32, 64) => form::CVTPS2PD,
        (FpTrunc, 64, 32) => form::CVTPD2PS,
        (SiToFp | UiToFp, 32, 32) => by_sign(form::CVTUDQ2PS, form::CVTDQ2PS),
        (SiToFp | UiToFp, 32, 64) => by_sign(form::CVTUDQ2PD, form::CVTDQ2PD),
        (SiToFp | UiToFp, 64, 32) => by_sign(form::CVTUQQ2PS, form::CVTQQ2PS),
        (SiToFp | UiToFp, 64, 64) => by_sign(form::CVTUQQ2PD, form::CVTQQ2PD),
        (FpToSi | FpToUi, 32, 32) => by_sign(form::CVTTPS2UDQ, form::CVTTPS2DQ),
        (FpToSi | FpToUi, 32, 64) => by_sign(form::CVTTPS2UQQ, form::CVTTPS2QQ),
        (FpToSi | FpToUi, 64, 32) => by_sign(form::CVTTPD2UDQ, form::CVTTPD2DQ),
        (FpToSi | FpToUi, 64, 64) => by_sign(form::CVTTPD2UQQ, form::CVTTPD2QQ),
        _ => return None,
    })
}

impl Vectors<'_, '_, '_> {
    /// The conversions between floats and integers that AVX2 lacks.
    pub(super) fn convert_numbers(&mut self, inst: &Inst) -> Option<Value> {
        let integer = if inst.ty.is_int() { inst.ty } else { self.ty(inst.args[0]) };
        if integer.lane_bits() < 64 && matches!(inst.op, SiToFp | FpToSi) {
            return None;
        }
        self.convert_registers(inst)
    }

    pub(super) fn convert_wide(&mut self, inst: &Inst) -> Option<Value> {
        let narrower = inst.ty.lane_bits().min(self.ty(inst.args[0]).lane_bits());
        if matches!(inst.op, SiToFp | UiToFp | FpToSi | FpToUi) && narrower < 32 && self.converts_in_registers(inst) {
            return self.promote(inst, Type::I32);
        }
        self.convert_registers(inst)
    }

    /// Converts as many lanes at a time as fit a register both before and after.
    pub(in super::super) fn convert_registers(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        let value = inst.args[0];
        let from = self.ty(value);
        if !self.converts_in_registers(inst) {
            return None;
        }
        let form = form_for(inst.op, from.lane_bits(), ty.lane_bits())?;
        let step = self.part_type(ty).lanes().min(self.part_type(from).lanes());
        let one_step = |start| {
            let source = self.in_register(value, start, step);
            let converted = self.machine(form, ty.by(step.max(128 / ty.lane_bits())), &[source]);
            self.slice(converted, 0, step)
        };
        let pieces: Args = (0..ty.lanes()).step_by(step as usize).map(one_step).collect();
        if step == self.part_type(ty).lanes() {
            return Some(self.assemble(ty, &pieces));
        }
        let all = self.concatenate(&pieces);
        Some(self.slice(all, 0, ty.lanes()))
    }
}
