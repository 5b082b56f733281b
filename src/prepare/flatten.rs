//! If-conversion: a branch that only chooses between a few cheap values becomes selects.

use super::{edge_through, incoming_counts, set_jump};
use crate::Context;
use crate::analysis::floats;
use crate::ir::{Arena, Block, Cursor, Edge, Function, Op, Promises, Value};

/// The most instructions, selects included, that replace a branch.
const MAX_COST: usize = 4;
const MAX_UNPREDICTABLE_COST: usize = 12;

/// Leaves unreachable blocks.
pub(crate) fn flatten_branches(function: &mut Function, cx: &Context) -> bool {
    let counts = incoming_counts(function);
    let mut changed = false;
    for block in function.blocks.keys() {
        if function[function.terminator(block)].op != Op::Branch {
            continue;
        }
        let [(then_arm, then), (else_arm, otherwise)] = [0, 1].map(|side| follow(function, &counts, block, side));
        let arms = || then_arm.into_iter().chain(else_arm);
        let differing = || then.args.iter().zip(&otherwise.args).filter(|&(&a, &b)| same(function, a, b).is_none());
        let cost = arms().map(|arm| function.blocks[arm].insts.len() - 1).sum::<usize>() + differing().count();
        let weights = [0, 1].map(|side| u64::from(function.blocks[block].edges[side].weight));
        // A branch that nearly always goes one way costs less than waiting for both sides.
        let is_predictable = weights[0].max(weights[1]) > 16 * weights[0].min(weights[1]);
        let is_unpredictable = function[function.terminator(block)].promises.contains(Promises::UNPREDICTABLE);
        let test = &function[function[function.terminator(block)].args[0]];
        // A choice between two floats that have just been compared is a minimum or a maximum.
        let is_cheap = |(a, b): (&Value, &Value)| {
            cx.target.has_conditional_move(function[*a].ty)
                || test.op.is_float_compare() && test.args.contains(a) && test.args.contains(b)
        };
        if then.to != otherwise.to
            || cost > if is_unpredictable { MAX_UNPREDICTABLE_COST } else { MAX_COST }
            || is_predictable
            || !differing().all(is_cheap)
        {
            continue;
        }
        let branch = function.terminator(block);
        function.blocks[block].insts.pop();
        for arm in arms() {
            let insts = &mut function.blocks[arm].insts;
            let moved: Vec<_> = insts.drain(..insts.len() - 1).collect();
            function.blocks[block].insts.extend(moved);
        }
        let condition = function[branch].args[0];
        let origin = function[branch].origin;
        let mut cursor = Cursor::new(function, block, origin);
        let pairs = then.args.iter().zip(&otherwise.args);
        let args = pairs
            .map(|(&a, &b)| same(cursor.function, a, b).unwrap_or_else(|| cursor.select(condition, a, b)))
            .collect();
        cursor.keep(branch);
        set_jump(function, block, Edge { args, ..then });
        changed = true;
    }
    changed
}

/// A value that will do for both.
fn same(function: &Function, a: Value, b: Value) -> Option<Value> {
    if function[a].op == Op::Undef { Some(b) } else { (a == b || function[b].op == Op::Undef).then_some(a) }
}

/// Where one side of a branch leads, and the block on the way there if that can be run regardless.
fn follow(function: &Function, counts: &Arena<Block, u32>, block: Block, side: usize) -> (Option<Block>, Edge) {
    use Op::*;
    let edge = &function.blocks[block].edges[side];
    let data = &function.blocks[edge.to];
    let is_cheap = |&value: &Value| {
        let inst = &function[value];
        let op = inst.op;
        let is_simple =
            matches!(op, Add | Sub | And | Or | Xor | Shl | LShr | AShr | PtrAdd | Trunc | ZExt | SExt | Select);
        (is_simple || op.is_int_compare()) && inst.ty.bits() <= 64 && floats(function, value)
    };
    let is_arm = counts[edge.to] == 1
        && data.params.is_empty()
        && data.insts.split_last().is_some_and(|(&last, rest)| function[last].op == Jump && rest.iter().all(is_cheap));
    if is_arm { (Some(edge.to), edge_through(function, edge, 0)) } else { (None, edge.clone()) }
}
