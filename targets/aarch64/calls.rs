//! Parameters, calls and returns.

use super::abi::{self, Arguments, Location, REGISTERS};
use super::features::FP_ARMV8;
use super::lower::{address, constant, load, store};
use super::table::{reg, row};
use crate::ir::{Attributes, Call, CallConv, Extension, Intrinsic, Op, Param, Passing, Signature, Tail, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, Extra, Reg};
use crate::select::Selector;
use crate::{Error, Result};

/// A longer argument is copied by a loop.
const MAX_INLINE_COPY: u32 = 256;
/// The most bytes of stack arguments that a tail call moves.
const MAX_TAIL_ARGUMENTS: u32 = 32_000;
/// The ends of the integers and of the floats in the area where a variadic function keeps its register arguments.
pub(super) const SAVED_INTEGERS_END: i32 = 64;
pub(super) const SAVED_FLOATS_END: i32 = 192;

pub(super) fn register_save_area(s: &mut Selector) -> Address {
    s.named_slot("register arguments", SAVED_FLOATS_END as u64 + 8, 4)
}

/// The argument registers that the named parameters leave, each with its type and its place in the save area. A thunk
/// also hands on the address of a result that it knows nothing of.
fn unnamed(s: &Selector, named: &Arguments, is_thunk: bool) -> Vec<(Reg, Type, i32)> {
    let floats = if s.cx.features.has(FP_ARMV8) { named.used[1]..REGISTERS } else { 0..0 };
    let integer = |number| (Reg::physical(Class::Int, number), Type::I64, 8 * i32::from(number));
    let float = |number| (Reg::physical(Class::Float, number), Type::F128, SAVED_INTEGERS_END + 16 * i32::from(number));
    let result = (is_thunk && !named.taken.contains(reg::X8)).then_some((reg::X8, Type::I64, SAVED_FLOATS_END));
    (named.used[0]..REGISTERS).map(integer).chain(floats.map(float)).chain(result).collect()
}

/// Whether the call hands on the variadic arguments of its caller, as a C++ thunk does.
fn forwards_variadic(caller: &Signature, call: &Call) -> bool {
    call.tail == Tail::Must && caller.fixed_params.is_some()
}

pub(super) fn entry(s: &mut Selector) -> Result<()> {
    let function = s.function;
    let signature = &*function.signature;
    let arguments = Arguments::of(signature);
    let params = function.blocks[s.block].params.iter().copied().zip(&signature.params).zip(&arguments.locations);
    let params: Vec<_> = params.filter(|&((value, _), _)| s.is_needed(value)).collect();
    let mut extra = Extra::default();
    for &((value, _), location) in &params {
        if let Location::Register(register) = *location {
            extra.write(s.own_reg(value), register);
        }
    }
    let mut saves = Vec::new();
    let is_thunk = function.calls.items.iter().any(|call| forwards_variadic(signature, call));
    if is_thunk || signature.fixed_params.is_some() && function.calls_intrinsic(Intrinsic::VaStart) {
        let area = register_save_area(s);
        for (register, ty, offset) in unnamed(s, &arguments, is_thunk) {
            let value = s.temp(register.class(), ty.bytes() as u8);
            extra.write(value, register);
            saves.push((ty, area.plus(offset), value));
        }
    }
    s.emit_with(row::ENTRY, &[], extra);
    saves.into_iter().for_each(|(ty, to, value)| store(s, ty, to, value));
    for ((value, param), location) in params {
        if let Location::Stack(offset) = *location {
            let place = Address::at(Anchor::Incoming, offset as i32);
            let is_copy = matches!(param.passing, Passing::ByVal { .. });
            let reg = if is_copy { address(s, place) } else { load(s, param.ty, place) };
            s.define(value, reg);
        }
    }
    Ok(())
}

/// The value's register, with a narrow integer extended as the signature asks.
fn extended(s: &mut Selector, value: Value, param: &Param) -> Result<Reg> {
    let rows: &[u16] = match (param.extension, param.ty, s.function.as_signed_const(value)) {
        (Extension::Sign, ty, Some(number)) if ty.bits() < 32 => {
            return Ok(s.emit(row::MOV32_I, &[Arg::Number(number)]));
        }
        (.., Some(_)) => &[],
        (Extension::Zero, Type::I1, _) => &[row::LOW_BIT],
        (Extension::Zero, Type::I8, _) => &[row::ZEXT8],
        (Extension::Zero, Type::I16, _) => &[row::ZEXT16],
        (Extension::Sign, Type::I1, _) => &[row::LOW_BIT, row::NEG32],
        (Extension::Sign, Type::I8, _) => &[row::SEXT8_32],
        (Extension::Sign, Type::I16, _) => &[row::SEXT16_32],
        _ => &[],
    };
    let reg = s.reg(value)?;
    Ok(rows.iter().fold(reg, |reg, &row| s.emit(row, &[Arg::Reg(reg)])))
}

pub(super) fn ret(s: &mut Selector, value: Value) -> Result<()> {
    let function = s.function;
    let signature = &*function.signature;
    let mut extra = Extra::default();
    for ((&arg, result), register) in function[value].args.iter().zip(&signature.results).zip(abi::results(signature)) {
        if function[arg].op != Op::Undef {
            extra.read(extended(s, arg, result)?, register);
        }
    }
    s.emit_with(row::RET, &[], extra);
    Ok(())
}

pub(super) fn copy_bytes(s: &mut Selector, to: Address, from: Reg, size: u32) {
    if size > MAX_INLINE_COPY {
        let inputs = [address(s, to), from, constant(s, size.into())];
        s.emit(row::COPY_BYTES, &inputs.map(Arg::Reg));
        return;
    }
    let mut done = 0;
    while let Some(ty) = [Type::I64, Type::I32, Type::I8].into_iter().find(|ty| ty.bytes() <= size - done) {
        let piece = load(s, ty, Address::of(from, done as i32));
        store(s, ty, to.plus(done as i32), piece);
        done += ty.bytes();
    }
}

/// Stores the stack arguments, and gives the operands for those in registers.
fn pass_arguments(s: &mut Selector, value: Value, signature: &Signature, arguments: &Arguments) -> Result<Extra> {
    let function = s.function;
    let all = || function[value].args.iter().copied().zip(&signature.params).zip(arguments.locations.iter().copied());
    s.body.outgoing_bytes = s.body.outgoing_bytes.max(arguments.stack_bytes.next_multiple_of(16));
    for ((arg, param), location) in all() {
        let Location::Stack(offset) = location else { continue };
        let to = Address::at(Anchor::Outgoing, offset as i32);
        let reg = extended(s, arg, param)?;
        match param.passing {
            Passing::ByVal { align_log2: 5.., .. } => {
                return Err(Error::unsupported(
                    "a `byval` argument cannot be aligned to more than 16 bytes on AArch64",
                ));
            }
            Passing::ByVal { size, .. } => copy_bytes(s, to, reg, size),
            _ if param.extension != Extension::None && param.ty.bits() < 32 => store(s, Type::I32, to, reg),
            _ => store(s, param.ty, to, reg),
        }
    }
    let mut extra = Extra::default();
    for ((arg, param), location) in all() {
        if let Location::Register(register) = location {
            extra.read(extended(s, arg, param)?, register);
        }
    }
    Ok(extra)
}

/// The callee as an operand: its address if the call can name it, else its register.
fn callee(s: &mut Selector, value: Value, call: &Call) -> Result<Arg> {
    let callee = *s.function[value].args.last().ok_or_else(|| s.refusal(value))?;
    let avoids_plt = call.attributes.contains(Attributes::NON_LAZY_BIND);
    Ok(match s.function[callee].op {
        Op::Symbol(symbol) if !avoids_plt || super::lower::is_near(s, symbol) => {
            Arg::Address(Address::at(Anchor::Symbol(symbol), 0))
        }
        Op::Runtime(name) => Arg::Address(Address::at(Anchor::Runtime(name), 0)),
        _ => Arg::Reg(s.reg(callee)?),
    })
}

pub(super) fn call(s: &mut Selector, value: Value, call: &Call) -> Result<()> {
    let signature = &*call.signature;
    if call.tail == Tail::Must {
        return Err(Error::unsupported("this `musttail` call cannot be made a jump"));
    }
    let arguments = Arguments::of(signature);
    let mut extra = pass_arguments(s, value, signature, &arguments)?;
    extra.clobbers = abi::ALL.without(abi::kept_by(signature.conv));
    s.take_results(&mut extra, &abi::results(signature), [reg::X0, reg::X1]);
    let callee = callee(s, value, call)?;
    let row = if matches!(callee, Arg::Reg(_)) { row::CALL_INDIRECT } else { row::CALL };
    s.emit_with(row, &[callee, Arg::Number(arguments.popped(signature.conv).into())], extra);
    Ok(())
}

/// Calls a function of the runtime that the IR does not name, with integers. Gives the register of its result.
pub(super) fn call_named(s: &mut Selector, name: String, args: &[Reg]) -> Reg {
    let mut extra = Extra { clobbers: abi::ALL.without(abi::kept_by(CallConv::C)), ..Extra::default() };
    args.iter().zip(0..).for_each(|(&arg, number)| extra.read(arg, Reg::physical(Class::Int, number)));
    let result = s.temp(Class::Int, 8);
    extra.write(result, reg::X0);
    extra.detail = Some(std::sync::Arc::new(name));
    s.emit_with(row::CALL_NAMED, &[], extra);
    result
}

pub(super) fn tail_call(s: &mut Selector, value: Value, call: &Call) -> Result<bool> {
    let own = &*s.function.signature;
    let signature = &*call.signature;
    let arguments = Arguments::of(signature);
    let own_arguments = Arguments::of(own);
    let saved = abi::saved_by(own.conv);
    // The epilogue restores registers after the arguments are in place.
    let keeps_enough = saved.without(abi::saved_by(signature.conv)).is_empty() && !saved.meets(arguments.taken);
    let extends_alike = |(own, theirs): (&Param, &Param)| [Extension::None, theirs.extension].contains(&own.extension);
    let returns_alike = abi::results(signature).starts_with(&abi::results(own))
        && own.results.iter().zip(&signature.results).all(extends_alike);
    let stack_fits = match (own.conv, signature.conv) {
        _ if arguments.stack_bytes > MAX_TAIL_ARGUMENTS => false,
        (CallConv::Tail, CallConv::Tail) => true,
        _ if own_arguments.popped(own.conv) + arguments.popped(signature.conv) > 0 => false,
        // Moving arguments up the stack costs more than the return that it saves.
        _ if call.tail == Tail::Must => arguments.stack_bytes <= own_arguments.stack_bytes,
        _ => arguments.stack_bytes == 0,
    };
    if !(keeps_enough && returns_alike && stack_fits) {
        return Ok(false);
    }
    let mut extra = pass_arguments(s, value, signature, &arguments)?;
    if forwards_variadic(own, call) {
        let area = register_save_area(s);
        for (register, ty, offset) in unnamed(s, &arguments, true) {
            extra.read(load(s, ty, area.plus(offset)), register);
        }
    }
    let callee = callee(s, value, call)?;
    let row = if matches!(callee, Arg::Reg(_)) { row::TAIL_CALL_INDIRECT } else { row::TAIL_CALL };
    s.emit_with(row, &[callee, Arg::Number(arguments.stack_bytes.into())], extra);
    Ok(true)
}
