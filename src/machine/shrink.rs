//! Shrink-wrapping: the first few blocks run without a frame, if some path through them returns without needing one.

use smallvec::SmallVec;

use super::{Body, Effects, Inst, Label, MachineBlock, Reg, RegSet, Successor, row};
use crate::ir::Arena;
use crate::{Error, Result};

/// The most blocks that run before the frame is built.
const MAX_BLOCKS: usize = 12;
/// A returning block of at most this many instructions is copied for the paths that have no frame.
const MAX_RETURN_INSTS: usize = 4;
/// The least share of calls that must be spared the frame.
const MIN_SPARED: f32 = 0.1;

/// Clears `MachineBlock::has_frame` where it can. At most one block with a frame then has predecessors without, and
/// it has no others. `needs_frame` is asked about instructions that touch none of the `saved` registers.
pub(crate) fn run(body: &mut Body, saved: RegSet, needs_frame: impl Fn(&Inst) -> bool) {
    let predecessors = body.predecessor_counts();
    let is_bare = |body: &Body, label| {
        body.insts_of(label)
            .iter()
            .all(|inst| !needs_frame(inst) && body.effects(inst).touched().within(saved).is_empty())
    };
    let is_exit = |body: &Body, label| {
        body.blocks[label].successors.is_empty()
            && body.insts_of(label).iter().filter(|inst| inst.row != row::NOTHING).count() <= MAX_RETURN_INSTS
            && is_bare(body, label)
    };
    // A block joins once all of its predecessors have, so that each prefix of the list is closed under them.
    let mut early = SmallVec::<[Label; MAX_BLOCKS]>::new();
    let mut waiting = SmallVec::<[Label; 16]>::from_slice(&[Body::ENTRY]);
    let mut reached = SmallVec::<[Label; 16]>::new();
    while early.len() < MAX_BLOCKS
        && let Some(label) = waiting.pop()
    {
        // Only the edges of a jump or a branch can be pointed at a new block.
        let is_direct =
            body.jumps_to(label).is_some() || body.ends_in_branch(label) || body.blocks[label].successors.is_empty();
        if !is_direct || body.insts_of(label).iter().any(&needs_frame) || is_exit(body, label) {
            continue;
        }
        sink_copies(body, label, saved, &predecessors);
        if is_bare(body, label) {
            early.push(label);
            for edge in &body.blocks[label].successors {
                reached.push(edge.to);
                if reached.iter().filter(|&&to| to == edge.to).count() == predecessors[edge.to] as usize {
                    waiting.insert(0, edge.to);
                }
            }
        }
    }
    let leaving = |body: &Body, early: &[Label]| -> SmallVec<[(Label, usize, Label); 8]> {
        let edges = early.iter().flat_map(|&from| {
            body.blocks[from].successors.iter().enumerate().map(move |(at, edge)| (from, at, edge.to))
        });
        edges.filter(|(.., to)| !early.contains(to)).collect()
    };
    let has_one_way_on = |early: &[Label]| {
        let mut onward = leaving(body, early).into_iter().map(|(.., to)| to).filter(|&to| !is_exit(body, to));
        onward.next().is_some_and(|first| onward.all(|to| to == first))
    };
    while !early.is_empty() && !has_one_way_on(&early) {
        early.pop();
    }
    let edges = leaving(body, &early);
    let flow = |body: &Body, from: Label, at: usize| {
        body.blocks[from].frequency * body.blocks[from].successors[at].probability
    };
    let framed: f32 =
        edges.iter().filter(|edge| !is_exit(body, edge.2)).map(|&(from, at, _)| flow(body, from, at)).sum();
    let passes_flags = edges.iter().any(|&(.., to)| body.blocks[to].live_in.contains(Reg::FLAGS) && !is_exit(body, to));
    if early.is_empty() || passes_flags || framed > 1.0 - MIN_SPARED {
        return;
    }
    early.iter().for_each(|&label| body.blocks[label].has_frame = false);
    let mut made = SmallVec::<[(Label, Label); 4]>::new();
    for (from, at, to) in edges {
        let new = made.iter().find(|(old, _)| *old == to).map(|&(_, new)| new).unwrap_or_else(|| {
            let start = body.insts.len() as u32;
            let old = body.blocks[to].clone();
            let mut block = MachineBlock { start, rank: old.rank, live_in: old.live_in, ..MachineBlock::default() };
            if is_exit(body, to) {
                body.insts.extend_from_within(old.range());
            } else {
                body.insts.push(Inst::new(row::JUMP, body.insts[old.start as usize].source));
                block.has_frame = true;
                block.opens_frame = true;
                block.successors.push(Successor { to, probability: 1.0 });
            }
            block.end = body.insts.len() as u32;
            let new = body.blocks.push(block);
            made.push((to, new));
            new
        });
        body.blocks[new].frequency += flow(body, from, at);
        body.blocks[from].successors[at].to = new;
    }
    body.blocks[Body::ENTRY].opens_frame = false;
}

/// Moves each copy into a `saved` register on to the one successor that needs it, if nothing else leads there.
fn sink_copies(body: &mut Body, label: Label, saved: RegSet, predecessors: &Arena<Label, u32>) {
    let mut later = Effects::default();
    for at in body.blocks[label].range().rev() {
        let inst = body.insts[at];
        let effects = body.effects(&inst);
        let successors = body.blocks[label].successors.iter().map(|edge| edge.to);
        let mut needing = successors.filter(|&to| body.blocks[to].live_in.contains(inst.regs[0]));
        let is_movable = inst.row == row::COPY && saved.contains(inst.regs[0]) && effects.commutes_with(later);
        match (needing.next(), needing.next()) {
            (Some(to), None) if is_movable && predecessors[to] == 1 && body.blocks[to].symbol.is_none() => {
                body.delete(at);
                body.insert(to, [(body.blocks[to].start as usize, inst)]);
                body.blocks[to].live_in = effects.live_before(body.blocks[to].live_in);
            }
            _ => later = later.with(effects),
        }
    }
}

/// Every path must build the frame once, before the blocks that run in it.
pub(crate) fn check(body: &Body) -> Result<()> {
    let expects_frame = |label: Label| body.blocks[label].has_frame && !body.blocks[label].opens_frame;
    let agrees = |block: &MachineBlock| block.successors.iter().all(|edge| expects_frame(edge.to) == block.has_frame);
    if expects_frame(Body::ENTRY) || !body.order.iter().all(|&label| agrees(&body.blocks[label])) {
        return Err(Error::internal("a path builds the frame twice, or not at all"));
    }
    Ok(())
}
