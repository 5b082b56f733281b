//! Jump threading: an edge whose constant arguments decide the branch that it leads to goes straight to the outcome.
//!
//! This is what removes the truth values that a front end makes for `&&`, `||` and inlined predicates.

use smallvec::SmallVec;

use super::copy::{Copier, can_copy};
use super::{edge_taken, has_plain_edges, set_jump};
use crate::ir::{Block, Cfg, Edge, Function, Op, Value, eval};

/// The most instructions in a block that is copied.
const MAX_SIZE: usize = 6;
/// The most steps from a parameter to the condition.
const MAX_STEPS: usize = 3;

/// Leaves empty blocks.
pub(crate) fn thread_jumps(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut copier = Copier::default();
    let mut changed = false;
    // Later blocks first, so that a copy has the edges that were already led elsewhere.
    for &block in cfg.order[1..].iter().rev() {
        let data = &function.blocks[block];
        // A way round a loop's header would give the loop a second entry.
        let is_header = || cfg.incoming(block).iter().any(|&(from, _)| cfg.rank(from) >= cfg.rank(block));
        if data.params.is_empty() || data.insts.len() > MAX_SIZE || !can_copy(function, block) || is_header() {
            continue;
        }
        // The block does more than branch, so an edge goes to a copy that ends in a jump. Edges with one outcome share
        // it.
        let mut copies = SmallVec::<[(usize, Block); 2]>::new();
        for &(from, edge) in cfg.incoming(block) {
            let taken = outcome(function, &function.blocks[from].edges[edge as usize]);
            let Some(taken) = taken else { continue };
            if !has_plain_edges(function, from) {
                continue;
            }
            let copy = copies.iter().find(|copy| copy.0 == taken).map(|copy| copy.1).unwrap_or_else(|| {
                let copy = copier.copy(function, &[block]);
                set_jump(function, copy, function.blocks[copy].edges[taken].clone());
                copies.push((taken, copy));
                copy
            });
            function.blocks[from].edges[edge as usize].to = copy;
            changed = true;
        }
    }
    if changed {
        copier.finish(function);
    }
    changed
}

/// The edge by which the block that `edge` leads to will be left.
fn outcome(function: &Function, edge: &Edge) -> Option<usize> {
    /// Each copy of a switch copies its cases, and each edge into it searches them.
    const MAX_EDGES: usize = 64;
    const MAX_CASES: usize = 1024;
    let terminator = &function[function.terminator(edge.to)];
    let decides = match terminator.op {
        Op::Switch(cases) => {
            function.blocks[edge.to].edges.len() <= MAX_EDGES && function.cases[cases].len() <= MAX_CASES
        }
        op => op == Op::Branch,
    };
    let bits = decides.then(|| value_along(function, edge, terminator.args[0], MAX_STEPS))??;
    edge_taken(function, terminator.op, bits)
}

fn value_along(function: &Function, edge: &Edge, value: Value, steps: usize) -> Option<u64> {
    let inst = &function[value];
    let data = &function.blocks[edge.to];
    match inst.op {
        Op::Const(bits) => Some(bits),
        Op::Param => function.as_const(edge.args[data.params.iter().position(|&param| param == value)?]),
        op if steps > 0 && op.is_pure() && !inst.ty.is_float() && data.insts.contains(&value) => {
            let args = inst.args.iter().map(|&arg| value_along(function, edge, arg, steps - 1));
            eval::fold_scalar(function, value, &args.collect::<Option<SmallVec<[u64; 3]>>>()?)
        }
        _ => None,
    }
}
