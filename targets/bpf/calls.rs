//! Parameters, calls and returns. Arguments go in `r1` to `r5` and the result in `r0`; by now every signature fits.

use super::features::V3;
use super::table::{reg, row};
use crate::ir::{Attributes, Extension, Function, Module, Op, Signature, Value};
use crate::machine::{Address, Anchor, Arg, Class, Extra, Reg, RegSet};
use crate::prepare::library_name;
use crate::select::Selector;
use crate::{Error, Result};

const ARGUMENTS: [Reg; 5] = [reg::R1, reg::R2, reg::R3, reg::R4, reg::R5];
pub(super) const LOST_IN_CALLS: RegSet = RegSet::of(&ARGUMENTS).with(RegSet::of(&[reg::R0]));

/// What compilers take for the C library's, and call on their own or for a builtin.
const C_LIBRARY: &str = "abort bcmp bzero calloc free malloc memchr memcmp memcpy memmove mempcpy memset printf putchar \
    puts realloc snprintf sprintf stpcpy strcasecmp strcat strchr strcmp strcpy strcspn strlen strncasecmp strncat \
    strncmp strncpy strnlen strpbrk strrchr strspn strstr __stack_chk_fail";

pub(super) fn entry(s: &mut Selector) {
    let mut extra = Extra::default();
    for (&param, register) in s.function.blocks[s.block].params.iter().zip(ARGUMENTS) {
        if s.is_needed(param) {
            extra.write(s.own_reg(param), register);
        }
    }
    s.emit_with(row::ENTRY, &[], extra);
}

/// The value's register, with a narrow integer extended to all of it.
fn extended(s: &mut Selector, value: Value, extension: Extension) -> Result<Reg> {
    let bits = s.function[value].ty.bits();
    if let (Some(number), Extension::Sign, ..64) = (s.function.as_signed_const(value), extension, bits) {
        return Ok(s.emit(row::MOV64_I, &[Arg::Number(number)]));
    }
    let reg = s.reg(value)?;
    let row = match (extension, bits) {
        (Extension::None, _) | (_, 64) => return Ok(reg),
        (Extension::Zero, ..=8) => row::ZEXT8,
        (Extension::Zero, 16) => row::ZEXT16,
        (Extension::Zero, _) if s.cx.features.has(V3) => row::ZEXT32,
        (Extension::Zero, _) => row::ZEXT32_BY_SHIFTS,
        (Extension::Sign, _) => {
            let shift = |s: &mut Selector, row, reg| s.emit(row, &[Arg::Reg(reg), Arg::Number((64 - bits).into())]);
            let high = shift(s, row::SHL64_I, reg);
            return Ok(shift(s, row::ASHR64_I, high));
        }
    };
    Ok(s.emit(row, &[Arg::Reg(reg)]))
}

pub(super) fn call(s: &mut Selector, value: Value, signature: &Signature) -> Result<()> {
    let function = s.function;
    let args = &function[value].args;
    let callee = super::prototypes::uncast(function, args[args.len() - 1]);
    let is_helper = function.as_const(callee).is_some();
    let mut extra = Extra { clobbers: LOST_IN_CALLS, ..Extra::default() };
    let is_static = matches!(function[callee].op, Op::Symbol(symbol) if s.cx.module.symbols[symbol].is_local());
    for (position, ((&(mut arg), param), register)) in args.iter().zip(&signature.params).zip(ARGUMENTS).enumerate() {
        // An optimizer drops an argument that the callee ignores, but the verifier checks that of a global function
        // against its type. The pointer that is most often meant is the context, in the caller's own place for it.
        if function[arg].op == Op::Undef && !is_helper {
            if is_static {
                continue;
            }
            let own = function.blocks[Function::ENTRY].params.get(position);
            arg = own.copied().filter(|&own| function[own].ty == param.ty && param.ty.is_pointer()).unwrap_or(arg);
        }
        // The verifier judges a helper's sizes by all 64 bits.
        let is_bare = is_helper && param.extension == Extension::None && function.as_const(arg).is_none();
        extra.read(extended(s, arg, if is_bare { Extension::Zero } else { param.extension })?, register);
    }
    for (_, result) in s.results() {
        extra.write(s.own_reg(result), reg::R0);
    }
    let (row, target) = match function[callee].op {
        Op::Const(number) if i32::try_from(number).is_ok() => (row::CALL_HELPER, Arg::Number(number as i64)),
        Op::Const(number) => return Err(Error::invalid(format!("{number} is no helper's number"))),
        Op::Symbol(symbol) => {
            refuse_library(function, s.cx.module, value)?;
            (row::CALL, Arg::Address(Address::at(Anchor::Symbol(symbol), 0)))
        }
        Op::Runtime(name) => return Err(no_library(&function.names[name])),
        _ => return Err(Error::unsupported("BPF has no indirect calls, and it is not known which function this is")),
    };
    s.emit_with(row, &[target], extra);
    Ok(())
}

pub(super) fn no_library(name: &str) -> Error {
    Error::unsupported(format!("BPF has no library, and so no `{name}`"))
}

/// Any other function that is not defined may be the kernel's, or come from another object. So may these, if the input
/// says that they are not the library's, as with `-fno-builtin`.
fn refuse_library(function: &Function, module: &Module, site: Value) -> Result<()> {
    let is_own =
        function[site].op.call().is_some_and(|call| function.calls[call].attributes.contains(Attributes::NO_BUILTIN));
    let name = library_name(function, module, site);
    match name.and_then(|name| C_LIBRARY.split_whitespace().find(|known| known.as_bytes() == name)) {
        Some(name) if !is_own => Err(no_library(name)),
        _ => Ok(()),
    }
}

fn exit(s: &mut Selector, result: Option<Reg>) {
    let mut extra = Extra::default();
    result.inspect(|&result| extra.read(result, reg::R0));
    s.emit_with(row::EXIT, &[], extra);
}

fn zero(s: &mut Selector) -> Reg {
    s.emit(row::MOV64_I, &[Arg::Number(0)])
}

pub(super) fn ret(s: &mut Selector, value: Value) -> Result<()> {
    let function = s.function;
    let symbol = &s.cx.module.symbols[function.symbol];
    // The kernel reads the result of every program but an operation that it declares `void` itself.
    let is_operation =
        symbol.section.as_ref().is_some_and(|name| name.trim_start_matches('?').starts_with("struct_ops"));
    let result = match function[value].args.first() {
        Some(&result) => Some(extended(s, result, function.signature.results[0].extension)?),
        None => (symbol.section.is_some() && !symbol.is_local() && !is_operation).then(|| zero(s)),
    };
    exit(s, result);
    Ok(())
}

/// The verifier does not know that the end of the block is not reached, so it must not run on into another.
pub(super) fn unreachable(s: &mut Selector) {
    let function = s.function;
    if function.attributes.contains(Attributes::NAKED) {
        s.emit(row::BARRIER, &[]);
        return;
    }
    let previous = function.blocks[s.block].insts.iter().rev().nth(1).and_then(|&value| function[value].op.call());
    let has_ended = previous.is_some_and(|call| function.calls[call].attributes.contains(Attributes::NO_RETURN));
    let result = (!has_ended).then(|| zero(s));
    exit(s, result);
}

/// A new register of the one class that BPF has.
pub(super) fn temporary(s: &mut Selector) -> Reg {
    s.temp(Class::Int, 8)
}
