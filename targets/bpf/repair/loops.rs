//! Mends loops of which the verifier cannot see that they end.

use super::truth::{Truth, is_number};
use crate::ir::{Block, Cursor, Function, Op, Value};
use crate::targets::bpf::verifier::{Callees, Fault, Verdict};

/// Turns a test of `i != n` into `i < n`, where `i` counts up to `n` in steps of one. An optimizer likes the first,
/// but an old verifier learns nothing from it, and lets `i` run past every `n`.
pub(super) fn order_exit_tests(function: &mut Function, verdict: &Verdict, callees: &Callees) -> bool {
    let is_equality = |branch: Value| {
        let test = function.insts.get(branch).filter(|inst| inst.op == Op::Branch);
        test.is_some_and(|branch| matches!(function[branch.args[0]].op, Op::Eq | Op::Ne))
    };
    let branches: Vec<Value> =
        verdict.suspects.keys().map(|&(reader, _)| reader).filter(|&branch| is_equality(branch)).collect();
    if branches.is_empty() {
        return false;
    }
    let uses = function.use_counts();
    let mut truth = Truth::new(function, Some(callees));
    let mut changes = Vec::new();
    for branch in branches {
        let block = truth.homes[branch];
        let test = function[branch].args[0];
        let counts_up = |&side: &usize| counts_up(function, &mut truth, block, side) == Some(true);
        if function.terminator(block) == branch
            && uses[test] == 1
            && let Some(side) = (0..2).find(counts_up)
        {
            let op = if function[test].op == Op::Eq { Op::Uge } else { Op::Ult };
            changes.push((test, if side == 0 { op } else { op.swapped() }));
        }
    }
    changes.iter().for_each(|&(test, op)| function[test].op = op);
    !changes.is_empty()
}

/// A value that is another plus a constant, for as long as it is from 0 to `greatest`.
struct Count {
    base: Value,
    added: u64,
    greatest: u64,
}

impl Count {
    fn of(function: &Function, truth: &Truth, value: Value) -> Count {
        let mut count = Count { base: value, added: 0, greatest: u64::MAX };
        loop {
            let inst = &function[count.base];
            let extension = truth.extension(count.base);
            let bits = extension.map_or(inst.ty.bits(), |(_, bits, op)| bits - u32::from(op == Op::SExt));
            count.greatest = count.greatest.min(u64::MAX >> (64 - bits.min(64)));
            count.base = match (inst.op, extension) {
                (_, Some((source, ..))) => source,
                (Op::Trunc, _) => inst.args[0],
                (Op::Add, _) if count.added == 0 && function.as_const(inst.args[1]) == Some(1) => {
                    count.added = 1;
                    inst.args[0]
                }
                _ => return count,
            };
        }
    }
}

/// Whether one side of the test that ends a block starts at or below the other, and leaves the loop on reaching it.
fn counts_up(function: &Function, truth: &mut Truth, block: Block, side: usize) -> Option<bool> {
    let test = &function[function[function.terminator(block)].args[0]];
    let limit = test.args[1 - side];
    let header = truth.loops.innermost(block)?;
    let (from, edge) = truth.entry_edge(block, limit)?;
    let tested = Count::of(function, truth, test.args[side]);
    let position = function.blocks[header].params.iter().position(|&param| param == tested.base)?;
    let passed = |from: Block, edge: u32| function.blocks[from].edges[edge as usize].args[position];
    let start = function.as_const(passed(from, edge))?.checked_add(tested.added)?;
    let (least, greatest) =
        is_number(function[limit].ty).then(|| truth.known_along(limit, from, edge))?.range().unsigned;
    let steps_by_one = |&(latch, edge): &(Block, u32)| {
        let next = Count::of(function, truth, passed(latch, edge));
        truth.dominators.dominates(block, latch)
            && (next.base, next.added) == (tested.base, 1)
            && greatest <= next.greatest
    };
    let equal_edge = &function.blocks[block].edges[usize::from(test.op == Op::Ne)];
    let mut latches = truth.cfg.incoming(header).iter().filter(|&&(latch, _)| truth.loops.contains(header, latch));
    Some(
        start <= least
            && greatest <= tested.greatest
            && !truth.loops.contains(header, equal_edge.to)
            && latches.all(steps_by_one),
    )
}

/// Moves each narrow variable that the verifier would count with to the high half of a word, where it follows no value.
/// A loop over an iterator must come back to a state that it has been in.
pub(super) fn hide_counters(function: &mut Function, verdict: &Verdict) -> bool {
    let stores = verdict.objections.iter().filter(|(_, objection)| objection.fault == Fault::Counter);
    let stores =
        stores.filter_map(|(&store, _)| function.insts.get(store)).filter(|inst| matches!(inst.op, Op::Store(_)));
    let mut changed = false;
    for address in stores.map(|store| store.args[0]).collect::<Vec<_>>() {
        let Op::Slot(slot) = function[address].op else { continue };
        if function.slots[slot].size > 4 || function.slots[slot].align_log2 > 2 {
            continue;
        }
        function.slots[slot].size = 8;
        function.slots[slot].align_log2 = 3;
        let users: Vec<Value> = function.instructions().collect();
        let rest = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
        let moved = Cursor::new(function, Function::ENTRY, function.origin).offset(address, 4);
        function.blocks[Function::ENTRY].insts.extend(rest);
        let replace = |arg: &mut Value| *arg = if *arg == address { moved } else { *arg };
        users.into_iter().for_each(|user| function[user].args.iter_mut().for_each(replace));
        let edges = function.blocks.items.iter_mut().flat_map(|block| &mut block.edges);
        edges.flat_map(|edge| &mut edge.args).for_each(replace);
        changed = true;
    }
    changed
}
