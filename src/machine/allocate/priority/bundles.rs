//! Coalesces the values that a move would connect: a tied result with its input, and a parameter with its arguments.

use super::{Allocator, Bundle, Kind, NONE, Segment, Segments, Use, are_in_order, segment_at};
use crate::machine::{Body, Place, Traits};

/// How many instructions are looked back through for the loop variable that a result replaces.
const MAX_CHAIN: u32 = 4;

/// A merge that would shift more segments than this is left to the hints.
const MAX_SHIFTED: usize = 1024;

/// A move that is saved if two virtual registers share a bundle.
struct Affinity {
    frequency: f32,
    from: u32,
    to: u32,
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

/// The root of a union-find tree. The path is halved on the way.
fn find(parents: &mut [u32], mut reg: u32) -> u32 {
    while parents[reg as usize] != reg {
        parents[reg as usize] = parents[parents[reg as usize] as usize];
        reg = parents[reg as usize];
    }
    reg
}

fn should_merge(few: &Bundle, many: &Bundle) -> bool {
    // A bundle of several values cannot be rematerialized, which a constant with other uses would miss.
    let is_shared_constant = |bundle: &Bundle| bundle.remat.is_some() && bundle.end_use - bundle.first_use > 2;
    let stays_apart = |bundle: &Bundle| bundle.stays_on_stack || is_shared_constant(bundle);
    let far_back = many.segments.len().checked_sub(MAX_SHIFTED).map(|at| many.segments[at].from);
    let is_costly = far_back.zip(few.segments.first()).is_some_and(|(from, first)| first.from < from);
    !is_costly && !stays_apart(few) && !stays_apart(many) && !overlap(&few.segments, &many.segments)
}

impl Allocator {
    pub(super) fn form_bundles(&mut self, body: &mut Body) {
        let mut affinities = self.find_affinities(body);
        // After a second return, a slot must still hold what it held at the first.
        if body.returns_twice {
            affinities.clear();
        }
        // One merge may rule out another, so the hottest go first. Frequencies are compared roughly, by the exponent
        // and one more bit, so that most stay in program order, where merging is cheapest.
        affinities.sort_by_key(|affinity| std::cmp::Reverse(affinity.frequency.to_bits() >> 22));
        let mut parents: Vec<u32> = (0..self.bundles.len() as u32).collect();
        for Affinity { from, to, .. } in affinities {
            let mut roots = [from, to].map(|reg| find(&mut parents, reg) as usize);
            if self.bundles[roots[0]].segments.len() > self.bundles[roots[1]].segments.len() {
                roots.swap(0, 1);
            }
            let Ok([few, many]) = self.bundles.get_disjoint_mut(roots) else { continue };
            if should_merge(few, many) {
                trace!("coalesce v{} into v{}", roots[0], roots[1]);
                merge(&mut many.segments, &std::mem::take(&mut few.segments));
                many.bytes = many.bytes.max(few.bytes);
                many.barred |= few.barred;
                many.remat = None;
                parents[roots[0]] = roots[1] as u32;
            }
        }
        for used in &mut self.uses {
            used.bundle = find(&mut parents, used.bundle);
            // Until the next gap, a fixed result is in its own register and needs no other.
            if used.kind == Kind::WriteFixed {
                let segments = &mut self.bundles[used.bundle as usize].segments;
                if let Some(at) = segment_at(segments, 2 * used.index + 1) {
                    segments[at].from += 1;
                    if segments[at].from == segments[at].to {
                        segments.remove(at);
                    }
                }
            }
        }
        debug_assert!(self.bundles.iter().all(|bundle| are_in_order(&bundle.segments)));
        self.group_uses();
    }

    /// In program order. On the way it gives each argument its partner, and each tied result its input.
    fn find_affinities(&mut self, body: &mut Body) -> Vec<Affinity> {
        let mut affinities = Vec::new();
        // For each register, the parameter that it, or a result tied to it, is passed to. The walk goes backwards, so
        // that a tie is chosen when that is known.
        let mut destinations = vec![NONE; self.bundles.len()];
        let mut position = 0;
        for at in (0..self.uses.len()).rev() {
            let used = self.uses[at];
            if used.kind == Kind::Argument {
                let block = super::block(body, self.numbering.block_at[used.index as usize]);
                debug_assert_eq!(block.successors.len(), 1, "only a jump has arguments");
                let is_last = self.uses.get(at + 1).is_none_or(|next| next.index != used.index);
                position = if is_last { block.args.len() } else { position } - 1;
                let param = body.blocks[block.successors[0].to].params[position].index() as u32;
                self.uses[at].partner = self.uses_of(param)[0];
                destinations[used.bundle as usize] = param;
                affinities.push(Affinity { frequency: block.frequency, from: used.bundle, to: param });
            } else if used.is_tied_result() {
                let destination = destinations[used.bundle as usize];
                let input = self.tie(body, at, destination);
                if destinations[input as usize] == NONE {
                    destinations[input as usize] = destination;
                }
                affinities.push(Affinity {
                    frequency: self.numbering.frequency_at(used.index),
                    from: input,
                    to: used.bundle,
                });
            }
        }
        affinities.reverse();
        affinities
    }

    fn dies_at(&self, reg: u32, index: u32) -> bool {
        segment_at(&self.bundles[reg as usize].segments, 2 * index + 1).is_none()
    }

    /// The uses of the instruction that has this one.
    fn sibling_uses(&self, at: usize) -> std::ops::Range<usize> {
        let is_near = |used: &&Use| used.index == self.uses[at].index && used.kind != Kind::Argument;
        let before = self.uses[..at].iter().rev().take_while(is_near).count();
        let from_here = self.uses[at..].iter().take_while(is_near).count();
        at - before..at + from_here
    }

    /// Whether `reg` is `param`, or is computed from it by a few tied instructions.
    fn descends_from(&self, reg: u32, param: u32, depth: u32) -> bool {
        let definition = self.uses_of(reg)[0] as usize;
        let leads_there =
            |at: usize| !self.uses[at].is_write() && self.descends_from(self.uses[at].bundle, param, depth + 1);
        reg == param
            || self.uses[definition].is_tied_result()
                && depth < MAX_CHAIN
                && self.sibling_uses(definition).any(leads_there)
    }

    /// Chooses the input that the result with this use overwrites, makes it a read in the gap, and gives it.
    fn tie(&mut self, body: &mut Body, result: usize, destination: u32) -> u32 {
        let Use { index, partner, .. } = self.uses[result];
        let input = partner as usize;
        let inst = &mut body.insts[self.numbering.inst(index)];
        let row = &body.rows[usize::from(inst.row)];
        let first = row.inputs().next().map_or(0, |(operand, _)| operand);
        if row.is(Traits::COMMUTES)
            && input == result + 1
            && first == 1
            && inst.regs[2].is_virtual()
            && row.operands[0].place == Place::Tied(1)
        {
            let [a, b] = [input, input + 1].map(|at| self.uses[at].bundle);
            let continues = |reg| destination != NONE && self.descends_from(reg, destination, 0);
            // Overwriting an input that lives on costs a copy. If both die, the one that comes from the loop variable
            // which the result replaces lets the whole cycle share a register.
            if self.dies_at(b, index) && (!self.dies_at(a, index) || continues(b) && !continues(a)) {
                self.uses[input].bundle = b;
                self.uses[input + 1].bundle = a;
                inst.regs.swap(1, 2);
                // A conditional move commutes if its condition is turned round.
                if row.is(Traits::READS_FLAGS) {
                    inst.code = body.codes[usize::from(inst.code)].opposite;
                }
            }
        }
        let reg = self.uses[input].bundle;
        let mut is_still_read = false;
        for at in self.sibling_uses(result) {
            let used = &mut self.uses[at];
            let reads_it = used.bundle == reg && matches!(used.kind, Kind::Read | Kind::ReadAnywhere);
            // The result's register holds a copy of the input, which can serve the other reads too, unless the row has
            // several instructions and an early one overwrites it.
            if at == input || reads_it && row.steps.len() == 1 {
                used.kind = Kind::ReadTied;
                used.partner = result as u32;
            } else {
                is_still_read |= reads_it;
            }
        }
        // An input that dies here now dies in the gap, so it no longer overlaps the result and the two can be coalesced.
        let segments = &mut self.bundles[reg as usize].segments;
        if !is_still_read
            && let Some(at) = segment_at(segments, 2 * index)
            && segments[at].to == 2 * index + 1
        {
            segments[at].to -= 1;
            if segments[at].from == segments[at].to {
                segments.remove(at);
            }
        }
        reg
    }
}
