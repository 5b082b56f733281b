//! What type-based tags and alias scopes say of two accesses. Metadata that is not understood separates nothing.

use crate::ir::hash::Map;
use crate::ir::{Access, MdId, Module, ScopesId};

/// How far a chain of types or a list of scopes is followed.
const MAX_DEPTH: usize = 64;
/// Each inlined call brings scopes of its own, which soon are never asked about again. A table of all their pairs
/// would only miss the cache, so it starts afresh at this size.
const MAX_SCOPE_PAIRS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Tags {
    tbaa: MdId,
    scopes: ScopesId,
}

impl Tags {
    pub const NONE: Tags = Tags { tbaa: MdId::NONE, scopes: ScopesId::NONE };

    pub fn without_scopes(self) -> Tags {
        Tags { scopes: ScopesId::NONE, ..self }
    }

    pub fn of(access: Access) -> Tags {
        Tags { tbaa: access.tbaa, scopes: access.scopes }
    }

    /// Keeps of an access's tags only those that these have too.
    pub fn restrict(self, access: Access) -> Access {
        Access {
            tbaa: if access.tbaa == self.tbaa { self.tbaa } else { MdId::NONE },
            scopes: if access.scopes == self.scopes { self.scopes } else { ScopesId::NONE },
            ..access
        }
    }
}

/// The answers so far, which hold for a whole module.
#[derive(Default)]
pub(crate) struct Verdicts {
    types: Map<(MdId, MdId), bool>,
    scopes: Map<(ScopesId, ScopesId), bool>,
    paths: Map<MdId, Option<Vec<(MdId, u64)>>>,
    fields: Map<MdId, Option<Vec<(MdId, u64)>>>,
}

impl Verdicts {
    pub(super) fn separate(&mut self, module: &Module, a: Tags, b: Tags) -> bool {
        if self.scopes.len() == MAX_SCOPE_PAIRS {
            self.scopes.clear();
        }
        self.types_separate(module, a.tbaa.min(b.tbaa), a.tbaa.max(b.tbaa))
            || (a.scopes != ScopesId::NONE && b.scopes != ScopesId::NONE)
                && *self.scopes.entry((a.scopes, b.scopes)).or_insert_with(|| {
                    let a = module.scopes[a.scopes];
                    let b = module.scopes[b.scopes];
                    excludes(module, a.apart_from, b.member_of) || excludes(module, b.apart_from, a.member_of)
                })
    }

    fn types_separate(&mut self, module: &Module, a: MdId, b: MdId) -> bool {
        if a == b || b == MdId::NONE {
            return false;
        }
        if let Some(&known) = self.types.get(&(a, b)) {
            return known;
        }
        let verdict = self.compare_paths(module, a, b).unwrap_or(false);
        self.types.insert((a, b), verdict);
        verdict
    }

    /// Two accesses can meet only if one's path passes through the other's outermost type, at the same offset.
    fn compare_paths(&mut self, module: &Module, a: MdId, b: MdId) -> Option<bool> {
        for tag in [a, b] {
            if !self.paths.contains_key(&tag) {
                let path = self.path(module, tag);
                self.paths.insert(tag, path);
            }
        }
        let a = self.paths[&a].as_ref()?;
        let b = self.paths[&b].as_ref()?;
        let verdict = |outer: &[(MdId, u64)], inner: &[(MdId, u64)]| {
            outer.iter().find(|(ty, _)| *ty == inner[0].0).map(|&(_, offset)| offset != inner[0].1)
        };
        let same_root = a.last()?.0 == b.last()?.0;
        Some(same_root && verdict(a, b).or(verdict(b, a)).unwrap_or(true))
    }

    /// The types from a tag's outermost one, through the fields at its offset, up to the root.
    fn path(&mut self, module: &Module, tag: MdId) -> Option<Vec<(MdId, u64)>> {
        let tag = module.metadata.node(tag)?;
        let mut path = vec![(tag.item(0).id()?, u64::try_from(tag.item(2).int()?).ok()?)];
        while path.len() < MAX_DEPTH {
            let (ty, offset) = *path.last()?;
            let fields = self.fields.entry(ty).or_insert_with(|| fields(module, ty)).as_ref()?;
            if fields.is_empty() {
                return Some(path);
            }
            path.push(fields.iter().rev().find_map(|&(field, start)| Some((field, offset.checked_sub(start)?)))?);
        }
        None
    }
}

/// The type and offset of each field. A scalar's one field is its parent, and a root has none.
fn fields(module: &Module, ty: MdId) -> Option<Vec<(MdId, u64)>> {
    let node = module.metadata.node(ty)?;
    node.item(0).string()?;
    let field = |at| Some((node.item(at).id()?, u64::try_from(node.item(at + 1).int().unwrap_or(0)).ok()?));
    (1..node.fields.len()).step_by(2).map(field).collect()
}

/// Whether, in some domain, an access is apart from every scope that another is a member of.
fn excludes(module: &Module, apart_from: Option<MdId>, member_of: Option<MdId>) -> bool {
    let list = |id: Option<MdId>| -> Option<Vec<MdId>> {
        let node = module.metadata.node(id?).filter(|node| node.fields.len() <= MAX_DEPTH)?;
        node.items().map(|scope| scope.id()).collect()
    };
    let (Some(apart_from), Some(member_of)) = (list(apart_from), list(member_of)) else { return false };
    let domain = |&scope: &MdId| module.metadata.node(scope)?.item(1).id();
    let Some(domains) = member_of.iter().map(domain).collect::<Option<Vec<_>>>() else { return false };
    domains.iter().any(|wanted| {
        member_of.iter().zip(&domains).all(|(scope, domain)| domain != wanted || apart_from.contains(scope))
    })
}
