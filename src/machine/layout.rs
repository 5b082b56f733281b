//! Orders the blocks so that the edges which matter most fall through.
//!
//! Blocks are linked into chains along those edges, best first, as Pettis and Hansen do. The target ranks the edges.

use super::{Backend, Body, Label};
use crate::Context;
use crate::ir::Arena;

/// A chain of blocks that runs less often than this, for each call, goes to the end of the function.
const COLD: f32 = 0.004;

/// The edges that can fall through, first those that save most time by it.
pub(crate) fn frequent_edges(body: &Body, reachable: &[Label]) -> Vec<(Label, Label)> {
    let mut edges = Vec::with_capacity(2 * reachable.len());
    for &from in reachable {
        let block = &body.blocks[from];
        let is_branch = body.ends_in_branch(from);
        let can_fall = if is_branch { 2 } else { usize::from(block.successors.len() == 1 || block.pad.is_some()) };
        for edge in block.successors.iter().take(can_fall) {
            // A jump that does not fall through is a whole instruction more. A loop that is closed by a branch has
            // the best shape already, and turning it costs a jump to enter it.
            let worth = match (is_branch, body.blocks[edge.to].rank <= block.rank && edge.to <= from) {
                (false, false) => 1.5,
                (false, true) => 1.1,
                (true, false) => 1.0,
                (true, true) => 0.2,
            };
            edges.push((block.frequency * edge.probability * worth, from, edge.to));
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    edges.into_iter().map(|(_, from, to)| (from, to)).collect()
}

pub(crate) fn run(body: &mut Body, backend: &dyn Backend, cx: &Context) {
    let reachable = body.reachable();
    let Some(edges) = backend.fall_throughs(body, &reachable, cx) else {
        body.order = reachable;
        return;
    };
    let mut next: Arena<Label, Option<Label>> = Arena::filled(body.blocks.len(), None);
    let mut follows = Arena::filled(body.blocks.len(), false);
    // For the first or last block of a chain, the one at its other end. Linking those two would close a ring.
    let mut other_end: Arena<Label, Label> = body.blocks.keys().collect();
    for (from, to) in edges {
        if next[from].is_none() && !follows[to] && other_end[from] != to && to != Body::ENTRY {
            next[from] = Some(to);
            follows[to] = true;
            let first = other_end[from];
            let last = other_end[to];
            other_end[first] = last;
            other_end[last] = first;
        }
    }
    let chain = |first: Label| std::iter::successors(Some(first), |&label| next[label]);
    let mut firsts: Vec<_> = reachable.into_iter().filter(|&label| !follows[label]).collect();
    firsts.sort_by_cached_key(|&first| {
        let is_cold = chain(first).all(|label| body.blocks[label].frequency < COLD);
        (is_cold, chain(first).map(|label| (body.blocks[label].rank, label)).min())
    });
    body.order = firsts.into_iter().flat_map(chain).collect();
    debug_assert_eq!(body.order[0], Body::ENTRY);
}
