//! Finding a module's symbols and COMDATs by name. The reader and the passes add them without telling the index, so it
//! catches up whenever the builder is about to add one.

use super::handles::SymbolHandles;
use crate::ir::hash::Map;
use crate::ir::{Arena, ComdatId, Entity, SymbolId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(super) symbols: Index<SymbolId>,
    pub(super) comdats: Index<ComdatId>,
    pub(super) handles: SymbolHandles,
}

#[derive(Clone, Debug)]
pub(super) struct Index<K> {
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
