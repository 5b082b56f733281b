//! Ordinary loads and stores that the target cannot do in one piece. The pieces touch exactly the same bytes.

use smallvec::SmallVec;

use super::{Legalizer, layout::Layout};
use crate::analysis::Address;
use crate::ir::{Access, Args, Inst, Op, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_access(&mut self, inst: &Inst, access: Access) -> Value {
        let address = inst.args[0];
        let align_log2 = self.known_align_log2(address);
        match inst.op {
            Op::Load(_) if align_log2 > access.align_log2 => {
                self.load_at(inst.ty, address, 0, Access { align_log2, ..access })
            }
            _ if align_log2 > access.align_log2 => {
                self.store_at(inst.args[1], address, 0, Access { align_log2, ..access })
            }
            Op::Load(_) => self.load_pieces(inst.ty, address, access),
            _ => {
                self.store_pieces(inst.args[1], address, access);
                self.undef(Type::VOID)
            }
        }
    }

    /// The alignment that follows from the declaration of a slot or variable.
    pub(super) fn known_align_log2(&self, address: Value) -> u8 {
        let address = Address::of(self.function, address);
        // The parameters may be on their way into pieces, and then no longer match the signature.
        let is_declared = address.base_index.plain().is_some_and(|base| self.function[base].op.is_leaf());
        if is_declared { address.align_log2(self.function, self.cx.module) } else { 0 }
    }

    /// The integers that cover this many bytes, in address order, each with its offset.
    pub(super) fn integer_pieces(&self, bytes: u32, access: Access) -> SmallVec<[(u32, Type); 4]> {
        let mut pieces = SmallVec::new();
        let mut offset = 0;
        while offset < bytes {
            let fits = |ty: &Type| {
                ty.bytes() <= bytes - offset && self.legal.allows_access(*ty, access.at_offset(offset.into()))
            };
            let ty = [Type::I64, Type::I32, Type::I16].into_iter().find(fits).unwrap_or(Type::I8);
            pieces.push((offset, ty));
            offset += ty.bytes();
        }
        pieces
    }

    /// Turns the offset of `size` bytes in an integer of `total` into their significance in bytes, or back.
    fn mirror(&self, offset: u32, size: u32, total: u32) -> u32 {
        if self.big_endian() { total - offset - size } else { offset }
    }

    /// The offset and the type in memory of each part of a value.
    fn parts_in_memory(&self, ty: Type) -> Vec<(u64, Type)> {
        let total = ty.bytes();
        if ty.is_vector() {
            let part = self.part_type(ty);
            let starts = (0..ty.lanes()).step_by(part.lanes() as usize);
            let piece =
                |start: u32| if part.is_vector() { part.by(part.lanes().min(ty.lanes() - start)) } else { part };
            return starts.map(|start| (u64::from(start * part.lane().bytes()), piece(start))).collect();
        }
        let word = |start: u32| (start, (total - start).min(8));
        let words = (0..total).step_by(8).map(word);
        words.map(|(start, size)| (self.mirror(start, size, total).into(), Type::int(8 * size))).collect()
    }

    /// The type that has the same bytes in memory and is simpler to access, if there is one.
    fn stored_as(&self, ty: Type) -> Option<Type> {
        match self.layout(ty) {
            _ if ty.is_vector() && !ty.lane_bits().is_multiple_of(8) => Some(Type::int(ty.bits())),
            _ if self.has_odd_lanes(ty) => Some(Type::int(ty.bits())),
            Layout::Register if ty.is_vector() => Some(Type::int(ty.bits())),
            Layout::Parts { .. } if ty.is_vector() => None,
            _ => (!ty.is_int()).then(|| ty.as_int()),
        }
    }

    fn load_pieces(&mut self, ty: Type, address: Value, access: Access) -> Value {
        if let Some(other) = self.stored_as(ty) {
            let bits = self.load_at(other, address, 0, access);
            return self.int_as(bits, ty);
        }
        let total = ty.bytes();
        let part = self.part_type(ty);
        if part.is_vector() && ty.bits() < part.bits() {
            return self.load_short_vector(ty, address, access);
        }
        if ty.is_vector() || total > 8 {
            let parts = self.parts_in_memory(ty).into_iter().map(|(offset, piece)| {
                let value = self.load_at(piece, address, offset, access);
                match part.is_vector() {
                    true => self.slice(value, 0, part.lanes()),
                    false if ty.is_vector() => value,
                    false => self.widen(None, value, Type::I64),
                }
            });
            let parts: Args = parts.collect();
            let whole = self.assemble(self.carrier_type(ty), &parts);
            return if ty.is_vector() { whole } else { self.resize(Op::ZExt, whole, ty) };
        }
        let pieces = self.integer_pieces(total, access);
        if let [(_, piece)] = *pieces {
            if piece == ty {
                return self.refuse(&format!("this target cannot load `{ty}`"), ty);
            }
            let value = self.load_at(piece, address, 0, access);
            return self.resize(Op::ZExt, value, ty);
        }
        let wide = if total > 4 { Type::I64 } else { Type::I32 };
        let whole = pieces.into_iter().fold(self.constant(wide, 0), |whole, (offset, piece)| {
            let value = self.load_at(piece, address, offset.into(), access);
            let value = self.resize(Op::ZExt, value, wide);
            let placed = self.binary_const(Op::Shl, value, 8 * self.mirror(offset, piece.bytes(), total));
            self.binary(Op::Or, whole, placed)
        });
        self.resize(Op::ZExt, whole, ty)
    }

    fn store_pieces(&mut self, mut value: Value, address: Value, access: Access) {
        let ty = self.ty(value);
        let total = ty.bytes();
        let part = self.part_type(ty);
        if let Some(other) = self.stored_as(ty) {
            let bits = if ty.is_pointer() { self.as_int(value) } else { self.bitcast(value, other) };
            self.store_at(bits, address, 0, access);
            return;
        }
        if part.is_vector() && ty.bits() < part.bits() {
            return self.store_short_vector(value, address, access);
        }
        if !ty.is_vector() {
            value = self.resize(Op::ZExt, value, Type::int(8 * total));
        }
        if ty.is_vector() || total > 8 {
            let whole = if ty.is_vector() { value } else { self.widen(None, value, self.carrier_type(ty)) };
            for ((offset, piece), value) in self.parts_in_memory(ty).into_iter().zip(self.parts(whole)) {
                let value = match part.is_vector() {
                    true => self.slice(value, 0, piece.lanes()),
                    false => self.resize(Op::ZExt, value, piece),
                };
                self.store_at(value, address, offset, access);
            }
            return;
        }
        let pieces = self.integer_pieces(total, access);
        if pieces.len() > 1 {
            value = self.widen(None, value, if total > 4 { Type::I64 } else { Type::I32 });
        } else if pieces[0].1 == ty {
            self.refuse(&format!("this target cannot store `{ty}`"), Type::VOID);
            return;
        }
        for (offset, piece) in pieces {
            let lowered = self.binary_const(Op::LShr, value, 8 * self.mirror(offset, piece.bytes(), total));
            let bits = self.resize(Op::ZExt, lowered, piece);
            self.store_at(bits, address, offset.into(), access);
        }
    }

    /// The lower half of a register, if a vector of this type reaches past it and a smaller register holds that.
    fn full_half(&self, ty: Type) -> Option<Type> {
        let half = ty.by(self.part_type(ty).lanes() / 2);
        (half.lanes() < ty.lanes() && self.legal.has_type(half)).then_some(half)
    }

    /// A vector that does not fill its register is loaded as integer lanes, each as wide as it can be.
    fn load_short_vector(&mut self, ty: Type, address: Value, access: Access) -> Value {
        if let Some(half) = self.full_half(ty) {
            let low = self.load_at(half, address, 0, access);
            let high = self.load_at(ty.by(ty.lanes() - half.lanes()), address, half.bytes().into(), access);
            return self.concatenate(&[low, high]);
        }
        let part = self.part_type(ty);
        let mut register = self.undef(part);
        for (offset, piece) in self.integer_pieces(ty.bytes(), access) {
            let bits = self.load_at(piece, address, offset.into(), access);
            let lanes = part.bits() / piece.bits();
            let cast = self.bitcast(register, piece.by(lanes));
            register = self.insert(cast, bits, offset / piece.bytes());
        }
        let register = self.bitcast(register, part);
        self.assemble(ty, &[register])
    }

    fn store_short_vector(&mut self, value: Value, address: Value, access: Access) {
        let ty = self.ty(value);
        if let Some(half) = self.full_half(ty) {
            let low = self.slice(value, 0, half.lanes());
            let high = self.slice(value, half.lanes(), ty.lanes() - half.lanes());
            self.store_at(low, address, 0, access);
            self.store_at(high, address, half.bytes().into(), access);
            return;
        }
        let register = self.carrier(value);
        for (offset, piece) in self.integer_pieces(ty.bytes(), access) {
            let cast = self.bitcast(register, piece.by(self.ty(register).bits() / piece.bits()));
            let bits = self.extract(cast, offset / piece.bytes());
            self.store_at(bits, address, offset.into(), access);
        }
    }
}
