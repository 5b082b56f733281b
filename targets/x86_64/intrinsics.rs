//! The intrinsics that depend on the frame, the ABI or the CPU.

use super::abi::{self, Arguments};
use super::calls::register_save_area;
use super::lower::{frame_address, load, store, thread_pointer};
use super::table::{reg, row};
use crate::ir::Intrinsic::{self, *};
use crate::ir::{CallConv, Type, Value};
use crate::machine::{Address, Anchor, Arg, Extra, Reg, RegSet};
use crate::select::Selector;
use crate::{Error, Result};

/// The most frames that `llvm.frameaddress` and `llvm.returnaddress` climb.
const MAX_FRAME_DEPTH: u64 = 1024;

pub(super) fn lower(s: &mut Selector, call: Value, intrinsic: Intrinsic) -> Result<bool> {
    let function = s.function;
    let args = &function[call].args;
    let constant = |index: usize| args.get(index).and_then(|&arg| function.as_const(arg));
    let pointer = |s: &mut Selector, index: usize| Ok::<_, Error>(Address::of(s.reg(args[index])?, 0));
    let result = match (intrinsic, constant(0).filter(|&depth| depth <= MAX_FRAME_DEPTH)) {
        (Trap, _) => s.emit(row::TRAP, &[]),
        (Ubsantrap, Some(check)) => s.emit(row::CHECK_TRAP, &[Arg::Number(check as i64)]),
        (Debugtrap, _) => s.emit(row::DEBUG_TRAP, &[]),
        (VaEnd | ClearCache, _) => Reg::NONE,
        // The prologue then saves every register of the caller's, where a conservative collector finds it.
        (UnwindInit, _) => {
            let clobbers = abi::saved_by(function);
            s.emit_with(row::BARRIER, &[], Extra { clobbers, ..Extra::default() })
        }
        (VaStart, _) => {
            let list = s.address(args[0])?;
            let list = if list.offset < 1 << 30 { list } else { pointer(s, 0)? };
            start_list(s, list)?;
            Reg::NONE
        }
        (VaCopy, _) => {
            let to = pointer(s, 0)?;
            let from = pointer(s, 1)?;
            for offset in (0..if function.signature.conv == CallConv::Win64 { 8 } else { 24 }).step_by(8) {
                let word = load(s, Type::I64, from.plus(offset));
                store(s, Type::I64, to.plus(offset), word);
            }
            Reg::NONE
        }
        (Prefetch, _) => {
            let rows = [row::PREFETCH_NTA, row::PREFETCH_T2, row::PREFETCH_T1, row::PREFETCH_T0];
            s.emit_on(rows[constant(2).unwrap_or(3).min(3) as usize], &args[..1])?
        }
        (Frameaddress, Some(depth)) => frame_address(s, depth),
        (Returnaddress, Some(0)) => load(s, Type::I64, Address::at(Anchor::Incoming, -8)),
        (Returnaddress, Some(depth)) => {
            let frame = frame_address(s, depth);
            load(s, Type::I64, Address::of(frame, 8))
        }
        (AddressOfReturnaddress, _) => s.emit(row::LEA64, &[Arg::Address(Address::at(Anchor::Incoming, -8))]),
        (DwarfCfa, _) => s.emit(row::LEA64, &[Arg::Address(Address::at(Anchor::Incoming, 0))]),
        (Stackaddress, _) => s.emit(row::READ_STACK_POINTER, &[]),
        // The outgoing arguments lie between the stack pointer and the newest `alloca`.
        (DynamicAreaOffset, _) => {
            let area = s.emit(row::LEA64, &[Arg::Address(Address::at(Anchor::Dynamic, 0))]);
            let bottom = s.emit(row::READ_STACK_POINTER, &[]);
            s.emit(row::SUB64, &[Arg::Reg(area), Arg::Reg(bottom)])
        }
        (ThreadPointer, _) => thread_pointer(s),
        (ReadCycleCounter, _) => {
            let low = s.emit(row::READ_CYCLES, &[]);
            let high = s.last_inst().regs[1];
            let high = s.emit(row::SHL64_I, &[Arg::Reg(high), Arg::Number(32)]);
            s.emit(row::OR64, &[Arg::Reg(high), Arg::Reg(low)])
        }
        // The front end has put the frame and stack pointers in words 0 and 2 of the buffer. Words 1 and 3 are ours.
        (Setjmp, _) => {
            let buffer = s.reg(args[0])?;
            let clobbers = abi::CLOBBERED.without(RegSet::of(&[reg::RBP]));
            s.emit_with(row::SET_JUMP, &[Arg::Reg(buffer)], Extra { clobbers, ..Extra::default() })
        }
        (Longjmp, _) => {
            let buffer = s.reg(args[0])?;
            s.emit(row::LONG_JUMP, &[Arg::Reg(buffer)])
        }
        _ => return Ok(false),
    };
    Ok(s.give_result(result))
}

fn start_list(s: &mut Selector, list: Address) -> Result<()> {
    let signature = &*s.function.signature;
    if signature.fixed_params.is_none() {
        return Err(Error::invalid("`llvm.va_start` is called in a function that is not variadic"));
    }
    let store_address = |s: &mut Selector, offset: i32, address: Address| {
        let address = s.emit(row::LEA64, &[Arg::Address(address)]);
        store(s, Type::I64, list.plus(offset), address);
    };
    let named = Arguments::of(signature);
    if signature.conv == CallConv::Win64 {
        store_address(s, 0, Address::at(Anchor::Incoming, 8 * named.integers as i32));
        return Ok(());
    }
    s.emit(row::STORE32_I, &[Arg::Address(list), Arg::Number(8 * named.integers as i64)]);
    s.emit(row::STORE32_I, &[Arg::Address(list.plus(4)), Arg::Number(48 + 16 * named.floats as i64)]);
    store_address(s, 8, Address::at(Anchor::Incoming, named.stack_bytes as i32));
    let area = register_save_area(s);
    store_address(s, 16, area);
    Ok(())
}
