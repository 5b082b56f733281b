//! Keeps references recognisable until safepoints are inserted.
//!
//! A cast between a reference and anything else is only right between the two safepoints where the input has it. So
//! it is wrapped in `Opaque` on both sides, which nothing shares or moves, and unwrapped when the code's order is final. A lane that
//! is picked at run time would go through memory and come back looking like a base, so it becomes selects.

use super::liveness::Liveness;
use super::recipes::Recipes;
use super::{REFERENCE, is_reference, rewrite_blocks};
use crate::ir::{AccessFlags, Arena, Cfg, Cursor, Function, Op, Type, Value};
use crate::{Error, Report, Result};

/// Refuses references to anything but the collector's objects.
pub(super) fn check(function: &Function) -> Result<()> {
    for data in &function.blocks.items {
        for inst in data.insts.iter().map(|&value| &function[value]) {
            let edges = if inst.op.is_terminator() { &data.edges[..] } else { &[] };
            let mut operands =
                inst.args.iter().chain(edges.iter().flat_map(|edge| &edge.args)).map(|&arg| &function[arg]);
            let message = match inst.op {
                Op::AddrSpaceCast if is_reference(inst.ty) => {
                    "an addrspacecast into address space 1 makes a reference whose object is unknown"
                }
                op if matches!(op, Op::Alloca { .. }) && is_reference(inst.ty)
                    || operands.any(|arg| matches!(arg.op, Op::Slot(_)) && is_reference(arg.ty)) =>
                {
                    "an alloca cannot be in address space 1, which holds the collector's objects"
                }
                _ => continue,
            };
            return Err(Error::unsupported(message).at(inst.origin));
        }
    }
    Ok(())
}

/// Wraps casts, expands variable lanes, and drops what stops being true once objects move.
pub(super) fn protect(function: &mut Function) {
    rewrite_blocks(function, |cursor, value| {
        let inst = &mut cursor.function[value];
        if let Op::Load(access) | Op::MaskedLoad(access) = &mut inst.op {
            access.flags.remove(AccessFlags::INVARIANT);
        }
        let op = inst.op;
        let ty = inst.ty;
        let args = inst.args.clone();
        let takes_reference = args.first().is_some_and(|&arg| is_reference(cursor.ty(arg)));
        let replacement = match op {
            Op::PtrToInt | Op::AddrSpaceCast | Op::IntToPtr if takes_reference || is_reference(ty) => {
                let fixed = opaque(cursor, args[0]);
                let cast = cursor.op(op, ty, &[fixed]);
                opaque(cursor, cast)
            }
            Op::ExtractLane | Op::InsertLane
                if takes_reference && cursor.function.as_const(args[args.len() - 1]).is_none() =>
            {
                select_lane(cursor, op, &args)
            }
            _ => return cursor.keep(value),
        };
        cursor.function.replace(value, replacement);
    });
}

fn opaque(cursor: &mut Cursor, value: Value) -> Value {
    cursor.op(Op::Opaque, cursor.ty(value), &[value])
}

fn select_lane(cursor: &mut Cursor, op: Op, args: &[Value]) -> Value {
    let vector = args[0];
    let ty = cursor.ty(args[0]);
    let index = match ty.lanes() {
        lanes if lanes.is_power_of_two() => cursor.binary_const(Op::And, args[args.len() - 1], (lanes - 1).into()),
        lanes => cursor.binary_const(Op::URem, args[args.len() - 1], lanes.into()),
    };
    let mut result = None;
    for lane in 0..ty.lanes() {
        let lane = cursor.constant(Type::I64, lane.into());
        let old = cursor.op(Op::ExtractLane, REFERENCE, &[vector, lane]);
        let picked = cursor.compare(Op::Eq, index, lane);
        result = Some(match op {
            Op::ExtractLane => result.map_or(old, |earlier| cursor.select(picked, old, earlier)),
            _ => {
                let new = cursor.select(picked, args[1], old);
                cursor.op(Op::InsertLane, ty, &[result.unwrap_or(vector), new, lane])
            }
        });
    }
    result.expect("a vector has a lane")
}

/// A pointer that was cast out of the collector's address space is not updated, which is right only for a pinned object.
pub(super) fn warn_of_stale(function: &Function, cfg: &Cfg, report: &mut Report) {
    let insts = || cfg.order.iter().flat_map(|&block| &function.blocks[block].insts).copied();
    let is_cast = |value: Value| function[value].op == Op::AddrSpaceCast && is_cast_of_reference(function, value);
    if !insts().any(is_cast) {
        return;
    }
    // One sweep misses only what is made from a parameter that gets such a pointer on a back edge alone.
    let mut untracked = Arena::filled(function.insts.len(), false);
    for data in cfg.order.iter().map(|&block| &function.blocks[block]) {
        for &value in &data.insts {
            let passes_on = matches!(function[value].op, Op::PtrAdd | Op::Select);
            untracked[value] = is_cast(value) || passes_on && function[value].args.iter().any(|&arg| untracked[arg]);
        }
        for edge in &data.edges {
            for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                untracked[param] |= untracked[arg];
            }
        }
    }
    let Ok(liveness) = Liveness::new(function, cfg, &Recipes::tracking(&untracked)) else { return };
    if let Some(call) = insts().find(|call| liveness.across.get(call).is_some_and(|live| !live.is_empty())) {
        let message = "a pointer that was cast out of address space 1 is used after this call, and is not updated";
        report.warnings.push(Error::invalid(message).at(function[call].origin));
    }
}

fn is_cast_of_reference(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::PtrToInt | Op::AddrSpaceCast) && function[function[value].args[0]].ty == REFERENCE
}

/// Undoes the wrapping, and makes undefined references null, since a collector will look at them.
pub(super) fn release(function: &mut Function) -> Result<()> {
    let null = function.constant(REFERENCE, 0);
    let defined = |function: &Function, arg: Value| match &function[arg] {
        inst if inst.op == Op::Undef && inst.ty == REFERENCE => null,
        _ => arg,
    };
    for block in function.blocks.keys() {
        for index in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[index];
            let op = function[value].op;
            let ty = function[value].ty;
            if is_reference(ty) && ty.is_vector() {
                return Err(Error::internal("a vector of references was not taken apart").at(function[value].origin));
            }
            let wrapper = match op {
                Op::Opaque if ty == REFERENCE => value,
                Op::Opaque if is_cast_of_reference(function, function[value].args[0]) => value,
                Op::IntToPtr if ty == REFERENCE => function[value].args[0],
                Op::Select => {
                    function[value].args = function[value].args.iter().map(|&arg| defined(function, arg)).collect();
                    continue;
                }
                _ => continue,
            };
            if function[wrapper].op == Op::Opaque {
                function[wrapper].op = Op::Copy;
            }
        }
        let mut edges = std::mem::take(&mut function.blocks[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = defined(function, *arg));
        function.blocks[block].edges = edges;
    }
    function.resolve_copies();
    Ok(())
}
