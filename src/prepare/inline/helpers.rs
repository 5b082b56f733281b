//! Helpers: small local functions that must not be inlined, as after `clang -O0`. Calls to them can still be made cheap.

use super::{SHRINKAGE, SMALL, called, fits_call, is_movable, size};
use crate::Context;
use crate::ir::{Attributes, Call, Function, Op, SymbolId};
use crate::prepare::{Inline, improve, promote_slots, remove_unreachable};

/// Simplifies a function that may be a helper. If it is small then, and calls only helpers, it is marked as one.
pub(super) fn consider(function: &mut Function, cx: &Context) -> bool {
    let barred = Attributes::OPT_NONE | Attributes::NAKED | Attributes::RETURNS_TWICE | Attributes::GC;
    let may_be = cx.options.optimize()
        && function.attributes & (barred | Attributes::NO_INLINE) == Attributes::NO_INLINE
        && function.signature.fixed_params.is_none()
        && cx.module.symbols[function.symbol].is_local()
        && cx.target.inlining(cx.module, function, cx.options) == Inline::IfItPays
        && size(function) <= SMALL * SHRINKAGE
        && is_movable(function);
    if !may_be {
        return false;
    }
    remove_unreachable(function);
    if promote_slots(function, cx.target.big_endian()) {
        improve(function, cx);
    }
    let is_cheap = |call: &Call| call.attributes.contains(Attributes::HELPER) || call.intrinsic().is_some();
    let mut calls = function.blocks.items.iter().flat_map(|data| &data.insts).filter_map(|&it| function[it].op.call());
    let is_helper = size(function) <= SMALL && calls.all(|call| is_cheap(&function.calls[call]));
    function.attributes.set(Attributes::HELPER, is_helper);
    is_helper
}

/// Whether a function does nothing but return a constant.
pub(super) fn is_constant(function: &Function) -> bool {
    let first = &function[function.blocks[Function::ENTRY].insts[0]];
    first.op == Op::Return && matches!(first.args[..], [result] if function.as_const(result).is_some())
}

/// Marks the calls to helpers.
pub(super) fn mark_calls<'f>(caller: &mut Function, helper: impl Fn(SymbolId) -> Option<&'f Function>) {
    if caller.attributes.contains(Attributes::GC) {
        return;
    }
    for site in caller.insts.keys() {
        if let Op::Call(id) = caller[site].op
            && let Some(callee) = called(caller, site).and_then(&helper)
            && fits_call(callee, &caller.calls[id])
            && callee.signature.conv == caller.calls[id].signature.conv
        {
            // Copies of one call share its entry, and may have come to name different functions.
            let mut call = caller.calls[id].clone();
            call.attributes |= Attributes::HELPER;
            caller[site].op = Op::Call(caller.calls.push(call));
        }
    }
}
