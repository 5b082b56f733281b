//! IEEE 754 with exact integers: each result is computed without error and then rounded once. It shares nothing with the
//! compiler's own arithmetic. Where the standard leaves a choice, this takes x86's: tininess is judged after rounding.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint, Sign};

/// The flags, as `fetestexcept` numbers them.
pub const INVALID: u32 = 1;
pub const DIVISION_BY_ZERO: u32 = 4;
pub const OVERFLOW: u32 = 8;
pub const UNDERFLOW: u32 = 16;
pub const INEXACT: u32 = 32;

/// The first four are numbered as for `fesetround`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Mode {
    Nearest = 0,
    Down = 0x400,
    Up = 0x800,
    Zero = 0xc00,
    NearestAway,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Format {
    pub name: &'static str,
    pub bits: u32,
    pub precision: i64,
    pub max_exponent: i64,
}

/// A finite one is `digits * 2^exponent`.
#[derive(Clone, Debug)]
pub enum Number {
    Finite { negative: bool, digits: BigUint, exponent: i64 },
    Infinite { negative: bool },
    Nan { signalling: bool },
}
use Number::*;

#[derive(Clone, Debug)]
pub enum Answer {
    Bits(BigUint),
    QuietNan,
    EitherZero,
    Anything,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub answer: Answer,
    pub flags: u32,
    /// What the standard leaves to the implementation.
    pub optional_flags: u32,
}

impl Outcome {
    pub fn new(answer: Answer, flags: u32) -> Outcome {
        Outcome { answer, flags, optional_flags: 0 }
    }
}

pub fn power(exponent: i64) -> BigUint {
    BigUint::from(1u8) << exponent
}

impl Number {
    pub fn new(whole: impl Into<BigInt>, exponent: i64) -> Number {
        let (sign, digits) = whole.into().into_parts();
        Finite { negative: sign == Sign::Minus, digits, exponent }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Nan { .. })
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Finite { digits, .. } if digits.bits() == 0)
    }

    fn is_negative(&self) -> bool {
        matches!(self, Finite { negative: true, .. } | Infinite { negative: true })
    }

    pub fn negated(mut self) -> Number {
        if let Finite { negative, .. } | Infinite { negative } = &mut self {
            *negative = !*negative;
        }
        self
    }

    /// A finite number, counted in units of `2^unit`, which divides it.
    fn in_units(&self, unit: i64) -> BigInt {
        let Finite { negative, digits, exponent } = self else { panic!("{self:?} is not finite") };
        BigInt::from_biguint(if *negative { Sign::Minus } else { Sign::Plus }, digits << (exponent - unit))
    }

    /// The exact sum of two numbers. A NaN means that the operation is invalid, here and below.
    pub fn plus(&self, other: &Number, mode: Mode) -> Number {
        match (self, other) {
            (Finite { exponent: a, .. }, Finite { exponent: b, .. }) => {
                let unit = *a.min(b);
                let sum = Number::new(self.in_units(unit) + other.in_units(unit), unit);
                let are_alike = self.is_negative() == other.is_negative();
                let zero_is_negative = if are_alike { self.is_negative() } else { mode == Mode::Down };
                if sum.is_zero() && zero_is_negative { sum.negated() } else { sum }
            }
            (Infinite { negative: a }, Infinite { negative: b }) if a != b => Nan { signalling: false },
            (Nan { .. }, _) | (Infinite { .. }, _) => self.clone(),
            _ => other.clone(),
        }
    }

    pub fn times(&self, other: &Number) -> Number {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Finite { digits: a, exponent: x, .. }, Finite { digits: b, exponent: y, .. }) => {
                Finite { negative, digits: a * b, exponent: x + y }
            }
            _ if self.is_zero() || other.is_zero() => Nan { signalling: false },
            _ => Infinite { negative },
        }
    }

    /// The quotient has more digits than any format, and the last is set if more would follow.
    pub fn over(&self, other: &Number) -> Number {
        const MORE: i64 = 256;
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Infinite { .. }, Infinite { .. }) => Nan { signalling: false },
            (_, Infinite { .. }) => Finite { negative, digits: BigUint::ZERO, exponent: 0 },
            _ if self.is_zero() && other.is_zero() => Nan { signalling: false },
            (Finite { digits: a, exponent: x, .. }, Finite { digits: b, exponent: y, .. }) if !other.is_zero() => {
                let scaled = a << MORE;
                let sticky = BigUint::from((&scaled % b).bits() != 0);
                Finite { negative, digits: (scaled / b) | sticky, exponent: x - y - MORE }
            }
            _ => Infinite { negative },
        }
    }

    pub fn remainder(&self, other: &Number) -> Number {
        match (self, other) {
            (Finite { .. }, Infinite { .. }) => self.clone(),
            (Finite { negative, exponent: a, .. }, Finite { exponent: b, .. }) if !other.is_zero() => {
                let exponent = *a.min(b);
                let digits = (self.in_units(exponent) % other.in_units(exponent)).into_parts().1;
                Finite { negative: *negative, digits, exponent }
            }
            _ => Nan { signalling: false },
        }
    }

    pub fn root(&self) -> Number {
        match self {
            _ if self.is_negative() && !self.is_zero() => Nan { signalling: false },
            Finite { negative, digits, exponent } => {
                let more = 256 + (exponent & 1);
                let square = digits << more;
                let root = square.sqrt();
                let sticky = BigUint::from(&root * &root != square);
                Finite { negative: *negative, digits: root | sticky, exponent: (exponent - more) / 2 }
            }
            _ => self.clone(),
        }
    }

    pub fn compare(&self, other: &Number) -> Option<Ordering> {
        if self.is_nan() || other.is_nan() {
            return None;
        }
        Some(match self.plus(&other.clone().negated(), Mode::Nearest) {
            difference if difference.is_nan() || difference.is_zero() => Ordering::Equal,
            difference if difference.is_negative() => Ordering::Less,
            _ => Ordering::Greater,
        })
    }

    /// As `compare`, with -0 below +0.
    pub fn is_below(&self, other: &Number) -> bool {
        self.compare(other).is_some_and(|order| order.then(other.is_negative().cmp(&self.is_negative())).is_lt())
    }

    /// Rounds to a multiple of `2^unit`, and tells whether that changed it.
    pub fn rounded_to(&self, unit: i64, mode: Mode) -> (Number, bool) {
        let &Finite { negative, ref digits, exponent } = self else { return (self.clone(), false) };
        if exponent >= unit {
            return (Finite { negative, digits: digits << (exponent - unit), exponent: unit }, false);
        }
        let kept = digits >> (unit - exponent);
        let rest = digits - (&kept << (unit - exponent));
        let is_inexact = rest.bits() != 0;
        let against_half = rest.cmp(&power(unit - exponent - 1));
        let goes_up = match mode {
            Mode::Nearest => against_half.is_gt() || against_half.is_eq() && kept.bit(0),
            Mode::NearestAway => against_half.is_ge(),
            Mode::Down => is_inexact && negative,
            Mode::Up => is_inexact && !negative,
            Mode::Zero => false,
        };
        (Finite { negative, digits: kept + u8::from(goes_up), exponent: unit }, is_inexact)
    }

    /// The exponent of the first digit of a finite number.
    fn order(&self) -> i64 {
        let Finite { digits, exponent, .. } = self else { panic!("{self:?} is not finite") };
        digits.bits() as i64 - 1 + exponent
    }

    pub fn to_integer(&self, bits: u32, is_signed: bool, mode: Mode) -> Outcome {
        let invalid = Outcome::new(Answer::Anything, INVALID);
        let (whole @ Finite { .. }, is_inexact) = self.rounded_to(0, mode) else { return invalid };
        let whole = whole.in_units(0);
        let size = BigInt::from(power(bits.into()));
        let least = if is_signed { -(&size >> 1u32) } else { BigInt::ZERO };
        if whole < least || whole >= &least + &size {
            return invalid;
        }
        Outcome::new(Answer::Bits(((whole + &size) % size).into_parts().1), if is_inexact { INEXACT } else { 0 })
    }
}

impl Format {
    pub fn min_exponent(self) -> i64 {
        1 - self.max_exponent
    }

    /// The x87's format stores its first digit too.
    fn stored_digits(self) -> i64 {
        self.precision - i64::from(self.bits != 80)
    }

    fn pack(self, negative: bool, biased_exponent: i64, digits: &BigUint) -> BigUint {
        let stored = digits % power(self.stored_digits());
        (BigUint::from(negative) << (self.bits - 1))
            | (BigUint::from(biased_exponent as u64) << self.stored_digits())
            | stored
    }

    pub fn decode(self, bits: &BigUint) -> Number {
        let negative = bits.bit((self.bits - 1).into());
        let all_ones = 2 * self.max_exponent + 1;
        let biased = i64::try_from(bits >> self.stored_digits()).unwrap() & all_ones;
        let unit = power(self.precision - 1);
        let fraction = bits % &unit;
        match biased {
            0 => Finite { negative, digits: fraction, exponent: self.min_exponent() - self.precision + 1 },
            _ if biased < all_ones => {
                Finite { negative, digits: fraction | unit, exponent: biased - self.max_exponent - self.precision + 1 }
            }
            _ if fraction.bits() == 0 => Infinite { negative },
            _ => Nan { signalling: !fraction.bit(self.precision as u64 - 2) },
        }
    }

    /// The bits of the rounded number, and the flags that rounding raises.
    pub fn encode(self, number: &Number, mode: Mode) -> (BigUint, u32) {
        let unit = power(self.precision - 1);
        let all_ones = 2 * self.max_exponent + 1;
        let negative = number.is_negative();
        match number {
            Nan { signalling } => {
                return (self.pack(false, all_ones, &(&unit | &unit >> (1 + u8::from(*signalling)))), 0);
            }
            Infinite { .. } => return (self.pack(negative, all_ones, &unit), 0),
            _ if number.is_zero() => return (self.pack(negative, 0, &BigUint::ZERO), 0),
            _ => {}
        }
        let (unbounded, _) = number.rounded_to(number.order() - self.precision + 1, mode);
        if unbounded.order() > self.max_exponent {
            let stays_finite = mode == Mode::Zero || mode == if negative { Mode::Up } else { Mode::Down };
            let largest = self.pack(negative, all_ones - 1, &(power(self.precision) - 1u8));
            return (if stays_finite { largest } else { self.pack(negative, all_ones, &unit) }, OVERFLOW | INEXACT);
        }
        let order = unbounded.order().max(self.min_exponent());
        let (rounded, is_inexact) =
            number.rounded_to(number.order().max(self.min_exponent()) - self.precision + 1, mode);
        let digits = rounded.rounded_to(order - self.precision + 1, mode).0.in_units(order - self.precision + 1);
        let biased = if *digits.magnitude() < unit { 0 } else { order + self.max_exponent };
        let flags = match is_inexact {
            true if unbounded.order() < self.min_exponent() => UNDERFLOW | INEXACT,
            true => INEXACT,
            false => 0,
        };
        (self.pack(negative, biased, digits.magnitude()), flags)
    }

    /// What an operation gives whose exact result on numbers is `compute`'s.
    pub fn finish(self, operands: &[Number], mode: Mode, compute: impl FnOnce() -> Number) -> Outcome {
        if operands.iter().any(Number::is_nan) {
            return Outcome::new(Answer::QuietNan, signalled(operands));
        }
        let exact = compute();
        if exact.is_nan() {
            return Outcome::new(Answer::QuietNan, INVALID);
        }
        let (bits, flags) = self.encode(&exact, mode);
        Outcome::new(Answer::Bits(bits), flags)
    }
}

/// The flag for a signalling NaN among the operands.
pub fn signalled(operands: &[Number]) -> u32 {
    if operands.iter().any(|operand| matches!(operand, Nan { signalling: true })) { INVALID } else { 0 }
}
