//! Atomic logic whose old value is used takes a loop of compare-and-exchange, unless it has one of the shapes here.

use super::super::table::row;
use crate::ir::{Arena, Cursor, Function, Op, RmwOp, Type, Value};

/// For each operation, its rows with the bit's number as a constant and in a register, from 16 bits to 64.
const SET: [[u16; 2]; 3] =
    [[row::LOCK_BTS16_I, row::LOCK_BTS16], [row::LOCK_BTS32_I, row::LOCK_BTS32], [row::LOCK_BTS64_I, row::LOCK_BTS64]];
const FLIP: [[u16; 2]; 3] =
    [[row::LOCK_BTC16_I, row::LOCK_BTC16], [row::LOCK_BTC32_I, row::LOCK_BTC32], [row::LOCK_BTC64_I, row::LOCK_BTC64]];
const CLEAR: [[u16; 2]; 3] =
    [[row::LOCK_BTR16_I, row::LOCK_BTR16], [row::LOCK_BTR32_I, row::LOCK_BTR32], [row::LOCK_BTR64_I, row::LOCK_BTR64]];

pub(in super::super) fn avoid_loops(function: &mut Function) {
    let is_logic = |op: Op| matches!(op, Op::AtomicRmw(RmwOp::And | RmwOp::Or | RmwOp::Xor, _));
    if !function.insts.items.iter().any(|inst| is_logic(inst.op)) {
        return;
    }
    let uses = function.use_counts();
    let mut users = Arena::filled(function.insts.len(), None);
    for value in function.instructions() {
        function[value].args.iter().for_each(|&arg| users[arg] = Some(value));
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let origin = function[value].origin;
            let mut at = Cursor::new(function, block, origin);
            if is_logic(at.function[value].op) && uses[value] > 0 && !as_sum(at.function, value) {
                let only_user = if uses[value] == 1 { users[value] } else { None };
                if let Some((user, bit)) = only_user.and_then(|user| Some((user, as_bit_test(&mut at, value, user)?))) {
                    let mut args = at.function[user].args.clone();
                    args.iter_mut().filter(|arg| **arg == value).for_each(|arg| *arg = bit);
                    at.function[user].args = args;
                    continue;
                }
            }
            at.keep(value);
        }
    }
}

/// To flip the top bit is to add it, and to change nothing is to add zero.
fn as_sum(function: &mut Function, value: Value) -> bool {
    let inst = &function[value];
    let ty = inst.ty;
    let (Op::AtomicRmw(op, access), Some(bits)) = (inst.op, function.as_const(inst.args[1])) else { return false };
    let addend = match op {
        _ if ty.bits() > 64 || ty.is_vector() => return false,
        RmwOp::And if bits == ty.lane_mask() => 0,
        RmwOp::Or | RmwOp::Xor if bits == 0 => 0,
        RmwOp::Xor if bits == 1 << (ty.bits() - 1) => bits,
        _ => return false,
    };
    function[value].op = Op::AtomicRmw(RmwOp::Add, access);
    function[value].args[1] = function.constant(ty, addend);
    true
}

/// The number of the one bit in which a value differs from zero, or else from all ones.
fn bit_number(function: &mut Function, value: Value, is_inverted: bool) -> Option<Value> {
    let inst = &function[value];
    let ty = inst.ty;
    let constant = |index: usize| function.as_signed_const(inst.args[index]);
    match inst.op {
        Op::Const(bits) => {
            let bit = if is_inverted { !bits & ty.lane_mask() } else { bits };
            bit.is_power_of_two().then(|| function.constant(ty, bit.trailing_zeros().into()))
        }
        Op::Shl if !is_inverted && constant(0) == Some(1) => Some(inst.args[1]),
        Op::RotL if is_inverted && constant(0) == Some(-2) => Some(inst.args[1]),
        Op::Xor if is_inverted && constant(1) == Some(-1) => bit_number(function, inst.args[0], false),
        _ => None,
    }
}

/// If an update changes one bit, and its one user masks all others away: does the update, and gives that bit in its place.
fn as_bit_test(at: &mut Cursor, update: Value, user: Value) -> Option<Value> {
    let function = &mut *at.function;
    let ty = function[update].ty;
    let (Op::AtomicRmw(op, access), &[address, operand]) = (function[update].op, &function[update].args[..]) else {
        return None;
    };
    let width = [Type::I16, Type::I32, Type::I64].iter().position(|&known| known == ty)?;
    let is_plain = function[address].ty == Type::PTR && access.align() >= ty.bytes().into();
    if function[user].op != Op::And || !is_plain || access.trap_code().is_some() {
        return None;
    }
    let mask = *function[user].args.iter().find(|&&arg| arg != update)?;
    let number = bit_number(function, operand, op == RmwOp::And)?;
    if bit_number(function, mask, false) != Some(number) {
        return None;
    }
    let [by_constant, by_register] = match op {
        RmwOp::Or => SET[width],
        RmwOp::Xor => FLIP[width],
        _ => CLEAR[width],
    };
    let old = match function.as_const(number) {
        Some(_) => at.op(Op::MachineEffect(by_constant), Type::I8, &[address, number]),
        None => at.op(Op::MachineEffect(by_register), Type::I32, &[address, number]),
    };
    let old = at.resize(Op::ZExt, old, ty);
    Some(at.binary(Op::Shl, old, number))
}
