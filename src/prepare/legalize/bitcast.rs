//! Bitcasts between types that registers hold in different ways.

use super::{Legalizer, layout::Layout};
use crate::ir::Op::*;
use crate::ir::{Args, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_bitcast(&mut self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        let is_carried = |this: &Self, ty: Type| !ty.is_int() && matches!(this.layout(ty), Layout::Carried(_));
        if is_carried(self, from) {
            let carrier = self.carrier(value);
            return self.bitcast(carrier, ty);
        }
        if is_carried(self, ty) {
            let carrier = self.bitcast(value, ty.as_int());
            return self.assemble(ty, &[carrier]);
        }
        if self.legal.holds(from) && self.legal.holds(ty) {
            let (slot, access) = self.spill(value);
            return self.load_at(ty, slot, 0, access);
        }
        let is_number = |ty: Type| ty.is_int() && !ty.is_vector();
        match (self.is_in_vector_registers(from), self.is_in_vector_registers(ty)) {
            (true, true) => {
                let part = self.part_type(ty);
                let parts: Args = self.parts(value).into_iter().map(|register| self.bitcast(register, part)).collect();
                self.assemble(ty, &parts)
            }
            (true, _) if is_number(ty) || self.is_lane_type(ty) => self.registers_to_scalar(value, ty),
            (_, true) if is_number(from) || self.is_lane_type(from) => self.scalar_to_registers(value, ty),
            _ if from.is_vector() && is_number(ty) => self.pack_lanes(value, ty),
            _ if ty.is_vector() && is_number(from) => self.unpack_lanes(value, ty),
            _ if !from.is_vector() && !ty.is_vector() && (is_number(from) || is_number(ty)) => {
                let (slot, access) = self.spill(value);
                self.load_at(ty, slot, 0, access)
            }
            _ if from.bits() > super::MAX_INTEGER_BITS => {
                self.refuse(&format!("`{from}` is too long for this bitcast"), ty)
            }
            _ => {
                let bits = self.bitcast(value, Type::int(from.bits()));
                self.bitcast(bits, ty)
            }
        }
    }

    fn is_lane_type(&self, ty: Type) -> bool {
        !ty.is_vector() && self.legal.types().any(|vector| vector.is_vector() && vector.lane() == ty)
    }

    /// The lane by which a scalar enters or leaves vector registers.
    fn word_for(&self, scalar: Type) -> Type {
        if self.is_lane_type(scalar) { scalar } else { Type::I64 }
    }

    fn registers_to_scalar(&mut self, value: Value, ty: Type) -> Value {
        let (word, mut words) = (self.word_for(ty), Args::new());
        let count = ty.bits().div_ceil(word.bits());
        for register in self.parts(value) {
            let lanes = self.ty(register).bits() / word.bits();
            let cast = self.bitcast(register, word.by(lanes));
            let wanted = lanes.min(count - words.len() as u32);
            words.extend((0..wanted).map(|lane| self.extract(cast, lane)));
        }
        let whole = if count == 1 { words[0] } else { self.assemble(Type::int(64 * count), &words) };
        self.resize(ZExt, whole, ty)
    }

    fn scalar_to_registers(&mut self, value: Value, ty: Type) -> Value {
        let (word, part) = (self.word_for(self.ty(value)), self.part_type(ty));
        let whole = if word == self.ty(value) {
            value
        } else {
            self.widen(None, value, Type::int(ty.bits().next_multiple_of(64)))
        };
        let lanes = part.bits() / word.bits();
        let words = self.parts(whole);
        let register = |words: &[Value]| {
            let register = self.build(word.by(lanes), words);
            self.bitcast(register, part)
        };
        let parts: Args = words.chunks(lanes as usize).map(register).collect();
        self.assemble(ty, &parts)
    }

    /// The lowest bit of a lane, in the integer that has the vector's bytes.
    fn lane_position(&self, ty: Type, lane: u32) -> u32 {
        ty.lane_bits() * if self.big_endian() { ty.lanes() - 1 - lane } else { lane }
    }

    fn pack_lanes(&mut self, vector: Value, ty: Type) -> Value {
        let from = self.ty(vector);
        (0..from.lanes()).fold(self.constant(ty, 0), |whole, lane| {
            let scalar = self.extract(vector, lane);
            let bits = self.as_int(scalar);
            let wide = self.resize(ZExt, bits, ty);
            let placed = self.binary_const(Shl, wide, self.lane_position(from, lane));
            self.binary(Or, whole, placed)
        })
    }

    fn unpack_lanes(&mut self, whole: Value, ty: Type) -> Value {
        if self.is_mask(ty) && !self.big_endian() {
            return self.bits_to_mask(whole, ty);
        }
        let lane = |lane| {
            let lowered = self.binary_const(LShr, whole, self.lane_position(ty, lane));
            let bits = self.resize(ZExt, lowered, ty.lane().as_int());
            self.int_as(bits, ty.lane())
        };
        let lanes: Vec<Value> = (0..ty.lanes()).map(lane).collect();
        self.build(ty, &lanes)
    }

    /// Gives each lane the piece of the integer that holds its bit, and tests that bit.
    fn bits_to_mask(&mut self, whole: Value, ty: Type) -> Value {
        let carrier = self.carrier_type(ty);
        let (bits, lanes) = (carrier.lane_bits(), 0..ty.lanes());
        let count = ty.lanes().div_ceil(bits);
        let padded = self.widen(None, whole, Type::int(count * bits));
        let pieces = self.bitcast(padded, carrier.by(count));
        let spread = self.shuffle(pieces, pieces, &lanes.clone().map(|lane| (lane / bits) as i32).collect::<Vec<_>>());
        let wanted = self.vector_constant(carrier, lanes.map(|lane| 1 << (lane % bits)));
        let found = self.binary(And, spread, wanted);
        self.compare(Eq, found, wanted)
    }
}
