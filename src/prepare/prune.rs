//! Takes away edges that a program promises never to take, and makes a branch of a switch that has two ways left.

use super::{insert_last, set_jump};
use crate::analysis::is_word;
use crate::ir::{Block, Edge, Function, Op, Type};

/// Whether it is undefined to get there.
fn is_dead_end(function: &Function, edge: &Edge) -> bool {
    let data = &function.blocks[edge.to];
    let is_harmless = |op: Op| op.is_pure() && !op.may_trap() || matches!(op, Op::LifetimeEnd(_) | Op::Unreachable);
    data.edges.is_empty() && data.insts.len() <= 4 && data.insts.iter().all(|&value| is_harmless(function[value].op))
}

/// The rules know about comparisons, and nothing of switches. Leaves unreachable blocks.
pub(crate) fn branch_for_small_switches(function: &mut Function) -> bool {
    if function.cases.is_empty() {
        return false;
    }
    function.blocks.keys().fold(false, |changed, block| branch_for_switch(function, block).is_some() | changed)
}

fn branch_for_switch(function: &mut Function, block: Block) -> Option<()> {
    let switch = function.terminator(block);
    let Op::Switch(cases) = function[switch].op else { return None };
    let edges = &function.blocks[block].edges;
    let (case, other) = match function.cases[cases][..] {
        [case] => (case, 0),
        // A test for zero is the cheaper.
        [first, second] if is_dead_end(function, &edges[0]) => {
            if second.value == 0 {
                (second, first.edge)
            } else {
                (first, second.edge)
            }
        }
        _ => return None,
    };
    let tested = function[switch].args[0];
    let ty = function[tested].ty;
    debug_assert!(is_word(ty));
    function.blocks[block].edges = [case.edge, other].map(|edge| edges[edge as usize].clone()).into();
    let number = function.constant(ty, case.value);
    let condition = function.make(Op::Eq, Type::I1, &[tested, number], function[switch].origin);
    insert_last(function, block, condition);
    function[switch].op = Op::Branch;
    function[switch].args[0] = condition;
    Some(())
}

/// Such a branch has said all that it can once the combiner has seen it. Leaves unreachable blocks.
pub(crate) fn drop_assumptions(function: &mut Function) -> bool {
    let mut changed = false;
    for block in function.blocks.keys() {
        let edges = &function.blocks[block].edges;
        if function[function.terminator(block)].op == Op::Branch
            && let Some(dead) = edges.iter().position(|edge| is_dead_end(function, edge))
        {
            set_jump(function, block, edges[1 - dead].clone());
            changed = true;
        }
    }
    changed
}
