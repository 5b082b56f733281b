//! What is known of a scalar's bits on every path. Nothing here rests on a promise of the input.

use crate::ir::{Function, Op, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Known {
    maybe: u64,
    ones: u64,
    signs: u8,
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
        Known { maybe: ty.lane_mask(), ones: 0, signs: 1 }
    }

    pub fn constant(ty: Type, bits: u64) -> Known {
        Known::new(ty, bits, bits, 1)
    }

    fn new(ty: Type, maybe: u64, ones: u64, signs: u32) -> Known {
        let width = ty.lane_bits();
        let maybe = maybe & ty.lane_mask();
        let ones = ones & ty.lane_mask();
        let equal = (maybe << (64 - width)).leading_zeros().max((ones << (64 - width)).leading_ones());
        Known { maybe, ones, signs: signs.max(equal).clamp(1, width) as u8 }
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
        self.signs.into()
    }

    pub fn value(self) -> Option<u64> {
        (self.maybe == self.ones).then_some(self.ones)
    }

    /// The least and the greatest that it can be, read as signed.
    pub fn signed_bounds(self, ty: Type) -> (i64, i64) {
        let sign = 1 << (ty.bits() - 1);
        let by_signs = i64::MAX >> (64 - ty.bits() + self.signs() - 1);
        let least = ty.signed(self.ones | self.maybe & sign);
        let greatest = ty.signed(self.maybe & (!sign | self.ones));
        (least.max(!by_signs), greatest.min(by_signs))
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
        Known { maybe: self.maybe | other.maybe, ones: self.ones & other.ones, signs: self.signs.min(other.signs) }
    }

    /// What is known of a value that is both.
    pub fn both(self, other: Known) -> Known {
        Known { maybe: self.maybe & other.maybe, ones: self.ones | other.ones, signs: self.signs.max(other.signs) }
    }

    /// What follows for a result of at most 64 bits. `from` is the type of the first operand.
    pub fn of(op: Op, ty: Type, from: Type, [a, b, c]: [Known; 3]) -> Known {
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
            (Op::Mul, _) => {
                let high = a.maybe.checked_mul(b.maybe).map_or(u64::MAX, smear);
                (high & !low_ones(a.maybe.trailing_zeros() + b.maybe.trailing_zeros()), 0, 1)
            }
            (Op::UMulHi, _) => (smear(((u128::from(a.maybe) * u128::from(b.maybe)) >> width) as u64), 0, 1),
            (Op::UDiv, _) => (smear(a.maybe / b.ones.max(1)), 0, 1),
            (Op::URem, _) if b.ones != 0 => (smear(a.maybe.min(b.maybe - 1)), 0, 1),
            (Op::Shl, Some(count)) => (a.maybe << count, a.ones << count, a.signs().saturating_sub(count)),
            (Op::Shl, None) => (!low_ones(a.maybe.trailing_zeros()), 0, 1),
            (Op::LShr, Some(count)) => (a.maybe >> count, a.ones >> count, 1),
            (Op::LShr | Op::URem, _) => (smear(a.maybe), 0, 1),
            (Op::AShr, Some(count)) => {
                ((ty.signed(a.maybe) >> count) as u64, (ty.signed(a.ones) >> count) as u64, a.signs() + count)
            }
            (Op::AShr, None) => (u64::MAX, 0, a.signs()),
            (Op::Bswap, _) => (a.maybe.swap_bytes() >> (64 - width), a.ones.swap_bytes() >> (64 - width), 1),
            (Op::Ctpop | Op::Ctlz | Op::Cttz, _) => (smear(width.into()), 0, 1),
            (Op::UMin, _) => (smear(a.maybe.min(b.maybe)), 0, fewest_signs),
            (Op::UMax | Op::SMin | Op::SMax, _) => return a.either(b),
            (Op::Select, _) => return b.either(c),
            (Op::ZExt, _) => (a.maybe, a.ones, 1),
            (Op::SExt, _) => (signed(a.maybe), signed(a.ones), a.signs() + width - from.bits()),
            (Op::Trunc, _) => (a.maybe, a.ones, a.signs().saturating_sub(from.bits() - width)),
            _ => return Known::nothing(ty),
        };
        Known::new(ty, maybe, ones, signs)
    }
}
