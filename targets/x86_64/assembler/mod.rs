//! AT&T and Intel syntax, as a dialect of the shared assembler.

mod decoration;
mod encode;
mod field;
mod mnemonic;
mod operand;
mod relocation;
#[cfg(test)]
mod tests;

pub(super) use operand::{register_name, register_named};
pub(super) use relocation::RELOCATIONS;

use object::Endianness;

use crate::Result;
use crate::asm::{self, Cursor, Dialect, Fault, Fragment, Outcome, Value};
use field::{BranchSize, Reading};

type Assembler = asm::Assembler<X86Dialect>;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Syntax {
    Att,
    Intel,
}

pub(super) struct X86Dialect {
    first_syntax: Syntax,
    syntax: Syntax,
    /// The size of each branch that has a choice. They last from one pass to the next.
    branches: Vec<BranchSize>,
    branches_seen: usize,
}

pub(super) fn assemble(text: &str, syntax: Syntax) -> Result<Fragment> {
    Assembler::new(X86Dialect { first_syntax: syntax, syntax, branches: Vec::new(), branches_seen: 0 }).assemble(text)
}

impl Dialect for X86Dialect {
    const COMMENT: &'static str = "#";
    const WORD_BYTES: usize = 2;
    const NOP_BYTE: Option<i64> = Some(0x90);

    fn byte_order(&self) -> Endianness {
        Endianness::Little
    }

    fn fill_with_nops(&self, gap: &mut [u8]) {
        fill_with_nops(gap);
    }

    fn instruction(assembler: &mut Assembler, cursor: Cursor) -> Outcome {
        assembler.instruction(cursor)
    }

    fn relocate_datum(assembler: &mut Assembler, value: &Value, size: usize) -> Outcome {
        assembler.relocate(value, size, Reading::Plain)
    }

    fn directive(assembler: &mut Assembler, name: &str, cursor: &mut Cursor) -> Outcome {
        if let Some(name) = name.strip_prefix(".cfi_") {
            return assembler.frame_directive(name, cursor, |register| match register {
                "rip" => Some(gimli::X86_64::RA),
                _ => gimli::X86_64::name_to_register(register),
            });
        }
        let (syntax, registers) = match name {
            ".att_syntax" => (Syntax::Att, "prefix"),
            ".intel_syntax" => (Syntax::Intel, "noprefix"),
            ".code64" => return Ok(()),
            _ => return Err(Fault::unsupported("this directive is not supported")),
        };
        assembler.dialect.syntax = syntax;
        cursor.eat_word(registers);
        Ok(())
    }

    fn start_pass(&mut self) {
        self.syntax = self.first_syntax;
        self.branches_seen = 0;
    }

    fn relocation_suffix(word: &str) -> Option<&'static str> {
        let mut suffixes = RELOCATIONS.iter().map(|relocation| relocation.suffix);
        suffixes.find(|suffix| suffix.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(word)))
    }

    fn has_registers_in_sums(&self) -> bool {
        self.syntax == Syntax::Intel
    }

    fn register_in_sum(&self, cursor: &mut Cursor) -> Option<usize> {
        operand::register(cursor, self.syntax).map(|register| register as usize)
    }
}

/// The no-ops that Intel recommends, by length.
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

pub(super) fn fill_with_nops(gap: &mut [u8]) {
    gap.chunks_mut(NOPS.len()).for_each(|chunk| chunk.copy_from_slice(NOPS[chunk.len() - 1]));
}
