//! Inlined code keeps the protections that it asked for. Those that are CPU features are compared with the rest of them.

use crate::ir::{Attributes, Function, Setting};

const PROTECTABLE: Attributes = Attributes::STACK_PROTECTOR.union(Attributes::PROTECTABLE);

/// Whether the caller can give the callee's code all that it would have had.
pub(super) fn are_kept(caller: &Function, callee: &Function) -> bool {
    let cleared = callee.settings.text(Setting::ZeroRegisters);
    (!callee.attributes.contains(Attributes::STACK_PROTECTOR) || caller.attributes.intersects(PROTECTABLE))
        && (cleared.is_none() || cleared == caller.settings.text(Setting::ZeroRegisters))
        // The callee's slots become part of the caller's frame, which the caller's own check then measures.
        && (callee.settings.text(Setting::StackLimit).is_none() || caller.settings.text(Setting::StackLimit).is_some())
}

pub(super) fn inherit(caller: &mut Function, callee: &Function) {
    // A function that asks for no protector may be the one that sets the canary, so it never gets one.
    if caller.attributes.intersects(PROTECTABLE) {
        caller.attributes |= callee.attributes & Attributes::STACK_PROTECTOR;
    }
    if let Some(theirs) = callee.probe_interval()
        && caller.probe_interval().is_none_or(|ours| ours > theirs)
    {
        caller.attributes |= Attributes::PROBE_STACK;
        caller.settings.set(Setting::StackProbeSize, &theirs.to_string());
    }
}
