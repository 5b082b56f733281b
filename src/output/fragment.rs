//! What an assembler makes of some text, and how that joins an image.
//!
//! A fragment is assembled alone, so it knows the rest of the module only by name. Its first piece is the code that
//! stands where the text did: in a function for inline assembly, and in `.text` for the module's own.

use gimli::Register;
use gimli::write::CallFrameInstruction;
use object::elf;

use super::unwind::Frame;
use super::{Entry, EntryId, Fixup, Group, Image, Place, SectionId, Shape};
use crate::ir::{Arena, entities};
use crate::target::Target;
use crate::{Error, Result};

entities! {
    pub(crate) PieceId;
    pub(crate) LabelId;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fragment {
    pub pieces: Arena<PieceId, Piece>,
    pub labels: Arena<LabelId, Label>,
    /// The labels that stand for the blocks that an `asm goto` can reach, in the order of its operands.
    pub exits: Vec<LabelId>,
}

/// What a fragment adds to one section.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub section: Vec<u8>,
    pub shape: Shape,
    /// The signature of the section's COMDAT group.
    pub group: Option<LabelId>,
    pub align_log2: u8,
    pub bytes: Vec<u8>,
    /// The size of a piece of a section of zeros.
    pub zeros: u64,
    pub references: Vec<Reference>,
    /// The `.cfi` directives outside any `.cfi_startproc`, which describe the surrounding function.
    pub steps: Steps,
    /// The offsets from each `.cfi_startproc` to its end, and the directives between, counted from its start.
    pub frames: Vec<(std::ops::Range<u64>, Steps)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reference {
    pub offset: u64,
    pub kind: u32,
    pub to: Anchor,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Anchor {
    Label(LabelId),
    At(PieceId, u64),
}

/// A symbol that the text mentions, and whatever it states about it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    /// Empty for one that other text cannot name.
    pub name: Vec<u8>,
    pub meaning: Meaning,
    pub binding: Option<elf::SymbolBind>,
    pub visibility: Option<elf::SymbolVisibility>,
    pub kind: Option<elf::SymbolType>,
    pub size: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Meaning {
    #[default]
    Undefined,
    At(PieceId, u64),
    Constant(i64),
    /// An offset from a symbol that the fragment does not define.
    Alias(LabelId, i64),
    Common {
        align_log2: u8,
    },
}

/// A change to the description of a frame. Some depend on the state before them.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    Plain(CallFrameInstruction),
    AdjustOffset(i32),
    /// The register is saved at this distance from the register that the frame is found by.
    SavedAt(Register, i32),
    /// The caller was interrupted, so its address is that of an instruction yet to run, and no return address.
    SignalFrame,
    /// The register that stands for the return address.
    ReturnColumn(Register),
}

/// Each step, and the offset from which it holds.
pub(crate) type Steps = Vec<(u32, Step)>;

impl Piece {
    pub const FIRST: PieceId = PieceId(0);

    pub fn new(section: &[u8], shape: Shape, group: Option<LabelId>) -> Piece {
        let (bytes, references, steps, frames) = Default::default();
        Piece { section: section.to_vec(), shape, group, align_log2: 0, bytes, zeros: 0, references, steps, frames }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }
}

/// Where inline assembly stands in an image.
pub(super) struct Site<'a> {
    pub section: SectionId,
    pub offset: u64,
    /// The offset in the section of each of [`Fragment::exits`].
    pub exits: &'a [u64],
}

/// An alias whose target another fragment may yet define: the alias, the target and the offset.
pub(super) type Alias = (EntryId, EntryId, i64);

impl Fragment {
    /// Adds code of the target's own, which defines no alias.
    pub fn add_to(&self, image: &mut Image, target: &dyn Target) -> Result<()> {
        self.merge(image, None, &mut Vec::new(), target)
    }

    /// Adds the fragment to an image. With a site, the bytes of the first piece are there already.
    pub(super) fn merge(
        &self,
        image: &mut Image,
        site: Option<Site>,
        aliases: &mut Vec<Alias>,
        target: &dyn Target,
    ) -> Result<()> {
        let entry = |label: &Label| match &*label.name {
            [] => image.entries.push(Entry::new(&[], Place::Undefined)),
            name => image.named(name),
        };
        let entries: Arena<LabelId, EntryId> = self.labels.items.iter().map(entry).collect();
        let mut starts: Arena<PieceId, (SectionId, u64)> = Arena::default();
        for (id, piece) in self.pieces.iter() {
            let (section, start) = match site.as_ref().filter(|_| id == Piece::FIRST) {
                Some(site) => (site.section, site.offset),
                None => piece.append_to(image, piece.group.map(|signature| entries[signature]), target)?,
            };
            image.sections[section].verbatim.push(start..start + piece.size());
            starts.push((section, start));
        }
        for (id, label) in self.labels.iter() {
            let place = match label.meaning {
                Meaning::Undefined => None,
                Meaning::At(piece, offset) => Some(Place::In(starts[piece].0, starts[piece].1.wrapping_add(offset))),
                Meaning::Constant(value) => Some(Place::Absolute(value as u64)),
                Meaning::Common { align_log2 } => Some(Place::Common { align_log2 }),
                Meaning::Alias(to, offset) => {
                    aliases.push((entries[id], entries[to], offset));
                    Some(Place::Undefined)
                }
            };
            label.apply_to(image, entries[id], place)?;
        }
        if let Some(site) = &site {
            for (&exit, &offset) in self.exits.iter().zip(site.exits) {
                image.entries[entries[exit]].place = Place::In(site.section, offset);
            }
        }
        for (piece, &(section, start)) in self.pieces.items.iter().zip(&starts.items) {
            for &Reference { offset, kind, to, addend } in &piece.references {
                let to = match to {
                    Anchor::Label(label) => entries[label],
                    Anchor::At(piece, offset) => image.mark(starts[piece].0, starts[piece].1 + offset),
                };
                image.sections[section].fixups.push(Fixup { offset: start + offset, kind, to, addend });
            }
            for (range, steps) in &piece.frames {
                image.frames.push(Frame::new(section, start + range.start..start + range.end, steps.clone(), target));
            }
        }
        Ok(())
    }
}

impl Piece {
    fn append_to(
        &self,
        image: &mut Image,
        signature: Option<EntryId>,
        target: &dyn Target,
    ) -> Result<(SectionId, u64)> {
        let group = signature.map(|signature| {
            let known = image.groups.iter().find(|(_, group)| group.signature == signature).map(|(id, _)| id);
            known.unwrap_or_else(|| image.groups.push(Group { signature, deduplicate: true }))
        });
        let id = image.section(&self.section, self.shape, group);
        let section = &mut image.sections[id];
        if section.is_zeros() && !self.references.is_empty() {
            return Err(Error::invalid(format!("section `{}` can hold only zeros", self.section.escape_ascii())));
        }
        let padding = if self.shape.has(elf::SHF_EXECINSTR) { target.conventions().code_padding } else { 0 };
        section.align(self.align_log2, padding)?;
        Ok((id, section.append(&self.bytes, self.size(), 0)?))
    }
}

impl Label {
    fn apply_to(&self, image: &mut Image, id: EntryId, place: Option<Place>) -> Result<()> {
        let entry = &mut image.entries[id];
        if let Some(place) = place {
            // Two pieces of assembly may each give a name to a number.
            if entry.place != Place::Undefined
                && !matches!((entry.place, place), (Place::Absolute(_), Place::Absolute(_)))
            {
                return Err(Error::invalid(format!(
                    "assembly defines `{}`, which is already defined",
                    entry.display_name()
                )));
            }
            let stated_elsewhere = entry.listed || matches!(place, Place::Common { .. });
            if !stated_elsewhere {
                entry.binding = elf::STB_LOCAL;
            }
            entry.place = place;
            entry.listed = !self.name.is_empty() && !self.name.starts_with(b".L");
            if matches!(place, Place::In(section, _) if image.sections[section].shape.has(elf::SHF_TLS)) {
                entry.kind = elf::STT_TLS;
            }
        }
        entry.listed |= self.binding.is_some_and(|binding| binding != elf::STB_LOCAL);
        entry.binding = self.binding.unwrap_or(entry.binding);
        entry.visibility = self.visibility.unwrap_or(entry.visibility);
        entry.kind = self.kind.filter(|_| entry.kind != elf::STT_TLS).unwrap_or(entry.kind);
        entry.size = self.size.unwrap_or(entry.size);
        Ok(())
    }
}

/// Gives each alias its target's place. Uses of an alias of an undefined symbol become uses of that symbol, but for a
/// version, `name@VERSION`, where it is the other way round.
pub(super) fn resolve_aliases(image: &mut Image, aliases: &[Alias]) {
    let mut redirected = fxhash::FxHashMap::default();
    for &(alias, to, offset) in aliases {
        let target = image.entries[to].clone();
        let entry = &mut image.entries[alias];
        let is_version = entry.name.contains(&b'@');
        if is_version {
            entry.binding = target.binding;
        }
        match target.place {
            Place::In(section, start) => {
                entry.place = Place::In(section, start.wrapping_add_signed(offset));
                if entry.kind == elf::STT_NOTYPE {
                    (entry.kind, entry.size) = (target.kind, target.size);
                }
            }
            _ if is_version => _ = redirected.insert(to, (alias, 0)),
            _ => {
                entry.listed = false;
                redirected.insert(alias, (to, offset));
            }
        }
    }
    if !redirected.is_empty() {
        for fixup in image.sections.items.iter_mut().flat_map(|section| &mut section.fixups) {
            if let Some(&(to, offset)) = redirected.get(&fixup.to) {
                (fixup.to, fixup.addend) = (to, fixup.addend.wrapping_add(offset));
            }
        }
    }
}
