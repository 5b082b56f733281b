//! Moves a loop's test from its top to its bottom, by testing a copy on the way in.
//!
//! A trip then takes one branch in place of two, and the body is known to run once the loop is entered.

use crate::analysis::Nest;
use crate::ir::{Attributes, Block, Function, Op};
use crate::prepare::copy::{Copier, can_copy};
use crate::prepare::has_plain_edges;

/// The most instructions in a test that is copied.
const MAX_SIZE: usize = 16;

pub(crate) fn rotate_loops(function: &mut Function) -> bool {
    let Some(nest) = Nest::new(function) else {
        return false;
    };
    if function.attributes.contains(Attributes::OPT_SIZE) {
        return false;
    }
    let rotates = |&header: &Block| {
        let leaves = |block| {
            function[function.terminator(block)].op == Op::Branch
                && function.successors(block).any(|to| !nest.contains(header, to))
        };
        leaves(header)
            && function.blocks[header].insts.len() <= MAX_SIZE
            && can_copy(function, header)
            && !nest.back_edges(header).all(|(latch, _)| leaves(latch))
            && nest.entries(header).all(|(from, _)| has_plain_edges(function, from))
    };
    let headers: Vec<Block> = nest.headers().filter(rotates).collect();
    let mut copier = Copier::default();
    for &header in &headers {
        let guard = copier.copy(function, &[header]);
        nest.entries(header).for_each(|(from, edge)| function.blocks[from].edges[edge].to = guard);
    }
    if !headers.is_empty() {
        copier.finish(function);
    }
    !headers.is_empty()
}
