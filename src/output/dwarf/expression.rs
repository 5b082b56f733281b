//! Location expressions, and the addresses in them.

use object::elf;

use super::UnitWriter;
use crate::ir::SymbolId;
use crate::ir::debug::{Expression, Gives, WHOLE, Word};
use crate::output::unwind::address_of;
use crate::output::{Format, Image, SectionId, SymbolValue};

impl UnitWriter<'_, '_> {
    /// Whether an expression can name a symbol. It must not make the linker look for one that the code does not need.
    fn has_address(&self, symbol: SymbolId) -> bool {
        // A debugger cannot find the blocks that the JIT gives to threads.
        let is_loaded =
            self.image.position(symbol).is_some_and(|(section, _)| self.image.sections[section].address != 0);
        let has_offset = !is_loaded && self.target.thread_offset_relocation().is_some();
        self.image.entries[symbol.into()].value != SymbolValue::Undefined
            && (self.module.symbols[symbol].tls.is_none() || has_offset)
    }

    pub(super) fn expression(&self, words: &[Word]) -> Option<gimli::write::Expression> {
        let mut expression = gimli::write::Expression::new();
        for word in words {
            match *word {
                Word::Operand(_) => return None,
                Word::Op(op) => expression.op(op),
                Word::Number(number) if (number as i64) < 0 => expression.op_consts(number as i64),
                Word::Number(number) => expression.op_constu(number),
                Word::Symbol(symbol) if !self.has_address(symbol) => return None,
                Word::Symbol(symbol) => {
                    expression.op_addr(address_of(symbol.into()));
                    if self.module.symbols[symbol].tls.is_some() {
                        expression.op(gimli::DW_OP_form_tls_address);
                    }
                }
                Word::Frame(offset) => expression.op_fbreg(offset),
                Word::Contents(register) => expression.op_breg(gimli::Register(register), 0),
                Word::OnEntry(register) => expression.op_entry_value(self.expression(&[Word::Register(register)])?),
                Word::Add(0) => {}
                Word::Add(step) => expression.op_plus_uconst(step),
                Word::Load(8) => expression.op_deref(),
                Word::Load(bytes) => expression.op_deref_size(bytes),
                Word::Register(register) => expression.op_reg(gimli::Register(register)),
                Word::Bytes(ref bytes) => expression.op_implicit_value(bytes[..].into()),
                Word::Piece(bits) if bits.is_multiple_of(8) => expression.op_piece((bits / 8).into()),
                Word::Piece(bits) => expression.op_bit_piece(bits.into(), 0),
            }
        }
        Some(expression)
    }

    /// From the parts of a global variable, in order. One without a symbol may be a constant.
    pub(super) fn global_location<'e>(
        &self,
        parts: impl Iterator<Item = (Option<SymbolId>, &'e Expression)>,
    ) -> Vec<Word> {
        let mut words = Vec::new();
        let mut done = 0;
        for (symbol, Expression { words: own, gives, fragment, .. }) in parts {
            let address = match (symbol, &own[..], gives) {
                _ if fragment.start < done || fragment.is_empty() => continue,
                (_, [Word::Operand(0), Word::Number(_)], Gives::Value) => None,
                (Some(symbol), [Word::Operand(0), ..], Gives::Address | Gives::Value) if self.has_address(symbol) => {
                    Some(Word::Symbol(symbol))
                }
                _ => continue,
            };
            words.extend((done < fragment.start).then(|| Word::Piece(fragment.start - done)));
            words.extend(address.into_iter().chain(own[1..].iter().cloned()));
            words.extend((*gives == Gives::Value).then_some(Word::Op(gimli::DW_OP_stack_value)));
            words.extend((*fragment != WHOLE).then(|| Word::Piece(fragment.end - fragment.start)));
            done = fragment.end;
        }
        words
    }
}

/// Turns each `DW_OP_addr` of a thread-local variable, among the relocations from the `first` on, into the constant
/// that is its offset. gimli has no way to write that.
pub(super) fn make_thread_offsets(image: &mut Image, section: SectionId, first: usize, target: &dyn Format) {
    let Some(kind) = target.thread_offset_relocation() else { return };
    let section = &mut image.sections[section];
    for fixup in section.fixups[first..].iter_mut().filter(|fixup| image.entries[fixup.to].kind == elf::STT_TLS) {
        section.bytes[fixup.offset as usize - 1] = gimli::DW_OP_const8u.0;
        fixup.kind = kind;
    }
}
