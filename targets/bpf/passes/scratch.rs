//! Gives all temporaries that a helper fills, and that are read at once, a single slot.
//!
//! Each step of `BPF_CORE_READ` has a variable of its own, and their scopes nest. The address of a slot takes two
//! instructions, but one that is used again and again is made only once.

use fxhash::FxHashMap;

use super::super::slot_uses::{Event, Holder, SlotUses, Uses};
use crate::ir::{Block, Function, Module, Op, Slot, SlotId, Type, Value};

const BYTES: u64 = 8;

/// A helper's call, and the last load of what it has filled a temporary with.
struct Turn {
    block: Block,
    call: usize,
    end: usize,
}

pub(super) fn share(function: &mut Function, module: &Module) {
    let uses = SlotUses::new(function, module).slots;
    let temporaries = uses.iter().filter_map(|(slot, uses)| Some((slot, turns(function, slot, uses)?)));
    let temporaries: FxHashMap<SlotId, Vec<Turn>> = temporaries.collect();
    if temporaries.len() < 2 {
        return;
    }
    let scratch = function.slots.push(Slot::new(BYTES, 3));
    let address = function.leaf(Op::Slot(scratch), Type::PTR);
    let ends: FxHashMap<_, _> =
        temporaries.values().flatten().map(|turn| ((turn.block, turn.call), turn.end)).collect();
    for block in function.blocks.keys() {
        let mut end = None;
        for (position, value) in std::mem::take(&mut function.blocks[block].insts).into_iter().enumerate() {
            let origin = function[value].origin;
            if matches!(function[value].op, Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) if temporaries.contains_key(&slot))
            {
                continue;
            }
            if let Some(&last) = ends.get(&(block, position)) {
                function.append(block, Op::LifetimeStart(scratch), Type::VOID, &[], origin);
                end = Some(last);
            }
            for index in 0..function[value].args.len() {
                if matches!(function[function[value].args[index]].op, Op::Slot(slot) if temporaries.contains_key(&slot))
                {
                    function[value].args[index] = address;
                }
            }
            function.blocks[block].insts.push(value);
            if end == Some(position) {
                function.append(block, Op::LifetimeEnd(scratch), Type::VOID, &[], origin);
            }
        }
    }
}

/// `None` unless each load of the slot follows a helper that fills it, in its block and with no call between.
fn turns(function: &Function, slot: SlotId, uses: &Uses) -> Option<Vec<Turn>> {
    let size = function.slots[slot].size;
    let is_call = |&value: &Value| function[value].op.call().is_some();
    let mut turns: Vec<Turn> = Vec::new();
    for &((block, position), value, ref event) in &uses.events {
        match (event, function[value].op) {
            (_, Op::LifetimeEnd(_)) => {}
            (Event::Kill(bytes), Op::Call(_)) if *bytes == (0..size as i64) => {
                turns.push(Turn { block, call: position, end: position })
            }
            (Event::Load(_), _) => {
                let turn = turns.last_mut().filter(|turn| turn.block == block)?;
                if function.blocks[block].insts[turn.end + 1..position].iter().any(is_call) {
                    return None;
                }
                turn.end = position;
            }
            _ => return None,
        }
    }
    let is_read = !turns.is_empty() && turns.iter().all(|turn| turn.end > turn.call);
    (is_read && uses.holder == Holder::Nobody && size <= BYTES).then_some(turns)
}
