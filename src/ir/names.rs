//! Finding a module's symbols and COMDATs by name, and its symbols by the handles that users hold (`builder::handles`).
//! The reader and the passes add them without telling the index of names, so it catches up whenever the builder adds one.

use std::sync::atomic::{AtomicU32, Ordering};

use super::hash::Map;
use super::{Arena, ComdatId, Entity, Module, Symbol, SymbolId};
use crate::{Error, Result};

static NEXT_SYMBOL: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(crate) symbols: Index<SymbolId>,
    pub(crate) comdats: Index<ComdatId>,
    pub(crate) handles: SymbolHandles,
}

#[derive(Clone, Debug)]
pub(crate) struct Index<K> {
    by_name: Map<Box<[u8]>, K>,
    /// How many items, from the first, are in the map.
    count: usize,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Index { by_name: Map::default(), count: 0 }
    }
}

impl<K: Entity> Index<K> {
    pub fn catch_up<V>(&mut self, items: &Arena<K, V>, name_of: fn(&V) -> &[u8]) {
        let new = (std::mem::replace(&mut self.count, items.len())..items.len()).map(K::new);
        self.by_name.extend(new.map(|id| (name_of(&items[id]).into(), id)));
    }

    pub fn find<V>(&self, items: &Arena<K, V>, name_of: fn(&V) -> &[u8], name: &str) -> Option<K> {
        let unindexed = || (self.count..items.len()).map(K::new).find(|&id| name_of(&items[id]) == name.as_bytes());
        self.by_name.get(name.as_bytes()).copied().or_else(unindexed)
    }
}

/// The handles of a module's symbols. A clone of the module shares those that it has by then, and none that come later.
#[derive(Clone, Debug, Default)]
pub(crate) struct SymbolHandles {
    by_index: Arena<SymbolId, SymbolId>,
    indices: Map<SymbolId, SymbolId>,
}

impl Module {
    /// Gives a handle to each symbol that has none. Whoever adds a symbol for a user to name calls this.
    pub(crate) fn issue_handles(&mut self) {
        let SymbolHandles { by_index, indices } = &mut self.names.handles;
        indices.reserve(self.symbols.len() - by_index.len());
        while by_index.len() < self.symbols.len() {
            let handle = SymbolId(NEXT_SYMBOL.fetch_add(1, Ordering::Relaxed));
            indices.entry(handle).or_insert_with(|| by_index.push(handle));
        }
    }

    /// The handle of a symbol that was declared or read.
    pub(crate) fn handle(&self, id: SymbolId) -> SymbolId {
        self.names.handles.by_index[id]
    }

    /// The same for any symbol. One that was made for the compiler's own use may have none.
    pub(crate) fn issued_handle(&self, id: SymbolId) -> Option<SymbolId> {
        self.names.handles.by_index.get(id).copied()
    }

    /// Adds a symbol, and gives its handle.
    pub(crate) fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        let id = self.symbols.push(symbol);
        self.issue_handles();
        self.handle(id)
    }

    /// The index of the symbol that a user names.
    pub(crate) fn index(&self, handle: SymbolId) -> Result<SymbolId> {
        self.names
            .handles
            .indices
            .get(&handle)
            .copied()
            .ok_or_else(|| Error::invalid("that is no symbol of this module"))
    }

    pub(crate) fn symbol_mut(&mut self, handle: SymbolId) -> Result<&mut Symbol> {
        self.index(handle).map(|id| &mut self.symbols[id])
    }
}
