//! Any bytes after bitcode's magic number are read or refused, and what is read can be linked.

#![no_main]

use chainsel::{Linker, Module};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if chainsel::is_bitcode(bytes)
        && let Ok(module) = Module::parse(bytes)
    {
        let mut linker = Linker::new();
        linker.add("input", module);
        linker.finish_exporting(|name| name.len() % 2 == 0).expect("one module has no conflicts");
    }
});
