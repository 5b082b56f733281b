//! What the input says of the variables of its source, and how that is kept true while passes change the code.
//!
//! A [`Record`] is no instruction and no use of a value, so no pass can see one, and `-g` cannot change the code.
//! Before the first pass, the records and the control flow round them are frozen as an [`Input`]. From then on a
//! [`Tracker`] answers two questions:
//!
//! - Where in the input did this instruction come from? Its `Origin::debug` is a *point*, which passes hand on as they
//!   would a location.
//! - Which value now stands for that value of the input? Each has a [`Name`], which follows the copies that
//!   `Function::replace` leaves.
//!
//! What a variable holds at an instruction is then worked out on the input, which no pass can have spoilt. Moving or
//! deleting code can lose a value, but never leaves a stale one. `docs/debugging.md` has the few things that a pass must
//! tell the tracker.

mod copies;
mod expression;
mod input;
mod tracker;

use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

pub(crate) use expression::{Expression, Fragment, Gives, WHOLE, Word};
pub(crate) use input::{Binding, Change, Input, Variable, WriteKind, overlap};
pub(crate) use tracker::{Name, Point, Site, Tracker};

use super::hash::Map;
use super::metadata::Field;
use super::{Block, Function, MdId, Op, SlotId, SymbolId, Type, Value};

/// `#dbg_value` or `#dbg_declare`.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// The instruction that it stands before.
    pub before: Value,
    pub kind: RecordKind,
    /// The `DILocalVariable`.
    pub variable: MdId,
    /// The `DIExpression`, or `MdId::NONE` for an empty one.
    pub expression: MdId,
    /// The `DILocation`, which tells inlined copies of the variable apart.
    pub location: MdId,
    pub operands: SmallVec<[(Type, Operand); 1]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum RecordKind {
    /// The variable has this value from here on.
    Value,
    /// As `Value`, and it has had that value since it last changed.
    Read,
    /// The variable lives at this address.
    Declare,
}

/// Constants are spelled out, since making a leaf for one would renumber the function's values.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Operand {
    Value(Value),
    Bits(u64),
    /// A constant of more than 64 bits, laid out as for `Op::Bytes`.
    Bytes(Arc<[u8]>),
    Symbol(SymbolId),
    /// With the size that it had. A pass that gives it another has put something else there.
    Slot(SlotId, u64),
    Unknown,
}

impl Operand {
    /// A value, or what it stands for if it is a leaf.
    pub fn of(function: &Function, value: Value) -> Operand {
        match function[value].op {
            Op::Const(bits) => Operand::Bits(bits),
            Op::Bytes(bytes) => Operand::Bytes(function.bytes[bytes].clone()),
            Op::Symbol(symbol) => Operand::Symbol(symbol),
            Op::Slot(slot) => Operand::Slot(slot, function.slots[slot].size),
            op if op.is_leaf() => Operand::Unknown,
            _ => Operand::Value(value),
        }
    }
}

impl Record {
    /// Gives its metadata nodes and symbols their numbers in another module.
    pub fn renumber(&mut self, mut node: impl FnMut(MdId) -> MdId, mut symbol: impl FnMut(SymbolId) -> SymbolId) {
        for id in [&mut self.variable, &mut self.expression, &mut self.location] {
            *id = id.present().map_or(MdId::NONE, &mut node);
        }
        for (_, operand) in &mut self.operands {
            if let Operand::Symbol(id) = operand {
                *id = symbol(*id);
            }
        }
    }
}

impl Function {
    /// What a record at this position of a finished block stands before. Lifetime markers may yet be dropped.
    pub fn record_anchor(&self, block: Block, position: usize) -> Option<Value> {
        let is_marker = |value: Value| matches!(self[value].op, Op::LifetimeStart(_) | Op::LifetimeEnd(_));
        self.blocks[block].insts.get(position..)?.iter().copied().find(|&value| !is_marker(value))
    }

    /// The `DILocation` of an `Origin::debug`, which may be a point.
    #[inline]
    pub fn location(&self, debug: MdId) -> MdId {
        self.tracker.as_ref().and_then(|tracker| tracker.point(debug)).map_or(debug, |point| point.location)
    }

    /// Says that a value is about to differ from what the input computed, if only in bits that no user reads. For the
    /// address of a slot, it says that the slot is to hold other things as well.
    pub fn forget_value(&mut self, value: Value) {
        if let Some(tracker) = &mut self.tracker {
            tracker.forgotten.push(value);
        }
    }

    /// Lets the tracker catch up. A pass that overwrites dead instructions loses fewer variables if this comes first.
    pub fn settle_names(&mut self) {
        self.with_tracker(|tracker, function| tracker.settle(function));
    }

    pub fn with_tracker(&mut self, work: impl FnOnce(&mut Tracker, &mut Function)) {
        if let Some(mut tracker) = self.tracker.take() {
            work(&mut tracker, self);
            self.tracker = Some(tracker);
        }
    }
}

/// The number of one of DWARF's constants, which a field gives by its name or as it is.
pub(crate) fn constant(field: Field) -> Option<u16> {
    static NUMBERS: LazyLock<Map<&[u8], u16>> = LazyLock::new(|| {
        let tags = (0..0x100).chain(0x4100..0x4110).map(|number| (gimli::DwTag(number).static_string(), number));
        let languages = (0..0x100).map(|number| (gimli::DwLang(number).static_string(), number));
        let small = (0..=u8::MAX).flat_map(|number| {
            let names = [
                gimli::DwOp(number).static_string(),
                gimli::DwAte(number).static_string(),
                gimli::DwCc(number).static_string(),
                gimli::DwVirtuality(number).static_string(),
            ];
            names.map(|name| (name, number.into()))
        });
        tags.chain(languages).chain(small).filter_map(|(name, number)| Some((name?.as_bytes(), number))).collect()
    });
    NUMBERS.get(field.0).copied().or_else(|| field.int()?.try_into().ok())
}
