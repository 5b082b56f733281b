//! Reasons about values at one place: by their ranges, by their operations, and along chains of comparisons.
//!
//! Unlike the e-graph, this may rest on promises. An answer changes one instruction or edge, and no other.

use smallvec::SmallVec;

use super::{Claim, Conditions, is_word};
use crate::analysis::address::parameter;
use crate::analysis::{Known, Orders, Range, Sign};
use crate::ir::{Edge, Function, Op, Param, PointerFacts, Promises, StatedRange, Value};

/// How many values one query may look at. One that an edge decides is decided soon, and there are many edges.
const MAX_STEPS: u32 = 24;
const MAX_STEPS_THROUGH_EDGE: u32 = 10;
/// How many levels of operands a range is worked out from, and how many links a chain of comparisons may have.
const DEPTH: u32 = 3;
const LINKS: u32 = 2;
/// How many answers a query keeps.
const MAX_ANSWERS: usize = 8;

/// What holds of each value on every path, if an e-graph has worked that out already.
pub(crate) type Everywhere<'a> = Option<&'a dyn Fn(Value) -> Known>;

pub(crate) struct Query<'q> {
    conditions: &'q Conditions<'q>,
    function: &'q Function,
    everywhere: Everywhere<'q>,
    through: Option<&'q Edge>,
    steps: u32,
    /// How often something has been used that does not hold on every path.
    local_facts: u32,
    /// A chain of comparisons asks for the same few values again and again.
    answers: SmallVec<[Answer; MAX_ANSWERS]>,
}

struct Answer {
    value: Value,
    depth: u32,
    known: Known,
    /// What it took, which each further use counts too.
    steps: u32,
    local_facts: u32,
}

impl<'q> Query<'q> {
    pub fn new(conditions: &'q Conditions, function: &'q Function, everywhere: Everywhere<'q>) -> Self {
        Query {
            conditions,
            function,
            everywhere,
            through: None,
            steps: MAX_STEPS,
            local_facts: 0,
            answers: SmallVec::new(),
        }
    }

    /// Asks about the block that an edge leads to, as if it had no other. That block must start no cycle, or its
    /// parameters would stand for two values.
    pub fn through(mut self, edge: &'q Edge) -> Self {
        self.through = Some(edge);
        self.steps = MAX_STEPS_THROUGH_EDGE;
        self
    }

    /// What is known of an integer or a pointer of at most 64 bits.
    pub fn known(&mut self, value: Value) -> Known {
        self.known_within(value, DEPTH)
    }

    /// How two such values can stand to each other.
    pub fn orders(&mut self, a: Value, b: Value) -> Orders {
        self.orders_within(a, b, LINKS)
    }

    fn resolve(&self, value: Value) -> Value {
        let value = self.function.resolve(value);
        let argument = |edge: &Edge| {
            let index = self.function.blocks[edge.to].params.iter().position(|&param| param == value)?;
            Some(edge.args[index])
        };
        if self.function[value].op == Op::Param { self.through.and_then(argument).unwrap_or(value) } else { value }
    }

    fn known_within(&mut self, value: Value, depth: u32) -> Known {
        let value = self.resolve(value);
        let function = self.function;
        let inst = &function[value];
        if let Op::Const(bits) = inst.op {
            return Known::constant(inst.ty, bits);
        }
        if let Some(bits) = self.conditions.constant(value) {
            self.local_facts += 1;
            return Known::constant(inst.ty, bits);
        }
        if let Some(answer) = self.answers.iter().find(|answer| answer.value == value && answer.depth >= depth) {
            self.steps = self.steps.saturating_sub(if answer.depth == depth { answer.steps } else { 1 });
            self.local_facts += answer.local_facts;
            return answer.known;
        }
        let steps = self.steps;
        let local_facts = self.local_facts;
        let known = self.work_out(value, depth);
        if self.answers.len() < MAX_ANSWERS && self.local_facts > local_facts {
            let steps = steps - self.steps;
            self.answers.push(Answer { value, depth, known, steps, local_facts: self.local_facts - local_facts });
        }
        known
    }

    fn work_out(&mut self, value: Value, depth: u32) -> Known {
        let inst = &self.function[value];
        self.steps = self.steps.saturating_sub(1);
        let mut known = self.everywhere.map_or_else(|| Known::nothing(inst.ty), |everywhere| everywhere(value));
        if let Some(bounds) = self.stated_bounds(value) {
            self.local_facts += 1;
            known = known.within(Range::wrapping(known.width(), bounds));
        }
        let goes_on = depth > 0 && self.steps > 0;
        if goes_on
            && inst.op.is_pure()
            && let Some(computed) = self.compute(value, depth - 1)
        {
            known = known.both(computed);
        }
        let mut excluded = SmallVec::<[u64; 4]>::new();
        for claim in self.conditions.claims(value) {
            self.local_facts += 1;
            match claim {
                Claim::Within(range) => known = known.within(range),
                Claim::Not(bits) => excluded.push(bits),
                // To differ from a value says something only if that is a number, which it seldom turns out to be.
                Claim::Versus(orders, _) if orders == !Orders::EQUAL => {}
                Claim::Versus(orders, other) if goes_on => {
                    known = known.given(orders, self.known_within(other, depth.min(2) - 1));
                }
                // To be at most, or at least, just anything says nothing.
                Claim::Versus(orders, _) if orders.contains(Orders::EQUAL) => {}
                Claim::Versus(orders, _) => known = known.given(orders, Known::nothing(inst.ty)),
            }
        }
        // A number can only be cut off an end of the range, so these come last, and from the earliest.
        excluded.iter().rev().fold(known, |known, &bits| known.given(!Orders::EQUAL, Known::constant(inst.ty, bits)))
    }

    /// The range that the input states for a value, or that an address has by its nature.
    fn stated_bounds(&self, value: Value) -> Option<(i128, i128)> {
        let module = self.conditions.module;
        let function = self.function;
        let inst = &function[value];
        if let Some(StatedRange { ty, first, last }) = module.ranges.of(inst) {
            return Some((first.into(), i128::from(first) + i128::from(last.wrapping_sub(first) & ty.lane_mask())));
        }
        let is_stated = |param: &Param| param.facts.contains(PointerFacts::NOT_NULL);
        let is_not_null = match inst.op {
            _ if !inst.ty.is_pointer() => false,
            Op::Param => parameter(function, value).is_some_and(is_stated),
            Op::Result(index) => function[inst.args[0]].op.call().is_some_and(|call| {
                function.calls[call].signature.results.get(usize::from(index)).is_some_and(is_stated)
            }),
            Op::Slot(_) => true,
            // A section of its own may be linked at address 0.
            Op::Symbol(symbol) => module.symbols[symbol].is_defined() && module.symbols[symbol].section.is_none(),
            _ => false,
        };
        is_not_null.then_some((1, u64::MAX.into()))
    }

    /// What follows from a value's operation.
    fn compute(&mut self, value: Value, depth: u32) -> Option<Known> {
        let function = self.function;
        let inst = &function[value];
        let from = function[*inst.args.first()?].ty;
        if !is_word(from) || !crate::analysis::floats(function, value) || matches!(inst.op, Op::Machine(_)) {
            return None;
        }
        if let Some(test) = Orders::of(inst.op) {
            let links = depth.min(LINKS);
            let truth = self.orders_within(inst.args[0], inst.args[1], links).decide(test)?;
            self.local_facts += 1;
            return Some(Known::constant(inst.ty, truth.into()));
        }
        let local_facts = self.local_facts;
        let mut operands = [Known::nothing(inst.ty); 3];
        for (known, &arg) in operands.iter_mut().zip(&inst.args) {
            *known = self.known_within(arg, depth);
        }
        let has_promise = matches!(inst.op, Op::Add | Op::Sub | Op::Mul | Op::PtrAdd) && !inst.promises.is_empty();
        if self.everywhere.is_some() && self.local_facts == local_facts && !has_promise {
            return None;
        }
        self.local_facts += u32::from(has_promise);
        let mut known = Known::of(inst.op, inst.ty, from, operands);
        let [a, b, _] = operands.map(Known::range);
        // An offset that is not negative, and stays within the object, does not wrap.
        let is_upwards = inst.promises.contains(Promises::IN_BOUNDS) && b.signed.0 >= 0;
        for sign in Sign::BOTH {
            let op = match inst.op {
                Op::Add | Op::Sub | Op::Mul if inst.promises.contains(no_wrap(sign)) => inst.op,
                Op::PtrAdd if sign == Sign::Unsigned && (is_upwards || inst.promises.contains(no_wrap(sign))) => {
                    Op::Add
                }
                _ => continue,
            };
            let (least, greatest) = Range::exact(op, sign, a, b);
            let (lowest, highest) = Range::full(known.width()).bounds(sign);
            known = known.within(Range::wrapping(known.width(), (least.max(lowest), greatest.min(highest))));
        }
        Some(known)
    }

    fn orders_within(&mut self, a: Value, b: Value, links: u32) -> Orders {
        let function = self.function;
        let a = self.resolve(a);
        let b = self.resolve(b);
        if a == b && function[a].op != Op::Undef {
            return Orders::EQUAL;
        }
        let mut possible = self.known_within(a, links + 1).orders(self.known_within(b, links + 1));
        for (subject, other, is_swapped) in [(a, b, false), (b, a, true)] {
            let found = match function[other].op {
                _ if function[subject].op.is_leaf() => continue,
                // Against a number, the ranges have said all but this.
                Op::Const(bits) => {
                    let is_excluded = |claim| matches!(claim, Claim::Not(excluded) if excluded == bits);
                    if self.conditions.claims(subject).any(is_excluded) { !Orders::EQUAL } else { continue }
                }
                _ => self.by_links(subject, other, links),
            };
            possible &= if is_swapped { found.swapped() } else { found };
        }
        possible
    }

    /// How `a` stands to `b`, by way of what it has been compared with or is computed from.
    fn by_links(&mut self, a: Value, b: Value, links: u32) -> Orders {
        let mut possible = Orders::all();
        for claim in self.conditions.claims(a) {
            match claim {
                Claim::Versus(orders, other) if self.resolve(other) == b => possible &= orders,
                Claim::Versus(orders, other) if orders != !Orders::EQUAL && self.may_follow(links) => {
                    possible &= orders.then(self.orders_within(other, b, links - 1));
                }
                _ => {}
            }
        }
        if self.may_follow(links) { possible & self.by_operation(a, b, links - 1) } else { possible }
    }

    fn may_follow(&self, links: u32) -> bool {
        links > 0 && self.steps > 0
    }

    fn by_operation(&mut self, a: Value, b: Value, links: u32) -> Orders {
        let function = self.function;
        let inst = &function[a];
        let unsigned = Sign::Unsigned;
        let (to_operands, operands): (Orders, &[Value]) = match inst.op {
            Op::And | Op::UMin => (unsigned.at_most(), &inst.args),
            Op::Or | Op::UMax => (unsigned.at_least(), &inst.args),
            Op::SMin => (Sign::Signed.at_most(), &inst.args),
            Op::SMax => (Sign::Signed.at_least(), &inst.args),
            Op::LShr | Op::UDiv | Op::USubSat => (unsigned.at_most(), &inst.args[..1]),
            Op::URem if self.known_within(inst.args[1], 1).range().unsigned.0 > 0 => (unsigned.less(), &inst.args[1..]),
            Op::Add | Op::Sub => return self.by_sum(a, b, links),
            Op::ZExt | Op::SExt => return self.by_extensions(a, b, links),
            _ => return Orders::all(),
        };
        let through = |&operand: &Value| to_operands.then(self.orders_within(operand, b, links));
        operands.iter().map(through).fold(Orders::all(), Orders::intersection)
    }

    /// A sum that does not wrap lies on one side of its first operand.
    fn by_sum(&mut self, sum: Value, b: Value, links: u32) -> Orders {
        let inst = &self.function[sum];
        let [x, y] = [inst.args[0], inst.args[1]];
        let onward = self.orders_within(x, b, links);
        if onward == Orders::all() {
            return onward;
        }
        let width = inst.ty.bits();
        let start = self.known_within(x, 2).range();
        let step = self.known_within(y, 1).range();
        let mut possible = Orders::all();
        for sign in Sign::BOTH {
            // What is added, as a true number. A negative one is subtracted, however the sum is read.
            let (lowest, highest) = Range::full(width).bounds(sign);
            let (first, last) = start.bounds(sign);
            let signed = |(least, greatest): (i128, i128)| {
                if inst.op == Op::Add { (least, greatest) } else { (-greatest, -least) }
            };
            let is_safe = inst.promises.contains(no_wrap(sign))
                || inst.op == Op::Sub
                    && sign == Sign::Unsigned
                    && self.orders_within(y, x, links).implies(sign.at_most());
            let (least, greatest) = signed(step.bounds(if is_safe { sign } else { Sign::Signed }));
            if !is_safe && (first + least < lowest || last + greatest > highest) {
                continue;
            }
            let to_start = match (least, greatest) {
                (1.., _) => sign.greater(),
                (0, _) => sign.at_least(),
                (_, ..0) => sign.less(),
                (_, 0) => sign.at_most(),
                _ => Orders::all(),
            };
            possible &= to_start.then(onward);
            // One step cannot pass what was strictly ahead.
            if greatest <= 1 && onward.implies(sign.less()) {
                possible &= sign.at_most();
            }
            if least >= -1 && onward.implies(sign.greater()) {
                possible &= sign.at_least();
            }
        }
        possible
    }

    /// Two numbers that are widened alike keep their order.
    fn by_extensions(&mut self, a: Value, b: Value, links: u32) -> Orders {
        let function = self.function;
        let [a, b] = [&function[a], &function[b]];
        if !matches!(b.op, Op::ZExt | Op::SExt) || function[a.args[0]].ty != function[b.args[0]].ty {
            return Orders::all();
        }
        let narrow = self.orders_within(a.args[0], b.args[0], links + 1);
        let mut keeps_sign = |op, operand| op == Op::SExt || self.known_within(operand, 2).range().signed.0 >= 0;
        if keeps_sign(a.op, a.args[0]) && keeps_sign(b.op, b.args[0]) {
            return narrow;
        }
        if a.op != b.op {
            return Orders::all();
        }
        // Neither is negative any more, so what is below is less.
        let mut wide = narrow & Orders::EQUAL;
        wide.set(Orders::BELOW_AND_LESS, narrow.intersects(Sign::Unsigned.less()));
        wide.set(Orders::ABOVE_AND_GREATER, narrow.intersects(Sign::Unsigned.greater()));
        wide
    }
}

/// The promise that a result is true in this reading.
pub(super) fn no_wrap(sign: Sign) -> Promises {
    if sign == Sign::Signed { Promises::NO_SIGNED_WRAP } else { Promises::NO_UNSIGNED_WRAP }
}
