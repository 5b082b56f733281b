//! Lays out the stack slots, and writes the instructions again with physical registers and with the moves between them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::assign::Assigner;
use super::check::Provenance;
use super::moves::{Location, Move, Phase};
use super::parallel::{Spare, Transfer, sequence};
use super::{Allocator, Kind, NONE, Use};
use crate::ir::{Value, sort_by_key};
use crate::machine::{Address, Anchor, Arg, Backend, Body, Class, Inst, Reg, RegSet, Storage, row};

fn spill_address(offset: u32) -> Address {
    Address::at(Anchor::Spills, offset as i32)
}

struct Slot {
    size: u32,
    /// How many moves name it.
    mentions: u32,
    offset: u32,
}

impl Allocator {
    /// The offset of each bundle's slot, and the size of all. Bundles of one size share a slot if one ends before
    /// the other starts.
    fn lay_out_slots(&self, body: &Body, least_bytes: u32) -> (Vec<u32>, u32) {
        if !self.moves.iter().any(|each| matches!(each.to, Location::Stack(_))) {
            return (Vec::new(), 0);
        }
        let mut mentions = vec![0u32; self.bundles.len()];
        for location in self.moves.iter().flat_map(|each| [each.from, each.to]) {
            if let Location::Stack(bundle) = location {
                mentions[bundle as usize] += 1;
            }
        }
        let needs_slot = |(id, bundle): &(usize, &super::Bundle)| mentions[*id] > 0 && !bundle.segments.is_empty();
        let mut stacked: Vec<_> = self.bundles.iter().enumerate().filter(needs_slot).collect();
        sort_by_key(&mut stacked, |(_, bundle)| bundle.segments[0].from);
        let mut slots: Vec<Slot> = Vec::new();
        // For each size from 4 bytes to 64, the slots by the point at which they fall free.
        let mut taken: [BinaryHeap<Reverse<(u32, usize)>>; 5] = Default::default();
        let mut slot_of = Vec::with_capacity(stacked.len());
        for &(id, bundle) in &stacked {
            let size = u32::from(bundle.bytes).max(if body.virtuals[id].class == Class::Int { least_bytes } else { 8 });
            let heap = &mut taken[size.ilog2() as usize - 2];
            let slot = match heap.peek() {
                // The margin is for the moves in the gaps just outside a live range. After a second return, no slot may
                // have been given away.
                Some(&Reverse((end, slot))) if end + 2 < bundle.segments[0].from && !body.returns_twice => {
                    heap.pop();
                    slot
                }
                _ => {
                    slots.push(Slot { size, mentions: 0, offset: 0 });
                    slots.len() - 1
                }
            };
            heap.push(Reverse((bundle.segments[bundle.segments.len() - 1].to, slot)));
            slots[slot].mentions += mentions[id];
            slot_of.push((id, slot));
        }
        // The largest come first, so that each offset is a multiple of its size; then those that are used most.
        let mut order: Vec<&mut Slot> = slots.iter_mut().collect();
        sort_by_key(&mut order, |slot| Reverse((slot.size, slot.mentions)));
        let mut end = 0;
        for slot in order {
            slot.offset = end;
            end += slot.size;
        }
        let mut offsets = vec![NONE; self.bundles.len()];
        slot_of.into_iter().for_each(|(id, slot)| offsets[id] = slots[slot].offset);
        (offsets, end)
    }

    /// The registers that a group of moves can use as it likes.
    fn scratch_registers(&self, group: &[Move], assigners: &[Assigner], body: &Body) -> RegSet {
        let Move { gap, phase, .. } = group[0];
        let mut points = smallvec::SmallVec::<[u32; 4]>::from_slice(&[2 * gap - 1, 2 * gap]);
        let block = self.numbering.block_at[gap as usize];
        // The moves of an edge must also spare what is live at its other end.
        match phase {
            Phase::Leave => points.push(self.numbering.start(super::block(body, block).successors[0].to.0) + 1),
            Phase::Arrive => points.push(self.numbering.end(self.numbering.incoming(block)[0].0) - 1),
            Phase::Between => {}
        }
        // Only a register that needs no further saving will do. A class without intervals may have stale occupancy.
        let free = |assigner: &Assigner| match assigner.intervals.is_empty() {
            true => 0,
            false => points.iter().fold(assigner.cheap, |free, &point| free & !assigner.occupancy.at(point)),
        };
        let of_each =
            Class::ALL.into_iter().zip(assigners).map(|(class, assigner)| RegSet::numbered(class, free(assigner)));
        of_each.fold(RegSet(0), RegSet::with)
    }

    pub(super) fn rewrite(
        &self,
        body: &mut Body,
        backend: &dyn Backend,
        assigners: &[Assigner],
        insts: &mut Vec<Inst>,
        provenance: &mut Vec<Provenance>,
    ) {
        let (offsets, spill_bytes) = self.lay_out_slots(body, backend.least_spill_bytes());
        let placed = |location| match location {
            Location::Stack(bundle) => Location::Stack(offsets.get(bundle as usize).copied().unwrap_or(NONE)),
            other => other,
        };
        if !body.holders.values.is_empty() {
            let params = body.blocks.items.iter().flat_map(|block| &block.params);
            let homes = params.zip(self.uses.iter().filter(|used| used.kind == Kind::Param));
            let home = |(&param, used)| match placed(self.location_of(body, used)) {
                Location::Reg(reg) => Some((param, Storage::Register(reg))),
                Location::Stack(offset) if offset != NONE => Some((param, Storage::Spill(offset as i32))),
                _ => None,
            };
            body.holders.params = homes.filter_map(home).collect();
        }
        let widest = body.virtuals.iter().map(|reg| reg.bytes).max().unwrap_or(0).max(8);
        // Two scratch slots follow the others. They take room only if they are written.
        let slots = [0, u32::from(widest)].map(|offset| Location::Stack(spill_bytes + offset));
        let mut end_of_slots = spill_bytes;
        let mut groups = self.moves.chunk_by(|a, b| (a.gap, a.phase) == (b.gap, b.phase)).peekable();
        // The uses are in the order in which the operands are visited below.
        let mut uses = self.uses.iter().filter(|used| !matches!(used.kind, Kind::Param | Kind::Argument));
        let mut transfers = Vec::new();
        let mut written = RegSet(0);
        let mut extras = std::mem::take(&mut body.extras);
        insts.clear();
        insts.reserve(body.insts.len() + self.moves.len());
        provenance.clear();
        for label in body.blocks.keys() {
            let start = insts.len() as u32;
            for (index, at) in (self.numbering.headers[label.0 as usize] + 1..).zip(body.blocks[label].range()) {
                let mut inst = body.insts[at];
                while let Some(group) = groups.next_if(|group| group[0].gap == index) {
                    transfers.clear();
                    transfers.extend(group.iter().map(|each| Transfer {
                        from: placed(each.from),
                        to: placed(each.to),
                        class: super::class_of(body, each.bundle),
                        bytes: [each.from, each.to].map(|side| {
                            self.bundles[if let Location::Stack(own) = side { own } else { each.bundle } as usize].bytes
                        }),
                    }));
                    let is_one_step = matches!(group, [Move { to: Location::Reg(_), .. }]);
                    let free = if is_one_step { RegSet(0) } else { self.scratch_registers(group, assigners, body) };
                    let mut spare = Spare { free, usable: body.usable, slots };
                    sequence(&mut transfers, &mut spare, &mut |transfer| {
                        if let Location::Stack(offset) = transfer.to
                            && slots.contains(&transfer.to)
                        {
                            end_of_slots = end_of_slots.max(offset + u32::from(widest));
                        }
                        let is_spare = slots.contains(&transfer.from) || slots.contains(&transfer.to);
                        let bytes = if is_spare { [widest; 2] } else { transfer.bytes };
                        let moved = move_inst(body, Transfer { bytes, ..transfer }, inst.source);
                        written = written.with(match transfer.to {
                            Location::Reg(to) => body.row(&moved).clobbers.with(to.into()),
                            _ => RegSet(0),
                        });
                        insts.push(moved);
                        provenance.push(if let Location::Remat(at) = transfer.from {
                            Provenance::Remat(at)
                        } else {
                            Provenance::Move
                        });
                    });
                }
                let mut is_dead = inst.row == row::NOTHING;
                let mut in_memory = None;
                let row = body.row(&inst);
                let mut place = |used: &Use| {
                    match placed(self.location_of(body, used)) {
                        Location::Reg(reg) => reg,
                        Location::Stack(offset) => {
                            debug_assert!(used.kind == Kind::ReadAnywhere && in_memory.is_none());
                            in_memory = Some(spill_address(offset));
                            Reg::NONE
                        }
                        // A constant that has no register where it is defined is made only where it is read.
                        Location::Remat(_) => {
                            debug_assert!(used.is_write());
                            is_dead = true;
                            Reg::NONE
                        }
                    }
                };
                let mut results = inst.clobbers(row, &extras);
                inst.visit_regs(row, &mut extras, |reg, role, _| {
                    if reg.is_virtual() {
                        *reg = uses.next().map_or(*reg, &mut place);
                    }
                    if role.is_result() {
                        results.insert(*reg);
                    }
                });
                inst.address = in_memory.unwrap_or(inst.address);
                if !is_dead {
                    written = written.with(results);
                    insts.push(inst);
                    provenance.push(Provenance::Selected(at as u32));
                }
            }
            body.blocks[label].start = start;
            body.blocks[label].end = insts.len() as u32;
        }
        debug_assert!(groups.next().is_none() && uses.next().is_none(), "a move or a use has no instruction");
        std::mem::swap(&mut body.insts, insts);
        body.extras = extras;
        body.written = written.without(Reg::FLAGS.into());
        body.spill_bytes = end_of_slots;
    }
}

fn move_inst(body: &Body, transfer: Transfer, source: Value) -> Inst {
    let arg = |location| match location {
        Location::Reg(reg) => Arg::Reg(reg),
        Location::Stack(offset) | Location::Remat(offset) => Arg::Address(spill_address(offset)),
    };
    let row = match (transfer.to, transfer.from) {
        (Location::Reg(to), Location::Remat(at)) => {
            let mut inst = body.insts[at as usize].made_for(source);
            inst.regs[body.row(&inst).result().unwrap_or(0)] = to;
            return inst;
        }
        (Location::Reg(_), Location::Reg(_)) => row::COPY,
        (Location::Reg(_), _) => row::RELOAD,
        _ => row::SPILL,
    };
    let [source_bytes, destination_bytes] = transfer.bytes;
    let bytes = if row == row::RELOAD { source_bytes } else { destination_bytes }.max(4);
    let bytes = if matches!(transfer.class, Class::Float | Class::Stack) { bytes } else { bytes.min(8) };
    Inst { number: bytes.into(), ..Inst::with(row, &[arg(transfer.to), arg(transfer.from)], source) }
}
