//! How the System V ABI passes C's structs and unions.
//!
//! Each eight bytes of a small one get a class from the scalars that lie there. The whole goes in registers of those
//! classes if enough are left, and otherwise in memory.

use crate::builder::c::{CAbi, Route, Routes};
use crate::builder::c_type::Form;
use crate::builder::{Builder, CSignature, CType, Call, Destination};
use crate::ir::{Type, Value};

const INTEGER_REGISTERS: u64 = 6;
const VECTOR_REGISTERS: u64 = 8;

pub(super) struct SystemV;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Empty,
    Integer,
    Sse,
    X87,
    X87Up,
}

/// `None` is the class MEMORY.
fn merge(a: Class, b: Class) -> Option<Class> {
    match (a, b) {
        _ if a == b => Some(a),
        (Class::Empty, other) | (other, Class::Empty) => Some(other),
        (Class::Integer, _) | (_, Class::Integer) => Some(Class::Integer),
        _ => None,
    }
}

/// The classes that a type at `offset` gives to the sixteen bytes round it; `None` if it needs memory.
fn classify(ty: &CType, offset: u64) -> Option<[Class; 2]> {
    let mut classes = [Class::Empty; 2];
    let mut include = |part: &CType, at: u64| {
        let [low, high] = classify(part, offset + at)?;
        classes = [merge(classes[0], low)?, merge(classes[1], high)?];
        Some(())
    };
    match &ty.form {
        _ if offset + ty.size() > 16 => return None,
        Form::Scalar(param) if param.ty == Type::F80 => classes = [Class::X87, Class::X87Up],
        Form::Scalar(param) if param.ty == Type::I128 => classes = [Class::Integer; 2],
        Form::Scalar(param) => {
            classes[offset as usize / 8] = if param.ty.is_float() { Class::Sse } else { Class::Integer }
        }
        Form::Members(members) => members.iter().try_for_each(|(at, member)| include(member, *at))?,
        Form::Array(element, length) => (0..*length).try_for_each(|index| include(element, index * element.size()))?,
    }
    (classes[1] != Class::X87Up || classes[0] == Class::X87).then_some(classes)
}

/// The registers that a type would take, if it can go in any.
fn registers(ty: &CType) -> Option<Vec<Type>> {
    let register = |(index, class): (u64, Class)| match class {
        Class::Empty | Class::X87Up => None,
        Class::Integer => Some(Type::I64),
        Class::Sse if ty.size() - 8 * index <= 4 => Some(Type::F32),
        Class::Sse => Some(Type::F64),
        Class::X87 => Some(Type::F80),
    };
    Some((0..).zip(classify(ty, 0)?).filter_map(register).collect())
}

/// The x87's registers carry only results.
fn argument_registers(ty: &CType) -> Option<Vec<Type>> {
    registers(ty).filter(|types| types[..] != [Type::F80])
}

/// How many of the registers are for integers, and how many for floats.
fn count(types: &[Type]) -> [u64; 2] {
    [true, false].map(|integer| types.iter().filter(|ty| ty.is_int() == integer).count() as u64)
}

impl CAbi for SystemV {
    fn routes(&self, signature: &CSignature) -> Routes {
        let route = |ty: &CType, registers: Option<Vec<Type>>| {
            ty.as_scalar().map(Route::Scalar).or(registers.map(Route::Pieces)).unwrap_or(Route::Memory)
        };
        let result = signature.result.as_ref().map(|ty| route(ty, registers(ty)));
        let mut left = [INTEGER_REGISTERS - u64::from(matches!(result, Some(Route::Memory))), VECTOR_REGISTERS];
        let mut take = |types: &Vec<Type>| {
            let [integers, floats] = count(types);
            let fits = integers <= left[0] && floats <= left[1];
            if fits {
                left = [left[0] - integers, left[1] - floats];
            }
            fits
        };
        Routes {
            params: signature.params.iter().map(|ty| route(ty, argument_registers(ty).filter(&mut take))).collect(),
            result,
        }
    }

    fn list_layout(&self) -> (u64, u64) {
        (24, 8)
    }

    /// A `va_list` is `{ u32 integer offset, u32 float offset, ptr stack, ptr saved registers }`.
    fn next_struct(&self, b: &mut Builder, list: Value, ty: &CType) -> Value {
        let (on_stack, done) = (b.block(), b.block());
        let address = b.block_param(done, Type::PTR);
        if let Some(types) = argument_registers(ty) {
            let ends = [8 * INTEGER_REGISTERS, 8 * INTEGER_REGISTERS + 16 * VECTOR_REGISTERS];
            for (kind, needed) in count(&types).into_iter().enumerate().filter(|&(_, needed)| needed > 0) {
                let (field, enough) = (b.offset(list, 4 * kind as u64), b.block());
                let used = b.load(Type::I32, field);
                let fits = b.ule(used, ends[kind] - needed * (8 << kind));
                b.branch(fits, enough, on_stack);
                b.switch_to(enough);
            }
            let pieces: Vec<_> =
                types.iter().map(|&ty| b.call_with(Call::intrinsic("llvm.va_arg", &[widened(ty)]), &[list])).collect();
            let slot = b.slot(16, ty.align().max(8));
            for (offset, piece) in [0, 8].into_iter().zip(pieces) {
                let place = b.offset(slot, offset);
                b.store(place, piece);
            }
            b.jump(Destination::new(done, &[slot]));
        } else {
            b.jump(on_stack);
        }
        b.switch_to(on_stack);
        let field = b.offset(list, 8);
        let (next, align) = (b.load(Type::I64, field), ty.align().max(8));
        let start = b.add(next, align - 1);
        let start = b.and(start, align.wrapping_neg());
        let end = b.add(start, ty.size().next_multiple_of(8));
        b.store(field, end);
        let start = b.inttoptr(Type::PTR, start);
        b.jump(Destination::new(done, &[start]));
        b.switch_to(done);
        address
    }
}

/// A saved register is read eight bytes at a time.
fn widened(register: Type) -> Type {
    if register.is_float() { Type::F64 } else { register }
}
