//! Whatever the reader accepts is compiled or refused, on each target and level, and no checker complains.

#![no_main]

use chainsel::{ErrorKind, Module, OptLevel, Options};

const X86: &str = "x86_64-unknown-linux-gnu";
const SETTINGS: [(&str, &str, OptLevel); 6] = [
    (X86, "x86-64", OptLevel::None),
    (X86, "x86-64", OptLevel::Speed),
    (X86, "x86-64-v3", OptLevel::Speed),
    ("bpfel", "v4", OptLevel::None),
    ("bpfel", "v3", OptLevel::Speed),
    ("bpfeb", "v1", OptLevel::Speed),
];

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(module) = Module::parse(text) else { return };
    for (triple, cpu, level) in SETTINGS {
        let options = Options::new().triple(triple).cpu(cpu).level(level).verify(true);
        if let Err(error) = module.clone().emit_object(&options) {
            assert_ne!(error.kind(), ErrorKind::Internal, "{triple} {cpu} {level:?}: {error}");
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    chainsel_fuzz::mutate(data, size, max_size, seed)
});
