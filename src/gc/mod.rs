//! Safepoints and stack maps.

use crate::ir::Function;
use crate::{Context, Result};

#[derive(Debug)]
pub(crate) struct Safepoint {}

pub(crate) fn prepare(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}

pub(crate) fn insert_safepoints(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
