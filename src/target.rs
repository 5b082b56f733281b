//! What the shared code asks of a target. Each stage states its own questions, in a trait beside it.

use crate::combine::Policy;
use crate::ir::{Function, Module};
use crate::output::Format;
use crate::prepare::Tuning;
use crate::prepare::legalize::Legality;
use crate::{Context, Options, Report, Result};

/// A set of CPU features: a bit for each `feature` entry of the target's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) struct Features(pub u64);

impl Features {
    pub const fn has(self, needed: Features) -> bool {
        self.0 & needed.0 == needed.0
    }

    /// Applies a list such as `+avx2,-bmi`. `names` gives each feature with all that it implies; others are of no use to us.
    pub fn changed_by(mut self, list: &str, names: &[(&str, Features)]) -> Features {
        for item in list.split(',').map(str::trim) {
            let Some(bit) = names.iter().position(|(name, _)| *name == item.trim_start_matches(['+', '-'])) else {
                continue;
            };
            if !item.starts_with('-') {
                self.0 |= names[bit].1.0;
                continue;
            }
            for (dependent, _) in names.iter().enumerate().filter(|(_, (_, implied))| implied.0 >> bit & 1 != 0) {
                self.0 &= !(1 << dependent);
            }
        }
        self
    }
}

pub(crate) trait Target: Legality + Policy + Tuning + Format + Sync + Send {
    fn big_endian(&self) -> bool;

    /// What a function may use, from the options and its own attributes.
    fn features(&self, options: &Options, function: &Function) -> Result<Features>;

    /// A target without one can run only the stages that work on IR.
    fn backend(&self) -> Option<&dyn crate::machine::Backend> {
        None
    }

    /// How C's structs are passed, if the builder can be told.
    fn c_abi(&self) -> Option<&'static dyn crate::builder::c::CAbi> {
        None
    }

    /// Runs first, on the whole module.
    fn prepare_module(&self, _module: &mut Module, _options: &Options, _report: &mut Report) -> Result<()> {
        Ok(())
    }

    /// Runs on each function after it is simplified, and before it is made legal.
    fn prepare_function(&self, _function: &mut Function, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Runs on each function just before selection.
    fn finish_function(&self, _function: &mut Function, _cx: &mut Context) -> Result<()> {
        Ok(())
    }
}
