//! Whatever the reader accepts is compiled or refused, on each target and level, and no checker complains.

#![no_main]

use chainsel::{ErrorKind, Module, OptLevel, Options};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(module) = Module::parse(text) else { return };
    for triple in ["x86_64-unknown-linux-gnu", "bpfel"] {
        for level in [OptLevel::None, OptLevel::Speed] {
            if let Err(error) = module.clone().emit_object(&Options::new().triple(triple).level(level).verify(true)) {
                assert_ne!(error.kind(), ErrorKind::Internal, "{triple} {level:?}: {error}");
            }
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    chainsel_fuzz::mutate(data, size, max_size, seed)
});
