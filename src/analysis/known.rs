//! What is known of a scalar on every path: its bits and its range. Nothing here rests on a promise of the input.

use super::{Orders, Range, Sign};
use crate::ir::{Function, Op, Type, Value};

/// The bits and the range each hold what follows from the other.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Known {
    maybe: u64,
    ones: u64,
    range: Range,
    width: u8,
}

fn low_ones(count: u32) -> u64 {
    u64::MAX.checked_shr(64 - count.min(64)).unwrap_or(0)
}

/// Ones from the highest set bit down.
fn smear(bits: u64) -> u64 {
    low_ones(64 - bits.leading_zeros())
}

impl Known {
    pub fn nothing(ty: Type) -> Known {
        let width = ty.lane_bits().clamp(1, 64);
        Known { maybe: low_ones(width), ones: 0, range: Range::full(width), width: width as u8 }
    }

    pub fn constant(ty: Type, bits: u64) -> Known {
        let bits = bits & ty.lane_mask();
        let range = Range { unsigned: (bits, bits), signed: (ty.signed(bits), ty.signed(bits)) };
        Known { maybe: bits, ones: bits, range, width: ty.lane_bits() as u8 }
    }

    /// Adds to what is known. Only in code that never runs can that be a contradiction, and it is then left out.
    fn and(self, maybe: u64, ones: u64, range: Range) -> Known {
        let width = self.width();
        let maybe = self.maybe & maybe;
        let ones = self.ones | ones & low_ones(width);
        let sign = 1 << (width - 1);
        let signed = |bits: u64| (bits << (64 - width)) as i64 >> (64 - width);
        let by_bits =
            Range { unsigned: (ones, maybe), signed: (signed(ones | maybe & sign), signed(maybe & (!sign | ones))) };
        let mut range = self.range.both(range).both(by_bits);
        // The two readings agree unless the sign is open.
        if range.signed.0 >= 0 || range.signed.1 < 0 {
            let [first, last] = [range.signed.0, range.signed.1].map(|bound| bound as u64 & low_ones(width));
            range = range.both(Range { unsigned: (first, last), ..range });
        }
        let (least, greatest) = range.unsigned;
        if (least ^ greatest) & sign == 0 {
            range = range.both(Range { signed: (signed(least), signed(greatest)), ..range });
        }
        // All between the two ends have the bits in front of the first in which those differ.
        let open = smear(least ^ greatest);
        let known = Known { maybe: maybe & (greatest | open), ones: ones | least & !open, range, ..self };
        if range.is_empty() || known.ones & !known.maybe != 0 { self } else { known }
    }

    pub fn width(self) -> u32 {
        self.width.into()
    }

    pub fn range(self) -> Range {
        self.range
    }

    /// The bits that can be set.
    pub fn maybe(self) -> u64 {
        self.maybe
    }

    /// The bits that must be set.
    pub fn ones(self) -> u64 {
        self.ones
    }

    /// How many of the top bits are equal.
    pub fn signs(self) -> u32 {
        let (least, greatest) = self.range.signed;
        (!least).max(greatest).leading_zeros() - (64 - self.width())
    }

    pub fn value(self) -> Option<u64> {
        (self.maybe == self.ones).then_some(self.ones)
    }

    /// What follows for an integer of at most 64 bits from `depth` levels of the instructions that compute it. Inside
    /// the combiner, the e-graph has this for every class and to any depth.
    pub fn of_value(function: &Function, value: Value, depth: u32) -> Known {
        let inst = &function[value];
        let is_word = |&arg: &Value| {
            let ty = function[arg].ty;
            ty.is_int() && !ty.is_vector() && ty.bits() <= 64
        };
        match inst.op {
            Op::Const(bits) => Known::constant(inst.ty, bits),
            op if depth > 0 && op.is_pure() && !inst.args.is_empty() && inst.args.iter().all(is_word) => {
                let operand = |index: usize| match inst.args.get(index) {
                    Some(&arg) => Known::of_value(function, arg, depth - 1),
                    None => Known::nothing(inst.ty),
                };
                Known::of(op, inst.ty, function[inst.args[0]].ty, [0, 1, 2].map(operand))
            }
            _ => Known::nothing(inst.ty),
        }
    }

    /// What is known of a value that is one of the two.
    pub fn either(self, other: Known) -> Known {
        let range = self.range.either(other.range);
        Known { maybe: self.maybe | other.maybe, ones: self.ones & other.ones, range, ..self }
    }

    /// What is known of a value that is both.
    pub fn both(self, other: Known) -> Known {
        if self == other { self } else { self.and(other.maybe, other.ones, other.range) }
    }

    pub fn within(self, range: Range) -> Known {
        if self.range.both(range) == self.range { self } else { self.and(u64::MAX, 0, range) }
    }

    /// What is known if at most the first bits are set, and at least the second.
    #[cfg(feature = "bpf")]
    pub fn with_bits(self, maybe: u64, ones: u64) -> Known {
        let is_new = self.maybe & !maybe != 0 || ones & low_ones(self.width()) & !self.ones != 0;
        if is_new { self.and(maybe, ones, self.range) } else { self }
    }

    /// What is known of the value at another width, to which it is cut or else extended in this way.
    #[cfg(feature = "bpf")]
    pub fn resized(self, extension: Op, width: u32) -> Known {
        let op = if width < self.width() { Op::Trunc } else { extension };
        if width == self.width() { self } else { Known::of(op, Type::int(width), Type::int(self.width()), [self; 3]) }
    }

    /// How the value can stand to another.
    pub fn orders(self, other: Known) -> Orders {
        let differs = self.ones & !other.maybe | other.ones & !self.maybe != 0;
        self.range.orders(other.range) - if differs { Orders::EQUAL } else { Orders::empty() }
    }

    /// What is known of the value if it stands in one of these orders to another.
    pub fn given(self, orders: Orders, other: Known) -> Known {
        if orders == Orders::EQUAL {
            return self.both(other);
        }
        // To differ from a number says something only if that is at an end of the range.
        if orders == !Orders::EQUAL {
            let Some(bits) = other.value() else { return self };
            let Range { unsigned, signed } = self.range;
            if bits != unsigned.0 && bits != unsigned.1 && ![signed.0, signed.1].contains(&other.range.signed.0) {
                return self;
            }
        }
        self.within(self.range.given(self.width(), orders & self.orders(other), other.range))
    }

    /// The outcome of a comparison or of a test for overflow, if it is sure.
    fn decide(op: Op, a: Known, b: Known) -> Option<bool> {
        let (op, sign) = match op {
            Op::UAddO => (Op::Add, Sign::Unsigned),
            Op::SAddO => (Op::Add, Sign::Signed),
            Op::SSubO => (Op::Sub, Sign::Signed),
            Op::UMulO => (Op::Mul, Sign::Unsigned),
            Op::SMulO => (Op::Mul, Sign::Signed),
            _ => return Orders::of(op).and_then(|test| a.orders(b).decide(test)),
        };
        Range::overflows(op, sign, a.width(), a.range, b.range)
    }

    /// What follows for a result of at most 64 bits. `from` is the type of the first operand.
    pub fn of(op: Op, ty: Type, from: Type, [a, b, c]: [Known; 3]) -> Known {
        let is_open = |known: Known| known == Known::nothing(ty);
        if op == Op::PtrAdd || matches!(op, Op::Add | Op::Sub | Op::Xor) && (is_open(a) || is_open(b)) {
            return Known::nothing(ty);
        }
        if ty == Type::I1
            && let Some(truth) = Known::decide(op, a, b)
        {
            return Known::constant(ty, truth.into());
        }
        let width = ty.bits();
        let count = b.value().map(|count| (count % u64::from(width)) as u32);
        let fewest_signs = a.signs().min(b.signs());
        let signed = |bits| from.signed(bits) as u64;
        let (maybe, ones, signs) = match (op, count) {
            (Op::And, _) => (a.maybe & b.maybe, a.ones & b.ones, fewest_signs),
            (Op::Or, _) => (a.maybe | b.maybe, a.ones | b.ones, fewest_signs),
            (Op::Xor, _) => {
                ((a.maybe | b.maybe) & !(a.ones & b.ones), a.ones & !b.maybe | b.ones & !a.maybe, fewest_signs)
            }
            (Op::Add | Op::Sub, _) => {
                // `a - b` is `a + !b + 1`. A carry is known where the least and the greatest sum agree on it.
                let (b_maybe, b_ones, carry) =
                    if op == Op::Add { (b.maybe, b.ones, 0) } else { (!b.ones, !b.maybe, 1) };
                let most = a.maybe.wrapping_add(b_maybe).wrapping_add(carry);
                let least = a.ones.wrapping_add(b_ones).wrapping_add(carry);
                let unknown = (a.maybe ^ a.ones) | (b_maybe ^ b_ones) | (most ^ least);
                (least | unknown, least & !unknown, fewest_signs - 1)
            }
            (Op::Mul, _) => (!low_ones(a.maybe.trailing_zeros() + b.maybe.trailing_zeros()), 0, 1),
            (Op::UMulHi, _) => (smear(((u128::from(a.maybe) * u128::from(b.maybe)) >> width) as u64), 0, 1),
            (Op::Shl, Some(count)) => (a.maybe << count, a.ones << count, a.signs().saturating_sub(count)),
            (Op::Shl, None) => (!low_ones(a.maybe.trailing_zeros()), 0, 1),
            (Op::LShr, Some(count)) => (a.maybe >> count, a.ones >> count, 1),
            (Op::AShr, Some(count)) => {
                ((ty.signed(a.maybe) >> count) as u64, (ty.signed(a.ones) >> count) as u64, a.signs() + count)
            }
            (Op::AShr, None) => (u64::MAX, 0, a.signs()),
            (Op::Bswap, _) => (a.maybe.swap_bytes() >> (64 - width), a.ones.swap_bytes() >> (64 - width), 1),
            (Op::Ctpop | Op::Ctlz | Op::Cttz | Op::Abs | Op::USubSat, _) => (u64::MAX, 0, 1),
            (Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::LShr, _) => (u64::MAX, 0, 1),
            (Op::UMin | Op::UMax | Op::SMin | Op::SMax, _) => (a.maybe | b.maybe, a.ones & b.ones, fewest_signs),
            (Op::Select, _) => return a.value().map_or(b.either(c), |truth| if truth == 0 { c } else { b }),
            (Op::PtrToInt | Op::IntToPtr, _) => return a,
            (Op::ZExt, _) => (a.maybe, a.ones, 1),
            (Op::SExt, _) => (signed(a.maybe), signed(a.ones), a.signs() + width - from.bits()),
            (Op::Trunc, _) => (a.maybe, a.ones, a.signs().saturating_sub(from.bits() - width)),
            _ => return Known::nothing(ty),
        };
        let greatest = i64::MAX >> (63 + signs.clamp(1, width) - width);
        let by_signs = Range { signed: (!greatest, greatest), ..Range::full(width) };
        Known::nothing(ty).and(maybe, ones, Range::of(op, width, a.range, b.range).both(by_signs))
    }
}
