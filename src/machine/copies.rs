//! Removes and moves the copies that allocation leaves. Each decision there was right for one value alone.

use smallvec::SmallVec;

use super::{Backend, Body, Inst, Label, Liveness, Place, Reg, RegSet, Role, Traits, row};

/// The most instructions that are moved from an edge into the block before it.
const MAX_HOISTED: usize = 3;
/// How many facts about registers are remembered.
const MAX_FACTS: usize = 8;

/// Whether `later`, a copy, a reload or a constant, would only repeat what the instruction `fact` left.
fn follows_from(fact: &Inst, later: &Inst) -> bool {
    let same_slot = fact.address == later.address && fact.number >= later.number;
    match (fact.row, later.row) {
        (row::COPY, row::COPY) => {
            same_slot && (fact.regs == later.regs || [fact.regs[1], fact.regs[0]] == later.regs[..2])
        }
        (row::SPILL, row::RELOAD) => same_slot && fact.regs[1] == later.regs[0],
        (row::RELOAD, row::SPILL) => same_slot && fact.regs[0] == later.regs[1],
        _ => later.made_for(fact.source) == *fact,
    }
}

/// Drops moves whose destination already holds the value, and reads the source of a copy while it lasts.
pub(crate) fn forward(body: &mut Body, backend: &dyn Backend) {
    let predecessors = body.predecessor_counts();
    // Instructions whose effect still holds, with the registers that it rests on.
    let mut facts = SmallVec::<[(usize, RegSet); MAX_FACTS + 1]>::new();
    let mut previous: Option<Label> = None;
    for label in body.blocks.keys() {
        let continues =
            previous.is_some_and(|previous| body.blocks[previous].successors.iter().any(|edge| edge.to == label));
        if !continues || predecessors[label] != 1 {
            facts.clear();
        }
        if predecessors[label] == 0 && label != Body::ENTRY {
            continue;
        }
        previous = Some(label);
        for at in body.blocks[label].range() {
            let mut inst = body.insts[at];
            let effects = body.effects(&inst);
            let is_move = matches!(inst.row, row::COPY | row::SPILL | row::RELOAD);
            let is_fact = is_move
                || effects.reads.is_empty()
                    && effects.writes.0.count_ones() == 1
                    && backend.can_remake(&inst, body.row(&inst));
            if is_fact && facts.iter().any(|&(fact, _)| follows_from(&body.insts[fact], &inst)) {
                body.insts[at] = Inst::new(row::NOTHING, inst.source);
                continue;
            }
            for &(fact, regs) in &facts {
                if !regs.within(effects.reads).is_empty() && body.insts[fact].row == row::COPY && !is_move {
                    read_source(body, &body.insts[fact], &mut inst);
                }
            }
            body.insts[at] = inst;
            let is_overwritten = |fact: &Inst| inst.row == row::SPILL && fact.address == inst.address;
            facts.retain(|&mut (fact, regs)| {
                regs.within(effects.writes).is_empty() && !is_overwritten(&body.insts[fact])
            });
            if is_fact {
                facts.drain(..facts.len().saturating_sub(MAX_FACTS - 1));
                facts.push((at, effects.touched()));
            }
        }
    }
}

fn read_source(body: &Body, copy: &Inst, inst: &mut Inst) {
    let (row, [to, from, ..]) = (body.row(inst), copy.regs);
    let has_early_result = row.operands.iter().any(|spec| spec.role == Role::Early) || row.steps.len() != 1;
    if has_early_result {
        return;
    }
    for (index, spec) in row.operands.iter().enumerate() {
        let is_tied = row.operands.iter().any(|result| result.place == Place::Tied(index as u8));
        let is_free = spec.role == Role::Use && spec.place == Place::Free && !is_tied;
        if is_free && inst.regs[index] == to && i64::from(spec.bits) <= 8 * copy.number {
            inst.regs[index] = from;
        }
    }
    for reg in
        [&mut inst.address.base, &mut inst.address.index].into_iter().filter(|reg| **reg == to && copy.number == 8)
    {
        *reg = from;
    }
}

/// Whether an instruction does nothing but write its results.
pub(crate) fn is_removable(body: &Body, inst: &Inst) -> bool {
    let row = body.row(inst);
    matches!(inst.row, row::COPY | row::RELOAD)
        || row.result().is_some()
            && !row.is(Traits::EFFECT | Traits::CUSTOM)
            && row.steps.len() == 1
            && !inst.accesses_memory(row)
}

/// Takes the few moves of an edge before its branch, where the other path does not mind. The edge then needs no jump.
pub(crate) fn hoist(body: &mut Body, liveness: &mut Liveness, backend: &dyn Backend) {
    let predecessors = body.predecessor_counts();
    for label in body.blocks.keys().filter(|&label| predecessors[label] > 0 || label == Body::ENTRY) {
        let branch = body.insts[body.blocks[label].end as usize - 1];
        let (true, &[first, second]) = (body.row(&branch).is(Traits::BRANCH), &body.blocks[label].successors[..])
        else {
            continue;
        };
        let edges = if first.probability >= second.probability {
            [(first, second), (second, first)]
        } else {
            [(second, first), (first, second)]
        };
        for (edge, other) in edges {
            let (jump, moves) = body.insts_of(edge.to).split_last().expect("a block has a last instruction");
            let moves: SmallVec<[Inst; MAX_HOISTED]> =
                moves.iter().filter(|inst| inst.row != row::NOTHING).take(MAX_HOISTED + 1).copied().collect();
            let in_the_way =
                liveness.live_in[other.to].with(body.effects(&branch).touched()).with(RegSet::of(&[Reg::FLAGS]));
            let can_move = |inst: &Inst| {
                let effects = body.effects(inst);
                let is_constant = effects.reads.is_empty()
                    && !inst.accesses_memory(body.row(inst))
                    && backend.can_remake(inst, body.row(inst));
                (inst.row == row::COPY || is_constant) && effects.writes.within(in_the_way).is_empty()
            };
            // A jump is reckoned at two moves. Where little runs, only size counts.
            let waste =
                body.blocks[label].frequency * (other.probability * moves.len() as f32 - 2.0 * edge.probability);
            if jump.row == row::JUMP
                && predecessors[edge.to] == 1
                && (1..=MAX_HOISTED).contains(&moves.len())
                && waste < 0.5
                && moves.iter().all(can_move)
            {
                body.insert(label, body.blocks[label].range().len() - 1, &moves);
                let block = &mut body.blocks[edge.to];
                block.start = block.end - 1;
                liveness.live_in[edge.to] = liveness.live_out(body, edge.to);
                break;
            }
        }
    }
}

/// Moves each copy into one of `into` from a block to its one successor that needs it, if nothing else leads there.
pub(crate) fn sink(
    body: &mut Body,
    label: Label,
    into: RegSet,
    predecessors: &crate::ir::Arena<Label, u32>,
    liveness: &mut Liveness,
) {
    let mut later = super::Effects::default();
    for at in body.blocks[label].range().rev() {
        let (inst, effects) = (body.insts[at], body.effects(&body.insts[at]));
        let successors = body.blocks[label].successors.iter().map(|edge| edge.to);
        let mut needing = successors.filter(|&to| liveness.live_in[to].contains(inst.regs[0]));
        let is_movable = inst.row == row::COPY && into.contains(inst.regs[0]) && effects.commutes_with(later);
        match (needing.next(), needing.next()) {
            (Some(to), None) if is_movable && predecessors[to] == 1 && body.blocks[to].symbol.is_none() => {
                body.insts[at] = Inst::new(row::NOTHING, inst.source);
                body.insert(to, 0, &[inst]);
                liveness.live_in[to] = effects.live_before(liveness.live_in[to]);
            }
            _ => {
                later =
                    super::Effects { reads: later.reads.with(effects.reads), writes: later.writes.with(effects.writes) }
            }
        }
    }
}
