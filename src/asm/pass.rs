//! The passes over the statements: labels, the current piece, and the bytes that go into it.

use std::rc::Rc;

use object::{Endian, elf};

use super::control::Control;
use super::text::{Cursor, statements};
use super::{Anchor, Dialect, Fault, Fragment, Label, LabelId, Meaning, Outcome, Piece, PieceId, Reference};
use super::{Shape, Steps};
use crate::ir::Arena;
use crate::ir::hash::Map;
use crate::{Error, Result};

const MAX_PASSES: u32 = 20;
/// The most bytes that some text may make.
const MAX_BYTES: u64 = 1 << 28;

pub(crate) struct Assembler<D> {
    pub dialect: D,
    /// Counted from 1.
    pub pass: u32,
    pub fragment: Fragment,
    pub(super) state: PassState,
    by_name: Map<Vec<u8>, LabelId>,
    /// By the number, and how many labels had it before. With -1 it is one that comes before the text.
    by_number: Map<(u32, i64), LabelId>,
    definitions: Arena<LabelId, Definition>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Definition {
    None,
    /// See [`Dialect::outside_label`].
    Outside,
    /// The last pass that defined the label.
    InPass(u32),
}

/// What each pass starts afresh.
#[derive(Default)]
pub(super) struct PassState {
    pub control: Control,
    pub current: PieceId,
    pub previous: PieceId,
    /// The pieces but the first, by their sections and groups.
    pub named_pieces: Map<(Vec<u8>, Option<LabelId>), PieceId>,
    pub section_stack: Vec<(PieceId, PieceId)>,
    /// Where `.cfi_startproc` was, and the steps since.
    pub open_frame: Option<(PieceId, u64, Steps)>,
    /// Each `name:` so far, and its offset.
    labels_met: Vec<(Vec<u8>, u64)>,
    number_counts: Map<u32, i64>,
    /// What each label was taken to mean before its definition was reached.
    guesses: Vec<(LabelId, Meaning)>,
    bytes_made: u64,
}

/// Fits a number, signed or not, into a field, and extends its sign again.
pub(crate) fn fit(number: i64, bits: u32) -> Outcome<i64> {
    if (-1 << (bits - 1)..1 << bits).contains(&i128::from(number)) {
        Ok(number << (64 - bits) >> (64 - bits))
    } else {
        Err(format!("{number} does not fit in {bits} bits").into())
    }
}

impl<D: Dialect> Assembler<D> {
    pub fn new(dialect: D) -> Assembler<D> {
        Assembler {
            dialect,
            pass: 0,
            fragment: Fragment::default(),
            state: PassState::default(),
            by_name: Map::default(),
            by_number: Map::default(),
            definitions: Arena::default(),
        }
    }

    pub fn assemble(&mut self, text: &str) -> Result<Fragment> {
        debug_assert_eq!(self.pass, 0, "an assembler serves one text");
        let statements = statements(text, D::COMMENT);
        while self.pass < MAX_PASSES {
            let first_error = self.run_pass(&statements)?;
            if self.state.guesses.iter().all(|&(label, guess)| self.fragment.labels[label].meaning == guess) {
                first_error.map_or_else(|| self.check_nothing_is_open(), Err)?;
                // A condition may have hidden a label that an earlier pass defined.
                for label in self.definitions.keys() {
                    if !self.is_defined(label) {
                        self.fragment.labels[label].meaning = Meaning::Undefined;
                    }
                }
                return Ok(std::mem::take(&mut self.fragment));
            }
        }
        Err(Error::limit(format!("the labels of some assembly still move after {MAX_PASSES} passes")))
    }

    /// Each `name:` of the text that was assembled, numbers included, and its offset.
    pub fn into_labels(self) -> Vec<(Vec<u8>, u64)> {
        self.state.labels_met
    }

    /// Goes on after a statement that is wrong, since a later pass may know better, and gives the first such error.
    fn run_pass(&mut self, statements: &[Rc<str>]) -> Result<Option<Error>> {
        self.pass += 1;
        self.fragment.pieces = [Piece::new(b".text", Shape::TEXT, None)].into_iter().collect();
        self.state = PassState { control: Control::new(statements, D::COMMENT), ..PassState::default() };
        self.dialect.start_pass();
        let mut first_error = None;
        while let Some(statement) = self.state.control.next()? {
            if let Err(fault) = self.statement(Cursor::new(&statement)) {
                first_error.get_or_insert_with(|| fault.within(&statement));
            }
        }
        Ok(first_error)
    }

    fn check_nothing_is_open(&self) -> Result<()> {
        let is_missing = |label| !self.is_defined(label) && self.definitions[label] != Definition::Outside;
        let missing = self.by_number.iter().filter(|&(_, &label)| is_missing(label)).map(|((number, _), _)| number);
        let why = match missing.min() {
            Some(number) => format!("no label `{number}` follows `{number}f`"),
            None if self.state.open_frame.is_some() => "`.cfi_endproc` is missing".to_owned(),
            None if self.state.control.has_open_condition() => "`.endif` is missing".to_owned(),
            None => return Ok(()),
        };
        Err(Error::invalid(format!("in assembly: {why}")))
    }

    fn statement(&mut self, mut cursor: Cursor) -> Outcome {
        while let Some(name) = cursor.name_before(":") {
            if self.state.control.is_active() {
                self.define_here(name)?;
            }
        }
        if self.skips(cursor)? {
            return Ok(());
        }
        if D::ASSIGNS_WITH_EQUALS
            && let Some(name) = cursor.name_before("=")
        {
            return self.assign(&name, &mut cursor).and(cursor.expect_end());
        }
        if cursor.is_empty() || self.expands(cursor)? {
            Ok(())
        } else if cursor.rest().starts_with('.') {
            self.directive(&cursor.word().to_ascii_lowercase(), &mut cursor)?;
            cursor.expect_end()
        } else {
            D::instruction(self, cursor)
        }
    }

    fn define_here(&mut self, name: Vec<u8>) -> Outcome {
        let label = match str::from_utf8(&name).ok().and_then(|digits| digits.parse().ok()) {
            Some(number) => {
                let label = self.numbered_label(number, true)?;
                *self.state.number_counts.entry(number).or_default() += 1;
                label
            }
            None => self.label(&name),
        };
        self.state.labels_met.push((name, self.offset()));
        self.define(label, Meaning::At(self.state.current, self.offset()))
    }

    fn new_label(&mut self, name: &[u8], outside: Option<i64>) -> LabelId {
        self.definitions.push(if outside.is_some() { Definition::Outside } else { Definition::None });
        let meaning = outside.map_or(Meaning::Undefined, |offset| Meaning::At(Piece::FIRST, offset as u64));
        self.fragment.labels.push(Label { name: name.to_vec(), meaning, ..Label::default() })
    }

    pub(super) fn label(&mut self, name: &[u8]) -> LabelId {
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        let label = self.new_label(name, self.dialect.outside_label(name, self.offset()));
        self.by_name.insert(name.to_vec(), label);
        label
    }

    /// The next label with this number, or the last.
    pub(super) fn numbered_label(&mut self, number: u32, next: bool) -> Outcome<LabelId> {
        let position = self.state.number_counts.get(&number).copied().unwrap_or(0) - i64::from(!next);
        if let Some(&known) = self.by_number.get(&(number, position)) {
            return Ok(known);
        }
        let spelling = format!("{number}{}", if next { 'f' } else { 'b' });
        let outside = self.dialect.outside_label(spelling.as_bytes(), self.offset());
        if position < 0 && outside.is_none() {
            return Err(format!("no label `{number}` comes before").into());
        }
        let label = self.new_label(b"", outside);
        self.by_number.insert((number, position), label);
        Ok(label)
    }

    /// Whether this pass has reached the label's definition.
    fn is_defined(&self, label: LabelId) -> bool {
        self.definitions[label] == Definition::InPass(self.pass)
    }

    pub(super) fn is_name_defined(&self, name: &[u8]) -> bool {
        self.by_name.get(name).is_some_and(|&label| self.is_defined(label))
    }

    pub(super) fn define(&mut self, label: LabelId, meaning: Meaning) -> Outcome {
        if self.is_defined(label) {
            return Err(format!("`{}` is already defined", self.fragment.labels[label].name.escape_ascii()).into());
        }
        self.fragment.labels[label].meaning = meaning;
        self.definitions[label] = Definition::InPass(self.pass);
        Ok(())
    }

    /// Gives a name to the value of an expression. A name for a constant can be given again.
    pub(super) fn assign(&mut self, name: &[u8], cursor: &mut Cursor) -> Outcome {
        let value = self.expression(cursor)?;
        if name == b"." || value.minus.is_some() || !value.registers.is_empty() || !value.suffix.is_empty() {
            return Err("a symbol cannot have this value".into());
        }
        let meaning = match (value.plus, value.plus.and_then(|anchor| self.position(anchor))) {
            (_, Some((piece, offset))) => Meaning::At(piece, offset.wrapping_add_signed(value.constant)),
            (Some(Anchor::Label(to)), None) => Meaning::Alias(to, value.constant),
            _ => Meaning::Constant(value.constant),
        };
        let label = self.label(name);
        if matches!(self.fragment.labels[label].meaning, Meaning::Constant(_)) {
            self.definitions[label] = Definition::None;
        }
        self.define(label, meaning)
    }

    /// What a label means, and whether that is a guess, which the end of the pass must confirm.
    pub(super) fn consult(&mut self, label: LabelId) -> (Meaning, bool) {
        let meaning = self.fragment.labels[label].meaning;
        let is_guess = !self.is_defined(label);
        if is_guess {
            self.state.guesses.push((label, meaning));
        }
        (meaning, is_guess)
    }

    pub(super) fn piece(&mut self) -> &mut Piece {
        &mut self.fragment.pieces[self.state.current]
    }

    pub fn offset(&self) -> u64 {
        self.fragment.pieces[self.state.current].size()
    }

    pub fn here(&self) -> Anchor {
        Anchor::At(self.state.current, self.offset())
    }

    pub fn position(&self, anchor: Anchor) -> Option<(PieceId, u64)> {
        match anchor {
            Anchor::At(piece, offset) => Some((piece, offset)),
            Anchor::Label(label) => match self.fragment.labels[label].meaning {
                Meaning::At(piece, offset) => Some((piece, offset)),
                _ => None,
            },
        }
    }

    /// Known only within one piece, since the linker decides how far apart sections are.
    pub fn distance(&self, from: Anchor, to: Anchor) -> Option<i64> {
        let (from_piece, start) = self.position(from)?;
        let (to_piece, end) = self.position(to)?;
        (from_piece == to_piece).then(|| end.wrapping_sub(start) as i64)
    }

    /// Adds a relocation for what is emitted next.
    pub fn refer(&mut self, kind: u32, to: Anchor, addend: i64) {
        let offset = self.offset();
        self.piece().references.push(Reference { offset, kind, to, addend });
    }

    /// Adds `count` copies of some bytes.
    pub(super) fn repeat(&mut self, bytes: &[u8], count: u64) -> Outcome {
        let piece = &mut self.fragment.pieces[self.state.current];
        let size = count.saturating_mul(bytes.len() as u64);
        if piece.shape.kind == elf::SHT_NOBITS {
            if bytes.iter().any(|&byte| byte != 0) {
                return Err("this section can hold only zeros".into());
            }
            let zeros = piece.zeros.checked_add(size).filter(|&size| size < 1 << 47);
            piece.zeros = zeros.ok_or_else(|| Fault::limit("the section is too large"))?;
        } else if size > MAX_BYTES - self.state.bytes_made {
            return Err(Fault::limit(format!("assembly may make at most {} MiB", MAX_BYTES >> 20)));
        } else {
            self.state.bytes_made += size;
            piece.bytes.extend(bytes.iter().cycle().take(size as usize));
        }
        Ok(())
    }

    pub fn emit(&mut self, bytes: &[u8]) -> Outcome {
        self.repeat(bytes, 1)
    }

    /// Adds a field of `size` bytes. It takes its room even if the number is wrong, so that the labels after it settle.
    pub fn emit_field(&mut self, number: Outcome<i64>, size: usize) -> Outcome {
        let number = number.and_then(|number| fit(number, 8 * size as u32));
        let order = self.dialect.byte_order();
        let bytes = order.write_i64(*number.as_ref().unwrap_or(&0));
        self.emit(if order.is_big_endian() { &bytes[8 - size..] } else { &bytes[..size] })?;
        number.map(drop)
    }
}
