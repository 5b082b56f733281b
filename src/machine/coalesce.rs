//! Removes the copies that allocation leaves, by giving both sides one register.
//!
//! This takes several searches of the function for each copy, and so suits a target on which every instruction counts.

use super::contents::Constant;
use super::webs::Webs;
use super::{Backend, Body, Class, Effects, Inst, Label, Traits, row};
use crate::Context;
use crate::ir::{Function, Op};

/// How far after a copy the readers of its source are changed.
const MAX_READERS: usize = 16;
/// How far before a copy the maker of its source is looked for.
const MAX_SUNK: usize = 12;
/// How far back the same constant is looked for.
const MAX_REPEATED: usize = 32;

pub(crate) fn run(body: &mut Body, function: &Function, cx: &Context) {
    if !body.insts.iter().any(|inst| inst.row == row::COPY) {
        return;
    }
    let mut webs = Webs::new(body, cx);
    let points = webs.points();
    // Evictions come last, since each may take a register that another copy could have had for nothing.
    for may_evict in [false, true] {
        for &at in &points {
            if webs.body.insts[at].row == row::COPY {
                if may_evict {
                    hand_over(&mut webs, at);
                }
                let at = at + usize::from(commute(&mut webs, at));
                join(&mut webs, at, may_evict);
            }
        }
    }
    for &at in &points {
        let inst = webs.body.insts[at];
        if inst.row == row::COPY && !webs.is_live_after(at, inst.regs[1]) {
            sink_maker(webs.body, function, webs.block_at[at], at);
        }
    }
}

/// Where a copy is the last reader of its source, moves the web on either side to the other's register.
fn join(webs: &mut Webs, at: usize, may_evict: bool) {
    let claim = |webs: &mut Webs, side: usize, point: usize| {
        // A failed attempt may have evicted either side, so the registers are read afresh.
        let regs = webs.body.insts[at].regs;
        match may_evict {
            true => webs.evict_for(regs[side], point, regs[1 - side]),
            false => webs.relocate(regs[side], point, regs[1 - side].into()),
        }
    };
    if !webs.is_live_after(at, webs.body.insts[at].regs[1]) && !claim(webs, 1, at) {
        claim(webs, 0, at + 1);
    }
    let [to, from, ..] = webs.body.insts[at].regs;
    if to == from {
        webs.body.delete(at);
    }
}

/// Lets the last readers of a copy's source read its result instead, so that the source dies at the copy.
fn hand_over(webs: &mut Webs, at: usize) {
    let [to, from, ..] = webs.body.insts[at].regs;
    if to == from || !webs.is_live_after(at, from) {
        return;
    }
    for last in webs.rest_of_block(at).skip(1).take(MAX_READERS) {
        let inst = &webs.body.insts[last];
        let writes = webs.effects(last).writes;
        if webs.body.pinned(inst).reads.with(webs.body.tied(inst)).contains(from) || !webs.live[last].contains(to) {
            return;
        }
        if writes.contains(from) || !webs.is_live_after(last, from) {
            for reader in at + 1..=last {
                webs.body.rename_in(reader, false, from, to);
                webs.live[reader].remove(from);
            }
            return;
        }
        if writes.contains(to) {
            return;
        }
    }
}

/// Turns `a = b; a += c` into `c += b; a = c` where `b` lives on and `c` dies, so that the copy can be joined.
fn commute(webs: &mut Webs, at: usize) -> bool {
    let copy = webs.body.insts[at];
    let mut operation = webs.body.insts[at + 1];
    let [a, b, ..] = copy.regs;
    let c = operation.regs[2];
    let is_better = commutes(webs.body, &operation)
        && operation.regs[0] == a
        && a != b
        && a != c
        && webs.is_live_after(at + 1, b)
        && !webs.is_live_after(at + 1, c);
    if is_better {
        operation.regs[..3].copy_from_slice(&[c, c, b]);
        webs.body.insts[at..at + 2].copy_from_slice(&[operation, operation.as_copy(a, c, 8)]);
        webs.live[at + 1].remove(a);
    }
    is_better
}

/// Whether an instruction is `a op= b` on two integer registers, and could be `b op= a`.
fn commutes(body: &Body, inst: &Inst) -> bool {
    let row = body.row(inst);
    row.is(Traits::COMMUTES)
        && row.operands.len() == 3
        && inst.regs[2].class() == Class::Int
        && !body.tied(inst).is_empty()
}

/// Makes the source of a copy at the copy, in its result. The source dies there, but could not be renamed, since the
/// result's register is in use where it is made. This is what sets the arguments of a call in a good order.
fn sink_maker(body: &mut Body, function: &Function, label: Label, at: usize) {
    let [to, from, ..] = body.insts[at].regs;
    let mut between = Effects::default();
    let mut has_effect = false;
    for maker in (body.blocks[label].start as usize..at).rev().take(MAX_SUNK) {
        let inst = body.insts[maker];
        let effects = body.effects(&inst);
        if !effects.writes.contains(from) {
            between = between.with(effects);
            has_effect |= body.row(&inst).is(Traits::EFFECT);
            continue;
        }
        let is_plain_load = !body.has_dropped_barrier
            && !body.row(&inst).is(Traits::EFFECT)
            && matches!(function[inst.source].op, Op::Load(access) if access.is_simple());
        let can_sink = match inst.accesses_memory(body.row(&inst)) {
            true => !has_effect && (is_plain_load || inst.row == row::RELOAD),
            false => body.is_pure(&inst),
        };
        let is_free = effects.writes == from.into() && body.pinned(&inst) == Effects::default();
        if !can_sink || !is_free || between.reads.contains(from) {
            return;
        }
        if body.tied(&inst).is_empty() && !effects.reads.meets(between.writes) {
            body.insts[at] = inst;
            body.insts[at].regs[0] = to;
            body.delete(maker);
        } else if commutes(body, &inst) && inst.regs[2] == to && !between.touched().contains(to) {
            // `from += to; to = from` is `to += from`.
            body.insts[maker].regs[..3].copy_from_slice(&[to, to, from]);
            body.delete(at);
        }
        return;
    }
}

/// Makes a constant in the register that will want it again, as an argument say, so that the second does nothing.
pub(crate) fn repeated_constants(body: &mut Body, backend: &dyn Backend, cx: &Context) {
    let mut webs = Webs::new(body, cx);
    for at in webs.points() {
        let made_by = |inst: &Inst| Constant::made_by(inst, webs.body, backend);
        let Some(constant) = made_by(&webs.body.insts[at]) else { continue };
        let to = webs.body.insts[at].regs[0];
        let only_earlier = |&at: &usize| if let [only] = webs.earlier(at)[..] { Some(only) } else { None };
        let first = std::iter::successors(only_earlier(&at), only_earlier)
            .take(MAX_REPEATED)
            .take_while(|&earlier| !webs.effects(earlier).writes.contains(to))
            .find(|&earlier| made_by(&webs.body.insts[earlier]) == Some(constant));
        if let Some(first) = first {
            webs.relocate(webs.body.insts[first].regs[0], first + 1, to.into());
        }
    }
}
