//! What the machine stages keep for a debugger, and what `debug` makes of it. All of it is empty without variables.

use smallvec::SmallVec;

use crate::ir::debug::Word;
use crate::ir::{MdId, SymbolId, Value};
use crate::machine::{Label, Reg};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Storage {
    Register(Reg),
    /// At this offset in the allocator's area.
    Spill(i32),
}

/// Where an argument is when a function is entered. Offsets count from the caller's stack pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgumentPlace {
    Register(Reg),
    Stack(u32),
    /// The argument is the address of a copy that lies there.
    Copy(u32),
    Elsewhere,
}

pub(crate) type Results = SmallVec<[(u8, Value); 1]>;

/// Which registers hold which of the IR's values.
#[derive(Clone, Default)]
pub(crate) struct Holders {
    /// By virtual registers. One may hold several values, such as a number and its low half.
    pub values: Vec<(Reg, Value)>,
    /// Where the allocator has put each block parameter.
    pub params: Vec<(Reg, Storage)>,
    /// An instruction that makes a wanted value is blamed on a stand-in of its own. For each stand-in from the first
    /// on: how many results it has, and the values, each with the number of its result.
    pub first_mark: u32,
    pub marks: Vec<(usize, Results)>,
    /// How many blocks there were before allocation. A later one may stand for several paths of the input.
    pub blocks: usize,
}

/// What the emitter has noted by `Code::note_block` and its kin.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub blocks: Vec<Label>,
    pub offsets: Vec<u32>,
    pub spill_offset: i32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    pub variables: Vec<Located>,
    pub calls: Vec<DescribedCall>,
}

#[derive(Clone, Debug)]
pub(crate) struct Located {
    /// The `DILocalVariable`, and the call that this copy of it was inlined at.
    pub node: MdId,
    pub inlined_at: Option<MdId>,
    pub place: Whereabouts,
}

#[derive(Clone, Debug)]
pub(crate) enum Whereabouts {
    Fixed(Vec<Word>),
    /// From one offset in the code up to another. Elsewhere it is unknown.
    Ranges(Vec<(u32, u32, Vec<Word>)>),
}

/// Lets a debugger recover arguments that the callee has overwritten.
#[derive(Clone, Debug)]
pub(crate) struct DescribedCall {
    pub end: u32,
    pub callee: Option<SymbolId>,
    pub is_tail: bool,
    /// A register, and how the caller's frame gives what was passed in it.
    pub arguments: Vec<(u16, Vec<Word>)>,
}
