//! Follows what each register holds, and drops the copies, reloads, spills and constants that would change nothing.
//!
//! The allocator leaves these because each of its decisions was right for one value alone. Other instructions are
//! pointed at the register that has held a value longest, so that its copies fall dead.
//!
//! One sweep in the order of the labels does it. A block starts with the facts that hold on all edges into it. The head
//! of a loop starts with none, since one of its edges is still to come.

use super::{Anchor, Backend, Body, Class, Inst, Label, Place, Reg, RegSet, Role, row};
use crate::ir::Arena;

/// The most facts that are remembered. The oldest are forgotten first.
const MAX_FACTS: usize = 24;

/// A value that is the same wherever it is made, by the instruction that makes it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Constant {
    pub anchor: Anchor,
    pub offset: i32,
    pub number: i64,
    pub row: u16,
    mode: u8,
}

impl Constant {
    pub fn of(inst: &Inst) -> Constant {
        let address = inst.address;
        Constant {
            anchor: address.anchor,
            offset: address.offset,
            number: inst.number,
            row: inst.row,
            mode: address.mode,
        }
    }

    /// The constant that the instruction puts in `regs[0]`, if it does only that and could use any register.
    #[inline]
    pub fn made_by(inst: &Inst, body: &Body, backend: &dyn Backend) -> Option<Constant> {
        let row = body.row(inst);
        let is_constant = inst.regs[1..] == [Reg::NONE; 5]
            && [inst.address.base, inst.address.index] == [Reg::NONE; 2]
            && row.operands.first().is_some_and(|spec| spec.role == Role::Def && spec.place == Place::Free)
                && inst.clobbers(row, &body.extras).is_empty()
                // The place of outgoing arguments moves with each dynamic allocation.
            && inst.address.anchor != Anchor::Outgoing
            && backend.can_remake(inst, row);
        is_constant.then(|| Constant::of(inst))
    }
}

/// Something that is true of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fact {
    /// So many of its low bytes equal those of a register that has held them for longer.
    CopyOf {
        original: Reg,
        bytes: u8,
    },
    /// So many of its low bytes are in the spill slot at this offset too.
    InSlot {
        offset: i32,
        bytes: u8,
    },
    Is(Constant),
    /// It is zero from this bit up.
    ZeroFrom(u8),
    /// The target has marked its value, for a reason of its own.
    Marked,
}

/// What a target knows of its instructions beyond their rows.
pub(crate) trait Rules {
    /// May make copies of the first few of a block's remaining instructions, if the facts leave them nothing else to do.
    fn reduce(&self, _insts: &mut [Inst], _known: &Known) {}

    /// Chooses the form and the operands of an instruction that stays. The registers must end up as they would have.
    fn rewrite(&self, inst: &mut Inst, known: &Known, body: &Body, _block: Label) {
        known.read_originals(inst, body);
    }

    /// A fact that holds after an instruction, given those before it.
    fn learn(&self, _inst: &Inst, _known: &Known) -> Option<(Reg, Fact)> {
        None
    }

    /// A fact that holds where a block's last instruction takes the edge with this number.
    fn learn_on_edge(&self, _last: &Inst, _edge: usize, _known: &Known) -> Option<(Reg, Fact)> {
        None
    }

    /// The number of the edge that an instruction takes, if it is a branch whose operands are known.
    fn decide(&self, _inst: &Inst, _known: &Known) -> Option<usize> {
        None
    }
}

/// For a target whose rows say all.
impl Rules for () {}

/// The facts that hold at one point.
#[derive(Default)]
pub(crate) struct Known {
    facts: Vec<(Reg, Fact)>,
    /// At least the registers that the facts name, so that most instructions need not look at them.
    named: RegSet,
    /// At least the registers that are copies.
    copies: RegSet,
}

impl Known {
    fn add(&mut self, reg: Reg, fact: Fact) {
        if self.named.contains(reg) && self.facts.contains(&(reg, fact)) {
            return;
        }
        if self.facts.len() == MAX_FACTS {
            self.facts.remove(0);
        }
        self.restore(reg, fact);
    }

    fn restore(&mut self, reg: Reg, fact: Fact) {
        self.facts.push((reg, fact));
        self.named.insert(reg);
        if let Fact::CopyOf { original, .. } = fact {
            self.named.insert(original);
            self.copies.insert(reg);
        }
    }

    pub fn about(&self, reg: Reg) -> impl Iterator<Item = Fact> {
        self.facts.iter().filter(move |(subject, _)| *subject == reg).map(|&(_, fact)| fact)
    }

    pub fn constant(&self, reg: Reg) -> Option<Constant> {
        self.about(reg).find_map(|fact| if let Fact::Is(constant) = fact { Some(constant) } else { None })
    }

    /// A register that holds the constant.
    pub fn holder(&self, constant: Constant) -> Option<Reg> {
        self.facts.iter().find(|(_, fact)| *fact == Fact::Is(constant)).map(|&(reg, _)| reg)
    }

    /// The register that has held the low bytes of this one for longest.
    pub fn original(&self, reg: Reg, wanted_bytes: u8) -> Reg {
        let original = |fact| match fact {
            Fact::CopyOf { original, bytes } if bytes >= wanted_bytes => Some(original),
            _ => None,
        };
        if self.copies.contains(reg) { self.about(reg).find_map(original).unwrap_or(reg) } else { reg }
    }

    /// Replaces each input that the instruction could take from any register by its original.
    pub fn read_originals(&self, inst: &mut Inst, body: &Body) {
        let row = body.row(inst);
        if matches!(inst.row, row::COPY | row::SPILL) {
            inst.regs[1] = self.original(inst.regs[1], inst.number as u8);
            return;
        }
        // The original may be where a result goes, so the instruction must have read it by then.
        if self.copies.is_empty() || row.steps.len() != 1 || row.operands.iter().any(|spec| spec.role == Role::Early) {
            return;
        }
        for (index, spec) in row.operands.iter().enumerate() {
            let is_tied = || row.operands.iter().any(|result| result.place == Place::Tied(index as u8));
            if self.copies.contains(inst.regs[index])
                && spec.role == Role::Use
                && spec.place == Place::Free
                && !is_tied()
            {
                let original = self.original(inst.regs[index], spec.bits.div_ceil(8) as u8);
                if body.can_name(inst.row, original) {
                    inst.regs[index] = original;
                }
            }
        }
        for reg in [&mut inst.address.base, &mut inst.address.index] {
            if reg.class() == Class::Int {
                *reg = self.original(*reg, 8);
            }
        }
    }

    fn forget(&mut self, written: RegSet) {
        if written.meets(self.named) {
            let is_lost = |reg| written.contains(reg);
            self.facts.retain(|&(reg, fact)| {
                !is_lost(reg) && !matches!(fact, Fact::CopyOf { original, .. } if is_lost(original))
            });
            self.named = self.named.without(written);
            self.copies = self.copies.without(written);
        }
    }

    /// Notes that `to`, of which nothing is known, has been given the low bytes of `from`.
    fn copy(&mut self, to: Reg, from: Reg, copied: u8) {
        let original = self.original(from, copied);
        let is_whole = copied == 8 && to.class() == Class::Int;
        let inherit = |fact| match fact {
            Fact::CopyOf { .. } => None,
            Fact::InSlot { offset, bytes } => Some(Fact::InSlot { offset, bytes: bytes.min(copied) }),
            _ => is_whole.then_some(fact),
        };
        let inherited: smallvec::SmallVec<[Fact; 4]> = self.about(from).filter_map(inherit).collect();
        inherited.into_iter().for_each(|fact| self.add(to, fact));
        self.add(to, Fact::CopyOf { original, bytes: copied });
    }

    /// What remains of a fact from another edge where that meets the edge of these facts.
    fn meet(&self, reg: Reg, fact: Fact) -> Option<Fact> {
        self.about(reg).find_map(|own| match (own, fact) {
            (Fact::ZeroFrom(a), Fact::ZeroFrom(b)) => Some(Fact::ZeroFrom(a.max(b))),
            _ => (own == fact).then_some(fact),
        })
    }

    /// Updates the facts for an instruction, and gives the form that it should have, or `None` if it is needless.
    fn step(
        &mut self,
        inst: Inst,
        body: &Body,
        label: Label,
        backend: &dyn Backend,
        rules: &impl Rules,
    ) -> Option<Inst> {
        let [to, from, ..] = inst.regs;
        let slot = inst.address.offset;
        let mut bytes = inst.number as u8;
        let is_in_slot = |fact| matches!(fact, Fact::InSlot { offset, bytes: held } if offset == slot && held >= bytes);
        // What the instruction makes true of its result, and a register of which that is true already.
        let (fact, holder) = match inst.row {
            row::COPY if self.constant(to).is_some_and(|held| self.constant(from) == Some(held)) => return None,
            row::COPY => (None, Some(from)),
            row::SPILL if self.about(from).any(is_in_slot) => return None,
            row::RELOAD if self.about(to).any(is_in_slot) => return None,
            row::RELOAD => {
                let holder = self.facts.iter().find(|&&(reg, fact)| is_in_slot(fact) && reg.class() == to.class());
                (Some(Fact::InSlot { offset: slot, bytes }), holder.map(|&(reg, _)| reg))
            }
            _ => match Constant::made_by(&inst, body, backend) {
                Some(constant) if self.about(to).any(|fact| fact == Fact::Is(constant)) => return None,
                Some(constant) => {
                    let row = body.row(&inst);
                    bytes = if row.zeroes < 64 { 8 } else { (row.operands[0].bits / 8) as u8 };
                    (Some(Fact::Is(constant)), self.holder(constant))
                }
                None => (None, None),
            },
        };
        if holder.is_some_and(|holder| self.original(holder, bytes) == self.original(to, bytes)) {
            return None;
        }
        let mut chosen = match holder {
            Some(holder) if inst.row == row::RELOAD => inst.as_copy(to, holder, bytes),
            _ => inst,
        };
        rules.rewrite(&mut chosen, self, body, label);

        let learned = rules.learn(&inst, self);
        if !self.facts.is_empty() {
            self.forget(body.effects(&inst).writes);
        }
        if inst.row == row::SPILL {
            self.facts.retain(|(_, fact)| !matches!(*fact, Fact::InSlot { offset, .. } if offset == slot));
            self.add(from, Fact::InSlot { offset: slot, bytes });
        }
        holder.inspect(|&holder| self.copy(to, holder, bytes));
        fact.inspect(|&fact| self.add(to, fact));
        learned.inspect(|&(reg, fact)| self.add(reg, fact));
        Some(chosen)
    }
}

pub(crate) fn run(body: &mut Body, backend: &dyn Backend, rules: &impl Rules) {
    let predecessors = body.predecessor_counts();
    // For each block, how many of its edges have been followed, and the range of `waiting` that holds on all of them.
    let mut entries = Arena::filled(body.blocks.len(), (0, 0..0));
    let mut waiting: Vec<(Reg, Fact)> = Vec::new();
    let mut known = Known::default();
    for label in body.blocks.keys().filter(|&label| predecessors[label] > 0 || label == Body::ENTRY) {
        known.facts.clear();
        known.named = RegSet(0);
        known.copies = RegSet(0);
        let (arrived, facts) = entries[label].clone();
        if arrived == predecessors[label] && body.blocks[label].is_entered_by_edges_alone(label) {
            waiting[facts].iter().for_each(|&(reg, fact)| known.restore(reg, fact));
        }
        for at in body.blocks[label].range() {
            rules.reduce(&mut body.insts[at..body.blocks[label].end as usize], &known);
            match known.step(body.insts[at], body, label, backend, rules) {
                Some(chosen) => body.insts[at] = chosen,
                None => body.delete(at),
            }
        }
        for number in 0..body.blocks[label].successors.len() {
            let to = body.blocks[label].successors[number].to;
            let count = known.facts.len();
            known.facts.extend(rules.learn_on_edge(body.terminator(label), number, &known));
            let (arrived, facts) = &mut entries[to];
            if *arrived == 0 {
                waiting.extend(known.facts.iter().rev().take(MAX_FACTS).rev());
                *facts = waiting.len() - known.facts.len().min(MAX_FACTS)..waiting.len();
            } else {
                // What survives moves down within the block's own range.
                for at in std::mem::replace(facts, facts.start..facts.start) {
                    let (reg, fact) = waiting[at];
                    if let Some(common) = known.meet(reg, fact) {
                        waiting[facts.end] = (reg, common);
                        facts.end += 1;
                    }
                }
            }
            *arrived += 1;
            // The edge may skip a block that only branches. It has been counted there, so what is found beyond holds.
            if let [branch] = body.insts_of(to)
                && to > label
                && let Some(onward) = rules.decide(branch, &known)
            {
                body.blocks[label].successors[number].to = body.blocks[to].successors[onward].to;
            }
            known.facts.truncate(count);
        }
        if let Some(edge) = rules.decide(body.terminator(label), &known) {
            body.end_with_jump(label, body.blocks[label].last(), body.blocks[label].successors[edge].to);
        }
    }
}
