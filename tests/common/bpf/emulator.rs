//! The BPF instruction set, without helper functions. Every access is checked, and what a call may spoil is spoiled.

use super::{Image, Instruction, SECTION_SPACING};

pub const LOAD: u8 = 1;
const STORE_NUMBER: u8 = 2;
pub const STORE: u8 = 3;
pub const ALU32: u8 = 4;
pub const JUMP64: u8 = 5;
pub const JUMP32: u8 = 6;
pub const ALU64: u8 = 7;

const STACK_BYTES: u64 = 512;
const MAX_FRAMES: u64 = 8;
const MAX_STEPS: u64 = 50_000_000;
const SPOILED: u64 = 0xdead_beef_bad0_c0de;

impl Image {
    /// Runs one function. `arguments` are `r0` to `r5`.
    pub(super) fn run(
        &mut self,
        mut at: usize,
        arguments: [u64; 6],
        depth: u64,
        steps: &mut u64,
    ) -> Result<u64, String> {
        let stack = (SECTION_SPACING << 13) + depth * SECTION_SPACING;
        self.regions.push((stack, vec![0xa5; STACK_BYTES as usize]));
        let mut r = [SPOILED; 11];
        r[1..6].copy_from_slice(&arguments[1..]);
        r[10] = stack + STACK_BYTES;
        while *steps < MAX_STEPS && depth < MAX_FRAMES {
            *steps += 1;
            let &instruction = self.code.get(at).ok_or("ran past the end of the code")?;
            let Instruction { opcode, destination, source, offset, number } = instruction;
            let unknown = || format!("cannot run {instruction:x?}");
            let (class, code, signed_number) = (opcode & 7, opcode >> 4, i64::from(number) as u64);
            let operand = if opcode & 8 == 0 { signed_number } else { r[source] };
            let bits = if matches!(class, ALU32 | JUMP32) { 32 } else { 64 };
            let size = [4, 2, 1, 8][usize::from(opcode >> 3 & 3)];
            let address = r[if class == LOAD { source } else { destination }].wrapping_add_signed(offset.into());
            at += 1;
            match (class, code) {
                _ if opcode == 0x18 && source == 0 => {
                    r[destination] = low(signed_number, 32) | (self.code[at].number as u64) << 32;
                    at += 1;
                }
                (LOAD, 6 | 7) => r[destination] = self.load(address, size)?,
                (LOAD, 8 | 9) => r[destination] = signed(self.load(address, size)?, 8 * size as u32) as u64,
                (STORE_NUMBER, 6 | 7) => self.store(address, size, signed_number)?,
                (STORE, 6 | 7) => self.store(address, size, r[source])?,
                (STORE, 12 | 13) => {
                    let old = self.load(address, size)?;
                    let (new, fetched_into) = match number {
                        0xe1 => (r[source], source),
                        0xf1 => (if old == low(r[0], 8 * size as u32) { r[source] } else { old }, 0),
                        _ => (arithmetic(number as u8 >> 4, 0, 64, old, r[source]).ok_or_else(unknown)?, source),
                    };
                    self.store(address, size, new)?;
                    if number & 1 != 0 {
                        r[fetched_into] = old;
                    }
                }
                (ALU32 | ALU64, 13) => {
                    let swaps = class == ALU64 || (opcode & 8 != 0) != self.big_endian;
                    let value = if swaps { r[destination].swap_bytes() >> (64 - number) } else { r[destination] };
                    r[destination] = low(value, number as u32);
                }
                (ALU32 | ALU64, _) => {
                    r[destination] = arithmetic(code, offset, bits, r[destination], operand).ok_or_else(unknown)?;
                }
                (JUMP64, 8) if source == 1 => {
                    let arguments = std::array::from_fn(|index| r[index]);
                    r[0] = self.run(at.wrapping_add_signed(number as isize), arguments, depth + 1, steps)?;
                    r[1..6].fill(SPOILED);
                }
                (JUMP64, 9) => {
                    self.regions.pop();
                    return Ok(r[0]);
                }
                (JUMP32, 0) => at = at.wrapping_add_signed(number as isize),
                (JUMP64 | JUMP32, _) => {
                    if holds(code, bits, r[destination], operand).ok_or_else(unknown)? {
                        at = at.wrapping_add_signed(offset.into());
                    }
                }
                _ => return Err(unknown()),
            }
        }
        Err(format!("over {MAX_STEPS} steps or {MAX_FRAMES} frames"))
    }

    fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], String> {
        let mut regions = self.regions.iter_mut();
        let found =
            regions.find_map(|(start, bytes)| bytes.get_mut(address.checked_sub(*start)? as usize..)?.get_mut(..size));
        found.ok_or_else(|| format!("an access of {size} bytes at {address:#x} is out of bounds"))
    }

    pub(super) fn load(&mut self, address: u64, size: usize) -> Result<u64, String> {
        let value = self.bytes(address, size)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(if self.big_endian { value } else { value.swap_bytes() >> (64 - 8 * size) })
    }

    pub(super) fn store(&mut self, address: u64, size: usize, value: u64) -> Result<(), String> {
        let bytes = if self.big_endian { (value << (64 - 8 * size)).to_be_bytes() } else { value.to_le_bytes() };
        self.bytes(address, size)?.copy_from_slice(&bytes[..size]);
        Ok(())
    }
}

fn low(value: u64, bits: u32) -> u64 {
    value << (64 - bits) >> (64 - bits)
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

fn arithmetic(code: u8, offset: i16, bits: u32, a: u64, b: u64) -> Option<u64> {
    let (a, b, count) = (low(a, bits), low(b, bits), b % u64::from(bits));
    let result = match (code, offset) {
        (0, 0) => a.wrapping_add(b),
        (1, 0) => a.wrapping_sub(b),
        (2, 0) => a.wrapping_mul(b),
        (3, 0 | 1) if b == 0 => 0,
        (3, 0) => a / b,
        (3, 1) => signed(a, bits).wrapping_div(signed(b, bits)) as u64,
        (4, 0) => a | b,
        (5, 0) => a & b,
        (6, 0) => a << count,
        (7, 0) => a >> count,
        (8, 0) => a.wrapping_neg(),
        (9, 0 | 1) if b == 0 => a,
        (9, 0) => a % b,
        (9, 1) => signed(a, bits).wrapping_rem(signed(b, bits)) as u64,
        (10, 0) => a ^ b,
        (11, 0) => b,
        (11, 8 | 16 | 32) => signed(b, offset as u32) as u64,
        (12, 0) => (signed(a, bits) >> count) as u64,
        _ => return None,
    };
    Some(low(result, bits))
}

fn holds(code: u8, bits: u32, a: u64, b: u64) -> Option<bool> {
    let (unsigned, signed) = (low(a, bits).cmp(&low(b, bits)), signed(a, bits).cmp(&signed(b, bits)));
    Some(match code {
        0 => true,
        1 => unsigned.is_eq(),
        2 => unsigned.is_gt(),
        3 => unsigned.is_ge(),
        4 => low(a & b, bits) != 0,
        5 => unsigned.is_ne(),
        6 => signed.is_gt(),
        7 => signed.is_ge(),
        10 => unsigned.is_lt(),
        11 => unsigned.is_le(),
        12 => signed.is_lt(),
        13 => signed.is_le(),
        _ => return None,
    })
}
