//! Signatures and calls that we cannot make agree with LLVM's code. To compile them would be to pass garbage.

use super::avx512::stays_narrow;
use super::features::{AVX512BW, AVX512F, EVEX};
use super::table::reg;
use crate::ir::{Attributes, Call, CallConv, Callee, Function, Origin, Signature, Type};
use crate::machine::Body;
use crate::target::Features;
use crate::{Error, Result};

/// Runs before the legalizer, while vectors are still whole.
pub(super) fn check_signatures(function: &Function, features: Features) -> Result<()> {
    if features.has(AVX512F) && !features.has(EVEX) && function.attributes.contains(Attributes::NO_CALLER_SAVED) {
        return Err(Error::unsupported(
            "`\"no_caller_saved_registers\"` is not supported with only a part of x86-64-v4",
        ));
    }
    let lacks_zmm = features.has(AVX512F) && !features.has(EVEX) && !stays_narrow(features, function);
    let objection = |signature: &Signature| {
        // LLVM's caller puts unnamed arguments in registers that its `va_start` does not look at.
        if signature.conv == CallConv::PreserveNone && signature.fixed_params.is_some() {
            return Some(Error::unsupported("a variadic `preserve_nonecc` function is not supported"));
        }
        if !lacks_zmm {
            return None;
        }
        let wide = signature.params.iter().chain(&signature.results).find(|param| needs_zmm(param.ty, features))?;
        Some(Error::unsupported(format!(
            "`{}` is passed and returned in a 512-bit register, which needs all of x86-64-v4",
            wide.ty
        )))
    };
    if let Some(error) = objection(&function.signature) {
        return Err(error);
    }
    match find_call(function, |call| objection(&call.signature)) {
        Some((error, origin)) => Err(error.at(origin)),
        None => Ok(()),
    }
}

/// Runs once it is known whether the function has a frame pointer.
pub(super) fn check_frame_pointer(function: &Function, body: &Body) -> Result<()> {
    if body.usable.contains(reg::RBP) {
        return Ok(());
    }
    let message = "a function with a frame pointer cannot call one with `\"no_callee_saved_registers\"`";
    match find_call(function, |call| call.attributes.contains(Attributes::NO_CALLEE_SAVED).then_some(())) {
        Some(((), origin)) => Err(Error::unsupported(message).at(origin)),
        None => Ok(()),
    }
}

/// The first call of a function for which `test` gives something.
fn find_call<T>(function: &Function, test: impl Fn(&Call) -> Option<T>) -> Option<(T, Origin)> {
    let test = |call: &Call| if matches!(call.callee, Callee::Pointer) { test(call) } else { None };
    // The list of calls is short, but also holds those that have been inlined or removed.
    function.calls.items.iter().find_map(test)?;
    let mut insts = function.blocks.items.iter().flat_map(|block| &block.insts).map(|&value| &function[value]);
    insts.find_map(|inst| Some((test(&function.calls[inst.op.call()?])?, inst.origin)))
}

/// The rules are those of the legalizer, with one more size of register.
fn needs_zmm(ty: Type, features: Features) -> bool {
    let lanes = ty.lanes();
    match ty.lane_bits() {
        _ if !ty.is_vector() => false,
        1 => lanes == 64 && features.has(AVX512BW),
        bits @ (8 | 16 | 32 | 64) if lanes.is_power_of_two() => lanes * bits >= 512,
        bits @ (8 | 16 | 32 | 64) => lanes.next_power_of_two() * bits == 512,
        // An odd lane grows to the next width that makes a register of the vector.
        bits => lanes.is_power_of_two() && bits < 64 && lanes * bits.next_power_of_two().max(8) == 512,
    }
}
