//! Rewrites that rest on the branches above an instruction. What those say holds only there, so a rewrite changes that
//! one instruction, before it enters the e-graph.

use super::RuleKinds;
use super::ledger::{BOUNDED_OPERATION, DECIDE_CONDITION, KNOWN_OPERAND};
use super::program::{Program, ValueInfo};
use crate::analysis::{Conditions, Known, Orders, Query, Sign, is_word};
use crate::ir::{Op, Value};

/// Tells whether the instruction has been replaced.
pub(super) fn use_conditions(program: &mut Program, conditions: &Conditions, value: Value) -> bool {
    let may_be_known = |&arg: &Value| conditions.has_facts(arg) || program.function[arg].op == Op::Select;
    let args = &program.function[value].args;
    for index in 0..if args.iter().any(may_be_known) { args.len() } else { 0 } {
        if let Some(operand) = known_operand(program, conditions, program.function[value].args[index]) {
            program.set_operand(value, index, operand);
        }
    }
    let inst = &program.function[value];
    let origin = inst.origin;
    let is_question = inst.op.is_pure() && inst.op != Op::PtrAdd || matches!(inst.op, Op::Switch(_));
    if !is_question || !inst.args.first().is_some_and(|&first| is_word(program.function[first].ty)) {
        return false;
    }
    let Some(change) = change(program, conditions, value) else { return false };
    let name = if matches!(change, Change::Decided(_)) { DECIDE_CONDITION } else { BOUNDED_OPERATION };
    if !program.graph.ledger.allows(name, RuleKinds::COMPARE) {
        return false;
    }
    program.graph.ledger.done(name, origin);
    let inst = &mut program.function[value];
    let new = match change {
        Change::Op(op) => {
            inst.op = op;
            return false;
        }
        Change::Decided(bits) if inst.op.is_terminator() => {
            let tested = inst.args[0];
            let constant = program.constant(program.function[tested].ty, bits);
            program.set_operand(value, 0, constant);
            return false;
        }
        Change::Decided(bits) => {
            let ty = inst.ty;
            program.constant(ty, bits)
        }
        Change::Operand(index) => inst.args[index],
    };
    program.remove(value, Some(new));
    true
}

/// What an operand is here, if a branch has found it to be a constant or has decided the select that it is.
#[inline]
fn known_operand(program: &mut Program, conditions: &Conditions, operand: Value) -> Option<Value> {
    let inst = &program.function[operand];
    let ty = inst.ty;
    // A pointer that equals a number may still lead into an object, which the number does not.
    if let Some(bits) = conditions.constant(operand).filter(|&bits| ty.is_int() || bits == 0) {
        return program.graph.ledger.fire(KNOWN_OPERAND, RuleKinds::COMPARE).then(|| program.constant(ty, bits));
    }
    // The collector may not have been told that a reference which was only an operand lives on.
    if inst.op != Op::Select || program.target.is_reference(ty) {
        return None;
    }
    let chosen = inst.args[2 - conditions.constant(inst.args[0])? as usize];
    program.graph.ledger.fire(KNOWN_OPERAND, RuleKinds::COMPARE).then_some(chosen)
}

enum Change {
    /// The number that it gives, or that it branches on.
    Decided(u64),
    /// It gives this operand.
    Operand(usize),
    /// A simpler operation does the same here.
    Op(Op),
}

fn change(program: &Program, conditions: &Conditions, value: Value) -> Option<Change> {
    let inst = &program.function[value];
    let everywhere = |value| match program.values[value] {
        ValueInfo { is_deferred: true, class: None, .. } => Known::of_value(program.function, value, 1),
        _ => program.known(value),
    };
    let mut query = Query::new(conditions, program.function, Some(&everywhere));
    let mut is_positive = |index: usize| query.known(inst.args[index]).range().signed.0 >= 0;
    let keeps_first = match inst.op {
        Op::SDiv => return (is_positive(0) && is_positive(1)).then_some(Change::Op(Op::UDiv)),
        Op::SRem => return (is_positive(0) && is_positive(1)).then_some(Change::Op(Op::URem)),
        Op::Abs => return is_positive(0).then_some(Change::Operand(0)),
        Op::And if conditions.speak_of(program.function, inst.args[0]) => {
            let mask = program.function.as_const(inst.args[1])?;
            return (query.known(inst.args[0]).maybe() & !mask == 0).then_some(Change::Operand(0));
        }
        Op::UMin => Sign::Unsigned.at_most(),
        Op::UMax => Sign::Unsigned.at_least(),
        Op::SMin => Sign::Signed.at_most(),
        Op::SMax => Sign::Signed.at_least(),
        Op::USubSat => {
            let is_exact = query.orders(inst.args[0], inst.args[1]).implies(Sign::Unsigned.at_least());
            return is_exact.then_some(Change::Op(Op::Sub));
        }
        Op::Switch(_) if program.function.as_const(inst.args[0]).is_none() => {
            return query.known(inst.args[0]).value().map(Change::Decided);
        }
        // The rules fold these.
        _ if inst.args.iter().all(|&arg| program.function.as_const(arg).is_some()) => return None,
        Op::UAddO | Op::SAddO | Op::SSubO | Op::UMulO | Op::SMulO => {
            return query.known(value).value().map(Change::Decided);
        }
        op => {
            let test = Orders::of(op)?;
            return query.orders(inst.args[0], inst.args[1]).decide(test).map(|truth| Change::Decided(truth.into()));
        }
    };
    let orders = query.orders(inst.args[0], inst.args[1]);
    [keeps_first, keeps_first.swapped()].iter().position(|&keeps| orders.implies(keeps)).map(Change::Operand)
}
