//! The front end for GNU assembler syntax, which every target shares: text to a [`Fragment`].
//!
//! A statement may use a label that is defined further on, and its size may depend on where that is. So the text is
//! assembled whole, again and again, until every such label turns out to be where the pass before left it. Expressions
//! are evaluated as they are read, and nothing is kept between passes but the labels. Only the last pass's errors count.
//!
//! A target supplies a [`Dialect`]: its instructions, its relocations and a few facts of spelling.

mod control;
mod directive;
mod expression;
mod fragment;
mod frame;
pub(crate) mod inline;
mod pass;
mod section;
mod text;

use object::Endianness;

use crate::{Error, ErrorKind};
pub(crate) use expression::Value;
pub(crate) use fragment::*;
pub(crate) use pass::{Assembler, fit};
pub(crate) use section::{FLAG_LETTERS, Shape, TYPE_NAMES};
pub(crate) use text::{Cursor, is_word_character};

/// What one target's assembly has of its own.
pub(crate) trait Dialect: Sized {
    /// What starts a comment that runs to the end of its line. Those of C always work too.
    const COMMENT: &'static str;
    /// The size of a `.word`.
    const WORD_BYTES: usize;
    /// Whether `name = value` defines a symbol, as `.set` does.
    const ASSIGNS_WITH_EQUALS: bool = true;
    /// Whether `.align` takes a power of two, as `.p2align` does, and not a number of bytes.
    const ALIGNS_BY_POWER: bool = false;
    /// A filler for alignment that asks for no-ops of any length.
    const NOP_BYTE: Option<i64> = None;

    fn byte_order(&self) -> Endianness;

    /// The gap is all zeros to begin with.
    fn fill_with_nops(&self, gap: &mut [u8]);

    /// Parses and emits a statement that is no directive.
    fn instruction(assembler: &mut Assembler<Self>, cursor: Cursor) -> Outcome;

    /// Adds the reference that fills in a datum of `size` bytes, which comes next and whose value is no plain number.
    fn relocate_datum(assembler: &mut Assembler<Self>, value: &Value, size: usize) -> Outcome;

    /// Carries out a directive that the shared ones do not include.
    fn directive(_assembler: &mut Assembler<Self>, _name: &str, _cursor: &mut Cursor) -> Outcome {
        Err(Fault::unsupported("this directive is not supported"))
    }

    /// Forgets what the statements of the last pass have changed.
    fn start_pass(&mut self) {}

    /// The usual spelling of the relocation that `symbol@word` asks for.
    fn relocation_suffix(_word: &str) -> Option<&'static str> {
        None
    }

    /// Whether an address is an expression with registers in it, as in Intel's `table[rax + 4*rcx]`.
    fn has_registers_in_sums(&self) -> bool {
        false
    }

    /// Reads a register in such an expression, and gives the target's number for it.
    fn register_in_sum(&self, _cursor: &mut Cursor) -> Option<usize> {
        None
    }

    /// Where the code round the text has a label, counted from the text's start. `1b` and `1f` are relative to `here`.
    /// The text's own definitions come first.
    fn outside_label(&self, _name: &[u8], _here: u64) -> Option<i64> {
        None
    }
}

/// What is wrong with a statement.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    kind: ErrorKind,
    why: String,
}

pub(crate) type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    pub fn unsupported(why: impl Into<String>) -> Fault {
        Fault { kind: ErrorKind::Unsupported, why: why.into() }
    }

    pub fn limit(why: impl Into<String>) -> Fault {
        Fault { kind: ErrorKind::Limit, why: why.into() }
    }

    fn within(self, statement: &str) -> Error {
        Error::new(self.kind, format!("in assembly `{}`: {}", statement.replace('\t', " "), self.why))
    }
}

impl<T: Into<String>> From<T> for Fault {
    fn from(why: T) -> Fault {
        Fault { kind: ErrorKind::Invalid, why: why.into() }
    }
}
