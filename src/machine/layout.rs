//! Orders the blocks so that the edges which matter most fall through.
//!
//! Blocks are linked into chains along those edges, best first, as Pettis and Hansen do. The target ranks the edges.

use super::{Backend, Body, Label, Successor};
use crate::Context;
use crate::ir::Arena;

/// A chain of blocks that runs less often than this, for each call, goes to the end of the function.
const COLD: f32 = 0.004;
/// This keeps the body of an `if` in line unless it is skipped about four times in five.
const EARLY: f32 = 0.4;

/// The edges of a block that can fall through.
fn candidates(body: &Body, from: Label) -> &[Successor] {
    let block = &body.blocks[from];
    let count =
        if body.ends_in_branch(from) { 2 } else { usize::from(block.successors.len() == 1 || block.pad.is_some()) };
    &block.successors[..count]
}

/// The edges that can fall through, first those that save most time by it.
pub(crate) fn frequent_edges(body: &Body, reachable: &[Label]) -> Vec<(Label, Label)> {
    let place = |label: Label| (body.blocks[label].rank, label);
    // For each block, the place of the last one before it that could fall into it.
    let mut last_source = Arena::filled(body.blocks.len(), place(Body::ENTRY));
    for &from in reachable {
        for edge in candidates(body, from).iter().filter(|edge| place(from) < place(edge.to)) {
            last_source[edge.to] = last_source[edge.to].max(place(from));
        }
    }
    let mut edges = Vec::with_capacity(2 * reachable.len());
    for &from in reachable {
        let block = &body.blocks[from];
        let own = candidates(body, from);
        for edge in own {
            let leads_back = body.blocks[edge.to].rank <= block.rank && edge.to <= from;
            // A jump that does not fall through is a whole instruction more. A loop that is closed by a branch has
            // the best shape already, and turning it costs a jump to enter it.
            let worth = match (own.len() == 2, leads_back) {
                (false, false) => 1.5,
                (false, true) => 1.1,
                (true, false) => 1.0,
                (true, true) => 0.2,
            };
            // To fall into a join early puts the other way there out of line, where it needs two jumps, both long.
            let share = if last_source[edge.to] > place(from) { EARLY } else { 1.0 };
            edges.push((block.frequency * edge.probability * worth * share, from, edge.to));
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
