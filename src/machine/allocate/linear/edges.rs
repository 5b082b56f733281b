//! What the registers hold at the start of a block, and the moves that make each edge into it agree.
//!
//! Only a jump leads to a block with several predecessors or with parameters, so the moves go before that jump.

use std::ops::Range;

use super::super::parallel::{Spare, Transfer, sequence};
use super::{Kind, Life, Location, NONE, Walk, location};
use crate::machine::{Body, Label, Reg, RegSet};

fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Walk {
    /// A third of all blocks are there to hold the moves of a branch's edge. If that is all, they end as the branch does.
    pub(super) fn pass_through(&mut self, body: &Body, label: Label) -> bool {
        let block = &body.blocks[label];
        let (Some(from), Some(to)) = (self.blocks[label].entered_from, body.jumps_to(label)) else { return false };
        let is_bare = block.range().len() == 1 && block.args.is_empty() && block.params.is_empty();
        if !is_bare || to <= label || body.jumps_to(from).is_some() {
            return false;
        }
        self.blocks[label].exit = self.blocks[from].exit.clone();
        self.blocks[label].earlier_jump = self.blocks[to].entered_from.replace(label);
        true
    }

    pub(super) fn enter(&mut self, body: &Body, label: Label) {
        let Some(last) = self.blocks[label].entered_from else { return };
        let block = &body.blocks[label];
        let loop_end = self.blocks[label].loop_end;
        let is_join = self.blocks[last].earlier_jump.is_some();
        let has_no_moves = !is_join && loop_end.is_none() && block.params.is_empty();
        let goes_on = has_no_moves && self.resident == Some(last);
        for reg in self.occupied.iter() {
            if !goes_on || self.lives[self.holder(reg) as usize].end < block.start {
                self.release(reg);
            }
        }
        if goes_on {
            return;
        }
        let others = if is_join { self.count_votes(last, 1) } else { 0 };
        for index in indices(&self.blocks[last].exit) {
            let (reg, value) = self.held[index];
            let life = self.life(value);
            // What a loop does not read would only be loaded again at its end.
            let is_wanted = life.end >= block.start && loop_end.is_none_or(|end| life.next_use <= end);
            if is_wanted && (!is_join || self.votes[value as usize] == others) {
                self.occupy(reg, value);
            }
        }
        if has_no_moves {
            return;
        }
        if is_join {
            self.count_votes(last, u32::MAX);
        }
        self.place_params(body, label, last);
        if let Some(end) = loop_end {
            self.avoid_calls_before(end, block.start);
            self.blocks[label].entry = self.save();
        }
        let mut source = Some(last);
        while let Some(from) = source {
            let mut busy = self.occupied;
            for index in indices(&self.blocks[from].exit) {
                let (reg, value) = self.held[index];
                busy.insert(reg);
                let to = self.life(value).reg;
                if to.is_some() && to != reg {
                    let transfer = self.transfer(value, Location::Reg(reg), Location::Reg(to));
                    self.parallel.push(transfer);
                }
            }
            self.cross(body, from, label, busy);
            source = self.blocks[from].earlier_jump;
        }
    }

    /// Adds to the votes of what the blocks before `last` in its list leave in registers, and gives their number.
    fn count_votes(&mut self, last: Label, vote: u32) -> u32 {
        let sources = std::iter::successors(self.blocks[last].earlier_jump, |&from| self.blocks[from].earlier_jump);
        let mut count = 0;
        for from in sources {
            count += 1;
            for &(_, value) in &self.held[indices(&self.blocks[from].exit)] {
                self.votes[value as usize] = self.votes[value as usize].wrapping_add(vote);
            }
        }
        count
    }

    /// Each parameter tries to take over the register of its argument. Those that find none live in their slots.
    fn place_params(&mut self, body: &Body, label: Label, source: Label) {
        let mut placed = RegSet(0);
        for (param, argument) in body.blocks[label].params.iter().zip(self.blocks[source].arguments as usize..) {
            let value = param.index() as u32;
            let life = self.life(value);
            life.first_reg = Reg::NONE;
            if life.next_use == NONE {
                continue;
            }
            let class = life.class;
            let hint = if let Location::Reg(reg) = self.arguments[argument] { reg } else { Reg::NONE };
            if let Some(reg) = self.take(value, self.usable[class as usize].without(placed), hint) {
                self.define_in(reg, value);
                placed.insert(reg);
            }
        }
    }

    /// If a loop has a call, the values that it only reads wait in registers that survive that, or in their slots.
    fn avoid_calls_before(&mut self, loop_end: u32, loop_start: u32) {
        let Some(&(_, clobbers)) = self.calls.last().filter(|&&(at, _)| at <= loop_end) else { return };
        for reg in self.occupied.within(clobbers).iter() {
            let value = self.holder(reg);
            let life = *self.life(value);
            if life.start < loop_start {
                self.release(reg);
                let free = self.usable[life.class as usize].without(clobbers.with(self.occupied));
                if let Some(to) = self.choose(value, free, Reg::NONE) {
                    self.occupy(to, value);
                    self.written.insert(to);
                }
            }
        }
    }

    fn save(&mut self) -> Range<u32> {
        let start = self.held.len() as u32;
        for reg in self.occupied.iter() {
            self.held.push((reg, self.holder(reg)));
        }
        start..self.held.len() as u32
    }

    pub(super) fn leave(&mut self, body: &Body, label: Label) {
        let block = &body.blocks[label];
        self.blocks[label].arguments = self.arguments.len() as u32;
        self.arguments.extend(block.args.iter().map(|arg| location(self.lives[arg.index()].reg, arg.index() as u32)));
        while let Some(argument) = self.reads.pop_if(|next| next.kind == Kind::Argument && next.at < block.end) {
            self.pass(&argument);
        }
        for edge in &block.successors {
            if edge.to > label {
                self.blocks[label].earlier_jump = self.blocks[edge.to].entered_from.replace(label);
            } else {
                self.close_loop(body, label, edge.to);
            }
        }
        self.blocks[label].exit = self.save();
        self.resident = Some(label);
    }

    fn close_loop(&mut self, body: &Body, latch: Label, header: Label) {
        let mut busy = self.occupied;
        for index in indices(&self.blocks[header].entry) {
            let (reg, value) = self.held[index];
            busy.insert(reg);
            if self.life(value).start < body.blocks[header].start && self.life(value).reg != reg {
                let transfer = self.transfer(value, self.location(value), Location::Reg(reg));
                self.parallel.push(transfer);
            }
        }
        self.cross(body, latch, header, busy);
    }

    /// Adds the arguments to the moves in `parallel`, and puts them all before the jump. They spare what is `busy`.
    fn cross(&mut self, body: &Body, from: Label, to: Label, busy: RegSet) {
        let jump = body.blocks[from].end - 1;
        let pairs = body.blocks[from].args.iter().zip(&body.blocks[to].params);
        for ((arg, param), argument) in pairs.zip(self.blocks[from].arguments as usize..) {
            let Life { next_use, first_reg, bytes, .. } = self.lives[param.index()];
            let place = location(first_reg, param.index() as u32);
            if next_use != NONE && self.arguments[argument] != place {
                let transfer = self.transfer(arg.index() as u32, self.arguments[argument], place);
                self.parallel.push(Transfer { bytes: [transfer.bytes[0], bytes], ..transfer });
            }
        }
        if self.parallel.is_empty() {
            return;
        }
        let free = body.usable.without(self.saved.without(self.written)).without(busy);
        let mut spare = Spare { free, usable: body.usable, slots: self.scratch_slots().map(Location::Stack) };
        sequence(&mut self.parallel, &mut spare, &mut |transfer| {
            if let Location::Reg(reg) = transfer.to {
                self.written.insert(reg);
            }
            self.moves.push((jump, transfer));
        });
        self.parallel.clear();
    }
}
