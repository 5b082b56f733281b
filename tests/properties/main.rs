//! Random programs must do the same in the interpreter, after every stage, and as compiled code.
//!
//! `CHAINSEL_SEED` chooses other programs, and `CHAINSEL_CASES` how many each property tries. `--long` starts a run on
//! fresh seeds.

#[path = "../common/mod.rs"]
mod common;
mod generate;
mod long;
mod properties;
#[expect(dead_code)]
#[path = "../common/seeded.rs"]
mod seeded;
mod tally;

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use libtest_mimic::{Failed, Trial};

use properties::Property;
use tally::Tally;

/// Each property tries this many programs that are always the same, and as many that change with the compiler.
const CASES: u64 = 13;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    long: long::Arguments,
    #[command(flatten)]
    harness: libtest_mimic::Arguments,
}

fn main() -> ExitCode {
    let Arguments { long, harness } = Arguments::parse();
    let all = properties::all();
    if let Some(status) = long.run(&all, harness.filter.as_deref()) {
        return status;
    }
    let seeds = seeds();
    let trial = |property: Property| {
        let seeds = seeds.clone();
        Trial::test(property.name.clone(), move || check(&property, &seeds))
    };
    libtest_mimic::run(&harness, all.into_iter().map(trial).collect()).exit_code()
}

fn check(property: &Property, seeds: &[u64]) -> Result<(), Failed> {
    let mut tally = Tally::default();
    for &seed in seeds {
        tally += (property.attempt)(seed)?;
    }
    if let Some(rewrite) = tally.never_fired(property.must_fire) {
        return Err(format!("`{rewrite}` never fired: {tally}").into());
    }
    Ok(tally.is_enough(property.skippable_percent).map_err(|complaint| format!("{complaint}: {tally}"))?)
}

/// The same sources try the same programs on any machine, and every change to them tries new ones.
fn seeds() -> Vec<u64> {
    let cases = seeded::setting("CHAINSEL_CASES");
    if let Some(first) = seeded::setting("CHAINSEL_SEED") {
        return (first..).take(cases.unwrap_or(2 * CASES) as usize).collect();
    }
    let mut hasher = DefaultHasher::new();
    for folder in ["src", "targets"] {
        hash_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &mut hasher);
    }
    let in_turn = (0..).zip(hasher.finish() >> 16..).flat_map(|(fixed, changing)| [fixed, changing]);
    in_turn.take(cases.unwrap_or(2 * CASES) as usize).collect()
}

fn hash_files(folder: &Path, hasher: &mut DefaultHasher) {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_files(&path, hasher);
        } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "tbl") {
            hasher.write(&std::fs::read(path).unwrap());
        }
    }
}
