//! Passes that change the control-flow graph or types.

mod arguments;
mod branches;
mod copy;
mod dead;
mod edit;
mod flatten;
mod forbidden;
mod freeze;
mod hooks;
mod indirect;
mod inline;
pub(crate) mod legalize;
mod loops;
mod memcmp;
mod memory;
mod number;
mod queries;
mod shape;
mod sink;
mod slots;
mod ssa;
mod switch;
mod thread;

pub(crate) use branches::{selects_to_branches, split_conditions};
pub(crate) use dead::*;
pub(crate) use edit::*;
pub(crate) use forbidden::report_forbidden_calls;
pub(crate) use inline::whole_module;
pub(crate) use shape::shape;
pub(crate) use slots::{promote_slots, promote_slots_holding};
pub(crate) use ssa::{SsaUpdater, repair_ssa};
pub(crate) use switch::lower_switches;

use crate::ir::{Attributes, Cfg, Function};
use crate::{Context, Result};

/// Unrolling a loop can make those inside it countable, and threading a jump can decide the next.
const MAX_ROUNDS: usize = 6;

/// Removes constant branches, needless blocks and parameters, and dead code.
pub(crate) fn tidy(function: &mut Function) {
    remove_unreachable(function);
    fold_branches(function);
    let cfg = Cfg::new(function);
    remove_trivial_params(function, &cfg);
    remove_dead_code_in(function, &cfg);
    if skip_empty_blocks(function) {
        fold_branches(function);
    }
    merge_blocks(function);
}

fn optimizes(function: &Function, cx: &Context) -> bool {
    let is_asked = cx.options.optimize() && !function.attributes.contains(Attributes::OPT_NONE);
    (is_asked || cx.target.always_promotes_slots()) && !function.attributes.contains(Attributes::NAKED)
}

/// The first stage. A slot that can be promoted, or a loop that waits to be unrolled, is the sign of a function that no
/// optimizer has seen.
pub(crate) fn simplify(function: &mut Function, cx: &mut Context) -> Result<()> {
    remove_unreachable(function);
    hooks::add_after_inlining(function)?;
    indirect::funnel_indirect_jumps(function);
    settle_queries(function, cx);
    if optimizes(function, cx) {
        if promote_slots(function, cx.target.big_endian()) || loops::asks_to_unroll(function, cx) {
            improve(function, cx);
        }
        memcmp::expand_comparisons(function, cx);
    }
    freeze::remove_freezes(function);
    Ok(())
}

/// Gives each `is.constant` and `objectsize` its last answer, and says whether there was one. The code that an answer
/// rules out goes at any level, since it often calls a function that does not exist.
fn settle_queries(function: &mut Function, cx: &Context) -> bool {
    if !queries::has_queries(function) {
        return false;
    }
    remove_unreachable(function);
    let promote_and_improve = |function: &mut Function| {
        promote_slots(function, cx.target.big_endian());
        improve(function, cx);
    };
    let is_optimized = optimizes(function, cx) && !function.calls_returns_twice();
    if is_optimized {
        promote_and_improve(function);
    }
    queries::answer_queries(function, cx.module, true);
    tidy(function);
    if is_optimized {
        // A question about a slot kept it in memory.
        promote_and_improve(function);
    } else if !function.calls_returns_twice() {
        number::number_values(function, cx);
        tidy(function);
    }
    true
}

/// What an optimizer would have done to a function whose slots are promoted.
fn improve(function: &mut Function, cx: &Context) {
    if function.calls_returns_twice() {
        return;
    }
    tidy(function);
    for _ in 0..MAX_ROUNDS {
        number::number_values(function, cx);
        tidy(function);
        let answered = queries::answer_queries(function, cx.module, false);
        if !answered && !thread::thread_jumps(function) && !loops::unroll_loops(function, cx) {
            break;
        }
        tidy(function);
    }
    // Unrolling may have made the indices into an array constant.
    let mut changed = promote_slots(function, cx.target.big_endian());
    if cx.target.moves_code() && flatten::flatten_branches(function, cx) {
        tidy(function);
    }
    changed |= cx.target.reshapes_loops() && loops::rotate_loops(function);
    if changed {
        tidy(function);
        number::number_values(function, cx);
        tidy(function);
    }
    if cx.target.moves_code() {
        loops::hoist_invariants(function, cx, |_| true);
    }
}
