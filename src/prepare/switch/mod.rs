//! Replaces each `Switch` by branches and jump tables.
//!
//! The cases are grouped into clusters, and a search tree that is balanced by weight finds the cluster. Each node
//! knows the bounds that the tests above it have set, and leaves out a test that they decide.

mod clusters;

use fxhash::FxHashMap;

use crate::Context;
use crate::analysis::Known;
use crate::ir::{Attributes, Block, Case, CasesId, Cursor, Edge, Function, Op, Type, Value, sort_by_key};
use clusters::{Cluster, Kind, Run};

/// A table grows by up to this many entries to save a subtraction or its bounds check.
const MAX_PADDING: u64 = 64;

/// The `switches` stage. It also leaves indirect jumps in the form that the machine layer needs.
/// Says whether there was a switch. Blocks may then be unreachable.
pub(crate) fn lower_switches(function: &mut Function, cx: &mut Context) -> bool {
    let mut changed = false;
    for block in function.blocks.keys() {
        if let Op::Switch(cases) = function[function.terminator(block)].op {
            lower(function, block, cases, cx);
            changed = true;
        }
    }
    changed
}

fn lower(function: &mut Function, block: Block, cases: CasesId, cx: &Context) {
    let terminator = function.terminator(block);
    let value = function[terminator].args[0];
    let origin = function[terminator].origin;
    // A verifier forgets what a division leaves, and would then not know the value in a case that was never tested.
    let is_forgotten = cx.target.has_verifier() && function[value].op.may_trap();
    let bounds = Known::of_value(function, value, if is_forgotten { 0 } else { 1 }).range().signed;
    let edges = std::mem::take(&mut function.blocks[block].edges).into_vec();
    function.blocks[block].insts.pop();
    let weighted = edges.iter().any(|edge| edge.weight > 0);
    let (mut runs, default_weight) = runs(function, &function.cases[cases], &edges, function[value].ty, bounds);
    let is_trap = |edge: &Edge| {
        function.blocks[edge.to].insts.first().is_some_and(|&first| function[first].op == Op::Unreachable)
    };
    let exhaustive = is_trap(&edges[0]) && !runs.is_empty();
    let bounds = if exhaustive { (runs[0].low, runs[runs.len() - 1].high) } else { bounds };

    let attributes = function.attributes;
    let tables = cx.target.has_jump_tables() && !attributes.contains(Attributes::NO_JUMP_TABLES);
    let sparseness = if attributes.contains(Attributes::OPT_SIZE) { 3 } else { 10 };
    let cursor = Cursor::new(function, block, origin);
    let fuses_ranges = cx.target.fuses_range_checks();
    let longest_chain = cx.target.longest_case_chain();
    let mut tree = Tree { cursor, value, edges, weighted, exhaustive, fuses_ranges, longest_chain };
    let total = runs.iter().map(|run| run.weight).sum::<u64>() + default_weight;
    let dominant = runs.iter().position(|run| weighted && run.weight * 3 > total * 2);
    if let Some(index) = dominant
        && runs.len() > longest_chain
    {
        let run = runs.remove(index);
        let rest = Edge::new(tree.cursor.function.add_block(), &[]);
        tree.test_run(run, bounds, (rest.clone(), total - run.weight));
        tree.cursor.block = rest.to;
    }
    let clusters = clusters::group(&runs, tables.then_some(sparseness), cx.target.has_bit_tests());
    tree.share_arguments(&runs, &clusters);
    tree.search(&runs, &clusters, bounds, default_weight);
}

/// The cases within `bounds` that do not go the default way, and the weight of that way. Of equal edges, runs name the first.
fn runs(function: &Function, cases: &[Case], edges: &[Edge], ty: Type, bounds: (i64, i64)) -> (Vec<Run>, u64) {
    let mut first = FxHashMap::default();
    let way = |edge| way_of(function, edge);
    let same: Vec<u32> = edges.iter().zip(0..).map(|(edge, index)| *first.entry(way(edge)).or_insert(index)).collect();
    let mut sharers = vec![0; edges.len()];
    cases.iter().for_each(|case| sharers[case.edge as usize] += 1);
    let run = |case: &Case| {
        let value = ty.signed(case.value);
        let edge = case.edge as usize;
        Run {
            low: value,
            high: value,
            edge: same[edge],
            weight: (u64::from(edges[edge].weight) / sharers[edge]).max(1),
        }
    };
    let mut runs: Vec<Run> =
        cases.iter().map(run).filter(|run| run.edge != 0 && (bounds.0..=bounds.1).contains(&run.low)).collect();
    sort_by_key(&mut runs, |run| run.low);
    runs.dedup_by(|next, run| {
        let joins = next.edge == run.edge && run.high.checked_add(1) == Some(next.low);
        if joins {
            run.high = next.high;
            run.weight += next.weight;
        }
        joins
    });
    (runs, u64::from(edges[0].weight).max(1))
}

/// Where an edge leads, past a block that only jumps on.
fn way_of<'a>(function: &'a Function, edge: &'a Edge) -> (Block, &'a [Value]) {
    let data = &function.blocks[edge.to];
    let passes = edge.args.is_empty() && matches!(data.insts[..], [only] if function[only].op == Op::Jump);
    let edge = if passes { &data.edges[0] } else { edge };
    (edge.to, &edge.args)
}

struct Tree<'f> {
    cursor: Cursor<'f>,
    value: Value,
    edges: Vec<Edge>,
    /// Whether the input gave weights.
    weighted: bool,
    /// Whether the default edge is never taken.
    exhaustive: bool,
    fuses_ranges: bool,
    longest_chain: usize,
}

impl Tree<'_> {
    fn new_edge(&mut self) -> Edge {
        Edge::new(self.cursor.function.add_block(), &[])
    }

    /// Gives an edge with arguments that several branches will take a block of its own, so that they are copied once.
    fn share_arguments(&mut self, runs: &[Run], clusters: &[Cluster]) {
        let mut takers = vec![0; self.edges.len()];
        takers[0] = clusters.len();
        for cluster in clusters.iter().filter(|cluster| cluster.kind == Kind::Range) {
            takers[runs[cluster.runs.start].edge as usize] += 1;
        }
        for (index, _) in takers.into_iter().enumerate().filter(|&(_, takers)| takers > 1) {
            if !self.edges[index].args.is_empty() {
                let shared = self.new_edge();
                let edge = std::mem::replace(&mut self.edges[index], shared);
                Cursor::new(self.cursor.function, self.edges[index].to, self.cursor.origin).jump(edge.to, &edge.args);
            }
        }
    }

    fn search(&mut self, runs: &[Run], clusters: &[Cluster], bounds: (i64, i64), default_weight: u64) {
        let mut sums = vec![0];
        clusters.iter().for_each(|cluster| sums.push(sums[sums.len() - 1] + cluster.weight));
        let mut work = vec![(self.cursor.block, 0..clusters.len(), bounds, default_weight)];
        while let Some((block, range, (low, high), default_weight)) = work.pop() {
            self.cursor.block = block;
            if range.len() <= self.longest_chain {
                self.chain(runs, &clusters[range], (low, high), default_weight);
                continue;
            }
            let half = (sums[range.start] + sums[range.end]) / 2;
            let middle = sums.partition_point(|&sum| sum < half).clamp(range.start + 1, range.end - 1);
            let pivot = runs[clusters[middle].runs.start].low;
            let mut side = |range: std::ops::Range<usize>, bounds: (i64, i64)| {
                let weight = sums[range.end] - sums[range.start] + default_weight / 2;
                let first = &clusters[range.start];
                let run = runs[clusters[range.start].runs.start];
                if range.len() == 1 && first.kind == Kind::Range && (self.exhaustive || (run.low, run.high) == bounds) {
                    return (self.edges[run.edge as usize].clone(), weight);
                }
                let edge = self.new_edge();
                work.push((edge.to, range, bounds, default_weight / 2));
                (edge, weight)
            };
            let below = side(range.start..middle, (low, pivot - 1));
            let above = side(middle..range.end, (pivot, high));
            let is_below = self.compare(Op::Slt, self.value, pivot as u64);
            self.branch(is_below, below, above);
        }
    }

    /// Tests the clusters one after the other, the likeliest first.
    fn chain(&mut self, runs: &[Run], clusters: &[Cluster], mut bounds: (i64, i64), default_weight: u64) {
        let mut order: smallvec::SmallVec<[&Cluster; 4]> = clusters.iter().collect();
        sort_by_key(&mut order, |cluster| std::cmp::Reverse(cluster.weight));
        let mut left = clusters.iter().map(|cluster| cluster.weight).sum::<u64>() + default_weight;
        if order.is_empty() {
            self.jump(0);
        }
        for (index, cluster) in order.iter().enumerate() {
            let runs = &runs[cluster.runs.clone()];
            let low = runs[0].low;
            let high = runs[runs.len() - 1].high;
            let is_last = index + 1 == order.len();
            left -= cluster.weight;
            let certain = is_last && self.exhaustive || (low, high) == bounds;
            let miss = (!certain).then(|| (if is_last { self.edges[0].clone() } else { self.new_edge() }, left));
            let next = miss.as_ref().map(|(edge, _)| edge.to);
            match (cluster.kind, miss) {
                (Kind::Range, None) => self.jump(runs[0].edge),
                (Kind::Range, Some(miss)) => self.test_run(runs[0], bounds, miss),
                (Kind::Table, miss) => self.table(runs, cluster.weight, bounds, is_last, miss),
                (Kind::Bits, miss) => self.bit_tests(runs, cluster.weight, is_last, miss),
            }
            let Some(next) = next else { return };
            self.cursor.block = next;
            if low == bounds.0 {
                bounds.0 = high + 1;
            } else if high == bounds.1 {
                bounds.1 = low - 1;
            }
        }
    }

    fn jump(&mut self, edge: u32) {
        let edge = &self.edges[edge as usize];
        self.cursor.jump(edge.to, &edge.args);
    }

    fn compare(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.cursor.constant(self.cursor.ty(value), bits);
        self.cursor.compare(op, value, constant)
    }

    fn branch(&mut self, condition: Value, then: (Edge, u64), otherwise: (Edge, u64)) {
        let excess = then.1.max(otherwise.1).checked_ilog2().unwrap_or(0).saturating_sub(30);
        let weigh = |(edge, weight): (Edge, u64)| Edge {
            weight: if self.weighted { (weight >> excess).max(1) as u32 } else { 0 },
            ..edge
        };
        self.cursor.branch(condition, weigh(then), weigh(otherwise));
    }

    fn minus(&mut self, value: Value, low: i64) -> Value {
        if low == 0 { value } else { self.cursor.binary_const(Op::Add, value, low.wrapping_neg() as u64) }
    }

    fn test_run(&mut self, Run { low, high, edge, weight }: Run, bounds: (i64, i64), miss: (Edge, u64)) {
        let inside = match () {
            _ if low == high => self.compare(Op::Eq, self.value, low as u64),
            _ if low == bounds.0 => self.compare(Op::Sle, self.value, high as u64),
            _ if high == bounds.1 => self.compare(Op::Sge, self.value, low as u64),
            _ if self.fuses_ranges => {
                let distance = self.minus(self.value, low);
                self.compare(Op::Ule, distance, high.abs_diff(low))
            }
            _ => {
                let above = self.compare(Op::Sge, self.value, low as u64);
                let next = self.new_edge();
                self.branch(above, (next.clone(), weight), miss.clone());
                self.cursor.block = next.to;
                self.compare(Op::Sle, self.value, high as u64)
            }
        };
        self.branch(inside, (self.edges[edge as usize].clone(), weight), miss);
    }

    /// The value's distance from `low` as an `i64`, in a block that is reached only if the value is in `low..=high`.
    fn index(&mut self, low: i64, high: i64, weight: u64, miss: Option<(Edge, u64)>) -> Value {
        let mut value = self.value;
        if self.cursor.ty(value).bits() < 32 {
            value = self.cursor.resize(if low < 0 { Op::SExt } else { Op::ZExt }, value, Type::I32);
        }
        let distance = self.minus(value, low);
        if let Some(miss) = miss {
            let inside = self.compare(Op::Ule, distance, high.abs_diff(low));
            let next = self.new_edge();
            // Even without weights, the number of cases says which way is likelier.
            let weighted = std::mem::replace(&mut self.weighted, true);
            self.branch(inside, (next.clone(), weight), miss);
            self.weighted = weighted;
            self.cursor.block = next.to;
        }
        self.cursor.resize(Op::ZExt, distance, Type::I64)
    }

    /// Only the last cluster of a chain may be padded, since the values round it then belong to no other.
    fn table(&mut self, runs: &[Run], weight: u64, bounds: (i64, i64), is_last: bool, mut miss: Option<(Edge, u64)>) {
        let mut low = runs[0].low;
        let mut high = runs[runs.len() - 1].high;
        if is_last && low.abs_diff(bounds.0).saturating_add(bounds.1.abs_diff(high)) <= MAX_PADDING && bounds.0 >= 0 {
            low = bounds.0;
            high = bounds.1;
            miss = None;
        }
        if is_last && (0..=MAX_PADDING as i64 / 4).contains(&low) {
            low = 0;
        }
        let index = self.index(low, high, weight, miss);
        let mut numbers = FxHashMap::default();
        let mut edges = Vec::<Edge>::new();
        let mut cases = Vec::new();
        let mut rest = runs;
        for value in low..=high {
            rest = &rest[usize::from(rest.first().is_some_and(|run| run.high < value))..];
            let run = rest.first().filter(|run| run.low <= value);
            let taken = run.map_or(if self.exhaustive { runs[0].edge } else { 0 }, |run| run.edge);
            let edge = *numbers.entry(taken).or_insert_with(|| {
                edges.push(self.edges[taken as usize].clone());
                edges.len() as u32 - 1
            });
            cases.push(Case { value: value.abs_diff(low), edge });
        }
        let cases = self.cursor.function.cases.push(cases);
        self.cursor.terminate(Op::JumpTable(cases), &[index], edges);
    }

    fn bit_tests(&mut self, runs: &[Run], weight: u64, is_last: bool, miss: Option<(Edge, u64)>) {
        let high = runs[runs.len() - 1].high;
        let low = if is_last && runs[0].low > 0 && high < 64 { 0 } else { runs[0].low };
        let index = self.index(low, high, weight, miss);
        let mut masks = smallvec::SmallVec::<[(u32, u64, u64); 3]>::new();
        for run in runs {
            let bits = (u64::MAX >> (63 - (run.high - run.low))) << (run.low - low);
            match masks.iter_mut().find(|(edge, ..)| *edge == run.edge) {
                Some((_, mask, weight)) => (*mask, *weight) = (*mask | bits, *weight + run.weight),
                None => masks.push((run.edge, bits, run.weight)),
            }
        }
        sort_by_key(&mut masks, |&(.., weight)| std::cmp::Reverse(weight));
        let covered = masks.iter().map(|(_, mask, _)| mask.count_ones()).sum::<u32>() > (high - low) as u32;
        let fallback = if covered || self.exhaustive { masks.pop().map_or(0, |(edge, ..)| edge) } else { 0 };
        let mut left = weight + 1;
        for (position, &(edge, mask, weight)) in masks.iter().enumerate() {
            let mask = self.cursor.constant(Type::I64, mask);
            let shifted = self.cursor.binary(Op::LShr, mask, index);
            let bit = self.cursor.binary_const(Op::And, shifted, 1);
            let is_set = self.compare(Op::Ne, bit, 0);
            let next =
                if position + 1 == masks.len() { self.edges[fallback as usize].clone() } else { self.new_edge() };
            left -= weight;
            self.branch(is_set, (self.edges[edge as usize].clone(), weight), (next.clone(), left));
            self.cursor.block = next.to;
        }
        if masks.is_empty() {
            self.jump(fallback);
        }
    }
}
