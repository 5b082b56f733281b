//! Turns data flow into control flow: selects into branches, and a branch on two conditions into two branches.

use fxhash::FxHashMap;

use crate::Context;
use crate::ir::{Arena, Args, Attributes, Block, Cursor, Edge, Function, Op, Promises, Type, Value};

/// The most selects that share one branch.
const MAX_SHARING: usize = 32;

/// The cost from which an operand is better computed only if it is chosen.
const DEAR: u32 = 40;

/// Makes a branch of each select that the target has no conditional move for, that would wait for a slow operand
/// which nothing else needs, or that the CPU is sure to predict. The scheduler then sinks the operands into their arms.
pub(crate) fn branch_for_dear_selects(function: &mut Function, cx: &Context) -> bool {
    let uses = std::cell::OnceCell::new();
    let wants_size = function.attributes.contains(Attributes::OPT_SIZE);
    selects_to_branches(function, |function, select| {
        let inst = &function[select];
        // A comparison of floats gives a mask in the registers where the floats are.
        let has_mask = inst.ty.is_float() && function[inst.args[0]].op.is_float_compare();
        let is_slow = |&arg: &Value| {
            let operand = &function[arg];
            matches!(operand.op, Op::FDiv | Op::Sqrt)
                && cx.target.cost(operand.op, operand.ty) >= DEAR
                && uses.get_or_init(|| function.use_counts())[arg] == 1
        };
        // A select of truth values is a condition, which `split_conditions` sees to.
        let is_predicted = inst.select_weights().is_some() && inst.ty != Type::I1 && !wants_size;
        !has_mask && !cx.target.has_conditional_move(inst.ty)
            || (is_predicted || inst.args[1..].iter().any(is_slow)) && !inst.promises.contains(Promises::UNPREDICTABLE)
    })
}

/// Replaces each select on one `i1` that is `wanted` by a branch, with the two values as arguments of its edges.
///
/// Later selects of the block on the same condition share the branch if their operands are ready.
pub(crate) fn selects_to_branches(function: &mut Function, wanted: impl Fn(&Function, Value) -> bool) -> bool {
    let starts = |function: &Function, value: Value| {
        function[value].op == Op::Select && function[function[value].args[0]].ty == Type::I1 && wanted(function, value)
    };
    let mut changed = false;
    for first in function.blocks.keys() {
        if !function.blocks[first].insts.iter().any(|&value| starts(function, value)) {
            continue;
        }
        changed = true;
        let data = &mut function.blocks[first];
        let insts = std::mem::take(&mut data.insts);
        let edges = std::mem::take(&mut data.edges);
        let hints = data.loop_hints.take();
        // Parts of the block, in order; where each value became ready; and the latest branch on each condition.
        let mut parts = vec![first];
        let (mut ready, mut branches) = (FxHashMap::<Value, usize>::default(), FxHashMap::<Value, usize>::default());
        for value in insts {
            let last = parts.len() - 1;
            let inst = &function[value];
            let shared =
                (inst.op == Op::Select).then(|| branches.get(&inst.args[0]).copied()).flatten().filter(|&part| {
                    let is_sibling = |arg| function.blocks[parts[part + 1]].params.contains(arg);
                    function.blocks[parts[part + 1]].params.len() < MAX_SHARING
                        && inst.args[1..]
                            .iter()
                            .all(|arg| ready.get(arg).is_none_or(|&at| at <= part) || is_sibling(arg))
                });
            let part = match shared {
                Some(part) => part,
                None if starts(function, value) => {
                    let condition = inst.args[0];
                    let origin = inst.origin;
                    let weights = inst.select_weights().unwrap_or_default();
                    let join = function.add_block();
                    let [yes, no] = weights.map(|weight| Edge { weight, ..Edge::new(join, &[]) });
                    Cursor::new(function, parts[last], origin).branch(condition, yes, no);
                    branches.insert(condition, last);
                    parts.push(join);
                    last
                }
                None => {
                    function.blocks[parts[last]].insts.push(value);
                    ready.insert(value, last);
                    continue;
                }
            };
            into_param(function, value, parts[part], parts[part + 1]);
            ready.insert(value, part + 1);
        }
        let data = &mut function.blocks[parts[parts.len() - 1]];
        data.edges = edges;
        data.loop_hints = hints;
    }
    changed
}

/// Makes a select a parameter of `join`, which both edges of `fork` lead to.
fn into_param(function: &mut Function, select: Value, fork: Block, join: Block) {
    let args: Args = std::mem::take(&mut function[select].args);
    for (side, &arg) in args[1..].iter().enumerate() {
        let sibling = function.blocks[join].params.iter().position(|&param| param == arg);
        let passed = &mut function.blocks[fork].edges[side].args;
        passed.push(sibling.map_or(arg, |at| passed[at]));
    }
    function[select].op = Op::Param;
    function[select].promises.remove(Promises::LIKELY | Promises::UNLIKELY);
    function.blocks[join].params.push(select);
}

/// How a truth value is made of others.
enum Logic {
    Both(Value, Value),
    Either(Value, Value),
    Not(Value),
    Same(Value),
}

fn logic(function: &Function, condition: Value) -> Option<Logic> {
    let inst = &function[condition];
    let constant = |index: usize| function.as_const(inst.args[index]);
    Some(match inst.op {
        Op::And => Logic::Both(inst.args[0], inst.args[1]),
        Op::Or => Logic::Either(inst.args[0], inst.args[1]),
        Op::Select if constant(2) == Some(0) => Logic::Both(inst.args[0], inst.args[1]),
        Op::Select if constant(1) == Some(1) => Logic::Either(inst.args[0], inst.args[2]),
        Op::Xor if constant(1) == Some(1) => Logic::Not(inst.args[0]),
        Op::Opaque => Logic::Same(inst.args[0]),
        _ => return None,
    })
}

/// Splits each branch on an `and` or `or` that has no other use. What computed the condition is left as dead code.
pub(crate) fn split_conditions(function: &mut Function) -> bool {
    let compound = |function: &Function, block: Block| {
        let inst = &function[function.terminator(block)];
        let splits = inst.op == Op::Branch && !inst.promises.contains(Promises::UNPREDICTABLE);
        splits.then(|| Some((inst.args[0], logic(function, inst.args[0])?))).flatten()
    };
    let mut work: Vec<Block> = function.blocks.keys().filter(|&block| compound(function, block).is_some()).collect();
    if work.is_empty() {
        return false;
    }
    let uses: Arena<Value, u32> = function.use_counts();
    let homes = function.homes();
    // A condition that is computed in another block may be one that was hoisted out of a loop.
    let mut sources: Arena<Block, Block> = function.blocks.keys().collect();
    let mut changed = false;
    while let Some(block) = work.pop() {
        let Some((condition, logic)) = compound(function, block) else { continue };
        if uses[condition] > 1 || homes[condition] != sources[block] {
            continue;
        }
        let terminator = function.terminator(block);
        function[terminator].args[0] = match logic {
            Logic::Same(inner) => inner,
            Logic::Not(inner) => {
                function.blocks[block].edges.swap(0, 1);
                inner
            }
            Logic::Both(first, second) | Logic::Either(first, second) => {
                work.push(test_second(function, block, second, usize::from(matches!(logic, Logic::Either(..)))));
                sources.push(sources[block]);
                first
            }
        };
        work.push(block);
        changed = true;
    }
    changed
}

/// Leads edge `side` of a branch to a new branch on `second`, which has the same two edges.
fn test_second(function: &mut Function, block: Block, second: Value, side: usize) -> Block {
    let next = function.add_block();
    let origin = function[function.terminator(block)].origin;
    let edges = &mut function.blocks[block].edges;
    // Each test is taken to decide half of the cases that go the other way.
    edges[1 - side].weight = edges[1 - side].weight.div_ceil(2);
    let copies = edges.clone();
    edges[side] = Edge { weight: copies[0].weight.saturating_add(copies[1].weight), ..Edge::new(next, &[]) };
    Cursor::new(function, next, origin).terminate(Op::Branch, &[second], copies);
    next
}
