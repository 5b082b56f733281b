//! What a loop's tests say: how many trips it makes, and that its variables do not wrap.

use super::induction::can_count;
use super::{Known, Loop, Variable};
use crate::ir::{Block, Function, Op, Type, Value};

/// How many dominators of a loop are searched for the test that guards it.
const MAX_GUARDS: usize = 12;
/// How many of a loop's exits are searched for a test of a variable, from the last.
const MAX_EXITS: usize = 8;

/// A comparison of integers or pointers.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub op: Op,
    pub left: Value,
    pub right: Value,
}

impl Comparison {
    /// What holds where a branch takes the edge with this number.
    pub fn on_edge(function: &Function, block: Block, edge: usize) -> Option<Comparison> {
        let branch = &function[function.terminator(block)];
        if branch.op != Op::Branch {
            return None;
        }
        let test = &function[branch.args[0]];
        if !test.op.is_int_compare() || !can_count(function[test.args[0]].ty) {
            return None;
        }
        let op = if edge == 0 { test.op } else { test.op.negated()? };
        Some(Comparison { op, left: test.args[0], right: test.args[1] })
    }

    pub fn swapped(self) -> Comparison {
        Comparison { op: self.op.swapped(), left: self.right, right: self.left }
    }

    /// The same with `value` on the left, if it is on either side.
    fn about(self, value: Value) -> Option<Comparison> {
        [self, self.swapped()].into_iter().find(|comparison| comparison.left == value)
    }

    pub fn is_signed(self) -> bool {
        matches!(self.op, Op::Slt | Op::Sle | Op::Sgt | Op::Sge)
    }

    pub fn is_strict(self) -> bool {
        matches!(self.op, Op::Slt | Op::Ult | Op::Sgt | Op::Ugt)
    }

    /// Whether it bounds the left side from above.
    pub fn is_upper_bound(self) -> bool {
        matches!(self.op, Op::Slt | Op::Ult | Op::Sle | Op::Ule)
    }
}

/// An exit that is taken after a number of trips that can be computed before the loop. The *count* is the number of
/// times that its test lets the loop go on, which is one less than the times that the test runs. It fits the type of
/// the test's operands, without a sign.
#[derive(Clone, Copy)]
pub(crate) struct TripCount {
    /// Holds while the loop goes on. Its left side is affine, and its right side invariant.
    pub test: Comparison,
    /// Of the left side. It leads towards the right side.
    pub stride: i64,
    /// The variable whose current or next value the left side is.
    pub variable: Option<Variable>,
    /// The left side is a variable's next value, and the test is known to hold for the variable's start.
    pub is_guarded: bool,
}

/// How far a variable is known to stay within the numbers of its type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NoWrap {
    Unknown,
    /// The increment may wrap in the last trip, but the variable never takes that value.
    Current,
    Always,
}

/// The least and the greatest that a value can be.
type Bounds = (i128, i128);

fn all_numbers(ty: Type, signed: bool) -> Bounds {
    let count = 1i128 << ty.bits();
    if signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

fn number(function: &Function, value: Value, signed: bool) -> Option<i128> {
    if signed { function.as_signed_const(value).map(i128::from) } else { function.as_const(value).map(i128::from) }
}

fn less_than(signed: bool) -> Op {
    if signed { Op::Slt } else { Op::Ult }
}

impl Loop<'_> {
    /// The count of the test that ends the latch.
    pub fn latch_count(self, function: &Function) -> Option<TripCount> {
        let exit = self.exits.iter().rev().find(|&&(block, _)| block == self.latch)?;
        self.trip_count(function, *exit)
    }

    /// What holds in every trip that does not take this exit.
    fn staying_test(self, function: &Function, (block, edge): (Block, usize)) -> Option<Comparison> {
        if edge > 1 || !self.runs_every_trip(block) {
            return None;
        }
        Comparison::on_edge(function, block, 1 - edge)
    }

    pub fn trip_count(self, function: &Function, exit: (Block, usize)) -> Option<TripCount> {
        let mut test = self.staying_test(function, exit)?;
        if !self.is_invariant(function, test.right) {
            test = test.swapped();
            if !self.is_invariant(function, test.right) {
                return None;
            }
        }
        let stride = self.stride(function, test.left)?.constant().filter(|&stride| stride != 0)?;
        let variable = self.variables(function).find(|variable| [variable.current, variable.next].contains(&test.left));
        let tested_next = variable.filter(|variable| variable.next == test.left);
        let is_unit = stride.unsigned_abs() == 1;
        let is_promised = |signed| tested_next.is_some_and(|variable| variable.promises_no_wrap(function, signed));
        let is_guarded = !matches!(test.op, Op::Eq | Op::Ne)
            && tested_next
                .is_some_and(|variable| self.holds_on_entry(function, Comparison { left: variable.start, ..test }));
        // Every value that is stepped from has passed the test, so it is enough that the last of those cannot wrap.
        let has_room = || {
            let (least, greatest) = all_numbers(function[test.right].ty, test.is_signed());
            let (least_limit, greatest_limit) = self.bounds_on_entry(function, test.right, test.is_signed());
            let room = if stride > 0 { greatest - greatest_limit } else { least_limit - least };
            is_guarded && room + i128::from(test.is_strict()) >= stride.unsigned_abs().into()
        };
        let reaches_limit = match test.op {
            Op::Eq => false,
            // A larger step could jump over the limit. It would then go on until it broke its promise, unless something
            // else ended the loop.
            Op::Ne => {
                is_unit
                    || variable.is_some_and(|variable| is_whole_steps_away(function, variable, test.right))
                    || self.exits.len() == 1 && !self.has_barriers && (is_promised(true) || is_promised(false))
            }
            _ => {
                test.is_upper_bound() == (stride > 0)
                    && (is_unit && test.is_strict() || is_promised(test.is_signed()) || has_room())
            }
        };
        if !reaches_limit {
            return None;
        }
        Some(TripCount { test, stride, variable, is_guarded })
    }

    /// Whether a variable stays within the signed numbers, or the unsigned ones.
    pub fn no_wrap(self, function: &Function, variable: Variable, signed: bool) -> NoWrap {
        if variable.promises_no_wrap(function, signed) {
            return NoWrap::Always;
        }
        let Some(stride @ (1 | -1)) = variable.stride.constant() else { return NoWrap::Unknown };
        // A step of one wraps only from the last number in its direction.
        let (least, greatest) = all_numbers(function[variable.current].ty, signed);
        let (start_least, start_greatest) = self.bounds_on_entry(function, variable.start, signed);
        let starts_before_last = if stride > 0 { start_greatest < greatest } else { start_least > least };
        let before = if stride > 0 { less_than(signed) } else { less_than(signed).swapped() };
        let starts_before = |limit| {
            self.is_outside(function, limit)
                && self.holds_on_entry(function, Comparison { op: before, left: variable.start, right: limit })
        };
        let by_test = |test: Comparison| match (test.about(variable.next), test.about(variable.current)) {
            (Some(test), _) if test.op == before && starts_before_last => NoWrap::Always,
            (Some(test), _) if test.op == Op::Ne && starts_before(test.right) => NoWrap::Always,
            (_, Some(test)) if test.op == before => NoWrap::Current,
            (_, Some(test)) if test.op == Op::Ne => {
                let last = if stride > 0 { greatest } else { least };
                let stops_at_last = number(function, test.right, signed) == Some(last);
                if stops_at_last || starts_before(test.right) { NoWrap::Current } else { NoWrap::Unknown }
            }
            _ => NoWrap::Unknown,
        };
        let tests = self.exits.iter().rev().take(MAX_EXITS).filter_map(|&exit| self.staying_test(function, exit));
        tests.map(by_test).max().unwrap_or(NoWrap::Unknown)
    }

    /// The comparisons that the nearest branches on the way to the loop have found true.
    fn guards(self, function: &Function) -> impl Iterator<Item = Comparison> {
        let nest = &self.forest.nest;
        let dominators = std::iter::successors(Some(self.preheader), |&block| {
            (block != Function::ENTRY).then(|| nest.dominators.parent(block))
        });
        dominators.take(MAX_GUARDS).filter_map(|block| match *nest.cfg.incoming(block) {
            [(from, edge)] => Comparison::on_edge(function, from, edge as usize),
            _ => None,
        })
    }

    /// Whether an ordering of two values is known to hold when the loop is entered.
    fn holds_on_entry(self, function: &Function, wanted: Comparison) -> bool {
        let wanted = if wanted.is_upper_bound() { wanted } else { wanted.swapped() };
        let signed = wanted.is_signed();
        // An extension of the comparison's own kind keeps the order.
        let extension = if signed { Op::SExt } else { Op::ZExt };
        let narrow = |value: Value| if function[value].op == extension { function[value].args[0] } else { value };
        let is_tested = |left, right| {
            let mut guards = self.guards(function).filter_map(|guard| guard.about(left));
            guards.any(|guard| guard.right == right && [wanted.op, less_than(signed)].contains(&guard.op))
        };
        let (_, left_greatest) = self.bounds_on_entry(function, wanted.left, signed);
        let (right_least, _) = self.bounds_on_entry(function, wanted.right, signed);
        left_greatest + i128::from(wanted.is_strict()) <= right_least
            || is_tested(wanted.left, wanted.right)
            || is_tested(narrow(wanted.left), narrow(wanted.right))
    }

    /// The least and the greatest that a value can be when the loop is entered.
    pub fn bounds_on_entry(self, function: &Function, value: Value, signed: bool) -> Bounds {
        if let Some(number) = number(function, value, signed) {
            return (number, number);
        }
        let (least, greatest) = self.guarded_bounds(function, value, signed);
        // A number whose top bit is clear is the same in both readings.
        let (other_least, other_greatest) = self.guarded_bounds(function, value, !signed);
        if other_least >= 0 && other_greatest <= all_numbers(function[value].ty, true).1 {
            (least.max(other_least), greatest.min(other_greatest))
        } else {
            (least, greatest)
        }
    }

    fn guarded_bounds(self, function: &Function, value: Value, signed: bool) -> Bounds {
        let inst = &function[value];
        let all = all_numbers(inst.ty, signed);
        let is_plain = |arg: Value| !matches!(function[arg].op, Op::SExt | Op::ZExt);
        let (mut least, mut greatest) = match inst.op {
            Op::SExt if signed && is_plain(inst.args[0]) => self.bounds_on_entry(function, inst.args[0], true),
            Op::ZExt if is_plain(inst.args[0]) => self.bounds_on_entry(function, inst.args[0], false),
            _ if !signed && inst.ty.is_int() => (0, Known::of_value(function, value, 2).maybe().into()),
            _ => all,
        };
        for guard in self.guards(function).filter_map(|guard| guard.about(value)) {
            let limit = number(function, guard.right, signed);
            let margin = i128::from(guard.is_strict());
            match guard.op {
                Op::Ne if limit == Some(least) => least += 1,
                Op::Eq | Op::Ne => {}
                _ if guard.is_signed() != signed => {}
                _ if guard.is_upper_bound() => greatest = greatest.min(limit.unwrap_or(all.1) - margin),
                _ => least = least.max(limit.unwrap_or(all.0) + margin),
            }
        }
        (least, greatest)
    }
}

/// Whether the way from a variable's start to a limit is a multiple of its stride, which is a power of two.
fn is_whole_steps_away(function: &Function, variable: Variable, limit: Value) -> bool {
    let Some(size) = variable.stride.constant().map(i64::unsigned_abs).filter(|size| size.is_power_of_two()) else {
        return false;
    };
    let is_multiple =
        |value: Value| function[value].ty.is_int() && Known::of_value(function, value, 3).maybe() & (size - 1) == 0;
    match (function[limit].op, &function[limit].args[..]) {
        (Op::PtrAdd | Op::Add, &[base, distance]) if base == variable.start => is_multiple(distance),
        _ => is_multiple(variable.start) && is_multiple(limit),
    }
}

impl TripCount {
    /// Whether the count is just a difference, divided by the stride. Any other takes a comparison and a select too.
    pub fn is_cheap(self, function: &Function) -> bool {
        self.is_guarded || self.test.op == Op::Ne || self.constant(function).is_some()
    }

    /// The count, if the start and the limit are constants.
    pub fn constant(self, function: &Function) -> Option<u64> {
        let variable = self.variable?;
        let ty = function[variable.current].ty;
        let signed = self.test.is_signed();
        let stride = i128::from(self.stride);
        let ahead = if self.test.left == variable.next { self.stride as u64 } else { 0 };
        let first = function.as_const(variable.start)?.wrapping_add(ahead) & ty.lane_mask();
        let first = if signed { i128::from(ty.signed(first)) } else { i128::from(first) };
        let distance = (number(function, self.test.right, signed)? - first) * stride.signum();
        let count = match self.test.op {
            Op::Ne => distance.rem_euclid(1 << ty.bits()) / stride.abs(),
            _ => (distance - i128::from(self.test.is_strict()) + stride.abs()).max(0) / stride.abs(),
        };
        count.try_into().ok()
    }
}
