//! A run need not enter what an earlier one has seen, since the rules have said all that they can of it. Such an
//! instruction is *deferred*: it gets a class only if a new instruction, or a late rewrite, asks for one.
//!
//! A function that came optimized has no early run, and at `-O1` none has. There, what is [plain](super::plain) is
//! deferred.

use std::hash::{Hash, Hasher};

use super::Phase;
use super::plain::is_plain;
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

/// Whether an optimizer has seen an instruction, with the operands that it has now.
#[inline]
pub(super) fn is_old(program: &Program, value: Value) -> bool {
    let function = &*program.function;
    let is_new = |&arg: &Value| program.values[arg].has_changed || arg.0 as usize >= program.old_values;
    (value.0 as usize) < program.old_values
        && !program.values[value].has_new_operand
        && !function[value].args.iter().any(is_new)
        && is_as_it_was(function, value)
}

#[inline]
fn is_as_it_was(function: &Function, value: Value) -> bool {
    function.seen.get(value.0 as usize).is_none_or(|&seen| seen == fingerprint(function, value))
}

/// The number of values that an optimizer has seen, and that this run may therefore pass over.
pub(super) fn old_values(function: &Function, phase: Phase, is_light: bool) -> usize {
    match phase {
        _ if !function.seen.is_empty() => function.seen.len(),
        Phase::Early => 0,
        Phase::Late if is_light => function.insts.len(),
        Phase::Late => function.optimized_values,
    }
}

/// Defers a pure instruction or a load, if it and its operands are as they were.
#[inline]
pub(super) fn defer(program: &mut Program, value: Value) -> bool {
    program.old_values > 0 && defer_if_old(program, value)
}

fn defer_if_old(program: &mut Program, value: Value) -> bool {
    let function = &*program.function;
    let is_deferred = if function.seen.is_empty() {
        is_old(program, value) && is_plain(program, value)
    } else {
        is_old(program, value) && (program.target.phase == Phase::Early || !has_late_rewrites(function, value))
    };
    let info = &mut program.values[value];
    info.has_changed |= !is_deferred && !is_as_it_was(function, value);
    info.is_deferred = is_deferred;
    is_deferred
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
