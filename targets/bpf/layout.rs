//! Which block should follow which: an order that needs few `goto`s, and that the verifier walks cheaply.
//!
//! Below level v2 some comparisons exist only one way round, and `&` has no opposite, so not every edge can fall through.

use smallvec::SmallVec;

use super::features::V2;
use super::table::{code, row};
use crate::ir::{Arena, sort_by_key};
use crate::machine::{Body, Inst, Label, row as shared};
use crate::target::Features;

/// The comparisons that level v1 lacks, each with its mirror image.
const MIRRORS: [(u8, u8); 4] =
    [(code::LT, code::GT), (code::LE, code::GE), (code::SLT, code::SGT), (code::SLE, code::SGE)];

/// The instruction that jumps where a block's branch would take edge number `edge`, if the level has one.
pub(super) fn jump_along(body: &Body, label: Label, edge: usize, features: Features) -> Option<Inst> {
    let mut jump = *body.terminator(label);
    if edge == 1 {
        jump.code = body.codes[usize::from(jump.code)].opposite;
    }
    if !features.has(V2)
        && let Some(&(_, mirror)) = MIRRORS.iter().find(|(less, _)| *less == jump.code)
    {
        jump.code = mirror;
        jump.regs.swap(0, 1);
        // A number cannot come first.
        return jump.regs[0].is_some().then_some(jump);
    }
    (jump.code != code::CLEAR).then_some(jump)
}

/// First the edges that nothing competes for, then those of the blocks that have no other choice, then the rest.
pub(super) fn fall_throughs(body: &Body, reachable: &[Label], features: Features) -> Vec<(Label, Label)> {
    let mut followers = Arena::filled(body.blocks.len(), SmallVec::new());
    reachable.iter().for_each(|&label| followers[label] = possible_followers(body, label, features));
    set_matches_aside(body, &mut followers);
    let mut suitors = Arena::filled(body.blocks.len(), 0);
    followers.items.iter().flatten().for_each(|&to| suitors[to] += 1);
    let edges = followers.iter().rev().flat_map(|(from, followers)| followers.iter().map(move |&to| (from, to)));
    let mut edges: Vec<_> = edges.collect();
    sort_by_key(&mut edges, |&(from, to)| if suitors[to] == 1 { 0 } else { followers[from].len() });
    edges
}

/// The slots that a body takes in its order, with each piece of inline assembly as one and every jump short.
pub(super) fn size(body: &Body, features: Features) -> usize {
    let mut size = 0;
    for (position, &label) in body.order.iter().enumerate() {
        let followers = possible_followers(body, label, features);
        let falls_through = body.order.get(position + 1).is_some_and(|next| followers.contains(next));
        size += usize::from(!followers.is_empty() && !falls_through);
        size += body.work_of(label).map(|(_, inst)| usize::from(body.row(inst).cost)).sum::<usize>();
    }
    size
}

/// The successors that could come next at no cost, the best first.
fn possible_followers(body: &Body, label: Label, features: Features) -> SmallVec<[Label; 2]> {
    let successors = &body.blocks[label].successors;
    if !body.ends_in_branch(label) {
        return successors.iter().map(|edge| edge.to).take(1).collect();
    }
    let edges = (0..2).filter(|&edge| jump_along(body, label, 1 - edge, features).is_some());
    let mut followers: SmallVec<[Label; 2]> = edges.map(|edge| successors[edge].to).collect();
    sort_by_key(&mut followers, |&to| (exactness(body, label, to), to));
    followers
}

/// In a loop it is worth a `goto` that a block which only notes a match is not walked before the way round it.
fn set_matches_aside(body: &Body, followers: &mut Arena<Label, SmallVec<[Label; 2]>>) {
    // Blocks are in reverse post-order, so one is in a loop if an edge leads from it or past it to before it.
    let mut earliest = Label(u32::MAX);
    for (label, block) in body.blocks.iter().rev() {
        earliest = block.successors.iter().fold(earliest, |earliest, edge| earliest.min(edge.to));
        if let [join, side] = followers[label][..]
            && earliest <= label
            && body.jumps_to(side) == Some(join)
            && matches!(exactness(body, label, side), (1.., true))
        {
            followers[label].pop();
            followers[side].clear();
        }
    }
}

/// How much the verifier will know on the way from a branch to one of its successors, on a rough scale.
///
/// It walks the next block first, and later cuts off each path whose state is within one that it has finished. So the
/// path that leaves the widest ranges must be the next block: if it comes second, all that follows is walked again,
/// and in a loop again for each round.
fn exactness(body: &Body, label: Label, to: Label) -> (u8, bool) {
    let only = |test: fn(u16) -> bool| body.jumps_to(to).is_some() && body.work_of(to).all(|(_, inst)| test(inst.row));
    let sets_constants = only(makes_constant);
    let computes_nothing =
        only(|row| makes_constant(row) || matches!(row, shared::COPY | shared::SPILL | shared::RELOAD));
    // A test for zero is mostly of a pointer or a flag, whose two cases are apart in any order.
    let test = body.terminator(label);
    let equal_edge = [code::EQ, code::NE].iter().position(|&code| code == test.code);
    let learns_value = equal_edge.is_some_and(|edge| body.blocks[label].successors[edge].to == to)
        && (test.regs[1].is_some() || test.number != 0);
    (u8::from(sets_constants) + u8::from(computes_nothing), learns_value)
}

fn makes_constant(row: u16) -> bool {
    matches!(row, row::MOV64_I | row::MOV32_I | row::WIDE | row::ADDRESS | row::PATCHED)
}
