//! From a body in its final order to bytes. Jumps and inline assembly wait until every block has its offset.

use std::mem::take;

use object::{Endian, Endianness, elf};
use smallvec::SmallVec;

use super::assembler::{Labels, Output, Piece};
use super::features::V4;
use super::frame::Frame;
use super::inline_asm::label_name;
use super::insn::*;
use super::layout::jump_along;
use super::passes::placeholders::Question;
use super::table::row;
use crate::ir::{Arena, Function, Origin, SymbolId, Value};
use crate::machine::{Anchor, Body, Code, Field, Inst, Label, Referent, Relocation, Role, Step, row as shared};
use crate::{Context, Error, Result};

/// What is still to be filled in.
#[derive(Clone, Copy)]
enum Fixup<'a> {
    None,
    /// A call of the symbol, or a wide load of its address plus `imm`.
    Symbol(SymbolId),
    /// The loader rewrites the instruction, as the placeholder says.
    Patch(SymbolId),
    Jump(Label),
    /// A jump that needs more than 16 bits.
    LongJump(Label),
    /// Inline assembly stands here in place of an instruction.
    Assembly(&'a Piece),
}

struct Emitter<'a> {
    function: &'a Function,
    body: &'a Body,
    cx: &'a Context<'a>,
    frame: Frame,
    order: Endianness,
    insns: Vec<(Insn, Fixup<'a>, Value)>,
    /// The place of each block among `insns`.
    starts: Arena<Label, usize>,
}

pub(super) fn run(function: &Function, body: &Body, order: Endianness, cx: &Context) -> Result<Code> {
    let frame = Frame::of(body);
    frame.check(function, cx)?;
    let mut code = Code::new(function);
    code.align_log2 = 3;
    code.frame.size = Some(frame.size());
    code.frame.fixed_bytes = frame.size();
    if cx.options.frame_sizes {
        code.frame.contents = frame.contents(function, cx);
    }
    let starts = Arena::filled(body.blocks.len(), 0);
    let mut emitter = Emitter { function, body, cx, frame, order, insns: Vec::new(), starts };
    emitter.blocks()?;
    let offsets = emitter.measure()?;
    emitter.write(&offsets, &mut code)?;
    Ok(code)
}

impl<'a> Emitter<'a> {
    fn put(&mut self, inst: &Inst, insn: Insn, fixup: Fixup<'a>) {
        self.insns.push((insn, fixup, inst.blamed));
    }

    fn blocks(&mut self) -> Result<()> {
        let body = self.body;
        // A lone `exit` is as short as a jump to it. But the verifier refuses an instruction that nothing reaches, so
        // it is copied only if the block before it leads there too.
        let mut is_copied = Arena::filled(body.blocks.len(), false);
        for pair in body.order.windows(2) {
            is_copied[pair[1]] = body.work_of(pair[1]).all(|(_, inst)| inst.row == row::EXIT)
                && body.terminator(pair[1]).row == row::EXIT
                && body.blocks[pair[0]].successors.iter().any(|edge| edge.to == pair[1]);
        }
        for (position, &label) in body.order.iter().enumerate() {
            self.starts[label] = self.insns.len();
            let next = body.order.get(position + 1).copied();
            let successors = &body.blocks[label].successors;
            let is_branch = body.ends_in_branch(label);
            for (_, inst) in body.work_of(label).filter(|&(at, _)| !is_branch || at != body.blocks[label].last()) {
                self.inst(inst).map_err(|error| error.at(self.function[inst.source].origin))?;
            }
            let mut onward = successors.first().map(|edge| edge.to);
            if is_branch {
                let jumps = (0..2).filter_map(|edge| Some((edge, jump_along(body, label, edge, self.cx.features)?)));
                let costs_goto = |to: Label| (Some(to) != next, !is_copied[to]);
                let best = jumps.min_by_key(|&(edge, _)| costs_goto(successors[1 - edge].to));
                let (edge, jump) = best.ok_or_else(|| Error::internal("a branch can take neither of its edges"))?;
                let (insn, _) = self.encode(&jump, &body.row(&jump).steps[0])?;
                self.put(&jump, insn, Fixup::Jump(successors[edge].to));
                onward = Some(successors[1 - edge].to);
            }
            match onward {
                Some(to) if onward != next && is_copied[to] => self.inst(body.terminator(to))?,
                Some(to) if onward != next => {
                    self.put(body.terminator(label), Insn::new(GOTO, 0, 0, 0, 0), Fixup::Jump(to))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        let [first, second, ..] = inst.regs.map(|reg| reg.number());
        let offset = inst.address.offset;
        let (insn, fixup) = match (inst.row, inst.address.anchor) {
            (row::ENTRY | row::BARRIER, _) => return Ok(()),
            (shared::COPY, _) => (Insn::new(ALU64 | MOV | X, first, second, 0, 0), Fixup::None),
            (shared::SPILL, _) => (Insn::new(STX | MEM | DOUBLE, FP, second, self.frame.spill(offset), 0), Fixup::None),
            (shared::RELOAD, _) => (Insn::new(LDX | MEM | DOUBLE, first, FP, self.frame.spill(offset), 0), Fixup::None),
            (row::CALL, Anchor::Symbol(callee)) => (Insn::new(CALL, 0, PSEUDO_CALL, 0, 0), Fixup::Symbol(callee)),
            (row::ADDRESS, Anchor::Symbol(symbol)) => {
                (Insn::new(WIDE, first, 0, 0, offset.into()), Fixup::Symbol(symbol))
            }
            (row::ADDRESS, Anchor::Patched(symbol)) => {
                (Insn::new(WIDE, first, 0, 0, self.local_value(symbol)?), Fixup::Patch(symbol))
            }
            (row::ADDRESS, Anchor::Slot(_)) => {
                self.put(inst, Insn::new(ALU64 | MOV | X, first, FP, 0, 0), Fixup::None);
                (Insn::new(ALU64 | ADD, first, 0, 0, offset.into()), Fixup::None)
            }
            (row::ASSEMBLY, _) => {
                let piece =
                    self.body.extras[inst.extra as usize].detail.as_ref().and_then(|detail| detail.downcast_ref());
                (
                    Insn::default(),
                    Fixup::Assembly(piece.ok_or_else(|| Error::internal("inline assembly has lost its text"))?),
                )
            }
            _ => {
                let row = self.body.row(inst);
                let missing = || Error::internal(format!("nothing emits `{}`", row.name));
                let (last, earlier) = row.steps.split_last().ok_or_else(missing)?;
                for step in earlier {
                    let (insn, fixup) = self.encode(inst, step)?;
                    self.put(inst, insn, fixup);
                }
                self.encode(inst, last)?
            }
        };
        self.put(inst, insn, fixup);
        Ok(())
    }

    /// What a placeholder stands for until the loader patches it.
    fn local_value(&self, placeholder: SymbolId) -> Result<i64> {
        let question = Question::of(&self.cx.module.symbols[placeholder]);
        Ok(question.ok_or_else(|| Error::invalid("a patched constant has no CO-RE relocation"))?.value)
    }

    /// Registers fill `dst` and then `src`, and numbers `imm` and then `offset`.
    fn encode(&self, inst: &Inst, step: &Step) -> Result<(Insn, Fixup<'a>)> {
        let mut insn = Insn { code: step.code as u8, ..Insn::default() };
        let mut fixup = Fixup::None;
        let mut registers = SmallVec::<[u8; 2]>::new();
        let mut numbers = SmallVec::<[i64; 2]>::new();
        for &field in step.fields {
            match field {
                Field::Register(reg) => registers.push(reg.number()),
                Field::Number(number) => numbers.push(number),
                Field::Operand(index, _) => match self.body.row(inst).operands[usize::from(index)].role {
                    Role::Number => numbers.push(inst.number),
                    Role::Code => insn.code |= self.body.codes[usize::from(inst.code)].encoding,
                    Role::Address => {
                        let (base, offset) = match inst.address.anchor {
                            Anchor::Slot(_) => (FP, inst.address.offset.into()),
                            Anchor::Patched(symbol) => {
                                fixup = Fixup::Patch(symbol);
                                (inst.address.base.number(), self.local_value(symbol)?)
                            }
                            _ => (inst.address.base.number(), inst.address.offset.into()),
                        };
                        match insn.class() {
                            ALU64 => numbers.push(offset),
                            _ if base > FP => return Err(Error::internal("an access has no base register")),
                            _ => {
                                insn.offset = offset as i16;
                                registers.push(base);
                            }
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
        Ok((insn, fixup))
    }

    /// The offset in slots of each instruction and of the end. With `all_long`, as if no jump could be short.
    fn offsets(&self, all_long: bool) -> Vec<i64> {
        let mut offsets = vec![0];
        for (at, &(insn, fixup, _)) in self.insns.iter().enumerate() {
            let slots = match fixup {
                Fixup::Assembly(piece) => piece.size / SLOT,
                Fixup::LongJump(_) if insn.code != GOTO => 3,
                Fixup::Jump(_) if insn.code != GOTO && all_long => 3,
                _ => insn.slots(),
            };
            offsets.push(offsets[at] + slots as i64);
        }
        offsets
    }

    /// The offsets, once every jump has the form that reaches.
    fn measure(&mut self) -> Result<Vec<i64>> {
        let is_far =
            |offsets: &[i64], at: usize, to: Label| i16::try_from(offsets[self.starts[to]] - offsets[at + 1]).is_err();
        let short = self.offsets(false);
        let mut insns = self.insns.iter().enumerate();
        let far = insns.find(|&(at, insn)| matches!(insn.1, Fixup::Jump(to) if is_far(&short, at, to)));
        let Some((_, &(.., source))) = far else { return Ok(short) };
        if !self.cx.features.has(V4) {
            let message = "a jump is longer than 32767 instructions, which needs BPF level v4; or split the function";
            return Err(Error::limit(message).at(self.function[source].origin));
        }
        // A jump that reaches when all the others are long always does, so one round settles them.
        let worst = self.offsets(true);
        for (at, (_, fixup, _)) in self.insns.iter_mut().enumerate() {
            if let Fixup::Jump(to) = *fixup
                && is_far(&worst, at, to)
            {
                *fixup = Fixup::LongJump(to);
            }
        }
        Ok(self.offsets(false))
    }

    /// The labels that inline assembly defines or jumps to.
    fn labels(&self, offsets: &[i64]) -> Result<Labels> {
        let mut labels = Labels::default();
        for (&(_, fixup, source), &offset) in self.insns.iter().zip(offsets) {
            let Fixup::Assembly(piece) = fixup else { continue };
            let origin = self.function[source].origin;
            for (name, distance) in &piece.labels {
                labels.define(name, offset as usize * SLOT + distance).map_err(|error| error.at(origin))?;
            }
        }
        for &label in self.body.order.iter().filter(|&&label| self.body.terminator(label).row == row::ASSEMBLY) {
            for (index, edge) in self.body.blocks[label].successors.iter().skip(1).enumerate() {
                let name = label_name(self.body.terminator(label).extra, index);
                labels.define(&name, offsets[self.starts[edge.to]] as usize * SLOT)?;
            }
        }
        Ok(labels)
    }

    fn write(&self, offsets: &[i64], code: &mut Code) -> Result<()> {
        let order = self.order;
        let is_watched = self.cx.options.snapshots.is_some();
        let labels = self.labels(offsets)?;
        for (at, &(mut insn, fixup, source)) in self.insns.iter().enumerate() {
            let origin = self.function[source].origin;
            code.sources.resize(offsets[at + 1] as usize, source);
            let offset = code.bytes.len() as u32;
            debug_assert_eq!(i64::from(offset), offsets[at] * SLOT as i64);
            let is_new =
                |last: &(u32, Origin)| if is_watched { last.1 != origin } else { last.1.debug != origin.debug };
            if (is_watched || origin.debug.present().is_some()) && code.origins.last().is_none_or(is_new) {
                code.origins.push((offset, origin));
            }
            let distance = |to: Label| offsets[self.starts[to]] - offsets[at + 1];
            match fixup {
                Fixup::None => {}
                Fixup::Assembly(piece) => {
                    let start = Referent::Symbol(code.symbol);
                    let mut output =
                        Output { order, bytes: &mut code.bytes, relocations: &mut code.relocations, start };
                    piece.encode(&labels, &mut output).map_err(|error| error.at(origin))?;
                    continue;
                }
                Fixup::Symbol(symbol) => {
                    let kind = if insn.code == WIDE { elf::R_BPF_64_64 } else { elf::R_BPF_64_32 }.0;
                    code.relocations.push(Relocation {
                        offset,
                        kind,
                        to: Referent::Symbol(symbol),
                        addend: take(&mut insn.imm),
                    });
                }
                Fixup::Patch(placeholder) => code.patches.push((offset, placeholder)),
                Fixup::Jump(to) => insn.offset = distance(to) as i16,
                Fixup::LongJump(to) => {
                    // Not every branch has an opposite, so it hops over a `goto` that leads past the long jump.
                    if insn.code != GOTO {
                        Insn { offset: 1, ..insn }.encode(order, &mut code.bytes);
                        Insn::new(GOTO, 0, 0, 1, 0).encode(order, &mut code.bytes);
                    }
                    insn = Insn::new(GOTOL, 0, 0, 0, distance(to));
                }
            }
            insn.encode(order, &mut code.bytes);
        }
        code.origins.retain(|&(offset, _)| (offset as usize) < code.bytes.len());
        Ok(())
    }
}
