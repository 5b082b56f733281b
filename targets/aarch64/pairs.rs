//! Joins neighbouring accesses into pairs, and an access with the step of its base.
//!
//! Spills and slots are neighbours only once the frame is laid out, and two registers side by side in one instruction
//! ask nothing of the allocator. So this comes last. An access moves only past instructions that have no register in
//! common with it, and that cannot touch its bytes. One that is volatile or atomic stays, and nothing passes it.

use super::form::{Mode, reaches};
use super::frame::Frame;
use super::lower::memory_rows;
use super::table::{SP, ZERO, row};
use crate::Context;
use crate::ir::Function;
use crate::machine::{Address, Anchor, Arg, Body, Inst, Reg, Traits, row as shared};

/// How many instructions ahead a partner is looked for.
const WINDOW: usize = 20;
/// The `Inst::number` of an access to a spill slot, which no pointer of the program's can reach.
const SPILL: i64 = 1;

/// The rows for one register, each with the row for two and its size.
const PAIRS: [(u16, u16, i32); 11] = [
    (row::LOAD64, row::LOAD_PAIR_X, 8),
    (row::STORE64, row::STORE_PAIR_X, 8),
    (row::LOAD32, row::LOAD_PAIR_W, 4),
    (row::STORE32, row::STORE_PAIR_W, 4),
    (row::LOAD32_SEXT64, row::LOAD_PAIR_SEXT, 4),
    (row::LOAD_S, row::LOAD_PAIR_S, 4),
    (row::STORE_S, row::STORE_PAIR_S, 4),
    (row::LOAD_D, row::LOAD_PAIR_D, 8),
    (row::STORE_D, row::STORE_PAIR_D, 8),
    (row::LOAD_Q, row::LOAD_PAIR_Q, 16),
    (row::STORE_Q, row::STORE_PAIR_Q, 16),
];

pub(super) fn is_spill(inst: &Inst) -> bool {
    inst.number == SPILL && inst.row != row::PREFETCH
}

/// Whether the instruction was made for an access that is volatile, atomic or meant to fault.
pub(super) fn is_pinned(inst: &Inst, function: &Function) -> bool {
    function[inst.blamed].op.access().is_some_and(|access| !access.is_simple())
}

/// Gives each access its final row and address, and then joins them.
pub(super) fn run(function: &Function, body: &mut Body, frame: &Frame, cx: &Context) {
    for at in body.order.iter().flat_map(|&label| body.blocks[label].range()) {
        let inst = &mut body.insts[at];
        let is_spill = inst.address.anchor == Anchor::Spills;
        match inst.row {
            shared::SPILL => inst.row = memory_rows(inst.regs[1].class(), inst.number as u32).1,
            shared::RELOAD => inst.row = memory_rows(inst.regs[0].class(), inst.number as u32).0,
            row::STORE32_ZERO => (inst.row, inst.regs[1]) = (row::STORE32, ZERO),
            row::STORE64_ZERO => (inst.row, inst.regs[1]) = (row::STORE64, ZERO),
            _ => {}
        }
        if is_spill {
            inst.number = SPILL;
        }
        inst.address = frame.resolve(inst.address);
    }
    if !cx.options.optimize() {
        return;
    }
    let mut joiner = Joiner { function, body };
    for position in 0..joiner.body.order.len() {
        let range = joiner.body.blocks[joiner.body.order[position]].range();
        range.clone().for_each(|at| _ = joiner.pair(at, range.end));
        range.clone().for_each(|at| _ = joiner.advance_base(at, range.end));
    }
}

struct Joiner<'a> {
    function: &'a Function,
    body: &'a mut Body,
}

impl Joiner<'_> {
    /// The number of bytes, if this is an access that may move.
    fn plain_access(&self, inst: &Inst) -> Option<i32> {
        let row = self.body.row(inst);
        let bits = row.operands.iter().map(|spec| spec.memory_bits).max().filter(|&bits| bits > 0)?;
        let is_located = self.body.locates_faults && self.function.may_fault(inst.blamed);
        let is_free = is_spill(inst) || !is_pinned(inst, self.function) && !is_located;
        (is_free && inst.row != row::PREFETCH && row.steps.len() == 1).then_some(i32::from(bits) / 8)
    }

    /// Whether the access's address is a register and an offset, and nothing more.
    fn is_simple(address: Address) -> bool {
        address.anchor == Anchor::None && !address.index.is_some() && address.mode == Mode::PLAIN
    }

    /// Whether a plain access may change places with another instruction.
    fn can_pass(&self, access: &Inst, bytes: i32, other: &Inst) -> bool {
        let body = &*self.body;
        let row = body.row(other);
        if !body.effects(access).commutes_with(body.effects(other)) {
            return false;
        }
        if !other.accesses_memory(row) {
            return !row.is(Traits::EFFECT);
        }
        let Some(other_bytes) = self.plain_access(other) else { return false };
        let [own, theirs] = [access.address, other.address];
        let is_apart = match own.base == theirs.base && Self::is_simple(theirs) {
            true => own.offset + bytes <= theirs.offset || theirs.offset + other_bytes <= own.offset,
            false => is_spill(access) != is_spill(other),
        };
        is_apart || !row.is(Traits::EFFECT) && !body.row(access).is(Traits::EFFECT)
    }

    fn pair(&mut self, at: usize, end: usize) -> Option<()> {
        let first = self.body.insts[at];
        let (_, row, bytes) = PAIRS.into_iter().find(|&(single, ..)| single == first.row)?;
        self.plain_access(&first).filter(|_| Self::is_simple(first.address))?;
        let base = first.address.base;
        let is_load = first.regs[0].is_some();
        let data = |inst: &Inst| inst.regs[usize::from(!is_load)];
        for partner in at + 1..end.min(at + WINDOW) {
            if self.body.effects(&self.body.insts[partner - 1]).writes.contains(base) {
                return None;
            }
            let second = self.body.insts[partner];
            let (low, high) =
                if first.address.offset < second.address.offset { (first, second) } else { (second, first) };
            let is_neighbour =
                second.row == first.row && high.address == low.address.plus(bytes) && high.number == low.number;
            if !is_neighbour || is_load && data(&low) == data(&high) || !reaches(row, low.address) {
                continue;
            }
            self.plain_access(&second)?;
            let can_move =
                |inst| self.body.insts[at + 1..partner].iter().all(|other| self.can_pass(inst, bytes, other));
            let (kept, dropped) = match (can_move(&second), can_move(&first)) {
                (true, _) => (at, partner),
                (_, true) => (partner, at),
                _ => continue,
            };
            let [a, b, address] = [Arg::Reg(data(&low)), Arg::Reg(data(&high)), Arg::Address(low.address)];
            let operands = if is_load { [a, b, address] } else { [address, a, b] };
            self.body.insts[kept] = Inst { number: low.number, ..self.body.insts[kept].replaced_by(row, &operands) };
            self.body.delete(dropped);
            return Some(());
        }
        None
    }

    /// The register that an instruction adds a number to in its place, and that number.
    fn step(inst: &Inst) -> Option<(Reg, i32)> {
        let sign = [(row::ADD64_I, 1), (row::SUB64_I, -1)].into_iter().find(|&(row, _)| row == inst.row)?.1;
        (inst.regs[0] == inst.regs[1]).then_some((inst.regs[0], sign * inst.number as i32))
    }

    /// Joins an access and the step of its base, of which either may be at `at`. The access stays where it is.
    fn advance_base(&mut self, at: usize, end: usize) -> Option<()> {
        let body = &*self.body;
        let first = body.insts[at];
        let base = Self::step(&first).map_or(first.address.base, |(base, _)| base);
        if !base.is_some() || base == SP {
            return None;
        }
        let next = (at + 1..end.min(at + WINDOW)).find(|&other| {
            let inst = &body.insts[other];
            body.effects(inst).touched().contains(base)
                || body.row(inst).is(Traits::CUSTOM) && body.row(inst).is(Traits::EFFECT)
        })?;
        let (access_at, step_at) = if Self::step(&first).is_some() { (next, at) } else { (at, next) };
        let access = body.insts[access_at];
        let (_, step) = Self::step(&body.insts[step_at]).filter(|&(stepped, _)| stepped == base)?;
        self.plain_access(&access)?;
        if !Self::is_simple(access.address) || access.address.base != base || access.regs.contains(&base) {
            return None;
        }
        // From the base as it was before the step.
        let offset = access.address.offset + if step_at < access_at { step } else { 0 };
        let mode = [(0, Mode::POST), (step, Mode::PRE)].into_iter().find(|&(wanted, _)| wanted == offset)?.1;
        let address = Address { mode, ..Address::of(base, step) };
        reaches(access.row, address).then(|| {
            self.body.insts[access_at].address = address;
            self.body.delete(step_at);
        })
    }
}
