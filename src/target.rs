//! What the shared code asks of a target. Each stage states its own questions, in a trait beside it.

use crate::combine::Policy;
use crate::ir::{Function, Module};
use crate::output::Format;
use crate::prepare::Tuning;
use crate::prepare::legalize::Legality;
use crate::{Context, Options, Report, Result};

pub(crate) use crate::cpu::Features;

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
