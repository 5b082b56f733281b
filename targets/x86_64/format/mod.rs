//! What an x86-64 object file looks like.

#[cfg(all(feature = "jit", target_arch = "x86_64"))]
mod host;
mod print;

use std::ops::Range;

use gimli::write::{CallFrameInstruction, CommonInformationEntry};
use gimli::{Encoding, X86_64};
use object::elf;

use super::assembler;
use super::hardening::{thunks, tracking};
use crate::asm::Fragment;
use crate::ir::Module;
use crate::machine::Code;
use crate::output::{Conventions, Format, Image, Listing, SectionId};
use crate::{Options, Report, Result};

const INT3: u8 = 0xcc;

impl Format for super::X86 {
    fn conventions(&self) -> Conventions {
        Conventions {
            machine: elf::EM_X86_64,
            explicit_addends: true,
            system_linker: true,
            code_padding: INT3,
            code_mark: None,
        }
    }

    fn data_relocation(&self, size: u8, relative: bool) -> Option<u32> {
        let (absolute_kind, relative_kind) = match size {
            1 => (elf::R_X86_64_8, elf::R_X86_64_PC8),
            2 => (elf::R_X86_64_16, elf::R_X86_64_PC16),
            4 => (elf::R_X86_64_32, elf::R_X86_64_PC32),
            8 => (elf::R_X86_64_64, elf::R_X86_64_PC64),
            _ => return None,
        };
        Some(if relative { relative_kind.0 } else { absolute_kind.0 })
    }

    fn has_code_models(&self) -> bool {
        true
    }

    fn stub_relocation(&self, size: u8) -> Option<u32> {
        (size == 4).then_some(elf::R_X86_64_PLT32.0)
    }

    fn thread_offset_relocation(&self) -> Option<u32> {
        Some(elf::R_X86_64_DTPOFF64.0)
    }

    fn frame_at_entry(&self, return_column: Option<gimli::Register>) -> Option<CommonInformationEntry> {
        let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
        let mut entry = CommonInformationEntry::new(encoding, 1, -8, return_column.unwrap_or(X86_64::RA));
        entry.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, self.frame_offset_at_entry()));
        entry.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        Some(entry)
    }

    fn frame_offset_at_entry(&self) -> i32 {
        8
    }

    fn print_code(&self, listing: &mut Listing, section: SectionId, range: Range<u64>) -> Result<()> {
        print::code(listing, section, range)
    }

    fn relocation_name(&self, kind: u32) -> Option<&'static str> {
        assembler::RELOCATIONS.iter().find(|relocation| relocation.kind.0 == kind).map(|relocation| relocation.name)
    }

    fn assemble(&self, text: &str) -> Result<Fragment> {
        assembler::assemble(text, assembler::Syntax::Att)
    }

    fn finish_image(
        &self,
        image: &mut Image,
        module: &Module,
        _: &[Code],
        options: &Options,
        _: &mut Report,
    ) -> Result<()> {
        if !options.jit {
            tracking::add_note(image, module)?;
        }
        thunks::define(image, options)
    }

    #[cfg(all(feature = "jit", target_arch = "x86_64"))]
    fn host(&self) -> Option<&'static dyn crate::output::host::Host> {
        Some(&host::ThisMachine)
    }

    fn needs_symbol(&self, kind: u32) -> bool {
        use elf::*;
        !matches!(
            RelocationType(kind),
            R_X86_64_64 | R_X86_64_32 | R_X86_64_32S | R_X86_64_PC32 | R_X86_64_PC64 | R_X86_64_PLT32
        )
    }

    fn resolve_nearby(&self, kind: u32, field: &mut [u8], distance: i64) -> bool {
        let relative = matches!(elf::RelocationType(kind), elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
        let distance = if relative { i32::try_from(distance).ok() } else { None };
        distance.map(|distance| field[..4].copy_from_slice(&distance.to_le_bytes())).is_some()
    }
}
