//! Folds as much of an address computation into an access as the target's addressing modes hold.

use super::Selector;
use crate::Result;
use crate::ir::{Function, Op, Promises, Value};
use crate::machine::{Address, Anchor, Reg};

/// How many levels of arithmetic are looked through.
const MAX_DEPTH: u32 = 4;
/// A pointer with so many uses is taken to be live all through the function.
const SHARED_BASE_USES: u32 = 8;

/// An address whose registers are still values, so that trying it commits to nothing.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub anchor: Anchor,
    pub base: Option<Value>,
    pub index: Option<Value>,
    pub scale: u8,
    pub offset: i32,
    /// The size of the access, or 0 if it is not known or there is none.
    pub bytes: u8,
}

impl Selector<'_, '_> {
    /// The address at which a pointer is accessed.
    pub fn address(&mut self, pointer: Value) -> Result<Address> {
        self.access(pointer, 0)
    }

    /// The same, for a target whose addressing modes depend on the size of the access.
    pub fn access(&mut self, pointer: Value, bytes: u8) -> Result<Address> {
        let address = self.fold_address(pointer, bytes)?;
        Ok(Address { mode: address.mode | self.backend.access_mode(self.function[pointer].ty), ..address })
    }

    /// A value as an addressing mode.
    pub fn sum(&mut self, value: Value) -> Result<Address> {
        self.fold_address(value, 0)
    }

    fn fold_address(&mut self, value: Value, bytes: u8) -> Result<Address> {
        let empty = Mode { anchor: Anchor::None, base: None, index: None, scale: 1, offset: 0, bytes };
        let mode = self.add(empty, value, 0).unwrap_or(Mode { base: Some(value), ..empty });
        if [mode.base, mode.index].contains(&Some(self.current)) {
            return Err(self.refusal(value));
        }
        self.backend.address(self, mode)
    }

    /// How many live instructions and edges use a value.
    pub fn uses(&self, value: Value) -> u32 {
        self.facts.uses[value]
    }

    /// Gives each value of a mode its register.
    pub fn in_registers(&mut self, mode: Mode) -> Result<Address> {
        let mut reg = |value: Option<Value>| value.map_or(Ok(Reg::NONE), |value| self.invariant_reg(value));
        let base = reg(mode.base)?;
        let index = if mode.index == mode.base { base } else { reg(mode.index)? };
        self.mark_used(mode.anchor);
        Ok(Address { anchor: mode.anchor, base, index, offset: mode.offset, scale: mode.scale, mode: 0 })
    }

    fn allowed(&self, mode: Mode) -> Option<Mode> {
        self.backend.allows(self, &mode).then_some(mode)
    }

    fn displaced(&self, mode: Mode, by: i64) -> Option<Mode> {
        self.allowed(Mode { offset: i64::from(mode.offset).checked_add(by)?.try_into().ok()?, ..mode })
    }

    /// `mode + value`, if the target has such a mode.
    fn add(&self, mode: Mode, value: Value, depth: u32) -> Option<Mode> {
        let opened = if depth <= MAX_DEPTH { self.open(mode, value, depth) } else { None };
        opened.or_else(|| self.add_register(mode, value))
    }

    fn add_register(&self, mode: Mode, value: Value) -> Option<Mode> {
        let as_base = mode.base.is_none().then(|| self.allowed(Mode { base: Some(value), ..mode })).flatten();
        as_base.or_else(|| mode.index.is_none().then(|| self.allowed(Mode { index: Some(value), ..mode })).flatten())
    }

    /// Adds the parts of `value` in place of its register.
    fn open(&self, mode: Mode, value: Value, depth: u32) -> Option<Mode> {
        let function = self.function;
        let inst = &function[value];
        let constant = inst.args.get(1).and_then(|&arg| function.as_signed_const(arg));
        match inst.op {
            Op::Const(bits) => self.displaced(mode, inst.ty.signed(bits)),
            Op::Slot(_) | Op::Symbol(_) | Op::Patched(_) | Op::TlsAddress(_) if mode.anchor == Anchor::None => {
                self.allowed(Mode { anchor: self.backend.anchor(self, value)?, ..mode })
            }
            Op::IntToPtr | Op::PtrToInt
                if inst.ty.address_space().or(function[inst.args[0]].ty.address_space()) == Some(0)
                    && depth <= 2 * MAX_DEPTH =>
            {
                self.open(mode, inst.args[0], depth + 1)
            }
            Op::Or if !inst.promises.contains(Promises::DISJOINT) => None,
            Op::Add | Op::PtrAdd | Op::Or if self.is_worth_folding(value, constant.is_some()) => {
                let a = inst.args[0];
                let b = inst.args[1];
                let both = |first, second| self.add(self.add(mode, first, depth + 1)?, second, depth + 1);
                // The parts of one operand may take the register that the other needs.
                let unopened = || self.add_register(self.add_register(mode, a)?, b);
                match constant {
                    Some(offset) => {
                        let folded = self.displaced(mode, offset).and_then(|mode| self.add(mode, a, depth + 1));
                        // The sum that is being selected cannot stand for itself, so its offset takes a register.
                        if value == self.current { folded.or_else(|| both(a, b)).or_else(unopened) } else { folded }
                    }
                    None => both(a, b).or_else(|| both(b, a)).or_else(unopened),
                }
            }
            Op::Shl if mode.index.is_none() && matches!(constant, Some(1..=3)) && self.is_worth_scaling(value) => {
                self.scaled(mode, inst.args[0], 1 << constant?)
            }
            Op::Mul if mode.index.is_none() && self.is_worth_scaling(value) => match constant? {
                scale @ (2 | 4 | 8) => self.scaled(mode, inst.args[0], scale as u8),
                factor @ (3 | 5 | 9) if mode.base.is_none() => self.allowed(Mode {
                    base: Some(inst.args[0]),
                    index: Some(inst.args[0]),
                    scale: factor as u8 - 1,
                    ..mode
                }),
                _ => None,
            },
            _ => None,
        }
    }

    fn scaled(&self, mode: Mode, index: Value, scale: u8) -> Option<Mode> {
        let inst = &self.function[index];
        let with = |index| self.allowed(Mode { index: Some(index), scale, ..mode });
        let offset =
            (inst.op == Op::Add && self.facts.uses[index] == 1).then(|| self.function.as_signed_const(inst.args[1]));
        let peeled =
            offset.flatten().and_then(|offset| self.displaced(with(inst.args[0])?, offset.checked_mul(scale.into())?));
        peeled.or_else(|| with(index))
    }

    /// Folding keeps a sum's operands alive in its place, which pays only if the sum then needs no register.
    fn is_worth_folding(&self, sum: Value, of_constant: bool) -> bool {
        let definition = &self.facts.definitions[sum];
        if sum == self.current || self.backend.folds_all_offsets() && of_constant {
            true
        } else if of_constant {
            !definition.is_passed
                && (self.function[sum].op == Op::PtrAdd || definition.is_address_only || self.is_close(sum))
        } else {
            // An access right behind a sum that is made anyway need not wait for it.
            let is_adjacent = self.position as u32 <= definition.position + 3;
            definition.block == self.block && !definition.is_passed && (is_adjacent || !self.is_needed(sum))
                || self.is_close(sum)
                || definition.is_address_only && self.is_offset_into_region(sum)
        }
    }

    /// Whether a pointer is a 32-bit offset from a base that many share, as in a sandbox or with compressed references.
    /// The base is live anyway, and the offset is the pointer as the program knows it, so the sum would be a third register.
    fn is_offset_into_region(&self, sum: Value) -> bool {
        let function = self.function;
        let (Op::PtrAdd, &[base, offset]) = (function[sum].op, &function[sum].args[..]) else { return false };
        let is_parameter = function[base].op == Op::Param && self.facts.definitions[base].block == Function::ENTRY;
        function[offset].op == Op::ZExt && (is_parameter || self.facts.uses[base] >= SHARED_BASE_USES)
    }

    fn is_worth_scaling(&self, product: Value) -> bool {
        let definition = &self.facts.definitions[product];
        product == self.current
            || definition.is_address_only
            || definition.block == self.block && !definition.is_passed
            || self.is_close(product)
    }

    /// Whether the value's one use is here, and here runs no more often than its own block.
    fn is_close(&self, value: Value) -> bool {
        let depths = &self.facts.flow.depths;
        self.facts.uses[value] == 1 && depths[self.block] <= depths[self.facts.definitions[value].block]
    }
}
