//! One instruction, and its bytes in either byte order.
//!
//! ```text
//! | opcode: 8 | dst: 4, src: 4 | offset: 16 | imm: 32 |     a wide load has a second slot, with the high half
//! ```
//! An opcode is the sum of a class, and either an operation and a source or a mode and a width.

use object::{Endian, Endianness};

/// The bytes in a slot.
pub(super) const SLOT: usize = 8;
/// The read-only frame pointer.
pub(super) const FP: u8 = 10;

pub(super) const LD: u8 = 0;
pub(super) const LDX: u8 = 1;
pub(super) const ST: u8 = 2;
pub(super) const STX: u8 = 3;
pub(super) const ALU32: u8 = 4;
pub(super) const JMP: u8 = 5;
pub(super) const JMP32: u8 = 6;
pub(super) const ALU64: u8 = 7;

/// The second operand is `src`, not `imm`.
pub(super) const X: u8 = 0x08;

pub(super) const ADD: u8 = 0x00;
pub(super) const SUB: u8 = 0x10;
pub(super) const MUL: u8 = 0x20;
pub(super) const DIV: u8 = 0x30;
pub(super) const OR: u8 = 0x40;
pub(super) const AND: u8 = 0x50;
pub(super) const LSH: u8 = 0x60;
pub(super) const RSH: u8 = 0x70;
pub(super) const NEG: u8 = 0x80;
pub(super) const MOD: u8 = 0x90;
pub(super) const XOR: u8 = 0xa0;
pub(super) const MOV: u8 = 0xb0;
pub(super) const ARSH: u8 = 0xc0;
pub(super) const END: u8 = 0xd0;

pub(super) const JEQ: u8 = 0x10;
pub(super) const JGT: u8 = 0x20;
pub(super) const JGE: u8 = 0x30;
pub(super) const JSET: u8 = 0x40;
pub(super) const JNE: u8 = 0x50;
pub(super) const JSGT: u8 = 0x60;
pub(super) const JSGE: u8 = 0x70;
pub(super) const JLT: u8 = 0xa0;
pub(super) const JLE: u8 = 0xb0;
pub(super) const JSLT: u8 = 0xc0;
pub(super) const JSLE: u8 = 0xd0;

pub(super) const ABS: u8 = 0x20;
pub(super) const IND: u8 = 0x40;
pub(super) const MEM: u8 = 0x60;
pub(super) const MEMSX: u8 = 0x80;
pub(super) const ATOMIC: u8 = 0xc0;

// Whole opcodes.
pub(super) const GOTO: u8 = 0x05;
pub(super) const GOTOL: u8 = 0x06;
pub(super) const GOTOX: u8 = 0x0d;
pub(super) const WIDE: u8 = 0x18;
pub(super) const CALL: u8 = 0x85;
pub(super) const CALLX: u8 = 0x8d;
pub(super) const EXIT: u8 = 0x95;
pub(super) const MAY_GOTO: u8 = 0xe5;

// The immediates of atomic instructions, beside `ADD`, `OR`, `AND` and `XOR`.
pub(super) const FETCH: i64 = 0x01;
pub(super) const XCHG: i64 = 0xe1;
pub(super) const CMPXCHG: i64 = 0xf1;
pub(super) const LOAD_ACQUIRE: i64 = 0x100;
pub(super) const STORE_RELEASE: i64 = 0x110;

/// The `src` of a call to a function, as against a helper.
pub(super) const PSEUDO_CALL: u8 = 1;

/// The width of an access to eight bytes.
pub(super) const DOUBLE: u8 = 0x18;
/// Each width in bits, and its part of an opcode.
pub(super) const WIDTHS: [(u32, u8); 4] = [(8, 0x10), (16, 0x08), (32, 0x00), (64, DOUBLE)];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(super) struct Insn {
    pub code: u8,
    pub dst: u8,
    pub src: u8,
    pub offset: i16,
    /// Sign-extended from 32 bits, except in a wide load.
    pub imm: i64,
}

impl Insn {
    pub const fn new(code: u8, dst: u8, src: u8, offset: i16, imm: i64) -> Insn {
        Insn { code, dst, src, offset, imm }
    }

    pub const fn class(self) -> u8 {
        self.code & 0x07
    }

    /// Of arithmetic or a jump.
    pub const fn operation(self) -> u8 {
        self.code & 0xf0
    }

    /// Of an access.
    pub const fn mode(self) -> u8 {
        self.code & 0xe0
    }

    /// Of arithmetic or a jump.
    pub const fn has_source(self) -> bool {
        self.code & X != 0
    }

    /// The width of an access.
    pub const fn bits(self) -> u32 {
        [32, 16, 8, 64][(self.code >> 3 & 3) as usize]
    }

    pub const fn slots(self) -> usize {
        if self.code == WIDE { 2 } else { 1 }
    }

    pub fn encode(self, order: Endianness, bytes: &mut Vec<u8>) {
        let (low, high) = if order.is_big_endian() { (self.src, self.dst) } else { (self.dst, self.src) };
        bytes.extend([self.code, high << 4 | low]);
        bytes.extend(order.write_i16(self.offset));
        bytes.extend(order.write_i32(self.imm as i32));
        if self.code == WIDE {
            Insn::new(0, 0, 0, 0, self.imm >> 32).encode(order, bytes);
        }
    }

    /// The instruction that `bytes` start with, unless they end too soon.
    pub fn decode(bytes: &[u8], order: Endianness) -> Option<Insn> {
        let imm = |slot: usize| Some(i64::from(order.read_i32(*bytes.get(slot * SLOT + 4..)?.first_chunk()?)));
        let &[code, registers, first, second] = bytes.first_chunk()?;
        let low = registers & 15;
        let high = registers >> 4;
        let (dst, src) = if order.is_big_endian() { (high, low) } else { (low, high) };
        let imm = if code == WIDE { imm(1)? << 32 | imm(0)? & 0xffff_ffff } else { imm(0)? };
        Some(Insn::new(code, dst, src, order.read_i16([first, second]), imm))
    }
}

/// Changes the instruction that `bytes` start with.
pub(super) fn rewrite(bytes: &mut [u8], order: Endianness, change: impl FnOnce(&mut Insn)) {
    if let Some(mut insn) = Insn::decode(bytes, order) {
        change(&mut insn);
        let mut encoded = Vec::new();
        insn.encode(order, &mut encoded);
        bytes[..encoded.len()].copy_from_slice(&encoded);
    }
}
