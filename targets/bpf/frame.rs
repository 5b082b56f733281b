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

use super::insn::SLOT;
use super::prototypes::{is_kfunc, is_program};
use super::table;
use crate::ir::{Function, Module, SlotId, SymbolKind, sort_by_key};
use crate::machine::{Anchor, Body, Effects, FrameSlot, Inst, PackedSlots, RegSet, liveness, pack_slots, row};
use crate::{Context, Error, Result};

const MOST_BYTES: u64 = 512;
/// The allocator's spill slots that can be shared out again.
type SpillSet = u128;

pub(super) struct Frame {
    variable_bytes: u64,
    spill_bytes: u64,
}

/// Makes all variables one slot, the body's last, in which offsets count from `r10`. Two addresses that are the same
/// then look it, and the distance between any two is known.
pub(super) fn place_variables(body: &mut Body, function: &Function, cx: &Context) -> Result<()> {
    let slots = pack_slots(function, cx);
    let size = slots.size.checked_next_multiple_of(SLOT as u64).unwrap_or(u64::MAX);
    Frame { variable_bytes: size, spill_bytes: 0 }.check(function, cx)?;
    let area = body.slots.push(FrameSlot { size, align_log2: 3, used: true });
    for address in body.insts.iter_mut().map(|inst| &mut inst.address) {
        if let Anchor::Slot(slot) = address.anchor {
            address.anchor = Anchor::Slot(area);
            address.offset -= depth(&slots, slot) as i32;
        }
    }
    Ok(())
}

/// How far below `r10` a variable starts.
fn depth(slots: &PackedSlots, slot: SlotId) -> u64 {
    // The verifier follows the value of what is stored at a multiple of 8, which keeps it from merging states.
    let top = slots.size.checked_next_multiple_of(1 << slots.align_log2.min(3)).unwrap_or(u64::MAX);
    top - slots.offsets[slot].unwrap_or(0)
}

impl Frame {
    /// Of a body whose variables are placed.
    pub fn of(body: &Body) -> Frame {
        Frame {
            variable_bytes: body.slots.items.last().map_or(0, |area| area.size),
            spill_bytes: body.spill_bytes.into(),
        }
    }

    pub fn size(&self) -> u64 {
        self.variable_bytes.saturating_add(self.spill_bytes)
    }

    /// By how much it can grow without harm to a chain of calls. The kernel counts each frame in units of 16 bytes or 32.
    pub fn spare_bytes(&self, body: &Body, function: &Function, module: &Module) -> u64 {
        let names_function = |inst: &Inst| match inst.address.anchor {
            Anchor::Symbol(id) => {
                matches!(module.symbols[id].kind, SymbolKind::Function { .. }) && !is_kfunc(&module.symbols[id])
            }
            _ => false,
        };
        let is_alone = is_program(&module.symbols[function.symbol])
            && !body.insts.iter().any(|inst| names_function(inst) || inst.row == table::row::ASSEMBLY);
        let limit = if is_alone { MOST_BYTES } else { self.size().next_multiple_of(16) };
        limit.saturating_sub(self.size())
    }

    /// From `r10`, given the offset among the spills.
    pub fn spill(&self, offset: i32) -> i16 {
        -(self.variable_bytes as i16 + offset as i16 + SLOT as i16)
    }

    pub fn check(&self, function: &Function, cx: &Context) -> Result<()> {
        match self.size() <= MOST_BYTES {
            true => Ok(()),
            false => Err(Error::limit(format!(
                "the stack frame has {} bytes, and BPF allows {MOST_BYTES}; move large variables to a per-CPU map{}",
                self.size(),
                self.contents(function, cx)
            ))),
        }
    }

    /// A line for each thing in the frame, the largest first.
    pub fn contents(&self, function: &Function, cx: &Context) -> String {
        let slots = pack_slots(function, cx);
        let placed = function.slots.iter().filter(|&(slot, _)| slots.offsets[slot].is_some());
        let mut parts: Vec<_> = placed
            .map(|(id, slot)| {
                let name = slot.name.as_ref().map_or("an unnamed variable".into(), |name| format!("`{name}`"));
                (slot.size, format!("{name}, at r10 - {}", depth(&slots, id)))
            })
            .collect();
        if self.spill_bytes > 0 {
            parts.push((self.spill_bytes, format!("{} spilled registers", self.spill_bytes / SLOT as u64)));
        }
        sort_by_key(&mut parts, |&(size, _)| std::cmp::Reverse(size));
        parts.into_iter().fold(String::new(), |mut text, (size, what)| {
            let _ = write!(text, "\n{size:>7} bytes: {what}");
            text
        })
    }
}

/// The number of the spill slot that an instruction of the given row accesses.
fn spill_slot(inst: &Inst, row: u16) -> Option<usize> {
    (inst.row == row).then_some(inst.address.offset as usize / SLOT)
}

/// Removes the spills that are never read, and lets slots share a place if none is written while another is live. The
/// allocator shares a slot only between values whose whole lives are apart.
pub(super) fn share_spill_slots(body: &mut Body) {
    let count = body.spill_bytes as usize / SLOT;
    if !(1..=SpillSet::BITS as usize).contains(&count) {
        return;
    }
    let set = |inst: &Inst, row| -> SpillSet { spill_slot(inst, row).map_or(0, |slot| 1 << slot) };
    // Slots are live as registers are.
    let live_in = liveness::solve(body, |inst| Effects {
        reads: RegSet(set(inst, row::RELOAD)),
        writes: RegSet(set(inst, row::SPILL)),
    });
    let mut conflicts: Vec<SpillSet> = vec![0; count];
    let mut used: SpillSet = 0;
    for label in body.reachable() {
        let successors = body.blocks[label].successors.iter();
        let mut live = successors.fold(0, |live, edge| live | live_in[edge.to].0);
        for at in body.blocks[label].range().rev() {
            let inst = body.insts[at];
            match spill_slot(&inst, row::SPILL) {
                Some(slot) if live >> slot & 1 == 0 => body.delete(at),
                Some(slot) => conflicts[slot] |= live,
                None => {}
            }
            live = live & !set(&inst, row::SPILL) | set(&inst, row::RELOAD);
            used |= live;
        }
    }
    let mut places = vec![0; count];
    body.spill_bytes = 0;
    for slot in (0..count).filter(|&slot| used >> slot & 1 != 0) {
        let rivals = (0..slot).filter(|&other| (conflicts[slot] >> other | conflicts[other] >> slot) & 1 != 0);
        places[slot] = rivals.fold(0 as SpillSet, |taken, other| taken | 1 << places[other]).trailing_ones();
        body.spill_bytes = body.spill_bytes.max((places[slot] + 1) * SLOT as u32);
    }
    for inst in body.insts.iter_mut().filter(|inst| matches!(inst.row, row::SPILL | row::RELOAD)) {
        inst.address.offset = (places[inst.address.offset as usize / SLOT] * SLOT as u32) as i32;
    }
}
