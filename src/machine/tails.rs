//! Keeps one copy of the instructions that several paths end with, or that both sides of a branch start with.

use std::cmp::Reverse;

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::contents::Constant;
use super::{Address, Backend, Body, Effects, Goal, Inst, Label, MachineBlock, Reg, Usage, row};
use crate::Context;
use crate::ir::{Function, Value};

/// A block that runs more often than this keeps its own end, unless merging adds no jump.
const HOT: f32 = 3.0;
/// How far from the end, or the start, of its block an instruction is fetched.
const WINDOW: usize = 8;

/// Equal for instructions that may be the same. Calls must be compared further.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    fields: (u16, [Reg; 6], i64, Address, u8),
    /// The call that it belongs to, if that is `nomerge`.
    call: Option<Value>,
    /// Its position in the source and its trap code, if a fault there must be located.
    position: Option<(u32, Option<u8>)>,
    usage: Usage,
}

struct Merger<'a> {
    body: &'a mut Body,
    function: &'a Function,
    goal: Goal,
    backend: &'a dyn Backend,
    cx: &'a Context<'a>,
}

/// Tells whether any blocks have been merged. Some of them may have become empty.
pub(crate) fn merge(body: &mut Body, function: &Function, goal: Goal, backend: &dyn Backend, cx: &Context) -> bool {
    Merger { body, function, goal, backend, cx }.merge_tails()
}

/// Moves the copies and constants that both sides of a branch start with to before the branch.
pub(crate) fn merge_heads(body: &mut Body, function: &Function, backend: &dyn Backend, cx: &Context) {
    Merger { body, function, goal: Goal::Size, backend, cx }.merge_heads()
}

impl Merger<'_> {
    fn key(&self, inst: &Inst) -> Key {
        let function = self.function;
        let is_located = self.body.locates_faults && function.may_fault(inst.blamed);
        Key {
            fields: (inst.row, inst.regs, inst.number, inst.address, inst.code),
            call: function.must_stay_apart(inst.source).then_some(inst.source),
            position: is_located
                .then(|| (function.location(function[inst.blamed].origin.debug).0, function.trap_code(inst.blamed))),
            usage: self.backend.usage(inst, function, self.cx),
        }
    }

    /// Whether either instruction can stand for the other.
    fn same(&self, a: &Inst, b: &Inst) -> bool {
        let extras = [a, b].map(|inst| self.body.extras.get(inst.extra as usize));
        a.row == b.row
            && self.key(a) == self.key(b)
            && match extras {
                [None, None] => true,
                [Some(x), Some(y)] => {
                    x.detail.is_none()
                        && y.detail.is_none()
                        && self.body.effects(a) == self.body.effects(b)
                        && self.same_call(a.source, b.source)
                }
                _ => false,
            }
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

    /// Of some instructions in a row, forwards or backwards, the first few that could change places with all before.
    fn movable<'i>(&self, insts: impl Iterator<Item = (usize, &'i Inst)>) -> SmallVec<[usize; WINDOW]> {
        let mut passed = Effects::default();
        let mut has_passed_memory = false;
        let mut movable = SmallVec::new();
        for (at, inst) in insts.take(WINDOW) {
            let effects = self.body.effects(inst);
            let touches_memory = !self.body.is_pure(inst) || inst.row == row::RELOAD;
            if effects.commutes_with(passed) && !(touches_memory && has_passed_memory) {
                movable.push(at);
            }
            passed = passed.with(effects);
            has_passed_memory |= touches_memory;
        }
        movable
    }

    /// Moves to the end of each block, which must jump, the instruction that most of the others could end with too.
    fn line_up(&mut self, siblings: &[Label]) {
        // For each key, how many blocks offer it. Among equals the first that was seen wins, so that all blocks agree.
        let mut ranks: FxHashMap<Key, (usize, Reverse<usize>)> = FxHashMap::default();
        let mut offers = Vec::new();
        for &label in siblings {
            for at in self.movable(self.body.work_of(label).rev()) {
                let key = self.key(&self.body.insts[at]);
                ranks.entry(key.clone()).or_insert((0, Reverse(offers.len()))).0 += 1;
                offers.push((label, at, key));
            }
        }
        for own in offers.chunk_by(|a, b| a.0 == b.0) {
            let shared = own.iter().filter(|(.., key)| ranks[key].0 > 1);
            if let Some(&(label, at, _)) = shared.max_by_key(|(.., key)| ranks[key]) {
                self.body.insts[at..self.body.blocks[label].last()].rotate_left(1);
            }
        }
    }

    /// Gives the blocks, which all go on alike, a new block for the end that they share. Leaves those that took part.
    /// If that end is too short to pay for the jumps, `longer` gets the blocks that may share more, and its length.
    fn merge(&mut self, group: &mut Vec<Label>, longer: &mut Vec<(Vec<Label>, usize)>) -> bool {
        let first = group[0];
        let backwards = |label| self.body.work_of(label).rev();
        let shared = |label, most| {
            backwards(first).zip(backwards(label)).take(most).take_while(|((_, a), (_, b))| self.same(a, b)).count()
        };
        group.retain(|&label| label == first || shared(label, 1) > 0);
        if group.len() < 2 {
            return false;
        }
        let length = group[1..].iter().fold(usize::MAX, |most, &label| shared(label, most));
        if self.goal == Goal::Speed {
            let is_whole = |&label: &Label| backwards(label).nth(length).is_none();
            let frequency = |&label: &Label| self.body.blocks[label].frequency;
            let has_call = backwards(first).take(length).any(|(_, inst)| inst.extra != Inst::NO_EXTRA);
            let ends_in_jump = self.body.jumps_to(first).is_some();
            if length >= 3 || ends_in_jump && (has_call || length * (group.len() - 1) >= 2) {
                group.retain(|label| is_whole(label) || frequency(label) < HOT);
            } else {
                let mut others: Vec<Label> = group.extract_if(.., |label| !is_whole(label)).collect();
                // One block can run into the shared end without a jump.
                if let [only] = others[..]
                    && !ends_in_jump
                {
                    group.push(only);
                    others.clear();
                }
                longer.push((others, length + 1));
            }
            if group.len() < 2 {
                return false;
            }
        }
        let starts: Vec<usize> = group.iter().filter_map(|&label| Some(backwards(label).nth(length - 1)?.0)).collect();
        let model = self.body.blocks[group[0]].continued();
        let start = self.body.insts.len() as u32;
        self.body.insts.extend_from_within(starts[0]..model.end as usize);
        let end = self.body.insts.len() as u32;
        let frequency = group.iter().map(|&label| self.body.blocks[label].frequency).sum();
        let rank = group.iter().map(|&label| self.body.blocks[label].rank).max().unwrap_or(0);
        let tail = self.body.blocks.push(MachineBlock { start, end, frequency, rank, ..model });
        group.iter().zip(starts).for_each(|(&label, at)| self.body.end_with_jump(label, at, tail));
        true
    }

    /// Leads the jumps to these empty blocks past them, and gives the blocks that have become siblings by that.
    fn skip(&mut self, empty: &[Label], sources: &[([Option<Label>; 2], Label)]) -> Vec<Label> {
        let mut siblings = Vec::new();
        for &label in empty {
            let Some(onward) = self.body.jumps_to(label) else { continue };
            let first = sources.partition_point(|&(successors, _)| successors < [Some(label), None]);
            for &(_, source) in sources[first..].iter().take_while(|&&(successors, _)| successors[0] == Some(label)) {
                if self.body.jumps_to(source) == Some(label) {
                    self.body.blocks[source].successors[0].to = onward;
                    siblings.push(source);
                }
            }
        }
        siblings
    }

    fn merge_tails(mut self) -> bool {
        let body = &*self.body;
        // Siblings are the blocks that leave the function, or that go on at the same successors.
        let successors = |label: Label| match body.blocks[label].successors[..] {
            [] => Some([None, None]),
            [edge] if body.jumps_to(label).is_some() => Some([Some(edge.to), None]),
            // Two branches that become one share their history in the CPU's predictor.
            [taken, other] if self.goal == Goal::Size && body.ends_in_branch(label) => {
                Some([Some(taken.to), Some(other.to)])
            }
            _ => None,
        };
        let mut sources: Vec<_> =
            body.reachable().into_iter().filter_map(|label| Some((successors(label)?, label))).collect();
        sources.sort_unstable();
        let groups = sources.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
        // Each set of siblings, with how many of their last instructions are to be compared.
        let mut work: Vec<(Vec<Label>, usize)> =
            groups.map(|group| (group.iter().map(|&(_, label)| label).collect(), 1)).collect();
        let mut changed = false;
        // Sets of blocks that have become nothing but a jump to the same place.
        let mut emptied: Vec<Vec<Label>> = Vec::new();
        // Those wait until no other work is left, since a block may be in only one set of siblings at a time.
        while let Some((siblings, least)) = work.pop().or_else(|| Some((self.skip(&emptied.pop()?, &sources), 1))) {
            if siblings.len() < 2 {
                continue;
            }
            if self.goal == Goal::Size && self.body.jumps_to(siblings[0]).is_some() {
                self.line_up(&siblings);
            }
            // To share a branch alone saves nothing, so the instruction before it must agree too.
            let compared = if self.body.ends_in_branch(siblings[0]) { least.max(2) } else { least };
            let ending = |label| self.body.work_of(label).rev().take(compared).map(|(_, inst)| self.key(inst));
            let mut keyed: Vec<(SmallVec<[Key; 1]>, Label)> =
                siblings.into_iter().map(|label| (ending(label).collect(), label)).collect();
            keyed.retain(|(keys, _)| !keys.is_empty());
            keyed.sort_unstable();
            for alike in keyed.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
                let mut group = alike.iter().map(|&(_, label)| label).collect();
                // Those that are merged are siblings again, and some of them may share more.
                // Calls may have equal keys and yet differ, and then a longer look would find the same group again.
                let mut longer = Vec::new();
                let is_merged = self.merge(&mut group, &mut longer);
                work.extend(longer.into_iter().filter(|&(_, more)| more > compared));
                if is_merged {
                    let is_empty = |&&label: &&Label| self.body.work_of(label).next().is_none();
                    if self.goal == Goal::Speed && group.iter().filter(is_empty).count() > 1 {
                        emptied.push(group.iter().filter(is_empty).copied().collect());
                    }
                    work.push((group, 1));
                    changed = true;
                }
            }
        }
        changed
    }

    fn merge_heads(self) {
        let predecessors = self.body.predecessor_counts();
        // Later blocks first, so that what moves up can move on.
        for label in self.body.blocks.keys().rev() {
            let [first, second] = self.body.blocks[label].successors[..] else { continue };
            let is_own =
                |side: Label| predecessors[side] == 1 && self.body.blocks[side].is_entered_by_edges_alone(side);
            if !(self.body.ends_in_branch(label) && is_own(first.to) && is_own(second.to)) {
                continue;
            }
            let branch = self.body.blocks[label].last();
            let tested = self.body.effects(&self.body.insts[branch]).touched();
            let mut moved = Vec::new();
            while moved.len() < WINDOW {
                let body = &*self.body;
                // A copy of a tested register stays below the test, where a verifier knows more of it.
                let can_move = |inst: &Inst| {
                    (inst.row == row::COPY || Constant::made_by(inst, body, self.backend).is_some())
                        && !body.effects(inst).touched().meets(tested)
                };
                let [left, right] = [first.to, second.to].map(|side| self.movable(body.work_of(side)));
                let twin = |at: usize| right.iter().find(|&&other| self.same(&body.insts[at], &body.insts[other]));
                let mut candidates = left.into_iter().filter(|&at| can_move(&body.insts[at]));
                let Some((at, other)) = candidates.find_map(|at| Some((at, *twin(at)?))) else { break };
                moved.push((branch, body.insts[at]));
                self.body.delete(at);
                self.body.delete(other);
            }
            if !moved.is_empty() {
                self.body.insert(label, moved);
            }
        }
    }
}
