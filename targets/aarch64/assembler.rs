//! A64 assembly, as a dialect of the shared assembler. A statement is held against each form's syntax in turn.

use object::Endianness;
use object::elf::R_AARCH64_TLSDESC_CALL;

use super::form::{Form, Hole, Kind, Mode};
use super::relocation;
use super::syntax::{EXTENSIONS, any_register, register_named, short_float};
use super::table::FORMS;
use crate::Result;
use crate::asm::{self, Anchor, Cursor, Dialect, Fault, Fragment, Outcome, Value};
use crate::machine::{Address, Arg, Class, Reg};

type Assembler = asm::Assembler<A64>;

pub(super) const NOP: u32 = 0xd503_201f;

pub(super) struct A64;

pub(super) fn assemble(text: &str) -> Result<Fragment> {
    Assembler::new(A64).assemble(text)
}

impl Dialect for A64 {
    const COMMENT: &'static str = "//";
    const WORD_BYTES: usize = 4;
    const ALIGNS_BY_POWER: bool = true;

    fn byte_order(&self) -> Endianness {
        Endianness::Little
    }

    fn fill_with_nops(&self, gap: &mut [u8]) {
        gap.rchunks_exact_mut(4).for_each(|word| word.copy_from_slice(&NOP.to_le_bytes()));
    }

    fn instruction(assembler: &mut Assembler, cursor: Cursor) -> Outcome {
        // The C preprocessor's line markers and `#APP` are comments.
        if cursor.rest().starts_with('#') {
            return Ok(());
        }
        let mut is_known = false;
        let word = FORMS.iter().find_map(|form| {
            let mut reader = Reader { assembler, rest: cursor.rest(), symbol: None, has_mnemonic: false };
            let word = reader.instruction(form);
            is_known |= reader.has_mnemonic;
            word
        });
        let fault = || match is_known {
            true => "no form of this instruction takes these operands".into(),
            false => Fault::unsupported("this instruction is not supported"),
        };
        assembler.emit_field(word.map(i64::from).ok_or_else(fault), 4)
    }

    fn relocate_datum(assembler: &mut Assembler, value: &Value, size: usize) -> Outcome {
        // A distance from another place in this piece is one from the field, and a number.
        let behind = value.minus.map(|minus| assembler.distance(minus, assembler.here()));
        let kind = super::format::data_relocation(size as u8, behind.is_some());
        let (Some(kind), Some(to), Some(behind)) = (kind, value.plus, behind.unwrap_or(Some(0))) else {
            return Err("no relocation gives this value".into());
        };
        assembler.refer(kind, to, value.constant.wrapping_add(behind));
        Ok(())
    }

    fn directive(assembler: &mut Assembler, name: &str, cursor: &mut Cursor) -> Outcome {
        match name {
            _ if let Some(name) = name.strip_prefix(".cfi_") => {
                assembler.frame_directive(name, cursor, |name| any_register(name).map(super::frame::dwarf))
            }
            ".inst" => assembler.integers(cursor, 4),
            ".xword" | ".dword" => assembler.integers(cursor, 8),
            ".tlsdesccall" => {
                let to = assembler.expression(cursor)?.plus.ok_or("expected a symbol")?;
                assembler.refer(R_AARCH64_TLSDESC_CALL.0, to, 0);
                Ok(())
            }
            // Every form is accepted whatever the CPU.
            ".arch_extension" | ".cpu" => {
                cursor.take_while(|_| true);
                Ok(())
            }
            _ => Err(Fault::unsupported("this directive is not supported")),
        }
    }
}

/// One attempt to read a statement as a form.
struct Reader<'a> {
    assembler: &'a mut Assembler,
    rest: &'a str,
    /// What a relocation must fill in: its operator, its symbol and its addend.
    symbol: Option<(&'a str, Anchor, i64)>,
    has_mnemonic: bool,
}

impl<'a> Reader<'a> {
    fn instruction(&mut self, form: &Form) -> Option<u32> {
        let mut word = form.bits;
        let mut filled = 0;
        let mut holes = form.holes.iter();
        let mut previous = ' ';
        for wanted in form.syntax.chars() {
            match wanted {
                '%' => {
                    let hole = holes.next()?;
                    let bits =
                        hole.encode(self.operand(hole, previous.is_ascii_alphabetic() || previous == '_')?, word)?;
                    // The registers of a list share their bits, and must agree on them.
                    let own = hole.scatter(!0);
                    if (word ^ bits) & filled & own != 0 {
                        return None;
                    }
                    word |= bits;
                    filled |= own;
                }
                ' ' if !self.has_mnemonic => {
                    self.rest = if self.rest.is_empty() { "" } else { self.rest.strip_prefix(char::is_whitespace)? };
                    self.has_mnemonic = true;
                }
                ' ' => {}
                '#' => _ = self.eat("#"),
                _ if self.has_mnemonic => self.eat(wanted.encode_utf8(&mut [0; 4]))?,
                _ => self.rest = self.rest.strip_prefix(|found: char| found.eq_ignore_ascii_case(&wanted))?,
            }
            previous = wanted;
        }
        if !self.rest.trim().is_empty() {
            return None;
        }
        if let Some((operator, to, addend)) = self.symbol {
            let relocation = relocation::find(&operator.to_ascii_lowercase(), word)?;
            self.assembler.refer(relocation.kind.0, to, addend);
            word |= relocation.implied_bits();
        }
        Some(word)
    }

    /// Reads this text, in any case and after any blanks.
    fn eat(&mut self, text: &str) -> Option<()> {
        let (start, rest) = self.rest.trim_start().split_at_checked(text.len())?;
        start.eq_ignore_ascii_case(text).then(|| self.rest = rest)
    }

    /// Moves on only if `read` finds something.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.rest;
        let found = read(self);
        self.rest = if found.is_some() { self.rest } else { start };
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        let (taken, rest) = rest.split_at(rest.find(|found| !wanted(found)).unwrap_or(rest.len()));
        self.rest = rest;
        taken
    }

    fn register(&mut self, kind: Kind) -> Option<Reg> {
        let name = |this: &mut Self| register_named(kind, this.take_while(|c| c.is_ascii_alphanumeric() || c == '_'));
        self.attempt(name).map(|number| Reg::physical(Class::Int, number))
    }

    /// A number, or 0 for a symbol. A label in this piece of code gives its distance.
    fn number(&mut self, kind: Kind) -> Option<i64> {
        self.eat("#");
        // To read a register as a symbol would declare one.
        let is_label = matches!(kind, Kind::Label | Kind::Page);
        let word = Cursor::new(self.rest).word();
        if self.eat("[").is_some() || !is_label && word.split('.').next().and_then(any_register).is_some() {
            return None;
        }
        let rest = self.rest.trim_start();
        let (operator, rest) =
            rest.split_at(rest.strip_prefix(':').and_then(|name| name.find(':')).map_or(0, |end| end + 2));
        let mut cursor = Cursor::new(rest);
        let value = self.assembler.expression(&mut cursor).ok().filter(|value| value.minus.is_none())?;
        self.rest = cursor.rest();
        let Some(to) = value.plus else {
            return Some(value.constant).filter(|_| operator.is_empty() && kind != Kind::Page);
        };
        match self.assembler.distance(self.assembler.here(), to) {
            Some(distance) if kind == Kind::Label && operator.is_empty() => Some(distance.wrapping_add(value.constant)),
            _ => kind.is_relocatable().then(|| self.symbol = Some((operator, to, value.constant))).map(|()| 0),
        }
    }

    /// `, NUMBER`
    fn offset(&mut self, kind: Kind) -> Option<i64> {
        self.attempt(|this| this.eat(",").and_then(|()| this.number(kind)))
    }

    fn operand(&mut self, hole: &Hole, is_in_word: bool) -> Option<Arg> {
        Some(Arg::Number(match hole.kind {
            kind if kind.spelling().is_some() => return self.register(kind).map(Arg::Reg),
            Kind::Mem | Kind::Pair => return self.address(hole.kind).map(Arg::Address),
            Kind::Again => 0,
            Kind::Named(names) => {
                let rest = if self.has_mnemonic { self.rest.trim_start() } else { self.rest };
                let is_next = |name: &str| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
                let (name, number) = names.iter().filter(|name| is_next(name.0)).max_by_key(|name| name.0.len())?;
                self.rest = &rest[name.len()..];
                i64::from(*number)
            }
            Kind::Amount => self.attempt(|this| this.number(Kind::U)).unwrap_or(0),
            Kind::Offset => self.offset(Kind::U).unwrap_or(0),
            Kind::U if is_in_word => self.take_while(|digit| digit.is_ascii_digit()).parse().ok()?,
            Kind::Float => {
                let wanted: f64 = self.take_while(|_| true).trim().parse().ok()?;
                (0..256).find(|&bits| short_float(bits) == wanted)?
            }
            Kind::Arith => {
                let number = self.number(Kind::Arith)?;
                let shift = self.attempt(|this| this.eat(",").and(this.eat("lsl")).and(this.number(Kind::U)));
                number.checked_mul(shift.map_or(Some(1), |shift| matches!(shift, 0 | 12).then(|| 1 << shift))?)?
            }
            kind => self.number(kind)?,
        }))
    }

    fn address(&mut self, kind: Kind) -> Option<Address> {
        self.eat("[")?;
        let mut address = Address::of(self.register(Kind::Xsp)?, 0);
        for (mode, index_kind, name) in EXTENSIONS {
            let indexed = self.attempt(|this| {
                this.eat(",")?;
                let index = this.register(index_kind)?;
                let mut scale = 1;
                if mode != Mode::PLAIN || this.rest.trim_start().starts_with(',') {
                    this.eat(",").and(this.eat(name))?;
                    let shift = this.attempt(|this| this.number(Kind::U)).unwrap_or(0);
                    scale = 1u8.checked_shl(shift.try_into().ok()?)?;
                }
                this.eat("]").map(|()| Address { index, scale, mode, ..address })
            });
            if indexed.is_some() {
                return indexed;
            }
        }
        let mut offset = self.offset(kind);
        self.eat("]")?;
        if self.eat("!").is_some() {
            address.mode = Mode::PRE;
        } else if offset.is_none() {
            offset = self.offset(Kind::U);
            address.mode = if offset.is_some() { Mode::POST } else { Mode::PLAIN };
        }
        Some(address.plus(offset.unwrap_or(0).try_into().ok()?))
    }
}
