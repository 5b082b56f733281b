//! What a target says of its vector instructions: where each lane of a result comes from.
//!
//! One description serves both ways. Read forwards, it lets a trace see through the instruction. Read backwards, it
//! tells what the operands must hold for a wanted result.

use smallvec::SmallVec;

use crate::ir::{Op, Type};
use crate::machine::{OperandSpec, Row};

/// The instructions of one CPU.
#[derive(Default)]
pub(crate) struct VectorTable {
    /// Among equally cheap ones, the first wins.
    pub movers: Vec<Mover>,
    pub arithmetic: Vec<Arithmetic>,
}

/// Where a lane of a result comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pick {
    /// An operand, and a lane of it.
    Lane(usize, usize),
    /// The first of two such lanes, provided that the second is zero.
    BesideZero([(usize, usize); 2]),
    /// This in each byte.
    Constant(u8),
    /// No whole lane.
    Unknown,
}

/// What decides a mover's picks. If it is an input, it is the last.
#[derive(Clone, Copy)]
pub(crate) enum Control {
    None,
    /// A number, of which the search may change some bits for each lane: from the first given, as many as the second.
    Number {
        base: u8,
        field: fn(usize) -> (usize, usize),
    },
    /// A vector with all ones or all zeros in each lane.
    Mask,
    /// A vector with the place of each lane, counted within the reach.
    Places,
    /// As `Mask`, but the instruction is not told: it follows from which operand has a zero.
    Implied,
}

/// What the search tries a mover for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// To bring lanes from their places in the operands.
    Permute,
    /// To take each lane from one of two vectors that have it in its place.
    Blend,
    /// To put a scalar into a lane.
    Insert,
    /// To put any two halves together.
    Join,
    /// To halve the width of lanes, however they get into the operands.
    Pack,
    /// To repeat a lane. With an operand in memory, it is made as a `Splat`.
    Splat,
    /// Nothing: it is only seen through.
    Trace,
}

/// The control of each lane of a result.
pub(super) type Choices = SmallVec<[u8; 32]>;

/// An instruction that only moves lanes. Sizes are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Mover {
    pub number: u16,
    pub row: &'static Row,
    /// The number of inputs beside the control.
    pub arity: usize,
    pub size: usize,
    pub lane: usize,
    /// `pick` and `field` describe this much of the result, and the rest is done alike.
    pub span: usize,
    /// No lane leaves its aligned group of this size.
    pub reach: usize,
    pub control: Control,
    /// Takes the lane's control, its number, and the number of lanes in the span.
    pub pick: fn(usize, usize, usize) -> Pick,
    pub usage: Use,
    /// In eighths of a simple instruction.
    pub cost: u32,
    /// Whether it is quicker among float operations or among those on integers, if that matters.
    pub is_float: Option<bool>,
}

impl Mover {
    pub(super) fn lanes(&self) -> usize {
        self.size / self.lane
    }

    pub(super) fn pick(&self, choice: u8, lane: usize) -> Pick {
        let count = self.span / self.lane;
        let start = lane & !(count - 1);
        match (self.pick)(choice.into(), lane - start, count) {
            Pick::Lane(operand, at) => Pick::Lane(operand, start + at),
            Pick::BesideZero(pair) => Pick::BesideZero(pair.map(|(operand, at)| (operand, start + at))),
            other => other,
        }
    }

    pub(super) fn input(&self, index: usize) -> &'static OperandSpec {
        self.row.inputs().nth(index).expect("the row has this input").1
    }
}

/// Which bytes of its operands a lane of a result is computed from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reads {
    /// So many of the low bytes of the same lane.
    Same(usize),
    /// The same lane of the first operand, and the first quadword of a second.
    Shifted,
    /// The lane with the same number, where lanes have this size.
    Narrow(usize),
    /// As `Narrow`, and the lane starts with those bytes.
    Extended(usize),
    /// Two neighbours, from the operands laid end to end within each 16 bytes.
    Pair,
}

/// An instruction that computes.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub number: u16,
    pub row: &'static Row,
    /// The row that does the same for the lower half.
    pub narrower: Option<u16>,
    pub lane: usize,
    pub reads: Reads,
    /// The operation and the type of the lanes, if that is all it does to each `Reads::Pair`.
    pub horizontal: Option<(Op, Type)>,
}

impl Arithmetic {
    /// The bytes of an operand that a lane of the result depends on, one bit for each.
    pub(super) fn read_by(&self, operand: usize, lane: usize) -> u64 {
        let per_block = 16 / self.lane;
        let (start, count) = match self.reads {
            Reads::Same(count) => (lane * self.lane, count),
            Reads::Shifted if operand == 0 => (lane * self.lane, self.lane),
            Reads::Shifted => (0, 8),
            Reads::Narrow(size) | Reads::Extended(size) => (lane * size, size),
            Reads::Pair if lane % per_block / (per_block / 2) != operand => return 0,
            Reads::Pair => (lane / per_block * 16 + lane % (per_block / 2) * 2 * self.lane, 2 * self.lane),
        };
        super::bytes::low_bits(count) << start
    }
}
