//! Safepoints and stack maps.

mod maps;
mod safepoint;
mod section;
#[cfg(all(unix, target_arch = "x86_64"))]
mod walk;

pub use maps::{FunctionMap, Location, Pair, Record, StackMaps};
pub use section::read_section;
#[cfg(all(unix, target_arch = "x86_64"))]
pub use walk::{Frame, Stack};

pub(crate) use safepoint::{Safepoint, function_maps};
pub(crate) use section::{Section, encode};

use crate::ir::Function;
use crate::{Context, Result};

pub(crate) fn prepare(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}

pub(crate) fn insert_safepoints(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
