//! What the legalizer does differently with AVX-512: masks, conversions, and all that is custom at 512 bits.
//!
//! The rest of this folder's parent knows registers of 128 and 256 bits, and sees wider ones only where it treats each
//! 128 bits alike.

mod convert;
mod intrinsics;
mod masks;
mod memory;
mod shuffle;

pub(super) use memory::Scattered;

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Type, Value, eval};
use crate::legalize::RESIZES_MASK;

impl Vectors<'_, '_, '_> {
    /// What AVX-512 does in fewer instructions than any expansion that is written for AVX2.
    pub(super) fn lower_with_evex(&mut self, inst: &Inst) -> Option<Value> {
        match inst.op {
            Bitcast => self.cast_mask(inst.args[0], inst.ty),
            Trunc | SExt if inst.promises.contains(RESIZES_MASK) => self.resize_mask(inst),
            SiToFp | UiToFp | FpToSi | FpToUi if !self.is_strict() => self.convert_numbers(inst),
            _ => None,
        }
    }

    /// Whether vector registers hold all of the instruction's vectors, and some of those have 512 bits.
    pub(super) fn is_wide(&self, inst: &Inst) -> bool {
        let vectors = || inst.args.iter().map(|&arg| self.ty(arg)).chain([inst.ty]).filter(|ty| ty.is_vector());
        self.has(features::ZMM)
            && vectors().any(|ty| self.part_type(ty).bits() == 512)
            && vectors().all(|ty| self.is_in_vector_registers(ty))
    }

    /// Lowers an instruction that `is_wide`.
    pub(super) fn lower_wide(&mut self, inst: &Inst) -> Option<Value> {
        let vector = inst.args[0];
        match inst.op {
            Shuffle(mask) => {
                let mask = self.function.masks[mask].clone();
                Some(self.shuffle_wide(inst.ty, [vector, inst.args[1]], &mask))
            }
            ExtractLane | InsertLane => {
                let lanes = self.ty(vector).lanes();
                let lane = self.function.as_const(*inst.args.last()?).filter(|&lane| lane < lanes.into())? as u32;
                let each = lanes / 4;
                let quarter = self.piece(vector, 128, lane / each);
                if inst.op == ExtractLane {
                    return Some(self.extract(quarter, lane % each));
                }
                let quarter = self.insert(quarter, inst.args[1], lane % each);
                Some(self.with_piece(vector, quarter, lane / each))
            }
            Bitcast => None,
            _ if inst.ty != self.ty(vector) => self.convert_wide(inst),
            _ => self.legal.has_type(inst.ty).then(|| self.halve(inst)),
        }
    }

    /// An instruction that treats each 128 bits alike and has no form of 512, on each half.
    pub(super) fn machine_in_halves(&mut self, form: Form, ty: Type, args: &[Value]) -> Value {
        let mut whole = self.undef(ty);
        for half in 0..2 {
            let piece = |&arg: &Value| if self.ty(arg).bits() == 512 { self.piece(arg, 256, half) } else { arg };
            let args: Args = args.iter().map(piece).collect();
            let done = self.machine(form, ty.by(ty.lanes() / 2), &args);
            whole = self.with_piece(whole, done, half);
        }
        whole
    }

    /// The piece that `with_piece` has put into this value: the vector before that, the piece, and its first bit.
    fn last_piece(&mut self, whole: Value) -> Option<(Value, Value, u32)> {
        let args = self.function[whole].args.clone();
        if self.is_made_by(whole, &[form::AS_LOW128, form::AS_LOW256]) {
            let ty = self.ty(whole);
            return Some((self.undef(ty), args[0], 0));
        }
        if !self.is_made_by(whole, &[form::VINSERT128, form::VINSERT256]) {
            return None;
        }
        Some((args[0], args[1], self.function.as_const(args[2])? as u32 * self.ty(args[1]).bits()))
    }

    /// One of the pieces of 128 or 256 bits of a 512-bit register.
    fn piece(&mut self, whole: Value, bits: u32, number: u32) -> Value {
        let ty = self.ty(whole).by(bits / self.ty(whole).lane_bits());
        let start = number * bits;
        let mut source = self.past_bitcast(whole);
        // Four insertions cover the register, so there is no use in looking further.
        for _ in 0..4 {
            let Some((before, piece, first)) = self.last_piece(source) else { break };
            let size = self.ty(piece).bits();
            if first <= start && start + bits <= first + size {
                let piece = self.bitcast(piece, ty.by(size / ty.lane_bits()));
                return self.slice(piece, (start - first) / ty.lane_bits(), ty.lanes());
            }
            if first < start + bits && start < first + size {
                break;
            }
            source = self.past_bitcast(before);
        }
        if let Some(bytes) = eval::constant(self.function, source) {
            return self.function.constant_from_bytes(ty, &bytes[start as usize / 8..][..bits as usize / 8]);
        }
        let inst = self.function[source].clone();
        let piece = match inst.op {
            Undef => self.undef(ty),
            Splat => self.op(Splat, inst.ty.by(bits / inst.ty.lane_bits()), &inst.args),
            _ if number == 0 => self.machine(if bits == 128 { form::LOW128 } else { form::LOW256 }, ty, &[source]),
            _ => self.with_number(
                if bits == 128 { form::VEXTRACT128 } else { form::VEXTRACT256 },
                ty,
                &[source],
                number.into(),
            ),
        };
        self.bitcast(piece, ty)
    }

    /// A 512-bit register with one of its pieces replaced.
    fn with_piece(&mut self, mut whole: Value, piece: Value, number: u32) -> Value {
        let ty = self.ty(whole);
        let bits = self.ty(piece).bits();
        if self.is_undef(piece) {
            return whole;
        }
        if let Some((before, old, first)) = self.last_piece(whole)
            && (first, self.ty(old).bits()) == (number * bits, bits)
        {
            whole = before;
        }
        if number == 0 && self.is_undef(whole) {
            return self.machine(if bits == 128 { form::AS_LOW128 } else { form::AS_LOW256 }, ty, &[piece]);
        }
        self.with_number(
            if bits == 128 { form::VINSERT128 } else { form::VINSERT256 },
            ty,
            &[whole, piece],
            number.into(),
        )
    }

    /// A vector in the smallest register that holds it. Its spare lanes hold anything.
    fn in_register(&mut self, vector: Value, start: u32, lanes: u32) -> Value {
        let wanted = self.slice(vector, start, lanes);
        let least = 128 / self.ty(vector).lane_bits();
        self.slice(wanted, 0, lanes.max(least))
    }
}

/// The place of a lane's width among 8, 16, 32 and 64.
fn by_width(ty: Type) -> usize {
    ty.lane_bits().ilog2() as usize - 3
}
