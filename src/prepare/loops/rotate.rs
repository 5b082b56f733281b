//! Moves a loop's test from its top to its bottom, by testing a copy on the way in.
//!
//! A trip then takes one branch in place of two, and the body is known to run once the loop is entered.

use super::Change;
use super::peel::can_duplicate;
use crate::Context;
use crate::analysis::{Forest, Loop};
use crate::ir::{Attributes, Block, Function, Op};
use crate::prepare::copy::Copier;

/// The most instructions in a test that is copied, and where size matters most: a comparison and its branch.
const MAX_SIZE: usize = 16;
const MAX_SMALL_SIZE: usize = 2;

pub(crate) fn rotate_loops(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    // The blocks that one loop copies are in no other loop's test, so a whole nest is rotated at once.
    let plans: Vec<(Loop, usize)> = forest.loops().filter_map(|lp| Some((lp, test_length(function, lp)?))).collect();
    if plans.is_empty() {
        return Change::Nothing;
    }
    let mut copier = Copier::default();
    for (lp, length) in plans {
        let test = &lp.blocks()[..length];
        function.blocks[lp.preheader].edges[0].to = copier.copy(function, test);
        function.blocks[test[length - 1]].loop_hints = function.blocks[lp.latch].loop_hints.take();
        cx.count("rotate-loop");
    }
    copier.finish(function);
    Change::Graph
}

/// How many blocks at the top of the loop move to its bottom. They are the test that usually ends the loop, and any
/// checks before it.
pub(super) fn test_length(function: &Function, lp: Loop) -> Option<usize> {
    let exit = |block: Block| {
        let is_branch = function[function.terminator(block)].op == Op::Branch;
        function.successors(block).position(|to| is_branch && !lp.contains(to))
    };
    let is_check = |block: Block, edge: usize| lp.forest.is_cold(function.blocks[block].edges[edge].to);
    let latch_exit = exit(lp.latch);
    if latch_exit.is_some_and(|edge| !is_check(lp.latch, edge)) {
        return None;
    }
    let is_small = function.attributes.contains(Attributes::OPT_SIZE);
    let mut room = if is_small { MAX_SMALL_SIZE } else { MAX_SIZE };
    let mut length = None;
    for (index, &block) in lp.blocks().iter().enumerate() {
        let size = function.blocks[block].insts.len();
        let Some(edge) = exit(block) else { break };
        if block == lp.latch || !lp.is_own(block) || size > room || !can_duplicate(function, lp, &[block]) {
            break;
        }
        room -= size;
        if !is_check(block, edge) {
            // A loop that a check closes has no jump to save, and is only turned so that it can be counted.
            let pays = latch_exit.is_none() || lp.is_innermost && lp.trip_count(function, (block, edge)).is_some();
            return pays.then_some(index + 1);
        }
        // If all exits look cold, the first will do to save the jump.
        if index == 0 && latch_exit.is_none() {
            length = Some(1);
        }
    }
    length
}
