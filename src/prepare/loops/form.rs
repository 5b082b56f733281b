//! Gives each loop a preheader and a single latch, and takes them away again if no pass had a use for them.

use crate::analysis::{Forest, Nest};
use crate::ir::{Args, Block, Cfg, Cursor, Edge, Function, Op};
use crate::prepare::{has_plain_edges, remove_dead_code_in, remove_unreachable, skip_empty_blocks};

/// An edge that now leads to an added block: its source, its number there, and what it was before.
type Diverted = (Block, usize, Edge);

pub(super) struct SimpleForm {
    pub forest: Forest,
    diverted: Vec<Diverted>,
    /// Whether the edges in `diverted` still have the right arguments.
    can_restore: bool,
}

impl SimpleForm {
    /// `None` if the function has no cycle whose header is wanted. Other loops may be left without the form.
    pub fn new(function: &mut Function, is_wanted: fn(&Function, &Cfg, Block) -> bool) -> Option<SimpleForm> {
        let mut cfg = Nest::graph_with_cycle(function)?;
        if cfg.order.len() < function.blocks.len() {
            remove_unreachable(function);
            cfg = Cfg::new(function);
        }
        // The order alone tells a loop's back edges from its entries, so dominators are needed only for the result.
        let mut diverted = Vec::new();
        let mut has_loop = false;
        for &header in &cfg.order {
            let incoming = cfg.incoming(header);
            let forward = incoming.partition_point(|&(from, _)| cfg.rank(from) < cfg.rank(header));
            let (entries, back_edges) = incoming.split_at(forward);
            if back_edges.is_empty() || !is_wanted(function, &cfg, header) {
                continue;
            }
            has_loop = true;
            if !incoming.iter().all(|&(from, _)| has_plain_edges(function, from)) {
                continue;
            }
            if !matches!(*entries, [(from, _)] if function[function.terminator(from)].op == Op::Jump) {
                funnel(function, header, entries, &mut diverted);
            }
            if back_edges.len() > 1 {
                add_latch(function, header, back_edges, &mut diverted);
            }
        }
        if !has_loop {
            return None;
        }
        let mut nest = Nest::of(function, if diverted.is_empty() { cfg } else { Cfg::new(function) });
        let known = diverted.len();
        for header in nest.headers() {
            if let [_, (latch, edge)] = *nest.cfg.incoming(header)
                && nest.loops.innermost(latch) != Some(header)
                && has_plain_edges(function, latch)
            {
                add_latch(function, header, &[(latch, edge)], &mut diverted);
            }
        }
        if diverted.len() > known {
            nest = Nest::of(function, Cfg::new(function));
        }
        Some(SimpleForm { forest: Forest::new(function, nest), diverted, can_restore: true })
    }

    /// Catches up with a pass that has changed instructions and parameters, but not where any edge leads.
    pub fn refresh(self, function: &mut Function) -> SimpleForm {
        let nest = self.forest.nest;
        remove_dead_code_in(function, &nest.cfg);
        SimpleForm { forest: Forest::new(function, nest), diverted: self.diverted, can_restore: false }
    }

    /// Removes the added blocks that are still empty.
    pub fn undo(self, function: &mut Function) {
        if self.diverted.is_empty() {
            return;
        }
        if !self.can_restore {
            skip_empty_blocks(function);
            return;
        }
        for (from, index, edge) in self.diverted {
            let added = function.blocks[from].edges[index].to;
            if function.blocks[added].insts.len() == 1 {
                function.blocks[from].edges[index] = edge;
            }
        }
        remove_unreachable(function);
    }
}

fn add_latch(function: &mut Function, header: Block, back_edges: &[(Block, u32)], diverted: &mut Vec<Diverted>) {
    let latch = funnel(function, header, back_edges, diverted);
    function.blocks[latch].loop_hints = back_edges.iter().find_map(|&(from, _)| function.blocks[from].loop_hints);
}

/// Leads edges to a header through one new block. That has a parameter only for the arguments in which they differ, so
/// that an increment which all of them pass stays in sight.
fn funnel(function: &mut Function, header: Block, edges: &[(Block, u32)], diverted: &mut Vec<Diverted>) -> Block {
    let block = function.add_block();
    let first = diverted.len();
    for &(from, index) in edges {
        let edge = &mut function.blocks[from].edges[index as usize];
        let onward = Edge { to: block, args: Args::new(), weight: edge.weight };
        diverted.push((from, index as usize, std::mem::replace(edge, onward)));
    }
    let old = &diverted[first..];
    let mut args = old[0].2.args.clone();
    for (position, arg) in args.iter_mut().enumerate() {
        if old.iter().any(|(.., edge)| edge.args[position] != *arg) {
            *arg = function.add_param(block, function[*arg].ty);
            for (from, index, edge) in old {
                function.blocks[*from].edges[*index].args.push(edge.args[position]);
            }
        }
    }
    let origin = function[function.terminator(edges[0].0)].origin;
    Cursor::new(function, block, origin).jump(header, &args);
    block
}
