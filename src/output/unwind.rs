//! `.eh_frame`: how to find each function's caller, and its exception table if it has one.

use fxhash::FxHashMap;
use gimli::write::{
    Address, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{DwEhPe, RunTimeEndian};
use object::elf;

use super::layout::Layout;
use super::{Class, Entry, EntryId, Fixup, Group, Place, SectionId, exceptions};
use crate::ir::{Attributes, Entity, SymbolId};
use crate::machine::Code;
use crate::{Error, Result};

pub(super) const SECTION: &[u8] = b".eh_frame";

/// A 32-bit distance from the field.
pub(super) const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
/// The same, to a word that holds the address, so that the table needs no relocation at load time.
pub(super) const INDIRECT: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

/// Collects what gimli writes. Its symbol numbers are those of the image's entries.
#[derive(Clone)]
pub(super) struct Recorder {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Recorder {
    pub fn new(layout: &Layout) -> Recorder {
        let endian = if layout.target.big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Recorder { bytes: EndianVec::new(endian), relocations: Vec::new() }
    }

    /// Adds what was written to a section, and gives its offset.
    pub fn append_to(&self, layout: &mut Layout, section: SectionId, align_log2: u8) -> Result<u64> {
        let bytes = self.bytes.slice();
        let start = layout.image.sections[section].append(bytes, bytes.len() as u64, align_log2)?;
        for relocation in &self.relocations {
            let to = match relocation.target {
                RelocationTarget::Symbol(entry) => EntryId::new(entry),
                RelocationTarget::Section(other) => {
                    let other = layout.image.section(other.name().as_bytes(), super::Shape::UNLOADED, None);
                    layout.image.sections[other].start
                }
            };
            let kind = layout.data_relocation(relocation.size, relocation.eh_pe.is_some())?;
            let fixup = Fixup { offset: start + relocation.offset as u64, kind, to, addend: relocation.addend };
            layout.image.sections[section].fixups.push(fixup);
        }
        Ok(start)
    }
}

impl From<gimli::write::Error> for Error {
    fn from(error: gimli::write::Error) -> Error {
        Error::internal(format!("cannot write DWARF: {error}"))
    }
}

pub(super) fn address_of(entry: EntryId) -> Address {
    Address::Symbol { symbol: entry.index(), addend: 0 }
}

/// Where this module's code for a function starts, even if the linker gives the name to another definition.
pub(super) fn start_of(layout: &Layout, code: &Code) -> Address {
    let (section, offset) = layout.image.position(code.symbol).expect("functions are placed first");
    Address::Symbol { symbol: layout.image.sections[section].start.index(), addend: offset as i64 }
}

pub(super) fn add_tables(layout: &mut Layout, codes: &[Code]) -> Result<()> {
    let Some(mut plain) = layout.target.frame_at_entry() else {
        return Ok(());
    };
    plain.fde_address_encoding = RELATIVE;
    let mut table = FrameTable::default();
    let mut common_entries = FxHashMap::default();
    let mut type_cells = FxHashMap::default();
    for code in codes.iter().filter(|code| !code.bytes.is_empty()) {
        let personality = code.personality.filter(|_| code.calls.iter().any(|call| call.landing.is_some()));
        let never_unwound =
            code.attributes & (Attributes::NO_UNWIND | Attributes::UNWIND_TABLE) == Attributes::NO_UNWIND;
        if never_unwound && personality.is_none() && code.subprogram().is_none() && !layout.options.jit {
            continue;
        }
        let common = match common_entries.get(&personality) {
            Some(&known) => known,
            None => {
                let mut common = plain.clone();
                if let Some(personality) = personality {
                    common.personality = Some((INDIRECT, address_of(personality_cell(layout, personality)?)));
                    common.lsda_encoding = Some(RELATIVE);
                }
                *common_entries.entry(personality).or_insert(table.add_cie(common))
            }
        };
        let mut entry = FrameDescriptionEntry::new(start_of(layout, code), code.bytes.len() as u32);
        if personality.is_some() {
            entry.lsda = Some(address_of(exceptions::add_table(layout, code, &mut type_cells)?));
        }
        for (offset, instruction) in &code.unwind {
            entry.add_instruction(*offset, instruction.clone());
        }
        table.add_fde(common, entry);
    }
    if table.fde_count() != 0 {
        let mut written = EhFrame(Recorder::new(layout));
        table.write_eh_frame(&mut written)?;
        let section = layout.image.section(SECTION, Class::ReadOnly.shape(), None);
        written.0.append_to(layout, section, 3)?;
    }
    Ok(())
}

/// The word that holds a personality's address. By convention, all objects of a program share it.
fn personality_cell(layout: &mut Layout, personality: SymbolId) -> Result<EntryId> {
    let symbol = &layout.module.symbols[personality];
    let name = [b"DW.ref.", &*symbol.name].concat();
    let section_name = [b".data.", &name[..]].concat();
    let cell =
        layout.image.entries.push(Entry { kind: elf::STT_OBJECT, size: 8, ..Entry::new(name, Place::Undefined) });
    let section = if symbol.is_local() || layout.options.jit {
        layout.common_section(Class::Relocated)
    } else {
        let entry = &mut layout.image.entries[cell];
        (entry.binding, entry.visibility, entry.listed) = (elf::STB_WEAK, elf::STV_HIDDEN, true);
        let group = layout.image.groups.push(Group { signature: cell, deduplicate: true });
        layout.image.section(&section_name, Class::Data.shape(), Some(group))
    };
    layout.image.entries[cell].place = Place::In(section, layout.append_pointer(section, personality.into())?);
    Ok(cell)
}
