//! Finds the calls that could be jumps, and gives each its own copy of a shared return, since the selector looks at one
//! block at a time.

use super::remove_unreachable;
use crate::Context;
use crate::ir::{Attributes, Block, Function, IntrinsicTraits, Op, Param, Passing, Setting, Tail, Value};

/// Lets every call be a jump, if the function has nothing in its frame that a callee could reach.
pub(crate) fn mark_tail_calls(function: &mut Function, cx: &Context) {
    // A runtime walks the frames of its code, and counts on endless recursion to reach the limit of the stack.
    let keeps_frames = cx.options.jit
        || function.attributes.contains(Attributes::GC)
        || function.settings.text(Setting::StackLimit).is_some();
    let is_by_value = |params: &[Param]| params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }));
    let shows_frame = function.slots.items.iter().any(|slot| slot.size > 0)
        || function.signature.fixed_params.is_some()
        || is_by_value(&function.signature.params)
        || function
            .calls
            .items
            .iter()
            .any(|call| call.intrinsic().is_some_and(|called| called.is(IntrinsicTraits::TIED_TO_FRAME)));
    if keeps_frames
        || shows_frame
        || function.instructions().any(|value| matches!(function[value].op, Op::Alloca { .. }))
    {
        return;
    }
    // The passes that add calls of the runtime say themselves which may be jumps. A profiler's hook may not.
    let is_input = |&site: &Value| {
        function[site].args.last().is_some_and(|&callee| !matches!(function[callee].op, Op::Runtime(_)))
    };
    let sites = function.instructions().filter(|&value| matches!(function[value].op, Op::Call(_))).filter(is_input);
    for call in sites.filter_map(|site| function[site].op.call()).collect::<Vec<_>>() {
        let call = &mut function.calls[call];
        let must_stay =
            call.attributes.intersects(Attributes::NO_TAIL_CALLS | Attributes::NO_RETURN | Attributes::NO_MERGE);
        if call.tail == Tail::No && call.is_ordinary() && !must_stay && !is_by_value(&call.signature.params) {
            call.tail = Tail::May;
        }
    }
}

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
