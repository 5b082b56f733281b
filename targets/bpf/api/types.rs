//! The types that loaders and the kernel are told about.

use std::sync::Arc;

use crate::ir::Type;
use crate::{Error, Result};

/// Types are walked by recursion.
pub(super) const MAX_DEPTH: u32 = 32;
/// The most types in one, counting each use.
const MAX_PARTS: u32 = 65_535;

/// The type of a map's keys or values, a global, a context or a function's parameter. It has C's layout.
///
/// ```
/// use chainsel::bpf::BtfType;
///
/// let name = BtfType::array(&BtfType::U8, 16)?;
/// let event = BtfType::structure("event", &[("pid", BtfType::U32), ("time", BtfType::U64), ("name", name)])?;
/// assert_eq!((event.size(), event.offset_of("time")?, event.offset_of("name.3")?), (32, 8, 19));
/// # Ok::<(), chainsel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BtfType {
    pub(super) form: Form,
    size: u32,
    align: u32,
    depth: u32,
    parts: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Void,
    Integer {
        signed: bool,
    },
    Enumeration {
        name: Arc<str>,
        signed: bool,
    },
    Pointer(Option<Arc<BtfType>>),
    Array(Arc<BtfType>, u32),
    Composite {
        name: Arc<str>,
        is_union: bool,
        members: Arc<[Member]>,
    },
    /// The result, and then the parameters.
    Function(Arc<[BtfType]>),
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub name: String,
    pub ty: BtfType,
    pub bit_offset: u32,
    /// 0 unless it is a bitfield.
    pub bits: u32,
}

/// The kernel refuses all of an object's BTF for one name that is not C's.
pub(super) fn check_name(name: &str) -> Result<()> {
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_identifier { Ok(()) } else { Err(Error::invalid(format!("{name:?} is no C identifier"))) }
}

/// Bit offsets have 32 bits.
fn check_size(bytes: u64) -> Result<u32> {
    if bytes < 1 << 29 { Ok(bytes as u32) } else { Err(Error::limit("a BTF type must be smaller than 512 MiB")) }
}

impl BtfType {
    /// `void`, for a function without a result.
    pub const VOID: BtfType = BtfType::leaf(Form::Void, 0);
    /// `__u8`
    pub const U8: BtfType = BtfType::integer(1, false);
    /// `__u16`
    pub const U16: BtfType = BtfType::integer(2, false);
    /// `__u32`
    pub const U32: BtfType = BtfType::integer(4, false);
    /// `__u64`
    pub const U64: BtfType = BtfType::integer(8, false);
    /// `__s8`
    pub const I8: BtfType = BtfType::integer(1, true);
    /// `__s16`
    pub const I16: BtfType = BtfType::integer(2, true);
    /// `__s32`
    pub const I32: BtfType = BtfType::integer(4, true);
    /// `__s64`
    pub const I64: BtfType = BtfType::integer(8, true);
    /// `void *`
    pub const POINTER: BtfType = BtfType::leaf(Form::Pointer(None), 8);

    pub(super) const fn leaf(form: Form, size: u32) -> BtfType {
        BtfType { form, size, align: if size == 0 { 1 } else { size }, depth: 0, parts: 1 }
    }

    pub(super) const fn integer(size: u32, signed: bool) -> BtfType {
        BtfType::leaf(Form::Integer { signed }, size)
    }

    /// A type that is made of others, within the limits.
    pub(super) fn node(form: Form, size: u64, align: u32) -> Result<BtfType> {
        let inner: Vec<&BtfType> = match &form {
            Form::Pointer(Some(inner)) | Form::Array(inner, _) => vec![inner],
            Form::Composite { members, .. } => members.iter().map(|member| &member.ty).collect(),
            Form::Function(types) => types.iter().collect(),
            _ => Vec::new(),
        };
        let depth = 1 + inner.iter().map(|ty| ty.depth).max().unwrap_or(0);
        let parts = inner.iter().fold(1u32, |parts, ty| parts.saturating_add(ty.parts));
        if depth > MAX_DEPTH || parts > MAX_PARTS {
            return Err(Error::limit(format!("a BTF type has at most {MAX_DEPTH} levels and {MAX_PARTS} parts")));
        }
        Ok(BtfType { form, size: check_size(size)?, align, depth, parts })
    }

    /// A pointer to the type.
    pub fn pointer(to: &BtfType) -> Result<BtfType> {
        BtfType::node(Form::Pointer(Some(Arc::new(to.clone()))), 8, 8)
    }

    /// An array.
    pub fn array(element: &BtfType, length: u32) -> Result<BtfType> {
        element.check_storable()?;
        BtfType::node(
            Form::Array(Arc::new(element.clone()), length),
            u64::from(element.size) * u64::from(length),
            element.align,
        )
    }

    /// A struct with these fields, each at its natural alignment.
    pub fn structure(name: &str, fields: &[(&str, BtfType)]) -> Result<BtfType> {
        check_name(name)?;
        let mut members = Vec::new();
        let mut end = 0u64;
        let mut align = 1;
        for (name, ty) in fields {
            check_name(name)?;
            ty.check_storable()?;
            let offset = check_size(end.next_multiple_of(ty.align.into()))?;
            members.push(Member { name: (*name).to_owned(), ty: ty.clone(), bit_offset: 8 * offset, bits: 0 });
            end = u64::from(offset + ty.size);
            align = align.max(ty.align);
        }
        let form = Form::Composite { name: name.into(), is_union: false, members: members.into() };
        BtfType::node(form, end.next_multiple_of(align.into()), align)
    }

    /// An array that only stands for its length, so that its size does not count against the limit.
    pub(super) fn number(length: u32) -> Result<BtfType> {
        BtfType::node(Form::Array(Arc::new(BtfType::U8), length), 0, 1)
    }

    pub(super) fn function(params: &[BtfType], result: &BtfType) -> Result<BtfType> {
        BtfType::node(Form::Function([result].into_iter().chain(params).cloned().collect()), 0, 1)
    }

    pub(super) fn check_storable(&self) -> Result<()> {
        match self.form {
            Form::Void | Form::Function(_) => Err(Error::invalid("nothing can hold a value of type `void`")),
            _ => Ok(()),
        }
    }

    /// `sizeof`
    pub fn size(&self) -> u32 {
        self.size
    }

    /// `alignof`
    pub fn align(&self) -> u32 {
        self.align
    }

    /// The offset of a field, by its path of names and array indices: `"header.address.2"`.
    pub fn offset_of(&self, path: &str) -> Result<u32> {
        self.field(path).map(|(offset, _)| offset)
    }

    pub(super) fn field(&self, path: &str) -> Result<(u32, &BtfType)> {
        path.split('.').try_fold((0, self), |(offset, ty), step| {
            let inner = match &ty.form {
                Form::Composite { members, .. } => {
                    members.iter().find(|member| member.name == step).map(|member| (member.bit_offset / 8, &member.ty))
                }
                Form::Array(element, length) => step
                    .parse::<u32>()
                    .ok()
                    .filter(|index| index < length)
                    .map(|index| (index * element.size, &**element)),
                _ => None,
            };
            let (within, inner) = inner.ok_or_else(|| Error::invalid(format!("the type has no field `{path}`")))?;
            Ok((offset + within, inner))
        })
    }

    /// The type of the values that hold it in a function.
    pub(super) fn value_type(&self) -> Result<Type> {
        match self.form {
            Form::Pointer(_) => Ok(Type::PTR),
            Form::Integer { .. } | Form::Enumeration { .. } if self.size <= 8 => Type::integer(8 * self.size),
            _ => Err(Error::invalid("only a pointer or an integer of at most 64 bits fits in a register")),
        }
    }

    pub(super) fn is_signed(&self) -> bool {
        matches!(self.form, Form::Integer { signed: true } | Form::Enumeration { signed: true, .. })
    }
}
