//! Backward copy propagation: a value that is made only to be copied is made in the copy's register.
//!
//! The allocator joins a result with the input that it overwrites. Where such a chain starts in one fixed register and
//! ends in another, as from a parameter to an argument, a copy is left. It can go if some link of the chain can be
//! turned round, or has a form with a result of its own. Unlike `coalesce`, this looks only a short way up one block,
//! and so costs next to nothing.

use smallvec::SmallVec;

use super::{Body, Inst, Place, Reg, RegSet, Traits, row};

/// How many instructions above a copy are looked at.
const MAX_DISTANCE: usize = 16;
/// How many links may be looked at in all, since each that commutes offers two ways on.
const MAX_LINKS: u32 = 8;

/// A target's form of an instruction with a tied result that leaves the flags alone and writes this register instead.
pub(crate) type Untied = fn(&Inst, Reg) -> Option<Inst>;

struct Search<'a> {
    body: &'a Body,
    first: usize,
    to: Reg,
    untied: Untied,
    links: u32,
    edits: SmallVec<[(usize, Inst); 4]>,
}

/// Deletes the copy at an index, if it can. `start` is that of its block, and `live` what is live after it.
pub(crate) fn absorb_copy(body: &mut Body, start: usize, at: usize, live: RegSet, untied: Untied) -> bool {
    let copy = body.insts[at];
    let [to, from, ..] = copy.regs;
    let first = start.max(at.saturating_sub(MAX_DISTANCE));
    let mut search = Search { body, first, to, untied, links: 0, edits: SmallVec::new() };
    if live.contains(from) || !search.moves(from, at, body.effects(&copy).live_before(live)) {
        return false;
    }
    for (at, inst) in search.edits {
        body.insts[at] = inst;
        if inst.row == row::COPY && inst.regs[0] == inst.regs[1] {
            body.delete(at);
        }
    }
    body.delete(at);
    true
}

impl Search<'_> {
    fn renamed(&self, mut inst: Inst, from: Reg) -> Inst {
        let regs = inst.regs.iter_mut().chain([&mut inst.address.base, &mut inst.address.index]);
        regs.filter(|reg| **reg == from).for_each(|reg| *reg = self.to);
        inst
    }

    /// Whether the value that `from` holds just before `end` can be in `to` all its life. If so, `edits` says how.
    fn moves(&mut self, from: Reg, end: usize, mut live: RegSet) -> bool {
        let kept = self.edits.len();
        for at in (self.first..end).rev() {
            let inst = self.body.insts[at];
            let effects = self.body.effects(&inst);
            if effects.writes.contains(from) && !effects.writes.contains(self.to) && self.is_made(at, from, live) {
                return true;
            }
            if effects.writes.contains(from) || effects.touched().contains(self.to) {
                break;
            }
            if effects.reads.contains(from) {
                if self.body.pinned(&inst).reads.contains(from) {
                    break;
                }
                self.edits.push((at, self.renamed(inst, from)));
            }
            live = effects.live_before(live);
        }
        self.edits.truncate(kept);
        false
    }

    /// The same for the instruction that makes the value, after which `live` is live.
    fn is_made(&mut self, at: usize, from: Reg, live: RegSet) -> bool {
        let body = self.body;
        let to = self.to;
        let inst = body.insts[at];
        let row = body.row(&inst);
        let effects = body.effects(&inst);
        let reads_to = effects.reads.contains(to);
        // A sequence may write its result before it has read all its inputs.
        let is_sequence = row.steps.len() > 1 || row.steps.is_empty() && inst.row > row::RELOAD;
        let is_fixed = inst.regs[0] != from || body.pinned(&inst).touched().contains(from);
        self.links += 1;
        if is_fixed || is_sequence && reads_to || self.links > MAX_LINKS {
            return false;
        }
        let mut made = inst;
        made.regs[0] = to;
        if !body.tied(&inst).contains(from) {
            self.edits.push((at, made));
            return true;
        }
        let before = effects.live_before(live);
        if !reads_to && self.moves(from, at, before) {
            self.edits.push((at, self.renamed(inst, from)));
            return true;
        }
        let other = inst.regs[2];
        // A fused sum commutes too, but overwrites a third input.
        let is_pair = row.operands[0].place == Place::Tied(1) && other.is_some() && !inst.regs[3..].contains(&other);
        let commutes = row.is(Traits::COMMUTES) && is_pair && other != from;
        if commutes && (other == to || !reads_to && !live.contains(other) && self.moves(other, at, before)) {
            made.regs[1..3].copy_from_slice(&[to, from]);
            // A conditional move commutes if its condition is turned round.
            if row.is(Traits::READS_FLAGS) {
                made.code = body.codes[usize::from(inst.code)].opposite;
            }
            self.edits.push((at, made));
            return true;
        }
        let untied = if live.contains(Reg::FLAGS) { None } else { (self.untied)(&inst, to) };
        untied.inspect(|&untied| self.edits.push((at, untied))).is_some()
    }
}
