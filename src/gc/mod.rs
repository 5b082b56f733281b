//! Safepoints and stack maps, for languages whose collector moves objects.
//!
//! A function with a `gc` strategy is written as if objects never moved: a pointer in address space 1 is a reference,
//! and any call may collect. chainsel keeps the references that are live across each call in the frame, and says where
//! in a [`Record`]. A runtime looks records up in [`StackMaps`], or leaves the whole walk to [`Stack`].
//!
#![doc = include_str!("../../docs/gc.md")]

// The work is done in two stages, with the optimizer between them. `prepare` marks the safepoints and makes sure that
// every reference is an SSA value of its own type, or a root. `insert_safepoints` finds bases and liveness on the code
// that will be selected, after which nothing crosses a safepoint but through a slot.

mod bases;
mod calls;
mod casts;
mod check;
mod explain;
mod explicit;
mod heat;
mod library;
mod liveness;
mod maps;
mod offsets;
mod operands;
mod pads;
mod queries;
mod recipes;
mod roots;
mod safepoint;
mod section;
mod spill;
mod statepoints;
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod walk;

pub use maps::{FunctionMap, Location, Pair, Record, StackMaps};
pub use section::read_section;
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use walk::{Frame, Stack};

pub(crate) use check::Checker;
pub(crate) use explicit::make_explicit;
pub(crate) use safepoint::function_maps;

pub(crate) use section::encode;

use std::sync::Arc;

use crate::ir::{Attributes, Block, Cfg, Function, Type};
use crate::prepare::{promote_slots_holding, remove_dead_code_in, remove_trivial_params, remove_unreachable};
use crate::{Context, Error, Result};
use operands::{bundle_operands, is_safepoint, new_slot, record_of, rewrite_blocks, set_bundles, try_rewrite_blocks};

const REFERENCE: Type = Type::REFERENCE;

/// The most references that may be live at a function's safepoints, or on its edges, all added up.
fn max_entries(function: &Function) -> usize {
    (1 << 24) + 64 * function.insts.len()
}

fn too_many_entries(function: &Function) -> Error {
    let limit = max_entries(function);
    Error::limit(format!("more than {limit} references are live at the function's calls or branches, added up"))
}

/// Whether the type is a reference or a vector of them.
fn is_reference(ty: Type) -> bool {
    ty.lane() == REFERENCE
}

/// Runs before types are made legal.
pub(crate) fn prepare(function: &mut Function, cx: &mut Context) -> Result<()> {
    // A walk that starts in a host function passes through this one by its unwind table.
    function.attributes.insert(Attributes::UNWIND_TABLE);
    remove_unreachable(function);
    operands::unshare_calls(function);
    casts::check(function)?;
    calls::lower_deoptimize(function)?;
    promote_slots_holding(function, cx.target.big_endian(), &is_reference);
    let cfg = Cfg::new(function);
    let has_statepoints = statepoints::absorb(function, &cfg, cx)?;

    let module = cx.module;
    let collects = |function: &Function, value| calls::collects(module, function, value, has_statepoints);
    let bases = bases::Bases::new(function, &cfg);
    if !has_statepoints {
        queries::warn_of_derived(function, &bases, |value| collects(function, value), &mut cx.report);
    }
    queries::expand(function, &cfg, bases, !has_statepoints)?;
    casts::protect(function);

    let count = function.instructions().filter(|&value| collects(function, value)).count();
    // A front end that places its own statepoints looks after its own slots.
    let roots = if count == 0 || has_statepoints { Vec::new() } else { roots::find(function, &cfg)? };
    if count * roots.len() > max_entries(function) {
        return Err(too_many_entries(function));
    }
    try_rewrite_blocks(function, |cursor, value| {
        if collects(cursor.function, value) {
            return calls::mark(cursor, value, &roots);
        }
        if cursor.function[value].op.call().is_some_and(|call| cursor.function.calls[call].details.is_some()) {
            set_bundles(cursor.function, value, &[]).patch_bytes = 0;
        }
        cursor.keep(value);
        Ok(())
    })?;
    if function.signature.params.iter().any(|param| param.noalias) {
        Arc::make_mut(&mut function.signature).params.iter_mut().for_each(|param| param.noalias = false);
    }
    remove_dead_code_in(function, &cfg);
    Ok(())
}

/// Runs on legal IR whose order is final.
pub(crate) fn insert_safepoints(function: &mut Function, cx: &mut Context) -> Result<()> {
    remove_unreachable(function);
    operands::unshare_calls(function);
    casts::release(function)?;
    if !function.instructions().any(|value| is_safepoint(function, value)) {
        return Ok(());
    }
    let mut cfg = Cfg::new(function);
    remove_trivial_params(function, &cfg);
    remove_dead_code_in(function, &cfg);
    casts::warn_of_stale(function, &cfg, &mut cx.report);
    let takes_references = |function: &Function, pad: Block| {
        function.blocks[pad].params.iter().any(|&param| is_reference(function[param].ty))
    };
    if pads::separate(function, &cfg, takes_references) {
        cfg = Cfg::new(function);
    }

    let analyse = |function: &mut Function| -> Result<_> {
        let recipes = recipes::Recipes::new(function, &cfg, cx.target);
        Ok((liveness::Liveness::new(function, &cfg, &recipes)?, recipes))
    };
    let (mut liveness, mut recipes) = analyse(function)?;
    if offsets::separate(function, &cfg, &recipes, &liveness) {
        remove_dead_code_in(function, &cfg);
        (liveness, recipes) = analyse(function)?;
    }
    let mut explainer = explain::Explainer { notes: cx.explains(function).then(Vec::new) };
    spill::run(function, &cfg, &recipes, &liveness, &mut explainer)?;
    cx.report.notes.extend(explainer.notes.into_iter().flatten());
    roots::initialize(function);
    if !cx.options.shows_statepoints {
        operands::drop_transitions(function);
    }
    remove_trivial_params(function, &cfg);
    remove_dead_code_in(function, &cfg);
    Ok(())
}
