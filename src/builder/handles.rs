//! Telling a value, a block, a variable or a symbol from the one that has its number elsewhere.
//!
//! Inside the compiler each of them is an index. What a user holds is a *handle*: the index, changed so that it very
//! likely means nothing to any other function or module. No handle reaches the IR, so none affects the output.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::ir::{Entity, Module, Symbol, SymbolId};
use crate::{Error, Result};

/// What one builder adds to its indices. It is a round number, so that the last digits of a handle are the index that
/// messages and printed IR show.
#[derive(Clone, Copy)]
pub(super) struct Tag(u32);

impl Tag {
    const STEP: u32 = 1_000_000;
    /// So many builders in a row have different tags.
    const COUNT: u32 = 2_000;

    pub fn new() -> Tag {
        static BUILDERS: AtomicU32 = AtomicU32::new(0);
        Tag((1 + BUILDERS.fetch_add(1, Ordering::Relaxed) % Tag::COUNT) * Tag::STEP)
    }

    pub fn handle<E: Entity>(self, index: E) -> E {
        E::new((index.index() as u32).wrapping_add(self.0) as usize)
    }

    /// For another builder's handle, this is out of range.
    pub fn index<E: Entity>(self, handle: E) -> E {
        E::new((handle.index() as u32).wrapping_sub(self.0) as usize)
    }
}

/// A symbol's handle is its index and then a checksum of its name. So handles keep the order of the declarations, and
/// hold in a clone of the module.
const CHECK_BITS: u32 = 10;
/// The handles of symbols past this many have no room for a checksum.
const CHECKED: u32 = 1 << (31 - CHECK_BITS);
const FIRST_UNCHECKED: u32 = CHECKED << CHECK_BITS;

impl Module {
    pub(crate) fn handle(&self, id: SymbolId) -> SymbolId {
        SymbolId(match id.0.checked_sub(CHECKED) {
            None => id.0 << CHECK_BITS | fxhash::hash32(&self.symbols[id].name) >> (32 - CHECK_BITS),
            Some(beyond) => FIRST_UNCHECKED + beyond,
        })
    }

    /// The index of the symbol that a user names.
    pub(crate) fn index(&self, handle: SymbolId) -> Result<SymbolId> {
        let id =
            SymbolId(handle.0.checked_sub(FIRST_UNCHECKED).map_or(handle.0 >> CHECK_BITS, |beyond| CHECKED + beyond));
        let is_own = self.symbols.get(id).is_some() && self.handle(id) == handle;
        if is_own { Ok(id) } else { Err(Error::invalid("that is no symbol of this module")) }
    }

    pub(crate) fn symbol_mut(&mut self, handle: SymbolId) -> Result<&mut Symbol> {
        self.index(handle).map(|id| &mut self.symbols[id])
    }
}
