//! The ranges that the input states for what a load gives. A value outside its range is undefined behaviour.

use super::hash::Map;
use super::{Inst, Promises, Type};

/// Small enough for an instruction to have room for it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct RangeId(pub(super) u16);

impl RangeId {
    pub const NONE: RangeId = RangeId(u16::MAX);
}

/// The values of a type from `first` up to `last`, past the greatest and on from 0 if need be.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct StatedRange {
    pub ty: Type,
    pub first: u64,
    pub last: u64,
}

impl StatedRange {
    pub fn not_null(ty: Type) -> StatedRange {
        StatedRange { ty, first: 1, last: u64::MAX }
    }
}

#[derive(Clone, Default, Debug)]
pub(crate) struct Ranges {
    items: Vec<StatedRange>,
    ids: Map<StatedRange, RangeId>,
}

impl Ranges {
    /// A range that leaves nothing out gets no number, and neither does one past the last that there is.
    pub fn add(&mut self, range: StatedRange) -> RangeId {
        if range.last.wrapping_add(1) & range.ty.lane_mask() == range.first {
            return RangeId::NONE;
        }
        *self.ids.entry(range).or_insert_with(|| {
            let id = RangeId(self.items.len() as u16);
            if id != RangeId::NONE {
                self.items.push(range);
            }
            id
        })
    }

    /// In the order of their numbers.
    #[cfg(feature = "reader")]
    pub fn all(&self) -> &[StatedRange] {
        &self.items
    }

    /// What is promised of an instruction. A pass may have given that another type since.
    pub fn of(&self, inst: &Inst) -> Option<StatedRange> {
        let range = *self.items.get(usize::from(inst.range.0))?;
        (inst.promises.contains(Promises::IN_RANGE) && range.ty == inst.ty).then_some(range)
    }
}

impl Inst {
    pub fn promise_range(&mut self, range: RangeId) {
        self.range = range;
        self.promises.set(Promises::IN_RANGE, range != RangeId::NONE);
    }
}
