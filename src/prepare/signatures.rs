//! Trims the signatures of local functions that are only ever called by name: parameters that are unused or get the
//! same constant at every call go, and so do results that no call uses.

use std::sync::Arc;

use super::references::References;
use super::remove_dead_code;
use crate::Options;
use crate::ir::{
    Arena, Attributes, Function, MemoryEffects, Module, Op, Param, Passing, Setting, Signature, Symbol, SymbolId,
    SymbolKind, Tail, Type, Value,
};

/// A call: the place of the caller among the module's functions, and the instruction.
type Site = (usize, Value);

/// `library` has the functions that the legalizer may come to call.
pub(crate) fn trim_signatures(module: &mut Module, options: &Options, library: &[&str]) {
    if !module.functions.heads().iter().any(|function| may_gain(&module.symbols[function.symbol])) {
        return;
    }
    module.functions.unpack();
    let references = References::new(module, options);
    let mut places = Arena::filled(module.symbols.len(), None);
    for (place, function) in module.functions.iter().enumerate() {
        places[function.symbol] = Some(place);
    }
    let order: Vec<usize> = references.post_order().into_iter().filter_map(|symbol| places[symbol]).collect();
    let mut trimmer = Trimmer {
        sites: find_sites(module, &references, &places, library),
        has_dead_code: vec![false; module.functions.len()],
        unused_results: Arena::filled(module.symbols.len(), 0),
        module,
    };
    // Constants flow down from the callers, and so does the news that a result is not wanted.
    for &place in order.iter().rev() {
        trimmer.bind_constants(place);
        trimmer.drop_results(place);
        trimmer.count_unused_results(place);
    }
    // What a caller only passed on is unused once the callee's parameter has gone.
    for &place in &order {
        trimmer.drop_unused_params(place);
    }
    order.into_iter().for_each(|place| trimmer.sweep(place));
}

/// An optimizer that has seen all the calls of a function has trimmed it.
fn may_gain(symbol: &Symbol) -> bool {
    symbol.is_local() && !symbol.was_optimized
}

/// The calls of each function whose signature is ours to change.
fn find_sites(
    module: &Module,
    references: &References,
    places: &Arena<SymbolId, Option<usize>>,
    library: &[&str],
) -> Arena<SymbolId, Option<Vec<Site>>> {
    let mut sites = Arena::filled(module.symbols.len(), None);
    for function in &module.functions {
        let symbol = &module.symbols[function.symbol];
        // These name a parameter by its number.
        let numbers_params = function.settings.text(Setting::StackLimit).is_some()
            || symbol.settings.text(Setting::AllocatedSize).is_some();
        let is_fixed = function
            .attributes
            .intersects(Attributes::NAKED | Attributes::OPT_NONE | Attributes::GC | Attributes::RETURNS_TWICE)
            || function.signature.fixed_params.is_some()
            || function.entry_data.is_some()
            || function.calls.items.iter().any(|call| call.tail == Tail::Must)
            || function.calls_returns_twice();
        // Later passes add calls of these by name, with the usual arguments.
        let is_runtime = matches!(&*symbol.name, b"memcpy" | b"memmove" | b"memset" | b"memcmp" | b"bcmp")
            || symbol.name.starts_with(b"__atomic_")
            || library.iter().any(|name| name.as_bytes() == &*symbol.name);
        if may_gain(symbol)
            && !is_runtime
            && references.calls_that_keep(function.symbol, module).is_some()
            && !is_fixed
            && !numbers_params
        {
            sites[function.symbol] = Some(Vec::new());
        }
    }
    for (place, caller) in module.functions.iter().enumerate() {
        for value in caller.instructions() {
            let Some((callee, call)) = caller.callee(value).zip(caller[value].op.call()) else { continue };
            let (Some(known), Some(callee_place)) = (&mut sites[callee], places[callee]) else { continue };
            known.push((place, value));
            let call = &caller.calls[call];
            let is_plain = call.is_ordinary()
                && call.tail != Tail::Must
                && !caller.attributes.intersects(Attributes::NAKED | Attributes::GC);
            if !is_plain || !agree(&call.signature, &module.functions[callee_place].signature) {
                sites[callee] = None;
            }
        }
    }
    sites
}

fn agree(call: &Signature, callee: &Signature) -> bool {
    let same = |a: &[Param], b: &[Param]| a.iter().map(|a| (a.ty, a.passing)).eq(b.iter().map(|b| (b.ty, b.passing)));
    same(&call.params, &callee.params) && same(&call.results, &callee.results) && call.fixed_params.is_none()
}

struct Trimmer<'a> {
    module: &'a mut Module,
    sites: Arena<SymbolId, Option<Vec<Site>>>,
    has_dead_code: Vec<bool>,
    /// How many calls of each function have been seen to use none of its results.
    unused_results: Arena<SymbolId, usize>,
}

impl Trimmer<'_> {
    fn sweep(&mut self, place: usize) {
        if std::mem::take(&mut self.has_dead_code[place]) {
            remove_dead_code(&mut self.module.functions[place]);
        }
    }

    fn bind_constants(&mut self, place: usize) {
        let functions = &mut self.module.functions;
        let Some(sites) = &self.sites[functions[place].symbol] else { return };
        let mut bound = Vec::new();
        for index in 0..functions[place].signature.params.len() {
            let Some((op, ty)) = sole_constant(functions, sites, place, index) else { continue };
            let function = &mut functions[place];
            let constant = function.leaf(op, ty);
            function.replace(function.blocks[Function::ENTRY].params[index], constant);
            bound.push(index);
        }
        if bound.iter().any(|&index| functions[place].signature.params[index].ty.is_pointer()) {
            self.widen_effects(place);
        }
        if !bound.is_empty() {
            self.remove_params(place, &bound);
            let function = &mut self.module.functions[place];
            function.resolve_copies();
            function.is_improved = false;
        }
    }

    /// What a function did through a pointer that it is no longer given, it now does to other memory.
    fn widen_effects(&mut self, place: usize) {
        fn widen(attributes: &mut Attributes) {
            let effects = attributes.memory_effects();
            attributes.remove(Attributes::MEMORY);
            attributes.insert(Attributes::from(MemoryEffects { other: effects.other | effects.arguments, ..effects }));
        }
        let symbol = self.module.functions[place].symbol;
        widen(&mut self.module.functions[place].attributes);
        if let SymbolKind::Function { attributes, .. } = &mut self.module.symbols[symbol].kind {
            widen(attributes);
        }
        for &(caller, site) in self.sites[symbol].iter().flatten() {
            let caller = &mut self.module.functions[caller];
            let call = caller[site].op.call().expect("a site stays a call");
            widen(&mut caller.calls[call].attributes);
        }
    }

    fn drop_results(&mut self, place: usize) {
        let function = &mut self.module.functions[place];
        let Some(sites) = &self.sites[function.symbol] else { return };
        if function.signature.results.is_empty() || self.unused_results[function.symbol] < sites.len() {
            return;
        }
        for block in function.blocks.keys() {
            let last = function.terminator(block);
            if function[last].op == Op::Return {
                function[last].args.clear();
            }
        }
        self.has_dead_code[place] = true;
        self.change_signatures(place, |signature| signature.results.clear());
    }

    fn count_unused_results(&mut self, place: usize) {
        self.sweep(place);
        let function = &self.module.functions[place];
        for data in &function.blocks.items {
            for (index, &value) in data.insts.iter().enumerate() {
                let Some(callee) = function.callee(value) else { continue };
                let next = data.insts.get(index + 1).unwrap_or_else(|| &function.blocks[data.edges[0].to].insts[0]);
                self.unused_results[callee] += usize::from(!matches!(function[*next].op, Op::Result(_)));
            }
        }
    }

    fn drop_unused_params(&mut self, place: usize) {
        self.sweep(place);
        let function = &self.module.functions[place];
        if self.sites[function.symbol].is_none() || function.signature.params.is_empty() {
            return;
        }
        let uses = function.use_counts();
        let params = function.blocks[Function::ENTRY].params.iter().zip(&function.signature.params).enumerate();
        let unused = params.filter(|(_, (value, param))| uses[**value] == 0 && param.passing == Passing::Value);
        let unused: Vec<usize> = unused.map(|(index, _)| index).collect();
        if !unused.is_empty() {
            self.remove_params(place, &unused);
        }
    }

    /// Removes the parameters with these rising numbers, and their arguments.
    fn remove_params(&mut self, place: usize, indices: &[usize]) {
        fn keeps<T>(indices: &[usize]) -> impl FnMut(&mut T) -> bool {
            let mut numbers = 0..;
            move |_| numbers.next().is_some_and(|index| indices.binary_search(&index).is_err())
        }
        let function = &mut self.module.functions[place];
        function.blocks[Function::ENTRY].params.retain_mut(keeps(indices));
        for &(caller, site) in self.sites[function.symbol].iter().flatten() {
            self.module.functions[caller][site].args.retain(keeps(indices));
            self.has_dead_code[caller] = true;
        }
        self.change_signatures(place, |signature| signature.params.retain_mut(keeps(indices)));
    }

    /// Makes one change to the signature of a function, of its symbol and of each call of it.
    fn change_signatures(&mut self, place: usize, change: impl Fn(&mut Signature)) {
        let function = &mut self.module.functions[place];
        change(Arc::make_mut(&mut function.signature));
        if let SymbolKind::Function { signature, .. } = &mut self.module.symbols[function.symbol].kind {
            *signature = function.signature.clone();
        }
        for &(caller, site) in self.sites[function.symbol].iter().flatten() {
            let caller = &mut self.module.functions[caller];
            let call = caller[site].op.call().expect("a site stays a call");
            change(Arc::make_mut(&mut caller.calls[call].signature));
        }
    }
}

/// The number or address that every call gives a parameter, if there is one.
fn sole_constant(functions: &[Function], sites: &[Site], place: usize, index: usize) -> Option<(Op, Type)> {
    if functions[place].signature.params[index].passing != Passing::Value {
        return None;
    }
    let own = (place, functions[place].blocks[Function::ENTRY].params[index]);
    // A recursive call that passes the parameter on changes nothing.
    let args =
        sites.iter().map(|&(caller, site)| (caller, functions[caller][site].args[index])).filter(|&arg| arg != own);
    let mut args = args.map(|(caller, arg)| (functions[caller][arg].op, functions[caller][arg].ty));
    let first = args.next().filter(|(op, _)| matches!(op, Op::Const(_) | Op::Symbol(_)))?;
    args.all(|arg| arg == first).then_some(first)
}
