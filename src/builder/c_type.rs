//! C's types, as far as passing them depends on them.

use std::sync::Arc;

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
    /// A struct's or union's members, each with its offset.
    Members(Arc<[(u64, CType)]>),
    Array(Arc<CType>, u64),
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
    /// Any pointer.
    pub const POINTER: CType = CType::scalar(Type::PTR, Extension::None);

    const fn scalar(ty: Type, extension: Extension) -> CType {
        let size = ty.bytes().next_power_of_two() as u64;
        CType { form: Form::Scalar(Param { extension, ..Param::new(ty) }), size, align: size, depth: 0, members: 1 }
    }

    /// A struct of one or more fields.
    pub fn structure(fields: &[CType]) -> Result<CType> {
        let mut end = 0u64;
        let place = |field: &CType| {
            let offset = end.next_multiple_of(field.align);
            end = offset + field.size;
            (offset, field.clone())
        };
        let members = fields.iter().map(place).collect();
        CType::compound(Form::Members(members), end, fields)
    }

    /// A union of one or more members.
    pub fn union(members: &[CType]) -> Result<CType> {
        let size = members.iter().map(CType::size).max().unwrap_or(0);
        CType::compound(Form::Members(members.iter().map(|member| (0, member.clone())).collect()), size, members)
    }

    /// An array of one or more elements. As a parameter or result, it counts as a struct that holds the array.
    pub fn array(element: &CType, length: u32) -> Result<CType> {
        let form = Form::Array(Arc::new(element.clone()), length.into());
        CType::compound(form, element.size * u64::from(length), std::slice::from_ref(element))
    }

    fn compound(form: Form, end: u64, parts: &[CType]) -> Result<CType> {
        let align = parts.iter().map(CType::align).max().unwrap_or(1);
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        let members = parts.iter().fold(1u32, |count, part| count.saturating_add(part.members));
        match end.next_multiple_of(align) {
            0 => Err(Error::invalid("a C type cannot be empty")),
            size if size <= MAX_SIZE && depth <= MAX_DEPTH && members <= MAX_MEMBERS => {
                Ok(CType { form, size, align, depth, members })
            }
            _ => Err(Error::limit(format!(
                "a C type is smaller than 2 GiB, nests at most {MAX_DEPTH} deep, and has at most {MAX_MEMBERS} members"
            ))),
        }
    }

    /// `sizeof`
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `alignof`
    pub fn align(&self) -> u64 {
        self.align
    }

    /// The offset of a struct's field, a union's member or an array's element.
    pub fn offset(&self, index: usize) -> Option<u64> {
        match &self.form {
            Form::Scalar(_) => None,
            Form::Members(members) => members.get(index).map(|(offset, _)| *offset),
            Form::Array(element, length) => ((index as u64) < *length).then(|| element.size * index as u64),
        }
    }

    pub(crate) fn as_scalar(&self) -> Option<Param> {
        if let Form::Scalar(param) = self.form { Some(param) } else { None }
    }
}
