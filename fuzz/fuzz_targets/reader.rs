//! Any bytes are read or refused, and what is read can be printed and read again.

#![no_main]

use chainsel::Module;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(module) = Module::parse(text) {
        let printed = module.to_string();
        if let Err(error) = Module::parse(&printed) {
            panic!("{error}, in what was printed:\n{printed}");
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    chainsel_fuzz::mutate(data, size, max_size, seed)
});
