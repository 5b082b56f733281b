//! What the combiner asks of a target, beyond what is legal. Every default is the cautious answer.

use crate::ir::{Op, SymbolId, Type};

bitflags::bitflags! {
    /// Right rewrites that a verifier of the output may be unable to follow.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(crate) struct RuleKinds: u8 {
        /// Drops or changes a mask or an extension because of what is known of its operand.
        const MASK = 1;
        /// Changes what a comparison compares, or decides it from known bits.
        const COMPARE = 2;
        /// Regroups sums with variables in them, or turns one arithmetic operation into a bitwise one.
        const REASSOCIATE = 4;
        /// Makes a select, or turns one into arithmetic.
        const SELECT = 8;
        /// Replaces a division with several other operations.
        const DIVIDE = 16;
    }
}

/// What an address is known to lead into, at a constant offset or not.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Base {
    Slot,
    Symbol(SymbolId),
    Unknown,
}

/// Costs are in quarters of a simple instruction.
pub(crate) trait Policy {
    /// Whether a loader may judge the shape of the code, and not only what it does. If so, each of the next four has
    /// to be allowed by itself.
    fn has_verifier(&self) -> bool {
        true
    }

    fn rule_kinds(&self) -> RuleKinds {
        if self.has_verifier() { RuleKinds::empty() } else { RuleKinds::all() }
    }

    /// Whether a pure operation may be replaced with an equal value from an earlier block.
    fn shares_across_blocks(&self) -> bool {
        !self.has_verifier()
    }

    /// Whether a simple access of this type may become part of a wider one, or give way to narrower ones. An access
    /// that is `PINNED` never does.
    fn may_reshape(&self, _base: Base, _ty: Type) -> bool {
        !self.has_verifier()
    }

    /// Whether a store of `undef` may be dropped. A verifier may insist that the stack is written before it is read.
    fn leaves_bytes_unwritten(&self, base: Base) -> bool {
        base != Base::Slot || !self.has_verifier()
    }

    /// Whether a legal access is also worth making.
    fn is_fast(&self, ty: Type, align: u64) -> bool {
        align >= ty.bytes().into()
    }

    /// Whether the legalizer does any shuffle of vectors in registers, with a few instructions.
    fn has_shuffles(&self) -> bool {
        false
    }

    /// The cost of a legal operation. A load or store has the type of the value that it moves.
    fn cost(&self, op: Op, ty: Type) -> u32 {
        typical_cost(op, ty)
    }

    /// What a load costs on top if its bytes have just been written by several stores.
    fn stall_cost(&self) -> u32 {
        0
    }

    /// The cost of using a scalar constant as an operand.
    fn constant_cost(&self, ty: Type, bits: u64) -> u32 {
        if i32::try_from(ty.signed(bits)).is_ok() { 0 } else { 4 }
    }
}

/// What an operation costs on most machines.
pub(crate) fn typical_cost(op: Op, ty: Type) -> u32 {
    match op {
        Op::Trunc | Op::ZExt | Op::SExt if ty.is_vector() => 4,
        Op::PtrToInt | Op::IntToPtr | Op::Trunc => 1,
        Op::Bitcast if ty.is_vector() => 1,
        Op::Shuffle(_) => 2 * ty.lanes(),
        Op::ZExt | Op::SExt => 3,
        Op::Load(_) | Op::Store(_) | Op::Select | Op::ExtractLane | Op::InsertLane => 8,
        Op::Mul | Op::UMulHi | Op::SMulHi | Op::MaskedLoad(_) | Op::MaskedStore(_) => 12,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::FDiv | Op::Sqrt => 80,
        _ => 4,
    }
}
