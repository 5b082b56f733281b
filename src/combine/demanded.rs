//! Demanded bits: what a mask, a shift or a truncation throws away need not be computed.
//!
//! The tables have the cases that are one operation deep. This follows the demand further down, and makes the term
//! again without the operations that change no demanded bit. The new operands differ from the old in other bits, so
//! only the root is united with anything. Extraction keeps the old term where its parts have other users.

use egg::Id;

use super::RuleKinds;
use super::graph::Graph;
use super::language::{Node, word};
use super::ledger::DEMANDED_BITS;
use crate::ir::Op;

/// How many operations the demand is followed through.
const MAX_DEPTH: u32 = 4;

pub(super) fn rewrite(graph: &mut Graph, node: Node) -> Option<Id> {
    let discards = match node.op {
        Op::Trunc | Op::Shl | Op::LShr | Op::AShr | Op::RotL | Op::RotR | Op::FShl | Op::FShr => true,
        Op::And | Op::Or => graph.is_constant(node.args[1]) || graph.is_vector_constant(node.args[1]),
        _ => false,
    };
    if !discards || !graph.ledger.allows(DEMANDED_BITS, RuleKinds::MASK) {
        return None;
    }
    let simpler = with_simpler_operands(graph, node, word(node.ty.lane())?.lane_mask(), 0)?;
    graph.ledger.count(DEMANDED_BITS);
    Some(simpler)
}

/// Ones from the highest set bit down: all that a carry into those bits depends on.
fn up_to_highest(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

/// The bits of each operand that the demanded bits of a node depend on.
fn demands(graph: &Graph, node: Node, demanded: u64) -> Option<[u64; 3]> {
    let top = u64::from(node.ty.lane_bits()) - 1;
    // A vector's shift is cheaper if its count is seen to be in range.
    let count = if node.ty.is_vector() { u64::MAX } else { top };
    let [_, b, _] = node.args;
    let shift = || graph.known(b).value().map(|bits| bits & top);
    Some(match node.op {
        // Both operands may have a bit that decides the result alone, so only one of them may rely on the other.
        Op::And => [demanded & graph.known(b).maybe(), demanded, 0],
        Op::Or => [demanded & !graph.known(b).ones(), demanded, 0],
        Op::Xor => [demanded, demanded, 0],
        Op::Add | Op::Sub | Op::Mul => [up_to_highest(demanded); 3],
        Op::Shl => [shift().map_or(up_to_highest(demanded), |shift| demanded >> shift), count, 0],
        Op::LShr => [shift().map_or(u64::MAX, |shift| demanded << shift), count, 0],
        Op::AShr => [shift().map_or(u64::MAX, |shift| demanded << shift | 1 << top), count, 0],
        Op::RotL | Op::RotR => [u64::MAX, count, 0],
        Op::FShl | Op::FShr => [u64::MAX, u64::MAX, count],
        Op::Select => [u64::MAX, demanded, demanded],
        Op::Trunc | Op::ZExt => [demanded, 0, 0],
        _ => return None,
    })
}

fn with_simpler_operands(graph: &mut Graph, node: Node, demanded: u64, depth: u32) -> Option<Id> {
    let demands = demands(graph, node, demanded)?;
    let mut args = node.args;
    for (arg, demanded) in args.iter_mut().zip(demands).take(node.arity.into()) {
        *arg = simpler(graph, *arg, demanded, depth + 1).unwrap_or(*arg);
    }
    (args != node.args).then(|| graph.op(node.op, node.ty, &args[..node.arity.into()]))
}

/// A class that agrees with this one in the demanded bits, and takes less work.
fn simpler(graph: &mut Graph, class: Id, demanded: u64, depth: u32) -> Option<Id> {
    let ty = graph.ty(class);
    let demanded = demanded & word(ty.lane())?.lane_mask();
    let is_constant = graph.is_constant(class) || graph.is_vector_constant(class);
    if demanded == ty.lane_mask() || depth > MAX_DEPTH || !ty.is_int() || is_constant {
        return None;
    }
    let known = graph.known(class);
    if demanded & (known.maybe() ^ known.ones()) == 0 {
        return Some(graph.constant(ty, known.ones() & demanded));
    }
    let node = graph.forms(class).next()?;
    match bypass(graph, node, demanded) {
        Some(other) => simpler(graph, other, demanded, depth + 1).or(Some(other)),
        None => with_simpler_operands(graph, node, demanded, depth),
    }
}

/// What is left of a node if its own work changes no demanded bit, or can be done more plainly.
fn bypass(graph: &mut Graph, node: Node, demanded: u64) -> Option<Id> {
    let [a, b, _] = node.args;
    let carried = up_to_highest(demanded);
    let maybe = |class| graph.known(class).maybe();
    let ones = |class| graph.known(class).ones();
    let either = |is_idle: &dyn Fn(Id, Id) -> bool| {
        node.both_ways().into_iter().find(|&[kept, other]| is_idle(kept, other)).map(|[kept, _]| kept)
    };
    match node.op {
        Op::And => either(&|kept, other| demanded & maybe(kept) & !ones(other) == 0),
        Op::Or => either(&|kept, other| demanded & maybe(other) & !ones(kept) == 0),
        Op::Xor => either(&|_, other| demanded & maybe(other) == 0),
        Op::Add => either(&|_, other| carried & maybe(other) == 0),
        Op::Sub if carried & maybe(b) == 0 => Some(a),
        // A negation or a complement takes no constant.
        Op::Sub if graph.as_constant(a).is_some_and(|bits| bits != 0 && bits & carried == 0) => {
            let zero = graph.constant(node.ty, 0);
            Some(graph.op(Op::Sub, node.ty, &[zero, b]))
        }
        Op::Sub if graph.as_constant(a).is_some_and(|bits| !bits & carried == 0) => {
            Some(graph.with_number(Op::Xor, b, u64::MAX))
        }
        Op::ZExt | Op::SExt if demanded & !graph.ty(a).lane_mask() == 0 => {
            let truncation = graph.forms_of(a, Op::Trunc).next();
            match truncation.map(|form| form.args[0]) {
                Some(whole) if graph.ty(whole) == node.ty => Some(whole),
                _ => (node.op == Op::SExt && !node.ty.is_vector()).then(|| graph.op(Op::ZExt, node.ty, &[a])),
            }
        }
        // One shift undoes the other, but for the bits that the first has dropped.
        Op::Shl | Op::LShr | Op::AShr => {
            let shift = graph.known(b).value().filter(|&shift| shift < node.ty.lane_bits().into())?;
            let all = node.ty.lane_mask();
            let (inverse, kept) = if node.op == Op::Shl { (Op::LShr, all << shift) } else { (Op::Shl, all >> shift) };
            let undone = graph.forms_of(a, inverse).find(|form| form.args[1] == b)?;
            (demanded & !kept == 0).then_some(undone.args[0])
        }
        _ => None,
    }
}
