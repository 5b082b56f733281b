//! Arithmetic. An operation has the name of the Rust builder's method for it, whose documentation says what it does.

use std::ffi::c_char;

use super::builder::chainsel_value;
use super::module::{build, chainsel_module, chainsel_type, type_of};
use super::text;
use crate::Error;
use crate::ir::Value;

macro_rules! by_name {
    ($builder:ident, $name:expr, $args:tt: $($method:ident)*) => {
        match $name {
            $(stringify!($method) => Ok($builder.$method $args.0),)*
            other => Err(Error::invalid(format!("there is no operation `{other}` with such operands"))),
        }
    };
}

/// An operation on one value, which gives the same type:
///
///   ctpop ctlz cttz bswap bitreverse abs fneg fabs sqrt floor ceil round_to_zero round_even round_away rint
///   opaque
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_unary(
    module: *mut chainsel_module,
    operation: *const c_char,
    a: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        by_name! {
            builder, text(operation, "operation")?, (Value(a)):
            ctpop ctlz cttz bswap bitreverse abs fneg fabs sqrt floor ceil round_to_zero round_even round_away rint
            opaque
        }
    })
}

/// An operation on two values of one type, which gives that type. Integers wrap, and have no sign of their own.
///
///   add sub mul umul_high smul_high udiv sdiv urem srem and or xor shl lshr ashr rotl rotr smin smax umin umax
///   uadd_sat sadd_sat usub_sat ssub_sat ushl_sat sshl_sat fadd fsub fmul fdiv frem copysign minnum maxnum
///   minimum maximum
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_binary(
    module: *mut chainsel_module,
    operation: *const c_char,
    a: chainsel_value,
    b: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        by_name! {
            builder, text(operation, "operation")?, (Value(a), Value(b)):
            add sub mul umul_high smul_high udiv sdiv urem srem and or xor shl lshr ashr rotl rotr smin smax umin
            umax uadd_sat sadd_sat usub_sat ssub_sat ushl_sat sshl_sat fadd fsub fmul fdiv frem copysign minnum
            maxnum minimum maximum
        }
    })
}

/// A test of two values of one type, which gives `CHAINSEL_I1` lanes:
///
///   eq ne ult ule ugt uge slt sle sgt sge uadd_overflows sadd_overflows usub_overflows ssub_overflows
///   umul_overflows smul_overflows feq fne flt fle fgt fge unordered ordered fone fueq fult fule fugt fuge
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_compare(
    module: *mut chainsel_module,
    operation: *const c_char,
    a: chainsel_value,
    b: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        by_name! {
            builder, text(operation, "operation")?, (Value(a), Value(b)):
            eq ne ult ule ugt uge slt sle sgt sge uadd_overflows sadd_overflows usub_overflows ssub_overflows
            umul_overflows smul_overflows feq fne flt fle fgt fge unordered ordered fone fueq fult fule fugt fuge
        }
    })
}

/// An operation on three values: "select" of a condition and two choices, "insert" of a vector, a lane's number
/// and a scalar, or one on three of a type:
///
///   fshl fshr fma fmuladd select insert
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_ternary(
    module: *mut chainsel_module,
    operation: *const c_char,
    a: chainsel_value,
    b: chainsel_value,
    c: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        by_name! {
            builder, text(operation, "operation")?, (Value(a), Value(b), Value(c)):
            fshl fshr fma fmuladd select insert
        }
    })
}

/// A conversion to another type:
///
///   trunc zext sext fptrunc fpext fptosi fptoui fptosi_sat fptoui_sat sitofp uitofp bitcast ptrtoint inttoptr
///   addrspacecast splat
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_convert(
    module: *mut chainsel_module,
    operation: *const c_char,
    to: chainsel_type,
    a: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        by_name! {
            builder, text(operation, "operation")?, (type_of(to)?, Value(a)):
            trunc zext sext fptrunc fpext fptosi fptoui fptosi_sat fptoui_sat sitofp uitofp bitcast ptrtoint
            inttoptr addrspacecast splat
        }
    })
}
