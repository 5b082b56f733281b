//! Computes values as late as costs nothing.
//!
//! An instruction overwrites its first operand, so `x + 1` needs no copy once the other readers of `x` are past. And a
//! value that only a later test needs should not be verified on the paths that leave before it.

use crate::ir::{Arena, Block, Cfg, Dominators, Function, Op, Value};

/// How many branches a value moves past.
const MOST_BRANCHES: usize = 8;

#[derive(Clone, Copy)]
enum Users {
    None,
    /// In this block, and perhaps in others that it dominates.
    In(Block),
    Scattered,
}

pub(super) fn delay(function: &mut Function) {
    move_past_branches(function);
    let mut is_waiting = Arena::filled(function.insts.len(), false);
    for block in function.blocks.keys() {
        delay_in_block(function, block, &mut is_waiting);
    }
}

/// Moves each value to the later block that uses it first, if only branches lie between.
fn move_past_branches(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut users = Arena::filled(function.insts.len(), Users::None);
    let is_quiet: Arena<Block, bool> = function
        .blocks
        .items
        .iter()
        .map(|data| {
            data.insts.iter().all(|&value| !function[value].op.has_effect() || function[value].op == Op::Branch)
        })
        .collect();
    let leads_to = |home: Block, user: Block| {
        let only_source = |&block: &Block| if let [(source, _)] = cfg.incoming(block) { Some(*source) } else { None };
        let mut path = std::iter::successors(only_source(&user), only_source).take(MOST_BRANCHES);
        path.find(|&block| block == home || !is_quiet[block]) == Some(home)
    };
    let mut arrivals: Arena<Block, Vec<Value>> = Arena::filled(function.blocks.len(), Vec::new());
    for &block in cfg.order.iter().rev() {
        let note = |users: &mut Users, block| {
            *users = match *users {
                Users::In(first) if dominators.dominates(first, block) => Users::In(first),
                Users::In(other) if !dominators.dominates(block, other) => Users::Scattered,
                Users::None | Users::In(_) => Users::In(block),
                Users::Scattered => Users::Scattered,
            }
        };
        function.blocks[block].edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| note(&mut users[arg], block));
        let (mut insts, mut is_last_stretch) = (std::mem::take(&mut function.blocks[block].insts), true);
        insts.reverse();
        insts.retain(|&value| {
            let op = function[value].op;
            is_last_stretch &= !op.has_effect() || op == Op::Branch;
            let may_move = is_last_stretch && (op.is_pure() || matches!(op, Op::Load(_) | Op::Patched(_)));
            let home = match users[value] {
                Users::In(user) if may_move && user != block && leads_to(block, user) => user,
                _ => block,
            };
            function[value].args.iter().for_each(|&arg| note(&mut users[arg], home));
            arrivals[home].extend((home != block).then_some(value));
            home == block
        });
        insts.reverse();
        function.blocks[block].insts = insts;
    }
    for (data, values) in function.blocks.items.iter_mut().zip(arrivals.items) {
        data.insts.splice(0..0, values.into_iter().rev());
    }
}

/// Moves each operation on one variable down to its first user.
fn delay_in_block(function: &mut Function, block: Block, is_waiting: &mut Arena<Value, bool>) {
    let (mut insts, mut waiting) = (Vec::with_capacity(function.blocks[block].insts.len()), Vec::new());
    for &value in &function.blocks[block].insts {
        let inst = &function[value];
        if inst.op.is_pure() && !inst.args.is_empty() && inst.args[1..].iter().all(|&arg| function[arg].op.is_leaf()) {
            is_waiting[value] = true;
            waiting.push(value);
            continue;
        }
        let rest = if inst.op.is_terminator() { &waiting[..] } else { &[] };
        for &needed in inst.args.iter().chain(rest) {
            let (start, mut link) = (insts.len(), needed);
            while std::mem::take(&mut is_waiting[link]) {
                insts.push(link);
                link = function[link].args[0];
            }
            insts[start..].reverse();
        }
        insts.push(value);
    }
    function.blocks[block].insts = insts;
}
