//! Parts the values that live long from the registers that calls fix.
//!
//! A value that arrives in `r1` and is passed on in `r2` two calls later must wait in one of `r6` to `r9`. Left to
//! itself the allocator splits it at each conflict, and moves it between those. With a copy at each end, its long
//! middle takes one register throughout. The copies that turn out to be needless go after allocation.

use super::super::table::row;
use super::addresses::split;
use crate::ir::{Arena, Callee, Cfg, Cursor, Function, Op, Value};

fn is_call(function: &Function, value: Value) -> bool {
    function[value].op.call().is_some_and(|call| matches!(function.calls[call].callee, Callee::Pointer))
}

/// Whether a call comes between each value and one of its uses, in reverse post-order.
fn may_cross_calls(function: &Function) -> Arena<Value, bool> {
    let mut born = Arena::filled(function.insts.len(), u32::MAX);
    let mut crosses = Arena::filled(function.insts.len(), false);
    let mut calls = 0;
    for block in Cfg::new(function).order {
        let data = &function.blocks[block];
        data.params.iter().for_each(|&param| born[param] = calls);
        for &value in &data.insts {
            for &arg in &function[value].args {
                // An access keeps the base of its address alive, and not the sum.
                let base = split(function, arg).0;
                crosses[arg] |= born[arg] < calls;
                crosses[base] |= born[base] < calls;
            }
            calls += u32::from(is_call(function, value));
            born[value] = calls;
        }
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| crosses[arg] |= born[arg] < calls);
    }
    crosses
}

pub(super) fn insert(function: &mut Function) {
    if !function.insts.keys().any(|value| is_call(function, value)) {
        return;
    }
    let crosses = may_cross_calls(function);
    // The original goes on as the copy, so that its users need no change.
    let part = |cursor: &mut Cursor, value: Value| {
        let twin = cursor.function.insts.push(cursor.function[value].clone());
        let inst = &mut cursor.function[value];
        inst.op = Op::Machine(row::MOV64);
        inst.args = [twin][..].into();
        twin
    };
    for block in function.blocks.keys() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let origin = function[insts[0]].origin;
        let mut cursor = Cursor::new(function, block, origin);
        let arguments = if block == Function::ENTRY { cursor.function.blocks[block].params.len() } else { 0 };
        for index in 0..arguments {
            let param = cursor.function.blocks[block].params[index];
            if crosses[param] {
                cursor.function.blocks[block].params[index] = part(&mut cursor, param);
                cursor.keep(param);
            }
        }
        for value in insts {
            let op = cursor.function[value].op;
            let mut args = cursor.function[value].args.clone();
            cursor.origin = cursor.function[value].origin;
            if matches!(op, Op::Result(_)) && crosses[value] && is_call(cursor.function, args[0]) {
                let twin = part(&mut cursor, value);
                cursor.keep(twin);
            } else if op == Op::Return || is_call(cursor.function, value) {
                let is_remade = |cursor: &Cursor, arg| {
                    let base = &cursor.function[split(cursor.function, arg).0];
                    base.op.is_leaf() || matches!(base.op, Op::Patched(_))
                };
                for arg in &mut args {
                    if crosses.get(*arg) == Some(&true) && !is_remade(&cursor, *arg) {
                        *arg = cursor.op(Op::Machine(row::MOV64), cursor.ty(*arg), &[*arg]);
                    }
                }
                cursor.function[value].args = args;
            }
            cursor.keep(value);
        }
    }
}
