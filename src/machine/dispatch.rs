//! Copies an interpreter's indirect jump into each of its handlers, so that the CPU predicts each copy by itself.

use super::{Body, Inst, Label, MachineBlock, Traits, row};

const MAX_COPIED_INSTS: usize = 16;
/// The most edges that copying one jump may make.
const MAX_COPIED_EDGES: usize = 100_000;

/// Replaces the jump that ends `source` by a copy of the block that it leads to.
fn absorb_successor(body: &mut Body, source: Label) {
    let own = body.blocks[source].range();
    let target = body.blocks[source].successors[0].to;
    let start = body.insts.len() as u32;
    body.insts.extend_from_within(own.start..own.end - 1);
    body.insts.extend_from_within(body.blocks[target].range());
    let successors = body.blocks[target].successors.clone();
    let frequency = body.blocks[source].frequency;
    body.blocks[target].frequency = (body.blocks[target].frequency - frequency).max(0.0);
    let block = &mut body.blocks[source];
    block.start = start;
    block.end = body.insts.len() as u32;
    block.successors = successors;
}

/// Copies each short block that ends in the row `jump` into the blocks that jump to it.
pub(crate) fn run(body: &mut Body, jump: u16) {
    let ends_in = |body: &Body, label, row| body.terminator(label).row == row;
    if !body.blocks.keys().any(|label| ends_in(body, label, jump)) {
        return;
    }
    let mut edges = 0;
    let is_dispatch = |body: &Body, label| {
        let insts = body.insts_of(label).iter().filter(|inst| inst.row != row::NOTHING);
        ends_in(body, label, jump)
            && !body.blocks[label].opens_frame
            && insts.clone().count() <= MAX_COPIED_INSTS
            && insts.clone().all(|inst| inst.extra == Inst::NO_EXTRA)
    };
    // The second sweep serves the blocks that lead to a source of the first.
    let first_copy = Label(body.blocks.len() as u32);
    for _ in 0..2 {
        for source in body.reachable() {
            let last = *body.terminator(source);
            let is_branch = body.row(&last).is(Traits::BRANCH);
            let may_copy = |to: Label| (is_branch && to < first_copy || last.row == row::JUMP) && is_dispatch(body, to);
            let likeliest = body.blocks[source]
                .successors
                .iter()
                .enumerate()
                .max_by(|a, b| a.1.probability.total_cmp(&b.1.probability));
            let Some((at, &edge)) = likeliest.filter(|(_, edge)| may_copy(edge.to)) else {
                continue;
            };
            let target = &body.blocks[edge.to];
            let frequency = body.blocks[source].frequency * edge.probability;
            // An edge that is much rarer than the average handler shares the jump.
            if edges > MAX_COPIED_EDGES || frequency * 8.0 * (target.successors.len() as f32) < target.frequency {
                continue;
            }
            edges += target.successors.len();
            if is_branch {
                let copy = MachineBlock { frequency, rank: body.blocks[source].rank, ..target.continued() };
                let start = body.insts.len() as u32;
                body.insts.extend_from_within(target.range());
                body.blocks[source].successors[at].to =
                    body.blocks.push(MachineBlock { start, end: body.insts.len() as u32, ..copy });
            } else {
                absorb_successor(body, source);
            }
        }
    }
}
