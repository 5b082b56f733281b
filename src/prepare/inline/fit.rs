//! Whether a body means the same in place of a call of it.

use super::{protections, unwind};
use crate::Options;
use crate::ir::{
    Attributes, Block, Call, Callee, Function, Intrinsic, IntrinsicTraits, Op, Param, Passing, Tail, Value,
};
use crate::target::{Features, Target};

/// Whether the body means the same in another function's frame.
pub(super) fn is_movable(function: &Function) -> bool {
    let is_tied = |call: &Call| {
        call.tail == Tail::Must || call.intrinsic().is_some_and(|called| called.is(IntrinsicTraits::TIED_TO_FRAME))
    };
    let grows_frame = |&value: &Value| matches!(function[value].op, Op::Alloca { .. } | Op::IndirectJump);
    // Nothing says where the references lie in a copy that is passed by value.
    let hides_references = function.attributes.contains(Attributes::GC)
        && function.signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }));
    !function.calls_returns_twice()
        && !hides_references
        && !function.calls.items.iter().any(is_tied)
        && function.blocks.items.iter().all(|data| data.label.is_none() && !data.insts.iter().any(grows_frame))
}

/// Whether anything can be inlined into the function.
pub(super) fn takes_bodies(caller: &Function) -> bool {
    let statepoints = [Intrinsic::Statepoint, Intrinsic::GcBase, Intrinsic::GcOffset];
    !caller.attributes.contains(Attributes::NAKED) && !statepoints.iter().any(|&of| caller.calls_intrinsic(of))
}

/// Whether a movable body can take the place of `site`, a call in `block` that passes what it takes.
pub(super) fn fits(
    caller: &Function,
    block: Block,
    site: Value,
    callee: &Function,
    is_forced: bool,
    options: &Options,
    target: &dyn Target,
) -> bool {
    let Some(call) = caller[site].op.call().map(|call| &caller.calls[call]) else { return false };
    let differences = caller.attributes ^ callee.attributes;
    let is_refused = call.attributes.contains(Attributes::NO_INLINE)
        || differences.contains(Attributes::NO_IMPLICIT_FLOAT)
        || !protections::are_kept(caller, callee);
    let features = |function| target.features(options, function).ok();
    let features_fit = || {
        (&caller.cpu, &caller.features) == (&callee.cpu, &callee.features)
            || features(callee).zip(features(caller)).is_some_and(|(own, new)| keeps_meaning(callee, own, new, target))
    };
    (is_forced || !is_refused)
        && !differences.intersects(Attributes::GC | Attributes::STRICT_FP)
        && unwind::pads_fit(caller, block, site, callee)
        && features_fit()
}

/// Whether a body that was written for the features `own` can be compiled with `new` ones.
fn keeps_meaning(function: &Function, own: Features, new: Features, target: &dyn Target) -> bool {
    // A vector that no register held may get one with more features, and so not be where its callee looks.
    let passes_vector = |call: &Call| {
        let mut values = call.signature.params.iter().chain(&call.signature.results);
        matches!(call.callee, Callee::Pointer)
            && values.any(|value| value.ty.is_vector() && !target.legal(own).has_type(value.ty))
    };
    new == own || new.has(own) && !function.calls.items.iter().any(passes_vector)
}

/// Whether a call is an ordinary one, and passes and expects what the function takes and gives.
pub(super) fn fits_call(caller: &Function, site: Value, callee: &Function) -> bool {
    let Some(call) = caller[site].op.call().map(|call| &caller.calls[call]) else { return false };
    let same = |a: &[Param], b: &[Param]| a.iter().map(|a| (a.ty, a.passing)).eq(b.iter().map(|b| (b.ty, b.passing)));
    let details = call.details.as_deref();
    same(&call.signature.params, &callee.signature.params)
        && same(&call.signature.results, &callee.signature.results)
        && call.tail != Tail::Must
        && details.is_none_or(|more| more.bundles.is_empty() && more.statepoint_id.is_none() && more.patch_bytes == 0)
}
