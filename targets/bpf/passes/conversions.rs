//! Compares an `int` with a constant as it is, where C has converted it to 64 bits for that alone.
//!
//! The verifier would know the bound only of the converted copy, and it is the `int` that the program goes on with.

use super::super::features::{self, V3};
use crate::ir::{Function, Op, Type, Value};
use crate::{Options, Result};

/// The number and the constant that a comparison may have in place of its operands.
fn narrow_operands(function: &Function, value: Value) -> Option<(Value, u64)> {
    let inst = &function[value];
    let [wide, limit] = inst.args[..] else { return None };
    if !inst.op.is_int_compare() || function[wide].ty != Type::I64 {
        return None;
    }
    let limit = function.as_const(limit)?;
    let keeps_order = match function[wide].op {
        Op::SExt => i32::try_from(limit as i64).is_ok(),
        Op::ZExt => u32::try_from(limit).is_ok() && !matches!(inst.op, Op::Slt | Op::Sle | Op::Sgt | Op::Sge),
        _ => false,
    };
    let narrow = *function[wide].args.first()?;
    (keeps_order && function[narrow].ty == Type::I32).then_some((narrow, limit & u64::from(u32::MAX)))
}

/// For IR as the front end has made it, in which each conversion still has the one use that it was written for.
pub(super) fn compare_unconverted(function: &mut Function, options: &Options) -> Result<()> {
    let found = function.instructions().filter_map(|value| Some((value, narrow_operands(function, value)?)));
    let found: Vec<_> = found.collect();
    if found.is_empty() || !features::of(options, function)?.has(V3) {
        return Ok(());
    }
    let uses = function.use_counts();
    for (value, (narrow, limit)) in found {
        if uses[function[value].args[0]] == 1 {
            let limit = function.constant(Type::I32, limit);
            function[value].args.copy_from_slice(&[narrow, limit]);
        }
    }
    Ok(())
}
