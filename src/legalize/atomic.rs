//! Atomic accesses that the target lacks: loops of compare-and-exchange, and calls of the `__atomic` library.

use super::{Action, Legalizer, calls::LIBRARY};
use crate::ir::{Access, Args, Inst, Op, Ordering, RmwOp, Tail, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_atomic(&mut self, inst: &Inst, access: Access) -> Option<Value> {
        let address = inst.args[0];
        let ty = inst.args.get(1).map_or(inst.ty, |&value| self.ty(value));
        let is_aligned = access.align() >= ty.bytes().into();
        let has = |this: &Self, op| is_aligned && this.legal.has_op(op, ty);
        match inst.op {
            Op::AtomicRmw(RmwOp::Sub, _) if has(self, Op::AtomicRmw(RmwOp::Add, access)) => {
                let negated = self.negate(inst.args[1]);
                return Some(self.op(Op::AtomicRmw(RmwOp::Add, access), ty, &[address, negated]));
            }
            Op::AtomicRmw(op, _) if op != RmwOp::Xchg || ty.is_int() => {
                return Some(self.exchange_loop(op, address, inst.args[1], access));
            }
            Op::AtomicRmw(..) if ty.is_pointer() && !ty.is_vector() => {
                let bits = self.as_int(inst.args[1]);
                let old = self.op(inst.op, Type::I64, &[address, bits]);
                return Some(self.int_as(old, ty));
            }
            Op::Store(_) if has(self, Op::AtomicRmw(RmwOp::Xchg, access)) => {
                self.op(Op::AtomicRmw(RmwOp::Xchg, access), ty, &inst.args);
                return Some(self.undef(Type::VOID));
            }
            _ => {}
        }
        if ty.is_float() || ty.is_vector() {
            let integer = Type::int(ty.bits());
            let mut args = inst.args.clone();
            args[1..].iter_mut().for_each(|arg| *arg = self.bitcast(*arg, integer));
            let result = self.op(inst.op, if inst.ty == ty { integer } else { Type::VOID }, &args);
            return Some(if inst.ty == ty { self.bitcast(result, ty) } else { result });
        }
        if is_aligned && self.legal.action(Op::CmpXchg(access), ty, ty) == Action::Custom {
            if let [_, value] = *inst.args {
                self.exchange_loop(RmwOp::Xchg, address, value, access);
                return Some(self.undef(Type::VOID));
            }
            let zero = self.constant(ty, 0);
            return Some(self.op(Op::CmpXchg(access), ty, &[address, zero, zero]));
        }
        let relaxed = Access { order: Ordering::Relaxed, ..access };
        let kind = if matches!(inst.op, Op::Store(_)) { Op::Store(relaxed) } else { inst.op };
        let Action::Library(name) = self.legal.action(kind, Type::VOID, Type::VOID) else { return None };
        Some(self.call_atomic_library(inst, name, ty, access.order))
    }

    /// The library's functions for any size take every value by its address.
    fn call_atomic_library(&mut self, inst: &Inst, name: &str, ty: Type, order: Ordering) -> Value {
        let (success, failure) = match order {
            Ordering::Acquire => (2, 2),
            Ordering::Release => (3, 0),
            Ordering::AcqRel => (4, 2),
            Ordering::SeqCst => (5, 5),
            _ => (0, 0),
        };
        let (slot, slot_access) = match inst.args.get(1) {
            Some(&value) => self.spill(value),
            None => self.temporary(ty),
        };
        let mut args = vec![self.constant(Type::I64, ty.bytes().into()), inst.args[0], slot];
        match inst.args.get(2) {
            Some(&new) => {
                args.extend([self.spill(new).0, self.constant(Type::I32, success), self.constant(Type::I32, failure)])
            }
            None => args.push(self.constant(Type::I32, success)),
        }
        let nothing = self.call_runtime(name, &args, Type::VOID, LIBRARY, Tail::No);
        if inst.ty == Type::VOID { nothing } else { self.load_at(ty, slot, 0, slot_access) }
    }

    fn exchange_loop(&mut self, op: RmwOp, address: Value, operand: Value, access: Access) -> Value {
        let ty = self.ty(operand);
        let integer = Type::int(self.ty(operand).bits());
        // Any first guess is right, since the exchange checks it.
        let guess = self.load_at(integer, address, 0, Access { order: Ordering::NotAtomic, ..access });
        let found = self.repeat(&[guess], |this, expected| {
            let old = this.bitcast(expected[0], ty);
            let new = this.modified(op, old, operand);
            let new = this.bitcast(new, integer);
            let found = this.op(Op::CmpXchg(access), integer, &[address, expected[0], new]);
            (this.compare(Op::Ne, found, expected[0]), Args::from_slice(&[found]))
        });
        self.bitcast(found[0], ty)
    }

    fn modified(&mut self, op: RmwOp, old: Value, operand: Value) -> Value {
        let plain = match op {
            RmwOp::Xchg => return operand,
            RmwOp::UIncWrap => {
                let wraps = self.compare(Op::Uge, old, operand);
                let next = self.binary_const(Op::Add, old, 1u32);
                let zero = self.constant(self.ty(old), 0);
                return self.select(wraps, zero, next);
            }
            // Below zero comes the largest number, so both cases that give the operand are one.
            RmwOp::UDecWrap => {
                let previous = self.binary_const(Op::Sub, old, 1u32);
                return self.binary(Op::UMin, previous, operand);
            }
            // A difference that wraps is above `old`.
            RmwOp::USubCond => {
                let difference = self.binary(Op::Sub, old, operand);
                return self.binary(Op::UMin, old, difference);
            }
            // `nand` is an `and` that is inverted below.
            _ => op.as_op().unwrap_or(Op::And),
        };
        let result = self.binary(plain, old, operand);
        if op == RmwOp::Nand { self.not(result) } else { result }
    }
}
