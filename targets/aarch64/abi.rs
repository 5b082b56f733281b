//! Where each calling convention puts arguments and results, and which registers it preserves.

use smallvec::SmallVec;

use super::table::{FP, LR, SCRATCH, SP, reg};
use crate::ir::{CallConv, Param, Passing, Signature, Type};
use crate::machine::{Class, Reg, RegSet};

pub(super) const INTEGERS: RegSet = RegSet::numbered(Class::Int, !0).without(RegSet::of(&[SP, SCRATCH]));
pub(super) const FLOATS: RegSet = RegSet::numbered(Class::Float, !0);
pub(super) const ALL: RegSet = INTEGERS.with(FLOATS);
/// A callee preserves the low 64 bits of v8 to v15.
pub(super) const KEPT_FLOATS: RegSet = RegSet::numbered(Class::Float, 0xff << 8);
/// How many registers of each class hold arguments, or results.
pub(super) const REGISTERS: u8 = 8;
/// Those that a call in the C convention preserves come first.
const PRESERVE_NONE_ARGUMENTS: [u8; 23] =
    [20, 21, 22, 23, 24, 25, 26, 27, 28, 0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 9];

pub(super) fn class_of(ty: Type) -> Class {
    if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Int }
}

/// What a call leaves alone, even if it ends by unwinding. A caller may always assume less than its callee does.
pub(super) fn kept_by(conv: CallConv) -> RegSet {
    match conv {
        CallConv::PreserveNone => RegSet::of(&[FP]),
        _ => RegSet::numbered(Class::Int, 0x7ff << 19).with(KEPT_FLOATS),
    }
}

/// What a function must restore. That includes its return address, whose register is otherwise like any other.
pub(super) fn saved_by(conv: CallConv) -> RegSet {
    let more = if conv == CallConv::PreserveMost { 0x7f << 9 } else { 0 };
    kept_by(conv).with(RegSet::of(&[LR])).with(RegSet::numbered(Class::Int, more))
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
    /// For integers and for floats, how many of the argument registers are taken or passed over.
    pub used: [u8; 2],
    pub taken: RegSet,
}

impl Arguments {
    pub fn of(signature: &Signature) -> Arguments {
        let mut arguments = Arguments::default();
        let mut rest = &signature.params[..];
        while let Some(first) = rest.first() {
            // The members of an array, which is how a homogeneous aggregate comes, stay together.
            let count = match first.passing {
                Passing::Array { length, .. } if first.ty.bits() == 64 || class_of(first.ty) == Class::Float => {
                    rest.iter().take(length.into()).take_while(|member| member.ty == first.ty).count()
                }
                _ => 1,
            };
            arguments.assign(first, count, signature.conv);
            rest = &rest[count..];
        }
        arguments
    }

    /// Places `count` values like this one: all in registers, or all on the stack.
    fn assign(&mut self, param: &Param, count: usize, conv: CallConv) {
        let class = class_of(param.ty);
        let size = param.ty.bytes().next_power_of_two();
        let mut align = size;
        match param.passing {
            Passing::StructRet if !self.taken.contains(reg::X8) => return self.take(reg::X8),
            Passing::Nest if !self.taken.contains(reg::X15) => return self.take(reg::X15),
            Passing::ByVal { size, align_log2 } => return self.stack(size.min(1 << 30), 1, 1 << align_log2.min(24)),
            Passing::Array { align_log2, .. } => align = 1 << align_log2.min(4),
            // A wide integer starts in an even register.
            Passing::Split { .. } if conv != CallConv::PreserveNone => {
                self.used[0] = self.used[0].next_multiple_of(2);
                align = 16;
            }
            _ => {}
        }
        let is_own_order = conv == CallConv::PreserveNone && class == Class::Int;
        let numbers = if is_own_order { &PRESERVE_NONE_ARGUMENTS[..] } else { &[0, 1, 2, 3, 4, 5, 6, 7] };
        let used = usize::from(self.used[class as usize]);
        self.used[class as usize] = (used + count).min(numbers.len()) as u8;
        match numbers.get(used..used + count) {
            Some(numbers) => numbers.iter().for_each(|&number| self.take(Reg::physical(class, number))),
            None => self.stack(size, count as u32, align),
        }
    }

    fn take(&mut self, register: Reg) {
        self.taken.insert(register);
        self.locations.push(Location::Register(register));
    }

    fn stack(&mut self, size: u32, count: u32, align: u32) {
        let start = self.stack_bytes.next_multiple_of(align);
        self.locations.extend((0..count).map(|index| Location::Stack(start + index * size)));
        self.stack_bytes = (start + (count * size).max(1)).next_multiple_of(8).min(1 << 30);
    }

    /// The bytes that the callee takes off the stack.
    pub fn popped(&self, conv: CallConv) -> u32 {
        if conv == CallConv::Tail { self.stack_bytes.next_multiple_of(16) } else { 0 }
    }
}

/// The register of each result, if there are enough.
pub(super) fn assign_results(results: &[Param]) -> Option<SmallVec<[Reg; 4]>> {
    let mut used = [0; 2];
    let register = |result: &Param| {
        let class = class_of(result.ty);
        used[class as usize] += 1;
        (used[class as usize] <= REGISTERS).then(|| Reg::physical(class, used[class as usize] - 1))
    };
    results.iter().map(register).collect()
}

/// The register of each result of a legal signature.
pub(super) fn results(signature: &Signature) -> SmallVec<[Reg; 4]> {
    assign_results(&signature.results).expect("the legalizer has moved other results to memory")
}
