//! Which machine instructions make references, and which slots hold them, by the types of the IR.

use fxhash::FxHashMap;

use super::results;
use crate::gc::REFERENCE;
use crate::ir::{Arena, Function, Op, SlotId, Value};
use crate::machine::{Anchor, Body, Inst};

/// Tells a result apart from the others, in terms that allocation leaves alone.
type Key = (Value, u16, i32, usize);

fn key(inst: &Inst, result: usize) -> Key {
    (inst.source, inst.row, if inst.address.anchor == Anchor::Spills { 0 } else { inst.address.offset }, result)
}

pub(super) struct Marks {
    references: FxHashMap<Key, bool>,
    /// The slots that are only loaded and stored, as references.
    slots: Arena<SlotId, bool>,
}

impl Marks {
    pub fn new(function: &Function, body: &Body) -> Marks {
        let exposed = exposed(function);
        let mut references = FxHashMap::default();
        for inst in &body.insts {
            for (number, reg) in results(body, inst).enumerate().filter(|(_, reg)| reg.is_virtual()) {
                let value = body.virtuals[reg.index()].value;
                let is_reference = value.is_some_and(|value| function[value].ty == REFERENCE && !exposed[value]);
                *references.entry(key(inst, number)).or_insert(true) &= is_reference;
            }
        }
        Marks { references, slots: private_slots(function) }
    }

    pub fn makes_reference(&self, inst: &Inst, result: usize) -> bool {
        self.references.get(&key(inst, result)) == Some(&true)
    }

    pub fn holds_references(&self, slot: SlotId) -> bool {
        self.slots.get(slot) == Some(&true)
    }
}

/// The references whose register may rightly be read after a safepoint: those that are cast to or from integers, which share
/// it, and those that are made from constants alone, which never move.
fn exposed(function: &Function) -> Arena<Value, bool> {
    let mut sources: Arena<Value, Vec<Value>> = Arena::filled(function.insts.len(), Vec::new());
    let mut users = sources.clone();
    let mut cast = Vec::new();
    let mut movable = function.blocks[Function::ENTRY].params.clone();
    for data in &function.blocks.items {
        for &value in &data.insts {
            match (function[value].op, &function[value].args[..]) {
                (Op::PtrToInt | Op::AddrSpaceCast, &[pointer]) => cast.push(pointer),
                (Op::IntToPtr, _) => {
                    cast.push(value);
                    movable.push(value);
                }
                (Op::PtrAdd, &[from, _]) => users[from].push(value),
                (Op::Select, &[_, then, otherwise]) => {
                    [then, otherwise].into_iter().for_each(|arm| users[arm].push(value))
                }
                _ => movable.push(value),
            }
        }
        for edge in &data.edges {
            for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                sources[param].push(arg);
                users[arg].push(param);
            }
        }
    }
    // The selector can fold an addition into the use of its cast.
    for (value, inst) in function.insts.iter().filter(|(_, inst)| inst.op == Op::PtrAdd) {
        sources[value].push(inst.args[0]);
    }
    let cast = reached(cast, &sources);
    let movable = reached(movable, &users);
    function.insts.keys().map(|value| cast[value] || !movable[value]).collect()
}

fn reached(mut work: Vec<Value>, next: &Arena<Value, Vec<Value>>) -> Arena<Value, bool> {
    let mut reached = Arena::filled(next.len(), false);
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut reached[value], true) {
            work.extend(&next[value]);
        }
    }
    reached
}

fn private_slots(function: &Function) -> Arena<SlotId, bool> {
    let mut private = Arena::filled(function.slots.len(), true);
    for data in &function.blocks.items {
        let other_uses = data.insts.iter().flat_map(|&value| match (function[value].op, &function[value].args[..]) {
            (Op::Load(access), _) if function[value].ty == REFERENCE && access.is_simple() => &[],
            (Op::Store(access), &[_, stored]) if function[stored].ty == REFERENCE && access.is_simple() => &[],
            (_, args) => args,
        });
        for &arg in other_uses.chain(data.edges.iter().flat_map(|edge| &edge.args)) {
            if let Op::Slot(slot) = function[arg].op {
                private[slot] = false;
            }
        }
    }
    private
}
