//! Turns a copy of constant data into a slot into stores of numbers and addresses.
//!
//! C initializes a local array or struct so. The constant may have no alignment, which would leave a load and a store
//! for each byte, and the verifier knows the numbers that were stored. No loader fills in the addresses in a constant.

use super::addresses::split;
use super::{Fate, rewrite};
use crate::Result;
use crate::ir::{Access, Address, Function, Module, Op, SymbolKind, Type, Value};

/// No frame holds more.
const MOST_BYTES: usize = 512;

/// What a copy reads, and where it writes.
struct Initializer {
    bytes: Vec<u8>,
    /// With their offsets in `bytes`.
    addresses: Vec<Address>,
    /// The alignment of the slot, and the offset in it.
    align: u64,
    skipped: u64,
}

fn constant_copy(function: &Function, module: &Module, value: Value) -> Option<Initializer> {
    let (Op::MemCopy(bulk) | Op::MemMove(bulk), &[to, from, length]) = (function[value].op, &function[value].args[..])
    else {
        return None;
    };
    let (to, skipped) = split(function, to);
    let (from, start) = split(function, from);
    let (Op::Slot(slot), Op::Symbol(symbol), false) = (function[to].op, function[from].op, bulk.volatile) else {
        return None;
    };
    let symbol = Some(&module.symbols[symbol]).filter(|symbol| symbol.is_exact())?;
    let SymbolKind::Variable { constant: true, contents: Some(contents), .. } = &symbol.kind else { return None };
    let length = function.as_const(length).filter(|&length| length <= MOST_BYTES as u64)?;
    let start = u64::try_from(start).ok()?;
    let known = contents.bytes.iter().copied().skip(start as usize);
    let bytes = known.chain(std::iter::repeat(0)).take(length as usize).collect();
    let align = 1 << function.slots[slot].align_log2.min(3);
    let skipped = skipped as u64;
    let copied =
        contents.addresses.iter().filter(|at| at.offset < start + length && start < at.offset + u64::from(at.size));
    // Only a whole, aligned word can hold a pointer.
    let as_word = |address: &Address| {
        let offset = address.offset.checked_sub(start).filter(|offset| offset + 8 <= length)?;
        let target = &module.symbols[address.symbol];
        let is_plain = address.size == 8 && address.minus.is_none() && target.address_space == 0;
        (is_plain && (align | skipped.wrapping_add(offset)).is_multiple_of(8)).then_some(Address { offset, ..*address })
    };
    Some(Initializer { bytes, addresses: copied.map(as_word).collect::<Option<_>>()?, align, skipped })
}

pub(super) fn store_numbers(function: &mut Function, module: &Module) -> Result<()> {
    if !function.instructions().any(|value| constant_copy(function, module, value).is_some()) {
        return Ok(());
    }
    rewrite(function, |cursor, value| {
        let Some(Initializer { bytes, addresses, align, skipped }) = constant_copy(cursor.function, module, value)
        else {
            return Ok(Fate::Stays);
        };
        let to = cursor.function[value].args[0];
        let mut done = 0;
        while done < bytes.len() {
            let aligned = 1 << (align | skipped.wrapping_add(done as u64)).trailing_zeros();
            let size = (1 << (bytes.len() - done).ilog2()).min(aligned);
            let mut piece = bytes[done..done + size].to_vec();
            if module.big_endian == Some(true) {
                piece.reverse();
            }
            let address = cursor.offset(to, done as i64);
            let stored = match addresses.iter().find(|held| held.offset == done as u64) {
                Some(held) => {
                    let symbol = cursor.function.leaf(Op::Symbol(held.symbol), Type::PTR);
                    cursor.offset(symbol, held.addend)
                }
                None => cursor.function.constant_from_bytes(Type::int(8 * size as u32), &piece),
            };
            cursor.store(address, stored, Access::aligned(size as u64));
            done += size;
        }
        Ok(Fate::Becomes(to))
    })
}
