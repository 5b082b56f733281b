//! The ways in which passes copy a loop, or a part of one.
//!
//! A load behind a check cannot simply leave its loop: the check may be what makes it safe. It can once the first trip
//! has come that far. If nothing before it has an effect, a copy of those checks runs ahead of the loop, which then
//! starts as it did. Otherwise the whole first trip is peeled off.

use crate::analysis::{Loop, is_barrier, is_plain_store};
use crate::ir::{Block, Cursor, Edge, Function, Op, Type, Value};
use crate::prepare::copy::{Copier, can_copy};
use crate::prepare::set_jump;

/// The most instructions that run ahead of a loop.
const MAX_AHEAD: usize = 64;

/// How sure an instruction is to run in the first trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Always,
    /// Unless an exit is taken before it, and the blocks before its own have no effect.
    AfterChecks,
    /// If the trip goes all the way round.
    EveryTrip,
    Sometimes,
}

/// Where an instruction is in a trip.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub block: Block,
    /// The block's place among those of the loop.
    pub index: usize,
    pub certainty: Certainty,
    /// Whether the trip may have had an effect by now.
    pub follows_effect: bool,
}

/// Visits a loop's instructions in order.
pub(super) fn walk(function: &Function, lp: Loop, mut visit: impl FnMut(Value, Position)) {
    // What can be said of the blocks that every trip passes. Each dominates all that come after it.
    let mut at_best = Certainty::Always;
    let mut follows_effect = false;
    let mut exits = lp.exits.iter().peekable();
    for (index, &block) in lp.blocks().iter().enumerate() {
        // An inner loop need not end.
        if !lp.is_own(block) || at_best == Certainty::AfterChecks && follows_effect {
            at_best = Certainty::EveryTrip;
        }
        let runs_every_trip = lp.runs_every_trip(block);
        for &value in &function.blocks[block].insts {
            let certainty = if runs_every_trip { at_best } else { Certainty::Sometimes };
            visit(value, Position { block, index, certainty, follows_effect });
            let op = function[value].op;
            if is_barrier(op) {
                at_best = Certainty::EveryTrip;
                follows_effect = true;
            }
            follows_effect |= is_plain_store(op);
        }
        while exits.next_if(|&&(from, _)| from == block).is_some() {
            at_best = at_best.max(Certainty::AfterChecks);
        }
    }
}

/// Whether these blocks of a loop can be copied, where nobody has asked for that.
pub(super) fn can_duplicate(function: &Function, lp: Loop, blocks: &[Block]) -> bool {
    let is_unique = |&value: &Value| {
        let inst = &function[value];
        // No parameter can hold a token, and a runtime may count on one record for each of its statepoints.
        inst.ty == Type::TOKEN || inst.op.call().is_some_and(|call| function.calls[call].details.is_some())
    };
    blocks.iter().all(|&block| {
        let data = &function.blocks[block];
        // The results of an `Invoke` are in its first successor, which must be copied with it.
        let is_whole =
            !matches!(function[function.terminator(block)].op, Op::Invoke(_)) || lp.contains(data.edges[0].to);
        can_copy(function, block) && is_whole && !data.insts.iter().any(is_unique)
    })
}

/// Whether the blocks of a loop up to number `last` are few enough to run ahead.
pub(super) fn can_run_ahead(function: &Function, lp: Loop, last: usize) -> bool {
    let size: usize = lp.blocks()[..last].iter().map(|&block| function.blocks[block].insts.len()).sum();
    size <= MAX_AHEAD && can_duplicate(function, lp, &lp.blocks()[..=last])
}

/// Runs a copy of the blocks up to number `last` before the loop, and gives the new preheader. Of the last block, only
/// what is safe and has no effect is kept; its branch too, if `with_branch`.
pub(super) fn run_ahead(
    function: &mut Function,
    copier: &mut Copier,
    lp: Loop,
    last: usize,
    with_branch: bool,
) -> Block {
    let first = copier.copy(function, &lp.blocks()[..=last]);
    let end = Block(first.0 + last as u32);
    let entry = lp.entry(function).clone();
    function.blocks[lp.preheader].edges[0].to = first;
    let origin = function[function.terminator(lp.preheader)].origin;
    let preheader = function.add_block();
    Cursor::new(function, preheader, origin).jump(lp.header, &entry.args);
    function.blocks[end].loop_hints = None;
    if with_branch {
        for edge in function.blocks[end].edges.iter_mut().filter(|edge| lp.contains(edge.to)) {
            edge.to = preheader;
            edge.args.clear();
        }
    } else {
        let mut insts = std::mem::take(&mut function.blocks[end].insts);
        insts.pop();
        let safe = insts.into_iter().take_while(|&value| !is_barrier(function[value].op));
        function.blocks[end].insts = safe.filter(|&value| !is_plain_store(function[value].op)).collect();
        Cursor::new(function, end, origin).jump(preheader, &[]);
    }
    preheader
}

/// Runs a copy of the first trip before the loop.
pub(super) fn peel_trip(function: &mut Function, copier: &mut Copier, lp: Loop) {
    let first = copier.copy(function, lp.blocks());
    function.blocks[lp.preheader].edges[0].to = first;
    function.blocks[copy_of(lp, first, lp.latch)].loop_hints = None;
}

/// Makes a second loop, which runs in place of the first if `condition` is false. Gives its header.
pub(super) fn version(
    function: &mut Function,
    copier: &mut Copier,
    lp: Loop,
    condition: Value,
    weights: [u32; 2],
) -> Block {
    let header = copier.copy(function, lp.blocks());
    function.blocks[copy_of(lp, header, lp.latch)].edges[lp.back_edge].to = header;
    enter_either(function, lp, condition, [lp.header, header], weights);
    header
}

/// Ends the preheader with a branch to one of two headers that take the same arguments.
pub(super) fn enter_either(
    function: &mut Function,
    lp: Loop,
    condition: Value,
    headers: [Block; 2],
    weights: [u32; 2],
) {
    let entry = lp.entry(function).clone();
    let jump = function.terminator(lp.preheader);
    function[jump].op = Op::Branch;
    function[jump].args.push(condition);
    let edges = [0, 1].map(|side| Edge { to: headers[side], args: entry.args.clone(), weight: weights[side] });
    function.blocks[lp.preheader].edges = edges.into();
}

/// The copy of one of a loop's blocks, given that of its header.
pub(super) fn copy_of(lp: Loop, header: Block, block: Block) -> Block {
    let index = lp.blocks().iter().position(|&each| each == block).expect("the block is in the loop");
    Block(header.0 + index as u32)
}

/// Makes a block always take one of its edges.
pub(super) fn always_take(function: &mut Function, block: Block, edge: usize) {
    set_jump(function, block, function.blocks[block].edges[edge].clone());
}
