//! Moves range checks out of counted loops.
//!
//! If an affine index passes its check in the first trip, and has room for as many strides as the loop can make, it
//! passes in every trip. That is tested before the loop, which then runs without the check. Should the test fail, a
//! cold copy of the loop runs with all its checks, and so fails at the same point and with the same effects.

use smallvec::SmallVec;

use super::Change;
use super::expand::Expander;
use super::peel;
use crate::Context;
use crate::analysis::{Comparison, Forest, Loop, Stride};
use crate::ir::{Block, Function, Op, Type, Value};
use crate::prepare::copy::Copier;

/// A loop is copied only if it has no more instructions than this for each check that it loses.
const SIZE_PER_CHECK: usize = 14;
const MAX_SIZE: usize = 64;
/// A loop that is known to be shorter does not make up for the test.
const LEAST_COUNT: u64 = 4;
/// Of the loop without checks, and the one with them.
const WEIGHTS: [u32; 2] = [2000, 1];

struct Check {
    block: Block,
    /// The number of the edge that is taken if it passes.
    passing: usize,
    /// Its left side is affine, and its right side invariant.
    test: Comparison,
    stride: Stride,
}

pub(crate) fn move_range_checks(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut copier = Copier::default();
    let mut changed = false;
    for lp in forest.loops() {
        if !lp.is_innermost || !lp.may_grow || lp.has_calls || lp.size > MAX_SIZE {
            continue;
        }
        let checks: SmallVec<[Check; 4]> = lp.blocks().iter().filter_map(|&block| check(function, lp, block)).collect();
        if lp.size > checks.len() * SIZE_PER_CHECK || !peel::can_duplicate(function, lp, lp.blocks()) {
            continue;
        }
        let Some(count) = lp.latch_count(function) else { continue };
        if count.constant(function).is_some_and(|count| count < LEAST_COUNT) {
            continue;
        }
        let mut before = Expander::new(function, lp);
        let count = before.count(count);
        let count = before.resize(count, Type::I64);
        let mut all_pass = before.function.constant(Type::I1, 1);
        for check in &checks {
            let passes = always_passes(&mut before, check, count);
            all_pass = before.binary(Op::And, passes, all_pass);
        }
        peel::version(function, &mut copier, lp, all_pass, WEIGHTS);
        for check in checks {
            peel::always_take(function, check.block, check.passing);
            cx.count("move-range-check");
        }
        changed = true;
    }
    if changed {
        copier.finish(function);
    }
    Change::Graph.only_if(changed)
}

/// The range check that ends a block. One that some trips pass by may be all that keeps the index in range.
fn check(function: &Function, lp: Loop, block: Block) -> Option<Check> {
    if block == lp.latch || !lp.runs_every_trip(block) || function[function.terminator(block)].op != Op::Branch {
        return None;
    }
    let passing = (0..2).find(|&edge| {
        lp.contains(function.blocks[block].edges[edge].to) && lp.forest.is_rare_edge(function, block, 1 - edge)
    })?;
    let test = Comparison::on_edge(function, block, passing).filter(|test| !matches!(test.op, Op::Eq | Op::Ne))?;
    let test = [test, test.swapped()].into_iter().find(|test| lp.is_invariant(function, test.right))?;
    Some(Check { block, passing, test, stride: lp.stride(function, test.left)? })
}

/// Whether a check passes in the first trip and in `count` more. Nothing here relies on the index not wrapping: the
/// values that pass are one interval, and the index is shown to stay inside.
fn always_passes(before: &mut Expander, check: &Check, count: Value) -> Value {
    let test = check.test;
    let first = before.first_bits(test.left);
    let limit = before.first_bits(test.right);
    let ty = before.ty(first);
    let passes_first = before.compare(test.op, first, limit);
    // A stride that is not a constant is read without a sign. If it was meant to go down, the cold loop runs.
    let goes_up = check.stride.constant().is_none_or(|stride| stride > 0);
    let (end, margin) = if goes_up == test.is_upper_bound() {
        (limit, u64::from(test.is_strict()))
    } else {
        let least = if test.is_signed() { 1 << (ty.bits() - 1) } else { 0u64 };
        (before.function.constant(ty, if goes_up { !least } else { least }), 0)
    };
    let distance = if goes_up { before.binary(Op::Sub, end, first) } else { before.binary(Op::Sub, first, end) };
    let room = before.binary_const(Op::Sub, distance, margin);
    let room = before.resize(room, Type::I64);
    let stays_inside = match check.stride {
        Stride::ZERO => return passes_first,
        Stride::Constant(stride) => {
            let strides = before.divide(room, stride.unsigned_abs());
            before.compare(Op::Ule, count, strides)
        }
        Stride::Invariant => {
            let stride = before.stride(test.left);
            let stride = before.resize(stride, Type::I64);
            let way = before.binary(Op::Mul, count, stride);
            let overflows = before.compare(Op::UMulO, count, stride);
            let is_exact = before.binary_const(Op::Xor, overflows, 1);
            let fits = before.compare(Op::Ule, way, room);
            before.binary(Op::And, fits, is_exact)
        }
    };
    before.binary(Op::And, passes_first, stays_inside)
}
