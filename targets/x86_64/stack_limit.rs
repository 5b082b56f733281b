//! The check of a function's stack limit.
//!
//! It comes before the prologue, since the first spill into a large frame may already lie far below the limit. There
//! the parameter that leads to the limit is still in its register.
//!
//! ```text
//!     cmp  offset(%param), %rsp        for a large frame, %r11 in place of %rsp: the frame's lowest address
//!     jb   overflow
//!     ...
//! overflow:                            behind the last block
//!     ud1  code(%eax), %eax
//! ```

use iced_x86::Code;

use super::abi::{self, Arguments, Location};
use super::emit::Emitter;
use super::frame;
use super::table::{code, reg};
use crate::ir::{Passing, StackLimit, Type};
use crate::machine::{Address, Arg, Label};
use crate::{Error, Result};

/// A frame of up to this many bytes is not measured. A function that passes the check may thus use so many below the
/// limit, and a leaf that it calls as many again; with their return addresses that stays within the promised 1 KiB.
const SMALL_FRAME: u64 = 480;

impl Emitter<'_> {
    /// Gives the label and the code of the trap that is still to be emitted, if the function needs one.
    pub fn check_stack_limit(&mut self) -> Result<Option<(Label, u8)>> {
        let function = self.function;
        let Some(limit) = StackLimit::of(function)? else { return Ok(None) };
        let arguments = Arguments::of(&function.signature);
        let param = function.signature.params.get(limit.param);
        let is_pointer = param.is_some_and(|param| param.ty == Type::PTR && param.passing == Passing::Value);
        let (true, Some(&Location::Register(base))) = (is_pointer, arguments.locations.get(limit.param)) else {
            return Err(Error::unsupported("a stack limit must be reached from a pointer that comes in a register"));
        };
        if frame::is_dynamic(function) {
            return Err(Error::unsupported("a function with a stack limit cannot grow its frame at run time"));
        }
        let bytes = self.frame.most_bytes();
        let is_small = bytes <= SMALL_FRAME;
        if is_small && !self.frame.calls {
            return Ok(None);
        }
        let overflow = self.new_label();
        let mut lowest = Arg::Reg(reg::RSP);
        if !is_small {
            if arguments.taken.with(abi::saved_by(function)).contains(reg::R11) {
                return Err(Error::unsupported("checking the stack limit of a large frame needs `r11` to be free"));
            }
            lowest = Arg::Reg(reg::R11);
            self.put(Code::Mov_r64_rm64, &[lowest, Arg::Reg(reg::RSP)])?;
            self.put(Code::Sub_rm64_imm32, &[lowest, Arg::Number(bytes as i64)])?;
            self.branch(Some(code::B), overflow);
        }
        self.put(Code::Cmp_r64_rm64, &[lowest, Arg::Address(Address::of(base, limit.offset))])?;
        self.branch(Some(code::B), overflow);
        Ok(Some((overflow, limit.code)))
    }

    pub fn trap_for_stack_limit(&mut self, overflow: Label, code: u8) {
        self.describe_frame(false);
        self.note_origin(self.function.origin);
        self.bind(overflow);
        let start = self.offset();
        self.check_trap(code);
        self.note_trap_code(start, code);
    }
}
