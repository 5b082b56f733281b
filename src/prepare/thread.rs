//! Jump threading: an edge that decides the branch which it leads to goes straight to the outcome.
//!
//! This is what removes the truth values and tags that a front end makes for `&&`, `||` and inlined functions, and a
//! check that only some of the paths to it have made.

use smallvec::SmallVec;

use super::copy::{Copier, can_copy};
use super::{edge_taken, has_plain_edges, set_jump};
use crate::Context;
use crate::analysis::{Conditions, Query};
use crate::ir::{Arena, Attributes, Block, Cfg, Dominators, Edge, Function, Op, Value, eval};
use crate::target::RuleKinds;

/// The most that a copy may cost, in instructions that do not go with the test.
const MAX_COST: usize = 6;
const MAX_COST_FOR_SIZE: usize = 1;
const CALL_COST: usize = 4;
/// The most steps from a parameter to the condition.
const MAX_STEPS: usize = 3;
/// Each copy of a switch copies its cases, and each edge into it searches them.
const MAX_EDGES: usize = 64;
const MAX_CASES: usize = 1024;

/// An edge into a block, and the edge by which the block will then be left. `None` if that is for a copy to test.
struct Thread {
    from: Block,
    edge: u32,
    taken: Option<usize>,
}

/// Leaves empty blocks.
pub(crate) fn thread_jumps(function: &mut Function, cx: &Context) -> bool {
    let cfg = Cfg::new(function);
    let mut threads = find_threads(function, cx, &cfg);
    if threads.is_empty() {
        return false;
    }
    // Later blocks first, so that a copy has the edges that were already led elsewhere.
    crate::ir::sort_by_key(&mut threads, |&(block, _)| std::cmp::Reverse(cfg.rank(block)));
    let mut copier = Copier::default();
    for group in threads.chunk_by(|a, b| a.0 == b.0) {
        // The block does more than branch, so an edge goes to a copy that ends in a jump. Edges with one outcome share
        // it.
        let mut copies = SmallVec::<[(usize, Block); 2]>::new();
        for &(block, Thread { from, edge, taken }) in group {
            let copy = copies.iter().find(|copy| Some(copy.0) == taken).map(|copy| copy.1).unwrap_or_else(|| {
                let copy = copier.copy(function, &[block]);
                if let Some(taken) = taken {
                    set_jump(function, copy, function.blocks[copy].edges[taken].clone());
                    copies.push((taken, copy));
                }
                copy
            });
            function.blocks[from].edges[edge as usize].to = copy;
        }
    }
    copier.finish(function);
    true
}

fn find_threads(function: &Function, cx: &Context, cfg: &Cfg) -> Vec<(Block, Thread)> {
    let is_candidate: Arena<Block, bool> =
        function.blocks.keys().map(|block| may_thread(function, cfg, block)).collect();
    let mut threads = Vec::new();
    if !is_candidate.items.contains(&true) {
        return threads;
    }
    // A verifier has to see each check that constants do not decide.
    let may_reason = cx.target.rule_kinds().contains(RuleKinds::COMPARE);
    let dominators = Dominators::new(cfg);
    let mut conditions = Conditions::new(function, cx.module, cfg, &dominators);
    // Only what holds on the way to a candidate matters.
    let mut is_on_way = Arena::filled(function.blocks.len(), false);
    for &block in cfg.order.iter().rev() {
        is_on_way[block] |= function.successors(block).any(|to| is_candidate[to]);
        is_on_way[dominators.parent(block)] |= is_on_way[block];
    }
    for from in dominators.preorder(cfg).into_iter().filter(|&block| is_on_way[block]) {
        conditions.enter(function, from);
        for (edge, data) in (0..).zip(&function.blocks[from].edges) {
            if !is_candidate[data.to] || !has_plain_edges(function, from) {
                continue;
            }
            let terminator = &function[function.terminator(data.to)];
            let tested = terminator.args[0];
            let reason = |conditions: &Conditions| {
                let may_decide = depends_on_edge(function, conditions, data, tested, MAX_STEPS);
                may_decide.then(|| Query::new(conditions, function, None).through(data).known(tested).value()).flatten()
            };
            let mut bits = constant_along(function, data, tested, MAX_STEPS);
            if bits.is_none() && may_reason {
                bits = conditions.along(function, from, edge, reason);
            }
            let taken = bits.and_then(|bits| edge_taken(function, terminator.op, bits));
            if taken.is_some() || passes_comparison(function, from, data) {
                threads.push((data.to, Thread { from, edge, taken }));
            }
        }
    }
    threads
}

/// Whether paths meet in a block that tests something, and is cheap to copy.
fn may_thread(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let incoming = cfg.incoming(block);
    if incoming.len() < 2 {
        return false;
    }
    let data = &function.blocks[block];
    let terminator = &function[function.terminator(block)];
    let decides = match terminator.op {
        Op::Switch(cases) => data.edges.len() <= MAX_EDGES && function.cases[cases].len() <= MAX_CASES,
        op => op == Op::Branch,
    };
    // A way round a loop's header would give the loop a second entry.
    let is_header = || incoming.iter().any(|&(from, _)| cfg.rank(from) >= cfg.rank(block));
    if !decides || data.insts.len() > MAX_COST + MAX_STEPS + 1 || is_header() || !can_copy(function, block) {
        return false;
    }
    let operand = |&value: &Value| function[value].args.first().copied().filter(|_| function[value].op.is_pure());
    let test: SmallVec<[Value; MAX_STEPS]> =
        std::iter::successors(Some(terminator.args[0]), operand).take(MAX_STEPS).collect();
    let cost = |&value: &Value| match function[value].op {
        op if op.is_pure() && test.contains(&value) => 0,
        Op::Call(_) => CALL_COST,
        Op::Branch | Op::Switch(_) | Op::Result(_) | Op::LifetimeStart(_) | Op::LifetimeEnd(_) => 0,
        _ => 1,
    };
    let limit = if function.attributes.contains(Attributes::OPT_SIZE) { MAX_COST_FOR_SIZE } else { MAX_COST };
    data.insts.iter().map(cost).sum::<usize>() <= limit
}

/// Whether anything is known of a value, or of what it is computed from, on this edge alone. What is known on all of
/// them is for the combiner to use.
fn depends_on_edge(function: &Function, conditions: &Conditions, edge: &Edge, value: Value, steps: usize) -> bool {
    let inst = &function[value];
    conditions.know_more_than_at(value, edge.to)
        || inst.op == Op::Param && function.blocks[edge.to].params.contains(&value)
        || steps > 0
            && inst.op.is_pure()
            && inst.args.iter().any(|&arg| depends_on_edge(function, conditions, edge, arg, steps - 1))
}

/// Whether a block jumps to one that only branches on a comparison which it passes. That one need not become a number.
fn passes_comparison(function: &Function, from: Block, edge: &Edge) -> bool {
    let data = &function.blocks[edge.to];
    let &[branch] = &data.insts[..] else { return false };
    let index = data.params.iter().position(|&param| param == function[branch].args[0]);
    let is_comparison = |index: usize| {
        let op = function[edge.args[index]].op;
        op.is_int_compare() || op.is_float_compare()
    };
    function.blocks[from].edges.len() == 1 && function[branch].op == Op::Branch && index.is_some_and(is_comparison)
}

fn constant_along(function: &Function, edge: &Edge, value: Value, steps: usize) -> Option<u64> {
    let inst = &function[value];
    let data = &function.blocks[edge.to];
    match inst.op {
        Op::Const(bits) => Some(bits),
        Op::Param => function.as_const(edge.args[data.params.iter().position(|&param| param == value)?]),
        op if steps > 0 && op.is_pure() && !inst.ty.is_float() && data.insts.contains(&value) => {
            let mut args = SmallVec::<[u64; 3]>::new();
            for &arg in &inst.args {
                args.push(constant_along(function, edge, arg, steps - 1)?);
            }
            eval::fold_scalar(function, value, &args)
        }
        _ => None,
    }
}
