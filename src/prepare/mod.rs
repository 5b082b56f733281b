//! Passes that change the control-flow graph or types.

mod branches;
mod dead;
mod edit;
mod indirect;
pub(crate) mod legalize;
mod slots;
mod ssa;
mod switch;
mod tuning;

pub(crate) use branches::{selects_to_branches, split_conditions};
pub(crate) use dead::*;
pub(crate) use edit::*;
pub(crate) use slots::{calls_returns_twice, promote_slots, promote_slots_holding};
pub(crate) use ssa::{SsaUpdater, repair_ssa};
pub(crate) use switch::lower_switches;
pub(crate) use tuning::{Inline, Tuning};

use crate::ir::{Attributes, Cfg, Function, Module};
use crate::target::Target;
use crate::{Context, Options, Report, Result};

pub(crate) fn whole_module(
    _module: &mut Module,
    _options: &Options,
    _target: &dyn Target,
    _report: &mut Report,
) -> Result<()> {
    Ok(())
}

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

/// The first stage.
pub(crate) fn simplify(function: &mut Function, cx: &mut Context) -> Result<()> {
    remove_unreachable(function);
    indirect::funnel_indirect_jumps(function);
    let optimize = cx.options.optimize() && !function.attributes.contains(Attributes::OPT_NONE);
    if (optimize || cx.target.always_promotes_slots()) && promote_slots(function, cx.target.big_endian()) {
        tidy(function);
    }
    Ok(())
}

pub(crate) fn shape(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
