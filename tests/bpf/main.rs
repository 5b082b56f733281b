//! BPF objects as a loader sees them, the assembler, and what is refused.

mod assembler;
mod loader;
mod refusals;
mod types;
mod warnings;

use chainsel::{Module, Options};

fn parse(text: &str) -> Module {
    Module::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

fn options(triple: &str) -> Options {
    Options::new().triple(triple).verify(true)
}
