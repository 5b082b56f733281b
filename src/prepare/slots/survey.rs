//! Finds how each slot is used.

use std::ops::Range;

use super::pieces::Piece;
use crate::analysis::Known;
use crate::ir::{Arena, Cfg, Function, Inst, Op, Promises, SlotId, Value, sort_by_key};

/// How many levels of an index's instructions are looked at to bound it.
const INDEX_DEPTH: u32 = 4;

#[derive(Clone, Default)]
pub(super) struct Usage {
    /// The address is used for more than plain accesses within the slot.
    escapes: bool,
    /// The address is an arm of a select, or an argument of an edge.
    pub is_chosen: bool,
    /// The address is kept in a slot, which may yet be promoted.
    pub is_stored: bool,
    pub is_read: bool,
    pub is_written: bool,
    /// The loads and stores at constant offsets.
    pub accesses: smallvec::SmallVec<[Piece; 1]>,
    /// The bytes that copies and fills of a constant offset and length touch.
    pub copied: Vec<Range<u64>>,
    /// The bytes that accesses of a variable offset or length may touch.
    pub indexed: Vec<Range<u64>>,
}

impl Usage {
    /// Whether all that happens to the slot is listed here.
    pub fn is_private(&self) -> bool {
        !self.escapes && !self.is_chosen
    }

    /// Whether it would be private, if no choice were made between it and another address.
    pub fn is_only_chosen(&self) -> bool {
        !self.escapes && self.is_chosen
    }
}

/// Where a pointer may point: into a slot, at an offset from `least` to `most`.
#[derive(Clone, Copy)]
struct Pointee {
    slot: SlotId,
    least: i32,
    most: i32,
    is_fixed: bool,
}

pub(super) struct Survey {
    pub slots: Arena<SlotId, Usage>,
    /// The copies and fills that touch a slot at a constant offset and length, in reverse post-order.
    pub copies: Vec<Value>,
    pointees: Arena<Value, Option<Pointee>>,
}

impl Survey {
    pub fn new(function: &Function, cfg: &Cfg) -> Survey {
        let start = |inst: &Inst| match inst.op {
            Op::Slot(slot) => Some(Pointee { slot, least: 0, most: 0, is_fixed: true }),
            _ => None,
        };
        let mut survey = Survey {
            slots: Arena::filled(function.slots.len(), Usage::default()),
            copies: Vec::new(),
            pointees: function.insts.items.iter().map(start).collect(),
        };
        for &block in &cfg.order {
            for &value in &function.blocks[block].insts {
                for (index, &arg) in function[value].args.iter().enumerate() {
                    if let Some(pointee) = survey.pointees[arg] {
                        survey.slots[pointee.slot].escapes |= survey.note(function, value, index, pointee).is_none();
                    }
                }
            }
            for &arg in function.blocks[block].edges.iter().flat_map(|edge| &edge.args) {
                if let Some(pointee) = survey.pointees[arg] {
                    survey.slots[pointee.slot].is_chosen = true;
                }
            }
        }
        survey
    }

    /// The slot that a value points into, at whatever offset.
    pub fn slot_of(&self, value: Value) -> Option<SlotId> {
        Some((*self.pointees.get(value)?)?.slot)
    }

    /// The slot that a value points into and the offset, if that is constant.
    pub fn place(&self, value: Value) -> Option<(SlotId, u64)> {
        let pointee = self.pointees.get(value)?.filter(|pointee| pointee.is_fixed)?;
        Some((pointee.slot, pointee.least.try_into().ok()?))
    }

    /// Records that operand `index` of `user` points into a slot, or gives `None` if the address escapes by it.
    fn note(&mut self, function: &Function, user: Value, index: usize, pointee: Pointee) -> Option<()> {
        let inst = &function[user];
        let size = function.slots[pointee.slot].size;
        let fixed = |length: u64| {
            let start = u64::try_from(pointee.least).ok()?;
            Some(start..start.checked_add(length).filter(|&end| end <= size)?)
        };
        // An access outside the slot is undefined, and so the end of the slot bounds any index.
        let reach = |length: u64| match pointee.most {
            i32::MAX => pointee.least.max(0) as u64..u64::MAX,
            most => pointee.least.max(0) as u64..(most.max(0) as u64).saturating_add(length),
        };
        let is_in_slot = inst.args.first().is_some_and(|&address| self.pointees[address].is_some());
        let usage = &mut self.slots[pointee.slot];
        match (inst.op, index) {
            (Op::PtrAdd, 0) => self.pointees[user] = Some(pointee.advanced(function, inst)?),
            (Op::Load(access) | Op::Store(access), 0) if access.is_simple() => {
                let ty = inst.args.get(1).map_or(inst.ty, |&stored| function[stored].ty);
                usage.is_read |= inst.args.len() == 1;
                usage.is_written |= inst.args.len() == 2;
                if !pointee.is_fixed {
                    usage.indexed.push(reach(ty.bytes().into()));
                    return Some(());
                }
                let piece = Piece { offset: fixed(ty.bytes().into())?.start, ty };
                if usage.accesses.last() != Some(&piece) {
                    usage.accesses.push(piece);
                }
            }
            (Op::Store(_), _) => {
                usage.is_stored |= is_in_slot;
                return None;
            }
            (Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk), _) if !bulk.volatile => {
                usage.is_read |= index == 1;
                usage.is_written |= index == 0;
                match function.as_const(inst.args[2]) {
                    Some(length) if pointee.is_fixed => {
                        usage.copied.push(fixed(length)?);
                        if self.copies.last() != Some(&user) {
                            self.copies.push(user);
                        }
                    }
                    length => usage.indexed.push(reach(length.unwrap_or(u64::MAX))),
                }
            }
            (Op::Select, _) => usage.is_chosen = true,
            _ => return None,
        }
        Some(())
    }
}

impl Pointee {
    /// Where a `PtrAdd` of this pointer points. The limits of `i32` stand for no limit.
    fn advanced(self, function: &Function, add: &Inst) -> Option<Pointee> {
        let step = add.args[1];
        if self.is_fixed
            && let Some(bytes) = function.as_signed_const(step)
        {
            let offset = self.least.checked_add(bytes.try_into().ok()?)?;
            return Some(Pointee { least: offset, most: offset, ..self });
        }
        if add.ty.is_vector() {
            return None;
        }
        let bits = Known::of_value(function, step, INDEX_DEPTH);
        let (mut least, most) = match (function.as_signed_const(step), i64::try_from(bits.maybe())) {
            (Some(bytes), _) => (bytes, bytes),
            (None, Ok(most)) => (0, most),
            (None, Err(_)) => (i64::MIN, i64::MAX),
        };
        if add.promises.contains(Promises::NO_UNSIGNED_WRAP | Promises::IN_BOUNDS) {
            least = least.max(0);
        }
        // A huge step may wrap round, and so come out on either side, unless it is promised to stay in the slot.
        let moved = |offset: i32, step: i64| match offset {
            i32::MIN | i32::MAX => None,
            _ => offset.checked_add(step.try_into().ok()?),
        };
        let (least, most) = match (moved(self.least, least), moved(self.most, most)) {
            (Some(least), Some(most)) => (least, most),
            (least, most) if add.promises.contains(Promises::IN_BOUNDS) => {
                (least.unwrap_or(i32::MIN), most.unwrap_or(i32::MAX))
            }
            _ => (i32::MIN, i32::MAX),
        };
        Some(Pointee { least, most, is_fixed: false, ..self })
    }
}

/// A set of a slot's bytes.
#[derive(Default)]
pub(super) struct Bytes(Vec<Range<u64>>);

impl Bytes {
    pub fn new<'a>(ranges: impl IntoIterator<Item = &'a Range<u64>>) -> Bytes {
        let mut ranges: Vec<Range<u64>> = ranges.into_iter().filter(|range| !range.is_empty()).cloned().collect();
        sort_by_key(&mut ranges, |range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Bytes(ranges)
    }

    pub fn meets(&self, range: Range<u64>) -> bool {
        let next = self.0.partition_point(|own| own.end <= range.start);
        self.0.get(next).is_some_and(|own| own.start < range.end)
    }
}
