//! Spends the registers that are left free on constants that are made several times, and on values that were spilled.
//!
//! Nothing is ever spilled for this. What was a constant or a reload becomes a copy, for later passes to remove.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::contents::Constant;
use super::webs::Webs;
use super::{Backend, Body, Label, row};
use crate::Context;
use crate::ir::{Dominators, sort_by_key};

/// How far the readers of a constant are looked for.
const LOOKAHEAD: usize = 16;

/// An instruction that makes a constant.
#[derive(Clone, Copy)]
struct Site {
    at: usize,
    /// The cost that is saved if the constant is in another register.
    saving: usize,
}

/// If a register is free from the nearest common dominator of a constant's sites to each of them, the constant is made
/// there once. If none is, the sites are halved and each half is tried.
pub(crate) fn share_constants(body: &mut Body, backend: &dyn Backend, cx: &Context) {
    let mut webs = Webs::new(body, cx);
    let mut groups: BTreeMap<Constant, Vec<Site>> = BTreeMap::new();
    for at in webs.points() {
        let inst = &webs.body.insts[at];
        if let Some(constant) = Constant::made_by(inst, webs.body, backend) {
            let saving = usize::from(webs.body.row(inst).cost).saturating_sub(needs_copy(&webs, at).into());
            if saving > 0 {
                groups.entry(constant).or_default().push(Site { at, saving });
            }
        }
    }
    let mut groups: Vec<Vec<Site>> = groups.into_values().filter(|sites| gain(&webs, sites) > 0).collect();
    if groups.is_empty() {
        return;
    }
    groups.sort_by_cached_key(|sites| Reverse(gain(&webs, sites)));
    let dominators = Dominators::new(&webs.cfg);
    let mut added = Vec::new();
    let mut work: Vec<&[Site]> = groups.iter().rev().map(Vec::as_slice).collect();
    while let Some(sites) = work.pop() {
        if sites.is_empty() || gain(&webs, sites) == 0 {
            continue;
        }
        let points: Vec<usize> = sites.iter().map(|site| site.at).collect();
        let mut maker = webs.body.insts[points[0]];
        let Some(home) = common_dominator(&mut webs, &dominators, &points) else { break };
        // The sites are in reverse post-order, so if their dominator has any, it has the first.
        let start = if home == webs.block_at[points[0]] { points[0] } else { webs.body.blocks[home].last() };
        let is_safe = start == points[0] || backend.can_speculate(&maker, webs.body.row(&maker), cx);
        let Some(reg) = (if is_safe { webs.reserve(maker.regs[0], start, &points) } else { None }) else {
            let (first, second) = sites.split_at(sites.len() / 2);
            work.extend([second, first]);
            continue;
        };
        let bytes = (webs.body.row(&maker).operands[0].bits / 8).max(8) as u8;
        for at in points {
            let site = &mut webs.body.insts[at];
            *site = site.as_copy(site.regs[0], reg, bytes);
        }
        maker.regs[0] = reg;
        added.push((home, start, maker.made_for(webs.body.insts[start].source)));
    }
    drop(webs);
    sort_by_key(&mut added, |&(_, at, _)| at);
    for group in added.chunk_by(|a, b| a.0 == b.0) {
        body.insert(group[0].0, group.iter().map(|&(_, at, inst)| (at, inst)));
    }
}

/// `None` if the budget has run out on the way up.
fn common_dominator(webs: &mut Webs, dominators: &Dominators<Label>, points: &[usize]) -> Option<Label> {
    let mut block = webs.block_at[points[0]];
    for &point in points {
        while !dominators.dominates(block, webs.block_at[point]) {
            webs.spend(1)?;
            block = dominators.parent(block);
        }
    }
    Some(block)
}

/// What making the constant once would save.
fn gain(webs: &Webs, sites: &[Site]) -> usize {
    let first = sites[0].at;
    let last = sites[sites.len() - 1];
    let cost = usize::from(webs.body.row(&webs.body.insts[first]).cost);
    // With no call between, the last site can most likely take the register over, and so needs no copy after all.
    let takes_over = last.saving < cost
        && webs.block_at[last.at] == webs.block_at[first]
        && (1..=LOOKAHEAD).contains(&(last.at - first))
        && webs.body.insts[first..last.at].iter().all(|inst| webs.body.pinned(inst).writes.is_empty());
    (sites.iter().map(|site| site.saving).sum::<usize>() + usize::from(takes_over)).saturating_sub(cost)
}

/// False if the value that an instruction makes is only read nearby, by some that could read it from any register.
fn needs_copy(webs: &Webs, maker: usize) -> bool {
    let reg = webs.body.insts[maker].regs[0];
    for at in webs.rest_of_block(maker).skip(1).take(LOOKAHEAD) {
        let inst = &webs.body.insts[at];
        if webs.body.pinned(inst).reads.with(webs.body.tied(inst)).contains(reg) {
            return true;
        }
        if webs.effects(at).writes.contains(reg) || !webs.is_live_after(at, reg) {
            return false;
        }
    }
    true
}

/// Keeps a spilled value in a register after all. For a target on which only reloads read a spill slot.
pub(crate) fn promote_spills(body: &mut Body, cx: &Context) {
    let mut webs = Webs::new(body, cx);
    let mut slots: BTreeMap<i32, Vec<usize>> = BTreeMap::new();
    for at in webs.points() {
        let inst = &webs.body.insts[at];
        if matches!(inst.row, row::SPILL | row::RELOAD) {
            slots.entry(inst.address.offset).or_default().push(at);
        }
    }
    for accesses in slots.values() {
        // A reload is known to read the spill before it if that is in its block, or is the only one.
        let runs: Vec<_> = accesses.chunk_by(|_, &next| webs.body.insts[next].row == row::RELOAD).collect();
        let is_local = |run: &&[usize]| run.iter().all(|&at| webs.block_at[at] == webs.block_at[run[0]]);
        if webs.body.insts[accesses[0]].row == row::RELOAD || runs.len() > 1 && !runs.iter().all(is_local) {
            continue;
        }
        for run in runs.into_iter().filter(|run| run.len() > 1) {
            let Some(reg) = webs.reserve(webs.body.insts[run[0]].regs[1], run[0] + 1, &run[1..]) else { continue };
            for &at in run {
                let inst = &mut webs.body.insts[at];
                let (to, from) = if at == run[0] { (reg, inst.regs[1]) } else { (inst.regs[0], reg) };
                *inst = inst.as_copy(to, from, inst.number as u8);
            }
        }
    }
}
