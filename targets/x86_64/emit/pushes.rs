//! Stack arguments by `push`, which is a quarter as long as a store.
//!
//! The frame has room for the arguments of its calls, so the stack pointer never has to move for one. Where that pays,
//! it is raised past the arguments, and the pushes bring it back. Only the emitter knows of this: the passes before it
//! see plain stores, which they may merge or move like any other.

use std::ops::Range;

use iced_x86::Code;

use super::super::table::{reg, row};
use super::Emitter;
use crate::Result;
use crate::machine::{Address, Anchor, Arg, Inst, Role, Traits, row as shared};

/// The length of the instruction that raises the stack pointer.
const RAISING_BYTES: usize = 5;

/// What a store of an integer argument stores.
fn stored(inst: &Inst) -> Option<Arg> {
    match inst.row {
        _ if inst.address.anchor != Anchor::Outgoing => None,
        row::STORE32 | row::STORE64 => Some(Arg::Reg(inst.regs[1])),
        row::STORE32_I | row::STORE64_I => Some(Arg::Number((inst.number as i32).into())),
        _ => None,
    }
}

impl Emitter<'_> {
    /// The bytes of the arguments that these instructions store first, if they go down word by word to the lowest.
    fn pushes_from(&self, insts: Range<usize>) -> Option<i32> {
        let first = &self.body.insts[insts.start];
        let mut next = first.address.offset;
        let mut saved = 0;
        for inst in &self.body.insts[insts] {
            let row = self.body.row(inst);
            if next < 0 {
                return (saved > RAISING_BYTES).then_some(first.address.offset + 8);
            } else if let Some(value) = stored(inst)
                && inst.address.offset == next
            {
                saved += if matches!(value, Arg::Number(-128..128)) { 6 } else { 3 };
                next -= 8;
            } else {
                // Anything else must reach the stack by an address, which can be corrected.
                let is_opaque = inst.row > shared::RELOAD && row.is(Traits::CUSTOM | Traits::EFFECT);
                let has_scratch = row.operands.iter().any(|spec| spec.role == Role::Scratch);
                if is_opaque || has_scratch || inst.row == shared::JUMP || inst.address.anchor == Anchor::Outgoing {
                    return None;
                }
            }
        }
        None
    }

    /// Emits the first of these instructions as a `push`, if it stores an argument and that pays.
    pub(super) fn push_argument(&mut self, insts: Range<usize>) -> Result<bool> {
        let Some(value) = stored(&self.body.insts[insts.start]) else { return Ok(false) };
        if self.raised == 0 {
            let Some(bytes) = self.pushes_from(insts) else { return Ok(false) };
            self.put(Code::Lea_r64_m, &[Arg::Reg(reg::RSP), Arg::Address(Address::of(reg::RSP, bytes))])?;
            self.raised = bytes;
            self.depth_is(self.depth() - bytes);
        }
        let code = match value {
            Arg::Number(-128..128) => Code::Pushq_imm8,
            Arg::Number(_) => Code::Pushq_imm32,
            _ => Code::Push_r64,
        };
        self.put(code, &[value])?;
        self.raised -= 8;
        self.depth_is(self.depth() - self.raised);
        Ok(true)
    }
}
