//! Answers a few requests with a value that exists already.
//!
//! A front end that translates one instruction at a time widens the same index and adds it to the same base for each
//! field, and turns each comparison into a number and back. That can be a fifth of its instructions. The combiner would
//! remove them all, but at ten times the cost of not making them.

use super::Builder;
use crate::ir::{Entity, Op, Type, Value};

/// How many instructions of the block are searched for an equal one.
const MAX_DISTANCE: usize = 24;

impl Builder<'_> {
    /// Takes back the instruction that has just been made and checked, if another value will do. Gives the one to use.
    pub(super) fn shorten(&mut self, new: Value) -> Value {
        let Some(known) = self.equal_value(new) else { return new };
        let last = self.function.blocks[self.block].insts.pop();
        debug_assert_eq!(last, Some(new));
        // Unless a new constant has come after it, its place serves the next instruction.
        if new.index() + 1 == self.function.insts.len() {
            self.function.insts.items.pop();
        }
        // The front end may go on to promise something of what it asked for, which need not be true of this value.
        self.shared.insert(known);
        known
    }

    fn equal_value(&mut self, new: Value) -> Option<Value> {
        let function = &mut self.function;
        let inst = &function[new];
        match (inst.op, &inst.args[..]) {
            (Op::PtrAdd, &[pointer, bytes]) if let Some(bytes) = function.as_const(bytes) => {
                (bytes == 0).then_some(pointer)
            }
            (Op::ZExt | Op::Trunc, &[number]) if let Some(bits) = function.as_const(number) => {
                Some(function.constant(inst.ty, bits))
            }
            (Op::Ne, &[number, zero]) if function[number].op == Op::ZExt && function.as_const(zero) == Some(0) => {
                let condition = function[number].args[0];
                (function[condition].ty == Type::I1).then_some(condition)
            }
            (Op::PtrAdd | Op::ZExt, _) => {
                let earlier = function.blocks[self.block].insts.iter().rev().skip(1).take(MAX_DISTANCE);
                let is_twin = |&value: &Value| {
                    let other = &function[value];
                    other.args.last() == inst.args.last()
                        && (other.op, other.ty, &other.args) == (inst.op, inst.ty, &inst.args)
                        && other.promises.is_empty()
                };
                // What is computed again after a call need not be kept over it.
                earlier.copied().take_while(|&value| function[value].op.call().is_none()).find(is_twin)
            }
            _ => None,
        }
    }
}
