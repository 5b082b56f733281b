//! Entering a load: `load(store(s, p, v), p) = v`, for any piece of one store or of several.
//!
//! A load is entered on the earliest state that has its bytes, so two loads with nothing between them that may write
//! those bytes are one node. Where stores cover it, its state is made of those stores alone.

use egg::Id;

use super::bytes::{Bytes, Depth, assemble, trace};
use super::constant::load_constant;
use super::history::{Stored, Version};
use super::joins::forward_at_join;
use super::lanes::load_indexed_lane;
use super::vectors::assemble_vector;
use super::{Memory, earliest};
use crate::analysis::Location;
use crate::combine::ledger::{FORWARD_PIECE, FORWARD_SEVERAL, FORWARD_STORE, REPEATED_LOAD};
use crate::combine::program::Program;
use crate::combine::{Phase, extract, seen};
use crate::ir::{Inst, Op, Type, Value};
use crate::target::Base;

/// Passes over a load for which an optimizer has found no value, if nothing has come up since that could give it one.
pub(super) fn defer_load(program: &mut Program, memory: &mut Memory, load: Value) -> bool {
    let function = &*program.function;
    let Inst { ty, origin, .. } = function[load];
    let address = function[load].args[0];
    let has_new_address = match function[address].op {
        // Linking may have brought a constant's contents.
        Op::Symbol(_) => function.came_optimized(),
        Op::PtrAdd => !program.values[address].is_deferred,
        _ => false,
    };
    // Between our own early runs, a write that stood in the way may have gone, or the path that it was on.
    let may_have_new_paths = program.target.phase == Phase::Early;
    let may_gain = memory.has_new_store || may_have_new_paths || has_new_address || ty.is_vector();
    if may_gain || program.target.has_verifier || program.values[load].uses == 0 || !seen::defer(program, load) {
        return false;
    }
    program.graph.ledger.note(origin, || {
        let location = memory.aliasing.location(program.function, load);
        let version = memory.history.earliest(&mut memory.aliasing, &location);
        memory.history.obstacle(&location, version)
    });
    if program.target.has_bytes(ty) && program.target.policy.may_reshape(Base::Unknown, ty) {
        allow_reshaping(program, memory, load, memory.history.now());
    }
    true
}

/// Lets a load's users narrow it, or join it to others.
fn allow_reshaping(program: &mut Program, memory: &Memory, load: Value, version: Version) {
    if program.target.phase == Phase::Late {
        let info = &mut program.values[load];
        info.reads = Some(version);
        info.clock = memory.history.clock();
        info.faults = memory.faults;
    }
}

pub(super) fn visit_load(program: &mut Program, memory: &mut Memory, load: Value, location: &Location) {
    if load_constant(program, load, location) {
        return;
    }
    let ty = program.function[load].ty;
    let version = earliest(program, memory, load, location);
    if load_indexed_lane(program, memory, load, version) {
        return;
    }
    let reads_memory = enter_load(program, memory, load, location, version);
    if reads_memory && program.target.has_bytes(ty) && program.target.may_reshape(location, ty) {
        allow_reshaping(program, memory, load, version);
    }
}

/// Replaces a load if its value is known. Tells whether it stays, and reads bytes that no known stores have given.
pub(super) fn enter_load(
    program: &mut Program,
    memory: &mut Memory,
    load: Value,
    location: &Location,
    version: Version,
) -> bool {
    let ty = program.function[load].ty;
    let origin = program.function[load].origin;
    let stores = memory.history.covering(&mut memory.aliasing, location, version);
    let is_late = program.target.phase == Phase::Late;
    if stores.is_none() && seen::defer(program, load) {
        program.graph.ledger.note(origin, || memory.history.obstacle(location, version));
        return true;
    }
    let state = stores.as_ref().map(|stores| state_of(program, stores)).unwrap_or_else(|| program.graph.state(version));
    program.values[load].stalls = stores.as_ref().is_some_and(|stores| stores.len() > 1);
    let address = program.enter(program.function[load].args[0]);
    let mut class = program.graph.load(state, address, ty);
    // A class that has a value already is that of an equal load before this one.
    let mut name = program.graph.value(class).map(|_| REPEATED_LOAD);
    if let Some((rule, term)) = stores.as_ref().and_then(|stores| forward(program, stores, location, ty)) {
        name = Some(rule);
        class = program.graph.unite(term, class);
    }
    if let Some(name) = name.and_then(|name| program.graph.ledger.allowed(name)) {
        if extract::replace_value(program, class, load, None).is_some() {
            program.graph.ledger.done(name, origin);
            return false;
        }
        program.graph.ledger.note(origin, || format!("{name} refused: the value is not at hand, or costs more"));
    } else {
        program.graph.ledger.note(origin, || memory.history.obstacle(location, version));
    }
    let may_move = !is_late && !program.function[load].op.has_effect();
    if may_move && name.is_none() && forward_at_join(program, memory, load, location, (version, class)).is_some() {
        return false;
    }
    program.stand_for(class, load);
    stores.is_none()
}

/// A state with just these stores, which are listed from the last.
pub(super) fn state_of(program: &mut Program, stores: &[Stored]) -> Id {
    stores.iter().rev().fold(program.graph.state(0), |state, stored| {
        let address = program.enter(stored.address);
        let value = program.enter(stored.value);
        program.graph.store(state, address, value)
    })
}

fn forward(program: &mut Program, stores: &[Stored], location: &Location, ty: Type) -> Option<(&'static str, Id)> {
    let last = &program.function[stores[0].value];
    // Each use of `undef` may see another value, and all users of the load must see one.
    if stores.iter().any(|stored| program.function[stored.value].op == Op::Undef) {
        return None;
    }
    if last.ty == ty && stores[0].location.address == location.address {
        return Some((program.graph.ledger.allowed(FORWARD_STORE)?, program.enter(stores[0].value)));
    }
    let name = program.graph.ledger.allowed(if stores.len() == 1 { FORWARD_PIECE } else { FORWARD_SEVERAL })?;
    let bytes = stored_bytes(program, stores, location, Depth::Pieces)?;
    if !program.target.has_bytes(ty) {
        return None;
    }
    Some((name, assemble(program, &bytes, ty).or_else(|| assemble_vector(program, &bytes, ty))?))
}

/// What covering stores leave in a location, the least significant byte first.
pub(super) fn stored_bytes(program: &Program, stores: &[Stored], location: &Location, depth: Depth) -> Option<Bytes> {
    let mut bytes: Bytes = smallvec::smallvec![super::bytes::ZERO; location.size as usize];
    // From the first, so that a later store overwrites an earlier one.
    for stored in stores.iter().rev() {
        let ty = program.function[stored.value].ty;
        if !program.target.has_bytes(ty) || !program.target.may_reshape(&stored.location, ty) {
            return None;
        }
        let start = stored.location.address.after(location.address)?;
        for (at, byte) in (start..).zip(program.target.in_memory_order(trace(program, stored.value, depth))) {
            if let Some(place) = usize::try_from(at).ok().and_then(|at| bytes.get_mut(at)) {
                *place = byte;
            }
        }
    }
    Some(program.target.in_memory_order(bytes))
}
