//! Rewrites that rest on a promise of the input. A promise holds only where its instruction runs, so the new term takes
//! that instruction's place without ever being united with it.

use egg::Id;

use super::language::word;
use super::ledger::{DIVIDE_EXACT, OR_AS_ADD, UNDO_EXACT, WIDEN_INDEX};
use super::program::Program;
use super::{RuleKinds, division};
use crate::combine::extract;
use crate::ir::{Function, Op, Promises, Type, Value};

/// Tells whether the instruction has been replaced.
pub(super) fn use_promises(program: &mut Program, value: Value) -> bool {
    promised_term(program, value).and_then(|class| extract::replace_value(program, class, value, None)).is_some()
}

/// The same for the early run, while promises still hold of every value: an operation that undoes one which lost nothing.
pub(super) fn undo_exact(program: &mut Program, value: Value) -> bool {
    let Some(term) = undone(program, value) else { return false };
    extract::replace_value(program, term, value, None).is_some()
}

fn undone(program: &mut Program, value: Value) -> Option<Id> {
    let function = &*program.function;
    let outer = &function[value];
    let inner = &function[*outer.args.first()?];
    if inner.promises.is_empty() || word(outer.ty).and(word(inner.ty)).is_none() {
        return None;
    }
    let x = *inner.args.first()?;
    let number = inner.args.get(1).and_then(|&arg| function.as_const(arg));
    let has_same_number = number.is_some_and(|number| number != 0) && inner.args.get(1) == outer.args.get(1);
    let is_zero_test = number.is_some_and(|number| number != 0)
        && outer.args.get(1).and_then(|&arg| function.as_const(arg)) == Some(0);
    let needed = match (outer.op, inner.op) {
        (Op::LShr, Op::Shl) | (Op::UDiv, Op::Mul) if has_same_number => Promises::NO_UNSIGNED_WRAP,
        (Op::AShr, Op::Shl) | (Op::SDiv, Op::Mul) if has_same_number => Promises::NO_SIGNED_WRAP,
        (Op::Shl, Op::LShr | Op::AShr) | (Op::Mul, Op::UDiv | Op::SDiv) if has_same_number => Promises::EXACT,
        (Op::Eq | Op::Ne, Op::Shl | Op::Mul) if is_zero_test => Promises::NO_UNSIGNED_WRAP | Promises::NO_SIGNED_WRAP,
        (Op::Eq | Op::Ne, Op::LShr | Op::AShr | Op::UDiv | Op::SDiv) if is_zero_test => Promises::EXACT,
        (Op::ZExt, Op::Trunc) if word(function[x].ty).is_some() => Promises::NO_UNSIGNED_WRAP,
        (Op::SExt, Op::Trunc) if word(function[x].ty).is_some() => Promises::NO_SIGNED_WRAP,
        _ => return None,
    };
    let op = outer.op;
    let ty = outer.ty;
    if !inner.promises.intersects(needed) || !program.graph.ledger.fire(UNDO_EXACT, RuleKinds::MASK) {
        return None;
    }
    let x = program.enter(x);
    Some(match op {
        Op::Eq | Op::Ne => {
            let zero = program.graph.constant(program.graph.ty(x), 0);
            program.graph.op(op, ty, &[x, zero])
        }
        _ => program.graph.resize(op, x, ty),
    })
}

fn promised_term(program: &mut Program, value: Value) -> Option<Id> {
    let inst = &program.function[value];
    match inst.op {
        Op::UDiv | Op::SDiv if inst.promises.contains(Promises::EXACT) => {
            let op = inst.op;
            let x = inst.args[0];
            let divisor = word(inst.ty).and(program.function.as_const(inst.args[1])).filter(|&divisor| divisor != 0)?;
            let x = program.enter(x);
            program
                .graph
                .ledger
                .fire(DIVIDE_EXACT, RuleKinds::DIVIDE)
                .then(|| division::exact(&mut program.graph, op, x, divisor))
        }
        // An index such as `2 * i | 1`, whose constant can then become part of an address.
        Op::Or if inst.promises.contains(Promises::DISJOINT) && inst.ty == Type::I64 => {
            let x = inst.args[0];
            let constant = program.function.as_const(inst.args[1])?;
            if matches!(program.function[x].op, Op::And | Op::Load(_)) || constant > i16::MAX as u64 {
                return None;
            }
            let x = program.enter(x);
            program
                .graph
                .ledger
                .fire(OR_AS_ADD, RuleKinds::REASSOCIATE)
                .then(|| program.graph.with_number(Op::Add, x, constant))
        }
        // The same for `a[i + 1]` with an `int` index.
        Op::SExt if inst.ty == Type::I64 && program.values[inst.args[0]].uses == 1 => {
            let sum = &program.function[inst.args[0]];
            if sum.op != Op::Add || !sum.promises.contains(Promises::NO_SIGNED_WRAP) {
                return None;
            }
            let x = sum.args[0];
            let constant = program.function.as_signed_const(sum.args[1])?;
            let x = program.enter(x);
            program.graph.ledger.fire(WIDEN_INDEX, RuleKinds::REASSOCIATE).then(|| {
                let wide = program.graph.op(Op::SExt, Type::I64, &[x]);
                program.graph.with_number(Op::Add, wide, constant as u64)
            })
        }
        _ => None,
    }
}

/// The promises that a rule's result keeps from the instruction that it equals. The passes on loops need them.
pub(super) fn inherited(function: &Function, old: Value, new: Value) -> Promises {
    let [old, new] = [&function[old], &function[new]];
    // These give a NaN for a NaN, so what is promised of the result holds of any operands.
    if [old.op, new.op].iter().all(|op| matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv)) {
        return old.promises & Promises::FAST_MATH;
    }
    let (&[x, constant], &[new_x, _]) = (&old.args[..], &new.args[..]) else { return Promises::empty() };
    let Some(number) = function.as_signed_const(constant) else { return Promises::empty() };
    let inner = &function[x];
    let fits = |number: Option<i64>| number.is_some_and(|number| old.ty.signed(number as u64) == number);
    let signed_if = |holds| if holds { Promises::NO_SIGNED_WRAP } else { Promises::empty() };
    let kept = match (old.op, new.op) {
        _ if function.as_const(new.args[1]).is_none() => Promises::empty(),
        (Op::Sub, Op::Add) if x == new_x => signed_if(fits(number.checked_neg())),
        (Op::Mul, Op::Shl) if x == new_x => signed_if(number > 0) | Promises::NO_UNSIGNED_WRAP,
        (Op::UDiv, Op::LShr) if x == new_x => Promises::EXACT,
        (Op::Add | Op::PtrAdd, _) if new.op == old.op && inner.op == old.op && inner.args[0] == new_x => {
            let sum = function.as_signed_const(inner.args[1]).and_then(|first| first.checked_add(number));
            if fits(sum) { inner.promises } else { Promises::empty() }
        }
        _ => Promises::empty(),
    };
    kept & old.promises
}
