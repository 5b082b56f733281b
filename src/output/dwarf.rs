//! DWARF 4 for breakpoints, backtraces and profiles: line tables, functions and inlined calls. No variables or types.
//!
//! Each function is a sequence of its unit's line table and an entry with its addresses. Each run of inlined code adds
//! its addresses to the entry of every call in its `inlinedAt` chain, and those entries nest as the calls did.

use fxhash::FxHashMap;
use gimli::write::{
    Address, AttributeValue, Dwarf, FileId, LineProgram, LineString, Range, RangeList, Sections, StringTable, Unit,
    UnitEntryId, UnitId,
};
use gimli::{Encoding, LineEncoding};

use super::layout::Layout;
use super::source::{Location, Sources, number, text};
use super::unwind::{Recorder, address_in};
use crate::Result;
use crate::asm::Shape;
use crate::ir::metadata::Node;
use crate::ir::{MdId, Metadata};
use crate::machine::Code;

const ENCODING: Encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

/// Calls that are inlined more deeply than this get no entries.
const MAX_INLINE_DEPTH: usize = 128;

/// What is kept about a compilation unit while its functions are added.
struct UnitState {
    id: UnitId,
    files: FxHashMap<Option<MdId>, FileId>,
    /// The entry that all inlined copies of a function refer to.
    originals: FxHashMap<MdId, UnitEntryId>,
    ranges: Vec<Range>,
}

/// The entry of one inlined call, and the offsets of its code.
struct InlinedCall {
    entry: UnitEntryId,
    /// The number of the call that it was inlined into.
    parent: Option<usize>,
    depth: usize,
    spans: Vec<(u32, u32)>,
}

struct FunctionWriter<'a, 'm> {
    metadata: &'m Metadata,
    sources: &'a mut Sources<'m>,
    strings: &'a mut StringTable,
    unit: &'a mut Unit,
    state: &'a mut UnitState,
    calls: Vec<InlinedCall>,
    /// By the callee and the location of the call.
    call_numbers: FxHashMap<(MdId, MdId), usize>,
}

pub(super) fn add_sections(layout: &mut Layout, codes: &[Code]) -> Result<()> {
    let metadata = &layout.module.metadata;
    let mut sources = Sources::new(metadata);
    let mut dwarf = Dwarf::new();
    let mut units = Vec::new();
    let mut unit_numbers = FxHashMap::default();
    for code in codes.iter().filter(|code| !code.bytes.is_empty()) {
        let Some(subprogram) = code.subprogram().and_then(|id| metadata.node(id)) else { continue };
        let unit = subprogram.field("unit").id();
        let number = *unit_numbers.entry(unit).or_insert_with(|| {
            let node = unit.and_then(|unit| metadata.node(unit));
            units.push(add_unit(&mut dwarf, node.as_ref().unwrap_or(&subprogram), &sources));
            units.len() - 1
        });
        let state = &mut units[number];
        let unit = dwarf.units.get_mut(state.id);
        let strings = &mut dwarf.strings;
        let calls = Vec::new();
        let call_numbers = FxHashMap::default();
        let writer = FunctionWriter { metadata, sources: &mut sources, strings, unit, state, calls, call_numbers };
        let (section, start) = layout.position_of(code);
        writer.write(code, &subprogram, address_in(&layout.image, section, start));
    }
    if units.is_empty() {
        return Ok(());
    }
    for state in units {
        let unit = dwarf.units.get_mut(state.id);
        let ranges = AttributeValue::RangeListRef(unit.ranges.add(RangeList(state.ranges)));
        unit.get_mut(unit.root()).set(gimli::DW_AT_ranges, ranges);
    }
    let mut sections = Sections::new(Recorder::new(layout.target));
    dwarf.write(&mut sections)?;
    sections.for_each(|id, written| {
        if gimli::write::Writer::len(written) != 0 {
            let section = layout.image.section(id.name().as_bytes(), Shape::UNLOADED, None);
            written.append_to(&mut layout.image, layout.target, section, 0)?;
        }
        Ok(())
    })
}

fn add_unit(dwarf: &mut Dwarf, node: &Node, sources: &Sources) -> UnitState {
    let (directory, name) = sources.file(node.field("file").id());
    let [home, file] = [directory.clone().unwrap_or_default(), name.clone()].map(LineString::String);
    let mut unit = Unit::new(ENCODING, LineProgram::new(ENCODING, LineEncoding::default(), home, None, file, None));
    let root = unit.get_mut(unit.root());
    let strings = [
        (gimli::DW_AT_producer, text(node, "producer")),
        (gimli::DW_AT_name, Some(name)),
        (gimli::DW_AT_comp_dir, directory),
    ];
    for (attribute, string) in strings {
        string.into_iter().for_each(|string| root.set(attribute, AttributeValue::StringRef(dwarf.strings.add(string))));
    }
    // The standard languages have numbers below 64.
    let mut languages = (1..64).map(gimli::DwLang);
    let language =
        languages.find(|language| language.static_string().is_some_and(|name| node.field("language").has(name)));
    root.set(gimli::DW_AT_language, AttributeValue::Language(language.unwrap_or(gimli::DW_LANG_C99)));
    root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    UnitState {
        id: dwarf.units.add(unit),
        files: FxHashMap::default(),
        originals: FxHashMap::default(),
        ranges: Vec::new(),
    }
}

fn offset_by(address: Address, offset: u32) -> Address {
    match address {
        Address::Constant(address) => Address::Constant(address + u64::from(offset)),
        Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend + i64::from(offset) },
    }
}

impl FunctionWriter<'_, '_> {
    fn write(mut self, code: &Code, subprogram: &Node, start: Address) {
        let size = code.bytes.len() as u32;
        let function = self.add_subprogram(subprogram);
        self.set_addresses(function, start, &[(0, size)]);
        self.state.ranges.push(Range::StartLength { begin: start, length: size.into() });

        let rows = self.rows(code);
        self.unit.line_program.begin_sequence(Some(start));
        for (index, &(offset, location)) in rows.iter().enumerate() {
            let file = self.file(location.scope.file);
            let row = self.unit.line_program.row();
            // A debugger stops once for each line, not for each piece of one.
            row.is_statement =
                location.line != 0 && (index <= 1 || (row.file, row.line) != (file, location.line.into()));
            row.address_offset = offset.into();
            row.file = file;
            row.line = location.line.into();
            row.column = location.column.into();
            row.prologue_end = index == 1 && location.inlined_at.is_none();
            self.unit.line_program.generate_row();

            let end = rows.get(index + 1).map_or(size, |&(next, _)| next);
            let mut call = self.inlined_call(location, function);
            while let Some(InlinedCall { spans, parent, .. }) = call.map(|number| &mut self.calls[number]) {
                match spans.last_mut() {
                    Some((_, last)) if *last == offset => *last = end,
                    _ => spans.push((offset, end)),
                }
                call = *parent;
            }
        }
        self.unit.line_program.end_sequence(size.into());
        for call in std::mem::take(&mut self.calls) {
            self.set_addresses(call.entry, start, &call.spans);
        }
    }

    /// Where the location changes. Code that has none belongs with what precedes it.
    fn rows(&mut self, code: &Code) -> Vec<(u32, Location)> {
        let mut rows: Vec<(u32, Location)> = Vec::with_capacity(code.origins.len() + 1);
        for &(offset, origin) in [(0, code.origin)].iter().chain(&code.origins) {
            let location =
                if (offset as usize) < code.bytes.len() { self.sources.location(origin.debug) } else { None };
            let Some(location) = location else { continue };
            rows.pop_if(|(last, _)| *last == offset);
            if rows.last().is_none_or(|&(_, last)| last != location) {
                rows.push((offset, location));
            }
        }
        rows
    }

    fn file(&mut self, id: Option<MdId>) -> FileId {
        *self.state.files.entry(id).or_insert_with(|| {
            let (directory, name) = self.sources.file(id);
            let lines = &mut self.unit.line_program;
            let directory = directory.map(|directory| lines.add_directory(LineString::String(directory)));
            lines.add_file(LineString::String(name), directory.unwrap_or(lines.default_directory()), None)
        })
    }

    fn add_subprogram(&mut self, node: &Node) -> UnitEntryId {
        let file = self.file(node.field("file").id());
        let id = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        let entry = self.unit.get_mut(id);
        for (attribute, field) in [(gimli::DW_AT_name, "name"), (gimli::DW_AT_linkage_name, "linkageName")] {
            if let Some(name) = text(node, field) {
                entry.set(attribute, AttributeValue::StringRef(self.strings.add(name)));
            }
        }
        entry.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        entry.set(gimli::DW_AT_decl_line, AttributeValue::Udata(number(node, "line").into()));
        if !node.field("spFlags").has("DISPFlagLocalToUnit") {
            entry.set(gimli::DW_AT_external, AttributeValue::FlagPresent);
        }
        id
    }

    fn set_addresses(&mut self, entry: UnitEntryId, start: Address, spans: &[(u32, u32)]) {
        if let &[(first, end)] = spans {
            let entry = self.unit.get_mut(entry);
            entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(offset_by(start, first)));
            entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata((end - first).into()));
            return;
        }
        let range = |&(first, end): &(u32, u32)| Range::StartLength {
            begin: offset_by(start, first),
            length: (end - first).into(),
        };
        let ranges = self.unit.ranges.add(RangeList(spans.iter().map(range).collect()));
        self.unit.get_mut(entry).set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }

    /// The number of the innermost inlined call that a location lies in. Makes the entries that it lacks.
    fn inlined_call(&mut self, mut location: Location, function: UnitEntryId) -> Option<usize> {
        let mut missing = Vec::new();
        let mut parent = None;
        while let Some(key) = location.scope.subprogram.zip(location.inlined_at) {
            parent = self.call_numbers.get(&key).copied();
            let unknown = parent.is_none() && missing.len() < MAX_INLINE_DEPTH;
            let Some(site) = self.sources.location(key.1) else { break };
            if !unknown {
                break;
            }
            missing.push((key, site));
            location = site;
        }
        for (key, site) in missing.into_iter().rev() {
            let (outer, depth) = parent.map_or((function, 0), |call| (self.calls[call].entry, self.calls[call].depth));
            let Some(original) = self.original(key.0) else { break };
            if depth >= MAX_INLINE_DEPTH {
                break;
            }
            let file = self.file(site.scope.file);
            let id = self.unit.add(outer, gimli::DW_TAG_inlined_subroutine);
            let entry = self.unit.get_mut(id);
            entry.set(gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(original));
            entry.set(gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            entry.set(gimli::DW_AT_call_line, AttributeValue::Udata(site.line.into()));
            entry.set(gimli::DW_AT_call_column, AttributeValue::Udata(site.column.into()));
            self.call_numbers.insert(key, self.calls.len());
            self.calls.push(InlinedCall { entry: id, parent, depth: depth + 1, spans: Vec::new() });
            parent = Some(self.calls.len() - 1);
        }
        parent
    }

    fn original(&mut self, subprogram: MdId) -> Option<UnitEntryId> {
        if !self.state.originals.contains_key(&subprogram) {
            let id = self.add_subprogram(&self.metadata.node(subprogram)?);
            self.unit.get_mut(id).set(gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            self.state.originals.insert(subprogram, id);
        }
        self.state.originals.get(&subprogram).copied()
    }
}
