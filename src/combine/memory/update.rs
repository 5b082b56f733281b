//! Entering a store. Bytes that it leaves as they were need not be written: `store(s, p, load(s, p)) = s`, and a word
//! of which one field is replaced, set or flipped becomes a store of that field.

use egg::Id;

use super::bytes::{Byte, Depth, integer};
use super::history::Stored;
use crate::combine::extract::Window;
use crate::combine::ledger::{NARROW_UPDATE, STORE_CHANGED_BYTES, STORE_UNCHANGED, STORE_UNDEF};
use crate::combine::program::Combiner;
use crate::dag::{Address, Effect, Location, Moment};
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

impl Combiner<'_, '_, '_> {
    pub(super) fn visit_store(&mut self, store: Value, access: Access, location: Location) {
        let (address, value, origin) =
            (self.function[store].args[0], self.function[store].args[1], self.function[store].origin);
        if self.function[value].op == Op::Undef
            && self.target.leaves_bytes_unwritten(location.object.into())
            && self.graph.ledger.apply(STORE_UNDEF, origin)
        {
            return self.remove(store, None);
        }
        let entered = Entered { store, address, value, location, access };
        if self.store_indexed_lane(&entered) {
            self.tags_are_stale = true;
            return self.history.write(Effect::Write(location), None, origin);
        }
        let moment = self.earliest(store, &location);
        let stores = self.history.covering(self.aliasing, &location, moment);
        let stores = stores.as_deref();
        let shrunk = self.shrink(&entered, moment, stores);
        if shrunk.is_some_and(|offer| self.offer_stores(&entered, offer, moment, stores)) {
            self.tags_are_stale = true;
        } else if let Some(offer) = self.retype(&entered) {
            self.offer_stores(&entered, offer, moment, stores);
        } else {
            self.store_selected(&entered, moment);
        }
        self.history.write(Effect::Write(location), Some([address, value]), origin);
    }

    /// Unites the state after a store with that after some others. Tells whether the store has been replaced.
    fn offer_stores(
        &mut self,
        old: &Entered,
        (name, new): (&'static str, Stores),
        moment: Moment,
        covering: Option<&[Stored]>,
    ) -> bool {
        let state = covering.map(|stores| self.state_of(stores)).unwrap_or_else(|| self.graph.state(moment));
        let (address, value) = (self.enter(old.address), self.enter(old.value));
        let after = self.graph.store(state, address, value);
        let own = self.graph.store_node(state, address, value);
        let other = new.into_iter().fold(state, |state, (offset, value)| {
            let address = self.graph.with_number(Op::PtrAdd, address, offset.into());
            self.graph.store(state, address, value)
        });
        let (class, origin) = (self.graph.unite(other, after), self.function[old.store].origin);
        let window = Window { state, location: old.location, access: old.access };
        self.extract_state(class, &[old.store], Some(own), window)
            .then(|| self.graph.ledger.done(name, origin))
            .is_some()
    }

    fn shrink(&mut self, old: &Entered, moment: Moment, covering: Option<&[Stored]>) -> Option<(&'static str, Stores)> {
        let (op, ty) = (self.function[old.value].op, self.function[old.value].ty);
        let is_in_place = |this: &Self, load: Value, offset: u32| {
            let address = Address::of(this.function, this.function[load].args[0]);
            address.after(old.location.address) == Some(offset.into())
        };
        let is_unchanged = match covering {
            Some(stores) => stores[0].value == old.value && stores[0].location.address == old.location.address,
            None if matches!(op, Op::Load(_)) && is_in_place(self, old.value, 0) => {
                let (state, address) = (self.graph.state(moment), self.enter(old.address));
                let (present, value) = (self.graph.load(state, address, ty), self.enter(old.value));
                self.graph.find(present) == self.graph.find(value)
            }
            None => false,
        };
        if is_unchanged {
            return Some((self.graph.ledger.allowed(STORE_UNCHANGED)?, Stores::new()));
        }
        let is_update = matches!(op, Op::And | Op::Or | Op::Xor | Op::InsertLane | Op::Trunc | Op::ZExt)
            || (ty.is_vector() && matches!(op, Op::Bitcast | Op::Machine(_)));
        if !is_update || covering.is_some() || !self.has_bytes(ty) || !self.may_reshape(&old.location, ty) {
            return None;
        }

        let bytes = self.in_memory_order(self.trace(old.value, Depth::Whole));
        let is_changed = |&at: &usize| match bytes[at] {
            Byte::Of(load, index) if self.spots[load].reads == Some(moment) => !(at as u32)
                .checked_sub(self.offset_of(load, index))
                .is_some_and(|offset| is_in_place(self, load, offset)),
            _ => true,
        };
        let Some(first) = (0..bytes.len()).find(is_changed) else {
            return Some((self.graph.ledger.allowed(STORE_UNCHANGED)?, Stores::new()));
        };
        let (start, size) = self.window_round(old, first..(0..bytes.len()).rfind(is_changed)? + 1)?;
        let piece = self.in_memory_order(bytes[start..start + size].into());
        if let Some(narrow) =
            self.graph.ledger.allowed(NARROW_UPDATE).and_then(|_| self.narrow_update(old, &piece, start))
        {
            return Some((NARROW_UPDATE, smallvec::smallvec![(start as u32, narrow)]));
        }
        let narrow = if ty.is_vector() && size == ty.lane().bytes() as usize { ty.lane() } else { integer(size) };
        Some((
            self.graph.ledger.allowed(STORE_CHANGED_BYTES)?,
            smallvec::smallvec![(start as u32, self.assemble(&piece, narrow)?)],
        ))
    }

    /// The start and size of the least fast access that covers some bytes of a store, and stays inside it.
    fn window_round(&self, old: &Entered, changed: std::ops::Range<usize>) -> Option<(usize, usize)> {
        let whole = old.location.size as usize;
        let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= changed.len() && size < whole);
        let starts =
            |size: usize| [changed.start / size * size, changed.start.min(whole - size)].map(|start| (start, size));
        sizes.flat_map(starts).find(|&(start, size)| {
            start + size >= changed.end && self.is_fast(integer(size), old.access.at_offset(start as u64))
        })
    }

    /// For `load op constant`, the same on the part of the load that the piece is.
    fn narrow_update(&mut self, old: &Entered, piece: &[Byte], start: usize) -> Option<Id> {
        let inst = &self.function[old.value];
        if !matches!(inst.op, Op::And | Op::Or | Op::Xor) || super::bytes::as_constant(piece).is_some() {
            return None;
        }
        let (op, load, constant) = (inst.op, inst.args[0], self.function.as_const(inst.args[1])?);
        let low = if self.target.big_endian() { old.location.size as usize - start - piece.len() } else { start };
        let narrow = self.narrow(load, low..low + piece.len(), self.spots[load].uses == 1)?;
        Some(self.graph.with_number(op, narrow, constant >> (8 * low)))
    }
}
