//! What the ABI asks for that is easiest to say in IR: `va_arg`, and alignment in a moving frame.

pub(super) mod atomics;

use super::abi::is_in_xmm;
use super::features::AVX;
use super::frame;
use crate::Result;
use crate::analysis::Known;
use crate::ir::{Access, Attributes, CallConv, Cursor, Function, Op, Promises, Type, Value};
use crate::prepare::frames;
use crate::target::Features;

pub(super) fn expand_variadic_reads(function: &mut Function, features: Features) -> Result<()> {
    frames::expand_variadic_reads(function, |at, list, ty| {
        is_in_one_place(ty, features).then(|| next_argument(at, list, ty))
    })
}

/// Whether a call passes this type in one register or two words, or as it lies in memory.
fn is_in_one_place(ty: Type, features: Features) -> bool {
    let has_plain_lanes = ty.lanes() == 1 || matches!(ty.lane_bits(), 8 | 16 | 32 | 64);
    has_plain_lanes
        && (ty.bytes() <= 16
            || ty.lanes() > 1
                && (ty.bytes() == 32 && features.has(AVX) || ty.bytes() == 64 && features.has(super::features::ZMM)))
}

/// A `va_list` holds the offsets of the next integer and float register, the next stack argument, and the saved registers.
fn next_argument(at: &mut Cursor, list: Value, ty: Type) -> Value {
    let word = Access::aligned(8);
    let is_win64 = at.function.signature.conv == CallConv::Win64;
    let is_lone_lane = ty.is_vector() && ty.lanes() == 1 && !(ty.is_float() && ty.bits() == 16);
    if is_lone_lane && ty.lane() != Type::I128 {
        let lane = next_argument(at, list, ty.lane());
        return at.op(Op::Splat, ty, &[lane]);
    }
    // Of the values that take two words, only an `i128` keeps them together.
    if (is_lone_lane || !is_in_xmm(ty)) && ty.bits() > 64 && ty != Type::I128 {
        let [low, high] = [(); 2].map(|()| {
            let word = next_argument(at, list, Type::I64);
            at.op(Op::ZExt, Type::I128, &[word])
        });
        let high = at.binary_const(Op::Shl, high, 64);
        let both = at.binary(Op::Or, low, high);
        return at.op(if is_lone_lane { Op::Bitcast } else { Op::Trunc }, ty, &[both]);
    }
    // A short vector takes the room of a whole register.
    let size = i64::from(ty.bytes().next_power_of_two().max(if ty.is_vector() { 16 } else { 8 }));
    if is_win64 && size > 8 && is_in_xmm(ty) {
        let copy = next_argument(at, list, Type::PTR);
        return at.load(ty, copy, word);
    }
    let stack_field = at.offset(list, if is_win64 { 0 } else { 8 });
    let old_stack = at.load(Type::PTR, stack_field, word);
    let bits = at.op(Op::PtrToInt, Type::I64, &[old_stack]);
    let zero = at.constant(Type::I64, 0);
    let negated = at.binary(Op::Sub, zero, bits);
    let padding = at.binary_const(Op::And, negated, if is_win64 { 0 } else { size as u64 - 1 });
    let on_stack = at.binary(Op::PtrAdd, old_stack, padding);
    let mut address = on_stack;
    let mut new_stack = at.offset(on_stack, size);
    if !is_win64 && ty != Type::F80 && size <= 16 {
        let (field, step, end) = if is_in_xmm(ty) { (4, 16, 176) } else { (0, size as u64, 56 - size as u64) };
        let field = at.offset(list, field);
        let area = at.offset(list, 16);
        let used = at.load(Type::I32, field, Access::aligned(4));
        let area = at.load(Type::PTR, area, word);
        let end = at.constant(Type::I32, end);
        let fits = at.compare(Op::Ult, used, end);
        let offset = at.op(Op::ZExt, Type::I64, &[used]);
        let in_area = at.binary(Op::PtrAdd, area, offset);
        let more = at.binary_const(Op::Add, used, step);
        let used = at.select(fits, more, used);
        at.store(field, used, Access::aligned(4));
        address = at.select(fits, in_area, address);
        new_stack = at.select(fits, old_stack, new_stack);
    }
    at.store(stack_field, new_stack, word);
    at.load(ty, address, word)
}

/// Makes a product by 3, 5 or 9 times 2, 4 or 8 an `lea` and a shift, which an addressing mode can then take.
pub(super) fn factor_products(function: &mut Function) {
    let factors = |function: &Function, value: Value| {
        let inst = &function[value];
        let factor = (inst.op == Op::Mul && matches!(inst.ty, Type::I32 | Type::I64))
            .then(|| function.as_const(inst.args[1]))??;
        let shift = factor.trailing_zeros();
        ((1..=3).contains(&shift) && matches!(factor >> shift, 3 | 5 | 9)).then(|| (factor >> shift, shift))
    };
    for block in function.blocks.keys() {
        if function.blocks[block].insts.iter().all(|&value| factors(function, value).is_none()) {
            continue;
        }
        for value in std::mem::take(&mut function.blocks[block].insts) {
            if let Some((odd, shift)) = factors(function, value) {
                let operand = function[value].args[0];
                let ty = function[value].ty;
                let origin = function[value].origin;
                let product = Cursor::new(function, block, origin).binary_const(Op::Mul, operand, odd);
                let args = [product, function.constant(ty, shift.into())];
                function[value].op = Op::Shl;
                function[value].args = args[..].into();
            }
            function.blocks[block].insts.push(value);
        }
    }
}

/// Writes an `or` of bits that never meet as a sum, where an `lea` can then do it and leave its operands alone.
pub(super) fn join_by_adding(function: &mut Function) {
    const DEPTH: u32 = 2;
    for value in function.insts.keys() {
        let inst = &function[value];
        if inst.op != Op::Or || !matches!(inst.ty, Type::I8 | Type::I16 | Type::I32 | Type::I64) {
            continue;
        }
        let maybe = |index: usize| Known::of_value(function, inst.args[index], DEPTH).maybe();
        let is_variable = function.as_const(inst.args[1]).is_none();
        if is_variable && (inst.promises.contains(Promises::DISJOINT) || maybe(0) & maybe(1) == 0) {
            function[value].op = Op::Add;
            function[value].promises = Promises::empty();
        }
    }
}

/// A frame whose stack pointer moves is addressed from the frame pointer, which is no better aligned than the caller
/// left it.
pub(super) fn align_slots(function: &mut Function) {
    let assured = if function.attributes.contains(Attributes::REALIGN_STACK) { 3 } else { 4 };
    if function.slots.items.iter().any(|slot| slot.align_log2 > assured) && frame::is_dynamic(function) {
        frames::align_slots(function, assured);
    }
}
