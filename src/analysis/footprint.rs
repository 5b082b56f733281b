//! The memory that a call, a copy or a fill may read and write, as far as whole objects go.

use super::{Location, Object, Reach};
use crate::ir::ModRef;

/// Further pointer operands are taken to lead anywhere.
const MAX_OPERANDS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    /// What it may do to objects whose address anybody can have, and to those that are only lent out.
    exposed: ModRef,
    lent: ModRef,
    /// What it may do beyond that, through each of its operands.
    operands: [(Object, Reach, ModRef); MAX_OPERANDS],
}

impl Footprint {
    pub const EVERYTHING: Footprint = Footprint { lent: ModRef::all(), ..Footprint::new(ModRef::all()) };

    pub(super) const fn new(exposed: ModRef) -> Footprint {
        let operands = [(Object::Unknown, Reach::Unknown, ModRef::empty()); MAX_OPERANDS];
        Footprint { exposed, lent: ModRef::empty(), operands }
    }

    pub(super) fn add(&mut self, object: Object, reach: Reach, usage: ModRef) {
        let covered = if matches!(reach, Reach::Sealed | Reach::Lent) { self.lent } else { self.exposed };
        if covered.contains(usage) {
            return;
        }
        match self.operands.iter_mut().find(|(known, _, usage)| usage.is_empty() || *known == object) {
            Some(entry) => *entry = (object, reach, entry.2 | usage),
            None => {
                self.exposed |= usage;
                self.lent |= usage;
            }
        }
    }

    /// Whether it may do anything to the objects whose address anybody can have.
    pub(super) fn is_unbounded(&self) -> bool {
        self.exposed.is_all()
    }

    /// Adds what another may write.
    pub fn join(&mut self, other: &Footprint) {
        self.exposed |= other.exposed;
        self.lent |= other.lent;
        other.operands.iter().for_each(|&(object, reach, usage)| self.add(object, reach, usage & ModRef::WRITE));
    }

    /// Whether it may write all that a store to the location may.
    pub fn covers_write(&self, location: &Location) -> bool {
        self.exposed.contains(ModRef::WRITE) && !matches!(location.reach, Reach::Sealed | Reach::Lent)
    }

    /// What may be done to a location.
    pub fn on(&self, location: &Location) -> ModRef {
        let mut usage = match location.reach {
            _ if location.is_private() => return ModRef::empty(),
            Reach::Sealed | Reach::Lent => self.lent,
            _ => self.exposed,
        };
        for &(object, reach, through) in &self.operands {
            if location.is_identified() && object == location.object || reach.meets(location.reach) {
                usage |= through;
            }
        }
        usage
    }
}
