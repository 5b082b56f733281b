//! Helpers: small local functions that must not be inlined, as after `clang -O0`. Calls to them can still be made cheap.

use super::{SHRINKAGE, SMALL, called, fits_call, is_movable, size};
use crate::Context;
use crate::ir::{Attributes, Call, Function, Op, SymbolId, Value};
use crate::prepare::{Inline, improve, promote_slots, remove_unreachable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helper {
    Called,
    /// It computes nothing, so its callers can fetch the result themselves.
    Needless,
}

/// Simplifies a function that may be a helper. If it is small then, and calls only helpers, it is marked as one.
/// `is_raw` says whether it is already known to be unoptimized.
pub(super) fn consider(function: &mut Function, mut is_raw: bool, cx: &Context) -> Option<Helper> {
    let barred = Attributes::OPT_NONE | Attributes::NAKED | Attributes::RETURNS_TWICE | Attributes::GC;
    let may_be = cx.options.optimize()
        && function.attributes & (barred | Attributes::NO_INLINE) == Attributes::NO_INLINE
        && function.signature.fixed_params.is_none()
        && cx.module.symbols[function.symbol].is_local()
        && cx.target.inlining(cx.module, function, cx.options) == Inline::IfItPays
        && size(function) <= SMALL * SHRINKAGE
        && is_movable(function);
    if !may_be {
        return None;
    }
    remove_unreachable(function);
    if promote_slots(function, cx.target.big_endian()) {
        improve(function, cx);
        is_raw = true;
    }
    let is_cheap = |call: &Call| call.attributes.contains(Attributes::HELPER) || call.intrinsic().is_some();
    let mut calls = function.blocks.items.iter().flat_map(|data| &data.insts).filter_map(|&it| function[it].op.call());
    let is_helper = size(function) <= SMALL && calls.all(|call| is_cheap(&function.calls[call]));
    function.attributes.set(Attributes::HELPER, is_helper);
    // Where an optimizer has left the calls to a getter, the `noinline` is the user's own.
    let is_needless = || is_constant(function) || is_raw && is_getter(function);
    is_helper.then(|| if is_needless() { Helper::Needless } else { Helper::Called })
}

/// Whether a function does nothing but return a constant.
fn is_constant(function: &Function) -> bool {
    let first = &function[function.blocks[Function::ENTRY].insts[0]];
    first.op == Op::Return && matches!(first.args[..], [result] if function.as_const(result).is_some())
}

/// Whether a function does nothing but return an argument, or what loads at constant offsets find through one.
fn is_getter(function: &Function) -> bool {
    let entry = &function.blocks[Function::ENTRY];
    let fetches = |&value: &Value| {
        let inst = &function[value];
        match (inst.op, &inst.args[..]) {
            (Op::Load(access), &[address]) => access.is_simple() && !function[address].op.is_leaf(),
            (Op::PtrAdd, &[base, offset]) => !function[base].op.is_leaf() && function.as_const(offset).is_some(),
            (Op::Return, &[result]) => matches!(function[result].op, Op::Param | Op::Load(_)),
            _ => false,
        }
    };
    entry.insts.iter().all(fetches)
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
