//! Leaves only types and operations that the target can select.

use crate::ir::Function;
use crate::{Context, Result};

pub(crate) trait Legality {}

pub(crate) fn run(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
