//! The types of a source language, as a debugger is to show them.

use std::sync::Arc;

use crate::ir::hash::Map;
use crate::ir::print::Escaped;
use crate::ir::{MdId, Metadata};
use crate::{Error, Result};

const MAX_DEPTH: u32 = 200;

/// A type of the source language, for debuggers. It belongs to no module, and is cheap to clone. Sizes and offsets
/// are in bytes.
///
/// ```
/// use chainsel::builder::SourceType;
///
/// let int = SourceType::signed("int", 4);
/// let next = SourceType::declared("node").pointer();
/// let node = SourceType::structure("node", 16, &[("value", 0, &int), ("next", 8, &next)]);
/// ```
#[derive(Clone, Debug)]
pub struct SourceType(Arc<Described>);

#[derive(Debug)]
struct Described {
    name: Box<str>,
    size: u64,
    depth: u32,
    form: Form,
}

#[derive(Debug)]
enum Form {
    /// With the name of its encoding.
    Base(&'static str),
    Pointer(Option<SourceType>),
    Array(SourceType, u64),
    Structure(Vec<(Box<str>, u64, SourceType)>),
    Enumeration(SourceType, Vec<(Box<str>, i64)>),
    Alias(SourceType),
    Declared,
}

impl SourceType {
    fn new(name: &str, size: u64, form: Form) -> SourceType {
        let below = match &form {
            Form::Pointer(Some(ty)) | Form::Array(ty, _) | Form::Enumeration(ty, _) | Form::Alias(ty) => ty.0.depth,
            Form::Structure(members) => members.iter().map(|(.., ty)| ty.0.depth).max().unwrap_or(0),
            _ => 0,
        };
        // One that nests too deeply is refused when it is used. Letting go of its parts keeps dropping it shallow.
        let form = if below < MAX_DEPTH { form } else { Form::Declared };
        SourceType(Arc::new(Described { name: name.into(), size, depth: below.saturating_add(1), form }))
    }

    /// A signed integer.
    pub fn signed(name: &str, size: u64) -> SourceType {
        SourceType::new(name, size, Form::Base("signed"))
    }

    /// An unsigned integer.
    pub fn unsigned(name: &str, size: u64) -> SourceType {
        SourceType::new(name, size, Form::Base("unsigned"))
    }

    /// A floating-point number.
    pub fn float(name: &str, size: u64) -> SourceType {
        SourceType::new(name, size, Form::Base("float"))
    }

    /// A truth value of one byte, or an `i1`.
    pub fn boolean(name: &str) -> SourceType {
        SourceType::new(name, 1, Form::Base("boolean"))
    }

    /// A byte of text. A debugger shows a pointer to it as a string.
    pub fn character(name: &str) -> SourceType {
        SourceType::new(name, 1, Form::Base("signed_char"))
    }

    /// A pointer to nothing in particular, as C's `void *`.
    pub fn address() -> SourceType {
        SourceType::new("", 8, Form::Pointer(None))
    }

    /// Members, each with its name and offset. They may overlap.
    pub fn structure(name: &str, size: u64, members: &[(&str, u64, &SourceType)]) -> SourceType {
        let members = members.iter().map(|&(name, offset, ty)| (name.into(), offset, ty.clone()));
        SourceType::new(name, size, Form::Structure(members.collect()))
    }

    /// The structure of this name, which a debugger looks up. That is how one comes to point to its own kind.
    pub fn declared(name: &str) -> SourceType {
        SourceType::new(name, 0, Form::Declared)
    }

    /// Names for some values of this integer type.
    #[must_use]
    pub fn enumeration(&self, name: &str, cases: &[(&str, i64)]) -> SourceType {
        let cases = cases.iter().map(|&(name, value)| (name.into(), value)).collect();
        SourceType::new(name, self.0.size, Form::Enumeration(self.clone(), cases))
    }

    /// A pointer to this type.
    #[must_use]
    pub fn pointer(&self) -> SourceType {
        SourceType::new("", 8, Form::Pointer(Some(self.clone())))
    }

    /// So many of this type in a row.
    #[must_use]
    pub fn array(&self, count: u64) -> SourceType {
        SourceType::new("", self.0.size.saturating_mul(count), Form::Array(self.clone(), count))
    }

    /// Another name for this type.
    #[must_use]
    pub fn alias(&self, name: &str) -> SourceType {
        SourceType::new(name, self.0.size, Form::Alias(self.clone()))
    }
}

/// The nodes that types have been given, by their addresses. Holding a type keeps its address its own.
#[derive(Default)]
pub(super) struct TypeNodes(Map<usize, (SourceType, MdId)>);

impl TypeNodes {
    pub fn of(&mut self, ty: &SourceType, metadata: &mut Metadata) -> Result<MdId> {
        if ty.0.depth > MAX_DEPTH {
            return Err(Error::limit(format!("source types may nest at most {MAX_DEPTH} deep")));
        }
        Ok(MdId(self.number(ty, metadata)))
    }

    fn number(&mut self, ty: &SourceType, metadata: &mut Metadata) -> u32 {
        let key = Arc::as_ptr(&ty.0).addr();
        if let Some((_, known)) = self.0.get(&key) {
            return known.0;
        }
        let named = |name: &str| format!("name: \"{}\"", Escaped(name.as_bytes()));
        let name = named(&ty.0.name);
        let size = ty.0.size.saturating_mul(8);
        let list = |items: Vec<String>, metadata: &mut Metadata| {
            let items: Vec<_> = items.iter().map(|item| format!("!{}", metadata.intern(item).0)).collect();
            format!("elements: !{}", metadata.intern(&format!("!{{{}}}", items.join(", "))).0)
        };
        let text = match &ty.0.form {
            Form::Base(encoding) => format!("!DIBasicType({name}, size: {size}, encoding: DW_ATE_{encoding})"),
            Form::Pointer(to) => {
                let to = to.as_ref().map_or("null".to_owned(), |to| format!("!{}", self.number(to, metadata)));
                format!("!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {to}, size: {size})")
            }
            Form::Alias(of) => {
                format!("!DIDerivedType(tag: DW_TAG_typedef, {name}, baseType: !{})", self.number(of, metadata))
            }
            Form::Declared => format!("!DICompositeType(tag: DW_TAG_structure_type, {name}, flags: DIFlagFwdDecl)"),
            Form::Array(element, count) => {
                let element = self.number(element, metadata);
                let bounds = list(vec![format!("!DISubrange(count: {count})")], metadata);
                format!("!DICompositeType(tag: DW_TAG_array_type, baseType: !{element}, size: {size}, {bounds})")
            }
            Form::Enumeration(of, cases) => {
                let of = self.number(of, metadata);
                let case = |(name, value): &(Box<str>, i64)| format!("!DIEnumerator({}, value: {value})", named(name));
                let cases = list(cases.iter().map(case).collect(), metadata);
                format!(
                    "!DICompositeType(tag: DW_TAG_enumeration_type, {name}, baseType: !{of}, size: {size}, {cases})"
                )
            }
            Form::Structure(members) => {
                let member = |(name, offset, ty): &(Box<str>, u64, SourceType)| {
                    let [size, offset] = [ty.0.size, *offset].map(|bytes| bytes.saturating_mul(8));
                    let (name, ty) = (named(name), self.number(ty, metadata));
                    format!(
                        "!DIDerivedType(tag: DW_TAG_member, {name}, baseType: !{ty}, size: {size}, offset: {offset})"
                    )
                };
                let members = members.iter().map(member).collect();
                format!(
                    "!DICompositeType(tag: DW_TAG_structure_type, {name}, size: {size}, {})",
                    list(members, metadata)
                )
            }
        };
        let id = metadata.intern(&text);
        self.0.insert(key, (ty.clone(), id));
        id.0
    }
}
