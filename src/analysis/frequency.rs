//! How often each block is expected to run: from the input's weights where it has some, and else from its shape.

use smallvec::SmallVec;

use super::Nest;
use crate::ir::{Arena, Attributes, Block, Cfg, Function, Loops, Op};

/// The most times that a loop is expected to go round, and the deepest loops that are expected to go round at all.
const MAX_TRIPS: f32 = 64.0;
const MAX_LOOP_DEPTH: u32 = 12;

pub(crate) struct Flow {
    /// Reverse post-order, with the blocks of each loop together.
    pub order: Vec<Block>,
    pub predecessors: Arena<Block, u32>,
    pub depths: Arena<Block, u32>,
    pub frequencies: Arena<Block, f32>,
    /// The block before its loop, if that runs much less often.
    pub hoist_to: Arena<Block, Option<Block>>,
    /// For each edge of each block.
    pub probabilities: Arena<Block, SmallVec<[f32; 4]>>,
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        let nest = Nest::of(function, Cfg::new(function));
        let Nest { cfg, dominators, loops, order, .. } = &nest;
        let mut cold = Arena::filled(function.blocks.len(), false);
        let mut probabilities = Arena::filled(function.blocks.len(), SmallVec::new());
        for &block in order.iter().rev() {
            let mut successors = function.successors(block);
            cold[block] = is_cold(function, block) || successors.len() > 0 && successors.all(|to| cold[to]);
            probabilities[block] = edge_probabilities(function, block, loops, &cold);
        }
        let mut flow = Flow {
            predecessors: function.blocks.keys().map(|block| cfg.incoming(block).len() as u32).collect(),
            depths: function.blocks.keys().map(|block| loops.depth(block)).collect(),
            frequencies: Arena::filled(function.blocks.len(), 0.0),
            hoist_to: Arena::filled(function.blocks.len(), None),
            probabilities,
            order: order.clone(),
        };
        // Inner loops first: what flows back to a header when it runs once tells how often it goes round.
        let mut trips = Arena::filled(function.blocks.len(), 1.0);
        for start in (0..flow.order.len()).rev() {
            let header = flow.order[start];
            if loops.is_header(header) && loops.depth(header) <= MAX_LOOP_DEPTH {
                let returning = flow.spread(cfg, &trips, start..start + nest.blocks(header).len());
                trips[header] = 1.0 / (1.0 - returning).max(1.0 / MAX_TRIPS);
            }
        }
        flow.spread(cfg, &trips, 0..flow.order.len());
        for &block in &flow.order {
            let before_loop = loops.innermost(block).map(|header| dominators.parent(header));
            flow.hoist_to[block] =
                before_loop.filter(|&before| flow.frequencies[block] > 3.0 * flow.frequencies[before]);
        }
        flow
    }

    /// Sets the frequencies of a run of blocks whose first is entered once, and gives what flows back to that one.
    fn spread(&mut self, cfg: &Cfg, trips: &Arena<Block, f32>, run: std::ops::Range<usize>) -> f32 {
        let inflow = |flow: &Flow, block: Block, backwards: bool| -> f32 {
            let edges =
                cfg.incoming(block).iter().filter(|&&(from, _)| (cfg.rank(from) >= cfg.rank(block)) == backwards);
            edges.map(|&(from, edge)| flow.frequencies[from] * flow.probabilities[from][edge as usize]).sum()
        };
        let first = self.order[run.start];
        self.frequencies[first] = 1.0;
        for at in run.skip(1) {
            let block = self.order[at];
            self.frequencies[block] = (inflow(self, block, false) * trips[block]).clamp(1e-9, 1e12);
        }
        inflow(self, first, true)
    }
}

pub(super) fn is_cold(function: &Function, block: Block) -> bool {
    function.blocks[block].insts.iter().any(|&value| match function[value].op {
        Op::Unreachable | Op::LandingPad(_) => true,
        op => op.call().is_some_and(|call| function.calls[call].attributes.contains(Attributes::COLD)),
    })
}

fn edge_probabilities(
    function: &Function,
    block: Block,
    loops: &Loops,
    cold: &Arena<Block, bool>,
) -> SmallVec<[f32; 4]> {
    let edges = &function.blocks[block].edges;
    let mut weights: SmallVec<[f32; 4]> = edges.iter().map(|edge| edge.weight as f32).collect();
    if weights.iter().all(|&weight| weight == 0.0) {
        let leaves_loop = |to| loops.innermost(block).is_some_and(|header| !loops.contains(header, to));
        for (weight, edge) in weights.iter_mut().zip(edges) {
            *weight = match edge.to {
                to if cold[to] => 1.0,
                to if leaves_loop(to) => 128.0,
                _ => 2048.0,
            };
        }
        let terminator = &function[function.terminator(block)];
        if terminator.op == Op::Branch && weights[0] == weights[1] {
            weights[0] *= odds(function, terminator.args[0]);
        }
    } else if let [first, second] = &edges[..]
        && cold[first.to] != cold[second.to]
    {
        // The range test of a switch is weighed by its number of cases, even where the default is a trap.
        let side = usize::from(cold[second.to]);
        if weights[side] < weights[1 - side] {
            weights[1 - side] = weights[1 - side].max(2048.0 * weights[side]);
        }
    }
    let total: f32 = weights.iter().map(|weight| weight.max(0.01)).sum();
    weights.iter().map(|weight| weight.max(0.01) / total).collect()
}

/// How much likelier a condition is true than false. Pointers are seldom equal, and numbers seldom zero or negative.
fn odds(function: &Function, condition: crate::ir::Value) -> f32 {
    let inst = &function[condition];
    let [a, b] = inst.args[..] else { return 1.0 };
    let is_special =
        function[a].ty.is_pointer() || matches!(function.as_signed_const(b), Some(0 | -1)) && function[a].op != Op::And;
    match (inst.op, function.as_signed_const(b)) {
        (Op::Eq, _) if is_special => 0.6,
        (Op::Ne, _) if is_special => 1.6,
        (Op::Slt, Some(0 | 1)) | (Op::FOeq, _) => 0.6,
        (Op::Sgt, Some(0 | -1)) | (Op::FUne, _) => 1.6,
        (Op::FUno | Op::UAddO | Op::SAddO | Op::SSubO | Op::UMulO | Op::SMulO, _) => 0.05,
        (Op::FOrd, _) => 20.0,
        _ => 1.0,
    }
}
