//! A load from a constant variable, at a known offset, is the constant that is there.

use super::bytes::{Byte, Bytes};
use crate::analysis::Location;
use crate::combine::ledger::LOAD_CONSTANT;
use crate::combine::program::Program;
use crate::ir::{Op, SymbolKind, Value};

/// A table of addresses is searched for one in the way only if it is no longer than this.
const MAX_ADDRESSES: usize = 64;

/// Tells whether the load has been replaced.
pub(super) fn load_constant(program: &mut Program, load: Value, location: &Location) -> bool {
    let ty = program.function[load].ty;
    let origin = program.function[load].origin;
    let Some(bytes) = constant_bytes(program, location) else { return false };
    if !program.target.has_bytes(ty) {
        return false;
    }
    let Some(bits) = super::bytes::as_constant(&program.target.in_memory_order(bytes)) else { return false };
    if !program.graph.ledger.apply(LOAD_CONSTANT, origin) {
        return false;
    }
    let constant = program.function.constant_from_bytes(ty, &bits);
    program.adopt(constant);
    program.remove(load, Some(constant));
    true
}

fn constant_bytes(program: &Program, location: &Location) -> Option<Bytes> {
    let Op::Symbol(symbol) = program.function[location.address.base_index.plain()?].op else { return None };
    let symbol = &program.module.symbols[symbol];
    let SymbolKind::Variable { size, constant: true, contents: Some(contents) } = &symbol.kind else { return None };
    let start = u64::try_from(location.address.offset).ok()?;
    let end = start + u64::from(location.size);
    let is_clear = contents.addresses.len() <= MAX_ADDRESSES
        && contents.addresses.iter().all(|at| at.offset >= end || at.offset + u64::from(at.size) <= start);
    // A loader may fill in a variable that has a section of its own.
    (end <= *size && is_clear && symbol.is_exact() && symbol.section.is_none())
        .then(|| (start..end).map(|at| Byte::Constant(contents.bytes.get(at as usize).copied().unwrap_or(0))).collect())
}
