//! Finds the moves that the assignment needs: for operands, at cuts, and on edges.

use super::bundles::segment_at;
use super::{Allocator, Kind, Point, Use};
use crate::machine::{Body, Reg, row};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Location {
    Reg(Reg),
    /// The slot of the bundle with this number; later, the slot at this offset.
    Stack(u32),
    /// The constant that this instruction makes.
    Remade(u32),
}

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

impl Allocator {
    /// Where a bundle is kept at a point at which it is live.
    pub(super) fn home(&self, body: &Body, id: u32, point: Point) -> Location {
        let bundle = &self.bundles[id as usize];
        let reg = match bundle.is_split {
            true => bundle
                .pieces
                .get(bundle.pieces.partition_point(|piece| piece.to <= point))
                .filter(|piece| piece.from <= point)
                .map(|piece| piece.reg),
            false => bundle.recent,
        };
        match (reg, bundle.remake) {
            (Some(reg), _) => Location::Reg(super::physical(body, id, reg)),
            (None, Some(inst)) => Location::Remade(inst),
            (None, None) => Location::Stack(id),
        }
    }

    /// Where the instruction finds or leaves an operand.
    pub(super) fn operand(&self, body: &Body, used: &Use) -> Location {
        match used.reg {
            _ if used.kind == Kind::ReadTied => self.operand(body, &self.uses[used.partner as usize]),
            Some(reg) => Location::Reg(super::physical(body, used.bundle, reg)),
            None => self.home(body, used.bundle, used.window().from),
        }
    }

    /// Where a bundle's value is just before a gap: the last instruction may have left it in a register of its own.
    fn before(&self, body: &Body, id: u32, gap: u32) -> Location {
        let uses = self.uses_of(id);
        let last = uses[..uses.partition_point(|&at| self.uses[at as usize].index < gap)]
            .last()
            .map(|&at| &self.uses[at as usize]);
        let write = last.filter(|used| used.index + 1 == gap && used.is_write());
        write.map_or_else(|| self.home(body, id, 2 * gap - 1), |write| self.operand(body, write))
    }

    pub(super) fn push(&mut self, (gap, phase): (u32, Phase), bundle: u32, from: Location, to: Location) {
        if from != to && !matches!(to, Location::Remade(_)) {
            self.moves.push(Move { gap, phase, from, to, bundle });
        }
    }

    /// Where the moves of an edge go.
    fn edge_gap(&self, body: &Body, from: u32, to: u32) -> (u32, Phase) {
        let last = self.numbering.headers[from as usize + 1] - 1;
        match body.insts[self.numbering.inst(last)].row {
            row::JUMP => (last, Phase::Leave),
            _ => (self.numbering.headers[to as usize] + 1, Phase::Arrive),
        }
    }

    pub(super) fn find_moves(&mut self, body: &Body) {
        self.moves.clear();
        for bundle in self.bundles.iter_mut().filter(|bundle| bundle.is_split) {
            bundle.pieces.sort_unstable_by_key(|piece| piece.from);
        }
        let mut needs_edges: Vec<u32> =
            (0..).zip(&self.bundles).filter(|(_, bundle)| bundle.is_split).map(|(id, _)| id).collect();
        for at in 0..self.uses.len() {
            let used @ Use { index, bundle, .. } = self.uses[at];
            match used.kind {
                Kind::Pass => {
                    let param = self.uses[used.partner as usize];
                    if param.bundle != bundle {
                        let (from, to) = (self.home(body, bundle, 2 * index), self.operand(body, &param));
                        self.push((index, Phase::Leave), param.bundle, from, to);
                    }
                }
                Kind::ReadTied | Kind::ReadFixed => {
                    self.push(
                        (index, Phase::Between),
                        bundle,
                        self.before(body, bundle, index),
                        self.operand(body, &used),
                    );
                }
                _ if used.reg.is_none() => {}
                Kind::Read | Kind::ReadLate | Kind::ReadAnywhere => {
                    self.push(
                        (index, Phase::Between),
                        bundle,
                        self.before(body, bundle, index),
                        self.operand(body, &used),
                    );
                }
                _ if self.ends_block(index) => needs_edges.push(bundle),
                _ if self.survives(&used) => {
                    self.push(
                        (index + 1, Phase::Between),
                        bundle,
                        self.operand(body, &used),
                        self.home(body, bundle, 2 * index + 2),
                    );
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
            self.cut_moves(body, id);
            self.edge_moves(body, id);
            self.drop_clean_stores(body, id, first);
            self.store_early(body, id, first);
        }
        self.moves.sort_by_key(|each| (each.gap, each.phase));
    }

    pub(super) fn ends_block(&self, index: u32) -> bool {
        self.numbering.block_at.get(index as usize + 1) != Some(&self.numbering.block_at[index as usize])
    }

    /// Whether the value that a write gives is live past the next gap.
    pub(super) fn survives(&self, write: &Use) -> bool {
        let (segments, next) = (&self.bundles[write.bundle as usize].segments, 2 * write.index + 2);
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
            self.push(gap, id, self.operand(body, &write), self.home(body, id, 2 * gap.0));
        }
    }

    fn cut_moves(&mut self, body: &Body, id: u32) {
        let mut done = 0;
        for at in 0..self.bundles[id as usize].pieces.len() {
            let piece = self.bundles[id as usize].pieces[at];
            for point in [piece.from, piece.to] {
                let segments = &self.bundles[id as usize].segments;
                let is_inside = segment_at(segments, point).is_some_and(|segment| segments[segment].from < point);
                if point > done && is_inside && point != self.numbering.start(self.numbering.block_of(point)) {
                    // A borrowed or fixed result is moved to its home with the other operands.
                    let from = self.home(body, id, point - 1);
                    if self.before(body, id, point / 2) == from {
                        self.push((point / 2, Phase::Between), id, from, self.home(body, id, point));
                    }
                }
                done = point;
            }
        }
    }

    fn edge_moves(&mut self, body: &Body, id: u32) {
        for at in 0..self.bundles[id as usize].segments.len() {
            let segment = self.bundles[id as usize].segments[at];
            for block in self.numbering.block_of(segment.from)..=self.numbering.block_of(segment.to - 1) {
                let start = self.numbering.start(block);
                if segment.from > start + 1 {
                    continue;
                }
                let (is_param, to) = (segment.from == start + 1, self.home(body, id, start + 1));
                for edge in 0..self.numbering.incoming(block).len() {
                    let source = self.numbering.incoming(block)[edge].0;
                    let (gap, end) = (self.edge_gap(body, source, block), self.numbering.end(source));
                    let passes_itself =
                        |used: &Use| used.kind == Kind::Pass && self.uses[used.partner as usize].bundle == id;
                    if !is_param || self.uses_in(id, end - 2, end - 1).any(passes_itself) {
                        let from = if gap.1 == Phase::Leave {
                            self.home(body, id, end - 2)
                        } else {
                            self.before(body, id, end / 2)
                        };
                        self.push(gap, id, from, to);
                    }
                }
            }
        }
    }
}
