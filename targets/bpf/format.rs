//! What a BPF object looks like: relocations with their addends in place, few kinds of section, and BTF.

use std::ops::Range;

use object::{Endian, elf};

use super::insn::{self, SLOT};
use super::{Bpf, assembler, btf, data, lines, print};
use crate::asm::Fragment;
use crate::ir::{Module, Symbol, SymbolKind};
use crate::machine::Code;
use crate::output::{Class, Conventions, Format, Image, Listing, SectionId};
use crate::{Options, Report, Result};

pub(super) const R_BPF_64_ABS64: u32 = 2;
pub(super) const R_BPF_64_ABS32: u32 = 3;
/// A 32-bit offset that only a static linker applies.
pub(super) const R_BPF_64_NODYLD32: u32 = 4;

impl Format for Bpf {
    fn conventions(&self) -> Conventions {
        Conventions { machine: elf::EM_BPF, explicit_addends: false, system_linker: false, ..Conventions::default() }
    }

    fn data_relocation(&self, size: u8, relative: bool) -> Option<u32> {
        match (size, relative) {
            (8, false) => Some(R_BPF_64_ABS64),
            (4, false) => Some(R_BPF_64_ABS32),
            _ => None,
        }
    }

    fn section_class(&self, symbol: &Symbol, _usual: Class) -> Class {
        if matches!(symbol.kind, SymbolKind::Function { .. }) { Class::Text } else { data::class(symbol) }
    }

    fn assemble(&self, text: &str) -> Result<Fragment> {
        assembler::assemble(text, self.order)
    }

    fn finish_image(
        &self,
        image: &mut Image,
        module: &Module,
        codes: &[Code],
        options: &Options,
        report: &mut Report,
    ) -> Result<()> {
        self.places.get().map_or(Ok(()), |places| places.check(image))?;
        if options.instruction_lines {
            lines::report(image, module, codes, options, report);
        }
        btf::add_sections(image, module, codes, self.order, options, report)
    }

    fn print_code(&self, listing: &mut Listing, section: SectionId, range: Range<u64>) -> Result<()> {
        print::code(listing, section, range, self.order)
    }

    fn resolve_nearby(&self, kind: u32, field: &mut [u8], distance: i64) -> bool {
        let is_call = kind == elf::R_BPF_64_32.0;
        if is_call {
            self.write_addend(kind, field, distance);
        }
        is_call
    }

    fn write_addend(&self, kind: u32, field: &mut [u8], addend: i64) {
        match kind {
            R_BPF_64_ABS64 => field[..8].copy_from_slice(&self.order.write_i64(addend)),
            R_BPF_64_ABS32 | R_BPF_64_NODYLD32 => field[..4].copy_from_slice(&self.order.write_i32(addend as i32)),
            _ if kind == elf::R_BPF_64_32.0 => {
                insn::rewrite(field, self.order, |call| call.imm = addend / SLOT as i64 - 1)
            }
            _ => insn::rewrite(field, self.order, |load| load.imm = addend),
        }
    }
}
