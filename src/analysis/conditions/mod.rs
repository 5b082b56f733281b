//! What the branches above a block, and the loops round it, say of values.
//!
//! Such a fact holds only in part of the function, so it is never a union in the e-graph. A walk over the dominator tree
//! files each under its value, and takes it back on leaving the subtree. To file one costs next to nothing: all
//! reasoning waits for a [`Query`].

mod constants;
mod counters;
mod query;

pub(crate) use query::Query;
use smallvec::SmallVec;

use super::{Known, Orders, Range, Sign};
use crate::ir::{Arena, Block, Cfg, Dominators, Function, Module, Op, Promises, Type, Value};

/// How many `and`s and `or`s a condition is taken apart through.
const MAX_DEPTH: u32 = 4;
/// How many of a value's facts are looked at, from the latest.
const MAX_FACTS: usize = 8;
/// The most cases of a switch that an edge learns from.
const MAX_CASES: usize = 16;

#[derive(Clone, Copy)]
enum Claim {
    Within(Range),
    Not(u64),
    /// It stands in one of these orders to another value.
    Versus(Orders, Value),
}

struct Fact {
    subject: Value,
    claim: Claim,
    /// One more than the place of the subject's previous fact, or 0.
    previous: u32,
}

pub(crate) struct Conditions<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    facts: Vec<Fact>,
    /// One more than the place of each value's latest fact, or 0. Values beyond its end have none.
    latest: Vec<u32>,
    /// How many facts hold in each block that has been entered.
    counts: Arena<Block, u32>,
    /// The block of each value, once a loop has needed that.
    homes: Option<Arena<Value, Block>>,
}

impl<'a> Conditions<'a> {
    pub fn new(function: &Function, module: &'a Module, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let counts = Arena::filled(function.blocks.len(), 0);
        Conditions { module, cfg, dominators, facts: Vec::new(), latest: Vec::new(), counts, homes: None }
    }

    /// Blocks are entered in a pre-order of the dominator tree.
    pub fn enter(&mut self, function: &Function, block: Block) {
        self.keep(self.counts[self.dominators.parent(block)] as usize);
        if let Some((from, edge)) = self.only_entry(block) {
            self.take_edge(function, from, edge);
        }
        self.counts[block] = self.facts.len() as u32;
    }

    /// A way back from a block below has come through one of the other edges first.
    fn only_entry(&self, block: Block) -> Option<(Block, u32)> {
        let mut entries = self.cfg.incoming(block).iter().filter(|&&(from, _)| !self.dominators.dominates(block, from));
        let first = *entries.next()?;
        entries.next().is_none().then_some(first)
    }

    /// Whether more is known of a value here than on every path to a block below the current one's dominators.
    pub fn know_more_than_at(&self, value: Value, join: Block) -> bool {
        self.latest.get(value.0 as usize).is_some_and(|&latest| latest > self.counts[self.dominators.parent(join)])
    }

    /// Calls `ask` with what holds on an edge out of the current block.
    pub fn along<T>(&mut self, function: &Function, from: Block, edge: u32, ask: impl FnOnce(&Self) -> T) -> T {
        let count = self.facts.len();
        self.take_edge(function, from, edge);
        let answer = ask(self);
        self.keep(count);
        answer
    }

    #[inline]
    pub fn has_facts(&self, value: Value) -> bool {
        self.latest.get(value.0 as usize).is_some_and(|&latest| latest > 0)
    }

    /// The number that a value has just been found to be.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.claims(value).next()? {
            Claim::Within(Range { unsigned: (least, greatest), .. }) if least == greatest => Some(least),
            _ => None,
        }
    }

    /// Whether there is anything to know of a value here that its operation does not say.
    pub fn speak_of(&self, function: &Function, value: Value) -> bool {
        function[value].promises.contains(Promises::IN_RANGE) || self.has_facts(value)
    }

    fn claims(&self, value: Value) -> impl Iterator<Item = Claim> {
        let fact = |number: u32| self.facts.get(number.checked_sub(1)? as usize);
        let latest = self.latest.get(value.0 as usize).and_then(|&number| fact(number));
        std::iter::successors(latest, move |later| fact(later.previous)).take(MAX_FACTS).map(|fact| fact.claim)
    }

    /// Takes back all but the first so many facts.
    fn keep(&mut self, count: usize) {
        for fact in self.facts.drain(count..).rev() {
            self.latest[fact.subject.0 as usize] = fact.previous;
        }
    }

    fn file(&mut self, function: &Function, subject: Value, claim: Claim) {
        if self.latest.len() <= subject.0 as usize {
            self.latest.resize(function.insts.len(), 0);
        }
        let previous = std::mem::replace(&mut self.latest[subject.0 as usize], self.facts.len() as u32 + 1);
        self.facts.push(Fact { subject, claim, previous });
    }

    fn take_edge(&mut self, function: &Function, from: Block, edge: u32) {
        let terminator = &function[function.terminator(from)];
        match terminator.op {
            Op::Branch => self.assume(function, terminator.args[0], edge == 0, MAX_DEPTH),
            Op::Switch(cases) => {
                let value = function.resolve(terminator.args[0]);
                let ty = function[value].ty;
                let cases = &function.cases[cases];
                // Each edge searches the cases, so there must be few of one or the other.
                if !is_word(ty) || cases.len().min(function.blocks[from].edges.len()) > MAX_CASES {
                    return;
                }
                if edge == 0 {
                    let others = cases.iter().take(MAX_CASES).filter(|case| case.edge != 0);
                    return others.for_each(|case| self.compare(function, value, !Orders::EQUAL, case.value));
                }
                let own: SmallVec<[_; 4]> = cases.iter().filter(|case| case.edge == edge).collect();
                if let Some(range) =
                    own.iter().map(|case| Known::constant(ty, case.value).range()).reduce(Range::either)
                {
                    self.bound(function, value, range);
                }
            }
            _ => {}
        }
    }

    fn assume(&mut self, function: &Function, condition: Value, truth: bool, depth: u32) {
        let condition = function.resolve(condition);
        let inst = &function[condition];
        if inst.op.is_leaf() {
            return;
        }
        self.file(function, condition, Claim::Within(Known::constant(Type::I1, truth.into()).range()));
        let arg = |index: usize| function.resolve(inst.args[index]);
        let is = |index: usize, truth: bool| function.as_const(arg(index)) == Some(truth.into());
        let parts: &[usize] = match inst.op {
            _ if depth == 0 => return,
            Op::And if truth => &[0, 1],
            Op::Or if !truth => &[0, 1],
            Op::Select if truth && is(2, false) => &[0, 1],
            Op::Select if !truth && is(1, true) => &[0, 2],
            Op::Xor if is(1, true) => return self.assume(function, arg(0), !truth, depth - 1),
            Op::Trunc if inst.promises.contains(Promises::NO_UNSIGNED_WRAP) => {
                return self.compare(function, arg(0), Orders::EQUAL, truth.into());
            }
            op => {
                if let Some(orders) = Orders::of(op) {
                    self.relate(function, arg(0), if truth { orders } else { !orders }, arg(1));
                }
                return;
            }
        };
        parts.iter().for_each(|&part| self.assume(function, arg(part), truth, depth - 1));
    }

    fn relate(&mut self, function: &Function, a: Value, orders: Orders, b: Value) {
        let ty = function[a].ty;
        // Where an object lies in another address space may be for a collector to say, and to change.
        let may_move = ty.address_space().is_some_and(|space| space != 0);
        if !is_word(ty) || may_move && orders != Orders::EQUAL && orders != !Orders::EQUAL {
            return;
        }
        for (subject, orders, other) in [(a, orders, b), (b, orders.swapped(), a)] {
            match function[other].op {
                _ if matches!(function[subject].op, Op::Const(_) | Op::Undef) => {}
                Op::Const(bits) => self.compare(function, subject, orders, bits),
                Op::Undef => {}
                _ => self.file(function, subject, Claim::Versus(orders, other)),
            }
        }
    }

    fn compare(&mut self, function: &Function, value: Value, orders: Orders, bits: u64) {
        let ty = function[value].ty;
        if !is_word(ty) || matches!(function[value].op, Op::Const(_) | Op::Undef) {
            return;
        }
        if orders == !Orders::EQUAL {
            return self.file(function, value, Claim::Not(bits));
        }
        let number = Known::constant(ty, bits).range();
        let range =
            if orders == Orders::EQUAL { number } else { Range::full(ty.bits()).given(ty.bits(), orders, number) };
        self.bound(function, value, range);
    }

    /// Files a range for a value, and what follows from that for its operand.
    fn bound(&mut self, function: &Function, value: Value, range: Range) {
        let inst = &function[value];
        if matches!(inst.op, Op::Const(_) | Op::Undef) {
            return;
        }
        self.file(function, value, Claim::Within(range));
        let Some(operand) = inst.args.first().map(|&arg| function.resolve(arg)) else { return };
        let (sign, offset) = match inst.op {
            // One test of `x - low` is how both ends of a range are checked.
            Op::Add => (Sign::Unsigned, function.as_const(function.resolve(inst.args[1]))),
            Op::ZExt => (Sign::Unsigned, Some(0)),
            Op::SExt => (Sign::Signed, Some(0)),
            _ => return,
        };
        if let Some(offset) = offset.map(i128::from)
            && !function[operand].op.is_leaf()
        {
            let width = function[operand].ty.bits();
            let (least, greatest) = range.bounds(sign);
            let (lowest, highest) = Range::full(width).bounds(sign);
            let bounds = (least.max(lowest) - offset, greatest.min(highest) - offset);
            self.file(function, operand, Claim::Within(Range::wrapping(width, bounds)));
        }
    }
}

/// Whether a type has bits and a range to be known.
pub(crate) fn is_word(ty: Type) -> bool {
    (ty.is_int() || ty.is_pointer()) && !ty.is_vector() && ty.lane_bits() <= 64
}
