//! Passes that change the control-flow graph or the call graph.

mod arguments;
mod branches;
mod calls;
mod copy;
mod dead;
mod edit;
mod effects;
mod flatten;
mod forbidden;
pub(crate) mod frames;
mod freeze;
mod hooks;
mod indirect;
mod inline;
pub(crate) mod loops;
mod memcmp;
mod prune;
mod queries;
mod reductions;
mod references;
mod returns;
mod short_copies;
mod signatures;
mod slots;
mod ssa;
mod strings;
mod switch;
mod thread;
mod variables;

pub(crate) use arguments::simplify_arguments;
pub(crate) use branches::{branch_for_dear_selects, selects_to_branches, split_conditions};
pub(crate) use calls::simplify_calls;
pub(crate) use dead::*;
pub(crate) use edit::*;
pub(crate) use flatten::flatten_branches;
pub(crate) use forbidden::report_forbidden_calls;
pub(crate) use freeze::remove_freezes;
pub(crate) use hooks::{add_hooks_after_inlining, add_hooks_before_inlining};
pub(crate) use indirect::funnel_indirect_jumps;
pub(crate) use inline::{Simplifier, inline};
pub(crate) use memcmp::{expand_comparisons, expand_comparisons_bytewise};
pub(crate) use prune::{branch_for_small_switches, drop_assumptions};
pub(crate) use queries::{answer_queries, has_queries};
pub(crate) use reductions::find_reductions;
pub(crate) use returns::{mark_tail_calls, return_after_tail_calls};
pub(crate) use short_copies::expand_short_copies;
pub(crate) use signatures::trim_signatures;
pub(crate) use slots::{coalesce_slots, promote_slots, promote_slots_holding};
pub(crate) use ssa::{SsaUpdater, repair_ssa};
pub(crate) use strings::{fold_string_calls, library_name};
pub(crate) use switch::lower_switches;
pub(crate) use thread::thread_jumps;
pub(crate) use variables::find_constant_variables;

use crate::ir::{Attributes, Function, Module};
use crate::{Context, OptLevel, Options};

/// Removes constant branches, needless blocks and parameters, and dead code. Tells whether a block has gone.
pub(crate) fn tidy(function: &mut Function) -> bool {
    let blocks = function.blocks.len();
    function.blocks.keys().for_each(|block| _ = fold_branch(function, block));
    let cfg = reachable_graph(function);
    remove_trivial_params(function, &cfg);
    remove_dead_code_in(function, &cfg);
    if skip_empty_blocks_in(function, &cfg) {
        fold_branches(function);
    }
    merge_blocks(function);
    function.blocks.len() < blocks
}

/// The part of [`tidy`] that the combiner does not do. Tells whether a block has gone.
pub(crate) fn join_blocks(function: &mut Function) -> bool {
    let blocks = function.blocks.len();
    remove_unreachable(function);
    if skip_empty_blocks(function) {
        fold_branches(function);
    }
    merge_blocks(function);
    function.blocks.len() < blocks
}

/// Gives every function that may be optimized the attributes that the level stands for. Passes look only at those.
pub(crate) fn apply_size_level(module: &mut Module, options: &Options) {
    let attributes = match options.level {
        OptLevel::Size => Attributes::OPT_SIZE,
        OptLevel::MinSize => Attributes::OPT_SIZE | Attributes::MIN_SIZE,
        OptLevel::None | OptLevel::Light | OptLevel::Speed => return,
    };
    for function in
        module.functions.heads_mut().iter_mut().filter(|function| !function.attributes.contains(Attributes::OPT_NONE))
    {
        function.attributes |= attributes;
    }
}

/// Forgets what LLVM's optimizer has seen, unless `may_rely`. A function that the linker has hidden since is forgotten too.
pub(crate) fn rely_on_optimized_input(module: &mut Module, may_rely: bool) {
    module.symbols.items.iter_mut().for_each(|symbol| symbol.was_optimized &= may_rely);
    for function in
        module.functions.heads_mut().iter_mut().filter(|function| !module.symbols[function.symbol].was_optimized)
    {
        function.optimized_values = 0;
    }
}

/// Whether a function's slots are promoted, and the function then improved.
pub(crate) fn optimizes(function: &Function, cx: &Context) -> bool {
    let is_asked = cx.options.optimize() && !function.attributes.contains(Attributes::OPT_NONE);
    (is_asked || cx.target.always_promotes_slots()) && !function.attributes.contains(Attributes::NAKED)
}
