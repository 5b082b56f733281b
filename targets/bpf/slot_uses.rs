//! What happens to the bytes of each stack slot, and so who can see what a store leaves there.
//!
//! There are two observers. The running program and its helpers read bytes. The verifier also remembers the number that
//! was stored, until a helper is given those bytes, and has use for it wherever the program loads them again.

use std::ops::Range;

use fxhash::FxHashMap;

use super::prototypes::{self, Use, WITH_CALLBACK};
use crate::ir::{Arena, Block, Cfg, Function, Module, Op, SlotId, Value, sort_by_key};

/// Blocks and events that all searches together may visit, for each instruction of the function.
const STEPS_PER_INSTRUCTION: usize = 64;
const ANYWHERE: Range<i64> = i64::MIN..i64::MAX;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Event {
    Load(Range<i64>),
    /// These bytes are overwritten, or their life ends.
    Kill(Range<i64>),
    /// A write to bytes that are not known.
    Scribble,
    /// The kernel is given the address. The verifier forgets these bytes, at least.
    Lend(Range<i64>, Option<Use>),
}

/// Who else may come to have a slot's address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Holder {
    #[default]
    Nobody,
    /// The verifier does not follow what is read through it there.
    Kernel,
    Program,
}

#[derive(Clone, Default)]
pub(super) struct Uses {
    pub holder: Holder,
    /// In the order of their places.
    pub events: Vec<(Place, Value, Event)>,
}

/// A block, and a position in it.
type Place = (Block, usize);

/// Who has use for what a store writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Nobody,
    Kernel,
    Verifier,
}

pub(super) struct SlotUses<'f> {
    function: &'f Function,
    pub slots: Arena<SlotId, Uses>,
    /// For each store, its slot and its index among the events.
    stores: FxHashMap<Value, (SlotId, usize)>,
    steps: usize,
}

impl<'f> SlotUses<'f> {
    pub fn new(function: &'f Function, module: &Module) -> Self {
        let mut slots = Arena::filled(function.slots.len(), Uses::default());
        // The slot that each sum leads into, and the offset if that is known.
        let mut sums: FxHashMap<Value, (SlotId, Option<i64>)> = FxHashMap::default();
        let order = if function.slots.is_empty() { Vec::new() } else { Cfg::new(function).order };
        for block in order {
            let target = |sums: &FxHashMap<_, _>, value: Value| match function[value].op {
                Op::Slot(slot) => Some((slot, Some(0))),
                _ => sums.get(&value).copied(),
            };
            for (position, &value) in function.blocks[block].insts.iter().enumerate() {
                let inst = &function[value];
                if let Op::LifetimeEnd(slot) = inst.op {
                    slots[slot].events.push(((block, position), value, Event::Kill(ANYWHERE)));
                }
                for (index, &arg) in inst.args.iter().enumerate() {
                    let Some((slot, offset)) = target(&sums, arg) else { continue };
                    if inst.op == Op::PtrAdd && index == 0 {
                        let step = function.as_signed_const(inst.args[1]);
                        sums.insert(value, (slot, offset.zip(step).and_then(|(at, step)| at.checked_add(step))));
                        continue;
                    }
                    let (holder, event) = classify(function, module, value, index, offset);
                    slots[slot].holder = slots[slot].holder.max(holder);
                    slots[slot].events.extend(event.map(|event| ((block, position), value, event)));
                }
            }
            let passed = function.blocks[block].edges.iter().flat_map(|edge| &edge.args);
            passed.filter_map(|&arg| target(&sums, arg)).for_each(|(slot, _)| slots[slot].holder = Holder::Program);
        }
        let mut stores = FxHashMap::default();
        for slot in function.slots.keys() {
            let uses = &mut slots[slot];
            // Of a call's operands, those that are read come first.
            sort_by_key(&mut uses.events, |(place, _, event)| (*place, matches!(event, Event::Kill(_))));
            for (index, (_, value, event)) in uses.events.iter().enumerate() {
                if matches!((event, function[*value].op), (Event::Kill(_) | Event::Scribble, Op::Store(_))) {
                    stores.insert(*value, (slot, index));
                }
            }
        }
        SlotUses { function, slots, stores, steps: STEPS_PER_INSTRUCTION * function.insts.len() }
    }

    /// `None` unless the store is to a slot.
    pub fn audience(&mut self, store: Value) -> Option<Audience> {
        let &(slot, index) = self.stores.get(&store)?;
        let holder = self.slots[slot].holder;
        Some(if holder == Holder::Program || self.is_seen(slot, index, true) {
            Audience::Verifier
        } else if holder == Holder::Kernel || self.is_seen(slot, index, false) {
            Audience::Kernel
        } else {
            Audience::Nobody
        })
    }

    /// Follows a store's bytes along all paths, until each is read or lost.
    fn is_seen(&mut self, slot: SlotId, store: usize, by_verifier: bool) -> bool {
        let events = &self.slots[slot].events;
        let ((home, _), _, Event::Kill(stored)) = &events[store] else {
            self.steps = self.steps.saturating_sub(events.len());
            return !by_verifier || self.steps == 0 || events.iter().any(|(.., event)| matches!(event, Event::Load(_)));
        };
        // A bit for each of the stored bytes that lie in a range.
        let within = |range: &Range<i64>| -> u8 {
            stored.clone().zip(0..u8::BITS).map(|(byte, bit)| u8::from(range.contains(&byte)) << bit).sum()
        };
        let mut entered: FxHashMap<Block, u8> = FxHashMap::default();
        let mut work = vec![(*home, store + 1, within(stored))];
        while let Some((block, first, mut alive)) = work.pop() {
            for (_, _, event) in events[first..].iter().take_while(|((at, _), ..)| *at == block) {
                self.steps = self.steps.saturating_sub(1);
                match event {
                    Event::Load(bytes) if alive & within(bytes) != 0 => return true,
                    Event::Lend(..) if !by_verifier => return true,
                    Event::Kill(bytes) | Event::Lend(bytes, _) => alive &= !within(bytes),
                    _ => {}
                }
                if alive == 0 {
                    break;
                }
            }
            for to in self.function.successors(block) {
                self.steps = self.steps.saturating_sub(1);
                let earlier = entered.entry(to).or_default();
                if alive & !*earlier != 0 {
                    work.push((to, events.partition_point(|((at, _), ..)| *at < to), alive & !*earlier));
                    *earlier |= alive;
                }
            }
            if self.steps == 0 {
                return true;
            }
        }
        false
    }
}

/// What an instruction does with an operand that leads into a slot, at this offset if that is known.
fn classify(
    function: &Function,
    module: &Module,
    value: Value,
    index: usize,
    offset: Option<i64>,
) -> (Holder, Option<Event>) {
    let inst = &function[value];
    let bytes = |size: u64| Some(offset?..offset?.checked_add_unsigned(size)?);
    let event = match inst.op {
        Op::Load(_) => Event::Load(bytes(inst.ty.bytes().into()).unwrap_or(ANYWHERE)),
        Op::Store(_) if index == 0 => {
            bytes(function[inst.args[1]].ty.bytes().into()).map_or(Event::Scribble, Event::Kill)
        }
        Op::MemCopy(_) if index == 0 => {
            function.as_const(inst.args[2]).and_then(bytes).map_or(Event::Scribble, Event::Kill)
        }
        Op::Call(_) => {
            let helper = prototypes::helper(function, value);
            let known = helper.and_then(|helper| prototypes::use_of(helper, index));
            let length = inst.args[..inst.args.len() - 1].get(index + 1).and_then(|&length| function.as_const(length));
            let is_kernels = match helper {
                Some(helper) => !WITH_CALLBACK.contains(&helper),
                None => prototypes::calls_kfunc(function, module, value),
            };
            let word = || bytes(4).unwrap_or(0..0);
            match (known, length.and_then(bytes)) {
                (Some(Use::Fills), Some(bytes)) => Event::Kill(bytes),
                (Some(Use::UpdatesBuffer), Some(bytes)) => Event::Lend(bytes, known),
                (Some(_), _) => Event::Lend(word(), known),
                (None, _) if is_kernels => return (Holder::Kernel, Some(Event::Lend(word(), None))),
                (None, _) => return (Holder::Program, None),
            }
        }
        _ => return (Holder::Program, None),
    };
    (Holder::Nobody, Some(event))
}
