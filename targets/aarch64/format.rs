//! What an AArch64 object file looks like, and its code as text.

use std::ops::Range;

use gimli::write::{CallFrameInstruction, CommonInformationEntry};
use gimli::{AArch64 as Dwarf, Encoding};
use object::elf;

use super::relocation::{self, RELOCATIONS};
use super::{assembler, syntax};
use crate::asm::{Fragment, Piece};
use crate::ir::{Attributes, Module, Setting};
use crate::machine::Code;
use crate::output::{Conventions, Format, Image, Listing, SectionId};
use crate::{Options, Report, Result};

pub(super) fn data_relocation(size: u8, relative: bool) -> Option<u32> {
    let (absolute_kind, relative_kind) = match size {
        2 => (elf::R_AARCH64_ABS16, elf::R_AARCH64_PREL16),
        4 => (elf::R_AARCH64_ABS32, elf::R_AARCH64_PREL32),
        8 => (elf::R_AARCH64_ABS64, elf::R_AARCH64_PREL64),
        _ => return None,
    };
    Some(if relative { relative_kind.0 } else { absolute_kind.0 })
}

impl Format for super::AArch64 {
    /// A word of zeros is an undefined instruction. Linkers work round the errata of CPUs only in what `$x` marks.
    fn conventions(&self) -> Conventions {
        Conventions {
            machine: elf::EM_AARCH64,
            explicit_addends: true,
            system_linker: true,
            code_padding: 0,
            code_mark: Some("$x"),
        }
    }

    fn data_relocation(&self, size: u8, relative: bool) -> Option<u32> {
        data_relocation(size, relative)
    }

    fn frame_at_entry(&self, return_column: Option<gimli::Register>) -> Option<CommonInformationEntry> {
        let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
        let mut entry = CommonInformationEntry::new(encoding, 4, -8, return_column.unwrap_or(Dwarf::X30));
        entry.add_instruction(CallFrameInstruction::Cfa(Dwarf::SP, 0));
        Some(entry)
    }

    fn print_code(&self, listing: &mut Listing, section: SectionId, range: Range<u64>) -> Result<()> {
        let mut at = range.start;
        while at < range.end {
            let next = (at + 1).next_multiple_of(4).min(range.end);
            let data_end =
                listing.fixups(section, at..next).iter().filter_map(|fixup| listing.end_of_data(fixup)).max();
            let end = data_end.map_or(next, |end| end.max(next));
            if data_end.is_some() || end - at != 4 || !print_instruction(listing, section, at) {
                listing.data(section, at..end)?;
            }
            at = end;
        }
        Ok(())
    }

    fn relocation_name(&self, kind: u32) -> Option<&'static str> {
        RELOCATIONS.iter().find(|known| known.kind.0 == kind).map(|known| known.name)
    }

    fn assemble(&self, text: &str) -> Result<Fragment> {
        let mut fragment = assembler::assemble(text)?;
        for piece in fragment.pieces.items.iter_mut().filter(|piece| piece.shape.has(elf::SHF_EXECINSTR)) {
            piece.align_log2 = piece.align_log2.max(2);
        }
        Ok(fragment)
    }

    /// Tells the linker which protections all of the object is ready for.
    fn finish_image(
        &self,
        image: &mut Image,
        module: &Module,
        codes: &[Code],
        options: &Options,
        _: &mut Report,
    ) -> Result<()> {
        let is_marked = |code: &Code| code.attributes.contains(Attributes::MARK_LANDINGS);
        let has_marks =
            if codes.is_empty() { module.flags.is_on(Setting::AllMarkLandings) } else { codes.iter().all(is_marked) };
        let features = u32::from(has_marks) * elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI
            + u32::from(module.flags.is_on(Setting::AllSignReturns)) * elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC;
        if options.jit { Ok(()) } else { image.add_property(elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, features) }
    }

    #[cfg(all(feature = "jit", target_arch = "aarch64"))]
    fn host(&self) -> Option<&'static dyn crate::output::host::Host> {
        Some(&super::host::ThisMachine)
    }

    /// Those that go through a table do.
    fn needs_symbol(&self, kind: u32) -> bool {
        RELOCATIONS.iter().any(|known| known.kind.0 == kind && !matches!(known.operator, "" | ":lo12:"))
    }

    fn resolve_nearby(&self, kind: u32, field: &mut [u8], distance: i64) -> bool {
        let Some(field) = field.first_chunk_mut() else { return false };
        let word = u32::from_le_bytes(*field);
        let is_distance = relocation::find("", word).is_some_and(|known| known.kind.0 == kind);
        is_distance && relocation::with_distance(word, distance).map(|word| *field = word.to_le_bytes()).is_some()
    }
}

/// False if the word is better left as data.
fn print_instruction(listing: &mut Listing, section: SectionId, at: u64) -> bool {
    let contents = &listing.image.sections[section];
    let bytes = *contents.bytes[at as usize..].first_chunk().expect("a whole word is left");
    let mut word = u32::from_le_bytes(bytes);
    let mut symbol = None;
    match listing.fixups(section, at..at + 4) {
        [] => {}
        [fixup] if let Some(known) = RELOCATIONS.iter().find(|known| known.kind.0 == fixup.kind) => {
            word &= !known.implied_bits();
            let name = listing.reference(fixup.to, "", fixup.addend);
            match known.operator {
                directive @ ".tlsdesccall" => listing.line(section, at, format!("{directive}\t{name}")),
                // Without quotes, such a name would be taken for a register.
                operator if syntax::any_register(&name).is_some() => symbol = Some(format!("{operator}\"{name}\"")),
                operator => symbol = Some(format!("{operator}{name}")),
            }
        }
        _ => return false,
    }
    let decode = if symbol.is_some() { syntax::decode_relocated } else { syntax::decode };
    let Some(decoded) = decode(word) else { return false };
    if symbol.is_none() {
        // What was written by hand may be data, or a second encoding of the same text.
        let verbatim = &contents.verbatim[contents.verbatim.partition_point(|own| own.end <= at)..];
        let is_same = |fragment: Fragment| fragment.pieces[Piece::FIRST].bytes == bytes;
        if verbatim.first().is_some_and(|own| own.start <= at)
            && !assembler::assemble(&decoded.text(None)).is_ok_and(is_same)
        {
            return false;
        }
        let target = decoded.distance().and_then(|distance| at.checked_add_signed(distance));
        symbol = target.filter(|&target| target <= contents.size()).map(|target| listing.label(section, target));
    }
    listing.line(section, at, decoded.text(symbol.as_deref()));
    true
}
