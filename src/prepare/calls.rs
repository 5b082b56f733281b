//! Makes the control flow round each call say what is known of it: that it does not return, or that nothing has to be
//! done if it unwinds.

use super::{first_free, remove_unreachable, split_block};
use crate::ir::{Attributes, Block, Cursor, Function, Op, PadId, Tail, Value};

/// How many blocks are followed from a landing pad, to see whether it does anything.
const MAX_CLEANUP_BLOCKS: usize = 8;

/// The landing pad that opens a block.
pub(super) fn pad_of(function: &Function, block: Block) -> Option<PadId> {
    if let Op::LandingPad(pad) = function[*function.blocks[block].insts.first()?].op { Some(pad) } else { None }
}

/// The exception that an instruction goes on unwinding with, if it is what `Cursor::resume` makes.
pub(super) fn resumed(function: &Function, value: Value) -> Option<Value> {
    let inst = &function[value];
    let (Op::Call(_), &[exception, callee]) = (inst.op, &inst.args[..]) else { return None };
    matches!(function[callee].op, Op::Runtime(name) if &*function.names[name] == Cursor::RESUME).then_some(exception)
}

/// Says whether it changed anything. Then there may be dead code, and blocks to merge.
pub(crate) fn simplify_calls(function: &mut Function) -> bool {
    let never_returns = function.calls.items.iter().any(|call| call.attributes.contains(Attributes::NO_RETURN));
    if !never_returns && function.pads.is_empty() {
        return false;
    }
    let mut changed = false;
    for block in function.blocks.keys() {
        changed |= drop_unwind_edge(function, block);
        changed |= never_returns && cut_after_last_call(function, block);
    }
    if changed {
        remove_unreachable(function);
    }
    changed
}

/// Turns an invoke into a call, if its landing pad never runs or does nothing.
fn drop_unwind_edge(function: &mut Function, block: Block) -> bool {
    let site = function.terminator(block);
    let Op::Invoke(call) = function[site].op else { return false };
    let edges = &function.blocks[block].edges;
    let normal = edges[0].to;
    let stated = &function.calls[call];
    if !stated.is_ordinary()
        || !stated.attributes.contains(Attributes::NO_UNWIND) && !only_resumes(function, edges[1].to)
    {
        return false;
    }
    function[site].op = Op::Call(call);
    let count = first_free(function, normal);
    let results: Vec<Value> = function.blocks[normal].insts.drain(..count).collect();
    function.blocks[block].insts.extend(results);
    Cursor::new(function, block, function[site].origin).jump(normal, &[]);
    true
}

/// Whether a landing pad only ends the lives of slots, and then lets its exception go on.
fn only_resumes(function: &Function, mut block: Block) -> bool {
    if pad_of(function, block).is_none_or(|pad| !function.pads[pad].clauses.is_empty()) {
        return false;
    }
    let mut exception = None;
    for _ in 0..MAX_CLEANUP_BLOCKS {
        let data = &function.blocks[block];
        for &value in &data.insts {
            match function[value].op {
                Op::Result(0) => exception = Some(value),
                Op::LandingPad(_) | Op::Result(_) | Op::LifetimeStart(_) | Op::LifetimeEnd(_) | Op::Jump => {}
                _ => return exception.is_some() && resumed(function, value) == exception,
            }
        }
        let edge = &data.edges[0];
        let passed = edge.args.iter().position(|&arg| Some(arg) == exception);
        exception = passed.map(|index| function.blocks[edge.to].params[index]).or(exception);
        block = edge.to;
    }
    false
}

/// Ends a block after its first call that does not return.
fn cut_after_last_call(function: &mut Function, block: Block) -> bool {
    // A debugger may go on after a trap, a patch site gets another callee, and a jump needs its return.
    let is_last = |&value: &Value| match function[value].op {
        Op::Call(call) | Op::Invoke(call) => {
            let call = &function.calls[call];
            call.attributes.contains(Attributes::NO_RETURN) && call.is_ordinary() && call.tail != Tail::Must
        }
        _ => false,
    };
    let data = &function.blocks[block];
    let Some(at) = data.insts.iter().position(is_last) else { return false };
    let origin = function[data.insts[at]].origin;
    let (block, at) = if at + 1 == data.insts.len() { (data.edges[0].to, 0) } else { (block, at + 1) };
    let mut rest = function.blocks[block].insts[at..].iter().map(|&value| function[value].op);
    if rest.find(|op| !matches!(op, Op::Result(_))) == Some(Op::Unreachable) {
        return false;
    }
    split_block(function, block, at);
    Cursor::new(function, block, origin).terminate(Op::Unreachable, &[], []);
    true
}
