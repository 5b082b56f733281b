//! Splits an interval that no one register can hold.
//!
//! Across blocks, it takes the register that is free at most of its uses, wherever that pays. Two estimates decide at
//! each join: how likely the value is to arrive in the register, and how likely it is to be read before the register is
//! needed for something else. Keeping it costs a load on the paths where it did not arrive; dropping it costs one on the
//! paths that read it. What is left tries another register, and at last each block's uses are served on their own.
//!
//! All splits are in gaps, at even points.

use smallvec::SmallVec;

use super::assign::{Assigner, Hint, Interval, MAX_EVICTING_POINTS, MAX_REGION_ROUNDS};
use super::{Allocator, Kind, NONE, Point, Segment, Segments, Use, has, members, segment_at};

/// The most registers that are tried for one region.
const MAX_CANDIDATES: usize = 4;
/// All candidates are planned in one walk over the spans, each in a lane of arrays that fill a vector register. The
/// arithmetic on them has no branches, so that it becomes vector instructions.
const LANES: usize = MAX_CANDIDATES;
/// After so many splits, each use gets a minimal interval, so that runs cannot be evicted and formed again for ever.
const MAX_ROUNDS: u8 = 8;

/// The part of an interval in one block.
#[derive(Clone, Copy, Default)]
struct Span {
    block: u32,
    from: Point,
    to: Point,
    /// The gaps after its first use and before its last; `None` if it has none.
    used: Option<(Point, Point)>,
    /// How often its block is entered.
    arrivals: f32,
    live_in: bool,
    live_out: bool,
    /// What a register at its start saves there.
    saving: f32,
    /// The registers that are taken from its start through its first use, and from its last use on.
    busy_head: u32,
    busy_tail: u32,
    /// Those that are taken anywhere in it.
    busy: u32,
    /// Its range of `Splitter::edges`, which lead into it.
    edges: (u32, u32),
}

#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    to: u32,
    frequency: f32,
    probability: f32,
}

type Lanes = [f32; LANES];

#[inline]
fn lanes(of: impl Fn(usize) -> f32) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (lane, value) in lanes.iter_mut().enumerate() {
        *value = of(lane);
    }
    lanes
}

/// 1 in the lanes of which something is true, and 0 in the others.
#[inline]
fn where_true(holds: impl Fn(usize) -> bool) -> Lanes {
    lanes(|lane| if holds(lane) { 1.0 } else { 0.0 })
}

/// For one span, and each candidate.
#[derive(Clone, Copy, Default)]
struct Plan {
    /// The chance of a read before the register is lost, from the span's start and from its end.
    wanted_in: Lanes,
    wanted_out: Lanes,
    /// Whether the value is in the register at the start, and at the end: 1 or 0.
    keeps_in: Lanes,
    keeps_out: Lanes,
}

#[derive(Default)]
pub(super) struct Splitter {
    spans: Vec<Span>,
    /// For each block, its span, if that span says so too; so it is never cleared.
    span_of: Vec<u32>,
    /// The edges between spans, in the order of their targets.
    edges: Vec<Edge>,
    /// Those of them that lead to an earlier span, or to their own.
    back_edges: Vec<Edge>,
    plans: Vec<Plan>,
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
    let mut inside = Segments::new();
    let mut outside = Segments::new();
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
fn wants_register(all: &Allocator, used: &Use) -> bool {
    match used.kind {
        Kind::Param => false,
        Kind::Argument => all.uses[used.partner as usize].bundle != used.bundle,
        _ => !used.is_write() || all.bundles[used.bundle as usize].remat.is_none(),
    }
}

impl Splitter {
    fn span(&self, block: u32) -> Option<usize> {
        let at = self.span_of[block as usize] as usize;
        self.spans.get(at).is_some_and(|span| span.block == block).then_some(at)
    }

    /// Forgets the spans without a use in which every candidate is taken, since no plan keeps the value there.
    fn drop_blocked_spans(&mut self, candidates: &[u8]) {
        let wanted = candidates.iter().fold(0, |all, reg| all | 1 << reg);
        self.spans.retain(|span| span.used.is_some() || wanted & !span.busy != 0);
        for (at, span) in (0..).zip(&self.spans) {
            self.span_of[span.block as usize] = at;
        }
    }

    fn find_edges(&mut self, all: &Allocator) {
        self.edges.clear();
        self.back_edges.clear();
        for to in 0..self.spans.len() {
            let first = self.edges.len() as u32;
            for &(source, frequency) in all.numbering.incoming(self.spans[to].block) {
                self.spans[to].arrivals += frequency;
                if let Some(from) = self.span(source)
                    && self.spans[from].live_out
                    && self.spans[to].live_in
                {
                    let probability = frequency / all.numbering.frequencies[source as usize];
                    let edge = Edge { from: from as u32, to: to as u32, frequency, probability };
                    self.edges.push(edge);
                    if from >= to {
                        self.back_edges.push(edge);
                    }
                }
            }
            self.spans[to].edges = (first, self.edges.len() as u32);
        }
    }

    /// Fills `plans` with a lane for each candidate, and gives the loads that each saves.
    fn plan(&mut self, candidates: &[u8]) -> Lanes {
        let Splitter { spans, edges, back_edges, plans, .. } = self;
        let bits: [u32; LANES] = std::array::from_fn(|lane| candidates.get(lane).map_or(0, |reg| 1 << reg));
        let is_free = |mask: u32, lane: usize| mask & bits[lane] == 0;
        let edges_into = |span: &Span| &edges[span.edges.0 as usize..span.edges.1 as usize];
        // Loops are first assumed to go round for ever; a second sweep corrects that.
        let sweeps = 1 + usize::from(!back_edges.is_empty());
        plans.clear();
        plans.extend(spans.iter().map(|span| {
            let may_be_read = span.live_in && (span.used.is_none() || span.saving > 0.0);
            Plan {
                wanted_in: where_true(|lane| may_be_read & is_free(span.busy_head, lane)),
                keeps_out: where_true(|lane| span.live_out & is_free(span.busy_tail, lane)),
                ..Plan::default()
            }
        }));
        // Backwards: how likely is a read before the register is lost? Back edges bring what the last sweep found.
        let pass_back = |plans: &mut [Plan], edge: &Edge| {
            let wanted = plans[edge.to as usize].wanted_in;
            let source = &mut plans[edge.from as usize];
            source.wanted_out = lanes(|lane| source.wanted_out[lane] + edge.probability * wanted[lane]);
        };
        for _ in 0..sweeps {
            plans.iter_mut().for_each(|plan| plan.wanted_out = [0.0; LANES]);
            back_edges.iter().for_each(|edge| pass_back(plans, edge));
            for (at, span) in spans.iter().enumerate().rev() {
                // A span that the value only passes through wants it as much as its successors do.
                if span.used.is_none() && span.live_in {
                    let plan = &mut plans[at];
                    let passes = where_true(|lane| is_free(span.busy, lane));
                    plan.wanted_in = lanes(|lane| passes[lane] * plan.wanted_out[lane]);
                }
                edges_into(span)
                    .iter()
                    .rev()
                    .filter(|edge| edge.from < edge.to)
                    .for_each(|edge| pass_back(plans, edge));
            }
        }
        // Forwards: how often does the value arrive in the register, and is it kept there?
        let mut saving = [0.0; LANES];
        for _ in 0..sweeps {
            saving = [0.0; LANES];
            for (at, span) in spans.iter().enumerate() {
                let arrives = edges_into(span).iter().fold([0.0; LANES], |arrives, edge| {
                    lanes(|lane| arrives[lane] + edge.frequency * plans[edge.from as usize].keeps_out[lane])
                });
                let plan = &mut plans[at];
                // Keeping it costs `arrivals - arrives` loads, and dropping it `arrivals * wanted_in`. A tie keeps it.
                plan.keeps_in = where_true(|lane| {
                    let wanted = plan.wanted_in[lane];
                    (wanted > 0.0) & (arrives[lane] > 0.0) & (arrives[lane] > span.arrivals * (0.999 - wanted))
                });
                plan.keeps_out = where_true(|lane| {
                    let is_held = span.used.is_some() | (plan.keeps_in[lane] > 0.0);
                    is_free(span.busy_tail, lane) & (plan.wanted_out[lane] > 0.0) & is_held
                });
                let saved = |lane: usize| span.saving - (span.arrivals - arrives[lane]);
                saving = lanes(|lane| saving[lane] + plan.keeps_in[lane] * saved(lane));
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
        let numbering = &all.numbering;
        let interval = &self.intervals[id as usize];
        let spans = &mut splitter.spans;
        spans.clear();
        splitter.span_of.resize(splitter.span_of.len().max(numbering.frequencies.len()), NONE);
        for segment in &interval.segments {
            for block in numbering.block_of(segment.from)..=numbering.block_of(segment.to - 1) {
                let from = segment.from.max(numbering.start(block));
                let to = segment.to.min(numbering.end(block));
                if spans.last().is_none_or(|span| span.block != block) {
                    splitter.span_of[block as usize] = spans.len() as u32;
                    // A parameter's segment starts where the header writes it.
                    spans.push(Span { block, from, live_in: from <= numbering.start(block) + 1, ..Span::default() });
                }
                let span = &mut spans[splitter.span_of[block as usize] as usize];
                span.to = to;
                // An argument's segment ends where the jump reads it.
                span.live_out = to + 1 >= numbering.end(block);
                span.busy |= self.occupancy.over(from, to);
                // These stand unless the span has a use.
                span.busy_head = span.busy;
                span.busy_tail = span.busy;
            }
        }
        let mut uses = Assigner::uses(all, interval.bundle, &interval.segments)
            .filter(|used| wants_register(all, used))
            .peekable();
        while let Some(first) = uses.next() {
            let block = numbering.block_of(first.window().from);
            let mut last = first;
            while let Some(next) = uses.next_if(|next| numbering.block_of(next.window().from) == block) {
                last = next;
            }
            let span = &mut spans[splitter.span_of[block as usize] as usize];
            span.used = Some((extent(first).1, extent(last).0));
            span.saving = if first.is_write() { 0.0 } else { numbering.frequencies[block as usize] };
            span.busy_head = self.busy(&interval.segments, span.from, extent(first).1);
            span.busy_tail = self.busy(&interval.segments, extent(last).0, span.to);
        }
    }

    /// Gives the interval a register in the blocks where that pays, and leaves the rest waiting. False if it pays nowhere.
    pub fn split_by_region(&mut self, all: &mut Allocator, id: u32, hints: &[Hint]) -> bool {
        let Interval { bundle, ref segments, .. } = self.intervals[id as usize];
        // What earlier splits have left over is often long, and never read.
        if !Assigner::uses(all, bundle, segments).any(|used| !used.is_write() && wants_register(all, used)) {
            return false;
        }
        let mut splitter = std::mem::take(&mut self.splitter);
        self.find_spans(all, id, &mut splitter);
        let candidates = self.candidates(all, self.allowed(all, bundle), &splitter.spans, hints);
        let mut best_saving = 0.0;
        let mut best = None;
        if !candidates.is_empty() {
            splitter.drop_blocked_spans(&candidates);
            splitter.find_edges(all);
            for (lane, (&reg, saving)) in candidates.iter().zip(splitter.plan(&candidates)).enumerate() {
                // The prologue would have to save it.
                let entry_cost = if has(self.cheap, reg) { 0.0 } else { 1.0 };
                if saving - entry_cost > best_saving {
                    best_saving = saving - entry_cost;
                    best = Some((reg, lane));
                }
            }
        }
        if let Some((reg, lane)) = best {
            trace!(
                "split {} by region: {:?} saves {best_saving:.2} loads",
                self.intervals[id as usize],
                self.register(reg)
            );
            let windows = self.windows(all, id, reg, lane, &splitter);
            let interval = &mut self.intervals[id as usize];
            let round = interval.round + 1;
            let (inside, outside) = divide(&std::mem::take(&mut interval.segments), &windows);
            if !inside.is_empty() {
                let region = self.add(all, bundle, inside, round);
                self.assign(all, region, reg);
            }
            if !outside.is_empty() {
                let rest = self.add(all, bundle, outside, round);
                self.enqueue(rest);
            }
        }
        self.splitter = splitter;
        best.is_some()
    }

    /// The registers that are free where the value is read most, and taken least where it is not.
    fn candidates(&self, all: &Allocator, allowed: u32, spans: &[Span], hints: &[Hint]) -> SmallVec<[u8; 16]> {
        let mut scores = [0.0f32; 32];
        let mut lower = |regs: u32, by: f32| {
            for (reg, score) in scores.iter_mut().enumerate() {
                *score -= if regs & 1 << reg != 0 { by } else { 0.0 };
            }
        };
        let mut useful = 0;
        for span in spans {
            let frequency = all.numbering.frequencies[span.block as usize];
            if span.saving > 0.0 && span.live_in {
                useful |= !span.busy_head;
                lower(span.busy_head, span.saving);
            }
            let blocked = allowed & span.busy;
            // A block that takes every register says nothing about which is best.
            if blocked != allowed {
                lower(blocked, 0.1 * frequency);
            }
        }
        hints.iter().for_each(|&(reg, weight)| scores[usize::from(reg)] += 0.3 * weight);
        let mut regs: SmallVec<[u8; 16]> = members(allowed & useful).collect();
        regs.sort_by(|&a, &b| scores[usize::from(b)].total_cmp(&scores[usize::from(a)]));
        // Registers that score the same are most likely taken in the same places, so one of them is enough to try.
        regs.dedup_by_key(|reg| (scores[usize::from(*reg)].to_bits(), has(self.cheap, *reg)));
        regs.truncate(MAX_CANDIDATES);
        regs
    }

    /// Where the plan in this lane keeps the value in the register.
    fn windows(&self, all: &Allocator, id: u32, reg: u8, lane: usize, splitter: &Splitter) -> Vec<(Point, Point)> {
        let interval = &self.intervals[id as usize];
        let is_free = |from, to| !has(self.busy(&interval.segments, from, to), reg);
        let mut windows = Vec::new();
        for (span, plan) in splitter.spans.iter().zip(&splitter.plans) {
            let keeps_in = plan.keeps_in[lane] > 0.0;
            let keeps_out = plan.keeps_out[lane] > 0.0;
            if !keeps_in && !keeps_out {
                continue;
            }
            let start = span.from & !1;
            let end = span.to.next_multiple_of(2);
            let Some((mut head_end, mut tail_start)) = span.used else {
                windows.push((start, end));
                continue;
            };
            let extents: SmallVec<[_; 8]> = all
                .uses_in(interval.bundle, span.from, span.to)
                .filter(|used| wants_register(all, used))
                .map(extent)
                .collect();
            // The plan saw only the first use and the last. Each end grows over further uses while the register is free.
            if keeps_in {
                for &(_, to) in &extents {
                    if !is_free(head_end, to) {
                        break;
                    }
                    head_end = head_end.max(to);
                }
                windows.push((start, head_end.min(end)));
            }
            if keeps_out {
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
        trace!("split {} round its uses", self.intervals[id as usize]);
        let interval = &mut self.intervals[id as usize];
        let bundle = interval.bundle;
        let round = interval.round.saturating_add(1);
        let segments = std::mem::take(&mut interval.segments);
        let is_inside = |used: &Use| segment_at(&segments, used.window().from).is_some();
        let near = all.uses_near(bundle, segments[0].from, segments[segments.len() - 1].to).iter();
        let uses: SmallVec<[u32; 8]> = near
            .copied()
            .filter(|&at| is_inside(&all.uses[at as usize]) && wants_register(all, &all.uses[at as usize]))
            .collect();
        let mut next = 0;
        // Where the last run ended.
        let mut done = 0;
        while let Some(&at) = uses.get(next) {
            let used = all.uses[at as usize];
            let (first_gap, mut to) = extent(&used);
            let from = first_gap.max(done);
            let block = all.numbering.block_of(first_gap);
            let mut free = self.allowed(all, bundle) & !self.busy(&segments, from, to);
            let mut count = 1;
            while let Some(later) = uses.get(next + count).map(|&at| &all.uses[at as usize]) {
                let end = extent(later).1.max(to);
                // A write that reads nothing starts a new value, which gains nothing from the old one's register.
                let starts_anew = end > to && later.is_write() && later.partner == NONE;
                let is_too_long = self.has_evicted_too_much() && end - from > MAX_EVICTING_POINTS;
                if starts_anew || is_too_long || all.numbering.block_of(end - 1) != block {
                    break;
                }
                // A run is not worth saving another register for.
                let still_free = free & self.cheap & !self.busy(&segments, to, end);
                if still_free == 0 {
                    break;
                }
                free = still_free;
                to = end;
                count += 1;
            }
            // A use alone may need no register: a value that is copied in the gap before can be loaded there.
            if count == 1 || used.window().from < from || round >= MAX_ROUNDS {
                self.add_minimal(all, at);
                next += 1;
                continue;
            }
            let run = self.add(all, bundle, clip(&segments, from, to).collect(), round.max(MAX_REGION_ROUNDS));
            let reg = self.choose(free, &self.hints(all, run), all.bundles[bundle as usize].bytes);
            let reg = reg.expect("the run ends where no register is left");
            self.assign(all, run, reg);
            // An operand that is left over at the run's last index is covered by it, and so is part of it.
            next += uses[next..].iter().take_while(|&&at| all.uses[at as usize].window().from < to).count();
            done = to;
        }
    }
}
