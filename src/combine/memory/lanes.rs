//! Lanes with a computed index. The legalizer reaches one through a copy of the vector in a slot; where the vector has
//! just come from memory, the lane can be reached there.

use super::history::Stored;
use super::update::Entered;
use super::{Memory, Version, earliest};
use crate::analysis::Location;
use crate::combine::ledger::{LOAD_INDEXED_LANE, STORE_INDEXED_LANE};
use crate::combine::program::Program;
use crate::ir::{Access, Op, Type, Value};

/// Tells whether the load has been replaced.
pub(super) fn load_indexed_lane(program: &mut Program, memory: &mut Memory, load: Value, version: Version) -> bool {
    let address = program.function[load].args[0];
    let ty = program.function[load].ty;
    let origin = program.function[load].origin;
    let Some((_, vector, offset)) =
        memory.history.stored(version).and_then(|copy| lane_of(program, memory, &copy, address, ty, load))
    else {
        return false;
    };
    let Some(access) = program.function[vector].op.access().and_then(|access| lane_access(program, access, offset, ty))
    else {
        return false;
    };
    if !program.graph.ledger.apply(LOAD_INDEXED_LANE, origin) {
        return false;
    }
    let base = program.function[vector].args[0];
    let address = program.insert_before(load, Op::PtrAdd, program.function[base].ty, &[base, offset]);
    // The load read a slot, which cannot fault. What stands in for it can, as the vector's load could.
    program.function[load].origin.debug = program.function[vector].origin.debug;
    let lane = program.insert_before(load, Op::Load(access), ty, &[address]);
    program.remove(load, Some(lane));
    true
}

/// For the store of a whole copy, one lane changed, back to where it came from. Tells whether it has been replaced.
pub(super) fn store_indexed_lane(program: &mut Program, memory: &mut Memory, old: &Entered) -> bool {
    let Some((offset, value, access)) = changed_lane(program, memory, old) else { return false };
    if !program.graph.ledger.apply(STORE_INDEXED_LANE, program.function[old.store].origin) {
        return false;
    }
    let ty = program.function[old.address].ty;
    let address = program.insert_before(old.store, Op::PtrAdd, ty, &[old.address, offset]);
    program.insert_before(old.store, Op::Store(access), Type::VOID, &[address, value]);
    program.remove(old.store, None);
    true
}

fn changed_lane(program: &mut Program, memory: &mut Memory, old: &Entered) -> Option<(Value, Value, Access)> {
    let version = program.values[old.value].reads?;
    if !program.function[old.value].ty.is_vector() {
        return None;
    }
    let lane = memory.history.stored(version)?;
    let copy = memory.history.stored(memory.history.before(version))?;
    let ty = program.function[lane.value].ty;
    let (source, _, offset) = lane_of(program, memory, &copy, lane.address, ty, old.store)?;
    let is_whole = copy.address == program.function[old.value].args[0] && copy.location.size == old.location.size;
    let access = lane_access(program, old.access, offset, ty)?;
    (is_whole && source.address == old.location.address).then_some((offset, lane.value, access))
}

/// If a store copies a vector that memory still holds `at` an instruction, and an access is sure to lie inside the
/// copy: where the vector is, its load, and the access's offset.
fn lane_of(
    program: &mut Program,
    memory: &mut Memory,
    copy: &Stored,
    address: Value,
    ty: Type,
    at: Value,
) -> Option<(Location, Value, Value)> {
    let address = &program.function[address];
    let vector = copy.value;
    if address.op != Op::PtrAdd || address.args[0] != copy.address || !program.function[vector].ty.is_vector() {
        return None;
    }
    let offset = address.args[1];
    let reads = program.values[vector].reads?;
    let is_inside = program.known(offset).maybe().checked_add(ty.bytes().into())? <= copy.location.size.into();
    let source = memory.aliasing.location(program.function, vector);
    // No call changes invariant memory, but one may free it.
    let is_mapped =
        !source.invariant || program.values[vector].point.call_region == program.values[at].point.call_region;
    (is_inside && is_mapped && program.values[vector].uses == 1 && earliest(program, memory, at, &source) == reads)
        .then_some((source, vector, offset))
}

/// A lane has only as much of its vector's alignment as every offset leaves.
fn lane_access(program: &Program, vector: Access, offset: Value, ty: Type) -> Option<Access> {
    Some(vector.at_offset(program.known(offset).maybe())).filter(|&access| program.target.is_fast(ty, access))
}
