//! The directives for data, alignment, sections, symbols and frames.

use gimli::write::CallFrameInstruction;
use object::elf;

use super::pass::{Assembler, Reading};
use super::text::{Cursor, number};
use super::{Outcome, Syntax, fill_with_nops};
use crate::asm::{Label, LabelId, Meaning, Piece, PieceId, Shape, Step};
use crate::output::{Class, FLAG_LETTERS, TYPE_NAMES};

const MAX_ALIGN_LOG2: i64 = 24;

impl Assembler {
    pub fn directive(&mut self, name: &str, cursor: &mut Cursor) -> Outcome {
        match name {
            ".byte" => self.integers(cursor, 1),
            ".short" | ".word" | ".value" | ".hword" | ".2byte" => self.integers(cursor, 2),
            ".long" | ".int" | ".4byte" => self.integers(cursor, 4),
            ".quad" | ".8byte" => self.integers(cursor, 8),
            ".octa" => self.each(cursor, |this, cursor| {
                this.emit(&number(cursor.word()).ok_or("expected a number")?.to_le_bytes())
            }),
            ".float" | ".single" => self.each(cursor, |this, cursor| this.emit(&float::<f32>(cursor)?.to_le_bytes())),
            ".double" => self.each(cursor, |this, cursor| this.emit(&float::<f64>(cursor)?.to_le_bytes())),
            ".uleb128" | ".sleb128" => {
                self.each(cursor, |this, cursor| this.variable_length(cursor, name == ".sleb128"))
            }
            ".ascii" => self.each(cursor, |this, cursor| this.emit(&cursor.string()?)),
            ".asciz" | ".string" => self.each(cursor, |this, cursor| this.emit(&[cursor.string()?, vec![0]].concat())),
            ".zero" | ".skip" | ".space" => {
                let (count, fill) = (self.count(cursor)?, self.optional(cursor)?);
                self.repeat(&[fill.unwrap_or(0) as u8], count)
            }
            ".fill" => {
                let (count, size, value) = (self.count(cursor)?, self.optional(cursor)?, self.optional(cursor)?);
                self.repeat(
                    &u64::from(value.unwrap_or(0) as u32).to_le_bytes()[..size.unwrap_or(1).clamp(0, 8) as usize],
                    count,
                )
            }
            ".nops" => {
                let (count, _longest) = (self.count(cursor)?, self.optional(cursor)?);
                self.nops(count)
            }
            ".p2align" | ".align" | ".balign" => self.alignment(cursor, name == ".p2align"),

            ".text" | ".data" | ".bss" => self.section(&mut Cursor::new(name)),
            ".section" => self.section(cursor),
            ".pushsection" => {
                self.section_stack.push((self.current, self.previous));
                self.section(cursor)
            }
            ".popsection" => self
                .section_stack
                .pop()
                .map(|pair| (self.current, self.previous) = pair)
                .ok_or_else(|| "no section was pushed".into()),
            ".previous" => {
                std::mem::swap(&mut self.current, &mut self.previous);
                Ok(())
            }

            ".globl" | ".global" => self.state(cursor, |label| {
                label.binding = label.binding.filter(|&old| old == elf::STB_WEAK).or(Some(elf::STB_GLOBAL))
            }),
            ".weak" => self.state(cursor, |label| label.binding = Some(elf::STB_WEAK)),
            ".local" => self.state(cursor, |label| label.binding = Some(elf::STB_LOCAL)),
            ".hidden" => self.state(cursor, |label| label.visibility = Some(elf::STV_HIDDEN)),
            ".protected" => self.state(cursor, |label| label.visibility = Some(elf::STV_PROTECTED)),
            ".internal" => self.state(cursor, |label| label.visibility = Some(elf::STV_INTERNAL)),
            ".extern" => self.state(cursor, |_| {}),
            ".type" | ".size" | ".comm" | ".lcomm" | ".symver" => {
                let label = self.label(&cursor.name()?);
                cursor.eat(",");
                self.describe(name, label, cursor)
            }
            ".set" | ".equ" | ".equiv" => {
                let name = cursor.name()?;
                cursor.expect(",").and_then(|()| self.assign(&name, cursor))
            }

            ".intel_syntax" | ".att_syntax" => {
                self.syntax = if name == ".att_syntax" { Syntax::Att } else { Syntax::Intel };
                cursor.eat_word(if name == ".att_syntax" { "prefix" } else { "noprefix" });
                Ok(())
            }
            // These change nothing that a program can see.
            ".file" | ".loc" | ".ident" | ".code64" | ".arch" | ".addrsig" | ".addrsig_sym" | ".cfi_sections"
            | ".warning" => {
                cursor.take_while(|_| true);
                Ok(())
            }
            ".err" | ".error" => Err("the text asks for an error".into()),
            _ => name
                .strip_prefix(".cfi_")
                .map_or_else(|| Err("this directive is not supported".into()), |name| self.frame(name, cursor)),
        }
    }

    /// Reads a list. It goes on after an error, so that the list's size is the same in every pass.
    fn each(&mut self, cursor: &mut Cursor, item: impl Fn(&mut Assembler, &mut Cursor) -> Outcome) -> Outcome {
        let mut outcome = Ok(());
        while !cursor.is_empty() {
            outcome = outcome.and(item(self, cursor));
            if !cursor.eat(",") {
                break;
            }
        }
        outcome
    }

    fn integers(&mut self, cursor: &mut Cursor, size: usize) -> Outcome {
        self.each(cursor, |this, cursor| {
            this.expression(cursor).and_then(|value| this.field(&value, size, Reading::Plain))
        })
    }

    fn variable_length(&mut self, cursor: &mut Cursor, signed: bool) -> Outcome {
        use gimli::leb128::write::Leb128;
        let value = self.constant(cursor)?;
        self.emit(if signed { Leb128::signed(value) } else { Leb128::unsigned(value as u64) }.bytes())
    }

    fn count(&mut self, cursor: &mut Cursor) -> Outcome<u64> {
        self.constant(cursor)?.try_into().map_err(|_| "the count is negative".into())
    }

    /// The next of a directive's arguments, which may be left out.
    fn optional(&mut self, cursor: &mut Cursor) -> Outcome<Option<i64>> {
        let present = cursor.eat(",") && !cursor.is_empty() && !cursor.rest().starts_with(',');
        present.then(|| self.constant(cursor)).transpose()
    }

    fn nops(&mut self, count: u64) -> Outcome {
        let start = self.piece().bytes.len();
        self.repeat(&[0], count)?;
        fill_with_nops(&mut self.piece().bytes[start..]);
        Ok(())
    }

    fn alignment(&mut self, cursor: &mut Cursor, is_log2: bool) -> Outcome {
        let (amount, fill, most) = (self.constant(cursor)?, self.optional(cursor)?, self.optional(cursor)?);
        self.align(if is_log2 { valid_log2(amount)? } else { log2(amount)? }, fill, most)
    }

    fn align(&mut self, align_log2: u8, fill: Option<i64>, most: Option<i64>) -> Outcome {
        let gap = self.offset().next_multiple_of(1 << align_log2) - self.offset();
        let piece = self.piece();
        piece.align_log2 = piece.align_log2.max(align_log2);
        match fill {
            _ if most.is_some_and(|most| most > 0 && gap > most as u64) => Ok(()),
            None | Some(0x90) if piece.shape.has(elf::SHF_EXECINSTR) => self.nops(gap),
            _ => self.repeat(&[fill.unwrap_or(0) as u8], gap),
        }
    }

    fn section(&mut self, cursor: &mut Cursor) -> Outcome {
        let name = if cursor.rest().starts_with('"') {
            cursor.string()?
        } else {
            cursor.take_while(|character| !", \t".contains(character)).into()
        };
        let (mut shape, mut group) = (Shape::by_name(&name).unwrap_or(Shape::UNLOADED), None);
        let letters = if cursor.eat(",") { cursor.string()? } else { Vec::new() };
        for letter in letters.iter().map(|&letter| char::from(letter)).filter(|letter| !"G?".contains(*letter)) {
            let known = FLAG_LETTERS.iter().find(|(known, _)| *known == letter);
            shape.flags.0 |= known.ok_or_else(|| format!("the section flag `{letter}` is not supported"))?.1.0;
        }
        if cursor.eat(",") {
            let kind = type_name(cursor)?;
            shape.kind = TYPE_NAMES.iter().find(|(known, _)| known.as_bytes() == kind).ok_or("unknown section type")?.1;
        }
        if shape.has(elf::SHF_MERGE) {
            shape.entry_size =
                self.optional(cursor)?.and_then(|size| size.try_into().ok()).ok_or("expected the size of an entry")?;
        }
        if letters.contains(&b'G') {
            cursor.expect(",")?;
            group = Some(self.label(&cursor.name()?));
            cursor.expect(",").and_then(|()| cursor.expect("comdat"))?;
        } else if letters.contains(&b'?') {
            group = self.piece().group;
        }
        self.previous = self.current;
        self.current = self.piece_for(&name, shape, group);
        Ok(())
    }

    fn piece_for(&mut self, name: &[u8], shape: Shape, group: Option<LabelId>) -> PieceId {
        let pieces = &mut self.fragment.pieces;
        let known = pieces.iter().find(|(_, piece)| piece.section == name && piece.group == group).map(|(id, _)| id);
        known.unwrap_or_else(|| pieces.push(Piece::new(name, shape, group)))
    }

    /// States something of each symbol in a list.
    fn state(&mut self, cursor: &mut Cursor, change: impl Fn(&mut Label)) -> Outcome {
        self.each(cursor, |this, cursor| {
            let label = this.label(&cursor.name()?);
            change(&mut this.fragment.labels[label]);
            Ok(())
        })
    }

    fn describe(&mut self, directive: &str, label: LabelId, cursor: &mut Cursor) -> Outcome {
        if directive == ".symver" {
            let version = self.label(cursor.take_while(|character| character != ',').trim_end().as_bytes());
            return self.define(version, Meaning::Alias(label, 0));
        }
        if directive == ".type" {
            self.fragment.labels[label].kind = Some(match &*type_name(cursor)? {
                b"function" | b"STT_FUNC" => elf::STT_FUNC,
                b"object" | b"STT_OBJECT" => elf::STT_OBJECT,
                b"tls_object" | b"STT_TLS" => elf::STT_TLS,
                b"gnu_indirect_function" | b"STT_GNU_IFUNC" => elf::STT_GNU_IFUNC,
                b"notype" | b"STT_NOTYPE" => elf::STT_NOTYPE,
                _ => return Err("unknown symbol type".into()),
            });
            return Ok(());
        }
        let size = self.count(cursor)?;
        self.fragment.labels[label].size = Some(size);
        if directive == ".size" {
            return Ok(());
        }
        let align_log2 = self.optional(cursor)?.map_or(Ok(size.clamp(1, 16).ilog2() as u8), log2)?;
        self.fragment.labels[label].kind = Some(elf::STT_OBJECT);
        if directive == ".comm" && self.fragment.labels[label].binding != Some(elf::STB_LOCAL) {
            return self.define(label, Meaning::Common { align_log2 });
        }
        let zeros = self.piece_for(b".bss", Class::Zeros.shape(), None);
        let home = std::mem::replace(&mut self.current, zeros);
        let outcome = self
            .align(align_log2, None, None)
            .and(self.define(label, Meaning::At(zeros, self.offset())))
            .and(self.repeat(&[0], size));
        self.current = home;
        outcome
    }

    fn frame(&mut self, name: &str, cursor: &mut Cursor) -> Outcome {
        use CallFrameInstruction::*;
        let step = match name {
            "startproc" => {
                let nested = self.open_frame.replace((self.current, self.offset(), Vec::new())).is_some();
                return if nested { Err("`.cfi_endproc` is missing".into()) } else { Ok(()) };
            }
            "endproc" => {
                let (piece, start, steps) = self.open_frame.take().ok_or("no `.cfi_startproc` comes before")?;
                let piece = &mut self.fragment.pieces[piece];
                piece.frames.extend((start < piece.size()).then(|| (start..piece.size(), steps)));
                return Ok(());
            }
            "adjust_cfa_offset" => Step::AdjustOffset(self.frame_offset(cursor)?),
            "rel_offset" => Step::SavedAt(frame_register(cursor)?, self.frame_offset(cursor)?),
            "def_cfa" => Step::Plain(Cfa(frame_register(cursor)?, self.frame_offset(cursor)?)),
            "def_cfa_register" => Step::Plain(CfaRegister(frame_register(cursor)?)),
            "def_cfa_offset" => Step::Plain(CfaOffset(self.frame_offset(cursor)?)),
            "offset" => Step::Plain(Offset(frame_register(cursor)?, self.word_offset(cursor)?)),
            "val_offset" => Step::Plain(ValOffset(frame_register(cursor)?, self.word_offset(cursor)?)),
            "signal_frame" => Step::SignalFrame,
            // Unwinders disagree on how a larger number is written.
            "return_column" => match frame_register(cursor)? {
                register if register.0 < 128 => Step::ReturnColumn(register),
                _ => return Err("the return column must be below 128".into()),
            },
            "register" => Step::Plain(Register(frame_register(cursor)?, frame_register(cursor)?)),
            "restore" => Step::Plain(Restore(frame_register(cursor)?)),
            "undefined" => Step::Plain(Undefined(frame_register(cursor)?)),
            "same_value" => Step::Plain(SameValue(frame_register(cursor)?)),
            "remember_state" => Step::Plain(RememberState),
            "restore_state" => Step::Plain(RestoreState),
            _ => return Err("this directive is not supported".into()),
        };
        let offset = self.offset();
        match &mut self.open_frame {
            Some((piece, start, steps)) if *piece == self.current => steps.push(((offset - *start) as u32, step)),
            None if self.current == Piece::FIRST => self.piece().steps.push((offset as u32, step)),
            _ => return Err("no `.cfi_startproc` comes before in this section".into()),
        }
        Ok(())
    }

    /// An offset that the table holds as a number of words.
    fn word_offset(&mut self, cursor: &mut Cursor) -> Outcome<i32> {
        let offset = self.frame_offset(cursor)?;
        if offset % 8 == 0 { Ok(offset) } else { Err("the offset is not a multiple of 8".into()) }
    }

    fn frame_offset(&mut self, cursor: &mut Cursor) -> Outcome<i32> {
        self.constant(cursor)?.try_into().map_err(|_| "the offset is too large".into())
    }
}

/// A register's name or DWARF number, and any comma after it.
fn frame_register(cursor: &mut Cursor) -> Outcome<gimli::Register> {
    cursor.eat("%");
    let word = cursor.word().to_ascii_lowercase();
    cursor.eat(",");
    let named = if word == "rip" { Some(gimli::X86_64::RA) } else { gimli::X86_64::name_to_register(&word) };
    named.or(word.parse().ok().map(gimli::Register)).ok_or_else(|| "expected a register".into())
}

fn type_name(cursor: &mut Cursor) -> Outcome<Vec<u8>> {
    cursor.take_while(|character| "@%".contains(character));
    cursor.name()
}

fn float<F: std::str::FromStr>(cursor: &mut Cursor) -> Outcome<F> {
    cursor.take_while(|character| character != ',').trim_end().parse().map_err(|_| "expected a number".into())
}

fn valid_log2(log2: i64) -> Outcome<u8> {
    if (0..=MAX_ALIGN_LOG2).contains(&log2) { Ok(log2 as u8) } else { Err("the alignment is too large".into()) }
}

fn log2(alignment: i64) -> Outcome<u8> {
    if alignment.count_ones() > 1 {
        Err("the alignment is not a power of two".into())
    } else {
        valid_log2((alignment as u64).max(1).ilog2().into())
    }
}
