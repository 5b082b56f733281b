//! The operations. The IR, the DAG and the tables share them; a table spells `UMulHi` as `umulhi`.
//!
//! Every pure operation has one stated result for all inputs, which the interpreter, the constant folder and the
//! prover share. Integer and float operations apply to vectors lane by lane.

use super::{Access, BytesId, CallId, CasesId, MaskId, NameId, Ordering, PadId, RmwOp, SlotId, SymbolId};

#[rustfmt::skip]
#[derive(Clone, Copy, Eq, PartialOrd, Ord, Hash, Debug)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "it is the derived equality, in a quicker order")]
pub(crate) enum Op {
    // Leaves. They are in no block, and available everywhere.
    /// The bits of an integer, pointer or float of at most 64 bits, zero-extended.
    Const(u64),
    /// A vector or a wider scalar: each lane little-endian in whole bytes, lane 0 first.
    Bytes(BytesId),
    Undef,
    /// The address of a global, a function or a labelled block.
    Symbol(SymbolId),
    /// The address of a function that the back end itself calls, such as `memcpy`.
    Runtime(NameId),
    /// The address of a stack slot.
    Slot(SlotId),

    /// A parameter of a block; the entry block's are the function's.
    Param,
    /// What `Function::replace` leaves until `Function::resolve_copies`. No pass hands one on.
    Copy,
    /// `(call)`: one result of a call or landing pad. The results directly follow it, or open the first successor
    /// of a call that ends its block. Unused ones may be missing.
    Result(u16),

    Add, Sub, Mul, UMulHi, SMulHi,
    /// These four may trap, so they run only where the input had them. By zero, the quotient is 0 and the
    /// remainder the dividend; `MIN / -1` wraps.
    UDiv, SDiv, URem, SRem,
    And, Or, Xor,
    /// The count has the value's type, and is taken modulo the width.
    Shl, LShr, AShr, RotL, RotR,
    /// `(high, low, count)`
    FShl, FShr,
    /// `Ctlz` and `Cttz` of zero give the width.
    Ctpop, Ctlz, Cttz, Bswap, BitReverse,
    Abs, SMin, SMax, UMin, UMax,
    UAddSat, SAddSat, USubSat, SSubSat, UShlSat, SShlSat,
    /// Whether the operation overflows, as an `i1`.
    UAddO, SAddO, USubO, SSubO, UMulO, SMulO,

    /// Comparisons give `i1` lanes. Once types are legal, a vector comparison gives integer lanes as wide as its
    /// operands', all ones or all zeros.
    Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge,
    FOeq, FOne, FOlt, FOle, FOgt, FOge, FOrd, FUeq, FUne, FUlt, FUle, FUgt, FUge, FUno,
    /// `(condition, then, else)`: one `i1` for the whole value, or what a vector comparison gives.
    Select,

    FAdd, FSub, FMul, FDiv, FRem, FNeg, FAbs, CopySign, Sqrt, Fma,
    /// Fused or not, as the target prefers.
    FMulAdd,
    MinNum, MaxNum, Minimum, Maximum,
    Floor, Ceil, RoundToZero, RoundEven, RoundAway,
    /// Rounds in the current rounding mode.
    Rint,

    Trunc, ZExt, SExt, FpTrunc, FpExt,
    /// Out of range, the result is not specified, and no rule may fold it.
    FpToSi, FpToUi,
    FpToSiSat, FpToUiSat, SiToFp, UiToFp, Bitcast,
    /// The integer always has 64 bits.
    PtrToInt, IntToPtr,
    AddrSpaceCast,
    /// `(pointer, i64 offset)`. For vectors, both have the same lanes.
    PtrAdd,
    /// The address of a thread-local variable in this thread.
    TlsAddress(SymbolId),

    Splat,
    /// `(vector, i64 lane)`; the lane is taken modulo the length.
    ExtractLane,
    /// `(vector, scalar, i64 lane)`
    InsertLane,
    /// `(a, b)`, whose length may differ from the result's.
    Shuffle(MaskId),

    /// Its operand, with everything known about it forgotten. It stays where it is.
    Opaque,
    /// Its operand, which is computed before this point even if nothing uses it.
    Keep,
    /// Its operand, as one value even if that is undefined. The first stage removes it.
    Freeze,
    /// A constant that the loader fills in, which the symbol describes.
    Patched(SymbolId),
    /// A pure row of the target's instruction table, with the row's inputs as operands.
    Machine(u16),

    /// `(address)`
    Load(Access),
    /// `(address, value)`
    Store(Access),
    /// `(address, mask, pass-through)`
    MaskedLoad(Access),
    /// `(address, value, mask)`
    MaskedStore(Access),
    /// `(address, value)`, giving the old contents.
    AtomicRmw(RmwOp, Access),
    /// `(address, expected, new)`, giving the old contents. It never fails spuriously.
    CmpXchg(Access),
    Fence { order: Ordering, single_thread: bool },
    /// `(to, from, i64 length)`
    MemCopy(Bulk), MemMove(Bulk),
    /// `(to, i8 value, i64 length)`
    MemSet(Bulk),
    /// The slot's contents become unknown.
    LifetimeStart(SlotId), LifetimeEnd(SlotId),
    /// `(i64 size)`: grows the frame at run time.
    Alloca { align_log2: u8 },
    StackSave,
    /// `(saved)`
    StackRestore,
    /// A row of the target's instruction table that has effects, with the row's inputs as operands.
    MachineEffect(u16),
    /// See [`Call`](super::Call) for the operands.
    Call(CallId),
    /// Opens a block that only unwind edges reach. Result 0 is the exception and result 1 its `i32` selector.
    LandingPad(PadId),

    // Terminators. Their edges are the block's.
    Jump,
    /// `(i1)`: the first edge if true, else the second.
    Branch,
    /// `(integer of at most 64 bits)`: the edge of its case, else the first edge.
    Switch(CasesId),
    /// `(i64 index)`: the edge of case number `index`, which exists.
    JumpTable(CasesId),
    /// `(address)`: each edge leads to a labelled block.
    IndirectJump,
    /// A call. The first edge is the normal one, has no arguments and is the only one into its block. The second
    /// leads to a landing pad.
    Invoke(CallId),
    /// Inline assembly that can jump: the first edge as for `Invoke`, then one for each label.
    AsmGoto(CallId),
    Return,
    Unreachable,
}

/// Nearly every test is against an operation that is named in the code and has no field, and so comes to one comparison.
impl PartialEq for Op {
    #[inline(always)]
    fn eq(&self, other: &Op) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && (other.is_bare() || self.cmp(other).is_eq())
    }
}

/// How a copy or fill of many bytes may be done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub(crate) struct Bulk {
    pub to_align_log2: u8,
    pub from_align_log2: u8,
    pub volatile: bool,
    /// No library function may be called for it.
    pub inline: bool,
}

#[rustfmt::skip]
impl Op {
    /// Holds of the commonest operations that have no field.
    #[inline(always)]
    fn is_bare(&self) -> bool {
        use Op::*;
        matches!(self, Undef | Param | Copy | Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr
            | Eq | Ne | Ult | Ule | Ugt | Uge | Slt | Sle | Sgt | Sge | Select | Trunc | ZExt | SExt | Bitcast | PtrToInt
            | IntToPtr | PtrAdd | Splat | ExtractLane | InsertLane | Opaque | Freeze | Jump | Branch | IndirectJump | Return
            | Unreachable)
    }

    pub fn is_leaf(self) -> bool {
        use Op::*;
        matches!(self, Const(_) | Bytes(_) | Undef | Symbol(_) | Runtime(_) | Slot(_))
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch | Switch(_) | JumpTable(_) | IndirectJump | Invoke(_) | AsmGoto(_) | Return | Unreachable)
    }

    /// Whether the operation must run even if its value is unused.
    #[inline(always)]
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) | MaskedLoad(access) => !access.is_simple(),
            Store(_) | MaskedStore(_) | AtomicRmw(..) | CmpXchg(_) | Fence { .. } | MemCopy(_) | MemMove(_) | MemSet(_)
            | LifetimeStart(_) | LifetimeEnd(_) | Alloca { .. } | StackSave | StackRestore | MachineEffect(_) | Call(_)
            | LandingPad(_) | Keep => true,
            _ => self.is_terminator(),
        }
    }

    /// Whether the value depends on the operands alone. Such an operation may still trap.
    #[inline(always)]
    pub fn is_pure(self) -> bool {
        use Op::*;
        !self.has_effect() && !matches!(self, Load(_) | MaskedLoad(_) | Param | Result(_) | Opaque | Patched(_))
    }

    pub fn may_trap(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    /// Whether this float operation can raise an exception flag. The others only move bits.
    pub fn may_raise(self) -> bool {
        use Op::*;
        self.is_float_compare() || matches!(self, FAdd | FSub | FMul | FDiv | FRem | Sqrt | Fma | FMulAdd | MinNum | MaxNum
            | Minimum | Maximum | Floor | Ceil | RoundToZero | RoundEven | RoundAway | Rint | FpTrunc | FpExt | FpToSi
            | FpToUi | FpToSiSat | FpToUiSat | SiToFp | UiToFp)
    }

    /// Whether each lane of a vector result comes from the same lane of the operands alone.
    pub fn is_lanewise(self) -> bool {
        self != Op::Bitcast && (Op::Add..=Op::PtrAdd).contains(&self)
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | UMulHi | SMulHi | And | Or | Xor | SMin | SMax | UMin | UMax | UAddSat | SAddSat | UAddO
            | SAddO | UMulO | SMulO | Eq | Ne | FOeq | FOne | FOrd | FUeq | FUne | FUno | FAdd | FMul)
    }

    pub fn is_int_compare(self) -> bool {
        use Op::*;
        matches!(self, Eq | Ne | Ult | Ule | Ugt | Uge | Slt | Sle | Sgt | Sge)
    }

    pub fn is_float_compare(self) -> bool {
        use Op::*;
        matches!(self, FOeq | FOne | FOlt | FOle | FOgt | FOge | FOrd | FUeq | FUne | FUlt | FUle | FUgt | FUge | FUno)
    }

    /// The comparison that gives the same answer for exchanged operands.
    pub fn swapped(self) -> Op {
        use Op::*;
        match self {
            Ult => Ugt, Ule => Uge, Ugt => Ult, Uge => Ule, Slt => Sgt, Sle => Sge, Sgt => Slt, Sge => Sle,
            FOlt => FOgt, FOle => FOge, FOgt => FOlt, FOge => FOle, FUlt => FUgt, FUle => FUge, FUgt => FUlt, FUge => FUle,
            symmetric => symmetric,
        }
    }

    /// The comparison that gives the opposite answer, if this is one.
    pub fn negated(self) -> Option<Op> {
        use Op::*;
        Some(match self {
            Eq => Ne, Ne => Eq, Ult => Uge, Ule => Ugt, Ugt => Ule, Uge => Ult, Slt => Sge, Sle => Sgt, Sgt => Sle, Sge => Slt,
            FOeq => FUne, FOne => FUeq, FOlt => FUge, FOle => FUgt, FOgt => FUle, FOge => FUlt, FOrd => FUno,
            FUeq => FOne, FUne => FOeq, FUlt => FOge, FUle => FOgt, FUgt => FOle, FUge => FOlt, FUno => FOrd,
            _ => return None,
        })
    }

    /// The access, if this operation makes exactly one. Its address is the first operand.
    pub fn access(self) -> Option<Access> {
        use Op::*;
        match self {
            Load(access) | Store(access) | MaskedLoad(access) | MaskedStore(access) | AtomicRmw(_, access) | CmpXchg(access) => Some(access),
            _ => None,
        }
    }

    pub fn call(self) -> Option<CallId> {
        match self {
            Op::Call(call) | Op::Invoke(call) | Op::AsmGoto(call) => Some(call),
            _ => None,
        }
    }
}
