//! The assembler for the C-like syntax, and its printer.
//!
//! No statement's size depends on a label. So a piece of text is split and measured once, when it is met, and encoded
//! when the function's layout is final. Its labels and those of the function's blocks then share one table.

mod module;
mod parse;
mod print;
mod scan;
mod statements;
mod syntax;

use object::{Endian, Endianness, elf};

use super::format::{R_BPF_64_ABS32, R_BPF_64_ABS64};
use super::insn::{CALL, GOTOL, PSEUDO_CALL, SLOT, WIDE};
use crate::ir::SymbolId;
use crate::ir::hash::Map;
use crate::machine::{Referent, Relocation};
use crate::{Error, Result};
pub(super) use module::assemble;
pub(super) use parse::register_number;
pub(super) use print::text;
use scan::{Scanner, Sum, is_name_char};
use statements::{Statement, first_word, within};

/// The most bytes in one piece.
const MOST_BYTES: usize = 1 << 26;

const OPERAND: &str = ".Loperand";

/// How text names a symbol that is an operand, whose own name may not be fit for it.
pub(super) fn operand_name(index: usize) -> String {
    format!("{OPERAND}{index}")
}

/// Where each label of a function is. Only numeric ones may repeat.
#[derive(Default)]
pub(super) struct Labels(Map<String, Vec<i64>>);

impl Labels {
    /// Labels are defined in the order of their offsets.
    pub fn define(&mut self, name: &str, offset: usize) -> Result<()> {
        let offsets = self.0.entry(name.to_owned()).or_default();
        if !offsets.is_empty() && !name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::invalid(format!("in assembly: the label `{name}` is defined twice")));
        }
        offsets.push(offset as i64);
        Ok(())
    }

    fn find(&self, name: &str, here: i64) -> Option<i64> {
        if !name.starts_with(|c: char| c.is_ascii_digit()) {
            return if name == "." { Some(here) } else { self.0.get(name).map(|offsets| offsets[0]) };
        }
        let offsets = self.0.get(name.strip_suffix(['b', 'f'])?)?;
        let next = offsets.partition_point(|&offset| offset <= here);
        offsets.get(if name.ends_with('f') { next } else { next.checked_sub(1)? }).copied()
    }
}

/// A piece of assembly text, with comments, conditions and repeats dealt with.
#[derive(Clone, Debug, Default)]
pub(super) struct Piece {
    statements: Vec<String>,
    /// Each with its distance from the start.
    pub labels: Vec<(String, usize)>,
    /// In bytes.
    pub size: usize,
    /// What the names that `operand_name` gives stand for.
    pub symbols: Vec<SymbolId>,
}

impl Piece {
    pub fn new(text: &str) -> Result<Piece> {
        let mut piece = Piece::default();
        statements::for_each(text, |statement| piece.add(statement))?;
        match piece.size % SLOT {
            0 => Ok(piece),
            _ => Err(Error::invalid("inline assembly must fill whole instructions")),
        }
    }

    fn add(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::Label(name) => self.labels.push((name.to_owned(), self.size)),
            Statement::Other(text) => {
                self.size += size(text)?;
                self.statements.push(text.to_owned());
            }
        }
        match self.size <= MOST_BYTES {
            true => Ok(()),
            false => Err(Error::limit(format!("assembly makes more than {} MiB", MOST_BYTES >> 20))),
        }
    }

    /// Appends the bytes and their relocations.
    pub fn encode(&self, labels: &Labels, output: &mut Output) -> Result<()> {
        let end = output.bytes.len() + self.size;
        for statement in &self.statements {
            let here = output.bytes.len() as i64;
            let mut scanner = Scanner { rest: statement, label: &|name| labels.find(name, here) };
            let encoded = if let Some(width) = scanner.word(data_width) {
                self.data(&mut scanner, width, output)
            } else if let Some(bytes) = scanner.literal_data().transpose() {
                bytes.map(|bytes| output.bytes.extend(bytes))
            } else {
                self.instruction(&mut scanner, output)
            };
            encoded.and_then(|()| scanner.end()).map_err(|error| within(statement, &error))?;
        }
        match output.bytes.len() == end {
            true => Ok(()),
            false => Err(Error::invalid("in assembly: `ll` is no name")),
        }
    }

    /// What an expression's value is an offset from, if it is an address.
    fn referent(&self, sum: Sum, output: &Output) -> Result<Option<Referent>> {
        match (sum.labels, sum.symbol) {
            (0, None) => Ok(None),
            (1, None) => Ok(Some(output.start.clone())),
            (0, Some(name)) => {
                let operand =
                    name.strip_prefix(OPERAND).and_then(|index| self.symbols.get(index.parse::<usize>().ok()?));
                Ok(Some(operand.map_or_else(|| Referent::Named(name.into()), |&symbol| Referent::Symbol(symbol))))
            }
            _ => Err(Error::invalid("the expression is no address")),
        }
    }

    fn data(&self, scanner: &mut Scanner, width: usize, output: &mut Output) -> Result<()> {
        loop {
            let mut sum = scanner.sum()?;
            match (self.referent(sum, output)?, width) {
                (None, _) => {}
                (Some(to), 4 | 8) => {
                    output.relocate(if width == 8 { R_BPF_64_ABS64 } else { R_BPF_64_ABS32 }, to, sum.number);
                    sum.number = 0;
                }
                _ => return Err(Error::invalid("an address takes four or eight bytes")),
            }
            let all =
                output.order.write_i64(if width < 8 { parse::fit(sum.number, 8 * width as u32)? } else { sum.number });
            output.bytes.extend(if output.order.is_big_endian() { &all[8 - width..] } else { &all[..width] });
            if !scanner.eat(",") {
                return Ok(());
            }
        }
    }

    fn instruction(&self, scanner: &mut Scanner, output: &mut Output) -> Result<()> {
        let (mut insn, target) = scanner.instruction()?;
        if let Some(sum @ Sum { number, labels, symbol }) = target {
            let here = output.bytes.len() as i64;
            let distance = if labels == 0 { number } else { number.wrapping_sub(here) / SLOT as i64 - 1 };
            let referent = self.referent(sum, output)?;
            if insn.code == CALL && referent.is_some() {
                insn.src = PSEUDO_CALL;
            }
            match (insn.code, referent, symbol) {
                (WIDE, None, _) => insn.imm = number,
                (WIDE, Some(to), _) => output.relocate(elf::R_BPF_64_64.0, to, number),
                (CALL, Some(to), Some(_)) => output.relocate(elf::R_BPF_64_32.0, to, number),
                (.., Some(name)) => return Err(Error::invalid(format!("`{name}` is no label of this code"))),
                (CALL | GOTOL, ..) => insn.imm = parse::fit(distance, 32)?,
                _ => insn.offset = i16::try_from(distance).map_err(|_| Error::limit("the jump is too long"))?,
            }
        }
        insn.encode(output.order, output.bytes);
        Ok(())
    }
}

/// Where assembled bytes go.
pub(super) struct Output<'a> {
    pub order: Endianness,
    pub bytes: &'a mut Vec<u8>,
    pub relocations: &'a mut Vec<Relocation>,
    /// What the offsets of labels count from.
    pub start: Referent,
}

impl Output<'_> {
    fn relocate(&mut self, kind: u32, to: Referent, addend: i64) {
        self.relocations.push(Relocation { offset: self.bytes.len() as u32, kind, to, addend });
    }
}

fn data_width(directive: &str) -> Option<usize> {
    Some(match directive {
        ".byte" => 1,
        ".short" | ".2byte" => 2,
        ".long" | ".int" | ".4byte" => 4,
        ".quad" | ".8byte" => 8,
        _ => return None,
    })
}

fn size(statement: &str) -> Result<usize> {
    let (word, rest) = first_word(statement);
    let ends_in_ll = rest.strip_suffix("ll").is_some_and(|before| !before.ends_with(is_name_char));
    let literal = Scanner::new(statement).literal_data().map_err(|error| within(statement, &error))?;
    match (data_width(word), literal) {
        (Some(width), _) => Ok(width * statements::split(rest, &[',']).len()),
        (_, Some(bytes)) => Ok(bytes.len()),
        _ if word.starts_with('.') => Err(within(statement, &Error::unsupported("the directive is not supported"))),
        _ => Ok(if word == "ld_pseudo" || ends_in_ll { 2 * SLOT } else { SLOT }),
    }
}
