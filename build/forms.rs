//! Forms: the syntax and the bits of a machine instruction of 32 bits, for a target that has no encoder of its own.
//!
//! A form is a text with holes, such as `add <d:w@Rd>, <a:w@Rn>, <k:arith@22:10>`, and the bits that no hole covers.
//! Each hole says which operand fills it, what kind of thing that is, and which bits hold it. The kinds are the
//! target's, and only pass through here.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::syntax::{Entry, Result, Token};
use crate::term::Expr;

#[derive(Default, Debug)]
pub struct Forms {
    /// What each `field` entry stands for.
    fields: BTreeMap<String, String>,
    /// The Rust for each `names` entry.
    names: BTreeMap<String, String>,
    holes: Numbered,
    forms: Numbered,
}

/// Distinct pieces of Rust, in the order in which they were first met.
#[derive(Default, Debug)]
struct Numbered {
    items: Vec<String>,
    numbers: BTreeMap<String, usize>,
}

impl Numbered {
    fn number(&mut self, rust: String) -> usize {
        *self.numbers.entry(rust).or_insert_with_key(|rust| {
            self.items.push(rust.clone());
            self.items.len() - 1
        })
    }
}

fn constant(expr: &Expr) -> Option<i64> {
    let Expr::Binary(mark, left, right) = expr else {
        return if let Expr::Number(number) = expr { Some(*number) } else { None };
    };
    let left = constant(left)?;
    let right = constant(right)?;
    match *mark {
        "|" => Some(left | right),
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "<<" => left.checked_shl(right.try_into().ok()?),
        _ => None,
    }
}

/// Takes `MARK NUMBER` off the end of a kind.
fn modifier(kind: &mut &str, mark: char, otherwise: i16) -> Option<i16> {
    let Some((rest, number)) = kind.split_once(mark) else { return Some(otherwise) };
    *kind = rest;
    number.parse().ok()
}

impl Forms {
    /// Reads `field NAME "BITS"` or `names NAME "WORDS"...`. A word stands for the number after the last, or for that
    /// after its `=`; `-` is the empty word.
    pub fn declare(&mut self, entry: &mut Entry) -> Result<()> {
        let is_field = entry.word()? == "field";
        let name = entry.word()?;
        let mut text = entry.text()?;
        while !is_field && !entry.at_end() {
            text = format!("{text} {}", entry.text()?);
        }
        let known = if is_field {
            self.fields.insert(name.clone(), text)
        } else {
            let mut list = String::new();
            let mut next = 0;
            for item in text.split_whitespace() {
                let (word, stated) = item.split_once('=').unwrap_or((item, ""));
                let stated =
                    stated.strip_prefix("0x").map_or_else(|| stated.parse(), |hex| u16::from_str_radix(hex, 16));
                let Some(number) = (if word == item { Some(next) } else { stated.ok() }) else {
                    return entry.fail(format!("`{item}` does not end in a number"));
                };
                let _ = write!(list, "({:?}, {number}), ", word.trim_matches('-'));
                next = number.wrapping_add(1);
            }
            self.names.insert(name.clone(), list)
        };
        if known.is_some() { entry.fail(format!("`{name}` is declared twice")) } else { entry.finish() }
    }

    /// Reads a text and its bits. Gives the form's number, and what each hole names as its operand.
    pub fn read(&mut self, entry: &mut Entry) -> Result<(usize, Vec<String>)> {
        let text = entry.text()?;
        let bits = match entry.peek() {
            Some(Token::Number(_)) => Some(entry.number()?),
            _ => constant(&Expr::parse(entry)?),
        };
        let Some(bits) = bits.and_then(|bits| u32::try_from(bits).ok()) else {
            return entry.fail("expected 32 bits, made of numbers with `|`, `<<`, `+` and `-`");
        };
        let mut pieces = text.split('<');
        let mut syntax = pieces.next().unwrap_or_default().to_owned();
        let mut operands = Vec::new();
        let mut holes = String::new();
        let mut open = 0;
        for piece in pieces {
            let (hole, after) = piece.split_once('>').unwrap_or(("", piece));
            let Some((operand, number, covered)) = self.hole(hole) else {
                return entry.fail(format!("`<{hole}>` is no hole: expected `<OPERAND:KIND@BITS>`"));
            };
            operands.push(operand.to_owned());
            let _ = write!(holes, "H{number}, ");
            syntax = format!("{syntax}%{after}");
            open |= covered;
        }
        if bits & open != 0 {
            return entry.fail(format!("the bits {:#x} of `{text}` are both set and in a hole", bits & open));
        }
        let rust = format!("Form {{ syntax: {syntax:?}, bits: {bits:#x}, mask: {:#x}, holes: &[{holes}] }}", !open);
        Ok((self.forms.number(rust), operands))
    }

    /// `OPERAND:KIND*SCALE+BIAS^FLIP@BITS`, of which only the kind and the bits are required. Gives the operand, the
    /// hole's number and a mask of its bits.
    fn hole<'a>(&mut self, text: &'a str) -> Option<(&'a str, usize, u32)> {
        let (head, bits) = text.split_once('@')?;
        let (operand, mut kind) = head.split_once(':').unwrap_or(("", head));
        let flip = modifier(&mut kind, '^', 0)?;
        let bias = modifier(&mut kind, '+', 0)?;
        let scale = modifier(&mut kind, '*', 1).filter(|&scale| scale != 0)?;
        let kind = match self.names.contains_key(kind) {
            true => format!("Named(NAMES_{})", kind.to_ascii_uppercase()),
            false => kind.get(..1)?.to_ascii_uppercase() + &kind[1..],
        };
        let mut runs = String::new();
        let mut covered = 0;
        for run in bits.split(',').flat_map(|part| self.fields.get(part).map_or(part, String::as_str).split(',')) {
            let (high, low) = run.split_once(':').unwrap_or((run, run));
            let high: u32 = high.parse().ok().filter(|&high| high < 32)?;
            let low: u32 = low.parse().ok().filter(|&low| low <= high)?;
            covered |= u32::MAX >> (31 - high) & u32::MAX << low;
            let _ = write!(runs, "({low}, {}), ", high - low + 1);
        }
        let rust =
            format!("Hole {{ kind: Kind::{kind}, runs: &[{runs}], scale: {scale}, bias: {bias}, flip: {flip} }}");
        Some((operand, self.holes.number(rust), covered))
    }

    /// A target that has forms declares some fields for them.
    pub fn are_used(&self) -> bool {
        !self.fields.is_empty()
    }

    /// The table `FORMS`, if there are any.
    pub fn rust(&self) -> String {
        let mut out = String::new();
        for (name, list) in &self.names {
            let _ = writeln!(out, "const NAMES_{}: &[(&str, u16)] = &[{list}];", name.to_ascii_uppercase());
        }
        for (number, hole) in self.holes.items.iter().enumerate() {
            let _ = writeln!(out, "const H{number}: Hole = {hole};");
        }
        if self.are_used() {
            let _ = writeln!(out, "pub(super) static FORMS: &[Form] = &[\n{}];", self.forms.items.join(",\n"));
        }
        out
    }
}
