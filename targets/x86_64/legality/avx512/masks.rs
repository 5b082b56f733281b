//! Masks as bits. Lanes become an integer and come back by the rows for mask registers, in which that integer will
//! stay. Its bits above the lanes hold anything.

use super::{Vectors, by_width};
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Type, Value};
use crate::targets::x86_64::avx512::masks::{SIGNS, SPREADS};
use crate::targets::x86_64::table::row;

impl Vectors<'_, '_, '_> {
    fn shift_bits(&mut self, row: u16, bits: Value, count: u32) -> Value {
        if count == 0 {
            return bits;
        }
        let count = self.constant(Type::I32, count.into());
        self.op(Machine(row), Type::I64, &[bits, count])
    }

    /// The sign bits of up to 64 lanes. `count` is a power of two, and `start` a multiple of it.
    pub(super) fn sign_bits(&mut self, lanes: Value, start: u32, count: u32) -> Value {
        let ty = self.ty(lanes);
        if let Some(all) = self.constant_lanes(lanes) {
            let wanted = all.iter().skip(start as usize).take(count as usize);
            return self
                .constant(Type::I64, wanted.rev().fold(0, |bits, lane| bits << 1 | lane >> (ty.lane_bits() - 1)));
        }
        let part = self.part_type(ty);
        if count <= part.lanes() {
            let register = self.parts(lanes)[(start / part.lanes()) as usize];
            let row = self.row_for(SIGNS[by_width(ty)], part, &[]).expect("it has a form of each size");
            let bits = self.op(Machine(row), Type::I64, &[register]);
            return self.shift_bits(row::KSHIFTR, bits, start % part.lanes());
        }
        let half = count / 2;
        let low = self.sign_bits(lanes, start, half);
        if start + half >= ty.lanes() {
            return low;
        }
        let high = self.sign_bits(lanes, start + half, half);
        let row = match half {
            8 => row::KUNPCKBW,
            16 => row::KUNPCKWD,
            32 => row::KUNPCKDQ,
            // Both move up until the low half is at the top of a byte, and the byte above it is the high half.
            _ => {
                let low = self.shift_bits(row::KSHIFTL, low, 8 - half);
                let both = self.op(Machine(row::KUNPCKBW), Type::I64, &[low, high]);
                return self.shift_bits(row::KSHIFTR, both, 8 - half);
            }
        };
        self.op(Machine(row), Type::I64, &[low, high])
    }

    /// A bit for each of these lanes of a vector of `i1`. Those past its end are off.
    pub(super) fn mask_bits(&mut self, mask: Value, start: u32, count: u32) -> Value {
        let lanes = self.carrier(mask);
        let bits = self.sign_bits(lanes, start, count);
        let left = self.ty(mask).lanes() - start;
        if left < count { self.binary_const(And, bits, (1u64 << left) - 1) } else { bits }
    }

    /// A register whose lanes are all ones where an integer has its bits set.
    pub(super) fn spread_bits(&mut self, bits: Value, ty: Type) -> Value {
        if let Some(bits) = self.function.as_const(bits) {
            return self.vector_constant(ty, (0..ty.lanes()).map(|lane| (bits >> lane & 1) * ty.lane_mask()));
        }
        self.machine(SPREADS[by_width(ty)], ty, &[bits])
    }

    pub(super) fn resize_mask(&mut self, inst: &Inst) -> Option<Value> {
        if !self.converts_in_registers(inst) {
            return None;
        }
        let part = self.part_type(inst.ty);
        let one_part = |start| {
            let bits = self.sign_bits(inst.args[0], start, part.lanes());
            self.spread_bits(bits, part)
        };
        let parts: Args = (0..inst.ty.lanes()).step_by(part.lanes() as usize).map(one_part).collect();
        Some(self.assemble(inst.ty, &parts))
    }

    /// A bitcast between a mask and an integer.
    pub(super) fn cast_mask(&mut self, value: Value, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        if self.is_mask(ty) && from == Type::int(ty.lanes()) && ty.lanes() <= 64 {
            let bits = if self.legal.has_type(from) { value } else { self.resize(ZExt, value, Type::I64) };
            let bytes = ty.with_lane(Type::I8);
            let part = self.part_type(bytes);
            let one_part = |start| {
                let bits = self.shift_bits(row::KSHIFTR, bits, start);
                self.spread_bits(bits, part)
            };
            let parts: Args = (0..ty.lanes()).step_by(part.lanes() as usize).map(one_part).collect();
            let bytes = self.assemble(bytes, &parts);
            return Some(self.assemble(ty, &[bytes]));
        }
        if !self.is_mask(from) || ty != Type::int(from.lanes()) {
            return None;
        }
        let lanes = self.carrier(value);
        let test = &self.function[lanes];
        // `pmovmskb` and its kin read sign bits in one step.
        if test.op == Slt && self.is_zero(test.args[1]) && test.ty.bits() <= 256 && test.ty.lane_bits() != 16 {
            return None;
        }
        let wide = Type::int(from.lanes().next_multiple_of(64));
        let mut whole = self.constant(wide, 0);
        for start in (0..from.lanes()).step_by(64) {
            let bits = self.sign_bits(lanes, start, 64);
            let bits = self.resize(ZExt, bits, wide);
            let placed = self.binary_const(Shl, bits, start);
            whole = self.binary(Or, whole, placed);
        }
        Some(self.resize(ZExt, whole, ty))
    }
}
