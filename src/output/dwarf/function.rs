//! A function's code: its sequence of the line table, its scopes and inlined calls, and where its variables are.

use fxhash::FxHashSet;
use gimli::write::{Address, AttributeValue, LocationList, Range, RangeList, UnitEntryId};

use super::UnitWriter;
use crate::ir::debug::Word;
use crate::ir::{MdId, SymbolId, sort_by_key};
use crate::machine::{Code, DescribedCall, Whereabouts};
use crate::output::Nesting;
use crate::output::source::{Location, Sources, number};
use crate::output::unwind::address_in;

/// Which code came from where.
pub(super) struct Outline<'c> {
    code: &'c Code,
    /// Where the location changes. Code that has none belongs with what precedes it.
    rows: Vec<(u32, Location)>,
    nesting: Nesting,
    /// The offsets of the code in each scope, and in those within it.
    spans: Vec<Vec<(u32, u32)>>,
}

/// A variable of one scope.
struct Local<'c> {
    /// Its place among the parameters; the others come last.
    rank: u32,
    node: MdId,
    place: Option<&'c Whereabouts>,
}

impl<'c> Outline<'c> {
    pub fn new(code: &'c Code, sources: &mut Sources) -> Outline<'c> {
        let size = code.bytes.len() as u32;
        let mut rows: Vec<(u32, Location)> = Vec::with_capacity(code.origins.len() + 1);
        for &(offset, origin) in [(0, code.origin)].iter().chain(&code.origins).filter(|&&(offset, _)| offset < size) {
            let Some(location) = sources.location(origin.debug) else { continue };
            rows.pop_if(|(last, _)| *last == offset);
            if rows.last().is_none_or(|&(_, last)| last != location) {
                rows.push((offset, location));
            }
        }
        let mut nesting = Nesting::default();
        let mut spans = vec![vec![(0, size)]];
        for (index, &(offset, location)) in rows.iter().enumerate() {
            let end = rows.get(index + 1).map_or(size, |&(next, _)| next);
            let innermost = nesting.enter(sources, location);
            spans.resize(nesting.scopes.len(), Vec::new());
            for scope in nesting.outwards(innermost).filter(|&scope| scope != Nesting::ROOT) {
                match spans[scope].last_mut() {
                    Some((_, last)) if *last == offset => *last = end,
                    _ => spans[scope].push((offset, end)),
                }
            }
        }
        Outline { code, rows, nesting, spans }
    }

    /// The functions that have been inlined into it.
    pub fn inlined(&self) -> impl Iterator<Item = MdId> {
        self.nesting.scopes.iter().filter(|scope| scope.is_call).map(|scope| scope.node)
    }
}

fn offset_by(address: Address, offset: u32) -> Address {
    match address {
        Address::Constant(address) => Address::Constant(address + u64::from(offset)),
        Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend + i64::from(offset) },
    }
}

impl UnitWriter<'_, '_> {
    /// Gives the function's addresses.
    pub(super) fn add_function(&mut self, outline: Outline) -> Option<Range> {
        let code = outline.code;
        let subprogram = code.subprogram()?;
        let (section, offset) = self.image.position(code.symbol)?;
        let start = address_in(self.image, section, offset);
        let is_shared = self.inlined.contains(&subprogram);
        let function = self.instance(subprogram, is_shared, self.unit.root(), gimli::DW_TAG_subprogram)?;
        self.add_lines(&outline, start);
        self.set_addresses(function, start, &outline.spans[Nesting::ROOT]);
        self.add_scopes(&outline, function, subprogram, start);
        if let Some(description) = &code.description {
            // The stack pointer may move for a moment, which the unwind table follows.
            let depth = code.frame.base_depth;
            let below =
                |depth| vec![Word::Op(gimli::DW_OP_call_frame_cfa), Word::Number(depth), Word::Op(gimli::DW_OP_minus)];
            let base = self.expression(&depth.map_or(vec![Word::Register(code.frame.base_register)], below))?;
            self.set(function, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
            if self.unit.version() >= 5 {
                self.set_flag(function, gimli::DW_AT_call_all_tail_calls, true);
                description.calls.iter().for_each(|call| self.add_call(function, call, start));
            }
        }
        Some(Range::StartLength { begin: start, length: code.bytes.len() as u64 })
    }

    fn add_lines(&mut self, outline: &Outline, start: Address) {
        self.unit.line_program.begin_sequence(Some(start));
        for (index, &(offset, location)) in outline.rows.iter().enumerate() {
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
        }
        self.unit.line_program.end_sequence(outline.code.bytes.len() as u64);
    }

    /// The entry that is to have the addresses of a function, block or variable. That is the node's own, unless several
    /// copies share that.
    fn instance(&mut self, node: MdId, is_shared: bool, parent: UnitEntryId, tag: gimli::DwTag) -> Option<UnitEntryId> {
        let own = self.entry_of(node)?;
        if !is_shared {
            return Some(own);
        }
        let copy = self.unit.add(parent, tag);
        self.set(copy, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(own));
        Some(copy)
    }

    /// The variables of each scope, with those that an optimizer has left no trace of.
    fn locals<'c>(&mut self, outline: &Outline<'c>, subprogram: MdId) -> Vec<Vec<Local<'c>>> {
        let located = outline.code.description.iter().flat_map(|description| &description.variables);
        let mut all: Vec<_> = located.map(|it| (it.node, it.inlined_at, Some(&it.place))).collect();
        let calls = outline.nesting.scopes.iter().filter(|scope| scope.is_call);
        for (function, inlined_at) in calls.map(|call| (call.node, call.inlined_at)).chain([(subprogram, None)]) {
            let Some(node) = self.metadata.node(function) else { continue };
            let retained = self.items(node.field("retainedNodes")).into_iter().filter_map(|item| item.id());
            all.extend(retained.map(|id| (id, inlined_at, None)));
        }
        let mut seen = FxHashSet::default();
        let mut locals: Vec<Vec<Local>> = outline.spans.iter().map(|_| Vec::new()).collect();
        for (id, inlined_at, place) in all.into_iter().filter(|&(id, at, _)| seen.insert((id, at))) {
            let Some(node) = self.metadata.node(id) else { continue };
            let Some(scope) = node.field("scope").id() else { continue };
            let is_own = inlined_at.is_some() || self.sources.scope(scope).subprogram == Some(subprogram);
            match outline.nesting.find(self.sources, scope, inlined_at).filter(|_| is_own) {
                Some(scope) if node.kind == b"DILocalVariable" => {
                    locals[scope].push(Local { rank: number(&node, "arg").wrapping_sub(1), node: id, place });
                }
                Some(_) if node.kind != b"DILabel" => _ = self.entry_of(id),
                _ => {}
            }
        }
        locals.iter_mut().for_each(|locals| sort_by_key(locals, |local| local.rank));
        locals
    }

    fn add_scopes(&mut self, outline: &Outline, function: UnitEntryId, subprogram: MdId, start: Address) {
        let mut entries = Vec::new();
        for (index, locals) in self.locals(outline, subprogram).into_iter().enumerate() {
            let scope = outline.nesting.scopes[index];
            let is_shared = scope.inlined_at.is_some() || self.inlined.contains(&subprogram);
            let parent = entries.get(scope.parent).copied().unwrap_or(function);
            // A block that declares nothing gets no entry, unless it has one for the sake of a block within it.
            let own = if scope.is_call {
                self.inlined_call(scope.node, scope.inlined_at, parent)
            } else if index != Nesting::ROOT && (!locals.is_empty() || self.entries.contains_key(&scope.node)) {
                self.instance(scope.node, is_shared, parent, gimli::DW_TAG_lexical_block)
            } else {
                None
            };
            own.into_iter().for_each(|own| self.set_addresses(own, start, &outline.spans[index]));
            entries.push(own.unwrap_or(parent));
            for Local { rank, node, place } in locals {
                let tag = if rank == u32::MAX { gimli::DW_TAG_variable } else { gimli::DW_TAG_formal_parameter };
                if let Some((variable, place)) = self.instance(node, is_shared, entries[index], tag).zip(place) {
                    self.set_location(variable, place, start);
                }
            }
        }
    }

    fn inlined_call(&mut self, callee: MdId, call: Option<MdId>, parent: UnitEntryId) -> Option<UnitEntryId> {
        let call = self.sources.location(call?)?;
        let entry = self.instance(callee, true, parent, gimli::DW_TAG_inlined_subroutine)?;
        let file = self.file(call.scope.file);
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        self.set_number(entry, gimli::DW_AT_call_line, Some(call.line.into()));
        self.set_number(entry, gimli::DW_AT_call_column, Some(call.column.into()));
        Some(entry)
    }

    fn set_addresses(&mut self, entry: UnitEntryId, start: Address, spans: &[(u32, u32)]) {
        if let &[(first, end)] = spans {
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(offset_by(start, first)));
            self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata((end - first).into()));
            return;
        }
        let ranges = spans.iter().map(|&(begin, end)| Range::OffsetPair { begin: begin.into(), end: end.into() });
        let ranges = [Range::BaseAddress { address: start }].into_iter().chain(ranges);
        let ranges = self.unit.ranges.add(RangeList(ranges.collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }

    fn set_location(&mut self, variable: UnitEntryId, place: &Whereabouts, start: Address) {
        use gimli::write::Location::{BaseAddress, OffsetPair};
        let location = match place {
            Whereabouts::Fixed(words) => self.expression(words).map(AttributeValue::Exprloc),
            Whereabouts::Ranges(ranges) => {
                let entry = |(begin, end, words): &(u32, u32, Vec<Word>)| {
                    Some(OffsetPair { begin: (*begin).into(), end: (*end).into(), data: self.expression(words)? })
                };
                let base = BaseAddress { address: start };
                let list: Vec<_> = [base].into_iter().chain(ranges.iter().filter_map(entry)).collect();
                (list.len() > 1).then(|| AttributeValue::LocationListRef(self.unit.locations.add(LocationList(list))))
            }
        };
        location.into_iter().for_each(|location| self.set(variable, gimli::DW_AT_location, location));
    }

    fn add_call(&mut self, function: UnitEntryId, call: &DescribedCall, start: Address) {
        let site = self.unit.add(function, gimli::DW_TAG_call_site);
        self.set(site, gimli::DW_AT_call_return_pc, AttributeValue::Address(offset_by(start, call.end)));
        self.set_flag(site, gimli::DW_AT_call_tail_call, call.is_tail);
        if let Some(callee) = call.callee.map(|callee| self.callee(callee)) {
            self.set(site, gimli::DW_AT_call_origin, AttributeValue::UnitRef(callee));
        }
        for (register, value) in &call.arguments {
            if let Some((register, value)) = self.expression(&[Word::Register(*register)]).zip(self.expression(value)) {
                let argument = self.unit.add(site, gimli::DW_TAG_call_site_parameter);
                self.set(argument, gimli::DW_AT_location, AttributeValue::Exprloc(register));
                self.set(argument, gimli::DW_AT_call_value, AttributeValue::Exprloc(value));
            }
        }
    }

    /// A declaration by which a debugger finds a function in the symbol table.
    fn callee(&mut self, symbol: SymbolId) -> UnitEntryId {
        if let Some(&known) = self.callees.get(&symbol) {
            return known;
        }
        let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        let name = self.module.symbols[symbol].name.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
        self.set_string(entry, gimli::DW_AT_linkage_name, name);
        self.set_flag(entry, gimli::DW_AT_declaration, true);
        self.callees.insert(symbol, entry);
        entry
    }
}
