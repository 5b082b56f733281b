//! What the input states about a function, a call, a variable or the module: flags, and settings that have a value.

use std::collections::BTreeMap;
use std::sync::Arc;

bitflags::bitflags! {
    /// What is stated about a function. A call site has its own and those of a direct callee.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub(crate) struct Attributes: u64 {
        const NO_UNWIND = 1 << 0;
        const NO_RETURN = 1 << 1;
        const RETURNS_TWICE = 1 << 2;
        const COLD = 1 << 3;
        const NO_READ = 1 << 4;
        const NO_WRITE = 1 << 5;
        /// Weaker forms of those two, for what the pointer arguments lead to and for all other memory that the caller
        /// can reach. They leave the callee free to use memory that only it can reach, as an allocator does.
        const NO_ARGUMENT_READ = 1 << 41;
        const NO_ARGUMENT_WRITE = 1 << 42;
        const NO_OTHER_READ = 1 << 43;
        const NO_OTHER_WRITE = 1 << 44;
        const WILL_RETURN = 1 << 6;
        const NO_INLINE = 1 << 7;
        const ALWAYS_INLINE = 1 << 8;
        const INLINE_HINT = 1 << 9;
        const OPT_NONE = 1 << 10;
        const OPT_SIZE = 1 << 11;
        /// Size matters even where that costs much time. Whoever sets it sets `OPT_SIZE` too.
        const MIN_SIZE = 1 << 40;
        const NAKED = 1 << 12;
        const NO_RED_ZONE = 1 << 13;
        const NO_IMPLICIT_FLOAT = 1 << 14;
        const NO_JUMP_TABLES = 1 << 15;
        const FRAME_POINTER = 1 << 16;
        /// With `FRAME_POINTER`: a function that calls none may do without.
        const BARE_LEAF = 1 << 60;
        /// An indirect branch may land only where the function has a mark for it.
        const MARK_LANDINGS = 1 << 61;
        const PROBE_STACK = 1 << 17;
        const REALIGN_STACK = 1 << 18;
        const UNWIND_TABLE = 1 << 19;
        /// Some slot needs a stack protector, by the rule that the function asks for.
        const STACK_PROTECTOR = 1 << 20;
        /// Asks for a stack protector but has no slot that needs one. Inlining may bring it such a slot.
        const PROTECTABLE = 1 << 56;
        const NO_TAIL_CALLS = 1 << 21;
        const NO_BUILTIN = 1 << 22;
        /// Called through its GOT entry, not through the PLT.
        const NON_LAZY_BIND = 1 << 23;
        const STRICT_FP = 1 << 24;
        /// Reaches no safepoint.
        const GC_LEAF = 1 << 25;
        /// Has a `gc` strategy: pointers in address space 1 are references that a collector may move.
        const GC = 1 << 26;
        const DEOPT_LIVE_IN = 1 << 27;
        /// A call that keeps an address of its own: it is never merged with an equal one.
        const NO_MERGE = 1 << 28;
        /// A function that gets no landing mark, or an indirect call that needs none.
        const NO_CF_CHECK = 1 << 29;
        /// Returns by a jump to a thunk that the program defines.
        const RETURN_THUNK = 1 << 30;
        /// Calls `__fentry__` before its prologue.
        const FENTRY = 1 << 31;
        /// May run while the CPU takes denormal numbers for zero.
        const FLUSHES_DENORMALS = 1 << 32;
        /// The function preserves every register but those of its results, or none at all, whatever its convention.
        const NO_CALLER_SAVED = 1 << 48;
        const NO_CALLEE_SAVED = 1 << 49;
    }
}

bitflags::bitflags! {
    /// What may be done to some memory.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub(crate) struct ModRef: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

/// What a function may do to each kind of memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct MemoryEffects {
    /// What its pointer arguments lead to.
    pub arguments: ModRef,
    /// The rest of what its caller can reach.
    pub other: ModRef,
    /// What its caller cannot reach.
    pub hidden: ModRef,
}

impl Attributes {
    /// Every promise about memory.
    pub const MEMORY: Attributes = Attributes::NO_READ
        .union(Attributes::NO_WRITE)
        .union(Attributes::NO_ARGUMENT_READ)
        .union(Attributes::NO_ARGUMENT_WRITE)
        .union(Attributes::NO_OTHER_READ)
        .union(Attributes::NO_OTHER_WRITE);

    pub fn memory_effects(self) -> MemoryEffects {
        let allowed = |no_read, no_write| {
            let mut allowed = ModRef::empty();
            allowed.set(ModRef::READ, !self.intersects(Attributes::NO_READ | no_read));
            allowed.set(ModRef::WRITE, !self.intersects(Attributes::NO_WRITE | no_write));
            allowed
        };
        MemoryEffects {
            arguments: allowed(Attributes::NO_ARGUMENT_READ, Attributes::NO_ARGUMENT_WRITE),
            other: allowed(Attributes::NO_OTHER_READ, Attributes::NO_OTHER_WRITE),
            hidden: allowed(Attributes::empty(), Attributes::empty()),
        }
    }
}

impl From<MemoryEffects> for Attributes {
    fn from(effects: MemoryEffects) -> Attributes {
        let promises = |kind: ModRef, [anywhere, in_arguments, in_other]: [Attributes; 3]| {
            if !(effects.arguments | effects.other | effects.hidden).contains(kind) {
                return anywhere;
            }
            let mut flags = Attributes::empty();
            flags.set(in_arguments, !effects.arguments.contains(kind));
            flags.set(in_other, !effects.other.contains(kind));
            flags
        };
        promises(ModRef::READ, [Attributes::NO_READ, Attributes::NO_ARGUMENT_READ, Attributes::NO_OTHER_READ])
            | promises(ModRef::WRITE, [Attributes::NO_WRITE, Attributes::NO_ARGUMENT_WRITE, Attributes::NO_OTHER_WRITE])
    }
}

/// A string attribute or a module flag that has a value. `vocabulary` gives each its spelling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Setting {
    /// The CPU features that the builder took for granted when it lowered a C signature.
    AbiFeatures,
    /// The numbers of the arguments whose product is the size of the object that a function returns.
    AllocatedSize,
    MinLegalVectorWidth,
    PreferVectorWidth,
    StackProbeSize,
    /// See [`StackLimit`](super::StackLimit).
    StackLimit,
    /// A frame of more bytes than this gets a warning.
    WarnStackSize,
    /// Which scratch registers are cleared before a return.
    ZeroRegisters,
    /// Which functions sign their return address: `none`, `non-leaf` or `all`.
    SignReturns,
    /// On a call of a trap's intrinsic: the function that is called in its place.
    TrapFunction,
    /// The message for a call of this function that is still there after optimization.
    ErrorIfCalled,
    WarningIfCalled,
    Patchable,
    /// The number of no-ops at the entry, and before it.
    PatchableEntry,
    PatchablePrefix,
    PatchableSection,
    /// The functions that a profiler wants called on entry and before each return.
    EntryHook,
    ExitHook,
    EntryHookAfterInlining,
    ExitHookAfterInlining,
    /// The section for a symbol that has none of its own, if it turns out to be of this kind.
    BssSection,
    DataSection,
    RelroSection,
    RodataSection,
    TextSection,

    // The rest are module flags.
    /// A definition that is not `dso_local` may be replaced at run time by one that behaves differently.
    SemanticInterposition,
    /// The calls that the compiler adds go through the GOT, not the PLT.
    RuntimeThroughGot,
    CodeModel,
    /// In the medium and large models, variables of more bytes are kept apart.
    LargeDataThreshold,
    ProtectBranches,
    ProtectReturns,
    /// All of the module's functions have `MARK_LANDINGS`, and `SignReturns`.
    AllMarkLandings,
    AllSignReturns,
    IndirectBranchPrefix,
    /// Where the stack protector's canary is kept.
    Guard,
    GuardRegister,
    GuardOffset,
    GuardSymbol,
}

/// Most things have no settings, and the rest mostly share theirs.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct Settings(Option<Arc<BTreeMap<Setting, Arc<str>>>>);

impl Settings {
    pub fn text(&self, setting: Setting) -> Option<&str> {
        self.0.as_ref()?.get(&setting).map(|text| &**text)
    }

    pub fn number(&self, setting: Setting) -> Option<u64> {
        self.text(setting)?.parse().ok()
    }

    /// Whether a number is there, and is not 0.
    pub fn is_on(&self, setting: Setting) -> bool {
        self.number(setting).is_some_and(|number| number != 0)
    }

    pub fn set(&mut self, setting: Setting, text: &str) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(setting, text.into());
    }

    pub fn remove(&mut self, setting: Setting) -> Option<Arc<str>> {
        self.text(setting)?;
        Arc::make_mut(self.0.as_mut()?).remove(&setting)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Setting, &str)> {
        self.0.iter().flat_map(|map| map.iter()).map(|(&setting, text)| (setting, &**text))
    }

    /// Adds those of `other` that are not here.
    pub fn inherit(&mut self, other: &Settings) {
        if self.0.is_none() {
            return self.clone_from(other);
        }
        for (setting, text) in other.iter() {
            if self.text(setting).is_none() {
                self.set(setting, text);
            }
        }
    }
}
