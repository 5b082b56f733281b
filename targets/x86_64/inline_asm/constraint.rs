//! What the letters of a constraint allow.

use std::ops::RangeInclusive;

use iced_x86::Register;

use crate::asm::inline::{self, Direction};
use crate::machine::{Class, Reg, RegSet};
use crate::targets::x86_64::assembler::register_named;
use crate::targets::x86_64::table::reg::*;
use crate::targets::x86_64::{abi, avx512};
use crate::{Error, Result};

/// The frame pointer is left out, since it is not known yet whether the function needs one.
pub(super) const GENERAL: RegSet = abi::INTEGERS.without(RegSet::of(&[RBP]));
pub(super) const VECTORS: RegSet = abi::FLOATS.with(avx512::VECTORS);

/// Where an operand may be.
#[derive(Clone, Debug, Default)]
pub(super) struct Choices {
    pub registers: RegSet,
    pub memory: bool,
    pub numbers: Vec<RangeInclusive<i64>>,
    pub symbol: bool,
    /// The output whose place an input shares.
    pub tied: Option<usize>,
    /// A place on the x87's stack, or any.
    pub stack: Option<Option<u8>>,
    /// The condition whose truth is the output.
    pub flag: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Constraint {
    pub direction: Direction,
    /// Whether the output is written before all inputs are read.
    pub early: bool,
    /// Whether the call passes the operand's address.
    pub indirect: bool,
    alternatives: Vec<Choices>,
}

#[derive(Debug, Default)]
pub(super) struct Constraints {
    /// By the numbers that the template uses.
    pub operands: Vec<Constraint>,
    pub clobbers: RegSet,
    /// A bit for each place on the x87's stack that the assembly pops.
    pub popped: u8,
}

impl Constraint {
    pub fn choices(&self, alternative: usize) -> &Choices {
        &self.alternatives[alternative.min(self.alternatives.len() - 1)]
    }
}

impl Constraints {
    pub fn parse(text: &str) -> Result<Constraints> {
        let mut constraints = Constraints::default();
        for inline::Constraint { text, direction, early, indirect, codes } in inline::constraints(text) {
            let unsupported = || Error::unsupported(format!("the assembly constraint `{text}` is not supported"));
            if direction == Direction::Clobber {
                let name = codes.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or_else(unsupported)?;
                // The rest are flags, memory, and registers in which compiled code keeps nothing.
                let clobbered = named(name).unwrap_or_default();
                constraints.clobbers = constraints.clobbers.with(clobbered.registers.within(abi::CLOBBERED));
                constraints.popped |= clobbered.stack.flatten().map_or(0, |place| 1 << place);
                continue;
            }
            let alternatives = codes.split('|').map(choices).collect::<Option<_>>().ok_or_else(unsupported)?;
            constraints.operands.push(Constraint { direction, early, indirect, alternatives });
        }
        Ok(constraints)
    }

    pub fn alternatives(&self) -> usize {
        self.operands.iter().map(|operand| operand.alternatives.len()).max().unwrap_or(1)
    }
}

/// What is written between braces.
fn named(name: &str) -> Option<Choices> {
    if let Some(condition) = name.strip_prefix("@cc") {
        return Some(Choices { flag: Some(condition.to_owned()), registers: GENERAL, ..Choices::default() });
    }
    let register = register_named(&name.replace(['(', ')'], ""))?;
    let place = |first: Register| (register as usize - first as usize) as u8;
    let (class, number) = match register {
        _ if register.is_st() => {
            return Some(Choices { stack: Some(Some(place(Register::ST0))), ..Choices::default() });
        }
        // iced numbers AH to BH between BL and SPL.
        _ if register.is_gpr8() => (Class::Int, place(Register::AL) - if register < Register::AH { 0 } else { 4 }),
        _ if register.is_gpr() => (Class::Int, place(Register::AX) % 16),
        _ if register.is_vector_register() => (Class::Float, place(Register::XMM0) % 32),
        _ if register.is_k() => (Class::Mask, place(Register::K0)),
        _ => return None,
    };
    Some(Choices { registers: Reg::physical(class, number).into(), ..Choices::default() })
}

fn choices(codes: &str) -> Option<Choices> {
    if let Some(name) = codes.strip_prefix('{') {
        return named(name.split_once('}')?.0).filter(|choices| !choices.registers.contains(RBP));
    }
    let mut choices = Choices::default();
    let mut rest = codes;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '^' => 3,
            '0'..='9' => rest.bytes().take_while(u8::is_ascii_digit).count(),
            _ => 1,
        };
        let (code, after) = rest.split_at_checked(length)?;
        choices.allow(code)?;
        rest = after;
    }
    Some(choices)
}

impl Choices {
    fn allow(&mut self, code: &str) -> Option<()> {
        let mut add = |registers: RegSet| self.registers = self.registers.with(registers);
        match code {
            "r" | "q" | "l" | "p" => add(GENERAL),
            "Q" => add(RegSet::of(&[RAX, RBX, RCX, RDX])),
            "R" => add(RegSet::of(&[RAX, RBX, RCX, RDX, RSI, RDI])),
            "A" => add(RegSet::of(&[RAX, RDX])),
            "a" | "b" | "c" | "d" | "S" | "D" => {
                add(RegSet::of(&[[RAX, RBX, RCX, RDX, RSI, RDI]["abcdSD".find(code)?]]))
            }
            "x" | "^Yi" | "^Yt" | "^Y2" => add(abi::FLOATS),
            "v" => add(VECTORS),
            "k" | "^Yk" => add(avx512::MASKS),
            "^Yz" => add(RegSet::of(&[XMM0])),
            "t" => self.stack = Some(Some(0)),
            "u" => self.stack = Some(Some(1)),
            "f" => self.stack = Some(None),
            "m" | "o" | "V" | "<" | ">" => self.memory = true,
            "s" | "^Ws" => self.symbol = true,
            "n" => self.numbers.push(i64::MIN..=i64::MAX),
            "I" => self.numbers.push(0..=31),
            "J" => self.numbers.push(0..=63),
            "K" => self.numbers.push(-128..=127),
            "L" => self.numbers.extend([0xff, 0xffff, 0xffff_ffff].map(|mask| mask..=mask)),
            "M" => self.numbers.push(0..=3),
            "N" => self.numbers.push(0..=255),
            "O" => self.numbers.push(0..=127),
            "e" => self.numbers.push(i32::MIN.into()..=i32::MAX.into()),
            "Z" => self.numbers.push(0..=u32::MAX.into()),
            "i" => ["n", "s"].into_iter().try_for_each(|part| self.allow(part))?,
            "g" => ["i", "m", "r"].into_iter().try_for_each(|part| self.allow(part))?,
            "X" => ["g", "x"].into_iter().try_for_each(|part| self.allow(part))?,
            // Floating-point constants are as good in a register, and the marks only weigh alternatives.
            "E" | "F" | "G" | "C" | "?" | "!" | "&" | "%" => {}
            _ => self.tied = Some(code.parse().ok()?),
        }
        Some(())
    }
}
