//! Indirect calls, indirect jumps and returns: every branch whose target the code does not spell out is written here.

use gimli::X86_64;
use gimli::write::CallFrameInstruction as Cfi;
use iced_x86::Code;

use super::super::abi;
use super::super::emit::{CALL, Emitter, JMP};
use super::super::frame::dwarf;
use super::super::lower::Mode;
use super::super::table::reg;
use super::fences::LFENCE;
use super::thunks::Thunk;
use crate::Result;
use crate::ir::Attributes;
use crate::machine::{Address, Arg};

const RETURN_THUNK: &str = "__x86_return_thunk";
/// Where thunks take their target. A call may change it in every convention, since a PLT entry does.
const TARGET: Arg = Arg::Reg(reg::R11);

/// The prefix that lets a branch land where there is no mark.
const NOTRACK: u8 = 0x3e;
const CS: u8 = 0x2e;
const INT3: u8 = 0xcc;

impl Emitter<'_> {
    /// A call or jump to the address in a register or in memory, with no thunk.
    pub fn branch_through(&mut self, code: Code, mut target: Arg, is_tracked: bool) -> Result<()> {
        if self.hardening.tracks_branches && !is_tracked {
            // The prefix is a segment's, and an instruction can have only one of those.
            if matches!(target, Arg::Address(Address { mode: Mode::FS | Mode::GS, .. })) {
                target = self.load_target(target)?;
            }
            self.prefix(NOTRACK);
        }
        self.put(code, &[target])?;
        if code == Code::Jmp_rm64 && self.hardening.traps_after_jumps {
            self.bytes(&[INT3]);
        }
        Ok(())
    }

    fn load_target(&mut self, target: Arg) -> Result<Arg> {
        if !matches!(target, Arg::Reg(reg::R11)) {
            self.transfer(TARGET, target, 8)?;
        }
        Ok(TARGET)
    }

    fn go_to_thunk(&mut self, opcode: u8, name: &str) {
        if self.hardening.prefixes_thunks {
            self.prefix(CS);
        }
        self.go_to_named(opcode, name);
    }

    /// An indirect call, or the jump of a tail call.
    pub fn call_through(&mut self, code: Code, target: Arg, is_tracked: bool) -> Result<()> {
        let Some(thunk) = self.hardening.call_thunk else { return self.branch_through(code, target, is_tracked) };
        self.load_target(target)?;
        // The shared thunk's own jump is tracked.
        if thunk == Thunk::Fence && !is_tracked {
            self.fence();
            return self.branch_through(code, TARGET, false);
        }
        self.go_to_thunk(if code == Code::Call_rm64 { CALL } else { JMP }, thunk.name());
        Ok(())
    }

    /// A jump to a block whose address is taken. Our own thunks are written out in place, since the unwind table of
    /// a shared one could not describe this function's frame.
    pub fn jump_through(&mut self, target: Arg) -> Result<()> {
        let Some(thunk) = self.hardening.jump_thunk else { return self.branch_through(Code::Jmp_rm64, target, true) };
        self.load_target(target)?;
        match thunk {
            Thunk::External => self.go_to_thunk(JMP, thunk.name()),
            Thunk::Fence => {
                self.fence();
                self.branch_through(Code::Jmp_rm64, TARGET, true)?;
            }
            Thunk::Retpoline => {
                // call 2f; 1: pause; lfence; jmp 1b; 2:
                self.before_effect();
                self.bytes(&[&[CALL, 7, 0, 0, 0, 0xf3, 0x90][..], &LFENCE, &[0xeb, -7i8 as u8]].concat());
                self.depth_is(self.depth() + 8);
                self.transfer(Arg::Address(Address::of(reg::RSP, 0)), TARGET, 8)?;
                self.put(Code::Retnq, &[])?;
                self.bytes(&[INT3]);
                self.depth_is(self.depth());
            }
        }
        Ok(())
    }

    /// Returns, once the frame is down, and takes `popped` bytes of arguments off the stack.
    pub fn return_popping(&mut self, popped: u16) -> Result<()> {
        let function = self.function;
        let uses_thunk = function.attributes.contains(Attributes::RETURN_THUNK)
            && *self.cx.module.symbols[function.symbol].name != *RETURN_THUNK.as_bytes();
        // A jump in place of the return would find no landing mark, and would leave an entry on the shadow stack.
        let can_jump = !uses_thunk && !self.hardening.tracks_branches && !self.hardening.has_shadow_stack;
        if self.hardening.fences_returns && can_jump && !abi::saved_by(function).contains(reg::R11) {
            return self.return_by_jump(popped);
        }
        if !uses_thunk || popped == 0 {
            return self.return_from_stack(popped, uses_thunk);
        }
        // The thunk pops no arguments, so the return address moves up to the last of them.
        let rest = i32::from(popped) - 8;
        self.unwind(Cfi::RememberState);
        self.put(Code::Pop_rm64, &[Arg::Address(Address::of(reg::RSP, rest))])?;
        self.unwind(Cfi::CfaOffset(0));
        self.unwind(Cfi::Offset(X86_64::RA, rest));
        self.drop_arguments(rest)?;
        self.return_from_stack(0, true)?;
        self.unwind(Cfi::RestoreState);
        Ok(())
    }

    /// Raises the stack pointer from the caller's frame address. That leaves the saved registers to signal handlers.
    fn drop_arguments(&mut self, bytes: i32) -> Result<()> {
        if bytes > 0 {
            self.forget_saved_registers();
            self.put(Code::Add_rm64_imm32, &[Arg::Reg(reg::RSP), Arg::Number(bytes.into())])?;
            self.unwind(Cfi::CfaOffset(-bytes));
        }
        Ok(())
    }

    /// A return loads its target and goes there at once. This leaves room for a fence between the two.
    fn return_by_jump(&mut self, popped: u16) -> Result<()> {
        self.unwind(Cfi::RememberState);
        self.put(Code::Pop_r64, &[TARGET])?;
        self.unwind(Cfi::CfaOffset(0));
        self.unwind(Cfi::Register(X86_64::RA, dwarf(reg::R11)));
        self.drop_arguments(popped.into())?;
        self.fence();
        self.put(Code::Jmp_rm64, &[TARGET])?;
        if self.hardening.traps_after_returns || self.hardening.traps_after_jumps {
            self.bytes(&[INT3]);
        }
        self.unwind(Cfi::RestoreState);
        Ok(())
    }

    fn return_from_stack(&mut self, popped: u16, uses_thunk: bool) -> Result<()> {
        if self.hardening.fences_returns {
            // Only a load that faults can be given an injected value. Once this is done, the return's will not fault.
            self.put(Code::Shl_rm64_imm8, &[Arg::Address(Address::of(reg::RSP, 0)), Arg::Number(0)])?;
            self.fence();
        }
        match popped {
            _ if uses_thunk => self.go_to_thunk(JMP, RETURN_THUNK),
            0 => self.put(Code::Retnq, &[])?,
            _ => self.put(Code::Retnq_imm16, &[Arg::Number(popped.into())])?,
        }
        if self.hardening.traps_after_returns && !uses_thunk {
            self.bytes(&[INT3]);
        }
        Ok(())
    }
}
