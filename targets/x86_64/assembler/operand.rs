//! Operands, in both syntaxes.

use std::sync::LazyLock;

use iced_x86::Register;

use super::{Assembler, Syntax};
use crate::asm::{Cursor, Outcome, Value};
use crate::ir::hash::Map;
use crate::ir::sort_by_key;

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Register(Register),
    Immediate(Value),
    Memory(Memory),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: Value,
    /// In bytes, if the text states it.
    pub size: Option<usize>,
    /// Whether it is written as an expression alone, which in a branch is the target.
    pub bare: bool,
}

#[rustfmt::skip]
const SIZES: [(&str, usize); 12] = [
    ("byte", 1), ("word", 2), ("dword", 4), ("fword", 6), ("qword", 8), ("mmword", 8), ("tbyte", 10), ("xword", 10),
    ("oword", 16), ("xmmword", 16), ("ymmword", 32), ("zmmword", 64),
];

/// The name that both syntaxes give a register, but for those of the x87.
pub(in super::super) fn register_name(register: Register) -> String {
    let name = format!("{register:?}").to_ascii_lowercase();
    // iced calls `r8b` `R8L`.
    if (Register::R8L..=Register::R15L).contains(&register) { name.replace('l', "b") } else { name }
}

pub(in super::super) fn register_named(name: &str) -> Option<Register> {
    static NAMES: LazyLock<Map<String, Register>> = LazyLock::new(|| {
        let registers = Register::values().filter(|&register| register != Register::None && register <= Register::TMM7);
        registers.map(|register| (register_name(register), register)).chain([("st".into(), Register::ST0)]).collect()
    });
    NAMES.get(&name.to_ascii_lowercase()).copied()
}

/// The size in bytes of a general register.
pub(super) fn register_size(register: Register) -> usize {
    1 << [Register::AX, Register::EAX, Register::RAX].iter().filter(|&&first| register >= first).count()
}

/// May move the cursor even if it finds no register.
pub(super) fn register(cursor: &mut Cursor, syntax: Syntax) -> Option<Register> {
    let marked = cursor.eat("%");
    let register = register_named(cursor.word())?;
    if !(marked || syntax == Syntax::Intel) {
        return None;
    }
    if register == Register::ST0 && cursor.eat("(") {
        let depth: u32 = cursor.word().parse().ok().filter(|&depth| depth < 8 && cursor.eat(")"))?;
        return Some(Register::ST0 + depth);
    }
    Some(register)
}

impl Assembler {
    pub(super) fn operand(&mut self, cursor: &mut Cursor) -> Outcome<Operand> {
        let syntax = self.dialect.syntax;
        let indirect = syntax == Syntax::Att && cursor.eat("*");
        let is_immediate = if syntax == Syntax::Att { cursor.eat("$") } else { cursor.eat_word("offset") };
        if is_immediate {
            return Ok(Operand::Immediate(self.expression(cursor)?));
        }
        cursor.attempt(|cursor| {
            (syntax == Syntax::Intel && cursor.eat_word("short") && !cursor.is_empty()).then_some(())
        });
        let size = cursor.attempt(|cursor| {
            let word = cursor.word();
            SIZES
                .iter()
                .find(|(name, _)| syntax == Syntax::Intel && name.eq_ignore_ascii_case(word) && cursor.eat_word("ptr"))
        });
        let segment = cursor.attempt(|cursor| {
            register(cursor, syntax).filter(|register| register.is_segment_register() && cursor.eat(":"))
        });
        let bare = !indirect && size.is_none() && segment.is_none();
        let mut memory = Memory {
            // In 64-bit code, `ds` is the same as none.
            segment: segment.filter(|&segment| segment != Register::DS).unwrap_or_default(),
            scale: 1,
            size: size.map(|&(_, size)| size),
            bare,
            ..Memory::default()
        };
        if let Some(register) = cursor.attempt(|cursor| register(cursor, syntax).filter(|_| segment.is_none())) {
            return Ok(Operand::Register(register));
        }
        if syntax == Syntax::Att {
            self.att_address(cursor, &mut memory)?;
        } else {
            memory.displacement = self.expression(cursor)?;
            memory.bare &= !memory.displacement.bracketed;
            if memory.bare && memory.displacement.as_number().is_some() {
                return Ok(Operand::Immediate(memory.displacement));
            }
            memory.take_registers()?;
        }
        Ok(Operand::Memory(memory))
    }

    /// `displacement(base, index, scale)`
    fn att_address(&mut self, cursor: &mut Cursor, memory: &mut Memory) -> Outcome {
        if cursor.rest().starts_with('%') {
            return Err("unknown register".into());
        }
        let mut ahead = *cursor;
        if !(ahead.eat("(") && ahead.rest().starts_with(['%', ','])) {
            memory.displacement = self.expression(cursor)?;
        }
        if !cursor.eat("(") {
            return Ok(());
        }
        let part = |cursor: &mut Cursor| cursor.attempt(|cursor| register(cursor, Syntax::Att)).unwrap_or_default();
        memory.base = part(cursor);
        memory.bare = false;
        if cursor.eat(",") {
            memory.index = part(cursor);
            if cursor.eat(",") && !cursor.rest().starts_with(')') {
                memory.scale = scale(self.constant(cursor)?)?;
            }
        }
        cursor.expect(")")
    }
}

fn scale(factor: i64) -> Outcome<u32> {
    if matches!(factor, 1 | 2 | 4 | 8) { Ok(factor as u32) } else { Err("the scale must be 1, 2, 4 or 8".into()) }
}

impl Memory {
    /// Whether the registers are all of 32 bits, or all of 64, but for the vector of a gather.
    pub fn is_addressable(&self) -> bool {
        let all_are = |general: fn(Register) -> bool, pointer: Register| {
            (general(self.base) || [Register::None, pointer].contains(&self.base))
                && (general(self.index) || self.index == Register::None || self.index.is_vector_register())
        };
        all_are(Register::is_gpr64, Register::RIP) || all_are(Register::is_gpr32, Register::EIP)
    }

    /// Moves the registers of an Intel sum to the base and the index.
    fn take_registers(&mut self) -> Outcome {
        let terms = self.displacement.registers.drain(..);
        let mut registers: Vec<_> = terms.map(|(number, factor)| (Register::None + number as u32, factor)).collect();
        // The stack pointer cannot be an index.
        sort_by_key(&mut registers, |&(register, _)| !matches!(register, Register::RSP | Register::ESP));
        for (register, factor) in registers {
            if factor == 1 && self.base == Register::None && !register.is_vector_register() {
                self.base = register;
            } else if self.index == Register::None {
                (self.index, self.scale) = (register, scale(factor)?);
            } else {
                return Err("the address has too many registers".into());
            }
            self.bare = false;
        }
        Ok(())
    }
}
