//! What the verifier knows of a number: its bits and its ranges, once for the whole register and once for the low half.
//!
//! The two are kept apart, and each learns only a little from the other. That is where most bounds get lost.

use super::Kernel;
use crate::analysis::{Known, Orders, Range, Sign};
use crate::ir::{Op, Type};

const HIGH_HALF: u64 = !(u32::MAX as u64);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) struct Number {
    pub whole: Known,
    pub low: Known,
}

/// The result of an operation of one width, if all that the operands' bits and ranges say is used.
fn exactly(op: Op, ty: Type, a: Known, b: Known) -> Known {
    Known::of(op, ty, ty, [a, b, b])
}

fn without_range(known: Known) -> Known {
    Known::nothing(Type::int(known.width())).with_bits(known.maybe(), known.ones())
}

/// As the verifier has it. A product keeps its range only if both factors fit in half the width, and a shift to the
/// left only if the operand is not negative.
fn compute(op: Op, ty: Type, a: Known, b: Known) -> Known {
    let result = exactly(op, ty, a, b);
    let keeps_range = match op {
        Op::Mul => (a.range().unsigned.1 | b.range().unsigned.1) >> (ty.bits() / 2) == 0,
        Op::Shl => a.range().signed.0 >= 0,
        _ => true,
    };
    if keeps_range || result.value().is_some() { result } else { without_range(result) }
}

impl Number {
    pub fn constant(bits: u64) -> Number {
        Number { whole: Known::constant(Type::I64, bits), low: Known::constant(Type::I32, bits) }
    }

    pub fn any() -> Number {
        Number { whole: Known::nothing(Type::I64), low: Known::nothing(Type::I32) }
    }

    /// Any number of so many bits, extended.
    pub fn of_width(bits: u32, extension: Op) -> Number {
        let full = Range::full(bits);
        Number::between(full.bounds(if extension == Op::SExt { Sign::Signed } else { Sign::Unsigned }))
    }

    pub fn between(bounds: (i128, i128)) -> Number {
        let [whole, low] =
            [Type::I64, Type::I32].map(|ty| Known::nothing(ty).within(Range::wrapping(ty.bits(), bounds)));
        Number { whole, low }
    }

    /// What writing the low half leaves.
    pub fn from_low(low: Known) -> Number {
        Number { whole: low.resized(Op::ZExt, 64), low }
    }

    pub fn part(self, ty: Type) -> Known {
        if ty == Type::I64 { self.whole } else { self.low }
    }

    pub fn value(self) -> Option<i64> {
        self.whole.value().map(|bits| bits as i64)
    }

    pub fn least(self) -> i64 {
        self.whole.range().signed.0
    }

    /// Without a sign.
    pub fn greatest(self) -> u64 {
        self.whole.range().unsigned.1
    }

    pub fn fits(self, bits: u32) -> bool {
        bits == 64 || self.greatest() >> bits == 0
    }

    pub fn either(self, other: Number) -> Number {
        Number { whole: self.whole.either(other.whole), low: self.low.either(other.low) }
    }

    /// Lets each of the two learn from the other. An old kernel passes on only bits here.
    fn settled(self, kernel: Kernel) -> Number {
        let narrowed = self.whole.resized(Op::Trunc, 32);
        let low = match kernel {
            Kernel::Old => self.low.with_bits(self.whole.maybe(), self.whole.ones()),
            Kernel::New => self.low.both(narrowed),
        };
        let mut whole = self.whole.with_bits(low.maybe() | HIGH_HALF, low.ones());
        if kernel == Kernel::New {
            // Each end of a range keeps its high half, and takes the same end of the low one.
            let Range { unsigned, signed } = whole.range();
            let (least, greatest) = low.range().unsigned;
            let splice = |first: u64, last: u64| (first & HIGH_HALF | least, last & HIGH_HALF | greatest);
            let (first, last) = splice(signed.0 as u64, signed.1 as u64);
            whole =
                whole.within(Range { unsigned: splice(unsigned.0, unsigned.1), signed: (first as i64, last as i64) });
            if low.range().signed.0 >= 0 && whole.signs() > 32 {
                whole = whole.both(low.resized(Op::ZExt, 64));
            }
        }
        Number { whole, low }
    }

    /// The result of an instruction of this width. Of one that the verifier does not follow it knows nothing, not even
    /// that the high half is zero.
    pub fn apply(self, op: Op, ty: Type, other: Number, kernel: Kernel) -> Number {
        let constant = other.part(ty).value();
        let is_followed = match op {
            Op::Add | Op::Sub | Op::And => true,
            Op::Mul | Op::Or | Op::Xor => kernel == Kernel::New || constant.is_some(),
            Op::Shl | Op::LShr | Op::AShr => constant.is_some_and(|count| count < ty.bits().into()),
            _ => false,
        };
        if !is_followed {
            return Number::any();
        }
        if ty == Type::I32 {
            return Number::from_low(compute(op, ty, self.low, other.low));
        }
        let mut whole = compute(op, ty, self.whole, other.whole);
        if let Some(bits) = whole.value() {
            return Number::constant(bits);
        }
        // This is the first half of a sign extension, for which the range of the low half is kept.
        if op == Op::Shl && constant == Some(32) {
            let (least, greatest) = self.low.range().signed;
            let full = Range::full(64);
            let is_kept = |end: i64| kernel == Kernel::New || end >= 0;
            let least = if is_kept(least) { least << 32 } else { full.signed.0 };
            let greatest = if is_kept(greatest) { greatest << 32 } else { full.signed.1 };
            whole = whole.within(Range { signed: (least, greatest), ..full });
        }
        let low = match op {
            Op::LShr | Op::AShr => Known::nothing(Type::I32),
            Op::Shl if constant >= Some(32) => Known::nothing(Type::I32),
            _ => compute(op, Type::I32, self.low, other.low),
        };
        Number { whole, low }.settled(kernel)
    }

    /// Its low bits, as a narrow load from the stack gives them.
    pub fn cut(self, bits: u32) -> Number {
        if self.fits(bits) { self } else { Number::from_low(self.whole.resized(Op::Trunc, bits).resized(Op::ZExt, 32)) }
    }

    /// Its low bits, sign-extended to a width. The range survives only if it is all on one side of zero.
    pub fn sign_extended(self, bits: u32, ty: Type) -> Number {
        let (least, greatest) = self.part(ty).range().signed;
        let [first, last] = [least, greatest].map(|end| Type::int(bits).signed(end as u64).into());
        let is_kept = least >> (bits - 1) == greatest >> (bits - 1);
        let whole = if is_kept { Number::between((first, last)) } else { Number::of_width(bits, Op::SExt) };
        if ty == Type::I64 { whole } else { Number::from_low(whole.low) }
    }

    /// What is left where a comparison of this width has found it in one of these orders to another. An old kernel
    /// learns only from a constant, and nothing from an inequality.
    pub fn given(self, orders: Orders, ty: Type, other: Number, kernel: Kernel) -> Number {
        let other = other.part(ty);
        let learns = orders == Orders::EQUAL || other.value().is_some() && orders != !Orders::EQUAL;
        if kernel == Kernel::Old && !learns {
            return self;
        }
        self.with_part(ty, self.part(ty).given(orders, other), kernel)
    }

    /// What is left where a test has found these bits clear. That costs it its ranges.
    pub fn given_clear(self, mask: u64, ty: Type, kernel: Kernel) -> Number {
        let bare = Number { whole: without_range(self.whole), low: without_range(self.low) };
        bare.with_part(ty, bare.part(ty).with_bits(!mask, 0), kernel)
    }

    pub fn with_part(self, ty: Type, part: Known, kernel: Kernel) -> Number {
        if ty == Type::I32 {
            let whole = if self.fits(32) { self.whole.both(part.resized(Op::ZExt, 64)) } else { self.whole };
            return Number { whole, low: part }.settled(kernel);
        }
        // An old kernel makes the low half anew from the whole.
        let low = if kernel == Kernel::Old { part.resized(Op::Trunc, 32) } else { self.low };
        Number { whole: part, low }.settled(kernel)
    }
}
