//! How the System V ABI passes C's structs and unions.
//!
//! Each eight bytes of a small one get a class from the scalars that lie there. The whole goes in registers of those
//! classes if enough are left, and otherwise in memory.

use std::ops::Range;

use crate::builder::c::{CAbi, Route, Routes};
use crate::builder::c_type::Form;
use crate::builder::{Builder, CSignature, CType, Call, Destination};
use crate::ir::{Type, Value};
use crate::{Error, Result};

const INTEGER_REGISTERS: u64 = 6;
const VECTOR_REGISTERS: u64 = 8;

pub(super) struct SystemV;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Empty,
    Integer,
    Sse,
    /// More of the vector register of the eight bytes before.
    SseUp,
    X87,
    X87Up,
}

/// One for each eight bytes of the widest register.
type Classes = [Class; 4];

/// `None` is the class MEMORY.
fn merge(a: Class, b: Class) -> Option<Class> {
    match (a, b) {
        _ if a == b => Some(a),
        (Class::Empty, other) | (other, Class::Empty) => Some(other),
        (Class::Integer, _) | (_, Class::Integer) => Some(Class::Integer),
        (Class::Sse | Class::SseUp, Class::Sse | Class::SseUp) => Some(Class::Sse),
        _ => None,
    }
}

/// Gives the class `first` to the eight bytes where the bits start, and `rest` to those that they reach after that.
fn covering(bits: Range<u64>, first: Class, rest: Class) -> Classes {
    std::array::from_fn(|index| match 64 * index as u64 {
        start if bits.is_empty() || start + 64 <= bits.start || start >= bits.end => Class::Empty,
        start if start <= bits.start => first,
        _ => rest,
    })
}

/// The classes that a type at `offset` gives to the whole that it is part of; `None` if it needs memory.
fn classify(ty: &CType, offset: u64) -> Option<Classes> {
    let end = offset + ty.size();
    let whole = |first, rest| offset.is_multiple_of(ty.align()).then(|| covering(8 * offset..8 * end, first, rest));
    let mut classes = [Class::Empty; 4];
    let mut include = |part: Classes| {
        classes.iter_mut().zip(part).try_for_each(|(class, other)| merge(*class, other).map(|merged| *class = merged))
    };
    match &ty.form {
        _ if end > 32 => return None,
        Form::Scalar(param) if param.ty == Type::F80 => return whole(Class::X87, Class::X87Up),
        Form::Scalar(param) if !param.ty.is_float() => return whole(Class::Integer, Class::Integer),
        Form::Scalar(_) | Form::Vector(_) => return whole(Class::Sse, Class::SseUp),
        Form::Members(members) => members.iter().try_for_each(|member| {
            let start = 8 * offset + member.bit_offset;
            include(match member.bits {
                Some(width) => covering(start..start + u64::from(width), Class::Integer, Class::Integer),
                None => classify(&member.ty, start / 8)?,
            })
        })?,
        Form::Array(element, length) => {
            (0..*length).try_for_each(|index| include(classify(element, offset + index * element.size())?))?
        }
    }
    match classes {
        [Class::Sse, Class::SseUp, Class::SseUp, Class::SseUp] => Some(classes),
        _ if end > 16 => None,
        [first, Class::X87Up, ..] if first != Class::X87 => None,
        [first, Class::SseUp, ..] if first != Class::Sse => Some([first, Class::Sse, Class::Empty, Class::Empty]),
        _ => Some(classes),
    }
}

/// The registers that a type would take, if it can go in any. Only with `avx` are there registers of 32 bytes.
fn registers(ty: &CType, avx: bool) -> Option<Vec<Type>> {
    let classes = classify(ty, 0)?;
    if !(avx || ty.size() <= 16) {
        return None;
    }
    let register = |(index, class): (u64, Class)| match class {
        Class::Empty | Class::SseUp | Class::X87Up => None,
        Class::Integer => Some(Type::I64),
        Class::Sse if classes[1] == Class::SseUp => Some(Type::F64.by(ty.size() as u32 / 8)),
        Class::Sse if ty.size() - 8 * index < 8 => Some(Type::F32),
        Class::Sse => Some(Type::F64),
        Class::X87 => Some(Type::F80),
    };
    Some((0..).zip(classes).filter_map(register).collect())
}

/// The x87's registers carry only results.
fn argument_registers(ty: &CType, avx: bool) -> Option<Vec<Type>> {
    registers(ty, avx).filter(|types| types[..] != [Type::F80])
}

/// How many of the registers are for integers, and how many for floats.
fn count(types: &[Type]) -> [u64; 2] {
    [true, false].map(|integer| types.iter().filter(|ty| ty.is_int() == integer).count() as u64)
}

fn is_wide(route: &Route) -> bool {
    matches!(route, Route::Pieces(types) if types.iter().any(|ty| ty.bytes() > 16))
}

impl CAbi for SystemV {
    fn routes(&self, signature: &CSignature) -> Result<Routes> {
        let route = |ty: &CType, registers: Option<Vec<Type>>| {
            ty.as_scalar().map(Route::Scalar).or(registers.map(Route::Pieces)).unwrap_or(Route::Memory)
        };
        let result = signature.result.as_ref().map(|ty| route(ty, registers(ty, signature.avx)));
        let mut left = [INTEGER_REGISTERS - u64::from(matches!(result, Some(Route::Memory))), VECTOR_REGISTERS];
        let mut take = |types: &Vec<Type>| {
            let [integers, floats] = count(types);
            let fits = integers <= left[0] && floats <= left[1];
            if fits {
                left = [left[0] - integers, left[1] - floats];
            }
            fits
        };
        let param = |(index, ty)| {
            route(ty, argument_registers(ty, signature.avx && !signature.is_extra(index)).filter(&mut take))
        };
        let params: Vec<_> = signature.params.iter().enumerate().map(param).collect();
        if signature.fixed_params.is_some() && params.iter().any(is_wide) {
            let message = "compilers disagree on how a variadic function takes a named vector of 32 bytes";
            return Err(Error::unsupported(message));
        }
        Ok(Routes { feature: params.iter().chain(&result).any(is_wide).then_some("+avx"), params, result })
    }

    fn list_layout(&self) -> (u64, u64) {
        (24, 8)
    }

    /// A `va_list` is `{ u32 integer offset, u32 float offset, ptr stack, ptr saved registers }`.
    fn next_struct(&self, b: &mut Builder, list: Value, ty: &CType) -> Value {
        let on_stack = b.block();
        let done = b.block();
        let address = b.block_param(done, Type::PTR);
        if let Some(types) = argument_registers(ty, false) {
            let ends = [8 * INTEGER_REGISTERS, 8 * INTEGER_REGISTERS + 16 * VECTOR_REGISTERS];
            for (kind, needed) in count(&types).into_iter().enumerate().filter(|&(_, needed)| needed > 0) {
                let field = b.offset(list, 4 * kind as u64);
                let enough = b.block();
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
        let next = b.load(Type::I64, field);
        let align = ty.align().max(8);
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

/// A saved register is read eight bytes at a time, or whole.
fn widened(register: Type) -> Type {
    if register == Type::F32 { Type::F64 } else { register }
}
