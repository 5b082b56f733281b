//! Leaves comparisons with no user but branches. BPF has no conditional move, and no instruction that gives a truth value.

use fxhash::FxHashMap;

use super::super::features::V3;
use super::placeholders::Question;
use super::{Fate, rewrite};
use crate::Result;
use crate::ir::{Args, Function, Module, Op, Promises, Type, Value};
use crate::prepare::insert_last;
use crate::target::Features;

/// Compares a `bool` with zero in place of taking its low bit, since a jump on a bit has no opposite.
pub(super) fn compare_bools(function: &mut Function, module: &Module) {
    let is_bool = |&value: &Value| {
        let inst = &function[value];
        inst.op == Op::Trunc
            && inst.ty == Type::I1
            && (inst.promises.contains(Promises::NO_UNSIGNED_WRAP)
                || module.ranges.of(&function[inst.args[0]]).is_some_and(|range| (range.first, range.last) == (0, 1)))
    };
    for value in function.instructions().filter(is_bool).collect::<Vec<_>>() {
        let zero = function.constant(function[function[value].args[0]].ty, 0);
        function[value].args.push(zero);
        function[value].op = Op::Ne;
        function[value].promises = Promises::empty();
    }
}

/// Makes each switch one on a type that can be compared.
pub(super) fn widen_switches(function: &mut Function, features: Features) {
    let ty = if features.has(V3) { Type::I32 } else { Type::I64 };
    for block in function.blocks.keys() {
        let switch = function.terminator(block);
        if let (Op::Switch(_), &[value]) = (function[switch].op, &function[switch].args[..])
            && ![ty, Type::I64].contains(&function[value].ty)
        {
            let ty = if function[value].ty.bits() < ty.bits() { ty } else { Type::I64 };
            function[switch].args[0] = function.make(Op::ZExt, ty, &[value], function[switch].origin);
            insert_last(function, block, function[switch].args[0]);
        }
    }
}

/// Takes the loader's answer to a question of yes or no as the number that it is, where it would be compared with zero
/// only to make 1 or 0 again.
pub(super) fn pass_answers(function: &mut Function, module: &Module) -> Result<()> {
    let answer = |function: &Function, value: Value| {
        let (Op::ZExt, &[truth]) = (function[value].op, &function[value].args[..]) else { return None };
        let (Op::Ne, &[answer, zero]) = (function[truth].op, &function[truth].args[..]) else { return None };
        let Op::Patched(symbol) = function[answer].op else { return None };
        (function.as_const(zero) == Some(0) && Question::of(&module.symbols[symbol])?.is_yes_or_no()).then_some(answer)
    };
    if !function.instructions().any(|value| answer(function, value).is_some()) {
        return Ok(());
    }
    rewrite(function, |cursor, value| {
        Ok(match answer(cursor.function, value) {
            Some(answer) => Fate::Becomes(cursor.resize(Op::ZExt, answer, cursor.ty(value))),
            None => Fate::Stays,
        })
    })
}

/// Makes the extension of a truth value a select of two numbers.
pub(super) fn select_extensions(function: &mut Function) {
    for value in function.instructions().collect::<Vec<_>>() {
        let inst = &function[value];
        if let (Op::ZExt | Op::SExt, &[truth]) = (inst.op, &inst.args[..])
            && function[truth].ty == Type::I1
            && (function[truth].op.is_int_compare()
                || matches!(function[truth].op, Op::And | Op::Or | Op::Xor | Op::Select))
        {
            let ty = inst.ty;
            let one = if inst.op == Op::ZExt { 1 } else { u64::MAX };
            let args = [truth, function.constant(ty, one), function.constant(ty, 0)];
            function[value].op = Op::Select;
            function[value].args = Args::from_slice(&args);
        }
    }
}

/// Follows each comparison that is used as a value with a select of 1 and 0, which takes those uses.
pub(super) fn select_truth_values(function: &mut Function) {
    let mut twins = FxHashMap::default();
    let mut twin = |function: &mut Function, value: Value| match function[value].op.is_int_compare() {
        true => *twins.entry(value).or_insert_with(|| {
            let args = [value, function.constant(Type::I1, 1), function.constant(Type::I1, 0)];
            function.make(Op::Select, Type::I1, &args, function[value].origin)
        }),
        false => value,
    };
    for value in function.instructions().collect::<Vec<_>>() {
        for index in usize::from(matches!(function[value].op, Op::Branch | Op::Select))..function[value].args.len() {
            function[value].args[index] = twin(function, function[value].args[index]);
        }
    }
    for block in function.blocks.keys() {
        let mut edges = std::mem::take(&mut function.blocks[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = twin(function, *arg));
        function.blocks[block].edges = edges;
    }
    if twins.is_empty() {
        return;
    }
    for block in &mut function.blocks.items {
        block.insts =
            block.insts.iter().flat_map(|value| [value].into_iter().chain(twins.get(value))).copied().collect();
    }
}
