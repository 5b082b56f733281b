//! Lets the verifier see that a packet's check covers an access.
//!
//! Each addition of a variable gives a pointer that the verifier takes for a new one, of which nothing has been
//! checked. So `p + (n + 4)` against the end says nothing of `p + n`, and `p + 32` says nothing of `p + (n & 15)`.

use super::truth::{Truth, is_number, restated};
use crate::analysis::{Orders, Range, Sign};
use crate::ir::hash::Map;
use crate::ir::{Arena, Block, Cursor, Function, Op, Type, Value};
use crate::prepare::{remove_dead_code, selects_to_branches};
use crate::targets::bpf::passes::addresses::split;
use crate::targets::bpf::verifier::{Callees, Fault, Verdict};

/// How many levels of a sum are taken apart.
const DEPTH: u32 = 8;

/// A variable of a sum, and how it is extended to 64 bits.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    extension: Op,
}

/// `pointer + terms + constant`
#[derive(Clone)]
struct Sum {
    pointer: Value,
    terms: Vec<Term>,
    constant: i64,
}

impl Sum {
    /// Adds an offset, whose own sums are taken apart unless they might wrap before they are extended.
    fn add(&mut self, function: &Function, truth: &Truth, block: Block, term: Term, depth: u32) {
        let Term { value, extension } = term;
        let inst = &function[value];
        let sign = if extension == Op::SExt { Sign::Signed } else { Sign::Unsigned };
        let stays_whole = || {
            let [a, b] = [0, 1].map(|side| truth.known(inst.args[side], block));
            let is_sum = inst.op == Op::Add || a.maybe() & b.maybe() == 0;
            is_sum
                && (inst.ty == Type::I64
                    || Range::overflows(Op::Add, sign, a.width(), a.range(), b.range()) == Some(false))
        };
        // Whether a truncation or a mask drops no bit.
        let is_idle = || {
            let kept = if inst.op == Op::Trunc { Some(inst.ty.lane_mask()) } else { function.as_const(inst.args[1]) };
            let kept = kept.unwrap_or(0) & inst.ty.lane_mask() >> 1;
            is_number(function[inst.args[0]].ty) && truth.known(inst.args[0], block).maybe() & !kept == 0
        };
        let mut add = |value, extension| self.add(function, truth, block, Term { value, extension }, depth - 1);
        match inst.op {
            Op::Const(bits) => {
                let number = if sign == Sign::Signed { inst.ty.signed(bits) } else { bits as i64 };
                self.constant = self.constant.wrapping_add(number);
            }
            _ if depth == 0 => self.terms.push(term),
            _ if let Some(operand) = restated(function, value) => add(operand, extension),
            Op::ZExt | Op::SExt
                if is_number(function[inst.args[0]].ty)
                    && (inst.ty == Type::I64 || inst.op == extension || inst.op == Op::ZExt) =>
            {
                add(inst.args[0], inst.op)
            }
            Op::Trunc | Op::And if is_idle() => add(inst.args[0], Op::ZExt),
            Op::Add | Op::Or if stays_whole() => inst.args.iter().for_each(|&arg| add(arg, extension)),
            _ => {
                let is_plain = inst.ty == Type::I64 || truth.known(value, block).range().signed.0 >= 0;
                self.terms.push(Term { value, extension: if is_plain { Op::ZExt } else { extension } });
            }
        }
    }
}

/// Makes the sums that have the same variables constants from one of them. Tells whether there were any.
pub(super) fn share(function: &mut Function, callees: &Callees) -> bool {
    let truth = Truth::new(function, Some(callees));
    let mut sums: Arena<Value, Option<Sum>> = Arena::filled(function.insts.len(), None);
    // For each pointer and set of variables, the first sum of them, and then each sum with the one that it counts from.
    let mut firsts: Map<_, (Block, Value)> = Map::default();
    let mut leaders: Map<Value, Value> = Map::default();
    for &block in &truth.cfg.order {
        for &value in function.blocks[block].insts.iter().filter(|&&value| function[value].op == Op::PtrAdd) {
            let [pointer, offset] = [0, 1].map(|side| function[value].args[side]);
            let inner = sums[pointer].clone().filter(|sum| sum.terms.len() < DEPTH as usize);
            let mut sum = inner.unwrap_or(Sum { pointer, terms: Vec::new(), constant: 0 });
            let count = sum.terms.len();
            sum.add(function, &truth, block, Term { value: offset, extension: Op::ZExt }, DEPTH);
            if sum.terms.len() > count && sum.constant >= 0 {
                let mut terms: Vec<_> =
                    sum.terms.iter().map(|term| (truth.twin(term.value), term.extension == Op::SExt)).collect();
                terms.sort_unstable();
                let first = firsts.entry((truth.twin(sum.pointer), terms)).or_insert((block, value));
                if !truth.dominators.dominates(first.0, block) {
                    *first = (block, value);
                } else if first.1 != value {
                    leaders.extend([(first.1, first.1), (value, first.1)]);
                }
            }
            sums[value] = Some(sum);
        }
    }
    let mut bases: Map<Value, Value> = Map::default();
    for block in truth.cfg.order {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if let (Some(&leader), Some(sum)) = (leaders.get(&value), &sums[value]) {
                let base = *bases.entry(leader).or_insert_with(|| {
                    sum.terms.iter().fold(sum.pointer, |pointer, term| {
                        let offset = cursor.resize(term.extension, term.value, Type::I64);
                        cursor.binary(Op::PtrAdd, pointer, offset)
                    })
                });
                let constant = cursor.constant(Type::I64, sum.constant as u64);
                cursor.function[value].args = [base, constant][..].into();
            }
            cursor.keep(value);
        }
    }
    remove_dead_code(function);
    !leaders.is_empty()
}

/// Tests the address of an access again, if the bytes that have been checked from a pointer cover it for any offset.
/// That test cannot fail. If it did, the access would be to that pointer, which the verifier allows.
pub(super) fn check_again(function: &mut Function, verdict: &Verdict, callees: &Callees) -> bool {
    let truth = Truth::new(function, Some(callees));
    let mut checks = Vec::new();
    for (&access, _) in verdict.objections.iter().filter(|(_, objection)| objection.fault == Fault::Unchecked) {
        let Some(&block) = truth.homes.get(access) else { continue };
        let bytes = match (function[access].op, &function[access].args[..]) {
            (Op::Load(_), _) => function[access].ty.bytes(),
            (Op::Store(_), &[_, value]) => function[value].ty.bytes(),
            _ => continue,
        };
        let cover = covering_check(function, &truth, block, function[access].args[0], bytes);
        checks.extend(cover.map(|(pointer, end)| (block, access, bytes, pointer, end)));
    }
    for (block, access, bytes, pointer, end) in checks {
        let insts = &mut function.blocks[block].insts;
        let Some(at) = insts.iter().position(|&value| value == access) else { continue };
        let rest = insts.split_off(at);
        let address = function[access].args[0];
        let mut cursor = Cursor::new(function, block, function[access].origin);
        let past = cursor.offset(address, bytes.into());
        let is_outside = cursor.compare(Op::Ugt, past, end);
        function[access].args[0] = cursor.select(is_outside, pointer, address);
        function.blocks[block].insts.extend(rest);
    }
    selects_to_branches(function, |_, _| true)
}

/// A pointer that an address is a variable offset from, and the end that enough bytes from it have been found to be
/// within.
fn covering_check(
    function: &Function,
    truth: &Truth,
    block: Block,
    address: Value,
    bytes: u32,
) -> Option<(Value, Value)> {
    let mut pointer = address;
    let mut nearest = 0;
    let mut farthest = i128::from(bytes);
    while function[pointer].op == Op::PtrAdd {
        let (least, greatest) = truth.known(function[pointer].args[1], block).range().bounds(Sign::Signed);
        pointer = function[pointer].args[0];
        nearest += least;
        farthest += greatest;
        let covers = |(past, orders, end): (Value, Orders, Value)| {
            let (base, checked) = split(function, past);
            let is_enough = truth.twin(base) == truth.twin(pointer) && farthest <= checked.into();
            (is_enough && orders.implies(Sign::Unsigned.at_most())).then_some((pointer, end))
        };
        if nearest >= 0 && farthest - nearest > bytes.into() {
            let mut tests =
                truth.conditions_above(block).flat_map(|(a, orders, b)| [(a, orders, b), (b, orders.swapped(), a)]);
            if let Some(found) = tests.find_map(covers) {
                return Some(found);
            }
        }
    }
    None
}
