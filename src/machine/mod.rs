//! Machine instructions, from selection to bytes.
//!
//! Every target keeps a function in one `Body` of table rows until it is encoded. The passes here learn what an
//! instruction does from its row, and ask the rest of the target's `Backend`. Each target lists those that pay for it.

mod allocate;
mod body;
pub(crate) mod coalesce;
mod code;
pub(crate) mod contents;
pub(crate) mod dispatch;
mod emitting;
pub(crate) mod hoist;
mod inst;
pub(crate) mod jumps;
pub(crate) mod layout;
pub(crate) mod liveness;
mod relax;
pub(crate) mod retarget;
pub(crate) mod reuse;
pub(crate) mod shrink;
mod slots;
pub(crate) mod spare;
mod table;
pub(crate) mod tails;
pub(crate) mod webs;

pub(crate) use body::*;
pub(crate) use code::*;
pub(crate) use inst::*;
pub(crate) use liveness::Effects;
pub(crate) use relax::{Filling, Gap, relax};
pub(crate) use slots::{PackedSlots, pack_slots};
pub(crate) use table::*;

use crate::ir::{Function, Signature, Value};
use crate::{Context, Result};

/// What a pass that can trade one for the other aims at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Speed,
    /// The fewest instructions, however often they run.
    Size,
}

/// IR values, each with an offset, in which two instructions must agree before one may stand for both.
pub(crate) type Usage = Vec<(Value, i64)>;

/// The registers that the allocator may hand out in one function.
pub(crate) struct Registers {
    pub usable: RegSet,
    /// Those that the function must save before it writes them.
    pub saved: RegSet,
    /// Those that make an access longer if they are its base, the worst first.
    pub poor_bases: &'static [Reg],
}

/// The registers that a row can name, by its number. Only floats may be out of its reach.
pub(crate) type Reach = fn(u16) -> RegSet;

/// The part of a target that makes machine code.
pub(crate) trait Backend {
    fn registers(&self, function: &Function, body: &Body, cx: &Context) -> Registers;

    /// `None` if every row of the function can name all of those.
    fn reach(&self, _body: &Body, _cx: &Context) -> Option<Reach> {
        None
    }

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

    /// Whether an instruction that makes a constant may run on paths that did not ask for it.
    fn can_speculate(&self, inst: &Inst, row: &Row, _cx: &Context) -> bool {
        !inst.accesses_memory(row)
    }

    /// The least room that a spilled integer takes.
    fn least_spill_bytes(&self) -> u32 {
        8
    }

    /// What a loader would note of an instruction besides its fields.
    fn usage(&self, _inst: &Inst, _function: &Function, _cx: &Context) -> Usage {
        Usage::new()
    }

    /// Whether the branch that ends a block has a form that goes on along this edge, and jumps along the other.
    fn can_fall_through(&self, _body: &Body, _label: Label, _edge: usize, _cx: &Context) -> bool {
        true
    }

    /// The edges that should fall through, the best first. `None` keeps the blocks in the order of their labels.
    fn fall_throughs(&self, body: &Body, reachable: &[Label], cx: &Context) -> Option<Vec<(Label, Label)>> {
        cx.options.optimize().then(|| layout::frequent_edges(body, reachable))
    }

    /// Whether debuggers are told of variables. Then the next two have answers, and `emit` calls `Code::note_step`.
    fn describes_variables(&self) -> bool {
        false
    }

    fn dwarf_register(&self, _reg: Reg) -> Option<u16> {
        None
    }

    fn argument_places(&self, _signature: &Signature) -> Vec<ArgumentPlace> {
        Vec::new()
    }

    /// Lays out the frame and encodes the blocks of `body.order`.
    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code>;
}

/// Takes a selected body to physical registers.
pub(crate) fn allocate(function: &Function, backend: &dyn Backend, body: &mut Body, cx: &mut Context) -> Result<()> {
    let registers = backend.registers(function, body, cx);
    body.usable = registers.usable;
    body.saved = registers.saved;
    body.reach = backend.reach(body, cx);
    allocate::run(body, &registers, backend, cx)
}
