//! A compiled function: all that the object writer, the JIT and the assembly printer are told of it.

mod described;

use std::ops::Range;
use std::sync::Arc;

use gimli::write::CallFrameInstruction;

pub(crate) use described::*;

use crate::asm::Fragment;
use crate::ir::safepoint::Safepoint;
use crate::ir::{Arena, Attributes, Contents, MdId, Origin, Pad, PadId, SlotId, SymbolId, Value};

#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub symbol: SymbolId,
    pub origin: Origin,
    pub attributes: Attributes,
    pub bytes: Vec<u8>,
    /// Lies just before `bytes`, and is what gets the alignment.
    pub prefix: Contents,
    /// The first of `bytes` again, if they are data.
    pub prologue: Contents,
    pub patch_site: Option<PatchSite>,
    pub align_log2: u8,
    pub relocations: Vec<Relocation>,
    /// Read-only constants, each aligned to its length rounded up to a power of two.
    pub pool: Vec<Arc<[u8]>>,
    /// Each table is laid out, read-only, as the 32-bit distances from its own start to these offsets in the code.
    pub jump_tables: Vec<Vec<u32>>,
    /// The offset of each labelled block.
    pub labels: Vec<(SymbolId, u32)>,
    /// How the frame changes, and from which offset on. The state at the entry is the target's.
    pub unwind: Vec<(u32, CallFrameInstruction)>,
    /// The offsets at which the origin changes; only if the function has debug information.
    pub origins: Vec<(u32, Origin)>,
    /// Only if the function has a tracker.
    pub steps: Option<Box<Steps>>,
    pub description: Option<Box<Description>>,
    /// The code of the traps and accesses in each range of offsets, in their order; only for the JIT.
    pub trap_codes: Vec<(Range<u32>, u8)>,
    /// In the order of their offsets; only if the function has a personality or a `gc` strategy.
    pub calls: Vec<CallSite>,
    pub personality: Option<SymbolId>,
    pub pads: Arena<PadId, Pad>,
    pub type_infos: Vec<Option<SymbolId>>,
    pub frame: FrameLayout,
    /// The offset of each instruction that holds an `Op::Patched` constant.
    pub patches: Vec<(u32, SymbolId)>,
    /// For a target with a `Mender`, the IR instruction that each unit of the code was made for.
    pub sources: Vec<Value>,
    /// In the order of their offsets. Their bytes are among the function's; their symbols and relocations are not.
    pub fragments: Vec<Inline>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Referent {
    Symbol(SymbolId),
    /// The module's symbol of this name if it has one, else an undefined one.
    Named(Arc<str>),
    Pool(u32),
    JumpTable(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Relocation {
    pub offset: u32,
    /// The ELF relocation type.
    pub kind: u32,
    pub to: Referent,
    pub addend: i64,
}

/// No-ops that a tracer may overwrite.
#[derive(Clone, Debug)]
pub(crate) struct PatchSite {
    /// From the function's entry. No branch comes before it, so relaxation does not move it.
    pub offset: i64,
    /// The section that lists the addresses of such sites.
    pub list: Box<str>,
}

/// A piece of inline assembly.
#[derive(Clone, Debug)]
pub(crate) struct Inline {
    pub offset: u32,
    pub fragment: Fragment,
    /// The offset of each block that it can jump to.
    pub exits: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub start: u32,
    /// The return address.
    pub end: u32,
    /// Where unwinding resumes, and what is caught there.
    pub landing: Option<(u32, PadId)>,
    pub safepoint: Option<Arc<Safepoint>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FrameLayout {
    /// The bytes below the return address, unless that varies at run time.
    pub size: Option<u64>,
    /// The bytes that every call needs, whether or not the stack pointer is moved past them.
    pub fixed_bytes: u64,
    /// For `--frame-sizes`, what takes the room, each part after a line break.
    pub contents: String,
    /// The DWARF number of the register that slots are addressed from.
    pub base_register: u16,
    /// How far that register points below the caller's stack pointer, if that is fixed.
    pub base_depth: Option<u64>,
    /// `None` for a slot that no instruction names.
    pub slot_offsets: Arena<SlotId, Option<i32>>,
}

impl Code {
    pub fn new(function: &crate::ir::Function) -> Code {
        Code {
            symbol: function.symbol,
            origin: function.origin,
            attributes: function.attributes,
            bytes: Vec::new(),
            prefix: Contents::default(),
            prologue: Contents::default(),
            patch_site: None,
            align_log2: 0,
            relocations: Vec::new(),
            pool: Vec::new(),
            jump_tables: Vec::new(),
            labels: Vec::new(),
            unwind: Vec::new(),
            origins: Vec::new(),
            steps: function.tracker.as_ref().map(|_| Box::default()),
            description: None,
            trap_codes: Vec::new(),
            calls: Vec::new(),
            personality: function.personality,
            pads: function.pads.clone(),
            type_infos: function.type_infos.clone(),
            frame: FrameLayout::default(),
            patches: Vec::new(),
            sources: Vec::new(),
            fragments: Vec::new(),
        }
    }

    /// An emitter calls this at the start of each block that it emits.
    #[inline]
    pub fn note_block(&mut self, label: super::Label, offset: u32) {
        self.steps.iter_mut().for_each(|steps| steps.blocks.push(label));
        self.note_step(offset);
    }

    /// And this before each instruction that is not deleted.
    #[inline]
    pub fn note_step(&mut self, offset: u32) {
        if let Some(steps) = &mut self.steps {
            steps.offsets.push(offset);
        }
    }

    /// And this after the last, with the distance from the frame's base register to the allocator's area.
    pub fn note_end(&mut self, offset: u32, spill_offset: i32) {
        self.steps.iter_mut().for_each(|steps| steps.spill_offset = spill_offset);
        self.note_step(offset);
    }

    /// Changes every offset into the code.
    pub fn move_offsets(&mut self, mut change: impl FnMut(&mut u32)) {
        self.relocations.iter_mut().map(|relocation| &mut relocation.offset).for_each(&mut change);
        self.jump_tables.iter_mut().flatten().for_each(&mut change);
        self.labels.iter_mut().map(|(_, offset)| offset).for_each(&mut change);
        self.unwind.iter_mut().map(|(offset, _)| offset).for_each(&mut change);
        self.origins.iter_mut().map(|(offset, _)| offset).for_each(&mut change);
        self.steps.iter_mut().flat_map(|steps| &mut steps.offsets).for_each(&mut change);
        self.trap_codes.iter_mut().flat_map(|(range, _)| [&mut range.start, &mut range.end]).for_each(&mut change);
        self.patches.iter_mut().map(|(offset, _)| offset).for_each(&mut change);
        for inline in &mut self.fragments {
            inline.exits.iter_mut().chain([&mut inline.offset]).for_each(&mut change);
        }
        for call in &mut self.calls {
            [&mut call.start, &mut call.end]
                .into_iter()
                .chain(call.landing.as_mut().map(|(offset, _)| offset))
                .for_each(&mut change);
        }
    }

    /// Gives back the room that its longest lists have to spare, before it waits for other functions.
    pub fn shrink(&mut self) {
        self.bytes.shrink_to_fit();
        self.relocations.shrink_to_fit();
        self.unwind.shrink_to_fit();
    }

    /// The function's `DISubprogram`.
    pub fn subprogram(&self) -> Option<MdId> {
        self.origin.debug.present()
    }
}
