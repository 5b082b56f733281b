//! Keeps an induction variable and its next value from being live at once, so that they can share a register.
//!
//! The increment moves down to its first use. Where the old value is still used after that, in an address, in a test
//! for equality or past the loop's exit, the use is rewritten in terms of the new one.

use fxhash::FxHashMap;

use crate::analysis::Nest;
use crate::ir::{Arena, Block, Cursor, Edge, Function, Op, Promises, Value};
use crate::prepare::{first_free, has_plain_edges, split_edge};

/// The most variables of one loop that are looked at.
const MAX_VARIABLES: usize = 8;
/// A longer block past the loop is not searched, since any number of loops may lead to it.
const MAX_EXIT_SIZE: usize = 256;
/// Larger steps would not fit the displacement of an access.
const MAX_STEP: u64 = 1 << 20;

#[derive(Clone, Copy)]
struct Variable {
    header: Block,
    current: Value,
    next: Value,
    step: i64,
}

pub(crate) fn place_increments(function: &mut Function) {
    if !function.blocks.items.iter().any(|data| data.edges.iter().any(|edge| passes_increment(function, edge))) {
        return;
    }
    let Some(nest) = &Nest::new(function) else { return };
    let mut variables = Vec::new();
    for header in nest.headers() {
        let params = 0..function.blocks[header].params.len();
        variables.extend(params.filter_map(|index| variable(function, nest, header, index)).take(MAX_VARIABLES));
    }
    if variables.is_empty() {
        return;
    }
    let users = users(function, nest, &variables);
    let mut homes = function.homes();
    for variable in variables {
        let Variable { header, current, next, .. } = variable;
        // An increment inside an inner loop would run more often than the variable changes.
        let is_level = |&block: &Block| nest.loops.innermost(block) == Some(header);
        let mut home = homes[next];
        if !is_level(&home) {
            continue;
        }
        // It goes to its first user's block only if that comes before all the others.
        let first_user = users[&next].iter().copied().find(is_level).unwrap_or(home);
        function.blocks[home].insts.retain(|&value| value != next);
        if users[&next].iter().all(|&user| nest.dominators.dominates(first_user, user)) {
            home = first_user;
        }
        homes[next] = home;
        let insts = &function.blocks[home].insts;
        let at = insts.iter().position(|&value| function[value].args.contains(&next)).unwrap_or(insts.len() - 1);
        let at = before_test(function, home, at, current);
        function.blocks[home].insts.insert(at, next);
        for &block in users[&current].iter().filter(|&&block| nest.dominators.dominates(home, block)) {
            rewrite_uses(function, nest, variable, block, if block == home { at + 1 } else { 0 });
        }
    }
}

/// Whether an edge gives a parameter its own value plus or minus something. To see that takes no analysis of the graph.
#[inline]
pub(super) fn passes_increment(function: &Function, edge: &Edge) -> bool {
    let is_increment = |(&arg, &param): (&Value, &Value)| {
        matches!(function[arg].op, Op::Add | Op::Sub | Op::PtrAdd) && function[arg].args.contains(&param)
    };
    !edge.args.is_empty() && edge.args.iter().zip(&function.blocks[edge.to].params).any(is_increment)
}

/// Steps back over a test of the old value that only the block's branch can be using, since that is made at the branch.
fn before_test(function: &Function, block: Block, at: usize, current: Value) -> usize {
    let insts = &function.blocks[block].insts;
    let is_test = |&value: &Value| {
        function[function.terminator(block)].args.first() == Some(&value)
            && function[value].args.first() == Some(&current)
    };
    if at + 1 == insts.len() && at > 0 && is_test(&insts[at - 1]) && function[insts[at - 1]].op.is_int_compare() {
        at - 1
    } else {
        at
    }
}

fn variable(function: &Function, nest: &Nest, header: Block, index: usize) -> Option<Variable> {
    let current = function.blocks[header].params[index];
    let mut args = nest.back_edges(header).map(|(latch, edge)| function.blocks[latch].edges[edge].args[index]);
    let next = args.next()?;
    let inst = &function[next];
    let steps = matches!(inst.op, Op::Add | Op::PtrAdd) && inst.args[0] == current && args.all(|arg| arg == next);
    let step = steps.then(|| function.as_signed_const(inst.args[1]))??;
    (step.unsigned_abs() <= MAX_STEP).then_some(Variable { header, current, next, step })
}

/// The blocks that use each variable's two values, dominators first.
fn users(function: &Function, nest: &Nest, variables: &[Variable]) -> FxHashMap<Value, Vec<Block>> {
    let mut users: FxHashMap<Value, Vec<Block>> =
        variables.iter().flat_map(|variable| [(variable.current, Vec::new()), (variable.next, Vec::new())]).collect();
    let mut watched = Arena::filled(function.insts.len(), false);
    users.keys().for_each(|&value| watched[value] = true);
    for &block in &nest.cfg.order {
        let data = &function.blocks[block];
        let mut note = |args: &[Value]| {
            for arg in args.iter().filter(|&&arg| watched[arg]) {
                let blocks = users.entry(*arg).or_default();
                if blocks.last() != Some(&block) {
                    blocks.push(block);
                }
            }
        };
        data.insts.iter().for_each(|&value| note(&function[value].args));
        data.edges.iter().for_each(|edge| note(&edge.args));
    }
    users
}

/// Makes the variable's old value from its new one, in no block yet.
fn step_back(function: &mut Function, Variable { next, step, .. }: Variable) -> Value {
    let inst = function[next].clone();
    let back = function.constant(function[inst.args[1]].ty, step.wrapping_neg() as u64);
    function.make(inst.op, inst.ty, &[next, back], inst.origin)
}

/// Rewrites uses of the old value from position `start` of a block that the increment dominates.
fn rewrite_uses(function: &mut Function, nest: &Nest, variable: Variable, block: Block, start: usize) {
    let Variable { header, current, next, step } = variable;
    let is_outside = !nest.contains(header, block);
    if is_outside && function.blocks[block].insts.len() > MAX_EXIT_SIZE {
        return;
    }
    let start = start.max(first_free(function, block));
    let rest = function.blocks[block].insts.split_off(start);
    let mut old = None;
    for value in rest {
        let inst = &function[value];
        let origin = inst.origin;
        let on_old = inst.args.first() == Some(&current);
        let constant = if on_old { inst.args.get(1).and_then(|&arg| function.as_const(arg)) } else { None };
        // `old + k` is `new + (k - step)`, and `old == k` is `new == k + step`, even where they wrap.
        let adjusted = match inst.op {
            Op::PtrAdd | Op::Add => constant.map(|bits| bits.wrapping_sub(step as u64)).filter(|&bits| bits != 0),
            Op::Eq | Op::Ne if function[current].ty.is_int() => constant.map(|bits| bits.wrapping_add(step as u64)),
            _ => None,
        };
        let is_address = on_old && matches!(inst.op, Op::Load(_) | Op::Store(_));
        if let Some(bits) = adjusted {
            let constant = function.constant(function[inst.args[1]].ty, bits);
            function[value].args.copy_from_slice(&[next, constant]);
            function[value].promises = Promises::empty();
        } else if is_address || is_outside && inst.args.contains(&current) {
            let old = *old.get_or_insert_with(|| {
                let old = step_back(function, variable);
                Cursor::new(function, block, origin).keep(old);
                old
            });
            function[value].args.iter_mut().filter(|arg| **arg == current).for_each(|arg| *arg = old);
        }
        function.blocks[block].insts.push(value);
    }
    // An exit that passes the old value computes it on the way out, where it costs the loop nothing.
    for index in 0..function.blocks[block].edges.len() {
        let edge = &function.blocks[block].edges[index];
        if edge.args.contains(&current) && !nest.contains(header, edge.to) && has_plain_edges(function, block) {
            let exit = split_edge(function, block, index);
            let old = step_back(function, variable);
            function.blocks[exit].insts.insert(0, old);
            function.blocks[exit].edges[0].args.iter_mut().filter(|arg| **arg == current).for_each(|arg| *arg = old);
        }
    }
}
