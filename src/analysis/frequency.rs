//! How often each block is expected to run: from the input's weights where it has some, and else from its shape.

use super::Nest;
use crate::ir::{Arena, Attributes, Block, BlockData, Cfg, Function, Loops, Op};

/// The most times that a loop is expected to go round unless the input says more, and the deepest loops that are
/// expected to go round at all.
const MAX_TRIPS: f32 = 64.0;
const MAX_LOOP_DEPTH: u32 = 12;

pub(crate) struct Flow {
    /// Reverse post-order, with the blocks of each loop together; or see `even`.
    pub order: Vec<Block>,
    pub predecessors: Arena<Block, u32>,
    pub depths: Arena<Block, u32>,
    pub frequencies: Arena<Block, f32>,
    /// The block before its loop, if that runs much less often.
    pub hoist_to: Arena<Block, Option<Block>>,
    /// For each edge of each block, with where a block's start.
    probabilities: Vec<f32>,
    first_edges: Arena<Block, u32>,
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        with_graph(function, |cfg, nest| Flow::unweighed(function, cfg, nest).weighed(function, cfg, nest))
    }

    /// Takes every block to run once, and every edge to be certain. If each block has a predecessor before it, so are its
    /// dominators. The input's order then stands, and loops are not looked for.
    pub fn even(function: &Function) -> Flow {
        let mut predecessors = Arena::filled(function.blocks.len(), 0);
        for block in function.blocks.keys() {
            if predecessors[block] == 0 && block != Function::ENTRY {
                return with_graph(function, |cfg, nest| Flow::unweighed(function, cfg, nest));
            }
            function.successors(block).for_each(|to| predecessors[to] += 1);
        }
        Flow::in_order(function, function.blocks.keys().collect(), predecessors)
    }

    fn unweighed(function: &Function, cfg: &Cfg, nest: Option<&Nest>) -> Flow {
        let predecessors = function.blocks.keys().map(|block| cfg.incoming(block).len() as u32).collect();
        let mut flow = Flow::in_order(function, nest.map_or(&cfg.order, |nest| &nest.order).clone(), predecessors);
        if let Some(nest) = nest {
            function.blocks.keys().for_each(|block| flow.depths[block] = nest.loops.depth(block));
        }
        flow
    }

    fn in_order(function: &Function, order: Vec<Block>, predecessors: Arena<Block, u32>) -> Flow {
        let mut edges = 0;
        let first_edge = |data: &BlockData| {
            edges += data.edges.len() as u32;
            edges - data.edges.len() as u32
        };
        let first_edges = function.blocks.items.iter().map(first_edge).collect();
        Flow {
            order,
            predecessors,
            depths: Arena::filled(function.blocks.len(), 0),
            frequencies: Arena::filled(function.blocks.len(), 1.0),
            hoist_to: Arena::filled(function.blocks.len(), None),
            probabilities: vec![1.0; edges as usize],
            first_edges,
        }
    }

    fn weighed(self, function: &Function, cfg: &Cfg, nest: Option<&Nest>) -> Flow {
        let mut flow = self;
        flow.frequencies.items.fill(0.0);
        let mut cold = Arena::filled(function.blocks.len(), false);
        for &block in flow.order.iter().rev() {
            let mut successors = function.successors(block);
            let probabilities = &mut flow.probabilities[flow.first_edges[block] as usize..][..successors.len()];
            cold[block] = is_cold(function, block) || successors.len() > 0 && successors.all(|to| cold[to]);
            if probabilities.len() > 1 {
                weigh_edges(function, block, nest.map(|nest| &nest.loops), &cold, probabilities);
            }
        }
        let mut trips = Arena::filled(function.blocks.len(), 1.0);
        let Some(nest @ Nest { dominators, loops, .. }) = nest else {
            flow.spread(cfg, &trips, 0..flow.order.len());
            return flow;
        };
        // Inner loops first: what flows back to a header when it runs once tells how often it goes round.
        for start in (0..flow.order.len()).rev() {
            let header = flow.order[start];
            if loops.is_header(header) && loops.depth(header) <= MAX_LOOP_DEPTH {
                let returning = flow.spread(cfg, &trips, start..start + nest.blocks(header).len());
                let leaving = match 1.0 - returning {
                    leaving if leaving >= 1.0 / MAX_TRIPS => leaving,
                    _ => flow.stated_outflow(function, nest, &cold, header).unwrap_or(1.0 / MAX_TRIPS),
                };
                trips[header] = 1.0 / leaving;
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

    /// Those of a block's edges, and then those of other blocks.
    pub fn probabilities(&self, block: Block) -> &[f32] {
        &self.probabilities[self.first_edges[block] as usize..]
    }

    /// What flows out of a long loop whose header runs once, if the input has weighed a proper way out. Were such a loop
    /// given fewer trips than it has, all that follows it would seem cold.
    fn stated_outflow(
        &self,
        function: &Function,
        nest: &Nest,
        cold: &Arena<Block, bool>,
        header: Block,
    ) -> Option<f32> {
        let mut outflow = 0.0;
        let mut is_stated = false;
        for &block in nest.blocks(header) {
            for (edge, probability) in function.blocks[block].edges.iter().zip(self.probabilities(block)) {
                if !nest.contains(header, edge.to) {
                    outflow += self.frequencies[block] * probability;
                    is_stated |= edge.weight > 0 && !cold[edge.to];
                }
            }
        }
        is_stated.then_some(outflow.max(1e-9))
    }

    /// Sets the frequencies of a run of blocks whose first is entered once, and gives what flows back to that one.
    fn spread(&mut self, cfg: &Cfg, trips: &Arena<Block, f32>, run: std::ops::Range<usize>) -> f32 {
        let inflow = |flow: &Flow, block: Block, backwards: bool| -> f32 {
            let edges =
                cfg.incoming(block).iter().filter(|&&(from, _)| (cfg.rank(from) >= cfg.rank(block)) == backwards);
            edges.map(|&(from, edge)| flow.frequencies[from] * flow.probabilities(from)[edge as usize]).sum()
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

/// Most functions have no cycle, and need no dominators or nest.
fn with_graph(function: &Function, make: impl FnOnce(&Cfg, Option<&Nest>) -> Flow) -> Flow {
    let cfg = Cfg::new(function);
    if !Nest::has_cycle(function, &cfg) {
        return make(&cfg, None);
    }
    let nest = Nest::of(function, cfg);
    make(&nest.cfg, Some(&nest))
}

pub(crate) fn is_cold(function: &Function, block: Block) -> bool {
    function.blocks[block].insts.iter().any(|&value| match function[value].op {
        Op::Unreachable | Op::LandingPad(_) => true,
        op => op.call().is_some_and(|call| function.calls[call].attributes.contains(Attributes::COLD)),
    })
}

/// Fills in the probabilities of a block's edges.
fn weigh_edges(
    function: &Function,
    block: Block,
    loops: Option<&Loops>,
    cold: &Arena<Block, bool>,
    weights: &mut [f32],
) {
    let edges = &function.blocks[block].edges;
    weights.iter_mut().zip(edges).for_each(|(weight, edge)| *weight = edge.weight as f32);
    if weights.iter().all(|&weight| weight == 0.0) {
        let leaves_loop =
            |to| loops.is_some_and(|loops| loops.innermost(block).is_some_and(|header| !loops.contains(header, to)));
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
    weights.iter_mut().for_each(|weight| *weight = weight.max(0.01) / total);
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
