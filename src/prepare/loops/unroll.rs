//! Unrolls counted loops in full.
//!
//! The number of trips is found by running the loop on what is constant. So many trips are then peeled off, which is
//! right whatever the count, and folding constants finds that the loop behind them is never reached.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::hints::has_hint;
use crate::Context;
use crate::analysis::Nest;
use crate::ir::{Arena, Attributes, Block, Function, Inst, Op, Value, eval};
use crate::prepare::copy::{Copier, can_copy};
use crate::prepare::{edge_taken, has_plain_edges};
use crate::target::Unroll;

/// The most instructions that are copied if unrolling was asked for, and if not.
const ASKED_SIZE: usize = 1 << 15;
const FREE_SIZE: usize = 400;
/// How many of them may be left once constants are folded, if it was not asked for.
const FREE_REMAINDER: usize = 120;
/// The same two for a loop that a C compiler would find short.
const SHORT_SIZE: usize = 1200;
const SHORT_REMAINDER: usize = 250;
/// A function may grow to this size, or else by a quarter.
const MAX_FUNCTION_SIZE: usize = 1 << 20;

/// Unrolls loops that do not hold one another. The caller folds constants, and may then call again.
pub(crate) fn unroll_loops(function: &mut Function, cx: &Context) -> bool {
    let Some(nest) = Nest::new(function) else { return false };
    let mut touched = Arena::filled(function.blocks.len(), false);
    let mut plans = Vec::new();
    let mut room = MAX_FUNCTION_SIZE.saturating_sub(function.insts.len()).max(function.insts.len() / 4);
    for header in nest.headers() {
        let blocks = nest.blocks(header);
        if blocks.iter().any(|&block| touched[block] || !can_copy(function, block))
            || !nest.cfg.incoming(header).iter().all(|&(from, _)| has_plain_edges(function, from))
        {
            continue;
        }
        let size: usize = blocks.iter().map(|&block| function.blocks[block].insts.len()).sum();
        let (allowed, most_left) = allowance(function, &nest, header, size, cx);
        if allowed > room {
            cx.note_spent("unrolling");
        }
        if let Some(trips) = count_trips(function, &nest, header, allowed.min(room) / size, most_left) {
            room -= trips * size;
            touched[header] = true;
            plans.push((header, trips));
        }
    }
    let mut copier = Copier::default();
    // An earlier loop's exits are this one's entries, so later loops go first; `headers` has that order.
    for &(header, trips) in &plans {
        let mut entries: Vec<(Block, usize)> = nest.entries(header).collect();
        let blocks = nest.blocks(header);
        for _ in 0..trips {
            let first = copier.copy(function, blocks);
            entries.drain(..).for_each(|(from, edge)| function.blocks[from].edges[edge].to = first);
            for copy in (first.0..).map(Block).take(blocks.len()) {
                let edges = function.successors(copy).enumerate().filter(|&(_, to)| to == header);
                entries.extend(edges.map(|(edge, _)| (copy, edge)));
            }
            entries.iter().for_each(|&(latch, _)| function.blocks[latch].loop_hints = None);
        }
    }
    if !plans.is_empty() {
        copier.finish(function);
    }
    !plans.is_empty()
}

/// The most instructions that may be copied for a loop of `size`, and how many of them may be left.
fn allowance(function: &Function, nest: &Nest, header: Block, size: usize, cx: &Context) -> (usize, Option<usize>) {
    let has = |name| nest.back_edges(header).any(|(latch, _)| has_hint(function, latch, name, cx));
    if has("unroll.disable") {
        return (0, None);
    }
    match cx.target.unrolling(cx.module, function, nest.blocks(header)) {
        Unroll::Always => (ASKED_SIZE, None),
        _ if has("unroll.full") || has("unroll.enable") => (ASKED_SIZE, None),
        Unroll::IfShort => (SHORT_SIZE, Some(SHORT_REMAINDER)),
        _ if has("unroll.count") || function.attributes.contains(Attributes::OPT_SIZE) => (0, None),
        Unroll::IfItPays => (FREE_SIZE, Some(FREE_REMAINDER)),
        Unroll::IfNoLarger => (FREE_SIZE, Some(size)),
    }
}

/// The most times that the header runs, if that is known and at most `limit`, and if no more than `most_left`
/// instructions of those trips are not constant.
fn count_trips(
    function: &Function,
    nest: &Nest,
    header: Block,
    limit: usize,
    most_left: Option<usize>,
) -> Option<usize> {
    let mut left = 0;
    let mut known = FxHashMap::<Value, u64>::default();
    let value_of =
        |known: &FxHashMap<Value, u64>, value| function.as_const(value).or_else(|| known.get(&value).copied());
    let mut edges: SmallVec<[_; 4]> = nest.entries(header).collect();
    for trip in 1..=limit {
        let agreed = |(index, &param): (usize, &Value)| {
            let mut args = edges.iter().map(|&(from, edge)| function.blocks[from].edges[edge].args[index]);
            let first = value_of(&known, args.next()?)?;
            args.all(|arg| value_of(&known, arg) == Some(first)).then_some((param, first))
        };
        // A parameter is known in this trip if all edges that start it pass the same known value.
        known = function.blocks[header].params.iter().enumerate().filter_map(agreed).collect();
        if known.is_empty() {
            return None;
        }
        let mut has_decided = false;
        for &block in nest.blocks(header) {
            for &value in &function.blocks[block].insts {
                let inst = &function[value];
                let args = inst.args.iter().map(|&arg| value_of(&known, arg)).collect::<Option<SmallVec<[u64; 3]>>>();
                let Some(args) = args.filter(|args| !args.is_empty()) else {
                    left += cost(inst);
                    if most_left.is_some_and(|most| left > most) {
                        return None;
                    }
                    continue;
                };
                if let Some(edge) = edge_taken(function, inst.op, args[0]) {
                    has_decided = true;
                    let leaves = !nest.contains(header, function.blocks[block].edges[edge].to);
                    if leaves && nest.is_on_every_trip(header, block) {
                        return Some(trip);
                    }
                } else if !inst.ty.is_float() {
                    known.extend(eval::fold_scalar(function, value, &args).map(|bits| (value, bits)));
                }
            }
        }
        // A trip that decides no branch is the sign of a limit that is not constant.
        if !has_decided && most_left.is_some() {
            return None;
        }
        edges = nest.back_edges(header).collect();
    }
    None
}

/// What an instruction adds to the code, in simple instructions.
fn cost(inst: &Inst) -> usize {
    match inst.op {
        Op::Jump => 0,
        op if op.call().is_some() => 2 + inst.args.len(),
        _ => 1,
    }
}
