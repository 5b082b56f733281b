//! Spells out where a value is, or how it can be computed, as a DWARF expression.

use smallvec::SmallVec;

use super::holders::Held;
use super::spans::Span;
use crate::ir::debug::{Binding, Expression, Fragment, Gives, Name, Operand, Point, Tracker, Word};
use crate::ir::{Function, Op, Type, Value, sort_by_key};
use crate::machine::{ArgumentPlace, Backend, Class, DescribedCall, FrameLayout, Storage};

/// A value that takes more words than this to compute is left out.
const MAX_WORDS: usize = 40;

/// The place in the code that an expression is for.
#[derive(Clone, Copy)]
pub(super) struct Here {
    pub span: Option<u32>,
    pub has_frame: bool,
    pub point: Option<Point>,
    /// Not for a variable of an inlined call: gdb 13 would look for the arguments in the wrong frame.
    pub has_entry_values: bool,
}

impl Here {
    /// Only what is true of the whole function can be said there.
    pub const ANYWHERE: Here = Here { span: None, has_frame: true, point: None, has_entry_values: false };
}

pub(super) struct Speller<'a> {
    pub function: &'a Function,
    pub tracker: &'a Tracker,
    pub backend: &'a dyn Backend,
    pub frame: &'a FrameLayout,
    pub spill_offset: i32,
    pub places: &'a [ArgumentPlace],
    pub held: &'a Held,
}

/// Adds a word, and folds a constant into the address before it.
fn append(words: &mut Vec<Word>, word: Word) {
    match (&mut words[..], word) {
        ([.., Word::Frame(offset)], Word::Add(step)) => *offset = offset.wrapping_add(step as i64),
        ([.., Word::Number(step)], Word::Op(gimli::DW_OP_plus)) if (*step as i64) >= 0 => {
            let step = *step;
            words.pop();
            append(words, Word::Add(step));
        }
        (_, word) => words.push(word),
    }
}

fn in_callers_frame(offset: u32) -> [Word; 2] {
    [Word::Op(gimli::DW_OP_call_frame_cfa), Word::Add(offset.into())]
}

/// One expression for the disjoint pieces of a variable of `size` bits.
pub(super) fn join(mut pieces: Vec<(Fragment, Vec<Word>)>, size: Option<u32>) -> Option<Vec<Word>> {
    sort_by_key(&mut pieces, |(fragment, _)| fragment.start);
    if pieces.first()?.0 == (0..size.unwrap_or(u32::MAX)) {
        return pieces.pop().map(|(_, words)| words);
    }
    let mut joined = Vec::new();
    let mut done = 0;
    for (fragment, words) in pieces {
        joined.extend((done < fragment.start).then(|| Word::Piece(fragment.start - done)));
        joined.extend(words);
        joined.push(Word::Piece(fragment.end - fragment.start));
        done = fragment.end;
    }
    // Without a last piece, a debugger would show zeros for the rest.
    joined.extend(size.filter(|&size| done < size).map(|size| Word::Piece(size - done)));
    Some(joined)
}

impl Speller<'_> {
    fn renamed(&self, name: Name, here: Here) -> Name {
        self.tracker.renamed(name, here.point.and_then(|point| point.renaming))
    }

    /// What the operands of a binding are called here.
    pub fn names(&self, binding: &Binding, first_name: u32, here: Here) -> SmallVec<[Name; 2]> {
        binding.operands.iter().map(|name| self.renamed(Name(name.0 + first_name), here)).collect()
    }

    /// Where so many bits of a variable are.
    pub fn location(
        &self,
        expression: &Expression,
        names: &[Name],
        bits: Option<u32>,
        here: Here,
    ) -> Option<Vec<Word>> {
        let type_of = |&name: &Name| self.tracker.names[name].ty;
        // Nothing says how a value that is narrower than its variable is to be extended, unless it is a truth value.
        let fills = |ty: Type| ty == Type::I1 || ty.is_float() || bits.is_none_or(|bits| bits <= 8 * ty.bytes());
        let is_exact = match expression.gives {
            Gives::Nothing => false,
            _ if expression.needs_words => names.iter().all(|name| type_of(name).bits() == 64),
            Gives::Address => true,
            _ => expression.widens || expression.reads_memory() || names.iter().map(type_of).any(fills),
        };
        if !is_exact {
            return None;
        }
        if expression.gives == Gives::Operand
            && let Some(words) = self.as_it_is(*names.first()?, here)
        {
            return Some(words);
        }
        let mut words = Vec::new();
        for word in &expression.words {
            match *word {
                Word::Operand(number) => {
                    let name = names.get(number)?;
                    self.push_name(*name, here, &mut words)?;
                    if !type_of(name).bits().is_multiple_of(8) {
                        Word::extend(type_of(name).bits(), false, &mut words);
                    }
                }
                _ => append(&mut words, word.clone()),
            }
        }
        if expression.gives == Gives::Address {
            return Some(words);
        }
        words.push(Word::Op(gimli::DW_OP_stack_value));
        bits.is_none_or(|bits| bits <= 64).then_some(words)
    }

    fn storage(&self, value: Value, here: Here) -> Option<Storage> {
        let span = here.span?;
        let ranges = self.held.get(&value)?;
        let (range, storage) = ranges.get(ranges.partition_point(|(range, _)| range.end <= span))?;
        (range.start <= span).then_some(*storage)
    }

    fn argument_place(&self, value: Value) -> Option<ArgumentPlace> {
        let params = self.function.blocks[Function::ENTRY].params.iter().zip(self.places);
        params.take_while(|_| self.function[value].op == Op::Param).find(|&(&param, _)| param == value).map(|it| *it.1)
    }

    /// The address of memory that holds a value.
    fn address(&self, value: Value, here: Here) -> Option<SmallVec<[Word; 2]>> {
        match (self.storage(value, here), self.argument_place(value)) {
            _ if !here.has_frame => None,
            (_, Some(ArgumentPlace::Stack(offset))) => Some(in_callers_frame(offset).into()),
            (Some(Storage::Spill(offset)), _) => {
                Some(smallvec::smallvec![Word::Frame(i64::from(self.spill_offset) + i64::from(offset))])
            }
            _ => None,
        }
    }

    /// A location that needs no arithmetic, and so suits a value of any size.
    fn as_it_is(&self, name: Name, here: Here) -> Option<Vec<Word>> {
        let named = &self.tracker.names[name];
        match named.held {
            _ if !named.ty.lane_bits().is_multiple_of(8) => None,
            Operand::Bytes(ref bytes) => Some(vec![Word::Bytes(bytes.clone())]),
            Operand::Value(value) => match self.storage(value, here) {
                Some(Storage::Register(reg)) => Some(vec![Word::Register(self.backend.dwarf_register(reg)?)]),
                _ => self.address(value, here).map(SmallVec::into_vec),
            },
            _ => None,
        }
    }

    /// Pushes a value of at most 64 bits, with anything above it.
    fn push_held(&self, held: &Operand, ty: Type, here: Here, words: &mut Vec<Word>) -> Option<()> {
        let integer = |reg: crate::machine::Reg| self.backend.dwarf_register(reg).filter(|_| reg.class() == Class::Int);
        match *held {
            Operand::Bits(bits) => words.push(Word::Number(bits)),
            Operand::Symbol(symbol) => words.push(Word::Symbol(symbol)),
            Operand::Slot(slot, size) if here.has_frame && self.function.slots[slot].size == size => {
                words.push(Word::Frame((*self.frame.slot_offsets.get(slot)?)?.into()));
            }
            Operand::Value(value) if ty.bits() <= 64 => match (self.storage(value, here), self.argument_place(value)) {
                (_, Some(ArgumentPlace::Copy(offset))) => words.extend(in_callers_frame(offset)),
                (Some(Storage::Register(reg)), _) => words.push(Word::Contents(integer(reg)?)),
                _ if let Some(address) = self.address(value, here) => {
                    words.extend(address.into_iter().chain([Word::Load(ty.bytes() as u8)]));
                }
                (_, Some(ArgumentPlace::Register(reg))) if here.has_entry_values => {
                    words.push(Word::OnEntry(integer(reg)?))
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }

    fn push_name(&self, name: Name, here: Here, words: &mut Vec<Word>) -> Option<()> {
        let named = &self.tracker.names[name];
        if words.len() > MAX_WORDS {
            return None;
        }
        if self.push_held(&named.held, named.ty, here, words).is_some() {
            return Some(());
        }
        let (op, args) = named.recipe.as_ref()?;
        self.push_name(self.renamed(args[0], here), here, words)?;
        if matches!(op, Op::ZExt | Op::SExt | Op::LShr | Op::AShr | Op::PtrToInt) {
            Word::extend(self.tracker.names[args[0]].ty.bits(), matches!(op, Op::SExt | Op::AShr), words);
        }
        let operation = match op {
            Op::Add | Op::PtrAdd => gimli::DW_OP_plus,
            Op::Sub => gimli::DW_OP_minus,
            Op::Mul => gimli::DW_OP_mul,
            Op::And => gimli::DW_OP_and,
            Op::Or => gimli::DW_OP_or,
            Op::Xor => gimli::DW_OP_xor,
            Op::Shl => gimli::DW_OP_shl,
            Op::LShr => gimli::DW_OP_shr,
            Op::AShr => gimli::DW_OP_shra,
            _ => return Some(()),
        };
        self.push_name(self.renamed(args[1], here), here, words)?;
        append(words, Word::Op(operation));
        Some(())
    }

    /// The calls by name, with those of their arguments that outlast them, and every tail call: a debugger trusts the
    /// arguments only if it can rule out that the function was entered again without a call.
    pub fn calls(&self, spans: &[Span]) -> Vec<DescribedCall> {
        let function = self.function;
        let describe = |(index, span): (usize, &Span)| {
            let (call, is_tail) = span.call?;
            let places = self.backend.argument_places(&function.calls[function[call].op.call()?].signature);
            let here =
                Here { span: Some(index as u32), has_frame: span.has_frame, point: None, has_entry_values: true };
            let argument = |(&arg, place): (&Value, ArgumentPlace)| {
                let ArgumentPlace::Register(reg) = place else { return None };
                let mut words = Vec::new();
                self.push_held(&Operand::of(function, arg), function[arg].ty, here, &mut words)?;
                Some((self.backend.dwarf_register(reg).filter(|_| reg.class() == Class::Int)?, words))
            };
            // A call that several paths share has other arguments on each.
            let args = function[call].args.iter().zip(places).filter(|_| span.points.len() == 1);
            let arguments: Vec<_> = args.filter_map(argument).collect();
            let callee = function.callee(call);
            let is_wanted = is_tail || callee.is_some() && !arguments.is_empty();
            is_wanted.then_some(DescribedCall { end: span.bytes.end, callee, is_tail, arguments })
        };
        spans.iter().enumerate().filter_map(describe).collect()
    }
}
