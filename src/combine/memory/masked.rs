//! Masked loads and stores whose mask has turned out to be a constant, and stores that turn out to be masked. A lane that
//! is off is neither read nor written. The legalizer has seen to the masks that the input gave as constants.

use super::Version;
use super::update::Entered;
use crate::analysis::Address;
use crate::combine::ledger::{MASK_ALL_OFF, MASK_ALL_ON, MASK_ONE_LANE, STORE_SELECTED};
use crate::combine::program::Program;
use crate::ir::{Op, Type, Value};

/// Tells whether the access has given way to plain ones.
pub(super) fn unmask(program: &mut Program, old: Value) -> bool {
    let inst = program.function[old].clone();
    let is_load = matches!(inst.op, Op::MaskedLoad(_));
    let address = inst.args[0];
    let (mask, data) = if is_load { (inst.args[1], inst.args[2]) } else { (inst.args[2], inst.args[1]) };
    let (Op::Bytes(bits), Some(access)) = (program.function[mask].op, inst.op.access()) else { return false };
    let ty = program.function[data].ty;
    let lane = program.function[data].ty.lane();
    let lanes = program.function.bytes[bits].chunks(program.function[mask].ty.lane().bytes() as usize);
    let on: Vec<u32> = (0..).zip(lanes).filter(|(_, bits)| bits[0] != 0).map(|(index, _)| index).collect();
    let offset = on.first().map_or(0, |first| first * lane.bytes());
    let piece = access.at_offset(offset.into());
    let moves_lane = if is_load { (Op::InsertLane, ty) } else { (Op::ExtractLane, lane) };
    let name = match on.len() as u32 {
        0 => MASK_ALL_OFF,
        1 if program.target.is_fast(lane, piece)
            && program.target.legal.has_conversion(moves_lane.0, moves_lane.1, ty) =>
        {
            MASK_ONE_LANE
        }
        count if count == ty.lanes() && program.target.is_fast(ty, access) => MASK_ALL_ON,
        _ => return false,
    };
    if !program.graph.ledger.apply(name, inst.origin) {
        return false;
    }

    let [index, offset] = [offset / lane.bytes(), offset].map(|number| program.constant(Type::I64, number.into()));
    let pointer = program.function[address].ty;
    let mut emit = |op, ty, args: &[Value]| program.insert_before(old, op, ty, args);
    let result = match name {
        MASK_ALL_OFF => data,
        MASK_ALL_ON if is_load => emit(Op::Load(access), ty, &[address]),
        MASK_ALL_ON => emit(Op::Store(access), Type::VOID, &[address, data]),
        _ => {
            let address = emit(Op::PtrAdd, pointer, &[address, offset]);
            if is_load {
                let scalar = emit(Op::Load(piece), lane, &[address]);
                emit(Op::InsertLane, ty, &[data, scalar, index])
            } else {
                let scalar = emit(Op::ExtractLane, lane, &[data, index]);
                emit(Op::Store(piece), Type::VOID, &[address, scalar])
            }
        }
    };
    program.remove(old, is_load.then_some(result));
    true
}

/// `store(select(mask, new, load(p)), p)` changes only the lanes that are on. `version` is the store's earliest state.
pub(super) fn store_selected(program: &mut Program, old: &Entered, version: Version) {
    let select = &program.function[old.value];
    let masked = Op::MaskedStore(old.access);
    let (Op::Select, &[mask, then, otherwise]) = (select.op, &select.args[..]) else { return };
    let ty = select.ty;
    let is_single = |value: Value| program.values[value].uses == 1;
    let is_present = |load: Value| {
        program.values[load].reads == Some(version)
            && Address::of(program.function, program.function[load].args[0]) == old.location.address
            && is_single(load)
    };
    let is_inverted = !is_present(otherwise);
    let has_lanes = ty.is_vector() && program.function[mask].ty == ty.as_int() && !program.function[mask].op.is_leaf();
    if !has_lanes
        || !is_single(old.value)
        || (is_inverted && !is_present(then))
        || !program.target.legal.has_op(masked, ty)
    {
        return;
    }
    let cost = |op| program.target.policy.cost(op, ty);
    let is_cheaper = cost(masked) + if is_inverted { cost(Op::Xor) } else { 0 }
        < cost(Op::Load(old.access)) + cost(Op::Select) + cost(Op::Store(old.access));
    if !is_cheaper
        || (is_inverted && !program.target.legal.has_op(Op::Xor, ty.as_int()))
        || !program.graph.ledger.apply(STORE_SELECTED, program.function[old.store].origin)
    {
        return;
    }
    let (mask, new) = if is_inverted {
        let ones = program.function.constant_from_bytes(ty.as_int(), &vec![0xff; ty.bytes() as usize]);
        program.adopt(ones);
        (program.insert_before(old.store, Op::Xor, ty.as_int(), &[mask, ones]), otherwise)
    } else {
        (mask, then)
    };
    program.count(&[mask], 1, None);
    program.set_operand(old.store, 1, new);
    program.function[old.store].op = masked;
    program.function[old.store].args.push(mask);
}
