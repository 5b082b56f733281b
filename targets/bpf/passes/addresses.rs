//! Gives each access the address that selection should fold.
//!
//! The address of a variable takes two instructions. So all accesses to one section are based on one of its variables,
//! whose address can then be kept in a register. A patched offset goes into the access itself, as a context requires.

use fxhash::FxHashMap;

use super::super::data::Places;
use super::placeholders::Question;
use super::{Fate, instructions, rewrite};
use crate::ir::{Cursor, Function, Op, SymbolId, Type, Value};
use crate::{Context, Result};

/// How many additions of constants are looked through.
const LONGEST_SUM: usize = 8;

/// An anchor moves no further than this, so that it goes on reaching the variables that it did.
const NEARBY: u64 = 1 << 12;

/// An address as a base and a constant.
pub(super) fn split(function: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..LONGEST_SUM {
        let inst = &function[address];
        let Some(step) = (inst.op == Op::PtrAdd).then(|| function.as_signed_const(inst.args[1])).flatten() else {
            break;
        };
        (address, offset) = (inst.args[0], offset.wrapping_add(step));
    }
    (address, offset)
}

/// Whether an address is made of numbers alone, so that selection would leave it no register.
fn is_absolute(function: &Function, address: Value, depth: usize) -> bool {
    let inst = &function[address];
    match inst.op {
        Op::Const(_) | Op::Patched(_) => true,
        Op::PtrAdd | Op::Add | Op::Or | Op::IntToPtr | Op::PtrToInt => {
            depth < LONGEST_SUM && inst.args.iter().all(|&arg| is_absolute(function, arg, depth + 1))
        }
        _ => false,
    }
}

pub(super) fn settle(function: &mut Function, places: &Places, cx: &Context) -> Result<()> {
    let place = |function: &Function, base: Value| match function[base].op {
        Op::Symbol(symbol) if cx.options.optimize() && !cx.options.data_sections => Some((symbol, places.of(symbol)?)),
        _ => None,
    };
    // For each section, the lowest variable that is accessed, and where it is.
    let mut anchors: FxHashMap<SymbolId, (i64, SymbolId)> = FxHashMap::default();
    for inst in instructions(function).map(|value| &function[value]).filter(|inst| inst.op.access().is_some()) {
        if let Some((symbol, (section, at))) = place(function, split(function, inst.args[0]).0) {
            let anchor = anchors.entry(section).or_insert((at, symbol));
            *anchor = (at, symbol).min(*anchor);
        }
    }
    // Better still is one whose address is needed anyway.
    for inst in instructions(function).map(|value| &function[value]).filter(|inst| inst.op.access().is_none()) {
        let is_field = inst.op == Op::PtrAdd && function.as_const(inst.args[1]).is_some();
        for (symbol, (section, at)) in inst.args.iter().filter(|_| !is_field).filter_map(|&arg| place(function, arg)) {
            if let Some(anchor) = anchors.get_mut(&section).filter(|anchor| anchor.0.abs_diff(at) < NEARBY) {
                *anchor = (at, symbol);
            }
        }
    }
    let is_wide = |symbol| Question::of(&cx.module.symbols[symbol]).is_none_or(Question::is_wide);
    rewrite(function, |cursor, value| {
        let function = &*cursor.function;
        let (op, ty, first) = (function[value].op, function[value].ty, function[value].args.first().copied());
        let opaque = |cursor: &mut Cursor, value| cursor.op(Op::Opaque, cursor.ty(value), &[value]);
        let operand = match (op, first.map(|first| (first, function[first].op))) {
            // A wide answer fits in no other instruction.
            (Op::Patched(symbol), _) if is_wide(symbol) => {
                let answer = cursor.op(op, ty, &[]);
                return Ok(Fate::Becomes(opaque(cursor, answer)));
            }
            (Op::ZExt | Op::SExt, Some((answer, patched @ Op::Patched(_)))) if function[answer].ty == Type::I32 => {
                return Ok(Fate::Becomes(cursor.op(patched, ty, &[])));
            }
            (Op::PtrAdd, Some((_, Op::Const(0)))) if ty == Type::PTR => {
                let offset = function[value].args[1];
                return Ok(Fate::Becomes(cursor.op(Op::IntToPtr, ty, &[offset])));
            }
            // The kernel refuses to sign-extend while it loads some fields of a context, or from an arena.
            (Op::SExt, Some((load, Op::Load(_))))
                if !matches!(function[split(function, function[load].args[0]).0].op, Op::Slot(_) | Op::Symbol(_)) =>
            {
                opaque(cursor, load)
            }
            (_, Some((address, _))) if op.access().is_some() => {
                let (base, offset) = split(function, address);
                let sum = &function[base];
                if let Some((_, (section, at))) = place(function, base)
                    && let Some(&(start, anchor)) = anchors.get(&section)
                    && let Ok(distance) = i16::try_from(offset.saturating_add(at - start))
                {
                    let anchor = cursor.function.leaf(Op::Symbol(anchor), Type::PTR);
                    cursor.offset(anchor, distance.into())
                } else if is_absolute(function, address, 0) {
                    opaque(cursor, address)
                } else if offset == 0 && sum.op == Op::PtrAdd && matches!(function[sum.args[1]].op, Op::Patched(_)) {
                    cursor.binary(Op::PtrAdd, sum.args[0], sum.args[1])
                } else if function[address].op == Op::PtrAdd && function[address].args[0] != base && address != base {
                    cursor.offset(base, offset)
                } else {
                    address
                }
            }
            _ => return Ok(Fate::Stays),
        };
        cursor.function[value].args[0] = operand;
        Ok(Fate::Stays)
    })
}
