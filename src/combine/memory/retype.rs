//! A store writes bits, so it may as well be given them in the type in which they are cheapest to come by.

use smallvec::smallvec;

use super::Memory;
use super::bytes::{Depth, assemble, own_bytes, trace};
use super::loads::{reload, span};
use super::update::{Entered, Stores};
use crate::combine::ledger::{COPY_AS_INTEGER, SPLIT_FLOAT_BITS, STORE_BEFORE_CAST, STORE_FLOAT_BITS};
use crate::combine::program::Program;
use crate::ir::{Access, Op, Type, Value};

pub(super) fn retype(program: &mut Program, memory: &mut Memory, old: &Entered) -> Option<(&'static str, Stores)> {
    let op = program.function[old.value].op;
    let ty = program.function[old.value].ty;
    let is_float = ty == Type::F32 || ty == Type::F64;
    let name = match op {
        Op::Bitcast => STORE_BEFORE_CAST,
        Op::Const(_) if is_float && program.target.is_fast(ty.as_int(), old.access) => STORE_FLOAT_BITS,
        Op::Const(_) if ty == Type::F64 && program.target.may_reshape(&old.location, ty) => SPLIT_FLOAT_BITS,
        Op::Load(_) if is_float && program.target.policy.cost(op, ty.as_int()) < program.target.policy.cost(op, ty) => {
            COPY_AS_INTEGER
        }
        _ => return None,
    };
    if program.graph.ledger.allowed(name).is_none() || !program.target.has_bytes(ty) {
        return None;
    }
    let stores = match op {
        Op::Bitcast => {
            let source = program.function[old.value].args[0];
            smallvec![(0, program.target.has_bytes(program.function[source].ty).then(|| program.enter(source))?)]
        }
        Op::Const(bits) if name == STORE_FLOAT_BITS => smallvec![(0, program.graph.constant(ty.as_int(), bits))],
        Op::Const(_) => {
            let bytes = program.target.in_memory_order(trace(program, old.value, Depth::Pieces));
            let mut half =
                |at: usize| assemble(program, &program.target.in_memory_order(bytes[at..at + 4].into()), Type::I32);
            smallvec![(0, half(0)?), (4, half(4)?)]
        }
        _ => {
            let bytes = own_bytes(old.value, ty);
            let span = span(program, &bytes, |load| program.values[load].reads.is_some())?;
            let bytes = reload(program, memory, &span, &bytes, ty.as_int())?;
            smallvec![(0, assemble(program, &bytes, ty.as_int())?)]
        }
    };
    Some((name, stores))
}

/// A volatile store of a float keeps its width and its place if it stores the same bits as an integer.
pub(super) fn retype_volatile(program: &mut Program, store: Value, access: Access) {
    let value = &program.function[program.function[store].args[1]];
    let int = value.ty.as_int();
    if !matches!(value.ty, Type::F32 | Type::F64) || !program.target.is_fast(int, access) {
        return;
    }
    let (name, bits) = match value.op {
        Op::Bitcast if program.function[value.args[0]].ty == int => (STORE_BEFORE_CAST, value.args[0]),
        Op::Const(bits)
            if program.target.policy.constant_cost(int, bits) < program.target.policy.constant_cost(value.ty, bits) =>
        {
            (STORE_FLOAT_BITS, program.constant(int, bits))
        }
        _ => return,
    };
    if program.graph.ledger.apply(name, program.function[store].origin) {
        program.set_operand(store, 1, bits);
    }
}
