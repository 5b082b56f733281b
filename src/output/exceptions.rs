//! `.gcc_except_table`: what a personality routine does when a call unwinds.
//!
//! ```text
//! header | call sites | actions | ... type 2, type 1 | filters
//!                                                    ^ the header points here
//! ```
//! A call site names a landing pad and a chain of actions. An action is a type's number, 0 for a cleanup, or the
//! negated position of a filter, from 1. A call that no site covers ends the program, so every call is covered.

use std::collections::hash_map::Entry;

use fxhash::FxHashMap;
use gimli::leb128::write::uleb128_size;
use gimli::write::{EndianVec, Writer};
use gimli::{LittleEndian, write};

use super::layout::Layout;
use super::unwind::{Recorder, address_of, indirect};
use super::{Class, EntryId};
use crate::Result;
use crate::ir::{Arena, Clause, Pad, SymbolId};
use crate::machine::Code;

/// Holds only numbers of variable length, which have no byte order.
type Numbers = EndianVec<LittleEndian>;

struct Actions {
    records: Numbers,
    filters: Numbers,
    /// The position, from 1, of the record with this value and this successor.
    known: FxHashMap<(i64, usize), usize>,
    known_filters: FxHashMap<Vec<u32>, i64>,
}

impl Actions {
    /// The position, from 1, of a pad's first action; 0 if it only cleans up.
    fn chain(&mut self, pad: &Pad) -> write::Result<usize> {
        let mut next = if pad.cleanup && !pad.clauses.is_empty() { self.record(0, 0)? } else { 0 };
        for clause in pad.clauses.iter().rev() {
            let value = match clause {
                Clause::Catch(number) => i64::from(*number),
                Clause::Filter(numbers) => self.filter(numbers)?,
            };
            next = self.record(value, next)?;
        }
        Ok(next)
    }

    fn record(&mut self, value: i64, next: usize) -> write::Result<usize> {
        if let Some(&position) = self.known.get(&(value, next)) {
            return Ok(position);
        }
        let position = self.records.len() + 1;
        self.records.write_sleb128(value)?;
        self.records.write_sleb128(if next == 0 { 0 } else { next as i64 - 1 - self.records.len() as i64 })?;
        self.known.insert((value, next), position);
        Ok(position)
    }

    fn filter(&mut self, numbers: &[u32]) -> write::Result<i64> {
        if let Some(&value) = self.known_filters.get(numbers) {
            return Ok(value);
        }
        let value = -1 - self.filters.len() as i64;
        numbers.iter().chain(&[0]).try_for_each(|&number| self.filters.write_uleb128(number.into()))?;
        self.known_filters.insert(numbers.to_vec(), value);
        Ok(value)
    }
}

/// Neighbouring calls that unwind alike share a site.
fn call_sites(code: &Code, actions: &mut Actions) -> write::Result<Numbers> {
    let mut sites = Numbers::new(LittleEndian);
    let pad_offset = |call: &crate::machine::CallSite| call.landing.as_ref().map_or(0, |(offset, _)| *offset);
    let mut calls = Vec::with_capacity(code.calls.len());
    // Any number of calls may share a pad, which may have any number of clauses.
    let mut chains = Arena::filled(code.pads.len(), None);
    for call in &code.calls {
        let action = match call.landing {
            Some((_, pad)) => match chains[pad] {
                Some(action) => action,
                None => *chains[pad].insert(actions.chain(&code.pads[pad])?),
            },
            None => 0,
        };
        calls.push((call.start, call.end, (pad_offset(call), action)));
    }
    for run in calls.chunk_by(|first, second| first.2 == second.2) {
        let (start, _, (pad, action)) = run[0];
        let (_, end, _) = run[run.len() - 1];
        for number in [start.into(), (end - start).into(), pad.into(), action as u64] {
            sites.write_uleb128(number)?;
        }
    }
    Ok(sites)
}

/// Writes a function's table. `cells` has the word that holds each type's address.
pub(super) fn add_table(layout: &mut Layout, code: &Code, cells: &mut FxHashMap<SymbolId, EntryId>) -> Result<EntryId> {
    let mut actions = Actions {
        records: Numbers::new(LittleEndian),
        filters: Numbers::new(LittleEndian),
        known: FxHashMap::default(),
        known_filters: FxHashMap::default(),
    };
    let sites = call_sites(code, &mut actions)?;
    let mut table = Recorder::new(layout.target);
    let encoding = indirect(layout.has_far_code());
    let width = if layout.has_far_code() { 8 } else { 4 };
    // Landing pads are counted from the start of the function.
    table.write_u8(gimli::DW_EH_PE_omit.0)?;
    let types = if actions.records.len() == 0 { &[][..] } else { &code.type_infos };
    if actions.records.len() == 0 {
        table.write_u8(gimli::DW_EH_PE_omit.0)?;
    } else {
        table.write_u8(encoding.0)?;
        let sites_size = 1 + uleb128_size(sites.len() as u64) + sites.len();
        table.write_uleb128((sites_size + actions.records.len() + width * types.len()) as u64)?;
    }
    table.write_u8(gimli::DW_EH_PE_uleb128.0)?;
    table.write_uleb128(sites.len() as u64)?;
    table.write(sites.slice())?;
    table.write(actions.records.slice())?;
    for &caught in types.iter().rev() {
        let Some(caught) = caught else {
            table.write_udata(0, width as u8)?;
            continue;
        };
        if let Entry::Vacant(cell) = cells.entry(caught) {
            let section = layout.common_section(Class::Relocated);
            let offset = layout.append_pointer(section, caught.into())?;
            cell.insert(layout.image.mark(section, offset));
        }
        table.write_eh_pointer(address_of(cells[&caught]), encoding, 8)?;
    }
    table.write(actions.filters.slice())?;
    let section = layout.section_with(code.symbol, Class::ExceptionTable);
    let offset = table.append_to(&mut layout.image, layout.target, section, 2)?;
    Ok(layout.image.mark(section, offset))
}
