//! Stores that nothing can observe: `store(store(s, p, a), p, b) = store(s, p, b)` where no load is left on the state
//! between, and stores to a slot that is not read again. Also a constant that is stored into a wider one.

use super::bytes::{Depth, as_constant};
use super::is_plain;
use super::spine::Spine;
use crate::combine::ledger::{FOLD_INTO_CONSTANT, STORE_NEVER_READ, STORE_OVERWRITTEN};
use crate::combine::program::Combiner;
use crate::dag::{Effect, Location, Moment, Object, Tags};
use crate::ir::{Block, Op, Value};

impl Combiner<'_, '_, '_> {
    /// Builds a block's chains, and takes out the stores that it does not need. Tells whether there were any.
    pub(super) fn prune(&mut self, block: Block, spine: &mut Spine) -> bool {
        spine.effects.clear();
        spine.chains.start_block();
        // For each effect, how many of its bytes have been overwritten unseen.
        let mut overwritten: Vec<u32> = Vec::new();
        let mut changed = false;
        for index in 0..self.function.blocks[block].insts.len() {
            let value = self.function.blocks[block].insts[index];
            let Some(effect) = self.aliasing.effect(self.function, value) else { continue };
            if let Effect::Write(location) = &effect
                && location.size != 0
            {
                let writers = spine.chains.writers(location);
                if self.fold_into_constant(value, location, &writers, spine) {
                    changed = true;
                    continue;
                }
                for run in writers.chunk_by(|a, b| a == b) {
                    let (earlier, Effect::Write(at)) = &spine.effects[run[0] as usize] else { continue };
                    let is_unseen = spine.chains.last_read(self.aliasing, at).is_none_or(|read| read < run[0]);
                    if is_unseen && self.overwrites(value, location, *earlier, at) {
                        overwritten[run[0] as usize] += run.len() as u32;
                        changed |=
                            overwritten[run[0] as usize] == at.size && self.drop_store(*earlier, STORE_OVERWRITTEN);
                    }
                }
            }
            spine.chains.push(self.aliasing, &effect);
            spine.effects.push((value, effect));
            overwritten.push(0);
        }
        changed | self.drop_unread(block, spine)
    }

    /// Whether a store is sure to write those of another's bytes that its location has.
    fn overwrites(&self, later: Value, location: &Location, earlier: Value, at: &Location) -> bool {
        let (later, earlier) = (&self.function[later], &self.function[earlier]);
        match (later.op, earlier.op) {
            (Op::MaskedStore(_), Op::MaskedStore(_)) => {
                later.args[2] == earlier.args[2] && location.address == at.address && location.size == at.size
            }
            (op, _) => matches!(op, Op::Store(_)),
        }
    }

    fn drop_store(&mut self, store: Value, name: &'static str) -> bool {
        let inst = &mut self.function[store];
        let goes = matches!(inst.op, Op::Store(access) | Op::MaskedStore(access) if is_plain(access))
            && self.graph.ledger.apply(name, inst.origin);
        if goes {
            (inst.op, inst.args) = (Op::Undef, Default::default());
        }
        goes
    }

    fn drop_unread(&mut self, block: Block, spine: &Spine) -> bool {
        let returns = self.function[self.function.terminator(block)].op == Op::Return;
        let mut changed = false;
        for (moment, (store, effect)) in (0..).zip(&spine.effects) {
            let Effect::Write(Location { object: Object::Slot(slot), .. }) = *effect else { continue };
            let is_last = match spine.effects.get(spine.chains.first_user(moment) as usize) {
                Some(&(user, _)) => self.function[user].op == Op::LifetimeEnd(slot),
                None => returns,
            };
            if is_last || !self.aliasing.is_read(slot) {
                changed |= self.drop_store(*store, STORE_NEVER_READ);
            }
        }
        changed
    }

    /// Writes a constant's bytes into the wider constant that was just stored round them. Tells whether it did.
    fn fold_into_constant(&mut self, store: Value, location: &Location, writers: &[Moment], spine: &Spine) -> bool {
        let Some(&moment) = writers.first().filter(|_| writers.len() == location.size as usize) else { return false };
        let (wide, Effect::Write(outer)) = spine.effects[moment as usize] else { return false };
        let constant_of = |store: Value, location| {
            let inst = Some(&self.function[store]).filter(|inst| matches!(inst.op, Op::Store(_)))?;
            let ty = self.function.as_const(inst.args[1]).map(|_| self.function[inst.args[1]].ty)?;
            let is_fit = self.has_bytes(ty) && self.may_reshape(location, ty);
            is_fit.then(|| (ty, self.in_memory_order(self.trace(inst.args[1], Depth::Pieces))))
        };
        let (Some((_, inner)), Some((ty, mut bytes))) = (constant_of(store, location), constant_of(wide, &outer))
        else {
            return false;
        };
        let Some(start) = outer.holds(location.address, location.size).filter(|_| location.size < outer.size) else {
            return false;
        };
        // The narrow store moves up, and the wide one's tags come to stand for both.
        let mut piece = *location;
        piece.tags = outer.tags;
        let is_free = (outer.tags == Tags::NONE || outer.tags == location.tags)
            && spine.chains.last_write(self.aliasing, &piece) == Some(moment)
            && spine.chains.last_read(self.aliasing, &piece).is_none_or(|read| read < moment);
        bytes[start as usize..][..inner.len()].copy_from_slice(&inner);
        let Some(bits) = as_constant(&self.in_memory_order(bytes)).filter(|_| is_free) else { return false };
        let dropped = self.drop_store(store, FOLD_INTO_CONSTANT);
        if dropped {
            let constant = self.function.constant_from_bytes(ty, &bits);
            self.function[wide].args[1] = self.adopt(constant);
        }
        dropped
    }
}
