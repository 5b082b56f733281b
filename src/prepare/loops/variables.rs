//! Removes the induction variables that a loop can do without: one that keeps a constant distance from another, and
//! one that is only read once the loop has ended.

use smallvec::SmallVec;

use super::Change;
use super::expand::{Expander, addition, redefine_param};
use crate::Context;
use crate::analysis::{Forest, Loop, Variable};
use crate::ir::{Function, Op, Promises, Type, Value, sort_by_key};

pub(crate) fn remove_redundant_variables(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut changed = false;
    for lp in forest.loops() {
        let variables: SmallVec<[Variable; 4]> = lp.variables(function).collect();
        if variables.len() < 2 {
            continue;
        }
        // The count needs its variable as it is, so only one of the two is done at a time.
        let finished = compute_exit_values(function, lp, &variables);
        (0..finished).for_each(|_| cx.count("exit-value"));
        let merged = if finished == 0 { merge(function, lp, variables) } else { 0 };
        (0..merged).for_each(|_| cx.count("merge-variables"));
        changed |= finished + merged > 0;
    }
    Change::Values.only_if(changed)
}

/// Whether anything in the loop reads a variable, other than its increment, its back edge and `except`.
pub(super) fn is_read_in_loop(function: &Function, lp: Loop, variable: Variable, except: Option<Value>) -> bool {
    let is_variable = |arg: &&Value| [variable.current, variable.next].contains(arg);
    let readers = lp.instructions(function).filter(|&value| value != variable.next && Some(value) != except);
    let edges = lp.blocks().iter().flat_map(|&block| &function.blocks[block].edges);
    let passed = edges.filter(|edge| lp.contains(edge.to)).flat_map(|edge| &edge.args);
    readers.flat_map(|value| &function[value].args).chain(passed).filter(is_variable).nth(1).is_some()
}

fn compute_exit_values(function: &mut Function, lp: Loop, variables: &[Variable]) -> usize {
    let [exit] = lp.exits[..] else { return 0 };
    let Some(count) = lp.trip_count(function, exit) else { return 0 };
    let unread: SmallVec<[Variable; 4]> =
        variables.iter().copied().filter(|&variable| !is_read_in_loop(function, lp, variable, None)).collect();
    if unread.is_empty() {
        return 0;
    }
    let count = Expander::new(function, lp).count(count);
    for variable in &unread {
        let last = Expander::new(function, lp).after(variable.current, count);
        redefine_param(function, lp, variable.index, function[last].ty, Op::Copy, &[last]);
        let inst = function[variable.next].clone();
        let after_last = Expander::new(function, lp).op(inst.op, inst.ty, &[last, variable.step]);
        function.replace(variable.next, after_last);
    }
    unread.len()
}

fn merge(function: &mut Function, lp: Loop, mut variables: SmallVec<[Variable; 4]>) -> usize {
    // A narrow variable can be cut from a wide one.
    sort_by_key(&mut variables, |variable| std::cmp::Reverse(function[variable.current].ty.bits()));
    let mut kept: SmallVec<[Variable; 4]> = SmallVec::new();
    for &variable in &variables {
        let Some((model, ahead)) = kept.iter().find_map(|&model| Some((model, distance(function, model, variable)?)))
        else {
            kept.push(variable);
            continue;
        };
        let ty = function[variable.current].ty;
        let is_same = ahead == 0 && ty == function[model.current].ty;
        // The model may have promised not to wrap only because nobody looked at it by then.
        let shared = if is_same { function[variable.next].promises } else { Promises::empty() };
        if function[model.current].ty == ty || !is_far_from_wrapping(function, model) {
            function[model.next].promises &= shared;
        }
        let ahead = function.constant(ty.as_int(), ahead);
        redefine_param(function, lp, variable.index, ty, addition(ty), &[model.current, ahead]);
        if ty != function[model.current].ty {
            let cut = function.make(Op::Trunc, ty, &[model.current], function[variable.next].origin);
            function.blocks[lp.header].insts.insert(0, cut);
            function[variable.current].args[0] = cut;
        }
    }
    variables.len() - kept.len()
}

/// Whether a variable rises so slowly, and from so low, that no program runs long enough to see it wrap.
fn is_far_from_wrapping(function: &Function, variable: Variable) -> bool {
    function[variable.current].ty == Type::I64
        && function[variable.next].op == Op::Add
        && matches!(variable.stride.constant(), Some(1..=16))
        && function.as_const(variable.start).is_some_and(|start| start <= u64::from(u32::MAX))
}

/// How far a variable is ahead of a model in every trip, if that is a constant.
fn distance(function: &Function, model: Variable, variable: Variable) -> Option<u64> {
    let ty = function[variable.current].ty;
    let model_ty = function[model.current].ty;
    let same_step = model.step == variable.step && function[model.next].op == function[variable.next].op;
    let same_stride = model.stride.constant().is_some() && model.stride == variable.stride;
    if (ty == Type::PTR) != (model_ty == Type::PTR) || !same_step && !same_stride {
        return None;
    }
    let split = |start: Value| match (function[start].op, &function[start].args[..]) {
        (Op::Const(bits), _) => (None, bits),
        (Op::Add | Op::PtrAdd, &[base, offset]) if let Some(bits) = function.as_const(offset) => (Some(base), bits),
        _ => (Some(start), 0),
    };
    let (model_base, model_offset) = split(model.start);
    let (base, offset) = split(variable.start);
    let ahead = offset.wrapping_sub(model_offset);
    // A larger distance would not fit an instruction.
    (base == model_base && i32::try_from(ty.signed(ahead)).is_ok()).then_some(ahead)
}
