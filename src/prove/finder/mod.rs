//! Finds selection patterns by machine.
//!
//! Nobody thinks of every idiom, and those that matter are the ones in real code. So the finder *harvests* the small
//! integer expressions of compiled modules, each with the cost of the rows that were selected for it. It *searches* the
//! target's rows, by their meanings, for a cheaper sequence that agrees with the expression on samples. What z3 then
//! proves is printed as a table entry. Nothing here knows a target: it reads the same tables as the prover.

mod harvest;
mod model;
mod search;

use std::collections::BTreeMap;
use std::fmt::Write;

use self::harvest::{Expression, Harvest};
use super::tables::features::Features;
use super::tables::instructions::{Machine, SHARED_ROWS};
use super::tables::{patterns, syntax};
use crate::select::Tables;
use crate::{Module, Options};

/// Of the expressions that differ only in their constants, so many are searched.
const INSTANCES: usize = 2;

struct Finding {
    entry: String,
    /// What the selected rows cost, and what the entry's do.
    costs: [u32; 2],
    /// How often the expression was met, and how often any that differs from it only in its constants.
    hits: [usize; 2],
}

/// The target's tables, as the prover reads them.
fn machine_of(tables: &Tables) -> Machine {
    let targets = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("targets");
    let folders = std::fs::read_dir(targets).unwrap().map(|folder| folder.unwrap().path().join("tables"));
    let read = |folder: std::path::PathBuf| {
        let entries = syntax::read_folder(&folder).unwrap();
        Machine::read(&entries, &Features::read(&entries).unwrap()).unwrap()
    };
    let is_it = |machine: &Machine| {
        machine.rows.iter().map(|row| &*row.name).eq(tables.rows[SHARED_ROWS..].iter().map(|row| row.name))
    };
    folders.filter(|folder| folder.is_dir()).map(read).find(is_it).expect("the tables have changed since the build")
}

fn is_proven(machine: &Machine, entry: &str) -> bool {
    let read = patterns::read(&syntax::parse("found", entry).unwrap()).unwrap();
    super::patterns::obligation(machine, &read[0]).discharge().is_ok()
}

/// Searches the most frequent `shapes`, and gives what is proven, the largest saving first.
fn find(harvest: &Harvest, shapes: usize) -> Vec<Finding> {
    let Some((tables, features)) = harvest.target else { return Vec::new() };
    let machine = machine_of(tables);
    let models = model::all(&machine, features.0);
    let mut by_shape: BTreeMap<String, Vec<(&Expression, usize)>> = BTreeMap::new();
    for (expression, &count) in &harvest.counts {
        by_shape.entry(expression.shape()).or_default().push((expression, count));
    }
    let total = |instances: &[(&Expression, usize)]| instances.iter().map(|(_, count)| count).sum::<usize>();
    let mut groups: Vec<_> = by_shape.into_values().collect();
    groups.sort_by_key(|instances| std::cmp::Reverse(total(instances)));
    groups.truncate(shapes);
    let search_group = |mut instances: Vec<(&Expression, usize)>| {
        instances.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        instances.iter().take(INSTANCES).find_map(|&(expression, count)| {
            let (entry, cost) = search::cheaper(&machine, &models, expression, |entry| is_proven(&machine, entry))?;
            Some(Finding { entry, costs: [expression.cost, cost], hits: [count, total(&instances)] })
        })
    };
    let mut findings: Vec<Finding> = groups.into_iter().filter_map(search_group).collect();
    findings.sort_by_key(|found| std::cmp::Reverse(found.hits[0] * (found.costs[0] - found.costs[1]) as usize));
    findings
}

#[test]
#[ignore = "a tool, which docs/testing.md describes"]
fn find_patterns() {
    let paths = std::env::var_os("CHAINSEL_MODULES").expect("`CHAINSEL_MODULES` lists the modules, as `PATH` would");
    let shapes = std::env::var("CHAINSEL_SHAPES").map_or(300, |shapes| shapes.parse().unwrap());
    let options = std::env::var("CHAINSEL_CPU").map_or(Options::new(), |cpu| Options::new().cpu(&cpu));
    let mut harvest = Harvest::default();
    for path in std::env::split_paths(&paths) {
        let module = Module::parse(std::fs::read(&path).unwrap());
        module.and_then(|module| harvest.add(module, &options)).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    }
    let mut report = format!("// {} different expressions\n", harvest.counts.len());
    for Finding { entry, costs: [old, new], hits: [exact, alike] } in find(&harvest, shapes) {
        writeln!(report, "// {exact} hits, {alike} with any constants; costs {new}, not {old}\n{entry}").unwrap();
    }
    super::obligation::announce(&report);
}

/// At `-O0` no value rule has seen the expressions, so they stay as foolish as they are written.
fn findings(triple: &str, cpu: &str, body: &str) -> Vec<(String, usize)> {
    let function = |name| format!("define i64 @{name}(i64 %x, i64 %y) {{\n{body}\nret i64 %r\n}}\n");
    let module = Module::parse(function("f") + &function("g")).unwrap();
    let mut harvest = Harvest::default();
    harvest.add(module, &Options::new().triple(triple).cpu(cpu).level(crate::OptLevel::None)).unwrap();
    find(&harvest, 10).into_iter().map(|found| (found.entry, found.hits[0])).collect()
}

#[test]
#[cfg(all(feature = "x86-64", feature = "bpf"))]
fn a_sum_is_found_on_each_target() {
    for (triple, cpu) in [("x86_64-unknown-linux-gnu", "x86-64"), ("bpfel", "v4")] {
        let found = findings(triple, cpu, "%a = or i64 %x, %y\n%b = and i64 %x, %y\n%r = add i64 %a, %b");
        let entry = "pattern found: (add:i64 (or:i64 a:i64 b:i64) (and:i64 a:i64 b:i64)) => (add64 a b)";
        assert!(found.contains(&(entry.to_owned(), 2)), "{triple}: {found:?}");
    }
}

#[test]
#[cfg(feature = "x86-64")]
fn only_rows_that_the_cpu_has_are_used() {
    let body = "%a = or i64 %x, %y\n%r = sub i64 %a, %x";
    assert!(findings("x86_64-unknown-linux-gnu", "x86-64-v3", body)[0].0.ends_with("=> (andn64 a b)"));
    assert_eq!(findings("x86_64-unknown-linux-gnu", "x86-64", body), []);
}

#[test]
#[cfg(feature = "x86-64")]
fn only_a_right_entry_is_proven() {
    let machine = super::machine("x86_64");
    assert!(is_proven(&machine, "pattern found: (shl:i32 a:i32 1) => (add32 a a)"));
    assert!(!is_proven(&machine, "pattern found: (shl:i64 a:i64 1) => (add32 a a)"));
}
