//! Which symbols name which, and the removal of those that nothing needs.

use crate::ir::{Arena, Function, Linkage, Module, Op, Symbol, SymbolId, SymbolKind, Value};

/// For each symbol, those that its definition names: once for each call, and once more if it names them at all.
pub(super) struct References(pub Arena<SymbolId, Vec<SymbolId>>);

/// What the given values of a function name.
fn named_by(function: &Function, values: impl Iterator<Item = Value>) -> Vec<SymbolId> {
    let symbol = |value: Value| match function[value].op {
        Op::Symbol(symbol) | Op::TlsAddress(symbol) | Op::Patched(symbol) => Some(symbol),
        _ => None,
    };
    let named = values.filter_map(|value| match function[value].op {
        Op::Call(_) | Op::Invoke(_) => symbol(*function[value].args.last()?),
        _ => symbol(value),
    });
    let in_tables = function.personality.iter().chain(function.type_infos.iter().flatten()).copied();
    in_tables.chain(function.entry_symbols()).chain(named).collect()
}

/// Whether a definition may go once nothing in the module names it.
pub(super) fn is_disposable(symbol: &Symbol) -> bool {
    let is_plain = match symbol.kind {
        SymbolKind::Function { .. } => true,
        // A loader may find a variable by its section or its debug information.
        SymbolKind::Variable { .. } => symbol.section.is_none() && symbol.debug.is_none(),
        _ => false,
    };
    let is_own = symbol.is_local() || symbol.linkage == Linkage::AvailableExternally;
    is_plain && is_own && !symbol.used && symbol.comdat.is_none()
}

impl References {
    pub fn new(module: &Module) -> References {
        let named = |symbol: &Symbol| match &symbol.kind {
            SymbolKind::Variable { contents: Some(contents), .. } => contents.symbols().collect(),
            &SymbolKind::Alias { target, .. }
            | &SymbolKind::IFunc { resolver: target }
            | &SymbolKind::Label { function: target } => vec![target],
            _ => Vec::new(),
        };
        let mut references = References(module.symbols.items.iter().map(named).collect());
        for function in &module.functions {
            references.0[function.symbol] = named_by(function, function.insts.keys());
        }
        references
    }

    /// Looks again at a function that may no longer use some of its values.
    pub fn update(&mut self, function: &Function) {
        let mut uses = function.use_counts();
        function.instructions().for_each(|value| uses[value] += 1);
        self.0[function.symbol] = named_by(function, function.insts.keys().filter(|&value| uses[value] > 0));
    }

    /// How often each symbol is named.
    pub fn mentions(&self) -> Arena<SymbolId, u32> {
        let mut mentions = Arena::filled(self.0.len(), 0);
        self.0.items.iter().flatten().for_each(|&symbol| mentions[symbol] += 1);
        mentions
    }

    /// The symbols that `roots` lead to, each after those that it names unless they form a cycle.
    pub fn post_order(&self, roots: impl Iterator<Item = SymbolId>) -> Vec<SymbolId> {
        let mut seen = Arena::filled(self.0.len(), false);
        let mut order = Vec::new();
        let mut path = Vec::new();
        let mut is_new = |&symbol: &SymbolId| !std::mem::replace(&mut seen[symbol], true);
        for root in roots {
            path.extend(is_new(&root).then(|| (root, self.0[root].iter().copied())));
            while let Some((symbol, named)) = path.last_mut() {
                match named.find(&mut is_new) {
                    Some(next) => path.push((next, self.0[next].iter().copied())),
                    None => {
                        order.push(*symbol);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// Turns each local definition that nothing needs into a declaration that nothing names.
    pub fn remove_unused(&self, module: &mut Module) {
        let assembly = module.assembly.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
        let in_assembly: crate::ir::hash::Set<&[u8]> = assembly.map(str::as_bytes).collect();
        let is_root = |symbol: &Symbol| !is_disposable(symbol) || in_assembly.contains(&*symbol.name);
        let kept = module.symbols.iter().filter(|(_, symbol)| is_root(symbol)).map(|(id, _)| id);
        let initializers = module.constructors.iter().chain(&module.destructors);
        let roots = kept.chain(initializers.flat_map(|entry| entry.key.into_iter().chain([entry.function])));
        let mut needed = Arena::filled(self.0.len(), false);
        self.post_order(roots).into_iter().for_each(|symbol| needed[symbol] = true);
        module.functions.retain(|function| needed[function.symbol]);
        for (symbol, _) in module.symbols.items.iter_mut().zip(needed.items).filter(|(_, needed)| !needed) {
            symbol.linkage = Linkage::External;
            symbol.section = None;
            symbol.debug = None;
            match &mut symbol.kind {
                SymbolKind::Function { defined, .. } => *defined = false,
                SymbolKind::Variable { contents, .. } => *contents = None,
                _ => {}
            }
        }
    }
}
