//! `DIExpression`: how a variable follows from some values, as a program for DWARF's stack machine.
//!
//! That machine has only 64-bit words, and a register holds anything above a narrow value. Sums, products and bitwise
//! operations do not mind. The others are right only on whole words, and an expression says if it has one of them.

use std::ops::Range;
use std::sync::Arc;

use gimli::DwOp;

use super::constant;
use crate::ir::SymbolId;
use crate::ir::metadata::Node;

/// Some of a variable's bits.
pub(crate) type Fragment = Range<u32>;

pub(crate) const WHOLE: Fragment = 0..u32::MAX;

/// An operation of a DWARF expression. Registers have their DWARF numbers.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum Word {
    /// Stands for one of a record's operands, until it is known where that is.
    Operand(usize),
    /// One that takes no argument.
    Op(DwOp),
    Number(u64),
    Symbol(SymbolId),
    /// Pushes the address at this distance from the register that the frame is addressed from.
    Frame(i64),
    /// Pushes what a register holds.
    Contents(u16),
    /// Pushes what a register held when the function was entered.
    OnEntry(u16),
    Add(u64),
    /// Loads so many bytes.
    Load(u8),
    /// The variable is in this register.
    Register(u16),
    /// The variable has these bytes.
    Bytes(Arc<[u8]>),
    /// Ends the description of so many bits.
    Piece(u32),
}

impl Word {
    /// Extends the low bits of the top of the stack.
    pub fn extend(bits: u32, is_signed: bool, words: &mut Vec<Word>) {
        if bits >= 64 {
            return;
        }
        let unused = Word::Number((64 - bits).into());
        if is_signed {
            words.extend([unused.clone(), Word::Op(gimli::DW_OP_shl), unused, Word::Op(gimli::DW_OP_shra)]);
        } else {
            words.extend([Word::Number((1 << bits) - 1), Word::Op(gimli::DW_OP_and)]);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Gives {
    /// The variable is the one operand.
    Operand,
    Address,
    Value,
    /// The expression has an operation that cannot be put in DWARF and stay right.
    Nothing,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Expression {
    pub words: Vec<Word>,
    pub gives: Gives,
    pub fragment: Fragment,
    /// Whether every operand must have 64 bits.
    pub needs_words: bool,
    /// Whether the result may be wider than the operands.
    pub widens: bool,
}

impl Expression {
    pub fn plain(gives: Gives) -> Expression {
        Expression { words: vec![Word::Operand(0)], gives, fragment: WHOLE, needs_words: false, widens: false }
    }

    /// `is_address` tells whether the operand is where the variable lives, as in `#dbg_declare`.
    pub fn parse(node: Option<Node>, is_address: bool) -> Expression {
        let mut expression = Expression::plain(if is_address { Gives::Address } else { Gives::Operand });
        let Some(node) = node else { return expression };
        if let [.., (_, name), (_, offset), (_, size)] = node.fields[..]
            && name.0 == b"DW_OP_LLVM_fragment"
        {
            let [offset, size] = [offset, size].map(|field| field.int().and_then(|bits| u32::try_from(bits).ok()));
            let fragment = offset.zip(size).and_then(|(offset, size)| Some(offset..offset.checked_add(size)?));
            expression.fragment = fragment.unwrap_or(0..0);
        }
        if expression.translate(&node).is_none() || expression.needs_words && expression.widens {
            expression.gives = Gives::Nothing;
        }
        expression
    }

    fn translate(&mut self, node: &Node) -> Option<()> {
        let words = &mut self.words;
        if node.items().any(|item| item.0 == b"DW_OP_LLVM_arg") {
            words.clear();
        }
        let mut items = node.items();
        while let Some(item) = items.next() {
            let mut number = || items.next().and_then(|item| item.int().or(constant(item).map(i128::from)));
            let mut width = || u32::try_from(number()?).ok().filter(|&bits| bits <= 64);
            match item.0 {
                b"DW_OP_LLVM_fragment" => break,
                b"DW_OP_LLVM_arg" => words.push(Word::Operand(number()?.try_into().ok()?)),
                b"DW_OP_LLVM_convert" => {
                    let bits = width().filter(|&bits| bits > 0)?;
                    Word::extend(bits, number()? == gimli::DW_ATE_signed.0.into(), words);
                    self.widens = true;
                }
                b"DW_OP_LLVM_extract_bits_zext" | b"DW_OP_LLVM_extract_bits_sext" if self.gives != Gives::Address => {
                    words.extend([Word::Number(width()?.into()), Word::Op(gimli::DW_OP_shr)]);
                    Word::extend(width().filter(|&bits| bits > 0)?, item.0.ends_with(b"sext"), words);
                    self.widens = true;
                    self.gives = Gives::Value;
                }
                _ => match DwOp(constant(item)?.try_into().ok()?) {
                    gimli::DW_OP_stack_value => self.gives = Gives::Value,
                    gimli::DW_OP_constu | gimli::DW_OP_consts => words.push(Word::Number(number()? as u64)),
                    gimli::DW_OP_plus_uconst => words.push(Word::Add(number()? as u64)),
                    gimli::DW_OP_deref => words.push(Word::Load(8)),
                    gimli::DW_OP_deref_size => words.push(Word::Load(number()?.try_into().ok()?)),
                    op @ (gimli::DW_OP_plus
                    | gimli::DW_OP_minus
                    | gimli::DW_OP_mul
                    | gimli::DW_OP_and
                    | gimli::DW_OP_or
                    | gimli::DW_OP_xor
                    | gimli::DW_OP_not
                    | gimli::DW_OP_neg) => words.push(Word::Op(op)),
                    gimli::DW_OP_shl if matches!(words.last(), Some(Word::Number(_))) => {
                        words.push(Word::Op(gimli::DW_OP_shl));
                    }
                    // LLVM does not say whether an ordering or a remainder is signed, so those are left out.
                    op @ (gimli::DW_OP_shl
                    | gimli::DW_OP_shr
                    | gimli::DW_OP_shra
                    | gimli::DW_OP_div
                    | gimli::DW_OP_eq
                    | gimli::DW_OP_ne) => {
                        words.push(Word::Op(op));
                        self.needs_words = true;
                    }
                    _ => return None,
                },
            }
        }
        match (self.gives, &words[..]) {
            (Gives::Operand | Gives::Value, [Word::Operand(0)]) => self.gives = Gives::Operand,
            (Gives::Operand, [.., Word::Load(8)]) => {
                words.pop();
                self.gives = Gives::Address;
            }
            (Gives::Operand, _) => return None,
            _ => {}
        }
        Some(())
    }

    pub fn reads_memory(&self) -> bool {
        self.gives == Gives::Address || self.words.iter().any(|word| matches!(word, Word::Load(_)))
    }
}
