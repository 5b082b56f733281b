//! Turns a copy of constant data into a slot into stores of numbers.
//!
//! C initializes a local array or struct so. The constant may have no alignment, which would leave a load and a store
//! for each byte, and the verifier knows the numbers that were stored.

use super::addresses::split;
use super::{Fate, rewrite};
use crate::Result;
use crate::ir::{Access, Function, Module, Op, SymbolKind, Type, Value};

/// No frame holds more.
const MOST_BYTES: usize = 512;

/// The bytes that a copy reads, the alignment of the slot that it writes, and its offset there.
fn constant_copy(function: &Function, module: &Module, value: Value) -> Option<(Vec<u8>, u64, u64)> {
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
    let length =
        function.as_const(length).filter(|&length| length <= MOST_BYTES as u64 && contents.addresses.is_empty())?;
    let known = contents.bytes.iter().copied().skip(usize::try_from(start).ok()?);
    let bytes = known.chain(std::iter::repeat(0)).take(length as usize).collect();
    Some((bytes, 1 << function.slots[slot].align_log2.min(3), skipped as u64))
}

pub(super) fn store_numbers(function: &mut Function, module: &Module) -> Result<()> {
    if !function.instructions().any(|value| constant_copy(function, module, value).is_some()) {
        return Ok(());
    }
    rewrite(function, |cursor, value| {
        let Some((bytes, align, skipped)) = constant_copy(cursor.function, module, value) else {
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
            let number = cursor.function.constant_from_bytes(Type::int(8 * size as u32), &piece);
            cursor.store(address, number, Access::aligned(size as u64));
            done += size;
        }
        Ok(Fate::Becomes(to))
    })
}
