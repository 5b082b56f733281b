//! Checks that a function is well-formed.

use super::{Function, Module};
use crate::Result;

pub(crate) fn function(_module: &Module, _function: &Function) -> Result<()> {
    Ok(())
}
