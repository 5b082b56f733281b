//! Writes an image as a relocatable ELF file.
//!
//! Sections are numbered: null, the string table, the symbol table, the groups, then each of the image's sections with
//! its relocations after it. One string table holds the names of both sections and symbols.

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{Endian, Endianness, elf};

use super::Format;
use super::{Entry, EntryId, GroupId, Image, SectionId, SymbolValue};
use crate::ir::Arena;
use crate::{Error, Result};

const STRING_TABLE: u32 = 1;
const SYMBOL_TABLE: u32 = 2;

/// Nothing in a relocatable file is mapped, so more alignment than this would only add padding.
const MAX_FILE_ALIGNMENT: u64 = 64;

struct File {
    encoder: Encoder<Endianness>,
    bytes: Vec<u8>,
    strings: Vec<u8>,
    /// From section 1 on.
    headers: Vec<SectionHeader>,
}

/// The numbers that the file gives to the image's parts.
struct Numbers {
    sections: Arena<SectionId, u32>,
    /// A group's own number, and those of its members.
    groups: Arena<GroupId, (u32, Vec<u32>)>,
    symbols: Arena<EntryId, u32>,
}

pub(super) fn write(mut image: Image, source_name: Option<&str>, target: &dyn Format) -> Result<Vec<u8>> {
    let conventions = target.conventions();
    settle_fixups(&mut image, target)?;
    if let Some(name) = conventions.code_mark {
        for (id, _) in image.sections.iter().filter(|(_, section)| section.shape.has(elf::SHF_EXECINSTR)) {
            image.entries.push(Entry { listed: true, ..Entry::new(name.as_bytes(), SymbolValue::In(id, 0)) });
        }
    }
    let endian = if target.big_endian() { Endianness::Big } else { Endianness::Little };
    let encoder = Encoder::new(endian, true, conventions.machine);
    let contents: usize =
        image.sections.items.iter().map(|section| section.bytes.len() + 24 * section.fixups.len() + 256).sum();
    let mut file = File {
        encoder,
        bytes: Vec::with_capacity(contents + 64 * image.entries.len()),
        strings: vec![0],
        headers: Vec::new(),
    };
    file.bytes.resize(encoder.file_header_size() as usize, 0);

    let mut numbers = number_sections(&mut image);
    let strings = SectionHeader { sh_name: file.name(&[b".strtab"])?, ..encoder.strtab_section_header() };
    file.headers.push(strings);
    let large_indices = file.write_symbols(&image, source_name, &mut numbers)?;
    file.write_groups(&image, &numbers)?;
    file.write_sections(&image, &numbers, conventions.explicit_addends)?;
    if large_indices.iter().any(|&index| index != 0) {
        file.add_words(b".symtab_shndx", encoder.symtab_shndx_section_header(SYMBOL_TABLE), large_indices)?;
    }
    (file.headers[0].sh_offset, file.headers[0].sh_size) = (file.bytes.len() as u64, file.strings.len() as u64);
    file.bytes.append(&mut file.strings);

    let uses_gnu_extensions = image.entries.items.iter().any(|entry| entry.kind == elf::STT_GNU_IFUNC)
        || image.sections.items.iter().any(|section| section.shape.has(elf::SHF_GNU_RETAIN));
    let os_abi = if uses_gnu_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
    file.finish(&FileHeader { os_abi, e_type: elf::ET_REL, e_machine: conventions.machine, ..FileHeader::default() })
}

/// Fills in the references that need no relocation, and lists the entries that the others name.
fn settle_fixups(image: &mut Image, target: &dyn Format) -> Result<()> {
    let explicit_addends = target.conventions().explicit_addends;
    for id in image.sections.keys() {
        let mut fixups = std::mem::take(&mut image.sections[id].fixups);
        fixups.retain_mut(|fixup| {
            let entry = &image.entries[fixup.to];
            if let SymbolValue::In(home, offset) = entry.value
                && entry.is_local()
                && entry.kind != elf::STT_GNU_IFUNC
                && !target.needs_symbol(fixup.kind)
            {
                let addend = fixup.addend.wrapping_add(offset as i64);
                let field = &mut image.sections[id].bytes[fixup.offset as usize..];
                if home == id && target.resolve_nearby(fixup.kind, field, addend.wrapping_sub(fixup.offset as i64)) {
                    return false;
                }
                // The linker finds a shared constant by the offset alone, which an addend would falsify.
                if fixup.addend == 0 || !image.sections[home].shape.has(elf::SHF_MERGE) {
                    fixup.to = image.sections[home].start;
                    fixup.addend = addend;
                }
            }
            if !explicit_addends {
                target.write_addend(fixup.kind, &mut image.sections[id].bytes[fixup.offset as usize..], fixup.addend);
            }
            image.entries[fixup.to].listed = true;
            true
        });
        image.sections[id].fixups = fixups;
    }
    match image
        .entries
        .items
        .iter()
        .find(|entry| entry.listed && entry.is_local() && entry.value == SymbolValue::Undefined)
    {
        Some(entry) => Err(Error::invalid(format!("`{}` is local, and is used but not defined", entry.display_name()))),
        None => Ok(()),
    }
}

/// Also lists the signatures of the groups that have members.
fn number_sections(image: &mut Image) -> Numbers {
    let mut groups: Arena<GroupId, (u32, Vec<u32>)> = Arena::filled(image.groups.len(), (0, Vec::new()));
    let mut next = SYMBOL_TABLE + 1;
    image.sections.items.iter().filter_map(|section| section.group).for_each(|group| groups[group].0 = 1);
    for (number, _) in groups.items.iter_mut().filter(|(used, _)| *used != 0) {
        *number = next;
        next += 1;
    }
    let mut sections = Arena::default();
    for (id, section) in image.sections.iter() {
        let own = next..next + 1 + u32::from(!section.fixups.is_empty());
        sections.push(own.start);
        next = own.end;
        if let Some(group) = section.group {
            groups[group].1.extend(own);
            let signature = &mut image.entries[image.groups[group].signature];
            if signature.value == SymbolValue::Undefined && !signature.listed {
                signature.value = SymbolValue::In(id, 0);
                signature.binding = elf::STB_LOCAL;
            }
            signature.listed = true;
        }
    }
    Numbers { sections, groups, symbols: Arena::filled(image.entries.len(), 0) }
}

impl File {
    /// Adds the concatenation of `parts` to the string table.
    fn name(&mut self, parts: &[&[u8]]) -> Result<u32> {
        let start = self.strings.len();
        parts.iter().for_each(|part| self.strings.extend_from_slice(part));
        let name = &self.strings[start..];
        if name.is_empty() {
            return Ok(0);
        }
        if memchr::memchr(0, name).is_some() {
            return Err(Error::invalid(format!("the name `{}` has a NUL in it", name.escape_ascii())));
        }
        self.strings.push(0);
        u32::try_from(start).map_err(|_| Error::limit("the names of the symbols take more than 4 GiB"))
    }

    fn align(&mut self, alignment: u64) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment.clamp(1, MAX_FILE_ALIGNMENT) as usize), 0);
        self.bytes.len() as u64
    }

    /// Adds the header of a section that runs from `start` to the end of the file so far.
    fn close(&mut self, name: &[&[u8]], start: u64, header: SectionHeader) -> Result<()> {
        let sh_size = header.sh_size.max(self.bytes.len() as u64 - start);
        let header = SectionHeader { sh_name: self.name(name)?, sh_offset: start, sh_size, ..header };
        self.headers.push(header);
        Ok(())
    }

    fn add_words(&mut self, name: &[u8], header: SectionHeader, words: impl IntoIterator<Item = u32>) -> Result<()> {
        let start = self.align(4);
        for word in words {
            self.bytes.extend(self.encoder.endian().write_u32(word));
        }
        self.close(&[name], start, header)
    }

    /// Gives, for each symbol, the number of its section if that is too large for the symbol to hold.
    fn write_symbols(&mut self, image: &Image, source_name: Option<&str>, numbers: &mut Numbers) -> Result<Vec<u32>> {
        let start = self.align(8);
        self.encoder.null_symbol(&mut self.bytes);
        let mut large_indices = vec![0];
        if let Some(name) = source_name {
            let file = Entry { kind: elf::STT_FILE, ..Entry::new(name.as_bytes(), SymbolValue::Absolute(0)) };
            large_indices.push(self.write_symbol(&file, numbers)?);
        }
        let mut first_global = 0;
        for local in [true, false] {
            first_global = large_indices.len() as u32;
            for (id, entry) in image.entries.iter().filter(|(_, entry)| entry.listed && entry.is_local() == local) {
                numbers.symbols[id] = large_indices.len() as u32;
                large_indices.push(self.write_symbol(entry, numbers)?);
            }
        }
        self.close(&[b".symtab"], start, self.encoder.symtab_section_header(STRING_TABLE, first_global))?;
        Ok(large_indices)
    }

    fn write_symbol(&mut self, entry: &Entry, numbers: &Numbers) -> Result<u32> {
        let (section, st_shndx, st_value) = match entry.value {
            SymbolValue::Undefined => (None, elf::SHN_UNDEF, 0),
            SymbolValue::In(section, offset) => (Some(numbers.sections[section]), elf::SHN_UNDEF, offset),
            SymbolValue::Absolute(value) => (None, elf::SHN_ABS, value),
            SymbolValue::Common { align_log2 } => (None, elf::SHN_COMMON, 1 << align_log2),
        };
        // Linkers drop the names that start with `.L`.
        let name = if entry.name.is_empty() && entry.kind != elf::STT_SECTION { &b".L"[..] } else { &entry.name };
        let symbol = Sym {
            section,
            st_name: self.name(&[name])?,
            st_info: elf::SymbolInfo::new(entry.binding, entry.kind),
            st_other: elf::SymbolOther(0).with_visibility(entry.visibility),
            st_shndx,
            st_value,
            st_size: entry.size,
        };
        Ok(self.encoder.symbol(&mut self.bytes, &symbol).unwrap_or(0))
    }

    fn write_groups(&mut self, image: &Image, numbers: &Numbers) -> Result<()> {
        for (id, (_, members)) in numbers.groups.iter().filter(|(_, (number, _))| *number != 0) {
            let group = image.groups[id];
            let sh_info = numbers.symbols[group.signature];
            let header = SectionHeader { sh_link: SYMBOL_TABLE, sh_info, ..self.encoder.comdat_section_header() };
            let flags = if group.deduplicate { elf::GRP_COMDAT.0 } else { 0 };
            self.add_words(b".group", header, [flags].into_iter().chain(members.iter().copied()))?;
        }
        Ok(())
    }

    fn write_sections(&mut self, image: &Image, numbers: &Numbers, explicit_addends: bool) -> Result<()> {
        for (id, section) in image.sections.iter() {
            let grouped = if section.group.is_some() { elf::SHF_GROUP.0 } else { 0 };
            let ordered = if section.link.is_some() { elf::SHF_LINK_ORDER.0 } else { 0 };
            let linked_to = section.link.and_then(|link| image.position(link.0?));
            let header = SectionHeader {
                sh_type: section.shape.kind,
                sh_flags: elf::SectionFlags(section.shape.flags.0 | grouped | ordered),
                sh_link: linked_to.map_or(0, |(other, _)| numbers.sections[other]),
                sh_addr: section.address,
                sh_size: section.size(),
                sh_addralign: 1 << section.align_log2,
                sh_entsize: section.shape.entry_size.into(),
                ..SectionHeader::default()
            };
            let start = self.align(header.sh_addralign);
            self.bytes.extend_from_slice(&section.bytes);
            self.close(&[&section.name], start, header)?;
            if section.fixups.is_empty() {
                continue;
            }
            let start = self.align(8);
            for fixup in &section.fixups {
                let r_sym = numbers.symbols[fixup.to];
                let r_type = elf::RelocationType(fixup.kind);
                let relocation = Rel { r_offset: fixup.offset, r_sym, r_type, r_addend: fixup.addend };
                self.encoder.relocation(&mut self.bytes, explicit_addends, &relocation);
            }
            let header = SectionHeader {
                sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped),
                sh_link: SYMBOL_TABLE,
                sh_info: numbers.sections[id],
                ..self.encoder.relocation_section_header(explicit_addends)
            };
            self.close(&[if explicit_addends { b".rela" } else { b".rel" }, &section.name], start, header)?;
        }
        Ok(())
    }

    fn finish(mut self, header: &FileHeader) -> Result<Vec<u8>> {
        let layout = FileHeaderLayout {
            e_shoff: self.align(8),
            section_num: self.headers.len() as u32 + 1,
            shstrtab_index: STRING_TABLE,
            ..FileHeaderLayout::default()
        };
        self.encoder.null_section_header(&mut self.bytes, &layout);
        self.headers.iter().for_each(|section| self.encoder.section_header(&mut self.bytes, section));
        let mut start = Vec::new();
        self.encoder.file_header(&mut start, header, &layout).map_err(|error| Error::internal(error.to_string()))?;
        self.bytes[..start.len()].copy_from_slice(&start);
        Ok(self.bytes)
    }
}
