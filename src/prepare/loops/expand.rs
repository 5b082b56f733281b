//! Computes, before a loop, what the analyses know of it: the first value and the stride of what is affine, and the
//! number of trips.

use smallvec::SmallVec;

use crate::analysis::{Loop, Stride, TripCount};
use crate::ir::{Block, Function, Inst, Op, Origin, Type, Value, eval};
use crate::prepare::insert_last;

/// Adds instructions to the end of a block that dominates a loop. They promise nothing, since they run whether or not
/// their models in the loop do.
pub(super) struct Expander<'a> {
    pub function: &'a mut Function,
    lp: Loop<'a>,
    block: Block,
    origin: Origin,
}

impl<'a> Expander<'a> {
    pub fn new(function: &'a mut Function, lp: Loop<'a>) -> Self {
        Expander::in_block(function, lp, lp.preheader)
    }

    pub fn in_block(function: &'a mut Function, lp: Loop<'a>, block: Block) -> Self {
        let origin = function[function.terminator(block)].origin;
        Expander { function, lp, block, origin }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// Constants are folded at once, so that the next loop pass sees them.
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.make(op, ty, args, self.origin);
        let constants: Option<SmallVec<[u64; 3]>> = args.iter().map(|&arg| self.function.as_const(arg)).collect();
        if let Some(constants) = constants
            && op.is_pure()
            && ty.is_int()
            && !ty.is_vector()
            && ty.bits() <= 64
            && let Some(bits) = eval::fold_scalar(self.function, value, &constants)
        {
            return self.function.constant(ty, bits);
        }
        insert_last(self.function, self.block, value);
        value
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    pub fn binary_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.function.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, Type::I1, &[a, b])
    }

    /// The sum of an integer or a pointer, and an integer of its width.
    pub fn add(&mut self, base: Value, amount: Value) -> Value {
        self.binary(addition(self.ty(base)), base, amount)
    }

    /// Divides without a sign.
    pub fn divide(&mut self, value: Value, divisor: u64) -> Value {
        match divisor {
            1 => value,
            _ if divisor.is_power_of_two() => self.binary_const(Op::LShr, value, divisor.ilog2().into()),
            _ => self.binary_const(Op::UDiv, value, divisor),
        }
    }

    /// Cuts an integer to a type, or extends it with zeros.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(Op::ZExt, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, ty, &[value]),
        }
    }

    /// What an affine value is in the first trip.
    pub fn first(&mut self, value: Value) -> Value {
        if self.lp.is_outside(self.function, value) {
            return value;
        }
        if let Some(variable) = self.lp.variable(self.function, value) {
            return variable.start;
        }
        let mut inst = self.function[value].clone();
        debug_assert!(inst.op.is_pure(), "only an affine value has a first value");
        inst.args.iter_mut().for_each(|arg| *arg = self.first(*arg));
        if inst.op == Op::Copy { inst.args[0] } else { self.op(inst.op, inst.ty, &inst.args) }
    }

    /// The same as an integer.
    pub fn first_bits(&mut self, value: Value) -> Value {
        let first = self.first(value);
        if self.ty(first).is_pointer() { self.op(Op::PtrToInt, Type::I64, &[first]) } else { first }
    }

    /// The stride of an affine value, as an integer of its width.
    pub fn stride(&mut self, value: Value) -> Value {
        let inst = self.function[value].clone();
        let ty = inst.ty.as_int();
        if let Some(Stride::Constant(stride)) = self.lp.stride(self.function, value) {
            return self.function.constant(ty, stride as u64);
        }
        if let Some(variable) = self.lp.variable(self.function, value) {
            let goes_down = self.function[variable.next].op == Op::Sub;
            return if goes_down { self.binary_const(Op::Mul, variable.step, u64::MAX) } else { variable.step };
        }
        match inst.op {
            Op::Add | Op::PtrAdd | Op::Sub => {
                let a = self.stride(inst.args[0]);
                let b = self.stride(inst.args[1]);
                self.binary(if inst.op == Op::Sub { Op::Sub } else { Op::Add }, a, b)
            }
            Op::Mul | Op::Shl => {
                let varying = usize::from(!self.lp.is_invariant(self.function, inst.args[1]));
                let stride = self.stride(inst.args[varying]);
                let factor = self.first(inst.args[1 - varying]);
                self.binary(inst.op, stride, factor)
            }
            op => {
                debug_assert!(matches!(op, Op::Trunc | Op::PtrToInt | Op::Copy));
                let stride = self.stride(inst.args[0]);
                self.resize(stride, ty)
            }
        }
    }

    /// What an affine value is after so many trips.
    pub fn after(&mut self, value: Value, trips: Value) -> Value {
        let first = self.first(value);
        if self.lp.is_invariant(self.function, value) {
            return first;
        }
        let stride = self.stride(value);
        let trips = self.resize(trips, self.ty(stride));
        let distance = self.binary(Op::Mul, trips, stride);
        self.add(first, distance)
    }

    /// How often the test lets the loop go on.
    pub fn count(&mut self, count: TripCount) -> Value {
        let size = count.stride.unsigned_abs();
        // The end of a slice is its start plus its length.
        if let Some(variable) = count.variable
            && count.test.op == Op::Ne
            && count.stride > 0
            && let Inst { op: Op::PtrAdd, args, .. } = &self.function[count.test.right]
            && args[0] == variable.start
        {
            let length = self.first(args[1]);
            let distance = self.binary_const(Op::Sub, length, if count.test.left == variable.next { size } else { 0 });
            return self.divide(distance, size);
        }
        let first = self.first_bits(count.test.left);
        let limit = self.first_bits(count.test.right);
        let distance =
            if count.stride > 0 { self.binary(Op::Sub, limit, first) } else { self.binary(Op::Sub, first, limit) };
        if count.test.op == Op::Ne {
            return self.divide(distance, size);
        }
        let margin = u64::from(count.test.is_strict());
        if count.is_guarded {
            // Measured from one step earlier, where the test is known to hold, the distance cannot be negative.
            let from_start = self.binary_const(Op::Add, distance, size - margin);
            return self.divide(from_start, size);
        }
        // Adding a step before the division could overflow.
        let to_last = self.binary_const(Op::Sub, distance, margin);
        let further = self.divide(to_last, size);
        let passes = self.binary_const(Op::Add, further, 1);
        let passes_once = self.compare(count.test.op, first, limit);
        let zero = self.function.constant(self.ty(passes), 0);
        self.op(Op::Select, self.ty(passes), &[passes_once, passes, zero])
    }
}

/// The operation that adds an integer to a value of this type.
pub(super) fn addition(ty: Type) -> Op {
    if ty.is_pointer() { Op::PtrAdd } else { Op::Add }
}

/// Makes a parameter of the header into an instruction at its top. Gives the parameter that takes its place in the list.
pub(super) fn redefine_param(
    function: &mut Function,
    lp: Loop,
    index: usize,
    ty: Type,
    op: Op,
    args: &[Value],
) -> Value {
    let new = function.make(Op::Param, ty, &[], Origin::NONE);
    let old = std::mem::replace(&mut function.blocks[lp.header].params[index], new);
    function[old].op = op;
    function[old].args = args.into();
    function.blocks[lp.header].insts.insert(0, old);
    new
}
