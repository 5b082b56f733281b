//! Passes that change the control-flow graph or types.

pub(crate) mod legalize;

use crate::ir::{Function, Module};
use crate::target::Target;
use crate::{Context, Options, Report, Result};

pub(crate) trait Tuning {}

pub(crate) fn whole_module(
    _module: &mut Module,
    _options: &Options,
    _target: &dyn Target,
    _report: &mut Report,
) -> Result<()> {
    Ok(())
}

pub(crate) fn simplify(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}

pub(crate) fn lower_switches(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}

pub(crate) fn shape(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
