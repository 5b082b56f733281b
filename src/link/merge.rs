//! Moves what is needed of each input into one module, and gives everything in it a new number.

use std::sync::Arc;

use super::metadata::{Merged, Mover};
use super::needs::{Needs, own_definition};
use super::resolve::Resolution;
use super::{BySymbol, Linker, Place, Unit, places, symbol, symbol_mut};
use crate::ir::debug::Operand;
use crate::ir::hash::{Map, Set};
use crate::ir::{
    Attributes, ComdatId, Contents, Function, Initializer, MdId, Module, Op, Origin, RangeId, Scopes, ScopesId,
    Setting, Symbol, SymbolId, SymbolKind,
};
use crate::{Error, Result};

/// The module flags that hold for the result only if they hold for every input.
const UNANIMOUS: [(&str, Option<Setting>); 3] = [
    ("PIE Level", None),
    ("cf-protection-branch", Some(Setting::ProtectBranches)),
    ("cf-protection-return", Some(Setting::ProtectReturns)),
];

pub(super) fn merge(linker: Linker, resolution: &Resolution, needs: &Needs) -> Result<Module> {
    let Linker { mut units, strips_debug, ignores_noinline, .. } = linker;
    let kept: Vec<Place> = places(&units).into_iter().filter(|&place| needs.is_needed[place]).collect();
    rename_locals(&mut units, &kept, needs)?;
    let mut numbers = BySymbol::new(&units, |_| None);
    (0..).zip(&kept).for_each(|(number, &place)| numbers[place] = Some(SymbolId(number)));
    let referents = BySymbol::new(&units, |place| numbers[resolution.winners[place]]);
    let definitions = BySymbol::new(&units, |place| numbers[own_definition(&units, resolution, place)]);

    let mut result = Module::default();
    merge_flags(&units, &mut result)?;
    let mut merged = Merged::default();
    let mut comdats = Map::default();
    let mut lines = 0;
    for (index, unit) in units.into_iter().enumerate() {
        let mut module = unit.module;
        let metadata = std::mem::take(&mut module.metadata);
        result.inputs.push((lines, unit.number));
        let mut transfer = Transfer {
            to: &mut result,
            nodes: Mover::new(&metadata, &mut merged),
            numbers: &numbers.0[index],
            referents: &referents.0[index],
            definitions: &definitions.0[index],
            comdats: &mut comdats,
            scopes: Map::default(),
            first_line: lines,
            last_line: lines,
            strips_debug,
            dropped: if ignores_noinline { Attributes::NO_INLINE } else { Attributes::empty() },
        };
        transfer.module(module);
        let lists = metadata.named.iter().filter(|(name, _)| !(strips_debug && name == "llvm.dbg.cu"));
        let lists: Vec<_> =
            lists.map(|(name, ids)| (name, ids.iter().map(|&id| transfer.nodes.node(id)).collect())).collect();
        lines = transfer.last_line;
        lists.into_iter().for_each(|(name, ids): (_, Vec<_>)| list(&mut merged.metadata.named, name).extend(ids));
    }
    result.metadata = merged.metadata;
    tidy_lists(&mut result);
    result.issue_handles();
    Ok(result)
}

fn list<'a>(lists: &'a mut Vec<(String, Vec<MdId>)>, name: &str) -> &'a mut Vec<MdId> {
    let index = lists.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
        lists.push((name.to_owned(), Vec::new()));
        lists.len() - 1
    });
    &mut lists[index].1
}

/// Leaves each node once in its list, and each module flag once, if it still holds.
fn tidy_lists(module: &mut Module) {
    let mut lists = std::mem::take(&mut module.metadata.named);
    for (name, ids) in &mut lists {
        let mut seen = Set::default();
        ids.retain(|&id| seen.insert(id));
        if name == "llvm.module.flags" {
            let holds = |setting: Option<Setting>| setting.map_or(module.pie, |setting| module.flags.is_on(setting));
            let lapsed = UNANIMOUS.iter().filter(|&&(_, setting)| !holds(setting));
            let mut keys: Set<_> = lapsed.map(|(key, _)| Some(key.as_bytes().into())).collect();
            ids.retain(|&id| keys.insert(module.metadata.node(id).and_then(|flag| flag.item(1).string())));
        }
    }
    module.metadata.named = lists;
}

fn merge_flags(units: &[Unit], result: &mut Module) -> Result<()> {
    let mut sources = std::collections::BTreeMap::new();
    for Unit { name, module, .. } in units {
        for (setting, text) in module.flags.iter() {
            let (first, first_text) = *sources.entry(setting).or_insert((name, text));
            let is_switch = [first_text, text].iter().all(|text| matches!(*text, "0" | "1"));
            if first_text != text && !is_switch {
                return Err(Error::invalid(format!(
                    "a module flag is `{first_text}` in {first}, but `{text}` in {name}"
                )));
            }
            if !result.flags.is_on(setting) {
                result.flags.set(setting, text);
            }
        }
        result.source_name = result.source_name.take().or_else(|| module.source_name.clone());
        result.triple = result.triple.take().or_else(|| module.triple.clone());
        result.big_endian = result.big_endian.or(module.big_endian);
        result.forbids_calls |= module.forbids_calls;
    }
    result.pie = !units.is_empty() && units.iter().all(|unit| unit.module.pie);
    for setting in UNANIMOUS.iter().filter_map(|&(_, setting)| setting) {
        if !units.iter().all(|unit| unit.module.flags.is_on(setting)) {
            result.flags.remove(setting);
        }
    }
    Ok(())
}

/// Gives a suffix to each local symbol whose name another has, and may better keep.
fn rename_locals(units: &mut [Unit], kept: &[Place], needs: &Needs) -> Result<()> {
    let mut owners: Map<Box<[u8]>, Place> = Map::default();
    let mut displaced = Vec::new();
    let (fixed, free): (Vec<Place>, Vec<Place>) =
        kept.iter().partition(|&&place| !symbol(units, place).is_local() || needs.spelled.contains(&place));
    for &place in &fixed {
        let symbol = symbol(units, place);
        if let Some(other) = owners.insert(symbol.name.clone(), place) {
            let [first, second] = [other, place].map(|place| &units[place.unit].name);
            let name = symbol.display_name();
            return Err(Error::unsupported(format!(
                "{first} and {second} each have their own `{name}`, and assembly names it"
            )));
        }
    }
    displaced.extend(
        free.into_iter().filter(|&place| *owners.entry(symbol(units, place).name.clone()).or_insert(place) != place),
    );
    let mut suffixes = 1u64..;
    for place in displaced {
        let name = &mut symbol_mut(units, place).name;
        let mut candidates =
            suffixes.by_ref().map(|suffix| Box::from([name, format!(".{suffix}").as_bytes()].concat()));
        *name =
            candidates.find(|candidate| !owners.contains_key(candidate)).expect("there are more numbers than names");
    }
    // The later passes would take these for unused.
    for &place in &needs.spelled {
        let symbol = symbol_mut(units, place);
        if symbol.is_local() && !symbol.used {
            symbol.used = true;
            symbol.linker_may_drop = true;
        }
    }
    Ok(())
}

/// The move of one input. The three tables give a new number for each of its symbols.
struct Transfer<'a> {
    to: &'a mut Module,
    nodes: Mover<'a>,
    /// Of the symbol itself, if it is kept.
    numbers: &'a [Option<SymbolId>],
    /// Of what a reference to it leads to.
    referents: &'a [Option<SymbolId>],
    /// Of what an alias of it is part of.
    definitions: &'a [Option<SymbolId>],
    comdats: &'a mut Map<Box<[u8]>, ComdatId>,
    scopes: Map<ScopesId, ScopesId>,
    /// The lines of the inputs are counted as if they stood one after the other.
    first_line: u32,
    last_line: u32,
    strips_debug: bool,
    dropped: Attributes,
}

fn new_number(table: &[Option<SymbolId>], id: SymbolId) -> SymbolId {
    table[id.0 as usize].expect("what a needed symbol names is needed")
}

impl Transfer<'_> {
    fn module(&mut self, mut module: Module) {
        for (symbol, number) in std::mem::take(&mut module.symbols).items.into_iter().zip(self.numbers) {
            if number.is_some() {
                self.symbol(symbol, &module);
            }
        }
        for function in std::mem::take(&mut module.functions) {
            if let Some(symbol) = self.numbers[function.symbol.0 as usize] {
                let mut function = function;
                function.symbol = symbol;
                self.function(&mut function, &module);
                self.to.functions.push(function);
            }
        }
        let referent = |id| new_number(self.referents, id);
        let moved = |entry: Initializer| Initializer {
            function: referent(entry.function),
            key: entry.key.map(referent),
            ..entry
        };
        self.to.constructors.extend(module.constructors.into_iter().map(moved));
        self.to.destructors.extend(module.destructors.into_iter().map(moved));
        // Each module's assembly starts in `.text`, wherever the one before it ended.
        if !self.to.assembly.is_empty() && !module.assembly.is_empty() {
            self.to.assembly += "\n.text\n";
        }
        self.to.assembly += &module.assembly;
    }

    fn refer(&self, id: &mut SymbolId) {
        *id = new_number(self.referents, *id);
    }

    fn node(&mut self, id: &mut Option<MdId>) {
        *id = id.map(|id| self.nodes.node(id));
    }

    fn line(&mut self, line: &mut u32) {
        if *line != 0 {
            *line = line.saturating_add(self.first_line);
            self.last_line = self.last_line.max(*line);
        }
    }

    fn origin(&mut self, origin: &mut Origin) {
        self.line(&mut origin.line);
        origin.debug = if self.strips_debug { MdId::NONE } else { self.nodes.node(origin.debug) };
    }

    fn contents(&self, contents: &mut Contents) {
        for address in &mut contents.addresses {
            address.minus.iter_mut().chain([&mut address.symbol]).for_each(|id| self.refer(id));
        }
    }

    fn symbol(&mut self, mut symbol: Symbol, from: &Module) {
        match &mut symbol.kind {
            SymbolKind::Function { attributes, .. } => *attributes -= self.dropped,
            SymbolKind::Variable { contents, .. } => contents.iter_mut().for_each(|contents| self.contents(contents)),
            SymbolKind::Alias { target: id, .. }
            | SymbolKind::IFunc { resolver: id }
            | SymbolKind::Label { function: id } => {
                *id = new_number(self.definitions, *id);
            }
        }
        if let Some(associated) = &mut symbol.associated {
            associated.node = self.nodes.node(associated.node);
            associated.symbol.iter_mut().for_each(|id| self.refer(id));
        }
        symbol.comdat = symbol.comdat.map(|id| {
            let comdat = &from.comdats[id];
            *self.comdats.entry(comdat.name.clone()).or_insert_with(|| self.to.comdats.push(comdat.clone()))
        });
        if self.strips_debug {
            symbol.debug = None;
        }
        [&mut symbol.excluded, &mut symbol.debug, &mut symbol.debug_type].into_iter().for_each(|id| self.node(id));
        self.line(&mut symbol.line);
        self.to.symbols.push(symbol);
    }

    fn function(&mut self, function: &mut Function, from: &Module) {
        function.attributes -= self.dropped;
        self.origin(&mut function.origin);
        function.personality.iter_mut().chain(function.type_infos.iter_mut().flatten()).for_each(|id| self.refer(id));
        if let Some(data) = function.entry_data.as_mut().map(Arc::make_mut) {
            self.contents(&mut data.prefix);
            self.contents(&mut data.prologue);
            self.node(&mut data.checked_type);
        }
        for block in &mut function.blocks.items {
            block.label.iter_mut().for_each(|id| self.refer(id));
            self.node(&mut block.loop_hints);
        }
        for call in &mut function.calls.items {
            call.attributes -= self.dropped;
            call.details.iter_mut().for_each(|details| self.node(&mut details.debug_type));
        }
        for inst in &mut function.insts.items {
            self.origin(&mut inst.origin);
            inst.promise_range(from.ranges.of(inst).map_or(RangeId::NONE, |range| self.to.ranges.add(range)));
            if let Op::Symbol(id) | Op::TlsAddress(id) | Op::Patched(id) = &mut inst.op {
                self.refer(id);
            } else if let Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) =
                &mut inst.op
            {
                access.tbaa = self.nodes.node(access.tbaa);
                access.scopes = self.scopes(access.scopes, from);
            }
        }
        if self.strips_debug {
            function.records.clear();
        }
        for record in &mut function.records {
            // A record keeps no symbol alive.
            for (_, operand) in &mut record.operands {
                if matches!(*operand, Operand::Symbol(id) if self.referents[id.0 as usize].is_none()) {
                    *operand = Operand::Unknown;
                }
            }
            record.renumber(|id| self.nodes.node(id), |id| new_number(self.referents, id));
        }
        function.reindex();
    }

    fn scopes(&mut self, id: ScopesId, from: &Module) -> ScopesId {
        let Some(&Scopes { member_of, apart_from }) = from.scopes.get(id) else { return id };
        *self.scopes.entry(id).or_insert_with(|| {
            let [member_of, apart_from] = [member_of, apart_from].map(|list| list.map(|list| self.nodes.node(list)));
            self.to.scopes.push(Scopes { member_of, apart_from })
        })
    }
}
