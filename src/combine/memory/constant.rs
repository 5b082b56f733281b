//! A load from a constant variable, at a known offset, is the constant that is there.

use std::ops::Range;

use super::bytes::{Byte, Bytes};
use crate::analysis::Location;
use crate::combine::ledger::LOAD_CONSTANT;
use crate::combine::program::Program;
use crate::ir::{Address, Contents, Op, SymbolId, SymbolKind, Type, Value};

/// A table of addresses is searched for one in the way only if it is no longer than this.
const MAX_ADDRESSES: usize = 64;

/// Tells whether the load has been replaced.
pub(super) fn load_constant(program: &mut Program, load: Value, location: &Location) -> bool {
    let ty = program.function[load].ty;
    let origin = program.function[load].origin;
    let Some((contents, range)) = contents_at(program, location) else { return false };
    let mut in_the_way =
        contents.addresses.iter().filter(|at| at.offset < range.end && range.start < at.offset + u64::from(at.size));
    let constant = match in_the_way.next() {
        None => {
            let bytes: Bytes =
                range.map(|at| Byte::Constant(contents.bytes.get(at as usize).copied().unwrap_or(0))).collect();
            if !program.target.has_bytes(ty) {
                return false;
            }
            let Some(bits) = super::bytes::as_constant(&program.target.in_memory_order(bytes)) else { return false };
            program.function.constant_from_bytes(ty, &bits)
        }
        // This is what makes a call through a table of methods direct.
        Some(&Address { offset, size: 8, symbol, minus: None, addend: 0 })
            if offset == range.start
                && ty == Type::PTR
                && program.module.symbols[symbol].address_space == 0
                && is_plain_address(program, symbol) =>
        {
            program.function.leaf(Op::Symbol(symbol), ty)
        }
        Some(_) => return false,
    };
    if !program.graph.ledger.apply(LOAD_CONSTANT, origin) {
        return false;
    }
    program.adopt(constant);
    program.remove(load, Some(constant));
    true
}

/// Whether code can have the symbol's address as cheaply as from a table.
fn is_plain_address(program: &Program, symbol: SymbolId) -> bool {
    let symbol = &program.module.symbols[symbol];
    symbol.tls.is_none() && !matches!(symbol.kind, SymbolKind::Label { .. })
}

/// The constant that a location lies in, and its bytes there.
fn contents_at<'a>(program: &Program<'a>, location: &Location) -> Option<(&'a Contents, Range<u64>)> {
    let Op::Symbol(symbol) = program.function[location.address.base_index.plain()?].op else { return None };
    let symbol = &program.module.symbols[symbol];
    let SymbolKind::Variable { size, constant: true, contents: Some(contents) } = &symbol.kind else { return None };
    let start = u64::try_from(location.address.offset).ok()?;
    let end = start + u64::from(location.size);
    // A loader may fill in a variable that has a section of its own.
    let is_known = symbol.is_exact() && symbol.section.is_none() && contents.addresses.len() <= MAX_ADDRESSES;
    (end <= *size && is_known).then_some((contents, start..end))
}
