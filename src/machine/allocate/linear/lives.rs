//! The walk backwards, which lists the operands and finds how long each value may be live.
//!
//! A value's life is one range of positions: from its definition to its last use, or to the end of the outermost loop
//! that holds that use but not the definition. Any edge that leads back counts as a loop here. That is right for every
//! graph, since the blocks that a definition dominates come after it.

use super::super::operands::{self, Field};
use super::{Block, Kind, Life, NONE, Use, Walk};
use crate::machine::{Body, Class, Label, Reg, row};
use crate::{Error, Result};

impl Walk {
    pub(super) fn find_lives(&mut self, body: &Body) -> Result<()> {
        self.lives.clear();
        self.lives.extend(body.virtuals.iter().map(|reg| Life {
            start: NONE,
            end: 0,
            next_use: NONE,
            hint: Reg::NONE,
            first_reg: Reg::NONE,
            reg: Reg::NONE,
            loads: 0,
            offset: NONE,
            block: Body::ENTRY,
            is_param: false,
            class: reg.class,
            // The zeros above a narrow result may be relied on.
            bytes: if reg.class == Class::Int { 8 } else { reg.bytes },
        }));
        self.widest = body.virtuals.iter().fold(8, |widest, reg| widest.max(reg.bytes));
        self.votes.clear();
        self.votes.resize(self.lives.len(), 0);
        let block =
            Block { loop_end: None, entered_from: None, earlier_jump: None, entry: 0..0, exit: 0..0, arguments: 0 };
        self.blocks.items.clear();
        self.blocks.items.resize(body.blocks.len(), block);
        self.reads.clear();
        self.writes.clear();
        self.reserved.clear();
        self.calls.clear();
        self.loops.clear();
        for label in body.blocks.keys().rev() {
            self.list_block(body, label);
        }
        match self.lives.iter().position(|life| life.next_use != NONE && life.start > life.next_use) {
            Some(value) => Err(Error::internal(format!("v{value} is read before it is written\n{body}"))),
            None => Ok(()),
        }
    }

    fn list_block(&mut self, body: &Body, label: Label) {
        let block = &body.blocks[label];
        let last = block.end - 1;
        if let [edge] = block.successors[..] {
            if edge.to <= label {
                self.blocks[edge.to].loop_end.get_or_insert(last);
            }
            for (&arg, &param) in block.args.iter().zip(&body.blocks[edge.to].params) {
                self.list_read(last, arg.index() as u32, Kind::Argument, Field::NONE, NONE);
                self.lives[arg.index()].hint = param;
            }
        }
        for at in (block.start..block.end).rev() {
            if body.insts[at as usize].row > row::JUMP {
                self.list_operands(body, label, at);
            }
        }
        for param in &block.params {
            self.define(param.index() as u32, label, block.start);
            self.lives[param.index()].is_param = true;
        }
        if let Some(mut end) = self.blocks[label].loop_end {
            // A loop that starts inside this one and ends after it is swallowed too.
            while let Some((_, inner_end)) = self.loops.pop_if(|&mut (start, _)| start <= end) {
                end = end.max(inner_end);
            }
            self.loops.push((block.start, end));
        }
    }

    fn list_operands(&mut self, body: &Body, label: Label, at: u32) {
        let inst = &body.insts[at as usize];
        let [first_read, first_write] = [self.reads.len(), self.writes.len()];
        let mut has_tie = false;
        let reserved = operands::visit(
            body,
            inst,
            #[inline(always)]
            |operand| {
                let operands::Operand { value, kind, field, tied_to, fixed, .. } = operand;
                if kind.is_write() {
                    self.define(value, label, at);
                    let next_use = self.life(value).next_use;
                    self.writes.push(Use { at, value, next_use, partner: fixed.into(), field, tied_to, kind });
                    has_tie |= tied_to != Field::NONE;
                } else {
                    self.list_read(at, value, kind, field, fixed.into());
                    if kind == Kind::ReadFixed {
                        let life = self.life(value);
                        life.hint = Reg::physical(life.class, fixed);
                    }
                }
            },
        );
        for result in if has_tie { &self.writes[first_write..] } else { &[] } {
            if let Some(input) = self.reads[first_read..].iter_mut().find(|input| input.field == result.tied_to) {
                input.kind = Kind::ReadTied;
                input.partner = result.value;
                self.lives[input.value as usize].hint = self.lives[result.value as usize].hint;
            }
        }
        self.written = self.written.with(reserved.changed);
        if reserved.reading.with(reserved.writing).meets(body.usable) {
            self.reserved.push((at, reserved));
            if let Some(extra) = body.extras.get(inst.extra as usize).filter(|extra| !extra.clobbers.is_empty()) {
                self.calls.push((at, extra.clobbers));
            }
        }
    }

    #[inline]
    fn list_read(&mut self, at: u32, value: u32, kind: Kind, field: Field, partner: u32) {
        let life = self.life(value);
        life.end = life.end.max(at);
        let next_use = std::mem::replace(&mut life.next_use, at);
        self.reads.push(Use { at, value, next_use, partner, field, tied_to: Field::NONE, kind });
    }

    /// The loops that have been passed are just those that start after the definition.
    #[inline]
    fn define(&mut self, value: u32, label: Label, at: u32) {
        let life = &mut self.lives[value as usize];
        (life.start, life.block) = (at, label);
        if self.loops.last().is_some_and(|&(start, _)| start <= life.end) {
            let (_, end) = self.loops[self.loops.partition_point(|&(start, _)| start > life.end)];
            life.end = life.end.max(end);
        }
    }
}
