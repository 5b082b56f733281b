//! Turns short copies and fills of slots that could otherwise be promoted into loads and stores of their fields.

use super::pieces::{self, Piece};
use super::survey::{Survey, Usage};
use crate::ir::{Access, Arena, Cursor, Function, Op, SlotId, Type, Value};

/// Longer ones are better done by wide moves than through registers.
const MAX_BYTES: u64 = 64;
/// A slot with more fields than this would only be spilled again.
const MAX_FIELDS: usize = 16;

/// The fields of a slot whose copies and fills should be expanded.
fn fields(usage: &Usage) -> Option<Vec<Piece>> {
    let mut fields = Vec::new();
    let short = usage.is_private() && !usage.bulk.is_empty() && usage.bulk.iter().all(|&length| length <= MAX_BYTES);
    (short && pieces::cut(&usage.accesses, &mut fields) && fields.len() <= MAX_FIELDS).then_some(fields)
}

/// Says whether there was anything to expand.
pub(super) fn expand(function: &mut Function, survey: &Survey) -> bool {
    let fields: Arena<SlotId, Option<Vec<Piece>>> = survey.slots.items.iter().map(fields).collect();
    if fields.items.iter().all(Option::is_none) {
        return false;
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let layout = layout(function, survey, &fields, value);
            let origin = function[value].origin;
            let mut cursor = Cursor::new(function, block, origin);
            match layout {
                Some(layout) => emit(&mut cursor, value, &layout),
                None => cursor.keep(value),
            }
        }
    }
    true
}

/// The pieces in which to do a copy or fill, from its start.
fn layout(
    function: &Function,
    survey: &Survey,
    fields: &Arena<SlotId, Option<Vec<Piece>>>,
    value: Value,
) -> Option<Vec<Piece>> {
    let inst = &function[value];
    if !matches!(inst.op, Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_)) {
        return None;
    }
    let length = function.as_const(inst.args[2])?;
    let sides = inst.args[..2].iter().filter_map(|&address| survey.place(address));
    let mut sides = sides.filter_map(|(slot, start)| Some((fields[slot].as_ref()?, start))).peekable();
    sides.peek()?;
    let mut wanted = Vec::new();
    for (fields, start) in sides {
        let inside = fields.iter().filter(|field| field.offset >= start && field.end() <= start + length);
        let copyable = inside.filter(|field| field.is_bits() || field.ty.is_vector() && field.ty.lane_bits() >= 8);
        wanted.extend(copyable.map(|field| Piece { offset: field.offset - start, ty: field.ty }));
    }
    let mut known = Vec::new();
    pieces::cut(&wanted, &mut known);
    let mut layout = Vec::new();
    let mut done = 0;
    for field in known {
        layout.extend(pieces::integers(done, field.offset).chain([field]));
        done = field.end();
    }
    layout.extend(pieces::integers(done, length));
    Some(layout)
}

fn emit(cursor: &mut Cursor, value: Value, layout: &[Piece]) {
    let inst = cursor.function[value].clone();
    let (Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk)) = inst.op else { return };
    let access = |align_log2: u8, piece: &Piece| Access::aligned(1 << align_log2).at_offset(piece.offset);
    // Everything is read before anything is written, so the two sides may overlap.
    let read = |piece: &Piece| match inst.op {
        Op::MemSet(_) => repeat_byte(cursor, inst.args[1], piece.ty),
        _ => {
            let address = cursor.offset(inst.args[1], piece.offset as i64);
            cursor.load(piece.ty, address, access(bulk.from_align_log2, piece))
        }
    };
    let values: Vec<Value> = layout.iter().map(read).collect();
    for (piece, value) in layout.iter().zip(values) {
        let address = cursor.offset(inst.args[0], piece.offset as i64);
        cursor.store(address, value, access(bulk.to_align_log2, piece));
    }
}

fn repeat_byte(cursor: &mut Cursor, byte: Value, ty: Type) -> Value {
    if let Some(byte) = cursor.function.as_const(byte) {
        let length = ty.lanes() * ty.lane().bytes();
        return cursor.function.constant_from_bytes(ty, &vec![byte as u8; length as usize]);
    }
    let bits = if ty.is_vector() {
        cursor.op(Op::Splat, Type::I8.by(ty.bytes()), &[byte])
    } else {
        let wide = cursor.resize(Op::ZExt, byte, ty.as_int());
        cursor.binary_const(Op::Mul, wide, u64::MAX / 0xff)
    };
    pieces::reinterpret(cursor, bits, ty)
}
