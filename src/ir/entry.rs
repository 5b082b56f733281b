//! Data that lies in the code, at a function's entry.

use super::{Contents, Function, MdId, Module, SymbolId};
use crate::{Error, Result};

/// Here, `Contents::bytes` are all of the bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntryData {
    /// Ends where the function starts.
    pub prefix: Contents,
    /// Starts the function, and is run as its first instructions.
    pub prologue: Contents,
    /// The `!func_sanitize` attachment.
    pub checked_type: Option<MdId>,
}

impl EntryData {
    /// A signature and a hash of the function's type, which a sanitized caller looks for just before the entry.
    pub fn type_words(&self, module: &Module) -> Result<Vec<u32>> {
        let Some(id) = self.checked_type else { return Ok(Vec::new()) };
        let word = |index| Some(module.metadata.node(id)?.item(index).int()? as u32);
        let words: Option<_> = (0..2).map(word).collect();
        words.ok_or_else(|| Error::invalid("`!func_sanitize` must hold two `i32`"))
    }
}

impl Contents {
    /// The symbols whose addresses it holds.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.addresses.iter().flat_map(|address| address.minus.into_iter().chain([address.symbol]))
    }
}

impl Function {
    /// The symbols that its entry data names.
    pub fn entry_symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.entry_data.iter().flat_map(|data| data.prefix.symbols().chain(data.prologue.symbols()))
    }
}
