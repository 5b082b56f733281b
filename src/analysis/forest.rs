//! The loops of a function as the loop passes see them: each with one way in and one way round, and with a summary
//! that lets a pass turn it down without reading it.

use std::cell::Cell;
use std::ops::Deref;

use smallvec::SmallVec;

use super::Nest;
use super::frequency::is_cold;
use crate::ir::{Arena, Attributes, Block, Callee, Edge, Function, Intrinsic, Op, Value};

/// An edge is rare if the input's weights give it less than one run in so many.
const RARE: u64 = 100;
/// A larger loop that makes calls, as an interpreter's does, has no registers to spare and nothing to gain.
const MAX_CALLING_SIZE: usize = 500;

pub(crate) struct Forest {
    pub nest: Nest,
    /// A pass that moves an instruction notes that here.
    homes: Arena<Value, Cell<Block>>,
    cold: Arena<Block, bool>,
    /// The blocks that are reached only over edges of little weight.
    unlikely: Arena<Block, bool>,
    summaries: Vec<Summary>,
}

pub(crate) struct Summary {
    pub header: Block,
    /// The one block outside the loop that leads to the header. It ends in a jump.
    pub preheader: Block,
    /// The source of the one back edge, and that edge's number there. It is in no inner loop.
    pub latch: Block,
    pub back_edge: usize,
    /// The edges that leave, each as its block and its number there.
    pub exits: SmallVec<[(Block, usize); 4]>,
    /// The number of instructions.
    pub size: usize,
    pub is_innermost: bool,
    /// Whether it makes a call on a path that is not rare.
    pub has_calls: bool,
    pub has_stores: bool,
    /// Whether it has any other effect. Such a one may also end the loop without taking an exit.
    pub has_barriers: bool,
    /// Whether speed is worth more code here.
    pub may_grow: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Loop<'a> {
    pub forest: &'a Forest,
    summary: &'a Summary,
}

/// Whether an operation only writes memory, and is sure to go on to the next.
pub(crate) fn is_plain_store(op: Op) -> bool {
    matches!(op, Op::Store(access) if access.is_simple())
}

/// Whether an operation has an effect other than a plain store or a branch.
pub(crate) fn is_barrier(op: Op) -> bool {
    op.call().is_some() || op.has_effect() && !op.is_terminator() && !is_plain_store(op)
}

/// Whether an instruction is likely to be a call in the machine code too.
pub(crate) fn becomes_call(function: &Function, value: Value) -> bool {
    const LONGEST_INLINE_COPY: u64 = 128;
    let inst = &function[value];
    match inst.op {
        Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_) => {
            function.as_const(inst.args[2]).is_none_or(|length| length > LONGEST_INLINE_COPY)
        }
        op => op.call().is_some_and(|call| match function.calls[call].callee {
            Callee::Pointer => true,
            Callee::Intrinsic(intrinsic, _) => {
                !matches!(intrinsic, Intrinsic::Prefetch | Intrinsic::Reduce(_) | Intrinsic::Other)
            }
            Callee::Asm(_) => false,
        }),
    }
}

impl Forest {
    /// Leaves out the loops that do not have the form of a [`Summary`], those that hold a cycle with two entries, and
    /// those that make calls, if they are large or came optimized.
    pub fn new(function: &Function, nest: Nest) -> Forest {
        let mut forest = Forest {
            homes: function.homes().items.into_iter().map(Cell::new).collect(),
            cold: Arena::filled(function.blocks.len(), false),
            unlikely: Arena::filled(function.blocks.len(), false),
            summaries: Vec::new(),
            nest,
        };
        for &block in forest.nest.order.iter().rev() {
            let mut successors = function.successors(block);
            forest.cold[block] =
                is_cold(function, block) || successors.len() > 0 && successors.all(|to| forest.cold[to]);
        }
        for &block in &forest.nest.order[1..] {
            let Nest { cfg, loops, .. } = &forest.nest;
            let mut forward = cfg.incoming(block).iter().filter(|&&(from, _)| cfg.rank(from) < cfg.rank(block));
            // A loop's exit is seldom taken, yet what follows it runs as often as what came before the loop.
            forest.unlikely[block] = forward.all(|&(from, edge)| {
                forest.unlikely[from]
                    || has_little_weight(function, from, edge as usize) && loops.depth(from) <= loops.depth(block)
            });
        }
        forest.summaries = forest.nest.headers().filter_map(|header| forest.summarize(function, header)).collect();
        forest
    }

    fn summarize(&self, function: &Function, header: Block) -> Option<Summary> {
        let nest = &self.nest;
        let (preheader, latch, back_edge) = nest.simple_form(function, header)?;
        let is_hot = !function.attributes.intersects(Attributes::OPT_SIZE | Attributes::COLD);
        let mut summary = Summary {
            header,
            preheader,
            latch,
            back_edge,
            exits: SmallVec::new(),
            size: 0,
            is_innermost: true,
            has_calls: false,
            has_stores: false,
            has_barriers: false,
            may_grow: is_hot && !self.unlikely[header],
        };
        for &block in nest.blocks(header) {
            let data = &function.blocks[block];
            summary.size += data.insts.len();
            for &value in &data.insts {
                summary.has_stores |= is_plain_store(function[value].op);
                if is_barrier(function[value].op) {
                    summary.has_barriers = true;
                    summary.has_calls |= becomes_call(function, value) && !self.is_rare_in(header, block);
                }
            }
            if summary.has_calls && (summary.size > MAX_CALLING_SIZE || function.came_optimized()) {
                return None;
            }
            for (index, edge) in data.edges.iter().enumerate() {
                if !nest.contains(header, edge.to) {
                    summary.exits.push((block, index));
                } else if edge.to != header && nest.cfg.rank(edge.to) <= nest.cfg.rank(block) {
                    if !nest.dominators.dominates(edge.to, block) {
                        return None;
                    }
                    summary.is_innermost = false;
                }
            }
        }
        Some(summary)
    }

    fn is_rare_in(&self, header: Block, block: Block) -> bool {
        self.cold[block] || self.unlikely[block] && !self.unlikely[header]
    }

    /// Inner loops come before those round them, and later loops before earlier ones. So what a pass has done to one
    /// loop leaves the blocks that dominate the next as they were.
    pub fn loops(&self) -> impl Iterator<Item = Loop<'_>> {
        self.summaries.iter().map(|summary| Loop { forest: self, summary })
    }

    /// The block of a value that is older than the forest.
    pub fn home(&self, value: Value) -> Option<Block> {
        self.homes.get(value).map(Cell::get)
    }

    pub fn note_move(&self, value: Value, to: Block) {
        self.homes[value].set(to);
    }

    /// Whether a block leads only to a trap, a cold call or a landing pad.
    pub fn is_cold(&self, block: Block) -> bool {
        self.cold.get(block) == Some(&true)
    }

    /// Whether an edge is the way of a check that fails, as far as one can tell.
    pub fn is_rare_edge(&self, function: &Function, block: Block, edge: usize) -> bool {
        self.is_cold(function.blocks[block].edges[edge].to) || has_little_weight(function, block, edge)
    }
}

fn has_little_weight(function: &Function, block: Block, edge: usize) -> bool {
    match &function.blocks[block].edges[..] {
        [first, second] => {
            let weights = [first.weight, second.weight].map(u64::from);
            weights[edge] * RARE < weights[1 - edge]
        }
        _ => false,
    }
}

impl Deref for Loop<'_> {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        self.summary
    }
}

impl<'a> Loop<'a> {
    /// The header first, and each block before those that it leads to within one trip.
    pub fn blocks(self) -> &'a [Block] {
        self.forest.nest.blocks(self.header)
    }

    pub fn instructions(self, function: &Function) -> impl Iterator<Item = Value> {
        self.blocks().iter().flat_map(|&block| &function.blocks[block].insts).copied()
    }

    pub fn contains(self, block: Block) -> bool {
        self.forest.nest.contains(self.header, block)
    }

    /// Whether a block of the loop is in none of its inner loops.
    pub fn is_own(self, block: Block) -> bool {
        self.forest.nest.loops.innermost(block) == Some(self.header)
    }

    /// Whether a block of the loop runs exactly once in each trip that goes all the way round.
    pub fn runs_every_trip(self, block: Block) -> bool {
        self.is_own(block) && self.forest.nest.dominators.dominates(block, self.latch)
    }

    /// Whether a block of the loop runs in few of its trips.
    pub fn is_rare(self, block: Block) -> bool {
        self.forest.is_rare_in(self.header, block)
    }

    /// Whether a value is known to be defined outside the loop. Of an instruction that is newer than the forest, that
    /// is not known.
    pub fn is_outside(self, function: &Function, value: Value) -> bool {
        match self.forest.home(value) {
            Some(home) => !self.contains(home),
            None => function[value].op.is_leaf(),
        }
    }

    pub fn entry(self, function: &Function) -> &Edge {
        &function.blocks[self.preheader].edges[0]
    }

    pub fn way_back(self, function: &Function) -> &Edge {
        &function.blocks[self.latch].edges[self.back_edge]
    }
}
