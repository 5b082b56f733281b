//! Forms: how the operands of an instruction become its bits, and the way back.
//!
//! The tables give each instruction as a text with holes, and the bits that no hole covers. A hole's *kind* says how a
//! value is packed into the hole's bits, and [`super::syntax`] how it is written. So the encoder, the printer and the
//! assembler know a few kinds of operand, and no instruction.

use super::table::{FORMS, TABLES};
use crate::machine::{Address, Arg, Class, Field, Inst, Reg, Role, Row};

pub(super) struct Form {
    /// Each `%` stands for the next hole.
    pub syntax: &'static str,
    pub bits: u32,
    /// The bits that are in no hole.
    pub mask: u32,
    pub holes: &'static [Hole],
}

/// A number `n` in the hole stands for the value `(n * scale + bias) ^ flip`.
#[derive(Clone, Copy)]
pub(super) struct Hole {
    pub kind: Kind,
    /// The lowest bit and the length of each run of bits, the most significant first.
    pub runs: &'static [(u8, u8)],
    pub scale: i16,
    pub bias: i16,
    pub flip: i16,
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Integer registers, of which number 31 is zero, or the stack pointer.
    W, X, Wsp, Xsp,
    /// Float registers. With a bias, it is a later register of a list.
    B, H, S, D, Q, V,
    /// The register of bits 9 to 5 once more, which is not written.
    Again,
    /// An unsigned number.
    U,
    /// The shift of an extended register, and a signed offset from a base. Neither is written if it is 0.
    Amount, Offset,
    /// A signed distance, in bytes and in pages.
    Label, Page,
    /// One of a list of words.
    Named(&'static [(&'static str, u16)]),
    /// The constants: 12 bits that may be moved up by 12; 16 bits in any quarter; a repeated run of ones; a short float.
    Arith, Wide, Mask, Float,
    /// A word whose bytes are all ones or all zeros, with a bit for each.
    Bytes,
    /// The parts of a bit-field move: the whole of a left shift; where a field goes to and its width; the width of one
    /// that is extracted.
    Lsl, Rotation, Width, Extent,
    /// The address of one register and of two, whose size is the scale.
    Mem, Pair,
}

/// The values of `Address::mode`.
pub(super) struct Mode;

impl Mode {
    pub const PLAIN: u8 = 0;
    /// The index has 32 bits.
    pub const UXTW: u8 = 1;
    pub const SXTW: u8 = 2;
    /// The base is advanced by the offset, before the access or after it.
    pub const PRE: u8 = 3;
    pub const POST: u8 = 4;
    /// What the global offset table holds for the symbol: its address, and its distance from the thread pointer.
    pub const GOT: u8 = 5;
    pub const GOT_THREAD_OFFSET: u8 = 6;
    /// The address of the two words that `__tls_get_addr` takes.
    pub const THREAD_PAIR: u8 = 7;
}

/// The `option` field of each mode that can have an index.
const OPTIONS: [(u8, u32); 3] = [(Mode::PLAIN, 3), (Mode::UXTW, 2), (Mode::SXTW, 6)];

fn unsigned(number: i64, bits: u32) -> Option<u32> {
    (number >> bits == 0).then_some(number as u32)
}

pub(super) fn signed(number: i64, bits: u32) -> Option<u32> {
    matches!(number >> (bits - 1), 0 | -1).then_some(number as u32 & !(!0 << bits))
}

fn extend(field: u32, bits: u32) -> i64 {
    i64::from(field) << (64 - bits) >> (64 - bits)
}

fn divide(number: i64, by: i16) -> Option<i64> {
    if by == 1 { Some(number) } else { (number.checked_rem(by.into())? == 0).then(|| number / i64::from(by)) }
}

/// An instruction on 32 bits takes a constant whose upper half is all zeros or all ones.
fn low_half(number: i64) -> Option<u64> {
    matches!(number >> 32, 0 | -1).then_some(u64::from(number as u32))
}

/// `N:immr:imms` for a word that repeats, every so many bits, one rotated run of ones.
fn pack_mask(word: u64) -> Option<u32> {
    if word == 0 || word == !0 {
        return None;
    }
    // Ones at the very bottom may be the end of a run that starts at the top.
    let start = (word & word.wrapping_add(1)).trailing_zeros() % 64;
    let upright = word.rotate_right(start);
    let ones = upright.trailing_ones();
    let period = ones + upright.leading_zeros();
    let imms = ((2 * period).wrapping_neg() | (ones - 1)) & 63;
    (word.rotate_right(period) == word).then_some(period >> 6 << 12 | (start.wrapping_neg() & (period - 1)) << 6 | imms)
}

fn unpack_mask(field: u32) -> Option<u64> {
    let period = 1 << (field >> 12 << 6 | !field & 63).checked_ilog2()?;
    let run = u64::MAX >> (63 - (field & (period - 1)));
    Some((0..64).step_by(period as usize).fold(0, |word, at| word | run << at).rotate_right(field >> 6 & 63))
}

fn spread_bytes(field: u32) -> i64 {
    i64::from_le_bytes(std::array::from_fn(|at| (field >> at & 1) as u8 * 255))
}

impl Hole {
    fn width(&self) -> u32 {
        self.runs.iter().map(|&(_, length)| u32::from(length)).sum()
    }

    fn gather(&self, word: u32) -> u32 {
        self.runs.iter().fold(0, |field, &(low, length)| field << length | word >> low & !(!0 << length))
    }

    /// Puts the low bits of a number in the hole's places.
    pub fn scatter(&self, mut field: u32) -> u32 {
        let mut word = 0;
        for &(low, length) in self.runs.iter().rev() {
            word |= (field & !(!0 << length)) << low;
            field >>= length;
        }
        word
    }

    /// The bits for an operand, if it fits. `word` has the form's own bits and those of the holes before.
    pub fn encode(&self, arg: Arg, word: u32) -> Option<u32> {
        let field = match arg {
            _ if self.kind == Kind::Again => word >> 5,
            Arg::Reg(reg) => unsigned((i64::from(reg.number()) - i64::from(self.bias)) & 31, self.width())?,
            Arg::Address(address) => self.pack_address(address)? << 5 | u32::from(address.base.number()),
            Arg::Number(number) => self.pack_number(number, word)?,
            Arg::Code(code) => self.pack_number(TABLES.codes[usize::from(code)].encoding.into(), word)?,
        };
        Some(self.scatter(field))
    }

    fn pack_number(&self, value: i64, word: u32) -> Option<u32> {
        let n = divide((value ^ i64::from(self.flip)).checked_sub(self.bias.into())?, self.scale)?;
        let bits = self.width();
        let is_wide = word >> 31 != 0;
        let size = if is_wide { 64 } else { 32 };
        let immr = i64::from(word >> 16 & 63);
        match self.kind {
            Kind::Offset | Kind::Label | Kind::Page => signed(n, bits),
            Kind::Amount => unsigned(n, bits).filter(|&amount| amount <= 4),
            Kind::Arith => unsigned(n, 12).or_else(|| Some(unsigned(divide(n, 1 << 12)?, 12)? | 1 << 12)),
            Kind::Wide => {
                let whole = if is_wide { n as u64 } else { low_half(n)? };
                let quarter = whole.trailing_zeros() % 64 / 16;
                Some(unsigned((whole >> (16 * quarter)) as i64, 16)? | quarter << 16)
            }
            Kind::Mask => pack_mask(if is_wide { n as u64 } else { low_half(n)? * 0x1_0000_0001 }),
            Kind::Bytes => {
                Some((0..8).map(|at| (n >> (7 * at)) as u32 & 1 << at).sum()).filter(|&f| spread_bytes(f) == n)
            }
            Kind::Lsl => unsigned(n, bits / 2).map(|n| (size - n) % size * size + (size - 1 - n)),
            Kind::Rotation => unsigned(n, bits).map(|n| (size - n) % size),
            Kind::Width => unsigned(n.checked_sub(1)?, bits).filter(|_| immr == 0 || n <= immr),
            Kind::Extent => unsigned(immr.checked_add(n.checked_sub(1).filter(|&rest| rest >= 0)?)?, bits),
            _ => unsigned(n, bits),
        }
    }

    /// All of an addressing mode but its base.
    fn pack_address(&self, address: Address) -> Option<u32> {
        let offset = i64::from(address.offset);
        let scaled = divide(offset, self.scale);
        if self.kind == Kind::Pair {
            let indexing = [Mode::POST, Mode::PLAIN, Mode::PRE].iter().position(|&mode| mode == address.mode)?;
            return Some((indexing as u32 + 1) << 7 | signed(scaled.filter(|_| !address.index.is_some())?, 7)?);
        }
        if address.index.is_some() {
            let (_, option) = OPTIONS.into_iter().find(|&(mode, _)| mode == address.mode && offset == 0)?;
            let shifts = [1, self.scale].iter().position(|&scale| scale == i16::from(address.scale))? as u32;
            return Some(1 << 11 | u32::from(address.index.number()) << 6 | option << 3 | shifts << 2 | 2);
        }
        match (address.mode, scaled.and_then(|scaled| unsigned(scaled, 12))) {
            (Mode::PLAIN, Some(scaled)) => Some(1 << 12 | scaled),
            (Mode::PLAIN, None) => Some(signed(offset, 9)? << 2),
            (Mode::POST, _) => Some(signed(offset, 9)? << 2 | 1),
            (Mode::PRE, _) => Some(signed(offset, 9)? << 2 | 3),
            _ => None,
        }
    }

    /// The operand that has these very bits, if there is one.
    pub fn decode(&self, word: u32) -> Option<Arg> {
        use Kind::*;
        let field = self.gather(word);
        let n = i64::from(field);
        let size = if word >> 31 != 0 { 64 } else { 32 };
        let number = |n: i64| Arg::Number((n * i64::from(self.scale) + i64::from(self.bias)) ^ i64::from(self.flip));
        let register = |number: u32| Reg::physical(Class::Int, number as u8 & 31);
        let arg = match self.kind {
            W | X | Wsp | Xsp | B | H | S | D | Q | V | Again => Arg::Reg(register(field + self.bias as u32)),
            Offset | Label | Page => number(extend(field, self.width())),
            Arith => number((n & 0xfff) << (12 * (n >> 12))),
            Wide => number((n & 0xffff) << (n >> 16 << 4)),
            Mask => number((unpack_mask(field)? & u64::MAX >> (64 - size)) as i64),
            Bytes => number(spread_bytes(field)),
            Lsl => number(size - 1 - n % size),
            Rotation => number((size - n) % size),
            Width => number(n + 1),
            Extent => number(n + 1 - i64::from(word >> 16 & 63)),
            Mem | Pair => Arg::Address(self.unpack_address(register(field), field >> 5)?),
            U | Amount | Named(_) | Float => number(n),
        };
        (self.encode(arg, word)? == self.scatter(field)).then_some(arg)
    }

    fn unpack_address(&self, base: Reg, field: u32) -> Option<Address> {
        let at = |mode, offset: i64| Address { mode, ..Address::of(base, offset as i32) };
        let size = i64::from(self.scale);
        Some(match (self.kind, field >> 11) {
            (Kind::Pair, _) => {
                at([Mode::PLAIN, Mode::POST, Mode::PLAIN, Mode::PRE][field as usize >> 7], extend(field, 7) * size)
            }
            (_, 0) => at([Mode::PLAIN, Mode::POST, Mode::PLAIN, Mode::PRE][field as usize & 3], extend(field >> 2, 9)),
            (_, 1) => Address {
                index: Reg::physical(Class::Int, (field >> 6 & 31) as u8),
                scale: if field & 4 != 0 { size as u8 } else { 1 },
                ..at(OPTIONS.into_iter().find(|&(_, option)| option == field >> 3 & 7)?.0, 0)
            },
            _ => at(Mode::PLAIN, i64::from(field & 0xfff) * size),
        })
    }
}

/// What a field of one of the row's steps holds in this instruction.
pub(super) fn operand(inst: &Inst, row: &Row, field: Field) -> Arg {
    match field {
        Field::Register(reg) => Arg::Reg(reg),
        Field::Number(number) => Arg::Number(number),
        Field::Operand(index, part) => match (row.operands[usize::from(index)].role, part) {
            (Role::Number, 0) => Arg::Number(inst.number),
            (Role::Number, _) => Arg::Number(inst.number >> (16 * (part - 1)) & 0xffff),
            (Role::Code, _) => Arg::Code(inst.code),
            (Role::Address, _) => Arg::Address(inst.address),
            _ => Arg::Reg(inst.regs[usize::from(index)]),
        },
    }
}

/// Whether a row can be encoded with this number. A pattern applies only if that is so for each of its rows.
pub(super) fn takes(number_of_row: u16, number: i64) -> bool {
    let row = &TABLES.rows[usize::from(number_of_row)];
    let inst = Inst { number, ..Inst::new(number_of_row, crate::ir::Value(0)) };
    row.steps.iter().all(|step| {
        let form = &FORMS[step.code as usize];
        let fill = |word, (hole, &field): (&Hole, &Field)| match operand(&inst, row, field) {
            number @ Arg::Number(_) => Some(word | hole.encode(number, word)?),
            _ => Some(word),
        };
        form.holes.iter().zip(step.fields).try_fold(form.bits, fill).is_some()
    })
}

/// Whether a row that makes one access can have this address, whose base and offset are final.
pub(super) fn reaches(row: u16, address: Address) -> bool {
    let form = &FORMS[TABLES.rows[usize::from(row)].steps[0].code as usize];
    form.holes.last().is_some_and(|hole| hole.pack_address(address).is_some())
}
