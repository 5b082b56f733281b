//! Scalar promotion: keeps a location that a loop loads and stores in a value.
//!
//! The location is loaded once before the loop, and each load in the loop takes what was stored last. The stores move
//! to the exits only if nothing in the loop could miss them, and if that makes no path write which did not: the memory
//! might be read-only there, or another thread's. Otherwise they stay, where they at least hold nothing up.

use super::expand::Expander;
use super::memory::{accessed_type, accesses_before, speculative, tags_across_trips};
use super::peel::{self, Certainty, Position};
use super::{Change, Outdated};
use crate::Context;
use crate::analysis::{Aliasing, Effect, Forest, Location, Loop, Tags, Verdicts, is_plain_store};
use crate::ir::{Attributes, Block, Edge, Function, Op, Origin, Type, Value, sort_by_key};
use crate::prepare::copy::Copier;
use crate::prepare::{has_plain_edges, insert_last, repair_ssa, split_edge};

/// The most locations of one loop that are looked at, and that are promoted.
const MAX_CANDIDATES: usize = 16;
const MAX_PROMOTED: usize = 8;
/// A loop with more accesses and calls is left alone.
const MAX_EFFECTS: usize = 512;
/// The most ways out that each get a copy of the store.
const MAX_WAYS_OUT: usize = 4;

/// The accesses of a loop to one location, all with one type.
struct Candidate {
    location: Location,
    ty: Type,
    accesses: Vec<(Value, Position)>,
}

struct Plan {
    candidate: Candidate,
    /// Rare instructions that may write the location. It is loaded again after each.
    clobbers: Vec<(Value, Position)>,
    /// The place of the block up to which the loop's checks must run ahead for the first load to be safe.
    checks_up_to: Option<usize>,
    sinks_stores: bool,
}

pub(crate) fn promote_locations(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let loops: Vec<Loop> = forest.loops().filter(|&lp| may_have_candidates(function, lp)).collect();
    if loops.is_empty() {
        return Change::Nothing;
    }
    let mut outdated = Outdated::new(function);
    let mut copier = Copier::default();
    let mut definitions = Vec::new();
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let mut aliasing = Aliasing::new(cx.module, verdicts, function);
        for lp in loops {
            let plans = if outdated.contains(lp) { Vec::new() } else { plans(function, lp, &mut aliasing) };
            if plans.is_empty() {
                continue;
            }
            let preheader = match plans.iter().filter_map(|plan| plan.checks_up_to).max() {
                Some(last) => peel::run_ahead(function, &mut copier, lp, last, false),
                None => lp.preheader,
            };
            let exits = if plans.iter().any(|plan| plan.sinks_stores) { split_exits(function, lp) } else { Vec::new() };
            for plan in &plans {
                promote(function, lp, plan, preheader, &exits, &mut definitions);
                cx.count(if plan.sinks_stores { "promote-stores" } else { "promote-loads" });
            }
            outdated.note_rewrite(lp);
        }
    });
    if outdated.change != Change::Nothing {
        // Every block can still be reached, so this leaves their numbers as they are.
        copier.finish(function);
        repair_ssa(function, &mut definitions);
    }
    outdated.change
}

fn may_have_candidates(function: &Function, lp: Loop) -> bool {
    // Calls that are not rare leave only what they cannot reach, and that is in values already.
    if lp.has_calls || lp.has_barriers && function.attributes.contains(Attributes::GC) {
        return false;
    }
    let is_fixed = |value: Value| {
        let inst = &function[value];
        (is_plain_store(inst.op) || lp.has_barriers && matches!(inst.op, Op::Load(_)))
            && lp.is_invariant(function, inst.args[0])
    };
    (lp.has_stores || lp.has_barriers) && lp.instructions(function).any(is_fixed)
}

fn plans(function: &Function, lp: Loop, aliasing: &mut Aliasing) -> Vec<Plan> {
    let mut effects: Vec<(Value, Position, Effect)> = Vec::new();
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut may_stop = lp.has_barriers;
    peel::walk(function, lp, |value, position| {
        may_stop |= function[value].op.may_trap();
        let Some(effect) = aliasing.effect(function, value) else { return };
        effects.push((value, position, effect));
        let Some(mut location) = aliasing.plain_location(function, value) else { return };
        let Some(access) = function[value].op.access().filter(|access| access.flags.is_empty()) else { return };
        location.tags = tags_across_trips(access);
        let ty = accessed_type(function, value);
        if let Some(known) = candidates.iter_mut().find(|it| it.location.address == location.address && it.ty == ty) {
            known.location.tags = Tags::of(known.location.tags.restrict(access));
            known.accesses.push((value, position));
        } else if candidates.len() < MAX_CANDIDATES && lp.is_invariant(function, function[value].args[0]) {
            candidates.push(Candidate { location, ty, accesses: vec![(value, position)] });
        }
    });
    if effects.len() > MAX_EFFECTS {
        return Vec::new();
    }
    let plans = candidates.into_iter().filter_map(|it| plan(function, lp, aliasing, it, &effects, may_stop));
    plans.take(MAX_PROMOTED).collect()
}

/// `may_stop` says that the loop may be left otherwise than by an exit, and that someone may then look at the memory.
fn plan(
    function: &Function,
    lp: Loop,
    aliasing: &mut Aliasing,
    candidate: Candidate,
    effects: &[(Value, Position, Effect)],
    may_stop: bool,
) -> Option<Plan> {
    let Candidate { location, accesses, .. } = &candidate;
    let is_always_readable = location.is_dereferenceable(function, aliasing.module);
    let mut clobbers = Vec::new();
    let mut is_observed = may_stop && !location.is_private();
    // Both lists are in the loop's order.
    let mut own = accesses.iter().peekable();
    for &(value, position, effect) in effects {
        if own.next_if(|access| access.0 == value).is_some() || !aliasing.conflict(&effect, &Effect::Write(*location)) {
            continue;
        }
        is_observed = true;
        if aliasing.write(function, value).is_some() {
            // A call might free any other memory.
            let can_reload = is_always_readable && matches!(function[value].op, Op::Call(_) | Op::Store(_));
            if !can_reload || !lp.is_rare(position.block) {
                return None;
            }
            clobbers.push((value, position));
        }
    }
    let is_store = |value: Value| is_plain_store(function[value].op);
    let stores = || accesses.iter().filter(|&&(value, _)| is_store(value));
    if stores().next().is_none() && clobbers.is_empty() {
        return None;
    }
    let earlier = accesses_before(function, lp, location);
    let surest = accesses.iter().map(|access| access.1).min_by_key(|position| position.certainty)?;
    let checks_up_to = match surest.certainty {
        Certainty::Always => None,
        _ if is_always_readable || !earlier.is_empty() => None,
        Certainty::AfterChecks if lp.may_grow && peel::can_run_ahead(function, lp, surest.index) => Some(surest.index),
        _ => return None,
    };
    let dominators = &lp.forest.nest.dominators;
    let has_stored = |&(exit, _): &(Block, usize)| stores().any(|store| dominators.dominates(store.1.block, exit));
    let sinks_stores = !is_observed
        && stores().any(|store| !lp.is_rare(store.1.block))
        && has_few_ways_out(function, lp)
        && lp.exits.iter().all(|&(block, _)| has_plain_edges(function, block))
        && (location.is_private() && is_always_readable
            || earlier.iter().any(|&value| is_store(value))
            || lp.exits.iter().all(has_stored));
    let saves_loads = accesses.iter().any(|&(value, position)| !is_store(value) && !lp.is_rare(position.block));
    (sinks_stores || saves_loads).then_some(Plan { candidate, clobbers, checks_up_to, sinks_stores })
}

/// Exits that lead to one block with the same arguments are one way out.
fn is_same_way(a: &Edge, b: &Edge) -> bool {
    a.to == b.to && a.args == b.args
}

fn has_few_ways_out(function: &Function, lp: Loop) -> bool {
    let most = if lp.may_grow { MAX_WAYS_OUT } else { 1 };
    let mut ways: Vec<&Edge> = Vec::new();
    lp.exits.iter().all(|&(block, index)| {
        let edge = &function.blocks[block].edges[index];
        if !ways.iter().any(|way| is_same_way(way, edge)) {
            ways.push(edge);
        }
        ways.len() <= most
    })
}

/// Gives each way out a block of its own.
fn split_exits(function: &mut Function, lp: Loop) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for &(from, index) in &lp.exits {
        let edge = &function.blocks[from].edges[index];
        match blocks.iter().find(|&&block| is_same_way(&function.blocks[block].edges[0], edge)) {
            Some(&block) => {
                let edge = &mut function.blocks[from].edges[index];
                edge.to = block;
                edge.args.clear();
            }
            None => blocks.push(split_edge(function, from, index)),
        }
    }
    blocks
}

/// The load before the loop stands for the location everywhere at first. `definitions` gets what each block leaves in
/// the location, and repairing SSA form then gives each use the value that reaches it.
fn promote(
    function: &mut Function,
    lp: Loop,
    plan: &Plan,
    preheader: Block,
    exits: &[Block],
    definitions: &mut Vec<(Value, Block, Value)>,
) {
    let Candidate { location, ty, accesses } = &plan.candidate;
    let model = function[accesses[0].0].clone();
    let own = |value: Value| function[value].op.access().expect("a candidate has only loads and stores");
    let access = match accesses.iter().find(|access| access.1.certainty == Certainty::Always) {
        Some(&(value, _)) => location.tags.restrict(own(value)),
        None => speculative(own(accesses[0].0)),
    };
    let address = Expander::in_block(function, lp, preheader).first(model.args[0]);
    let initial = function.make(Op::Load(access), *ty, &[address], model.origin);
    insert_last(function, preheader, initial);

    let mut sites: Vec<(Value, Position)> = accesses.iter().chain(&plan.clobbers).copied().collect();
    sort_by_key(&mut sites, |site| site.1.index);
    for group in sites.chunk_by(|a, b| a.1.index == b.1.index) {
        let block = group[0].1.block;
        let mut current = initial;
        let mut is_clobbered = false;
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let origin = function[value].origin;
            // The results of a call come directly after it.
            if is_clobbered && !matches!(function[value].op, Op::Result(_)) {
                current = function.append(block, Op::Load(speculative(access)), *ty, &[address], origin);
                is_clobbered = false;
            }
            if group.iter().any(|site| site.0 == value) {
                if plan.clobbers.iter().any(|clobber| clobber.0 == value) {
                    is_clobbered = true;
                } else if let [_, stored] = function[value].args[..] {
                    current = function.append(block, Op::Copy, *ty, &[stored], origin);
                    if plan.sinks_stores {
                        continue;
                    }
                } else {
                    function.replace(value, current);
                }
            }
            function.blocks[block].insts.push(value);
        }
        if current != initial {
            definitions.push((initial, block, current));
        }
    }
    if plan.sinks_stores {
        for &exit in exits {
            // It is not the input's store, so a debugger must not take that one to have happened in the loop.
            let origin = Origin { debug: function.location(model.origin.debug), ..model.origin };
            let store = function.make(Op::Store(access), Type::VOID, &[address, initial], origin);
            insert_last(function, exit, store);
        }
    }
}
