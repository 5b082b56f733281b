//! Registers, addresses and machine instructions. They have one form before and after allocation.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Place, Role, Row};
use crate::ir::{NameId, SlotId, SymbolId, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Class {
    Int,
    /// Floats and vectors.
    Float,
    /// A bit for each lane of a vector.
    Mask,
    /// Floats that the CPU holds on a stack. They are allocated as if it had registers, and the target sees to the rest.
    Stack,
}

impl Class {
    pub const ALL: [Class; 4] = [Class::Int, Class::Float, Class::Mask, Class::Stack];
}

/// Each class has 32 numbers, in the order of `Class`. The flags take the last, and the virtual registers follow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(pub u32);

impl Reg {
    /// No register. In an operand that may be memory, it stands for the instruction's address.
    pub const NONE: Reg = Reg(u32::MAX);
    /// The flags, in sets of live registers.
    pub const FLAGS: Reg = Reg(127);
    const FIRST_VIRTUAL: u32 = 128;

    pub const fn physical(class: Class, number: u8) -> Reg {
        Reg(class as u32 * 32 + number as u32)
    }

    pub fn virtual_at(index: usize) -> Reg {
        Reg(index as u32 + Reg::FIRST_VIRTUAL)
    }

    pub fn is_some(self) -> bool {
        self != Reg::NONE
    }

    pub fn is_virtual(self) -> bool {
        (Reg::FIRST_VIRTUAL..u32::MAX).contains(&self.0)
    }

    /// A virtual register's place among them.
    pub fn index(self) -> usize {
        (self.0 - Reg::FIRST_VIRTUAL) as usize
    }

    /// A physical register's number within its class.
    pub const fn number(self) -> u8 {
        self.0 as u8 & 31
    }

    /// A physical register's class.
    pub const fn class(self) -> Class {
        match self.0 {
            0..32 => Class::Int,
            32..64 => Class::Float,
            64..96 => Class::Mask,
            _ => Class::Stack,
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            u32::MAX => f.write_str("-"),
            0..32 => write!(f, "r{}", self.0),
            32..64 => write!(f, "f{}", self.number()),
            64..96 => write!(f, "k{}", self.number()),
            96..127 => write!(f, "s{}", self.number()),
            127 => f.write_str("flags"),
            _ => write!(f, "v{}", self.index()),
        }
    }
}

/// A set of physical registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct RegSet(pub u128);

impl RegSet {
    /// The registers of a class whose numbers are the set bits.
    pub const fn numbered(class: Class, numbers: u32) -> RegSet {
        RegSet((numbers as u128) << (32 * class as u32))
    }

    /// A bit for the number of each member that is of the class.
    pub const fn numbers(self, class: Class) -> u32 {
        (self.0 >> (32 * class as u32)) as u32
    }

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet(0),
            [first, rest @ ..] => RegSet(1 << first.0 | RegSet::of(rest).0),
        }
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.meets(reg.into())
    }

    pub fn insert(&mut self, reg: Reg) {
        *self = self.with(reg.into());
    }

    pub fn remove(&mut self, reg: Reg) {
        *self = self.without(reg.into());
    }

    pub const fn with(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    pub const fn without(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }

    pub const fn within(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }

    pub const fn meets(self, other: RegSet) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = (self.0 != 0).then(|| Reg(self.0.trailing_zeros()))?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

/// The set is empty unless the register is a physical one.
impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> RegSet {
        // One load takes less than a shift of two words and a test of the range.
        static ALONE: [u128; Reg::FIRST_VIRTUAL as usize + 1] = {
            let mut sets = [0; _];
            let mut number = 0;
            while number < Reg::FIRST_VIRTUAL {
                sets[number as usize] = 1 << number;
                number += 1;
            }
            sets
        };
        RegSet(ALONE[reg.0.min(Reg::FIRST_VIRTUAL) as usize])
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        regs.into_iter().fold(RegSet(0), |set, reg| set.with(reg.into()))
    }
}

/// The part of an address that is known only once the frame or the program is laid out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum Anchor {
    None,
    Slot(SlotId),
    /// The allocator's area; the offset counts from its start.
    Spills,
    /// The arguments that the caller left on the stack.
    Incoming,
    /// The arguments for a callee.
    Outgoing,
    /// The end of the outgoing arguments, where the last dynamic allocation starts.
    Dynamic,
    Symbol(SymbolId),
    Runtime(NameId),
    Pool(u32),
    JumpTable(u32),
    /// An offset that the loader fills in.
    Patched(SymbolId),
}

/// `anchor + base + index * scale + offset`
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct Address {
    pub anchor: Anchor,
    pub base: Reg,
    pub index: Reg,
    pub offset: i32,
    pub scale: u8,
    /// The target's own: a segment, or the kind of reference to a symbol.
    pub mode: u8,
}

impl Address {
    pub const NONE: Address = Address::at(Anchor::None, 0);

    pub const fn at(anchor: Anchor, offset: i32) -> Address {
        Address { anchor, base: Reg::NONE, index: Reg::NONE, offset, scale: 1, mode: 0 }
    }

    pub const fn of(base: Reg, offset: i32) -> Address {
        Address { base, ..Address::at(Anchor::None, offset) }
    }

    pub const fn plus(self, offset: i32) -> Address {
        Address { offset: self.offset + offset, ..self }
    }
}

/// What is given to an input of a row.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg {
    Reg(Reg),
    Address(Address),
    Number(i64),
    Code(u8),
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Arg {
        Arg::Reg(reg)
    }
}

impl From<Address> for Arg {
    fn from(address: Address) -> Arg {
        Arg::Address(address)
    }
}

impl From<i64> for Arg {
    fn from(number: i64) -> Arg {
        Arg::Number(number)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Inst {
    pub row: u16,
    /// The condition code's place in the target's table.
    pub code: u8,
    /// For each of the row's operands.
    pub regs: [Reg; 6],
    pub address: Address,
    pub number: i64,
    /// The place of its further operands in `Body::extras`, or `Inst::NO_EXTRA`.
    pub extra: u32,
    /// The IR instruction that it was made for.
    pub source: Value,
    /// The one whose position it has: `source`, or a load that it does on the way, since that is what can fault.
    pub blamed: Value,
}

/// A register operand, and what the allocator must know of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub reg: Reg,
    pub role: Role,
    /// `Tied` counts among the extra operands.
    pub place: Place,
}

/// Operands that no row can list, for calls, returns and inline assembly.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extra {
    pub operands: SmallVec<[Operand; 6]>,
    /// It may hold registers that are operands too.
    pub clobbers: RegSet,
    /// Whatever the target's emitter needs besides.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Extra {
    pub fn read(&mut self, reg: Reg, from: Reg) {
        self.operands.push(Operand { reg, role: Role::Use, place: Place::Fixed(from) });
    }

    pub fn write(&mut self, reg: Reg, to: Reg) {
        self.operands.push(Operand { reg, role: Role::Def, place: Place::Fixed(to) });
    }
}

impl Inst {
    pub const NO_EXTRA: u32 = u32::MAX;

    pub const fn new(row: u16, source: Value) -> Inst {
        Inst {
            row,
            code: 0,
            regs: [Reg::NONE; 6],
            address: Address::NONE,
            number: 0,
            extra: Inst::NO_EXTRA,
            source,
            blamed: source,
        }
    }

    /// The same instruction, as if it had been made for another.
    pub const fn made_for(self, source: Value) -> Inst {
        Inst { source, blamed: source, ..self }
    }

    /// Another instruction to take the place of this one, with all of the row's operands.
    pub fn replaced_by(&self, row: u16, args: &[Arg]) -> Inst {
        Inst { blamed: self.blamed, ..Inst::with(row, args, self.source) }
    }

    pub fn as_copy(&self, to: Reg, from: Reg, bytes: u8) -> Inst {
        Inst { number: bytes.into(), ..self.replaced_by(super::row::COPY, &[Arg::Reg(to), Arg::Reg(from)]) }
    }

    /// An instruction with all of the row's operands, results included.
    #[inline]
    pub fn with(row: u16, args: &[Arg], source: Value) -> Inst {
        let mut inst = Inst::new(row, source);
        args.iter().enumerate().for_each(|(index, &arg)| inst.set(index, arg));
        inst
    }

    #[inline]
    pub fn set(&mut self, operand: usize, arg: Arg) {
        match arg {
            Arg::Reg(reg) => self.regs[operand] = reg,
            Arg::Address(address) => self.address = address,
            Arg::Number(number) => self.number = number,
            Arg::Code(code) => self.code = code,
        }
    }

    pub fn accesses_memory(&self, row: &Row) -> bool {
        row.operands.iter().zip(self.regs).any(|(spec, reg)| spec.memory_bits != 0 && !reg.is_some())
    }

    /// Calls `visit` on each register: the row's, the address's, then the extra ones. `Tied` counts in this order.
    #[inline]
    pub fn visit_regs(&mut self, row: &Row, extras: &mut [Extra], mut visit: impl FnMut(&mut Reg, Role, Place)) {
        let regs = self.regs;
        let present_before = |operand: usize| regs[..operand].iter().filter(|reg| reg.is_some()).count() as u8;
        let mut address_role = Role::Use;
        for (spec, reg) in row.operands.iter().zip(&mut self.regs) {
            match spec.place {
                _ if !reg.is_some() && spec.role == Role::Late => address_role = Role::Late,
                _ if !reg.is_some() => {}
                Place::Tied(input) => visit(reg, spec.role, Place::Tied(present_before(input.into()))),
                place => visit(reg, spec.role, place),
            }
        }
        // A sequence may write a result before its last access.
        if row.steps.len() > 1 {
            address_role = Role::Late;
        }
        let mut in_address = 0;
        for reg in [&mut self.address.base, &mut self.address.index].into_iter().filter(|reg| reg.is_some()) {
            visit(reg, address_role, Place::Free);
            in_address += 1;
        }
        for operand in extras.get_mut(self.extra as usize).into_iter().flat_map(|extra| &mut extra.operands) {
            let place = match operand.place {
                Place::Tied(input) => Place::Tied(present_before(regs.len()) + in_address + input),
                place => place,
            };
            visit(&mut operand.reg, operand.role, place);
        }
    }

    pub fn clobbers(&self, row: &Row, extras: &[Extra]) -> RegSet {
        extras.get(self.extra as usize).map_or(row.clobbers, |extra| extra.clobbers.with(row.clobbers))
    }
}
