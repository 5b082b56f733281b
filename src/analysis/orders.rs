//! How two integers can stand to each other. A comparison is a set of these, so to learn one is to intersect.

use crate::ir::Op;

bitflags::bitflags! {
    /// Below and above are said without sign, less and greater with it. Exactly one of the five holds of any two numbers.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(crate) struct Orders: u8 {
        const BELOW_AND_LESS = 1;
        const BELOW_AND_GREATER = 2;
        const EQUAL = 4;
        const ABOVE_AND_LESS = 8;
        const ABOVE_AND_GREATER = 16;
    }
}

/// One way to read bits as numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Sign {
    Unsigned,
    Signed,
}

impl Sign {
    pub const BOTH: [Sign; 2] = [Sign::Unsigned, Sign::Signed];

    pub fn less(self) -> Orders {
        Orders::BELOW_AND_LESS | if self == Sign::Signed { Orders::ABOVE_AND_LESS } else { Orders::BELOW_AND_GREATER }
    }

    pub fn at_most(self) -> Orders {
        self.less() | Orders::EQUAL
    }

    pub fn greater(self) -> Orders {
        self.less().swapped()
    }

    pub fn at_least(self) -> Orders {
        self.at_most().swapped()
    }
}

impl Orders {
    /// Those in which a test is true, if it depends on nothing else.
    pub fn of(op: Op) -> Option<Orders> {
        Some(match op {
            Op::Eq => Orders::EQUAL,
            Op::Ne => !Orders::EQUAL,
            Op::Ult | Op::USubO => Sign::Unsigned.less(),
            Op::Ule => Sign::Unsigned.at_most(),
            Op::Ugt => Sign::Unsigned.greater(),
            Op::Uge => Sign::Unsigned.at_least(),
            Op::Slt => Sign::Signed.less(),
            Op::Sle => Sign::Signed.at_most(),
            Op::Sgt => Sign::Signed.greater(),
            Op::Sge => Sign::Signed.at_least(),
            _ => return None,
        })
    }

    /// The same, said of the second number.
    pub fn swapped(self) -> Orders {
        Orders::from_bits_retain(self.bits().reverse_bits() >> 3)
    }

    pub fn implies(self, other: Orders) -> bool {
        other.contains(self)
    }

    /// The outcome of a test, if all of these agree on it.
    pub fn decide(self, test: Orders) -> Option<bool> {
        if self.implies(test) { Some(true) } else { self.implies(!test).then_some(false) }
    }

    /// How `a` stands to `c`, if these are for `a` and `b` and `next` for `b` and `c`.
    pub fn then(self, next: Orders) -> Orders {
        if self == Orders::EQUAL {
            return next;
        }
        if next == Orders::EQUAL {
            return self;
        }
        let strict_orders = Sign::BOTH.into_iter().flat_map(|sign| [sign.less(), sign.greater()]);
        strict_orders.fold(Orders::all(), |result, strict| {
            let is_chain = (self | next).implies(strict | Orders::EQUAL);
            if is_chain { result & (strict | self & next & Orders::EQUAL) } else { result }
        })
    }
}
