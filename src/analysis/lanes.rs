//! What is known of a vector of integers: that which holds of each of its lanes.

use super::{Known, is_word};
use crate::ir::{Op, Type};

impl Known {
    /// What these lanes have in common.
    pub fn of_constants(ty: Type, lanes: impl Iterator<Item = u64>) -> Known {
        lanes.map(|bits| Known::constant(ty.lane(), bits)).reduce(Known::either).unwrap_or(Known::nothing(ty))
    }

    /// As [`Known::of`], where the result or the first operand is a vector.
    pub fn of_lanes(op: Op, ty: Type, from: Type, [a, b, c]: [Known; 3]) -> Known {
        if !ty.is_int() || !is_word(ty.lane()) || !from.is_int() && op.negated().is_none() {
            return Known::nothing(ty);
        }
        let has_words = from.is_int() && is_word(from.lane());
        match op {
            // Once types are legal, a comparison gives lanes of all ones or all zeros.
            _ if op.negated().is_some() && ty.lane() != Type::I1 => Known::of_constants(ty, [0, u64::MAX].into_iter()),
            Op::Splat | Op::ExtractLane => a,
            Op::InsertLane => a.either(b),
            // A mask stays one when its lanes are cut up.
            Op::Bitcast
                if has_words && a.signs() == from.lane_bits() && from.lane_bits().is_multiple_of(ty.lane_bits()) =>
            {
                Known::of_constants(ty, [0, u64::MAX].into_iter())
            }
            _ if has_words && op.is_lanewise() => Known::of(op, ty.lane(), from.lane(), [a, b, c]),
            _ => Known::nothing(ty),
        }
    }

    /// The same for a shuffle of operands that have `length` lanes each.
    pub fn of_shuffle(ty: Type, mask: &[i32], length: u32, operand: impl Fn(usize) -> Known) -> Known {
        if mask.iter().any(|&lane| lane < 0) {
            return Known::nothing(ty);
        }
        let is_read = |&number: &usize| mask.iter().any(|&lane| (lane as u32 / length) as usize == number);
        (0..2).filter(is_read).map(operand).reduce(Known::either).unwrap_or(Known::nothing(ty))
    }
}
