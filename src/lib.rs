//! A compiler back end for x86-64 and BPF.

#![warn(missing_docs)]

mod combine;
mod context;
mod dag;
mod error;
mod gc;
pub mod ir;
mod machine;
mod options;
mod output;
mod pipeline;
mod prepare;
#[cfg(feature = "reader")]
mod reader;
mod report;
mod select;
mod target;
#[path = "../targets/mod.rs"]
mod targets;

pub use error::{Error, ErrorKind, Result};
pub use options::{OptLevel, Options, RelocationModel};
pub use report::Report;

use context::Context;
