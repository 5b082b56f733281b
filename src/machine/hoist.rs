//! Moves a block that only sets a few registers above the branches that lead to it, where their other paths do not mind.
//! The edges then need no block of their own, and so no jump.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::contents::Constant;
use super::webs::Webs;
use super::{Backend, Body, Goal, Inst, Label, RegSet, row};
use crate::Context;
use crate::ir::{Arena, sort_by_key};

/// The most instructions that are moved above a branch.
const MAX_HOISTED: usize = 4;

/// A block of copies and constants, which is a side of one branch or more.
struct Side {
    label: Label,
    join: Label,
    /// Each block that branches to it, with that one's other successor.
    sources: SmallVec<[(Label, Label); 1]>,
}

impl Side {
    fn writes(&self, body: &Body) -> RegSet {
        body.work_of(self.label).map(|(_, inst)| inst.regs[0]).collect()
    }
}

/// The sides that are worth hoisting, the best first, and for each block the number of jumps to it that may be saved.
fn find_sides(body: &Body, goal: Goal, backend: &dyn Backend, cx: &Context) -> (Vec<Side>, Arena<Label, u32>) {
    let predecessors = body.predecessor_counts();
    let can_move = |inst: &Inst| {
        inst.row == row::COPY
            || Constant::made_by(inst, body, backend).is_some() && backend.can_speculate(inst, body.row(inst), cx)
    };
    let mut jumps = Arena::filled(body.blocks.len(), 0u32);
    let mut edges = Vec::new();
    for (label, block) in body.blocks.iter().filter(|&(label, _)| predecessors[label] > 0 || label == Body::ENTRY) {
        body.jumps_to(label).inspect(|&to| jumps[to] += 1);
        let [first, second] = block.successors[..] else { continue };
        for (other_number, edge, other) in [(1, first, second), (0, second, first)] {
            let moves = || body.work_of(edge.to).take(MAX_HOISTED + 1);
            let Some(join) = body.jumps_to(edge.to) else { continue };
            let count = if moves().all(|(_, inst)| can_move(inst)) { moves().count() } else { 0 };
            // A jump is reckoned at two moves. Where little runs, only size counts.
            let waste = block.frequency * (other.probability * count as f32 - 2.0 * edge.probability);
            if (1..=MAX_HOISTED).contains(&count)
                && (goal == Goal::Size || waste < 0.5)
                && body.ends_in_branch(label)
                && backend.can_fall_through(body, label, other_number, cx)
            {
                edges.push((edge.to, join, label, other.to, edge.probability < other.probability));
            }
        }
    }
    if goal == Goal::Size {
        // One jump to each block costs nothing, as it can fall through.
        jumps.items.iter_mut().for_each(|count| *count = count.saturating_sub(1));
    }
    sort_by_key(&mut edges, |&(side, ..)| side);
    let mut sides = Vec::new();
    for own in edges.chunk_by(|a, b| a.0 == b.0) {
        let (label, join, .., is_rarer) = own[0];
        let side = Side { label, join, sources: own.iter().map(|&(_, _, source, other, _)| (source, other)).collect() };
        if own.len() == predecessors[label] as usize
            && body.blocks[label].is_entered_by_edges_alone(label)
            && (own.len() == 1 || goal == Goal::Size && is_set_once(body, &side, &predecessors))
        {
            sides.push((Reverse(own.len()), is_rarer, side));
        }
    }
    sort_by_key(&mut sides, |&(count, is_rarer, _)| (count, is_rarer));
    (sides.into_iter().map(|(.., side)| side).collect(), jumps)
}

/// Whether a side sets constants, and its branches form a chain that leaves those alone. All but the first of its
/// copies will then be found needless.
fn is_set_once(body: &Body, side: &Side, predecessors: &Arena<Label, u32>) -> bool {
    /// How many blocks may lie between two of the branches.
    const MAX_GAP: usize = 8;
    let writes = side.writes(body);
    let leads_to = |mut label: Label, next: Label| {
        // The blocks are in reverse post-order, so the way to a later one is by the last successor that is not past it.
        (0..MAX_GAP).any(|_| {
            let onward =
                body.blocks[label].successors.iter().map(|edge| edge.to).filter(|&to| to <= next && to != side.label);
            let keeps = |&to: &Label| {
                predecessors[to] == 1 && body.work_of(to).all(|(_, inst)| !body.effects(inst).writes.meets(writes))
            };
            label = onward.max().filter(keeps).unwrap_or(label);
            label == next
        })
    };
    body.work_of(side.label).all(|(_, inst)| inst.row != row::COPY)
        && side.sources.windows(2).all(|pair| leads_to(pair[0].0, pair[1].0))
}

/// Tells whether anything has moved. Keeps `MachineBlock::live_in` true.
pub(crate) fn run(body: &mut Body, goal: Goal, backend: &dyn Backend, cx: &Context) -> bool {
    let (sides, mut jumps) = find_sides(body, goal, backend, cx);
    let mut has_side = Arena::filled(body.blocks.len(), false);
    for side in sides {
        let writes = side.writes(body);
        let is_free = |&(source, other): &(Label, Label)| {
            let needed = body.blocks[other].live_in.with(body.effects(body.terminator(source)).touched());
            // Two sides of one branch could read what the other writes.
            !writes.meets(needed) && !has_side[source]
        };
        if jumps[side.join] == 0 || !side.sources.iter().all(is_free) {
            continue;
        }
        let moves: SmallVec<[Inst; MAX_HOISTED]> = body.work_of(side.label).map(|(_, inst)| *inst).collect();
        for (source, _) in side.sources {
            let branch = body.blocks[source].last();
            body.insert(source, moves.iter().map(|&inst| (branch, inst)));
            has_side[source] = true;
        }
        body.blocks[side.label].start = body.blocks[side.label].end - 1;
        body.blocks[side.label].live_in = body.live_out(side.label);
        jumps[side.join] -= 1;
    }
    has_side.items.contains(&true)
}

/// Where a tree of tests of one register chooses a constant for that very register, the constants get another one, and
/// the block where they meet a copy. Renaming cannot do that if the two values have a use in common later.
pub(crate) fn part_results(body: &mut Body, backend: &dyn Backend, cx: &Context) -> bool {
    /// Half of them can be hoisted, which must pay for the copy.
    const LEAST_SIDES: usize = 6;
    let (sides, _) = find_sides(body, Goal::Size, backend, cx);
    let mut blocked: BTreeMap<Label, Vec<&Side>> = BTreeMap::new();
    for side in &sides {
        if body.effects(body.terminator(side.sources[0].0)).reads.meets(side.writes(body)) {
            blocked.entry(side.join).or_default().push(side);
        }
    }
    blocked.retain(|_, sides| sides.len() >= LEAST_SIDES);
    if blocked.is_empty() {
        return false;
    }
    let cfg = body.cfg();
    let mut changed = false;
    for (join, sides) in blocked {
        let Some(reg) = sides[0].writes(body).iter().next() else { continue };
        let setter = |&(from, _): &(Label, u32)| {
            let (at, inst) = body.work_of(from).next_back()?;
            let sets_it = Constant::made_by(inst, body, backend).is_some() && inst.regs[0] == reg;
            (sets_it && body.jumps_to(from).is_some()).then_some(at)
        };
        let Some(setters) = cfg.incoming(join).iter().map(setter).collect::<Option<Vec<_>>>() else { continue };
        let tested = sides.iter().map(|side| body.effects(body.terminator(side.sources[0].0)).reads);
        let busy = tested.fold(body.blocks[join].live_in, RegSet::with);
        let free = body.usable.within(RegSet::numbered(reg.class(), u32::MAX)).without(busy).without(reg.into());
        let Some(other) = free.iter().next() else { continue };
        setters.into_iter().for_each(|at| body.insts[at].regs[0] = other);
        let start = body.blocks[join].start as usize;
        body.insert(join, [(start, body.insts[start].as_copy(reg, other, 8))]);
        body.blocks[join].live_in.insert(other);
        body.written.insert(other);
        changed = true;
    }
    changed
}

/// Renames the registers that would keep `run` from hoisting a side. Leaves too many registers marked as live.
pub(crate) fn make_room(body: &mut Body, goal: Goal, backend: &dyn Backend, cx: &Context) {
    let (sides, mut jumps) = find_sides(body, goal, backend, cx);
    if sides.iter().all(|side| jumps[side.join] == 0) {
        return;
    }
    let mut webs = Webs::new(body, cx);
    let mut has_side = Arena::filled(webs.body.blocks.len(), false);
    for side in sides {
        if jumps[side.join] == 0 || side.sources.iter().any(|&(source, _)| has_side[source]) {
            continue;
        }
        let in_the_way = |webs: &Webs, (source, other): (Label, Label)| {
            let needed = webs.live[webs.body.blocks[other].start as usize]
                .with(webs.effects(webs.body.blocks[source].last()).reads);
            side.writes(webs.body).within(needed)
        };
        let jump = webs.body.blocks[side.label].last();
        for &source in &side.sources {
            let branch = webs.body.blocks[source.0].last();
            for reg in in_the_way(&webs, source).iter() {
                // Either what the branch and its other side need moves away, or what this side makes does.
                if !webs.relocate(reg, branch, RegSet(!side.writes(webs.body).0)) && webs.live[jump].contains(reg) {
                    webs.relocate(reg, jump, RegSet(!webs.live[branch].0));
                }
            }
        }
        if side.sources.iter().all(|&source| in_the_way(&webs, source).is_empty()) {
            for &(source, _) in &side.sources {
                // No later renaming may take these registers across the branch.
                let branch = webs.body.blocks[source].last();
                webs.live[branch] = webs.live[branch].with(side.writes(webs.body));
                has_side[source] = true;
            }
            jumps[side.join] -= 1;
        }
    }
}
