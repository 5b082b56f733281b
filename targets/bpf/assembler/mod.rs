//! The assembler for the C-like syntax, and its printer.
//!
//! No statement's size depends on a label. So a piece of text is split and measured once, when it is met, and encoded
//! when the function's layout is final. Its labels and those of the function's blocks then share one table.

mod parse;
mod print;
mod scan;
mod syntax;

use object::{Endian, Endianness, elf};

use super::insn::{CALL, GOTOL, PSEUDO_CALL, SLOT, WIDE};
use crate::ir::SymbolId;
use crate::machine::{Code, Referent, Relocation};
use crate::{Error, Result};
pub(super) use parse::register_number;
pub(super) use print::text;
use scan::{Scanner, Sum, is_name_char};

/// The most statements in one piece, once repeats are written out. The kernel takes a million instructions.
const MOST_STATEMENTS: usize = 1 << 20;

const OPERAND: &str = ".Loperand";

/// How text names a symbol that is an operand, whose own name may not be fit for it.
pub(super) fn operand_name(index: usize) -> String {
    format!("{OPERAND}{index}")
}

/// Where each label of a function is. Only numeric ones may repeat.
#[derive(Default)]
pub(super) struct Labels(fxhash::FxHashMap<String, Vec<i64>>);

impl Labels {
    /// Labels are defined in the order of their offsets.
    pub fn define(&mut self, name: &str, offset: usize) -> Result<()> {
        let offsets = self.0.entry(name.to_owned()).or_default();
        if !offsets.is_empty() && !name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::invalid(format!("in inline assembly: the label `{name}` is defined twice")));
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
        let text = without_comments(text);
        let lines: Vec<&str> = text.split([';', '\n']).collect();
        let mut piece = Piece::default();
        // Whether each open `.if` holds, and for each open `.rept` its first line and the rounds left.
        let (mut conditions, mut repeats) = (Vec::new(), Vec::new());
        let mut next = 0;
        for _ in 0..MOST_STATEMENTS {
            let Some(mut line) = lines.get(next).map(|line| line.trim()) else {
                return match (conditions.is_empty(), piece.size % SLOT) {
                    (true, 0) => Ok(piece),
                    (true, _) => Err(Error::invalid("inline assembly must fill whole instructions")),
                    (false, _) => Err(Error::invalid("in inline assembly: an `.if` or `.rept` is not closed")),
                };
            };
            next += 1;
            let active = conditions.last() != Some(&false);
            while let Some((name, rest)) =
                line.split_once(':').filter(|(name, _)| name.trim_end().chars().all(is_name_char))
            {
                piece.labels.extend(active.then(|| (name.trim_end().to_owned(), piece.size)));
                line = rest.trim_start();
            }
            let (word, rest) = first_word(line);
            let number = || Scanner { rest, label: &|_| None }.number().map_err(|error| within(line, &error));
            let equal = || rest.split_once(',').is_some_and(|(a, b)| a.trim() == b.trim());
            match word {
                ".if" => conditions.push(active && number()? != 0),
                ".ifc" | ".ifnc" => conditions.push(active && equal() == (word == ".ifc")),
                ".rept" => {
                    let rounds = if active { number()? } else { 0 };
                    conditions.push(rounds > 0);
                    repeats.push((next, rounds));
                }
                ".else" | ".endif" | ".endr" => {
                    let held = conditions.pop().ok_or_else(|| within(line, &Error::invalid("nothing is open")))?;
                    if word == ".else" {
                        conditions.push(!held && conditions.last() != Some(&false));
                    } else if word == ".endr"
                        && let Some((first, rounds @ 2..)) = repeats.pop()
                    {
                        conditions.push(true);
                        repeats.push((first, rounds - 1));
                        next = first;
                    }
                }
                _ if line.is_empty() || !active => {}
                _ => {
                    piece.size += size(line)?;
                    piece.statements.push(line.to_owned());
                }
            }
        }
        Err(Error::limit(format!("inline assembly has more than {MOST_STATEMENTS} statements")))
    }

    /// Appends the bytes and their relocations.
    pub fn encode(&self, labels: &Labels, order: Endianness, code: &mut Code) -> Result<()> {
        let end = code.bytes.len() + self.size;
        for statement in &self.statements {
            let here = code.bytes.len() as i64;
            let mut scanner = Scanner { rest: statement, label: &|name| labels.find(name, here) };
            let encoded = match scanner.word(data_width) {
                Some(width) => data(&mut scanner, width, order, &mut code.bytes),
                None => instruction(&mut scanner, &self.symbols, order, code),
            };
            encoded.and_then(|()| scanner.end()).map_err(|error| within(statement, &error))?;
        }
        match code.bytes.len() == end {
            true => Ok(()),
            false => Err(Error::invalid("in inline assembly: `ll` is no name")),
        }
    }
}

fn within(statement: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("in inline assembly `{statement}`: {error}"))
}

fn first_word(statement: &str) -> (&str, &str) {
    statement.split_at(statement.find(|c| !is_name_char(c)).unwrap_or(statement.len()))
}

fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some(at) = text.find(['#', '/']) {
        let (before, rest) = text.split_at(at);
        kept.push_str(before);
        text = if let Some(comment) = rest.strip_prefix("/*") {
            kept.push(' ');
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if rest.starts_with('#') || rest.starts_with("//") {
            &rest[rest.find('\n').unwrap_or(rest.len())..]
        } else {
            kept.push('/');
            &rest[1..]
        };
    }
    kept + text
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
    match data_width(word) {
        Some(width) => Ok(width * rest.split(',').count()),
        None if word.starts_with('.') => Err(within(statement, &Error::unsupported("the directive is not supported"))),
        None => Ok(if word == "ld_pseudo" || ends_in_ll { 2 * SLOT } else { SLOT }),
    }
}

fn data(scanner: &mut Scanner, width: usize, order: Endianness, bytes: &mut Vec<u8>) -> Result<()> {
    loop {
        let number = scanner.number()?;
        let all = order.write_i64(if width < 8 { parse::fit(number, 8 * width as u32)? } else { number });
        bytes.extend(if order.is_big_endian() { &all[8 - width..] } else { &all[..width] });
        if !scanner.eat(",") {
            return Ok(());
        }
    }
}

fn instruction(scanner: &mut Scanner, symbols: &[SymbolId], order: Endianness, code: &mut Code) -> Result<()> {
    let (mut insn, target) = scanner.instruction()?;
    let offset = code.bytes.len() as u32;
    if let Some(Sum { number, labels, symbol }) = target {
        let kind = if insn.code == WIDE { elf::R_BPF_64_64 } else { elf::R_BPF_64_32 };
        let mut relocate = |to| code.relocations.push(Relocation { offset, kind: kind.0, to, addend: number });
        let distance = if labels == 0 { number } else { number.wrapping_sub(offset.into()) / SLOT as i64 - 1 };
        if insn.code == CALL && (labels != 0 || symbol.is_some()) {
            insn.src = PSEUDO_CALL;
        }
        match (insn.code, labels, symbol) {
            (WIDE | CALL, 0, Some(name)) => {
                let operand = name.strip_prefix(OPERAND).and_then(|index| symbols.get(index.parse::<usize>().ok()?));
                relocate(operand.map_or_else(|| Referent::Named(name.into()), |&symbol| Referent::Symbol(symbol)));
            }
            (WIDE, 0, None) => insn.imm = number,
            (WIDE, 1, None) => relocate(Referent::Symbol(code.symbol)),
            (CALL | GOTOL, 0 | 1, None) => insn.imm = parse::fit(distance, 32)?,
            (_, 0 | 1, None) => {
                insn.offset = i16::try_from(distance).map_err(|_| Error::limit("the jump is too long"))?
            }
            (.., Some(name)) => return Err(Error::invalid(format!("`{name}` is no label of this function"))),
            _ => return Err(Error::invalid("the expression is no address")),
        }
    }
    insn.encode(order, &mut code.bytes);
    Ok(())
}
