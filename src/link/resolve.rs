//! Which of the symbols of one name stands for them all.
//!
//! A definition that loses is not deleted, but becomes a local symbol that nothing names. An alias of it, or the address
//! of one of its blocks, still means that very code, and keeps it in the result.

use super::{BySymbol, Place, Unit, places, symbol, symbol_mut};
use crate::ir::hash::{Map, Set};
use crate::ir::{Linkage, Symbol, SymbolKind, Visibility};
use crate::{Error, Result};

pub(super) struct Resolution {
    /// What a reference to each symbol leads to.
    pub winners: BySymbol<Place>,
    /// Whether it was a definition that lost, or a member of a COMDAT that an earlier input has too.
    pub is_discarded: BySymbol<bool>,
    /// The winners that other objects could name before any was made internal.
    pub by_name: Map<Box<[u8]>, Place>,
}

/// Of two symbols, the stronger wins, or else the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakReference,
    Reference,
    Copy,
    InDiscardedGroup,
    LinkOnce,
    Weak,
    Common { size: u64 },
    Strong,
}

fn strength(symbol: &Symbol, is_discarded: bool) -> Strength {
    match (symbol.linkage, &symbol.kind) {
        (Linkage::ExternWeak, _) => Strength::WeakReference,
        _ if !symbol.has_contents() => Strength::Reference,
        (Linkage::AvailableExternally, _) => Strength::Copy,
        _ if is_discarded => Strength::InDiscardedGroup,
        (Linkage::LinkOnce | Linkage::LinkOnceOdr, _) => Strength::LinkOnce,
        (Linkage::Weak | Linkage::WeakOdr, _) => Strength::Weak,
        (Linkage::Common, &SymbolKind::Variable { size, .. }) => Strength::Common { size },
        _ => Strength::Strong,
    }
}

pub(super) fn resolve(units: &mut [Unit]) -> Result<Resolution> {
    let mut is_discarded = discard_groups(units);
    let mut by_name: Map<Box<[u8]>, Place> = Map::default();
    let globals: Vec<Place> = places(units).into_iter().filter(|&place| !symbol(units, place).is_local()).collect();
    for &place in &globals {
        let best = by_name.entry(symbol(units, place).name.clone()).or_insert(place);
        if *best != place {
            let [old, new] = [*best, place].map(|place| strength(symbol(units, place), is_discarded[place]));
            check_agreement(units, *best, place, old.min(new))?;
            if new > old {
                *best = place;
            }
        }
    }
    let mut winners = BySymbol::new(units, |place| place);
    for place in globals {
        let winner = by_name[&symbol(units, place).name];
        winners[place] = winner;
        is_discarded[place] = winner != place;
        if winner != place {
            absorb(units, winner, place);
        }
    }
    Ok(Resolution { winners, is_discarded, by_name })
}

/// Keeps the first COMDAT of each name, and takes the members of the others out of theirs.
fn discard_groups(units: &mut [Unit]) -> BySymbol<bool> {
    let mut is_discarded = BySymbol::new(units, |_| false);
    let mut taken = Set::default();
    for (unit, Unit { module, .. }) in units.iter_mut().enumerate() {
        let mut verdicts = Map::default();
        for id in module.symbols.keys() {
            let symbol = &mut module.symbols[id];
            if let Some(comdat) = symbol.comdat
                && module.comdats[comdat].deduplicate
                && symbol.is_defined()
                && *verdicts.entry(comdat).or_insert_with(|| !taken.insert(module.comdats[comdat].name.clone()))
            {
                symbol.comdat = None;
                is_discarded[Place { unit, symbol: id }] = true;
            }
        }
        let is_kept = |key| !is_discarded[Place { unit, symbol: key }];
        module.constructors.retain(|entry| entry.key.is_none_or(is_kept));
        module.destructors.retain(|entry| entry.key.is_none_or(is_kept));
    }
    is_discarded
}

fn check_agreement(units: &[Unit], first: Place, second: Place, weaker: Strength) -> Result<()> {
    let [a, b] = [first, second].map(|place| symbol(units, place));
    let complaint = if weaker == Strength::Strong {
        "is defined in both"
    } else if a.tls.is_some() != b.tls.is_some() {
        "is thread-local in only one of"
    } else if a.address_space != b.address_space {
        "is in different address spaces in"
    } else {
        return Ok(());
    };
    let [first, second] = [first, second].map(|place| &units[place.unit].name);
    Err(Error::invalid(format!("`{}` {complaint} {first} and {second}", a.display_name())))
}

/// Gives the winner what any symbol of its name may ask for, and makes the loser local.
fn absorb(units: &mut [Unit], winner: Place, loser: Place) {
    let placeholder = Symbol::new(b"", SymbolKind::Label { function: loser.symbol });
    let mut lost = std::mem::replace(symbol_mut(units, loser), placeholder);
    let won = symbol_mut(units, winner);
    if lost.visibility == Visibility::Hidden || won.visibility == Visibility::Default {
        won.visibility = lost.visibility;
    }
    won.unnamed_addr &= lost.unnamed_addr;
    if lost.used {
        won.linker_may_drop = lost.linker_may_drop && (won.linker_may_drop || !won.used);
        won.used = true;
    }
    // The loser's module counts on the alignment that it has stated.
    if let (SymbolKind::Variable { constant, contents, .. }, &SymbolKind::Variable { constant: also_constant, .. }) =
        (&mut won.kind, &lost.kind)
    {
        *constant &= also_constant || contents.is_some();
        if contents.is_some() && won.section.is_none() {
            won.align_log2 = won.align_log2.max(lost.align_log2);
        }
    }
    make_internal(&mut lost);
    *symbol_mut(units, loser) = Symbol { used: false, comdat: None, ..lost };
}

pub(super) fn make_internal(symbol: &mut Symbol) {
    symbol.linkage = Linkage::Internal;
    symbol.visibility = Visibility::Default;
    symbol.interposable = false;
    symbol.was_optimized = false;
}
