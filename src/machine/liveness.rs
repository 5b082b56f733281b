//! Which physical registers are live where, after allocation. The flags count as one.

use super::{Body, Inst, Label, Reg, RegSet, Role, Traits, layout};
use crate::ir::Arena;

#[derive(Clone, Copy, Default)]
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

    /// Whether two instructions that leave memory alone may change places.
    pub fn commutes_with(self, other: Effects) -> bool {
        self.writes.within(other.touched()).is_empty() && other.writes.within(self.reads).is_empty()
    }
}

impl Body {
    #[inline]
    pub fn effects(&self, inst: &Inst) -> Effects {
        let row = self.row(inst);
        let bit = |reg: Reg| 1u64.checked_shl(reg.0).unwrap_or(0);
        let flags = |traits| u64::from(row.is(traits)) << Reg::FLAGS.0;
        let mut sets = [
            bit(inst.address.base) | bit(inst.address.index) | flags(Traits::READS_FLAGS),
            row.clobbers.0 | flags(Traits::WRITES_FLAGS),
        ];
        let mut note = |reg, role: Role| sets[usize::from(role.is_result())] |= bit(reg);
        row.operands.iter().zip(inst.regs).for_each(|(spec, reg)| note(reg, spec.role));
        if let Some(extra) = self.extras.get(inst.extra as usize) {
            extra.operands.iter().for_each(|operand| note(operand.reg, operand.role));
            sets[1] |= extra.clobbers.0;
        }
        Effects { reads: RegSet(sets[0]), writes: RegSet(sets[1]) }
    }
}

/// A pass that changes what is live keeps this a superset.
pub(crate) struct Liveness {
    pub live_in: Arena<Label, RegSet>,
}

impl Liveness {
    pub fn new(body: &Body) -> Liveness {
        let blocks = layout::reachable(body);
        let summarize = |&label: &Label| {
            body.insts_of(label).iter().rev().map(|inst| body.effects(inst)).fold(
                Effects::default(),
                |after, effects| Effects {
                    reads: effects.live_before(after.reads),
                    writes: effects.writes.with(after.writes),
                },
            )
        };
        let summaries: Vec<_> = blocks.iter().map(summarize).collect();
        let mut liveness = Liveness { live_in: Arena::filled(body.blocks.len(), RegSet(0)) };
        // The edges into each block, as a list that is threaded through `edges`.
        let mut last_edge = Arena::filled(body.blocks.len(), None);
        let mut edges = Vec::with_capacity(2 * blocks.len());
        let mut grown = Vec::new();
        for (at, &label) in blocks.iter().enumerate().rev() {
            liveness.live_in[label] = summaries[at].live_before(liveness.live_out(body, label));
            // The blocks that are done have not seen this, so those that lead back here must be told.
            grown.extend(last_edge[label].map(|_| label));
            for edge in &body.blocks[label].successors {
                edges.push((at, last_edge[edge.to].replace(edges.len())));
            }
        }
        // A block comes back only with one more live register, however deep the loops are.
        while let Some(label) = grown.pop() {
            let mut next = last_edge[label];
            while let Some((at, earlier)) = next.map(|edge| edges[edge]) {
                let source = blocks[at];
                let live = liveness.live_in[source].with(summaries[at].live_before(liveness.live_in[label]));
                if std::mem::replace(&mut liveness.live_in[source], live) != live {
                    grown.push(source);
                }
                next = earlier;
            }
        }
        liveness
    }

    pub fn live_out(&self, body: &Body, label: Label) -> RegSet {
        body.blocks[label].successors.iter().fold(RegSet(0), |live, edge| live.with(self.live_in[edge.to]))
    }
}
