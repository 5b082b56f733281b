//! Where a bundle that is sometimes on the stack is stored: after each write, so that its slot is always right, or
//! where it leaves a register with a value that the slot lacks; whichever runs less often.

use fxhash::FxHashSet;

use super::moves::Phase;
use super::parallel::Location;
use super::{Allocator, Kind, Use, segment_at};
use crate::machine::Body;

impl Allocator {
    /// The arguments that come to a parameter from other bundles.
    fn foreign_arguments(&self, param: u32) -> impl Iterator<Item = &Use> {
        let Use { index, bundle, .. } = self.uses[param as usize];
        let sources = self.numbering.incoming(self.numbering.block_at[index as usize]).iter();
        sources.filter_map(move |&(source, _)| {
            let jump = self.numbering.terminator(source);
            // A jump's only uses are its arguments, in the order of the parameters.
            let argument =
                &self.uses[self.uses.partition_point(|argument| (argument.index, argument.partner) < (jump, param))];
            debug_assert!(argument.kind == Kind::Argument && argument.partner == param);
            (argument.bundle != bundle).then_some(argument)
        })
    }

    /// Drops the stores among `moves[first..]` that every write reaches only through another store.
    pub(super) fn drop_clean_stores(&mut self, body: &Body, id: u32, first: usize) {
        let slot = Location::Stack(id);
        let numbering = &self.numbering;
        let stores = self.moves[first..].iter().filter(|each| each.to == slot);
        // Where each store is, and whether it is needed.
        let mut stores: Vec<_> = stores.map(|each| ((each.gap, each.phase), false)).collect();
        if stores.is_empty() {
            return;
        }
        stores.sort_unstable();
        let is_dirtying = |&&at: &&u32| match self.uses[at as usize] {
            Use { kind: Kind::Param, .. } => self.foreign_arguments(at).next().is_some(),
            used => used.is_write(),
        };
        let writes = self.uses_of(id).iter().filter(is_dirtying).map(|&at| &self.uses[at as usize]);
        // The indices after which the register may be newer than the slot. From each, every path is followed to its
        // first store, which is needed.
        let mut work: Vec<u32> = writes.map(|used| used.index).collect();
        let mut entered = FxHashSet::default();
        while let Some(index) = work.pop() {
            let block = numbering.block_at[index as usize];
            let next = stores.partition_point(|&((gap, _), _)| gap <= index);
            match stores.get_mut(next).filter(|((gap, _), _)| numbering.block_at[*gap as usize] == block) {
                Some((_, is_needed)) => *is_needed = true,
                None => {
                    let is_live = |block: u32| {
                        segment_at(&self.bundles[id as usize].segments, numbering.start(block) + 1).is_some()
                    };
                    let successors = super::block(body, block).successors.iter().map(|edge| edge.to.0);
                    work.extend(
                        successors
                            .filter(|&to| is_live(to) && entered.insert(to))
                            .map(|to| numbering.headers[to as usize]),
                    );
                }
            }
        }
        let is_clean = |gap| {
            stores.get(stores.partition_point(|&(other, _)| other < gap)).is_some_and(|&(_, is_needed)| !is_needed)
        };
        let kept: Vec<_> =
            self.moves.drain(first..).filter(|each| each.to != slot || !is_clean((each.gap, each.phase))).collect();
        self.moves.extend(kept);
    }

    /// Replaces the stores among `moves[first..]` by one after each write, if those run less often.
    pub(super) fn store_early(&mut self, body: &Body, id: u32, first: usize) {
        let slot = Location::Stack(id);
        // Each store also counts a little for its size.
        let cost = |gap: u32| self.numbering.frequency_at(gap) + 0.02;
        let late: f32 = self.moves[first..].iter().filter(|each| each.to == slot).map(|each| cost(each.gap)).sum();
        if late == 0.0 {
            return;
        }
        let mut stores = Vec::new();
        for &at in self.uses_of(id) {
            let used = &self.uses[at as usize];
            match used.kind {
                // A parameter is written on its edges, so that is where it is stored.
                Kind::Param if self.location_of(body, used) != slot => {
                    let store = |argument: &Use| {
                        ((argument.index, Phase::Leave), self.location_at(body, argument.bundle, 2 * argument.index))
                    };
                    stores.extend(self.foreign_arguments(at).map(store));
                }
                Kind::Param => {}
                // There is no gap to store it in.
                _ if used.is_write() && self.ends_block(used.index) => return,
                // A result that goes to the slot anyway is stored with the other operands.
                _ if used.reg.is_some() && self.location_at(body, id, 2 * used.index + 2) == slot => {}
                _ if used.is_write() && self.survives(used) => {
                    stores.push(((used.index + 1, Phase::Between), self.location_of(body, used)));
                }
                _ => {}
            }
        }
        if stores.iter().map(|&((gap, _), _)| cost(gap)).sum::<f32>() <= late {
            let others: Vec<_> = self.moves.drain(first..).filter(|each| each.to != slot).collect();
            self.moves.extend(others);
            stores.into_iter().for_each(|(gap, from)| self.push(gap, id, from, slot));
        }
    }
}
