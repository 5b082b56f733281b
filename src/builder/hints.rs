//! What a front end knows and the code does not show. A false promise makes the program's behaviour undefined.

use super::Builder;
use crate::ir::hash::Map;
use crate::ir::{Inst, MdId, Metadata, Op, Promises, StatedRange, Value};

/// Something that is true of an instruction whenever it runs. See [`Builder::promise`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Promise {
    /// The `add`, `sub`, `mul`, `shl` or `trunc` gives the true result, for signed operands.
    NoSignedWrap,
    /// The `add`, `sub`, `mul`, `shl` or `trunc` gives the true result, for unsigned operands.
    NoUnsignedWrap,
    /// The division leaves no remainder, or the right shift drops only zeros.
    Exact,
    /// No bit is set in both operands of the `or`.
    Disjoint,
    /// The operand of the `zext` or `uitofp` has a clear sign bit.
    NonNegative,
    /// The operand of the `ctlz` or `cttz` is not zero.
    NonZero,
    /// The `offset` stays within the object that its pointer is based on.
    InBounds,
    /// The call, of a reduction of floats, may take the lanes in any order.
    AnyOrder,
    /// The condition of the `select` is hard to predict.
    Unpredictable,
}

impl Promise {
    /// Its flag, if an instruction of this kind can have it.
    fn on(self, op: Op) -> Option<Promises> {
        use Op::*;
        Some(match (self, op) {
            (Promise::NoSignedWrap, Add | Sub | Mul | Shl | Trunc) => Promises::NO_SIGNED_WRAP,
            (Promise::NoUnsignedWrap, Add | Sub | Mul | Shl | Trunc) => Promises::NO_UNSIGNED_WRAP,
            (Promise::Exact, UDiv | SDiv | LShr | AShr) => Promises::EXACT,
            (Promise::Disjoint, Or) => Promises::DISJOINT,
            (Promise::NonNegative, ZExt | UiToFp) => Promises::NON_NEGATIVE,
            (Promise::NonZero, Ctlz | Cttz) => Promises::NON_ZERO,
            (Promise::InBounds, PtrAdd) => Promises::IN_BOUNDS,
            (Promise::AnyOrder, Call(_)) => Promises::REASSOCIATE,
            (Promise::Unpredictable, Select) => Promises::UNPREDICTABLE,
            _ => return None,
        })
    }
}

/// Something about the branch that ends a block. See [`Builder::hint`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Hint {
    /// Its condition is hard to predict.
    Unpredictable,
    /// It closes a loop that should be unrolled whole, if its count is known.
    Unroll,
    /// It closes a loop that must not be unrolled.
    NoUnroll,
}

/// Promises and hints.
impl Builder<'_> {
    /// States something of the instruction that gave a value. If that is ever false, the program may do anything.
    #[track_caller]
    pub fn promise(&mut self, value: Value, promise: Promise) {
        if !self.are_values("promise", &[value]) {
            return;
        }
        let value = self.tag.index(value);
        if self.shared.contains(&value) {
            return;
        }
        let source = if let Op::Result(_) = self.function[value].op { self.function[value].args[0] } else { value };
        let flag = promise.on(self.function[source].op);
        self.require("promise", flag.is_some(), "that cannot be promised of this kind of instruction");
        self.function[source].promises |= flag.unwrap_or_default();
    }

    /// States that a load gives an integer from `first` to `last`, or a pointer that is not null if those are 1 and
    /// `u64::MAX`. The range goes round through 0 if `first` is the greater, so `-1i64 as u64` to 1 is three values.
    #[track_caller]
    pub fn promise_range(&mut self, load: Value, first: u64, last: u64) {
        if !self.are_values("promise_range", &[load]) {
            return;
        }
        let load = self.tag.index(load);
        let Inst { op, ty, .. } = self.function[load];
        let range = StatedRange { ty, first: first & ty.lane_mask(), last: last & ty.lane_mask() };
        let is_number = ty.is_int() && ty.bits() <= 64 || ty.is_pointer() && range == StatedRange::not_null(ty);
        let fits = matches!(op, Op::Load(_)) && is_number && !ty.is_vector();
        if self.require("promise_range", fits, "it takes a load of an integer, or of a pointer that is not null") {
            self.function[load].promise_range(self.module.ranges.add(range));
        }
    }

    /// States that a condition is true here. Checks further on that follow from it go, and it costs no code itself.
    #[track_caller]
    pub fn assume(&mut self, condition: Value) {
        let holds = self.block();
        let fails = self.block();
        self.branch(condition, holds, fails);
        self.switch_to(fails);
        self.unreachable();
        self.switch_to(holds);
    }

    /// Says something of the branch that has just ended the current block.
    #[track_caller]
    pub fn hint(&mut self, hint: Hint) {
        let has_branch = self.is_terminated() && !self.function.blocks[self.block].edges.is_empty();
        if !self.require("hint", has_branch, "the block does not end in a branch") {
            return;
        }
        let request = match hint {
            Hint::Unroll => "full",
            Hint::NoUnroll => "disable",
            Hint::Unpredictable => {
                let branch = self.function.terminator(self.block);
                return self.function[branch].promises |= Promises::UNPREDICTABLE;
            }
        };
        let metadata = &mut self.module.metadata;
        let request = metadata.add(format!("!{{!\"llvm.loop.unroll.{request}\"}}").as_bytes());
        // A loop's list of hints starts with itself.
        let list = metadata.add(format!("distinct !{{!{}, !{}}}", request.0 + 1, request.0).as_bytes());
        self.function.blocks[self.block].loop_hints = Some(list);
    }
}

/// The tags by which type-based alias analysis tells a function's classes of memory apart.
#[derive(Default)]
pub(super) struct AliasClasses {
    root: Option<MdId>,
    tags: Map<u32, MdId>,
}

impl AliasClasses {
    pub fn tag(&mut self, class: u32, metadata: &mut Metadata) -> MdId {
        let root = self.root.get_or_insert_with(|| metadata.add(b"!{!\"alias classes\"}")).0;
        *self.tags.entry(class).or_insert_with(|| {
            let ty = metadata.add(format!("!{{!\"class {class}\", !{root}, i64 0}}").as_bytes()).0;
            metadata.add(format!("!{{!{ty}, !{ty}, i64 0}}").as_bytes())
        })
    }
}
