//! Machine instructions, from selection to bytes.

mod allocate;
mod body;
mod code;
pub(crate) mod copies;
mod inst;
pub(crate) mod layout;
mod liveness;
mod relax;
pub(crate) mod reuse;
pub(crate) mod shrink;
mod slots;
mod table;
pub(crate) mod tails;

pub(crate) use body::*;
pub(crate) use code::*;
pub(crate) use inst::*;
pub(crate) use layout::{reachable, thread_jumps};
pub(crate) use liveness::{Effects, Liveness};
pub(crate) use relax::{Filling, Gap, relax};
pub(crate) use slots::{PackedSlots, pack_slots};
pub(crate) use table::*;

use crate::ir::Function;
use crate::{Context, Result};

/// The registers that the allocator may hand out in one function.
pub(crate) struct Registers {
    pub usable: RegSet,
    /// Those that the function must save before it writes them.
    pub saved: RegSet,
}

/// The part of a target that makes machine code.
pub(crate) trait Backend {
    fn registers(&self, function: &Function, body: &Body, cx: &Context) -> Registers;

    /// Whether the memory at an address that uses no register stays the same while the function runs.
    fn is_constant(&self, address: &Address) -> bool {
        matches!(address.anchor, Anchor::Pool(_))
    }

    /// Whether an instruction that reads no register gives the same result anywhere, and leaves the flags alone.
    fn can_remake(&self, inst: &Inst, row: &Row) -> bool {
        let is_constant = self.is_constant(&inst.address) || !inst.accesses_memory(row);
        is_constant
            && inst.address.anchor != Anchor::Dynamic
            && !row.is(Traits::EFFECT | Traits::READS_FLAGS | Traits::WRITES_FLAGS)
    }

    /// Lays out the frame and encodes the blocks of `body.order`.
    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code>;
}

/// Takes a selected body to physical registers.
pub(crate) fn allocate(function: &Function, backend: &dyn Backend, body: &mut Body, cx: &mut Context) -> Result<()> {
    let registers = backend.registers(function, body, cx);
    body.usable = registers.usable;
    allocate::run(body, &registers, backend, cx)?;
    body.written = body.insts.iter().fold(RegSet(0), |written, inst| written.with(body.effects(inst).writes));
    body.written.remove(Reg::FLAGS);
    Ok(())
}
