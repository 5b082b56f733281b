//! The loop nest: the natural loops of a function, with the blocks of each.

use crate::ir::{Arena, Block, Cfg, Dominators, Function, Loops, Op};

/// Loops with more levels inside them are left alone, which keeps the work on a deep nest linear.
const MAX_HEIGHT: u8 = 3;

pub(crate) struct Nest {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// The reachable blocks, each loop's together and dominators first.
    pub order: Vec<Block>,
    position: Arena<Block, u32>,
    /// For a header, the number of blocks in its loop and of levels inside it.
    size: Arena<Block, u32>,
    height: Arena<Block, u8>,
}

impl Nest {
    /// `None` if the function has no cycle.
    pub fn new(function: &Function) -> Option<Nest> {
        Nest::graph_with_cycle(function).map(|cfg| Nest::of(function, cfg))
    }

    pub fn graph_with_cycle(function: &Function) -> Option<Cfg> {
        // In any numbering a cycle has an edge that leads back, and to look for one costs less than to order the blocks.
        if function.blocks.keys().all(|block| function.successors(block).all(|to| to > block)) {
            return None;
        }
        let cfg = Cfg::new(function);
        Nest::has_cycle(function, &cfg).then_some(cfg)
    }

    pub fn has_cycle(function: &Function, cfg: &Cfg) -> bool {
        cfg.order.iter().any(|&block| function.successors(block).any(|to| cfg.rank(to) <= cfg.rank(block)))
    }

    pub fn of(function: &Function, cfg: Cfg) -> Nest {
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let count = function.blocks.len();
        let around = |block| if loops.is_header(block) { loops.outer(block) } else { loops.innermost(block) };
        let mut size = Arena::filled(count, 1u32);
        let mut height = Arena::filled(count, 0u8);
        // A loop's header comes before its other blocks, so going backwards sums up each loop before the one round it.
        for &block in cfg.order.iter().rev() {
            if let Some(header) = around(block) {
                size[header] += size[block];
                height[header] = height[header].max(height[block].saturating_add(loops.is_header(block).into()));
            }
        }
        // Each block then takes the next free position in the loop round it, and a header leaves room for its own.
        let mut position = Arena::filled(count, u32::MAX);
        let mut next = Arena::filled(count, 0);
        let mut next_outside = 0;
        let mut order = cfg.order.clone();
        for &block in &cfg.order {
            let next_here = around(block).map_or(&mut next_outside, |header| &mut next[header]);
            position[block] = *next_here;
            *next_here += size[block];
            next[block] = position[block] + 1;
            order[position[block] as usize] = block;
        }
        Nest { cfg, dominators, loops, order, position, size, height }
    }

    /// The headers, inner loops before those round them.
    pub fn headers(&self) -> impl Iterator<Item = Block> {
        self.order
            .iter()
            .rev()
            .copied()
            .filter(|&block| self.loops.is_header(block) && self.height[block] <= MAX_HEIGHT)
    }

    /// The blocks of a loop, the header first.
    pub fn blocks(&self, header: Block) -> &[Block] {
        &self.order[self.position[header] as usize..][..self.size[header] as usize]
    }

    /// A block that was added later is in no loop.
    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.position.get(block).is_some_and(|at| at.wrapping_sub(self.position[header]) < self.size[header])
    }

    pub fn back_edges(&self, header: Block) -> impl Iterator<Item = (Block, usize)> + Clone {
        self.edges_to(header, true)
    }

    pub fn entries(&self, header: Block) -> impl Iterator<Item = (Block, usize)> + Clone {
        self.edges_to(header, false)
    }

    fn edges_to(&self, header: Block, inside: bool) -> impl Iterator<Item = (Block, usize)> + Clone {
        let edges = self.cfg.incoming(header).iter().map(|&(from, edge)| (from, edge as usize));
        edges.filter(move |&(from, _)| self.contains(header, from) == inside)
    }

    /// The preheader, the latch and the number of its back edge, if the loop is entered only by a jump and has one back
    /// edge, which comes from no inner loop.
    pub fn simple_form(&self, function: &Function, header: Block) -> Option<(Block, Block, usize)> {
        let [(preheader, _), (latch, back_edge)] = *self.cfg.incoming(header) else { return None };
        let is_simple = function[function.terminator(preheader)].op == Op::Jump
            && self.loops.innermost(latch) == Some(header)
            && matches!(function[function.terminator(latch)].op, Op::Jump | Op::Branch | Op::Switch(_));
        is_simple.then_some((preheader, latch, back_edge as usize))
    }

    /// Whether every trip round the loop passes through the block.
    pub fn is_on_every_trip(&self, header: Block, block: Block) -> bool {
        self.back_edges(header).all(|(latch, _)| self.dominators.dominates(block, latch))
    }
}
