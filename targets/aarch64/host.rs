//! Running AArch64 code in this process.

use object::elf;

use super::assembler::NOP;
use super::emit::constant_steps;
use super::features::CATALOG;
use super::form::operand;
use super::intrinsics::{BREAKPOINT, TRAP};
use super::relocation::{self, RELOCATIONS};
use super::table::{FORMS, SCRATCH, TABLES, row};
use crate::Result;
use crate::ir::Value;
use crate::machine::{Arg, Inst};
use crate::output::host::{Host, Reach, STUB_BYTES, Trap};
use crate::target::Features;

/// `ldr x16, .`
const LOAD_LITERAL: u32 = 0x5800_0010;

pub(super) struct ThisMachine;

/// The word of a row that is one instruction.
fn word(number: u16, operands: &[Arg]) -> u32 {
    let inst = Inst::with(number, operands, Value(0));
    let row = &TABLES.rows[usize::from(number)];
    let form = &FORMS[row.steps[0].code as usize];
    let fields = form.holes.iter().zip(row.steps[0].fields);
    fields.fold(form.bits, |word, (hole, &field)| {
        word | hole.encode(operand(&inst, row, field), word).expect("the operands fit")
    })
}

/// The instruction at `at`, with its part of the address `to`: the page, the offset in that, or the distance.
fn aimed(word: u32, at: i64, to: i64) -> Option<u32> {
    let low = (to & 0xfff) as u32;
    let kind = relocation::find(":lo12:", word).or(relocation::find("", word))?.kind;
    let size_log2 = match kind {
        elf::R_AARCH64_ADR_PREL_PG_HI21 => return Some(word | relocation::split_distance((to >> 12) - (at >> 12))?),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => 0,
        elf::R_AARCH64_LDST16_ABS_LO12_NC | elf::R_AARCH64_LDST32_ABS_LO12_NC | elf::R_AARCH64_LDST64_ABS_LO12_NC => {
            word >> 30
        }
        elf::R_AARCH64_LDST128_ABS_LO12_NC => 4,
        _ => return relocation::with_distance(word, to - at),
    };
    (low.trailing_zeros() >= size_log2).then_some(word | low >> size_log2 << 10)
}

fn bytes_of(code: impl IntoIterator<Item = u32>) -> Vec<u8> {
    code.into_iter().flat_map(u32::to_le_bytes).collect()
}

impl Host for ThisMachine {
    fn features(&self) -> Result<Features> {
        use std::arch::is_aarch64_feature_detected as has;
        let features =
            [(has!("lse"), "+lse"), (has!("crc"), "+crc"), (has!("dotprod"), "+dotprod"), (has!("fp16"), "+fullfp16")];
        CATALOG.apply(Features::default(), &features.map(|(present, name)| present.then_some(name)))
    }

    fn reach(&self, kind: u32) -> Option<Reach> {
        let operator = RELOCATIONS.iter().find(|known| known.kind.0 == kind).map(|known| known.operator);
        match (elf::RelocationType(kind), operator) {
            (elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26, _) => Some(Reach::Call),
            (elf::R_AARCH64_ABS64 | elf::R_AARCH64_PREL32 | elf::R_AARCH64_PREL64, _) | (_, Some("" | ":lo12:")) => {
                Some(Reach::Symbol)
            }
            (_, Some(":got:" | ":got_lo12:")) => Some(Reach::Cell),
            (_, Some(":tlsgd:" | ":tlsgd_lo12:")) => Some(Reach::ThreadPair),
            _ => None,
        }
    }

    fn fill(&self, kind: u32, field: &mut [u8], at: usize, to: usize) -> Option<()> {
        let distance = to.wrapping_sub(at) as i64;
        match elf::RelocationType(kind) {
            elf::R_AARCH64_ABS64 => *field.first_chunk_mut()? = to.to_le_bytes(),
            elf::R_AARCH64_PREL64 => *field.first_chunk_mut()? = distance.to_le_bytes(),
            elf::R_AARCH64_PREL32 => *field.first_chunk_mut()? = i32::try_from(distance).ok()?.to_le_bytes(),
            _ => {
                let field = field.first_chunk_mut()?;
                *field = aimed(u32::from_le_bytes(*field), at as i64, to as i64)?.to_le_bytes();
            }
        }
        Some(())
    }

    /// `ldr x16, cell; br x16; brk #1`
    fn stub(&self, cell_distance: i32) -> Option<[u8; STUB_BYTES]> {
        let load = relocation::with_distance(LOAD_LITERAL, cell_distance.into())?;
        bytes_of([load, word(row::JUMP_INDIRECT, &[SCRATCH.into()]), word(row::TRAP, &[TRAP.into()]), 0])
            .try_into()
            .ok()
    }

    fn stub_trap(&self) -> usize {
        8
    }

    /// `bl target`, or a call through x16, in which no convention passes or preserves anything.
    fn write_call(&self, site: &mut [u8], target: usize, distance: i64) -> bool {
        let near = relocation::with_distance(word(row::BL, &[]), distance + 4);
        let step = |(row, number): (u16, i64)| {
            let operands: [Arg; 3] = [SCRATCH.into(), SCRATCH.into(), number.into()];
            word(row, &operands[usize::from(row != row::MOVK)..])
        };
        let far = constant_steps(target as i64, true).into_iter().map(step).chain([word(row::BLR, &[SCRATCH.into()])]);
        let call = near.map_or_else(|| bytes_of(far), |word| bytes_of([word]));
        let Some(padding) = site.len().checked_sub(call.len()) else { return false };
        site.copy_from_slice(&[bytes_of(vec![NOP; padding / 4]), call].concat());
        true
    }

    /// No division traps. This compares bits, since the tables of the decoder are built on first use.
    fn trap(&self, code: &[u8]) -> Trap {
        match code.first_chunk().map(|&bytes| u32::from_le_bytes(bytes)) {
            Some(word) if word == 0xd420_0000 | (BREAKPOINT as u32) << 5 => Trap::Breakpoint,
            Some(word) if word & 0xffe0_001f == 0xd420_0000 => Trap::Explicit,
            _ => Trap::Memory,
        }
    }
}
