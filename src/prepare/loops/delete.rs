//! Deletes a loop that has no effect and must end, if the values that it leaves can be computed without it.
//!
//! Only a trip count shows that it ends. `mustprogress` would not: once empty blocks have gone, an inner loop's hints may
//! stand on the latch of an endless loop round it.

use fxhash::FxHashMap;

use super::expand::Expander;
use super::{Change, Outdated};
use crate::Context;
use crate::analysis::{Forest, Loop, Stride};
use crate::ir::{Block, Function, Value};
use crate::prepare::{has_plain_edges, set_jump};

/// The most values that are computed in place of a loop.
const MAX_RESULTS: usize = 8;

pub(crate) fn delete_idle_loops(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let is_idle = |lp: &Loop| {
        let [exit] = lp.exits[..] else { return false };
        lp.is_innermost
            && !lp.has_stores
            && !lp.has_barriers
            && has_plain_edges(function, exit.0)
            && lp.trip_count(function, exit).is_some()
    };
    let idle: Vec<Loop> = forest.loops().filter(is_idle).collect();
    if idle.is_empty() {
        return Change::Nothing;
    }
    let results = results(function, forest, &idle);
    let mut outdated = Outdated::new(function);
    for lp in idle {
        if delete(function, lp, &results[&lp.header]) {
            outdated.note_rewrite(lp);
            cx.count("delete-loop");
        }
    }
    outdated.change
}

/// For each of these loops, its values that are used outside it, or one more than `MAX_RESULTS` of them.
fn results(function: &Function, forest: &Forest, loops: &[Loop]) -> FxHashMap<Block, Vec<Value>> {
    let mut results: FxHashMap<Block, Vec<Value>> = loops.iter().map(|lp| (lp.header, Vec::new())).collect();
    let mut note = |value: Value, user: Block| {
        if let Some(header) = forest.home(value).and_then(|home| forest.nest.loops.innermost(home))
            && !forest.nest.contains(header, user)
            && let Some(list) = results.get_mut(&header)
            && list.len() <= MAX_RESULTS
            && !list.contains(&value)
        {
            list.push(value);
        }
    };
    for (block, data) in function.blocks.iter() {
        data.insts.iter().flat_map(|&value| &function[value].args).for_each(|&arg| note(arg, block));
        for edge in &data.edges {
            for &arg in &edge.args {
                note(arg, block);
                note(arg, edge.to);
            }
        }
    }
    results
}

fn delete(function: &mut Function, lp: Loop, results: &[Value]) -> bool {
    let exit = lp.exits[0];
    let count = lp.trip_count(function, exit);
    let can_compute =
        |&value: &Value| lp.stride(function, value).is_some_and(|it| it == Stride::ZERO || count.is_some());
    if results.len() > MAX_RESULTS || !results.iter().all(can_compute) {
        return false;
    }
    let mut before = Expander::new(function, lp);
    let count = count.map(|count| before.count(count));
    // Whatever is used outside dominates the exit, and so was computed in the last trip.
    let last = |&value: &Value| match count {
        Some(count) => before.after(value, count),
        None => before.first(value),
    };
    let lasts: Vec<Value> = results.iter().map(last).collect();
    for (&value, last) in results.iter().zip(lasts) {
        function.replace(value, last);
    }
    set_jump(function, lp.preheader, function.blocks[exit.0].edges[exit.1].clone());
    true
}
