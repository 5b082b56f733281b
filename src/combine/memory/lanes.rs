//! Lanes with a computed index. The legalizer reaches one through a copy of the vector in a slot; where the vector has
//! just come from memory, the lane can be reached there.

use super::history::Stored;
use super::update::Entered;
use crate::combine::ledger::{LOAD_INDEXED_LANE, STORE_INDEXED_LANE};
use crate::combine::program::Combiner;
use crate::dag::{Location, Moment};
use crate::ir::{Access, Op, Type, Value};

impl Combiner<'_, '_, '_> {
    /// Tells whether the load has been replaced.
    pub(super) fn load_indexed_lane(&mut self, load: Value, moment: Moment) -> bool {
        let (address, ty, origin) = (self.function[load].args[0], self.function[load].ty, self.function[load].origin);
        let Some((_, vector, offset)) =
            self.history.stored(moment).and_then(|copy| self.lane_of(&copy, address, ty, load))
        else {
            return false;
        };
        let Some(access) = self.function[vector].op.access().and_then(|access| self.lane_access(access, offset, ty))
        else {
            return false;
        };
        if !self.graph.ledger.apply(LOAD_INDEXED_LANE, origin) {
            return false;
        }
        let base = self.function[vector].args[0];
        let address = self.enter_before(load, Op::PtrAdd, self.function[base].ty, &[base, offset]);
        // The load read a slot, which cannot fault. What stands in for it can, as the vector's load could.
        self.function[load].origin.debug = self.function[vector].origin.debug;
        let lane = self.enter_before(load, Op::Load(access), ty, &[address]);
        self.remove(load, Some(lane));
        true
    }

    /// For the store of a whole copy, one lane changed, back to where it came from. Tells whether it has been replaced.
    pub(super) fn store_indexed_lane(&mut self, old: &Entered) -> bool {
        let Some((offset, value, access)) = self.changed_lane(old) else { return false };
        if !self.graph.ledger.apply(STORE_INDEXED_LANE, self.function[old.store].origin) {
            return false;
        }
        let ty = self.function[old.address].ty;
        let address = self.enter_before(old.store, Op::PtrAdd, ty, &[old.address, offset]);
        self.enter_before(old.store, Op::Store(access), Type::VOID, &[address, value]);
        self.remove(old.store, None);
        true
    }

    fn changed_lane(&mut self, old: &Entered) -> Option<(Value, Value, Access)> {
        let moment = self.spots[old.value].reads.filter(|_| self.function[old.value].ty.is_vector())?;
        let (lane, copy) = (self.history.stored(moment)?, self.history.stored(self.history.before(moment))?);
        let ty = self.function[lane.value].ty;
        let (source, _, offset) = self.lane_of(&copy, lane.address, ty, old.store)?;
        let is_whole = copy.address == self.function[old.value].args[0] && copy.location.size == old.location.size;
        let access = self.lane_access(old.access, offset, ty)?;
        (is_whole && source.address == old.location.address).then_some((offset, lane.value, access))
    }

    /// If a store copies a vector that memory still holds `at` an instruction, and an access is sure to lie inside the
    /// copy: where the vector is, its load, and the access's offset.
    fn lane_of(&mut self, copy: &Stored, address: Value, ty: Type, at: Value) -> Option<(Location, Value, Value)> {
        let (address, vector) = (&self.function[address], copy.value);
        if address.op != Op::PtrAdd || address.args[0] != copy.address || !self.function[vector].ty.is_vector() {
            return None;
        }
        let (offset, reads) = (address.args[1], self.spots[vector].reads?);
        let is_inside = self.known(offset).maybe().checked_add(ty.bytes().into())? <= copy.location.size.into();
        let source = self.aliasing.location(self.function, vector);
        // No call changes invariant memory, but one may free it.
        let is_mapped = !source.invariant || self.spots[vector].place.era == self.spots[at].place.era;
        (is_inside && is_mapped && self.spots[vector].uses == 1 && self.earliest(at, &source) == reads)
            .then_some((source, vector, offset))
    }

    /// A lane has only as much of its vector's alignment as every offset leaves.
    fn lane_access(&self, vector: Access, offset: Value, ty: Type) -> Option<Access> {
        Some(vector.at_offset(self.known(offset).maybe())).filter(|&access| self.is_fast(ty, access))
    }
}
