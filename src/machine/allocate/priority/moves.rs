//! Finds the moves that the assignment needs: for operands, at splits, and on edges.

use super::parallel::Location;
use super::{Allocator, Kind, LOG_TARGET, Point, Use, segment_at};
use crate::machine::{Body, row};

/// When, within a gap, a parallel move runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Phase {
    /// The moves of the one edge into a block.
    Arrive,
    Between,
    /// The moves of the edge that a jump takes.
    Leave,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    /// The index that follows the gap.
    pub gap: u32,
    pub phase: Phase,
    pub from: Location,
    pub to: Location,
    /// The bundle whose size the move has.
    pub bundle: u32,
}

impl Move {
    fn trace(&self) {
        let point = 2 * self.gap;
        let bundle = self.bundle;
        match (self.from, self.to) {
            (Location::Reg(from), Location::Reg(to)) => trace!("move v{bundle} from {from:?} to {to:?} at {point}"),
            (Location::Reg(from), _) => trace!("spill v{bundle} from {from:?} at {point}"),
            (Location::Stack(_), Location::Reg(to)) => trace!("reload v{bundle} into {to:?} at {point}"),
            (Location::Remat(_), Location::Reg(to)) => trace!("rematerialize v{bundle} in {to:?} at {point}"),
            _ => trace!("spill v{bundle} through a scratch register at {point}"),
        }
    }
}

impl Allocator {
    /// Where a bundle is kept at a point at which it is live.
    pub(super) fn location_at(&self, body: &Body, id: u32, point: Point) -> Location {
        let bundle = &self.bundles[id as usize];
        let reg = if bundle.is_split {
            let next = bundle.assignments.get(bundle.assignments.partition_point(|part| part.to <= point));
            next.filter(|part| part.from <= point).map(|part| part.reg)
        } else {
            bundle.last_reg
        };
        match (reg, bundle.remat) {
            (Some(reg), _) => Location::Reg(super::physical(body, id, reg)),
            (None, Some(inst)) => Location::Remat(inst),
            (None, None) => Location::Stack(id),
        }
    }

    /// The points round this one at which a bundle has the same location, wherever it is live.
    fn steady_range(&self, id: u32, point: Point) -> std::ops::Range<Point> {
        let parts = &self.bundles[id as usize].assignments;
        let at = parts.partition_point(|part| part.to <= point);
        match parts.get(at) {
            Some(part) if part.from <= point => part.from..part.to,
            next => parts[..at].last().map_or(0, |part| part.to)..next.map_or(Point::MAX, |part| part.from),
        }
    }

    /// Where the instruction finds or leaves an operand.
    pub(super) fn location_of(&self, body: &Body, used: &Use) -> Location {
        match used.reg {
            _ if used.kind == Kind::ReadTied => self.location_of(body, &self.uses[used.partner as usize]),
            Some(reg) => Location::Reg(super::physical(body, used.bundle, reg)),
            None => self.location_at(body, used.bundle, used.window().from),
        }
    }

    /// Where a bundle's value is just before a gap: the last instruction may have left it in a register of its own.
    fn location_before(&self, body: &Body, id: u32, gap: u32) -> Location {
        let uses = self.uses_of(id);
        let last = uses[..uses.partition_point(|&at| self.uses[at as usize].index < gap)]
            .last()
            .map(|&at| &self.uses[at as usize]);
        let write = last.filter(|used| used.index + 1 == gap && used.is_write());
        write.map_or_else(|| self.location_at(body, id, 2 * gap - 1), |write| self.location_of(body, write))
    }

    pub(super) fn push(&mut self, (gap, phase): (u32, Phase), bundle: u32, from: Location, to: Location) {
        // A constant that leaves its register is simply dropped.
        if from != to && !matches!(to, Location::Remat(_)) {
            self.moves.push(Move { gap, phase, from, to, bundle });
        }
    }

    /// Where the moves of an edge go: before its jump, or else in its target, which no other edge then enters.
    fn edge_gap(&self, body: &Body, from: u32, to: u32) -> (u32, Phase) {
        let last = self.numbering.terminator(from);
        match body.insts[self.numbering.inst(last)].row {
            row::JUMP => (last, Phase::Leave),
            _ => (self.numbering.headers[to as usize] + 1, Phase::Arrive),
        }
    }

    pub(super) fn find_moves(&mut self, body: &Body) {
        self.moves.clear();
        for bundle in self.bundles.iter_mut().filter(|bundle| bundle.is_split) {
            bundle.assignments.sort_unstable_by_key(|part| part.from);
            debug_assert!(bundle.assignments.is_sorted_by(|a, b| a.to <= b.from), "a bundle is in two registers");
        }
        let mut needs_edges: Vec<u32> =
            (0..).zip(&self.bundles).filter(|(_, bundle)| bundle.is_split).map(|(id, _)| id).collect();
        for at in 0..self.uses.len() {
            let used @ Use { index, bundle, .. } = self.uses[at];
            match used.kind {
                Kind::Argument => {
                    let param = self.uses[used.partner as usize];
                    if param.bundle != bundle {
                        let from = self.location_at(body, bundle, 2 * index);
                        self.push((index, Phase::Leave), param.bundle, from, self.location_of(body, &param));
                    }
                }
                // The operand is used where its bundle is.
                _ if used.reg.is_none() && used.kind != Kind::ReadTied => {}
                _ if !used.is_write() => {
                    let from = self.location_before(body, bundle, index);
                    self.push((index, Phase::Between), bundle, from, self.location_of(body, &used));
                }
                // No gap follows a block's last instruction, so its result is moved on each edge.
                _ if self.ends_block(index) => needs_edges.push(bundle),
                _ if self.survives(&used) => {
                    let to = self.location_at(body, bundle, 2 * index + 2);
                    self.push((index + 1, Phase::Between), bundle, self.location_of(body, &used), to);
                }
                _ => {}
            }
        }
        needs_edges.sort_unstable();
        needs_edges.dedup();
        for id in needs_edges {
            if self.bundles[id as usize].stays_on_stack {
                self.store_on_edges(body, id);
                continue;
            }
            let first = self.moves.len();
            self.split_moves(body, id);
            self.edge_moves(body, id);
            self.drop_clean_stores(body, id, first);
            self.store_early(body, id, first);
        }
        self.moves.sort_by_key(|each| (each.gap, each.phase));
        if log::log_enabled!(target: LOG_TARGET, log::Level::Trace) {
            self.moves.iter().for_each(Move::trace);
        }
    }

    pub(super) fn ends_block(&self, index: u32) -> bool {
        self.numbering.block_at.get(index as usize + 1) != Some(&self.numbering.block_at[index as usize])
    }

    /// Whether the value that a write gives is live past the next gap.
    pub(super) fn survives(&self, write: &Use) -> bool {
        let segments = &self.bundles[write.bundle as usize].segments;
        let next = 2 * write.index + 2;
        let is_overwritten = || self.uses_in(write.bundle, next, next + 1).any(|used| used.kind == Kind::WriteEarly);
        segment_at(segments, next).is_some() && !is_overwritten()
    }

    /// The only moves on edges of a value that stays on the stack: its store, if a block's last instruction gives it.
    fn store_on_edges(&mut self, body: &Body, id: u32) {
        let write = self.uses[self.uses_of(id)[0] as usize];
        if !self.ends_block(write.index) {
            return;
        }
        let source = self.numbering.block_at[write.index as usize];
        for edge in &super::block(body, source).successors {
            let gap = self.edge_gap(body, source, edge.to.0);
            self.push(gap, id, self.location_of(body, &write), self.location_at(body, id, 2 * gap.0));
        }
    }

    /// The moves where a bundle changes its location within a block.
    fn split_moves(&mut self, body: &Body, id: u32) {
        let mut done = 0;
        for at in 0..self.bundles[id as usize].assignments.len() {
            let part = self.bundles[id as usize].assignments[at];
            for point in [part.from, part.to] {
                let segments = &self.bundles[id as usize].segments;
                let is_inside = segment_at(segments, point).is_some_and(|segment| segments[segment].from < point);
                // Two assignments that touch share one move. Where a segment or a block starts, nothing comes before.
                if point > done && is_inside && point != self.numbering.start(self.numbering.block_of(point)) {
                    // A borrowed or fixed result is moved into its bundle with the other operands.
                    let from = self.location_at(body, id, point - 1);
                    if self.location_before(body, id, point / 2) == from {
                        self.push((point / 2, Phase::Between), id, from, self.location_at(body, id, point));
                    }
                }
                done = point;
            }
        }
    }

    /// The moves where a bundle is live into a block, and the block before has left it elsewhere.
    fn edge_moves(&mut self, body: &Body, id: u32) {
        let mut uses = self.uses_of(id).iter().map(|&at| &self.uses[at as usize]);
        let has_late_result =
            uses.any(|used| used.is_write() && used.kind != Kind::Param && self.ends_block(used.index));
        let mut steady = 0..0;
        for at in 0..self.bundles[id as usize].segments.len() {
            let segment = self.bundles[id as usize].segments[at];
            for block in self.numbering.block_of(segment.from)..=self.numbering.block_of(segment.to - 1) {
                let start = self.numbering.start(block);
                if segment.from > start + 1 {
                    continue;
                }
                let is_param = segment.from == start + 1;
                if !steady.contains(&(start + 1)) {
                    steady = self.steady_range(id, start + 1);
                }
                for edge in 0..self.numbering.incoming(block).len() {
                    let source = self.numbering.incoming(block)[edge].0;
                    let end = self.numbering.end(source);
                    // Most edges are short, and the bundle stays where it is.
                    if steady.start <= end - 2 && end <= steady.end && !has_late_result {
                        continue;
                    }
                    let gap = self.edge_gap(body, source, block);
                    let to = self.location_at(body, id, start + 1);
                    let passes_itself =
                        |used: &Use| used.kind == Kind::Argument && self.uses[used.partner as usize].bundle == id;
                    // An argument from another bundle has been moved with the operands.
                    if !is_param || self.uses_in(id, end - 2, end - 1).any(passes_itself) {
                        let from = if gap.1 == Phase::Leave {
                            self.location_at(body, id, end - 2)
                        } else {
                            self.location_before(body, id, end / 2)
                        };
                        self.push(gap, id, from, to);
                    }
                }
            }
        }
    }
}
