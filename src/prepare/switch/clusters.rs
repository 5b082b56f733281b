//! Groups the sorted cases of a switch into ranges, jump tables and bit tests.

use std::ops::Range;

/// A table with fewer runs than this loses to comparisons.
const MIN_TABLE_RUNS: usize = 4;
/// The number of comparisons that bit tests for one, two and three edges must replace.
const MIN_REPLACED: [usize; 3] = [3, 5, 6];

/// Consecutive values, read as signed, that take the same edge.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub low: i64,
    pub high: i64,
    pub edge: u32,
    pub weight: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Range,
    Table,
    Bits,
}

#[derive(Clone)]
pub(super) struct Cluster {
    pub kind: Kind,
    pub runs: Range<usize>,
    pub weight: u64,
}

/// `sparseness` is the most entries that a table may have for each case; without it there are no tables.
pub(super) fn group(runs: &[Run], sparseness: Option<u32>, bit_tests: bool) -> Vec<Cluster> {
    let table_ends = sparseness.map(|sparseness| table_ends(runs, sparseness.into()));
    let mut clusters = Vec::new();
    let mut start = 0;
    while start < runs.len() {
        let table = table_ends.as_ref().map_or(0, |ends| ends[start] - start);
        let bits = if bit_tests { bit_test_length(&runs[start..]) } else { 0 };
        let (kind, length) = match (table, bits) {
            _ if table >= MIN_TABLE_RUNS && table > bits => (Kind::Table, table),
            (_, 1..) => (Kind::Bits, bits),
            _ => (Kind::Range, 1),
        };
        let weight = runs[start..start + length].iter().map(|run| run.weight).sum();
        clusters.push(Cluster { kind, runs: start..start + length, weight });
        start += length;
    }
    clusters
}

/// For each run, the end of the longest dense stretch that starts with it.
fn table_ends(runs: &[Run], sparseness: i128) -> Vec<usize> {
    // A stretch is dense if the room that its cases earn covers its span, so if the balance at its end is no lower
    // than at its start. The best balance still to come only falls, which a binary search can use.
    let mut earned = 0;
    let mut at_start = Vec::new();
    let mut best_later = Vec::new();
    for run in runs {
        at_start.push(earned - i128::from(run.low));
        earned += sparseness * (i128::from(run.high - run.low) + 1);
        best_later.push(earned - i128::from(run.high) - 1);
    }
    for index in (1..runs.len()).rev() {
        best_later[index - 1] = best_later[index - 1].max(best_later[index]);
    }
    at_start.iter().map(|&start| best_later.partition_point(|&later| later >= start)).collect()
}

/// How many of the first runs are worth testing as bits of one word.
fn bit_test_length(runs: &[Run]) -> usize {
    let mut edges = smallvec::SmallVec::<[u32; 4]>::new();
    let mut replaced = 0;
    let mut best = 0;
    for (index, run) in runs.iter().take_while(|run| run.high.abs_diff(runs[0].low) < 64).enumerate() {
        if !edges.contains(&run.edge) {
            edges.push(run.edge);
        }
        replaced += if run.low == run.high { 1 } else { 2 };
        match MIN_REPLACED.get(edges.len() - 1) {
            Some(&needed) if replaced >= needed => best = index + 1,
            Some(_) => {}
            None => break,
        }
    }
    best
}
