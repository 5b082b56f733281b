//! Moves a packet pointer along with its bounds checks.
//!
//! A check of `p + 14` against the end takes a copy of `p`, only because `p` is read later. If all those readers can
//! take an offset, `p` itself is advanced and they reach back. The verifier counts from the start of the packet either
//! way. It forgets the checked range of a register that fails a check, so `p` must be dead on that edge.

use super::super::insn::ATOMIC;
use super::super::table::{code, row};
use crate::Context;
use crate::machine::webs::Webs;
use crate::machine::{Anchor, Body, Inst, Label, Reg, Traits, row as shared};

pub(super) fn advance(body: &mut Body, cx: &Context) -> bool {
    if body.blocks.keys().all(|label| check(body, label).is_none()) {
        return false;
    }
    let mut webs = Webs::new(body, cx);
    let mut changed = false;
    for label in webs.body.blocks.keys() {
        let Some((step, failure)) = check(webs.body, label) else { continue };
        let branch = webs.body.blocks[label].last();
        let copy = webs.body.insts[branch - 2];
        let [sum, pointer, ..] = copy.regs;
        if !webs.live[webs.body.blocks[failure].start as usize].contains(pointer)
            && let Some(changes) = reach_back(&mut webs, branch, pointer, step)
        {
            let insts = &mut webs.body.insts;
            changes.into_iter().for_each(|(at, inst)| insts[at] = inst);
            // The pointer advances, and the sum is a copy of it, which coalescing removes.
            insts[branch - 2] = insts[branch - 1];
            insts[branch - 2].regs[..2].fill(pointer);
            insts[branch - 1] = copy.as_copy(sum, pointer, 8);
            changed = true;
        }
    }
    changed
}

/// For a block that ends with `sum = pointer; sum += step; if sum > end`, the step and where it goes if that is so.
fn check(body: &Body, label: Label) -> Option<(i32, Label)> {
    let [.., copy, addition, test] = body.insts_of(label) else { return None };
    let [sum, pointer, ..] = copy.regs;
    let step = addition.number as i32;
    let is_above = [code::GT, code::GE, code::LT, code::LE].iter().position(|&code| code == test.code)? < 2;
    let is_check = [copy.row, addition.row, test.row] == [shared::COPY, row::ADD64_I, row::JUMP64]
        && addition.regs[0] == sum
        && step > 0
        && test.regs.contains(&sum)
        && !test.regs.contains(&pointer);
    is_check.then(|| (step, body.blocks[label].successors[usize::from(is_above != (test.regs[0] == sum))].to))
}

/// The new forms of the instructions that read a pointer after a branch, if it is `step` further on from there.
fn reach_back(webs: &mut Webs, branch: usize, pointer: Reg, step: i32) -> Option<Vec<(usize, Inst)>> {
    let mut changes = Vec::new();
    let mut is_accessed = false;
    let points = webs.flood(&[branch], |webs, at, work| {
        let inst = &webs.body.insts[at];
        if webs.effects(at).reads.contains(pointer) {
            // A copy must be followed by an addition, which then adds less.
            let place = if inst.row == shared::COPY { at + 1 } else { at };
            let mut changed = webs.body.insts[place];
            if changed.row == row::ADD64_I && changed.regs[0] == inst.regs[0] {
                // The same check again would be made on the pointer itself, whatever its failing edge needs.
                if changed.number == step.into() && webs.body.row(&webs.body.insts[place + 1]).is(Traits::BRANCH) {
                    return None;
                }
                changed.number = (changed.number as i32).checked_sub(step)?.into();
            } else if is_plain_access(webs.body, inst, pointer) {
                changed.address.offset = i16::try_from(inst.address.offset.checked_sub(step)?).ok()?.into();
                is_accessed = true;
            } else {
                return None;
            }
            changes.push((place, changed));
        }
        if !webs.effects(at).writes.contains(pointer) {
            work.extend(webs.later(at, pointer));
        }
        Some(())
    })?;
    // No path may come to those instructions with the pointer where it was, or come round to the check again.
    let has_advanced = |at: usize| webs.was_visited(at) && !webs.effects(at).writes.contains(pointer);
    let is_closed = points.iter().all(|&point| point == branch || webs.earlier(point).into_iter().all(has_advanced));
    (is_accessed && is_closed && !webs.was_visited(branch - 2)).then_some(changes)
}

/// Whether an instruction reads the pointer only as the base of a load or a store, whose offset is its own.
fn is_plain_access(body: &Body, inst: &Inst, pointer: Reg) -> bool {
    let row = body.row(inst);
    inst.address.base == pointer
        && inst.address.anchor == Anchor::None
        && inst.accesses_memory(row)
        && row.steps[0].code as u8 & 0xe0 != ATOMIC
        && row.inputs().all(|(index, _)| inst.regs[index] != pointer)
}
