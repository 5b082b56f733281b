//! What an assembler makes of some text.
//!
//! A fragment is assembled alone, so it knows the rest of the module only by name. Its first piece is the code that
//! stands where the text did: in a function for inline assembly, and in `.text` for the module's own.

use gimli::Register;
use gimli::write::CallFrameInstruction;
use object::elf;

use crate::ir::{Arena, entities};

entities! {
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
#[derive(Clone, Debug)]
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

impl Piece {
    pub const FIRST: PieceId = PieceId(0);

    pub fn new(section: &[u8], shape: Shape, group: Option<LabelId>) -> Piece {
        let (bytes, references, steps, frames) = Default::default();
        Piece { section: section.to_vec(), shape, group, align_log2: 0, bytes, zeros: 0, references, steps, frames }
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }
}

/// What a section's header says of its contents.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Shape {
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub entry_size: u8,
}

impl Shape {
    pub const fn new(kind: elf::SectionType, flags: u64) -> Shape {
        Shape { kind, flags: elf::SectionFlags(flags), entry_size: 0 }
    }

    /// Contents that are not loaded.
    pub const UNLOADED: Shape = Shape::new(elf::SHT_PROGBITS, 0);

    pub fn has(self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}
