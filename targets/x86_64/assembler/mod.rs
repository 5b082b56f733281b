//! Assembly text to bytes, in AT&T or Intel syntax.
//!
//! The text is assembled whole, again and again, until every label that was used before its definition turns out to be
//! where the pass before left it. Expressions are evaluated as they are read, so nothing is kept between passes but the
//! labels and the choice between short and long branches. Only the last pass's errors count.

mod control;
mod directive;
mod encode;
mod expression;
mod mnemonic;
mod operand;
mod pass;
mod relocation;
#[cfg(test)]
mod tests;
mod text;

pub(super) use operand::{register_name, register_named};
pub(super) use relocation::RELOCATIONS;

use crate::asm::Fragment;
use crate::{Error, Result};
use pass::Assembler;

/// After this many passes, a long branch stays long.
const SHRINKING_PASSES: u32 = 6;
/// After this many, every branch is long.
const RELAXING_PASSES: u32 = 12;
const MAX_PASSES: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Syntax {
    Att,
    Intel,
}

/// Says what is wrong with a statement.
type Outcome<T = ()> = std::result::Result<T, String>;

pub(super) fn assemble(text: &str, syntax: Syntax) -> Result<Fragment> {
    let statements = text::statements(text);
    let mut assembler = Assembler::default();
    for _ in 0..MAX_PASSES {
        let outcome = assembler.run_pass(&statements, syntax)?;
        if assembler.is_settled() {
            return outcome.map(|()| assembler.into_fragment()).map_err(Error::invalid);
        }
    }
    Err(Error::limit(format!("the labels of some assembly still move after {MAX_PASSES} passes")))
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
