//! The least and the greatest value of an integer, read with and without sign.
//!
//! An operation's true result is bounded in 128 bits, and only then wrapped. So one function knows about overflow.

use super::{Orders, Sign};
use crate::ir::Op;

/// The least and the greatest of some true numbers.
pub(crate) type Bounds = (i128, i128);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Range {
    pub unsigned: (u64, u64),
    pub signed: (i64, i64),
}

impl Range {
    pub fn full(width: u32) -> Range {
        let greatest = i64::MAX >> (64 - width);
        Range { unsigned: (0, u64::MAX >> (64 - width)), signed: (!greatest, greatest) }
    }

    /// What is left of some numbers in `width` bits.
    pub fn wrapping(width: u32, (least, greatest): Bounds) -> Range {
        let full = Range::full(width);
        if greatest.checked_sub(least).is_none_or(|span| span >> width != 0) {
            return full;
        }
        let unused = 64 - width;
        let [first, last] = [least, greatest].map(|bound| (bound as u64) << unused);
        // The ends change places just if the numbers between them pass the point where a reading wraps.
        let unsigned = (first >> unused, last >> unused);
        let signed = (first as i64 >> unused, last as i64 >> unused);
        Range {
            unsigned: if unsigned.0 <= unsigned.1 { unsigned } else { full.unsigned },
            signed: if signed.0 <= signed.1 { signed } else { full.signed },
        }
    }

    pub fn bounds(self, sign: Sign) -> Bounds {
        match sign {
            Sign::Unsigned => (self.unsigned.0.into(), self.unsigned.1.into()),
            Sign::Signed => (self.signed.0.into(), self.signed.1.into()),
        }
    }

    pub fn is_empty(self) -> bool {
        self.unsigned.0 > self.unsigned.1 || self.signed.0 > self.signed.1
    }

    pub fn either(self, other: Range) -> Range {
        Range {
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
        }
    }

    pub fn both(self, other: Range) -> Range {
        Range {
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
        }
    }

    /// How a number of this range can stand to one of the other.
    pub fn orders(self, other: Range) -> Orders {
        let mut possible = Orders::all();
        for sign in Sign::BOTH {
            let (least, greatest) = self.bounds(sign);
            let (other_least, other_greatest) = other.bounds(sign);
            if least >= other_greatest {
                possible -= if least > other_greatest { sign.at_most() } else { sign.less() };
            }
            if greatest <= other_least {
                possible -= if greatest < other_least { sign.at_least() } else { sign.greater() };
            }
        }
        // The two readings differ only where the signs do.
        if self.signed.1 < 0 || other.signed.0 >= 0 {
            possible -= Orders::BELOW_AND_GREATER;
        }
        if self.signed.0 >= 0 || other.signed.1 < 0 {
            possible -= Orders::ABOVE_AND_LESS;
        }
        possible
    }

    /// Those of its numbers that can stand in one of these orders to one of the other's.
    pub fn given(mut self, width: u32, orders: Orders, other: Range) -> Range {
        let step = i128::from(!orders.contains(Orders::EQUAL));
        for sign in Sign::BOTH {
            let old = self.bounds(sign);
            let (mut least, mut greatest) = old;
            let (other_least, other_greatest) = other.bounds(sign);
            // To differ from the number at an end is to lie beyond it.
            if orders.implies(sign.at_most()) || greatest == other_least && other_least == other_greatest {
                greatest = greatest.min(other_greatest - step);
            }
            if orders.implies(sign.at_least()) || least == other_least && other_least == other_greatest {
                least = least.max(other_least + step);
            }
            if (least, greatest) != old {
                self = self.both(Range::wrapping(width, (least, greatest)));
            }
        }
        self
    }

    /// The bounds of a true sum, difference or product.
    pub fn exact(op: Op, sign: Sign, a: Range, b: Range) -> Bounds {
        let (a_least, a_greatest) = a.bounds(sign);
        let (b_least, b_greatest) = b.bounds(sign);
        match op {
            Op::Add => (a_least + b_least, a_greatest + b_greatest),
            Op::Sub => (a_least - b_greatest, a_greatest - b_least),
            // Only this one can pass 127 bits. It then stands for any number that is too large.
            _ if sign == Sign::Unsigned => {
                let greatest = (a_greatest as u128 * b_greatest as u128).try_into().unwrap_or(i128::MAX);
                (if greatest == i128::MAX { 0 } else { a_least * b_least }, greatest)
            }
            _ => {
                let corners = [a_least * b_greatest, a_greatest * b_least, a_greatest * b_greatest];
                let first = a_least * b_least;
                corners.iter().fold((first, first), |(least, greatest), &at| (least.min(at), greatest.max(at)))
            }
        }
    }

    /// Whether a sum, difference or product overflows, if that is sure.
    pub fn overflows(op: Op, sign: Sign, width: u32, a: Range, b: Range) -> Option<bool> {
        let (least, greatest) = Range::exact(op, sign, a, b);
        let (lowest, highest) = Range::full(width).bounds(sign);
        if lowest <= least && greatest <= highest {
            return Some(false);
        }
        (greatest < lowest || least > highest).then_some(true)
    }

    /// What follows for a result of `width` bits, beyond what follows from the operands' bits.
    pub fn of(op: Op, width: u32, a: Range, b: Range) -> Range {
        let by = |bounds| Range::wrapping(width, bounds);
        let (low, high) = a.bounds(Sign::Unsigned);
        let (b_low, b_high) = b.bounds(Sign::Unsigned);
        let (least, greatest) = a.bounds(Sign::Signed);
        let (b_least, b_greatest) = b.bounds(Sign::Signed);
        let has_count = b_low == b_high && b_low < width.into();
        match op {
            Op::Add | Op::Sub | Op::Mul => {
                by(Range::exact(op, Sign::Unsigned, a, b)).both(by(Range::exact(op, Sign::Signed, a, b)))
            }
            Op::Shl if has_count => by((low << b_low, high << b_low)).both(by((least << b_low, greatest << b_low))),
            Op::LShr if has_count => by((low >> b_low, high >> b_low)),
            Op::AShr if has_count => by((least >> b_low, greatest >> b_low)),
            Op::UDiv if b_low > 0 => by(((a.unsigned.0 / b.unsigned.1).into(), (a.unsigned.1 / b.unsigned.0).into())),
            Op::URem if b_low > 0 => by((0, high.min(b_high - 1))),
            Op::LShr | Op::UDiv | Op::URem | Op::USubSat => by((0, high)),
            Op::SDiv if b_least > 0 => {
                by(((a.signed.0.min(0) / b.signed.0).into(), (a.signed.1.max(0) / b.signed.0).into()))
            }
            Op::SRem if b_least > 0 => by((least.clamp(1 - b_greatest, 0), greatest.clamp(0, b_greatest - 1))),
            Op::And => by((0, high.min(b_high))),
            Op::Or => by((low.max(b_low), (1 << width) - 1)),
            Op::UMin => by((low.min(b_low), high.min(b_high))),
            Op::UMax => by((low.max(b_low), high.max(b_high))),
            Op::SMin => by((least.min(b_least), greatest.min(b_greatest))),
            Op::SMax => by((least.max(b_least), greatest.max(b_greatest))),
            Op::Abs => by((0, greatest.max(-least))),
            Op::Ctlz | Op::Cttz if low > 0 => by((0, (width - 1).into())),
            Op::Ctpop | Op::Ctlz | Op::Cttz => by((0, width.into())),
            Op::ZExt => by((low, high)),
            Op::SExt => by((least, greatest)),
            Op::Trunc => by((low, high)).both(by((least, greatest))),
            _ => Range::full(width),
        }
    }
}
