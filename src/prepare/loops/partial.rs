//! Unrolls a counted loop by a factor, so that it tests and branches once in several trips.
//!
//! If the factor is not known to divide the number of trips, the unrolled loop makes as many as it can while leaving
//! at least one. The original loop then makes the rest. So only that has the exit, and needs no test before it.

use super::Change;
use super::expand::Expander;
use super::hints::{has_hint, hint};
use super::peel;
use crate::Context;
use crate::analysis::{Forest, Loop, TripCount};
use crate::ir::{Block, Edge, Function, Op, Type, Value};
use crate::prepare::copy::Copier;
use crate::prepare::insert_last;

/// The factor, unless the loop asks for another. One that is too large for this has little to gain from a smaller.
const FACTOR: usize = 4;
/// The most instructions that a loop may become if it has asked to be unrolled.
const MAX_ASKED_SIZE: usize = 1024;
/// A loop that is known or said to make fewer trips is left alone.
const LEAST_TRIPS: u64 = 16;

pub(crate) fn unroll_partly(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut copier = Copier::default();
    let mut changed = false;
    for lp in forest.loops().filter(|lp| lp.is_innermost) {
        let factor = factor(function, lp, cx);
        if factor < 2 || !peel::can_duplicate(function, lp, lp.blocks()) {
            continue;
        }
        let Some(count) = lp.latch_count(function) else { continue };
        let trips = count.constant(function).map(|count| count.saturating_add(1));
        let is_short = trips.is_some_and(|trips| trips < LEAST_TRIPS);
        if (is_short || !count.is_cheap(function)) && !is_asked(function, lp, cx) {
            continue;
        }
        if trips.is_some_and(|trips| trips.is_multiple_of(factor as u64)) {
            let (header, _) = repeat(function, &mut copier, lp, factor);
            function.blocks[lp.preheader].edges[0].to = header;
            cx.count("unroll-evenly");
        } else if count.variable.is_some() && !has_hint(function, lp.latch, "unroll.runtime.disable", cx) {
            unroll_with_remainder(function, &mut copier, lp, count, 1 << factor.ilog2());
            cx.count("unroll-with-remainder");
        } else {
            continue;
        }
        changed = true;
    }
    if changed {
        copier.finish(function);
    }
    Change::Graph.only_if(changed)
}

fn is_asked(function: &Function, lp: Loop, cx: &Context) -> bool {
    has_hint(function, lp.latch, "unroll.count", cx)
}

fn factor(function: &Function, lp: Loop, cx: &Context) -> usize {
    /// More would not fit the narrowest counter.
    const MAX_ASKED_FACTOR: i128 = 64;
    let factor = match hint(function, lp.latch, "unroll.count", cx) {
        Some(asked) => (asked.clamp(1, MAX_ASKED_FACTOR) as usize).min(MAX_ASKED_SIZE / lp.size),
        None if lp.header != lp.latch || !lp.may_grow || lp.has_calls || is_said_to_be_short(function, lp) => 1,
        None => {
            let work: usize = lp.instructions(function).map(|value| work(function, value)).sum();
            if work * FACTOR <= cx.target.unrolled_size() { FACTOR } else { 1 }
        }
    };
    let is_forbidden =
        || ["unroll.disable", "disable_nonforced"].iter().any(|name| has_hint(function, lp.latch, name, cx));
    if factor > 1 && is_forbidden() { 1 } else { factor }
}

fn is_said_to_be_short(function: &Function, lp: Loop) -> bool {
    let total: u64 = function.blocks[lp.latch].edges.iter().map(|edge| u64::from(edge.weight)).sum();
    let round = u64::from(lp.way_back(function).weight);
    round < (total - round) * LEAST_TRIPS
}

/// About how many machine instructions it takes. Beside a slow one, the loop's own branch costs nothing.
fn work(function: &Function, value: Value) -> usize {
    const SLOW: usize = 64;
    let inst = &function[value];
    match inst.op {
        Op::PtrAdd | Op::Trunc | Op::ZExt | Op::PtrToInt | Op::IntToPtr | Op::Branch => 0,
        Op::Shl if matches!(function.as_const(inst.args[1]), Some(1..=3)) => 0,
        Op::FDiv | Op::FRem | Op::Sqrt => SLOW,
        op if op.may_trap() || op.call().is_some() || inst.ty.lane_bits() > 64 => SLOW,
        op if op.access().is_some_and(|access| !access.is_simple()) => SLOW,
        _ if inst.ty.is_vector() => 2,
        _ => 1,
    }
}

/// Makes a loop of so many copies of this one, of which only the last tests. Gives its header and its latch.
fn repeat(function: &mut Function, copier: &mut Copier, lp: Loop, factor: usize) -> (Block, Block) {
    let header = copier.copy(function, lp.blocks());
    let mut latch = peel::copy_of(lp, header, lp.latch);
    for _ in 1..factor {
        let next = copier.copy(function, lp.blocks());
        function.blocks[latch].edges[lp.back_edge].to = next;
        function.blocks[latch].loop_hints = None;
        peel::always_take(function, latch, lp.back_edge);
        latch = peel::copy_of(lp, next, lp.latch);
    }
    function.blocks[latch].edges[lp.back_edge].to = header;
    function.blocks[latch].loop_hints = None;
    (header, latch)
}

fn unroll_with_remainder(function: &mut Function, copier: &mut Copier, lp: Loop, count: TripCount, factor: usize) {
    debug_assert!(factor.is_power_of_two());
    let variable = count.variable.expect("the caller has seen to a counter");
    let mut before = Expander::new(function, lp);
    let count = before.count(count);
    let unrolled_trips = before.binary_const(Op::And, count, (factor as u64).wrapping_neg());
    let limit = before.after(variable.current, unrolled_trips);
    let zero = before.function.constant(before.ty(count), 0);
    let is_long = before.compare(Op::Ne, unrolled_trips, zero);

    let (header, latch) = repeat(function, copier, lp, factor);
    let round = function.blocks[latch].edges[lp.back_edge].clone();
    let branch = function.terminator(latch);
    let goes_on = function.make(Op::Ne, Type::I1, &[round.args[variable.index], limit], function[branch].origin);
    insert_last(function, latch, goes_on);
    function[branch].args[0] = goes_on;
    let rest = Edge::new(lp.header, &round.args);
    function.blocks[latch].edges = [Edge { weight: 0, ..round }, rest].into();
    peel::enter_either(function, lp, is_long, [header, lp.header], [0, 0]);
    // The rest takes from one trip to `factor`, and the register allocator should know that it matters little.
    function.blocks[lp.latch].edges[lp.back_edge].weight = factor as u32 - 1;
    function.blocks[lp.latch].edges[1 - lp.back_edge].weight = 2;
}
