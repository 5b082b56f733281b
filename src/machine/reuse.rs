//! Drops instructions whose work is already done: extensions of what is zero above, and tests whose flags are set.
//!
//! Patterns are each right alone, so they extend every narrow value and compare before every branch. This runs on the
//! SSA form, and relies on the allocator adding only moves that leave the flags alone.

use smallvec::SmallVec;

use super::{Body, Inst, Label, Reg, Traits, row};
use crate::ir::Arena;

pub(crate) fn run(body: &mut Body) {
    let mut aliases = vec![Reg::NONE; body.virtuals.len()];
    if drop_extensions(body, &mut aliases) {
        body.rename(&mut aliases);
    }
    if reuse_flags(body, &mut aliases) {
        body.rename(&mut aliases);
    }
}

/// For each virtual register, the bit from which it is known to be zero.
fn known_zeros(body: &Body) -> Vec<u8> {
    /// A parameter still rising after this many sweeps loses every parameter what is known of it.
    const MAX_SWEEPS: usize = 8;
    let mut zeros = vec![64; body.virtuals.len()];
    for inst in &body.insts {
        let row = body.row(inst);
        if let Some(result) = row.result() {
            zeros[inst.regs[result].index()] = row.zeroes;
        }
    }
    let params = || body.blocks.items.iter().flat_map(|block| &block.params);
    params().for_each(|param| zeros[param.index()] = 0);
    for _ in 0..MAX_SWEEPS {
        let mut changed = false;
        for block in body.blocks.items.iter().filter(|block| !block.args.is_empty()) {
            for (arg, param) in block.args.iter().zip(&body.blocks[block.successors[0].to].params) {
                let known = if arg.is_virtual() { zeros[arg.index()] } else { 64 };
                changed |= known > zeros[param.index()];
                zeros[param.index()] = zeros[param.index()].max(known);
            }
        }
        if !changed {
            return zeros;
        }
    }
    params().for_each(|param| zeros[param.index()] = 64);
    zeros
}

fn drop_extensions(body: &mut Body, aliases: &mut [Reg]) -> bool {
    let rows = body.rows;
    let is_extension = |inst: &Inst| rows[usize::from(inst.row)].is(Traits::EXTENDS) && inst.regs[1].is_virtual();
    if !body.insts.iter().any(is_extension) {
        return false;
    }
    let zeros = known_zeros(body);
    let mut dropped = false;
    for inst in body.insts.iter_mut().filter(|inst| is_extension(inst)) {
        if zeros[inst.regs[1].index()] <= rows[usize::from(inst.row)].zeroes {
            aliases[inst.regs[0].index()] = inst.regs[1];
            *inst = Inst::new(row::NOTHING, inst.source);
            dropped = true;
        }
    }
    dropped
}

/// Whether `later` computes what `earlier` did, from the same registers.
fn repeats(body: &Body, earlier: &Inst, later: &Inst) -> bool {
    let row = body.row(later);
    let same = |index: usize| earlier.regs[index] == later.regs[index];
    let is_exchanged = || {
        let inputs: SmallVec<[usize; 2]> = row.inputs().map(|(index, _)| index).collect();
        matches!(inputs[..], [a, b] if (earlier.regs[a], earlier.regs[b]) == (later.regs[b], later.regs[a]))
    };
    earlier.row == later.row
        && earlier.number == later.number
        && !row.is(Traits::EFFECT | Traits::READS_FLAGS | Traits::CUSTOM)
        && !later.accesses_memory(row)
        && (row.inputs().all(|(index, _)| same(index)) || row.is(Traits::COMMUTES) && is_exchanged())
}

/// Whether `rest[0]` tests the result of `earlier`, whose flags answer all that is asked of them after it.
fn retests(body: &Body, earlier: &Inst, rest: &[Inst]) -> bool {
    let setter = body.row(earlier);
    let test = body.row(&rest[0]);
    let same_value = |result: usize| {
        earlier.regs[result] == rest[0].regs[0] && setter.operands[result].bits == test.operands[0].bits
    };
    if !test.is(Traits::TESTS_INPUT) || !setter.result().is_some_and(same_value) {
        return false;
    }
    let readers = rest[1..].iter().scan(false, |overwritten, inst| {
        (!std::mem::replace(overwritten, body.row(inst).is(Traits::WRITES_FLAGS))).then_some(inst)
    });
    let mut readers = readers.filter(|inst| body.row(inst).is(Traits::READS_FLAGS));
    setter.is(Traits::TESTS_RESULT) || setter.is(Traits::RESULT_FLAGS) && readers.all(|inst| body.asks_of_result(inst))
}

fn reuse_flags(body: &mut Body, aliases: &mut [Reg]) -> bool {
    let predecessors = body.predecessor_counts();
    let mut inherited: Arena<Label, Option<usize>> = Arena::filled(body.blocks.len(), None);
    let mut renamed = false;
    for label in body.blocks.keys() {
        let range = body.blocks[label].range();
        let mut setter = inherited[label];
        for at in range.clone() {
            let inst = body.insts[at];
            let row = body.row(&inst);
            if !row.is(Traits::WRITES_FLAGS) {
                continue;
            }
            match setter.map(|setter| body.insts[setter]) {
                Some(earlier) if repeats(body, &earlier, &inst) => {
                    for (index, _) in row.operands.iter().enumerate().filter(|(_, spec)| spec.role.is_result()) {
                        aliases[inst.regs[index].index()] = earlier.regs[index];
                        renamed = true;
                    }
                }
                Some(earlier) if retests(body, &earlier, &body.insts[at..range.end]) => {}
                _ => {
                    setter = Some(at);
                    continue;
                }
            }
            body.insts[at] = Inst::new(row::NOTHING, inst.source);
        }
        for edge in body.blocks[label].successors.iter().filter(|edge| predecessors[edge.to] == 1) {
            inherited[edge.to] = setter;
        }
    }
    renamed
}
