//! C's types, as far as passing them depends on them.

use std::sync::Arc;

use super::CRecord;
use crate::ir::{Extension, Param, Type};
use crate::{Error, Result};

const MAX_DEPTH: u32 = 200;
/// The most members, counting nested ones and an array as one.
const MAX_MEMBERS: u32 = 1 << 20;
const MAX_SIZE: u64 = i32::MAX as u64;

/// A C type.
///
/// ```
/// use chainsel::builder::CType;
///
/// let point = CType::structure(&[CType::I8, CType::DOUBLE])?;
/// assert_eq!((point.size(), point.align(), point.offset(1)), (16, 8, Some(8)));
/// # Ok::<(), chainsel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CType {
    pub(crate) form: Form,
    size: u64,
    align: u64,
    depth: u32,
    members: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Scalar(Param),
    Vector(Type),
    /// A struct or a union.
    Members(Arc<[Member]>),
    Array(Arc<CType>, u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub bit_offset: u64,
    /// The width of a bit-field.
    pub bits: Option<u32>,
    /// What it would ask of the whole, if it had a name.
    #[cfg_attr(not(feature = "aarch64"), expect(dead_code))]
    pub align: u64,
    pub ty: CType,
}

impl CType {
    /// `bool`, whose values are `i1`.
    pub const BOOL: CType = CType::scalar(Type::I1, Extension::Zero);
    /// `int8_t`
    pub const I8: CType = CType::scalar(Type::I8, Extension::Sign);
    /// `uint8_t`
    pub const U8: CType = CType::scalar(Type::I8, Extension::Zero);
    /// `int16_t`
    pub const I16: CType = CType::scalar(Type::I16, Extension::Sign);
    /// `uint16_t`
    pub const U16: CType = CType::scalar(Type::I16, Extension::Zero);
    /// `int` or `unsigned`
    pub const I32: CType = CType::scalar(Type::I32, Extension::None);
    /// `long`, `unsigned long` or `size_t`
    pub const I64: CType = CType::scalar(Type::I64, Extension::None);
    /// `__int128`
    pub const I128: CType = CType::scalar(Type::I128, Extension::None);
    /// `float`
    pub const FLOAT: CType = CType::scalar(Type::F32, Extension::None);
    /// `double`
    pub const DOUBLE: CType = CType::scalar(Type::F64, Extension::None);
    /// x86-64's `long double`
    pub const LONG_DOUBLE: CType = CType::scalar(Type::F80, Extension::None);
    /// `_Float128`, which is AArch64's `long double`
    pub const QUAD: CType = CType::scalar(Type::F128, Extension::None);
    /// Any pointer.
    pub const POINTER: CType = CType::scalar(Type::PTR, Extension::None);

    const fn scalar(ty: Type, extension: Extension) -> CType {
        let size = ty.bytes().next_power_of_two() as u64;
        CType { form: Form::Scalar(Param { extension, ..Param::new(ty) }), size, align: size, depth: 0, members: 1 }
    }

    /// A struct of one or more fields. For bit-fields and attributes, see [`CRecord`].
    pub fn structure(fields: &[CType]) -> Result<CType> {
        fields.iter().fold(CRecord::structure(), CRecord::field).finish()
    }

    /// A union of one or more members.
    pub fn union(members: &[CType]) -> Result<CType> {
        members.iter().fold(CRecord::union(), CRecord::field).finish()
    }

    /// An array of one or more elements. As a parameter or result, it counts as a struct that holds the array.
    pub fn array(element: &CType, length: u32) -> Result<CType> {
        let form = Form::Array(Arc::new(element.clone()), length.into());
        CType::compound(form, element.size * u64::from(length), element.align)
    }

    /// A vector of 8, 16, 32 or 64 bytes, such as `__m128`. Its two or more lanes are integers of up to 64 bits,
    /// `float` or `double`. As a parameter or result, its values are vectors.
    pub fn vector(lane: &CType, lanes: u32) -> Result<CType> {
        let size = lane.size * u64::from(lanes);
        let suits = |ty: &Type| !ty.is_pointer() && (8..=64).contains(&ty.bits());
        match (lane.as_scalar().map(|param| param.ty).filter(suits), size) {
            (Some(lane), 8 | 16 | 32 | 64) if lanes > 1 => CType::compound(Form::Vector(lane.by(lanes)), size, size),
            _ => Err(Error::invalid("a C vector has two or more integers or floats, in 8, 16, 32 or 64 bytes")),
        }
    }

    pub(super) fn compound(form: Form, end: u64, align: u64) -> Result<CType> {
        let parts: Vec<&CType> = match &form {
            Form::Members(members) => members.iter().map(|member| &member.ty).collect(),
            Form::Array(element, _) => vec![element],
            Form::Scalar(_) | Form::Vector(_) => Vec::new(),
        };
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        let members = parts.iter().fold(1u32, |count, part| count.saturating_add(part.members));
        let size = end.next_multiple_of(align);
        CType::check_size(size)?;
        if size == 0 {
            return Err(Error::invalid("a C type cannot be empty"));
        }
        if depth > MAX_DEPTH || members > MAX_MEMBERS {
            let message = format!("a C type nests at most {MAX_DEPTH} deep, and has at most {MAX_MEMBERS} members");
            return Err(Error::limit(message));
        }
        Ok(CType { form, size, align, depth, members })
    }

    pub(super) fn check_size(size: u64) -> Result<()> {
        if size <= MAX_SIZE { Ok(()) } else { Err(Error::limit("a C type is smaller than 2 GiB")) }
    }

    /// `sizeof`
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `alignof`
    pub fn align(&self) -> u64 {
        self.align
    }

    /// The offset of a struct's field, a union's member or an array's element; of a bit-field, that of its first byte.
    pub fn offset(&self, index: usize) -> Option<u64> {
        self.bit_offset(index).map(|bits| bits / 8)
    }

    /// The same in bits. A bit-field goes up from there, counting from the least significant bit of each byte.
    pub fn bit_offset(&self, index: usize) -> Option<u64> {
        match &self.form {
            Form::Scalar(_) | Form::Vector(_) => None,
            Form::Members(members) => members.get(index).map(|member| member.bit_offset),
            Form::Array(element, length) => ((index as u64) < *length).then(|| 8 * element.size * index as u64),
        }
    }

    pub(crate) fn as_scalar(&self) -> Option<Param> {
        if let Form::Scalar(param) = self.form { Some(param) } else { None }
    }
}
