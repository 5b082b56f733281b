//! Lays out a function's stack slots, so that those which are never live together share bytes.
//!
//! A slot is live on every path from a `LifetimeStart` up to a `LifetimeEnd`, or everywhere if it has no start. With the
//! instructions numbered in a row, that is a list of ranges. Each slot, the largest first, then takes the lowest offset
//! that no slot with an overlapping list has.

use std::cmp::Reverse;
use std::ops::Range;

use fxhash::FxHashMap;

use super::Body;
use crate::ir::{Arena, Attributes, Block, Exposure, Function, Op, SlotId, sort_by_key};
use crate::{Context, Error, Result};

/// Blocks visited and ranges compared, for each instruction of the function. Slots that are left over share nothing.
const STEPS_PER_INSTRUCTION: usize = 32;
const LEAST_STEPS: usize = 1 << 14;
/// Shifting so many ranges to make room for another counts as a step.
const SHIFTS_PER_STEP: usize = 64;

/// An area of the frame that holds all the slots.
pub(crate) struct PackedSlots {
    /// From the area's lowest address; `None` for a slot that no instruction names.
    pub offsets: Arena<SlotId, Option<u64>>,
    pub size: u64,
    pub align_log2: u8,
}

/// Where each slot that an instruction names lies in the frame, counted from the bottom.
pub(crate) struct PlacedSlots {
    pub offsets: Arena<SlotId, Option<u32>>,
    pub end: u32,
    /// The most that any of them asks for.
    pub align: u64,
}

impl Body {
    /// Places the slots above the outgoing arguments and the spills: under a stack protector the most exposed last, and
    /// otherwise the largest.
    pub fn place_slots(&self, function: &Function, cx: &Context) -> Result<PlacedSlots> {
        const MAX_FRAME_BYTES: u64 = 1 << 30;
        let mut end = u64::from(self.outgoing_bytes) + u64::from(self.spill_bytes);
        let mut align = 1;
        let mut order: Vec<_> = self.slots.keys().filter(|&slot| self.slots[slot].used).collect();
        let exposure = |slot| match function.slots.get(slot) {
            Some(slot) if function.attributes.contains(Attributes::STACK_PROTECTOR) => slot.exposure,
            _ => Exposure::None,
        };
        sort_by_key(&mut order, |&slot| (exposure(slot), self.slots[slot].size));
        let mut offsets = Arena::filled(self.slots.len(), None);
        let shared = share_slots(function, cx);
        order.retain(|&slot| shared.as_ref().is_none_or(|shared| shared.offsets.get(slot).is_none_or(Option::is_none)));
        for slot in order {
            let slot_align = 1 << self.slots[slot].align_log2.min(30);
            end = end.next_multiple_of(slot_align);
            offsets[slot] = Some(end as u32);
            end = end.saturating_add(self.slots[slot].size.max(1)).min(MAX_FRAME_BYTES);
            align = align.max(slot_align);
        }
        if let Some(shared) = shared {
            align = align.max(1 << shared.align_log2.min(30));
            let start = end.next_multiple_of(1 << shared.align_log2.min(30));
            for (slot, offset) in shared.offsets.iter().filter_map(|(slot, &offset)| Some((slot, offset?))) {
                offsets[slot] = Some(start.wrapping_add(offset) as u32);
            }
            end = start.saturating_add(shared.size);
        }
        if end >= MAX_FRAME_BYTES {
            return Err(Error::limit(format!("the stack frame is over the limit of {MAX_FRAME_BYTES} bytes")));
        }
        Ok(PlacedSlots { offsets, end: end as u32, align })
    }
}

/// The IR's slots in one area, if sharing by lifetime is likely to save more than the order by size does.
fn share_slots(function: &Function, cx: &Context) -> Option<PackedSlots> {
    const LEAST_BYTES: u64 = 256;
    let slots = &function.slots.items;
    let is_large =
        slots.len() > 1 && slots.iter().fold(0u64, |total, slot| total.saturating_add(slot.size)) > LEAST_BYTES;
    let is_plain = !function.attributes.intersects(Attributes::STACK_PROTECTOR | Attributes::GC)
        && slots.iter().all(|slot| slot.align_log2 <= 4);
    (cx.options.optimize() && is_large && is_plain).then(|| pack_slots(function, cx))
}

/// Sorted and disjoint.
type Ranges = Vec<Range<u32>>;

pub(crate) fn pack_slots(function: &Function, cx: &Context) -> PackedSlots {
    let mut packed = PackedSlots { offsets: Arena::filled(function.slots.len(), None), size: 0, align_log2: 0 };
    if function.slots.is_empty() {
        return packed;
    }
    let uses = function.use_counts();
    let named = function.insts.iter().filter_map(|(value, inst)| match inst.op {
        Op::Slot(slot) if uses[value] > 0 => Some(slot),
        _ => None,
    });
    let mut slots: Vec<SlotId> = named.collect();
    sort_by_key(&mut slots, |&slot| {
        (Reverse(function.slots[slot].align_log2), Reverse(function.slots[slot].size), slot)
    });
    slots.dedup();
    let mut lifetimes = Lifetimes::new(function, slots.len() > 1 && !function.calls_returns_twice());
    // By offset. Slots that have the very same bytes are one entry, so a long row of temporaries stays cheap.
    let mut placed: Vec<(Range<u64>, Ranges)> = Vec::new();
    let mut alone = Vec::new();
    for slot in slots {
        let Some(ranges) = lifetimes.of(slot) else {
            alone.push(slot);
            continue;
        };
        let size = function.slots[slot].size.max(1);
        let align_log2 = function.slots[slot].align_log2;
        let mut offset = 0u64;
        for (bytes, other) in &placed {
            if bytes.start >= offset.saturating_add(size) {
                break;
            }
            lifetimes.steps = lifetimes.steps.saturating_sub(ranges.len());
            if bytes.end > offset && overlap(&ranges, other) {
                offset = aligned(bytes.end, align_log2);
            }
        }
        let at = placed.partition_point(|(bytes, _)| bytes.start <= offset);
        let bytes = offset..offset.saturating_add(size);
        let mut neighbours = placed[..at].iter_mut().rev().take_while(|(other, _)| other.start == offset);
        match neighbours.find(|(other, _)| *other == bytes) {
            Some((_, shared)) => {
                for range in ranges {
                    let at = place_of(&range, shared);
                    lifetimes.steps = lifetimes.steps.saturating_sub((shared.len() - at) / SHIFTS_PER_STEP);
                    shared.insert(at, range);
                }
            }
            None => placed.insert(at, (bytes, ranges)),
        }
        packed.put(function, slot, offset);
    }
    if lifetimes.steps == 0 {
        cx.note_spent("sharing stack slots");
    }
    for slot in alone {
        packed.put(function, slot, aligned(packed.size, function.slots[slot].align_log2));
    }
    packed
}

fn aligned(offset: u64, align_log2: u8) -> u64 {
    offset.checked_next_multiple_of(1 << align_log2).unwrap_or(u64::MAX)
}

impl PackedSlots {
    fn put(&mut self, function: &Function, slot: SlotId, offset: u64) {
        self.offsets[slot] = Some(offset);
        self.size = self.size.max(offset.saturating_add(function.slots[slot].size.max(1)));
        self.align_log2 = self.align_log2.max(function.slots[slot].align_log2);
    }
}

/// The place of the first of the sorted ranges that ends after the start of this one.
fn place_of(range: &Range<u32>, ranges: &[Range<u32>]) -> usize {
    ranges.partition_point(|other| other.end <= range.start)
}

fn overlap(few: &[Range<u32>], many: &[Range<u32>]) -> bool {
    few.iter().any(|range| many.get(place_of(range, many)).is_some_and(|other| other.start < range.end))
}

struct Lifetimes<'f> {
    function: &'f Function,
    /// The numbers of each block's instructions.
    spans: Arena<Block, Range<u32>>,
    /// Each slot's markers in order: where, and whether it is a start.
    markers: FxHashMap<SlotId, Vec<(Block, u32, bool)>>,
    /// The latest slot that was live on entry to each block.
    entered: Arena<Block, Option<SlotId>>,
    steps: usize,
}

impl<'f> Lifetimes<'f> {
    fn new(function: &'f Function, shares: bool) -> Self {
        let (mut spans, mut markers, mut next) = (Arena::default(), FxHashMap::<_, Vec<_>>::default(), 0);
        for (block, data) in function.blocks.iter().filter(|_| shares) {
            for (position, &value) in (next..).zip(&data.insts) {
                if let op @ (Op::LifetimeStart(slot) | Op::LifetimeEnd(slot)) = function[value].op {
                    markers.entry(slot).or_default().push((block, position, op == Op::LifetimeStart(slot)));
                }
            }
            spans.push(next..next + data.insts.len() as u32);
            next += data.insts.len() as u32;
        }
        let steps = LEAST_STEPS + STEPS_PER_INSTRUCTION * next as usize;
        Lifetimes { function, entered: Arena::filled(spans.len(), None), spans, markers, steps }
    }

    /// `None` for a slot that must be taken as always live.
    fn of(&mut self, slot: SlotId) -> Option<Ranges> {
        let markers = self.markers.get(&slot)?;
        let mut work: Vec<(Block, u32)> =
            markers.iter().filter(|marker| marker.2).map(|marker| (marker.0, marker.1 + 1)).collect();
        let mut ranges = Ranges::new();
        while let Some((block, from)) = work.pop() {
            self.steps = self.steps.saturating_sub(1 + self.function.blocks[block].edges.len());
            if self.steps == 0 {
                return None;
            }
            // A later start goes on by itself.
            let next =
                markers.get(markers.partition_point(|marker| marker.1 < from)).filter(|marker| marker.0 == block);
            ranges.push(from..next.map_or(self.spans[block].end, |marker| marker.1 + 1));
            for to in self.function.successors(block).filter(|_| next.is_none()) {
                if self.entered[to].replace(slot) != Some(slot) {
                    work.push((to, self.spans[to].start));
                }
            }
        }
        sort_by_key(&mut ranges, |range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
        Some(ranges).filter(|ranges| !ranges.is_empty())
    }
}
