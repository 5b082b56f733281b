//! How a fragment of assembly joins an image.

use object::elf;

use super::Format;
use super::unwind::Frame;
use super::{Entry, EntryId, Fixup, Group, Image, SectionId, SymbolValue};
use crate::asm::{Anchor, Fragment, Label, LabelId, Meaning, Piece, PieceId, Reference};
use crate::ir::Arena;
use crate::{Error, Result};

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
    pub fn add_to(&self, image: &mut Image, target: &dyn Format) -> Result<()> {
        self.merge(image, None, &mut Vec::new(), target)
    }

    /// Adds the fragment to an image. With a site, the bytes of the first piece are there already.
    pub(super) fn merge(
        &self,
        image: &mut Image,
        site: Option<Site>,
        aliases: &mut Vec<Alias>,
        target: &dyn Format,
    ) -> Result<()> {
        let entry = |label: &Label| match &*label.name {
            [] => image.entries.push(Entry::new(&[], SymbolValue::Undefined)),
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
            let value = match label.meaning {
                Meaning::Undefined => None,
                Meaning::At(piece, offset) => {
                    Some(SymbolValue::In(starts[piece].0, starts[piece].1.wrapping_add(offset)))
                }
                Meaning::Constant(number) => Some(SymbolValue::Absolute(number as u64)),
                Meaning::Common { align_log2 } => Some(SymbolValue::Common { align_log2 }),
                Meaning::Alias(to, offset) => {
                    aliases.push((entries[id], entries[to], offset));
                    Some(SymbolValue::Undefined)
                }
            };
            label.apply_to(image, entries[id], value)?;
        }
        if let Some(site) = &site {
            for (&exit, &offset) in self.exits.iter().zip(site.exits) {
                image.entries[entries[exit]].value = SymbolValue::In(site.section, offset);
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
        target: &dyn Format,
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
    fn apply_to(&self, image: &mut Image, id: EntryId, value: Option<SymbolValue>) -> Result<()> {
        let entry = &mut image.entries[id];
        if let Some(value) = value {
            // Two pieces of assembly may each give a name to a number.
            if entry.value != SymbolValue::Undefined
                && !matches!((entry.value, value), (SymbolValue::Absolute(_), SymbolValue::Absolute(_)))
            {
                return Err(Error::invalid(format!(
                    "assembly defines `{}`, which is already defined",
                    entry.display_name()
                )));
            }
            let stated_elsewhere = entry.listed || matches!(value, SymbolValue::Common { .. });
            if !stated_elsewhere {
                entry.binding = elf::STB_LOCAL;
            }
            entry.value = value;
            entry.listed = !self.name.is_empty() && !self.name.starts_with(b".L");
            if matches!(value, SymbolValue::In(section, _) if image.sections[section].shape.has(elf::SHF_TLS)) {
                entry.kind = elf::STT_TLS;
            }
        }
        entry.listed |= self.binding.is_some_and(|binding| binding != elf::STB_LOCAL);
        entry.binding = self.binding.unwrap_or(entry.binding);
        entry.visibility = self.visibility.unwrap_or(entry.visibility);
        if let Some(kind) = self.kind
            && entry.kind != elf::STT_TLS
        {
            entry.kind = kind;
        }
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
        match target.value {
            SymbolValue::In(section, start) => {
                entry.value = SymbolValue::In(section, start.wrapping_add_signed(offset));
                if entry.kind == elf::STT_NOTYPE {
                    entry.kind = target.kind;
                    entry.size = target.size;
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
