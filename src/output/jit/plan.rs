//! Where the parts of an image go within a unit's pages.
//!
//! ```text
//! | code, constants, unwind table | thread-local template | stubs | words | pad | variables |
//! |<------------------------ readable and executable ------------------------>|<- writable ->|
//! ```

use std::ops::Range;

use fxhash::FxHashMap;
use object::elf;

use super::host::{Host, Reach, STUB_BYTES};
use super::memory::PAGE;
use crate::ir::Arena;
use crate::output::{EntryId, Image, Section, SectionId, unwind};
use crate::{Error, Result};

/// Offsets from the unit's first byte.
pub(super) struct Plan {
    /// `None` for a section that is not loaded.
    pub sections: Arena<SectionId, Option<usize>>,
    pub template: Range<usize>,
    /// The number of an entry's stub and of its word, or of the first of its two words if it is thread-local.
    pub cells: FxHashMap<EntryId, usize>,
    pub stubs: usize,
    pub words: usize,
    pub writable: usize,
    pub size: usize,
    pub alignment: usize,
    pub template_alignment: usize,
}

#[derive(PartialEq, Eq)]
enum Segment {
    Fixed,
    Template,
    Writable,
}

fn segment(section: &Section) -> Option<Segment> {
    section.shape.has(elf::SHF_ALLOC).then(|| match section.shape {
        shape if shape.has(elf::SHF_TLS) => Segment::Template,
        shape if shape.has(elf::SHF_EXECINSTR) || !shape.has(elf::SHF_WRITE) => Segment::Fixed,
        _ if section.name.starts_with(b".data.rel.ro") => Segment::Fixed,
        _ => Segment::Writable,
    })
}

pub(super) fn reach(image: &Image, host: &dyn Host, kind: u32, to: EntryId) -> Result<Reach> {
    host.reach(kind).ok_or_else(|| {
        let name = image.entries[to].display_name();
        Error::unsupported(format!("the JIT cannot apply a relocation of type {kind}, which refers to `{name}`"))
    })
}

impl Plan {
    pub fn new(image: &Image, host: &dyn Host) -> Result<Plan> {
        let (mut cells, mut count) = (FxHashMap::default(), 0);
        for fixup in
            image.sections.items.iter().filter(|section| segment(section).is_some()).flat_map(|section| &section.fixups)
        {
            let words = match reach(image, host, fixup.kind, fixup.to)? {
                Reach::ThreadPair => 2,
                Reach::Cell => 1,
                Reach::Call if image.position(fixup.to).is_none() => 1,
                _ => continue,
            };
            cells.entry(fixup.to).or_insert_with(|| {
                count += words;
                count - words
            });
        }
        let alignment_of = |wanted: &[Segment]| {
            let sections =
                image.sections.items.iter().filter(|section| segment(section).is_some_and(|own| wanted.contains(&own)));
            sections.map(|section| 1usize << section.align_log2).fold(STUB_BYTES, usize::max)
        };
        let mut sections = Arena::filled(image.sections.len(), None);
        let mut place = |wanted: Segment, mut end: usize| {
            for (id, section) in image.sections.iter().filter(|(_, section)| segment(section).as_ref() == Some(&wanted))
            {
                let start = end.next_multiple_of(1 << section.align_log2);
                sections[id] = Some(start);
                // The unwinder reads up to a length of zero.
                end = start + section.size() as usize + if section.name == unwind::SECTION { 4 } else { 0 };
            }
            end
        };
        let template_alignment = alignment_of(&[Segment::Template]);
        let start = place(Segment::Fixed, 0).next_multiple_of(template_alignment);
        let template = start..place(Segment::Template, start);
        let stubs = template.end.next_multiple_of(STUB_BYTES);
        let words = stubs + count * STUB_BYTES;
        let writable = (words + count * STUB_BYTES).next_multiple_of(PAGE);
        let size = place(Segment::Writable, writable);
        let alignment = alignment_of(&[Segment::Fixed, Segment::Template, Segment::Writable]).max(PAGE);
        Ok(Plan { sections, template, cells, stubs, words, writable, size, alignment, template_alignment })
    }
}
