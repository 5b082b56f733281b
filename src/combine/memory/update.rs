//! Entering a store. Bytes that it leaves as they were need not be written: `store(s, p, load(s, p)) = s`, and a word
//! of which one field is replaced, set or flipped becomes a store of that field.

use egg::Id;

use super::bytes::{Byte, Depth, assemble, integer, sources, trace};
use super::forward::state_of;
use super::history::Stored;
use super::lanes::store_indexed_lane;
use super::loads::{narrow, offset_of};
use super::masked::store_selected;
use super::retype::retype;
use super::{Memory, Version, earliest, version_read};
use crate::analysis::{Address, Effect, Location};
use crate::combine::extract::{self, Window};
use crate::combine::language::word;
use crate::combine::ledger::{NARROW_UPDATE, STORE_CHANGED_BYTES, STORE_UNCHANGED, STORE_UNDEF};
use crate::combine::program::Program;
use crate::combine::{Phase, seen};
use crate::ir::{Access, Op, Value};

/// A store that is being entered.
pub(super) struct Entered {
    pub store: Value,
    pub address: Value,
    pub value: Value,
    pub location: Location,
    pub access: Access,
}

/// Stores that do what another does: for each, its offset from that one's address and its value.
pub(super) type Stores = smallvec::SmallVec<[(u32, Id); 2]>;

pub(super) fn visit_store(
    program: &mut Program,
    memory: &mut Memory,
    store: Value,
    access: Access,
    location: Location,
) {
    let address = program.function[store].args[0];
    let value = program.function[store].args[1];
    let origin = program.function[store].origin;
    if program.function[value].op == Op::Undef
        && program.target.policy.leaves_bytes_unwritten(location.object.into())
        && program.graph.ledger.apply(STORE_UNDEF, origin)
    {
        return program.remove(store, None);
    }
    if program.target.phase == Phase::Early || keeps_its_form(program, store) {
        return memory.history.write(Effect::Write(location), Some([address, value]), origin);
    }
    let entered = Entered { store, address, value, location, access };
    if store_indexed_lane(program, memory, &entered) {
        memory.tags_are_stale = true;
        return memory.history.write(Effect::Write(location), None, origin);
    }
    let version = earliest(program, memory, store, &location);
    let stores = memory.history.covering(&mut memory.aliasing, &location, version);
    let stores = stores.as_deref();
    let shrunk = shrink(program, memory, &entered, version, stores);
    if shrunk.is_some_and(|offer| offer_stores(program, &entered, offer, version, stores)) {
        memory.tags_are_stale = true;
    } else if let Some(offer) = retype(program, memory, &entered) {
        offer_stores(program, &entered, offer, version, stores);
    } else {
        store_selected(program, &entered, version);
    }
    // Whatever has taken its place leaves memory as the store would have, so loads may still be forwarded from it.
    memory.history.write(Effect::Write(location), Some([address, value]), origin);
}

/// Whether it stores a word that is not made of what memory holds, and LLVM's optimizer has found that it is needed.
fn keeps_its_form(program: &Program, store: Value) -> bool {
    let value = &program.function[program.function[store].args[1]];
    let may_be_loaded =
        matches!(value.op, Op::Load(_) | Op::And | Op::Or | Op::Xor | Op::Trunc | Op::ZExt | Op::Bitcast);
    program.function.came_optimized() && word(value.ty).is_some() && !may_be_loaded && seen::is_old(program, store)
}

/// Unites the state after a store with that after some others. Tells whether the store has been replaced.
fn offer_stores(
    program: &mut Program,
    old: &Entered,
    (name, new): (&'static str, Stores),
    version: Version,
    covering: Option<&[Stored]>,
) -> bool {
    let state = covering.map(|stores| state_of(program, stores)).unwrap_or_else(|| program.graph.state(version));
    let address = program.enter(old.address);
    let value = program.enter(old.value);
    let after = program.graph.store(state, address, value);
    let own = program.graph.store_node(state, address, value);
    let other = new.into_iter().fold(state, |state, (offset, value)| {
        let address = program.graph.with_number(Op::PtrAdd, address, offset.into());
        program.graph.store(state, address, value)
    });
    let class = program.graph.unite(other, after);
    let origin = program.function[old.store].origin;
    let window = Window { state, location: old.location, access: old.access };
    extract::replace_stores(program, class, &[old.store], Some(own), window)
        .then(|| program.graph.ledger.done(name, origin))
        .is_some()
}

/// Stores of fewer bytes, or none, that do what one does. `version` is its earliest state.
fn shrink(
    program: &mut Program,
    memory: &mut Memory,
    old: &Entered,
    version: Version,
    covering: Option<&[Stored]>,
) -> Option<(&'static str, Stores)> {
    let op = program.function[old.value].op;
    let ty = program.function[old.value].ty;
    let is_in_place = |program: &Program, load: Value, offset: u32| {
        let address = Address::of(program.function, program.function[load].args[0]);
        address.after(old.location.address) == Some(offset.into())
    };
    let is_unchanged = match covering {
        Some(stores) => stores[0].value == old.value && stores[0].location.address == old.location.address,
        None if matches!(op, Op::Load(_))
            && is_in_place(program, old.value, 0)
            && program.values[old.value].is_deferred =>
        {
            version_read(program, memory, old.value) == Some(version)
        }
        None if matches!(op, Op::Load(_)) && is_in_place(program, old.value, 0) => {
            let state = program.graph.state(version);
            let address = program.enter(old.address);
            let present = program.graph.load(state, address, ty);
            let value = program.enter(old.value);
            program.graph.find(present) == program.graph.find(value)
        }
        None => false,
    };
    if is_unchanged {
        return Some((program.graph.ledger.allowed(STORE_UNCHANGED)?, Stores::new()));
    }
    let is_update = matches!(op, Op::And | Op::Or | Op::Xor | Op::InsertLane | Op::Trunc | Op::ZExt)
        || (ty.is_vector() && matches!(op, Op::Bitcast | Op::Shuffle(_)));
    if !is_update
        || covering.is_some()
        || !program.target.has_bytes(ty)
        || !program.target.may_reshape(&old.location, ty)
    {
        return None;
    }

    // A byte stays as it is if it was loaded from where it goes, with no write to it since.
    let bytes = program.target.in_memory_order(trace(program, old.value, Depth::Whole));
    let mut last = None;
    for source in sources(&bytes).filter(|&source| last.replace(source) != Some(source)) {
        version_read(program, memory, source);
    }
    let is_changed = |&at: &usize| match bytes[at] {
        Byte::Of(load, index) if program.values[load].reads == Some(version) => !(at as u32)
            .checked_sub(offset_of(program, load, index))
            .is_some_and(|offset| is_in_place(program, load, offset)),
        _ => true,
    };
    let Some(first) = (0..bytes.len()).find(is_changed) else {
        return Some((program.graph.ledger.allowed(STORE_UNCHANGED)?, Stores::new()));
    };
    let (start, size) = window_round(program, old, first..(0..bytes.len()).rfind(is_changed)? + 1)?;
    let piece = program.target.in_memory_order(bytes[start..start + size].into());
    if let Some(narrow) =
        program.graph.ledger.allowed(NARROW_UPDATE).and_then(|_| narrow_update(program, memory, old, &piece, start))
    {
        return Some((NARROW_UPDATE, smallvec::smallvec![(start as u32, narrow)]));
    }
    let narrow = if ty.is_vector() && size == ty.lane().bytes() as usize { ty.lane() } else { integer(size) };
    Some((
        program.graph.ledger.allowed(STORE_CHANGED_BYTES)?,
        smallvec::smallvec![(start as u32, assemble(program, &piece, narrow)?)],
    ))
}

/// The start and size of the least fast access that covers some bytes of a store, and stays inside it.
fn window_round(program: &Program, old: &Entered, changed: std::ops::Range<usize>) -> Option<(usize, usize)> {
    let whole = old.location.size as usize;
    let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= changed.len() && size < whole);
    // A start that is aligned within the store is preferred.
    let starts =
        |size: usize| [changed.start / size * size, changed.start.min(whole - size)].map(|start| (start, size));
    sizes.flat_map(starts).find(|&(start, size)| {
        start + size >= changed.end && program.target.is_fast(integer(size), old.access.at_offset(start as u64))
    })
}

/// For `load op constant`, the same on the part of the load that the piece is.
fn narrow_update(
    program: &mut Program,
    memory: &mut Memory,
    old: &Entered,
    piece: &[Byte],
    start: usize,
) -> Option<Id> {
    let inst = &program.function[old.value];
    if !matches!(inst.op, Op::And | Op::Or | Op::Xor) || super::bytes::as_constant(piece).is_some() {
        return None;
    }
    let op = inst.op;
    let load = inst.args[0];
    let constant = program.function.as_const(inst.args[1])?;
    let low = if program.target.big_endian { old.location.size as usize - start - piece.len() } else { start };
    let narrow = narrow(program, memory, load, low..low + piece.len(), program.values[load].uses == 1)?;
    Some(program.graph.with_number(op, narrow, constant >> (8 * low)))
}
