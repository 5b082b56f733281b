//! Gives each loop a preheader and a single latch, and takes them away again if no pass had a use for them.

use smallvec::SmallVec;

use crate::analysis::{Forest, Nest};
use crate::ir::{Args, Block, Cfg, Cursor, Edge, Function, Op};
use crate::prepare::{has_plain_edges, remove_unreachable};

type Edges = SmallVec<[(Block, usize); 4]>;

pub(super) struct SimpleForm {
    pub forest: Forest,
    /// Each edge that now leads to an added block, and what it was before.
    diverted: Vec<(Block, usize, Edge)>,
}

impl SimpleForm {
    /// `None` if the function has no cycle.
    pub fn new(function: &mut Function) -> Option<SimpleForm> {
        let mut nest = Nest::new(function)?;
        if nest.order.len() < function.blocks.len() {
            remove_unreachable(function);
            nest = Nest::new(function)?;
        }
        let mut diverted = Vec::new();
        for header in nest.headers() {
            if !nest.cfg.incoming(header).iter().all(|&(from, _)| has_plain_edges(function, from)) {
                continue;
            }
            let entries: Edges = nest.entries(header).collect();
            if !matches!(entries[..], [(from, _)] if function[function.terminator(from)].op == Op::Jump) {
                funnel(function, header, &entries, &mut diverted);
            }
            let back_edges: Edges = nest.back_edges(header).collect();
            if !matches!(back_edges[..], [(from, _)] if nest.loops.innermost(from) == Some(header)) {
                let latch = funnel(function, header, &back_edges, &mut diverted);
                function.blocks[latch].loop_hints =
                    back_edges.iter().find_map(|&(from, _)| function.blocks[from].loop_hints);
            }
        }
        if !diverted.is_empty() {
            nest = Nest::of(function, Cfg::new(function));
        }
        Some(SimpleForm { forest: Forest::new(function, nest), diverted })
    }

    /// Removes the added blocks that are still empty. Nothing but the places of instructions may have changed.
    pub fn undo(self, function: &mut Function) {
        if self.diverted.is_empty() {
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

/// Leads edges to a header through one new block. That has a parameter only for the arguments in which they differ, so
/// that an increment which all of them pass stays in sight.
fn funnel(function: &mut Function, header: Block, edges: &Edges, diverted: &mut Vec<(Block, usize, Edge)>) -> Block {
    let block = function.add_block();
    let first = diverted.len();
    for &(from, index) in edges {
        let edge = &mut function.blocks[from].edges[index];
        let onward = Edge { to: block, args: Args::new(), weight: edge.weight };
        diverted.push((from, index, std::mem::replace(edge, onward)));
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
