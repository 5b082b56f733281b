//! Bitcasts between types that registers hold in different ways.

use std::ops::Range;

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
        let word = self.word_for(ty);
        let mut words = Args::new();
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
        let word = self.word_for(self.ty(value));
        let part = self.part_type(ty);
        let words = if word == self.ty(value) { Args::from_slice(&[value]) } else { self.words_of(value) };
        let lanes = part.bits() / word.bits();
        let register = |words: &[Value]| {
            let register = self.build(word.by(lanes), words);
            self.bitcast(register, part)
        };
        let parts: Args = words.chunks(lanes as usize).map(register).collect();
        self.assemble(ty, &parts)
    }

    /// The words that a lane's bits lie in, the integer that they make, and the lane's lowest bit in that.
    fn lane_words(&self, ty: Type, lane: u32) -> (Range<usize>, Type, u32) {
        let position = ty.lane_bits() * if self.big_endian() { ty.lanes() - 1 - lane } else { lane };
        let first = position / 64;
        let end = (position + ty.lane_bits()).div_ceil(64);
        (first as usize..end as usize, Type::int(64 * (end - first)), position % 64)
    }

    fn words_of(&mut self, integer: Value) -> Args {
        let padded = self.widen(None, integer, Type::int(self.ty(integer).bits().next_multiple_of(64)));
        self.parts(padded)
    }

    fn pack_lanes(&mut self, vector: Value, ty: Type) -> Value {
        let from = self.ty(vector);
        let count = ty.bits().div_ceil(64);
        let mut words = Args::from_elem(self.constant(Type::I64, 0), count as usize);
        for lane in 0..from.lanes() {
            let (range, span, shift) = self.lane_words(from, lane);
            let scalar = self.extract(vector, lane);
            let bits = self.as_int(scalar);
            let wide = self.resize(ZExt, bits, span);
            let placed = self.binary_const(Shl, wide, shift);
            for (at, piece) in range.zip(self.parts(placed)) {
                words[at] = self.binary(Or, words[at], piece);
            }
        }
        let whole = self.assemble(Type::int(64 * count), &words);
        self.resize(ZExt, whole, ty)
    }

    fn unpack_lanes(&mut self, whole: Value, ty: Type) -> Value {
        if self.is_mask(ty) && !self.big_endian() {
            return self.bits_to_mask(whole, self.carrier_type(ty));
        }
        let words = self.words_of(whole);
        let lane = |lane| {
            let (range, span, shift) = self.lane_words(ty, lane);
            let nearby = self.assemble(span, &words[range]);
            let lowered = self.binary_const(LShr, nearby, shift);
            let bits = self.resize(ZExt, lowered, ty.lane().as_int());
            self.int_as(bits, ty.lane())
        };
        let lanes: Vec<Value> = (0..ty.lanes()).map(lane).collect();
        self.build(ty, &lanes)
    }

    /// Gives each lane the piece of the integer that holds its bit, and tests that bit.
    pub(super) fn bits_to_mask(&mut self, whole: Value, carrier: Type) -> Value {
        let bits = carrier.lane_bits();
        let lanes = 0..carrier.lanes();
        let count = carrier.lanes().div_ceil(bits);
        let padded = self.widen(None, whole, Type::int(count * bits));
        let spread = if count == 1 {
            self.op(Splat, carrier, &[padded])
        } else {
            let pieces = self.bitcast(padded, carrier.by(count));
            self.shuffle(pieces, pieces, &lanes.clone().map(|lane| (lane / bits) as i32).collect::<Vec<_>>())
        };
        let wanted = self.vector_constant(carrier, lanes.map(|lane| 1 << (lane % bits)));
        let found = self.binary(And, spread, wanted);
        self.compare(Eq, found, wanted)
    }
}
