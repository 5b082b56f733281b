//! Choosing each block's spine, the stores that lead from its first state to its last.
//!
//! This comes after the loads are settled, since a store is needed or held in place only by loads that are left. Here
//! accesses only ever sink, each no further than the first effect that hangs on it, so the moves cannot cross.

use crate::combine::program::Combiner;
use crate::dag::{Chains, Effect, Tags};
use crate::ir::{Block, Op, Value};

/// A block's effects, each at its moment, and their chains.
pub(super) struct Spine {
    pub effects: Vec<(Value, Effect)>,
    pub chains: Chains,
}

impl Combiner<'_, '_, '_> {
    pub(in crate::combine) fn choose_stores(&mut self) {
        if self.tags_are_stale {
            self.forget_tags();
        }
        // Forwarding may have taken away the last load from a slot, or the last copy of its address.
        self.aliasing.survey(self.function);
        let mut spine = Spine { effects: Vec::new(), chains: Chains::new() };
        let (mut changed, mut is_ready) = (false, false);
        for block in self.function.blocks.keys() {
            if !self.has_stores_to_choose(block) {
                continue;
            }
            if self.prune(block, &mut spine) {
                changed = true;
                self.rechain(block, &mut spine);
            }
            changed |= self.merge(&spine, &mut is_ready);
        }
        if changed {
            self.commit();
        }
    }

    fn forget_tags(&mut self) {
        for inst in &mut self.function.insts.items {
            if let Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) =
                &mut inst.op
            {
                *access = Tags::NONE.restrict(*access);
            }
        }
    }

    /// Whether the block has a store to a slot, or two stores from one stem.
    fn has_stores_to_choose(&mut self, block: Block) -> bool {
        const MAX_COMPARED: usize = 8;
        let mut stems = smallvec::SmallVec::<[_; MAX_COMPARED]>::new();
        for &value in &self.function.blocks[block].insts {
            if matches!(self.function[value].op, Op::Store(_) | Op::MaskedStore(_)) {
                let location = self.aliasing.location(self.function, value);
                let stem = location.address.stem;
                if matches!(location.object, crate::dag::Object::Slot(_))
                    || stems.contains(&stem)
                    || stems.len() == MAX_COMPARED
                {
                    return true;
                }
                stems.push(stem);
            }
        }
        false
    }

    fn rechain(&mut self, block: Block, spine: &mut Spine) {
        spine.effects.clear();
        spine.chains.start_block();
        for &value in &self.function.blocks[block].insts {
            if let Some(effect) = self.aliasing.effect(self.function, value) {
                spine.chains.push(self.aliasing, &effect);
                spine.effects.push((value, effect));
            }
        }
    }
}
