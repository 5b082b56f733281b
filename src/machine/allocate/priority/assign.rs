//! Gives intervals their registers, for one class.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use smallvec::SmallVec;

use super::occupancy::Occupancy;
use super::{
    Allocator, Assignment, Kind, NONE, Point, Segment, Segments, Use, are_in_order, has, members, segment_at, split,
};
use crate::machine::{Body, Class, Reg, Registers};
use crate::{Error, Result};

/// A longer interval never evicts: looking for whom would cost too much, and it splits well.
pub(super) const MAX_EVICTING_POINTS: u32 = 400;
/// Giving a register and taking it back both cost the interval's length. So many points may be taken back, and so many
/// more for each point of the function; after that, a long interval in one block is split without being tried whole.
const LEAST_EVICTED_POINTS: usize = 1 << 22;
const EVICTIONS_PER_POINT: usize = 64;
/// Points added to each length, lest short intervals always win over long ones with many uses.
const LENGTH_BIAS: f64 = 100.0;
/// How often what is left of an interval is split along the control flow again.
pub(super) const MAX_REGION_ROUNDS: u8 = 4;

#[derive(Clone, Debug)]
pub(super) struct Interval {
    pub bundle: u32,
    pub segments: Segments,
    /// What its uses would cost without a register, for each unit of its length.
    pub weight: f32,
    pub reg: Option<u8>,
    /// How many splits led to it.
    pub round: u8,
    /// The use that it serves, if it is *minimal*: it only borrows a register for one operand.
    pub operand: u32,
}

impl Interval {
    fn length(&self) -> u32 {
        self.segments.iter().map(|segment| segment.to - segment.from).sum()
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.bundle)?;
        self.segments.iter().try_for_each(|segment| write!(f, " {}..{}", segment.from, segment.to))?;
        write!(f, " (weight {:.4})", self.weight)
    }
}

/// A register, and how often a move is saved if the interval gets it.
pub(super) type Hint = (u8, f32);

/// Sets of registers are masks, by the registers' numbers within the class.
#[derive(Default)]
pub(super) struct Assigner {
    /// The class's register 0.
    first_register: u32,
    pub occupancy: Occupancy,
    pub intervals: Vec<Interval>,
    pub usable: u32,
    /// The usable registers that cost nothing more to write.
    pub cheap: u32,
    /// Those that the function must save, which costs something once.
    saved: u32,
    poor_bases: &'static [Reg],
    /// How many more points may be taken back.
    evictable_points: usize,
    /// Intervals that wait, the heaviest and then the oldest first. Positive floats are in the order of their bits.
    queue: BinaryHeap<(u32, Reverse<u32>)>,
    /// For each block, the scaled length of all before it, and the scaled length of one of its points.
    lengths: Vec<(f64, f64)>,
    pub splitter: split::Splitter,
}

impl Assigner {
    pub fn run(
        &mut self,
        all: &mut Allocator,
        body: &Body,
        class: Class,
        registers: &Registers,
        region_rounds: u8,
    ) -> Result<()> {
        self.first_register = Reg::physical(class, 0).0;
        self.usable = registers.usable.numbers(class);
        self.saved = registers.saved.numbers(class);
        self.poor_bases = if class == Class::Int { registers.poor_bases } else { &[] };
        self.cheap = self.usable & !self.saved;
        self.intervals.clear();
        self.queue.clear();
        self.evictable_points = LEAST_EVICTED_POINTS + EVICTIONS_PER_POINT * 2 * all.numbering.block_at.len();
        if !body.uses(class) {
            return Ok(());
        }
        self.occupancy.reset(2 * all.numbering.block_at.len());
        all.reserved.iter().for_each(|&(point, set)| self.occupancy.reserve(point, set.numbers(class)));
        self.lengths.clear();
        let mut total = 0.0;
        for (block, &frequency) in (0..).zip(&all.numbering.frequencies) {
            // A register is worth more where the code is hot, but not in proportion: cold code has a size too.
            let scale = f64::from(frequency.sqrt() * frequency.sqrt().sqrt());
            self.lengths.push((total, scale));
            total += scale * f64::from(all.numbering.end(block) - all.numbering.start(block));
        }

        let mut global = Vec::new();
        let mut local = Vec::new();
        // An interval starts as if it had used up the splits by region that it is not to have.
        let round = MAX_REGION_ROUNDS - region_rounds;
        // Each bundle is met at its first use, which puts the intervals in program order.
        for (at, used) in all.uses.iter().enumerate() {
            let bundle = &all.bundles[used.bundle as usize];
            if super::class_of(body, used.bundle) != class
                || all.uses_by_bundle[bundle.first_use as usize] as usize != at
                || bundle.segments.is_empty()
            {
                continue;
            }
            if bundle.stays_on_stack {
                all.uses_of(used.bundle).iter().for_each(|&operand| self.add_minimal(all, operand));
                continue;
            }
            // A constant that is only passed on is made right in the register that it is passed in.
            if let (Some(_), &[_, only]) = (bundle.remat, all.uses_of(used.bundle))
                && all.uses[only as usize].kind == Kind::ReadFixed
            {
                all.bundles[used.bundle as usize].is_split = true;
                continue;
            }
            let id = self.add(all, used.bundle, bundle.segments.clone(), round);
            if self.is_local(all, id) { local.push(id) } else { global.push(id) }
        }
        // Nearly all that one of these meets is heavier, so it does not try to evict.
        global.sort_by(|&a, &b| self.intervals[b as usize].weight.total_cmp(&self.intervals[a as usize].weight));
        for id in global {
            self.allocate(all, id, false)?;
        }
        // Intervals on a line are coloured best in the order of their starts. But one that starts earlier could take the
        // very register that a later one is to be passed in, though any other would do.
        local.retain(|&id| !self.take_destination(all, id));
        for id in local {
            self.allocate(all, id, true)?;
        }
        // What was evicted or split off. This ends, since an interval evicts only lighter ones and splits are counted.
        while let Some((_, Reverse(id))) = self.queue.pop() {
            self.allocate(all, id, true)?;
        }
        self.record(all);
        Ok(())
    }

    /// For the trace.
    pub fn register(&self, number: u8) -> Reg {
        Reg(self.first_register + u32::from(number))
    }

    /// The registers that a bundle may have.
    pub fn allowed(&self, all: &Allocator, bundle: u32) -> u32 {
        self.usable & !all.bundles[bundle as usize].barred
    }

    pub fn has_evicted_too_much(&self) -> bool {
        self.evictable_points == 0
    }

    pub fn is_local(&self, all: &Allocator, id: u32) -> bool {
        let segments = &self.intervals[id as usize].segments;
        all.numbering.block_of(segments[0].from) == all.numbering.block_of(segments[segments.len() - 1].to - 1)
    }

    pub fn uses<'a>(all: &'a Allocator, bundle: u32, segments: &'a [Segment]) -> impl Iterator<Item = &'a Use> {
        let is_whole = !all.bundles[bundle as usize].is_split;
        let near = if is_whole {
            all.uses_of(bundle)
        } else {
            all.uses_near(bundle, segments[0].from, segments[segments.len() - 1].to)
        };
        let uses = near.iter().map(|&at| &all.uses[at as usize]);
        uses.filter(move |used| is_whole || segment_at(segments, used.window().from).is_some())
    }

    pub fn add(&mut self, all: &Allocator, bundle: u32, segments: Segments, round: u8) -> u32 {
        debug_assert!(!segments.is_empty() && are_in_order(&segments));
        let position = |point: Point, block: u32| {
            let (before, scale) = self.lengths[block as usize];
            before + scale * f64::from(point - all.numbering.start(block))
        };
        let measure = |segment: &Segment| {
            position(segment.to, all.numbering.block_of(segment.to - 1))
                - position(segment.from, all.numbering.block_of(segment.from))
        };
        let (_, first_scale) = self.lengths[all.numbering.block_of(segments[0].from) as usize];
        let length = segments.iter().map(measure).sum::<f64>() + LENGTH_BIAS * first_scale;
        let is_constant = all.bundles[bundle as usize].remat.is_some();
        let cost = |used: &Use| {
            // In units of a load or a store.
            let share = match used.kind {
                // A constant is never stored, and is made more cheaply than it would be loaded.
                _ if is_constant && used.is_write() => 0.0,
                _ if is_constant => 0.4,
                // An edge within the bundle moves nothing, in a register or in the slot.
                Kind::Param => 0.0,
                Kind::Argument if all.uses[used.partner as usize].bundle == bundle => 0.0,
                // The load becomes part of the instruction, or takes the place of a copy.
                Kind::ReadAnywhere | Kind::ReadFixed => 0.6,
                _ => 1.0,
            };
            share * all.numbering.frequency_at(used.index)
        };
        let spill_cost: f32 = Assigner::uses(all, bundle, &segments).map(cost).sum();
        let weight = (f64::from(spill_cost) / length.max(1e-9)) as f32;
        self.intervals.push(Interval { bundle, segments, weight, reg: None, round, operand: NONE });
        self.intervals.len() as u32 - 1
    }

    pub fn enqueue(&mut self, id: u32) {
        self.queue.push((self.intervals[id as usize].weight.to_bits(), Reverse(id)));
    }

    /// Asks for a register for one operand of a bundle that has none there, if the operand cannot do without.
    pub fn add_minimal(&mut self, all: &Allocator, operand: u32) {
        let used = &all.uses[operand as usize];
        let needs_register = match all.bundles[used.bundle as usize].remat {
            // A constant has no slot to be read from, and need not be made where nothing reads it.
            Some(_) => !used.is_write() && (used.needs_register() || used.kind == Kind::ReadAnywhere),
            None => used.needs_register(),
        };
        if !needs_register {
            return;
        }
        let segments = SmallVec::from_slice(&[used.window()]);
        // It cannot be split any further, so it must be able to evict anything but its own kind.
        self.intervals.push(Interval {
            bundle: used.bundle,
            segments,
            weight: f32::INFINITY,
            reg: None,
            round: 0,
            operand,
        });
        self.enqueue(self.intervals.len() as u32 - 1);
    }

    /// The registers that would save a move, the best first.
    pub fn hints(&self, all: &Allocator, id: u32) -> SmallVec<[Hint; 4]> {
        let Interval { bundle, ref segments, operand, .. } = self.intervals[id as usize];
        let mut hints = SmallVec::<[Hint; 4]>::new();
        let mut note = |reg: Option<u8>, weight: f32| match hints.iter_mut().find(|(known, _)| Some(*known) == reg) {
            Some((_, total)) => *total += weight,
            None => hints.extend(reg.map(|reg| (reg, weight))),
        };
        // Another part of the bundle may be next to this one, which is enough to break a tie.
        note(all.bundles[bundle as usize].last_reg, 0.0);
        if operand != NONE {
            return hints;
        }
        for used in Assigner::uses(all, bundle, segments) {
            let frequency = all.numbering.frequency_at(used.index);
            if used.partner != NONE {
                note(all.bundles[all.uses[used.partner as usize].bundle as usize].last_reg, frequency);
            } else if matches!(used.kind, Kind::ReadFixed | Kind::WriteFixed) {
                note(used.reg, frequency);
            }
        }
        hints.sort_by(|a, b| b.1.total_cmp(&a.1));
        hints
    }

    /// The best of the registers in `free`, for a value of so many bytes.
    pub fn choose(&self, free: u32, hints: &[Hint], bytes: u8) -> Option<u8> {
        if free == 0 {
            return None;
        }
        let prefer = |among: u32, better: u32| if among & better != 0 { among & better } else { among };
        // Saving another register costs more than the move that a hint would spare.
        let among = prefer(free, self.cheap);
        if let Some(&(hinted, _)) = hints.iter().find(|&&(reg, _)| has(among, reg)) {
            return Some(hinted);
        }
        // The registers that survive calls are kept for the intervals that cross one.
        let among = prefer(among, !self.saved);
        // Only a whole word can be an address.
        let avoided = if bytes == 8 { self.poor_bases } else { &[] };
        Some(avoided.iter().fold(among, |among, reg| prefer(among, !(1 << reg.number()))).trailing_zeros() as u8)
    }

    /// Whether the bundle could stay in a register that only its own fixed operands take.
    fn only_meets_itself(&self, all: &Allocator, id: u32, reg: u8) -> bool {
        let Interval { bundle, ref segments, .. } = self.intervals[id as usize];
        let is_own = |used: &&Use| used.kind == Kind::ReadFixed && used.reg == Some(reg);
        let mut own = Assigner::uses(all, bundle, segments).filter(is_own).map(|used| 2 * used.index).peekable();
        segments.iter().all(|segment| {
            let mut from = segment.from;
            while let Some(point) = own.next_if(|&point| point <= segment.to) {
                if has(self.occupancy.over(from, point), reg) {
                    return false;
                }
                from = if point > segment.from { point + 1 } else { from };
            }
            !has(self.occupancy.over(from, segment.to), reg)
        })
    }

    pub fn assign(&mut self, all: &mut Allocator, id: u32, reg: u8) {
        trace!("assign {} to {:?}", self.intervals[id as usize], self.register(reg));
        let interval = &mut self.intervals[id as usize];
        debug_assert!(interval.reg.is_none() && has(self.usable, reg));
        interval.reg = Some(reg);
        interval.segments.iter().for_each(|&segment| self.occupancy.take(segment, reg, id));
        all.bundles[interval.bundle as usize].last_reg = Some(reg);
        // If it must be saved, that is paid for now.
        self.cheap |= 1 << reg;
    }

    /// Gives an interval within one block the fixed register that it ends in, if that is free all the way.
    fn take_destination(&mut self, all: &mut Allocator, id: u32) -> bool {
        let interval = &self.intervals[id as usize];
        let uses = all.uses_of(interval.bundle);
        let [first, last] = [uses[0], uses[uses.len() - 1]].map(|at| all.uses[at as usize]);
        // A chain that starts in another register needs a copy anyway, which is more easily absorbed at its end.
        let (Kind::Write, Kind::ReadFixed, Some(reg)) = (first.kind, last.kind, last.reg) else { return false };
        let is_free = has(self.cheap, reg)
            && interval.segments.iter().all(|segment| !has(self.occupancy.over(segment.from, segment.to), reg));
        if is_free {
            self.assign(all, id, reg);
        }
        is_free
    }

    /// Takes a free register, or else evicts, or else splits.
    fn allocate(&mut self, all: &mut Allocator, id: u32, may_evict: bool) -> Result<()> {
        let allowed = self.allowed(all, self.intervals[id as usize].bundle);
        let mut free = allowed;
        for segment in &self.intervals[id as usize].segments {
            free &= !self.occupancy.over(segment.from, segment.to);
            if free == 0 {
                break;
            }
        }
        let hints = self.hints(all, id);
        // The best hint often looks taken just because an instruction reserves it to read this value.
        if let Some(&(reg, saved_moves)) = hints.first()
            && saved_moves > 0.0
            && has(allowed & !free, reg)
            && self.only_meets_itself(all, id, reg)
        {
            free |= 1 << reg;
        }
        // A long interval would probably be evicted again, at a cost for which the budget is spent.
        if self.has_evicted_too_much()
            && self.intervals[id as usize].length() > MAX_EVICTING_POINTS
            && self.is_local(all, id)
        {
            free = 0;
        }
        let bytes = all.bundles[self.intervals[id as usize].bundle as usize].bytes;
        match self.choose(free, &hints, bytes).or_else(|| if may_evict { self.evict_for(id, allowed) } else { None }) {
            Some(reg) => self.assign(all, id, reg),
            None if self.intervals[id as usize].operand != NONE => {
                return Err(Error::unsupported(
                    "an instruction or inline assembly needs more registers than there are",
                ));
            }
            None => {
                let Interval { bundle, round, .. } = self.intervals[id as usize];
                all.bundles[bundle as usize].is_split = true;
                if round >= MAX_REGION_ROUNDS || self.is_local(all, id) || !self.split_by_region(all, id, &hints) {
                    self.split_by_uses(all, id);
                }
            }
        }
        Ok(())
    }

    /// Frees the register whose holders weigh least, if together they weigh less than the interval.
    fn evict_for(&mut self, id: u32, allowed: u32) -> Option<u8> {
        let interval = &self.intervals[id as usize];
        if interval.length() > MAX_EVICTING_POINTS {
            return None;
        }
        let reserved = interval.segments.iter().fold(0, |all, &segment| all | self.occupancy.reserved_over(segment));
        let occupancy = &self.occupancy;
        let holders = |reg| interval.segments.iter().flat_map(move |&segment| occupancy.owners(segment, reg));
        // An equal weight must not do, or two intervals could evict each other for ever.
        let mut least_weight = interval.weight;
        let mut best = None;
        for reg in members(allowed & !reserved) {
            let mut weight = 0.0;
            let is_lighter = holders(reg).all(|holder| {
                weight += self.intervals[holder as usize].weight;
                weight < least_weight
            });
            if is_lighter {
                least_weight = weight;
                best = Some(reg);
            }
        }
        let reg = best?;
        for holder in holders(reg).collect::<SmallVec<[u32; 4]>>() {
            // A holder is listed once for each stretch that it has.
            if self.intervals[holder as usize].reg.take().is_some() {
                let evicted = &self.intervals[holder as usize];
                trace!("evict {evicted} from {:?} for {}", self.register(reg), self.intervals[id as usize]);
                evicted.segments.iter().for_each(|&segment| self.occupancy.release(segment, reg));
                self.evictable_points = self.evictable_points.saturating_sub(evicted.length() as usize);
                self.enqueue(holder);
            }
        }
        Some(reg)
    }

    /// Writes down where each split bundle is, and the registers that operands have borrowed.
    fn record(&self, all: &mut Allocator) {
        for interval in &self.intervals {
            let (Some(reg), bundle) = (interval.reg, &mut all.bundles[interval.bundle as usize]) else { continue };
            if interval.operand != NONE {
                all.uses[interval.operand as usize].reg = Some(reg);
            } else if bundle.is_split {
                bundle.assignments.extend(interval.segments.iter().map(|&Segment { from, to }| Assignment {
                    from,
                    to,
                    reg,
                }));
            }
        }
    }
}
