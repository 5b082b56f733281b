//! Gives intervals their registers, for one class.

use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::bundles::segment_at;
use super::occupancy::Occupancy;
use super::{Allocator, Kind, NONE, Piece, Point, Segment, Segments, Use, split};
use crate::machine::{Body, Class, RegSet, Registers};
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
    pub density: f32,
    pub reg: Option<u8>,
    /// The splits and evictions that led to it.
    pub round: u8,
    /// The use that it serves, if it only borrows a register for one operand.
    pub operand: u32,
}

impl Interval {
    fn length(&self) -> u32 {
        self.segments.iter().map(|segment| segment.to - segment.from).sum()
    }
}

#[derive(Default)]
pub(super) struct Assigner {
    pub occupancy: Occupancy,
    pub intervals: Vec<Interval>,
    pub usable: u32,
    /// The usable registers that cost nothing more to write.
    pub cheap: u32,
    saved: u32,
    /// How many more points may be taken back.
    evictable_points: usize,
    /// Intervals that wait, by the bits of their density and then by their age.
    queue: BinaryHeap<(u32, std::cmp::Reverse<u32>)>,
    /// For each block, the weighted length of all before it, and the weight of one of its points.
    lengths: Vec<(f64, f64)>,
    pub splitter: split::Splitter,
}

fn mask(set: RegSet, class: Class) -> u32 {
    (set.0 >> (32 * class as u32)) as u32
}

impl Assigner {
    pub fn run(
        &mut self,
        all: &mut Allocator,
        body: &Body,
        class: Class,
        registers: &Registers,
        optimize: bool,
    ) -> Result<()> {
        (self.usable, self.saved) = (mask(registers.usable, class), mask(registers.saved, class));
        self.cheap = self.usable & !self.saved;
        self.intervals.clear();
        self.queue.clear();
        self.evictable_points = LEAST_EVICTED_POINTS + EVICTIONS_PER_POINT * 2 * all.numbering.block_at.len();
        if body.virtuals.iter().all(|reg| reg.class != class) {
            return Ok(());
        }
        self.occupancy.reset(2 * all.numbering.block_at.len());
        all.reserved.iter().for_each(|&(point, set)| self.occupancy.reserve(point, mask(set, class)));
        self.lengths.clear();
        let mut total = 0.0;
        for (block, &frequency) in (0..).zip(&all.numbering.frequencies) {
            // A register is worth more where the code is hot, but not in proportion: cold code has a size too.
            let weight = f64::from(frequency.sqrt() * frequency.sqrt().sqrt());
            self.lengths.push((total, weight));
            total += weight * f64::from(all.numbering.end(block) - all.numbering.start(block));
        }

        let (mut wide, mut local) = (Vec::new(), Vec::new());
        for (at, used) in all.uses.iter().enumerate() {
            let bundle = &all.bundles[used.bundle as usize];
            if super::class_of(body, used.bundle) != class
                || all.uses_by_bundle[bundle.first_use as usize] as usize != at
                || bundle.segments.is_empty()
            {
                continue;
            }
            if bundle.stays_on_stack {
                all.uses_of(used.bundle).iter().for_each(|&operand| self.serve_alone(all, operand));
                continue;
            }
            let id = self.add(all, used.bundle, bundle.segments.clone(), if optimize { 0 } else { MAX_REGION_ROUNDS });
            if self.is_local(all, id) { local.push(id) } else { wide.push(id) }
        }
        wide.sort_by(|&a, &b| self.intervals[b as usize].density.total_cmp(&self.intervals[a as usize].density));
        for id in wide {
            self.place(all, id, false)?;
        }
        for id in local {
            self.place(all, id, true)?;
        }
        while let Some((_, std::cmp::Reverse(id))) = self.queue.pop() {
            self.place(all, id, true)?;
        }
        self.record(all);
        Ok(())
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
        let position = |point: Point, block: u32| {
            let (before, weight) = self.lengths[block as usize];
            before + weight * f64::from(point - all.numbering.start(block))
        };
        let measure = |segment: &Segment| {
            position(segment.to, all.numbering.block_of(segment.to - 1))
                - position(segment.from, all.numbering.block_of(segment.from))
        };
        let length: f64 = segments.iter().map(measure).sum::<f64>()
            + LENGTH_BIAS * self.lengths[all.numbering.block_of(segments[0].from) as usize].1;
        let is_constant = all.bundles[bundle as usize].remake.is_some();
        let cost = |used: &Use| {
            let share = match used.kind {
                _ if is_constant => {
                    if used.is_write() {
                        0.0
                    } else {
                        0.4
                    }
                }
                Kind::Param => 0.0,
                Kind::Pass if all.uses[used.partner as usize].bundle == bundle => 0.0,
                Kind::ReadAnywhere | Kind::ReadFixed => 0.6,
                _ => 1.0,
            };
            share * all.numbering.frequency_at(used.index)
        };
        let density =
            (f64::from(Assigner::uses(all, bundle, &segments).map(cost).sum::<f32>()) / length.max(1e-9)) as f32;
        self.intervals.push(Interval { bundle, segments, density, reg: None, round, operand: NONE });
        self.intervals.len() as u32 - 1
    }

    pub fn defer(&mut self, id: u32) {
        self.queue.push((self.intervals[id as usize].density.to_bits(), std::cmp::Reverse(id)));
    }

    /// Asks for a register for one operand of a bundle that has none there, if the operand cannot do without.
    pub fn serve_alone(&mut self, all: &Allocator, operand: u32) {
        let used = &all.uses[operand as usize];
        let needs_register = match all.bundles[used.bundle as usize].remake {
            // A constant has no slot to be read from, and need not be made where nothing reads it.
            Some(_) => !used.is_write() && (used.needs_register() || used.kind == Kind::ReadAnywhere),
            None => used.needs_register(),
        };
        if !needs_register {
            return;
        }
        let segments = SmallVec::from_slice(&[used.window()]);
        self.intervals.push(Interval {
            bundle: used.bundle,
            segments,
            density: f32::INFINITY,
            reg: None,
            round: 0,
            operand,
        });
        self.defer(self.intervals.len() as u32 - 1);
    }

    /// The registers that would save a move, the best first.
    pub fn hints(&self, all: &Allocator, id: u32) -> SmallVec<[(u8, f32); 4]> {
        let Interval { bundle, ref segments, operand, .. } = self.intervals[id as usize];
        let mut hints = SmallVec::<[(u8, f32); 4]>::new();
        let mut note = |reg: Option<u8>, weight: f32| match hints.iter_mut().find(|(known, _)| Some(*known) == reg) {
            Some((_, total)) => *total += weight,
            None => hints.extend(reg.map(|reg| (reg, weight))),
        };
        note(all.bundles[bundle as usize].recent, 0.0);
        for used in Assigner::uses(all, bundle, segments).filter(|_| operand == NONE) {
            let frequency = all.numbering.frequency_at(used.index);
            if used.partner != NONE {
                note(all.bundles[all.uses[used.partner as usize].bundle as usize].recent, frequency);
            } else if matches!(used.kind, Kind::ReadFixed | Kind::WriteFixed) {
                note(used.reg, frequency);
            }
        }
        hints.sort_by(|a, b| b.1.total_cmp(&a.1));
        hints
    }

    /// The best of the registers in `free`.
    pub fn choose(&self, free: u32, hints: &[(u8, f32)]) -> Option<u8> {
        let cheap = free & self.cheap;
        let among = if cheap != 0 { cheap } else { free };
        let hinted = hints.iter().map(|&(reg, _)| reg).find(|reg| among >> reg & 1 != 0);
        let unsaved = Some(among & !self.saved).filter(|&unsaved| unsaved != 0).unwrap_or(among);
        hinted.or((free != 0).then(|| unsaved.trailing_zeros() as u8))
    }

    /// Whether the bundle could stay in a register that only its own fixed operands take.
    fn only_meets_itself(&self, all: &Allocator, id: u32, reg: u8) -> bool {
        let Interval { bundle, ref segments, .. } = self.intervals[id as usize];
        let is_own = |used: &&Use| used.kind == Kind::ReadFixed && used.reg == Some(reg);
        let mut own = Assigner::uses(all, bundle, segments).filter(is_own).map(|used| 2 * used.index).peekable();
        segments.iter().all(|segment| {
            let mut from = segment.from;
            while let Some(point) = own.next_if(|&point| point <= segment.to) {
                if self.occupancy.over(from, point) >> reg & 1 != 0 {
                    return false;
                }
                from = if point > segment.from { point + 1 } else { from };
            }
            self.occupancy.over(from, segment.to) >> reg & 1 == 0
        })
    }

    pub fn give(&mut self, all: &mut Allocator, id: u32, reg: u8) {
        let interval = &mut self.intervals[id as usize];
        interval.reg = Some(reg);
        interval.segments.iter().for_each(|&segment| self.occupancy.take(segment, reg, id));
        all.bundles[interval.bundle as usize].recent = Some(reg);
        self.cheap |= 1 << reg;
    }

    fn place(&mut self, all: &mut Allocator, id: u32, may_evict: bool) -> Result<()> {
        let mut free = self.usable;
        for segment in &self.intervals[id as usize].segments {
            free &= !self.occupancy.over(segment.from, segment.to);
            if free == 0 {
                break;
            }
        }
        let hints = self.hints(all, id);
        if let Some(&(reg, _)) =
            hints.first().filter(|&&(reg, weight)| weight > 0.0 && (self.usable & !free) >> reg & 1 != 0)
        {
            free |= u32::from(self.only_meets_itself(all, id, reg)) << reg;
        }
        if self.has_evicted_too_much()
            && self.intervals[id as usize].length() > MAX_EVICTING_POINTS
            && self.is_local(all, id)
        {
            free = 0;
        }
        match self.choose(free, &hints).or_else(|| if may_evict { self.evict_for(id) } else { None }) {
            Some(reg) => self.give(all, id, reg),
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

    /// Frees the register whose holders are least dense, if they are all less dense than the interval.
    fn evict_for(&mut self, id: u32) -> Option<u8> {
        let interval = &self.intervals[id as usize];
        if interval.length() > MAX_EVICTING_POINTS {
            return None;
        }
        let reserved = interval.segments.iter().fold(0, |all, &segment| all | self.occupancy.reserved_over(segment));
        let occupancy = &self.occupancy;
        let holders = |reg| interval.segments.iter().flat_map(move |&segment| occupancy.owners(segment, reg));
        let mut best = (interval.density, None);
        for reg in RegSet((self.usable & !reserved).into()).iter().map(|reg| reg.number()) {
            let mut cost = 0.0;
            if holders(reg).all(|holder| {
                cost += self.intervals[holder as usize].density;
                cost < best.0
            }) {
                best = (cost, Some(reg));
            }
        }
        let reg = best.1?;
        for holder in holders(reg).collect::<SmallVec<[u32; 4]>>() {
            let evicted = &mut self.intervals[holder as usize];
            if evicted.reg.take().is_some() {
                evicted.segments.iter().for_each(|&segment| self.occupancy.release(segment, reg));
                self.evictable_points = self.evictable_points.saturating_sub(evicted.length() as usize);
                self.defer(holder);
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
                bundle.pieces.extend(interval.segments.iter().map(|&Segment { from, to }| Piece { from, to, reg }));
            }
        }
    }
}
