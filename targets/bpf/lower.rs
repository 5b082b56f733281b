//! Selection that no table can say: addressing, the addresses of slots and symbols, and what ends a function.

use super::data::plain_section;
use super::passes::addresses::split;
use super::passes::placeholders::{FIELD_OFFSET, Question};
use super::table::{TABLES, row};
use super::{Bpf, calls, inline_asm};
use crate::Result;
use crate::ir::{Callee, Op, SymbolKind, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, Reg};
use crate::select::{Lowering, Mode, Selector, Tables};

/// Leaves room for the slot's own offset in the 16 bits of an access.
const MAX_SLOT_OFFSET: u32 = 1 << 14;

fn address(s: &mut Selector, anchor: Anchor, offset: i32) -> Reg {
    s.mark_used(anchor);
    s.emit(row::ADDRESS, &[Arg::Address(Address::at(anchor, offset))])
}

impl Lowering for Bpf {
    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn class_of(&self, _ty: Type) -> Class {
        Class::Int
    }

    fn allows(&self, s: &Selector, mode: &Mode) -> bool {
        let fits = |question: Question| question.kind == FIELD_OFFSET && i16::try_from(question.value).is_ok();
        mode.index.is_none()
            && match mode.anchor {
                Anchor::Slot(_) => mode.base.is_none() && mode.offset.unsigned_abs() < MAX_SLOT_OFFSET,
                Anchor::Patched(symbol) => {
                    mode.offset == 0
                        && (mode.base.is_none() || Question::of(&s.cx.module.symbols[symbol]).is_some_and(fits))
                }
                _ => i16::try_from(mode.offset).is_ok(),
            }
    }

    fn anchor(&self, s: &Selector, value: Value) -> Option<Anchor> {
        match s.function[value].op {
            Op::Slot(slot) => Some(Anchor::Slot(slot)),
            Op::Patched(symbol) => Some(Anchor::Patched(symbol)),
            _ => None,
        }
    }

    fn folds_all_offsets(&self) -> bool {
        true
    }

    fn address_of(&self, s: &mut Selector, leaf: Value) -> Result<Reg> {
        match s.function[leaf].op {
            Op::Slot(slot) => Ok(address(s, Anchor::Slot(slot), 0)),
            Op::Symbol(symbol) => Ok(address(s, Anchor::Symbol(symbol), 0)),
            Op::Runtime(name) => Err(calls::no_library(&s.function.names[name])),
            _ => Err(s.refusal(leaf)),
        }
    }

    /// Loaders agree on an offset in a wide load only for a static variable, and the kernel only if it is inside.
    fn fixed_sum(&self, s: &mut Selector, sum: Value) -> Result<Option<Reg>> {
        let (base, offset) = split(s.function, sum);
        let Ok(offset) = i32::try_from(offset) else { return Ok(None) };
        Ok(match s.function[base].op {
            Op::Slot(slot) if offset.unsigned_abs() < MAX_SLOT_OFFSET => Some(address(s, Anchor::Slot(slot), offset)),
            Op::Symbol(id) => {
                let symbol = &s.cx.module.symbols[id];
                let is_inside = matches!(symbol.kind, SymbolKind::Variable { size, .. } if (offset as u64) < size);
                (is_inside && symbol.is_local() && plain_section(symbol).is_some())
                    .then(|| address(s, Anchor::Symbol(id), offset))
            }
            _ => None,
        })
    }

    fn low_bit(&self, s: &mut Selector, passed: Reg) -> Reg {
        s.emit(row::AND64_I, &[Arg::Reg(passed), Arg::Number(1)])
    }

    fn lower_entry(&self, s: &mut Selector) -> Result<()> {
        calls::entry(s);
        Ok(())
    }

    fn lower(&self, s: &mut Selector, value: Value) -> Result<bool> {
        let function = s.function;
        match function[value].op {
            Op::Call(id) | Op::AsmGoto(id) => match &function.calls[id].callee {
                Callee::Pointer => calls::call(s, value, &function.calls[id].signature)?,
                Callee::Asm(assembly) => inline_asm::lower(s, value, assembly)?,
                Callee::Intrinsic(..) => return Ok(false),
            },
            Op::Return => calls::ret(s, value)?,
            Op::Unreachable => calls::unreachable(s),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
