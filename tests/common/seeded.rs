//! quickcheck with a fixed seed, and a report that can be read.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use quickcheck::{Arbitrary, Gen};

/// The number in an environment variable.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Tries the property on arbitrary cases, and panics at the first that fails.
pub fn check<T: Arbitrary + Debug>(cases: u64, property: impl Fn(T) -> Result<(), String>) {
    let first_seed = setting("CHAINSEL_SEED").unwrap_or(0);
    for seed in first_seed..first_seed + setting("CHAINSEL_CASES").unwrap_or(cases) {
        attempt(seed, &property).unwrap_or_else(|report| panic!("{report}"));
    }
}

/// Tries the case of one seed. A failure reports the seed and the smallest case found that fails.
pub fn attempt<T: Arbitrary + Debug, R>(seed: u64, property: impl Fn(T) -> Result<R, String>) -> Result<R, String> {
    let outcome = |case: &T| {
        catch_unwind(AssertUnwindSafe(|| property(case.clone()))).unwrap_or_else(|_| Err("it panicked".into()))
    };
    let mut case = T::arbitrary(&mut Gen::from_size_and_seed(100, seed));
    outcome(&case).map_err(|mut complaint| {
        while let Some(smaller) = case.shrink().find_map(|case| outcome(&case).err().map(|why| (case, why))) {
            (case, complaint) = smaller;
        }
        format!("{case:?}\nCHAINSEL_SEED={seed} CHAINSEL_CASES=1 fails: {complaint}")
    })
}
