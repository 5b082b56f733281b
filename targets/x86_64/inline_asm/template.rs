//! The text that stands for each operand of a template.

use iced_x86::Register;

use super::Operand;
use crate::asm::inline;
use crate::ir::{Module, SymbolId, Type};
use crate::machine::{Address, Anchor, Class, Reg};
use crate::output::{entry_name, quoted};
use crate::targets::x86_64::assembler::{Syntax, X86Dialect, register_name};
use crate::targets::x86_64::frame::Frame;
use crate::targets::x86_64::lower::Mode;
use crate::targets::x86_64::table::reg;
use crate::{Error, Result};

pub(super) struct Printer<'a> {
    pub module: &'a Module,
    pub frame: &'a Frame,
    pub registers: &'a [Reg],
    /// Differs for each piece of inline assembly in the module.
    pub unique: &'a str,
}

/// The part of a register that a modifier, or else the type, asks for.
fn sized(reg: Reg, ty: Type, modifier: Option<char>) -> Option<Register> {
    let number = u32::from(reg.number());
    let first = match (reg.class(), modifier, ty.bytes()) {
        (Class::Mask, None | Some('V'), _) => Register::K0,
        (Class::Float, Some('g'), _) | (Class::Float, None | Some('V'), 33..) => Register::ZMM0,
        (Class::Float, Some('t'), _) | (Class::Float, None | Some('V'), 17..) => Register::YMM0,
        (Class::Float, None | Some('x' | 'V' | 'b' | 'w' | 'k' | 'q'), _) => Register::XMM0,
        (Class::Float | Class::Mask, ..) => return None,
        (_, Some('h'), _) => (number < 4).then_some(Register::AH)?,
        // iced numbers AH to BH between BL and SPL.
        (_, Some('b'), _) | (_, None, 1) => {
            if number < 4 {
                Register::AL
            } else {
                Register::AH
            }
        }
        (_, Some('w'), _) | (_, None, 2) => Register::AX,
        (_, Some('k'), _) | (_, None, 4) => Register::EAX,
        (_, None | Some('q' | 'V' | 'A' | 'P'), _) => Register::RAX,
        _ => return None,
    };
    Some(first + number)
}

fn spelled(register: Register, syntax: Syntax) -> String {
    format!("{}{}", if syntax == Syntax::Att { "%" } else { "" }, register_name(register))
}

impl Printer<'_> {
    /// The label that stands for a block that the assembly may jump to.
    pub fn exit_name(&self, number: usize) -> String {
        format!(".L.exit.{}.{number}", self.unique)
    }

    pub fn expand(&self, template: &str, operands: &[Operand], syntax: Syntax) -> Result<String> {
        let print = |&operand: &Operand, modifier, _: &str| self.operand(operand, modifier, syntax);
        inline::expand::<X86Dialect, _>(template, operands, self.unique, usize::from(syntax == Syntax::Intel), print)
    }

    pub fn operand(&self, operand: Operand, modifier: Option<char>, syntax: Syntax) -> Result<String> {
        let unsuited = || {
            Error::invalid(format!(
                "the modifier `{}` does not suit its operand in inline assembly",
                modifier.unwrap_or(' ')
            ))
        };
        let (reg, ty) = match operand {
            Operand::Register(number, ty) => (self.registers[number], ty),
            Operand::StackPointer(ty) => (reg::RSP, ty),
            Operand::X87(place) => return Ok(format!("{}({place})", if syntax == Syntax::Att { "%st" } else { "st" })),
            Operand::Exit(number) => return Ok(self.exit_name(number)),
            Operand::Number(number) if modifier == Some('n') => return Ok(number.wrapping_neg().to_string()),
            Operand::Number(number) => return Ok(self.immediate(number.to_string(), modifier, syntax)),
            Operand::Symbol(symbol, offset) if modifier == Some('a') => {
                return self
                    .address(Address::at(Anchor::Symbol(symbol), offset.try_into().map_err(|_| unsuited())?), syntax);
            }
            Operand::Symbol(symbol, offset) => {
                return Ok(self.immediate(self.symbol(symbol, offset), modifier, syntax));
            }
            Operand::Memory { address, base, index } => {
                let [base, index] =
                    [base, index].map(|number| number.map_or(Reg::NONE, |number| self.registers[number]));
                let offset = address.offset.wrapping_add(if modifier == Some('H') { 8 } else { 0 });
                return match address.anchor {
                    Anchor::Symbol(symbol) if modifier == Some('P') && !base.is_some() && !index.is_some() => {
                        Ok(self.symbol(symbol, offset.into()))
                    }
                    _ => self.address(self.frame.resolve(Address { base, index, offset, ..address }), syntax),
                };
            }
        };
        if modifier == Some('a') && reg.class() == Class::Int {
            return self.address(Address::of(reg, 0), syntax);
        }
        let register = sized(reg, ty, modifier).ok_or_else(unsuited)?;
        Ok(match modifier {
            Some('V') => register_name(register),
            Some('A') => format!("*{}", spelled(register, syntax)),
            _ => spelled(register, syntax),
        })
    }

    fn immediate(&self, value: String, modifier: Option<char>, syntax: Syntax) -> String {
        match (modifier, syntax) {
            (Some('c' | 'a' | 'p' | 'P' | 'l'), _) => value,
            (_, Syntax::Att) => format!("${value}"),
            (_, Syntax::Intel) if value.starts_with('"') => format!("offset {value}"),
            _ => value,
        }
    }

    /// Always in quotes, since in Intel syntax a name may be a register's too.
    fn symbol(&self, symbol: SymbolId, offset: i64) -> String {
        let name = quoted(&entry_name(&self.module.symbols[symbol]));
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }

    fn address(&self, address: Address, syntax: Syntax) -> Result<String> {
        let name = |reg: Reg| reg.is_some().then(|| spelled(Register::RAX + u32::from(reg.number()), syntax));
        let mut base = name(address.base);
        let index = name(address.index);
        let displacement = match address.anchor {
            Anchor::None => address.offset.to_string(),
            Anchor::Symbol(symbol) => {
                base = base.or_else(|| index.is_none().then(|| spelled(Register::RIP, syntax)));
                self.symbol(symbol, address.offset.into())
            }
            _ => return Err(Error::internal("inline assembly has an address that its text cannot name")),
        };
        let segment = match address.mode {
            Mode::FS => spelled(Register::FS, syntax) + ":",
            Mode::GS => spelled(Register::GS, syntax) + ":",
            _ => String::new(),
        };
        let index =
            index.map(|index| format!("{index}{}{}", if syntax == Syntax::Att { "," } else { "*" }, address.scale));
        Ok(match (syntax, base, index) {
            (Syntax::Intel, base, index) => format!(
                "{segment}[{}]",
                base.into_iter().chain(index).chain([displacement]).collect::<Vec<_>>().join("+")
            ),
            (_, None, None) => segment + &displacement,
            // A template may put a displacement of its own in front.
            (_, base, index) => {
                let displacement = if displacement == "0" { "" } else { &displacement };
                format!(
                    "{segment}{displacement}({}{})",
                    base.unwrap_or_default(),
                    index.map_or(String::new(), |index| format!(",{index}"))
                )
            }
        })
    }
}
