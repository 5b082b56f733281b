//! A compiler back end for x86-64, AArch64 and BPF.
//!
//! Everything starts from a [`Module`]: make one with the [`builder`], or read LLVM IR text with `Module::parse`. Then
//! compile it with some [`Options`], to an object file with [`Module::emit_object`], or into this process with `Jit`.
//!
//! The library never prints or exits, and starts no thread unless [`Options::threads`] asks for that. The same module
//! and options give the same bytes on any machine.
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `x86-64` | the x86-64 target |
//! | `aarch64` | the AArch64 target |
//! | `bpf` | the BPF target, and the module `bpf` |
//! | `jit` | `Jit`, for Linux on x86-64 or AArch64 |
//! | `reader` | `Module::parse` |
//! | `bitcode` | LLVM bitcode as input to `Module::parse` |
//! | `link` | `Linker`, which makes one module of several |
//! | `jit-debug` | JIT code in gdb and in `perf annotate` |
//! | `dwarf` | debug information in objects; the targets that have it turn this on |
//! | `capi` | the functions of the C API |
//! | `cli` | the `chainsel` command |
//! | `cc`, `rust-linker`, `bpf-linker` | the command's subcommands of those names |

#![warn(missing_docs)]
// Shared code has parts that only one target, the reader or the JIT uses. A build with all of them finds what is dead.
#![cfg_attr(
    not(all(feature = "bpf", feature = "jit", feature = "reader", feature = "link")),
    allow(dead_code, unused_imports)
)]

mod analysis;
mod asm;
#[cfg(feature = "bpf")]
#[path = "../targets/bpf/api/mod.rs"]
pub mod bpf;
pub mod builder;
mod c_calls;
#[cfg(feature = "capi")]
mod capi;
mod combine;
mod compile;
mod context;
mod coverage;
mod dag;
#[cfg(feature = "dwarf")]
mod debug;
pub mod gc;
mod interpret;
pub mod ir;
#[cfg(feature = "jit")]
pub mod jit;
mod legalize;
#[cfg(feature = "link")]
mod link;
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
mod shuffle;
mod target;
#[path = "../targets/mod.rs"]
mod targets;
mod threads;
mod view;

#[cfg(feature = "reader")]
pub use compile::compile_file;
pub use compile::passes;
pub use coverage::coverage;
pub use interpret::Interpreter;
pub use ir::Module;
pub use ir::error::{Error, ErrorKind, Position, Result};
#[cfg(feature = "jit")]
pub use jit::Jit;
#[cfg(feature = "link")]
pub use link::Linker;
pub use options::{OptLevel, Options, RelocationModel};
pub use output::Output;
#[cfg(feature = "bitcode")]
pub use reader::bitcode::bitcode_to_text;
#[cfg(feature = "reader")]
pub use reader::is_bitcode;
pub use report::Report;

use context::Context;
#[cfg(all(test, feature = "prove"))]
use prove::tables::*;

/// Runs the examples of the manual as tests.
#[cfg(all(doctest, feature = "jit", feature = "reader"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/debugging.md")]
struct Manual;
