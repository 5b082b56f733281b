//! What `freeze` asks for: that all its users see one value of its type.
//!
//! The IR has no poison, so the operand can stand for the instruction. But a user may rely on a promise that the operand
//! breaks, and each use of `undef` may see another value. So what a frozen value is computed from loses both. That is
//! known only after inlining and the promotion of slots, and until then no pass sees through `Op::Freeze`.

use crate::ir::hash::{Map, Set};
use crate::ir::{Block, Function, Op, Promises, Type, Value};

/// Leaves no `Op::Freeze`.
pub(crate) fn remove_freezes(function: &mut Function) {
    let frozen: Vec<Value> = function.instructions().filter(|&value| function[value].op == Op::Freeze).collect();
    if frozen.is_empty() {
        return;
    }
    for &value in &frozen {
        let mut operand = function[value].args[0];
        if function[operand].op == Op::Undef {
            operand = function.constant(function[operand].ty, 0);
        }
        function.replace(value, operand);
    }
    function.resolve_copies();
    settle(function, &frozen);
}

/// Takes promises, `undef` and open lanes out of what the values are computed from.
fn settle(function: &mut Function, frozen: &[Value]) {
    let mut incoming: Map<Value, Vec<(Block, usize, usize)>> = Map::default();
    for (block, data) in function.blocks.iter() {
        for (number, edge) in data.edges.iter().enumerate() {
            for (index, &param) in function.blocks[edge.to].params.iter().enumerate().take(edge.args.len()) {
                incoming.entry(param).or_default().push((block, number, index));
            }
        }
    }
    let mut seen = Set::default();
    // A truth value is 0 or 1 whatever was promised on the way to it.
    for keeps_promises in [false, true] {
        let is_root = |&value: &Value| (function[value].ty == Type::I1) == keeps_promises;
        let mut pending: Vec<Value> = frozen.iter().map(|&value| function.resolve(value)).filter(is_root).collect();
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            for &(block, edge, index) in incoming.get(&value).into_iter().flatten() {
                let arg = defined(function, function.blocks[block].edges[edge].args[index]);
                function.blocks[block].edges[edge].args[index] = arg;
                pending.push(arg);
            }
            if !function[value].op.is_pure() {
                continue;
            }
            if !keeps_promises {
                function[value].promises &= Promises::REASSOCIATE | Promises::UNPREDICTABLE;
            }
            if let Op::Shuffle(mask) = function[value].op {
                let count = function[function[value].args[0]].ty.lanes() as i32;
                let closed =
                    (0..).zip(&function.masks[mask]).map(|(at, &lane)| if lane < 0 { at % count } else { lane });
                let closed = closed.collect();
                function[value].op = Op::Shuffle(function.masks.push(closed));
            }
            for index in 0..function[value].args.len() {
                function[value].args[index] = defined(function, function[value].args[index]);
                pending.push(function[value].args[index]);
            }
        }
    }
}

/// The value, or zero for an undefined one.
fn defined(function: &mut Function, value: Value) -> Value {
    let ty = function[value].ty;
    if function[value].op == Op::Undef && ty != Type::TOKEN { function.constant(ty, 0) } else { value }
}
