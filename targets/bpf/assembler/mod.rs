//! The C-like syntax as a dialect of the shared assembler, and its printer.
//!
//! Inline assembly may name any label of its function, even in another piece of assembly. No instruction's size depends
//! on a label, so a piece is assembled once to measure it, and again when the layout has placed the labels that it lacks.

mod parse;
mod print;
mod syntax;

use object::{Endianness, elf};

use super::format::{R_BPF_64_ABS32, R_BPF_64_ABS64};
use super::insn::{CALL, GOTO, GOTOL, Insn, PSEUDO_CALL, SLOT, WIDE};
use crate::asm::{self, Anchor, Assembler, Cursor, Dialect, Fault, Fragment, Label, Meaning, Outcome, Value, fit};
use crate::ir::SymbolId;
use crate::ir::hash::Map;
use crate::machine::{Referent, Relocation};
use crate::{Error, Result};
use parse::Parser;
pub(super) use parse::register_number;
pub(super) use print::text;

pub(super) struct Syntax<'a> {
    order: Endianness,
    surroundings: Surroundings<'a>,
}

/// The code round a text.
#[derive(Clone, Copy)]
enum Surroundings<'a> {
    /// The text is the module's own.
    None,
    /// A function that is not laid out yet. Any name may be one of its labels, and is taken to be close by.
    Unknown,
    /// A function's labels, and the offset of the text.
    Known(&'a Labels, i64),
}

impl Dialect for Syntax<'_> {
    const COMMENT: &'static str = "#";
    const WORD_BYTES: usize = 4;
    const ASSIGNS_WITH_EQUALS: bool = false;

    fn byte_order(&self) -> Endianness {
        self.order
    }

    fn fill_with_nops(&self, gap: &mut [u8]) {
        if gap.len().is_multiple_of(SLOT) {
            // `goto +0` is zero but for its opcode.
            gap.iter_mut().step_by(SLOT).for_each(|opcode| *opcode = GOTO);
        }
    }

    fn instruction(assembler: &mut Assembler<Self>, cursor: Cursor) -> Outcome {
        let (mut insn, target) = Parser { assembler, cursor }.statement()?;
        // The instruction takes its room even if its target is wrong, so that the labels after it settle.
        let outcome = target.map_or(Ok(()), |target| assembler.aim(&mut insn, &target));
        let mut bytes = Vec::new();
        insn.encode(assembler.dialect.order, &mut bytes);
        assembler.emit(&bytes).and(outcome)
    }

    fn relocate_datum(assembler: &mut Assembler<Self>, value: &Value, size: usize) -> Outcome {
        match size {
            4 => assembler.relocate(R_BPF_64_ABS32, value),
            8 => assembler.relocate(R_BPF_64_ABS64, value),
            _ => Err("an address takes four or eight bytes".into()),
        }
    }

    fn outside_label(&self, name: &[u8], here: u64) -> Option<i64> {
        match self.surroundings {
            Surroundings::None => None,
            Surroundings::Unknown => operand_index(name).is_none().then_some(here as i64),
            Surroundings::Known(labels, start) => Some(labels.find(name, start + here as i64)? - start),
        }
    }
}

impl Assembler<Syntax<'_>> {
    /// Makes a jump, a call or a wide load refer to its target.
    fn aim(&mut self, insn: &mut Insn, target: &Value) -> Outcome {
        let slots = match (insn.code, target.as_number()) {
            (WIDE, None) => return self.relocate(elf::R_BPF_64_64.0, target),
            // A number is the immediate itself: a helper, or a count of slots.
            (_, Some(number)) => number,
            (_, None) => {
                if insn.code == CALL {
                    insn.src = PSEUDO_CALL;
                }
                let to = address(target)?;
                match (self.distance(self.here(), to), to) {
                    // The machine counts from the next instruction.
                    (Some(distance), _) => distance.wrapping_add(target.constant) / SLOT as i64 - 1,
                    _ if insn.code == CALL => return self.relocate(elf::R_BPF_64_32.0, target),
                    (_, Anchor::Label(label)) if !self.fragment.labels[label].name.is_empty() => {
                        let name = self.fragment.labels[label].name.escape_ascii();
                        return Err(format!("`{name}` is no label of this code").into());
                    }
                    _ => return Err("the target is no label of this code".into()),
                }
            }
        };
        match insn.code {
            WIDE => insn.imm = slots,
            CALL | GOTOL => insn.imm = fit(slots, 32)?,
            _ => insn.offset = i16::try_from(slots).map_err(|_| Fault::limit("the jump is too long"))?,
        }
        Ok(())
    }

    fn relocate(&mut self, kind: u32, value: &Value) -> Outcome {
        let to = address(value)?;
        match (self.position(to), self.position(self.here())) {
            // A label of inline assembly is no symbol, so it is counted from the start of its code.
            (Some((piece, offset)), Some((current, _))) if piece == current => {
                self.refer(kind, Anchor::At(piece, 0), value.constant.wrapping_add(offset as i64));
            }
            _ => self.refer(kind, to, value.constant),
        }
        Ok(())
    }
}

/// What a value is an offset from. BPF has no relocation for a difference.
fn address(value: &Value) -> Outcome<Anchor> {
    match (value.plus, value.minus) {
        (Some(to), None) => Ok(to),
        _ => Err("the expression is no address".into()),
    }
}

/// Module-level assembly.
pub(super) fn assemble(text: &str, order: Endianness) -> Result<Fragment> {
    let mut fragment = Assembler::new(Syntax { order, surroundings: Surroundings::None }).assemble(text)?;
    for piece in fragment.pieces.items.iter_mut().filter(|piece| piece.shape.has(elf::SHF_EXECINSTR)) {
        piece.align_log2 = piece.align_log2.max(SLOT.ilog2() as u8);
        if !piece.bytes.len().is_multiple_of(SLOT) {
            let section = piece.section.escape_ascii();
            return Err(Error::invalid(format!("section `{section}` must be filled with whole instructions")));
        }
    }
    Ok(fragment)
}

const OPERAND: &str = ".Loperand";

/// How text names a symbol that is an operand, whose own name may not be fit for it.
pub(super) fn operand_name(index: usize) -> String {
    format!("{OPERAND}{index}")
}

fn operand_index(name: &[u8]) -> Option<usize> {
    str::from_utf8(name.strip_prefix(OPERAND.as_bytes())?).ok()?.parse().ok()
}

/// Where each label of a function is. Only numeric ones may repeat.
#[derive(Default)]
pub(super) struct Labels(Map<String, Vec<i64>>);

impl Labels {
    /// Labels are defined in the order of their offsets.
    pub fn define(&mut self, name: &str, offset: usize) -> Result<()> {
        let offsets = self.0.entry(name.to_owned()).or_default();
        if !offsets.is_empty() && !name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::invalid(format!("in assembly: `{name}` is already defined")));
        }
        offsets.push(offset as i64);
        Ok(())
    }

    fn find(&self, name: &[u8], here: i64) -> Option<i64> {
        let name = str::from_utf8(name).ok()?;
        if !name.starts_with(|first: char| first.is_ascii_digit()) {
            return self.0.get(name).map(|offsets| offsets[0]);
        }
        let offsets = self.0.get(name.strip_suffix(['b', 'f'])?)?;
        let next = offsets.partition_point(|&offset| offset <= here);
        offsets.get(if name.ends_with('f') { next } else { next.checked_sub(1)? }).copied()
    }
}

/// A piece of inline assembly that has been measured.
#[derive(Clone, Debug, Default)]
pub(super) struct Piece {
    text: String,
    /// Each with its distance from the start.
    pub labels: Vec<(String, usize)>,
    /// In bytes.
    pub size: usize,
    /// What the names that `operand_name` gives stand for.
    symbols: Vec<SymbolId>,
    /// The code, if it needs no label from outside.
    finished: Option<Fragment>,
}

impl Piece {
    pub fn new(text: String, symbols: Vec<SymbolId>, order: Endianness) -> Result<Piece> {
        let (fragment, labels) = assemble_inline(&text, order, Surroundings::Unknown)?;
        let size = fragment.pieces[asm::Piece::FIRST].bytes.len();
        let is_known = |label: &Label| label.meaning != Meaning::Undefined || operand_index(&label.name).is_some();
        let finished = fragment.labels.items.iter().all(is_known).then_some(fragment);
        // An empty piece is dropped, so nothing would find out later that it should not have been empty.
        if size == 0 && finished.is_none() {
            return Err(unmeasurable());
        }
        Ok(Piece { text, labels, size, symbols, finished })
    }

    /// Appends the bytes and their relocations.
    pub fn encode(&self, labels: &Labels, output: &mut Output) -> Result<()> {
        let start = output.bytes.len();
        let again;
        let fragment = match &self.finished {
            Some(fragment) => fragment,
            None => {
                let own_labels;
                (again, own_labels) =
                    assemble_inline(&self.text, output.order, Surroundings::Known(labels, start as i64))?;
                if again.pieces[asm::Piece::FIRST].bytes.len() != self.size || own_labels != self.labels {
                    return Err(unmeasurable());
                }
                &again
            }
        };
        let code = &fragment.pieces[asm::Piece::FIRST];
        output.bytes.extend(&code.bytes);
        for reference in &code.references {
            let (to, base) = match reference.to {
                Anchor::At(..) => (output.start.clone(), start as i64),
                Anchor::Label(label) => (self.referent(&fragment.labels[label].name), 0),
            };
            let offset = (start as u64 + reference.offset) as u32;
            let addend = reference.addend.wrapping_add(base);
            output.relocations.push(Relocation { offset, kind: reference.kind, to, addend });
        }
        Ok(())
    }

    fn referent(&self, name: &[u8]) -> Referent {
        match operand_index(name).and_then(|index| self.symbols.get(index)) {
            Some(&symbol) => Referent::Symbol(symbol),
            None => Referent::Named(String::from_utf8_lossy(name).into()),
        }
    }
}

fn unmeasurable() -> Error {
    Error::invalid("the size of inline assembly depends on a label outside it")
}

/// Gives the text's labels too. Only its bytes and relocations reach the object, so it must ask for nothing else.
fn assemble_inline(
    text: &str,
    order: Endianness,
    surroundings: Surroundings,
) -> Result<(Fragment, Vec<(String, usize)>)> {
    let mut assembler = Assembler::new(Syntax { order, surroundings });
    let fragment = assembler.assemble(text)?;
    let code = &fragment.pieces[asm::Piece::FIRST];
    if fragment.pieces.len() > 1 || fragment.labels.items.iter().any(Label::is_described) || 1 << code.align_log2 > SLOT
    {
        return Err(Error::unsupported("sections, symbols and alignment are not supported in BPF's inline assembly"));
    }
    if !code.bytes.len().is_multiple_of(SLOT) {
        return Err(Error::invalid("inline assembly must fill whole instructions"));
    }
    let labels = assembler.into_labels().into_iter();
    Ok((fragment, labels.map(|(name, offset)| (String::from_utf8_lossy(&name).into(), offset as usize)).collect()))
}

/// Where assembled bytes go.
pub(super) struct Output<'a> {
    pub order: Endianness,
    pub bytes: &'a mut Vec<u8>,
    pub relocations: &'a mut Vec<Relocation>,
    /// What the offsets of labels count from.
    pub start: Referent,
}
