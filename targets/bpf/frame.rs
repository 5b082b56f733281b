//! The stack frame: at most 512 bytes below `r10`, with no prologue.
//!
//! ```text
//! r10 ->  +-----------+
//!         | variables |  shared by their lifetimes
//!         +-----------+
//!         | spills    |  eight bytes each, shared by liveness
//!         +-----------+
//! ```
//! The limit holds for a whole chain of calls, so every frame is made as small as it can be.

use std::fmt::Write;

use super::insn::{LDX, SLOT};
use super::program::{Line, Link, Program};
use crate::ir::{Function, SlotId};
use crate::machine::{PackedSlots, pack_slots};
use crate::{Context, Error, Result};

const MOST_BYTES: u64 = 512;
/// The allocator's spill slots that can be shared out again.
type SpillSet = u128;

pub(super) struct Frame {
    slots: PackedSlots,
    spills: u64,
}

impl Frame {
    pub fn new(function: &Function, cx: &Context) -> Result<Frame> {
        let frame = Frame { slots: pack_slots(function, cx), spills: 0 };
        frame.check(function).map(|()| frame)
    }

    fn variable_bytes(&self) -> u64 {
        self.slots.size.checked_next_multiple_of(SLOT as u64).unwrap_or(u64::MAX)
    }

    pub fn size(&self) -> u64 {
        self.variable_bytes().saturating_add(self.spills * SLOT as u64)
    }

    /// From `r10`.
    pub fn offset(&self, slot: SlotId) -> i64 {
        // The verifier follows the value of what is stored at a multiple of 8, which keeps it from merging states.
        let top = self.slots.size.checked_next_multiple_of(1 << self.slots.align_log2.min(3)).unwrap_or(0);
        self.slots.offsets[slot].unwrap_or(0) as i64 - top as i64
    }

    /// Gives each access to a spill slot its offset, and removes spills that are never read.
    pub fn place_spills(&mut self, program: &mut Program, function: &Function) -> Result<()> {
        let count = program.lines_mut().filter_map(|line| spill(line)).max().map_or(0, |last| last + 1);
        let places = if (1..=SpillSet::BITS).contains(&count) { colour(program, count) } else { (0..count).collect() };
        self.spills = places.iter().max().map_or(0, |&last| u64::from(last) + 1);
        self.check(function)?;
        for line in program.lines_mut() {
            if let Some(slot) = spill(line) {
                line.insn.offset =
                    -((self.variable_bytes() + u64::from(places[slot as usize] + 1) * SLOT as u64) as i16);
            }
        }
        Ok(())
    }

    fn check(&self, function: &Function) -> Result<()> {
        match self.size() <= MOST_BYTES {
            true => Ok(()),
            false => Err(Error::limit(format!(
                "the stack frame has {} bytes, and BPF allows {MOST_BYTES}; move large variables to a per-CPU map{}",
                self.size(),
                self.contents(function)
            ))),
        }
    }

    /// A line for each thing in the frame, the largest first.
    pub fn contents(&self, function: &Function) -> String {
        let placed = function.slots.iter().filter(|&(slot, _)| self.slots.offsets[slot].is_some());
        let mut parts: Vec<_> = placed
            .map(|(id, slot)| {
                let name = slot.name.as_ref().map_or("an unnamed variable".into(), |name| format!("`{name}`"));
                (slot.size, format!("{name}, at r10 - {}", self.offset(id).unsigned_abs()))
            })
            .collect();
        parts.extend(
            (self.spills > 0).then(|| (self.spills * SLOT as u64, format!("{} spilled registers", self.spills))),
        );
        parts.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        parts.into_iter().fold(String::new(), |mut text, (size, what)| {
            let _ = write!(text, "\n{size:>7} bytes: {what}");
            text
        })
    }
}

fn spill(line: &Line) -> Option<u32> {
    if let Link::Spill(slot) = line.link { Some(slot) } else { None }
}

/// A place for each spill slot, such that no slot is written while another with its place is live.
fn colour(program: &mut Program, count: u32) -> Vec<u32> {
    let step = |live: SpillSet, line: &Line| match spill(line) {
        Some(slot) if line.insn.class() == LDX => live | 1 << slot,
        Some(slot) => live & !(1 << slot),
        None => live,
    };
    let mut entries: Vec<SpillSet> = vec![0; program.blocks.len()];
    let exit = |entries: &[SpillSet], targets: &[usize]| targets.iter().fold(0, |live, &to| live | entries[to]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in program.blocks.iter().enumerate().rev() {
            let live = block.lines.iter().rev().fold(exit(&entries, &block.targets), step);
            changed |= std::mem::replace(&mut entries[index], live) != live;
        }
    }
    let (mut conflicts, mut used): (Vec<SpillSet>, SpillSet) = (vec![0; count as usize], 0);
    for block in &mut program.blocks {
        let mut live = exit(&entries, &block.targets);
        for line in block.lines.iter_mut().rev() {
            match spill(line).filter(|_| line.insn.class() != LDX) {
                Some(slot) if live >> slot & 1 == 0 => line.delete(),
                Some(slot) => conflicts[slot as usize] |= live,
                None => {}
            }
            live = step(live, line);
            used |= live;
        }
    }
    let mut places = vec![0; count as usize];
    for slot in (0..count as usize).filter(|&slot| used >> slot & 1 != 0) {
        let rivals = (0..slot).filter(|&other| (conflicts[slot] >> other | conflicts[other] >> slot) & 1 != 0);
        places[slot] = rivals.fold(0 as SpillSet, |taken, other| taken | 1 << places[other]).trailing_ones();
    }
    places.truncate((SpillSet::BITS - used.leading_zeros()) as usize);
    places
}
