//! The directives for data, alignment, sections and symbols.

use object::{Endian, elf};

use super::text::{Cursor, number};
use super::{
    Assembler, Dialect, FLAG_LETTERS, Fault, Label, LabelId, Meaning, Outcome, Piece, PieceId, Shape, TYPE_NAMES,
};

const MAX_ALIGN_LOG2: i64 = 24;

impl<D: Dialect> Assembler<D> {
    pub(super) fn directive(&mut self, name: &str, cursor: &mut Cursor) -> Outcome {
        match name {
            ".byte" => self.integers(cursor, 1),
            ".short" | ".value" | ".hword" | ".2byte" => self.integers(cursor, 2),
            ".word" => self.integers(cursor, D::WORD_BYTES),
            ".long" | ".int" | ".4byte" => self.integers(cursor, 4),
            ".quad" | ".8byte" => self.integers(cursor, 8),
            ".octa" => self.each(cursor, |this, cursor| {
                this.repeat_number(number(cursor.word()).ok_or("expected a number")?, 16, 1)
            }),
            ".float" | ".single" => {
                self.each(cursor, |this, cursor| this.repeat_number(float::<f32>(cursor)?.to_bits().into(), 4, 1))
            }
            ".double" => {
                self.each(cursor, |this, cursor| this.repeat_number(float::<f64>(cursor)?.to_bits().into(), 8, 1))
            }
            ".uleb128" | ".sleb128" => {
                self.each(cursor, |this, cursor| this.variable_length(cursor, name == ".sleb128"))
            }
            ".ascii" => self.each(cursor, |this, cursor| this.emit(&cursor.string()?)),
            ".asciz" | ".string" => self.each(cursor, |this, cursor| this.emit(&[cursor.string()?, vec![0]].concat())),
            ".zero" | ".skip" | ".space" => {
                let count = self.count(cursor)?;
                let fill = self.optional(cursor)?.unwrap_or(0);
                self.repeat(&[fill as u8], count)
            }
            ".fill" => {
                let count = self.count(cursor)?;
                let size = self.optional(cursor)?.unwrap_or(1).clamp(0, 8);
                // Only the low four bytes of the value count.
                let value = self.optional(cursor)?.unwrap_or(0) as u32;
                self.repeat_number(value.into(), size as usize, count)
            }
            ".nops" => {
                let count = self.count(cursor)?;
                let _longest = self.optional(cursor)?;
                self.nops(count)
            }
            ".p2align" | ".align" | ".balign" => {
                self.alignment(cursor, name == ".p2align" || name == ".align" && D::ALIGNS_BY_POWER)
            }

            ".text" | ".data" | ".bss" => self.section(&mut Cursor::new(name)),
            ".section" => self.section(cursor),
            ".pushsection" => {
                self.state.section_stack.push((self.state.current, self.state.previous));
                self.section(cursor)
            }
            ".popsection" => {
                (self.state.current, self.state.previous) =
                    self.state.section_stack.pop().ok_or("no section was pushed")?;
                Ok(())
            }
            ".previous" => {
                std::mem::swap(&mut self.state.current, &mut self.state.previous);
                Ok(())
            }

            // A weak symbol is global already.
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

            // These change nothing that a program can see.
            ".file" | ".loc" | ".ident" | ".arch" | ".addrsig" | ".addrsig_sym" | ".warning" => {
                cursor.take_while(|_| true);
                Ok(())
            }
            ".err" | ".error" => Err("the text asks for an error".into()),
            _ => D::directive(self, name, cursor),
        }
    }

    /// Reads a list. It goes on after an error, so that the list's size is the same in every pass.
    fn each(&mut self, cursor: &mut Cursor, item: impl Fn(&mut Self, &mut Cursor) -> Outcome) -> Outcome {
        let mut outcome = Ok(());
        while !cursor.is_empty() {
            outcome = outcome.and(item(self, cursor));
            if !cursor.eat(",") {
                break;
            }
        }
        outcome
    }

    pub fn integers(&mut self, cursor: &mut Cursor, size: usize) -> Outcome {
        self.each(cursor, |this, cursor| {
            let value = this.expression(cursor)?;
            let number = value.as_number().map_or_else(|| D::relocate_datum(this, &value, size).map(|()| 0), Ok);
            this.emit_field(number, size)
        })
    }

    fn repeat_number(&mut self, number: u128, size: usize, count: u64) -> Outcome {
        let bytes = &mut number.to_le_bytes()[..size];
        if self.dialect.byte_order().is_big_endian() {
            bytes.reverse();
        }
        self.repeat(bytes, count)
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
        self.dialect.fill_with_nops(&mut self.fragment.pieces[self.state.current].bytes[start..]);
        Ok(())
    }

    fn alignment(&mut self, cursor: &mut Cursor, is_log2: bool) -> Outcome {
        let amount = self.constant(cursor)?;
        let fill = self.optional(cursor)?;
        let most = self.optional(cursor)?;
        self.align(if is_log2 { valid_log2(amount)? } else { log2(amount)? }, fill, most)
    }

    /// Leaves a gap of more than `most` bytes unfilled. The piece is aligned too, since offsets count from its start.
    fn align(&mut self, align_log2: u8, fill: Option<i64>, most: Option<i64>) -> Outcome {
        let gap = self.offset().next_multiple_of(1 << align_log2) - self.offset();
        let piece = self.piece();
        piece.align_log2 = piece.align_log2.max(align_log2);
        if most.is_some_and(|most| most > 0 && gap > most as u64) {
            Ok(())
        } else if piece.shape.has(elf::SHF_EXECINSTR) && (fill.is_none() || fill == D::NOP_BYTE) {
            self.nops(gap)
        } else {
            self.repeat(&[fill.unwrap_or(0) as u8], gap)
        }
    }

    /// `name, "flags", @type, entry size, group, comdat`, of which the flags say what follows the type.
    fn section(&mut self, cursor: &mut Cursor) -> Outcome {
        let name = if cursor.rest().starts_with('"') {
            cursor.string()?
        } else {
            cursor.take_while(|character| !", \t".contains(character)).into()
        };
        if name.is_empty() {
            return cursor.expected("a name");
        }
        let mut shape = Shape::by_name(&name).unwrap_or(Shape::UNLOADED);
        let mut group = None;
        let letters = if cursor.eat(",") { cursor.string()? } else { Vec::new() };
        for letter in letters.iter().map(|&letter| char::from(letter)).filter(|letter| !"G?".contains(*letter)) {
            let known = FLAG_LETTERS.iter().find(|(known, _)| *known == letter);
            let (_, flag) =
                known.ok_or_else(|| Fault::unsupported(format!("the section flag `{letter}` is not supported")))?;
            shape.flags.0 |= flag.0;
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
        self.state.previous = self.state.current;
        self.state.current = self.piece_for(&name, shape, group);
        Ok(())
    }

    fn piece_for(&mut self, name: &[u8], shape: Shape, group: Option<LabelId>) -> PieceId {
        let pieces = &mut self.fragment.pieces;
        if name == pieces[Piece::FIRST].section && group.is_none() {
            return Piece::FIRST;
        }
        let new = || pieces.push(Piece::new(name, shape, group));
        *self.state.named_pieces.entry((name.to_vec(), group)).or_insert_with(new)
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
        // A local one is given its room here, since no linker will.
        let zeros = self.piece_for(b".bss", Shape::ZEROS, None);
        let home = std::mem::replace(&mut self.state.current, zeros);
        let outcome = self
            .align(align_log2, None, None)
            .and(self.define(label, Meaning::At(zeros, self.offset())))
            .and(self.repeat(&[0], size));
        self.state.current = home;
        outcome
    }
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
