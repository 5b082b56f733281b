//! Bodies that are read only when they are about to be compiled, and so are never in memory for long.

use super::bodies::{Source, Worker};
use super::globals::Header;
use super::{Caches, body};
use crate::Context;
use crate::ir::{Arena, Attributes, Function, Linkage, Module, Setting, SymbolId};

/// What it takes to read the functions of a module that has only their heads.
pub(crate) struct Unread<'a> {
    source: Source<'a>,
    caches: &'a Caches,
    headers: Arena<SymbolId, Option<&'a Header<'a>>>,
}

/// Whether it is plain already that some pass over the module will want to see bodies. This only saves a vain attempt.
pub(super) fn is_hopeless(module: &Module, headers: &[Header]) -> bool {
    let is_for_inlining = |header: &Header| {
        header.attributes.flags.contains(Attributes::ALWAYS_INLINE)
            || module.symbols[header.symbol()].linkage == Linkage::AvailableExternally
    };
    module.metadata.named.iter().any(|(name, _)| name == "llvm.dbg.cu")
        || module.flags.is_on(Setting::ProtectBranches)
        || headers.iter().any(is_for_inlining)
}

impl<'a> Unread<'a> {
    /// Gives the module the heads.
    pub(super) fn new(module: &mut Module, source: Source<'a>, caches: &'a Caches, headers: &'a [Header<'a>]) -> Self {
        let mut by_symbol = Arena::filled(module.symbols.len(), None);
        headers.iter().for_each(|header| by_symbol[header.symbol()] = Some(header));
        module.functions = headers.iter().map(|header| body::head(module, header)).collect::<Vec<_>>().into();
        Unread { source, caches, headers: by_symbol }
    }

    /// Gives a head its body, without what only an optimizer uses. `None` says that the module must be read as a whole.
    pub fn read(&self, function: &mut Function, cx: &mut Context) -> Option<()> {
        cx.with_scratch(|cx, worker: &mut Option<Worker>| {
            let worker = worker.get_or_insert_with(|| Worker::new(self.caches));
            self.source.read(cx.module, self.headers[function.symbol]?, function, worker)?;
            std::mem::take(&mut worker.buffers.annex).discard(function);
            function.records.is_empty().then_some(())
        })
    }
}
