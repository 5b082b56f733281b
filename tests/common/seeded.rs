//! quickcheck with a fixed seed, and a report that can be read.

use std::panic::{AssertUnwindSafe, catch_unwind};

use quickcheck::{Arbitrary, Gen};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Tries the property on arbitrary cases, and panics with the seed and the smallest case found that fails.
pub fn check<T: Arbitrary + std::fmt::Debug>(cases: u64, property: impl Fn(T) -> Result<(), String>) {
    let complaint = |case: &T| {
        catch_unwind(AssertUnwindSafe(|| property(case.clone()).err())).unwrap_or_else(|_| Some("it panicked".into()))
    };
    let first_seed = setting("CHAINSEL_SEED", 0);
    for seed in first_seed..first_seed + setting("CHAINSEL_CASES", cases) {
        let case = T::arbitrary(&mut Gen::from_size_and_seed(100, seed));
        let failure = complaint(&case).map(|complaint| (case, complaint));
        let smaller = |(case, _): &(T, String)| case.shrink().find_map(|case| Some((case.clone(), complaint(&case)?)));
        if let Some((case, complaint)) = std::iter::successors(failure, smaller).last() {
            panic!("{case:?}\nCHAINSEL_SEED={seed} CHAINSEL_CASES=1 fails: {complaint}");
        }
    }
}
