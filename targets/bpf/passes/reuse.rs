//! Finds and reads a CO-RE field once.
//!
//! A front end hides each such address behind its own barrier, so no optimizer sees that two are the same. Once the
//! barriers are gone, an address or a load takes the value of an earlier one if no call and no store to it lies between.
//! So no value comes to live across a call, where registers are scarce.

use super::addresses::Sum;
use super::instructions;
use crate::Context;
use crate::dag::{Aliasing, Effect, Verdicts};
use crate::ir::{Arena, Block, Cfg, Function, Op, Ordering, Value};

/// How many values are remembered.
const MOST_KNOWN: usize = 32;

/// A field's address, or what was read from it.
#[derive(Clone, Copy)]
struct Known {
    address: Sum,
    value: Value,
    read: Option<Effect>,
}

pub(super) fn fields(function: &mut Function, cx: &mut Context) {
    if !instructions(function).any(|value| matches!(function[value].op, Op::Patched(_))) {
        return;
    }
    let cfg = Cfg::new(function);
    let mut same: Arena<Value, Value> = function.insts.keys().collect();
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let mut aliasing = Aliasing::new(cx.module, verdicts, function);
        // A block that is not visited yet, which is one at the end of a loop, leaves nothing.
        let mut at_end: Arena<Block, Vec<Known>> = Arena::filled(function.blocks.len(), Vec::new());
        for &block in &cfg.order {
            let mut sources = cfg.incoming(block).iter().map(|&(from, _)| &at_end[from]);
            let mut known = sources.next().cloned().unwrap_or_default();
            sources.for_each(|others| known.retain(|field| others.iter().any(|other| other.value == field.value)));
            for &value in &function.blocks[block].insts {
                same[value] = visit(function, &mut aliasing, &same, &mut known, value).unwrap_or(value);
            }
            at_end[block] = known;
        }
    });
    same.iter()
        .filter(|&(value, &earlier)| value != earlier)
        .for_each(|(value, &earlier)| function.replace(value, earlier));
    function.resolve_copies();
}

/// Gives the earlier value that an instruction repeats.
fn visit(
    function: &Function,
    aliasing: &mut Aliasing,
    same: &Arena<Value, Value>,
    known: &mut Vec<Known>,
    value: Value,
) -> Option<Value> {
    let (inst, effect) = (&function[value], aliasing.effect(function, value));
    let address = match (inst.op, effect) {
        (Op::PtrAdd, _) if matches!(function[inst.args[1]].op, Op::Patched(_)) => Sum::of(function, value),
        (Op::Load(_), Some(Effect::Read(_))) => Sum::of(function, inst.args[0]),
        // What a loader may set is read as volatile, and lies everywhere between other reads.
        (Op::Load(access), _) if access.order == Ordering::NotAtomic => return None,
        (_, Some(write @ Effect::Write(_))) => {
            known.retain(|field| field.read.is_none_or(|read| !aliasing.conflict(&read, &write)));
            return None;
        }
        (_, Some(_)) => {
            known.clear();
            return None;
        }
        (_, None) => return None,
    };
    let address = Sum { base: same[address.base], ..address };
    let is_like =
        |other: Value| function[other].ty == inst.ty && (function[other].op == Op::PtrAdd) == effect.is_none();
    let earlier = known.iter().find(|field| field.address == address && is_like(field.value)).map(|field| field.value);
    if earlier.is_none() && address.patch.is_some() {
        known.drain(..known.len().saturating_sub(MOST_KNOWN - 1));
        known.push(Known { address, value, read: effect });
    }
    earlier
}
