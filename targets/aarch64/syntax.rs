//! How each kind of operand is written, and with that the printer: a word is shown by the form that fixes most of its
//! bits and has operands for the rest.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::LazyLock;

use super::form::{Form, Hole, Kind, Mode};
use super::table::FORMS;
use crate::ir::sort_by_key;
use crate::machine::{Address, Arg, Class, Reg};

/// For each value of an instruction's top byte, the forms that allow it, the most specific first.
static BY_TOP_BYTE: LazyLock<Vec<Vec<&Form>>> = LazyLock::new(|| {
    let mut forms: Vec<&Form> = FORMS.iter().collect();
    sort_by_key(&mut forms, |form| Reverse(form.mask.count_ones()));
    let allowing =
        |top: u32| forms.iter().copied().filter(|form| (top << 24 & form.mask ^ form.bits) >> 24 == 0).collect();
    (0..256).map(allowing).collect()
});

/// What follows the index of an address in each mode.
pub(super) const EXTENSIONS: [(u8, Kind, &str); 3] =
    [(Mode::PLAIN, Kind::X, "lsl"), (Mode::UXTW, Kind::W, "uxtw"), (Mode::SXTW, Kind::W, "sxtw")];

impl Kind {
    /// For a register, its letter and what number 31 is called.
    pub fn spelling(self) -> Option<(char, &'static str)> {
        Some(match self {
            Kind::W => ('w', "wzr"),
            Kind::X => ('x', "xzr"),
            Kind::Wsp => ('w', "wsp"),
            Kind::Xsp => ('x', "sp"),
            Kind::B => ('b', "b31"),
            Kind::H => ('h', "h31"),
            Kind::S => ('s', "s31"),
            Kind::D => ('d', "d31"),
            Kind::Q => ('q', "q31"),
            Kind::V => ('v', "v31"),
            _ => return None,
        })
    }

    pub fn register_name(self, number: u8) -> String {
        match self.spelling() {
            Some((_, last)) if number == 31 => last.to_owned(),
            Some((letter, _)) => format!("{letter}{number}"),
            None => String::new(),
        }
    }

    /// Whether a symbol can stand for the number.
    pub fn is_relocatable(self) -> bool {
        matches!(self, Kind::Label | Kind::Page | Kind::Arith | Kind::Mem)
    }
}

/// The number that the eight bits of an `fmov` stand for.
pub(super) fn short_float(bits: i64) -> f64 {
    let magnitude = (16 + (bits & 15)) as f64 * f64::from(1 << (bits >> 4 & 7 ^ 4)) / 128.0;
    if bits & 0x80 != 0 { -magnitude } else { magnitude }
}

pub(super) struct Decoded {
    form: &'static Form,
    args: Vec<Arg>,
}

/// What the holes of a form hold in this word, if each holds something.
fn operands(form: &Form, word: u32) -> Option<Vec<Arg>> {
    let operand = |hole: &Hole| match (hole.kind, hole.decode(word)?) {
        (Kind::Named(names), Arg::Number(number)) if names.iter().all(|name| i64::from(name.1) != number) => None,
        (_, arg) => Some(arg),
    };
    form.holes.iter().map(operand).collect()
}

pub(super) fn decode(word: u32) -> Option<Decoded> {
    decode_among(word, |_| true)
}

/// A field that a relocation fills is still zero, and must not be taken for the fixed bits of an alias.
pub(super) fn decode_relocated(word: u32) -> Option<Decoded> {
    decode_among(word, |form| form.holes.iter().any(|hole| hole.kind.is_relocatable()))
}

fn decode_among(word: u32, suits: fn(&Form) -> bool) -> Option<Decoded> {
    let mut forms = BY_TOP_BYTE[word as usize >> 24].iter().filter(|form| word & form.mask == form.bits && suits(form));
    forms.find_map(|form| Some(Decoded { form, args: operands(form, word)? }))
}

impl Decoded {
    /// The distance to what the instruction refers to, if it has a label.
    pub fn distance(&self) -> Option<i64> {
        match (self.form.holes.last()?.kind, self.args.last()?) {
            (Kind::Label, &Arg::Number(distance)) => Some(distance),
            _ => None,
        }
    }

    /// The instruction, with `symbol` in place of the number that a relocation or a label gives.
    pub fn text(&self, symbol: Option<&str>) -> String {
        let mut pieces = self.form.syntax.split('%');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for ((hole, &arg), after) in self.form.holes.iter().zip(&self.args).zip(pieces) {
            text += &match arg {
                Arg::Reg(reg) => hole.kind.register_name(reg.number()),
                Arg::Address(address) => address_text(address, symbol),
                Arg::Number(number) => number_text(hole.kind, number, symbol.filter(|_| hole.kind.is_relocatable())),
                Arg::Code(_) => unreachable!("a code is decoded as its number"),
            };
            text += after;
        }
        match text.split_once(' ') {
            Some((mnemonic, operands)) => format!("{mnemonic:7} {operands}"),
            None => text,
        }
    }
}

fn number_text(kind: Kind, number: i64, symbol: Option<&str>) -> String {
    match (kind, symbol) {
        (Kind::Arith, Some(symbol)) if symbol.contains("_hi12:") => format!("{symbol}, lsl #12"),
        (_, Some(symbol)) => symbol.to_owned(),
        (Kind::Named(names), _) => {
            names.iter().find(|name| i64::from(name.1) == number).map_or("", |name| name.0).into()
        }
        (Kind::Label, _) => format!(".{number:+}"),
        (Kind::Page, _) => format!("#{}", number << 12),
        (Kind::Amount | Kind::Offset, _) if number == 0 => String::new(),
        (Kind::Amount, _) => format!(" #{number}"),
        (Kind::Offset, _) => format!(", #{number}"),
        (Kind::Arith, _) if number >> 12 != 0 => format!("#{}, lsl #12", number >> 12),
        (Kind::Arith, _) => format!("#{number}"),
        (Kind::Mask | Kind::Bytes, _) => format!("{number:#x}"),
        (Kind::Float, _) => format!("{:?}", short_float(number)),
        _ => number.to_string(),
    }
}

fn address_text(address: Address, symbol: Option<&str>) -> String {
    let base = Kind::Xsp.register_name(address.base.number());
    let Address { offset, scale, mode, .. } = address;
    let extension = EXTENSIONS.iter().find(|extension| extension.0 == mode && address.index.is_some());
    match (extension, symbol) {
        (Some((_, kind, name)), _) => {
            let index = kind.register_name(address.index.number());
            match (mode, scale) {
                (Mode::PLAIN, 1) => format!("[{base}, {index}]"),
                (_, 1) => format!("[{base}, {index}, {name}]"),
                _ => format!("[{base}, {index}, {name} #{}]", scale.ilog2()),
            }
        }
        (_, Some(symbol)) => format!("[{base}, {symbol}]"),
        _ if mode == Mode::PRE => format!("[{base}, #{offset}]!"),
        _ if mode == Mode::POST => format!("[{base}], #{offset}"),
        _ if offset == 0 => format!("[{base}]"),
        _ => format!("[{base}, #{offset}]"),
    }
}

pub(super) fn register_named(kind: Kind, name: &str) -> Option<u8> {
    let (letter, last) = kind.spelling()?;
    match &*name.to_ascii_lowercase() {
        name if name == last => Some(31),
        "fp" if letter == 'x' => Some(29),
        "lr" if letter == 'x' => Some(30),
        name => name.strip_prefix(letter)?.parse().ok().filter(|&number| number < 31),
    }
}

/// The register of any class that has this name.
pub(super) fn any_register(name: &str) -> Option<Reg> {
    use Kind::*;
    let among =
        |class, kinds: &[Kind]| Some(Reg::physical(class, kinds.iter().find_map(|&kind| register_named(kind, name))?));
    among(Class::Int, &[X, W, Xsp, Wsp]).or_else(|| among(Class::Float, &[B, H, S, D, Q, V]))
}
