//! Proofs of the value rules, expansions and selection patterns, and checks of what those proofs rest on.
//!
//! The prover reads the tables with the build's own code, and asks z3 for a case in which the two sides of an entry
//! differ. Its formulas for the operations are held against `ir::eval`, and the instructions' meanings against the CPU.

mod algorithms;
mod arithmetic;
#[cfg(all(feature = "reader", feature = "x86-64"))]
mod blocks;
#[cfg(all(target_arch = "x86_64", feature = "x86-64"))]
mod cpu;
mod expansions;
#[cfg(feature = "reader")]
mod finder;
mod lanes;
mod lemmas;
mod meaning;
mod memory;
mod obligation;
mod operations;
mod patterns;
mod reals;
mod rows;
mod rules;
mod solver;
mod terms;

/// The build's modules, which expect to be at the root of their crate.
#[path = "../../build"]
#[expect(dead_code, reason = "the prover reads tables and writes no Rust")]
pub(crate) mod tables {
    pub(crate) mod features;
    pub(crate) mod instructions;
    pub(crate) mod patterns;
    pub(crate) mod rules;
    pub(crate) mod syntax;
    pub(crate) mod term;
    pub(crate) mod vocabulary;
}

use crate::ir::Type;
use tables::instructions::Machine;
use tables::syntax::{self, Entry};
use tables::vocabulary::TypeName;

fn entries(folder: &str) -> Vec<Entry> {
    syntax::read_folder(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap()
}

fn machine(target: &str) -> Machine {
    let entries = entries(&format!("targets/{target}/tables"));
    Machine::read(&entries, &tables::features::Features::read(&entries).unwrap()).unwrap()
}

/// A pointer counts as an integer.
fn type_of(name: &TypeName) -> Type {
    let floats = [Type::F16, Type::F32, Type::F64, Type::F80, Type::F128];
    let lane = match name.kind {
        "bf" => Type::BF16,
        "f" => floats.into_iter().find(|ty| ty.bits() == name.lane_bits).expect("tables name no other float"),
        _ => Type::int(name.lane_bits),
    };
    lane.by(name.lanes)
}

/// Each proof passes over the entries that are not wanted, so a misspelt name would pass them all.
#[test]
fn the_wanted_entry_exists() {
    let Ok(wanted) = std::env::var("CHAINSEL_PROVE") else { return };
    let all = [
        "src/combine/rules",
        "src/legalize/expansions",
        "src/legalize/idioms",
        "src/legalize/promotions",
        "src/legalize/relaxations",
        "targets/x86_64/tables",
        "targets/aarch64/tables",
        "targets/bpf/tables",
    ]
    .into_iter()
    .flat_map(entries);
    let all: Vec<Entry> = all.collect();
    for name in wanted.split(',') {
        let is_named = |mut entry: Entry| {
            entry.position.file.ends_with(&format!("/{name}"))
                || std::iter::from_fn(|| entry.word().ok()).any(|word| word == name)
        };
        assert!(tables::vocabulary::op(name).is_some() || all.iter().cloned().any(is_named), "no table has `{name}`");
    }
}
