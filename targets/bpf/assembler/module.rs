//! Module-level assembly: sections and symbols, round the same statements that a function may hold.
//!
//! Each section is one piece with its own labels. A name from another section, or from the rest of the module, becomes
//! a relocation.

use object::{Endianness, elf};

use super::super::insn::SLOT;
use super::scan::Scanner;
use super::statements::{self, Statement, first_word, within};
use super::{Labels, Output, Piece};
use crate::asm::{Anchor, Fragment, Label, LabelId, Meaning, PieceId, Reference, Shape};
use crate::ir::hash::Map;
use crate::machine::Referent;
use crate::output::{Class, FLAG_LETTERS, TYPE_NAMES};
use crate::{Error, Result};

const MOST_ALIGN_LOG2: i64 = 16;

struct Assembler {
    fragment: Fragment,
    /// The text of each of the fragment's pieces.
    texts: Vec<Text>,
    sections: Map<String, PieceId>,
    labels: Map<String, LabelId>,
    current: PieceId,
    previous: PieceId,
    pushed: Vec<(PieceId, PieceId)>,
}

#[derive(Default)]
struct Text {
    piece: Piece,
    /// Each `.size`: its symbol, its expression and its offset.
    sizes: Vec<(LabelId, String, usize)>,
}

pub(in super::super) fn assemble(text: &str, order: Endianness) -> Result<Fragment> {
    let (fragment, texts, sections, labels, pushed) = Default::default();
    let first = crate::asm::Piece::FIRST;
    let mut assembler = Assembler { fragment, texts, sections, labels, pushed, current: first, previous: first };
    assembler.enter(".text", Class::Text.shape());
    statements::for_each(text, |statement| assembler.add(statement))?;
    for (id, text) in (0..).map(PieceId).zip(std::mem::take(&mut assembler.texts)) {
        assembler.encode(id, &text, order)?;
    }
    Ok(assembler.fragment)
}

fn name<'a>(scanner: &mut Scanner<'a>) -> Result<&'a str> {
    scanner.quoted().or_else(|| scanner.word(Some)).map_or_else(|| scanner.fail("a name"), Ok)
}

/// What follows the `@` of a type.
fn type_name<'a>(scanner: &mut Scanner<'a>) -> Result<&'a str> {
    let _ = scanner.eat("@") || scanner.eat("%");
    name(scanner)
}

impl Assembler {
    fn text(&mut self) -> &mut Text {
        &mut self.texts[self.current.0 as usize]
    }

    fn label(&mut self, name: &str) -> LabelId {
        let new = || self.fragment.labels.push(Label { name: name.into(), ..Label::default() });
        *self.labels.entry(name.to_owned()).or_insert_with(new)
    }

    fn add(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::Label(name) if !name.starts_with(|c: char| c.is_ascii_digit()) => {
                let (label, meaning) = (self.label(name), Meaning::At(self.current, self.text().piece.size as u64));
                if std::mem::replace(&mut self.fragment.labels[label].meaning, meaning) != Meaning::Undefined {
                    return Err(Error::invalid(format!("in assembly: the label `{name}` is defined twice")));
                }
            }
            Statement::Label(_) => {}
            Statement::Other(text) => {
                let (word, rest) = first_word(text);
                if self.directive(word, &mut Scanner::new(rest)).map_err(|error| within(text, &error))? {
                    return Ok(());
                }
            }
        }
        self.text().piece.add(statement)
    }

    /// Says whether it is one of those that only a module may have.
    fn directive(&mut self, word: &str, scanner: &mut Scanner) -> Result<bool> {
        match word {
            ".text" | ".data" | ".bss" => self.section(&mut Scanner::new(word))?,
            ".section" => self.section(scanner)?,
            ".pushsection" => {
                self.pushed.push((self.current, self.previous));
                self.section(scanner)?;
            }
            ".popsection" => {
                (self.current, self.previous) =
                    self.pushed.pop().ok_or_else(|| Error::invalid("no section was pushed"))?;
            }
            ".previous" => std::mem::swap(&mut self.current, &mut self.previous),
            ".globl" | ".global" => self.state(scanner, |label| label.binding = Some(elf::STB_GLOBAL))?,
            ".weak" => self.state(scanner, |label| label.binding = Some(elf::STB_WEAK))?,
            ".local" => self.state(scanner, |label| label.binding = Some(elf::STB_LOCAL))?,
            ".hidden" => self.state(scanner, |label| label.visibility = Some(elf::STV_HIDDEN))?,
            ".type" | ".size" => {
                let label = self.label(name(scanner)?);
                scanner.expect(",")?;
                if word == ".size" {
                    let text = self.text();
                    text.sizes.push((label, std::mem::take(&mut scanner.rest).to_owned(), text.piece.size));
                } else {
                    self.fragment.labels[label].kind = Some(match type_name(scanner)? {
                        "function" => elf::STT_FUNC,
                        "object" => elf::STT_OBJECT,
                        _ => return Err(Error::unsupported("a symbol is a `function` or an `object`")),
                    });
                }
            }
            ".p2align" | ".balign" | ".align" => {
                let number = scanner.number()?;
                let log2 = if word == ".p2align" {
                    Some(number)
                } else {
                    (number.count_ones() == 1).then(|| number.trailing_zeros().into())
                };
                let log2 = log2.filter(|log2| (0..=MOST_ALIGN_LOG2).contains(log2));
                self.align(log2.ok_or_else(|| {
                    Error::invalid(format!("an alignment is a power of two, up to {}", 1 << MOST_ALIGN_LOG2))
                })? as u8)?;
            }
            _ => return Ok(false),
        }
        scanner.end().map(|()| true)
    }

    fn state(&mut self, scanner: &mut Scanner, change: impl Fn(&mut Label)) -> Result<()> {
        let mut is_more = true;
        while is_more {
            let label = self.label(name(scanner)?);
            change(&mut self.fragment.labels[label]);
            is_more = scanner.eat(",");
        }
        Ok(())
    }

    fn align(&mut self, log2: u8) -> Result<()> {
        let (size, piece) = (self.text().piece.size, &mut self.fragment.pieces[self.current]);
        piece.align_log2 = piece.align_log2.max(log2);
        let gap = size.next_multiple_of(1 << log2) - size;
        let filler = if piece.shape.has(elf::SHF_EXECINSTR) && gap.is_multiple_of(SLOT) {
            vec!["goto +0".to_owned(); gap / SLOT]
        } else {
            vec![format!(".zero {gap}")]
        };
        filler.iter().try_for_each(|statement| self.text().piece.add(Statement::Other(statement)))
    }

    fn section(&mut self, scanner: &mut Scanner) -> Result<()> {
        // The names of programs' sections have slashes and dashes.
        let name = scanner.quoted().unwrap_or_else(|| {
            let name;
            (name, scanner.rest) = scanner.rest.split_at(scanner.rest.find(',').unwrap_or(scanner.rest.len()));
            name.trim()
        });
        if name.is_empty() {
            return scanner.fail("a name");
        }
        let mut shape = Shape::by_name(name.as_bytes()).unwrap_or(Shape::UNLOADED);
        let letters = if scanner.eat(",") { scanner.quoted().map_or_else(|| scanner.fail("flags"), Ok)? } else { "" };
        for letter in letters.chars() {
            let flag = FLAG_LETTERS.iter().find(|flag| flag.0 == letter && "awx".contains(letter));
            shape.flags.0 |= flag.ok_or_else(|| Error::unsupported("a section's flags are `a`, `w` and `x`"))?.1.0;
        }
        if scanner.eat(",") {
            let wanted = type_name(scanner)?;
            let kind = TYPE_NAMES.iter().find(|kind| kind.0 == wanted);
            shape.kind = kind.ok_or_else(|| Error::invalid(format!("`{wanted}` is no type of section")))?.1;
        }
        self.enter(name, shape);
        Ok(())
    }

    fn enter(&mut self, name: &str, shape: Shape) {
        self.previous = self.current;
        self.current = *self.sections.entry(name.to_owned()).or_insert_with(|| {
            self.texts.push(Text::default());
            self.fragment.pieces.push(crate::asm::Piece::new(name.as_bytes(), shape, None))
        });
    }

    fn encode(&mut self, id: PieceId, text: &Text, order: Endianness) -> Result<()> {
        let (mut labels, mut bytes, mut relocations) = (Labels::default(), Vec::new(), Vec::new());
        text.piece.labels.iter().try_for_each(|(name, offset)| labels.define(name, *offset))?;
        // No label has an empty name.
        let start = Referent::Named("".into());
        text.piece.encode(&labels, &mut Output { order, bytes: &mut bytes, relocations: &mut relocations, start })?;
        for (label, size, here) in &text.sizes {
            let mut scanner = Scanner { rest: size, label: &|name| labels.find(name, *here as i64) };
            let number = scanner.number().and_then(|number| scanner.end().map(|()| number));
            self.fragment.labels[*label].size = Some(number.map_err(|error| within(size, &error))? as u64);
        }
        for relocation in relocations {
            let to = match &relocation.to {
                Referent::Named(name) if !name.is_empty() => Anchor::Label(self.label(name)),
                _ => Anchor::At(id, 0),
            };
            let reference =
                Reference { offset: relocation.offset.into(), kind: relocation.kind, to, addend: relocation.addend };
            self.fragment.pieces[id].references.push(reference);
        }
        let piece = &mut self.fragment.pieces[id];
        let fault = if piece.shape.kind == elf::SHT_NOBITS {
            piece.zeros = bytes.len() as u64;
            bytes.iter().any(|&byte| byte != 0).then_some("can hold only zeros")
        } else {
            let is_code = piece.shape.has(elf::SHF_EXECINSTR);
            piece.align_log2 = piece.align_log2.max(if is_code { SLOT.ilog2() as u8 } else { 0 });
            piece.bytes = bytes;
            (is_code && !piece.bytes.len().is_multiple_of(SLOT)).then_some("must be filled with whole instructions")
        };
        fault.map_or(Ok(()), |fault| Err(Error::invalid(format!("section `{}` {fault}", piece.section.escape_ascii()))))
    }
}
