//! Removes the jumps that allocation and the other clean-up passes leave.

use smallvec::SmallVec;

use super::{Body, Label, MachineBlock, row};
use crate::ir::Arena;

/// Leads edges past the blocks that hold nothing but a jump, and makes a jump of a branch whose edges then meet.
pub(crate) fn thread(body: &mut Body) {
    let mut forward: Arena<Label, Label> = body.blocks.keys().collect();
    // Later blocks first, so that a row of empty blocks is passed in one step.
    for label in body.blocks.keys().rev() {
        if let [first, second] = body.blocks[label].successors[..]
            && forward[first.to] == forward[second.to]
            && body.ends_in_branch(label)
        {
            body.end_with_jump(label, body.blocks[label].last(), first.to);
        }
        let block = &body.blocks[label];
        if let [edge] = block.successors[..]
            && block.is_entered_by_edges_alone(label)
            && body.insts_of(label).iter().all(|inst| inst.row <= row::JUMP)
        {
            forward[label] = forward[edge.to];
        }
    }
    body.blocks.items.iter_mut().flat_map(|block| &mut block.successors).for_each(|edge| edge.to = forward[edge.to]);
    // Nothing leads to a skipped block now, so its own edge must not count.
    let mut is_target = Arena::filled(body.blocks.len(), false);
    forward.items.iter().for_each(|&to| is_target[to] = true);
    is_target.keys().filter(|&label| !is_target[label]).for_each(|label| body.blocks[label].successors.clear());
}

/// Appends each block whose one way in is a jump to the block that jumps, so that passes see their instructions side
/// by side. Drops deleted instructions and unreachable blocks, and numbers the rest in reverse post-order.
pub(crate) fn straighten(body: &mut Body) {
    let cfg = body.cfg();
    let is_appended = |label: Label| {
        matches!(cfg.incoming(label), &[(from, _)] if body.jumps_to(from).is_some())
            && body.blocks[label].is_entered_by_edges_alone(label)
    };
    let mut insts = Vec::with_capacity(body.insts.len());
    let mut blocks: Arena<Label, MachineBlock> = Arena::default();
    let mut renamed = Arena::filled(body.blocks.len(), Body::ENTRY);
    for &first in cfg.order.iter().filter(|&&label| !is_appended(label)) {
        let start = insts.len() as u32;
        let mut last = first;
        loop {
            insts.extend(body.work_of(last).map(|(_, inst)| *inst));
            match body.jumps_to(last) {
                Some(next) if is_appended(next) => last = next,
                Some(_) => break insts.push(*body.terminator(last)),
                None => break,
            }
        }
        renamed[first] = blocks.push(MachineBlock {
            start,
            end: insts.len() as u32,
            successors: body.blocks[last].successors.clone(),
            params: SmallVec::new(),
            args: SmallVec::new(),
            pad: body.blocks[last].pad,
            rank: blocks.len() as u32,
            ..body.blocks[first]
        });
    }
    blocks.items.iter_mut().flat_map(|block| &mut block.successors).for_each(|edge| edge.to = renamed[edge.to]);
    body.insts = insts;
    body.blocks = blocks;
}
