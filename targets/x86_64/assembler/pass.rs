//! One pass over the statements: labels, the current piece, and the fields that refer to symbols.

use std::rc::Rc;

use object::elf;

use super::control::Control;
use super::expression::Value;
use super::text::Cursor;
use super::{Outcome, RELAXING_PASSES, RELOCATIONS, SHRINKING_PASSES, Syntax};
use crate::Result;
use crate::asm::{Anchor, Fragment, Label, LabelId, Meaning, Piece, PieceId, Reference, Steps};
use crate::ir::Arena;
use crate::ir::hash::Map;
use crate::output::Class;

/// The most bytes that some text may make.
const MAX_BYTES: u64 = 1 << 28;

#[derive(Clone, Copy, PartialEq, Eq)]
enum BranchSize {
    Short,
    Long,
    /// It was short once, and stays long so that the passes end.
    Grown,
}

/// How the CPU or the program reads a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Signed or unsigned.
    Plain,
    SignExtended,
    /// From the end of the instruction, which is this far from the field's start.
    Relative(usize),
    /// The same, in a branch.
    Branch(usize),
}

pub(super) struct Assembler {
    pub fragment: Fragment,
    pub syntax: Syntax,
    pub current: PieceId,
    pub previous: PieceId,
    pub section_stack: Vec<(PieceId, PieceId)>,
    /// Where `.cfi_startproc` was, and the steps since.
    pub open_frame: Option<(PieceId, u64, Steps)>,
    pub control: Control,
    pass: u32,
    by_name: Map<Vec<u8>, LabelId>,
    /// By the number and how many labels had it before.
    by_number: Map<(u32, u32), LabelId>,
    number_counts: Map<u32, u32>,
    /// The last pass that defined each label, from 1.
    defined_in: Arena<LabelId, u32>,
    /// What this pass took each label to mean before it reached its definition.
    guesses: Vec<(LabelId, Meaning)>,
    branches: Vec<BranchSize>,
    branches_seen: usize,
    bytes_made: u64,
}

impl Default for Assembler {
    fn default() -> Assembler {
        Assembler {
            fragment: Fragment::default(),
            syntax: Syntax::Att,
            current: Piece::FIRST,
            previous: Piece::FIRST,
            section_stack: Vec::new(),
            open_frame: None,
            control: Control::default(),
            pass: 0,
            by_name: Map::default(),
            by_number: Map::default(),
            number_counts: Map::default(),
            defined_in: Arena::default(),
            guesses: Vec::new(),
            branches: Vec::new(),
            branches_seen: 0,
            bytes_made: 0,
        }
    }
}

impl Assembler {
    /// Goes on after a statement that is wrong, since a later pass may know better, and gives the first such error.
    pub fn run_pass(&mut self, statements: &[Rc<str>], syntax: Syntax) -> Result<Outcome> {
        self.fragment.pieces = [Piece::new(b".text", Class::Text.shape(), None)].into_iter().collect();
        (self.syntax, self.current, self.previous) = (syntax, Piece::FIRST, Piece::FIRST);
        (self.section_stack, self.open_frame, self.number_counts, self.guesses) = Default::default();
        (self.control, self.branches_seen, self.bytes_made) = (Control::new(statements), 0, 0);
        self.pass += 1;
        let mut outcome = Ok(());
        while let Some(statement) = self.control.next()? {
            let result = self.statement(Cursor::new(&statement));
            outcome =
                outcome.and(result.map_err(|why| format!("in assembly `{}`: {why}", statement.replace('\t', " "))));
        }
        let missing =
            self.by_number.iter().filter(|&(_, &label)| !self.is_defined(label)).map(|((number, _), _)| number).min();
        Ok(outcome.and(match missing {
            Some(number) => Err(format!("in assembly: no label `{number}` follows `{number}f`")),
            None if self.open_frame.is_some() => Err("in assembly: `.cfi_endproc` is missing".into()),
            None => self.control.finish(),
        }))
    }

    pub fn is_settled(&self) -> bool {
        self.guesses.iter().all(|&(label, guess)| self.fragment.labels[label].meaning == guess)
    }

    pub fn into_fragment(mut self) -> Fragment {
        for label in self.defined_in.keys().filter(|&label| self.defined_in[label] != self.pass) {
            self.fragment.labels[label].meaning = Meaning::Undefined;
        }
        self.fragment
    }

    fn statement(&mut self, mut cursor: Cursor) -> Outcome {
        if self.skips(cursor)? {
            return Ok(());
        }
        while let Some(name) = cursor.attempt(|cursor| cursor.name().ok().filter(|_| cursor.eat(":"))) {
            let label = match str::from_utf8(&name).ok().and_then(|digits| digits.parse().ok()) {
                Some(number) => {
                    let label = self.numbered_label(number, true)?;
                    *self.number_counts.entry(number).or_default() += 1;
                    label
                }
                None => self.label(&name),
            };
            self.define(label, Meaning::At(self.current, self.offset()))?;
        }
        if let Some(name) = cursor.attempt(|cursor| cursor.name().ok().filter(|_| cursor.eat("="))) {
            return self.assign(&name, &mut cursor).and(cursor.expect_end());
        }
        if cursor.is_empty() || self.expands(cursor)? {
            Ok(())
        } else if cursor.rest().starts_with('.') {
            self.directive(&cursor.word().to_ascii_lowercase(), &mut cursor).and_then(|()| cursor.expect_end())
        } else {
            self.instruction(cursor)
        }
    }

    fn new_label(&mut self, name: &[u8]) -> LabelId {
        self.defined_in.push(0);
        self.fragment.labels.push(Label { name: name.to_vec(), ..Label::default() })
    }

    pub fn label(&mut self, name: &[u8]) -> LabelId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let label = self.new_label(name);
            *self.by_name.entry(name.to_vec()).or_insert(label)
        })
    }

    /// The next label with this number, or the last.
    pub fn numbered_label(&mut self, number: u32, next: bool) -> Outcome<LabelId> {
        let count = self.number_counts.get(&number).copied().unwrap_or(0);
        let key =
            (number, count.checked_sub(u32::from(!next)).ok_or_else(|| format!("no label `{number}` comes before"))?);
        let label = self.by_number.get(&key).copied().unwrap_or_else(|| self.new_label(b""));
        Ok(*self.by_number.entry(key).or_insert(label))
    }

    pub fn is_defined(&self, label: LabelId) -> bool {
        self.defined_in[label] == self.pass
    }

    pub fn define(&mut self, label: LabelId, meaning: Meaning) -> Outcome {
        if self.is_defined(label) {
            return Err(format!("`{}` is already defined", self.fragment.labels[label].name.escape_ascii()));
        }
        (self.fragment.labels[label].meaning, self.defined_in[label]) = (meaning, self.pass);
        Ok(())
    }

    /// Gives a name to the value of an expression. A name for a constant can be given again.
    pub fn assign(&mut self, name: &[u8], cursor: &mut Cursor) -> Outcome {
        let value = self.expression(cursor)?;
        let meaning = match (value.plus, value.plus.and_then(|anchor| self.position(anchor))) {
            _ if name == b"." || value.minus.is_some() || !value.registers.is_empty() || !value.suffix.is_empty() => {
                return Err("a symbol cannot have this value".into());
            }
            (_, Some((piece, offset))) => Meaning::At(piece, offset.wrapping_add_signed(value.constant)),
            (Some(Anchor::Label(to)), None) => Meaning::Alias(to, value.constant),
            _ => Meaning::Constant(value.constant),
        };
        let label = self.label(name);
        if matches!(self.fragment.labels[label].meaning, Meaning::Constant(_)) {
            self.defined_in[label] = 0;
        }
        self.define(label, meaning)
    }

    /// What a label means, and whether that is a guess.
    pub fn consult(&mut self, label: LabelId) -> (Meaning, bool) {
        let meaning = self.fragment.labels[label].meaning;
        if !self.is_defined(label) {
            self.guesses.push((label, meaning));
        }
        (meaning, !self.is_defined(label))
    }

    pub fn piece(&mut self) -> &mut Piece {
        &mut self.fragment.pieces[self.current]
    }

    pub fn offset(&self) -> u64 {
        self.fragment.pieces[self.current].size()
    }

    pub fn here(&self) -> Anchor {
        Anchor::At(self.current, self.offset())
    }

    fn position(&self, anchor: Anchor) -> Option<(PieceId, u64)> {
        match anchor {
            Anchor::At(piece, offset) => Some((piece, offset)),
            Anchor::Label(label) => match self.fragment.labels[label].meaning {
                Meaning::At(piece, offset) => Some((piece, offset)),
                _ => None,
            },
        }
    }

    pub fn distance(&self, from: Anchor, to: Anchor) -> Option<i64> {
        let ((first, start), (second, end)) = (self.position(from)?, self.position(to)?);
        (first == second).then(|| end.wrapping_sub(start) as i64)
    }

    /// The distance from here to a value, if no linker can change it.
    fn reach(&self, value: &Value) -> Option<i64> {
        let exported =
            |label: LabelId| self.fragment.labels[label].binding.is_some_and(|binding| binding != elf::STB_LOCAL);
        let to = value.plus.filter(|&to| !matches!(to, Anchor::Label(label) if exported(label)))?;
        self.distance(self.here(), to)
            .filter(|_| value.minus.is_none() && value.suffix.is_empty())
            .map(|distance| distance.wrapping_add(value.constant))
    }

    /// Decides the size of the next branch that has both a two-byte form and a longer one.
    pub fn branch_is_short(&mut self, target: &Value, long_length: usize) -> bool {
        if self.branches_seen == self.branches.len() {
            self.branches.push(BranchSize::Long);
        }
        // A label further on was placed with the branch as it was in the last pass.
        let counted =
            if target.tentative && self.branches[self.branches_seen] != BranchSize::Short { long_length } else { 2 };
        let fits = self.pass <= RELAXING_PASSES
            && self.reach(target).is_some_and(|distance| i8::try_from(distance.wrapping_sub(counted as i64)).is_ok());
        let size = &mut self.branches[self.branches_seen];
        self.branches_seen += 1;
        *size = match *size {
            BranchSize::Short if !fits => BranchSize::Grown,
            BranchSize::Long if fits && self.pass <= SHRINKING_PASSES => BranchSize::Short,
            same => same,
        };
        *size == BranchSize::Short
    }

    /// Adds `count` copies of some bytes.
    pub fn repeat(&mut self, bytes: &[u8], count: u64) -> Outcome {
        let (piece, size) = (&mut self.fragment.pieces[self.current], count.saturating_mul(bytes.len() as u64));
        if piece.shape.kind == elf::SHT_NOBITS && bytes.iter().all(|&byte| byte == 0) {
            piece.zeros =
                piece.zeros.checked_add(size).filter(|&size| size < 1 << 47).ok_or("the section is too large")?;
        } else if piece.shape.kind == elf::SHT_NOBITS {
            return Err("this section can hold only zeros".into());
        } else if size > MAX_BYTES - self.bytes_made {
            return Err(format!("assembly may make at most {} MiB", MAX_BYTES >> 20));
        } else {
            self.bytes_made += size;
            piece.bytes.extend(bytes.iter().cycle().take(size as usize));
        }
        Ok(())
    }

    pub fn emit(&mut self, bytes: &[u8]) -> Outcome {
        self.repeat(bytes, 1)
    }

    /// Adds a field of `size` bytes. It takes its room even if the value is wrong, so that the labels after it settle.
    pub fn field(&mut self, value: &Value, size: usize, reading: Reading) -> Outcome {
        let number = self.resolve(value, size, reading);
        self.emit(&number.as_ref().unwrap_or(&0).to_le_bytes()[..size])?;
        let (number, bits) = (i128::from(number?), 8 * size as u32);
        let end = 1 << (bits - u32::from(reading != Reading::Plain));
        if (-1 << (bits - 1)..end).contains(&number) {
            Ok(())
        } else {
            Err(format!("{number} does not fit in {bits} bits"))
        }
    }

    /// The number in a field that starts here, or 0 with a reference to fill it in.
    fn resolve(&mut self, value: &Value, size: usize, reading: Reading) -> Outcome<i64> {
        let length = match reading {
            Reading::Relative(length) | Reading::Branch(length) => Some(length as i64),
            _ => None,
        };
        if let Some(number) = value.as_number() {
            return if matches!(reading, Reading::Branch(_)) {
                Err("a branch needs a label".into())
            } else {
                Ok(number)
            };
        }
        if let Some((distance, length)) = self.reach(value).zip(length) {
            return Ok(distance.wrapping_sub(length));
        }
        let since = value.minus.and_then(|minus| self.distance(minus, self.here())).filter(|_| length.is_none());
        let to = value.plus.filter(|_| value.registers.is_empty() && since.is_some() == value.minus.is_some());
        let relative = length.is_some() || since.is_some();
        let suffix = if matches!(reading, Reading::Branch(_)) && size == 4 && value.suffix.is_empty() {
            "@PLT"
        } else {
            value.suffix
        };
        let relocation = RELOCATIONS.iter().find(|known| {
            (known.suffix, known.size) == (suffix, size)
                && (known.relative == relative || known.relative && !suffix.is_empty() && reading == Reading::Plain)
                && !(known.kind == elf::R_X86_64_32 && reading == Reading::SignExtended)
        });
        let (to, relocation) = to.zip(relocation).ok_or("no relocation gives this value")?;
        let addend = value.constant.wrapping_add(since.unwrap_or(0)).wrapping_sub(length.unwrap_or(0));
        if let (Anchor::Label(label), true) = (to, suffix.contains("TLS") || suffix.contains("TPOFF")) {
            self.fragment.labels[label].kind = Some(elf::STT_TLS);
        }
        let offset = self.offset();
        self.piece().references.push(Reference { offset, kind: relocation.kind.0, to, addend });
        Ok(0)
    }
}
