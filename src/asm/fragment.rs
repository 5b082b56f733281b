//! What an assembler makes of some text.
//!
//! A fragment is assembled alone, so it knows the rest of the module only by name. Its first piece is the code that
//! stands where the text did: in a function for inline assembly, and in `.text` for the module's own.

use gimli::Register;
use gimli::write::CallFrameInstruction;
use object::elf;

use super::Shape;
use crate::ir::{Arena, entities};

entities! {
    #[derive(Default)]
    pub(crate) PieceId;
    pub(crate) LabelId;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fragment {
    pub pieces: Arena<PieceId, Piece>,
    pub labels: Arena<LabelId, Label>,
    /// The labels that stand for the blocks that an `asm goto` can reach, in the order of its operands.
    pub exits: Vec<LabelId>,
}

/// What a fragment adds to one section.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    pub section: Vec<u8>,
    pub shape: Shape,
    /// The signature of the section's COMDAT group.
    pub group: Option<LabelId>,
    pub align_log2: u8,
    pub bytes: Vec<u8>,
    /// The size of a piece of a section of zeros.
    pub zeros: u64,
    pub references: Vec<Reference>,
    /// The `.cfi` directives outside any `.cfi_startproc`, which describe the surrounding function.
    pub steps: Steps,
    /// The offsets from each `.cfi_startproc` to its end, and the directives between, counted from its start.
    pub frames: Vec<(std::ops::Range<u64>, Steps)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reference {
    pub offset: u64,
    pub kind: u32,
    pub to: Anchor,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Anchor {
    Label(LabelId),
    At(PieceId, u64),
}

/// A symbol that the text mentions, and whatever it states about it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    /// Empty for one that other text cannot name.
    pub name: Vec<u8>,
    pub meaning: Meaning,
    pub binding: Option<elf::SymbolBind>,
    pub visibility: Option<elf::SymbolVisibility>,
    pub kind: Option<elf::SymbolType>,
    pub size: Option<u64>,
}

impl Label {
    /// Whether the text says more of it than where it is.
    pub fn is_described(&self) -> bool {
        self.binding.is_some() || self.visibility.is_some() || self.kind.is_some() || self.size.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Meaning {
    #[default]
    Undefined,
    At(PieceId, u64),
    Constant(i64),
    /// An offset from a symbol that the fragment does not define.
    Alias(LabelId, i64),
    Common {
        align_log2: u8,
    },
}

/// A change to the description of a frame. Some depend on the state before them.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    Plain(CallFrameInstruction),
    AdjustOffset(i32),
    /// The register is saved at this distance from the register that the frame is found by.
    SavedAt(Register, i32),
    /// The caller was interrupted, so its address is that of an instruction yet to run, and no return address.
    SignalFrame,
    /// The register that stands for the return address.
    ReturnColumn(Register),
}

/// Each step, and the offset from which it holds.
pub(crate) type Steps = Vec<(u32, Step)>;

impl Fragment {
    /// Makes exits of those of these labels that the text names, and gives what comes with each.
    pub fn take_exits(&mut self, exits: impl Iterator<Item = (String, u32)>) -> Vec<u32> {
        let take = |(name, block): (String, u32)| {
            let label = self.labels.keys().find(|&label| self.labels[label].name == name.as_bytes())?;
            self.labels[label].name.clear();
            self.exits.push(label);
            Some(block)
        };
        exits.filter_map(take).collect()
    }
}

impl Piece {
    pub const FIRST: PieceId = PieceId(0);

    pub fn new(section: &[u8], shape: Shape, group: Option<LabelId>) -> Piece {
        Piece { section: section.to_vec(), shape, group, ..Piece::default() }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }
}
