//! Lays out the stack slots, and writes the instructions again with physical registers and with the moves between them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::assign::Assigner;
use super::check::Provenance;
use super::moves::{Location, Move, Phase};
use super::parallel::{Spare, Transfer, sequence};
use super::{Allocator, Kind, NONE};
use crate::ir::Value;
use crate::machine::{Address, Anchor, Arg, Body, Class, Inst, Reg, RegSet, row};

fn spill_address(offset: u32) -> Address {
    Address::at(Anchor::Spills, offset as i32)
}

impl Allocator {
    /// The offset of each bundle's slot, and the size of all. The slots that are used most come first.
    fn place_slots(&self, body: &Body) -> (Vec<u32>, u32) {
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
        stacked.sort_by_key(|(_, bundle)| bundle.segments[0].from);
        // Each slot's size and mentions; and for each size, the slots by the point at which they fall free.
        let mut slots: Vec<(u32, u32)> = Vec::new();
        let mut taken: [BinaryHeap<Reverse<(u32, u32)>>; 3] = Default::default();
        let mut offsets = vec![NONE; self.bundles.len()];
        for &(id, bundle) in &stacked {
            let size = u32::from(bundle.bytes).max(8);
            let heap = &mut taken[size.ilog2() as usize - 3];
            let is_free =
                heap.peek().is_some_and(|&Reverse((end, _))| end + 2 < bundle.segments[0].from) && !body.returns_twice;
            let slot = if is_free { heap.pop().map(|Reverse((_, slot))| slot) } else { None }.unwrap_or_else(|| {
                slots.push((size, 0));
                slots.len() as u32 - 1
            });
            heap.push(Reverse((bundle.segments[bundle.segments.len() - 1].to, slot)));
            slots[slot as usize].1 += mentions[id];
            offsets[id] = slot;
        }
        let mut order: Vec<usize> = (0..slots.len()).collect();
        order.sort_by_key(|&slot| (Reverse(slots[slot].0), Reverse(slots[slot].1)));
        let mut end = 0;
        for slot in order {
            slots[slot].1 = end;
            end += slots[slot].0;
        }
        stacked.iter().for_each(|&(id, _)| offsets[id] = slots[offsets[id] as usize].1);
        (offsets, end)
    }

    /// The registers that a group of moves can use as it likes.
    fn free_for(&self, group: &[Move], assigners: &[Assigner; 2], body: &Body) -> RegSet {
        let Move { gap, phase, .. } = group[0];
        let mut points = smallvec::SmallVec::<[u32; 4]>::from_slice(&[2 * gap - 1, 2 * gap]);
        let block = self.numbering.block_at[gap as usize];
        match phase {
            Phase::Leave => points.push(self.numbering.start(super::block(body, block).successors[0].to.0) + 1),
            Phase::Arrive => points.push(self.numbering.end(self.numbering.incoming(block)[0].0) - 1),
            Phase::Between => {}
        }
        let free = |assigner: &Assigner| match assigner.intervals.is_empty() {
            true => 0,
            false => u64::from(points.iter().fold(assigner.cheap, |free, &point| free & !assigner.occupancy.at(point))),
        };
        RegSet(free(&assigners[0]) | free(&assigners[1]) << 32)
    }

    pub(super) fn rewrite(
        &self,
        body: &mut Body,
        assigners: &[Assigner; 2],
        insts: &mut Vec<Inst>,
        provenance: &mut Vec<Provenance>,
    ) {
        let (offsets, spill_bytes) = self.place_slots(body);
        let placed = |location| match location {
            Location::Stack(bundle) => Location::Stack(offsets[bundle as usize]),
            other => other,
        };
        let widest = body.virtuals.iter().map(|reg| reg.bytes).max().unwrap_or(0).max(8);
        let slots = [0, u32::from(widest)].map(|offset| Location::Stack(spill_bytes + offset));
        let mut end_of_slots = spill_bytes;
        let mut groups = self.moves.chunk_by(|a, b| (a.gap, a.phase) == (b.gap, b.phase)).peekable();
        let mut uses = self.uses.iter().filter(|used| !matches!(used.kind, Kind::Param | Kind::Pass));
        let mut transfers = Vec::new();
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
                    let mut spare = Spare { free: self.free_for(group, assigners, body), usable: body.usable, slots };
                    sequence(&mut transfers, &mut spare, &mut |transfer| {
                        if let (Location::Stack(offset), true) = (transfer.to, slots.contains(&transfer.to)) {
                            end_of_slots = end_of_slots.max(offset + u32::from(widest));
                        }
                        let is_spare = slots.contains(&transfer.from) || slots.contains(&transfer.to);
                        let bytes = if is_spare { [widest; 2] } else { transfer.bytes };
                        insts.push(move_inst(body, Transfer { bytes, ..transfer }, inst.source));
                        provenance.push(if let Location::Remade(at) = transfer.from {
                            Provenance::Remade(at)
                        } else {
                            Provenance::Move
                        });
                    });
                }
                let (mut is_dead, mut in_memory) = (inst.row == row::NOTHING, None);
                inst.visit_regs(body.row(&inst), &mut extras, |reg, _, _| {
                    let Some(used) = reg.is_virtual().then(|| uses.next()).flatten() else { return };
                    *reg = match placed(self.operand(body, used)) {
                        Location::Reg(reg) => reg,
                        Location::Stack(offset) => {
                            in_memory = Some(spill_address(offset));
                            Reg::NONE
                        }
                        Location::Remade(_) => {
                            is_dead = true;
                            Reg::NONE
                        }
                    };
                });
                inst.address = in_memory.unwrap_or(inst.address);
                if !is_dead {
                    insts.push(inst);
                    provenance.push(Provenance::Selected(at as u32));
                }
            }
            (body.blocks[label].start, body.blocks[label].end) = (start, insts.len() as u32);
        }
        std::mem::swap(&mut body.insts, insts);
        (body.extras, body.spill_bytes) = (extras, end_of_slots);
    }
}

fn move_inst(body: &Body, transfer: Transfer, source: Value) -> Inst {
    let arg = |location| match location {
        Location::Reg(reg) => Arg::Reg(reg),
        Location::Stack(offset) | Location::Remade(offset) => Arg::Address(spill_address(offset)),
    };
    let row = match (transfer.to, transfer.from) {
        (Location::Reg(to), Location::Remade(at)) => {
            let mut inst = body.insts[at as usize].made_for(source);
            inst.regs[body.row(&inst).result().unwrap_or(0)] = to;
            return inst;
        }
        (Location::Reg(_), Location::Reg(_)) => row::COPY,
        (Location::Reg(_), _) => row::RELOAD,
        _ => row::SPILL,
    };
    let bytes = transfer.bytes[usize::from(row != row::RELOAD)].max(4);
    let bytes = if transfer.class == Class::Int { bytes.min(8) } else { bytes };
    Inst { number: bytes.into(), ..Inst::with(row, &[arg(transfer.to), arg(transfer.from)], source) }
}
