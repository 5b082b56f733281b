//! Which symbols the linked module must hold, and which of them other objects may still name.

use super::resolve::{Resolution, make_internal};
use super::{BySymbol, Place, Unit, places, symbol, symbol_mut, words};
use crate::ir::hash::{Map, Set};
use crate::ir::{Callee, ComdatId, Function, Linkage, Op, SymbolId, SymbolKind};

pub(super) type Exports<'a> = &'a dyn Fn(&[u8]) -> bool;

pub(super) struct Needs {
    pub is_needed: BySymbol<bool>,
    /// The symbols that assembly text or a call of the runtime names, so that their names must stay.
    pub spelled: Set<Place>,
}

struct Search<'a> {
    units: &'a [Unit],
    resolution: &'a Resolution,
    bodies: Map<Place, &'a Function>,
    groups: Map<(usize, ComdatId), Vec<Place>>,
    locals: Map<(usize, &'a [u8]), Place>,
    needs: Needs,
    pending: Vec<Place>,
}

pub(super) fn find(units: &mut [Unit], resolution: &mut Resolution, is_exported: Option<Exports>) -> Needs {
    if let Some(is_exported) = is_exported {
        internalize(units, is_exported);
    }
    let mut search = Search::new(units, resolution);
    for place in places(units).into_iter().filter(|&place| !resolution.is_discarded[place]) {
        let symbol = symbol(units, place);
        // A loader, or the `__start_` symbol that a linker makes, may find a variable by its section.
        let is_placed = matches!(symbol.kind, SymbolKind::Variable { .. }) && symbol.section.is_some();
        if is_exported.is_none() || symbol.used || symbol.is_defined() && (is_placed || !symbol.is_local()) {
            search.need(place);
        }
    }
    for (unit, Unit { module, .. }) in units.iter().enumerate() {
        words(&module.assembly).for_each(|name| search.need_by_name(unit, name));
        for entry in module.constructors.iter().chain(&module.destructors) {
            entry.key.into_iter().chain([entry.function]).for_each(|symbol| search.refer(unit, symbol));
        }
    }
    while let Some(place) = search.pending.pop() {
        search.follow(place);
    }
    search.needs
}

/// A COMDAT stays whole: if other objects see one member, they may bring their own copies of all.
fn internalize(units: &mut [Unit], is_exported: Exports) {
    let mut hidden = Vec::new();
    let mut visible_groups = Set::default();
    for place in places(units) {
        let symbol = symbol(units, place);
        if symbol.is_defined() && !symbol.is_local() && (symbol.used || is_exported(&symbol.name)) {
            visible_groups.extend(symbol.comdat.map(|comdat| (place.unit, comdat)));
            // Nothing in the module may need it, and it must still be there.
            let linkage = match symbol.linkage {
                Linkage::LinkOnce => Linkage::Weak,
                Linkage::LinkOnceOdr => Linkage::WeakOdr,
                other => other,
            };
            symbol_mut(units, place).linkage = linkage;
        } else if symbol.is_defined() {
            hidden.push(place);
        }
    }
    for place in hidden {
        let symbol = symbol_mut(units, place);
        if symbol.comdat.is_none_or(|comdat| !visible_groups.contains(&(place.unit, comdat))) {
            symbol.comdat = None;
            if !symbol.is_local() {
                make_internal(symbol);
            }
        }
    }
}

impl<'a> Search<'a> {
    fn new(units: &'a [Unit], resolution: &'a Resolution) -> Search<'a> {
        let needs = Needs { is_needed: BySymbol::new(units, |_| false), spelled: Set::default() };
        let (bodies, groups, locals) = Default::default();
        let mut search = Search { units, resolution, bodies, groups, locals, needs, pending: Vec::new() };
        for (unit, Unit { module, .. }) in units.iter().enumerate() {
            search.bodies.extend(module.functions.iter().map(|body| (Place { unit, symbol: body.symbol }, body)));
            for (id, symbol) in module.symbols.iter() {
                let place = Place { unit, symbol: id };
                if let Some(comdat) = symbol.comdat {
                    search.groups.entry((unit, comdat)).or_default().push(place);
                }
                if symbol.is_local() {
                    search.locals.insert((unit, &symbol.name), place);
                }
            }
        }
        search
    }

    fn need(&mut self, place: Place) {
        if !std::mem::replace(&mut self.needs.is_needed[place], true) {
            self.pending.push(place);
        }
    }

    fn refer(&mut self, unit: usize, symbol: SymbolId) {
        self.need(self.resolution.winners[Place { unit, symbol }]);
    }

    fn need_by_name(&mut self, unit: usize, name: &'a [u8]) {
        if let Some(&place) = self.locals.get(&(unit, name)).or_else(|| self.resolution.by_name.get(name)) {
            let winner = self.resolution.winners[place];
            self.needs.spelled.insert(winner);
            self.need(winner);
        }
    }

    fn follow(&mut self, place: Place) {
        let unit = place.unit;
        let symbol = symbol(self.units, place);
        let group = symbol.comdat.and_then(|comdat| self.groups.remove(&(unit, comdat)));
        group.into_iter().flatten().for_each(|member| self.need(member));
        symbol
            .associated
            .and_then(|associated| associated.symbol)
            .into_iter()
            .for_each(|other| self.refer(unit, other));
        match symbol.kind {
            SymbolKind::Variable { ref contents, .. } => {
                contents.iter().flat_map(|contents| contents.symbols()).for_each(|other| self.refer(unit, other));
            }
            SymbolKind::Alias { target: symbol, .. }
            | SymbolKind::IFunc { resolver: symbol }
            | SymbolKind::Label { function: symbol } => {
                self.need(own_definition(self.units, self.resolution, Place { unit, symbol }));
            }
            SymbolKind::Function { .. } => {
                if let Some(&body) = self.bodies.get(&place) {
                    self.follow_body(unit, body);
                }
            }
        }
    }

    fn follow_body(&mut self, unit: usize, body: &'a Function) {
        for inst in &body.insts.items {
            if let Op::Symbol(symbol) | Op::TlsAddress(symbol) | Op::Patched(symbol) = inst.op {
                self.refer(unit, symbol);
            }
        }
        let labels = body.blocks.items.iter().filter_map(|block| block.label);
        let in_tables = body.personality.into_iter().chain(body.type_infos.iter().flatten().copied());
        labels.chain(in_tables).chain(body.entry_symbols()).for_each(|symbol| self.refer(unit, symbol));
        body.names.items.iter().for_each(|name| self.need_by_name(unit, name.as_bytes()));
        for call in &body.calls.items {
            if let Callee::Asm(asm) = &call.callee {
                // A statement starts with a mnemonic, such as `lock`, which may well be a variable's name too.
                for statement in asm.template.split(['\n', ';']) {
                    words(statement).skip(1).for_each(|name| self.need_by_name(unit, name));
                }
            }
        }
    }
}

/// What an alias or a label is part of: its own module's definition, even if another has won the name.
pub(super) fn own_definition(units: &[Unit], resolution: &Resolution, place: Place) -> Place {
    if symbol(units, place).has_contents() { place } else { resolution.winners[place] }
}
