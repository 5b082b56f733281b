//! Where variables go.
//!
//! A loader makes each section of data one map, so the distance between two of its variables is fixed. It is worked out
//! here before any code is made, which lets one address serve them all, and checked against the object afterwards.

use crate::ir::hash::Map;
use crate::ir::{Arena, Linkage, Module, Symbol, SymbolId, SymbolKind};
use crate::output::{Class, Image};
use crate::{Error, Options, Result};

/// The name of an arena's section, before the number of its address space.
pub(super) const ARENA_PREFIX: &str = ".addr_space.";

/// Takes away what only a system linker knows of: common symbols and groups of sections. A section that a pragma
/// chose becomes the symbol's own, since a loader makes its maps by those names.
pub(super) fn simplify_symbols(module: &mut Module, big_endian: bool) {
    module.big_endian = Some(big_endian);
    for symbol in &mut module.symbols.items {
        symbol.comdat = None;
        if symbol.linkage == Linkage::Common {
            symbol.linkage = Linkage::External;
        }
        let usual = if matches!(symbol.kind, SymbolKind::Function { .. }) { Class::Text } else { class(symbol) };
        if symbol.section.is_none() {
            symbol.section = usual.chosen_by_pragma(symbol).map(Into::into);
        }
    }
}

pub(super) fn class(symbol: &Symbol) -> Class {
    let SymbolKind::Variable { constant, contents: Some(contents), .. } = &symbol.kind else { return Class::Data };
    let has_no_name = symbol.linkage == Linkage::Private && symbol.unnamed_addr && symbol.section.is_none();
    let is_zero = || contents.addresses.is_empty() && contents.bytes.iter().all(|&byte| byte == 0);
    match constant {
        true if has_no_name && contents.c_string && symbol.align_log2 == Some(0) => Class::Strings { align_log2: 0 },
        true => Class::ReadOnly,
        false if symbol.section.is_none() && is_zero() => Class::Zeros,
        false => Class::Data,
    }
}

/// The section of a variable that is plain memory, as against a map's definition or a value from the loader.
pub(super) fn plain_section(symbol: &Symbol) -> Option<&str> {
    if !matches!(symbol.kind, SymbolKind::Variable { .. }) || !symbol.is_defined() {
        return None;
    }
    let name = match (symbol.section.as_deref(), class(symbol)) {
        (Some(name), _) => name,
        (None, Class::ReadOnly) => ".rodata",
        (None, Class::Zeros) => ".bss",
        (None, Class::Data) => ".data",
        (None, _) => return None,
    };
    let extends =
        |prefix: &&str| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    [".rodata", ".bss", ".data"].iter().any(extends).then_some(name)
}

fn arena_section(symbol: &Symbol) -> Option<&str> {
    symbol.section.as_deref().filter(|name| name.starts_with(ARENA_PREFIX) && symbol.is_defined())
}

/// Gives each variable the alignment that its place has anyway, so that it can be accessed in wider pieces.
pub(super) fn raise_alignments(module: &mut Module, options: &Options) {
    let places = Places::new(module, options);
    for (id, symbol) in module.symbols.keys().zip(&mut module.symbols.items) {
        if let Some((_, at)) = places.of(id) {
            symbol.align_log2 = symbol.align_log2.max(Some(at.trailing_zeros().min(3) as u8));
        }
    }
}

/// For each variable that no linker can replace, the first of its section and the distance from that one.
pub(super) struct Places {
    places: Arena<SymbolId, Option<(SymbolId, i64)>>,
    /// The size of each section, by its first variable.
    sizes: Map<SymbolId, u64>,
    /// Whether code may count on the distances.
    is_used: bool,
}

impl Places {
    /// Knows no place unless variables share their sections.
    pub fn new(module: &Module, options: &Options) -> Places {
        let mut sections: Map<&str, (SymbolId, u64)> = Map::default();
        let place = |(id, symbol)| {
            let name = plain_section(symbol).or_else(|| arena_section(symbol))?;
            if options.data_sections {
                return None;
            }
            let Symbol { kind: SymbolKind::Variable { size, .. }, align_log2, .. } = *symbol else { return None };
            let (first, end) = sections.entry(name).or_insert((id, 0));
            let start = end.checked_next_multiple_of(1 << align_log2.unwrap_or(0))?;
            *end = start.saturating_add(size.max(u64::from(class(symbol) == Class::Zeros)));
            (symbol.is_local() || symbol.linkage == Linkage::External).then_some((*first, start as i64))
        };
        let places = module.symbols.iter().map(place).collect();
        Places { places, sizes: sections.into_values().collect(), is_used: options.optimize() }
    }

    pub fn of(&self, symbol: SymbolId) -> Option<(SymbolId, i64)> {
        if self.is_used { self.places[symbol] } else { None }
    }

    /// Where a variable is in its section, and the size of that.
    pub fn extent(&self, symbol: SymbolId) -> Option<(i64, u32)> {
        let (first, at) = self.places[symbol]?;
        Some((at, self.sizes[&first].try_into().ok()?))
    }

    pub fn check(&self, image: &Image) -> Result<()> {
        let holds = |(id, place): (SymbolId, &Option<(SymbolId, i64)>)| {
            place.is_none_or(|(first, at)| {
                image.position(id) == image.position(first).map(|(home, _)| (home, at as u64))
            })
        };
        if !self.is_used || self.places.iter().all(holds) {
            Ok(())
        } else {
            Err(Error::internal("a variable is not where the code expects it"))
        }
    }
}
