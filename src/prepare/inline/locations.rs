//! Source locations for inlined code, which tell a debugger through which calls it got there.

use fxhash::FxHashMap;

use crate::ir::{MdId, Metadata};

/// Deeper frames are left out.
const MAX_DEPTH: usize = 64;

/// A `DILocation` that is not in the metadata yet.
#[derive(Clone, Copy)]
struct Location {
    /// The node of the input that has its line, column and scope.
    place: MdId,
    inlined_at: Option<MdId>,
}

/// The metadata is shared while functions are inlined, so new nodes wait here, numbered as they will be there.
pub(super) struct Locations<'a> {
    metadata: &'a Metadata,
    first: u32,
    added: Vec<Location>,
    /// The call that is being inlined, and what the callee's locations have become for it.
    call: Option<MdId>,
    moved: FxHashMap<MdId, MdId>,
}

impl<'a> Locations<'a> {
    pub fn new(metadata: &'a Metadata) -> Self {
        let first = metadata.ids().count() as u32;
        Locations { metadata, first, added: Vec::new(), call: None, moved: FxHashMap::default() }
    }

    fn get(&self, id: MdId) -> Location {
        id.0.checked_sub(self.first).and_then(|index| self.added.get(index as usize).copied()).unwrap_or_else(|| {
            Location { place: id, inlined_at: self.metadata.node(id).and_then(|node| node.field("inlinedAt").id()) }
        })
    }

    fn add(&mut self, location: Location) -> MdId {
        self.added.push(location);
        MdId(self.first + self.added.len() as u32 - 1)
    }

    /// Starts on a call. It gets a node of its own, so that two calls from one place stay apart.
    pub fn enter(&mut self, call: MdId) {
        self.moved = FxHashMap::default();
        self.call = call.present().map(|call| self.add(self.get(call)));
    }

    /// A location of the callee, as seen from the caller.
    pub fn inlined(&mut self, id: MdId) -> MdId {
        let Some(mut outer) = self.call else { return id };
        let mut chain = Vec::new();
        let mut next = Some(id);
        while let Some(link) = next
            && chain.len() < MAX_DEPTH
        {
            if let Some(&known) = self.moved.get(&link) {
                outer = known;
                break;
            }
            let location = self.get(link);
            chain.push((link, location.place));
            next = location.inlined_at;
        }
        for (link, place) in chain.into_iter().rev() {
            outer = self.add(Location { place, inlined_at: Some(outer) });
            self.moved.insert(link, outer);
        }
        outer
    }

    /// The text of each new node, in the order in which they must be added.
    pub fn into_nodes(self) -> Vec<Vec<u8>> {
        let text = |location: &Location| {
            let mut fields: Vec<Vec<u8>> =
                (self.metadata.node(location.place).into_iter().flat_map(|node| node.fields))
                    .filter(|&(name, _)| name != b"inlinedAt")
                    .map(|(name, field)| [name, b": ", field.0].concat())
                    .collect();
            fields.extend(location.inlined_at.map(|outer| format!("inlinedAt: !{}", outer.0).into_bytes()));
            [b"distinct !DILocation(", &fields.join(&b", "[..])[..], b")"].concat()
        };
        self.added.iter().map(text).collect()
    }
}
