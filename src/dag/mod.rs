//! The order that memory imposes on a block's instructions.
//!
//! The DAG shares the IR's arena: operands are its value edges, and the token chains are a side structure that is built
//! from what may alias. Whatever moves an access asks the chains how far, and the order checker whether it was right.

mod address;
mod alias;
mod chains;
mod order;
mod schedule;
mod tags;

pub(crate) use address::{Address, Stem};
pub(crate) use alias::{Aliasing, Effect, Location, Object};
pub(crate) use chains::{Chains, Moment, token_factors};
pub(crate) use order::Checker;
pub(crate) use schedule::schedule;
pub(crate) use tags::{Tags, Verdicts};

use crate::ir::{Attributes, Function, Op, Type, Value};

/// Whether a collector may move what a value of this type points at.
pub(crate) fn is_reference(function: &Function, ty: Type) -> bool {
    ty.address_space() == Some(1) && function.attributes.contains(Attributes::GC)
}

/// Whether an instruction gives the same value wherever its operands are available, and does nothing else.
pub(crate) fn floats(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    if !inst.op.is_pure() || !function.attributes.intersects(Attributes::GC | Attributes::STRICT_FP) {
        return inst.op.is_pure();
    }
    let mut types = inst.args.iter().map(|&arg| function[arg].ty).chain([inst.ty]);
    match inst.op {
        Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => !types.any(|ty| is_reference(function, ty)),
        _ => !function.attributes.contains(Attributes::STRICT_FP) || !types.any(Type::is_float),
    }
}
