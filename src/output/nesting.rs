//! The tree of one function's scopes: blocks of the source, and the calls that were inlined into it.

use fxhash::FxHashMap;

use super::source::{Location, Sources};
use crate::ir::MdId;

/// Scopes that nest more deeply than this count as the function's own.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Nested {
    /// A `DILexicalBlock`, or the `DISubprogram` of an inlined function.
    pub node: MdId,
    /// The location of the innermost inlined call that it is, or lies in.
    pub inlined_at: Option<MdId>,
    pub is_call: bool,
    /// Comes before it.
    pub parent: usize,
    depth: usize,
}

pub(crate) struct Nesting {
    pub scopes: Vec<Nested>,
    numbers: FxHashMap<(MdId, Option<MdId>), usize>,
}

impl Default for Nesting {
    fn default() -> Nesting {
        let root = Nested { node: MdId::NONE, inlined_at: None, is_call: false, parent: Nesting::ROOT, depth: 0 };
        Nesting { scopes: vec![root], numbers: FxHashMap::default() }
    }
}

impl Nesting {
    /// The function itself.
    pub const ROOT: usize = 0;

    /// The number of the innermost scope round a location. Adds the scopes that are new.
    pub fn enter(&mut self, sources: &mut Sources, location: Location) -> usize {
        let mut missing = Vec::new();
        let mut parent = Nesting::ROOT;
        let mut scope = location.scope;
        let mut inlined_at = location.inlined_at;
        while let Some(node) = scope.block.filter(|_| missing.len() < MAX_DEPTH) {
            let is_call = scope.subprogram == Some(node);
            if let Some(&known) = self.numbers.get(&(node, inlined_at)) {
                parent = known;
                break;
            }
            if is_call {
                let Some(call) = inlined_at.and_then(|call| sources.location(call)) else { break };
                missing.push((node, inlined_at, true));
                scope = call.scope;
                inlined_at = call.inlined_at;
            } else {
                missing.push((node, inlined_at, false));
                scope = sources.scope_round(node);
            }
        }
        for (node, inlined_at, is_call) in missing.into_iter().rev() {
            let depth = self.scopes[parent].depth + 1;
            if depth > MAX_DEPTH {
                break;
            }
            self.scopes.push(Nested { node, inlined_at, is_call, parent, depth });
            parent = self.scopes.len() - 1;
            self.numbers.insert((node, inlined_at), parent);
        }
        parent
    }

    /// The number of a variable's scope, if any code lies in that.
    pub fn find(&self, sources: &mut Sources, scope: MdId, inlined_at: Option<MdId>) -> Option<usize> {
        let scope = sources.scope(scope);
        if scope.block == scope.subprogram && inlined_at.is_none() {
            return Some(Nesting::ROOT);
        }
        self.numbers.get(&(scope.block?, inlined_at)).copied()
    }

    /// A scope and all those round it.
    pub fn outwards(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |&scope| (scope != Nesting::ROOT).then(|| self.scopes[scope].parent))
    }
}
