//! Protections that the input asks for, against attacks on the stack, on indirect branches and through speculation.
//!
//! Most of them are a matter of how single instructions are written, so they are applied by the emitter, after every
//! pass that could move, merge or drop what they add.

mod branches;
mod fences;
pub(super) mod probes;
mod protector;
pub(super) mod registers;
pub(super) mod thunks;
pub(super) mod tracking;

pub(super) use fences::Fences;

use super::features;
use crate::ir::{Attributes, Function, Setting};
use crate::{Context, Result};
use thunks::Thunk;

/// What one function's code must do. The module's flags and the function's features say.
#[derive(Clone, Copy)]
pub(super) struct Hardening {
    /// Whether an indirect branch may land only on an `endbr64`.
    pub tracks_branches: bool,
    /// Whether the CPU may check each return against a second stack.
    pub has_shadow_stack: bool,
    /// What stands in for an indirect call or tail call, and for an indirect jump within the function.
    pub call_thunk: Option<Thunk>,
    pub jump_thunk: Option<Thunk>,
    /// Whether a jump to a thunk has a spare byte, so that a kernel can write a fence and an indirect jump over it.
    prefixes_thunks: bool,
    fences_returns: bool,
    /// Whether an `int3` stops the CPU from running on, speculatively, past a return, and past an indirect jump.
    traps_after_returns: bool,
    traps_after_jumps: bool,
}

impl Hardening {
    pub fn of(cx: &Context) -> Hardening {
        let has = |feature| cx.features.has(feature);
        let flags = &cx.module.flags;
        // A branch that loads its own target leaves no room for a fence, so fenced loads need fenced branches.
        let fences_branches = has(features::LVI_CFI) || has(features::LVI_LOAD_HARDENING);
        let thunk = |wants_retpoline: bool| match wants_retpoline || fences_branches {
            false => None,
            true if has(features::RETPOLINE_EXTERNAL_THUNK) => Some(Thunk::External),
            true if wants_retpoline => Some(Thunk::Retpoline),
            true => Some(Thunk::Fence),
        };
        Hardening {
            tracks_branches: flags.is_on(Setting::ProtectBranches),
            has_shadow_stack: flags.is_on(Setting::ProtectReturns),
            call_thunk: thunk(has(features::RETPOLINE_INDIRECT_CALLS)),
            jump_thunk: thunk(has(features::RETPOLINE_INDIRECT_BRANCHES)),
            prefixes_thunks: flags.is_on(Setting::IndirectBranchPrefix),
            fences_returns: fences_branches,
            traps_after_returns: has(features::HARDEN_SLS_RET),
            traps_after_jumps: has(features::HARDEN_SLS_IJMP),
        }
    }
}

/// What is best done to the IR, before it is made legal.
pub(super) fn prepare(function: &mut Function, cx: &Context) -> Result<()> {
    // A tree of comparisons is faster than a thunk, and needs none.
    if Hardening::of(cx).jump_thunk.is_some() {
        function.attributes |= Attributes::NO_JUMP_TABLES;
    }
    if function.needs_protector() {
        protector::protect_stack(function, cx)?;
    }
    Ok(())
}
