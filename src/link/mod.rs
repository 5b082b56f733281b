//! Several modules into one, by LLVM's rules of linkage.
//!
//! Nothing is copied until all inputs are known. Then `resolve` chooses a definition for each name, `needs` finds what
//! the result must hold, and `merge` moves just that into a new module. So each symbol is renumbered once, however many
//! inputs there are.

mod merge;
mod metadata;
mod needs;
mod resolve;

use crate::ir::hash::{Map, Set};
use crate::ir::{Linkage, Module, Symbol, SymbolId};
use crate::{Error, Result};

/// A symbol of one of the inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    unit: usize,
    symbol: SymbolId,
}

struct Unit {
    name: String,
    module: Module,
    /// Its number among all inputs, linked or not.
    number: usize,
    is_on_demand: bool,
}

/// Links modules into one.
///
/// A strong definition replaces a weak one, the first of several COMDATs stays, and local symbols of one name stay apart.
///
/// ```
/// # #[cfg(feature = "reader")] {
/// use chainsel::{Linker, Module};
///
/// let mut linker = Linker::new();
/// linker.add("main", Module::parse("declare i32 @f()\ndefine i32 @main() {\n%r = call i32 @f()\nret i32 %r\n}")?);
/// linker.add("library", Module::parse("define i32 @f() {\nret i32 0\n}\n@spare = global i32 1")?);
/// let text = linker.finish_exporting(|name| name == b"main")?.to_string();
/// assert!(text.contains("define internal i32 @f()") && !text.contains("@spare"));
/// # }
/// # Ok::<(), chainsel::Error>(())
/// ```
#[derive(Default)]
pub struct Linker {
    units: Vec<Unit>,
    required: Vec<Box<[u8]>>,
    strips_debug: bool,
    ignores_noinline: bool,
}

impl Linker {
    /// One with no inputs yet.
    pub fn new() -> Linker {
        Linker::default()
    }

    /// Adds an input. The name is for messages, and [`Error::input`] counts inputs in the order of their adding.
    pub fn add(&mut self, name: impl Into<String>, mut module: Module) {
        module.functions.unpack();
        self.units.push(Unit { name: name.into(), module, number: self.units.len(), is_on_demand: false });
    }

    /// Adds an input as a member of an archive: it is linked only if it defines something that is otherwise missing.
    pub fn add_on_demand(&mut self, name: impl Into<String>, mut module: Module) {
        module.functions.unpack();
        self.units.push(Unit { name: name.into(), module, number: self.units.len(), is_on_demand: true });
    }

    /// Counts a symbol as missing until an input defines it, as if some other object referred to it.
    pub fn require(&mut self, name: impl AsRef<[u8]>) {
        self.required.push(name.as_ref().into());
    }

    /// Leaves the inputs' debug information out.
    pub fn strip_debug(&mut self) {
        self.strips_debug = true;
    }

    /// Takes the `noinline` attribute from every function.
    pub fn ignore_noinline(&mut self) {
        self.ignores_noinline = true;
    }

    /// The linked module, in which each symbol is as visible as it was.
    pub fn finish(self) -> Result<Module> {
        self.link(None)
    }

    /// The linked module, in which only the chosen definitions stay visible to other objects, and those that are marked
    /// as used. The others become internal, and are left out unless something needs them.
    pub fn finish_exporting(self, is_exported: impl Fn(&[u8]) -> bool) -> Result<Module> {
        self.link(Some(&is_exported))
    }

    fn link(mut self, is_exported: Option<needs::Exports>) -> Result<Module> {
        let chosen = self.choose_units();
        self.units.retain(|unit| chosen[unit.number]);
        self.check_targets()?;
        let mut resolution = resolve::resolve(&mut self.units)?;
        let needed = needs::find(&mut self.units, &mut resolution, is_exported);
        merge::merge(self, &resolution, &needed)
    }

    /// Takes inputs on demand until nothing that they could give is missing. Unlike a system linker's, the search does
    /// not depend on where an archive stands.
    fn choose_units(&self) -> Vec<bool> {
        let mut offers: Map<&[u8], usize> = Map::default();
        for unit in self.units.iter().filter(|unit| unit.is_on_demand) {
            unit.definitions().for_each(|name| _ = offers.entry(name).or_insert(unit.number));
        }
        let mut chosen: Vec<bool> = self.units.iter().map(|unit| !unit.is_on_demand).collect();
        if offers.is_empty() {
            return chosen;
        }
        let certain = || self.units.iter().filter(|unit| !unit.is_on_demand);
        let mut defined: Set<&[u8]> = certain().flat_map(Unit::definitions).collect();
        let mut missing: std::collections::VecDeque<&[u8]> =
            self.required.iter().map(|name| &**name).chain(certain().flat_map(Unit::references)).collect();
        while let Some(name) = missing.pop_front() {
            if let Some(&number) = offers.get(name)
                && !defined.contains(name)
            {
                chosen[number] = true;
                defined.extend(self.units[number].definitions());
                missing.extend(self.units[number].references());
            }
        }
        chosen
    }

    fn check_targets(&self) -> Result<()> {
        fn architecture(triple: &str) -> Option<target_lexicon::Architecture> {
            triple.split('-').next()?.parse().ok()
        }
        let mut triples = self.units.iter().filter_map(|unit| Some((&unit.name, unit.module.triple.as_ref()?)));
        if let Some((first, own)) = triples.next()
            && let Some((second, other)) = triples.find(|(_, other)| architecture(other) != architecture(own))
        {
            return Err(Error::invalid(format!("{first} is for `{own}`, but {second} is for `{other}`")));
        }
        let with_order = |order| self.units.iter().find(|unit| unit.module.big_endian == Some(order));
        match with_order(true).zip(with_order(false)) {
            Some((big, little)) => {
                Err(Error::invalid(format!("{} is big-endian, but {} is not", big.name, little.name)))
            }
            None => Ok(()),
        }
    }
}

impl Unit {
    fn global_symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.module.symbols.items.iter().filter(|symbol| !symbol.is_local())
    }

    /// The names that it gives to other objects, in the IR or in assembly.
    fn definitions(&self) -> impl Iterator<Item = &[u8]> {
        let in_assembly = self.module.assembly.split(['\n', ';']).flat_map(|statement| {
            let mut words = words(statement);
            let is_export = matches!(words.next(), Some(b".globl" | b".global" | b".weak"));
            words.take_while(move |_| is_export)
        });
        self.global_symbols().filter(|symbol| symbol.is_defined()).map(|symbol| &*symbol.name).chain(in_assembly)
    }

    /// The names that it cannot do without.
    fn references(&self) -> impl Iterator<Item = &[u8]> {
        let missing =
            self.global_symbols().filter(|symbol| !symbol.is_defined() && symbol.linkage != Linkage::ExternWeak);
        missing.map(|symbol| &*symbol.name)
    }
}

/// What may be the names of symbols in assembly text.
fn words(assembly: &str) -> impl Iterator<Item = &[u8]> {
    let words = assembly.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
    words.map(|word| word.trim_start_matches('$').as_bytes()).filter(|word| !word.is_empty())
}

fn symbol(units: &[Unit], place: Place) -> &Symbol {
    &units[place.unit].module.symbols[place.symbol]
}

fn symbol_mut(units: &mut [Unit], place: Place) -> &mut Symbol {
    &mut units[place.unit].module.symbols[place.symbol]
}

/// All symbols, in the order of the inputs.
fn places(units: &[Unit]) -> Vec<Place> {
    let of_unit = |(unit, data): (usize, &Unit)| data.module.symbols.keys().map(move |symbol| Place { unit, symbol });
    units.iter().enumerate().flat_map(of_unit).collect()
}

/// Something for each symbol of each input.
struct BySymbol<T>(Vec<Vec<T>>);

impl<T> BySymbol<T> {
    fn new(units: &[Unit], mut item: impl FnMut(Place) -> T) -> BySymbol<T> {
        let of_unit = |(unit, data): (usize, &Unit)| {
            data.module.symbols.keys().map(|symbol| item(Place { unit, symbol })).collect()
        };
        BySymbol(units.iter().enumerate().map(of_unit).collect())
    }
}

impl<T> std::ops::Index<Place> for BySymbol<T> {
    type Output = T;

    fn index(&self, place: Place) -> &T {
        &self.0[place.unit][place.symbol.0 as usize]
    }
}

impl<T> std::ops::IndexMut<Place> for BySymbol<T> {
    fn index_mut(&mut self, place: Place) -> &mut T {
        &mut self.0[place.unit][place.symbol.0 as usize]
    }
}
