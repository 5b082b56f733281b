//! From the text of one instruction to its fields.

use super::super::insn::*;
use super::Syntax;
use super::syntax::{ARITHMETIC, ATOMICS, COMPARISONS, EXCHANGES, SWAPS};
use crate::asm::{Assembler, Cursor, Outcome, Value, fit, is_word_character};

/// An instruction, and the expression that a jump, a call or a wide load refers to.
type Parsed = (Insn, Option<Value>);

#[derive(Clone, Copy)]
struct Register {
    number: u8,
    /// Written `wN`.
    narrow: bool,
}

impl Register {
    fn alu(self) -> u8 {
        if self.narrow { ALU32 } else { ALU64 }
    }
}

/// The number of a register such as `r3` or `w3`.
pub(in super::super) fn register_number(name: &str) -> Option<u8> {
    name.strip_prefix(['r', 'w'])?.parse().ok().filter(|&number| number <= FP)
}

pub(super) struct Parser<'a, 'b> {
    pub assembler: &'a mut Assembler<Syntax<'b>>,
    pub cursor: Cursor<'a>,
}

impl Parser<'_, '_> {
    pub fn statement(mut self) -> Outcome<Parsed> {
        let parsed = self.instruction()?;
        self.cursor.expect_end().map(|()| parsed)
    }

    /// Takes the tokens, which spaces separate, if all of them come next. A word must be whole.
    fn eat(&mut self, tokens: &str) -> bool {
        let is_next = |cursor: &mut Cursor, token: &str| {
            let is_whole = |rest: &str| !(token.ends_with(is_word_character) && rest.starts_with(is_word_character));
            cursor.rest().strip_prefix(token).is_some_and(is_whole) && cursor.eat(token)
        };
        self.cursor.attempt(|cursor| tokens.split(' ').all(|token| is_next(cursor, token)).then_some(())).is_some()
    }

    fn expect(&mut self, tokens: &str) -> Outcome {
        if self.eat(tokens) { Ok(()) } else { self.cursor.expected(&format!("`{tokens}`")) }
    }

    /// Takes the next word if `accept` makes something of it.
    fn word<T>(&mut self, accept: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        self.cursor.attempt(|cursor| accept(cursor.word()))
    }

    fn target(&mut self) -> Outcome<Option<Value>> {
        self.assembler.expression(&mut self.cursor).map(Some)
    }

    fn number(&mut self) -> Outcome<i64> {
        self.assembler.constant(&mut self.cursor)
    }

    fn instruction(&mut self) -> Outcome<Parsed> {
        let bare = |code| Insn { code, ..Insn::default() };
        for (word, code) in [("goto", GOTO), ("gotol", GOTOL), ("may_goto", MAY_GOTO), ("call", CALL)] {
            if self.eat(word) {
                return Ok((bare(code), self.target()?));
            }
        }
        if self.eat("if") {
            return self.conditional_jump();
        }
        if let Some(dst) = self.maybe_register() {
            return self.assignment(dst);
        }
        let insn = if self.eat("exit") {
            bare(EXIT)
        } else if let Some((_, code)) =
            [("callx", CALLX), ("gotox", GOTOX)].into_iter().find(|(word, _)| self.eat(word))
        {
            Insn { dst: self.register()?.number, ..bare(code) }
        } else if self.eat("ld_pseudo") {
            let dst = self.register()?.number;
            let kind = self.expect(",").and_then(|()| self.number())? as u8 & 15;
            Insn::new(WIDE, dst, kind, 0, self.expect(",").and_then(|()| self.number())?)
        } else if self.eat("lock *") {
            let insn = self.atomic_access()?;
            let Some(&(.., operation)) = ATOMICS.iter().find(|(operator, ..)| self.eat(operator)) else {
                return self.cursor.expected("an atomic operator");
            };
            Insn { src: self.register()?.number, imm: operation.into(), ..insn }
        } else if self.eat("store_release (") {
            let insn = self.atomic_access()?;
            Insn { src: self.last_argument()?, imm: STORE_RELEASE, ..insn }
        } else if self.eat("*") {
            let width = self.width('u')?;
            let (dst, offset) = self.address()?;
            self.expect("=")?;
            match self.maybe_register() {
                Some(src) => Insn::new(STX | MEM | width, dst, src.number, offset, 0),
                None => Insn::new(ST | MEM | width, dst, 0, offset, self.immediate()?),
            }
        } else {
            return self.cursor.expected("an instruction");
        };
        Ok((insn, None))
    }

    fn conditional_jump(&mut self) -> Outcome<Parsed> {
        let dst = self.register()?;
        let Some(&(_, operation)) = COMPARISONS.iter().find(|(operator, _)| self.eat(operator)) else {
            return self.cursor.expected("a comparison");
        };
        let insn = self.second_operand(operation | if dst.narrow { JMP32 } else { JMP }, dst)?;
        self.expect("goto")?;
        Ok((insn, self.target()?))
    }

    fn assignment(&mut self, dst: Register) -> Outcome<Parsed> {
        if let Some(&(_, operation, offset)) = ARITHMETIC.iter().find(|(operator, ..)| self.eat(operator)) {
            return Ok((Insn { offset, ..self.second_operand(dst.alu() | operation, dst)? }, None));
        }
        self.expect("=")?;
        if let Some(insn) = self.special_value(dst)? {
            return Ok((insn, None));
        }
        let start = self.cursor;
        if self.eat("-") && self.maybe_register().is_some_and(|src| src.number == dst.number) {
            return Ok((Insn::new(dst.alu() | NEG, dst.number, 0, 0, 0), None));
        }
        self.cursor = start;
        if self
            .cursor
            .rest()
            .strip_suffix("ll")
            .is_some_and(|value| !value.is_empty() && !value.ends_with(is_word_character))
        {
            let target = self.target()?;
            return self.expect("ll").map(|()| (Insn::new(WIDE, dst.number, 0, 0, 0), target));
        }
        Ok((self.second_operand(dst.alu() | MOV, dst)?, None))
    }

    /// The right sides of `=` that start with a keyword, a cast or a star.
    fn special_value(&mut self, dst: Register) -> Outcome<Option<Insn>> {
        let swap = |word: &str| {
            let (bits, code) = SWAPS.iter().find_map(|&(name, code)| Some((word.strip_prefix(name)?, code)))?;
            Some((code, bits.parse().ok().filter(|bits| matches!(bits, 16 | 32 | 64))?))
        };
        let extension = [("( s8 )", 8), ("( s16 )", 16), ("( s32 )", 32)];
        Ok(Some(if self.eat("*") {
            self.load(dst.number)?
        } else if let Some((code, bits)) = self.word(swap) {
            let src = self.register()?.number;
            Insn::new(code, same(dst, src)?, 0, 0, bits)
        } else if let Some((_, bits)) = extension.into_iter().find(|(cast, _)| self.eat(cast)) {
            Insn::new(dst.alu() | MOV | X, dst.number, self.register()?.number, bits, 0)
        } else if let Some(&(.., operation)) = ATOMICS.iter().find(|(_, name, _)| self.eat(name)) {
            let insn = self.expect("(").and_then(|()| self.atomic_access())?;
            Insn { src: same(dst, self.last_argument()?)?, imm: i64::from(operation) | FETCH, ..insn }
        } else if let Some(&(_, code, imm)) = EXCHANGES.iter().find(|(name, ..)| self.eat(name)) {
            let (base, offset) = self.expect("(").and_then(|()| self.base_and_offset())?;
            if imm == CMPXCHG && (dst.number != 0 || !(self.eat(", r0") || self.eat(", w0"))) {
                return self.cursor.expected("register 0 as the expected value and the result");
            }
            let src = self.last_argument()?;
            Insn::new(code, base, if imm == XCHG { same(dst, src)? } else { src }, offset, imm)
        } else if self.eat("load_acquire (") {
            let insn = self.atomic_access()?;
            self.expect(")")?;
            Insn { dst: dst.number, src: insn.dst, imm: LOAD_ACQUIRE, ..insn }
        } else if self.eat("addr_space_cast (") {
            let src = self.register()?.number;
            let to = self.expect(",").and_then(|()| fit(self.number()?, 16))?;
            let from = self.expect(",").and_then(|()| fit(self.number()?, 16))?;
            self.expect(")")?;
            Insn::new(ALU64 | MOV | X, dst.number, src, 1, to << 16 | from & 0xffff)
        } else {
            return Ok(None);
        }))
    }

    fn load(&mut self, dst: u8) -> Outcome<Insn> {
        let start = self.cursor;
        let (mode, width) = match self.width('s') {
            Ok(width) => (MEMSX, width),
            Err(_) => {
                self.cursor = start;
                (MEM, self.width('u')?)
            }
        };
        if mode == MEM && dst == 0 && self.eat("skb [") {
            let insn = match self.maybe_register() {
                Some(src) if self.cursor.rest().starts_with(']') => Insn::new(LD | IND | width, 0, src.number, 0, 0),
                Some(src) => Insn::new(LD | IND | width, 0, src.number, 0, self.immediate()?),
                None => Insn::new(LD | ABS | width, 0, 0, 0, self.immediate()?),
            };
            return self.expect("]").map(|()| insn);
        }
        let (src, offset) = self.address()?;
        Ok(Insn::new(LDX | mode | width, dst, src, offset, 0))
    }

    fn second_operand(&mut self, code: u8, dst: Register) -> Outcome<Insn> {
        Ok(match self.maybe_register() {
            Some(src) if src.narrow != dst.narrow => return Err("the registers differ in width".into()),
            Some(src) => Insn::new(code | X, dst.number, src.number, 0, 0),
            None => Insn::new(code, dst.number, 0, 0, self.immediate()?),
        })
    }

    fn immediate(&mut self) -> Outcome<i64> {
        fit(self.number()?, 32)
    }

    fn maybe_register(&mut self) -> Option<Register> {
        self.word(|word| Some(Register { number: register_number(word)?, narrow: word.starts_with('w') }))
    }

    fn register(&mut self) -> Outcome<Register> {
        self.maybe_register().map_or_else(|| self.cursor.expected("a register"), Ok)
    }

    /// `, r2)`
    fn last_argument(&mut self) -> Outcome<u8> {
        let register = self.expect(",").and_then(|()| self.register())?;
        self.expect(")").map(|()| register.number)
    }

    /// `(u32 *)`, as its part of an opcode.
    fn width(&mut self, sign: char) -> Outcome<u8> {
        self.expect("(")?;
        let bits = |word: &str| word.strip_prefix(sign)?.parse::<u32>().ok();
        match self.word(|word| WIDTHS.into_iter().find(|&(known, _)| Some(known) == bits(word))) {
            Some((_, width)) => self.expect("* )").map(|()| width),
            None => self.cursor.expected("a type such as `u32`"),
        }
    }

    /// `r1 + 8`
    fn base_and_offset(&mut self) -> Outcome<(u8, i16)> {
        let base = self.register()?.number;
        let offset = if self.cursor.rest().starts_with(['+', '-']) { self.number()? } else { 0 };
        Ok((base, i16::try_from(offset).map_err(|_| format!("the offset {offset} is out of reach"))?))
    }

    /// `(r1 + 8)`
    fn address(&mut self) -> Outcome<(u8, i16)> {
        let address = self.expect("(").and_then(|()| self.base_and_offset())?;
        self.expect(")").map(|()| address)
    }

    /// `(u32 *)(r1 + 8)`
    fn atomic_access(&mut self) -> Outcome<Insn> {
        let width = self.width('u')?;
        let (base, offset) = self.address()?;
        Ok(Insn::new(STX | ATOMIC | width, base, 0, offset, 0))
    }
}

fn same(dst: Register, src: u8) -> Outcome<u8> {
    if dst.number == src { Ok(src) } else { Err("the result must go to the operand's register".into()) }
}
