//! What is stated about one memory access.

use super::{MdId, Op, ScopesId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct Access {
    pub align_log2: u8,
    pub flags: AccessFlags,
    pub order: Ordering,
    /// The code of its fault if it has `AccessFlags::MAY_FAULT`, else 0.
    pub fault_code: u8,
    /// The `!tbaa` tag, or `MdId::NONE`.
    pub tbaa: MdId,
    /// The `!alias.scope` and `!noalias` lists, or `ScopesId::NONE`. They hold for one run of the code that they
    /// were written on, so whoever duplicates code drops them.
    pub scopes: ScopesId,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
    pub(crate) struct AccessFlags: u8 {
        const VOLATILE = 1;
        const NON_TEMPORAL = 2;
        /// The memory does not change while it can be read.
        const INVARIANT = 4;
        /// The access keeps its base, offset and width up to emission.
        const PINNED = 8;
        /// Atomic only against signal handlers.
        const SINGLE_THREAD = 16;
        /// The address may be one that faults, and the program goes on elsewhere if it does. So the access runs where it
        /// stands, with its width, like a volatile one; but if it does not fault, it has done no more than a plain one.
        const MAY_FAULT = 32;
    }
}

impl Access {
    /// An ordinary access, of which only the alignment is known.
    pub const fn aligned(align: u64) -> Access {
        Access {
            align_log2: align.trailing_zeros() as u8,
            flags: AccessFlags::empty(),
            order: Ordering::NotAtomic,
            fault_code: 0,
            tbaa: MdId::NONE,
            scopes: ScopesId::NONE,
        }
    }

    pub fn align(self) -> u64 {
        1 << self.align_log2
    }

    /// Neither volatile nor atomic, and not meant to fault.
    pub fn is_simple(self) -> bool {
        !self.flags.intersects(AccessFlags::VOLATILE | AccessFlags::MAY_FAULT) && self.order == Ordering::NotAtomic
    }

    /// The code of its fault, if it is meant to have one.
    pub fn trap_code(self) -> Option<u8> {
        self.flags.contains(AccessFlags::MAY_FAULT).then_some(self.fault_code)
    }

    /// Whether all that sets it apart from a plain access is that it may fault.
    pub fn only_faults(self) -> bool {
        self.flags & (AccessFlags::MAY_FAULT | AccessFlags::VOLATILE | AccessFlags::PINNED) == AccessFlags::MAY_FAULT
    }

    /// Whether all that sets it apart from a plain access is that it is volatile.
    pub fn is_only_volatile(self) -> bool {
        self.flags == AccessFlags::VOLATILE && self.order == Ordering::NotAtomic
    }

    /// Whether it may go round the cache.
    pub fn is_stream(self) -> bool {
        self.flags & (AccessFlags::NON_TEMPORAL | AccessFlags::MAY_FAULT) == AccessFlags::NON_TEMPORAL
            && self.order == Ordering::NotAtomic
    }

    /// A piece of this access that starts `offset` bytes into it.
    pub fn at_offset(self, offset: u64) -> Access {
        Access { align_log2: self.align_log2.min(offset.trailing_zeros() as u8), ..self }
    }
}

/// How an access is ordered against other threads, as in C++.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum Ordering {
    /// An ordinary access.
    NotAtomic,
    /// Never torn, and no more.
    Unordered,
    /// `memory_order_relaxed`
    Relaxed,
    /// `memory_order_acquire`
    Acquire,
    /// `memory_order_release`
    Release,
    /// `memory_order_acq_rel`
    AcqRel,
    /// `memory_order_seq_cst`
    SeqCst,
}

/// The operation of an atomic read-modify-write, named as in LLVM's `atomicrmw`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum RmwOp {
    /// `value`
    Xchg,
    /// `old + value`
    Add,
    /// `old - value`
    Sub,
    /// `old & value`
    And,
    /// `!(old & value)`
    Nand,
    /// `old | value`
    Or,
    /// `old ^ value`
    Xor,
    /// The signed maximum.
    SMax,
    /// The signed minimum.
    SMin,
    /// The unsigned maximum.
    UMax,
    /// The unsigned minimum.
    UMin,
    /// The sum of floats.
    FAdd,
    /// The difference of floats.
    FSub,
    /// The greater float; the other if one is NaN.
    FMax,
    /// The lesser float; the other if one is NaN.
    FMin,
    /// `old + 1`, or 0 if `old >= value`.
    UIncWrap,
    /// `old - 1`, or `value` if `old` is 0 or above it.
    UDecWrap,
    /// `old - value`, or `old` if that would wrap.
    USubCond,
    /// `old - value`, or 0 if that would wrap.
    USubSat,
    /// The greater float; NaN if either is.
    FMaximum,
    /// The lesser float; NaN if either is.
    FMinimum,
}

impl RmwOp {
    /// The operation that gives the new contents from the old and the operand, if one does.
    pub(crate) fn as_op(self) -> Option<Op> {
        Some(match self {
            RmwOp::Add => Op::Add,
            RmwOp::Sub => Op::Sub,
            RmwOp::And => Op::And,
            RmwOp::Or => Op::Or,
            RmwOp::Xor => Op::Xor,
            RmwOp::SMax => Op::SMax,
            RmwOp::SMin => Op::SMin,
            RmwOp::UMax => Op::UMax,
            RmwOp::UMin => Op::UMin,
            RmwOp::FAdd => Op::FAdd,
            RmwOp::FSub => Op::FSub,
            RmwOp::FMax => Op::MaxNum,
            RmwOp::FMin => Op::MinNum,
            RmwOp::USubSat => Op::USubSat,
            RmwOp::FMaximum => Op::Maximum,
            RmwOp::FMinimum => Op::Minimum,
            RmwOp::Xchg | RmwOp::Nand | RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => return None,
        })
    }
}
