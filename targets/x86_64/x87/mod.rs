//! Puts `x86_fp80` values on the x87's stack.
//!
//! The x87 has no registers to allocate, only a stack of eight, and most instructions work on its top. So the allocator
//! hands out seven *flat* registers, as if it had, and every pass treats them as any others. This pass runs last. It
//! follows which flat register is at which depth, brings each instruction's operands to where it takes them, and pops
//! a value as soon as it is dead. The eighth place is for the copy that an instruction uses up.
//!
//! The first edge into a block decides the order of the stack there, and the others bring theirs into that order. Calls,
//! assembly and indirect jumps clobber all flat registers, so the stack is empty at each of them.

mod stack;

use iced_x86::Code;

use self::stack::Stack;
use super::abi;
use super::emit::Emitter;
use super::table::{code, row};
use crate::ir::Arena;
use crate::machine::{Arg, Body, Class, Inst, Label, MachineBlock, Reg, RegSet, Successor, liveness, row as shared};
use crate::{Error, Result};

/// The flat registers from the bottom of the stack to its top.
type Order = smallvec::SmallVec<[Reg; 8]>;

struct Stackifier<'a> {
    body: &'a mut Body,
    predecessors: Arena<Label, u32>,
    /// How each block finds the stack, once that is decided.
    entries: Arena<Label, Option<Order>>,
}

pub(super) fn run(body: &mut Body) -> Result<()> {
    liveness::compute(body);
    let mut entries = Arena::filled(body.blocks.len(), None);
    entries[Body::ENTRY] = Some(Order::new());
    let laid_out = std::mem::take(&mut body.order);
    let mut pass = Stackifier { predecessors: body.predecessor_counts(), entries, body };
    let mut aside = Vec::new();
    for (position, &label) in laid_out.iter().enumerate() {
        let stack = pass.block(label)?;
        pass.body.order.push(label);
        let next = laid_out.get(position + 1).copied();
        let mut has_follower = false;
        for edge in 0..pass.body.blocks[label].successors.len() {
            let falls_through = Some(pass.body.blocks[label].successors[edge].to) == next;
            let Some(between) = pass.edge(label, edge, &stack)? else { continue };
            if falls_through && !std::mem::replace(&mut has_follower, true) {
                pass.body.order.push(between);
            } else {
                aside.push(between);
            }
        }
    }
    body.order.extend(aside);
    Ok(())
}

impl Stackifier<'_> {
    fn live_in(&self, label: Label) -> RegSet {
        self.body.blocks[label].live_in.within(abi::X87)
    }

    /// Rewrites a block, and gives the stack that it ends with.
    fn block(&mut self, label: Label) -> Result<Order> {
        let live_in = self.live_in(label);
        let passed = if self.body.blocks[label].symbol.is_some() { RegSet(0) } else { live_in };
        let entry = self.entries[label].get_or_insert_with(|| passed.iter().collect()).clone();
        let insts = self.body.insts_of(label).to_vec();
        let mut live = self.body.live_out(label);
        let mut live_after = vec![live; insts.len()];
        for (at, inst) in insts.iter().enumerate().rev() {
            live_after[at] = live;
            live = self.body.effects(inst).live_before(live);
        }
        let (last, rest) = insts.split_last().expect("a block ends in a terminator");
        let mut stack = Stack::new(entry, insts[0].source);
        stack.settle(live_in);
        for (inst, &live) in rest.iter().zip(&live_after) {
            stack.run(self.body, inst, live)?;
            stack.settle(live);
        }
        // Exchanges and pops leave the flags alone, so the edge that matters most has them before its branch.
        let successors = self.body.blocks[label].successors.iter();
        if let Some(to) = successors.max_by(|a, b| a.probability.total_cmp(&b.probability)).map(|edge| edge.to)
            && let Some(wanted) = &self.entries[to]
            && stack.holds_just(wanted)
        {
            stack.arrange(wanted)?;
        }
        stack.run(self.body, last, live_after[rest.len()])?;
        let block = &mut self.body.blocks[label];
        block.start = self.body.insts.len() as u32;
        self.body.insts.append(&mut stack.code);
        block.end = self.body.insts.len() as u32;
        Ok(stack.order)
    }

    /// Makes the stack that leaves by an edge what its target expects. Gives the block for that, if it takes one.
    fn edge(&mut self, from: Label, edge: usize, order: &Order) -> Result<Option<Label>> {
        let last = *self.body.terminator(from);
        let Successor { to, probability } = self.body.blocks[from].successors[edge];
        // A call that unwinds leaves no results.
        let unwinds = edge > 0 && matches!(last.row, row::CALL | row::CALL_INDIRECT);
        let mut stack = Stack::new(if unwinds { Order::new() } else { order.clone() }, last.source);
        match &self.entries[to] {
            Some(wanted) => stack.settle(wanted.iter().copied().collect()),
            None if self.predecessors[to] > 1 => stack.pop_dead(self.live_in(to)),
            // A block that is entered here alone can pop for itself.
            None => {}
        }
        let wanted = self.entries[to].get_or_insert_with(|| stack.order.clone());
        stack.arrange(wanted)?;
        if stack.code.is_empty() {
            return Ok(None);
        }
        if matches!(last.row, row::JUMP_INDIRECT | row::JUMP_BY_THUNK) {
            return Err(Error::internal("a value is on the x87's stack at a jump that cannot be diverted"));
        }
        let start = self.body.insts.len() as u32;
        self.body.insts.extend(stack.code.into_iter().chain([Inst::new(shared::JUMP, last.source)]));
        let source = &self.body.blocks[from];
        let between = MachineBlock {
            start,
            end: self.body.insts.len() as u32,
            successors: [Successor { to, probability: 1.0 }][..].into(),
            frequency: source.frequency * probability,
            loop_depth: source.loop_depth,
            has_frame: source.has_frame,
            ..MachineBlock::default()
        };
        let between = self.body.blocks.push(between);
        self.body.blocks[from].successors[edge].to = between;
        Ok(Some(between))
    }
}

impl Emitter<'_> {
    /// Replaces the top of the stack by a copy of a deeper place, if the condition holds.
    pub fn move_to_top_if(&mut self, inst: &Inst) -> Result<()> {
        let conditional_move = match inst.code {
            code::B => Code::Fcmovb_st0_sti,
            code::E => Code::Fcmove_st0_sti,
            code::BE => Code::Fcmovbe_st0_sti,
            code::P => Code::Fcmovu_st0_sti,
            code::AE => Code::Fcmovnb_st0_sti,
            code::NE => Code::Fcmovne_st0_sti,
            code::A => Code::Fcmovnbe_st0_sti,
            code::NP => Code::Fcmovnu_st0_sti,
            // The x87 knows nothing of signs and overflows.
            other => {
                let skip = self.new_label();
                self.branch(Some(self.body.codes[usize::from(other)].opposite), skip);
                self.put(Code::Fstp_sti, &[Arg::Number(0)])?;
                self.put(Code::Fld_sti, &[Arg::Number(inst.number - 1)])?;
                self.bind(skip);
                return Ok(());
            }
        };
        self.put(conditional_move, &[Arg::Number(0), Arg::Number(inst.number)])
    }
}

fn is_flat(reg: Reg) -> bool {
    reg.is_some() && reg.class() == Class::Stack
}
