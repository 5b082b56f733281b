//! Operations that move lanes, lane-by-lane arithmetic, and how a value lies in memory.

use num_bigint::BigUint;
use smallvec::SmallVec;

use super::{Bits, from_word, is_narrow, scalar, size, to_word, wide};
use crate::ir::{Op, Type};

/// A scalar counts as a vector of one lane.
pub(super) fn apply(op: Op, ty: Type, args: &[(Type, &[u8])], mask: &[i32], big_endian: bool) -> Option<Bits> {
    let (from, first) = args[0];
    let lanes = 0..ty.lanes() as usize;
    let chosen = |index: usize| (to_word(args[index].1) % u64::from(from.lanes())) as usize;
    Some(match op {
        Op::Bitcast => from_memory(ty, &to_memory(from, first, big_endian), big_endian),
        Op::Splat => gather(lanes, |_| first),
        Op::ExtractLane => Bits::from_slice(lane(args[0], chosen(1))),
        Op::InsertLane => gather(lanes, |at| if at == chosen(2) { args[1].1 } else { lane(args[0], at) }),
        Op::Shuffle(_) => gather(lanes, |at| {
            let source = mask[at].max(0) as usize;
            let length = from.lanes() as usize;
            lane(args[source / length], source % length)
        }),
        Op::Select => gather(lanes, |at| {
            let condition = if from.is_vector() { lane(args[0], at) } else { first };
            lane(args[if to_word(condition) != 0 { 1 } else { 2 }], at)
        }),
        _ => {
            let mut result = Bits::new();
            for at in lanes {
                let operands: SmallVec<[&[u8]; 3]> = args.iter().map(|&arg| lane(arg, at)).collect();
                result.extend(one_lane(op, ty.lane(), from.lane(), &operands)?);
            }
            result
        }
    })
}

fn one_lane(op: Op, ty: Type, from: Type, args: &[&[u8]]) -> Option<Bits> {
    if (op.is_int_compare() || op.is_float_compare()) && ty != Type::I1 {
        return one_lane(Op::SExt, ty, Type::I1, &[&one_lane(op, Type::I1, from, args)?]);
    }
    if is_narrow(ty) && is_narrow(from) {
        let words: SmallVec<[u64; 3]> = args.iter().map(|bits| to_word(bits)).collect();
        return Some(from_word(ty, scalar(op, ty, from, &words)?));
    }
    let numbers: Vec<BigUint> = args.iter().map(|bits| BigUint::from_bytes_le(bits)).collect();
    let mut bits = Bits::from_vec(wide::apply(op, ty, from, &numbers)?.to_bytes_le());
    bits.resize(size(ty), 0);
    Some(bits)
}

fn lane((ty, bits): (Type, &[u8]), at: usize) -> &[u8] {
    let size = size(ty.lane());
    &bits[at * size..][..size]
}

fn gather<'a>(lanes: std::ops::Range<usize>, lane: impl Fn(usize) -> &'a [u8]) -> Bits {
    lanes.flat_map(lane).copied().collect()
}

/// The bytes that a store of this value writes. Lanes are packed without gaps, and spare bits are zero.
pub(crate) fn to_memory(ty: Type, bits: &[u8], big_endian: bool) -> Bits {
    let mut memory = Bits::from_elem(0, ty.bytes() as usize);
    for_each_piece(ty, big_endian, |in_value, in_memory, ones| {
        memory[in_memory / 8] |= (bits[in_value / 8] >> (in_value % 8) & ones) << (in_memory % 8);
    });
    memory
}

/// The value that a load of these bytes gives.
pub(crate) fn from_memory(ty: Type, memory: &[u8], big_endian: bool) -> Bits {
    let mut bits = Bits::from_elem(0, size(ty));
    for_each_piece(ty, big_endian, |in_value, in_memory, ones| {
        bits[in_value / 8] |= (memory[in_memory / 8] >> (in_memory % 8) & ones) << (in_value % 8);
    });
    bits
}

/// Gives the bit positions in the value and in memory, and a mask, for each byte of the value, or for each bit if its
/// lanes are not whole bytes.
fn for_each_piece(ty: Type, big_endian: bool, mut visit: impl FnMut(usize, usize, u8)) {
    let lanes = ty.lanes() as usize;
    let width = ty.lane_bits() as usize;
    let (step, ones) = if width.is_multiple_of(8) { (8, 0xff) } else { (1, 1) };
    for lane in 0..lanes {
        for bit in (0..width).step_by(step) {
            let packed = if big_endian { lanes - 1 - lane } else { lane } * width + bit;
            let byte = if big_endian { ty.bytes() as usize - 1 - packed / 8 } else { packed / 8 };
            visit(lane * width.next_multiple_of(8) + bit, byte * 8 + packed % 8, ones);
        }
    }
}
