//! Tests one half of a 64-bit number by itself, where the constant for all of it would take two more instructions.
//!
//! The verifier then learns nothing of the whole number. That costs no bound which an access could use, as long as the
//! tests stay that tell whether the upper half is zero.

use super::super::features::V3;
use crate::ir::hash::Map;
use crate::ir::{Block, Cfg, Cursor, Dominators, Function, Op, Type, Value};
use crate::target::Features;

/// It takes two instructions and a register to have the upper half.
const LEAST_TESTS: usize = 4;
/// How many of a number's latest groups a test may join.
const MOST_GROUPS: usize = 4;

/// A comparison of a number, or of some of its bits with zero, that looks at one half.
#[derive(Clone, Copy)]
struct Test {
    number: Value,
    is_upper: bool,
    is_mask: bool,
    /// The mask or the limit, for that half.
    constant: u32,
}

fn test(function: &Function, value: Value) -> Option<Test> {
    let inst = &function[value];
    let [first, second] = inst.args[..] else { return None };
    if !inst.op.is_int_compare() || function[first].ty != Type::I64 {
        return None;
    }
    let is_mask = matches!(inst.op, Op::Eq | Op::Ne);
    let (number, constant) = match (function.as_const(second)?, function[first].op, &function[first].args[..]) {
        (0, Op::And, &[number, mask]) if is_mask => (number, function.as_const(mask)?),
        (limit, ..) if !is_mask => (first, limit),
        _ => return None,
    };
    let high = (constant >> 32) as u32;
    let low = constant as u32;
    let is_upper = match inst.op {
        _ if i32::try_from(constant as i64).is_ok() || function[number].op == Op::PtrToInt => return None,
        Op::Eq | Op::Ne if high == 0 => false,
        Op::Eq | Op::Ne if low == 0 && high != u32::MAX => true,
        Op::Ult | Op::Uge if low == 0 && high > 1 => true,
        Op::Ule | Op::Ugt if low == u32::MAX && high > 0 => true,
        _ => return None,
    };
    Some(Test { number, is_upper, is_mask, constant: if is_upper { high } else { low } })
}

/// The tests of a number's upper half that the first of them dominates.
struct Group {
    home: Block,
    tests: usize,
    half: Option<Value>,
}

pub(super) fn narrow_tests(function: &mut Function, features: Features) {
    if !features.has(V3) || function.instructions().all(|value| test(function, value).is_none()) {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut groups: Map<Value, Vec<Group>> = Map::default();
    let mut memberships: Map<Value, usize> = Map::default();
    for block in dominators.preorder(&cfg) {
        for &value in &function.blocks[block].insts {
            let Some(test) = test(function, value).filter(|test| test.is_upper) else { continue };
            let groups = groups.entry(test.number).or_default();
            let mut latest = (0..groups.len()).rev().take(MOST_GROUPS);
            let index = latest.find(|&index| dominators.dominates(groups[index].home, block)).unwrap_or(groups.len());
            if index == groups.len() {
                groups.push(Group { home: block, tests: 0, half: None });
            }
            groups[index].tests += 1;
            memberships.insert(value, index);
        }
    }
    for block in dominators.preorder(&cfg) {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if let Some(test) = test(cursor.function, value) {
                let group = groups.get_mut(&test.number).zip(memberships.get(&value));
                let half = match group.map(|(groups, &index)| &mut groups[index]) {
                    None => Some(test.number),
                    Some(group) if group.tests < LEAST_TESTS => None,
                    Some(group) => {
                        Some(*group.half.get_or_insert_with(|| cursor.binary_const(Op::LShr, test.number, 32)))
                    }
                };
                half.into_iter().for_each(|half| narrow(&mut cursor, value, test, half));
            }
            cursor.keep(value);
        }
    }
}

/// Makes a test one of the low bits of `half`.
fn narrow(cursor: &mut Cursor, value: Value, test: Test, half: Value) {
    let half = cursor.op(Op::Trunc, Type::I32, &[half]);
    let constant = cursor.constant(Type::I32, test.constant.into());
    let operands = if test.is_mask {
        [cursor.binary(Op::And, half, constant), cursor.constant(Type::I32, 0)]
    } else {
        [half, constant]
    };
    cursor.function[value].args.copy_from_slice(&operands);
}
