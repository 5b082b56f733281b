//! Which anchors are live across each safepoint, and a frame slot for each of them.
//!
//! A use of a reference counts as a use of its anchor and of that one's base, so a base lives as long as anything
//! derived from it. Each anchor is followed from its uses up to its definition, which takes time in proportion to the
//! answer and needs no iteration for loops. An anchor keeps one slot for all its life; anchors that are never live
//! together share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fxhash::FxHashMap;

use super::recipes::Recipes;
use super::{bundle_operands, is_safepoint, max_entries, too_many_entries};
use crate::ir::{Arena, Attributes, Block, Bundle, Cfg, Function, Value};
use crate::{Error, Result};

pub(super) struct Liveness {
    /// For each block, the anchors that are live at its start and have a slot.
    pub live_in: Arena<Block, Vec<Value>>,
    /// For each safepoint, the anchors that are live after it or that its deopt values need, in order.
    pub across: FxHashMap<Value, Vec<Value>>,
    /// The number of each anchor's slot, if it crosses a safepoint.
    pub slots: Arena<Value, Option<u32>>,
    pub slot_count: u32,
}

#[derive(Clone, Copy)]
enum Event {
    Born(Value),
    Died(Value),
}

/// A set that can be listed and emptied in time proportional to its size.
struct LiveSet {
    members: Vec<Value>,
    positions: Arena<Value, u32>,
}

impl LiveSet {
    fn contains(&self, value: Value) -> bool {
        self.members.get(self.positions[value] as usize) == Some(&value)
    }

    fn insert(&mut self, value: Value) -> bool {
        let is_new = !self.contains(value);
        if is_new {
            self.positions[value] = self.members.len() as u32;
            self.members.push(value);
        }
        is_new
    }

    fn remove(&mut self, value: Value) -> bool {
        let was_there = self.contains(value);
        if was_there {
            let at = self.positions[value];
            self.positions[self.members[self.members.len() - 1]] = at;
            self.members.swap_remove(at as usize);
        }
        was_there
    }
}

/// The operands of an instruction, with its edges' arguments. An instruction that has a recipe reads nothing itself.
pub(super) fn operands<'f>(
    function: &'f Function,
    recipes: &Recipes,
    block: Block,
    value: Value,
) -> impl Iterator<Item = Value> + use<'f> {
    let inst = &function[value];
    let own = if recipes.recipe(value).is_some() { &[] } else { &inst.args[..] };
    let edges = if inst.op.is_terminator() { &function.blocks[block].edges[..] } else { &[] };
    own.iter().chain(edges.iter().flat_map(|edge| &edge.args)).copied()
}

impl Liveness {
    pub fn new(function: &Function, cfg: &Cfg, recipes: &Recipes) -> Result<Liveness> {
        let mut liveness = Liveness {
            live_in: live_in(function, cfg, recipes)?,
            across: FxHashMap::default(),
            slots: Arena::filled(function.insts.len(), None),
            slot_count: 0,
        };
        let events = liveness.scan_blocks(function, cfg, recipes)?;
        let mut crosses = Arena::filled(function.insts.len(), false);
        liveness.across.values().flatten().for_each(|&anchor| crosses[anchor] = true);
        liveness.live_in.items.iter_mut().for_each(|anchors| anchors.retain(|&anchor| crosses[anchor]));
        liveness.assign_slots(cfg, &events, &crosses);
        Ok(liveness)
    }

    /// Fills `across`, and gives each block's births and deaths, the last first.
    fn scan_blocks(&mut self, function: &Function, cfg: &Cfg, recipes: &Recipes) -> Result<Arena<Block, Vec<Event>>> {
        let mut events = Arena::filled(function.blocks.len(), Vec::new());
        let mut live = LiveSet { members: Vec::new(), positions: Arena::filled(function.insts.len(), 0) };
        let mut entries = 0;
        for &block in &cfg.order {
            let data = &function.blocks[block];
            let events = &mut events[block];
            live.members.clear();
            for &anchor in function.successors(block).flat_map(|to| &self.live_in[to]) {
                live.insert(anchor);
            }
            for &value in data.insts.iter().rev() {
                if live.remove(value) {
                    events.push(Event::Born(value));
                }
                let returns_twice = |call| function.calls[call].attributes.contains(Attributes::RETURNS_TWICE);
                if function[value].op.call().is_some_and(returns_twice) && !live.members.is_empty() {
                    let message = "a reference is live across a call that returns twice, and would come back stale";
                    return Err(Error::unsupported(message).at(function[value].origin));
                }
                if is_safepoint(function, value) {
                    let deopt = bundle_operands(function, value, Bundle::Deopt).iter();
                    let needed = deopt.flat_map(|&operand| recipes.needs(operand));
                    events.extend(needed.filter(|&anchor| live.insert(anchor)).map(Event::Died));
                    entries += live.members.len();
                    if entries > max_entries(function) {
                        return Err(too_many_entries(function));
                    }
                    let mut across = live.members.clone();
                    across.sort_unstable();
                    self.across.insert(value, across);
                }
                let needed = operands(function, recipes, block, value).flat_map(|operand| recipes.needs(operand));
                events.extend(needed.filter(|&anchor| live.insert(anchor)).map(Event::Died));
            }
            events.extend(data.params.iter().rev().copied().filter(|&param| live.contains(param)).map(Event::Born));
        }
        Ok(events)
    }

    /// Gives each anchor the lowest slot that is free where it is defined. In SSA form that is free all its life.
    fn assign_slots(&mut self, cfg: &Cfg, events: &Arena<Block, Vec<Event>>, crosses: &Arena<Value, bool>) {
        let mut taken_in: Vec<Option<Block>> = Vec::new();
        for &block in &cfg.order {
            for slot in self.live_in[block].iter().filter_map(|&anchor| self.slots[anchor]) {
                taken_in[slot as usize] = Some(block);
            }
            // Below `unseen`, the free slots are those in `freed`.
            let mut unseen = 0;
            let mut freed = BinaryHeap::new();
            for &event in events[block].iter().rev() {
                match event {
                    Event::Died(anchor) => match self.slots[anchor] {
                        Some(slot) if (slot as usize) < unseen => freed.push(Reverse(slot)),
                        Some(slot) => taken_in[slot as usize] = None,
                        None => {}
                    },
                    Event::Born(anchor) if crosses[anchor] => {
                        let Reverse(slot) = freed.pop().unwrap_or_else(|| {
                            unseen += 1 + taken_in[unseen..].iter().take_while(|&&user| user == Some(block)).count();
                            taken_in.resize(taken_in.len().max(unseen), None);
                            Reverse(unseen as u32 - 1)
                        });
                        self.slots[anchor] = Some(slot);
                    }
                    Event::Born(_) => {}
                }
            }
        }
        self.slot_count = taken_in.len() as u32;
    }
}

fn live_in(function: &Function, cfg: &Cfg, recipes: &Recipes) -> Result<Arena<Block, Vec<Value>>> {
    let homes = function.homes();
    let mut uses = Vec::new();
    for &block in &cfg.order {
        let operands = function.blocks[block].insts.iter().flat_map(|&value| operands(function, recipes, block, value));
        let needed = operands.flat_map(|operand| recipes.needs(operand));
        uses.extend(needed.filter(|&anchor| homes[anchor] != block).map(|anchor| (anchor, block)));
    }
    uses.sort_unstable();

    let mut live_in = Arena::filled(function.blocks.len(), Vec::new());
    let mut work = Vec::new();
    let mut entries = 0;
    for (anchor, block) in uses {
        work.push(block);
        while let Some(block) = work.pop() {
            if block != homes[anchor] && live_in[block].last() != Some(&anchor) {
                live_in[block].push(anchor);
                work.extend(cfg.incoming(block).iter().map(|&(from, _)| from));
                entries += cfg.incoming(block).len();
            }
        }
        if entries > max_entries(function) {
            return Err(too_many_entries(function));
        }
    }
    Ok(live_in)
}
