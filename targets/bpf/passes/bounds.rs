//! Undoes what an optimizer did that is right, but hides a bound or a pointer from the verifier.

use fxhash::FxHashMap;

use super::super::features::V3;
use super::{Fate, rewrite};
use crate::Result;
use crate::ir::{Block, Cfg, Dominators, Function, Loops, Op, Promises, Type, Value};
use crate::target::Features;

/// Turns `i < min(a, b)` in a loop, with the minimum outside it, back into `i < a && i < b`, and likewise its duals.
/// The verifier follows each path through the minimum apart, and on one of them knows no constant bound.
pub(super) fn split_hoisted_limits(function: &mut Function) -> Result<()> {
    if !function.instructions().any(|value| matches!(function[value].op, Op::SMin | Op::SMax | Op::UMin | Op::UMax)) {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let homes = function.homes();
    rewrite(function, |cursor, value| {
        let inst = &cursor.function[value];
        let Some(header) = loops.innermost(cursor.block) else {
            return Ok(Fate::Stays);
        };
        if !(inst.op.is_int_compare() && inst.ty == Type::I1) {
            return Ok(Fate::Stays);
        }
        for (op, x, limit) in [(inst.op, inst.args[0], inst.args[1]), (inst.op.swapped(), inst.args[1], inst.args[0])] {
            let (extension, min, max) = match op {
                Op::Ult | Op::Ule | Op::Ugt | Op::Uge => (Op::ZExt, Op::UMin, Op::UMax),
                Op::Slt | Op::Sle | Op::Sgt | Op::Sge => (Op::SExt, Op::SMin, Op::SMax),
                _ => break,
            };
            let function = &*cursor.function;
            let inner = if function[limit].op == extension { function[limit].args[0] } else { limit };
            let choice = function[inner].op;
            let ty = function[x].ty;
            if (choice == min || choice == max) && !loops.contains(header, homes[inner]) {
                let [a, b] = [function[inner].args[0], function[inner].args[1]].map(|side| {
                    let side = match cursor.function.as_const(side) {
                        Some(bits) if extension == Op::ZExt => cursor.constant(ty, bits),
                        _ => cursor.resize(extension, side, ty),
                    };
                    cursor.compare(op, x, side)
                });
                let below = matches!(op, Op::Ult | Op::Ule | Op::Slt | Op::Sle);
                return Ok(Fate::Becomes(cursor.binary(if below == (choice == min) { Op::And } else { Op::Or }, a, b)));
            }
        }
        Ok(Fate::Stays)
    })
}

/// Turns an `or` that sets clear bits of an address into an addition, the only arithmetic allowed on pointers.
pub(super) fn add_to_pointers(function: &mut Function) {
    let adds = |&value: &Value| {
        let inst = &function[value];
        inst.op == Op::Or
            && inst.promises.contains(Promises::DISJOINT)
            && inst.args.iter().any(|&arg| function[arg].op == Op::PtrToInt)
    };
    for value in function.instructions().filter(adds).collect::<Vec<_>>() {
        function[value].op = Op::Add;
        function[value].promises = Promises::empty();
    }
}

/// Makes the extensions of a narrow value one, where the first dominates the rest. A comparison of that value is made
/// on its extension, and the bound is known only for that register. Where 32 bits are compared in place, it is the
/// other way round: an extension must come after the test, and so stays.
pub(super) fn extend_once(function: &mut Function, features: Features) -> Result<()> {
    let widest = if features.has(V3) { 16 } else { 32 };
    // The kind of extension, the value whose low bits it takes, and how many.
    let extension = |function: &Function, value: Value| {
        let inst = &function[value];
        let (op, source, bits) = match (inst.op, &inst.args[..]) {
            (Op::ZExt | Op::SExt, &[narrow]) => {
                let is_cut = function[narrow].op == Op::Trunc;
                (inst.op, if is_cut { function[narrow].args[0] } else { narrow }, function[narrow].ty.bits())
            }
            (Op::And, &[whole, mask]) if inst.ty == Type::I64 && function.as_const(mask) == Some(u32::MAX.into()) => {
                (Op::ZExt, whole, 32)
            }
            _ => return None,
        };
        (8..=widest).contains(&bits).then_some((op, source, bits))
    };
    let mut counts: FxHashMap<(Op, Value, u32), u32> = FxHashMap::default();
    for key in function.instructions().filter_map(|value| extension(function, value)) {
        *counts.entry(key).or_default() += 1;
    }
    if counts.values().all(|&count| count == 1) {
        return Ok(());
    }
    let dominators = Dominators::new(&Cfg::new(function));
    let mut latest: FxHashMap<(Op, Value, u32), (Block, Value)> = FxHashMap::default();
    rewrite(function, |cursor, value| {
        let is_repeated = |key: &(Op, Value, u32)| counts.get(key).is_some_and(|&count| count > 1);
        let Some(key @ (op, source, bits)) = extension(cursor.function, value).filter(is_repeated) else {
            return Ok(Fate::Stays);
        };
        let known = latest.get(&key).copied().filter(|&(home, _)| dominators.dominates(home, cursor.block));
        let (_, wide) = known.unwrap_or_else(|| {
            let narrow = cursor.resize(op, source, Type::int(bits));
            let made = (cursor.block, cursor.op(op, Type::I64, &[narrow]));
            latest.insert(key, made);
            made
        });
        Ok(Fate::Becomes(cursor.resize(op, wide, cursor.ty(value))))
    })
}

/// Turns `(end + k) - start` into `(end - start) + k`, and likewise with `start + k`. The verifier allows the distance
/// between two pointers, but nothing to be added to a packet's end, or to any pointer in 32 bits.
pub(super) fn subtract_first(function: &mut Function) -> Result<()> {
    let displaced = |function: &Function, value: Value| {
        let inst = &function[value];
        (inst.op == Op::Add).then(|| Some((inst.args[0], function.as_const(inst.args[1])?))).flatten()
    };
    let applies = |function: &Function, value: Value| {
        let args = &function[value].args;
        function[value].op == Op::Sub
            && args.iter().all(|&arg| !function[arg].op.is_leaf())
            && args.iter().any(|&arg| displaced(function, arg).is_some())
    };
    if !function.instructions().any(|value| applies(function, value)) {
        return Ok(());
    }
    let uses = function.use_counts();
    rewrite(function, |cursor, value| {
        let function = &*cursor.function;
        let parts = |side: Value| match displaced(function, side) {
            Some(parts) if uses.get(side) == Some(&1) => parts,
            _ => (side, 0),
        };
        Ok(match applies(function, value).then(|| [0, 1].map(|side| parts(function[value].args[side]))) {
            Some([(end, more), (start, less)]) if more != less => {
                let distance = cursor.binary(Op::Sub, end, start);
                Fate::Becomes(cursor.binary_const(Op::Add, distance, more.wrapping_sub(less)))
            }
            _ => Fate::Stays,
        })
    })
}
