//! Tells the safepoints that usually run from those on slow paths, such as a poll or a failed allocation.

use fxhash::FxHashSet;

use super::is_safepoint;
use super::liveness::operands;
use super::recipes::Recipes;
use crate::ir::{Arena, Attributes, Block, CallConv, Cfg, Dominators, Function, Loops, Op, Value};

/// An edge is cold if it is taken less than once in this many times.
const RARELY: u64 = 8;

/// The hottest safepoint in a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Safepoints {
    None,
    Cold,
    Hot,
}

pub(super) struct Heat {
    pub loops: Loops,
    cold: Arena<Block, bool>,
    in_loop: Arena<Block, Safepoints>,
    /// Each loop's header, with the anchors that are used in it outside inner loops.
    used_in_loop: FxHashSet<(Block, Value)>,
}

impl Heat {
    pub fn new(function: &Function, cfg: &Cfg, dominators: &Dominators, recipes: &Recipes) -> Heat {
        let mut heat = Heat {
            loops: Loops::new(cfg, dominators),
            cold: Arena::filled(function.blocks.len(), false),
            in_loop: Arena::filled(function.blocks.len(), Safepoints::None),
            used_in_loop: FxHashSet::default(),
        };
        let mut unlikely = FxHashSet::default();
        for &block in &cfg.order {
            let data = &function.blocks[block];
            let total: u64 = data.edges.iter().map(|edge| u64::from(edge.weight)).sum();
            let rare = (0u32..).zip(&data.edges).filter(|(_, edge)| u64::from(edge.weight) * RARELY < total);
            unlikely.extend(rare.map(|(edge, _)| (block, edge)));

            let mut forward = cfg.incoming(block).iter().filter(|&&(from, _)| cfg.rank(from) < cfg.rank(block));
            let mut calls =
                data.insts.iter().filter_map(|&value| function[value].op.call()).map(|id| &function.calls[id]);
            heat.cold[block] = block != Function::ENTRY
                && (forward.all(|edge| heat.cold[edge.0] || unlikely.contains(edge))
                    || calls.any(|call| {
                        call.attributes.contains(Attributes::COLD) || call.signature.conv == CallConv::Cold
                    }));
        }
        for &block in cfg.order.iter().rev() {
            heat.note_loop(function, recipes, block);
        }
        heat
    }

    /// Adds what a block holds to its loop. A header comes after the rest of its loop, and passes the sum outwards.
    fn note_loop(&mut self, function: &Function, recipes: &Recipes, block: Block) {
        let Some(header) = self.loops.innermost(block) else { return };
        for &value in &function.blocks[block].insts {
            if is_safepoint(function, value) {
                let kind = if self.is_slow_path(function, block, value) { Safepoints::Cold } else { Safepoints::Hot };
                self.in_loop[header] = self.in_loop[header].max(kind);
            }
            if !self.cold[block] || self.cold[header] {
                let anchors = operands(function, recipes, block, value).filter_map(|operand| recipes.anchor(operand));
                self.used_in_loop.extend(anchors.map(|anchor| (header, anchor)));
            }
        }
        if let Some(outer) = self.loops.outer(header)
            && block == header
        {
            self.in_loop[outer] = self.in_loop[outer].max(self.in_loop[header]);
        }
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.cold[block]
    }

    /// An invoke never counts as one, since nothing can be loaded on its unwind edge.
    pub fn is_slow_path(&self, function: &Function, block: Block, safepoint: Value) -> bool {
        self.cold[block] && matches!(function[safepoint].op, Op::Call(_))
    }

    pub fn safepoints_in(&self, header: Block) -> Safepoints {
        self.in_loop[header]
    }

    pub fn is_used_in(&self, header: Block, anchor: Value) -> bool {
        self.used_in_loop.contains(&(header, anchor))
    }
}
