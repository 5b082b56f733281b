//! Inline assembly: its operands at selection, and its text once they have their registers.
//!
//! The allocator places the operands of simple assembly. If any has a register or a class of its own, is written early,
//! or must avoid a clobber, then all are given registers here, where the rules of constraints are known. Values cross to
//! the x87's stack, and between classes of registers, through the frame.

mod constraint;
mod lower;
mod registers;
mod template;

pub(super) use lower::lower;

use super::assembler::{self, Syntax};
use super::emit::Emitter;
use super::table::reg;
use crate::asm::Piece;
use crate::ir::{SymbolId, Type};
use crate::machine::{Address, Filling, Inline, Inst, Reg};
use crate::{Error, Result};
use template::Printer;

/// The most that padding within a function can align to.
const MAX_ALIGN_LOG2: u8 = 7;

/// What the template's `$N` stands for. A register is the number of one of the instruction's extra operands.
#[derive(Clone, Copy, Debug)]
enum Operand {
    Register(usize, Type),
    StackPointer(Type),
    X87(u8),
    Number(i64),
    Symbol(SymbolId, i64),
    Memory { address: Address, base: Option<usize>, index: Option<usize> },
    Exit(usize),
}

/// What selection leaves for the emitter.
#[derive(Debug, Default)]
struct Plan {
    template: String,
    intel_syntax: bool,
    operands: Vec<Operand>,
    /// The values that go on the x87's stack, and those that come off it, each from the top down.
    pushed: Vec<(Address, Type)>,
    popped: Vec<(Address, Type)>,
    /// How many inputs are still on that stack afterwards.
    discarded: usize,
    /// Each condition that is an output, and its register.
    flags: Vec<(String, usize)>,
    /// For assembly that jumps but ends no block: how many labels it has, and the register that tells which it took.
    numbered_exits: Option<(usize, usize)>,
}

impl Operand {
    fn in_frame(address: Address) -> Operand {
        Operand::Memory { address, base: None, index: None }
    }
}

impl Plan {
    /// The template, between the code that moves x87 values and reads flags.
    fn text(&self, printer: &Printer) -> Result<String> {
        let x87 = |mnemonic: &str, &(address, ty): &(Address, Type)| {
            let suffix = match ty {
                Type::F32 => 's',
                Type::F64 => 'l',
                _ => 't',
            };
            Ok::<_, Error>(format!(
                "{mnemonic}{suffix} {}\n",
                printer.operand(Operand::in_frame(address), None, Syntax::Att)?
            ))
        };
        let mut text = self.pushed.iter().rev().map(|value| x87("fld", value)).collect::<Result<String>>()?;
        let syntax = if self.intel_syntax { Syntax::Intel } else { Syntax::Att };
        if syntax == Syntax::Intel {
            text += ".intel_syntax\n";
        }
        text += &printer.expand(&self.template, &self.operands, syntax)?;
        text += "\n.att_syntax\n";
        if let Some((count, register)) = self.numbered_exits {
            let register = printer.operand(Operand::Register(register, Type::I32), None, Syntax::Att)?;
            let end = printer.exit_name(count);
            text += &format!("movl $0, {register}\n");
            for exit in 0..count {
                text += &format!("jmp {end}\n{}: movl ${}, {register}\n", printer.exit_name(exit), exit + 1);
            }
            text += &format!("{end}:\n");
        }
        for (condition, register) in &self.flags {
            let [byte, whole] =
                [Type::I8, Type::I32].map(|ty| printer.operand(Operand::Register(*register, ty), None, Syntax::Att));
            text += &format!("set{condition} {byte}\nmovzbl {byte}, {}\n", whole?, byte = byte?);
        }
        text += &self.popped.iter().map(|value| x87("fstp", value)).collect::<Result<String>>()?;
        Ok(text + &"fstp %st(0)\n".repeat(self.discarded))
    }
}

pub(super) fn emit(emitter: &mut Emitter, inst: &Inst) -> Result<()> {
    let body = emitter.body;
    let extra = &body.extras[inst.extra as usize];
    let plan = extra.detail.as_deref().and_then(|detail| detail.downcast_ref::<Plan>());
    let plan = plan.ok_or_else(|| Error::internal("inline assembly has lost its operands"))?;
    if extra.clobbers.contains(reg::RBP) && !body.usable.contains(reg::RBP) {
        return Err(Error::unsupported("inline assembly cannot clobber `rbp` in a function that has a frame pointer"));
    }
    let jumps = emitter.function[inst.source].op.is_terminator();
    let has_outcome = !plan.flags.is_empty() || plan.numbered_exits.is_some();
    if !plan.template.trim().is_empty() || has_outcome || plan.pushed.len() + plan.popped.len() != 0 {
        let registers: Vec<Reg> = extra.operands.iter().map(|operand| operand.reg).collect();
        let unique = format!("{}_{}", emitter.function.symbol.0, emitter.code.fragments.len());
        let printer =
            Printer { module: emitter.cx.module, frame: emitter.frame, registers: &registers, unique: &unique };
        let mut fragment = assembler::assemble(&plan.text(&printer)?, Syntax::Att)?;
        let successors = if jumps { &body.blocks[emitter.block].successors[1..] } else { &[] };
        let exits =
            fragment.take_exits(successors.iter().enumerate().map(|(at, edge)| (printer.exit_name(at), edge.to.0)));
        emitter.before_effect();
        align(emitter, fragment.pieces[Piece::FIRST].align_log2)?;
        let offset = emitter.offset();
        emitter.bytes(&fragment.pieces[Piece::FIRST].bytes);
        emitter.code.fragments.push(Inline { offset, fragment, exits });
        emitter.after_load();
    }
    if jumps {
        emitter.continue_at(0);
    }
    Ok(())
}

/// The assembler has counted from the fragment's start, so that start gets the greatest alignment within it.
fn align(emitter: &mut Emitter, log2: u8) -> Result<()> {
    if log2 > MAX_ALIGN_LOG2 {
        return Err(Error::limit(format!("inline assembly can align code to at most {} bytes", 1 << MAX_ALIGN_LOG2)));
    }
    if log2 != 0 {
        emitter.code.align_log2 = emitter.code.align_log2.max(log2);
        emitter.gap((1 << log2) - 1, Filling::Padding { align: 1 << log2 });
    }
    Ok(())
}
