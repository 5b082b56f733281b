//! Parameters, calls and returns.

use smallvec::SmallVec;

use super::abi::{self, Arguments, Location, struct_return};
use super::features::{AVX, X87};
use super::lower::{Mode, load, store};
use super::table::{reg, row};
use crate::ir::{
    Attributes, Call, CallConv, Extension, Function, Inst, Intrinsic, Op, Param, Passing, Signature, Tail, Type, Value,
};
use crate::machine::{Address, Anchor, Arg, Class, Extra, Place, Reg, RegSet};
use crate::select::Selector;
use crate::{Error, Result};

/// A copy of an argument that takes more moves uses `rep movsb`.
const MAX_COPY_MOVES: u32 = 16;

/// The slot in which a variadic function keeps its register arguments.
pub(super) fn register_save_area(s: &mut Selector) -> Address {
    s.named_slot("register arguments", VECTOR_COUNT as u64 + 8, 4)
}

/// Where a thunk keeps `rax`, past the area that the ABI describes.
const VECTOR_COUNT: i32 = 176;

/// The integer argument registers that the named parameters leave, each with its offset in the save area.
fn unnamed_integers(named: usize) -> impl Iterator<Item = (Reg, i32)> {
    abi::INTEGER_ARGUMENTS.into_iter().zip((0..).step_by(8)).skip(named)
}

/// The same for the XMM registers.
pub(super) fn unnamed_vectors(named: usize) -> impl Iterator<Item = (Reg, i32)> {
    abi::FLOAT_ARGUMENTS.into_iter().zip((48..).step_by(16)).skip(named)
}

/// Whether a thunk has no use for XMM registers, so that the unnamed arguments in them can stay there.
fn leaves_vectors_alone(function: &Function) -> bool {
    let needs_them = |inst: &Inst| abi::is_in_xmm(inst.ty) || matches!(inst.op, Op::TlsAddress(_));
    let copies = |call: &Call| call.signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }));
    matches!(&function.calls.items[..], [call] if !copies(call)) && !function.insts.items.iter().any(needs_them)
}

/// Whether the call hands on the variadic arguments of its caller, as a C++ thunk does.
fn forwards_variadic(caller: &Signature, call: &Call) -> bool {
    call.tail == Tail::Must && caller.fixed_params.is_some() && caller.conv != CallConv::Win64
}

fn whole(register: Reg) -> Type {
    if register.class() == Class::Int { Type::I64 } else { Type::F128 }
}

pub(super) fn entry(s: &mut Selector) -> Result<()> {
    let function = s.function;
    let signature = &*function.signature;
    let arguments = Arguments::of(signature);
    let params = || function.blocks[s.block].params.iter().copied().zip(&signature.params).zip(&arguments.locations);
    let params: SmallVec<[_; 8]> = params().filter(|&((value, _), _)| s.is_needed(value)).collect();
    let mut extra = Extra::default();
    let is_indirect =
        |param: &Param, location| abi::copy_for(signature.conv, param, location).is_some() && !param.ty.is_pointer();
    let mut indirect = Vec::new();
    for &((value, param), location) in &params {
        match *location {
            Location::Register(register) if is_indirect(param, *location) => {
                let pointer = s.temp(Class::Int, 8);
                extra.write(pointer, register);
                indirect.push((value, pointer));
            }
            Location::Register(register) => extra.write(s.own_reg(value), register),
            Location::Stack(_) => {}
        }
    }
    let mut saves = Vec::new();
    let mut save = |s: &mut Selector, register: Reg, to: Address| {
        let ty = whole(register);
        let value = s.temp(register.class(), ty.bytes() as u8);
        extra.write(value, register);
        saves.push((ty, to, value));
    };
    let forwards = function.calls.items.iter().any(|call| forwards_variadic(signature, call));
    if forwards {
        let area = register_save_area(s);
        save(s, reg::RAX, area.plus(VECTOR_COUNT));
    }
    // The entry itself stores the XMM registers, and only if `al` says that the caller has put something in them.
    let mut vector_saves = None;
    if forwards || signature.fixed_params.is_some() && function.calls_intrinsic(Intrinsic::VaStart) {
        if signature.conv == CallConv::Win64 {
            for (position, &register) in abi::WIN64_ARGUMENTS.iter().enumerate().skip(arguments.integers) {
                save(s, register, Address::at(Anchor::Incoming, 8 * position as i32));
            }
        } else {
            let area = register_save_area(s);
            unnamed_integers(arguments.integers).for_each(|(register, offset)| save(s, register, area.plus(offset)));
            if !(forwards && leaves_vectors_alone(function)) {
                vector_saves = Some([Arg::Address(area), Arg::Number(arguments.floats as i64)]);
            }
        }
    }
    if function.attributes.contains(Attributes::PROBE_STACK) {
        // The prologue's loop of probes counts in `r11`, which a few conventions preserve.
        extra.clobbers = abi::saved_by(function).within(RegSet::of(&[reg::R11]));
    }
    s.emit_with(row::ENTRY, vector_saves.as_slice().as_flattened(), extra);
    saves.into_iter().for_each(|(ty, to, value)| store(s, ty, to, value));
    for ((value, param), location) in params {
        if let Location::Stack(offset) = *location {
            let address = Address::at(Anchor::Incoming, offset as i32);
            let reg = match param.passing {
                _ if is_indirect(param, *location) => {
                    indirect.push((value, load(s, Type::I64, address)));
                    continue;
                }
                Passing::ByVal { .. } if signature.conv != CallConv::Win64 => {
                    s.emit(row::LEA64, &[Arg::Address(address)])
                }
                _ => load(s, param.ty, address),
            };
            s.define(value, reg);
        }
    }
    for (value, pointer) in indirect {
        let reg = load(s, function[value].ty, Address::of(pointer, 0));
        s.define(value, reg);
    }
    Ok(())
}

/// The value's register, with a narrow integer extended as the signature asks.
fn extended(s: &mut Selector, value: Value, param: &Param) -> Result<Reg> {
    if param.extension == Extension::None {
        return s.reg(value);
    }
    if let (Some(bits), Extension::Sign, true) =
        (s.function.as_signed_const(value), param.extension, param.ty.bits() < 32)
    {
        return Ok(s.emit(row::MOV32_I, &[Arg::Number(bits)]));
    }
    let reg = s.reg(value)?;
    let rows: &[u16] = match (param.extension, param.ty) {
        _ if s.function.as_const(value).is_some() => &[],
        (Extension::Zero, Type::I1 | Type::I8) => &[row::ZEXT8],
        (Extension::Zero, Type::I16) => &[row::ZEXT16],
        (Extension::Sign, Type::I1) => &[row::ZEXT8, row::NEG32],
        (Extension::Sign, Type::I8) => &[row::SEXT8_32],
        (Extension::Sign, Type::I16) => &[row::SEXT16_32],
        _ => &[],
    };
    Ok(rows.iter().fold(reg, |reg, &row| s.emit(row, &[Arg::Reg(reg)])))
}

pub(super) fn ret(s: &mut Selector, value: Value) -> Result<()> {
    let function = s.function;
    let signature = &*function.signature;
    let args = &function[value].args;
    let mut extra = Extra::default();
    for ((&arg, result), register) in args.iter().zip(&signature.results).zip(abi::results(signature)) {
        // The ABI gives a `bool` result eight bits, and no caller may count on more.
        let is_bool = result.ty == Type::I1 && result.extension == Extension::Zero;
        extra.read(if is_bool { s.reg(arg)? } else { extended(s, arg, result)? }, register);
    }
    if let Some(position) = struct_return(signature) {
        extra.read(s.reg(function.blocks[Function::ENTRY].params[position])?, reg::RAX);
    }
    let on_x87 = x87_results(signature);
    check_x87(s, on_x87)?;
    s.emit_with(row::RET, &[Arg::Number(on_x87 as i64)], extra);
    Ok(())
}

/// How many results are on the x87's stack.
fn x87_results(signature: &Signature) -> usize {
    signature.results.iter().filter(|result| result.ty == Type::F80).count()
}

fn check_x87(s: &Selector, on_x87: usize) -> Result<()> {
    if on_x87 > 0 && !s.cx.features.has(X87) {
        return Err(Error::unsupported(
            "these results are returned on the x87's stack, but the CPU feature `x87` is off",
        ));
    }
    Ok(())
}

fn copy_argument(s: &mut Selector, to: Address, from: Value, size: u32) -> Result<()> {
    let units = [Type::F128, Type::I64, Type::I32, Type::I16, Type::I8];
    let units = &units[usize::from(s.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT))..];
    if size > MAX_COPY_MOVES * units[0].bytes() {
        let from = s.reg(from)?;
        let to = s.emit(row::LEA64, &[Arg::Address(to)]);
        let count = s.emit(row::MOV32_I, &[Arg::Number(size.into())]);
        s.emit(row::COPY_BYTES, &[Arg::Reg(to), Arg::Reg(from), Arg::Reg(count)]);
        return Ok(());
    }
    let from = match s.address(from)? {
        near if near.offset < 1 << 30 => near,
        _ => Address::of(s.reg(from)?, 0),
    };
    let mut done = 0;
    while let Some(&ty) = units.iter().find(|ty| ty.bytes() <= size - done) {
        let piece = load(s, ty, from.plus(done as i32));
        store(s, ty, to.plus(done as i32), piece);
        done += ty.bytes();
    }
    Ok(())
}

/// Copies the arguments that are passed by their address, and gives those addresses by position.
fn copy_arguments(
    s: &mut Selector,
    args: &[Value],
    signature: &Signature,
    arguments: &Arguments,
) -> Result<Vec<(usize, Reg)>> {
    let mut copies = Vec::new();
    let mut end = 0u32;
    let mut greatest = 16;
    for (position, param) in signature.params.iter().enumerate() {
        let Some((size, align)) = abi::copy_for(signature.conv, param, arguments.locations[position]) else { continue };
        let offset = end.next_multiple_of(align.max(16));
        end = offset.saturating_add(size).min(1 << 30);
        greatest = greatest.max(align);
        copies.push((position, offset.min(end) as i32));
    }
    let copy = |(position, offset): (usize, i32)| {
        let to = copy_area(s, end, greatest).plus(offset);
        let param = &signature.params[position];
        if let Passing::ByVal { size, .. } = param.passing {
            copy_argument(s, to, args[position], size)?;
        } else {
            let reg = s.reg(args[position])?;
            store(s, param.ty, to, reg);
        }
        Ok((position, s.emit(row::LEA64, &[Arg::Address(to)])))
    };
    copies.into_iter().map(copy).collect()
}

/// Stores the stack arguments, and gives the operands for those in registers. `arguments` has no `stack_bytes` if those
/// are where they belong already.
fn pass_arguments(s: &mut Selector, value: Value, signature: &Signature, arguments: &Arguments) -> Result<Extra> {
    let args = &s.function[value].args[..];
    let all = || args.iter().zip(&signature.params).zip(&arguments.locations[..]).enumerate();
    let copies = if arguments.has_copies { copy_arguments(s, args, signature, arguments)? } else { Vec::new() };
    let copy_at = |position| copies.binary_search_by_key(&position, |&(at, _)| at).ok().map(|at| copies[at].1);
    let bytes = arguments.stack_bytes.max(arguments.popped(signature.conv));
    s.body.outgoing_bytes = s.body.outgoing_bytes.max(bytes.next_multiple_of(16));
    if arguments.align > 16 {
        s.new_slot(0, arguments.align.trailing_zeros() as u8);
    }
    if arguments.stack_bytes > 0 {
        // The last comes first, so that the emitter can push them.
        for (position, ((&arg, param), &location)) in all().rev() {
            let Location::Stack(offset) = location else { continue };
            let to = Address::at(Anchor::Outgoing, offset as i32);
            match copy_at(position) {
                Some(address) => store(s, Type::I64, to, address),
                None => store_argument(s, arg, param, to)?,
            }
        }
    }
    let is_variadic = signature.fixed_params.is_some();
    let mut extra = Extra::default();
    for (position, ((&arg, param), &location)) in all() {
        let Location::Register(register) = location else { continue };
        let reg = copy_at(position).map_or_else(|| extended(s, arg, param), Ok)?;
        extra.read(reg, register);
        if is_variadic && signature.conv == CallConv::Win64 && register.class() == Class::Float {
            let to_integer = if s.cx.features.has(AVX) { row::VMOVQ_FROM_XMM } else { row::MOVQ_FROM_XMM };
            extra.read(s.emit(to_integer, &[Arg::Reg(reg)]), abi::WIN64_ARGUMENTS[usize::from(register.number())]);
        }
    }
    if is_variadic && signature.conv != CallConv::Win64 {
        extra.read(s.emit(row::MOV32_I, &[Arg::Number(arguments.floats as i64)]), reg::RAX);
    }
    Ok(extra)
}

fn store_argument(s: &mut Selector, arg: Value, param: &Param, to: Address) -> Result<()> {
    let ty = if param.ty.is_int() && param.ty.bits() < 32 { Type::I32 } else { param.ty };
    let number = s.function.as_signed_const(arg).filter(|&k| param.ty.bits() >= 32 && i32::try_from(k).is_ok());
    match (param.passing, number) {
        (Passing::ByVal { size, .. }, _) => copy_argument(s, to, arg, size)?,
        (_, Some(number)) => {
            let row = if ty.bits() == 32 { row::STORE32_I } else { row::STORE64_I };
            s.emit(row, &[Arg::Address(to), Arg::Number(number)]);
        }
        _ => {
            let reg = extended(s, arg, param)?;
            store(s, ty, to, reg);
        }
    }
    Ok(())
}

/// The callee's address, if the call can name it.
fn direct_callee(s: &Selector, value: Value, call: &Call) -> Option<Address> {
    match s.function[*s.function[value].args.last()?].op {
        _ if s.cx.module.code_model == crate::ir::CodeModel::Large => None,
        Op::Symbol(symbol) => {
            let through_got = call.attributes.contains(Attributes::NON_LAZY_BIND) && !super::lower::is_near(s, symbol);
            Some(Address {
                mode: if through_got { Mode::GOT } else { Mode::PLAIN },
                ..Address::at(Anchor::Symbol(symbol), 0)
            })
        }
        Op::Runtime(name) => {
            let mode = if super::lower::avoids_plt(s.cx) { Mode::GOT } else { Mode::PLAIN };
            Some(Address { mode, ..Address::at(Anchor::Runtime(name), 0) })
        }
        _ => None,
    }
}

pub(super) fn call(s: &mut Selector, value: Value, call: &Call) -> Result<()> {
    let signature = &*call.signature;
    if call.tail == Tail::Must {
        return Err(Error::unsupported("this `musttail` call cannot be made a jump"));
    }
    let arguments = Arguments::of(signature);
    let mut extra = pass_arguments(s, value, signature, &arguments)?;
    let has_wide_vectors = s.cx.features.has(AVX);
    let is_invoke = s.function[value].op.is_terminator();
    extra.clobbers = abi::CLOBBERED.without(abi::kept_by_call(call, is_invoke, has_wide_vectors));
    s.take_results(&mut extra, &abi::results(signature), [reg::RAX, reg::RDX]);
    let on_x87 = x87_results(signature);
    check_x87(s, on_x87)?;
    // A result on the x87's stack has to be popped, even if nothing reads it.
    for &register in &abi::X87_RESULTS[..on_x87] {
        if extra.operands.iter().all(|operand| operand.place != Place::Fixed(register)) {
            extra.write(s.temp(Class::Stack, 16), register);
        }
    }
    let popped = Arg::Number(arguments.popped(signature.conv).into());
    match (direct_callee(s, value, call), s.function[value].args.last()) {
        (Some(callee), _) => s.emit_with(row::CALL, &[Arg::Address(callee), popped], extra),
        (None, callee) => {
            let callee = s.reg_or_memory(*callee.ok_or_else(|| s.refusal(value))?)?;
            s.emit_with(row::CALL_INDIRECT, &[callee, popped], extra)
        }
    };
    Ok(())
}

/// Copies of arguments are in use only round one call, so all calls share their room. The frame may be aligned to no
/// more than 16.
fn copy_area(s: &mut Selector, size: u32, align: u32) -> Address {
    let area = s.named_slot("copied arguments", 0, 4);
    let spare = align.saturating_sub(16);
    if let Anchor::Slot(slot) = area.anchor {
        s.body.slots[slot].size = s.body.slots[slot].size.max((size + spare).into());
    }
    if spare == 0 {
        return area;
    }
    let past = s.emit(row::LEA64, &[Arg::Address(area.plus(spare as i32))]);
    Address::of(s.emit(row::AND64_I, &[Arg::Reg(past), Arg::Number(-i64::from(align))]), 0)
}

/// Whether the registers that this function must restore are intact after a jump to the callee.
fn keeps_enough(function: &Function, value: Value, call: &Call, arguments: &Arguments) -> bool {
    let saved = abi::saved_by(function);
    let own = &*function.signature;
    let is_alike = matches!(own.conv, CallConv::PreserveMost | CallConv::PreserveAll)
        && own.conv == call.signature.conv
        && abi::results(own) == abi::results(&call.signature)
        && arguments.stack_bytes == 0
        && own.fixed_params.is_none()
        && call.signature.fixed_params.is_none()
        && !function.attributes.contains(Attributes::NO_CALLER_SAVED)
        && !call.attributes.contains(Attributes::NO_CALLEE_SAVED);
    if !is_alike && !saved.without(abi::kept_by_call(call, false, false)).is_empty() {
        return false;
    }
    // The epilogue restores registers after the arguments are in place, so one in such a register must not have changed.
    saved.within(arguments.taken).is_empty() || {
        let incoming = Arguments::of(own).locations;
        let params = &function.blocks[Function::ENTRY].params;
        let is_unchanged = |at: usize| {
            params.get(at) == Some(&function[value].args[at])
                && incoming[at] == arguments.locations[at]
                && own.params[at].extension == call.signature.params[at].extension
        };
        let is_saved =
            |location: &Location| matches!(*location, Location::Register(register) if saved.contains(register));
        arguments.locations.iter().enumerate().all(|(at, location)| !is_saved(location) || is_unchanged(at))
    }
}

/// Whether each stack argument is a parameter that the function got in the same place, and never writes.
fn hands_on_stack_arguments(function: &Function, value: Value, signature: &Signature, arguments: &Arguments) -> bool {
    let own = &*function.signature;
    let incoming = Arguments::of(own).locations;
    let is_in_place = |((&arg, param), location): ((&Value, &Param), &Location)| {
        let from = function.blocks[Function::ENTRY].params.iter().position(|&received| received == arg);
        matches!(location, Location::Register(_))
            || from.is_some_and(|at| {
                let is_copy = |param: &Param| matches!(param.passing, Passing::ByVal { .. });
                incoming[at] == *location
                    && own.params[at].extension == param.extension
                    && !is_copy(param)
                    && !is_copy(&own.params[at])
            })
    };
    [own.conv, signature.conv] == [CallConv::C; 2]
        && !function.attributes.contains(Attributes::GC)
        && function[value].args.iter().zip(&signature.params).zip(&arguments.locations).all(is_in_place)
}

pub(super) fn tail_call(s: &mut Selector, value: Value, call: &Call) -> Result<bool> {
    let own = &*s.function.signature;
    let signature = &*call.signature;
    let mut arguments = Arguments::of(signature);
    if arguments.stack_bytes > 0 && hands_on_stack_arguments(s.function, value, signature, &arguments) {
        arguments.stack_bytes = 0;
    }
    let keeps_enough = keeps_enough(s.function, value, call, &arguments);
    let extends_alike = own
        .results
        .iter()
        .zip(&signature.results)
        .all(|(own, theirs)| own.extension == Extension::None || own.extension == theirs.extension);
    let returns_alike =
        abi::results(signature).starts_with(&abi::results(own)) && x87_results(own) == x87_results(signature);
    let same_pointer = struct_return(own).is_none_or(|position| {
        let passed = struct_return(signature).map(|position| s.function[value].args[position]);
        passed == Some(s.function.blocks[Function::ENTRY].params[position])
    });
    let own_arguments = Arguments::of(own);
    let stack_fits = match (own.conv, signature.conv) {
        (CallConv::Tail, CallConv::Tail) => true,
        _ if own_arguments.popped(own.conv) + arguments.popped(signature.conv) > 0 => false,
        // Moving arguments down the stack costs more than the return that it saves.
        _ => {
            arguments.stack_bytes == 0 || call.tail == Tail::Must && arguments.stack_bytes <= own_arguments.stack_bytes
        }
    };
    let is_win64_thunk = call.tail == Tail::Must && own.fixed_params.is_some() && own.conv == CallConv::Win64;
    if !(keeps_enough && extends_alike && returns_alike && same_pointer && stack_fits)
        || is_win64_thunk
        || arguments.has_copies
    {
        return Ok(false);
    }
    let direct = direct_callee(s, value, call);
    let is_r11_taken = arguments.taken.contains(reg::R11);
    // `r10` can hold the callee's address only if it is neither the static chain nor needed to move stack arguments.
    if direct.is_none() && is_r11_taken && (arguments.taken.contains(reg::R10) || arguments.stack_bytes > 0) {
        return Ok(false);
    }
    let mut extra = pass_arguments(s, value, signature, &arguments)?;
    if forwards_variadic(own, call) {
        let area = register_save_area(s);
        extra.operands.retain(|operand| operand.place != Place::Fixed(reg::RAX));
        let in_place = if leaves_vectors_alone(s.function) { abi::FLOAT_ARGUMENTS.len() } else { arguments.floats };
        let unnamed = unnamed_integers(arguments.integers).chain(unnamed_vectors(in_place));
        for (register, offset) in unnamed.chain([(reg::RAX, VECTOR_COUNT)]) {
            extra.read(load(s, whole(register), area.plus(offset)), register);
        }
    }
    let bytes = Arg::Number(arguments.stack_bytes.into());
    match (direct, s.function[value].args.last()) {
        (Some(callee), _) => s.emit_with(row::TAIL_CALL, &[Arg::Address(callee), bytes], extra),
        (None, callee) => {
            let callee = s.reg(*callee.ok_or_else(|| s.refusal(value))?)?;
            let row = if is_r11_taken { row::TAIL_CALL_BY_R10 } else { row::TAIL_CALL_INDIRECT };
            s.emit_with(row, &[Arg::Reg(callee), bytes], extra)
        }
    };
    Ok(true)
}
