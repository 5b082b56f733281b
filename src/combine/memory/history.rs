//! The states of memory, and the earliest one on which an access can be entered.
//!
//! Each write makes a state, and a block with one predecessor goes on from that block's last. Within a block of many
//! writes, the chains lead straight to the last that matters. Above it, the writes are tested one by one. Where that takes too
//! long, chains over the writes of all paths lead past those that came after the last which matters on any.

use smallvec::SmallVec;

use crate::analysis::{Aliasing, Effect, Footprint, Location};
use crate::dag::{ChainBuilder, EffectId};
use crate::ir::{Arena, Block, Function, Origin, Value};

/// How many writes one climb may test. The unit tests have small programs, which must also get beyond it.
const MAX_TESTS: u32 = if cfg!(test) { 4 } else { 48 };
/// To test up to this many writes of the current block is quicker than to file them in chains.
const MAX_UNFILED: u32 = MAX_TESTS / 4;
/// The most stores that a load is assembled from.
const MAX_PIECES: usize = 8;

/// The number of a state, as in memory SSA. Each write has that of the state which it makes.
pub(in crate::combine) type Version = EffectId;

/// A plain store, as the input had it.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub location: Location,
    pub address: Value,
    pub value: Value,
}

enum Event {
    /// The function starts, or a loop does that may write anything.
    Unknown,
    /// A loop starts that has these writes.
    Loop(Vec<Effect>),
    /// Paths meet that parted in the state before. All that happened on them has a version from this one on.
    /// With their block, unless that starts a loop.
    Join(Version, Option<Block>),
    /// For a plain store, with its address and value.
    Effect(Effect, Option<[Value; 2]>),
}

struct State {
    before: Version,
    event: Event,
    origin: Origin,
}

pub(in crate::combine) struct History {
    states: Vec<State>,
    now: Version,
    /// The states that lead to the present one, and that itself.
    path: Vec<Version>,
    /// The state in which the current block starts.
    start: Version,
    clock_at_start: Version,
    /// The state in which each block ends, and the number of states by then.
    ends: Arena<Block, (Version, Version)>,
    /// The writes of the current block before this version.
    chains: ChainBuilder,
    filed: Version,
    all_paths: Option<Box<AllPaths>>,
}

/// The writes of every block so far, as if they were one block's. Few functions need it.
struct AllPaths {
    chains: ChainBuilder,
    /// How many states have been filed, and the last of them of which nothing is known.
    filed: usize,
    last_unknown: Version,
}

impl History {
    pub fn new(function: &Function) -> History {
        let mut states = Vec::with_capacity(function.calls.len() + 2 * function.blocks.len());
        states.push(State { before: 0, event: Event::Unknown, origin: function.origin });
        let ends = Arena::filled(function.blocks.len(), (0, 0));
        History {
            states,
            now: 0,
            path: vec![0],
            all_paths: None,
            start: 0,
            clock_at_start: 1,
            filed: 1,
            ends,
            chains: ChainBuilder::new(),
        }
    }

    fn push(&mut self, event: Event, origin: Origin) {
        self.states.push(State { before: self.now, event, origin });
        self.now = self.clock() - 1;
        self.path.push(self.now);
    }

    /// For a block whose predecessors have all ended. `above` is its immediate dominator.
    pub fn start_block(&mut self, block: Block, incoming: &[(Block, u32)], above: Block) {
        self.join(Some(block), incoming, above);
        self.open();
    }

    /// For any other block, with what the ways back to it write, if that is known.
    pub fn start_loop(&mut self, incoming: &[(Block, u32)], above: Block, writes: Option<Vec<Effect>>) {
        self.join(None, incoming, above);
        if writes.as_ref().is_none_or(|writes| !writes.is_empty()) {
            self.push(writes.map_or(Event::Unknown, Event::Loop), Origin::NONE);
        }
        self.open();
    }

    fn join(&mut self, block: Option<Block>, incoming: &[(Block, u32)], above: Block) {
        let since;
        (self.now, since) = self.ends[above];
        // The walk may come from another subtree of the dominator tree, whose states do not lead here.
        while self.path.pop_if(|version| *version > self.now).is_some() {}
        let mut ended = incoming.iter().map(|&(source, _)| self.ends[source]).filter(|&(_, clock)| clock > 0);
        if ended.any(|(version, _)| version != self.now) {
            self.push(Event::Join(since, block), Origin::NONE);
        }
    }

    fn open(&mut self) {
        self.start = self.now;
        self.clock_at_start = self.clock();
        self.filed = self.clock();
    }

    pub fn end_block(&mut self, block: Block) {
        self.ends[block] = (self.now, self.clock());
    }

    pub(super) fn write(&mut self, effect: Effect, stored: Option<[Value; 2]>, origin: Origin) {
        self.push(Event::Effect(effect, stored), origin);
    }

    /// The earliest state that is known to have the location's present contents.
    pub(super) fn earliest(&mut self, aliasing: &mut Aliasing, location: &Location) -> Version {
        if location.invariant {
            return 0;
        }
        let is_short = self.clock() - self.clock_at_start <= MAX_UNFILED;
        let last = if is_short { self.now } else { self.last_write_in_block(aliasing, location) };
        let (version, is_final) = self.climb(aliasing, location, last);
        if is_final {
            return version;
        }
        // The climb has run out of tests. It can start again from the last state on the path that may hold a write
        // which matters.
        let last = self.last_write_on_any_path(aliasing, location);
        let reached = self.path[self.path.partition_point(|&version| self.first_of(version) <= last) - 1];
        if reached < version { self.climb(aliasing, location, reached).0 } else { version }
    }

    /// The state that the block's last write to a location has made, or else that in which the block starts.
    fn last_write_in_block(&mut self, aliasing: &mut Aliasing, location: &Location) -> Version {
        if self.filed == self.clock_at_start {
            self.chains.start_block();
        }
        for version in self.filed..self.clock() {
            if let Event::Effect(effect, _) = &self.states[version as usize].event {
                self.chains.record(effect, version);
            }
        }
        self.filed = self.clock();
        self.chains.last_write(aliasing, location).unwrap_or(self.start)
    }

    pub(super) fn now(&self) -> Version {
        self.now
    }

    /// As `earliest`, for the contents that the location had in some state.
    pub(super) fn earliest_from(&self, aliasing: &mut Aliasing, location: &Location, version: Version) -> Version {
        if location.invariant { 0 } else { self.climb(aliasing, location, version).0 }
    }

    /// The same for the end of a block that has ended.
    pub(super) fn earliest_at_end(&self, aliasing: &mut Aliasing, location: &Location, block: Block) -> Version {
        self.climb(aliasing, location, self.ends[block].0).0
    }

    pub(super) fn has_ended(&self, block: Block) -> bool {
        self.ends[block].1 > 0
    }

    /// The block at whose start paths meet in this state.
    pub(super) fn join_of(&self, version: Version) -> Option<Block> {
        if let Event::Join(_, block) = self.states[version as usize].event { block } else { None }
    }

    /// No later state differs in this location from the one before it.
    fn last_write_on_any_path(&mut self, aliasing: &mut Aliasing, location: &Location) -> Version {
        let all = self
            .all_paths
            .get_or_insert_with(|| Box::new(AllPaths { chains: ChainBuilder::new(), filed: 0, last_unknown: 0 }));
        for (version, state) in (all.filed as Version..).zip(&self.states[all.filed..]) {
            match &state.event {
                Event::Unknown | Event::Loop(_) => all.last_unknown = version,
                Event::Join(..) => {}
                Event::Effect(effect, _) => _ = all.chains.record(effect, version),
            }
        }
        all.filed = self.states.len();
        all.chains.last_write(aliasing, location).unwrap_or(0).max(all.last_unknown)
    }

    /// The first version whose write may have gone into a state, beside those of the state before it.
    fn first_of(&self, version: Version) -> Version {
        if let Event::Join(since, _) = self.states[version as usize].event { since } else { version }
    }

    /// Goes up from a state while nothing writes the location. Also tells whether something did, before the tests ran out.
    fn climb(&self, aliasing: &mut Aliasing, location: &Location, mut version: Version) -> (Version, bool) {
        let read = Effect::Read(*location);
        let mut tests = 0;
        let mut passes = |state: &State| {
            tests += 1;
            tests <= MAX_TESTS
                && match &state.event {
                    Event::Unknown => false,
                    Event::Join(..) => true,
                    Event::Loop(writes) => !writes.iter().any(|write| aliasing.conflict(write, &read)),
                    Event::Effect(effect, _) => !aliasing.conflict(effect, &read),
                }
        };
        loop {
            if !self.states[self.first_of(version) as usize..=version as usize].iter().rev().all(&mut passes) {
                return (version, tests <= MAX_TESTS);
            }
            version = self.before(version);
        }
    }

    /// How many states there have been, on all paths.
    pub(super) fn clock(&self) -> Version {
        self.states.len() as Version
    }

    /// The writes of the current block that came after a state.
    pub(super) fn since(&self, version: Version) -> impl ExactSizeIterator<Item = (Origin, &Effect)> {
        self.between(self.clock_at_start.max(version + 1), self.clock())
    }

    /// The writes between two readings of the clock in one block, from the last.
    pub(super) fn between(&self, from: Version, to: Version) -> impl ExactSizeIterator<Item = (Origin, &Effect)> {
        self.states[from as usize..to as usize].iter().rev().map(|state| match &state.event {
            Event::Effect(effect, _) => (state.origin, effect),
            _ => (state.origin, &Effect::Barrier(Footprint::EVERYTHING)),
        })
    }

    pub(super) fn before(&self, version: Version) -> Version {
        self.states[version as usize].before
    }

    /// The plain store that made a state, if one did.
    pub(super) fn stored(&self, version: Version) -> Option<Stored> {
        let Event::Effect(Effect::Write(location), Some([address, value])) = self.states[version as usize].event else {
            return None;
        };
        Some(Stored { location, address, value })
    }

    /// The stores that give all of a location's bytes in its earliest state, from the last to the first.
    pub(super) fn covering(
        &self,
        aliasing: &mut Aliasing,
        location: &Location,
        mut version: Version,
    ) -> Option<SmallVec<[Stored; 1]>> {
        let mut stores = SmallVec::new();
        // One bit for each byte of the location.
        let mut missing = 1u64.checked_shl(location.size)? - 1;
        while stores.len() < MAX_PIECES {
            let stored = self.stored(version)?;
            let start = stored.location.address.after(location.address)?;
            let below = |end: i64| (1u64 << end.clamp(0, location.size.into())) - 1;
            missing &= !below(start.saturating_add(stored.location.size.into())) | below(start);
            stores.push(stored);
            if missing == 0 {
                return Some(stores);
            }
            version = self.climb(aliasing, location, self.before(version)).0;
        }
        None
    }

    /// Why a load cannot be entered on an earlier state, if there is something to say.
    pub(super) fn obstacle(&self, location: &Location, version: Version) -> String {
        let State { event, origin, .. } = &self.states[version as usize];
        match event {
            Event::Unknown if version == 0 => "reads memory as the function found it".to_owned(),
            Event::Unknown | Event::Loop(_) => "not forwarded: a loop may write it".to_owned(),
            Event::Join(..) => "not forwarded: it may be written on some path to here".to_owned(),
            Event::Effect(Effect::Write(other), _) if other.address.after(location.address).is_some() => {
                format!("not forwarded: the store at line {} gives only part of it", origin.line)
            }
            Event::Effect(Effect::Write(_), _) => format!("not forwarded: may alias the store at line {}", origin.line),
            Event::Effect(..) => format!("not forwarded: the call or barrier at line {} may write it", origin.line),
        }
    }
}
