//! Values that come free with another: the low half of a product with its high half, a remainder with its quotient.

use fxhash::FxHashMap;

use super::Lowering;
use crate::ir::{Function, Inst, Op, Value};

/// How far from an instruction its by-product is looked for.
const MAX_DISTANCE: usize = 32;

/// For each by-product, the value that it comes with. That is moved up, if need be, to stand before it.
pub(super) fn pair(function: &mut Function, backend: &dyn Lowering) -> FxHashMap<Value, Value> {
    let mut pairs = FxHashMap::default();
    for block in &mut function.blocks.items {
        for at in 0..block.insts.len() {
            let main = block.insts[at];
            let inst = &function.insts[main];
            if !(inst.op.may_trap() || matches!(inst.op, Op::UMulHi | Op::SMulHi)) {
                continue;
            }
            let Some(op) = backend.by_product(inst.op, inst.ty) else { continue };
            let computes = |other: &Inst| match other.args[..] {
                [a, b] if other.op == op => inst.args[..] == [a, b] || op.is_commutative() && inst.args[..] == [b, a],
                // This is how the combiner writes a remainder whose quotient is at hand.
                [dividend, product] if other.op == Op::Sub && op.may_trap() && dividend == inst.args[0] => {
                    let product = &function.insts[product];
                    let divisor = inst.args[1];
                    product.op == Op::Mul
                        && (product.args[..] == [main, divisor] || product.args[..] == [divisor, main])
                }
                _ => false,
            };
            let mut near = at.saturating_sub(MAX_DISTANCE)..block.insts.len().min(at + MAX_DISTANCE);
            let is_wanted = |value| computes(&function.insts[value]) && !pairs.contains_key(&value);
            if let Some(found) = near.find(|&other| is_wanted(block.insts[other])) {
                pairs.insert(block.insts[found], main);
                if found < at && op.may_trap() {
                    // Both trap on the same operands, so it is the earlier that would have.
                    function.insts[main].origin.debug = function.insts[block.insts[found]].origin.debug;
                }
                block.insts[found.min(at)..=at].rotate_right(1);
            }
        }
    }
    pairs
}
