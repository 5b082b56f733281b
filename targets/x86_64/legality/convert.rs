//! Conversions that change the width of lanes, and so the number of registers, and bitcasts of masks.
//!
//! Each is a loop over the registers of a vector of any length.

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Promises, Type, Value};
use crate::legalize::RESIZES_MASK;

impl Vectors<'_, '_, '_> {
    pub(super) fn lower_conversion(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        let a = inst.args[0];
        let from = self.ty(a);
        if !self.converts_in_registers(inst) {
            return None;
        }
        let is_mask = inst.promises.contains(RESIZES_MASK);
        Some(match (inst.op, from.lane(), ty.lane()) {
            (ZExt | SExt, ..) => self.extend(inst.op == SExt, is_mask, a, ty),
            (Trunc, _, Type::I8 | Type::I16) if let Some(packed) = self.clamped(a, ty) => packed,
            // A signed shift leaves the upper words of doublewords ready to pack.
            (Trunc, Type::I32, Type::I16)
                if let Some((whole, 16)) = self.with_constant(LShr, a).or(self.with_constant(AShr, a)) =>
            {
                let shifted = self.binary_const(AShr, whole, 16u32);
                self.truncate(true, shifted, ty)
            }
            (Trunc, _, Type::I8 | Type::I16)
                if (from.bits() > 128 || !self.has(features::SSSE3))
                    && (inst.promises.contains(Promises::NO_UNSIGNED_WRAP) || self.fits(a, ZExt, ty.lane_bits()))
                    && let Some(packed) = self.pack_within(a, [0, ty.lane_mask() as i64], ty) =>
            {
                packed
            }
            (Trunc, ..) => {
                let is_promised = is_mask || inst.promises.contains(Promises::NO_SIGNED_WRAP);
                self.truncate(is_promised || from.bits() > 128 && self.fits(a, SExt, ty.lane_bits()), a, ty)
            }
            (SiToFp | UiToFp, Type::I8 | Type::I16, _) => self.promote(inst, Type::I32)?,
            (UiToFp, Type::I64, _) => self.expand(inst)?,
            // What is out of range may give anything, so packing may as well clamp it.
            (FpToSi | FpToUi, _, Type::I8 | Type::I16) => {
                let wide = self.convert(FpToSi, a, Type::I32);
                let bounds =
                    if inst.op == FpToSi { [!(ty.lane_mask() / 2), ty.lane_mask() / 2] } else { [0, ty.lane_mask()] };
                self.pack_within(wide, bounds.map(|bound| bound as i64), ty)
                    .unwrap_or_else(|| self.truncate(false, wide, ty))
            }
            (FpExt, ..) => self.spread(form::CVTPS2PD, a, ty),
            (SiToFp, Type::I32, Type::F64) => self.spread(form::CVTDQ2PD, a, ty),
            (FpTrunc, ..) | (FpToSi, Type::F64, Type::I32) => {
                let row = if inst.op == FpTrunc { form::CVTPD2PS } else { form::CVTTPD2DQ };
                let parts = self.parts(a);
                let narrow = |part| {
                    let low = self.machine(row, ty.by(4), &[part]);
                    let lanes = self.ty(part).lanes();
                    self.slice(low, 0, lanes)
                };
                let pieces: Args = parts.into_iter().map(narrow).collect();
                self.joined(&pieces, ty)
            }
            _ => return None,
        })
    }

    /// The packing instructions clamp signed lanes to either range of the narrow type.
    fn clamped(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let (value, bounds) = [(SMin, SMax), (UMin, SMax), (SMax, SMin)].into_iter().find_map(|(outer, inner)| {
            let (partly, second) = self.with_constant(outer, wide)?;
            let (value, first) = self.with_constant(inner, partly)?;
            (outer != UMin || first == 0)
                .then_some((value, if inner == SMax { [first, second] } else { [second, first] }))
        })?;
        self.pack_within(value, bounds, ty)
    }

    fn pack_within(&mut self, mut value: Value, bounds: [i64; 2], ty: Type) -> Option<Value> {
        let largest = ty.lane_mask() as i64;
        let last = match (bounds == [!(largest / 2), largest / 2], bounds == [0, largest], ty.lane_bits()) {
            _ if self.ty(value).lane_bits() > 32 => return None,
            (true, _, 8) => form::PACKSSWB,
            (true, ..) => form::PACKSSDW,
            (_, true, 8) => form::PACKUSWB,
            (_, true, _) if self.has(features::SSE4_1) => form::PACKUSDW,
            _ => return None,
        };
        if self.ty(value).lane_bits() > 2 * ty.lane_bits() {
            value = self.pack_registers(form::PACKSSDW, value);
        }
        Some(self.pack_registers(last, value))
    }

    fn joined(&mut self, pieces: &[Value], ty: Type) -> Value {
        let all = self.concatenate(pieces);
        self.slice(all, 0, ty.lanes())
    }

    /// Fills each register of the result by an instruction that widens the low lanes of 128 bits.
    fn spread(&mut self, row: Form, value: Value, ty: Type) -> Value {
        let part = self.part_type(ty);
        let source_lanes = 128 / self.ty(value).lane_bits();
        let one_part = |start| {
            let wanted = self.slice(value, start, part.lanes());
            let source = self.slice(wanted, 0, source_lanes);
            self.machine(row, part, &[source])
        };
        let parts: Args = (0..ty.lanes()).step_by(part.lanes() as usize).map(one_part).collect();
        self.assemble(ty, &parts)
    }

    fn extend(&mut self, is_signed: bool, is_mask: bool, mut value: Value, ty: Type) -> Value {
        let rows = match (self.ty(value).lane_bits(), ty.lane_bits()) {
            (8, 16) => [form::PMOVZXBW, form::PMOVSXBW],
            (8, 32) => [form::PMOVZXBD, form::PMOVSXBD],
            (8, _) => [form::PMOVZXBQ, form::PMOVSXBQ],
            (16, 32) => [form::PMOVZXWD, form::PMOVSXWD],
            (16, _) => [form::PMOVZXWQ, form::PMOVSXWQ],
            _ => [form::PMOVZXDQ, form::PMOVSXDQ],
        };
        if self.has(if self.part_type(ty).bits() == 256 { features::AVX2 } else { features::SSE4_1 }) {
            return self.spread(rows[usize::from(is_signed)], value, ty);
        }
        // Each step puts a zero or a copy beside every lane. There is no signed shift of 64 bits, so that step is apart.
        let count = ty.lanes() as i32;
        let first = self.ty(value).lane_bits();
        let pairs: Vec<i32> = (0..2 * count).map(|at| at % 2 * count + at / 2).collect();
        let needs_shift = is_signed && !is_mask;
        while self.ty(value) != ty {
            let from = self.ty(value);
            let upper = match from.lane_bits() {
                32 if needs_shift => self.sign_fill(value),
                _ if is_signed => value,
                _ => self.constant(from, 0),
            };
            let paired = self.shuffle(value, upper, &pairs);
            let bits = 2 * from.lane_bits();
            value = self.bitcast(paired, from.with_lane(Type::int(bits)));
            if needs_shift && bits == ty.lane_bits().min(32) {
                value = self.binary_const(AShr, value, bits - first);
            }
        }
        value
    }

    /// The packing instructions saturate, so lanes are first brought into range, unless they `fit` as signed numbers.
    fn truncate(&mut self, fit: bool, mut value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        let is_one_shuffle = !fit && from.bits() <= 128 && self.has(features::SSSE3);
        if from.lane_bits() == 64 || is_one_shuffle {
            let lane = if is_one_shuffle { ty.lane() } else { Type::I32 };
            let step = from.lane_bits() / lane.bits();
            let pieces = self.bitcast(value, lane.by(step * ty.lanes()));
            let lowest: Vec<i32> = (0..ty.lanes()).map(|at| (at * step) as i32).collect();
            value = self.shuffle(pieces, pieces, &lowest);
        }
        if self.ty(value) == ty {
            return value;
        }
        let is_unsigned = !fit && (ty.lane_bits() == 8 || self.has(features::SSE4_1));
        if is_unsigned {
            value = self.binary_const(And, value, ty.lane_mask());
        } else if !fit {
            value = self.binary_const(Shl, value, 16u32);
            value = self.binary_const(AShr, value, 16u32);
        }
        while self.ty(value) != ty {
            let row = match self.ty(value).lane_bits() {
                16 if is_unsigned => form::PACKUSWB,
                16 => form::PACKSSWB,
                _ if is_unsigned && ty.lane_bits() == 16 => form::PACKUSDW,
                _ => form::PACKSSDW,
            };
            value = self.pack_registers(row, value);
        }
        value
    }

    /// Halves the width of every lane, by an instruction that packs two registers into one.
    pub(super) fn pack_registers(&mut self, row: Form, value: Value) -> Value {
        let from = self.ty(value);
        let bits = if from.bits() > 256 && self.has(features::AVX2) { 256 } else { 128 };
        let lanes = bits / from.lane_bits();
        let lane = Type::int(from.lane_bits() / 2);
        let one_pair = |start: u32| {
            let low = self.slice(value, start, lanes);
            let high = if start + lanes < from.lanes() { self.slice(value, start + lanes, lanes) } else { low };
            let packed = self.machine(row, lane.by(2 * lanes), &[low, high]);
            // Each 128-bit half is packed on its own.
            if bits == 256 { self.with_number(form::VPERMQ, lane.by(2 * lanes), &[packed], 0xd8) } else { packed }
        };
        let pieces: Args = (0..from.lanes()).step_by(2 * lanes as usize).map(one_pair).collect();
        self.joined(&pieces, from.with_lane(lane))
    }

    pub(super) fn lower_bitcast(&mut self, value: Value, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        let words = Type::I64.by(2);
        if [from, ty].contains(&Type::F128) {
            let vector = self.bitcast(value, words);
            return Some(self.bitcast(vector, ty));
        }
        if !self.is_mask(from) || ty != Type::int(from.lanes()) {
            return None;
        }
        Some(self.bits_of_mask(value, ty))
    }
}
