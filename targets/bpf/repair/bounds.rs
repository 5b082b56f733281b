//! States a true bound again where the verifier has lost it, on the very register that is then used.
//!
//! A mask does that in one instruction if the verifier still knows enough, and else the number is clamped. Neither ever
//! changes it. An access that the program does not bound stays as it is, and is refused as it should be.

use std::sync::Arc;

use super::truth::{Truth, is_number};
use crate::analysis::Known;
use crate::ir::{Block, Cursor, Extension, Function, Inst, Op, Param, Type, Value};
use crate::prepare::split_edge;
use crate::target::Features;
use crate::targets::bpf::features::V3;
use crate::targets::bpf::table::row;
use crate::targets::bpf::verifier::{Callees, FARTHEST, Number, Verdict};

/// An operand that is made anew: a source goes through some conversions, the rows that state a bound, and more
/// conversions.
struct Restatement {
    user: Value,
    operand: usize,
    /// The edge into a loop, if it is that loop's limit. Else it goes just before the user.
    edge: Option<(Block, u32)>,
    source: Value,
    before: Vec<Value>,
    rows: Vec<(u16, i64)>,
    after: Vec<Value>,
}

/// Tells whether anything was found to say.
pub(super) fn restate(function: &mut Function, verdict: &Verdict, callees: &Callees, features: Features) -> bool {
    if verdict.suspects.is_empty() {
        return false;
    }
    let mut truth = Truth::new(function, Some(callees));
    let mut restatements = Vec::new();
    for (&(reader, argument), &reading) in &verdict.suspects {
        // Selection has made some instructions of its own.
        let Some(&block) = truth.homes.get(reader) else { continue };
        let is_test = function[reader].op == Op::Branch;
        let user = if is_test { function[reader].args[0] } else { reader };
        if !function.blocks[block].insts.contains(&user) {
            continue;
        }
        let operands = match (function[user].op, argument) {
            (Op::PtrAdd | Op::Sub, _) => 1..2,
            (Op::Call(call), Some(position)) if function.calls[call].signature.params.len() > position => {
                position..position + 1
            }
            (op, _) if op == Op::Add || op.is_int_compare() => 0..2,
            _ => continue,
        };
        for operand in operands {
            let source = function[user].args[operand];
            if !is_number(function[source].ty) || function[source].op.is_leaf() {
                continue;
            }
            let plain = Restatement {
                user,
                operand,
                edge: None,
                source,
                before: Vec::new(),
                rows: Vec::new(),
                after: Vec::new(),
            };
            let found = match is_test {
                true => of_limit(function, &mut truth, plain, reading, features),
                false => of_operand(function, &truth, plain, reading, features),
            };
            restatements.extend(found.filter(|found| !found.rows.is_empty()).map(|found| (block, found)));
        }
    }
    let changed = !restatements.is_empty();
    restatements.into_iter().for_each(|(block, restatement)| insert(function, block, restatement));
    changed
}

/// Whether a value is a function of its first operand alone.
fn is_conversion(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, Op::ZExt | Op::SExt | Op::Trunc | Op::And | Op::Shl | Op::LShr | Op::AShr | Op::Add | Op::Mul)
        && inst.args[1..].iter().all(|&arg| function.as_const(arg).is_some())
}

/// How an operand fills its register.
fn extension(function: &Function, user: Value, operand: usize) -> Op {
    let param = function[user].op.call().map(|call| &function.calls[call].signature.params[operand]);
    if param.is_some_and(|param| param.extension == Extension::Sign) { Op::SExt } else { Op::ZExt }
}

/// A loop's limit is bounded once, on the way in. So are any conversions of it.
fn of_limit(
    function: &Function,
    truth: &mut Truth,
    mut plan: Restatement,
    reading: Number,
    features: Features,
) -> Option<Restatement> {
    let block = truth.homes[plan.user];
    let limit = plan.source;
    while truth.entry_edge(block, plan.source).is_none() && is_conversion(function, plan.source) {
        plan.before.insert(0, plan.source);
        plan.source = function[plan.source].args[0];
    }
    let (from, edge) = truth.entry_edge(block, plan.source)?;
    let rows = rows_for(truth.known_along(limit, from, edge).resized(Op::ZExt, 64), reading, true, features);
    Some(Restatement { edge: Some((from, edge)), rows, ..plan })
}

/// Of an offset, a size or an argument.
fn of_operand(
    function: &Function,
    truth: &Truth,
    mut plan: Restatement,
    reading: Number,
    features: Features,
) -> Option<Restatement> {
    let block = truth.homes[plan.user];
    let known = truth.known(plan.source, block).resized(extension(function, plan.user, plan.operand), 64);
    plan.rows = rows_for(known, reading, function[plan.user].op.call().is_some(), features);
    if !plan.rows.is_empty() || reading.least() > -FARTHEST {
        return Some(plan);
    }
    // Selection subtracts in place of adding a negation, which may be what was tested.
    if function[plan.source].op == Op::Sub && function.as_const(function[plan.source].args[0]) == Some(0) {
        return Some(Restatement { rows: vec![(row::RESTATE_BITS64, -1)], ..plan });
    }
    // No bound is known here, but the verifier may have one for the low half: from the loader, or on each path by
    // itself.
    while function[plan.source].op != Op::ZExt && is_conversion(function, plan.source) {
        plan.after.insert(0, plan.source);
        plan.source = function[plan.source].args[0];
    }
    let is_extension = function[plan.source].op == Op::ZExt && function[plan.source].ty == Type::I64;
    (is_extension && features.has(V3)).then(|| Restatement { rows: vec![(row::RESTATE_BITS32, -1)], ..plan })
}

/// What brings the verifier from its reading of a number to the truth. The lower end of an offset mostly does not
/// matter, so that waits until the upper end has not helped.
fn rows_for(truth: Known, reading: Number, needs_both_ends: bool, features: Features) -> Vec<(u16, i64)> {
    let (least, greatest) = truth.range().signed;
    let mut rows = Vec::new();
    if least <= -FARTHEST || greatest >= FARTHEST {
        // The verifier may have the upper end from elsewhere, and only need to know that a size is not zero.
        let may_be_zero = |known: Known| known.range().unsigned.0 == 0;
        if needs_both_ends && may_be_zero(reading.whole) && !may_be_zero(truth) {
            rows.push((row::RESTATE_NOT_ZERO, 1));
        }
        return rows;
    }
    let mut lowest = reading.least();
    if least < 0 {
        rows.extend((reading.whole.range().signed.1 > greatest).then_some((row::RESTATE_MOST_SIGNED, greatest)));
    } else if reading.greatest() > greatest as u64 {
        let (mask, part) =
            if features.has(V3) { (row::RESTATE_BITS32, reading.low) } else { (row::RESTATE_BITS64, reading.whole) };
        let masked = part.range().unsigned.1.min(truth.maybe());
        rows.push(if masked <= greatest as u64 { (mask, truth.maybe() as i64) } else { (row::RESTATE_MOST, greatest) });
        lowest = 0;
    }
    if lowest < least && (least < 0 || needs_both_ends || rows.is_empty()) {
        rows.push((row::RESTATE_LEAST, least));
    }
    rows
}

fn insert(function: &mut Function, home: Block, restatement: Restatement) {
    let Restatement { user, operand, edge, source, before, rows, after } = restatement;
    let block = edge.map_or(home, |(from, edge)| split_edge(function, from, edge as usize));
    let insts = &mut function.blocks[block].insts;
    let rest = insts.split_off(insts.iter().position(|&value| value == user).unwrap_or(0));
    let extension = extension(function, user, operand);
    let mut cursor = Cursor::new(function, block, function[user].origin);
    let convert = |cursor: &mut Cursor, value, conversions: &[Value]| {
        conversions.iter().fold(value, |value, &conversion| {
            let Inst { op, ty, mut args, .. } = cursor.function[conversion].clone();
            args[0] = value;
            cursor.op(op, ty, &args)
        })
    };
    let mut value = convert(&mut cursor, source, &before);
    value = cursor.resize(extension, value, Type::I64);
    for (row, number) in rows {
        let number = cursor.constant(Type::I64, number as u64);
        value = cursor.op(Op::Machine(row), Type::I64, &[value, number]);
    }
    value = convert(&mut cursor, value, &after);
    // A callee gets all 64 bits, since an extension after this would lose the lower end again on an old kernel.
    let call = cursor.function[user].op.call();
    let ty = if call.is_some() { Type::I64 } else { cursor.ty(cursor.function[user].args[operand]) };
    function[user].args[operand] = cursor.resize(extension, value, ty);
    function.blocks[block].insts.extend(rest);
    if let Some(id) = call {
        let mut call = function.calls[id].clone();
        Arc::make_mut(&mut call.signature).params[operand] = Param::new(Type::I64);
        function[user].op = Op::Call(function.calls.push(call));
    }
}
