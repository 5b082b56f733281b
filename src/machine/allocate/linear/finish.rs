//! Gives slots to the values that need them, and puts the stores and the moves between the instructions.

use super::super::Segment;
use super::super::spills::{self, Tenant};
use super::{Location, NONE, Provenance, Transfer, Walk, location};
use crate::machine::{Body, Inst, Reg, Storage};

impl Walk {
    /// The names of two slots that belong to no value, for a parallel move that has no register to spare.
    pub(super) fn scratch_slots(&self) -> [u32; 2] {
        [0, 1].map(|number| self.lives.len() as u32 + number)
    }

    /// Adds a store after the definition of each value that is ever loaded.
    fn add_stores(&mut self, body: &Body) {
        for (value, life) in (0..).zip(&self.lives).filter(|(_, life)| life.loads > 0 && life.first_reg.is_some()) {
            let (from, to) = (Location::Reg(life.first_reg), Location::Stack(value));
            let store = Transfer { from, to, class: life.class, bytes: [life.bytes; 2] };
            let block = &body.blocks[life.block];
            if life.is_param || life.start + 1 < block.end {
                self.moves.push((life.start + u32::from(!life.is_param), store));
            } else {
                // No gap follows a block's last instruction. Past the value's end, the slot may be another's.
                let starts = block.successors.iter().map(|edge| body.blocks[edge.to].start);
                self.moves.extend(starts.filter(|&start| start <= life.end).map(|start| (start, store)));
            }
        }
    }

    /// Sets the offsets of the slots, and gives the size of all.
    fn lay_out_slots(&mut self, body: &Body) -> u32 {
        // The slot of a parameter without a register is written on its edges, outside its life.
        let mut tenants: Vec<Tenant> = Vec::new();
        for &(at, Transfer { to, .. }) in &self.moves {
            let Location::Stack(value) = to else { continue };
            let Some(life) = self.lives.get_mut(value as usize) else { continue };
            if life.offset == NONE {
                life.offset = tenants.len() as u32;
                let (size, mentions) = (u32::from(life.bytes).max(8), life.loads);
                tenants.push(Tenant { value, size, life: Segment { from: life.start, to: life.end }, mentions });
            }
            let Segment { from, to } = &mut tenants[life.offset as usize].life;
            (*from, *to) = (at.min(*from), at.max(*to));
        }
        spills::lay_out(&mut tenants, body.returns_twice, &mut |value, offset| self.life(value).offset = offset)
    }

    pub(super) fn finish(
        &mut self,
        body: &mut Body,
        insts: &mut Vec<Inst>,
        mut provenance: Option<&mut Vec<Provenance>>,
    ) {
        let first_store = self.moves.len();
        self.add_stores(body);
        let spill_bytes = self.lay_out_slots(body);
        for &(at, value) in &self.folded {
            body.insts[at as usize].address = spills::address(self.lives[value as usize].offset);
        }
        if !body.holders.values.is_empty() {
            self.note_params(body);
        }
        // The stores of a gap come before its other moves, which stay in their order.
        self.moves.rotate_left(first_store);
        let mut order: Vec<u64> =
            self.moves.iter().zip(0..).map(|(&(at, _), index)| u64::from(at) << 32 | index).collect();
        order.sort_unstable();
        let mut moves = order.into_iter().map(|key| self.moves[key as u32 as usize]).peekable();

        body.spill_bytes = spill_bytes;
        insts.clear();
        insts.reserve(body.insts.len() + self.moves.len());
        let mut copied = 0;
        let mut copy_up_to = |end: u32, body: &Body, insts: &mut Vec<Inst>, moved: Option<Inst>| {
            insts.extend_from_slice(&body.insts[copied as usize..end as usize]);
            insts.extend(moved);
            if let Some(provenance) = &mut provenance {
                provenance.extend((copied..end).map(Provenance::Selected).chain(moved.map(|_| Provenance::Move)));
            }
            copied = end;
        };
        let mut added = 0;
        for label in body.blocks.keys() {
            body.blocks[label].start += added;
            while let Some((at, transfer)) = moves.next_if(|&(at, _)| at < body.blocks[label].end) {
                let moved = self.place(transfer, spill_bytes, body).inst(body, body.insts[at as usize].source);
                copy_up_to(at, body, insts, Some(moved));
                added += 1;
            }
            body.blocks[label].end += added;
        }
        copy_up_to(body.insts.len() as u32, body, insts, None);
        std::mem::swap(&mut body.insts, insts);
        body.written = self.written.without(Reg::FLAGS.into());
    }

    /// Names a move's slots by their offsets. The two for scratch follow the others, and take room only if they are used.
    fn place(&self, mut transfer: Transfer, spill_bytes: u32, body: &mut Body) -> Transfer {
        for side in [&mut transfer.from, &mut transfer.to] {
            let Location::Stack(slot) = side else { continue };
            if let Some(life) = self.lives.get(*slot as usize) {
                *slot = life.offset;
                continue;
            }
            *slot = spill_bytes + (*slot - self.scratch_slots()[0]) * u32::from(self.widest);
            body.spill_bytes = body.spill_bytes.max(*slot + u32::from(self.widest));
            transfer.bytes = [self.widest; 2];
        }
        transfer
    }

    /// Tells the debugger where the parameters of blocks are.
    fn note_params(&self, body: &mut Body) {
        let home = |&param: &Reg| {
            let life = &self.lives[param.index()];
            match location(life.first_reg, life.offset) {
                Location::Reg(reg) => Some((param, Storage::Register(reg))),
                _ => (life.offset != NONE).then_some((param, Storage::Spill(life.offset as i32))),
            }
        };
        body.holders.params = body.blocks.items.iter().flat_map(|block| &block.params).filter_map(home).collect();
    }
}
