//! Entering a block's parameters. One that always gets the same value is that value. Any other is opaque, but has the
//! bits and the range that all its arguments agree on.

use smallvec::SmallVec;

use super::RuleKinds;
use super::ledger::SAME_ARGUMENT;
use super::program::{Point, Program};
use crate::analysis::{Known, is_word};
use crate::ir::{Block, Function, Op, Value};
use crate::prepare;

/// The most edges whose arguments are looked at to learn about a parameter.
const MAX_EDGES: usize = 8;
/// Parameters are compared in pairs, so only this many are.
const MAX_COMPARED: usize = 24;

fn argument(function: &Function, (from, edge): (Block, u32), index: usize) -> Value {
    function.resolve(function.blocks[from].edges[edge as usize].args[index])
}

/// Replaces the parameters that need not be. `incoming` are the edges that can still be taken.
pub(super) fn replace_params(program: &mut Program, block: Block, incoming: &[(Block, u32)]) {
    let mut changed = false;
    for index in 0..program.function.blocks[block].params.len() {
        let function = &*program.function;
        let param = function.blocks[block].params[index];
        let same = sole_argument(program, block, incoming, index).or_else(|| twin(program, block, incoming, index));
        if let Some(same) = same
            && program.graph.ledger.fire(SAME_ARGUMENT, RuleKinds::empty())
        {
            program.remove(param, Some(same));
            changed = true;
        }
    }
    if changed {
        prepare::retain_params(program.function, program.cfg, block, |function, param| function[param].op == Op::Param);
    }
}

/// The one value that a parameter ever gets. `undef` may be that value too, if every edge has it at hand.
fn sole_argument(program: &Program, block: Block, incoming: &[(Block, u32)], index: usize) -> Option<Value> {
    let function = &*program.function;
    let param = function.blocks[block].params[index];
    let args = incoming.iter().map(|&edge| argument(function, edge, index)).filter(|&arg| arg != param);
    let is_defined = |&arg: &Value| function[arg].op != Op::Undef;
    let Some(sole) = args.clone().find(is_defined) else { return args.clone().next() };
    let mut others = args.filter(|&arg| arg != sole).peekable();
    let info = program.values[sole].point;
    if others.peek().is_none() {
        // In a cycle with several entries, none of them taken, a value that is yet to come may be computed from the
        // parameter, and would become its own operand.
        return (info != Point::UNSEEN || function[sole].op.is_leaf()).then_some(sole);
    }
    let is_above = info != Point::UNSEEN && info.block != block && program.dominators.dominates(info.block, block);
    let may_replace_undef = function[sole].op.is_leaf() || is_above && !program.target.is_reference(function[sole].ty);
    (may_replace_undef && !others.any(|arg| is_defined(&arg))).then_some(sole)
}

/// An earlier parameter that gets the same values.
fn twin(program: &Program, block: Block, incoming: &[(Block, u32)], index: usize) -> Option<Value> {
    let function = &*program.function;
    let params = &function.blocks[block].params;
    if index >= MAX_COMPARED || !program.target.policy.shares_across_blocks() {
        return None;
    }
    let is_twin = |&other: &usize| {
        let agrees = |&edge: &(Block, u32)| {
            let args = [index, other].map(|index| argument(function, edge, index));
            args[0] == args[1] || args == [params[index], params[other]]
        };
        function[params[other]].op == Op::Param && incoming.iter().all(agrees)
    };
    (0..index).find(is_twin).map(|other| params[other])
}

pub(super) fn enter_params(program: &mut Program, point: Point, incoming: &[(Block, u32)]) {
    for index in 0..program.function.blocks[point.block].params.len() {
        let param = program.function.blocks[point.block].params[index];
        let ty = program.function[param].ty;
        if ty.is_int() && is_word(ty) && incoming.len() <= MAX_EDGES {
            let args: SmallVec<[Value; MAX_EDGES]> =
                incoming.iter().map(|&edge| argument(program.function, edge, index)).collect();
            // What comes round a loop has no class yet, but its last operation may say enough: a mask, for one.
            let known = |&arg: &Value| match program.values[arg].point {
                Point::UNSEEN => Known::of_value(program.function, arg, 1),
                _ => program.known(arg),
            };
            let known = args.iter().filter(|&&arg| arg != param).map(known).reduce(Known::either);
            if let Some(known) = known.filter(|&known| known != Known::nothing(ty)) {
                let class = program.enter(param);
                program.graph.learn(class, known);
            }
        }
        program.values[param].point = point;
    }
}
