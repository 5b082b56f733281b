//! Linear function test replacement: a loop whose counter does nothing but count tests another variable, and so loses
//! the counter.

use super::Change;
use super::expand::Expander;
use super::variables::is_read_in_loop;
use crate::Context;
use crate::analysis::{Address, Forest, Loop, Variable};
use crate::ir::{Function, Op, Promises, Type};
use crate::prepare::insert_last;

/// In a larger loop one addition is not worth the code that computes the new limit.
const MAX_SIZE: usize = 16;

pub(crate) fn replace_exit_tests(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut uses = None;
    let mut changed = false;
    for lp in forest.loops() {
        if !lp.is_innermost || !lp.may_grow || lp.has_calls || lp.size > MAX_SIZE {
            continue;
        }
        if lp.variables(function).nth(1).is_none() {
            continue;
        }
        let Some(count) = lp.latch_count(function) else { continue };
        let Some(counter) = count.variable else { continue };
        if !count.is_cheap(function) {
            continue;
        }
        let branch = function.terminator(lp.latch);
        let test = function[branch].args[0];
        if is_read_in_loop(function, lp, counter, Some(test)) {
            continue;
        }
        // The counter's three uses are its increment, the back edge and the test. A fourth is past the loop.
        let uses = uses.get_or_insert_with(|| function.use_counts());
        if uses[counter.current] + uses[counter.next] != 3 || uses[test] != 1 {
            continue;
        }
        let can_end = |other: &Variable| other.index != counter.index && never_repeats(function, lp, *other, counter);
        let Some(other) = lp.variables(function).find(can_end) else { continue };
        let mut before = Expander::new(function, lp);
        let count = before.count(count);
        let count = before.resize(count, before.ty(other.current).as_int());
        let trips = before.binary_const(Op::Add, count, 1);
        let limit = before.after(other.current, trips);
        let op = if lp.back_edge == 0 { Op::Ne } else { Op::Eq };
        let new_test = function.make(op, Type::I1, &[other.next, limit], function[test].origin);
        insert_last(function, lp.latch, new_test);
        function[branch].args[0] = new_test;
        // Nobody may have looked at the last increment before, so that it was free to wrap.
        function[other.next].promises &= Promises::IN_BOUNDS;
        cx.count("replace-exit-test");
        changed = true;
    }
    Change::Values.only_if(changed)
}

/// Whether a variable has a different value in each trip that the counter allows.
fn never_repeats(function: &Function, lp: Loop, variable: Variable, counter: Variable) -> bool {
    let Some(stride) = variable.stride.constant() else { return false };
    let period_log2 = function[variable.current].ty.bits() - stride.trailing_zeros();
    // A pointer that is accessed in each trip cannot go round the whole address space. That bounds the count only if
    // nothing else can end the loop.
    let is_accessed = || {
        let every_trip = lp.blocks().iter().filter(|&&block| lp.runs_every_trip(block));
        every_trip.flat_map(|&block| &function.blocks[block].insts).any(|&value| {
            let inst = &function[value];
            matches!(inst.op, Op::Load(_) | Op::Store(_))
                && Address::of(function, inst.args[0]).base_index.plain() == Some(variable.current)
        })
    };
    period_log2 >= function[counter.current].ty.bits() || lp.exits.len() == 1 && !lp.has_barriers && is_accessed()
}
