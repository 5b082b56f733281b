//! Static functions, which the verifier walks anew for each call. They are compiled before their callers, so that the
//! model can do the same.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::program::Program;
use crate::ir::hash::Map;
use crate::ir::{Arena, Function, Module, SymbolId};

/// The kernel allows no longer chain of calls.
const MOST_FRAMES: u32 = 8;

pub(in super::super) struct Callee {
    /// As it was selected.
    pub function: Function,
    pub(super) program: Program,
    wave: u32,
}

#[derive(Default)]
pub(in super::super) struct Callees {
    waves: OnceLock<Arena<SymbolId, u32>>,
    finished: RwLock<Map<SymbolId, Arc<Callee>>>,
}

impl Callees {
    /// For each function, the length of its longest chain of calls to static functions.
    pub fn plan(&self, module: &Module) -> Vec<u32> {
        let calls = module.functions.iter().flat_map(|function| {
            function.instructions().filter_map(move |site| Some((function.symbol, function.callee(site)?)))
        });
        let calls: Vec<_> = calls.filter(|&(_, callee)| module.symbols[callee].is_local()).collect();
        let mut waves = Arena::filled(module.symbols.len(), 0);
        for _ in 0..MOST_FRAMES {
            calls
                .iter()
                .for_each(|&(caller, callee)| waves[caller] = waves[caller].max(MOST_FRAMES.min(waves[callee] + 1)));
        }
        let waves = self.waves.get_or_init(|| waves);
        module.functions.iter().map(|function| waves[function.symbol]).collect()
    }

    fn wave(&self, function: &Function) -> u32 {
        self.waves.get().map_or(0, |waves| waves[function.symbol])
    }

    pub fn add(&self, function: Function, program: Program) {
        let callee = Callee { wave: self.wave(&function), function, program };
        self.finished.write().unwrap_or_else(PoisonError::into_inner).insert(callee.function.symbol, Arc::new(callee));
    }

    /// Only one of an earlier wave, since the output must not depend on which thread is faster.
    pub fn get(&self, caller: &Function, callee: SymbolId) -> Option<Arc<Callee>> {
        let finished = self.finished.read().unwrap_or_else(PoisonError::into_inner);
        finished.get(&callee).filter(|callee| callee.wave < self.wave(caller)).cloned()
    }
}
