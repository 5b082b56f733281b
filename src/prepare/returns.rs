//! Gives a call that could be a jump its own copy of a shared return, since the selector looks at one block at a time.

use super::remove_unreachable;
use crate::ir::{Attributes, Block, Function, Op, Tail, Value};

pub(crate) fn return_after_tail_calls(function: &mut Function) {
    if function.attributes.contains(Attributes::NO_TAIL_CALLS) {
        return;
    }
    let mut changed = false;
    for block in function.blocks.keys() {
        if let Some(results) = returned_results(function, block) {
            let jump = function.terminator(block);
            function[jump].op = Op::Return;
            function[jump].args = results;
            function.blocks[block].edges.clear();
            changed = true;
        }
    }
    if changed {
        remove_unreachable(function);
    }
}

/// The results of the tail call that ends a block, if the block jumps to one that only returns them.
fn returned_results(function: &Function, block: Block) -> Option<crate::ir::Args> {
    let data = &function.blocks[block];
    let [edge] = &data.edges[..] else { return None };
    let is_marker = |&value: &Value| matches!(function[value].op, Op::LifetimeEnd(_));
    let exit = &function.blocks[edge.to];
    let (&last, before) = exit.insts.split_last().filter(|&(&last, _)| function[last].op == Op::Return)?;
    let (&jump, body) = data.insts.split_last()?;
    let call = *body.iter().rfind(|value| !is_marker(value) && !matches!(function[**value].op, Op::Result(_)))?;
    let is_tail = matches!(function[call].op, Op::Call(id) if function.calls[id].tail == Tail::May);
    if !is_tail || function[jump].op != Op::Jump || !before.iter().all(is_marker) {
        return None;
    }
    let result = |(index, &returned): (u16, &Value)| {
        let value = exit.params.iter().position(|&param| param == returned).map_or(returned, |at| edge.args[at]);
        (function[value].op == Op::Result(index) && function[value].args[0] == call).then_some(value)
    };
    (0..).zip(&function[last].args).map(result).collect()
}
