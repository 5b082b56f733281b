//! From a safepoint and the layout of its frame to a stack map record.

use super::{FunctionMap, Location, Pair, Record};
use crate::ir::safepoint::{Cell, DeoptValue, Safepoint};
use crate::ir::{CallConv, Module};
use crate::machine::{Code, FrameLayout};
use crate::{Error, Result};

/// The ID of a call that states none.
pub(super) const DEFAULT_ID: u64 = 0xABCD_EF00;
pub(super) const TRANSITION_FLAG: u32 = 1;
pub(super) const LIVE_IN_FLAG: u32 = 2;

impl Safepoint {
    fn record(&self, offset: u32, frame: &FrameLayout) -> Result<Record> {
        let register = frame.base_register;
        let offset_of = |cell: Cell| {
            let start = frame.slot_offsets.get(cell.slot).copied().flatten();
            let offset = start.and_then(|start| start.checked_add_unsigned(cell.offset));
            offset.ok_or_else(|| Error::internal("a stack map names a slot that the frame lacks"))
        };
        let contents = |cell, size| Ok(Location::Indirect { register, offset: offset_of(cell)?, size });
        let address = |cell| Ok(Location::Direct { register, offset: offset_of(cell)? });
        let deopt = |place: &DeoptValue| match *place {
            DeoptValue::Operands { .. } => Err(Error::internal("a deopt value has no place")),
            DeoptValue::Constant(value) => Ok(Location::Constant(value)),
            DeoptValue::Contents { cell, ty } => contents(cell, ty.bytes() as u16),
            DeoptValue::Address(cell) => address(cell),
        };
        let pair = |&(base, derived)| Ok(Pair { base: contents(base, 8)?, derived: contents(derived, 8)? });
        Ok(Record {
            id: self.id,
            offset,
            convention: convention_number(self.convention),
            flags: self.flags,
            deopt: self.deopt.iter().map(deopt).collect::<Result<_>>()?,
            pairs: self.pairs.iter().map(pair).collect::<Result<_>>()?,
            regions: self.regions.iter().map(|&slot| address(Cell { slot, offset: 0 })).collect::<Result<_>>()?,
        })
    }
}

/// The numbers of LLVM's `CallingConv`.
fn convention_number(convention: CallConv) -> u32 {
    match convention {
        CallConv::C => 0,
        CallConv::Fast => 8,
        CallConv::Cold => 9,
        CallConv::PreserveMost => 14,
        CallConv::PreserveAll => 15,
        CallConv::Tail => 18,
        CallConv::PreserveNone => 21,
        CallConv::Win64 => 79,
    }
}

/// The maps of the functions that have safepoints, all at address 0.
pub(crate) fn function_maps(module: &Module, codes: &[Code]) -> Result<Vec<FunctionMap>> {
    let mut maps = Vec::new();
    for code in codes {
        let records = code.calls.iter().filter_map(|call| Some(call.safepoint.as_ref()?.record(call.end, &code.frame)));
        let records = records.collect::<Result<Vec<_>>>().map_err(|error| {
            Error::internal(format!("in `{}`: {error}", module.symbols[code.symbol].display_name())).at(code.origin)
        })?;
        if !records.is_empty() {
            maps.push(FunctionMap { symbol: Some(code.symbol), address: 0, frame_size: code.frame.size, records });
        }
    }
    Ok(maps)
}
