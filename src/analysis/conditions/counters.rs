//! What holds of a loop's parameters on every trip, by induction: it holds on the way in, and the tests on each way back
//! keep it so. That is how `i < n` is known in a loop whose only test is `i + 1 != n`.

use smallvec::SmallVec;

use super::constants::Optimist;
use super::query::{Everywhere, no_wrap};
use super::{Conditions, Query, is_word};
use crate::analysis::{Known, Orders, Range, Sign};
use crate::ir::{Block, Function, Op, Promises, Value};

/// A loop with more ways back, or more parameters, is not looked into.
const MAX_BACK_EDGES: usize = 4;
const MAX_PARAMS: usize = 16;
/// How many dominators above the end of a trip are searched for tests.
const MAX_CLIMB: usize = 24;

/// One way round the loop.
struct Trip<'f> {
    args: &'f [Value],
    /// The conditions that are tested on it, each with its outcome.
    tests: SmallVec<[(Value, bool); 4]>,
}

impl Trip<'_> {
    /// What the tests compare a value with, and how it stands to that.
    fn comparisons(&self, function: &Function, value: Value) -> impl Iterator<Item = (Orders, Value)> {
        self.tests.iter().filter_map(move |&(test, truth)| {
            let inst = &function[test];
            let orders = Orders::of(inst.op).map(|orders| if truth { orders } else { !orders })?;
            let [a, b] = [0, 1].map(|index| function.resolve(inst.args[index]));
            if a == value { Some((orders, b)) } else { (b == value).then(|| (orders.swapped(), a)) }
        })
    }

    fn orders(&self, function: &Function, value: Value, limit: Value) -> Orders {
        let found = self.comparisons(function, value).filter(|&(_, other)| other == limit);
        found.fold(Orders::all(), |possible, (orders, _)| possible & orders)
    }
}

/// One parameter of a loop.
struct Counter<'c> {
    function: &'c Function,
    trips: &'c [Trip<'c>],
    index: usize,
    param: Value,
}

impl Counter<'_> {
    fn next(&self, trip: &Trip) -> Value {
        self.function.resolve(trip.args[self.index])
    }

    /// The constant that a trip adds.
    fn step(&self, trip: &Trip) -> Option<i128> {
        let function = self.function;
        let next = self.next(trip);
        let inst = &function[next];
        if next == self.param {
            return Some(0);
        }
        if !matches!(inst.op, Op::Add | Op::Sub | Op::PtrAdd) || function.resolve(inst.args[0]) != self.param {
            return None;
        }
        let step = i128::from(function.as_signed_const(function.resolve(inst.args[1]))?);
        Some(if inst.op == Op::Sub { -step } else { step })
    }

    /// How it stands to a limit on every trip, given how it does at first.
    fn invariant(&self, limit: Value, at_first: Orders) -> Orders {
        let after = |trip: &Trip, assumed: Orders| {
            let before = assumed & trip.orders(self.function, self.param, limit);
            let step = self.step(trip);
            let mut after = if step == Some(0) { before } else { Orders::all() };
            for sign in Sign::BOTH {
                if step == Some(1) && before.implies(sign.less()) {
                    after &= sign.at_most();
                }
                if step == Some(-1) && before.implies(sign.greater()) {
                    after &= sign.at_least();
                }
            }
            after & trip.orders(self.function, self.next(trip), limit)
        };
        let is_kept = |&guess: &Orders| {
            at_first.implies(guess) && self.trips.iter().all(|trip| after(trip, guess).implies(guess))
        };
        let guesses = Sign::BOTH.map(|sign| [sign.less(), sign.at_most(), sign.greater(), sign.at_least()]);
        guesses.into_iter().flatten().chain([!Orders::EQUAL]).filter(is_kept).fold(Orders::all(), Orders::intersection)
    }

    /// Whether the input rules out that a trip's step wraps, by a promise or by a test for overflow.
    fn is_promised(&self, trip: &Trip, sign: Sign) -> bool {
        let function = self.function;
        let next = &function[self.next(trip)];
        let test = match (next.op, sign) {
            (Op::PtrAdd, Sign::Signed) => return false,
            // Without sign, a negative constant is a large one, and the step goes the other way.
            (_, Sign::Unsigned) if function.as_signed_const(function.resolve(next.args[1])) < Some(0) => return false,
            (Op::PtrAdd, _) => return next.promises.intersects(Promises::IN_BOUNDS | Promises::NO_UNSIGNED_WRAP),
            (Op::Add, Sign::Unsigned) => Op::UAddO,
            (Op::Add, Sign::Signed) => Op::SAddO,
            (_, Sign::Unsigned) => Op::USubO,
            (_, Sign::Signed) => Op::SSubO,
        };
        let is_checked = |&(condition, truth): &(Value, bool)| {
            !truth && function[condition].op == test && function[condition].args == next.args
        };
        next.promises.contains(no_wrap(sign)) || trip.tests.iter().any(is_checked)
    }
}

impl Conditions<'_> {
    /// Adds what holds on every trip, if the block that has just been entered starts a loop.
    pub fn learn_counters(&mut self, function: &Function, header: Block, known: Everywhere) {
        if self.cfg.incoming(header).len() > 1
            && let Some(entry) = self.only_entry(header)
        {
            self.learn_by_induction(function, header, entry, known);
            self.counts[header] = self.facts.len() as u32;
        }
    }

    fn learn_by_induction(&mut self, function: &Function, header: Block, entry: (Block, u32), known: Everywhere) {
        let params = &function.blocks[header].params;
        let incoming = self.cfg.incoming(header);
        if params.is_empty() || params.len() > MAX_PARAMS || incoming.len() > 1 + MAX_BACK_EDGES {
            return;
        }
        let back_edges = incoming.iter().filter(|&&edge| edge != entry);
        let trips: SmallVec<[_; 1]> = back_edges.map(|&edge| self.trip(function, header, edge)).collect();
        for (index, &param) in params.iter().enumerate() {
            let ty = function[param].ty;
            if function[param].op != Op::Param || !is_word(ty) || ty.address_space().is_some_and(|space| space != 0) {
                continue;
            }
            let counter = Counter { function, trips: &trips, index, param };
            let first = function.resolve(function.blocks[entry.0].edges[entry.1 as usize].args[index]);
            // A sum is a counter, and never a constant.
            if function.as_const(first).is_some() && !trips.iter().all(|trip| counter.step(trip).is_some()) {
                let homes = self.homes.get_or_insert_with(|| function.homes());
                if let Some(bits) = Optimist::new(function, self.cfg, homes).constant(param) {
                    self.compare(function, param, Orders::EQUAL, bits);
                    continue;
                }
            }
            let ends = [param, counter.next(&trips[0])];
            let compared = ends.into_iter().flat_map(|value| trips[0].comparisons(function, value));
            let mut limits: SmallVec<[Value; 4]> = compared.map(|(_, limit)| limit).collect();
            limits.dedup();
            for limit in limits {
                if self.is_fixed(function, limit, header) {
                    let orders = counter.invariant(limit, Query::new(self, function, known).orders(first, limit));
                    self.relate_if_any(function, param, orders, limit);
                }
            }
            for sign in Sign::BOTH {
                let orders = self.direction(&counter, sign, header, known);
                self.relate_if_any(function, param, orders, first);
            }
        }
    }

    fn relate_if_any(&mut self, function: &Function, a: Value, orders: Orders, b: Value) {
        if orders != Orders::all() {
            self.relate(function, a, orders, b);
        }
    }

    /// How a parameter stands to its first value: it stays on one side if all steps go one way, and none wraps.
    fn direction(&mut self, counter: &Counter, sign: Sign, header: Block, known: Everywhere) -> Orders {
        let function = counter.function;
        let mut possible = Orders::EQUAL;
        for trip in counter.trips {
            let Some(step) = counter.step(trip) else { return Orders::all() };
            if step == 0 {
                continue;
            }
            if !counter.is_promised(trip, sign) {
                let mut before = Query::new(self, function, known).known(counter.param);
                for (orders, limit) in trip.comparisons(function, counter.param) {
                    let is_fixed = self.is_fixed(function, limit, header);
                    let anything = Known::nothing(function[limit].ty);
                    let limit = if is_fixed { Query::new(self, function, known).known(limit) } else { anything };
                    before = before.given(orders, limit);
                }
                let (least, greatest) = before.range().bounds(sign);
                let (lowest, highest) = Range::full(before.width()).bounds(sign);
                if least + step < lowest || greatest + step > highest {
                    return Orders::all();
                }
            }
            possible |= if step > 0 { sign.greater() } else { sign.less() };
        }
        possible
    }

    /// Whether a value that a loop uses is the same on every trip.
    fn is_fixed(&mut self, function: &Function, value: Value, header: Block) -> bool {
        // What has been made since stands for something above the loop, since the walk has not been inside yet.
        let home = self.homes.get_or_insert_with(|| function.homes()).get(value);
        home.is_none_or(|&home| !self.dominators.dominates(header, home))
    }

    fn trip<'f>(&self, function: &'f Function, header: Block, (latch, edge): (Block, u32)) -> Trip<'f> {
        let above = |&block: &Block| (block != header).then(|| self.dominators.parent(block));
        let blocks = std::iter::successors(Some(latch), above).take(MAX_CLIMB).filter(|&block| block != header);
        let only_edges = blocks.filter_map(|block| match self.cfg.incoming(block) {
            &[edge] => Some(edge),
            _ => None,
        });
        let mut tests = SmallVec::new();
        for (from, edge) in only_edges.chain([(latch, edge)]) {
            let branch = &function[function.terminator(from)];
            if branch.op == Op::Branch {
                tests.push((function.resolve(branch.args[0]), edge == 0));
            }
        }
        Trip { args: &function.blocks[latch].edges[edge as usize].args, tests }
    }
}
