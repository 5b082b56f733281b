//! What a call carries from the IR to its stack map record: frame slots, which have offsets only once code is emitted.

use super::{CallConv, SlotId, Type};

/// Some bytes of a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Cell {
    pub slot: SlotId,
    pub offset: u32,
}

/// A deopt value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum DeoptValue {
    /// Until safepoints are inserted: the next operands of the `deopt` bundle, which are one scalar or the lanes of a
    /// vector of references.
    Operands {
        count: u32,
    },
    Constant(i64),
    Contents {
        cell: Cell,
        ty: Type,
    },
    Address(Cell),
}

impl DeoptValue {
    pub fn cell(&self) -> Option<Cell> {
        match *self {
            DeoptValue::Contents { cell, .. } | DeoptValue::Address(cell) => Some(cell),
            DeoptValue::Operands { .. } | DeoptValue::Constant(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Safepoint {
    pub id: u64,
    /// If not zero, this many bytes of no-ops stand in place of the call.
    pub patch_bytes: u32,
    pub convention: CallConv,
    pub flags: u32,
    pub deopt: Vec<DeoptValue>,
    /// Base and derived. The collector writes only the second.
    pub pairs: Vec<(Cell, Cell)>,
    /// How many of the first pairs are references that the input keeps in slots.
    pub roots: usize,
    /// Slots whose layout the runtime knows.
    pub regions: Vec<SlotId>,
}
