//! States a true bound again where the verifier has lost it, on the very register that is then used.
//!
//! A mask does that in one instruction if the verifier still knows enough, and else the number is clamped. Neither ever
//! changes it. An access that the program does not bound stays as it is, and is refused as it should be.

use std::sync::Arc;

use super::truth::{Truth, is_number};
use crate::analysis::Known;
use crate::ir::{Block, Cursor, Function, Inst, Op, Param, Type, Value};
use crate::prepare::split_edge;
use crate::target::Features;
use crate::targets::bpf::features::V3;
use crate::targets::bpf::prototypes;
use crate::targets::bpf::table::row;
use crate::targets::bpf::verifier::{Buffer, FARTHEST, Number, Verdict};

/// An operand that is to be passed through some rows, each with its number.
struct Restatement {
    block: Block,
    user: Value,
    operand: usize,
    rows: Vec<(u16, i64)>,
    /// The edge into a loop, if it is that loop's limit. Else it goes just before the user.
    edge: Option<(Block, u32)>,
    /// The conversions that make such a limit inside the loop, from the last. They are made again on the edge.
    conversions: Vec<Value>,
}

/// Tells whether anything was found to say.
pub(super) fn restate(function: &mut Function, verdict: &Verdict, features: Features) -> bool {
    if verdict.suspects.is_empty() {
        return false;
    }
    let mut truth = Truth::new(function);
    let mut restatements = Vec::new();
    for (&suspect, &reading) in &verdict.suspects {
        // Selection has made some instructions of its own.
        let Some(&block) = truth.homes.get(suspect) else { continue };
        if !function.blocks[block].insts.contains(&suspect) {
            continue;
        }
        let is_test = function[suspect].op == Op::Branch;
        let user = if is_test { function[suspect].args[0] } else { suspect };
        for operand in variables(function, user) {
            let value = function[user].args[operand];
            let mut conversions = Vec::new();
            let mut source = value;
            while is_test && truth.entry_edge(block, source).is_none() && is_conversion(function, source) {
                conversions.push(source);
                source = function[source].args[0];
            }
            let edge = if is_test { truth.entry_edge(block, source) } else { None };
            if !is_number(function[value].ty)
                || function[value].op.is_leaf()
                || is_test && (edge.is_none() || truth.homes[user] != block)
            {
                continue;
            }
            let known = match edge {
                Some((from, edge)) => truth.known_along(value, from, edge),
                None => truth.known(value, block),
            };
            let needs_both_ends = function[user].op.call().is_some() || is_test;
            let rows = rows_for(known.resized(Op::ZExt, 64), reading, needs_both_ends, features);
            if !rows.is_empty() {
                restatements.push(Restatement { block, user, operand, rows, edge, conversions });
            }
        }
    }
    let changed = !restatements.is_empty();
    restatements.into_iter().for_each(|restatement| insert(function, restatement));
    changed
}

/// Whether a value is a function of its first operand alone.
fn is_conversion(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, Op::ZExt | Op::SExt | Op::Trunc | Op::And | Op::Shl | Op::LShr | Op::AShr | Op::Add)
        && inst.args[1..].iter().all(|&arg| function.as_const(arg).is_some())
}

/// The operands that may be the offset of a sum, the size of a helper's buffer or a loop's limit.
fn variables(function: &Function, user: Value) -> std::ops::Range<usize> {
    let inst = &function[user];
    match inst.op {
        Op::PtrAdd | Op::Sub => 1..2,
        op if op == Op::Add || op.is_int_compare() => 0..2,
        Op::Call(_) => {
            let buffer = prototypes::helper(function, user).and_then(Buffer::of);
            buffer.map_or(0..0, |buffer| buffer.size - 1..buffer.size.min(inst.args.len() - 1))
        }
        _ => 0..0,
    }
}

/// What brings the verifier from its reading of a number to the truth. The lower end of an offset mostly does not
/// matter, so that waits until the upper end has not helped.
fn rows_for(truth: Known, reading: Number, needs_both_ends: bool, features: Features) -> Vec<(u16, i64)> {
    let (least, greatest) = truth.range().signed;
    let mut rows = Vec::new();
    if least <= -FARTHEST || greatest >= FARTHEST {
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

fn insert(function: &mut Function, restatement: Restatement) {
    let Restatement { block, user, operand, rows, edge, conversions } = restatement;
    let block = edge.map_or(block, |(from, edge)| split_edge(function, from, edge as usize));
    let insts = &mut function.blocks[block].insts;
    let rest = insts.split_off(insts.iter().position(|&value| value == user).unwrap_or(0));
    let mut value = conversions.last().map_or(function[user].args[operand], |&first| function[first].args[0]);
    let mut cursor = Cursor::new(function, block, function[user].origin);
    for &conversion in conversions.iter().rev() {
        let Inst { op, ty, mut args, .. } = cursor.function[conversion].clone();
        args[0] = value;
        value = cursor.op(op, ty, &args);
    }
    let mut wide = cursor.resize(Op::ZExt, value, Type::I64);
    for (row, number) in rows {
        let number = cursor.constant(Type::I64, number as u64);
        wide = cursor.op(Op::Machine(row), Type::I64, &[wide, number]);
    }
    // A helper takes all 64 bits, and an extension after this would lose the lower end again on an old kernel.
    let ty = if cursor.function[user].op.call().is_some() { Type::I64 } else { cursor.ty(value) };
    function[user].args[operand] = cursor.resize(Op::ZExt, wide, ty);
    function.blocks[block].insts.extend(rest);
    if let Op::Call(id) = function[user].op {
        let mut call = function.calls[id].clone();
        Arc::make_mut(&mut call.signature).params[operand] = Param::new(Type::I64);
        function[user].op = Op::Call(function.calls.push(call));
    }
}
