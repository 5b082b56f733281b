//! An image as text for GNU `as`.
//!
//! The text is a disassembly of the final bytes, in which every instruction keeps its length. So the offsets in
//! exception tables, stack maps and DWARF stay right, and those are printed as plain data. Labels are gathered while the
//! lines are made and merged in afterwards, since a reference may come after its target.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use gimli::write::CallFrameInstruction;
use object::elf;

use super::Format;
use super::unwind::{Frame, RELATIVE};
use super::{Entry, EntryId, Fixup, Image, Link, Section, SectionId, SymbolValue};
use crate::asm::{FLAG_LETTERS, TYPE_NAMES};
use crate::ir::{Arena, sort_by_key};
use crate::{Error, Result};

const BYTES_PER_LINE: usize = 16;
const CHARACTERS_PER_LINE: usize = 80;
/// Shorter runs of zeros or of characters are printed as numbers.
const SHORTEST_RUN: usize = 4;

/// What a target prints its code into.
pub(crate) struct Listing<'a> {
    pub image: &'a Image<'a>,
    target: &'a dyn Format,
    /// Starts the labels that the listing makes up, and no name of the image.
    prefix: String,
    names: Arena<EntryId, String>,
    used: Arena<EntryId, bool>,
    labels: Arena<SectionId, BTreeSet<u64>>,
    lines: Arena<SectionId, Vec<(u64, String)>>,
}

/// The order of the lines that take no room, at one offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Closing,
    Symbol,
    Label,
    Frame,
}

pub(super) fn write(mut image: Image, source_name: Option<&str>, target: &dyn Format) -> Result<String> {
    sort_by_offset(&mut image);
    let image = &image;
    let mut listing = Listing::new(image, target)?;
    let mut marks: Arena<SectionId, Vec<(u64, Rank, String)>> = Arena::filled(image.sections.len(), Vec::new());
    let mut starts: Arena<SectionId, Vec<u64>> =
        image.sections.items.iter().map(|section| vec![0, section.size()]).collect();
    for entry in image.entries.items.iter().filter(|entry| !entry.name.is_empty()) {
        if let SymbolValue::In(section, offset) = entry.value {
            let bounds = [offset, offset.saturating_add(entry.size)];
            starts[section].extend(bounds.into_iter().filter(|&bound| bound < image.sections[section].size()));
        }
    }
    for (id, section) in image.sections.iter() {
        starts[id].sort_unstable();
        starts[id].dedup();
        for bounds in starts[id].windows(2) {
            let range = bounds[0]..bounds[1];
            if section.shape.has(elf::SHF_EXECINSTR) && !section.is_zeros() {
                target.print_code(&mut listing, id, range)?;
            } else {
                listing.data(id, range)?;
            }
        }
    }
    for frame in &image.frames {
        listing.describe_frame(frame, &mut marks[frame.section])?;
    }
    let headers: Vec<String> = image.sections.items.iter().map(|section| listing.section_header(section)).collect();

    let mut text = source_name.map_or(String::new(), |name| format!("\t.file\t{}\n", quoted(name.as_bytes())));
    let mut trailer = String::new();
    for (id, entry) in
        image.entries.iter().filter(|&(id, entry)| !entry.name.is_empty() && (entry.listed || listing.used[id]))
    {
        let name = &listing.names[id];
        let attributes = attributes(entry, &listing.names[id]);
        match entry.value {
            SymbolValue::In(section, offset) => {
                marks[section].push((offset, Rank::Symbol, format!("{attributes}{name}")));
                if entry.size != 0 {
                    let end = offset.saturating_add(entry.size).min(image.sections[section].size());
                    marks[section].push((end, Rank::Closing, format!(".size\t{name}, {}", entry.size)));
                }
            }
            SymbolValue::Undefined => trailer += &attributes,
            SymbolValue::Absolute(value) => trailer += &format!("{attributes}\t.set\t{name}, {value}\n"),
            SymbolValue::Common { align_log2 } => {
                trailer += &format!("{attributes}\t.comm\t{name}, {}, {}\n", entry.size, 1u64 << align_log2)
            }
        }
    }
    for ((id, section), header) in image.sections.iter().zip(headers) {
        text += &header;
        let mut marks = std::mem::take(&mut marks[id]);
        marks.extend(listing.labels[id].iter().map(|&offset| (offset, Rank::Label, listing.label_name(id, offset))));
        sort_by_key(&mut marks, |&(offset, rank, _)| (offset, rank));
        merge(&mut text, &listing.lines[id], marks, section.size());
    }
    Ok(text + &trailer)
}

/// For each function, its instructions and labels, with their offsets from its start.
pub(super) fn of_functions(
    mut image: Image,
    functions: impl Iterator<Item = EntryId>,
    target: &dyn Format,
) -> Result<Vec<Vec<(u32, String)>>> {
    sort_by_offset(&mut image);
    let mut listing = Listing::new(&image, target)?;
    let lines_of = |function: EntryId| {
        let Some((section, start)) = image.position(function) else { return Ok(Vec::new()) };
        let range = start..start + image.entries[function].size;
        target.print_code(&mut listing, section, range.clone())?;
        let label = |&offset: &u64| (offset, listing.label_name(section, offset) + ":");
        let mut lines: Vec<_> = listing.labels[section].range(range).map(label).collect();
        lines.append(&mut listing.lines[section]);
        sort_by_key(&mut lines, |&(offset, _)| offset);
        Ok(lines.into_iter().map(|(offset, line)| ((offset - start) as u32, line)).collect())
    };
    functions.map(lines_of).collect()
}

fn sort_by_offset(image: &mut Image) {
    for section in &mut image.sections.items {
        sort_by_key(&mut section.fixups, |fixup| fixup.offset);
        sort_by_key(&mut section.verbatim, |range| (range.start, range.end));
    }
}

/// Prints a section's lines, with each mark before the first line that does not start before it.
fn merge(text: &mut String, lines: &[(u64, String)], marks: Vec<(u64, Rank, String)>, size: u64) {
    let mut marks = marks.into_iter().peekable();
    for (start, line) in lines.iter().map(|(start, line)| (*start, Some(line))).chain([(size, None)]) {
        while let Some((offset, rank, mark)) = marks.next_if(|&(offset, ..)| offset <= start || line.is_none()) {
            *text += &match rank {
                Rank::Closing | Rank::Frame => format!("\t{mark}\n"),
                _ if offset == start => format!("{mark}:\n"),
                _ => format!("{mark} = .{:+}\n", offset.wrapping_sub(start) as i64),
            };
        }
        text.extend(line.into_iter().flat_map(|line| ["\t", line, "\n"]));
    }
}

/// A string for a directive, in which no byte has a meaning of its own.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}

/// Whether a name needs no quotes.
fn is_plain_name(name: &[u8]) -> bool {
    name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && !matches!(name, [] | [b'0'..=b'9' | b'$', ..] | [b'.'])
}

fn attributes(entry: &Entry, name: &str) -> String {
    let binding = match entry.binding {
        elf::STB_WEAK => Some(".weak"),
        elf::STB_GLOBAL if entry.listed && !matches!(entry.value, SymbolValue::Common { .. }) => Some(".globl"),
        _ => None,
    };
    let visibility = match entry.visibility {
        elf::STV_HIDDEN => Some(".hidden"),
        elf::STV_PROTECTED => Some(".protected"),
        elf::STV_INTERNAL => Some(".internal"),
        _ => None,
    };
    let kind = match entry.kind {
        elf::STT_FUNC => Some("function"),
        elf::STT_OBJECT => Some("object"),
        elf::STT_TLS => Some("tls_object"),
        elf::STT_GNU_IFUNC => Some("gnu_indirect_function"),
        _ => None,
    };
    let lines = binding.into_iter().chain(visibility).map(|directive| format!("\t{directive}\t{name}\n"));
    lines.chain(kind.filter(|_| entry.listed).map(|kind| format!("\t.type\t{name}, @{kind}\n"))).collect()
}

impl<'a> Listing<'a> {
    fn new(image: &'a Image<'a>, target: &'a dyn Format) -> Result<Listing<'a>> {
        let taken = image.entries.items.iter().filter_map(|entry| entry.name.strip_prefix(b".LC"));
        let prefix = format!(
            ".L{}",
            "C".repeat(
                1 + taken.map(|rest| 1 + rest.iter().take_while(|&&byte| byte == b'C').count()).max().unwrap_or(0)
            )
        );
        let spell = |(id, entry): (EntryId, &Entry)| match str::from_utf8(&entry.name) {
            // A private symbol can have the name of another, since its prefix is added later.
            Ok(name) if is_plain_name(&entry.name) && image.find(&entry.name).is_none_or(|first| first == id) => {
                Ok(name.to_owned())
            }
            Ok(name) if entry.listed || !entry.is_local() => match name.contains(char::is_control) {
                false => Ok(format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))),
                true => Err(entry.name.escape_ascii().to_string()),
            },
            _ if entry.is_local() => Ok(format!("{prefix}{}", id.0)),
            _ => Err(entry.name.escape_ascii().to_string()),
        };
        let names = image.entries.iter().map(spell).collect::<std::result::Result<_, String>>();
        let names = names.map_err(|name| Error::unsupported(format!("assembly text cannot hold the name `{name}`")))?;
        let used = Arena::filled(image.entries.len(), false);
        let sections = image.sections.len();
        let labels = Arena::filled(sections, BTreeSet::new());
        let lines = Arena::filled(sections, Vec::new());
        Ok(Listing { image, target, prefix, names, used, labels, lines })
    }

    /// Adds the line for the bytes at an offset. Lines come in the order of their offsets.
    pub fn line(&mut self, section: SectionId, offset: u64, text: String) {
        self.lines[section].push((offset, text));
    }

    fn label_name(&self, section: SectionId, offset: u64) -> String {
        format!("{}{}_{offset:x}", self.prefix, section.0)
    }

    /// A label for a position.
    pub fn label(&mut self, section: SectionId, offset: u64) -> String {
        self.labels[section].insert(offset);
        self.label_name(section, offset)
    }

    /// An entry's name, then `suffix`, then the addend.
    pub fn reference(&mut self, to: EntryId, suffix: &str, addend: i64) -> String {
        self.used[to] = true;
        let name = match self.image.position(to) {
            Some((section, offset)) if self.image.entries[to].name.is_empty() => self.label(section, offset),
            _ => self.names[to].clone(),
        };
        if addend == 0 { name + suffix } else { format!("{name}{suffix}{addend:+}") }
    }

    /// The relocations that start within some bytes.
    pub fn fixups(&self, section: SectionId, range: Range<u64>) -> &'a [Fixup] {
        let fixups = &self.image.sections[section].fixups;
        let [first, end] = [range.start, range.end].map(|bound| fixups.partition_point(|fixup| fixup.offset < bound));
        &fixups[first..end]
    }

    /// Prints bytes as data.
    pub fn data(&mut self, section: SectionId, range: Range<u64>) -> Result<()> {
        if self.image.sections[section].is_zeros() {
            self.line(section, range.start, format!(".zero\t{}", range.end - range.start));
            return Ok(());
        }
        // An address that an alias points into has been printed whole.
        let before = self.fixups(section, range.start.saturating_sub(7)..range.start).last();
        let mut done = before.and_then(|fixup| self.end_of_data(fixup)).unwrap_or(0).max(range.start);
        for fixup in self.fixups(section, range.clone()) {
            self.plain_data(section, done..fixup.offset);
            let address = self.reference(fixup.to, "", fixup.addend);
            let (size, line) = match (self.data_form(fixup.kind), self.target.relocation_name(fixup.kind)) {
                (Some((size, relative)), _) => {
                    let directive = [".byte", ".short", ".long", ".quad"][size.trailing_zeros() as usize];
                    (size, format!("{directive}\t{address}{}", if relative { "-." } else { "" }))
                }
                (None, Some(name)) => (0, format!(".reloc\t., {name}, {address}")),
                (None, None) => (0, format!(".reloc\t., {}, {address}", fixup.kind)),
            };
            self.line(section, fixup.offset, line);
            done = fixup.offset + u64::from(size);
        }
        self.plain_data(section, done..range.end);
        Ok(())
    }

    /// Where the field ends, if data can have this relocation.
    pub fn end_of_data(&self, fixup: &Fixup) -> Option<u64> {
        Some(fixup.offset + u64::from(self.data_form(fixup.kind)?.0))
    }

    /// The size of the data that has this relocation type, and whether it is relative.
    fn data_form(&self, kind: u32) -> Option<(u8, bool)> {
        let mut forms = [8, 4, 2, 1].into_iter().flat_map(|size| [(size, false), (size, true)]);
        forms.find(|&(size, relative)| self.target.data_relocation(size, relative) == Some(kind))
    }

    fn plain_data(&mut self, section: SectionId, range: Range<u64>) {
        let is_text = |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
        let mut at = range.start;
        while at < range.end {
            let rest = &self.image.sections[section].bytes[at as usize..range.end as usize];
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
            let characters = rest.iter().take(CHARACTERS_PER_LINE).take_while(is_text).count();
            let (size, line) = if zeros >= SHORTEST_RUN {
                (zeros, format!(".zero\t{zeros}"))
            } else if characters >= SHORTEST_RUN {
                let terminated = rest.get(characters) == Some(&0);
                let directive = if terminated { ".asciz" } else { ".ascii" };
                (characters + usize::from(terminated), format!("{directive}\t{}", quoted(&rest[..characters])))
            } else {
                let numbers: Vec<String> = rest.iter().take(BYTES_PER_LINE).map(u8::to_string).collect();
                (numbers.len(), format!(".byte\t{}", numbers.join(", ")))
            };
            self.line(section, at, line);
            at += size as u64;
        }
    }

    fn section_header(&mut self, section: &Section) -> String {
        let shape = section.shape;
        let mut flags: String =
            FLAG_LETTERS.iter().filter(|(_, flag)| shape.has(*flag)).map(|(letter, _)| letter).collect();
        let kind = TYPE_NAMES
            .iter()
            .find(|(_, kind)| *kind == shape.kind)
            .map_or_else(|| format!("{:#x}", shape.kind.0), |&(name, _)| name.to_owned());
        let mut arguments = if shape.has(elf::SHF_MERGE) { format!(",{}", shape.entry_size) } else { String::new() };
        if let Some(Link(to)) = section.link {
            flags.push('o');
            let to = to.filter(|&to| self.image.position(to).is_some());
            arguments += &format!(",{}", to.map_or("0".to_owned(), |to| self.reference(to, "", 0)));
        }
        if let Some(group) = section.group.map(|group| self.image.groups[group]) {
            flags.push('G');
            arguments += &format!(",{}{}", self.names[group.signature], if group.deduplicate { ",comdat" } else { "" });
        }
        let name =
            if is_plain_name(&section.name) { section.name.escape_ascii().to_string() } else { quoted(&section.name) };
        let alignment =
            if section.align_log2 == 0 { String::new() } else { format!("\t.p2align\t{}\n", section.align_log2) };
        format!("\n\t.section\t{name},\"{flags}\",@{kind}{arguments}\n{alignment}")
    }

    fn describe_frame(&mut self, frame: &Frame, marks: &mut Vec<(u64, Rank, String)>) -> Result<()> {
        let start = frame.range.start;
        marks.push((start, Rank::Frame, ".cfi_startproc".into()));
        if frame.is_signal_frame {
            marks.push((start, Rank::Frame, ".cfi_signal_frame".into()));
        }
        if let Some(register) = frame.return_column {
            marks.push((start, Rank::Frame, format!(".cfi_return_column {}", register.0)));
        }
        if let Some(((encoding, personality), table)) = frame.handler {
            marks.push((
                start,
                Rank::Frame,
                format!(".cfi_personality {}, {}", encoding.0, self.reference(personality, "", 0)),
            ));
            marks.push((start, Rank::Frame, format!(".cfi_lsda {}, {}", RELATIVE.0, self.reference(table, "", 0))));
        }
        for (offset, step) in frame.steps.iter().filter(|(offset, _)| start + u64::from(*offset) < frame.range.end) {
            use CallFrameInstruction::*;
            let directive = match step {
                Cfa(register, offset) => format!("def_cfa {}, {offset}", register.0),
                CfaRegister(register) => format!("def_cfa_register {}", register.0),
                CfaOffset(offset) => format!("def_cfa_offset {offset}"),
                Offset(register, offset) => format!("offset {}, {offset}", register.0),
                ValOffset(register, offset) => format!("val_offset {}, {offset}", register.0),
                Register(register, holder) => format!("register {}, {}", register.0, holder.0),
                Restore(register) => format!("restore {}", register.0),
                Undefined(register) => format!("undefined {}", register.0),
                SameValue(register) => format!("same_value {}", register.0),
                NegateRaState => "negate_ra_state".into(),
                RememberState => "remember_state".into(),
                RestoreState => "restore_state".into(),
                other => return Err(Error::internal(format!("no directive says {other:?}"))),
            };
            marks.push((start + u64::from(*offset), Rank::Frame, format!(".cfi_{directive}")));
        }
        marks.push((frame.range.end, Rank::Closing, ".cfi_endproc".into()));
        Ok(())
    }
}
