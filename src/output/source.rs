//! From debug metadata to files, lines and functions. Each node is taken apart once.

use fxhash::FxHashMap;

use crate::ir::metadata::Node;
use crate::ir::{MdId, Metadata};

/// Scopes that nest deeper than this are taken to be a cycle.
const MAX_SCOPE_DEPTH: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: Scope,
    /// The location of the call that this code replaced.
    pub inlined_at: Option<MdId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Scope {
    pub file: Option<MdId>,
    pub subprogram: Option<MdId>,
    /// The innermost `DILexicalBlock`, or else the subprogram.
    pub block: Option<MdId>,
}

pub(crate) struct Sources<'a> {
    metadata: &'a Metadata,
    locations: FxHashMap<MdId, Option<Location>>,
    scopes: FxHashMap<MdId, Scope>,
}

pub(super) fn number(node: &Node, field: &str) -> u32 {
    node.field(field).int().and_then(|number| number.try_into().ok()).unwrap_or(0)
}

/// A string field, up to any NUL, unless that leaves nothing.
pub(super) fn text(node: &Node, field: &str) -> Option<Vec<u8>> {
    let text = node.field(field).string()?;
    text.split(|&byte| byte == 0).next().filter(|text| !text.is_empty()).map(<[u8]>::to_vec)
}

impl<'a> Sources<'a> {
    pub fn new(metadata: &'a Metadata) -> Sources<'a> {
        Sources { metadata, locations: FxHashMap::default(), scopes: FxHashMap::default() }
    }

    /// A `DILocation`, or the place where the body of a `DISubprogram` opens.
    pub fn location(&mut self, id: MdId) -> Option<Location> {
        if let Some(&known) = self.locations.get(&id) {
            return known;
        }
        let location = self.metadata.node(id).and_then(|node| {
            let (line, scope) = match node.kind {
                b"DISubprogram" => (number(&node, "scopeLine").max(number(&node, "line")), id),
                _ => (number(&node, "line"), node.field("scope").id()?),
            };
            let inlined_at = node.field("inlinedAt").id();
            Some(Location { line, column: number(&node, "column"), scope: self.scope(scope), inlined_at })
        });
        self.locations.insert(id, location);
        location
    }

    /// The scope that a block is in.
    pub fn scope_round(&mut self, block: MdId) -> Scope {
        let outer = self.metadata.node(block).and_then(|node| node.field("scope").id());
        outer.map_or(Scope::default(), |outer| self.scope(outer))
    }

    pub fn scope(&mut self, id: MdId) -> Scope {
        let mut unknown = Vec::new();
        let mut outer = Scope::default();
        let mut next = Some(id);
        while let Some(id) = next
            && unknown.len() < MAX_SCOPE_DEPTH
        {
            if let Some(&known) = self.scopes.get(&id) {
                outer = known;
                break;
            }
            let Some(node) = self.metadata.node(id) else { break };
            unknown.push((id, node.field("file").id(), node.kind != b"DILexicalBlockFile"));
            if node.kind == b"DISubprogram" {
                outer.subprogram = Some(id);
                break;
            }
            next = node.field("scope").id();
        }
        for (id, file, is_block) in unknown.into_iter().rev() {
            outer.file = file.or(outer.file);
            outer.block = if is_block { Some(id) } else { outer.block };
            self.scopes.insert(id, outer);
        }
        outer
    }

    /// A `DIFile`'s directory, if it has one, and its name.
    pub fn file(&self, id: Option<MdId>) -> (Option<Vec<u8>>, Vec<u8>) {
        let node = id.and_then(|id| self.metadata.node(id));
        let field = |name| node.as_ref().and_then(|node| text(node, name));
        (field("directory"), field("filename").unwrap_or_else(|| b"<unknown>".to_vec()))
    }
}
