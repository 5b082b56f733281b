//! Where each calling convention puts arguments and results, and which registers it preserves.

use smallvec::SmallVec;

use super::table::reg::*;
use crate::ir::{Call, CallConv, Function, Module, Param, Passing, Signature, Type};
use crate::machine::{Reg, RegSet};

pub(super) const INTEGERS: RegSet = RegSet(0xffff).without(RegSet::of(&[RSP]));
pub(super) const FLOATS: RegSet = RegSet(0xffff << 32);
pub(super) const ALL: RegSet = INTEGERS.with(FLOATS);

pub(super) const INTEGER_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(super) const FLOAT_ARGUMENTS: [Reg; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
pub(super) const WIN64_ARGUMENTS: [Reg; 4] = [RCX, RDX, R8, R9];
pub(super) const INTEGER_RESULTS: [Reg; 3] = [RAX, RDX, RCX];
/// Where results that belong on the x87's stack are held up to a return, and after a call.
pub(super) const X87_RESULTS: [Reg; 2] = [XMM4, XMM5];

const SYSTEM_V_SAVED: RegSet = RegSet::of(&[RBX, RBP, R12, R13, R14, R15]);
const WIN64_SAVED: RegSet = SYSTEM_V_SAVED.with(RegSet::of(&[RSI, RDI])).with(RegSet(0xffc0 << 32));

/// What a call in a convention leaves alone. A caller may always assume less than its callee does.
pub(super) fn kept_by(conv: CallConv, has_wide_vectors: bool) -> RegSet {
    match conv {
        CallConv::Win64 if has_wide_vectors => WIN64_SAVED.within(INTEGERS),
        CallConv::Win64 => WIN64_SAVED,
        _ => SYSTEM_V_SAVED,
    }
}

pub(super) fn kept_by_call(call: &Call, has_wide_vectors: bool) -> RegSet {
    kept_by(call.signature.conv, has_wide_vectors)
}

/// What a function must restore. A local function's callers are all ours.
pub(super) fn saved_by(function: &Function, module: &Module) -> RegSet {
    let (signature, is_local) = (&*function.signature, module.symbols[function.symbol].is_local());
    let saved = match signature.conv {
        CallConv::Win64 => return WIN64_SAVED,
        CallConv::PreserveMost if !is_local => INTEGERS.without(RegSet::of(&[R11])),
        CallConv::PreserveAll if !is_local => ALL.without(RegSet::of(&[R11])),
        CallConv::Cold if !is_local => ALL.without(RegSet::of(&[RAX])),
        _ => return SYSTEM_V_SAVED,
    };
    saved.without(RegSet::of(&results(signature).unwrap_or_default()))
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Location {
    Register(Reg),
    /// The offset from the stack pointer at the call.
    Stack(u32),
}

#[derive(Default)]
pub(super) struct Arguments {
    pub locations: SmallVec<[Location; 8]>,
    pub stack_bytes: u32,
    /// How many of the argument registers of each class are taken. For win64, `integers` counts all positions.
    pub integers: usize,
    pub floats: usize,
    /// What the stack must be aligned to at the call.
    pub align: u32,
}

pub(super) fn is_in_xmm(ty: Type) -> bool {
    ty.is_float() || ty.is_vector()
}

/// The size and alignment of the caller's copy, for an argument whose address is passed in its place.
pub(super) fn copy_for(conv: CallConv, param: &Param) -> Option<(u32, u32)> {
    let size = param.ty.bytes().next_power_of_two();
    match param.passing {
        _ if conv != CallConv::Win64 => None,
        Passing::ByVal { size, align_log2 } => Some((size, 1 << align_log2.min(24))),
        _ => (size > 8).then_some((size, size)),
    }
}

/// The register that points at results in memory.
pub(super) fn result_pointer(conv: CallConv) -> Reg {
    if conv == CallConv::Win64 { RCX } else { RDI }
}

/// What a `tailcc` function with this many bytes of arguments pops. With the return address, it is a multiple of 16.
pub(super) fn popped_by_tail(bytes: u32) -> u32 {
    (bytes + 8).next_multiple_of(16) - 8
}

impl Arguments {
    pub fn of(signature: &Signature) -> Arguments {
        let mut arguments =
            Arguments { align: 16, integers: results(signature).is_none().into(), ..Arguments::default() };
        if signature.conv == CallConv::Win64 {
            arguments.assign_win64(&signature.params);
            return arguments;
        }
        let mut stacked_pieces = 0;
        for param in &signature.params {
            // An `__int128` goes whole into registers or onto the stack. Wider integers have no such rule.
            if param.passing == (Passing::Split { pieces: 2 }) && arguments.integers + 2 > INTEGER_ARGUMENTS.len() {
                arguments.stack_bytes = arguments.stack_bytes.next_multiple_of(16);
                stacked_pieces = 2;
            }
            let location = if stacked_pieces > 0 { arguments.stack(8, 8) } else { arguments.assign(param, signature) };
            stacked_pieces -= i32::from(stacked_pieces > 0);
            arguments.locations.push(location);
        }
        arguments
    }

    fn stack(&mut self, size: u32, align: u32) -> Location {
        let offset = self.stack_bytes.next_multiple_of(align.max(8));
        self.stack_bytes = offset.saturating_add(size.min(1 << 30).next_multiple_of(8)).min(1 << 30);
        self.align = self.align.max(align);
        Location::Stack(offset)
    }

    fn assign(&mut self, param: &Param, signature: &Signature) -> Location {
        let size = param.ty.bytes().next_power_of_two();
        let (registers, taken) = match param.passing {
            Passing::ByVal { size, align_log2 } => return self.stack(size, 1 << align_log2.min(24)),
            Passing::Nest => return Location::Register(R10),
            _ if param.ty == Type::F80 || size > 16 && signature.fixed_params.is_some() => {
                return self.stack(size, size);
            }
            _ if is_in_xmm(param.ty) => (&FLOAT_ARGUMENTS[..], &mut self.floats),
            _ => (&INTEGER_ARGUMENTS[..], &mut self.integers),
        };
        let Some(&register) = registers.get(*taken) else { return self.stack(size, size) };
        *taken += 1;
        Location::Register(register)
    }

    /// The first four arguments take a register by their position, and have room on the stack all the same.
    fn assign_win64(&mut self, params: &[Param]) {
        for (position, param) in (self.integers..).zip(params) {
            self.locations.push(match WIN64_ARGUMENTS.get(position) {
                Some(_) if is_in_xmm(param.ty) && param.ty.bytes() <= 8 => {
                    Location::Register(FLOAT_ARGUMENTS[position])
                }
                Some(&register) => Location::Register(register),
                None => Location::Stack(8 * position as u32),
            });
        }
        self.integers += params.len();
        self.stack_bytes = 8 * self.integers.max(WIN64_ARGUMENTS.len()) as u32;
    }

    /// The bytes that the callee takes off the stack.
    pub fn popped(&self, conv: CallConv) -> u32 {
        if conv == CallConv::Tail { popped_by_tail(self.stack_bytes) } else { 0 }
    }
}

/// The register of each result. If they do not all fit, they go to memory that a hidden first argument points at.
pub(super) fn results(signature: &Signature) -> Option<SmallVec<[Reg; 4]>> {
    let (mut integers, mut floats, mut x87) =
        (INTEGER_RESULTS.into_iter(), [XMM0, XMM1, XMM2, XMM3].into_iter(), X87_RESULTS.into_iter());
    let register = |result: &Param| match result.ty {
        _ if result.passing == Passing::Stored => None,
        Type::F80 => x87.next(),
        Type::F128 => floats.next().filter(|register| register.number() < 2),
        ty if is_in_xmm(ty) => floats.next(),
        _ => integers.next(),
    };
    signature.results.iter().map(register).collect()
}

/// For results in memory: the offset of each, and the size of all.
pub(super) fn result_offsets(signature: &Signature) -> (Vec<i32>, u32) {
    let mut end = 0u32;
    let place = |result: &Param| {
        let size = result.ty.bytes().next_power_of_two();
        end = end.next_multiple_of(size) + size;
        (end - size) as i32
    };
    (signature.results.iter().map(place).collect(), end)
}
