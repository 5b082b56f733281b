//! Splits an interval that no one register can hold.
//!
//! Across blocks, it takes the register that is free at most of its uses, wherever that pays. Two estimates decide at
//! each join: how likely the value is to arrive in the register, and how likely it is to be read before the register is
//! needed for something else. Keeping it costs a load on the paths where it did not arrive; dropping it costs one on the
//! paths that read it. What is left tries another register, and at last each block's uses are served on their own.
//!
//! All cuts are in gaps, at even points.

use smallvec::SmallVec;

use super::assign::{Assigner, MAX_EVICTING_POINTS};
use super::{Allocator, Kind, NONE, Point, Segment, Segments, Use};
use crate::machine::RegSet;

/// The most registers that are tried for one region.
const MAX_CANDIDATES: usize = 5;

/// The part of an interval in one block.
#[derive(Clone, Copy)]
struct Span {
    block: u32,
    from: Point,
    to: Point,
    /// The gaps before its first use and after its last; `None` if it has none.
    used: Option<(Point, Point)>,
    /// How often its block is entered.
    arrivals: f32,
    enters: bool,
    leaves: bool,
    /// What a register at its start saves there.
    saving: f32,
    /// The registers that are taken from its start through its first use, and from its last use on.
    head: u32,
    tail: u32,
    whole: u32,
}

#[derive(Clone, Copy)]
struct Link {
    from: u32,
    to: u32,
    frequency: f32,
    probability: f32,
}

/// For one span and one register.
#[derive(Clone, Copy, Default)]
struct Plan {
    /// The chance of a read before the register is lost, from the span's start and from its end.
    wanted_in: f32,
    wanted_out: f32,
    keeps_in: bool,
    keeps_out: bool,
}

#[derive(Default)]
pub(super) struct Splitter {
    spans: Vec<Span>,
    /// For each block, its span, if that span says so too.
    span_of: Vec<u32>,
    /// The edges between spans, in the order of their targets.
    links: Vec<Link>,
    plans: Vec<Plan>,
    best: Vec<Plan>,
}

/// The gaps round a use.
fn extent(used: &Use) -> (Point, Point) {
    let window = used.window();
    (window.from & !1, window.to.next_multiple_of(2))
}

/// The parts of the segments in `from..to`.
fn clip(segments: &[Segment], from: Point, to: Point) -> impl Iterator<Item = Segment> {
    let inside = segments[segments.partition_point(|segment| segment.to <= from)..].iter();
    let clipped = inside.take_while(move |segment| segment.from < to);
    clipped
        .map(move |segment| Segment { from: segment.from.max(from), to: segment.to.min(to) })
        .filter(|segment| segment.from < segment.to)
}

/// The parts of the segments in the windows, and the rest. The windows are sorted by their starts.
fn divide(segments: &[Segment], windows: &[(Point, Point)]) -> (Segments, Segments) {
    let (mut inside, mut outside) = (Segments::new(), Segments::new());
    let mut windows = windows.iter().copied().peekable();
    let mut done = 0;
    while let Some((from, mut to)) = windows.next() {
        while let Some((_, further)) = windows.next_if(|&(next, _)| next <= to) {
            to = to.max(further);
        }
        outside.extend(clip(segments, done, from));
        inside.extend(clip(segments, from, to));
        done = to;
    }
    outside.extend(clip(segments, done, Point::MAX));
    (inside, outside)
}

/// Whether the use costs anything if its value is not in a register.
fn counts(all: &Allocator, used: &Use) -> bool {
    match used.kind {
        Kind::Param => false,
        Kind::Pass => all.uses[used.partner as usize].bundle != used.bundle,
        _ => !used.is_write() || all.bundles[used.bundle as usize].remake.is_none(),
    }
}

impl Splitter {
    fn span(&self, block: u32) -> Option<usize> {
        let at = self.span_of[block as usize] as usize;
        self.spans.get(at).is_some_and(|span| span.block == block).then_some(at)
    }

    fn link(&mut self, all: &Allocator) {
        self.links.clear();
        for to in 0..self.spans.len() {
            for &(source, frequency) in all.numbering.incoming(self.spans[to].block) {
                self.spans[to].arrivals += frequency;
                if let Some(from) = self.span(source).filter(|&from| self.spans[from].leaves && self.spans[to].enters) {
                    let probability = frequency / all.numbering.frequencies[source as usize];
                    self.links.push(Link { from: from as u32, to: to as u32, frequency, probability });
                }
            }
        }
    }

    /// Fills `plans` for a register, and gives the loads that it saves.
    fn plan(&mut self, reg: u8) -> f32 {
        let Splitter { spans, links, plans, .. } = self;
        let is_free = |mask: u32| mask >> reg & 1 == 0;
        // Loops are first assumed to go round for ever; a second sweep corrects that.
        let sweeps = 1 + usize::from(links.iter().any(|link| link.from >= link.to));
        plans.clear();
        plans.extend(spans.iter().map(|span| Plan {
            wanted_in: f32::from(span.enters && is_free(span.head) && (span.used.is_none() || span.saving > 0.0)),
            keeps_out: span.leaves && is_free(span.tail),
            ..Plan::default()
        }));
        for _ in 0..sweeps {
            plans.iter_mut().for_each(|plan| plan.wanted_out = 0.0);
            for link in links.iter().filter(|link| link.from >= link.to) {
                plans[link.from as usize].wanted_out += link.probability * plans[link.to as usize].wanted_in;
            }
            let mut links = links.iter().filter(|link| link.from < link.to).rev().peekable();
            for (at, span) in spans.iter().enumerate().rev() {
                if span.used.is_none() && span.enters && is_free(span.whole) {
                    plans[at].wanted_in = plans[at].wanted_out;
                }
                while let Some(link) = links.next_if(|link| link.to as usize == at) {
                    plans[link.from as usize].wanted_out += link.probability * plans[at].wanted_in;
                }
            }
        }
        let mut saving = 0.0;
        for _ in 0..sweeps {
            saving = 0.0;
            let mut links = links.iter().peekable();
            for (at, span) in spans.iter().enumerate() {
                let mut arrives = 0.0;
                while let Some(link) = links.next_if(|link| link.to as usize == at) {
                    arrives += if plans[link.from as usize].keeps_out { link.frequency } else { 0.0 };
                }
                let plan = &mut plans[at];
                plan.keeps_in =
                    plan.wanted_in > 0.0 && arrives > 0.0 && arrives > span.arrivals * (0.999 - plan.wanted_in);
                plan.keeps_out = is_free(span.tail) && plan.wanted_out > 0.0 && (span.used.is_some() || plan.keeps_in);
                if plan.keeps_in {
                    saving += span.saving - (span.arrivals - arrives);
                }
            }
        }
        saving
    }
}

impl Assigner {
    fn busy(&self, segments: &[Segment], from: Point, to: Point) -> u32 {
        clip(segments, from, to).fold(0, |busy, segment| busy | self.occupancy.over(segment.from, segment.to))
    }

    fn find_spans(&self, all: &Allocator, id: u32, splitter: &mut Splitter) {
        let (numbering, interval) = (&all.numbering, &self.intervals[id as usize]);
        let spans = &mut splitter.spans;
        spans.clear();
        splitter.span_of.resize(splitter.span_of.len().max(numbering.frequencies.len()), NONE);
        for segment in &interval.segments {
            for block in numbering.block_of(segment.from)..=numbering.block_of(segment.to - 1) {
                let (start, end) = (numbering.start(block), numbering.end(block));
                let (from, to) = (segment.from.max(start), segment.to.min(end));
                if spans.last().is_none_or(|span| span.block != block) {
                    splitter.span_of[block as usize] = spans.len() as u32;
                    let enters = from <= start + 1;
                    spans.push(Span {
                        block,
                        from,
                        to,
                        used: None,
                        arrivals: 0.0,
                        enters,
                        leaves: false,
                        saving: 0.0,
                        head: 0,
                        tail: 0,
                        whole: 0,
                    });
                }
                let span = &mut spans[splitter.span_of[block as usize] as usize];
                // An argument's segment ends where the jump reads it.
                (span.to, span.leaves) = (to, to + 1 >= end);
                span.whole |= self.occupancy.over(from, to);
                (span.head, span.tail) = (span.whole, span.whole);
            }
        }
        let mut uses =
            Assigner::uses(all, interval.bundle, &interval.segments).filter(|used| counts(all, used)).peekable();
        while let Some(first) = uses.next() {
            let block = numbering.block_of(first.window().from);
            let mut last = first;
            while let Some(next) = uses.next_if(|next| numbering.block_of(next.window().from) == block) {
                last = next;
            }
            let span = &mut spans[splitter.span_of[block as usize] as usize];
            span.used = Some((extent(first).1, extent(last).0));
            span.saving = if first.is_write() { 0.0 } else { numbering.frequencies[block as usize] };
            span.head = self.busy(&interval.segments, span.from, extent(first).1);
            span.tail = self.busy(&interval.segments, extent(last).0, span.to);
        }
    }

    /// Gives the interval a register in the blocks where that pays, and leaves the rest waiting. False if it pays nowhere.
    pub fn split_by_region(&mut self, all: &mut Allocator, id: u32, hints: &[(u8, f32)]) -> bool {
        let mut splitter = std::mem::take(&mut self.splitter);
        self.find_spans(all, id, &mut splitter);
        splitter.link(all);
        let mut best = (0.0, None);
        for reg in self.candidates(all, &splitter.spans, hints) {
            let entry_cost = if self.cheap >> reg & 1 == 0 { 1.0 } else { 0.0 };
            let saving = splitter.plan(reg) - entry_cost;
            if saving > best.0 {
                best = (saving, Some(reg));
                std::mem::swap(&mut splitter.plans, &mut splitter.best);
            }
        }
        if let Some(reg) = best.1 {
            let windows = self.windows(all, id, reg, &splitter);
            let interval = &mut self.intervals[id as usize];
            let (bundle, round) = (interval.bundle, interval.round + 1);
            let (inside, outside) = divide(&std::mem::take(&mut interval.segments), &windows);
            if !inside.is_empty() {
                let region = self.add(all, bundle, inside, round);
                self.give(all, region, reg);
            }
            if !outside.is_empty() {
                let rest = self.add(all, bundle, outside, round);
                self.defer(rest);
            }
        }
        self.splitter = splitter;
        best.1.is_some()
    }

    /// The registers that are free where the value is read most, and taken least where it is not.
    fn candidates(&self, all: &Allocator, spans: &[Span], hints: &[(u8, f32)]) -> SmallVec<[u8; 16]> {
        let mut scores = [0.0f32; 32];
        let mut useful = 0;
        for span in spans {
            let frequency = all.numbering.frequencies[span.block as usize];
            if span.saving > 0.0 && span.enters {
                useful |= !span.head;
                RegSet((self.usable & span.head).into()).iter().for_each(|reg| scores[reg.0 as usize] -= span.saving);
            }
            let blocked = self.usable & span.whole;
            if blocked != self.usable {
                RegSet(blocked.into()).iter().for_each(|reg| scores[reg.0 as usize] -= 0.1 * frequency);
            }
        }
        hints.iter().for_each(|&(reg, weight)| scores[usize::from(reg)] += 0.3 * weight);
        let mut regs: SmallVec<[u8; 16]> =
            RegSet((self.usable & useful).into()).iter().map(|reg| reg.number()).collect();
        regs.sort_by(|&a, &b| scores[usize::from(b)].total_cmp(&scores[usize::from(a)]));
        regs.dedup_by_key(|reg| (scores[usize::from(*reg)].to_bits(), self.cheap >> *reg & 1));
        regs.truncate(MAX_CANDIDATES);
        regs
    }

    /// Where the best plan keeps the value in the register.
    fn windows(&self, all: &Allocator, id: u32, reg: u8, splitter: &Splitter) -> Vec<(Point, Point)> {
        let interval = &self.intervals[id as usize];
        let is_free = |from, to| self.busy(&interval.segments, from, to) >> reg & 1 == 0;
        let mut windows = Vec::new();
        for (span, plan) in
            splitter.spans.iter().zip(&splitter.best).filter(|(_, plan)| plan.keeps_in || plan.keeps_out)
        {
            let (start, end) = (span.from & !1, span.to.next_multiple_of(2));
            let Some((mut head_end, mut tail_start)) = span.used else {
                windows.push((start, end));
                continue;
            };
            let extents: SmallVec<[_; 8]> =
                all.uses_in(interval.bundle, span.from, span.to).filter(|used| counts(all, used)).map(extent).collect();
            if plan.keeps_in {
                for &(_, to) in &extents {
                    if !is_free(head_end, to) {
                        break;
                    }
                    head_end = head_end.max(to);
                }
                windows.push((start, head_end.min(end)));
            }
            if plan.keeps_out {
                for &(from, _) in extents.iter().rev() {
                    if !is_free(from, tail_start) {
                        break;
                    }
                    tail_start = tail_start.min(from);
                }
                windows.push((tail_start.max(start), end));
            }
        }
        windows
    }

    /// Serves each run of uses in a block that one register is free for, and each other use alone.
    pub fn split_by_uses(&mut self, all: &mut Allocator, id: u32) {
        let interval = &mut self.intervals[id as usize];
        let (bundle, round, segments) =
            (interval.bundle, interval.round.saturating_add(1), std::mem::take(&mut interval.segments));
        let is_inside = |used: &Use| super::bundles::segment_at(&segments, used.window().from).is_some();
        let near = all.uses_near(bundle, segments[0].from, segments[segments.len() - 1].to).iter();
        let uses: SmallVec<[u32; 8]> = near
            .copied()
            .filter(|&at| is_inside(&all.uses[at as usize]) && counts(all, &all.uses[at as usize]))
            .collect();
        let (mut next, mut done) = (0, 0);
        while let Some(&at) = uses.get(next) {
            let used = all.uses[at as usize];
            // A value that is copied in the gap before can be loaded there, unless a later use shares the load.
            let (from, mut to) = extent(&used);
            let (from, block) = (from.max(done), all.numbering.block_of(from));
            let mut free = self.usable & !self.busy(&segments, from, to);
            let mut count = 1;
            while let Some(later) = uses.get(next + count).map(|&at| &all.uses[at as usize]) {
                let end = extent(later).1.max(to);
                let is_near = all.numbering.block_of(end - 1) == block
                    && !(self.has_evicted_too_much() && end - from > MAX_EVICTING_POINTS)
                    && (end == to || !later.is_write() || later.partner != NONE);
                let still_free = if is_near { free & self.cheap & !self.busy(&segments, to, end) } else { 0 };
                if still_free == 0 {
                    break;
                }
                (free, to, count) = (still_free, end, count + 1);
            }
            // An operand that is left over at the run's last index would be covered by it, and is part of it.
            let covered = uses[next..].iter().take_while(|&&at| all.uses[at as usize].window().from < to).count();
            let starts_in_time = used.window().from >= from;
            if count > 1 && starts_in_time && round < 8 {
                let run = self.add(
                    all,
                    bundle,
                    clip(&segments, from, to).collect(),
                    round.max(super::assign::MAX_REGION_ROUNDS),
                );
                let reg = self.choose(free, &self.hints(all, run)).expect("the run ends where no register is left");
                self.give(all, run, reg);
                (next, done) = (next + covered, to);
                continue;
            }
            self.serve_alone(all, at);
            next += 1;
        }
    }
}
