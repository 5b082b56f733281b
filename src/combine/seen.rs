//! The late run need not enter what the early one has seen, since the rules have said all that they can of it. Such an
//! instruction is *deferred*: it gets a class only if a new instruction, or a late rewrite, asks for one.
//!
//! A function that came optimized has no early run. There, what is deferred is what no rule is likely to match.

use std::hash::{Hash, Hasher};

use super::program::Program;
use crate::ir::{Function, Op, Promises, Value};

/// Changes with the instruction. If it should fail to, a rewrite is missed, and no harm is done.
fn fingerprint(function: &Function, value: Value) -> u32 {
    let inst = &function[value];
    let mut hasher = fxhash::FxHasher32::default();
    (std::mem::discriminant(&inst.op), inst.ty).hash(&mut hasher);
    inst.args.iter().for_each(|arg| hasher.write_u32(arg.0));
    hasher.finish() as u32
}

pub(super) fn remember(function: &mut Function) {
    let mut seen = std::mem::take(&mut function.seen);
    seen.clear();
    seen.resize(function.insts.len(), 0);
    function.instructions().for_each(|value| seen[value.0 as usize] = fingerprint(function, value));
    function.seen = seen;
}

/// Defers a pure instruction or a load, if it and its operands are as they were.
pub(super) fn defer(program: &mut Program, value: Value) -> bool {
    let function = &*program.function;
    let (count, is_old) = match function.seen.get(value.0 as usize) {
        Some(&seen) => (function.seen.len(), seen == fingerprint(function, value)),
        None => {
            let count = function.optimized_values;
            (count, (value.0 as usize) < count && is_plain(function, value))
        }
    };
    let is_new = |&arg: &Value| program.values[arg].has_changed || arg.0 as usize >= count;
    let is_deferred = is_old && !function[value].args.iter().any(is_new) && !has_late_rewrites(function, value);
    program.values[value].has_changed = !is_old;
    program.values[value].is_deferred = is_deferred;
    is_deferred
}

/// Whether it is an access, an address, or a simple operation on values that have no structure for a rule to look into.
/// But the reader makes the product of an index, and the address in a constant expression, anew at each use.
fn is_plain(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_opaque = |arg: Value| matches!(function[arg].op, Op::Param | Op::Load(_) | Op::Result(_));
    match inst.op {
        Op::Load(_) => true,
        Op::PtrAdd => !matches!(function[inst.args[0]].op, Op::Symbol(_)),
        op if op.is_int_compare() || matches!(op, Op::Add | Op::Sub | Op::ZExt | Op::SExt) => {
            is_opaque(inst.args[0]) && inst.args[1..].iter().all(|&arg| is_opaque(arg) || function[arg].op.is_leaf())
        }
        _ => false,
    }
}

/// Whether it may be a division, use a promise, or take a load apart or put several together.
fn has_late_rewrites(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let first = || &function[inst.args[0]];
    match inst.op {
        Op::Load(_) | Op::PtrAdd | Op::Sub | Op::Mul | Op::Shl | Op::Select => false,
        Op::Add => {
            function.as_const(inst.args[1]).is_none()
                && inst.args.iter().any(|&arg| matches!(function[arg].op, Op::Shl | Op::Or | Op::And))
        }
        Op::Eq | Op::Ne => first().op == Op::And,
        Op::ZExt => first().op == Op::Trunc,
        Op::SExt => first().op == Op::Trunc || first().promises.contains(Promises::NO_SIGNED_WRAP),
        op => !op.is_int_compare(),
    }
}
