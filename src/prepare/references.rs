//! Which symbols name which, and the removal of those that nothing needs.

use crate::Options;
use crate::ir::hash::Set;
use crate::ir::{Arena, Linkage, Mentions, Module, Symbol, SymbolId, SymbolKind};

fn mentions_in_data(symbol: &Symbol) -> Mentions {
    let taken = match &symbol.kind {
        SymbolKind::Variable { contents: Some(contents), .. } => contents.symbols().collect(),
        &SymbolKind::Alias { target, .. }
        | &SymbolKind::IFunc { resolver: target }
        | &SymbolKind::Label { function: target } => vec![target],
        _ => Vec::new(),
    };
    Mentions { called: Vec::new(), taken }
}

/// How a symbol is named by the definitions that are needed.
#[derive(Clone, Copy, Default)]
struct Uses {
    calls: u32,
    others: u32,
    /// Whether it stays even if the module does not name it.
    is_root: bool,
}

pub(super) struct References {
    mentions: Arena<SymbolId, Mentions>,
    uses: Arena<SymbolId, Uses>,
}

/// Whether a definition may go once nothing in the module names it.
fn is_disposable(symbol: &Symbol) -> bool {
    let is_own = symbol.is_local() || symbol.linkage == Linkage::AvailableExternally;
    is_plain(symbol) && is_own && symbol.comdat.is_none()
}

fn is_plain(symbol: &Symbol) -> bool {
    match &symbol.kind {
        SymbolKind::Function { .. } => !symbol.used,
        // A table would keep all the functions in it.
        SymbolKind::Variable { constant: true, contents: Some(contents), .. } if !contents.addresses.is_empty() => {
            !symbol.used && symbol.section.is_none()
        }
        // A loader may find a variable by its section or its debug information.
        SymbolKind::Variable { .. } => !symbol.used && symbol.section.is_none() && symbol.debug.is_none(),
        _ => false,
    }
}

/// The symbols that module-level assembly or a list of initializers names.
fn named_by_module(module: &Module) -> impl Iterator<Item = SymbolId> {
    let words = module.assembly.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
    let words: Set<&[u8]> = words.filter(|word| !word.is_empty()).map(str::as_bytes).collect();
    let in_assembly =
        module.symbols.keys().filter(move |&symbol| !words.is_empty() && words.contains(&*module.symbols[symbol].name));
    let initializers = module.constructors.iter().chain(&module.destructors);
    in_assembly.chain(initializers.flat_map(|entry| entry.key.into_iter().chain([entry.function])))
}

/// The symbols that anything but a function names.
pub(super) fn named_outside_code(module: &Module) -> impl Iterator<Item = SymbolId> {
    module.symbols.items.iter().flat_map(|symbol| mentions_in_data(symbol).taken).chain(named_by_module(module))
}

impl References {
    pub fn new(module: &Module, options: &Options) -> References {
        let mut mentions: Arena<SymbolId, Mentions> = module.symbols.items.iter().map(mentions_in_data).collect();
        let mut is_called = Arena::filled(module.symbols.len(), false);
        for function in module.functions.heads() {
            mentions[function.symbol] = Mentions::of(function);
            mentions[function.symbol].called.iter().for_each(|&callee| is_called[callee] = true);
        }
        let mut members = Arena::filled(module.comdats.len(), 0u32);
        module.symbols.items.iter().filter_map(|symbol| symbol.comdat).for_each(|comdat| members[comdat] += 1);
        // Each object that needs such a function has its own copy. One that was not even called is here for a reason.
        let is_spare_copy = |id: SymbolId, symbol: &Symbol| {
            symbol.linkage == Linkage::LinkOnceOdr
                && is_called[id]
                && is_plain(symbol)
                && symbol.comdat.is_none_or(|comdat| members[comdat] == 1)
                && !options.jit
        };
        let start = |(id, symbol): (SymbolId, &Symbol)| {
            let may_go = is_disposable(symbol) || is_spare_copy(id, symbol);
            Uses { is_root: !may_go, ..Uses::default() }
        };
        let mut references = References { mentions, uses: module.symbols.iter().map(start).collect() };
        named_by_module(module).for_each(|symbol| references.uses[symbol].is_root = true);
        // What only dead code names does not count.
        let needed = references.needed();
        for symbol in module.symbols.keys() {
            let mentions = std::mem::take(&mut references.mentions[symbol]);
            if needed[symbol] {
                references.update(symbol, mentions);
            }
        }
        references
    }

    /// Notes what a definition names now. Gives the symbols that nothing needs any more.
    pub fn update(&mut self, symbol: SymbolId, mentions: Mentions) -> Vec<SymbolId> {
        mentions.called.iter().for_each(|&callee| self.uses[callee].calls += 1);
        mentions.taken.iter().for_each(|&named| self.uses[named].others += 1);
        let mut unused = Vec::new();
        let mut dropped = vec![std::mem::replace(&mut self.mentions[symbol], mentions)];
        while let Some(old) = dropped.pop() {
            for (index, named) in old.all().enumerate() {
                let uses = &mut self.uses[named];
                *if index < old.called.len() { &mut uses.calls } else { &mut uses.others } -= 1;
                if !self.is_needed(named) {
                    unused.push(named);
                    dropped.push(std::mem::take(&mut self.mentions[named]));
                }
            }
        }
        unused
    }

    pub fn is_needed(&self, symbol: SymbolId) -> bool {
        self.uses[symbol].is_root || self.is_named(symbol)
    }

    pub fn is_named(&self, symbol: SymbolId) -> bool {
        self.uses[symbol].calls + self.uses[symbol].others > 0
    }

    pub fn calls(&self, symbol: SymbolId) -> u32 {
        self.uses[symbol].calls
    }

    pub fn callees(&self, symbol: SymbolId) -> &[SymbolId] {
        &self.mentions[symbol].called
    }

    /// The number of calls of a function, if they are all that makes the module emit it.
    pub fn calls_that_keep(&self, symbol: SymbolId, module: &Module) -> Option<u32> {
        let uses = self.uses[symbol];
        (!uses.is_root && uses.others == 0 && module.symbols[symbol].is_defined()).then_some(uses.calls)
    }

    pub fn names_itself(&self, symbol: SymbolId) -> bool {
        self.mentions[symbol].all().any(|named| named == symbol)
    }

    /// Whether a definition names a function that has a body here, or a variable that may lead to one.
    pub fn names_function(&self, symbol: SymbolId, module: &Module) -> bool {
        let leads_to_body = |named: SymbolId| match module.symbols[named].kind {
            SymbolKind::Function { defined, .. } => defined && module.symbols[named].is_exact(),
            _ => !self.mentions[named].taken.is_empty(),
        };
        self.mentions[symbol].all().any(leads_to_body)
    }

    /// The symbols that are needed, each after those that it names unless they form a cycle.
    pub fn post_order(&self) -> Vec<SymbolId> {
        let mut seen = Arena::filled(self.uses.len(), false);
        let mut order = Vec::new();
        let mut path = Vec::new();
        let mut is_new = |&symbol: &SymbolId| !std::mem::replace(&mut seen[symbol], true);
        for root in self.uses.keys().filter(|&symbol| self.uses[symbol].is_root) {
            path.extend(is_new(&root).then(|| (root, self.mentions[root].all())));
            while let Some((symbol, named)) = path.last_mut() {
                match named.find(&mut is_new) {
                    Some(next) => path.push((next, self.mentions[next].all())),
                    None => {
                        order.push(*symbol);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    fn needed(&self) -> Arena<SymbolId, bool> {
        let mut needed = Arena::filled(self.uses.len(), false);
        self.post_order().into_iter().for_each(|symbol| needed[symbol] = true);
        needed
    }

    /// The functions that are needed, in groups. Each is in a later group than those that it leads to, save where it
    /// closes a cycle.
    pub fn waves(&self, module: &Module) -> Vec<Vec<SymbolId>> {
        let mut waves: Vec<Vec<SymbolId>> = Vec::new();
        // The number of waves that must be over before each symbol is done with.
        let mut heights = Arena::filled(self.uses.len(), 0);
        for symbol in self.post_order() {
            let height = self.mentions[symbol].all().map(|named| heights[named]).max().unwrap_or(0);
            heights[symbol] = height;
            if let SymbolKind::Function { defined: true, .. } = module.symbols[symbol].kind {
                waves.resize_with(waves.len().max(height + 1), Vec::new);
                waves[height].push(symbol);
                heights[symbol] += 1;
            }
        }
        waves
    }

    /// Turns each definition that nothing needs into a declaration that nothing names.
    pub fn remove_unused(&self, module: &mut Module) {
        let needed = self.needed();
        module.functions.heads_mut().retain(|function| needed[function.symbol]);
        for (symbol, _) in module.symbols.items.iter_mut().zip(needed.items).filter(|(_, needed)| !needed) {
            symbol.linkage = Linkage::External;
            symbol.section = None;
            symbol.comdat = None;
            symbol.debug = None;
            match &mut symbol.kind {
                SymbolKind::Function { defined, .. } => *defined = false,
                SymbolKind::Variable { contents, .. } => *contents = None,
                _ => {}
            }
        }
    }
}
