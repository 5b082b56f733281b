//! Agrees on where each anchor is where paths meet, and makes every edge keep to that.

use super::{Held, Spiller};
use crate::gc::REFERENCE;
use crate::gc::heat::Safepoints;
use crate::ir::{Block, Op, Value};
use crate::prepare::insert_last;

/// Where the anchors that are live in a block are at the end of one edge into it.
pub(super) struct Arrival {
    from: Block,
    edge: usize,
    held: Vec<Held>,
}

/// What a block asks of its edges for one anchor.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    as_argument: bool,
    stored: bool,
}

enum Choice {
    Slot,
    Version(Value),
    Parameter,
}

impl Spiller<'_> {
    pub(super) fn update_edge_arguments(&mut self) {
        let mut edges = std::mem::take(&mut self.function.blocks[self.block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = self.current(*arg));
        self.function.blocks[self.block].edges = edges;
    }

    pub(super) fn enter_block(&mut self) {
        let block = self.block;
        let arrivals = std::mem::take(&mut self.arrivals[block]);
        self.loaded.clear();
        for (index, &anchor) in self.liveness.live_in[block].iter().enumerate() {
            let stored = arrivals.iter().all(|arrival| arrival.held[index].stored);
            let choice = self.choose(anchor, stored, &arrivals, index);
            let version = match choice {
                Choice::Slot => None,
                Choice::Version(version) => Some(version),
                Choice::Parameter => Some(self.function.add_param(block, REFERENCE)),
            };
            self.held[anchor] = Held { version, stored };
            self.loaded.extend(version.map(|_| anchor));
            self.entries[block].push(Entry { as_argument: matches!(choice, Choice::Parameter), stored });
        }
        arrivals.iter().for_each(|arrival| self.conform(arrival, block));
    }

    /// How the current block takes the anchor at `index` of the arrivals. `stored` says that all have it in its slot.
    fn choose(&self, anchor: Value, stored: bool, arrivals: &[Arrival], index: usize) -> Choice {
        let block = self.block;
        let version = |arrival: &Arrival| arrival.held[index].version;
        let common = version(&arrivals[0]).filter(|&first| arrivals.iter().all(|other| version(other) == Some(first)));
        let has_back_edge = arrivals.len() < self.cfg.incoming(block).len();
        let in_loop = match has_back_edge {
            false => Safepoints::None,
            true if self.is_natural_loop(block) => self.heat.safepoints_in(block),
            true => Safepoints::Hot,
        };
        if let (Some(version), Safepoints::None) = (common, in_loop) {
            return Choice::Version(version);
        }
        let is_pad = matches!(self.function[self.function.blocks[block].insts[0]].op, Op::LandingPad(_));
        let pays = if has_back_edge {
            in_loop != Safepoints::Hot && self.heat.is_used_in(block, anchor)
        } else {
            // Only slow paths would have to load it.
            let mut hot = arrivals.iter().filter(|arrival| !self.heat.is_cold(arrival.from));
            let all = arrivals.len();
            (1..all).contains(&hot.clone().count()) && hot.all(|arrival| version(arrival).is_some())
        };
        if !stored || pays && !is_pad { Choice::Parameter } else { Choice::Slot }
    }

    /// Whether every cycle that returns to the block stays within its loop.
    fn is_natural_loop(&self, block: Block) -> bool {
        let is_forward = |from| self.cfg.rank(from) < self.cfg.rank(block);
        self.cfg.incoming(block).iter().all(|&(from, _)| is_forward(from) || self.dominators.dominates(block, from))
    }

    pub(super) fn leave_block(&mut self) {
        let from = self.block;
        for edge in 0..self.function.blocks[from].edges.len() {
            let to = self.function.blocks[from].edges[edge].to;
            let held = self.liveness.live_in[to].iter().map(|&anchor| self.held[anchor]).collect();
            let arrival = Arrival { from, edge, held };
            if self.cfg.rank(to) > self.cfg.rank(from) {
                self.arrivals[to].push(arrival);
            } else {
                self.conform(&arrival, to);
            }
        }
    }

    /// Adds the loads, stores and arguments that a block expects of an edge. They are harmless on the source's other
    /// edges, so no edge is split.
    fn conform(&mut self, arrival: &Arrival, to: Block) {
        for (index, (&anchor, held)) in self.liveness.live_in[to].iter().zip(&arrival.held).enumerate() {
            let entry = self.entries[to][index];
            let mut access = |stored| {
                let access = self.access_slot(anchor, stored);
                insert_last(self.function, arrival.from, access);
                access
            };
            if entry.stored && !held.stored {
                access(held.version);
            }
            if entry.as_argument {
                let version = held.version.unwrap_or_else(|| access(None));
                self.function.blocks[arrival.from].edges[arrival.edge].args.push(version);
            }
        }
    }
}
