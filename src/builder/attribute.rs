//! What can be said of a function or a call.

use crate::ir::Attributes;

/// Something that is true of a function, or of one call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// No exception leaves it.
    NoUnwind,
    /// It never returns.
    NoReturn,
    /// It can return twice, as `setjmp` does.
    ReturnsTwice,
    /// It seldom runs.
    Cold,
    /// It returns, and writes no memory.
    ReadOnly,
    /// It returns, and touches no memory.
    Pure,
    /// It is never inlined.
    NoInline,
    /// It is inlined wherever that is possible.
    AlwaysInline,
    /// Its size matters more than its speed.
    OptimizeSize,
    /// It keeps a frame pointer.
    FramePointer,
    /// It touches each page of a large frame in turn, so that it cannot step over a guard page.
    ProbeStack,
    /// It checks a canary before it returns.
    StackProtector,
    /// Its values of type [`Type::REFERENCE`](crate::ir::Type::REFERENCE) are tracked, and its calls are safepoints.
    Gc,
    /// It never collects, so a call of it is no safepoint.
    GcLeaf,
    /// A call's deoptimization values are needed only as the callee is entered.
    DeoptLiveIn,
    /// It writes no memory, but may loop for ever or throw.
    NoWrite,
    /// It reads no memory.
    NoRead,
    /// It returns or throws, sooner or later.
    WillReturn,
    /// It is inlined more readily.
    InlineHint,
    /// It is not optimized, whatever the level.
    NoOptimize,
    /// It has no prologue or epilogue, and its body is inline assembly.
    Naked,
    /// It keeps nothing below the stack pointer.
    NoRedZone,
    /// It uses vector registers only for the floats and vectors that it has.
    NoImplicitFloat,
    /// Its switches use no jump tables.
    NoJumpTables,
    /// It may be called with a stack that is not aligned.
    RealignStack,
    /// It has an unwind table even if no exception leaves it, for backtraces.
    UnwindTable,
    /// Its calls do not become jumps, unless they must.
    NoTailCalls,
    /// The C library's functions are not known by their names in it.
    NoBuiltin,
    /// It is called through the GOT, and not through the PLT.
    NonLazyBind,
    /// It depends on the rounding mode, or looks at the exception flags of floats.
    StrictFloat,
    /// Each call of it keeps an address of its own, so that a backtrace or a signal handler can tell them apart.
    NoMerge,
}

impl Attribute {
    pub(super) fn flags(self) -> Attributes {
        let read_only = Attributes::NO_WRITE | Attributes::WILL_RETURN | Attributes::NO_UNWIND;
        match self {
            Attribute::NoUnwind => Attributes::NO_UNWIND,
            Attribute::NoReturn => Attributes::NO_RETURN,
            Attribute::ReturnsTwice => Attributes::RETURNS_TWICE,
            Attribute::Cold => Attributes::COLD,
            Attribute::ReadOnly => read_only,
            Attribute::Pure => read_only | Attributes::NO_READ,
            Attribute::NoInline => Attributes::NO_INLINE,
            Attribute::AlwaysInline => Attributes::ALWAYS_INLINE,
            Attribute::OptimizeSize => Attributes::OPT_SIZE,
            Attribute::FramePointer => Attributes::FRAME_POINTER,
            Attribute::ProbeStack => Attributes::PROBE_STACK,
            Attribute::StackProtector => Attributes::STACK_PROTECTOR,
            Attribute::Gc => Attributes::GC,
            Attribute::GcLeaf => Attributes::GC_LEAF,
            Attribute::DeoptLiveIn => Attributes::DEOPT_LIVE_IN,
            Attribute::NoWrite => Attributes::NO_WRITE,
            Attribute::NoRead => Attributes::NO_READ,
            Attribute::WillReturn => Attributes::WILL_RETURN,
            Attribute::InlineHint => Attributes::INLINE_HINT,
            Attribute::NoOptimize => Attributes::OPT_NONE,
            Attribute::Naked => Attributes::NAKED,
            Attribute::NoRedZone => Attributes::NO_RED_ZONE,
            Attribute::NoImplicitFloat => Attributes::NO_IMPLICIT_FLOAT,
            Attribute::NoJumpTables => Attributes::NO_JUMP_TABLES,
            Attribute::RealignStack => Attributes::REALIGN_STACK,
            Attribute::UnwindTable => Attributes::UNWIND_TABLE,
            Attribute::NoTailCalls => Attributes::NO_TAIL_CALLS,
            Attribute::NoBuiltin => Attributes::NO_BUILTIN,
            Attribute::NonLazyBind => Attributes::NON_LAZY_BIND,
            Attribute::StrictFloat => Attributes::STRICT_FP,
            Attribute::NoMerge => Attributes::NO_MERGE,
        }
    }
}
