//! What the stages ask of a target, where the answer is a fact and needs no stage to be stated.
//!
//! A target that takes part in a stage's work does so through a trait of that stage, such as `select::Lowering`. The
//! pipeline hands each stage its own, so that no stage knows of those after it.

mod cpu;
mod legality;
mod policy;
mod tuning;

pub(crate) use cpu::{Catalog, Feature, Features};
pub(crate) use legality::{Action, Legal, Legality, Rule, Table};
pub(crate) use policy::{Base, Policy, RuleKinds, typical_cost};
pub(crate) use tuning::{Inline, Tuning, Unroll};

use crate::ir::Function;
use crate::{Options, Result};

pub(crate) trait Target: Legality + Policy + Tuning + Sync + Send {
    fn big_endian(&self) -> bool;

    /// What a function may use, from the options and its own attributes.
    fn features(&self, options: &Options, function: &Function) -> Result<Features>;
}
