//! A function in machine instructions.
//!
//! Until allocation it is in SSA form, its blocks are in an order that keeps loops together, and only a block with one
//! edge passes arguments. No edge leads from a block with several successors to one with several predecessors.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Address, Class, ConditionCode, Extra, Holders, Inst, Reg, RegSet, Role, Row, Traits, row};
use crate::ir::{Arena, Cfg, PadId, SlotId, SymbolId, Value, entities};

entities! {
    /// A block of machine instructions.
    pub(crate) Label;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Successor {
    pub to: Label,
    pub probability: f32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MachineBlock {
    /// Its place in `Body::insts`. The last instruction decides among the successors.
    pub start: u32,
    pub end: u32,
    pub successors: SmallVec<[Successor; 2]>,
    pub params: SmallVec<[Reg; 4]>,
    pub args: SmallVec<[Reg; 4]>,
    /// How often it runs for one call of the function.
    pub frequency: f32,
    pub loop_depth: u32,
    /// Its place in the order of selection; a block made later shares that of a neighbour.
    pub rank: u32,
    /// Whether it runs inside the frame, and whether it starts with the prologue.
    pub has_frame: bool,
    pub opens_frame: bool,
    pub symbol: Option<SymbolId>,
    /// What is caught, if the block ends in an invoke.
    pub pad: Option<PadId>,
    /// The physical registers that are live at its start, once `liveness::compute` has run.
    pub live_in: RegSet,
}

impl MachineBlock {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The index of its last instruction.
    pub fn last(&self) -> usize {
        self.end as usize - 1
    }

    /// Whether nothing happens on the way in that the edges do not show: a call, a prologue, a jump to its address.
    pub fn is_entered_by_edges_alone(&self, label: Label) -> bool {
        label != Body::ENTRY && !self.opens_frame && self.symbol.is_none()
    }

    /// A model for a block that ends as this one does, but is entered elsewhere.
    pub fn continued(&self) -> MachineBlock {
        MachineBlock { opens_frame: false, symbol: None, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Virtual {
    pub class: Class,
    /// How much of the register holds the value.
    pub bytes: u8,
    /// The IR value that it holds, if any.
    pub value: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameSlot {
    pub size: u64,
    pub align_log2: u8,
    /// Whether the selector has asked for its address.
    pub used: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Body {
    pub rows: &'static [Row],
    pub codes: &'static [ConditionCode],
    pub insts: Vec<Inst>,
    pub blocks: Arena<Label, MachineBlock>,
    /// The blocks to emit, the entry first. Layout fills it.
    pub order: Vec<Label>,
    pub extras: Vec<Extra>,
    pub virtuals: Vec<Virtual>,
    /// For each class, whether a virtual register is of it.
    pub has_class: [bool; Class::ALL.len()],
    /// The IR's slots, then the target's own.
    pub slots: Arena<SlotId, FrameSlot>,
    /// The slot of `scratch` operands.
    pub scratch: Option<SlotId>,
    pub pool: Vec<Arc<[u8]>>,
    /// For each entry of a table, the number of its edge.
    pub jump_tables: Vec<Vec<u32>>,
    pub outgoing_bytes: u32,
    pub spill_bytes: u32,
    /// The physical registers that the allocator could use, those that must be saved first, and those that are written.
    pub usable: RegSet,
    pub saved: RegSet,
    pub written: RegSet,
    pub reach: Option<super::Reach>,
    /// Whether a call may return twice, so that nothing in the frame may share its place.
    pub returns_twice: bool,
    /// Whether instructions that can fault may be merged only if they have one position.
    pub locates_faults: bool,
    /// Whether a barrier has been deleted, so that nothing shows which loads must stay in order.
    pub has_dropped_barrier: bool,
    pub holders: Holders,
}

impl Body {
    pub const ENTRY: Label = Label(0);

    /// Empties the body, and keeps its buffers.
    pub fn clear(&mut self) {
        self.insts.clear();
        self.blocks.items.clear();
        self.order.clear();
        self.extras.clear();
        self.virtuals.clear();
        self.has_class.fill(false);
        self.slots.items.clear();
        self.scratch = None;
        self.pool.clear();
        self.jump_tables.clear();
        self.outgoing_bytes = 0;
        self.spill_bytes = 0;
        self.written = RegSet(0);
        self.returns_twice = false;
        self.has_dropped_barrier = false;
        self.holders = Holders::default();
    }

    pub fn row(&self, inst: &Inst) -> &'static Row {
        &self.rows[usize::from(inst.row)]
    }

    /// Whether the instruction has a code that asks only whether a result is zero or negative.
    pub fn asks_of_result(&self, inst: &Inst) -> bool {
        self.row(inst).operands.iter().any(|spec| spec.role == Role::Code)
            && self.codes[usize::from(inst.code)].of_result
    }

    pub fn insts_of(&self, label: Label) -> &[Inst] {
        &self.insts[self.blocks[label].range()]
    }

    /// A block's instructions with their indices, apart from a final jump and those that are deleted.
    pub fn work_of(&self, label: Label) -> impl DoubleEndedIterator<Item = (usize, &Inst)> {
        self.blocks[label].range().zip(self.insts_of(label)).filter(|(_, inst)| inst.row > row::JUMP)
    }

    pub fn terminator(&self, label: Label) -> &Inst {
        &self.insts[self.blocks[label].last()]
    }

    pub fn ends_in_branch(&self, label: Label) -> bool {
        self.row(self.terminator(label)).is(Traits::BRANCH)
    }

    /// The successor of a block that ends in a plain jump.
    pub fn jumps_to(&self, label: Label) -> Option<Label> {
        match self.blocks[label].successors[..] {
            [edge] if self.terminator(label).row == row::JUMP => Some(edge.to),
            _ => None,
        }
    }

    /// Replaces a block's instructions from the index `at` on by a jump.
    pub fn end_with_jump(&mut self, label: Label, at: usize, to: Label) {
        self.insts[at] = Inst::new(row::JUMP, self.insts[at].source);
        self.blocks[label].end = at as u32 + 1;
        self.blocks[label].successors = SmallVec::from_slice(&[Successor { to, probability: 1.0 }]);
    }

    pub fn delete(&mut self, at: usize) {
        self.insts[at] = Inst::new(row::NOTHING, self.insts[at].source);
    }

    /// Puts each new instruction before the one at its index; the indices must rise. The block moves to the end of
    /// `insts` for that, so the indices of other blocks stay as they are.
    pub fn insert(&mut self, label: Label, new: impl IntoIterator<Item = (usize, Inst)>) {
        let mut rest = self.blocks[label].range();
        self.blocks[label].start = self.insts.len() as u32;
        for (at, inst) in new {
            debug_assert!(rest.contains(&at));
            self.insts.extend_from_within(rest.start..at);
            self.insts.push(inst);
            rest.start = at;
        }
        self.insts.extend_from_within(rest);
        self.blocks[label].end = self.insts.len() as u32;
    }

    pub fn uses(&self, class: Class) -> bool {
        self.has_class[class as usize]
    }

    /// Whether a row's encoding has room for a physical register.
    pub fn can_name(&self, row: u16, reg: Reg) -> bool {
        self.reach.is_none_or(|reach| reach(row).contains(reg))
    }

    #[inline]
    pub fn new_virtual(&mut self, class: Class, bytes: u8) -> Reg {
        self.has_class[class as usize] = true;
        self.virtuals.push(Virtual { class, bytes, value: None });
        Reg::virtual_at(self.virtuals.len() - 1)
    }

    /// Replaces each virtual register by the end of its chain in `aliases`, where `Reg::NONE` ends a chain.
    pub fn rename(&mut self, aliases: &[Reg]) {
        // With a name for every register, physical ones and none too, the walk over the instructions has no branches.
        let mut names: Vec<Reg> = (0..Reg::virtual_at(self.virtuals.len()).0).map(Reg).chain([Reg::NONE]).collect();
        let mut has_changed = false;
        for index in (0..aliases.len()).filter(|&index| aliases[index].is_some()) {
            let mut link = Reg::virtual_at(index);
            let mut root = link;
            while root.is_virtual() && aliases[root.index()].is_some() {
                root = if names[root.0 as usize] == root { aliases[root.index()] } else { names[root.0 as usize] };
            }
            while link.is_virtual() && link != root && names[link.0 as usize] == link {
                if root.is_virtual() {
                    let old = self.virtuals[link.index()];
                    let new = &mut self.virtuals[root.index()];
                    (new.bytes, new.value) = (new.bytes.max(old.bytes), new.value.or(old.value));
                }
                names[link.0 as usize] = root;
                link = aliases[link.index()];
            }
            has_changed = true;
        }
        if !has_changed {
            return;
        }
        let rename = |reg: &mut Reg| *reg = names[(reg.0 as usize).min(names.len() - 1)];
        for inst in &mut self.insts {
            inst.regs.iter_mut().for_each(rename);
            rename(&mut inst.address.base);
            rename(&mut inst.address.index);
        }
        self.extras.iter_mut().flat_map(|extra| &mut extra.operands).for_each(|operand| rename(&mut operand.reg));
        self.blocks.items.iter_mut().flat_map(|block| &mut block.args).for_each(rename);
        self.holders.values.iter_mut().for_each(|(reg, _)| rename(reg));
    }

    /// The blocks that can run, or whose address is taken, in the order of their labels.
    pub fn reachable(&self) -> Vec<Label> {
        let mut seen: Arena<Label, bool> =
            self.blocks.iter().map(|(label, block)| label == Body::ENTRY || block.symbol.is_some()).collect();
        let mut work: Vec<_> = self.blocks.keys().filter(|&label| seen[label]).collect();
        while let Some(label) = work.pop() {
            let successors = self.blocks[label].successors.iter().map(|edge| edge.to);
            work.extend(successors.filter(|&to| !std::mem::replace(&mut seen[to], true)));
        }
        self.blocks.keys().filter(|&label| seen[label]).collect()
    }

    /// The edges of a branch count in the order of their labels, which disturbs the order of the blocks least.
    pub fn cfg(&self) -> Cfg<Label> {
        Cfg::of_graph(
            self.blocks.len(),
            |label| &self.blocks[label].successors,
            |edges, number| match edges {
                [first, second] if first.to > second.to => [second.to, first.to][number],
                _ => edges[number].to,
            },
        )
    }

    /// The number of edges into each block.
    pub fn predecessor_counts(&self) -> Arena<Label, u32> {
        let mut counts = Arena::filled(self.blocks.len(), 0);
        self.blocks.items.iter().flat_map(|block| &block.successors).for_each(|edge| counts[edge.to] += 1);
        counts
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let order = if self.order.is_empty() { self.blocks.keys().collect() } else { self.order.clone() };
        for label in order {
            let block = &self.blocks[label];
            writeln!(f, "L{}{:?}: x{:.2}", label.0, block.params, block.frequency)?;
            for inst in self.insts_of(label).iter().filter(|inst| inst.row != row::NOTHING) {
                write!(f, "    {}", self.row(inst).name)?;
                for (spec, reg) in self.row(inst).operands.iter().zip(inst.regs) {
                    let Address { anchor, base, index, scale, offset, .. } = inst.address;
                    match spec.role {
                        _ if reg.is_some() => write!(f, " {reg:?}")?,
                        Role::Number => write!(f, " {}", inst.number)?,
                        Role::Code => write!(f, " cc{}", self.codes[usize::from(inst.code)].encoding)?,
                        _ => write!(f, " [{anchor:?} {base:?} {index:?}*{scale} {offset}]")?,
                    }
                }
                for operand in self.extras.get(inst.extra as usize).into_iter().flat_map(|extra| &extra.operands) {
                    write!(f, " {:?}:{:?}", operand.role, operand.reg)?;
                }
                writeln!(f)?;
            }
            let targets: Vec<_> = block.successors.iter().map(|edge| edge.to.0).collect();
            writeln!(f, "    -> {targets:?} {:?}", block.args)?;
        }
        Ok(())
    }
}
