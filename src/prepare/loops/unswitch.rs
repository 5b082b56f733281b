//! Unswitching: a small loop that branches on an invariant condition becomes two loops, one for each answer.
//!
//! A check that every trip makes needs no second loop, and is [hoisted](super::hoist).

use super::Change;
use super::expand::Expander;
use super::peel;
use crate::Context;
use crate::analysis::{Forest, Loop};
use crate::ir::{Block, Function, Op};
use crate::prepare::copy::Copier;

/// The most instructions that are in both loops afterwards. In a longer loop, a branch that is always predicted is lost
/// among the rest.
const MAX_SHARED_SIZE: usize = 16;
const MAX_SIZE: usize = 48;

pub(crate) fn unswitch_loops(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut copier = Copier::default();
    let mut changed = false;
    for lp in forest.loops() {
        if !lp.is_innermost || !lp.may_grow || lp.has_calls || lp.size > MAX_SIZE {
            continue;
        }
        let Some(&block) = lp.blocks().iter().find(|&&block| pays(function, lp, block)) else { continue };
        if !peel::can_duplicate(function, lp, lp.blocks()) {
            continue;
        }
        let tested = function[function.terminator(block)].args[0];
        let condition = Expander::new(function, lp).first(tested);
        let weights = [0, 1].map(|side| function.blocks[block].edges[side].weight);
        let other = peel::version(function, &mut copier, lp, condition, weights);
        peel::always_take(function, block, 0);
        peel::always_take(function, peel::copy_of(lp, other, block), 1);
        cx.count("unswitch-loop");
        changed = true;
    }
    if changed {
        copier.finish(function);
    }
    Change::Graph.only_if(changed)
}

fn pays(function: &Function, lp: Loop, block: Block) -> bool {
    let branch = &function[function.terminator(block)];
    if branch.op != Op::Branch || !lp.runs_every_trip(block) || !lp.is_invariant(function, branch.args[0]) {
        return false;
    }
    // The blocks behind one side of the branch are left in only one of the loops.
    let nest = &lp.forest.nest;
    let is_on_one_side = |other: Block| {
        let mut sides = function.successors(block).filter(|&side| lp.contains(side));
        sides.any(|side| nest.cfg.incoming(side).len() == 1 && nest.dominators.dominates(side, other))
    };
    let shared = lp.blocks().iter().filter(|&&other| !is_on_one_side(other));
    shared.map(|&other| function.blocks[other].insts.len()).sum::<usize>() <= MAX_SHARED_SIZE
}
