//! Puts what one safepoint needs in the frame, and completes its record.

use std::sync::Arc;

use fxhash::FxHashMap;

use super::{Held, Spiller};
use crate::gc::section::LEADING_LOCATIONS;
use crate::gc::{bundle_operands, new_slot, set_bundles};
use crate::ir::safepoint::{Cell, DeoptValue, Safepoint};
use crate::ir::{Access, Bundle, Op, SlotId, Type, Value};
use crate::{Error, Result};

/// What LLVM records for an undefined deopt value.
const UNDEFINED: i64 = 0xFEFE_FEFE;

/// Slots for the deopt values that have none of their own, by position in the bundle and number of lanes.
#[derive(Default)]
pub(super) struct Temporaries {
    slots: FxHashMap<(usize, usize), SlotId>,
    /// The plain values that they are known to hold.
    contents: FxHashMap<SlotId, Value>,
}

impl Temporaries {
    pub fn forget(&mut self) {
        if !self.contents.is_empty() {
            self.contents = FxHashMap::default();
        }
    }
}

impl Spiller<'_> {
    /// Appends what must come before the call, and takes off it the bundles that the record stands for.
    pub(super) fn cross(&mut self, call: Value) -> Result<()> {
        let id = self.function[call].op.call().expect("a safepoint is a call");
        let marked = self.function.calls[id].details.as_ref().and_then(|details| details.safepoint.as_deref());
        let mut safepoint = marked.expect("a safepoint has a record").clone();
        let across = &self.liveness.across[&call];
        self.explainer.safepoint(self.function, call, across, self.recipes);
        for &anchor in across {
            self.store(anchor);
            // A base is paired with itself even if the program has no use for it: a call can collect twice.
            safepoint.pairs.push((self.cell(self.recipes.base(anchor)), self.cell(anchor)));
        }

        let operands = bundle_operands(self.function, call, Bundle::Deopt).to_vec();
        let mut rest = &operands[..];
        for index in 0..safepoint.deopt.len() {
            if let DeoptValue::Operands { count } = safepoint.deopt[index] {
                let lanes = rest.split_off(..count as usize);
                let lanes = lanes.ok_or_else(|| Error::internal("a deopt bundle has lost operands"))?;
                safepoint.deopt[index] = self.place(lanes, index, &mut safepoint);
            }
        }
        let locations = LEADING_LOCATIONS + safepoint.deopt.len() + 2 * safepoint.pairs.len() + safepoint.regions.len();
        if locations > u16::MAX.into() {
            let message =
                format!("this safepoint needs {locations} stack map locations, and a record holds {}", u16::MAX);
            return Err(Error::limit(message).at(self.origin));
        }

        let transition = bundle_operands(self.function, call, Bundle::GcTransition).to_vec();
        set_bundles(self.function, call, &[(Bundle::GcTransition, &transition)]).safepoint = Some(Arc::new(safepoint));
        self.update_operands(call);
        across.iter().for_each(|&anchor| self.held[anchor] = Held::IN_SLOT);
        self.loaded.clear();
        Ok(())
    }

    fn cell(&self, anchor: Value) -> Cell {
        Cell { slot: self.slot(anchor).expect("an anchor at a safepoint has a slot"), offset: 0 }
    }

    /// The place of the deopt value at `index`. A reference gets a pair, unless it is an anchor and has one.
    fn place(&mut self, lanes: &[Value], index: usize, safepoint: &mut Safepoint) -> DeoptValue {
        let mut ty = self.function[lanes[0]].ty;
        if let &[value] = lanes {
            match self.function[value].op {
                Op::Const(bits) if ty.is_int() => return DeoptValue::Constant(ty.signed(bits)),
                Op::Const(bits) => return DeoptValue::Constant(bits as i64),
                Op::Undef => return DeoptValue::Constant(UNDEFINED),
                Op::Slot(slot) => return DeoptValue::Address(Cell { slot, offset: 0 }),
                _ if self.recipes.anchor(value) == Some(value) => {
                    return DeoptValue::Contents { cell: self.cell(value), ty };
                }
                _ => {}
            }
        } else {
            ty = ty.by(lanes.len() as u32);
        }
        let room = || new_slot(self.function, Type::I64.by(lanes.len() as u32));
        let slot = *self.temporaries.slots.entry((index, lanes.len())).or_insert_with(room);
        let before = self.temporaries.contents.remove(&slot);
        for (offset, &value) in (0..).step_by(8).zip(lanes) {
            match self.recipes.anchor(value) {
                Some(anchor) => safepoint.pairs.push((self.cell(self.recipes.base(anchor)), Cell { slot, offset })),
                None if lanes.len() == 1 => drop(self.temporaries.contents.insert(slot, value)),
                None => {}
            }
            if before != Some(value) {
                let value = self.current(value);
                let start = self.function.leaf(Op::Slot(slot), Type::PTR);
                let address = self.cursor().offset(start, offset.into());
                self.cursor().store(address, value, Access::aligned(8));
            }
        }
        DeoptValue::Contents { cell: Cell { slot, offset: 0 }, ty }
    }
}
