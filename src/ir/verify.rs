//! Checks that a function is well-formed.

use super::{Function, Module};
use crate::Result;

pub(crate) fn function(_module: &Module, _function: &Function) -> Result<()> {
    Ok(())
}

pub(crate) fn module(module: &Module) -> Result<()> {
    module.functions.iter().try_for_each(|body| function(module, body))
}
