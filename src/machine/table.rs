//! A row of an instruction table, as `build/` writes it. `docs/tables.md` gives the meaning of each column.

use std::num::NonZeroU8;

use super::{Class, Reg, RegSet};
use crate::target::Features;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Role {
    Use,
    /// Still read after the results are written.
    Late,
    Def,
    /// Written before the inputs are read.
    Early,
    Address,
    Scratch,
    Number,
    Code,
}

impl Role {
    pub fn is_result(self) -> bool {
        matches!(self, Role::Def | Role::Early)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Place {
    Free,
    Fixed(Reg),
    /// A result that takes the register of the operand with this number.
    Tied(u8),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OperandSpec {
    pub role: Role,
    pub class: Class,
    /// How much of a register is read or written; 0 if the operand is none.
    pub bits: u16,
    /// How much memory is accessed, if the operand is or may be memory.
    pub memory_bits: u16,
    pub place: Place,
}

impl OperandSpec {
    pub const fn new(role: Role, class: Class, bits: u16, memory_bits: u16, place: Place) -> OperandSpec {
        OperandSpec { role, class, bits, memory_bits, place }
    }

    pub fn is_input(&self) -> bool {
        !self.role.is_result() && self.role != Role::Scratch
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(crate) struct Traits: u16 {
        const COMMUTES = 1 << 0;
        const ALIGNED = 1 << 1;
        const EFFECT = 1 << 2;
        const BRANCH = 1 << 3;
        const CUSTOM = 1 << 4;
        const EXTENDS = 1 << 5;
        const READS_FLAGS = 1 << 6;
        const WRITES_FLAGS = 1 << 7;
        /// The flags tell whether the result is zero and whether it is negative.
        const RESULT_FLAGS = 1 << 8;
        /// All flags are those of a test of the result.
        const TESTS_RESULT = 1 << 9;
        /// It only tests its one input.
        const TESTS_INPUT = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    /// An operand of the row, and a displacement if it is an address.
    Operand(u8, i8),
    Register(Reg),
    Number(i64),
}

/// One machine instruction of a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub code: u32,
    pub fields: &'static [Field],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub name: &'static str,
    pub operands: &'static [OperandSpec],
    pub steps: &'static [Step],
    pub traits: Traits,
    pub needs: Features,
    pub clobbers: RegSet,
    pub cost: u8,
    /// If it is not 0, the next two rows are this one under a mask with a bit for so many of the result's: the first
    /// zeroes the lanes that are off, and the second takes them from an input.
    pub mask_bits: u8,
    /// The first result is zero from this bit up.
    pub zeroes: u8,
    /// The flags are those of the first of these operands less the second, in so many bits.
    pub compares: Option<([u8; 2], NonZeroU8)>,
}

impl Row {
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The number of the first result among the operands.
    pub fn result(&self) -> Option<usize> {
        self.operands.iter().position(|spec| spec.role.is_result())
    }

    /// The inputs, with their numbers among the operands.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, &'static OperandSpec)> + use<> {
        self.operands.iter().enumerate().filter(|(_, spec)| spec.is_input())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConditionCode {
    pub encoding: u8,
    pub opposite: u8,
    /// The code that says the same after a comparison with its operands exchanged.
    pub swapped: Option<u8>,
    /// It asks only whether a result is zero or negative.
    pub of_result: bool,
}

/// The rows that every target has. Its emitter writes them by the class of their registers.
pub(crate) mod row {
    /// A deleted instruction.
    pub const NOTHING: u16 = 0;
    /// Ends a block that has one edge.
    pub const JUMP: u16 = 1;
    /// `(to, from)`. These three exist only after allocation, and `Inst::number` is the bytes that must be moved.
    pub const COPY: u16 = 2;
    /// `(address, from)`
    pub const SPILL: u16 = 3;
    /// `(to, address)`
    pub const RELOAD: u16 = 4;
}

const fn shared(name: &'static str, operands: &'static [OperandSpec], traits: Traits) -> Row {
    Row {
        name,
        operands,
        steps: &[],
        traits: traits.union(Traits::CUSTOM),
        needs: Features(0),
        clobbers: RegSet(0),
        cost: 1,
        mask_bits: 0,
        zeroes: 64,
        compares: None,
    }
}

const TO: OperandSpec = OperandSpec::new(Role::Def, Class::Int, 64, 0, Place::Free);
const FROM: OperandSpec = OperandSpec::new(Role::Use, Class::Int, 64, 0, Place::Free);
const SLOT: OperandSpec = OperandSpec::new(Role::Address, Class::Int, 0, 64, Place::Free);

pub(crate) const SHARED_ROWS: [Row; 5] = [
    shared("nothing", &[], Traits::empty()),
    shared("jump", &[], Traits::empty()),
    shared("copy", &[TO, FROM], Traits::empty()),
    shared("spill", &[SLOT, FROM], Traits::EFFECT),
    shared("reload", &[TO, SLOT], Traits::empty()),
];
