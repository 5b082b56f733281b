//! Merges the equal ends of blocks, for size, and copies an indirect jump to each of its sources, for prediction.

use smallvec::SmallVec;

use super::{Body, Inst, Label, MachineBlock, Successor, Traits, row};
use crate::ir::{Function, Value};

/// A block that runs more often than this keeps its own end, unless merging adds no jump.
const HOT: f32 = 3.0;
const MAX_COPIED_INSTS: usize = 16;
/// The most edges that copying one jump may make.
const MAX_COPIED_EDGES: usize = 100_000;

struct Merger<'a> {
    function: &'a Function,
    body: &'a mut Body,
}

impl Merger<'_> {
    /// Whether either instruction can stand for the other.
    fn same(&self, a: &Inst, b: &Inst) -> bool {
        let anonymous = |inst: &Inst| Inst { extra: 0, ..inst.made_for(Value(0)) };
        let extras = [a, b].map(|inst| self.body.extras.get(inst.extra as usize));
        anonymous(a) == anonymous(b)
            && self.identity(a) == self.identity(b)
            && match extras {
                [None, None] => true,
                [Some(x), Some(y)] => {
                    let regs = |extra: &super::Extra| {
                        extra.operands.iter().map(|operand| operand.reg).collect::<SmallVec<[_; 8]>>()
                    };
                    x.detail.is_none()
                        && x.clobbers == y.clobbers
                        && regs(x) == regs(y)
                        && self.same_call(a.source, b.source)
                }
                _ => false,
            }
    }

    /// What the instruction's address must still tell afterwards: which `nomerge` call it is, and where it faults.
    fn identity(&self, inst: &Inst) -> (Option<Value>, Option<u32>) {
        let function = self.function;
        let is_located = self.body.locates_faults && function.may_fault(inst.blamed);
        (
            function.must_stay_apart(inst.source).then_some(inst.source),
            is_located.then(|| function[inst.blamed].origin.debug.0),
        )
    }

    /// An emitter may look at a call's source.
    fn same_call(&self, a: Value, b: Value) -> bool {
        match [a, b].map(|value| self.function[value].op.call().map(|call| &self.function.calls[call])) {
            [Some(a), Some(b)] => {
                a.signature == b.signature && a.attributes == b.attributes && a.details.is_none() && b.details.is_none()
            }
            [a, b] => a.is_none() && b.is_none(),
        }
    }

    /// A block's instructions from the last back, without a final jump.
    fn backwards(&self, label: Label) -> impl Iterator<Item = (usize, &Inst)> {
        let range = self.body.blocks[label].range();
        range.rev().map(|at| (at, &self.body.insts[at])).filter(|(_, inst)| inst.row > row::JUMP)
    }

    /// Equal for blocks whose last instructions may be the same.
    fn key(&self, label: Label) -> Option<impl Ord + Copy + use<>> {
        self.backwards(label)
            .next()
            .map(|(_, last)| (last.row, last.regs, last.number, last.address, self.identity(last)))
    }

    /// Gives the blocks, which all go on at one place, a new block for the end that they share.
    fn merge(&mut self, group: &mut Vec<Label>) -> Option<Label> {
        let first = group[0];
        let shared = |label| {
            self.backwards(first).zip(self.backwards(label)).take_while(|((_, a), (_, b))| self.same(a, b)).count()
        };
        group.retain(|&label| label == first || shared(label) > 0);
        let length = group[1..].iter().map(|&label| shared(label)).min()?;
        let is_whole = |label| self.backwards(label).nth(length).is_none();
        let has_call = self.backwards(first).take(length).any(|(_, inst)| inst.extra != Inst::NO_EXTRA);
        let ends_in_jump = !self.body.blocks[first].successors.is_empty();
        let is_long = length >= 3 || ends_in_jump && (has_call || length * (group.len() - 1) >= 2);
        group.retain(|&label| is_whole(label) || is_long && self.body.blocks[label].frequency < HOT);
        if group.len() < 2 {
            return None;
        }
        let starts: Vec<usize> =
            group.iter().map(|&label| self.backwards(label).nth(length - 1).map_or(0, |(at, _)| at)).collect();
        let model = self.body.blocks[group[0]].clone();
        let start = self.body.insts.len();
        self.body.insts.extend_from_within(starts[0]..model.end as usize);
        let frequency = group.iter().map(|&label| self.body.blocks[label].frequency).sum();
        let rank = group.iter().map(|&label| self.body.blocks[label].rank).max().unwrap_or(0);
        let end = self.body.insts.len() as u32;
        let tail =
            self.body.blocks.push(MachineBlock { start: start as u32, end, frequency, rank, ..model.continued() });
        for (&label, at) in group.iter().zip(starts) {
            self.body.insts[at] = Inst::new(row::JUMP, self.body.insts[at].source);
            let block = &mut self.body.blocks[label];
            block.end = at as u32 + 1;
            block.successors = SmallVec::from_slice(&[Successor { to: tail, probability: 1.0 }]);
        }
        Some(tail)
    }
}

pub(crate) fn merge(function: &Function, body: &mut Body) {
    let ending = |label: Label| match (&body.blocks[label].successors[..], body.insts_of(label).last()) {
        ([], _) => Some((None, label)),
        ([edge], Some(last)) if last.row == row::JUMP => Some((Some(edge.to), label)),
        _ => None,
    };
    let mut sources: Vec<_> = super::layout::reachable(body).into_iter().filter_map(ending).collect();
    sources.sort_unstable();
    let groups = sources.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
    let mut work: Vec<Vec<Label>> = groups.map(|group| group.iter().map(|&(_, label)| label).collect()).collect();
    let mut merger = Merger { function, body };
    while let Some(siblings) = work.pop() {
        let mut keyed: Vec<_> = siblings.into_iter().filter_map(|label| Some((merger.key(label)?, label))).collect();
        keyed.sort_unstable();
        for alike in keyed.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            let mut group = alike.iter().map(|&(_, label)| label).collect();
            if merger.merge(&mut group).is_some() {
                work.push(group);
            }
        }
    }
}

/// Replaces the jump that ends `source` by a copy of the block that it leads to.
fn absorb_successor(body: &mut Body, source: Label) {
    let (own, target) = (body.blocks[source].range(), body.blocks[source].successors[0].to);
    let start = body.insts.len() as u32;
    body.insts.extend_from_within(own.start..own.end - 1);
    body.insts.extend_from_within(body.blocks[target].range());
    let (successors, frequency) = (body.blocks[target].successors.clone(), body.blocks[source].frequency);
    body.blocks[target].frequency = (body.blocks[target].frequency - frequency).max(0.0);
    let block = &mut body.blocks[source];
    (block.start, block.end, block.successors) = (start, body.insts.len() as u32, successors);
}

/// Copies each short block that ends in the row `jump` into the blocks that jump to it.
pub(crate) fn copy_dispatch(body: &mut Body, jump: u16) {
    let ends_in = |body: &Body, label, row| body.insts_of(label).last().is_some_and(|last| last.row == row);
    if !body.blocks.keys().any(|label| ends_in(body, label, jump)) {
        return;
    }
    let mut edges = 0;
    let is_dispatch = |body: &Body, label| {
        let insts = body.insts_of(label).iter().filter(|inst| inst.row != row::NOTHING);
        ends_in(body, label, jump)
            && !body.blocks[label].opens_frame
            && insts.clone().count() <= MAX_COPIED_INSTS
            && insts.clone().all(|inst| inst.extra == Inst::NO_EXTRA)
    };
    // The second sweep serves the blocks that lead to a source of the first.
    for is_first in [true, false] {
        for source in super::layout::reachable(body) {
            let last = body.insts[body.blocks[source].end as usize - 1];
            let is_branch = is_first && body.row(&last).is(Traits::BRANCH);
            let likeliest = body.blocks[source]
                .successors
                .iter()
                .enumerate()
                .max_by(|a, b| a.1.probability.total_cmp(&b.1.probability));
            let Some((at, &edge)) =
                likeliest.filter(|(_, edge)| (is_branch || last.row == row::JUMP) && is_dispatch(body, edge.to))
            else {
                continue;
            };
            let (target, frequency) = (&body.blocks[edge.to], body.blocks[source].frequency * edge.probability);
            // An edge that is much rarer than the average handler shares the jump.
            if edges > MAX_COPIED_EDGES || frequency * 8.0 * (target.successors.len() as f32) < target.frequency {
                continue;
            }
            edges += target.successors.len();
            if is_branch {
                let copy = MachineBlock { frequency, rank: body.blocks[source].rank, ..target.continued() };
                let (start, range) = (body.insts.len() as u32, target.range());
                body.insts.extend_from_within(range);
                body.blocks[source].successors[at].to =
                    body.blocks.push(MachineBlock { start, end: body.insts.len() as u32, ..copy });
            } else {
                absorb_successor(body, source);
            }
        }
    }
}
