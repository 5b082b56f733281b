//! How the AAPCS64 passes C's structs and unions.
//!
//! One to four floats or short vectors of one kind, a *homogeneous aggregate*, take a float register each. Anything else
//! of up to 16 bytes takes one or two integer registers, and what is larger is passed by the address of a copy.

use crate::builder::c::{CAbi, Route, Routes};
use crate::builder::c_type::Form;
use crate::builder::{Builder, CSignature, CType, Destination};
use crate::ir::{Passing, Type, Value};
use crate::{Error, Result};

pub(super) struct Aapcs;

/// The type and the number of a homogeneous aggregate's members. Vectors of one size are of one kind.
fn homogeneous(ty: &CType) -> Option<(Type, u64)> {
    let member = match &ty.form {
        Form::Scalar(param) => Some(param.ty).filter(|ty| ty.is_float())?,
        Form::Vector(vector) => Some(Type::I8.by(vector.bytes())).filter(|_| vector.bytes() <= 16)?,
        Form::Array(element, _) => homogeneous(element)?.0,
        Form::Members(members) => {
            let mut parts =
                members.iter().filter(|member| member.bits != Some(0)).map(|member| homogeneous(&member.ty));
            let (first, mut filled) = parts.next()??;
            let is_union = members.iter().all(|member| member.bit_offset == 0);
            for part in parts {
                let (_, count) = part.filter(|&(other, _)| other == first)?;
                filled = if is_union { filled.max(count) } else { filled + count };
            }
            // There must be no padding.
            Some(first).filter(|_| filled * u64::from(first.bytes()) == ty.size())?
        }
    };
    Some((member, ty.size() / u64::from(member.bytes()))).filter(|&(_, count)| count <= 4)
}

/// The alignment on the stack. An attribute on the struct itself does not count.
fn passed_align(ty: &CType) -> u64 {
    let natural = match &ty.form {
        Form::Members(members) => members.iter().map(|member| member.align).max().unwrap_or(1),
        _ => ty.align(),
    };
    natural.clamp(8, 16)
}

/// The registers that a struct or a vector takes, unless it is too large for any.
fn registers(ty: &CType) -> Option<Vec<Type>> {
    match (homogeneous(ty), ty.size()) {
        (Some((member, count)), _) => Some(vec![member; count as usize]),
        (_, 17..) => None,
        _ if passed_align(ty) == 16 => Some(vec![Type::I128]),
        (_, size) => Some(vec![Type::I64; size.div_ceil(8) as usize]),
    }
}

/// Why a type cannot be what an AArch64 compiler makes of its declaration, if that is so. `CType` is laid out as for
/// x86-64.
fn objection(ty: &CType) -> Option<&'static str> {
    match &ty.form {
        Form::Scalar(param) => (param.ty == Type::F80).then_some("`long double` is `CType::QUAD`"),
        Form::Vector(vector) => (vector.bytes() > 16).then_some("a C vector has 8 or 16 bytes"),
        Form::Array(element, _) => objection(element),
        Form::Members(members) if members.iter().any(|member| member.align > ty.align()) => {
            Some("a bit-field without a name aligns its struct, which `CRecord::align` must then say")
        }
        Form::Members(members) => members.iter().find_map(|member| objection(&member.ty)),
    }
}

impl CAbi for Aapcs {
    fn routes(&self, signature: &CSignature) -> Result<Routes> {
        if let Some(why) = signature.params.iter().chain(&signature.result).find_map(objection) {
            return Err(Error::unsupported(format!("on AArch64, {why}")));
        }
        let route =
            |ty: &CType, large| ty.as_scalar().map(Route::Scalar).or(registers(ty).map(Route::Pieces)).unwrap_or(large);
        let params = signature.params.iter().map(|ty| route(ty, Route::Reference)).collect();
        Ok(Routes { params, result: signature.result.as_ref().map(|ty| route(ty, Route::Memory)), feature: None })
    }

    fn first_piece(&self, ty: &CType, pieces: &[Type]) -> Passing {
        let array = Passing::Array { length: pieces.len() as u16, align_log2: passed_align(ty).ilog2() as u8 };
        if pieces == [Type::I128] { Passing::Value } else { array }
    }

    fn list_layout(&self) -> (u64, u64) {
        (32, 8)
    }

    /// `super::intrinsics` describes the list.
    fn next_struct(&self, b: &mut Builder, list: Value, ty: &CType) -> Value {
        let Some(pieces) = registers(ty) else { return b.va_arg(list, &CType::POINTER) };
        let is_float = homogeneous(ty).is_some();
        let align = passed_align(ty);
        let room = ty.size().next_multiple_of(8);
        let [in_registers, on_stack, done] = [(); 3].map(|()| b.block());
        let address = b.block_param(done, Type::PTR);
        let round_up = |b: &mut Builder, number: Value| {
            let past = b.add(number, align - 1);
            b.and(past, align.wrapping_neg())
        };

        // An argument that does not fit uses up the registers of its class.
        let field = b.offset(list, if is_float { 28 } else { 24 });
        let offset = b.load(Type::I32, field);
        let offset = b.sext(Type::I64, offset);
        let offset = round_up(b, offset);
        let next = b.add(offset, if is_float { 16 * pieces.len() as u64 } else { room });
        let fits = b.sle(next, 0u64);
        let left = b.smin(next, 0u64);
        let left = b.trunc(Type::I32, left);
        b.store(field, left);
        b.branch(fits, in_registers, on_stack);

        b.switch_to(in_registers);
        let field = b.offset(list, if is_float { 16 } else { 8 });
        let end = b.load(Type::PTR, field);
        let saved = b.offset(end, offset);
        let slot = b.slot(room, ty.align().max(align));
        for (index, &piece) in (0..).zip(&pieces) {
            let size = u64::from(piece.bytes());
            let from = b.offset(saved, index * if is_float { 16 } else { size });
            let value = b.load(piece, from);
            let to = b.offset(slot, index * size);
            b.store(to, value);
        }
        b.jump(Destination::new(done, &[slot]));

        b.switch_to(on_stack);
        let next = b.load(Type::I64, list);
        let start = round_up(b, next);
        let end = b.add(start, room);
        b.store(list, end);
        let start = b.inttoptr(Type::PTR, start);
        b.jump(Destination::new(done, &[start]));
        b.switch_to(done);
        address
    }
}
