//! Safepoints, run in the JIT under a collector that moves every object every time.

#![cfg(all(feature = "jit", feature = "reader"))]

mod heap;
mod manual;
mod objects;
mod program;
mod refusals;
mod text;
mod traps;

use chainsel::{Module, OptLevel};
use quickcheck::{Gen, QuickCheck, TestResult};

use program::{Model, Step};

const SEED: u64 = 0x5afe_9017;

/// Runs the program as `prepare` leaves its text, and holds the result against the model's.
fn agrees(steps: &[Step], level: OptLevel, prepare: fn(String) -> chainsel::Result<String>) -> TestResult {
    let steps = program::complete(steps);
    let expected = Model::result(&steps, SEED);
    let text = text::module(&steps);
    match prepare(text.clone()).map_err(|error| error.to_string()).and_then(|text| heap::run(&text, level, SEED)) {
        Ok(result) if result == expected => TestResult::passed(),
        outcome => TestResult::error(format!("at {level:?}, {outcome:?} is not {expected} for\n{text}")),
    }
}

/// `GC_CASES` asks for more cases than a quick run has.
fn check(property: fn(Vec<Step>) -> TestResult) {
    let cases = std::env::var("GC_CASES").map_or(40, |cases| cases.parse().unwrap());
    println!("seed {SEED:#x}");
    QuickCheck::new().rng(Gen::from_size_and_seed(16, SEED)).tests(cases).max_tests(cases).quickcheck(property);
}

#[test]
fn moving_objects_changes_no_result() {
    check(|steps| agrees(&steps, OptLevel::Speed, Ok));
}

#[test]
fn moving_objects_changes_no_result_of_unoptimized_code() {
    check(|steps| agrees(&steps, OptLevel::None, Ok));
}

#[test]
fn the_explicit_form_means_the_same() {
    fn explicit(text: String) -> chainsel::Result<String> {
        Ok(Module::parse(&text)?.emit_llvm(&heap::options(OptLevel::Speed), None)?.contents)
    }
    check(|steps| agrees(&steps, OptLevel::Speed, explicit));
}
