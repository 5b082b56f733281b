//! The combiner.

use crate::ir::Function;
use crate::{Context, Result};

pub(crate) trait Policy {}

pub(crate) fn run(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
