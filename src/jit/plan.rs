//! Where the parts of an image go within a unit's three segments. A page holds segments of one kind only.
//!
//! ```text
//! code       | functions, unwind table | stubs | words |    readable and executable
//! constants  | constants | thread-local template |          readable
//! variables  | variables |                                  readable and writable
//! ```
//!
//! The unwind table and the words hold nothing that the program chose. They stay with the code, so that a unit without
//! data has only one segment to put in place.

use std::ops::{Index, IndexMut, Range};

use fxhash::FxHashMap;
use object::elf;

use crate::ir::{Arena, SymbolId};
use crate::output::host::{Host, Reach, STUB_BYTES};
use crate::output::{EntryId, Image, Section, SectionId, UNWIND_SECTION};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Segment {
    Code,
    Constants,
    Variables,
}

/// One `T` for each segment.
#[derive(Default)]
pub(super) struct Segments<T>([T; 3]);

/// The room that a segment needs.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub size: usize,
    pub alignment: usize,
}

pub(super) struct Plan {
    /// A section's segment and its offset there; `None` if it is not loaded.
    pub sections: Arena<SectionId, Option<(Segment, usize)>>,
    /// `None` for a segment that the unit does not need.
    pub extents: Segments<Option<Extent>>,
    /// The first values of the thread-local variables, if there are any.
    pub template: Option<Template>,
    /// The number of an entry's stub and of its word, or of the first of its two words if it is thread-local.
    pub cells: FxHashMap<EntryId, usize>,
    /// The offsets, in the code, of the first stub and of the first word.
    pub stubs: usize,
    pub words: usize,
}

pub(super) struct Template {
    /// Among the constants.
    pub offsets: Range<usize>,
    pub alignment: usize,
}

impl Segment {
    pub const ALL: [Segment; 3] = [Segment::Code, Segment::Constants, Segment::Variables];

    fn of(section: &Section) -> Segment {
        match section.shape {
            shape if shape.has(elf::SHF_EXECINSTR) || section.name == UNWIND_SECTION => Segment::Code,
            shape if !shape.has(elf::SHF_WRITE) || section.name.starts_with(b".data.rel.ro") => Segment::Constants,
            _ => Segment::Variables,
        }
    }
}

impl<T> Index<Segment> for Segments<T> {
    type Output = T;

    fn index(&self, segment: Segment) -> &T {
        &self.0[segment as usize]
    }
}

impl<T> IndexMut<Segment> for Segments<T> {
    fn index_mut(&mut self, segment: Segment) -> &mut T {
        &mut self.0[segment as usize]
    }
}

impl Segments<Option<Extent>> {
    /// Adds room at the end of a segment, and gives its offset.
    fn append(&mut self, segment: Segment, size: usize, alignment: usize) -> usize {
        let extent = self[segment].get_or_insert(Extent { size: 0, alignment });
        let start = extent.size.next_multiple_of(alignment);
        *extent = Extent { size: start + size, alignment: alignment.max(extent.alignment) };
        start
    }
}

pub(super) fn reach(image: &Image, host: &dyn Host, kind: u32, to: EntryId) -> Result<Reach> {
    host.reach(kind).ok_or_else(|| {
        let name = image.entries[to].display_name();
        Error::unsupported(format!("the JIT cannot apply a relocation of type {kind}, which refers to `{name}`"))
    })
}

fn loaded<'i>(image: &'i Image) -> impl Iterator<Item = (SectionId, &'i Section)> {
    image.sections.iter().filter(|(_, section)| section.shape.has(elf::SHF_ALLOC))
}

/// Numbers the cells that the relocations may need, and counts their words.
fn number_cells(image: &Image, host: &dyn Host) -> Result<(FxHashMap<EntryId, usize>, usize)> {
    let mut cells = FxHashMap::default();
    let mut count = 0;
    for fixup in loaded(image).flat_map(|(_, section)| &section.fixups) {
        let words = match reach(image, host, fixup.kind, fixup.to)? {
            Reach::ThreadPair => 2,
            Reach::Cell => 1,
            Reach::Call if image.position(fixup.to).is_none() => 1,
            // The stub that the JIT has for such a name may be further away than a short call reaches.
            Reach::Call if image.entries[fixup.to].binding == elf::STB_WEAK => 1,
            Reach::Call if image.entries[fixup.to].kind == elf::STT_GNU_IFUNC => 1,
            _ => continue,
        };
        cells.entry(fixup.to).or_insert_with(|| {
            count += words;
            count - words
        });
    }
    Ok((cells, count))
}

impl Plan {
    pub fn new(image: &Image, host: &dyn Host) -> Result<Plan> {
        let mut sections = Arena::filled(image.sections.len(), None);
        let mut extents = Segments::<Option<Extent>>::default();
        for (id, section) in loaded(image).filter(|(_, section)| !section.shape.has(elf::SHF_TLS)) {
            // The unwinder reads up to a length of zero.
            let size = section.size() as usize + if section.name == UNWIND_SECTION { 4 } else { 0 };
            let segment = Segment::of(section);
            sections[id] = Some((segment, extents.append(segment, size, 1 << section.align_log2)));
        }

        // A thread's copy is aligned as the template's start is, so that must suit each section in it.
        let thread_local = || loaded(image).filter(|(_, section)| section.shape.has(elf::SHF_TLS));
        let template = thread_local().map(|(_, section)| 1 << section.align_log2).max().map(|alignment| {
            let start = extents.append(Segment::Constants, 0, alignment);
            for (id, section) in thread_local() {
                let offset = extents.append(Segment::Constants, section.size() as usize, 1 << section.align_log2);
                sections[id] = Some((Segment::Constants, offset));
            }
            Template { offsets: start..extents.append(Segment::Constants, 0, 1), alignment }
        });

        let (cells, count) = number_cells(image, host)?;
        let stubs = extents.append(Segment::Code, count * STUB_BYTES, STUB_BYTES);
        let words = extents.append(Segment::Code, count * STUB_BYTES, STUB_BYTES);
        Ok(Plan { sections, extents, template, cells, stubs, words })
    }

    /// Where a symbol is, if it is in the code.
    pub fn offset_in_code(&self, image: &Image, symbol: SymbolId) -> Option<usize> {
        let (section, offset) = image.position(symbol)?;
        let (segment, start) = self.sections[section]?;
        (segment == Segment::Code).then_some(start + offset as usize)
    }
}
