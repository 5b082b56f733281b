//! Carries references across safepoints in frame slots.
//!
//! One walk in reverse post-order knows, for each live anchor, whether its slot holds it and which SSA value does, if
//! any. A safepoint leaves only the slot, which the collector updates, so the next use loads it and nothing is stored
//! twice. An anchor that crosses a hot safepoint is stored where it is defined. One that crosses only slow paths is
//! stored and loaded again within them, and costs the fast path nothing.
//!
//! Afterwards no path leads from the definition of a reference, through a safepoint, to a use of that definition.

mod edges;
mod record;

use fxhash::FxHashMap;

use super::explain::Explainer;
use super::heat::Heat;
use super::liveness::Liveness;
use super::recipes::Recipes;
use super::{REFERENCE, is_safepoint, new_slot};
use crate::Result;
use crate::ir::{Access, Arena, Block, Callee, Cfg, Cursor, Dominators, Function, Op, Origin, SlotId, Type, Value};
use edges::{Arrival, Entry};
use record::Temporaries;

/// Where an anchor is at some point. It is in at least one of the two places.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    /// The SSA value that has the object's current address.
    version: Option<Value>,
    stored: bool,
}

impl Held {
    const IN_SLOT: Held = Held { version: None, stored: true };
}

struct Spiller<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    recipes: &'a Recipes,
    liveness: &'a Liveness,
    heat: &'a Heat,
    explainer: &'a mut Explainer,
    slots: Vec<SlotId>,
    stored_at_definition: Arena<Value, bool>,

    block: Block,
    origin: Origin,
    held: Arena<Value, Held>,
    /// The anchors that got a version in this block since its last call.
    loaded: Vec<Value>,
    /// For a reference that has a recipe and a version of its anchor, what was made of them and where.
    remade: FxHashMap<(Value, Value), (Value, Block)>,
    temporaries: Temporaries,
    /// What the edges seen so far bring to a block that is still to come.
    arrivals: Arena<Block, Vec<Arrival>>,
    /// How a block that is done expects each of its live anchors.
    entries: Arena<Block, Vec<Entry>>,
}

/// Leaves dead code and trivial parameters behind.
pub(super) fn run(
    function: &mut Function,
    cfg: &Cfg,
    recipes: &Recipes,
    liveness: &Liveness,
    explainer: &mut Explainer,
) -> Result<()> {
    let dominators = &Dominators::new(cfg);
    let heat = &Heat::new(function, cfg, dominators, recipes);
    let mut stored_at_definition = Arena::filled(function.insts.len(), false);
    for &block in &cfg.order {
        let is_hot = |&&value: &&Value| is_safepoint(function, value) && !heat.is_slow_path(function, block, value);
        for safepoint in function.blocks[block].insts.iter().filter(is_hot) {
            liveness.across[safepoint].iter().for_each(|&anchor| stored_at_definition[anchor] = true);
        }
    }
    let mut spiller = Spiller {
        slots: (0..liveness.slot_count).map(|_| new_slot(function, REFERENCE)).collect(),
        held: function.insts.keys().map(|value| Held { version: Some(value), stored: false }).collect(),
        arrivals: function.blocks.keys().map(|_| Vec::new()).collect(),
        entries: Arena::filled(function.blocks.len(), Vec::new()),
        block: Function::ENTRY,
        origin: Origin::NONE,
        loaded: Vec::new(),
        remade: FxHashMap::default(),
        temporaries: Temporaries::default(),
        function,
        cfg,
        dominators,
        recipes,
        liveness,
        heat,
        explainer,
        stored_at_definition,
    };
    cfg.order.iter().try_for_each(|&block| spiller.rewrite_block(block))
}

impl Spiller<'_> {
    fn cursor(&mut self) -> Cursor<'_> {
        Cursor::new(self.function, self.block, self.origin)
    }

    fn rewrite_block(&mut self, block: Block) -> Result<()> {
        if !matches!(self.cfg.incoming(block), &[(from, _)] if from == self.block) {
            self.temporaries.forget();
        }
        self.block = block;
        self.origin = self.function[self.function.blocks[block].insts[0]].origin;
        let mut defined = self.function.blocks[block].params.clone();
        self.enter_block();
        for value in std::mem::take(&mut self.function.blocks[block].insts) {
            let op = self.function[value].op;
            // Nothing may come between a call and its results.
            if !matches!(op, Op::Result(_) | Op::LandingPad(_)) {
                defined.drain(..).for_each(|value| self.define(value));
            }
            self.origin = self.function[value].origin;
            if self.recipes.recipe(value).is_some() {
                self.keep_if_at_hand(value);
                continue;
            }
            if op.is_terminator() {
                self.update_edge_arguments();
            }
            if is_safepoint(self.function, value) {
                self.cross(value)?;
            } else {
                self.update_operands(value);
                if op.call().is_some_and(|call| matches!(self.function.calls[call].callee, Callee::Pointer)) {
                    self.release_registers();
                }
            }
            self.cursor().keep(value);
            defined.push(value);
        }
        self.leave_block();
        Ok(())
    }

    fn slot(&self, anchor: Value) -> Option<SlotId> {
        self.liveness.slots[anchor].map(|number| self.slots[number as usize])
    }

    fn define(&mut self, value: Value) {
        if self.stored_at_definition[value] {
            self.store(value);
            self.loaded.push(value);
        }
    }

    /// A load or store of an anchor's slot, which is in no block yet.
    fn access_slot(&mut self, anchor: Value, stored: Option<Value>) -> Value {
        let slot = self.slot(anchor).expect("an anchor that crosses a safepoint has a slot");
        let address = self.function.leaf(Op::Slot(slot), Type::PTR);
        let access = Access::aligned(8);
        match stored {
            Some(version) => self.function.make(Op::Store(access), Type::VOID, &[address, version], self.origin),
            None => self.function.make(Op::Load(access), REFERENCE, &[address], self.origin),
        }
    }

    fn store(&mut self, anchor: Value) {
        if !std::mem::replace(&mut self.held[anchor].stored, true) {
            let store = self.access_slot(anchor, self.held[anchor].version);
            self.cursor().keep(store);
        }
    }

    /// Loading from a slot after a leaf call is cheaper than keeping a callee-saved register for it.
    fn release_registers(&mut self) {
        for anchor in self.loaded.drain(..) {
            if self.held[anchor].stored {
                self.held[anchor] = Held::IN_SLOT;
            }
        }
    }

    /// The value as it is here, if that takes no code.
    fn at_hand(&self, value: Value) -> Option<Value> {
        let Some(anchor) = self.recipes.anchor(value) else { return Some(value) };
        let version = self.held[anchor].version?;
        if anchor == value {
            return Some(version);
        }
        let &(made, block) = self.remade.get(&(value, version))?;
        self.dominators.dominates(block, self.block).then_some(made)
    }

    /// The value as it is here.
    fn current(&mut self, value: Value) -> Value {
        if let Some(version) = self.at_hand(value) {
            return version;
        }
        let Some(recipe) = self.recipes.recipe(value) else {
            let load = self.access_slot(value, None);
            self.cursor().keep(load);
            self.held[value].version = Some(load);
            self.loaded.push(value);
            return load;
        };
        let anchor = self.current(recipe.anchor);
        let made = recipe.follow(&mut self.cursor(), anchor);
        self.remade.insert((value, anchor), (made, self.block));
        if anchor != recipe.anchor {
            self.explainer.recomputed(self.function, self.origin, value, self.recipes);
        }
        made
    }

    /// An addition stays where the input has it unless that takes a load, in which case its uses will make it.
    fn keep_if_at_hand(&mut self, value: Value) {
        let anchor = self.recipes.anchor(value).expect("a value with a recipe has an anchor");
        let inst = &self.function[value];
        let version = self.held[anchor].version;
        // What `held` says of an anchor that is no longer live is out of date, but then the addition is dead too.
        if inst.op == Op::PtrAdd
            && let (Some(version), Some(from)) = (version, self.at_hand(inst.args[0]))
        {
            self.function[value].args[0] = from;
            self.cursor().keep(value);
            self.remade.insert((value, version), (value, self.block));
        }
    }

    fn update_operands(&mut self, user: Value) {
        for index in 0..self.function[user].args.len() {
            self.function[user].args[index] = self.current(self.function[user].args[index]);
        }
    }
}
