//! Reading and writing the float environment, in the layouts of glibc's `fenv_t` and `femode_t`.
//!
//! The x87 and SSE each have their own. `fenv_t` is the 28 bytes of `fnstenv`, then MXCSR; `femode_t` is the x87's control
//! word, then MXCSR at 4. The instructions take only memory, so everything passes through a slot.

use super::{Vectors, features, form, row};
use crate::ir::Intrinsic::*;
use crate::ir::{Args, Op, Type, Value};
use crate::legalize::IntrinsicCall;

const ENVIRONMENT: Type = Type::int(256);
const MXCSR_IN_ENVIRONMENT: u64 = 28;
const MODES: Type = Type::I64;
/// Rounding to nearest at full precision, with every exception masked.
const DEFAULT_CONTROL: u64 = 0x037f;
const DEFAULT_MXCSR: u64 = 0x1f80;
const MXCSR_FLAGS: u32 = 0x3f;
/// Where each has the two bits of the rounding mode.
const CONTROL_ROUNDING: u32 = 10;
const MXCSR_ROUNDING: u32 = 13;
/// `FLT_ROUNDS` and the CPU number the four modes differently. Each of these lists one's numbers in the other's order.
const MODES_OF_C: u64 = 0b00_10_11_01;
const MODES_OF_CPU: u64 = 0b01_10_00_11;
/// Asks `roundps` for the current mode, and for no inexact flag.
const ROUND_QUIETLY: u64 = 12;

/// A register of modes: its type, and the rows that save and load it.
#[derive(Clone, Copy)]
struct Register(Type, u16, u16);

const CONTROL: Register = Register(Type::I16, row::SAVE_X87_CONTROL, row::LOAD_X87_CONTROL);

impl Vectors<'_, '_, '_> {
    pub(super) fn lower_environment(&mut self, call: &IntrinsicCall) -> Option<Args> {
        let types: Vec<Type> = call.args.iter().map(|&arg| self.ty(arg)).collect();
        let mxcsr = self.mxcsr();
        let mut results = Args::new();
        match (call.intrinsic, &*types, call.results) {
            (GetFpenv, [], [ENVIRONMENT]) => {
                let (slot, access) = self.temporary(ENVIRONMENT);
                self.on_memory(row::SAVE_X87_ENVIRONMENT, slot, 0);
                self.on_memory(mxcsr.1, slot, MXCSR_IN_ENVIRONMENT);
                results.push(self.load_at(ENVIRONMENT, slot, 0, access));
            }
            (SetFpenv, [ENVIRONMENT], []) => {
                let (slot, _) = self.spill(call.args[0]);
                self.on_memory(row::LOAD_X87_ENVIRONMENT, slot, 0);
                self.on_memory(mxcsr.2, slot, MXCSR_IN_ENVIRONMENT);
            }
            (ResetFpenv, [], []) => {
                self.op(Op::MachineEffect(row::RESET_X87), Type::VOID, &[]);
                let default = self.constant(Type::I32, DEFAULT_MXCSR);
                let (slot, _) = self.spill(default);
                self.on_memory(mxcsr.2, slot, 0);
            }
            (GetFpmode, [], [MODES]) => {
                let [low, high] = [CONTROL, mxcsr].map(|register| {
                    let bits = self.read(register);
                    self.convert(Op::ZExt, bits, MODES)
                });
                let high = self.binary_const(Op::Shl, high, 32u32);
                results.push(self.binary(Op::Or, low, high));
            }
            (SetFpmode, [MODES], []) => self.set_modes(call.args[0]),
            (ResetFpmode, [], []) => {
                let defaults = self.constant(MODES, DEFAULT_MXCSR << 32 | DEFAULT_CONTROL);
                self.set_modes(defaults);
            }
            (GetRounding, [], [Type::I32]) => {
                let bits = self.read(mxcsr);
                let shifted = self.binary_const(Op::LShr, bits, MXCSR_ROUNDING - 1);
                let place = self.binary_const(Op::And, shifted, 6u32);
                results.push(self.two_bits_of(MODES_OF_C, place));
            }
            (SetRounding, [Type::I32], []) => {
                let place = self.binary_const(Op::Shl, call.args[0], 1u32);
                let mode = self.two_bits_of(MODES_OF_CPU, place);
                for (register, shift) in [(CONTROL, CONTROL_ROUNDING), (mxcsr, MXCSR_ROUNDING)] {
                    let field = self.binary_const(Op::Shl, mode, shift);
                    let field = self.resize(Op::ZExt, field, register.0);
                    self.update(register, !(3 << shift), field);
                }
            }
            (Nearbyint, &[ty], &[result]) if ty == result && matches!(ty.lane(), Type::F32 | Type::F64) => {
                results.push(self.round_quietly(call.args[0]));
            }
            _ => return None,
        }
        Some(results)
    }

    fn mxcsr(&self) -> Register {
        if self.has(features::AVX) {
            Register(Type::I32, row::VSAVE_MXCSR, row::VLOAD_MXCSR)
        } else {
            Register(Type::I32, row::SAVE_MXCSR, row::LOAD_MXCSR)
        }
    }

    fn on_memory(&mut self, row: u16, slot: Value, offset: u64) {
        let address = self.offset(slot, offset);
        self.op(Op::MachineEffect(row), Type::VOID, &[address]);
    }

    fn read(&mut self, Register(ty, save, _): Register) -> Value {
        let (slot, access) = self.temporary(ty);
        self.on_memory(save, slot, 0);
        self.load_at(ty, slot, 0, access)
    }

    /// Leaves the `kept` bits of a register as they are, and makes the others those of `new`.
    fn update(&mut self, Register(ty, save, load): Register, kept: u32, new: Value) {
        let (slot, access) = self.temporary(ty);
        self.on_memory(save, slot, 0);
        let old = self.load_at(ty, slot, 0, access);
        let set = self.function.as_const(new).unwrap_or(0);
        let rest = self.binary_const(Op::And, old, (u64::from(kept) | set) & ty.lane_mask());
        let all = self.binary(Op::Or, rest, new);
        self.store_at(all, slot, 0, access);
        self.on_memory(load, slot, 0);
    }

    fn two_bits_of(&mut self, list: u64, place: Value) -> Value {
        let list = self.constant(Type::I32, list);
        let shifted = self.binary(Op::LShr, list, place);
        self.binary_const(Op::And, shifted, 3u32)
    }

    fn set_modes(&mut self, modes: Value) {
        let control = self.convert(Op::Trunc, modes, Type::I16);
        let (slot, _) = self.spill(control);
        self.on_memory(CONTROL.2, slot, 0);
        let upper = self.binary_const(Op::LShr, modes, 32u32);
        let upper = self.convert(Op::Trunc, upper, Type::I32);
        let new = self.binary_const(Op::And, upper, !MXCSR_FLAGS);
        self.update(self.mxcsr(), MXCSR_FLAGS, new);
    }

    /// `nearbyint` where the flags are watched.
    fn round_quietly(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let is_single = ty.lane() == Type::F32;
        if !ty.is_vector() {
            let row = if is_single { form::WHOLE_ROUNDSS } else { form::WHOLE_ROUNDSD };
            let rounded = self.with_number(row, ty, &[value, value], ROUND_QUIETLY);
            return self.unary(Op::Keep, rounded);
        }
        let parts = if self.is_in_vector_registers(ty) { self.filled_parts(value) } else { self.parts(value) };
        let one_part = |part: Value| {
            if !self.ty(part).is_vector() {
                return self.round_quietly(part);
            }
            let row = if is_single { form::ROUNDPS } else { form::ROUNDPD };
            let rounded = self.with_number(row, self.ty(part), &[part], ROUND_QUIETLY);
            self.unary(Op::Keep, rounded)
        };
        let parts: Args = parts.into_iter().map(one_part).collect();
        self.assemble(ty, &parts)
    }
}
