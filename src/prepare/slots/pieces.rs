//! Cuts a slot into pieces, and converts between them and the values that are loaded and stored.

use smallvec::SmallVec;

use crate::ir::{Cursor, Op, Type, Value};

/// A value's type, and where it lies in a slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    pub offset: u64,
    pub ty: Type,
}

impl Piece {
    pub fn end(self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }

    /// Whether it can be taken apart, or read as another type, as a plain integer.
    pub fn is_bits(self) -> bool {
        let ty = self.ty;
        !ty.is_vector() && matches!(ty.bits(), 8 | 16 | 32 | 64) && ty.address_space().is_none_or(|space| space == 0)
    }

    /// The position of its lowest bit in `whole`.
    fn shift_in(self, whole: Piece, big_endian: bool) -> u64 {
        8 * if big_endian { whole.end() - self.end() } else { self.offset - whole.offset }
    }
}

/// Integers of at most 64 bits that cover `start..end`.
pub(super) fn integers(mut start: u64, end: u64) -> impl Iterator<Item = Piece> {
    std::iter::from_fn(move || {
        let bytes = 1 << (end - start).min(8).checked_ilog2()?;
        start += bytes;
        Some(Piece { offset: start - bytes, ty: Type::int(8 * bytes as u32) })
    })
}

/// Appends disjoint pieces, in order, such that each access is made of whole ones. Appends none if that cannot be done.
pub(super) fn cut(accesses: &[Piece], pieces: &mut Vec<Piece>) -> bool {
    let mut sorted = SmallVec::<[Piece; 8]>::from_slice(accesses);
    sorted.sort_unstable();
    sorted.dedup();
    let before = pieces.len();
    let mut rest = &sorted[..];
    while let Some(&first) = rest.first() {
        let mut end = first.end();
        let overlaps = |access: &&Piece| {
            let overlaps = access.offset < end;
            end = end.max(access.end());
            overlaps
        };
        let (group, after) = rest.split_at(rest.iter().take_while(overlaps).count());
        rest = after;
        let same_place =
            group.iter().all(|access| (access.offset, access.ty.bits()) == (first.offset, first.ty.bits()));
        let is_plain = |access: &Piece| access.is_bits() || !access.ty.is_pointer() && access.ty.lane_bits() >= 8;
        if group.len() == 1 || same_place && group.iter().all(is_plain) {
            pieces.push(first);
        } else if group.iter().all(|access| access.is_bits()) {
            let mut cuts: Vec<u64> = group.iter().flat_map(|access| [access.offset, access.end()]).collect();
            cuts.sort_unstable();
            pieces.extend(cuts.windows(2).flat_map(|pair| integers(pair[0], pair[1])));
        } else {
            pieces.truncate(before);
            return false;
        }
    }
    true
}

/// The same bits as another type.
pub(super) fn reinterpret(cursor: &mut Cursor, mut value: Value, ty: Type) -> Value {
    if cursor.ty(value) == ty {
        return value;
    }
    if cursor.ty(value).is_pointer() {
        value = cursor.op(Op::PtrToInt, Type::I64, &[value]);
    }
    let plain = if ty.is_pointer() { Type::I64 } else { ty };
    if cursor.ty(value) != plain {
        value = cursor.op(Op::Bitcast, plain, &[value]);
    }
    if ty.is_pointer() { cursor.op(Op::IntToPtr, ty, &[value]) } else { value }
}

/// What storing `value` at `whole` leaves in `piece`.
pub(super) fn extract(cursor: &mut Cursor, value: Value, whole: Piece, piece: Piece, big_endian: bool) -> Value {
    if piece.ty.bytes() == whole.ty.bytes() {
        return reinterpret(cursor, value, piece.ty);
    }
    let mut bits = reinterpret(cursor, value, whole.ty.as_int());
    let shift = piece.shift_in(whole, big_endian);
    if shift > 0 {
        bits = cursor.binary_const(Op::LShr, bits, shift);
    }
    cursor.op(Op::Trunc, piece.ty, &[bits])
}

/// Adds the value of `piece` to what a load from `whole` has `gathered` so far.
pub(super) fn insert(
    cursor: &mut Cursor,
    gathered: Option<Value>,
    whole: Piece,
    value: Value,
    piece: Piece,
    big_endian: bool,
) -> Value {
    if piece.ty.bytes() == whole.ty.bytes() {
        return value;
    }
    let mut bits = cursor.op(Op::ZExt, whole.ty.as_int(), &[value]);
    let shift = piece.shift_in(whole, big_endian);
    if shift > 0 {
        bits = cursor.binary_const(Op::Shl, bits, shift);
    }
    gathered.map_or(bits, |gathered| cursor.binary(Op::Or, gathered, bits))
}
