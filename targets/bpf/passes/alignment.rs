//! Gives the accesses to packets and to map values the alignment that the verifier takes them to have.
//!
//! A packed header or an array of bytes promises none, and would be read and copied a byte at a time. But even on a
//! machine that is strict about it, the verifier takes a packet to start at an even address, and a map's value at a
//! multiple of eight. A lookup can also give a socket, whose fields are read four bytes at a time, so no more is taken.

use super::super::regions::{is_lookup, is_packet};
use super::addresses::split;
use crate::ir::{Function, Op, Value};

pub(super) fn raise(function: &mut Function) {
    for value in function.instructions().collect::<Vec<_>>() {
        let raise = |align_log2: &mut u8, index: usize| {
            if *align_log2 == 0 {
                *align_log2 = known_log2(function, function[value].args[index]);
            }
        };
        let mut op = function[value].op;
        match &mut op {
            Op::Load(access) | Op::Store(access) => raise(&mut access.align_log2, 0),
            Op::MemSet(bulk) => raise(&mut bulk.to_align_log2, 0),
            Op::MemCopy(bulk) | Op::MemMove(bulk) => {
                raise(&mut bulk.to_align_log2, 0);
                raise(&mut bulk.from_align_log2, 1);
            }
            _ => continue,
        }
        function[value].op = op;
    }
}

fn known_log2(function: &Function, address: Value) -> u8 {
    let (base, offset) = split(function, address);
    let of_base = if is_packet(function, base) {
        1
    } else if is_lookup(function, base) {
        2
    } else {
        0
    };
    offset.trailing_zeros().min(of_base) as u8
}

/// The stack must be accessed at natural alignment, so this is what lets narrow accesses merge.
pub(super) fn align_slots(function: &mut Function) {
    for slot in function.slots.items.iter_mut() {
        slot.align_log2 = slot.align_log2.max(slot.size.clamp(1, 8).ilog2() as u8);
    }
}
