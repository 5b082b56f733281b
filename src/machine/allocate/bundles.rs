//! Joins the values that a move would connect: a tied result with its input, and a parameter with its arguments.

use super::{Allocator, Kind, NONE, Point, Segment, Segments};
use crate::machine::{Body, Traits};

/// How many instructions are looked back through for the loop variable that a result replaces.
const MAX_CHAIN: u32 = 4;

/// A merge that would shift more segments than this is left to the hints.
const MAX_SHIFTED: usize = 1024;

/// The segment that holds the point.
pub(super) fn segment_at(segments: &[Segment], point: Point) -> Option<usize> {
    let at = segments.partition_point(|segment| segment.to <= point);
    segments.get(at).is_some_and(|segment| segment.from <= point).then_some(at)
}

fn overlap(few: &[Segment], many: &[Segment]) -> bool {
    few.iter().any(|segment| {
        let after = many.partition_point(|other| other.to <= segment.from);
        many.get(after).is_some_and(|other| other.from < segment.to)
    })
}

/// Merges from the back, so that the cost is that of the segments which must move.
fn merge(many: &mut Segments, few: &[Segment]) {
    let mut end = many.len();
    many.extend_from_slice(few);
    for (before, &segment) in few.iter().enumerate().rev() {
        let at = many[..end].partition_point(|other| other.from < segment.from);
        many.copy_within(at..end, at + before + 1);
        many[at + before] = segment;
        end = at;
    }
}

fn find(parents: &mut [u32], mut reg: u32) -> u32 {
    while parents[reg as usize] != reg {
        parents[reg as usize] = parents[parents[reg as usize] as usize];
        reg = parents[reg as usize];
    }
    reg
}

impl Allocator {
    pub(super) fn form_bundles(&mut self, body: &mut Body) {
        let mut links = Vec::new();
        // For each register, the parameter that it, or a result tied to it, is passed to.
        let mut destinations = vec![NONE; self.bundles.len()];
        let mut position = 0;
        for at in (0..self.uses.len()).rev() {
            let used = self.uses[at];
            if used.kind == Kind::Pass {
                let block = super::block(body, self.numbering.block_at[used.index as usize]);
                let is_last = self.uses.get(at + 1).is_none_or(|next| next.index != used.index);
                position = if is_last { block.args.len() } else { position } - 1;
                let param = body.blocks[block.successors[0].to].params[position].index() as u32;
                self.uses[at].partner = self.uses_of(param)[0];
                destinations[used.bundle as usize] = param;
                links.push((block.frequency, used.bundle, param));
            } else if used.kind == Kind::WriteEarly && used.partner != NONE {
                let destination = destinations[used.bundle as usize];
                let input = self.tie(body, at, destination);
                if destinations[input as usize] == NONE {
                    destinations[input as usize] = destination;
                }
                links.push((self.numbering.frequency_at(used.index), input, used.bundle));
            }
        }
        // After a second return, a slot must still hold what it held at the first.
        if body.returns_twice {
            links.clear();
        }
        links.reverse();
        // Only the exponent counts, so that most links stay in program order, where merging is cheapest.
        links.sort_by_key(|&(frequency, ..)| std::cmp::Reverse(frequency.to_bits() >> 22));
        let mut parents: Vec<u32> = (0..self.bundles.len() as u32).collect();
        for (_, a, b) in links {
            let mut pair = [a, b].map(|reg| find(&mut parents, reg) as usize);
            pair.sort_by_key(|&reg| self.bundles[reg].segments.len());
            let Ok([few, many]) = self.bundles.get_disjoint_mut(pair) else { continue };
            let is_long_constant =
                |bundle: &super::Bundle| bundle.remake.is_some() && bundle.end_use - bundle.first_use > 2;
            let far_back = many.segments.len().checked_sub(MAX_SHIFTED).map(|at| many.segments[at].from);
            let is_costly = far_back.zip(few.segments.first()).is_some_and(|(from, first)| first.from < from);
            if !is_costly
                && !few.stays_on_stack
                && !many.stays_on_stack
                && !is_long_constant(few)
                && !is_long_constant(many)
                && !overlap(&few.segments, &many.segments)
            {
                merge(&mut many.segments, &std::mem::take(&mut few.segments));
                (many.bytes, many.remake) = (many.bytes.max(few.bytes), None);
                parents[pair[0]] = pair[1] as u32;
            }
        }
        for used in &mut self.uses {
            used.bundle = find(&mut parents, used.bundle);
            // Until the next gap, a fixed result is in its own register and needs no other.
            if used.kind == Kind::WriteFixed {
                let segments = &mut self.bundles[used.bundle as usize].segments;
                segment_at(segments, 2 * used.index + 1).inspect(|&at| segments[at].from += 1);
            }
        }
        self.bundles.iter_mut().for_each(|bundle| bundle.segments.retain(|segment| segment.from < segment.to));
        self.group_uses();
    }

    fn dies_at(&self, reg: u32, index: u32) -> bool {
        segment_at(&self.bundles[reg as usize].segments, 2 * index + 1).is_none()
    }

    /// The uses of the instruction that has this one.
    fn neighbours(&self, at: usize) -> std::ops::Range<usize> {
        let is_near = |used: &&super::Use| used.index == self.uses[at].index && used.kind != Kind::Pass;
        at - self.uses[..at].iter().rev().take_while(is_near).count()
            ..at + self.uses[at..].iter().take_while(is_near).count()
    }

    /// Whether `reg` is `param`, or is computed from it by a few tied instructions.
    fn descends_from(&self, reg: u32, param: u32, depth: u32) -> bool {
        let definition = self.uses_of(reg)[0] as usize;
        let is_tied = self.uses[definition].kind == Kind::WriteEarly && self.uses[definition].partner != NONE;
        reg == param
            || is_tied
                && depth < MAX_CHAIN
                && self
                    .neighbours(definition)
                    .any(|at| !self.uses[at].is_write() && self.descends_from(self.uses[at].bundle, param, depth + 1))
    }

    /// Chooses the input that the result with this use overwrites, makes it a read in the gap, and gives it.
    fn tie(&mut self, body: &mut Body, result: usize, destination: u32) -> u32 {
        let super::Use { index, partner, .. } = self.uses[result];
        let (input, inst) = (partner as usize, &mut body.insts[self.numbering.inst(index)]);
        let row = &body.rows[usize::from(inst.row)];
        let first = row.inputs().next().map_or(0, |(operand, _)| operand);
        if row.is(Traits::COMMUTES)
            && input == result + 1
            && first == 1
            && inst.regs[2].is_virtual()
            && row.operands[0].place == super::super::Place::Tied(1)
        {
            let [a, b] = [input, input + 1].map(|at| self.uses[at].bundle);
            let continues = |reg| destination != NONE && self.descends_from(reg, destination, 0);
            if self.dies_at(b, index) && (!self.dies_at(a, index) || continues(b) && !continues(a)) {
                (self.uses[input].bundle, self.uses[input + 1].bundle) = (b, a);
                inst.regs.swap(1, 2);
                if row.is(Traits::READS_FLAGS) {
                    inst.code = body.codes[usize::from(inst.code)].opposite;
                }
            }
        }
        let reg = self.uses[input].bundle;
        let mut is_still_read = false;
        // The result's register holds a copy of the input while the others are read.
        for at in self.neighbours(result) {
            let used = &mut self.uses[at];
            if at == input
                || used.bundle == reg && matches!(used.kind, Kind::Read | Kind::ReadAnywhere) && row.steps.len() == 1
            {
                (used.kind, used.partner) = (Kind::ReadTied, result as u32);
            }
            is_still_read |= used.bundle == reg && matches!(used.kind, Kind::Read | Kind::ReadAnywhere);
        }
        let segments = &mut self.bundles[reg as usize].segments;
        if let Some(at) =
            segment_at(segments, 2 * index).filter(|&at| segments[at].to == 2 * index + 1 && !is_still_read)
        {
            segments[at].to -= 1;
            if segments[at].from == segments[at].to {
                segments.remove(at);
            }
        }
        reg
    }
}
