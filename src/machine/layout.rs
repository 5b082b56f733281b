//! Orders the blocks so that the frequent edges fall through, after taking out those that only jump.

use super::{Body, Label, Traits, row};
use crate::ir::Arena;

/// A chain of blocks that runs less often than this, for each call, goes to the end of the function.
const COLD: f32 = 0.004;

/// Points edges past blocks that hold nothing but a jump.
pub(crate) fn thread_jumps(body: &mut Body) {
    let mut forward: Arena<Label, Label> = body.blocks.keys().collect();
    for (label, block) in body.blocks.iter().rev() {
        if label != Body::ENTRY
            && !block.opens_frame
            && block.symbol.is_none()
            && block.successors.len() == 1
            && body.insts_of(label).iter().all(|inst| inst.row <= row::JUMP)
        {
            forward[label] = forward[block.successors[0].to];
        }
    }
    body.blocks.items.iter_mut().flat_map(|block| &mut block.successors).for_each(|edge| edge.to = forward[edge.to]);
    // Nothing leads to a skipped block now, so its own edge must not count.
    let mut is_target = Arena::filled(body.blocks.len(), false);
    forward.items.iter().for_each(|&to| is_target[to] = true);
    is_target.keys().filter(|&label| !is_target[label]).for_each(|label| body.blocks[label].successors.clear());
}

/// The blocks that can run, or whose address is taken, in the order of their labels.
pub(crate) fn reachable(body: &Body) -> Vec<Label> {
    let mut seen: Arena<Label, bool> =
        body.blocks.iter().map(|(label, block)| label == Body::ENTRY || block.symbol.is_some()).collect();
    let mut work: Vec<_> = body.blocks.keys().filter(|&label| seen[label]).collect();
    while let Some(label) = work.pop() {
        work.extend(
            body.blocks[label]
                .successors
                .iter()
                .map(|edge| edge.to)
                .filter(|&to| !std::mem::replace(&mut seen[to], true)),
        );
    }
    body.blocks.keys().filter(|&label| seen[label]).collect()
}

/// Joins blocks into chains along the edges that save most, as Pettis and Hansen do.
pub(crate) fn run(body: &mut Body, optimize: bool) {
    thread_jumps(body);
    let live = reachable(body);
    if !optimize {
        body.order = live;
        return;
    }
    let mut edges = Vec::with_capacity(2 * live.len());
    for &from in &live {
        let block = &body.blocks[from];
        let is_branch = body.row(&body.insts[block.end as usize - 1]).is(Traits::BRANCH);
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
    let mut next: Arena<Label, Option<Label>> = Arena::filled(body.blocks.len(), None);
    let mut follows = Arena::filled(body.blocks.len(), false);
    // For the first or last block of a chain, the one at its other end.
    let mut other_end: Arena<Label, Label> = body.blocks.keys().collect();
    for (_, from, to) in edges {
        if next[from].is_none() && !follows[to] && other_end[from] != to && to != Body::ENTRY {
            (next[from], follows[to]) = (Some(to), true);
            let (first, last) = (other_end[from], other_end[to]);
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    let chain = |first: Label| std::iter::successors(Some(first), |&label| next[label]);
    let mut firsts: Vec<_> = live.iter().copied().filter(|&label| !follows[label]).collect();
    firsts.sort_by_cached_key(|&first| {
        (
            chain(first).all(|label| body.blocks[label].frequency < COLD),
            chain(first).map(|label| (body.blocks[label].rank, label)).min(),
        )
    });
    body.order = firsts.into_iter().flat_map(chain).collect();
}
