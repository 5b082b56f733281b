//! A compiler back end for x86-64 and BPF.

#![warn(missing_docs)]

pub mod builder;
mod combine;
mod compile;
mod context;
mod coverage;
mod dag;
mod error;
pub mod gc;
pub mod ir;
mod machine;
mod options;
mod output;
mod pipeline;
mod prepare;
#[cfg(all(test, feature = "prove"))]
mod prove;
#[cfg(feature = "reader")]
mod reader;
mod report;
mod select;
mod target;
#[path = "../targets/mod.rs"]
mod targets;
mod view;

/// Compiling into this process.
#[cfg(feature = "jit")]
pub mod jit {
    pub use crate::output::jit::{CodeAddress, FunctionPointer, Jit, PatchSite, SourcePosition, Trap, Unit};
}

pub use compile::Output;
pub use coverage::coverage;
pub use error::{Error, ErrorKind, Position, Result};
pub use ir::Module;
pub use ir::interpret::Interpreter;
#[cfg(feature = "jit")]
pub use jit::Jit;
pub use options::{OptLevel, Options, RelocationModel};
pub use report::Report;

use context::Context;
#[cfg(all(test, feature = "prove"))]
use prove::tables::*;
