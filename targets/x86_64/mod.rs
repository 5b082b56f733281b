//! x86-64 with the System V ABI.

mod assembler;
pub(crate) mod features;
mod format;
mod legality;
mod policy;
mod tuning;

use crate::ir::Function;
use crate::target::{Features, Target};
use crate::{Options, Result};

pub(crate) struct X86;

impl Target for X86 {
    fn big_endian(&self) -> bool {
        false
    }

    fn features(&self, options: &Options, function: &Function) -> Result<Features> {
        features::of(options, function)
    }
}
