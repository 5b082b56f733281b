//! Liveness at every instruction, and the renaming of registers that it allows.
//!
//! A *point* is the place just before an instruction, and has that one's index in `Body::insts`. A *web* is the points
//! at which a register holds one value, or several that reach a common use. All of a web can move to another register
//! that is free at those points, unless an instruction insists on the one that it has.

use smallvec::{SmallVec, smallvec};

use super::{Body, Effects, Inst, Label, Place, Reg, RegSet, Role};
use crate::Context;
use crate::ir::{Arena, Cfg};

/// Points that searches may visit, for each instruction of the function.
const STEPS_PER_INSTRUCTION: usize = 80;
const LEAST_STEPS: usize = 1 << 14;

/// Instructions may be changed or deleted through `body`, but none may be added.
pub(crate) struct Webs<'a> {
    pub body: &'a mut Body,
    pub cfg: Cfg<Label>,
    pub block_at: Vec<Label>,
    /// At least the registers that are live at each point.
    pub live: Vec<RegSet>,
    /// The number of the latest search that was at each point.
    visits: Vec<u32>,
    search: u32,
    steps: usize,
    cx: &'a Context<'a>,
}

struct Web {
    reg: Reg,
    points: Vec<usize>,
    /// The registers that could hold it instead.
    free: RegSet,
}

impl Body {
    /// The registers that an instruction could not exchange for others.
    pub fn pinned(&self, inst: &Inst) -> Effects {
        let row = self.row(inst);
        // Operands that must stay apart from each other are left as the allocator chose them.
        // So are those of a row that cannot name every register.
        if inst.extra != Inst::NO_EXTRA
            || self.reach.is_some_and(|reach| reach(inst.row).0 != u128::MAX)
            || row.operands.iter().any(|spec| matches!(spec.role, Role::Early | Role::Late))
        {
            return self.effects(inst);
        }
        let mut pinned = Effects { reads: RegSet(0), writes: row.clobbers };
        for spec in row.operands {
            if let Place::Fixed(reg) = spec.place {
                if spec.role.is_result() { pinned.writes.insert(reg) } else { pinned.reads.insert(reg) }
            }
        }
        pinned
    }

    /// The registers in which a result takes the place of an input.
    pub fn tied(&self, inst: &Inst) -> RegSet {
        let operands = self.row(inst).operands.iter().zip(inst.regs);
        operands.filter(|(spec, _)| matches!(spec.place, Place::Tied(_))).map(|(_, reg)| reg).collect()
    }

    /// Changes a register among the results of the instruction at an index, or else among its inputs.
    pub fn rename_in(&mut self, at: usize, in_results: bool, old: Reg, new: Reg) {
        let row = self.row(&self.insts[at]);
        self.insts[at].visit_regs(row, &mut [], |reg, role, _| {
            if *reg == old && role.is_result() == in_results {
                *reg = new;
            }
        });
    }

    /// The register to take from a set: one that need not be saved, and among those the last that an argument takes.
    fn choose(&self, free: RegSet) -> Option<Reg> {
        free.without(self.saved).iter().last().or(free.iter().next())
    }
}

/// Hands back what renaming has made of the registers that are live into each block.
impl Drop for Webs<'_> {
    fn drop(&mut self) {
        self.body.blocks.items.iter_mut().for_each(|block| block.live_in = self.live[block.start as usize]);
    }
}

impl<'a> Webs<'a> {
    /// `MachineBlock::live_in` must be up to date.
    pub fn new(body: &'a mut Body, cx: &'a Context) -> Self {
        let count = body.insts.len();
        let mut live = vec![RegSet(0); count];
        let mut block_at = vec![Body::ENTRY; count];
        for (label, block) in body.blocks.iter() {
            let mut after = body.live_out(label);
            for at in block.range().rev() {
                after = body.effects(&body.insts[at]).live_before(after);
                live[at] = after;
                block_at[at] = label;
            }
        }
        let steps = LEAST_STEPS + STEPS_PER_INSTRUCTION * count;
        Webs { cfg: body.cfg(), body, block_at, live, visits: vec![0; count], search: 0, steps, cx }
    }

    /// Every point of the reachable blocks, in reverse post-order.
    pub fn points(&self) -> Vec<usize> {
        self.cfg.order.iter().flat_map(|&label| self.body.blocks[label].range()).collect()
    }

    /// The indices from this one to the end of its block.
    pub fn rest_of_block(&self, at: usize) -> std::ops::Range<usize> {
        at..self.body.blocks[self.block_at[at]].end as usize
    }

    /// The instructions that may run just before a point.
    pub fn earlier(&self, point: usize) -> SmallVec<[usize; 2]> {
        let blocks: &Arena<Label, _> = &self.body.blocks;
        let label = self.block_at[point];
        if point > blocks[label].start as usize {
            return smallvec![point - 1];
        }
        self.cfg.incoming(label).iter().map(|&(from, _)| blocks[from].last()).collect()
    }

    /// The points at which a register is live just after an instruction.
    pub fn later(&self, at: usize, reg: Reg) -> impl Iterator<Item = usize> {
        let block = &self.body.blocks[self.block_at[at]];
        let (next, edges) = if at < block.last() { (Some(at + 1), &[][..]) } else { (None, &block.successors[..]) };
        let starts = edges.iter().map(|edge| self.body.blocks[edge.to].start as usize);
        next.into_iter().chain(starts).filter(move |&point| self.live[point].contains(reg))
    }

    pub fn is_live_after(&self, at: usize, reg: Reg) -> bool {
        self.later(at, reg).next().is_some()
    }

    pub fn effects(&self, at: usize) -> Effects {
        self.body.effects(&self.body.insts[at])
    }

    /// Takes steps from the budget. `None` if it is spent.
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        if (1..=steps).contains(&self.steps) {
            self.cx.note_spent("renaming registers");
        }
        self.steps = self.steps.saturating_sub(steps);
        (self.steps > 0).then_some(())
    }

    /// Visits points from `first` on, each once. `step` lists a point's neighbours, or calls the search off.
    pub fn flood(
        &mut self,
        first: &[usize],
        mut step: impl FnMut(&Self, usize, &mut Vec<usize>) -> Option<()>,
    ) -> Option<Vec<usize>> {
        self.search += 1;
        let mut work = first.to_vec();
        let mut points = Vec::new();
        while let Some(point) = work.pop() {
            self.spend(1)?;
            if std::mem::replace(&mut self.visits[point], self.search) != self.search {
                // The start of a block has a neighbour for each edge into it, which a step looks at even if it gives up.
                let block = self.block_at[point];
                if point == self.body.blocks[block].start as usize {
                    self.spend(self.cfg.incoming(block).len().saturating_sub(2))?;
                }
                step(self, point, &mut work)?;
                points.push(point);
            }
        }
        Some(points)
    }

    /// Whether the latest flood came to a point.
    pub fn was_visited(&self, point: usize) -> bool {
        self.visits[point] == self.search
    }

    /// The registers that could take the place of one like this.
    fn peers(&self, reg: Reg) -> RegSet {
        self.body.usable.within(RegSet::numbered(reg.class(), u32::MAX))
    }

    /// The web of a register at a point, unless it is pinned, or all the `wanted` registers are pinned on its way.
    fn web(&mut self, reg: Reg, point: usize, wanted: RegSet) -> Option<Web> {
        let mut possible = wanted.within(self.peers(reg)).without(reg.into());
        let mut busy = RegSet(0);
        let points = self.flood(&[point], |webs, point, work| {
            let body = &*webs.body;
            let inst = &body.insts[point];
            let mut pinned = body.pinned(inst).reads;
            busy = busy.with(webs.live[point]);
            // Backwards, the web ends at each instruction that makes the value.
            for at in webs.earlier(point) {
                let writes = webs.effects(at).writes;
                busy = busy.with(writes);
                if !writes.is_empty() {
                    pinned = pinned.with(body.pinned(&body.insts[at]).writes);
                }
                if !writes.contains(reg) || body.tied(&body.insts[at]).contains(reg) {
                    work.push(at);
                }
            }
            // Forwards, it ends where the value is dead. A tied result belongs to it even if nobody reads that.
            if !webs.effects(point).writes.contains(reg) {
                work.extend(webs.later(point, reg));
            } else if body.tied(inst).contains(reg) {
                work.push(point + 1);
            }
            possible = possible.without(pinned);
            (!possible.is_empty() && !pinned.contains(reg) && point != webs.entry()).then_some(())
        })?;
        Some(Web { reg, points, free: possible.without(busy) })
    }

    fn entry(&self) -> usize {
        self.body.blocks[Body::ENTRY].start as usize
    }

    fn rename(&mut self, web: &Web, to: Reg) {
        for &point in &web.points {
            self.live[point] = self.live[point].without(web.reg.into()).with(to.into());
            self.body.rename_in(point, false, web.reg, to);
            self.earlier(point).into_iter().for_each(|at| self.body.rename_in(at, true, web.reg, to));
        }
        self.body.written.insert(to);
    }

    /// Moves the web of a register at a point to one of the `wanted` that is free throughout.
    pub fn relocate(&mut self, reg: Reg, point: usize, wanted: RegSet) -> bool {
        let Some(web) = self.web(reg, point, wanted) else { return false };
        self.body.choose(web.free).inspect(|&to| self.rename(&web, to)).is_some()
    }

    /// Moves the web of a register at a point to `to`, after moving the webs that are there to free registers.
    pub fn evict_for(&mut self, reg: Reg, point: usize, to: Reg) -> bool {
        let Some(web) = self.web(reg, point, to.into()) else { return false };
        for &point in &web.points {
            let is_taken = self.live[point].contains(to)
                || self.earlier(point).into_iter().any(|at| self.effects(at).writes.contains(to));
            if is_taken && !self.relocate(to, point, RegSet(u128::MAX)) {
                return false;
            }
        }
        self.rename(&web, to);
        true
    }

    /// Finds a register like `model` that is free on every path from `start` to the `ends`, and marks it live there.
    pub fn reserve(&mut self, model: Reg, start: usize, ends: &[usize]) -> Option<Reg> {
        let mut free = self.peers(model);
        let points = self.flood(ends, |webs, point, work| {
            free = free.without(webs.live[point]);
            if point != start {
                for at in webs.earlier(point) {
                    free = free.without(webs.effects(at).writes);
                    work.push(at);
                }
            }
            // To come to the entry is to have found a path that avoids the start.
            (!free.is_empty() && (point == start || point != webs.entry())).then_some(())
        })?;
        let reg = self.body.choose(free)?;
        points.into_iter().for_each(|point| self.live[point].insert(reg));
        self.body.written.insert(reg);
        Some(reg)
    }
}
