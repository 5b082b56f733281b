//! DWARF, from the module's metadata and from what is known of its code.
//!
//! Each compile unit of the input becomes a unit. A metadata node gets its entry when something first refers to it
//! (`nodes`), so types that nothing uses cost nothing. Functions add their lines, scopes and variables (`function`).

mod expression;
mod function;
mod nodes;
mod types;

use fxhash::{FxHashMap, FxHashSet};
use gimli::write::{
    Address, AttributeValue, Dwarf, FileId, LineProgram, LineString, Range, RangeList, Sections, StringTable, Unit,
    UnitEntryId,
};
use gimli::{Encoding, LineEncoding};

use super::source::{Sources, text};
use super::unwind::Recorder;
use super::{Format, Image};
use crate::Result;
use crate::ir::debug::{Expression, constant};
use crate::ir::metadata::{Field, Node};
use crate::ir::{MdId, Metadata, Module, SymbolId, SymbolKind, sort_by_key};
use crate::machine::Code;
use function::Outline;

struct UnitWriter<'a, 'm> {
    module: &'m Module,
    metadata: &'m Metadata,
    image: &'a Image<'a>,
    target: &'a dyn Format,
    sources: &'a mut Sources<'m>,
    strings: &'a mut StringTable,
    unit: Unit,
    files: FxHashMap<Option<MdId>, FileId>,
    entries: FxHashMap<MdId, UnitEntryId>,
    /// The entries that are in the tree, but have no attributes and children yet. Types refer to each other without
    /// limit, so they wait here and not on the stack.
    unfilled: Vec<(UnitEntryId, Node<'m>)>,
    /// The functions that are inlined. Their entries hold what all copies share, and no addresses.
    inlined: FxHashSet<MdId>,
    callees: FxHashMap<SymbolId, UnitEntryId>,
}

/// DWARF 5, unless the module asks for an older one.
fn version(metadata: &Metadata) -> u16 {
    let lists = metadata.named.iter().filter(|(name, _)| name == "llvm.module.flags");
    let mut flags = lists.flat_map(|(_, flags)| flags).filter_map(|&flag| metadata.node(flag));
    let asked = flags.find(|flag| flag.item(1).0 == b"!\"Dwarf Version\"").and_then(|flag| flag.item(2).int());
    if asked.is_some_and(|version| version < 5) { 4 } else { 5 }
}

/// The `DIGlobalVariableExpression`s that only their symbols lead to, as the builder's do, by their units.
fn unlisted_globals(module: &Module, units: impl Iterator<Item = MdId>) -> FxHashMap<MdId, Vec<MdId>> {
    let metadata = &module.metadata;
    let lists = units.filter_map(|unit| metadata.follow(metadata.node(unit)?.field("globals")));
    let listed: FxHashSet<MdId> = lists.flat_map(|list| list.fields).filter_map(|(_, item)| item.id()).collect();
    let variables = module.symbols.items.iter().filter(|symbol| matches!(symbol.kind, SymbolKind::Variable { .. }));
    let mut unlisted: FxHashMap<MdId, Vec<MdId>> = FxHashMap::default();
    for id in variables.filter_map(|symbol| symbol.debug).filter(|id| !listed.contains(id)) {
        let unit = metadata.node(id).and_then(|node| metadata.follow(node.field("var"))?.field("scope").id());
        unit.into_iter().for_each(|unit| unlisted.entry(unit).or_default().push(id));
    }
    unlisted
}

pub(crate) fn add_sections(image: &mut Image, module: &Module, codes: &[Code], target: &dyn Format) -> Result<()> {
    let metadata = &module.metadata;
    let listed = metadata.named.iter().filter(|(name, _)| name == "llvm.dbg.cu").flat_map(|(_, units)| units);
    let mut units: Vec<(MdId, Vec<&Code>)> = Vec::new();
    let mut numbers = FxHashMap::default();
    let unit_of = |code: &Code| {
        let subprogram = code.subprogram().filter(|_| !code.bytes.is_empty())?;
        Some(metadata.node(subprogram)?.field("unit").id().unwrap_or(subprogram))
    };
    let members = codes.iter().filter_map(|code| Some((unit_of(code)?, Some(code))));
    for (unit, code) in listed.map(|&unit| (unit, None)).chain(members) {
        let number = *numbers.entry(unit).or_insert(units.len());
        units.extend((number == units.len()).then(|| (unit, Vec::new())));
        units[number].1.extend(code);
    }
    if units.is_empty() {
        return Ok(());
    }
    let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: version(metadata) };
    let symbols = module.symbols.iter().filter_map(|(id, symbol)| Some((symbol.debug?, id))).collect();
    let mut unlisted = unlisted_globals(module, units.iter().map(|&(unit, _)| unit));
    let mut sources = Sources::new(metadata);
    let mut dwarf = Dwarf::new();
    for (id, codes) in units {
        let Some(node) = metadata.node(id).filter(|node| !node.field("emissionKind").has("NoDebug")) else { continue };
        let (directory, name) = sources.file(node.field("file").id());
        let [home, file] = [directory.unwrap_or_default(), name].map(LineString::String);
        let mut writer = UnitWriter {
            module,
            metadata,
            image,
            target,
            sources: &mut sources,
            strings: &mut dwarf.strings,
            unit: Unit::new(encoding, LineProgram::new(encoding, LineEncoding::default(), home, None, file, None)),
            files: FxHashMap::default(),
            entries: FxHashMap::default(),
            unfilled: Vec::new(),
            inlined: FxHashSet::default(),
            callees: FxHashMap::default(),
        };
        let listed = writer.items(node.field("globals")).into_iter().filter_map(|item| item.id());
        let globals: Vec<MdId> = listed.chain(unlisted.remove(&id).unwrap_or_default()).collect();
        writer.write(&node, &codes, &globals, &symbols);
        let unit = writer.unit;
        if unit.get(unit.root()).children().len() > 0 {
            dwarf.units.add(unit);
        }
    }
    if dwarf.units.count() == 0 {
        return Ok(());
    }
    let mut sections = Sections::new(Recorder::new(target));
    dwarf.write(&mut sections)?;
    sections.for_each(|id, written| {
        if gimli::write::Writer::len(written) != 0 {
            let section = Recorder::section(image, id);
            let first = image.sections[section].fixups.len();
            written.append_to(image, target, section, 0)?;
            expression::make_thread_offsets(image, section, first, target);
        }
        Ok(())
    })
}

impl<'m> UnitWriter<'_, 'm> {
    /// `symbols` has the symbol that each `DIGlobalVariableExpression` is attached to.
    fn write(&mut self, node: &Node<'m>, codes: &[&Code], globals: &[MdId], symbols: &FxHashMap<MdId, SymbolId>) {
        let root = self.unit.root();
        let (directory, name) = self.sources.file(node.field("file").id());
        self.set_string(root, gimli::DW_AT_producer, text(node, "producer"));
        let language = constant(node.field("language")).map_or(gimli::DW_LANG_C99, gimli::DwLang);
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(language));
        self.set_string(root, gimli::DW_AT_name, Some(name));
        self.set_string(root, gimli::DW_AT_comp_dir, directory);

        let outlines: Vec<Outline> = codes.iter().map(|code| Outline::new(code, self.sources)).collect();
        let mut seen = FxHashSet::default();
        self.inlined.extend(codes.iter().filter_map(|code| code.subprogram()).filter(|&id| !seen.insert(id)));
        self.inlined.extend(outlines.iter().flat_map(Outline::inlined));
        self.add_globals(globals, symbols);
        for list in ["enums", "retainedTypes", "imports"] {
            for item in self.items(node.field(list)) {
                self.entry(item);
            }
        }
        let ranges: Vec<Range> = outlines.into_iter().filter_map(|outline| self.add_function(outline)).collect();
        self.fill_entries();
        if !ranges.is_empty() {
            let ranges = self.unit.ranges.add(RangeList(ranges));
            self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        }
    }

    /// An optimizer may have split a variable into several, each of which names a fragment of it.
    fn add_globals(&mut self, globals: &[MdId], symbols: &FxHashMap<MdId, SymbolId>) {
        let mut parts = Vec::new();
        for id in globals {
            let Some(node) = self.metadata.node(*id) else { continue };
            let Some(entry) = self.entry(node.field("var")) else { continue };
            let symbol = symbols.get(id).copied();
            let expression = Expression::parse(self.metadata.follow(node.field("expr")), true);
            parts.push((node.field("var").id(), entry, symbol, expression));
        }
        sort_by_key(&mut parts, |(variable, .., expression)| (*variable, expression.fragment.start));
        for parts in parts.chunk_by(|a, b| a.1 == b.1) {
            let words = self.global_location(parts.iter().map(|(.., symbol, expression)| (*symbol, expression)));
            if let Some(location) = self.expression(&words).filter(|_| !words.is_empty()) {
                self.set(parts[0].1, gimli::DW_AT_location, AttributeValue::Exprloc(location));
            }
        }
    }

    /// The members of the tuple that a field refers to.
    fn items(&self, field: Field<'m>) -> Vec<Field<'m>> {
        self.metadata.follow(field).map_or(Vec::new(), |tuple| tuple.items().collect())
    }

    fn set(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    fn set_string(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, string: Option<Vec<u8>>) {
        if let Some(string) = string {
            let string = self.strings.add(string);
            self.set(entry, attribute, AttributeValue::StringRef(string));
        }
    }

    fn set_flag(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, holds: bool) {
        if holds {
            self.set(entry, attribute, AttributeValue::FlagPresent);
        }
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, number: Option<i128>) {
        if let Some(number) = number.and_then(|number| u64::try_from(number).ok()) {
            self.set(entry, attribute, AttributeValue::Udata(number));
        }
    }

    fn set_reference(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, field: Field<'m>) {
        if let Some(other) = self.entry(field) {
            self.set(entry, attribute, AttributeValue::UnitRef(other));
        }
    }

    fn file(&mut self, id: Option<MdId>) -> FileId {
        *self.files.entry(id).or_insert_with(|| {
            let (directory, name) = self.sources.file(id);
            let lines = &mut self.unit.line_program;
            let directory = directory.map(|directory| lines.add_directory(LineString::String(directory)));
            lines.add_file(LineString::String(name), directory.unwrap_or(lines.default_directory()), None)
        })
    }
}
