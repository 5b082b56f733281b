//! Running x86-64 code in this process.

use object::elf;

use crate::Result;
use crate::output::host::{Host, Reach, STUB_BYTES, Trap};
use crate::target::Features;
use crate::targets::x86_64::assembler::fill_with_nops;
use crate::targets::x86_64::features::CATALOG;

pub(super) struct ThisMachine;

macro_rules! detected {
    ($($rust:tt => $llvm:literal,)*) => {
        [$((std::arch::is_x86_feature_detected!($rust), $llvm)),*]
    };
}

impl Host for ThisMachine {
    fn features(&self) -> Result<Features> {
        let features = detected! {
            "sse3" => "+sse3", "ssse3" => "+ssse3", "sse4.1" => "+sse4.1", "sse4.2" => "+sse4.2", "avx" => "+avx",
            "avx2" => "+avx2", "fma" => "+fma", "f16c" => "+f16c", "popcnt" => "+popcnt", "lzcnt" => "+lzcnt",
            "bmi1" => "+bmi", "bmi2" => "+bmi2", "movbe" => "+movbe", "cmpxchg16b" => "+cx16", "aes" => "+aes",
            "pclmulqdq" => "+pclmul", "sha" => "+sha", "adx" => "+adx", "xsave" => "+xsave",
            "avx512f" => "+avx512f", "avx512bw" => "+avx512bw", "avx512dq" => "+avx512dq", "avx512vl" => "+avx512vl",
            "avx512er" => "+avx512er", "avx512vnni" => "+avx512vnni", "avx512ifma" => "+avx512ifma",
            "avx512vbmi" => "+avx512vbmi", "avx512vbmi2" => "+avx512vbmi2", "avx512bitalg" => "+avx512bitalg",
            "avx512vpopcntdq" => "+avx512vpopcntdq",
        };
        CATALOG.apply(Features::default(), &features.map(|(present, name)| present.then_some(name)))
    }

    fn reach(&self, relocation: u32) -> Option<Reach> {
        use elf::*;
        Some(match RelocationType(relocation) {
            R_X86_64_64 | R_X86_64_PC8 | R_X86_64_PC16 | R_X86_64_PC32 | R_X86_64_PC64 => Reach::Symbol,
            R_X86_64_PLT32 => Reach::Call,
            R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => Reach::Cell,
            R_X86_64_TLSGD => Reach::ThreadPair,
            _ => return None,
        })
    }

    fn fill(&self, relocation: u32, field: &mut [u8], at: usize, to: usize) -> Option<()> {
        let distance = to.wrapping_sub(at) as i64;
        let (value, size) = match elf::RelocationType(relocation) {
            elf::R_X86_64_64 => (to as i64, 8),
            elf::R_X86_64_PC8 => (distance, 1),
            elf::R_X86_64_PC16 => (distance, 2),
            elf::R_X86_64_PC64 => (distance, 8),
            _ => (distance, 4),
        };
        matches!(value >> (8 * size - 1), 0 | -1).then(|| field[..size].copy_from_slice(&value.to_le_bytes()[..size]))
    }

    /// `jmp *cell(%rip); ud2`
    fn stub(&self, cell_distance: i32) -> Option<[u8; STUB_BYTES]> {
        let [a, b, c, d] = (cell_distance - self.stub_trap() as i32).to_le_bytes();
        Some([0xff, 0x25, a, b, c, d, 0x0f, 0x0b])
    }

    fn stub_trap(&self) -> usize {
        6
    }

    /// `call target`, or `movabs $target, %r11; call *%r11`: no convention passes or preserves anything in `r11`.
    fn write_call(&self, site: &mut [u8], target: usize, distance: i64) -> bool {
        let call = match i32::try_from(distance) {
            Ok(distance) => [&[0xe8][..], &distance.to_le_bytes()].concat(),
            Err(_) => [&[0x49, 0xbb][..], &target.to_le_bytes(), &[0x41, 0xff, 0xd3]].concat(),
        };
        let Some(padding) = site.len().checked_sub(call.len()) else { return false };
        fill_with_nops(&mut site[..padding]);
        site[padding..].copy_from_slice(&call);
        true
    }

    /// Reads the bytes itself, since the decoder builds its tables on first use.
    fn trap(&self, code: &[u8]) -> Trap {
        let prefixes = code.iter().take_while(|byte| matches!(byte, 0x40..=0x4f | 0x64..=0x67)).count();
        match code[prefixes..] {
            [0x0f, 0x0b | 0xb9, ..] => Trap::Explicit,
            [0xcc, ..] => Trap::Breakpoint,
            [0xf6 | 0xf7, modrm, ..] if modrm >> 3 & 7 >= 6 => Trap::Division,
            _ => Trap::Memory,
        }
    }
}
