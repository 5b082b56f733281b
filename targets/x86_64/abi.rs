//! Where each calling convention puts arguments and results, and which registers it preserves.

use smallvec::SmallVec;

use super::features::AVX512BW;
use super::table::reg::*;
use crate::ir::{Attributes, Call, CallConv, Function, Param, Passing, Signature, Type};
use crate::machine::{ArgumentPlace, Reg, RegSet};
use crate::target::Features;

pub(super) const INTEGERS: RegSet = RegSet(0xffff).without(RegSet::of(&[RSP]));
pub(super) const FLOATS: RegSet = RegSet(0xffff << 32);
pub(super) const ALL: RegSet = INTEGERS.with(FLOATS);
/// What a call may change, unless its convention says otherwise.
pub(super) const CLOBBERED: RegSet = ALL.with(super::avx512::REGISTERS);

pub(super) const INTEGER_ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub(super) const FLOAT_ARGUMENTS: [Reg; 8] = [XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7];
pub(super) const WIN64_ARGUMENTS: [Reg; 4] = [RCX, RDX, R8, R9];
/// Those that a call in the C convention preserves come first.
const PRESERVE_NONE_ARGUMENTS: [Reg; 12] = [R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX];
const INTEGER_RESULTS: [Reg; 3] = [RAX, RDX, RCX];
const FLOAT_RESULTS: [Reg; 4] = [XMM0, XMM1, XMM2, XMM3];
/// The flat registers of the x87, which no convention preserves, and those that stand for results, from the top down.
pub(super) const X87: RegSet = RegSet::of(&[ST0, ST1, ST2, ST3, ST4, ST5, ST6]);
pub(super) const X87_RESULTS: [Reg; 2] = [ST0, ST1];

const SYSTEM_V_SAVED: RegSet = RegSet::of(&[RBX, RBP, R12, R13, R14, R15]);
const WIN64_SAVED: RegSet = SYSTEM_V_SAVED.with(RegSet::of(&[RSI, RDI])).with(RegSet(0xffc0 << 32));

/// What a call in a convention leaves alone, even if it ends by unwinding. A caller may always assume less than its
/// callee does.
pub(super) fn kept_by(conv: CallConv, has_wide_vectors: bool) -> RegSet {
    match conv {
        CallConv::Win64 if has_wide_vectors => WIN64_SAVED.within(INTEGERS),
        CallConv::Win64 => WIN64_SAVED,
        CallConv::PreserveNone => RegSet::of(&[RBP]),
        _ => SYSTEM_V_SAVED,
    }
}

/// What this call leaves alone. An unwinder and `longjmp` restore less than some callees do.
pub(super) fn kept_by_call(call: &Call, is_invoke: bool, has_wide_vectors: bool) -> RegSet {
    if call.attributes.contains(Attributes::NO_CALLEE_SAVED) {
        return RegSet(0);
    }
    let kept = kept_by(call.signature.conv, has_wide_vectors);
    let only_returns = !is_invoke && !call.attributes.contains(Attributes::RETURNS_TWICE);
    match call.signature.conv {
        // The callee preserves `r10` too, but lazy binding on the way there does not.
        CallConv::PreserveMost | CallConv::PreserveAll if only_returns => {
            kept.with(RegSet::of(&INTEGER_ARGUMENTS)).without(RegSet::of(&results(&call.signature)))
        }
        _ => kept,
    }
}

/// What a function must restore. Even a local one may be called by other code, through its address.
pub(super) fn saved_by(function: &Function) -> RegSet {
    let signature = &*function.signature;
    let saved = match signature.conv {
        _ if function.attributes.contains(Attributes::NO_CALLEE_SAVED) => return RegSet(0),
        _ if function.attributes.contains(Attributes::NO_CALLER_SAVED) => {
            CLOBBERED.without(if struct_return(signature).is_some() { RAX.into() } else { RegSet(0) })
        }
        CallConv::PreserveMost => INTEGERS.without(RegSet::of(&[R11])),
        CallConv::PreserveAll => ALL.without(RegSet::of(&[R11])),
        CallConv::Cold => ALL.without(RegSet::of(&[RAX])),
        conv => return kept_by(conv, false),
    };
    saved.without(RegSet::of(&results(signature)))
}

/// Whether the caller counts on the upper halves of the YMM registers too.
pub(super) fn preserves_ymm(function: &Function) -> bool {
    function.signature.conv == CallConv::PreserveAll || function.attributes.contains(Attributes::NO_CALLER_SAVED)
}

/// The position of the parameter that points at the results. It is returned in `rax`.
pub(super) fn struct_return(signature: &Signature) -> Option<usize> {
    if !signature.results.is_empty() {
        return None;
    }
    signature.params.iter().position(|param| param.passing == Passing::StructRet)
}

/// LLVM's exceptions to the general rules for vectors.
pub(super) fn passed_as(vector: Type, features: Features) -> Option<Type> {
    if vector.is_float() && vector.lane_bits() == 16 && vector.lanes() < 8 {
        return Some(vector.by(8));
    }
    (vector == Type::I1.by(64) && features.has(AVX512BW)).then_some(Type::I8.by(64))
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Location {
    Register(Reg),
    /// The offset from the stack pointer at the call.
    Stack(u32),
}

#[derive(Default)]
pub(super) struct Arguments {
    pub locations: SmallVec<[Location; 6]>,
    pub stack_bytes: u32,
    /// How many of the argument registers of each class are taken. For win64, `integers` counts all positions.
    pub integers: usize,
    pub floats: usize,
    /// What the stack must be aligned to at the call.
    pub align: u32,
    /// The registers that hold arguments.
    pub taken: RegSet,
    /// Whether `copy_for` has an answer for any.
    pub has_copies: bool,
}

pub(super) fn is_in_xmm(ty: Type) -> bool {
    ty.is_float() || ty.is_vector()
}

/// For a debugger.
pub(super) fn argument_places(signature: &Signature) -> Vec<ArgumentPlace> {
    let place = |(param, location): (&Param, Location)| match (location, param.passing) {
        _ if copy_for(signature.conv, param, location).is_some() => ArgumentPlace::Elsewhere,
        (Location::Register(reg), _) => ArgumentPlace::Register(reg),
        (Location::Stack(offset), Passing::ByVal { .. }) => ArgumentPlace::Copy(offset),
        (Location::Stack(offset), _) => ArgumentPlace::Stack(offset),
    };
    signature.params.iter().zip(Arguments::of(signature).locations).map(place).collect()
}

/// The size and alignment of the caller's copy, for an argument whose address is passed in its place.
pub(super) fn copy_for(conv: CallConv, param: &Param, location: Location) -> Option<(u32, u32)> {
    let size = param.ty.bytes().next_power_of_two();
    match (param.passing, location) {
        (Passing::ByVal { .. }, Location::Stack(_)) if conv != CallConv::Win64 => None,
        (Passing::ByVal { size, align_log2 }, _) => Some((size, 1 << align_log2.min(24))),
        _ => (conv == CallConv::Win64 && size > 8).then_some((size, size)),
    }
}

/// What a `tailcc` function with this many bytes of arguments pops. With the return address, it is a multiple of 16.
pub(super) fn popped_by_tail(bytes: u32) -> u32 {
    (bytes + 8).next_multiple_of(16) - 8
}

impl Arguments {
    pub fn of(signature: &Signature) -> Arguments {
        let mut arguments = Arguments { align: 16, ..Arguments::default() };
        let params = &signature.params[..];
        let is_word = |param: &Param| param.passing == Passing::Value && !is_in_xmm(param.ty);
        match signature.conv {
            CallConv::Win64 => arguments.assign_win64(params),
            // Most functions take a few integers and pointers, and nothing else.
            CallConv::C | CallConv::Fast if params.len() <= INTEGER_ARGUMENTS.len() && params.iter().all(is_word) => {
                arguments.locations =
                    SmallVec::from_buf_and_len(INTEGER_ARGUMENTS.map(Location::Register), params.len());
                arguments.taken = INTEGER_ARGUMENTS[..params.len()].iter().copied().collect();
                arguments.integers = params.len();
                return arguments;
            }
            _ => arguments.assign_system_v(signature),
        }
        let is_copied = |(param, &location)| copy_for(signature.conv, param, location).is_some();
        arguments.has_copies = params.iter().zip(&arguments.locations).any(is_copied);
        arguments
    }

    fn assign_system_v(&mut self, signature: &Signature) {
        let integers =
            if signature.conv == CallConv::PreserveNone { &PRESERVE_NONE_ARGUMENTS[..] } else { &INTEGER_ARGUMENTS };
        let mut params = signature.params.iter();
        while let Some(param) = params.next() {
            // An `__int128` goes whole into registers or onto the stack. No other value has such a rule.
            if matches!(param.passing, Passing::Split { is_int128: true, .. }) && self.free(integers).nth(1).is_none() {
                let words = [self.stack(8, 16), self.stack(8, 8)];
                self.locations.extend(words);
                params.next();
                continue;
            }
            let location = self.assign(param, signature);
            self.locations.push(location);
        }
        let count = |registers: &[Reg]| self.taken.within(RegSet::of(registers)).0.count_ones() as usize;
        self.integers = count(&INTEGER_ARGUMENTS);
        self.floats = count(&FLOAT_ARGUMENTS);
    }

    fn free(&self, registers: &[Reg]) -> impl Iterator<Item = Reg> {
        registers.iter().copied().filter(|&register| !self.taken.contains(register))
    }

    /// Takes the first of these registers that is free.
    fn take(&mut self, registers: &[Reg]) -> Option<Location> {
        let register = self.free(registers).next()?;
        self.taken.insert(register);
        Some(Location::Register(register))
    }

    fn stack(&mut self, size: u32, align: u32) -> Location {
        let offset = self.stack_bytes.next_multiple_of(align.max(8));
        self.stack_bytes = offset.saturating_add(size.min(1 << 30).next_multiple_of(8)).min(1 << 30);
        self.align = self.align.max(align);
        Location::Stack(offset)
    }

    fn assign(&mut self, param: &Param, signature: &Signature) -> Location {
        // `preserve_nonecc` has registers of its own for 32 and 64 bits, and leaves all else to the C convention.
        if signature.conv == CallConv::PreserveNone
            && !is_in_xmm(param.ty)
            && param.ty.bits() >= 32
            && let Some(location) = self.take(&PRESERVE_NONE_ARGUMENTS)
        {
            return location;
        }
        let size = param.ty.bytes().next_power_of_two();
        let registers: &[Reg] = match param.passing {
            Passing::ByVal { size, align_log2 } => return self.stack(size.max(1), 1 << align_log2.min(24)),
            Passing::Nest => &[R10],
            _ if param.ty == Type::F80 || size > 16 && signature.fixed_params.is_some() => &[],
            _ if is_in_xmm(param.ty) => &FLOAT_ARGUMENTS,
            _ => &INTEGER_ARGUMENTS,
        };
        self.take(registers).unwrap_or_else(|| self.stack(size, size))
    }

    /// The first four arguments take a register by their position, and have room on the stack all the same.
    fn assign_win64(&mut self, params: &[Param]) {
        for param in params {
            let position = self.integers;
            self.integers += usize::from(param.passing != Passing::Nest);
            let register = match WIN64_ARGUMENTS.get(position) {
                _ if param.passing == Passing::Nest => &[R10][..],
                Some(_) if is_in_xmm(param.ty) && param.ty.bytes() <= 8 => &[FLOAT_ARGUMENTS[position]],
                Some(&register) => &[register],
                None => &[],
            };
            let location = self.take(register).unwrap_or(Location::Stack(8 * position as u32));
            self.locations.push(location);
        }
        self.stack_bytes = 8 * self.integers.max(WIN64_ARGUMENTS.len()) as u32;
    }

    /// The bytes that the callee takes off the stack.
    pub fn popped(&self, conv: CallConv) -> u32 {
        if conv == CallConv::Tail { popped_by_tail(self.stack_bytes) } else { 0 }
    }
}

/// The register of each result, if there are enough.
fn assign_results(conv: CallConv, results: &[Param]) -> Option<SmallVec<[Reg; 4]>> {
    let mut taken = RegSet(0);
    let mut take = |registers: &[Reg]| {
        let register = registers.iter().copied().find(|&register| !taken.contains(register))?;
        taken.insert(register);
        Some(register)
    };
    // Scalars can use fewer XMM registers than vectors. After those, a `float` or `double` goes on the x87's stack.
    let for_scalars = if matches!(conv, CallConv::Fast | CallConv::Tail) { 3 } else { 2 };
    let register = |result: &Param| match result.ty {
        Type::F80 => take(&X87_RESULTS),
        Type::F32 | Type::F64 => take(&FLOAT_RESULTS[..for_scalars]).or_else(|| take(&X87_RESULTS)),
        ty if ty.is_vector() => take(&FLOAT_RESULTS),
        Type::F128 => take(&FLOAT_RESULTS[..2]),
        Type::F16 | Type::BF16 => take(&FLOAT_RESULTS[..3]),
        _ => take(&INTEGER_RESULTS),
    };
    results.iter().map(register).collect()
}

/// The results with the types that they are returned in, or `None` if they go through memory.
pub(super) fn fit_results(conv: CallConv, mut results: Vec<Param>) -> Option<Vec<Param>> {
    for (register, result) in assign_results(conv, &results)?.into_iter().zip(&mut results) {
        if X87_RESULTS.contains(&register) {
            result.ty = Type::F80;
        }
    }
    Some(results)
}

/// The register of each result of a legal signature.
pub(super) fn results(signature: &Signature) -> SmallVec<[Reg; 4]> {
    match &signature.results[..] {
        [] => SmallVec::new(),
        [only] if !is_in_xmm(only.ty) => SmallVec::from_buf_and_len([RAX; 4], 1),
        all => assign_results(signature.conv, all).expect("the legalizer has moved other results to memory"),
    }
}
