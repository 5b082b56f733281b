//! The combiner.

mod policy;

pub(crate) use policy::{Base, Policy, RuleKinds, typical_cost};

use crate::ir::Function;
use crate::{Context, Result};

pub(crate) fn run(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
