//! The function while it is being rewritten: where each value stands, its class, and how often it is used.
//!
//! The use counts only price a choice. What is really dead is found by a sweep, in `commit`.

use egg::Id;

use super::graph::Graph;
use super::ledger::Ledger;
use super::memory::History;
use crate::dag::{Aliasing, Checker, Moment};
use crate::ir::{Arena, Block, Cfg, Dominators, Function, Op, Origin, Type, Value};
use crate::target::Legal;
use crate::target::Target;
use crate::{Context, Options, prepare};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Place {
    pub block: Block,
    /// Grows along the dominator tree. The input's instructions have odd ones, and new ones the even number before.
    pub position: u32,
    /// Two places with one era have no call between them.
    pub era: u32,
}

impl Place {
    pub const ENTRY: Place = Place { block: Function::ENTRY, position: 1, era: 0 };

    pub fn before(self) -> Place {
        Place { position: self.position & !1, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub place: Place,
    pub class: Option<Id>,
    pub uses: u32,
    /// The last extraction in which it was near the instruction to be replaced.
    pub cone: u32,
    /// For a load that may change its shape, the state that it reads.
    pub reads: Option<Moment>,
    /// For such a load, the history's clock when it runs.
    pub clock: Moment,
    /// Whether it is a load of what several stores have just written.
    pub stalls: bool,
}

const UNUSED: Spot = Spot { place: Place::ENTRY, class: None, uses: 0, cone: 0, reads: None, clock: 0, stalls: false };

pub(super) struct Combiner<'a, 'm, 'v> {
    pub function: &'a mut Function,
    pub aliasing: &'a mut Aliasing<'v>,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub target: &'m dyn Target,
    pub options: &'m Options,
    pub legal: Legal,
    pub graph: Graph<'m>,
    pub history: History,
    pub checker: Checker,
    pub spots: Arena<Value, Spot>,
    /// The values that have a class.
    entered: Vec<Value>,
    /// New instructions, which are in no block yet.
    pub inserted: Vec<Value>,
    /// How many extractions there have been.
    pub extractions: u32,
    /// Whether a store has gone whose tags may have kept two other accesses in order.
    pub tags_are_stale: bool,
    /// Whether a shuffle has been made, which is the one operation that need not be legal yet.
    pub has_shuffles: bool,
}

impl<'a, 'm, 'v> Combiner<'a, 'm, 'v> {
    pub fn new(
        function: &'a mut Function,
        cx: &Context<'m>,
        aliasing: &'a mut Aliasing<'v>,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
    ) -> Self {
        let (graph, legal) = (Graph::new(Ledger::new(function, cx)), cx.target.legal(cx.features));
        // Room that is never used costs nothing, and growing would copy all.
        let mut spots = Arena::default();
        spots.items.reserve(2 * function.insts.len() + 16);
        count_uses(function, &mut spots);
        Combiner {
            spots,
            history: History::new(function),
            checker: Checker::new(function, cx.options),
            function,
            aliasing,
            cfg,
            dominators,
            target: cx.target,
            options: cx.options,
            legal,
            graph,
            entered: Vec::new(),
            inserted: Vec::new(),
            extractions: 0,
            tags_are_stale: false,
            has_shuffles: false,
        }
    }

    /// Starts an empty e-graph, in which each value so far is opaque.
    fn forget_classes(&mut self) {
        self.graph = Graph::new(std::mem::take(&mut self.graph.ledger));
        for value in self.entered.drain(..) {
            (self.spots[value].class, self.spots[value].reads) = (None, None);
        }
    }

    /// For a caller that holds no class.
    pub fn make_room(&mut self) {
        if self.graph.is_full() {
            self.forget_classes();
        }
    }

    /// Starts again with an empty e-graph, on the function as it now is.
    pub fn restart(&mut self) {
        self.forget_classes();
        count_uses(self.function, &mut self.spots);
        for (block, data) in self.function.blocks.iter() {
            for (index, &value) in (0..).zip(data.params.iter().chain(&data.insts)) {
                self.spots[value].place = Place { block, position: 2 * index + 1, era: 0 };
            }
        }
    }

    /// Gives a spot to each value that has been made since the last call.
    pub fn adopt(&mut self, value: Value) -> Value {
        self.spots.items.resize(self.function.insts.len(), UNUSED);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.function.constant(ty, bits);
        self.adopt(value)
    }

    /// A new instruction, which does not count as a use of its operands until it has one itself.
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], place: Place, origin: Origin) -> Value {
        let value = self.function.make(op, ty, args, origin);
        self.adopt(value);
        self.spots[value].place = place;
        value
    }

    /// A value's class, for which it then stands. What has not been entered is opaque.
    pub fn enter(&mut self, value: Value) -> Id {
        let class = self.spots[value].class.unwrap_or_else(|| {
            let inst = &self.function[value];
            match inst.op {
                Op::Const(bits) => self.graph.constant(inst.ty, bits),
                _ => self.graph.opaque(value, inst.ty),
            }
        });
        self.stand_for(class, value);
        class
    }

    pub fn stand_for(&mut self, class: Id, value: Value) {
        if self.spots[value].class.replace(class).is_none() {
            self.entered.push(value);
        }
        self.graph.set_value(class, value);
    }

    /// Changes one operand, and the counts with it.
    pub fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        let old = std::mem::replace(&mut self.function[value].args[index], operand);
        self.count(&[operand], 1, None);
        self.count(&[old], -1, None);
    }

    /// Takes out an instruction. Its users, if it has any, get `new`.
    pub fn remove(&mut self, old: Value, new: Option<Value>) {
        let args = std::mem::take(&mut self.function[old].args);
        self.function[old].op = Op::Undef;
        if let Some(new) = new {
            self.function[old].op = Op::Copy;
            self.function[old].args.push(new);
            self.count(&[new], 1, None);
            self.spots[new].uses += std::mem::take(&mut self.spots[old].uses).saturating_sub(1);
        }
        self.count(&args, -1, None);
    }

    /// Puts the new instructions into their blocks, and sweeps out what is dead.
    pub fn commit(&mut self) {
        let spots = &self.spots;
        self.inserted.sort_by_key(|&value| (spots[value].place.block, spots[value].place.position));
        for new in self.inserted.chunk_by(|&a, &b| spots[a].place.block == spots[b].place.block) {
            let insts = &mut self.function.blocks[spots[new[0]].place.block].insts;
            insts.extend(new);
            insts.sort_by_key(|&value| spots[value].place.position);
        }
        self.inserted.clear();
        prepare::remove_dead_code_in(self.function, self.cfg);
    }
}

/// Gives each value a spot with nothing but its uses.
fn count_uses(function: &Function, spots: &mut Arena<Value, Spot>) {
    spots.items.clear();
    spots.items.extend(function.use_counts().items.into_iter().map(|uses| Spot { uses, ..UNUSED }));
}
