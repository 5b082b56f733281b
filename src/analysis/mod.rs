//! What passes know of a function. Each analysis exists once. Dominators and natural loops are in `ir::cfg`, since the
//! verifier needs them.

mod address;
mod alias;
mod conditions;
mod divisors;
mod footprint;
mod forest;
mod frequency;
mod induction;
mod known;
mod lanes;
mod nest;
mod orders;
mod range;
mod tags;
mod trips;

pub(crate) use address::{Address, BaseIndex};
pub(crate) use alias::{Aliasing, Effect, Location, Object, Reach, may_write};
pub(crate) use conditions::{Conditions, Query, is_word};
pub(crate) use divisors::{divisibility, inverse, reciprocal};
pub(crate) use footprint::Footprint;
pub(crate) use forest::{Forest, Loop, becomes_call, is_barrier, is_plain_store};
pub(crate) use frequency::{Flow, is_cold};
pub(crate) use induction::{Stride, Variable};
pub(crate) use known::Known;
pub(crate) use nest::Nest;
pub(crate) use orders::{Orders, Sign};
pub(crate) use range::Range;
pub(crate) use tags::{Tags, Verdicts};
pub(crate) use trips::{Comparison, NoWrap, TripCount};

use crate::ir::{Attributes, Function, Op, Type, Value};

/// Whether a collector may move what a value of this type points at.
fn is_reference(function: &Function, ty: Type) -> bool {
    ty.address_space() == Some(1) && function.attributes.contains(Attributes::GC)
}

/// Whether an instruction gives the same value wherever its operands are available, and does nothing else.
#[inline]
pub(crate) fn floats(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    if !inst.op.is_pure() || !function.attributes.intersects(Attributes::GC | Attributes::STRICT_FP) {
        return inst.op.is_pure();
    }
    let mut types = inst.args.iter().map(|&arg| function[arg].ty).chain([inst.ty]);
    match inst.op {
        // The bits of a reference change when its object moves.
        Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => !types.any(|ty| is_reference(function, ty)),
        _ => !function.attributes.contains(Attributes::STRICT_FP) || !types.any(Type::is_float),
    }
}
