//! From an allocated body to bytes: its rows become a program of BPF instructions, which is tidied and laid out.

use object::{Endian, Endianness};

use super::assembler::Piece;
use super::frame::Frame;
use super::inline_asm::Template;
use super::insn::*;
use super::passes::placeholders::Question;
use super::program::{Block, Line, Link, Program, Registers, only};
use super::table::{code, row};
use super::usage::Usages;
use super::{Bpf, layout, tidy};
use crate::ir::{Attributes, Function, Module, Op, SymbolId};
use crate::machine::{self, Anchor, Body, Code, Field, Inst, Role, Step, Traits};
use crate::{Context, Error, Result};

struct Emitter<'a> {
    function: &'a Function,
    module: &'a Module,
    body: &'a Body,
    frame: &'a Frame,
    order: Endianness,
    program: Program,
    usages: Usages,
    /// Whether a barrier has left no line, so that nothing shows where a load must stay.
    has_hidden_barrier: bool,
}

pub(super) fn run(function: &Function, body: &Body, target: &Bpf, cx: &mut Context) -> Result<Code> {
    let order = target.order;
    let mut frame = Frame::new(function, cx)?;
    let mut emitter = Emitter {
        function,
        module: cx.module,
        body,
        frame: &frame,
        order,
        program: Program::default(),
        usages: Usages::default(),
        has_hidden_barrier: false,
    };
    for (label, data) in body.blocks.iter() {
        let mut block =
            Block { lines: Vec::new(), targets: data.successors.iter().map(|edge| edge.to.0 as usize).collect() };
        let insts = body.insts_of(label);
        for (at, inst) in insts.iter().enumerate() {
            emitter
                .add(inst, at + 1 == insts.len(), &mut block)
                .map_err(|error| error.at(function[inst.source].origin))?;
        }
        emitter.program.blocks.push(block);
    }
    let mut program = emitter.program;
    if emitter.has_hidden_barrier {
        program.lines_mut().for_each(|line| line.is_plain_load = false);
    }
    tidy::run(&mut program, cx.module, target.places(cx), cx.features);
    if program.is_cut_short.get() {
        cx.note_spent("shortening BPF code");
    }
    frame.place_spills(&mut program, function)?;
    if function.signature.results.is_empty() && !function.attributes.contains(Attributes::NAKED) {
        clear_result(&mut program);
    }
    let mut code = Code::new(function);
    (code.align_log2, code.frame.size) = (3, Some(frame.size()));
    code.frame.fixed_bytes = frame.size();
    if cx.options.frame_sizes {
        code.frame.contents = frame.contents(function);
    }
    layout::encode(&program, order, cx, &mut code)?;
    Ok(code)
}

/// The verifier refuses a function that leaves the address of a slot in `r0`, even if it has no result.
fn clear_result(program: &mut Program) {
    let may_be_slot = |line: &Line| {
        line.is_copy() || matches!(line.link, Link::Frame | Link::Spill(_)) || line.insn.code == LDX | MEM | DOUBLE
    };
    if program
        .lines_mut()
        .any(|line| line.writes() & only(0) != 0 && (may_be_slot(line) || line.insn.code == ALU64 | ADD | X))
    {
        for block in
            program.blocks.iter_mut().filter(|block| block.last().insn.code == EXIT && block.last().fixed_reads == 0)
        {
            block.lines.insert(block.body().len(), Line::new(Insn::new(ALU64 | MOV, 0, 0, 0, 0), block.last().origin));
        }
    }
}

impl Emitter<'_> {
    fn add(&mut self, inst: &Inst, is_last: bool, block: &mut Block) -> Result<()> {
        let (row, [first, second, ..]) = (self.body.row(inst), inst.regs.map(|reg| reg.number()));
        let mut line = Line::new(Insn::default(), self.function[inst.blamed].origin);
        let extra = self.body.extras.get(inst.extra as usize);
        let fixed =
            row.operands.iter().zip(inst.regs).filter(|(spec, _)| matches!(spec.place, machine::Place::Fixed(_)));
        let listed = extra.into_iter().flat_map(|extra| &extra.operands).map(|operand| (operand.role, operand.reg));
        line.fixed_writes = inst.clobbers(row, &self.body.extras).0 as Registers;
        for (role, reg) in fixed.map(|(spec, reg)| (spec.role, reg)).chain(listed) {
            *if role.is_result() { &mut line.fixed_writes } else { &mut line.fixed_reads } |= only(reg.number());
        }
        if matches!(inst.row, row::CALL | row::CALL_HELPER | row::CALL_REGISTER) {
            line.usage = self.usages.of_call(self.function, self.module, inst.source);
        }
        let offset = i64::from(inst.address.offset);
        let spill = Link::Spill(inst.address.offset as u32 / SLOT as u32);
        (line.insn, line.link) = match (inst.row, inst.address.anchor) {
            // A naked function ends where its text does.
            (row::BARRIER, _) if is_last => (Insn::default(), self.keep(Piece::default())),
            (machine::row::NOTHING | row::ENTRY | row::BARRIER, _) => {
                self.has_hidden_barrier |= inst.row == row::BARRIER;
                return Ok(());
            }
            (machine::row::JUMP, _) => (Line::goto(line.origin).insn, Link::None),
            (machine::row::COPY, _) => (Line::copy(first, second, line.origin).insn, Link::None),
            (machine::row::SPILL, _) => (Insn::new(STX | MEM | DOUBLE, FP, second, 0, 0), spill),
            (machine::row::RELOAD, _) => (Insn::new(LDX | MEM | DOUBLE, first, FP, 0, 0), spill),
            (row::CALL, Anchor::Symbol(callee)) => (Insn::new(CALL, 0, PSEUDO_CALL, 0, 0), Link::Symbol(callee)),
            (row::ADDRESS, Anchor::Symbol(symbol)) => (Insn::new(WIDE, first, 0, 0, offset), Link::Symbol(symbol)),
            (row::ADDRESS, Anchor::Slot(slot)) => {
                (Insn::new(ALU64 | MOV, first, 0, 0, self.frame.offset(slot) + offset), Link::Frame)
            }
            (row::ADDRESS, Anchor::Patched(symbol)) => {
                let question = self.question(symbol)?;
                (
                    Insn::new(if question.is_wide() { WIDE } else { ALU64 | MOV }, first, 0, 0, question.value),
                    Link::Patch(symbol),
                )
            }
            (row::ASSEMBLY, _) => {
                let template =
                    extra.and_then(|extra| Some((extra, extra.detail.as_ref()?.downcast_ref::<Template>()?)));
                let (extra, template) = template.ok_or_else(|| Error::internal("inline assembly has lost its text"))?;
                let piece = template.fill(extra, self.program.assembly.len() as u32)?;
                // An empty barrier has done its work by now, unless it is all that defines an output.
                if piece.size == 0 && piece.labels.is_empty() && !is_last && line.fixed_writes & !line.fixed_reads == 0
                {
                    self.has_hidden_barrier = true;
                    return Ok(());
                }
                (Insn::default(), self.keep(piece))
            }
            _ => {
                for step in row.steps {
                    let (insn, link) = self.encode(inst, step)?;
                    let mut line = Line { insn, link, ..line };
                    if matches!(insn.class(), LDX | ST | STX) {
                        line.usage = self.usages.of_access(self.function, self.module, inst.source);
                        line.is_plain_load =
                            matches!(self.function[inst.source].op, Op::Load(access) if access.is_simple());
                    }
                    block.lines.push(line);
                }
                if row.is(Traits::BRANCH) && inst.code == code::CLEAR {
                    block.targets.swap(0, 1);
                }
                return Ok(());
            }
        };
        block.lines.push(line);
        Ok(())
    }

    fn keep(&mut self, piece: Piece) -> Link {
        self.program.assembly.push(piece);
        Link::Assembly(self.program.assembly.len() as u32 - 1)
    }

    fn question(&self, placeholder: SymbolId) -> Result<Question<'_>> {
        Question::of(&self.module.symbols[placeholder])
            .ok_or_else(|| Error::invalid("a patched constant has no CO-RE relocation"))
    }

    fn encode(&self, inst: &Inst, step: &Step) -> Result<(Insn, Link)> {
        let (mut insn, mut link) = (Insn { code: step.code as u8, ..Insn::default() }, Link::None);
        let (mut registers, mut numbers) =
            (smallvec::SmallVec::<[u8; 2]>::new(), smallvec::SmallVec::<[i64; 2]>::new());
        for &field in step.fields {
            match field {
                Field::Register(reg) => registers.push(reg.number()),
                Field::Number(number) => numbers.push(number),
                Field::Operand(index, _) => match self.body.row(inst).operands[usize::from(index)].role {
                    Role::Number => numbers.push(inst.number),
                    Role::Code if inst.code == code::CLEAR => insn.code |= JSET,
                    Role::Code => insn.code |= self.body.codes[usize::from(inst.code)].encoding,
                    Role::Address => {
                        let (base, offset) = match inst.address.anchor {
                            Anchor::Slot(slot) => (FP, self.frame.offset(slot) + i64::from(inst.address.offset)),
                            Anchor::Patched(symbol) => {
                                link = Link::Patch(symbol);
                                (inst.address.base.number(), self.question(symbol)?.value)
                            }
                            _ => (inst.address.base.number(), inst.address.offset.into()),
                        };
                        match insn.class() {
                            ALU64 => numbers.push(offset),
                            _ if base > FP => return Err(Error::internal("an access has no base register")),
                            _ => (insn.offset, ()) = (offset as i16, registers.push(base)),
                        }
                    }
                    _ => registers.push(inst.regs[usize::from(index)].number()),
                },
            }
        }
        [insn.dst, insn.src] = [0, 1].map(|at| registers.get(at).copied().unwrap_or(0));
        insn.imm = numbers.first().map_or(0, |&imm| if insn.code == WIDE { imm } else { (imm as i32).into() });
        insn.offset = numbers.get(1).map_or(insn.offset, |&offset| offset as i16);
        if insn.code == ALU32 | END | X && self.order.is_big_endian() {
            insn.code = ALU32 | END;
        }
        Ok((insn, link))
    }
}
