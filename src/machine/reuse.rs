//! Drops instructions whose work is already done: extensions of what is zero above, and tests whose flags are set.
//!
//! Patterns are each right alone, so they extend every narrow value and compare before every branch. This runs on the
//! SSA form, and relies on the allocator adding only moves that leave the flags alone.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Body, Inst, Label, Reg, Role, Traits, row};
use crate::ir::Arena;

/// How far a subtraction moves up to stand for a comparison, and how many earlier tests a value is looked for in.
const MAX_RISE: usize = 8;
const MAX_TESTS: usize = 8;

pub(crate) fn run(body: &mut Body) {
    let mut aliases = vec![Reg::NONE; body.virtuals.len()];
    if drop_extensions(body, &mut aliases) {
        body.rename(&aliases);
    }
    if reuse_flags(body, &mut aliases) {
        body.rename(&aliases);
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

/// The places of the instructions that read the flags which the first of these sets.
fn readers(body: &Body, insts: Range<usize>) -> impl Iterator<Item = usize> {
    let until_overwritten = insts.skip(1).scan(false, |overwritten, at| {
        (!std::mem::replace(overwritten, body.row(&body.insts[at]).is(Traits::WRITES_FLAGS))).then_some(at)
    });
    until_overwritten.filter(|&at| body.row(&body.insts[at]).is(Traits::READS_FLAGS))
}

/// Whether the first of `rest` tests the result of `earlier`, whose flags answer all that is asked of them after it.
fn retests(body: &Body, earlier: &Inst, rest: Range<usize>) -> bool {
    let later = &body.insts[rest.start];
    let setter = body.row(earlier);
    let test = body.row(later);
    let same_value =
        |result: usize| earlier.regs[result] == later.regs[0] && setter.operands[result].bits == test.operands[0].bits;
    test.is(Traits::TESTS_INPUT)
        && setter.result().is_some_and(same_value)
        && (setter.is(Traits::TESTS_RESULT)
            || setter.is(Traits::RESULT_FLAGS) && readers(body, rest).all(|at| body.asks_of_result(&body.insts[at])))
}

/// The registers whose difference an instruction sets the flags for, and its width.
fn compared(body: &Body, inst: &Inst) -> Option<([Reg; 2], u8)> {
    let (operands, bits) = body.row(inst).compares?;
    let regs = operands.map(|operand| inst.regs[usize::from(operand)]);
    regs.iter().all(|reg| reg.is_some()).then_some((regs, bits.get()))
}

/// Lets the readers of the first of `rest` read the flags of `other` instead, if the two compare the same registers.
fn read_other_comparison(body: &mut Body, rest: Range<usize>, other: &Inst) -> bool {
    let Some((([a, b], bits), theirs)) = compared(body, &body.insts[rest.start]).zip(compared(body, other)) else {
        return false;
    };
    if theirs != ([b, a], bits) {
        return theirs == ([a, b], bits);
    }
    let swapped = |at: usize| {
        let reader = &body.insts[at];
        let has_code = body.row(reader).operands.iter().any(|spec| spec.role == Role::Code);
        if has_code { Some((at, body.codes[usize::from(reader.code)].swapped?)) } else { None }
    };
    let Some(codes) = readers(body, rest).map(swapped).collect::<Option<SmallVec<[_; 2]>>>() else { return false };
    codes.into_iter().for_each(|(at, code)| body.insts[at].code = code);
    true
}

/// Whether the instruction at the start of `rest` has become needless, given the one whose flags stand there.
fn shares_comparison(body: &mut Body, setter: usize, block: &Range<usize>, rest: Range<usize>) -> bool {
    let [earlier, later] = [setter, rest.start].map(|at| body.insts[at]);
    if body.row(&later).result().is_none() {
        return read_other_comparison(body, rest, &earlier);
    }
    // A subtraction takes the place of a comparison just above it. Its own readers need the flags as they were.
    let can_rise = body.row(&earlier).result().is_none()
        && !body.row(&later).is(Traits::EFFECT)
        && block.contains(&setter)
        && rest.start - setter <= MAX_RISE;
    let rises = can_rise && read_other_comparison(body, setter..rest.start, &later);
    if rises {
        body.insts[setter] = later;
    }
    rises
}

fn reuse_flags(body: &mut Body, aliases: &mut [Reg]) -> bool {
    let predecessors = body.predecessor_counts();
    let mut inherited: Arena<Label, Option<usize>> = Arena::filled(body.blocks.len(), None);
    let mut renamed = false;
    // The block's instructions whose flags are read. Each was selected for a test, and maybe again for its value.
    let mut tests = Vec::new();
    for label in body.blocks.keys() {
        let range = body.blocks[label].range();
        let mut setter = inherited[label];
        tests.clear();
        for at in range.clone() {
            let row = body.row(&body.insts[at]);
            if row.is(Traits::READS_FLAGS) {
                tests.extend(setter.filter(|&setter| body.row(&body.insts[setter]).result().is_some()));
            }
            if !row.is(Traits::WRITES_FLAGS) {
                continue;
            }
            // A branch that compares by itself must stay, even where it repeats another.
            if row.is(Traits::BRANCH) {
                setter = None;
                continue;
            }
            // An input may be the result of an instruction that has just been dropped.
            if renamed {
                let inputs = body.insts[at].regs.iter_mut().filter(|reg| reg.is_virtual());
                inputs.filter(|reg| aliases[reg.index()].is_some()).for_each(|reg| *reg = aliases[reg.index()]);
            }
            let inst = body.insts[at];
            let rest = at..range.end;
            let is_twin = |&earlier: &usize| repeats(body, &body.insts[earlier], &inst);
            let twin = setter.filter(is_twin).or_else(|| {
                let earlier = tests.iter().rev().take(MAX_TESTS).copied().find(is_twin)?;
                readers(body, rest.clone()).next().is_none().then_some(earlier)
            });
            if let Some(earlier) = twin {
                for (index, _) in row.operands.iter().enumerate().filter(|(_, spec)| spec.role.is_result()) {
                    aliases[inst.regs[index].index()] = body.insts[earlier].regs[index];
                    renamed = true;
                }
            } else if !setter.is_some_and(|setter| {
                retests(body, &body.insts[setter], rest.clone())
                    || row.compares.is_some() && shares_comparison(body, setter, &range, rest)
            }) {
                setter = Some(at);
                continue;
            }
            body.insts[at] = Inst::new(row::NOTHING, inst.source);
        }
        for edge in body.blocks[label].successors.iter().filter(|edge| predecessors[edge.to] == 1) {
            inherited[edge.to] = setter;
        }
    }
    renamed
}
