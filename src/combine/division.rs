//! Division by a constant, as multiplication by its rounded reciprocal (Granlund and Montgomery, 1994).

use egg::Id;

use super::RuleKinds;
use super::graph::Graph;
use super::language::{Node, word};
use super::ledger::{SDIV_CONSTANT, TEST_REMAINDER, UDIV_CONSTANT};
use crate::analysis::{divisibility, inverse, reciprocal};
use crate::ir::{Op, Type};

pub(super) fn rewrite(graph: &mut Graph, node: Node) -> Option<Id> {
    if !matches!(node.op, Op::UDiv | Op::SDiv) {
        return None;
    }
    let ty = word(node.ty)?;
    let x = node.args[0];
    let bits = graph.as_constant(node.args[1])?;
    let divisor = if node.op == Op::UDiv { bits } else { ty.signed(bits).unsigned_abs() };
    if divisor == 0 || divisor.is_power_of_two() || divisor >> (ty.bits() - 1) != 0 {
        return None;
    }
    if node.op == Op::UDiv {
        return graph.ledger.fire(UDIV_CONSTANT, RuleKinds::DIVIDE).then(|| unsigned(graph, x, divisor));
    }
    graph.ledger.fire(SDIV_CONSTANT, RuleKinds::DIVIDE).then(|| signed(graph, x, divisor, ty.signed(bits) < 0))
}

fn unsigned(graph: &mut Graph, x: Id, divisor: u64) -> Id {
    let ty = graph.ty(x);
    let most = graph.known(x).maybe();
    let wide = graph.resize(Op::ZExt, x, Type::I64);
    let (power, factor) = reciprocal(divisor, most, 0);
    let quotient = if power < 64 && factor.saturating_mul(most.into()) >> 64 == 0 {
        let product = graph.with_number(Op::Mul, wide, factor as u64);
        graph.with_number(Op::LShr, product, power.into())
    } else {
        by_high_product(graph, wide, divisor, most)
    };
    graph.resize(Op::ZExt, quotient, ty)
}

fn by_high_product(graph: &mut Graph, x: Id, divisor: u64, most: u64) -> Id {
    let (power, factor) = reciprocal(divisor, most, 64);
    let shift = u64::from(power - 64);
    if factor >> 64 != 0 && divisor.is_multiple_of(2) {
        let zeros = divisor.trailing_zeros();
        let x = graph.with_number(Op::LShr, x, zeros.into());
        return by_high_product(graph, x, divisor >> zeros, most >> zeros);
    }
    let high = graph.with_number(Op::UMulHi, x, factor as u64);
    if factor >> 64 == 0 {
        return graph.with_number(Op::LShr, high, shift);
    }
    // The factor's bit 64 adds `x`; halving first keeps the sum from overflowing.
    let difference = graph.op(Op::Sub, Type::I64, &[x, high]);
    let half = graph.with_number(Op::LShr, difference, 1);
    let mean = graph.op(Op::Add, Type::I64, &[half, high]);
    graph.with_number(Op::LShr, mean, shift - 1)
}

/// The product rounds down, so a negative dividend needs one added.
fn signed(graph: &mut Graph, x: Id, divisor: u64, negative: bool) -> Id {
    let ty = graph.ty(x);
    let (power, factor) = reciprocal(divisor, 1 << (ty.bits() - 1), ty.bits());
    let floor = if ty.bits() <= 32 {
        let wide = graph.resize(Op::SExt, x, Type::I64);
        let product = graph.with_number(Op::Mul, wide, factor as u64);
        let shifted = graph.with_number(Op::AShr, product, power.into());
        graph.resize(Op::SExt, shifted, ty)
    } else {
        let high = graph.with_number(Op::SMulHi, x, factor as u64);
        let high = if factor >> 63 == 0 { high } else { graph.op(Op::Add, ty, &[high, x]) };
        graph.with_number(Op::AShr, high, (power - 64).into())
    };
    let sign = graph.with_number(Op::AShr, x, (ty.bits() - 1).into());
    graph.op(Op::Sub, ty, &if negative { [sign, floor] } else { [floor, sign] })
}

/// `x / divisor`, where there is known to be no remainder: a shift, and the inverse of the odd part.
pub(super) fn exact(graph: &mut Graph, op: Op, x: Id, divisor: u64) -> Id {
    let zeros = divisor.trailing_zeros();
    let (shift, odd) = match op {
        Op::SDiv => (Op::AShr, (graph.ty(x).signed(divisor) >> zeros) as u64),
        _ => (Op::LShr, divisor >> zeros),
    };
    let shifted = graph.with_number(shift, x, zeros.into());
    graph.with_number(Op::Mul, shifted, inverse(odd))
}

/// `x % d == r` without the remainder.
pub(super) fn test_remainder(graph: &mut Graph, node: Node) -> Option<Id> {
    if !matches!(node.op, Op::Eq | Op::Ne) {
        return None;
    }
    let [tested, wanted, _] = node.args;
    let remainder = graph.forms_of(tested, Op::URem).chain(graph.forms_of(tested, Op::SRem)).next()?;
    let ty = word(remainder.ty)?;
    let wanted = graph.as_constant(wanted)?;
    let bits = graph.as_constant(remainder.args[1])?;
    let is_signed = remainder.op == Op::SRem;
    let divisor = if is_signed { ty.signed(bits).unsigned_abs() } else { bits };
    let applies = wanted < divisor && !divisor.is_power_of_two() && (wanted == 0 || !is_signed);
    if !applies || !graph.ledger.fire(TEST_REMAINDER, RuleKinds::COMPARE) {
        return None;
    }
    let [factor, offset, zeros, greatest] = divisibility(ty, is_signed, divisor, wanted);
    let product = graph.with_number(Op::Mul, remainder.args[0], factor);
    let moved = graph.with_number(Op::Add, product, offset);
    let quotient = graph.with_number(Op::RotR, moved, zeros);
    let greatest = graph.constant(ty, greatest);
    Some(graph.op(if node.op == Op::Eq { Op::Ule } else { Op::Ugt }, Type::I1, &[quotient, greatest]))
}
