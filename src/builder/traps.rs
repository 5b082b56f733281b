//! Stopping the program, in ways that a runtime can tell apart and recover from.

use super::{Attribute, Builder, Call, Destination};
use crate::ir::{Block, Function, MdId, Setting, StackLimit, Type, Value};

/// The weight of going on, against 1 for trapping.
const NO_TRAP_WEIGHT: u32 = 1 << 20;

/// The block that traps with each code, at each source position.
pub(super) type TrapBlocks = crate::ir::hash::Map<(u8, Option<MdId>), Block>;

/// Traps. Their codes are the front end's own, and the JIT gives them back.
impl Builder<'_> {
    /// Stops the program with an illegal instruction, and ends the block.
    #[track_caller]
    pub fn trap(&mut self) {
        self.call_with(Call::intrinsic("llvm.trap", &[]).attribute(Attribute::NoReturn), &[]);
        self.unreachable();
    }

    /// Like [`trap`](Self::trap), with a code that says why.
    #[track_caller]
    pub fn trap_with(&mut self, code: u8) {
        let code = self.int(Type::I8, code);
        self.call_with(Call::coded_trap(), &[code]);
        self.unreachable();
    }

    /// Traps if the `i1` is true, which is taken to be rare. After it, the builder is in a new block.
    #[track_caller]
    pub fn trap_if(&mut self, condition: Value, code: u8) {
        let key = (code, self.positions.current);
        let known = self.trap_blocks.get(&key).copied();
        let trap = known.unwrap_or_else(|| self.block());
        let onward = self.block();
        self.branch(condition, Destination::from(trap).weight(1), Destination::from(onward).weight(NO_TRAP_WEIGHT));
        if known.is_none() {
            self.trap_blocks.insert(key, trap);
            self.switch_to(trap);
            self.trap_with(code);
        }
        self.switch_to(onward);
    }

    /// Makes the function trap as it is entered, before it touches its frame, if that would reach below a limit. The
    /// limit is an address, which is read at `offset` bytes from `param`, a pointer parameter that comes in a register.
    ///
    /// A small frame is not measured, so compiled code may use up to 1 KiB below the limit. Leave room there for that,
    /// for the host's functions that it calls, and for a signal handler. The function cannot have an
    /// [`alloca`](Self::alloca).
    #[track_caller]
    pub fn stack_limit(&mut self, param: Value, offset: i32, code: u8) {
        let index = self.tag.index(param);
        let position = self.function.blocks[Function::ENTRY].params.iter().position(|&known| known == index);
        let is_pointer = position.is_some() && self.type_of(param) == Type::PTR;
        if self.require("stack_limit", is_pointer, "that is no pointer parameter of the function")
            && let Some(param) = position
        {
            self.function.settings.set(Setting::StackLimit, &StackLimit { param, offset, code }.to_string());
        }
    }
}
