//! Any text is compiled as a table or refused, so that a mistake in one never ends the build with a panic.

#![no_main]

#[path = "../../build"]
#[expect(dead_code, reason = "no folder is read")]
mod build {
    pub mod expansions;
    pub mod features;
    pub mod instructions;
    pub mod legality;
    pub mod patterns;
    pub mod rules;
    pub mod syntax;
    pub mod term;
    pub mod vocabulary;
}

use build::*;

fn compile(text: &str) -> syntax::Result<()> {
    let entries = syntax::parse("fuzz", text)?;
    if entries.first().is_some_and(|entry| entry.at("rule")) {
        return rules::rust(&entries).map(drop);
    }
    let features = features::Features::read(&entries)?;
    features.rust();
    legality::rust("x86_64", &entries, &features)?;
    let own: Vec<_> = entries.iter().filter(|entry| entry.at(expansions::KEYWORD)).cloned().collect();
    expansions::rust(&own, Some(&features))?;
    let machine = instructions::Machine::read(&entries, &features)?;
    machine.rust();
    patterns::rust(&patterns::read(&entries)?, &machine).map(drop)
}

libfuzzer_sys::fuzz_target!(|text: &str| drop(compile(text)));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    chainsel_fuzz::mutate(data, size, max_size, seed)
});
