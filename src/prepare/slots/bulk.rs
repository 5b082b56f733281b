//! Turns the copies and fills of private slots into loads and stores of their fields.
//!
//! A slot's fields are what is accessed in it, or in a slot that it is copied to or from. Short gaps between them are
//! moved as integers. A long gap stays a copy, so that only its bytes stay in memory. This merely prepares: whatever
//! is made of a copy here, the promotion goes by the accesses that it then finds.

use std::ops::Range;

use super::pieces::{self, Piece};
use super::survey::{Bytes, Survey};
use crate::ir::hash::Map;
use crate::ir::{Access, Arena, Bulk, Cursor, Function, Op, SlotId, Type, Value};

/// Longer gaps are better done by wide moves than through registers.
const MAX_GAP: u64 = 32;
/// A copy of more fields than this would only be spilled again.
const MAX_FIELDS: usize = 24;
/// How often the fields are handed along all copies, forwards and then backwards.
const SWEEPS: usize = 2;
const WORD: u64 = 8;

/// A part of a copy or fill, from its start.
enum Part {
    Scalar(Piece),
    Bytes(Range<u64>),
}

/// The fields of a private slot, and its bytes that must stay in memory.
#[derive(Default)]
struct Shape {
    /// Sorted. They may overlap.
    fields: Vec<Piece>,
    indexed: Bytes,
}

impl Shape {
    /// Some fields that lie wholly in `length` bytes from `start`, and their offsets from there. It gives more than
    /// `MAX_FIELDS` only if there are more.
    fn within(&self, start: u64, length: u64) -> impl Iterator<Item = Piece> {
        let later = &self.fields[self.fields.partition_point(|field| field.offset < start)..];
        let starting = later.iter().take(4 * MAX_FIELDS).take_while(move |field| field.offset < start + length);
        let inside = starting.filter(move |field| field.end() <= start + length);
        inside.map(move |field| Piece { offset: field.offset - start, ty: field.ty })
    }
}

/// The private slots at the two ends of a copy, with the offsets.
fn sides(function: &Function, survey: &Survey, copy: Value) -> [Option<(SlotId, u64)>; 2] {
    [0, 1].map(|index| survey.place(function[copy].args[index]).filter(|&(slot, _)| survey.slots[slot].is_private()))
}

fn length(function: &Function, copy: Value) -> u64 {
    function.as_const(function[copy].args[2]).expect("the survey lists copies of a constant length")
}

/// Says whether there was anything to expand.
pub(super) fn expand(function: &mut Function, survey: &Survey) -> bool {
    if survey.copies.iter().all(|&copy| sides(function, survey, copy) == [None; 2]) {
        return false;
    }
    let shapes = shapes(function, survey);
    let planned = survey.copies.iter().filter_map(|&copy| Some((copy, plan(function, survey, &shapes, copy)?)));
    let plans: Map<Value, Vec<Part>> = planned.collect();
    let is_planned = |function: &Function, value: Value| {
        matches!(function[value].op, Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_)) && plans.contains_key(&value)
    };
    if plans.is_empty() {
        return false;
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if is_planned(cursor.function, value) {
                emit(&mut cursor, value, &plans[&value])
            } else {
                cursor.keep(value)
            }
        }
    }
    true
}

fn shapes(function: &Function, survey: &Survey) -> Arena<SlotId, Shape> {
    let mut shapes: Arena<SlotId, Shape> = survey.slots.keys().map(|_| Shape::default()).collect();
    for (slot, usage) in survey.slots.iter().filter(|(_, usage)| usage.is_private() && !usage.copied.is_empty()) {
        let indexed = Bytes::new(&usage.indexed);
        let is_field =
            |access: &Piece| (access.is_bits() || access.is_lanes()) && !indexed.meets(access.offset..access.end());
        let mut fields: Vec<Piece> = usage.accesses.iter().copied().filter(is_field).collect();
        fields.sort_unstable();
        fields.dedup();
        shapes[slot] = Shape { fields, indexed };
    }
    let both_ways = survey.copies.iter().chain(survey.copies.iter().rev());
    for &copy in both_ways.cycle().take(2 * SWEEPS * survey.copies.len()) {
        let [Some(to), Some(from)] = sides(function, survey, copy) else { continue };
        for ((giver, given_at), (taker, taken_at)) in [(from, to), (to, from)] {
            let given: Vec<Piece> = shapes[giver].within(given_at, length(function, copy)).collect();
            let shape = &mut shapes[taker];
            for field in given.into_iter().map(|field| Piece { offset: field.offset + taken_at, ..field }) {
                if shape.fields.len() < 4 * MAX_FIELDS
                    && !shape.indexed.meets(field.offset..field.end())
                    && let Err(at) = shape.fields.binary_search(&field)
                {
                    shape.fields.insert(at, field);
                }
            }
        }
    }
    shapes
}

/// The parts in which to do a copy or fill, unless it had better stay as it is.
fn plan(function: &Function, survey: &Survey, shapes: &Arena<SlotId, Shape>, copy: Value) -> Option<Vec<Part>> {
    let length = length(function, copy);
    let [to, from] = sides(function, survey, copy);
    // Nothing can tell whether bytes were copied that are undefined, or never read.
    let is_unseen = to.is_some_and(|(slot, _)| !survey.slots[slot].is_read);
    if is_unseen || from.is_some_and(|(slot, _)| !survey.slots[slot].is_written) || length == 0 {
        return Some(Vec::new());
    }
    let private = || to.into_iter().chain(from);
    let (_, phase) = private().next()?;
    let wanted: Vec<Piece> = private().flat_map(|(slot, start)| shapes[slot].within(start, length)).collect();
    let mut fields = Vec::new();
    pieces::cut(&wanted, &Bytes::default(), &mut fields);

    let mut parts = Vec::new();
    // The fields since the last long gap, and the end of that.
    let mut run = Vec::new();
    let mut run_start = 0;
    let mut done = 0;
    for field in fields.into_iter().map(Some).chain([None]) {
        let gap = done..field.map_or(length, |field| field.offset);
        let stays = |(slot, start): (SlotId, u64)| shapes[slot].indexed.meets(start + gap.start..start + gap.end);
        if !gap.is_empty() && (gap.end - gap.start > MAX_GAP || private().all(stays)) {
            tile(&run, run_start..gap.start, phase, &mut parts);
            run.clear();
            run_start = gap.end;
            parts.push(Part::Bytes(gap));
        }
        run.extend(field);
        done = field.map_or(length, Piece::end);
    }
    tile(&run, run_start..length, phase, &mut parts);
    let scalars = parts.iter().filter(|part| matches!(part, Part::Scalar(_))).count();
    // The two ends of a move may overlap, and then all of it must be read first.
    let is_unsafe = matches!(function[copy].op, Op::MemMove(_)) && scalars < parts.len();
    ((1..=MAX_FIELDS).contains(&scalars) && !is_unsafe).then_some(parts)
}

/// Covers some bytes with the fields that lie there and with integers. The copy starts at the offset `phase` of a slot.
fn tile(mut fields: &[Piece], bytes: Range<u64>, phase: u64, parts: &mut Vec<Part>) {
    let mut start = bytes.start;
    while start < bytes.end {
        let mut end = bytes.end.min((phase + start + 1).next_multiple_of(WORD) - phase);
        let (inside, later) = fields.split_at(fields.iter().take_while(|field| field.offset < end).count());
        fields = later;
        end = inside.last().map_or(end, |last| end.max(last.end()));
        let mut word = Vec::new();
        let mut done = start;
        for &field in inside {
            word.extend(pieces::integers(done, field.offset).chain([field]));
            done = field.end();
        }
        word.extend(pieces::integers(done, end));
        // A tag and the padding after it are moved as one word, and taken apart in registers.
        let is_ragged = word.len() > 2 || word.iter().any(|piece| !piece.is_bits() && !piece.is_lanes());
        if is_ragged && inside.iter().all(|field| field.size() < WORD) {
            word = pieces::integers(start, end).collect();
        }
        parts.extend(word.into_iter().map(Part::Scalar));
        start = end;
    }
}

fn emit(cursor: &mut Cursor, value: Value, parts: &[Part]) {
    let inst = cursor.function[value].clone();
    let (Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk)) = inst.op else { return };
    let is_fill = matches!(inst.op, Op::MemSet(_));
    let access = |align_log2: u8, offset: u64| Access::aligned(1 << align_log2).at_offset(offset);
    // All scalars are read before any is written, so the two sides may overlap.
    let mut values = Vec::new();
    for part in parts {
        match *part {
            Part::Scalar(piece) if is_fill => values.push((piece, repeat_byte(cursor, inst.args[1], piece.ty))),
            Part::Scalar(piece) => {
                let address = cursor.offset(inst.args[1], piece.offset as i64);
                values.push((piece, cursor.load(piece.ty, address, access(bulk.from_align_log2, piece.offset))));
            }
            Part::Bytes(Range { start, end }) => {
                let rest = Bulk {
                    to_align_log2: access(bulk.to_align_log2, start).align_log2,
                    from_align_log2: access(bulk.from_align_log2, start).align_log2,
                    ..bulk
                };
                let to = cursor.offset(inst.args[0], start as i64);
                let source = if is_fill { inst.args[1] } else { cursor.offset(inst.args[1], start as i64) };
                let length = cursor.constant(Type::I64, end - start);
                cursor.op(
                    if is_fill { Op::MemSet(rest) } else { Op::MemCopy(rest) },
                    Type::VOID,
                    &[to, source, length],
                );
            }
        }
    }
    for (piece, value) in values {
        let address = cursor.offset(inst.args[0], piece.offset as i64);
        cursor.store(address, value, access(bulk.to_align_log2, piece.offset));
    }
}

fn repeat_byte(cursor: &mut Cursor, byte: Value, ty: Type) -> Value {
    if let Some(byte) = cursor.function.as_const(byte) {
        let length = ty.lanes() * ty.lane().bytes();
        return cursor.function.constant_from_bytes(ty, &vec![byte as u8; length as usize]);
    }
    let bits = if ty.is_vector() || ty.bits() > 64 {
        cursor.op(Op::Splat, Type::I8.by(ty.bytes()), &[byte])
    } else {
        let wide = cursor.resize(Op::ZExt, byte, ty.as_int());
        cursor.binary_const(Op::Mul, wide, u64::MAX / 0xff)
    };
    pieces::reinterpret(cursor, bits, ty)
}
