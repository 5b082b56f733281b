//! Induction variables, and the values that follow from them.
//!
//! A value is *affine* in a loop if it is `first + trip * stride`, modulo its width, where neither `first` nor `stride`
//! changes in the loop. This says only which values are, and what the stride is if that is a constant. A pass that
//! needs `first` or `stride` as a value has them computed before the loop, and leaves their algebra to the combiner.

use super::{Loop, floats};
use crate::ir::{Function, Op, Promises, Type, Value};

/// Later parameters of a header are not looked at.
const MAX_VARIABLES: usize = 24;
/// The most instructions that one question looks through.
const MAX_STEPS: u32 = 24;

/// A parameter of the header to which every trip adds the same amount.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    /// Its place among the parameters.
    pub index: usize,
    pub current: Value,
    /// The `Add`, `Sub` or `PtrAdd` of `current` and `step` that the back edge passes.
    pub next: Value,
    pub start: Value,
    pub step: Value,
    pub stride: Stride,
}

/// By how much a value changes from one trip to the next.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Stride {
    /// Read as a signed number of the value's width.
    Constant(i64),
    /// By a value that the loop does not change.
    Invariant,
}

impl Stride {
    pub const ZERO: Stride = Stride::Constant(0);

    pub fn constant(self) -> Option<i64> {
        match self {
            Stride::Constant(stride) => Some(stride),
            Stride::Invariant => None,
        }
    }

    fn times(self, factor: Option<i64>) -> Stride {
        match (self, factor) {
            (Stride::ZERO, _) => Stride::ZERO,
            (Stride::Constant(stride), Some(factor)) => Stride::Constant(stride.wrapping_mul(factor)),
            _ => Stride::Invariant,
        }
    }

    fn plus(self, other: Stride) -> Stride {
        match (self, other) {
            (Stride::Constant(a), Stride::Constant(b)) => Stride::Constant(a.wrapping_add(b)),
            _ => Stride::Invariant,
        }
    }

    fn wrapped_to(self, ty: Type) -> Stride {
        self.constant().map_or(self, |stride| Stride::Constant(ty.signed(stride as u64)))
    }
}

/// Whether values of a type can count. Pointers of other address spaces may be references, whose bits mean nothing.
pub(super) fn can_count(ty: Type) -> bool {
    ty == Type::PTR || ty.is_int() && !ty.is_vector() && (8..=64).contains(&ty.bits())
}

impl Loop<'_> {
    pub fn variables(self, function: &Function) -> impl Iterator<Item = Variable> {
        let count = function.blocks[self.header].params.len().min(MAX_VARIABLES);
        (0..count).filter_map(move |index| self.variable_at(function, index))
    }

    /// The variable whose current value this is.
    pub fn variable(self, function: &Function, value: Value) -> Option<Variable> {
        let index = function.blocks[self.header].params.iter().take(MAX_VARIABLES).position(|&param| param == value)?;
        self.variable_at(function, index)
    }

    fn variable_at(self, function: &Function, index: usize) -> Option<Variable> {
        let current = function.blocks[self.header].params[index];
        let next = self.way_back(function).args[index];
        let inst = &function[next];
        let step = match (inst.op, &inst.args[..]) {
            (Op::Add | Op::Sub | Op::PtrAdd, &[first, step]) if first == current => step,
            (Op::Add, &[step, second]) if second == current => step,
            _ => return None,
        };
        if !can_count(inst.ty) || !self.is_outside(function, step) {
            return None;
        }
        let sign = if inst.op == Op::Sub { -1 } else { 1 };
        let stride = Stride::Constant(sign).times(function.as_signed_const(step)).wrapped_to(inst.ty);
        // Adding zero is no progress, and adding half of all numbers goes neither up nor down.
        if stride.constant().is_some_and(|stride| inst.ty.signed(stride.wrapping_mul(2) as u64) == 0) {
            return None;
        }
        let start = self.entry(function).args[index];
        // Each use of `undef` may see another value, so nothing that is computed from it would agree with the loop.
        if function[start].op == Op::Undef {
            return None;
        }
        Some(Variable { index, current, next, start, step, stride })
    }

    /// Whether a value is the same in every trip, and could be computed before the first.
    pub fn is_invariant(self, function: &Function, value: Value) -> bool {
        self.stride(function, value) == Some(Stride::ZERO)
    }

    /// The stride of a value, if that is affine.
    pub fn stride(self, function: &Function, value: Value) -> Option<Stride> {
        self.stride_within(function, value, &mut { MAX_STEPS })
    }

    fn stride_within(self, function: &Function, value: Value, steps: &mut u32) -> Option<Stride> {
        if self.is_outside(function, value) {
            return Some(Stride::ZERO);
        }
        *steps = steps.checked_sub(1)?;
        let inst = &function[value];
        if inst.op == Op::Param {
            return Some(self.variable(function, value)?.stride);
        }
        if !floats(function, value) || inst.op.may_trap() {
            return None;
        }
        let mut strides = [Stride::ZERO; 3];
        for (index, &arg) in inst.args.iter().enumerate() {
            *strides.get_mut(index)? = self.stride_within(function, arg, steps)?;
        }
        if strides == [Stride::ZERO; 3] {
            return Some(Stride::ZERO);
        }
        if !can_count(inst.ty) {
            return None;
        }
        let [a, b, _] = strides;
        let constant = |index: usize| function.as_signed_const(inst.args[index]);
        let stride = match inst.op {
            Op::Add | Op::PtrAdd => a.plus(b),
            Op::Sub => a.plus(b.times(Some(-1))),
            Op::Mul if b == Stride::ZERO => a.times(constant(1)),
            Op::Mul if a == Stride::ZERO => b.times(constant(0)),
            Op::Shl => {
                let count = function.as_const(inst.args[1])? % u64::from(inst.ty.bits());
                a.times(Some(1 << count))
            }
            Op::Trunc | Op::PtrToInt | Op::Copy => a,
            _ => return None,
        };
        Some(stride.wrapped_to(inst.ty))
    }
}

impl Variable {
    /// Whether the input promises that the increment stays within the signed numbers, or the unsigned ones.
    pub fn promises_no_wrap(self, function: &Function, signed: bool) -> bool {
        let inst = &function[self.next];
        match (inst.op, signed) {
            (Op::PtrAdd, true) => false,
            // No object reaches round the end of the address space.
            (Op::PtrAdd, false) => inst.promises.contains(Promises::IN_BOUNDS),
            (_, true) => inst.promises.contains(Promises::NO_SIGNED_WRAP),
            // Without a sign, a step whose top bit is set is a large one and not a step back.
            (_, false) => {
                inst.promises.contains(Promises::NO_UNSIGNED_WRAP)
                    && function.as_signed_const(self.step).is_none_or(|step| step > 0)
            }
        }
    }
}
