//! The intrinsics that depend on the frame or on the ABI, and `va_arg`.
//!
//! A `va_list` has the address of the next stack argument, the ends of the saved integer and float registers, and the
//! negative offset from each end to its next argument.

use super::abi::{self, Arguments, REGISTERS};
use super::calls::{SAVED_FLOATS_END, SAVED_INTEGERS_END, call_named, copy_bytes, register_save_area};
use super::lower::{address, constant, load, store};
use super::table::{FP, row};
use crate::ir::Intrinsic::{self, *};
use crate::ir::{Access, Cursor, Op, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, Extra, Reg};
use crate::select::Selector;
use crate::{Error, Result};

/// The most frames that `llvm.frameaddress` and `llvm.returnaddress` climb.
const MAX_FRAME_DEPTH: u64 = 1024;
const LIST_BYTES: u32 = 32;
/// The numbers of `brk` that Linux and its debuggers know: a trap, a breakpoint, and the first sanitizer's check.
pub(super) const TRAP: i64 = 1;
pub(super) const BREAKPOINT: i64 = 0xf000;
pub(super) const CHECK: i64 = 0x5500;
/// `cntvct_el0`
const VIRTUAL_COUNTER: i64 = 0x5f02;

pub(super) fn lower(s: &mut Selector, call: Value, intrinsic: Intrinsic) -> Result<bool> {
    let function = s.function;
    let args = &function[call].args;
    let number = |index: usize| args.get(index).and_then(|&arg| function.as_const(arg));
    let result = match (intrinsic, number(0).filter(|&depth| depth <= MAX_FRAME_DEPTH)) {
        (Trap, _) => s.emit(row::TRAP, &[Arg::Number(TRAP)]),
        (Debugtrap, _) => s.emit(row::TRAP, &[Arg::Number(BREAKPOINT)]),
        (Ubsantrap, Some(check)) => s.emit(row::TRAP, &[Arg::Number(CHECK + check as i64)]),
        (VaEnd, _) => Reg::NONE,
        (VaStart, _) => start_list(s, args[0])?,
        (VaCopy, _) => {
            let to = Address::of(s.reg(args[0])?, 0);
            let from = s.reg(args[1])?;
            copy_bytes(s, to, from, LIST_BYTES);
            Reg::NONE
        }
        (ClearCache, _) => {
            let range = [s.reg(args[0])?, s.reg(args[1])?];
            call_named(s, "__clear_cache".into(), &range)
        }
        // The prologue then saves every register of the caller's, where a conservative collector finds it.
        (UnwindInit, _) => s.emit_with(
            row::BARRIER,
            &[],
            Extra { clobbers: abi::saved_by(function.signature.conv), ..Extra::default() },
        ),
        // The number says what is meant, then which cache, then whether the data is used only once.
        (Prefetch, _) => {
            let meant = if number(3) == Some(0) { 8 } else { 16 * (number(1).unwrap_or(0) & 1) };
            let locality = [1, 4, 2, 0][number(2).unwrap_or(3).min(3) as usize];
            let place = s.access(args[0], 8)?;
            s.emit(row::PREFETCH, &[Arg::Address(place), Arg::Number(meant as i64 + locality)])
        }
        (Frameaddress, Some(depth)) => frame_address(s, depth),
        (Returnaddress, Some(depth)) => {
            let frame = frame_address(s, depth);
            let signed = load(s, Type::I64, Address::of(frame, 8));
            s.emit(row::STRIP_SIGNATURE, &[Arg::Reg(signed)])
        }
        (AddressOfReturnaddress, _) => address(s, Address::of(FP, 8)),
        (DwarfCfa, _) => address(s, Address::at(Anchor::Incoming, 0)),
        (Stackaddress, _) => s.emit(row::READ_STACK_POINTER, &[]),
        // The outgoing arguments lie between the stack pointer and the newest `alloca`.
        (DynamicAreaOffset, _) => {
            let ends = [address(s, Address::at(Anchor::Dynamic, 0)), s.emit(row::READ_STACK_POINTER, &[])];
            s.emit(row::SUB64, &ends.map(Arg::Reg))
        }
        (ThreadPointer, _) => s.emit(row::THREAD_POINTER, &[]),
        (ReadCycleCounter, _) => s.emit(row::READ_SYSTEM, &[Arg::Number(VIRTUAL_COUNTER)]),
        _ => return Ok(false),
    };
    Ok(s.give_result(result))
}

/// The address in the frame pointer, `depth` frames up.
fn frame_address(s: &mut Selector, depth: u64) -> Reg {
    let own = address(s, Address::of(FP, 0));
    (0..depth).fold(own, |frame, _| load(s, Type::I64, Address::of(frame, 0)))
}

fn start_list(s: &mut Selector, list: Value) -> Result<Reg> {
    let signature = &*s.function.signature;
    if signature.fixed_params.is_none() {
        return Err(Error::invalid("`llvm.va_start` is called in a function that is not variadic"));
    }
    let list = match s.function[list].op {
        Op::Slot(_) => s.access(list, 8)?,
        _ => Address::of(s.reg(list)?, 0),
    };
    let named = Arguments::of(signature);
    let area = register_save_area(s);
    let [integers, floats] = named.used.map(|used| i64::from(used) - i64::from(REGISTERS));
    let words = [
        address(s, Address::at(Anchor::Incoming, named.stack_bytes as i32)),
        address(s, area.plus(SAVED_INTEGERS_END)),
        address(s, area.plus(SAVED_FLOATS_END)),
        constant(s, (16 * floats) << 32 | (8 * integers) & 0xffff_ffff),
    ];
    words.into_iter().zip((0..).step_by(8)).for_each(|(word, offset)| store(s, Type::I64, list.plus(offset), word));
    Ok(Reg::NONE)
}

/// Reads an argument that a call passes in one register or, for an `i128`, in two.
pub(super) fn next_argument(at: &mut Cursor, list: Value, ty: Type) -> Option<Value> {
    let is_whole_vector = matches!(ty.bits(), 64 | 128) && matches!(ty.lane_bits(), 8 | 16 | 32 | 64);
    if if ty.is_vector() { !is_whole_vector } else { ty.bits() > 64 && ty.bits() != 128 } {
        return None;
    }
    let word = Access::aligned(8);
    let size = u64::from(ty.bytes().next_power_of_two().max(8));
    let is_float = abi::class_of(ty) == Class::Float;
    let (end_field, offset_field, step) = if is_float { (16, 28, 16) } else { (8, 24, size) };
    // Rounds up to a multiple of `size`.
    let align = |at: &mut Cursor, number: Value| {
        let past = at.binary_const(Op::Add, number, size - 1);
        at.binary_const(Op::And, past, !(size - 1) & at.ty(number).lane_mask())
    };
    let end_field = at.offset(list, end_field);
    let offset_field = at.offset(list, offset_field);
    let old_offset = at.load(Type::I32, offset_field, Access::aligned(4));
    let offset = align(at, old_offset);
    let zero = at.constant(Type::I32, 0);
    let fits = at.compare(Op::Slt, offset, zero);
    let next = at.binary_const(Op::Add, offset, step);
    let next = at.select(fits, next, zero);
    at.store(offset_field, next, Access::aligned(4));
    let end = at.load(Type::PTR, end_field, word);
    let offset = at.op(Op::SExt, Type::I64, &[offset]);
    let in_area = at.binary(Op::PtrAdd, end, offset);

    let old_stack = at.load(Type::PTR, list, word);
    let bits = at.op(Op::PtrToInt, Type::I64, &[old_stack]);
    let aligned = align(at, bits);
    let on_stack = at.op(Op::IntToPtr, Type::PTR, &[aligned]);
    let past = at.offset(on_stack, size as i64);
    let new_stack = at.select(fits, old_stack, past);
    at.store(list, new_stack, word);
    let place = at.select(fits, in_area, on_stack);
    Some(at.load(ty, place, word))
}
