//! Cuts a slot into pieces, and converts between them and the values that are loaded and stored.

use smallvec::SmallVec;

use super::survey::Bytes;
use crate::ir::{Cursor, Op, Type, Value};

/// A value's type, and where it lies in a slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    pub offset: u64,
    pub ty: Type,
}

impl Piece {
    pub fn size(self) -> u64 {
        self.ty.bytes().into()
    }

    pub fn end(self) -> u64 {
        self.offset + self.size()
    }

    /// Whether it can be taken apart, or read as another type, as a plain integer.
    pub fn is_bits(self) -> bool {
        let ty = self.ty;
        let is_whole = matches!(ty.bits(), 8 | 16 | 32 | 64) || ty == Type::I128;
        !ty.is_vector() && is_whole && ty.address_space().is_none_or(|space| space == 0)
    }

    /// Whether it is a vector that can be read as any other of its size.
    pub fn is_lanes(self) -> bool {
        self.ty.is_vector() && !self.ty.is_pointer() && matches!(self.ty.lane_bits(), 8 | 16 | 32 | 64)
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

/// Appends disjoint pieces, in order, such that an access is made of whole ones, lies within one, or touches none.
/// None touches the bytes that must stay in memory. Says whether every access has its pieces.
pub(super) fn cut(accesses: &[Piece], in_memory: &Bytes, pieces: &mut Vec<Piece>) -> bool {
    let mut sorted = SmallVec::<[Piece; 8]>::from_slice(accesses);
    sorted.sort_unstable();
    sorted.dedup();
    let mut is_complete = true;
    let mut rest = &sorted[..];
    while let Some(&first) = rest.first() {
        let mut end = first.end();
        let mut count = 0;
        while let Some(access) = rest.get(count).filter(|access| count == 0 || access.offset < end) {
            end = end.max(access.end());
            count += 1;
        }
        let group;
        (group, rest) = rest.split_at(count);
        is_complete &= !in_memory.meets(first.offset..end) && cut_group(group, end, pieces);
    }
    is_complete
}

/// The same for accesses that overlap each other, and reach up to `end`.
fn cut_group(group: &[Piece], end: u64, pieces: &mut Vec<Piece>) -> bool {
    let start = group[0].offset;
    let mut spanning = group.iter().copied().filter(|access| access.offset == start && access.end() == end);
    let is_plain = |access: &Piece| access.is_bits() || !access.ty.is_pointer() && access.ty.lane_bits() >= 8;
    let is_alike =
        |access: &Piece| access.offset == start && access.ty.bits() == group[0].ty.bits() && is_plain(access);
    if group.len() == 1 || group.iter().all(is_alike) {
        // An address must stay one, so that it can be followed.
        pieces.push(spanning.find(|access| access.ty.is_pointer()).unwrap_or(group[0]));
        return true;
    }
    if group.iter().all(|access| access.is_bits()) {
        // The small members of a union must not tear an address or a float apart.
        if let Some(whole) = spanning.find(|access| !access.ty.is_int()) {
            pieces.push(whole);
            return true;
        }
        let mut cuts: Vec<u64> = group.iter().flat_map(|access| [access.offset, access.end()]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        for pair in cuts.windows(2) {
            match pair[1] - pair[0] {
                bytes @ ..8 => pieces.push(Piece { offset: pair[0], ty: Type::int(8 * bytes as u32) }),
                _ => pieces.extend(integers(pair[0], pair[1])),
            }
        }
        return true;
    }
    // A vector stays whole, if each scalar that is accessed in it can be a lane.
    let Some(vector) = spanning.find(|access| access.is_lanes()) else { return false };
    let fits = |access: &Piece| match access.size() {
        size if size == vector.size() => access.is_bits() || access.is_lanes(),
        size => {
            access.is_bits()
                && size <= 8
                && (access.offset - start).is_multiple_of(size)
                && vector.size().is_multiple_of(size)
        }
    };
    let is_whole = group.iter().all(fits);
    pieces.extend(is_whole.then_some(vector));
    is_whole
}

/// The same bits as another type.
pub(super) fn reinterpret(cursor: &mut Cursor, mut value: Value, ty: Type) -> Value {
    if cursor.ty(value) == ty {
        return value;
    }
    let inst = &cursor.function[value];
    match inst.op {
        Op::Undef => return cursor.function.leaf(Op::Undef, ty),
        // A copy may have taken an address for an integer on its way here.
        Op::PtrToInt | Op::IntToPtr | Op::Bitcast if cursor.ty(inst.args[0]) == ty => return inst.args[0],
        _ => {}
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

/// A vector as one whose lanes are like `part`, and the number of that part's lane.
fn as_lanes(cursor: &mut Cursor, vector: Value, whole: Piece, part: Piece) -> (Value, Value) {
    let lane = if part.ty.is_pointer() { Type::I64 } else { part.ty };
    let lanes = reinterpret(cursor, vector, lane.by((whole.size() / part.size()) as u32));
    (lanes, cursor.constant(Type::I64, (part.offset - whole.offset) / part.size()))
}

/// What `value`, which lies at `whole`, has at `part`.
pub(super) fn extract(cursor: &mut Cursor, value: Value, whole: Piece, part: Piece, big_endian: bool) -> Value {
    if part.size() == whole.size() || cursor.function[value].op == Op::Undef {
        return reinterpret(cursor, value, part.ty);
    }
    let bits = if whole.ty.is_vector() {
        let (lanes, lane) = as_lanes(cursor, value, whole, part);
        cursor.op(Op::ExtractLane, cursor.ty(lanes).lane(), &[lanes, lane])
    } else {
        let mut bits = reinterpret(cursor, value, whole.ty.as_int());
        let shift = part.shift_in(whole, big_endian);
        if shift > 0 {
            bits = cursor.binary_const(Op::LShr, bits, shift);
        }
        cursor.op(Op::Trunc, part.ty.as_int(), &[bits])
    };
    reinterpret(cursor, bits, part.ty)
}

/// The value of `wanted`, if it lies within one of some adjacent parts or is made of whole ones.
pub(super) fn regroup(cursor: &mut Cursor, parts: &[(Piece, Value)], wanted: Piece, big_endian: bool) -> Option<Value> {
    let first = parts.iter().position(|(part, _)| part.end() > wanted.offset)?;
    let last = parts.iter().rposition(|(part, _)| part.offset < wanted.end())?;
    if first == last {
        return Some(extract(cursor, parts[first].1, parts[first].0, wanted, big_endian));
    }
    if parts[first].0.offset != wanted.offset || parts[last].0.end() != wanted.end() {
        return None;
    }
    let mut bits = None;
    for &(part, value) in &parts[first..=last] {
        // Zeros do for bytes that were never written.
        if cursor.function[value].op != Op::Undef {
            bits = Some(gather(cursor, bits, wanted, value, part, big_endian));
        }
    }
    let bits = bits.unwrap_or_else(|| cursor.function.leaf(Op::Undef, wanted.ty));
    Some(reinterpret(cursor, bits, wanted.ty))
}

/// Adds the value of `part` to what has been `gathered` of `whole` so far, which is an integer with zeros there.
fn gather(
    cursor: &mut Cursor,
    gathered: Option<Value>,
    whole: Piece,
    value: Value,
    part: Piece,
    big_endian: bool,
) -> Value {
    let narrow = reinterpret(cursor, value, part.ty.as_int());
    let mut bits = cursor.op(Op::ZExt, whole.ty.as_int(), &[narrow]);
    let shift = part.shift_in(whole, big_endian);
    if shift > 0 {
        bits = cursor.binary_const(Op::Shl, bits, shift);
    }
    gathered.map_or(bits, |gathered| cursor.binary(Op::Or, gathered, bits))
}

/// The value `old` of `whole`, once `value` has been stored at `part`.
pub(super) fn overwrite(
    cursor: &mut Cursor,
    old: Value,
    whole: Piece,
    value: Value,
    part: Piece,
    big_endian: bool,
) -> Value {
    let new = if whole.ty.is_vector() {
        let (lanes, lane) = as_lanes(cursor, old, whole, part);
        let scalar = reinterpret(cursor, value, cursor.ty(lanes).lane());
        cursor.op(Op::InsertLane, cursor.ty(lanes), &[lanes, scalar, lane])
    } else {
        debug_assert!(whole.size() <= 8, "only an address or a float is kept whole");
        let mask = part.ty.as_int().lane_mask() << part.shift_in(whole, big_endian);
        let kept = (cursor.function[old].op != Op::Undef).then(|| {
            let bits = reinterpret(cursor, old, whole.ty.as_int());
            cursor.binary_const(Op::And, bits, !mask)
        });
        gather(cursor, kept, whole, value, part, big_endian)
    };
    reinterpret(cursor, new, whole.ty)
}
