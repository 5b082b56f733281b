//! Masked loads and stores whose mask has turned out to be a constant, and stores that turn out to be masked. A lane that
//! is off is neither read nor written. The legalizer has seen to the masks that the input gave as constants.

use super::update::Entered;
use crate::combine::ledger::{MASK_ALL_OFF, MASK_ALL_ON, MASK_ONE_LANE, STORE_SELECTED};
use crate::combine::program::Combiner;
use crate::dag::{Address, Moment};
use crate::ir::{Op, Type, Value};

impl Combiner<'_, '_, '_> {
    /// Tells whether the access has given way to plain ones, which have then been entered.
    pub(super) fn unmask(&mut self, old: Value) -> bool {
        let inst = self.function[old].clone();
        let (is_load, address) = (matches!(inst.op, Op::MaskedLoad(_)), inst.args[0]);
        let (mask, data) = if is_load { (inst.args[1], inst.args[2]) } else { (inst.args[2], inst.args[1]) };
        let (Op::Bytes(bits), Some(access)) = (self.function[mask].op, inst.op.access()) else { return false };
        let (ty, lane) = (self.function[data].ty, self.function[data].ty.lane());
        let lanes = self.function.bytes[bits].chunks(self.function[mask].ty.lane().bytes() as usize);
        let on: Vec<u32> = (0..).zip(lanes).filter(|(_, bits)| bits[0] != 0).map(|(index, _)| index).collect();
        let offset = on.first().map_or(0, |first| first * lane.bytes());
        let piece = access.at_offset(offset.into());
        let moves_lane = if is_load { (Op::InsertLane, ty) } else { (Op::ExtractLane, lane) };
        let name = match on.len() as u32 {
            0 => MASK_ALL_OFF,
            1 if self.is_fast(lane, piece) && self.legal.has_conversion(moves_lane.0, moves_lane.1, ty) => {
                MASK_ONE_LANE
            }
            count if count == ty.lanes() && self.is_fast(ty, access) => MASK_ALL_ON,
            _ => return false,
        };
        if !self.graph.ledger.apply(name, inst.origin) {
            return false;
        }

        let [index, offset] = [offset / lane.bytes(), offset].map(|number| self.constant(Type::I64, number.into()));
        let pointer = self.function[address].ty;
        let mut emit = |op, ty, args: &[Value]| self.enter_before(old, op, ty, args);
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
        self.remove(old, is_load.then_some(result));
        true
    }

    /// `store(select(mask, new, load(p)), p)` changes only the lanes that are on. `moment` is the store's earliest state.
    pub(super) fn store_selected(&mut self, old: &Entered, moment: Moment) {
        let (select, masked) = (&self.function[old.value], Op::MaskedStore(old.access));
        let (Op::Select, &[mask, then, otherwise]) = (select.op, &select.args[..]) else { return };
        let (ty, is_single) = (select.ty, |value: Value| self.spots[value].uses == 1);
        let is_present = |load: Value| {
            self.spots[load].reads == Some(moment)
                && Address::of(self.function, self.function[load].args[0]) == old.location.address
                && is_single(load)
        };
        let is_inverted = !is_present(otherwise);
        let has_lanes = ty.is_vector() && self.function[mask].ty == ty.as_int() && !self.function[mask].op.is_leaf();
        if !has_lanes || !is_single(old.value) || (is_inverted && !is_present(then)) || !self.legal.has_op(masked, ty) {
            return;
        }
        let cost = |op| self.target.cost(op, ty);
        let is_cheaper = cost(masked) + if is_inverted { cost(Op::Xor) } else { 0 }
            < cost(Op::Load(old.access)) + cost(Op::Select) + cost(Op::Store(old.access));
        if !is_cheaper
            || (is_inverted && !self.legal.has_op(Op::Xor, ty.as_int()))
            || !self.graph.ledger.apply(STORE_SELECTED, self.function[old.store].origin)
        {
            return;
        }
        let (mask, new) = if is_inverted {
            let ones = self.function.constant_from_bytes(ty.as_int(), &vec![0xff; ty.bytes() as usize]);
            (self.enter_before(old.store, Op::Xor, ty.as_int(), &[mask, ones]), otherwise)
        } else {
            self.count(&[mask], 1, None);
            (mask, then)
        };
        self.set_operand(old.store, 1, new);
        self.function[old.store].op = masked;
        self.function[old.store].args.push(mask);
    }
}
