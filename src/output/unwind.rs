//! `.eh_frame`: how to find each function's caller, and its exception table if it has one.

use std::ops::Range;

use fxhash::FxHashMap;
use gimli::write::{
    Address, CallFrameInstruction, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation,
    RelocationTarget,
};
use gimli::{DwEhPe, Register, RunTimeEndian};
use object::elf;

use super::Format;
use super::layout::{Layout, data_relocation};
use super::{Class, Entry, EntryId, Fixup, Group, Image, SectionId, SymbolValue, exceptions};
use crate::asm::{Piece, Shape, Step, Steps};
use crate::ir::{Attributes, Entity, SymbolId, sort_by_key};
use crate::machine::Code;
use crate::{Error, Result};

pub(crate) const SECTION: &[u8] = b".eh_frame";

/// A 32-bit distance from the field.
pub(super) const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);

/// A distance to a word that holds the address, so that the table needs no relocation at load time.
pub(super) fn indirect(is_far: bool) -> DwEhPe {
    let size = if is_far { gimli::DW_EH_PE_sdata8 } else { gimli::DW_EH_PE_sdata4 };
    DwEhPe(gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | size.0)
}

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
    pub fn new(target: &dyn Format) -> Recorder {
        let endian = if target.big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Recorder { bytes: EndianVec::new(endian), relocations: Vec::new() }
    }

    /// One of DWARF's sections. The linker keeps one copy of each string.
    pub fn section(image: &mut Image, id: gimli::SectionId) -> SectionId {
        let strings = Shape { entry_size: 1, ..Shape::new(elf::SHT_PROGBITS, elf::SHF_MERGE.0 | elf::SHF_STRINGS.0) };
        image.section(
            id.name().as_bytes(),
            if id == gimli::SectionId::DebugStr { strings } else { Shape::UNLOADED },
            None,
        )
    }

    /// Adds what was written to a section, and gives its offset.
    pub fn append_to(&self, image: &mut Image, target: &dyn Format, section: SectionId, align_log2: u8) -> Result<u64> {
        let bytes = self.bytes.slice();
        let start = image.sections[section].append(bytes, bytes.len() as u64, align_log2)?;
        for relocation in &self.relocations {
            let (to, addend) = match relocation.target {
                RelocationTarget::Symbol(entry) => (EntryId::new(entry), relocation.addend),
                // A string may move, so assembly must name it by a label of its own.
                RelocationTarget::Section(other) => {
                    let other = Recorder::section(image, other);
                    (image.mark(other, relocation.addend as u64), 0)
                }
            };
            let kind = data_relocation(target, relocation.size, relocation.eh_pe.is_some())?;
            let fixup = Fixup { offset: start + relocation.offset as u64, kind, to, addend };
            image.sections[section].fixups.push(fixup);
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

pub(super) fn address_in(image: &Image, section: SectionId, offset: u64) -> Address {
    Address::Symbol { symbol: image.sections[section].start.index(), addend: offset as i64 }
}

/// One entry of `.eh_frame`.
#[derive(Debug)]
pub(super) struct Frame {
    pub section: SectionId,
    pub range: Range<u64>,
    /// The word that holds the personality's address and how it is reached, and the exception table.
    pub handler: Option<((DwEhPe, EntryId), EntryId)>,
    pub steps: Vec<(u32, CallFrameInstruction)>,
    pub is_signal_frame: bool,
    /// Only if it is not the target's usual one.
    pub return_column: Option<Register>,
}

impl Frame {
    /// Restates the steps that depend on those before them, and takes out those that hold for the whole frame.
    pub fn new(section: SectionId, range: Range<u64>, steps: Steps, target: &dyn Format) -> Frame {
        use CallFrameInstruction::*;
        let mut frame =
            Frame { section, range, handler: None, steps: Vec::new(), is_signal_frame: false, return_column: None };
        frame.steps.reserve(steps.len());
        let mut current = target.frame_offset_at_entry();
        let mut remembered = Vec::new();
        for (offset, step) in steps {
            let step = match step {
                Step::Plain(step) => step,
                Step::AdjustOffset(change) => CfaOffset(current.wrapping_add(change)),
                Step::SavedAt(register, distance) => Offset(register, distance.wrapping_sub(current)),
                Step::SignalFrame => {
                    frame.is_signal_frame = true;
                    continue;
                }
                Step::ReturnColumn(register) => {
                    frame.return_column = Some(register);
                    continue;
                }
            };
            match step {
                Cfa(_, new) | CfaOffset(new) => current = new,
                RememberState => remembered.push(current),
                RestoreState => current = remembered.pop().unwrap_or(current),
                _ => {}
            }
            frame.steps.push((offset, step));
        }
        frame
    }
}

/// A function's own steps, and those of its inline assembly.
fn steps_of(code: &Code) -> Steps {
    let written = code.fragments.iter().flat_map(|inline| {
        inline.fragment.pieces[Piece::FIRST].steps.iter().map(|(offset, step)| (inline.offset + offset, step.clone()))
    });
    let mut steps: Vec<_> =
        code.unwind.iter().map(|(offset, step)| (*offset, Step::Plain(step.clone()))).chain(written).collect();
    sort_by_key(&mut steps, |&(offset, _)| offset);
    steps
}

/// Adds a frame, and an exception table if it needs one, for each function that may be unwound.
pub(super) fn describe_functions(layout: &mut Layout, codes: &[Code]) -> Result<()> {
    if layout.target.frame_at_entry(None).is_none() {
        return Ok(());
    }
    let mut personality_cells = FxHashMap::default();
    let mut type_cells = FxHashMap::default();
    for code in codes.iter().filter(|code| !code.bytes.is_empty()) {
        let mut handler = None;
        if let Some(personality) = code.personality
            && code.calls.iter().any(|call| call.landing.is_some())
        {
            let cell = personality_cells
                .get(&personality)
                .map_or_else(|| personality_cell(layout, personality), |&cell| Ok(cell))?;
            personality_cells.insert(personality, cell);
            handler =
                Some(((indirect(layout.has_far_code()), cell), exceptions::add_table(layout, code, &mut type_cells)?));
        }
        let wanted =
            code.attributes.intersects(Attributes::UNWIND_TABLE | Attributes::GC) || code.subprogram().is_some();
        if wanted || handler.is_some() || layout.options.jit || !code.attributes.contains(Attributes::NO_UNWIND) {
            let (section, start) = layout.position_of(code);
            let frame = Frame::new(section, start..start + code.bytes.len() as u64, steps_of(code), layout.target);
            layout.image.frames.push(Frame { handler, ..frame });
        }
    }
    Ok(())
}

/// Turns the image's frames into its `.eh_frame`.
pub(super) fn encode(image: &mut Image, target: &dyn Format) -> Result<()> {
    if image.frames.is_empty() {
        return Ok(());
    }
    let mut table = FrameTable::default();
    let mut common_entries = FxHashMap::default();
    for Frame { section, range, handler, steps, is_signal_frame, return_column } in std::mem::take(&mut image.frames) {
        let (personality, exceptions) = handler.unzip();
        let common = *common_entries.entry((personality, is_signal_frame, return_column)).or_insert_with(|| {
            let mut common = target.frame_at_entry(return_column).expect("only a target with unwind tables has frames");
            common.fde_address_encoding = RELATIVE;
            common.signal_trampoline = is_signal_frame;
            common.personality = personality.map(|(encoding, cell)| (encoding, address_of(cell)));
            common.lsda_encoding = personality.map(|_| RELATIVE);
            table.add_cie(common)
        });
        let mut entry =
            FrameDescriptionEntry::new(address_in(image, section, range.start), (range.end - range.start) as u32);
        entry.lsda = exceptions.map(address_of);
        steps.into_iter().for_each(|(offset, step)| entry.add_instruction(offset, step));
        table.add_fde(common, entry);
    }
    let mut written = EhFrame(Recorder::new(target));
    table.write_eh_frame(&mut written)?;
    let section = image.section(SECTION, Class::ReadOnly.shape(), None);
    written.0.append_to(image, target, section, 3).map(drop)
}

/// The word that holds a personality's address. By convention, all objects of a program share it.
fn personality_cell(layout: &mut Layout, personality: SymbolId) -> Result<EntryId> {
    let symbol = &layout.module.symbols[personality];
    let name = [b"DW.ref.", &*symbol.name].concat();
    let section_name = [b".data.", &name[..]].concat();
    let cell =
        layout.image.entries.push(Entry { kind: elf::STT_OBJECT, size: 8, ..Entry::new(name, SymbolValue::Undefined) });
    let section = if symbol.is_local() || layout.options.jit {
        layout.common_section(Class::Relocated)
    } else {
        let entry = &mut layout.image.entries[cell];
        entry.binding = elf::STB_WEAK;
        entry.visibility = elf::STV_HIDDEN;
        entry.listed = true;
        let group = layout.image.groups.push(Group { signature: cell, deduplicate: true });
        layout.image.section(&section_name, Class::Data.shape(), Some(group))
    };
    layout.image.entries[cell].value = SymbolValue::In(section, layout.append_pointer(section, personality.into())?);
    Ok(cell)
}
