//! Register allocation. `priority` makes the best code, and `linear` takes a third of its time.
//!
//! Both read an instruction's `operands` alike, and share the `parallel` moves, the layout of `spills` and the `check`.

mod check;
mod linear;
mod operands;
mod parallel;
mod priority;
mod spills;

use super::{Backend, Body, Inst, Registers};
use crate::{Context, Result};

/// A place in the function. Each allocator has its own numbering.
type Point = u32;

/// Stands for no value, interval or place.
const NONE: u32 = u32::MAX;

/// The points `from..to` of a live range.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Segment {
    from: Point,
    to: Point,
}

/// What an operand asks of its register. A *gap* is the place between two instructions, where moves go.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Kind {
    Read,
    /// A read that can be done from the stack slot.
    ReadAnywhere,
    /// Still read while results are written, so it shares its register with none.
    ReadLate,
    /// Copied to a fixed register in the gap before.
    ReadFixed,
    /// Copied to the register of a result in the gap before.
    ReadTied,
    Write,
    /// Takes its register from before the inputs are read; so does a tied result.
    WriteEarly,
    /// Copied from a fixed register in the gap after.
    WriteFixed,
    /// An argument of the block's edge.
    Argument,
    Param,
}

impl Kind {
    fn is_write(self) -> bool {
        matches!(self, Kind::Write | Kind::WriteEarly | Kind::WriteFixed | Kind::Param)
    }
}

pub(super) fn run(body: &mut Body, registers: &Registers, backend: &dyn Backend, cx: &mut Context) -> Result<()> {
    // A verifier loses track of what it knows of a value that is spilled, so there the registers are worth the time.
    if cx.options.optimize() || cx.target.has_verifier() {
        return priority::run(body, registers, backend, cx);
    }
    cx.with_buffers(|cx, (walk, insts): &mut (linear::Walk, Vec<Inst>)| {
        let mut checked = cx.options.verify.then(|| (check::Original::of(body), Vec::new()));
        walk.run(body, registers, insts, checked.as_mut().map(|(_, provenance)| provenance))?;
        checked.map_or(Ok(()), |(original, provenance)| check::check(body, original, &provenance))
    })
}
