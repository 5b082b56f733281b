//! Two questions about a site of the input: which value a variable has there, and whether a slot can be trusted.
//!
//! Both are forward problems on the input's own graph. A slot is *stale* from a store that the optimizer has deleted
//! until those bytes are written again. No pass reports such a store: it is one whose site no final instruction has.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::ir::debug::{Binding, Change, Fragment, Input, Name, Operand, Site, Tracker, Variable, WriteKind, overlap};
use crate::ir::hash::Map;
use crate::ir::{Function, Op, SlotId, Value, sort_by_key};

/// A problem that has not settled after so many sweeps has no answer.
const MAX_SWEEPS: usize = 24;
/// The most fragments of one variable, and the most loads that may each stand for one version of it.
const MAX_TRACKS: usize = 32;
const MAX_READS: usize = 3;

/// Counts blocks and spans that are visited. The variables that are left over have no location.
pub(super) struct Budget(usize);

impl Budget {
    pub fn new(size: usize) -> Budget {
        Budget((1 << 20) + 256 * size)
    }

    pub fn take(&mut self, steps: usize) -> bool {
        self.0 = self.0.saturating_sub(steps);
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }
}

/// The sites from which a state holds, rising.
type Steps<S> = Vec<(Site, S)>;

fn state_at<S: Copy>(steps: &Steps<S>, site: Site) -> Option<S> {
    steps[..steps.partition_point(|&(from, _)| from <= site)].last().map(|&(_, state)| state)
}

/// Follows a state through some of the blocks. `meet` gives it at the start of a block from those at the ends of its
/// predecessors, where `None` is for the function's entry or a block outside the range.
fn solve<S: Copy + Eq, E>(
    input: &Input,
    blocks: Range<usize>,
    events: &[(Site, E)],
    meet: impl Fn(usize, &mut dyn Iterator<Item = Option<S>>) -> S,
    apply: impl Fn(S, &E) -> S,
    budget: &mut Budget,
) -> Option<Steps<S>> {
    let mut ends: Vec<Option<S>> = vec![None; blocks.len()];
    let mut steps = Steps::new();
    for _ in 0..MAX_SWEEPS {
        if !budget.take(blocks.len() + events.len()) {
            break;
        }
        let mut rest = events.iter().peekable();
        let mut changed = false;
        let mut has_loop = false;
        steps.clear();
        for block in blocks.clone() {
            let data = &input.blocks[block];
            has_loop |= data.predecessors.iter().any(|&from| (block..blocks.end).contains(&(from as usize)));
            let end_of = |&from: &u32| match ends.get((from as usize).wrapping_sub(blocks.start)) {
                Some(end) => end.map(Some),
                None => Some(None),
            };
            let mut arriving = data.predecessors.iter().filter_map(end_of).chain((block == 0).then_some(None));
            let mut state = meet(block, &mut arriving);
            steps.push((data.sites.start, state));
            while let Some((site, event)) = rest.next_if(|(site, _)| *site < data.sites.end) {
                state = apply(state, event);
                steps.push((site + 1, state));
            }
            changed |= ends[block - blocks.start].replace(state) != Some(state);
        }
        if !changed || !has_loop {
            steps.dedup_by_key(|&mut (_, state)| state);
            return Some(steps);
        }
    }
    None
}

/// What last decided a variable's value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Version {
    /// The change with this number, or another that says the same.
    Change(usize),
    /// The start of a block that several versions reach.
    Join(usize),
}

/// The values of one fragment of a variable.
pub(super) struct Track<'a> {
    pub fragment: Fragment,
    versions: Steps<Version>,
    values: Map<Version, SmallVec<[&'a Binding; 1]>>,
}

impl<'a> Track<'a> {
    /// A track for each fragment that is ever given a value. Only the sites from and to those of `asked` have answers.
    pub fn all(
        input: &Input,
        variable: &'a Variable,
        size: Option<u32>,
        asked: (Site, Site),
        budget: &mut Budget,
    ) -> Vec<Track<'a>> {
        let ([(first, ..), ..], [.., (last, ..)]) = (&variable.changes[..], &variable.changes[..]) else {
            return Vec::new();
        };
        let block_of = |site: Site| input.blocks.partition_point(|block| block.sites.end <= site);
        let blocks = block_of(asked.0.min(*first))..block_of(asked.1.max(*last)) + 1;
        let clip = |fragment: &Fragment| fragment.start..fragment.end.min(size.unwrap_or(u32::MAX));
        let known = variable.changes.iter().filter(|(.., change)| !matches!(change, Change::Lost));
        let mut fragments: Vec<Fragment> = known.map(|(_, fragment, _)| clip(fragment)).collect();
        sort_by_key(&mut fragments, |fragment| (fragment.start, std::cmp::Reverse(fragment.end)));
        fragments.dedup();
        fragments.truncate(MAX_TRACKS);
        let track = |fragment: Fragment| {
            let mut values: Map<Version, SmallVec<[&Binding; 1]>> = Map::default();
            let mut versions = Map::default();
            let mut events = Vec::new();
            let mut reads = Vec::new();
            for (number, (site, changed, change)) in variable.changes.iter().enumerate() {
                let is_own = clip(changed) == fragment;
                match change {
                    Change::Read(value) if is_own => reads.push((*site, value)),
                    Change::Set(value) if is_own => {
                        let key = (Arc::as_ptr(&value.expression), &value.operands);
                        let version = *versions.entry(key).or_insert(Version::Change(number));
                        values.insert(version, smallvec::smallvec![value]);
                        events.push((*site, version));
                    }
                    Change::Set(_) | Change::Lost if overlap(changed, &fragment) => {
                        events.push((*site, Version::Change(number)));
                    }
                    _ => {}
                }
            }
            let versions = solve(input, blocks.clone(), &events, join_versions, |_, &new| new, budget)?;
            for (site, value) in reads {
                let known = values.entry(state_at(&versions, site)?).or_default();
                known.extend((known.len() < MAX_READS).then_some(value));
            }
            Some(Track { fragment, versions, values })
        };
        fragments.into_iter().filter_map(track).collect()
    }

    /// Each of these is the value at a site.
    pub fn at(&self, site: Site) -> impl Iterator<Item = &'a Binding> {
        state_at(&self.versions, site).and_then(|version| self.values.get(&version)).into_iter().flatten().copied()
    }
}

fn join_versions(block: usize, arriving: &mut dyn Iterator<Item = Option<Version>>) -> Version {
    let own = Version::Join(block);
    // What only comes round a loop unchanged is no other version.
    let mut others = arriving.filter(|&version| version != Some(own));
    let first = others.next().flatten();
    first.filter(|_| others.all(|other| other == first)).unwrap_or(own)
}

/// Some of a slot's bytes. In a large slot, a bit stands for several.
type Bytes = u128;

/// The bytes that an event makes stale, and those that it makes right.
type Effect = (Bytes, Bytes);

pub(super) struct Memory<'a> {
    function: &'a Function,
    tracker: &'a Tracker,
    /// For the slots that are ever stale, and each instance that is concerned: the events, by its own sites.
    events: Map<(SlotId, usize), Vec<(Site, Effect)>>,
    stale: Map<(SlotId, usize), Option<Steps<Bytes>>>,
}

impl<'a> Memory<'a> {
    pub fn new(function: &'a Function, tracker: &'a Tracker) -> Memory<'a> {
        let mut memory = Memory { function, tracker, events: Map::default(), stale: Map::default() };
        let mut survivors: Map<Site, SmallVec<[Value; 1]>> = Map::default();
        for value in function.instructions() {
            let inst = &function[value];
            if let Some(point) = tracker.point(inst.origin.debug)
                && (function.written_by(value).is_some() || matches!(inst.op, Op::Call(_) | Op::MachineEffect(_)))
            {
                survivors.entry(point.site).or_default().push(value);
            }
        }
        for instance in &tracker.instances {
            for write in &instance.input.writes {
                let Some((slot, offset)) = memory.slot_of(Name(write.base.0 + instance.first_name)) else { continue };
                let site = write.site + instance.first_site;
                let bytes = write.bytes.clone().zip(offset);
                let bytes = bytes.map(|(bytes, by)| bytes.start.saturating_add(by)..bytes.end.saturating_add(by));
                let touched = bytes.clone().map_or(Bytes::MAX, |bytes| memory.mask(slot, bytes, true));
                let effect = match (write.kind, survivors.get(&site)) {
                    (WriteKind::Fresh, _) => (0, Bytes::MAX),
                    (WriteKind::Store, Some(survivors)) => memory.effect_of(survivors, slot, bytes),
                    _ => (touched, 0),
                };
                for (instance, site) in tracker.stack(site) {
                    memory.events.entry((slot, instance)).or_default().push((site, effect));
                }
            }
        }
        memory.events.retain(|_, events| events.iter().any(|&(_, (lost, _))| lost != 0));
        memory.events.values_mut().for_each(|events| sort_by_key(events, |&(site, _)| site));
        memory
    }

    /// The slot that a value points into, and how far if that is known.
    fn slot_of(&self, name: Name) -> Option<(SlotId, Option<i64>)> {
        let named = &self.tracker.names[name];
        match (&named.held, &named.recipe) {
            (&Operand::Slot(slot, _), _) => Some((slot, Some(0))),
            (&Operand::Value(value), _)
                if let (base, offset) = self.function.base_of(value)
                    && let Op::Slot(slot) = self.function[base].op =>
            {
                Some((slot, offset))
            }
            (_, Some((Op::PtrAdd, args))) => {
                let (slot, offset) = self.slot_of(args[0])?;
                let step = if let Operand::Bits(step) = self.tracker.names[args[1]].held { Some(step) } else { None };
                Some((slot, offset.zip(step).map(|(offset, step)| offset.wrapping_add(step as i64))))
            }
            _ => None,
        }
    }

    /// The bits that the bytes touch, or else those that they cover.
    fn mask(&self, slot: SlotId, bytes: Range<i64>, touched: bool) -> Bytes {
        let size = self.function.slots[slot].size.max(1);
        let grain = size.div_ceil(Bytes::BITS.into());
        let [start, end] = [bytes.start, bytes.end].map(|byte| (byte.max(0) as u64).min(size));
        let first = if touched { start / grain } else { start.div_ceil(grain) };
        let last = if touched || end == size { end.div_ceil(grain) } else { end / grain };
        let below = |count: u64| Bytes::MAX.checked_shr(Bytes::BITS - count as u32).unwrap_or(0);
        below(last) & !below(first)
    }

    /// What is left of a write to some bytes: it may have been shortened, or have taken over those of its neighbours.
    fn effect_of(&self, survivors: &[Value], slot: SlotId, meant: Option<Range<i64>>) -> Effect {
        let Some(meant) = meant else { return (0, 0) };
        let bytes_of = |&value: &Value| match self.function.written_by(value) {
            Some((base, Some(bytes))) if self.function[base].op == Op::Slot(slot) => bytes,
            _ => meant.clone(),
        };
        let mut written: SmallVec<[Range<i64>; 4]> = survivors.iter().map(bytes_of).collect();
        sort_by_key(&mut written, |bytes| bytes.start);
        let mut effect = (0, 0);
        let mut run = i64::MIN..i64::MIN;
        for bytes in written.into_iter().chain(std::iter::once(i64::MAX..i64::MAX)) {
            if bytes.start > run.end {
                let gap = run.end.max(meant.start)..bytes.start.min(meant.end);
                effect.0 |= if gap.is_empty() { 0 } else { self.mask(slot, gap, true) };
                effect.1 |= self.mask(slot, run, false);
                run = bytes.clone();
            }
            run.end = run.end.max(bytes.end);
        }
        effect
    }

    /// Whether a value points into a slot that does not hold, at this site, what the input has there.
    pub fn is_stale(&mut self, name: Name, site: Site, budget: &mut Budget) -> bool {
        let Some((slot, _)) = self.slot_of(name) else { return false };
        self.tracker.stack(site).any(|(instance, site)| {
            let Some(events) = self.events.get(&(slot, instance)) else { return false };
            let input = &self.tracker.instances[instance].input;
            let meet = |_, arriving: &mut dyn Iterator<Item = Option<Bytes>>| arriving.flatten().fold(0, |a, b| a | b);
            let apply = |stale: Bytes, &(lost, written): &Effect| stale & !written | lost;
            let follow = || solve(input, 0..input.blocks.len(), events, meet, apply, budget);
            let steps = self.stale.entry((slot, instance)).or_insert_with(follow);
            steps.as_ref().and_then(|steps| state_at(steps, site)) != Some(0)
        })
    }
}
