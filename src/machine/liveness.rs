//! Which physical registers are live where, after allocation. The flags count as one.
//!
//! The answer is kept in the blocks, as `MachineBlock::live_in`. It may name too many registers, but never too few: a
//! pass that makes one live either adds it there, or is followed by `compute` before anything asks again.

use super::{Body, Inst, Label, Reg, RegSet, Role, Traits, row};
use crate::ir::Arena;

/// The registers that an instruction, or a run of them, reads and writes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Effects {
    pub reads: RegSet,
    pub writes: RegSet,
}

impl Effects {
    /// What is live before the instruction, given what is after it.
    pub fn live_before(self, after: RegSet) -> RegSet {
        after.without(self.writes).with(self.reads)
    }

    pub fn touched(self) -> RegSet {
        self.reads.with(self.writes)
    }

    pub fn with(self, other: Effects) -> Effects {
        Effects { reads: self.reads.with(other.reads), writes: self.writes.with(other.writes) }
    }

    /// Whether two instructions that leave memory alone may change places.
    pub fn commutes_with(self, other: Effects) -> bool {
        !self.writes.meets(other.touched()) && !other.writes.meets(self.reads)
    }
}

impl Body {
    #[inline]
    pub fn effects(&self, inst: &Inst) -> Effects {
        let row = self.row(inst);
        let bit = |reg: Reg| RegSet::from(reg).0;
        let flags = |traits| u128::from(row.is(traits)) << Reg::FLAGS.0;
        let mut reads = bit(inst.address.base) | bit(inst.address.index) | flags(Traits::READS_FLAGS);
        let mut writes = row.clobbers.0 | flags(Traits::WRITES_FLAGS);
        let mut note = |reg, role: Role| {
            let written = bit(reg) * u128::from(role.is_result());
            writes |= written;
            reads |= bit(reg) ^ written;
        };
        row.operands.iter().zip(&inst.regs).for_each(|(spec, &reg)| note(reg, spec.role));
        if let Some(extra) = self.extras.get(inst.extra as usize) {
            extra.operands.iter().for_each(|operand| note(operand.reg, operand.role));
            writes |= extra.clobbers.0;
        }
        Effects { reads: RegSet(reads), writes: RegSet(writes) }
    }

    /// Whether an instruction does nothing but write its results. Nothing else can see a spill slot being read.
    pub fn is_pure(&self, inst: &Inst) -> bool {
        let row = self.row(inst);
        inst.row == row::RELOAD
            || row.result().is_some()
                && !row.is(Traits::EFFECT)
                && (row.steps.len() <= 1 || row.is(Traits::EXTENDS))
                && !inst.accesses_memory(row)
    }

    pub fn live_out(&self, label: Label) -> RegSet {
        self.blocks[label].successors.iter().fold(RegSet(0), |live, edge| live.with(self.blocks[edge.to].live_in))
    }
}

pub(crate) fn compute(body: &mut Body) {
    let live_in = solve(body, |inst| body.effects(inst));
    body.blocks.items.iter_mut().zip(live_in.items).for_each(|(block, live)| block.live_in = live);
}

/// What is live on entry to each block, among any 128 things that instructions read and write.
pub(crate) fn solve(body: &Body, effects: impl Fn(&Inst) -> Effects) -> Arena<Label, RegSet> {
    let blocks = body.reachable();
    let summarize = |&label: &Label| {
        body.insts_of(label).iter().rev().map(&effects).fold(Effects::default(), |after, effects| Effects {
            reads: effects.live_before(after.reads),
            writes: effects.writes.with(after.writes),
        })
    };
    let summaries: Vec<_> = blocks.iter().map(summarize).collect();
    let mut live_in = Arena::filled(body.blocks.len(), RegSet(0));
    // The edges into each block, as a list that is threaded through `edges`.
    let mut last_edge = Arena::filled(body.blocks.len(), None);
    let mut edges = Vec::with_capacity(2 * blocks.len());
    let mut grown = Vec::new();
    for (at, &label) in blocks.iter().enumerate().rev() {
        let successors = &body.blocks[label].successors;
        let live_out = successors.iter().fold(RegSet(0), |live, edge| live.with(live_in[edge.to]));
        live_in[label] = summaries[at].live_before(live_out);
        for edge in successors {
            edges.push((at, last_edge[edge.to].replace(edges.len())));
        }
        // The blocks that are done have not seen this, so those that lead back here must be told.
        grown.extend(last_edge[label].map(|_| label));
    }
    // A block comes back only with one more live register, however deep the loops are.
    while let Some(label) = grown.pop() {
        let mut next = last_edge[label];
        while let Some((at, earlier)) = next.map(|edge| edges[edge]) {
            let source = blocks[at];
            let live = live_in[source].with(summaries[at].live_before(live_in[label]));
            if std::mem::replace(&mut live_in[source], live) != live {
                grown.push(source);
            }
            next = earlier;
        }
    }
    live_in
}

/// Deletes the instructions whose results nobody reads. Going backwards finds those that only fed a deleted one too.
pub(crate) fn remove_dead(body: &mut Body) {
    for label in body.blocks.keys().rev() {
        let mut live = body.live_out(label);
        for at in body.blocks[label].range().rev() {
            let effects = body.effects(&body.insts[at]);
            if !effects.writes.meets(live) && body.is_pure(&body.insts[at]) {
                body.delete(at);
            } else {
                live = effects.live_before(live);
            }
        }
        body.blocks[label].live_in = live;
    }
}
