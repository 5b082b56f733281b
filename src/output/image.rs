//! An object file before it is written: sections, a symbol table, and relocations with raw ELF types.
//!
//! A relocation names the entry that it means, with an explicit addend, however local that entry is. Only the ELF
//! writer reduces it to a section and an offset, so the assembly printer and the JIT still see names.

use std::borrow::Cow;

use object::elf;

use crate::asm::Shape;
use crate::ir::hash::Map;
use crate::ir::{Arena, SymbolId, entities};
use crate::{Error, Result};

/// The most bytes in a section that has contents.
const MAX_SECTION_BYTES: u64 = 1 << 31;
/// The most bytes in a section of zeros, which takes no room in the file.
const MAX_ZERO_BYTES: u64 = 1 << 47;

entities! {
    pub(crate) SectionId;
    /// An entry of the symbol table. The module's symbols come first, with their own numbers.
    pub(crate) EntryId;
    pub(crate) GroupId;
}

impl From<SymbolId> for EntryId {
    fn from(symbol: SymbolId) -> EntryId {
        EntryId(symbol.0)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Image<'a> {
    pub sections: Arena<SectionId, Section>,
    pub entries: Arena<EntryId, Entry<'a>>,
    pub groups: Arena<GroupId, Group>,
    /// What `.eh_frame` is to say.
    pub(super) frames: Vec<super::unwind::Frame>,
    sections_by_name: Map<SectionKey, SectionId>,
    entries_by_name: Map<Cow<'a, [u8]>, EntryId>,
}

/// What tells one section from another.
type SectionKey = (Vec<u8>, Option<GroupId>, Option<Link>);

#[derive(Debug)]
pub(crate) struct Section {
    pub name: Vec<u8>,
    pub shape: Shape,
    pub group: Option<GroupId>,
    pub link: Option<Link>,
    pub align_log2: u8,
    /// Where the JIT has loaded it, for a debugger; else 0.
    pub address: u64,
    /// Empty in a section of zeros.
    pub bytes: Vec<u8>,
    zeros: u64,
    pub fixups: Vec<Fixup>,
    /// The offsets that hand-written assembly fills, where code may be data.
    pub verbatim: Vec<std::ops::Range<u64>>,
    /// Stands for the section's first byte.
    pub start: EntryId,
}

/// `SHF_LINK_ORDER`: the linker keeps a section exactly if it keeps the one in which this entry is defined.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Link(pub Option<EntryId>);

/// A relocation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    pub offset: u64,
    pub kind: u32,
    pub to: EntryId,
    pub addend: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub value: SymbolValue,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    /// Whether the file lists it even if no relocation needs it.
    pub listed: bool,
}

/// What a symbol stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum SymbolValue {
    Undefined,
    In(SectionId, u64),
    Absolute(u64),
    Common { align_log2: u8 },
}

/// Sections that the linker keeps or drops together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub signature: EntryId,
    pub deduplicate: bool,
}

impl Section {
    pub fn is_zeros(&self) -> bool {
        self.shape.kind == elf::SHT_NOBITS
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    /// Extends the section to `size` bytes.
    pub fn grow(&mut self, size: u64, fill: u8) -> Result<()> {
        let limit = if self.is_zeros() { MAX_ZERO_BYTES } else { MAX_SECTION_BYTES };
        if size > limit {
            let name = String::from_utf8_lossy(&self.name);
            return Err(Error::limit(format!("section `{name}` would be larger than {} GiB", limit >> 30)));
        }
        if self.is_zeros() {
            self.zeros = size;
        } else {
            self.bytes.resize(size as usize, fill);
        }
        Ok(())
    }

    /// Pads the section to an alignment, and gives its size.
    pub fn align(&mut self, align_log2: u8, fill: u8) -> Result<u64> {
        self.align_log2 = self.align_log2.max(align_log2);
        self.grow(self.size().next_multiple_of(1 << align_log2), fill)?;
        Ok(self.size())
    }

    /// Adds `bytes` and then zeros, `size` in all, and gives their offset.
    pub fn append(&mut self, bytes: &[u8], size: u64, align_log2: u8) -> Result<u64> {
        let offset = self.align(align_log2, 0)?;
        if !self.is_zeros() {
            self.bytes.extend_from_slice(bytes);
        } else if bytes.iter().any(|&byte| byte != 0) {
            let name = String::from_utf8_lossy(&self.name);
            return Err(Error::invalid(format!("section `{name}` can hold only zeros")));
        }
        self.grow(offset.saturating_add(size), 0)?;
        Ok(offset)
    }
}

impl<'a> Entry<'a> {
    /// A local entry that the file lists only if it must.
    pub fn new(name: impl Into<Cow<'a, [u8]>>, value: SymbolValue) -> Entry<'a> {
        Entry {
            name: name.into(),
            value,
            size: 0,
            kind: elf::STT_NOTYPE,
            binding: elf::STB_LOCAL,
            visibility: elf::STV_DEFAULT,
            listed: false,
        }
    }

    pub fn is_local(&self) -> bool {
        self.binding == elf::STB_LOCAL
    }

    pub fn display_name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }
}

impl<'a> Image<'a> {
    /// The section of this name and group. One that exists gains the flags of `shape`.
    pub fn section(&mut self, name: &[u8], shape: Shape, group: Option<GroupId>) -> SectionId {
        self.linked_section(name, shape, group, None)
    }

    /// As [`Image::section`]. Sections of one name that have different links stay apart.
    pub fn linked_section(
        &mut self,
        name: &[u8],
        shape: Shape,
        group: Option<GroupId>,
        link: Option<Link>,
    ) -> SectionId {
        let id = *self.sections_by_name.entry((name.to_vec(), group, link)).or_insert_with(|| {
            let id = SectionId(self.sections.len() as u32);
            let start = self.entries.push(Entry { kind: elf::STT_SECTION, ..Entry::new(&[], SymbolValue::In(id, 0)) });
            self.sections.push(Section {
                name: name.to_vec(),
                shape,
                group,
                link,
                align_log2: 0,
                address: 0,
                bytes: Vec::new(),
                zeros: 0,
                fixups: Vec::new(),
                verbatim: Vec::new(),
                start,
            })
        });
        self.sections[id].shape.flags.0 |= shape.flags.0;
        id
    }

    /// Adds an entry that [`Image::named`] finds.
    pub fn add_named(&mut self, entry: Entry<'a>) -> EntryId {
        let name = entry.name.clone();
        let id = self.entries.push(entry);
        self.entries_by_name.entry(name).or_insert(id);
        id
    }

    pub fn find(&self, name: &[u8]) -> Option<EntryId> {
        self.entries_by_name.get(name).copied()
    }

    /// The entry of this name, which is undefined and global if it is new.
    pub fn named(&mut self, name: &[u8]) -> EntryId {
        self.find(name).unwrap_or_else(|| {
            self.add_named(Entry { binding: elf::STB_GLOBAL, ..Entry::new(name.to_vec(), SymbolValue::Undefined) })
        })
    }

    /// A nameless entry for a position.
    pub fn mark(&mut self, section: SectionId, offset: u64) -> EntryId {
        self.entries.push(Entry::new(&[], SymbolValue::In(section, offset)))
    }

    /// The section and offset of an entry that has them.
    pub fn position(&self, entry: impl Into<EntryId>) -> Option<(SectionId, u64)> {
        match self.entries[entry.into()].value {
            SymbolValue::In(section, offset) => Some((section, offset)),
            _ => None,
        }
    }
}
