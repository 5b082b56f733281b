//! Lets a helper fill a field itself, where it filled a temporary that was only copied there.
//!
//! That is how `event.pid = BPF_CORE_READ(task, pid)` is written. The verifier knows nothing of the value either way.

use std::ops::Range;

use super::super::slot_uses::{Event, Holder, SlotUses};
use super::addresses::split;
use crate::ir::hash::{Map, Set};
use crate::ir::{Cursor, Function, Module, Op, SlotId, Value};
use crate::prepare;

/// How far after the call the copy may end.
const DISTANCE: usize = 8;

/// A store of what a helper has just written.
struct Copied {
    store: Value,
    /// The number of the call's operand that leads into the temporary.
    operand: usize,
}

fn slot_of(function: &Function, address: Value) -> Option<SlotId> {
    if let Op::Slot(slot) = function[split(function, address).0].op { Some(slot) } else { None }
}

/// `insts` start with a call that fills a part of `temporary`, which only `load` reads.
fn copy(function: &Function, uses: &SlotUses, insts: &[Value], temporary: SlotId, load: Value) -> Option<Copied> {
    let args = &function[insts[0]].args;
    let mut later = insts[1..].iter().take(DISTANCE).copied();
    let is_idle = |op: Op| op.is_pure() || matches!(op, Op::Result(_)) || op == Op::LifetimeEnd(temporary);
    let store = later.find(|&value| value != load && !is_idle(function[value].op))?;
    let (Op::Store(access), &[address, stored]) = (function[store].op, &function[store].args[..]) else { return None };
    let field = slot_of(function, address)?;
    // The helper must have no other way to the field, or it might read what it has begun to write.
    let is_apart = uses.slots[field].holder == Holder::Nobody
        && args.iter().all(|&arg| {
            let mut bases =
                std::iter::successors(Some(arg), |&at| (function[at].op == Op::PtrAdd).then(|| function[at].args[0]));
            bases.all(|base| function[base].op != Op::Slot(field))
        });
    let mut operands = (0..args.len()).filter(|&index| slot_of(function, args[index]) == Some(temporary));
    let operand = operands.next()?;
    (stored == load && access.is_simple() && is_apart && operands.next().is_none()).then_some(Copied { store, operand })
}

pub(super) fn fill_in_place(function: &mut Function, module: &Module) {
    let uses = SlotUses::new(function, module);
    let counts = std::cell::LazyCell::new(|| function.use_counts());
    let covers = |outer: &Range<i64>, inner: &Range<i64>| outer.start <= inner.start && inner.end <= outer.end;
    let mut copies: Map<Value, Copied> = Map::default();
    for (slot, temporary) in uses.slots.iter().filter(|(_, uses)| uses.holder == Holder::Nobody) {
        for events in temporary.events.windows(3) {
            if let [((block, at), call, Event::Kill(filled)), (_, load, Event::Load(read)), (end, _, Event::Kill(lost))] =
                events
                && matches!(function[*call].op, Op::Call(_))
                && matches!(function[*load].op, Op::Load(access) if access.is_simple())
                && (filled == read && end.0 == *block && covers(lost, read))
                && counts[*load] == 1
            {
                let insts = &function.blocks[*block].insts[*at..];
                copies.extend(copy(function, &uses, insts, slot, *load).map(|copy| (*call, copy)));
            }
        }
    }
    if copies.is_empty() {
        return;
    }
    let stores: Set<Value> = copies.values().map(|copy| copy.store).collect();
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if let Some(&Copied { store, operand }) = copies.get(&value) {
                let (field, offset) = split(cursor.function, cursor.function[store].args[0]);
                cursor.function[value].args[operand] = cursor.offset(field, offset);
            }
            if !stores.contains(&value) {
                cursor.keep(value);
            }
        }
    }
    prepare::remove_dead_code(function);
}
