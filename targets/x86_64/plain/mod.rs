//! Encodes the plain instructions, which are nearly all that a program has: no x87, no gathers, no rounding modes.
//!
//! iced-x86 can encode anything, but takes five times as long, and milliseconds to set up its tables. So the build
//! script takes each instruction's form from it, and a test holds the two encoders against each other.
//!
//! ```text
//! | segment | 66 | F2, F3 | REX | 0F, 0F 38, 0F 3A | opcode | ModRM | SIB | displacement | immediate |
//!                \--- or a VEX or EVEX prefix ----/
//! ```

pub(super) mod evex;
#[cfg(test)]
mod tests;

use iced_x86::Code;

use super::encode::Memory;
use super::lower::Mode;
use crate::machine::{self, Arg};
use Field::*;

/// Where an operand goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Field {
    Absent,
    /// The `reg` field of ModRM.
    Reg,
    ByteReg,
    /// Its `rm` field, for a register or memory, or for only one of the two.
    Rm,
    ByteRm,
    RmRegister,
    RmMemory,
    /// The register field of a VEX prefix.
    Vvvv,
    /// The upper half of a last byte.
    InImmediate,
    InOpcode,
    ByteInOpcode,
    /// These three are implied.
    Accumulator,
    Counter,
    One,
    Imm8,
    Imm16,
    Imm32,
    Imm64,
}

struct Form {
    fields: [Field; 4],
    opcode: u8,
    /// What the `reg` field holds if no operand does.
    digit: u8,
    /// The escape bytes and the mandatory prefix, numbered as VEX does.
    map: u8,
    prefix: u8,
    /// The bit W.
    is_wide: bool,
    scheme: Scheme,
}

#[derive(Clone, Copy)]
enum Scheme {
    /// Whether it works on 16 bits.
    Legacy { is_short: bool },
    /// The bit L.
    Vex { is_long: bool },
    /// A displacement of one byte counts in units of this size, unless it is that of a broadcast.
    Evex { length: u8, unit_log2: u8, can_zero: bool },
}

static FORMS: &[Option<Form>] = &include!(concat!(env!("OUT_DIR"), "/x86_64_forms.rs"));

/// The bit of REX that makes registers 4 to 7 stand for their low bytes, and not for AH to BH.
const REX: u8 = 0x40;

/// The operands, each in its field.
#[derive(Default)]
struct Operands {
    reg: u8,
    /// `None` for memory, or if there is no ModRM byte.
    rm: Option<u8>,
    vvvv: u8,
    in_opcode: u8,
    has_low_byte: bool,
    immediate: i64,
    immediate_bytes: usize,
}

#[inline]
fn sort_operands(form: &Form, args: &[Arg], has_evex: bool) -> Option<Operands> {
    if args.len() > form.fields.len() || form.fields.get(args.len()).is_some_and(|&field| field != Absent) {
        return None;
    }
    let mut sorted = Operands { reg: form.digit, ..Operands::default() };
    for (&field, &arg) in form.fields.iter().zip(args) {
        match (field, arg) {
            (_, Arg::Reg(reg)) if reg.number() < 16 || has_evex => {
                let number = reg.number();
                sorted.has_low_byte |= matches!(field, ByteReg | ByteRm | ByteInOpcode) && number >= 4;
                match (field, number) {
                    (Reg | ByteReg, _) => sorted.reg = number,
                    (Rm | ByteRm | RmRegister, _) => sorted.rm = Some(number),
                    (Vvvv, _) => sorted.vvvv = number,
                    (InImmediate, _) => {
                        sorted.immediate = i64::from(number << 4);
                        sorted.immediate_bytes = 1;
                    }
                    (InOpcode | ByteInOpcode, _) => sorted.in_opcode = number,
                    (Accumulator, 0) | (Counter, 1) => {}
                    _ => return None,
                }
            }
            (Rm | ByteRm | RmMemory, Arg::Address(address)) if address.mode != Mode::BROADCAST || has_evex => {}
            (One, Arg::Number(1)) => {}
            (Imm8 | Imm16 | Imm32 | Imm64, Arg::Number(number)) if sorted.immediate_bytes == 0 => {
                sorted.immediate = number;
                sorted.immediate_bytes = 1 << (field as u8 - Imm8 as u8);
            }
            _ => return None,
        }
    }
    Some(sorted)
}

/// Room for one instruction. A byte that may be absent is written all the same, and counted only if it is present: a
/// branch on that could not be predicted.
struct Room<'a> {
    bytes: &'a mut [u8; 32],
    length: usize,
}

impl Room<'_> {
    /// Makes room at the end of `bytes`, and starts it with the segment of the address.
    #[inline]
    fn after<'a>(bytes: &'a mut Vec<u8>, memory: Option<&Memory>) -> Option<Room<'a>> {
        bytes.extend([0; 32]);
        let mut room = Room { bytes: bytes.last_chunk_mut()?, length: 0 };
        if let Some(&Memory { mode: mode @ (Mode::FS | Mode::GS), .. }) = memory {
            room.put(if mode == Mode::FS { 0x64 } else { 0x65 });
        }
        Some(room)
    }

    fn put_if(&mut self, is_present: bool, byte: u8) {
        self.put_first(is_present.into(), [byte]);
    }

    fn put(&mut self, byte: u8) {
        self.put_if(true, byte);
    }

    fn put_first<const N: usize>(&mut self, count: usize, bytes: [u8; N]) {
        self.bytes[self.length % 16..][..N].copy_from_slice(&bytes);
        self.length += count;
    }
}

/// Appends the instruction if it is plain, and gives the index at which its displacement starts. `memory` stands for
/// the address among the arguments.
#[inline]
pub(super) fn encode(code: Code, args: &[Arg], memory: Option<&Memory>, bytes: &mut Vec<u8>) -> Option<usize> {
    let form = FORMS[code as usize].as_ref()?;
    let operands = sort_operands(form, args, false)?;
    let rxb = extension_bits(&operands, memory);
    let w = u8::from(form.is_wide);
    let start = bytes.len();
    let mut room = Room::after(bytes, memory)?;
    match form.scheme {
        Scheme::Legacy { is_short } => {
            let rex = w << 3 | rxb;
            room.put_if(is_short, 0x66);
            room.put_if(form.prefix != 0, [0, 0x66, 0xf3, 0xf2][usize::from(form.prefix % 4)]);
            room.put_if((rex != 0) | operands.has_low_byte, REX | rex);
            room.put_first(form.map.min(2).into(), [0x0f, if form.map == 2 { 0x38 } else { 0x3a }]);
        }
        Scheme::Vex { is_long } => {
            // VEX holds the register bits inverted.
            let last = (!operands.vvvv & 15) << 3 | u8::from(is_long) << 2 | form.prefix;
            if rxb & 3 | w == 0 && form.map == 1 {
                room.put_first(2, [0xc5, !rxb >> 2 << 7 | last]);
            } else {
                room.put_first(3, [0xc4, !rxb << 5 | form.map, w << 7 | last]);
            }
        }
        Scheme::Evex { .. } => {
            bytes.truncate(start);
            return None;
        }
    }
    let displacement = finish(form, &operands, memory, 0, &mut room);
    let end = start + room.length;
    bytes.truncate(end);
    Some(start + displacement)
}

/// R, X and B: the fourth bits of `reg`, of the index, and of the base or `rm`. Without an index, X is the fifth of `rm`.
#[inline]
fn extension_bits(operands: &Operands, memory: Option<&Memory>) -> u8 {
    let is_high = |reg: machine::Reg| u8::from(reg.is_some() & (reg.number() >= 8));
    let of_register = operands.rm.unwrap_or(operands.in_opcode) >> 3;
    (operands.reg >> 3 & 1) << 2
        | memory.map_or(of_register, |memory| is_high(memory.index) << 1 | is_high(memory.base))
}

/// Writes all from the opcode on, and gives the length up to the displacement.
#[inline]
fn finish(form: &Form, operands: &Operands, memory: Option<&Memory>, unit_log2: u8, room: &mut Room) -> usize {
    room.put(form.opcode | operands.in_opcode & 7);
    room.put_if(operands.rm.is_some(), fields(3, operands.reg, operands.rm.unwrap_or(0)));
    let displacement = memory.map_or(0, |memory| put_memory(operands.reg, memory, unit_log2, room));
    room.put_first(operands.immediate_bytes, operands.immediate.to_le_bytes());
    displacement
}

/// ModRM and SIB both have two bits, three and three.
fn fields(high: u8, middle: u8, low: u8) -> u8 {
    high << 6 | (middle & 7) << 3 | low & 7
}

/// Gives the length up to the displacement.
#[inline]
fn put_memory(reg: u8, memory: &Memory, unit_log2: u8, room: &mut Room) -> usize {
    // The number of `rsp` asks for a SIB byte, and there means no index. That of `rbp` means no base in mode 0.
    const ESCAPE: u8 = 4;
    const NO_BASE: u8 = 5;
    let base = if memory.base.is_some() { memory.base.number() & 7 } else { NO_BASE };
    let units = memory.offset >> unit_log2;
    let (mode, displacement_bytes) = match memory.offset {
        _ if !memory.base.is_some() => (0, 4),
        _ if memory.is_relocated => (2, 4),
        0 if base != NO_BASE => (0, 0),
        offset if i32::from(units as i8) << unit_log2 == offset => (1, 1),
        _ => (2, 4),
    };
    let has_sib = !memory.is_relative & (!memory.base.is_some() | memory.index.is_some() | (base == ESCAPE));
    let index = if memory.index.is_some() { memory.index.number() } else { ESCAPE };
    room.put(fields(mode, reg, if has_sib { ESCAPE } else { base }));
    room.put_if(has_sib, fields(memory.scale.trailing_zeros() as u8, index, base));
    let start = room.length;
    room.put_first(displacement_bytes, if mode == 1 { units } else { memory.offset }.to_le_bytes());
    start
}
