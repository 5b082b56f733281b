//! Lays out the stack slots, and writes the instructions again with physical registers and with the moves between them.

use super::assign::Assigner;
use super::check::Provenance;
use super::moves::{Move, Phase};
use super::operands::Field;
use super::parallel::{Location, Spare, Transfer, sequence};
use super::spills::{self, Tenant};
use super::{Allocator, Bundle, Kind, NONE, Segment};
use crate::machine::{Backend, Body, Class, Inst, Reg, RegSet, Storage, row};

impl Allocator {
    /// The offset of each bundle's slot, and the size of all.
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
        let tenant = |((value, bundle), mentions): ((u32, &Bundle), u32)| {
            let life = Segment { from: bundle.segments.first()?.from, to: bundle.segments.last()?.to };
            let least = if super::class_of(body, value) == Class::Int { least_bytes } else { 8 };
            Some(Tenant { value, size: u32::from(bundle.bytes).max(least), life, mentions })
        };
        let mentioned = (0..).zip(&self.bundles).zip(mentions).filter(|&(_, mentions)| mentions > 0);
        let mut tenants: Vec<_> = mentioned.filter_map(tenant).collect();
        let mut offsets = vec![NONE; self.bundles.len()];
        let end = spills::lay_out(&mut tenants, body.returns_twice, &mut |id, offset| offsets[id as usize] = offset);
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
        let mut uses = self.uses.iter().filter(|used| used.field != Field::NONE).peekable();
        let mut transfers = Vec::new();
        let mut written = self.changed;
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
                        let moved = Transfer { bytes, ..transfer }.inst(body, inst.source);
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
                while let Some(used) = uses.next_if(|used| used.index == index) {
                    let reg = match placed(self.location_of(body, used)) {
                        Location::Reg(reg) => reg,
                        Location::Stack(offset) => {
                            debug_assert!(used.kind == Kind::ReadAnywhere);
                            inst.address = spills::address(offset);
                            Reg::NONE
                        }
                        // A constant that has no register where it is defined is made only where it is read.
                        Location::Remat(_) => {
                            debug_assert!(used.is_write());
                            is_dead = true;
                            Reg::NONE
                        }
                    };
                    *used.field.of(&mut inst, &mut extras) = reg;
                    if used.is_write() {
                        written.insert(reg);
                    }
                }
                if !is_dead {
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
