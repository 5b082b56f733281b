//! Entering a load: `load(store(s, p, v), p) = v`, for any piece of one store or of several.
//!
//! A load is entered on the earliest state that has its bytes, so two loads with nothing between them that may write
//! those bytes are one node. Where stores cover it, its state is made of those stores alone.

use egg::Id;

use super::bytes::{Bytes, Depth};
use super::history::Stored;
use crate::combine::ledger::{FORWARD_PIECE, FORWARD_SEVERAL, FORWARD_STORE, REPEATED_LOAD};
use crate::combine::program::Combiner;
use crate::dag::Location;
use crate::ir::{Op, Type, Value};

impl Combiner<'_, '_, '_> {
    pub(super) fn visit_load(&mut self, load: Value, location: &Location) {
        if self.load_constant(load, location) {
            return;
        }
        let (ty, origin) = (self.function[load].ty, self.function[load].origin);
        let moment = self.earliest(load, location);
        if self.load_indexed_lane(load, moment) {
            return;
        }
        let stores = self.history.covering(self.aliasing, location, moment);
        let state = stores.as_ref().map(|stores| self.state_of(stores)).unwrap_or_else(|| self.graph.state(moment));
        self.spots[load].stalls = stores.as_ref().is_some_and(|stores| stores.len() > 1);
        let address = self.enter(self.function[load].args[0]);
        let mut class = self.graph.load(state, address, ty);
        let mut name = self.graph.value(class).map(|_| REPEATED_LOAD);
        if let Some((rule, term)) = stores.as_ref().and_then(|stores| self.forward(stores, location, ty)) {
            (name, class) = (Some(rule), self.graph.unite(term, class));
        }
        if let Some(name) = name.and_then(|name| self.graph.ledger.allowed(name)) {
            if self.extract(class, load, None).is_some() {
                return self.graph.ledger.done(name, origin);
            }
            self.graph.ledger.note(origin, || format!("{name} refused: the value is not at hand, or costs more"));
        } else {
            self.graph.ledger.note(origin, || self.history.obstacle(location, moment));
        }
        self.stand_for(class, load);
        if stores.is_none() && self.has_bytes(ty) && self.may_reshape(location, ty) {
            (self.spots[load].reads, self.spots[load].clock) = (Some(moment), self.history.clock());
        }
    }

    /// A state with just these stores, which are listed from the last.
    pub(super) fn state_of(&mut self, stores: &[Stored]) -> Id {
        stores.iter().rev().fold(self.graph.state(0), |state, stored| {
            let (address, value) = (self.enter(stored.address), self.enter(stored.value));
            self.graph.store(state, address, value)
        })
    }

    fn forward(&mut self, stores: &[Stored], location: &Location, ty: Type) -> Option<(&'static str, Id)> {
        let last = &self.function[stores[0].value];
        if stores.iter().any(|stored| self.function[stored.value].op == Op::Undef) {
            return None;
        }
        if last.ty == ty && stores[0].location.address == location.address {
            return Some((self.graph.ledger.allowed(FORWARD_STORE)?, self.enter(stores[0].value)));
        }
        let name = self.graph.ledger.allowed(if stores.len() == 1 { FORWARD_PIECE } else { FORWARD_SEVERAL })?;
        let bytes = self.stored_bytes(stores, location, Depth::Pieces).filter(|_| self.has_bytes(ty))?;
        Some((name, self.assemble(&bytes, ty).or_else(|| self.assemble_vector(&bytes, ty))?))
    }

    /// What covering stores leave in a location, the least significant byte first.
    pub(super) fn stored_bytes(&self, stores: &[Stored], location: &Location, depth: Depth) -> Option<Bytes> {
        let mut bytes: Bytes = smallvec::smallvec![super::bytes::ZERO; location.size as usize];
        for stored in stores.iter().rev() {
            let ty = self.function[stored.value].ty;
            if !self.has_bytes(ty) || !self.may_reshape(&stored.location, ty) {
                return None;
            }
            let start = stored.location.address.after(location.address)?;
            for (at, byte) in (start..).zip(self.in_memory_order(self.trace(stored.value, depth))) {
                if let Some(place) = usize::try_from(at).ok().and_then(|at| bytes.get_mut(at)) {
                    *place = byte;
                }
            }
        }
        Some(self.in_memory_order(bytes))
    }
}
