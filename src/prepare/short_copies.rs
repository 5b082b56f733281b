//! Turns a copy or fill of one integer's bytes into a load and a store, which all other passes understand better.

use crate::Context;
use crate::ir::{Access, Attributes, Cursor, Function, Op, Type, Value};

/// Says whether there was one.
pub(crate) fn expand_short_copies(function: &mut Function, cx: &Context) -> bool {
    let Some(widest) = cx.target.widest_unaligned_load() else { return false };
    // Bytes that are copied as an integer would hide a reference from the collector.
    if function.attributes.contains(Attributes::GC) {
        return false;
    }
    let mut changed = false;
    for block in function.blocks.keys() {
        if function.blocks[block].insts.iter().all(|&value| moved_type(function, value, widest).is_none()) {
            continue;
        }
        changed = true;
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let inst = function[value].clone();
            let ty = moved_type(function, value, widest);
            let mut cursor = Cursor::new(function, block, inst.origin);
            let (Some(ty), Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk)) = (ty, inst.op) else {
                cursor.keep(value);
                continue;
            };
            let moved = match cursor.function.as_const(inst.args[1]) {
                Some(byte) if matches!(inst.op, Op::MemSet(_)) => cursor.constant(ty, byte * (u64::MAX / 0xff)),
                _ => cursor.load(ty, inst.args[1], Access::aligned(1 << bulk.from_align_log2)),
            };
            cursor.store(inst.args[0], moved, Access::aligned(1 << bulk.to_align_log2));
        }
    }
    changed
}

fn moved_type(function: &Function, value: Value, widest: Type) -> Option<Type> {
    let inst = &function[value];
    let bulk = match inst.op {
        Op::MemCopy(bulk) | Op::MemMove(bulk) => bulk,
        Op::MemSet(bulk) if function.as_const(inst.args[1]).is_some() => bulk,
        _ => return None,
    };
    let length = function.as_const(inst.args[2])?;
    (!bulk.volatile && length.is_power_of_two() && length <= widest.bytes().into())
        .then(|| Type::int(8 * length as u32))
}
