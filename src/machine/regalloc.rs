//! The bridge to regalloc2.

use regalloc2::{
    Algorithm, Allocation, Block, Edit, InstOrEdit, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind,
    OperandPos, PReg, PRegSet, RegClass, RegallocOptions, VReg,
};

use super::{Address, Anchor, Arg, Body, Class, Inst, Label, Place, Reg, RegSet, Registers, Role, row};
use crate::{Context, Error, Result};

/// The body in regalloc2's terms.
#[derive(Default)]
struct View {
    blocks: Vec<BlockView>,
    operands: Vec<Operand>,
    /// For each instruction: where its operands end, its clobbers, and how many successors it has if it ends a block.
    insts: Vec<(u32, RegSet, Option<u32>)>,
    virtuals: usize,
    /// The 8-byte units of a float spill slot.
    float_units: usize,
}

#[derive(Default)]
struct BlockView {
    start: usize,
    end: usize,
    successors: smallvec::SmallVec<[Block; 2]>,
    predecessors: smallvec::SmallVec<[Block; 2]>,
    params: smallvec::SmallVec<[VReg; 4]>,
    args: smallvec::SmallVec<[VReg; 4]>,
}

fn class(class: Class) -> RegClass {
    if class == Class::Int { RegClass::Int } else { RegClass::Float }
}

fn preg(reg: Reg) -> PReg {
    PReg::new(reg.number().into(), class(reg.class()))
}

fn physical(reg: PReg) -> Reg {
    Reg::physical(if reg.class() == RegClass::Int { Class::Int } else { Class::Float }, reg.hw_enc() as u8)
}

fn pregs(set: RegSet) -> PRegSet {
    set.iter().map(preg).collect()
}

impl View {
    fn fill(&mut self, body: &mut Body) {
        let virtuals = &body.virtuals;
        let vreg = |reg: &Reg| VReg::new(reg.index(), class(virtuals[reg.index()].class));
        self.virtuals = virtuals.len();
        let floats = virtuals.iter().filter(|reg| reg.class == Class::Float);
        self.float_units = floats.map(|reg| usize::from(reg.bytes).div_ceil(8)).max().unwrap_or(1);
        self.blocks.clear();
        self.blocks.extend(body.blocks.items.iter().map(|block| BlockView {
            start: block.start as usize,
            end: block.end as usize,
            successors: block.successors.iter().map(|edge| Block(edge.to.0)).collect(),
            predecessors: Default::default(),
            params: block.params.iter().map(vreg).collect(),
            args: block.args.iter().map(vreg).collect(),
        }));
        self.operands.clear();
        self.insts.clear();
        for inst in &mut body.insts {
            let row = &body.rows[usize::from(inst.row)];
            let mut clobbers = inst.clobbers(row, &body.extras);
            inst.visit_regs(row, &mut body.extras, |reg, role, place| {
                let constraint = match place {
                    Place::Free => OperandConstraint::Reg,
                    Place::Fixed(fixed) => OperandConstraint::FixedReg(preg(fixed)),
                    Place::Tied(input) => OperandConstraint::Reuse(input.into()),
                };
                if let (Place::Fixed(fixed), true) = (place, role != Role::Use) {
                    clobbers.remove(fixed);
                }
                let kind = if role.is_result() { OperandKind::Def } else { OperandKind::Use };
                let position =
                    if matches!(role, Role::Def | Role::Late) { OperandPos::Late } else { OperandPos::Early };
                self.operands.push(match reg.is_virtual() {
                    true => Operand::new(vreg(reg), constraint, kind, position),
                    false => Operand::fixed_nonallocatable(preg(*reg)),
                });
            });
            self.insts.push((self.operands.len() as u32, clobbers, None));
        }
        for (label, block) in body.blocks.iter() {
            self.insts[block.end as usize - 1].2 = Some(block.successors.len() as u32);
            block.successors.iter().for_each(|edge| self.blocks[edge.to.0 as usize].predecessors.push(Block(label.0)));
        }
    }
}

impl regalloc2::Function for View {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block(Body::ENTRY.0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let block = &self.blocks[block.index()];
        InstRange::new(regalloc2::Inst::new(block.start), regalloc2::Inst::new(block.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].2 == Some(0)
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].2.is_some_and(|successors| successors > 0)
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        let start = inst.index().checked_sub(1).map_or(0, |previous| self.insts[previous].0);
        &self.operands[start as usize..self.insts[inst.index()].0 as usize]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        pregs(self.insts[inst.index()].1)
    }

    fn num_vregs(&self) -> usize {
        self.virtuals
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { self.float_units }
    }
}

#[derive(Default)]
struct Scratch {
    view: View,
    insts: Vec<Inst>,
}

pub(super) fn run(body: &mut Body, registers: &Registers, fast: bool, cx: &mut Context) -> Result<()> {
    let by_class =
        |set: RegSet| [pregs(RegSet(set.0 & 0xffff_ffff)), pregs(RegSet(set.0 & !0xffff_ffff)), PRegSet::empty()];
    let env = MachineEnv {
        preferred_regs_by_class: by_class(registers.usable.without(registers.saved)),
        non_preferred_regs_by_class: by_class(registers.usable.within(registers.saved)),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let algorithm = if fast { Algorithm::Fastalloc } else { Algorithm::Ion };
    let options = RegallocOptions { verbose_log: false, validate_ssa: cx.options.verify, algorithm };
    cx.with_scratch(|_, Scratch { view, insts }| {
        view.fill(body);
        let output = regalloc2::run(view, &env, &options)
            .map_err(|error| Error::internal(format!("register allocation failed: {error}\n{body}")))?;
        let spill = |place: Allocation| {
            Arg::Address(Address::at(Anchor::Spills, place.as_stack().map_or(0, |slot| slot.index() as i32 * 8)))
        };
        insts.clear();
        for label in body.blocks.keys() {
            let start = insts.len() as u32;
            let mut source = body.insts[body.blocks[label].start as usize].source;
            for item in output.block_insts_and_edits(view, Block(label.0)) {
                insts.push(match item {
                    InstOrEdit::Inst(at) => {
                        let mut inst = body.insts[at.index()];
                        let mut places = output.inst_allocs(at).iter();
                        inst.visit_regs(body.row(&inst), &mut body.extras, |reg, _, _| {
                            *reg = places.next().and_then(|place| place.as_reg()).map_or(*reg, physical);
                        });
                        source = inst.source;
                        inst
                    }
                    InstOrEdit::Edit(&Edit::Move { from, to }) => {
                        let (row, reg, args) = match (to.as_reg().map(physical), from.as_reg().map(physical)) {
                            (Some(to), Some(from)) => (row::COPY, to, [Arg::Reg(to), Arg::Reg(from)]),
                            (Some(to), None) => (row::RELOAD, to, [Arg::Reg(to), spill(from)]),
                            (None, Some(from)) => (row::SPILL, from, [spill(to), Arg::Reg(from)]),
                            (None, None) => {
                                return Err(Error::internal("the allocator asked for a move between slots"));
                            }
                        };
                        let units = if reg.class() == Class::Int { 1 } else { view.float_units };
                        Inst { number: 8 * units as i64, ..Inst::with(row, &args, source) }
                    }
                });
            }
            let _: Label = label;
            (body.blocks[label].start, body.blocks[label].end) = (start, insts.len() as u32);
        }
        std::mem::swap(&mut body.insts, insts);
        body.spill_bytes = output.num_spillslots as u32 * 8;
        Ok(())
    })
}
