//! Gives each access the address that selection should fold.
//!
//! The address of a variable takes two instructions. So all accesses to one section are based on one of its variables,
//! whose address can then be kept in a register. A patched offset goes into the access itself, as a context requires.

use fxhash::FxHashMap;

use super::super::data::Places;
use super::placeholders::Question;
use super::{Fate, rewrite};
use crate::ir::{Cursor, Function, Inst, Op, SymbolId, Type, Value};
use crate::{Context, Result};

/// How many additions of constants are looked through.
const LONGEST_SUM: usize = 8;

/// An address as a base and a constant.
pub(in super::super) fn split(function: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..LONGEST_SUM {
        let inst = &function[address];
        let Some(step) = (inst.op == Op::PtrAdd).then(|| function.as_signed_const(inst.args[1])).flatten() else {
            break;
        };
        address = inst.args[0];
        offset = offset.wrapping_add(step);
    }
    (address, offset)
}

/// An address in the form that one access can hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sum {
    pub base: Value,
    /// The placeholder for a field's offset.
    pub patch: Option<SymbolId>,
    pub offset: i64,
}

impl Sum {
    pub fn of(function: &Function, address: Value) -> Sum {
        let (base, offset) = split(function, address);
        match (function[base].op, function[base].args.last().map(|&addend| function[addend].op)) {
            (Op::PtrAdd, Some(Op::Patched(patch))) => {
                let (base, more) = split(function, function[base].args[0]);
                Sum { base, patch: Some(patch), offset: offset.wrapping_add(more) }
            }
            _ => Sum { base, patch: None, offset },
        }
    }

    /// This address and what the other adds to its own base.
    pub fn plus(self, other: Sum) -> Option<Sum> {
        let offset = self.offset.wrapping_add(other.offset);
        self.patch.and(other.patch).is_none().then_some(Sum {
            base: self.base,
            patch: self.patch.or(other.patch),
            offset,
        })
    }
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

/// The variable at this address, its section, and where it is in that.
fn place(function: &Function, places: &Places, address: Value) -> Option<(SymbolId, (SymbolId, i64))> {
    let Op::Symbol(symbol) = function[address].op else { return None };
    Some((symbol, places.of(symbol)?))
}

/// For each section that is accessed, the place of the variable to count from, and that variable.
fn anchors(function: &Function, places: &Places) -> FxHashMap<SymbolId, (i64, SymbolId)> {
    // The lowest variable that is accessed will do, and how far the accesses go.
    let mut spans: FxHashMap<SymbolId, ((i64, SymbolId), i64)> = FxHashMap::default();
    for inst in function.instructions().map(|value| &function[value]).filter(|inst| inst.op.access().is_some()) {
        let (base, offset) = split(function, inst.args[0]);
        if let Some((symbol, (section, at))) = place(function, places, base) {
            let (lowest, end) = spans.entry(section).or_insert(((at, symbol), at));
            *lowest = (at, symbol).min(*lowest);
            *end = at.saturating_add(offset).max(*end);
        }
    }
    let mut anchors: FxHashMap<_, _> = spans.iter().map(|(&section, &(lowest, _))| (section, lowest)).collect();
    // Better is the one whose address is most often needed anyway, if it reaches them all.
    let is_field = |inst: &Inst| inst.op == Op::PtrAdd && function.as_const(inst.args[1]).is_some();
    let operands = function.instructions().map(|value| &function[value]).filter(|inst| !is_field(inst));
    let operands = operands.flat_map(|inst| &inst.args[usize::from(inst.op.access().is_some())..]);
    let passed = function.blocks.items.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.args);
    let mut counts: FxHashMap<SymbolId, u32> = FxHashMap::default();
    for (symbol, (section, at)) in operands.chain(passed).filter_map(|&arg| place(function, places, arg)) {
        let reaches = |place: i64| i16::try_from(place.saturating_sub(at)).is_ok();
        if spans.get(&section).is_some_and(|&((start, _), end)| reaches(start) && reaches(end)) {
            *counts.entry(symbol).or_default() += 1;
            if counts.get(&symbol) >= counts.get(&anchors[&section].1) {
                anchors.insert(section, (at, symbol));
            }
        }
    }
    anchors
}

pub(super) fn settle(function: &mut Function, places: &Places, cx: &Context) -> Result<()> {
    let anchors = anchors(function, places);
    let is_wide = |symbol| Question::of(&cx.module.symbols[symbol]).is_none_or(Question::is_wide);
    rewrite(function, |cursor, value| {
        let function = &*cursor.function;
        let op = function[value].op;
        let ty = function[value].ty;
        let first = function[value].args.first().copied();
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
                if let Some((_, (section, at))) = place(function, places, base)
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
