//! LLVM's types, which exist only while reading: their layout, and the scalars that they flatten to.

mod syntax;

use std::sync::Arc;

use smallvec::SmallVec;

use super::layout::DataLayout;
use super::lexer::Name;
use super::{MAX_NESTING, too_deep};
use crate::ir::hash::Map;
use crate::ir::{Arena, Slot, Type, entities};
use crate::{Error, Result};

/// The most scalars in an aggregate that is used as a value.
const MAX_SCALARS: u64 = 4096;

entities! {
    pub(super) ShapeId;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Ty {
    /// What the IR has too: `void`, a scalar or a vector.
    Plain(Type),
    Compound(ShapeId),
    Label,
    Metadata,
}

impl Ty {
    pub const VOID: Ty = Ty::Plain(Type::VOID);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Array { length: u64, element: Ty },
    Struct { fields: SmallVec<[Ty; 4]>, packed: bool },
    Function { result: Ty, params: SmallVec<[Ty; 4]>, variadic: bool },
    Opaque,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// With the padding up to the next element of an array.
    pub size: u64,
    pub align: u64,
    scalars: u64,
    depth: u32,
    /// The bytes of the largest array that is a field at any depth.
    pub largest_array: Option<u64>,
    pub has_reference: bool,
    /// The length of the longest array of bytes that is a field at any depth.
    pub longest_buffer: u64,
}

#[derive(Clone)]
struct Compound {
    shape: Shape,
    name: Option<Arc<str>>,
    layout: Option<Layout>,
    /// For each field of a struct, its offset and the number of scalars before it.
    starts: Vec<(u64, u64)>,
}

/// A field or an element.
pub(super) struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub scalars_before: u64,
}

/// Each scalar of a type, with its offset.
pub(super) type Scalars = SmallVec<[(Type, u64); 4]>;

#[derive(Clone, Default)]
pub(super) struct Types {
    pub data_layout: DataLayout,
    compounds: Arena<ShapeId, Compound>,
    literal: Map<Shape, ShapeId>,
    named: Map<Arc<[u8]>, Ty>,
    numbered: Map<u32, Ty>,
}

impl Types {
    fn add(&mut self, shape: Shape, name: Option<Arc<str>>) -> ShapeId {
        self.compounds.push(Compound { shape, name, layout: None, starts: Vec::new() })
    }

    fn intern(&mut self, shape: Shape) -> Ty {
        Ty::Compound(self.literal.get(&shape).copied().unwrap_or_else(|| {
            let id = self.add(shape.clone(), None);
            self.literal.insert(shape, id);
            id
        }))
    }

    /// `{ first, second }`
    pub fn pair(&mut self, first: Type, second: Type) -> Ty {
        self.intern(Shape::Struct { fields: [first, second].map(Ty::Plain).into_iter().collect(), packed: false })
    }

    pub fn find(&self, name: Name) -> Option<Ty> {
        match name {
            Name::Number(number) => self.numbered.get(&number).copied(),
            Name::Text(text) => self.named.get(text).copied(),
        }
    }

    fn give_name(&mut self, name: Name, ty: Ty) {
        match name {
            Name::Number(number) => self.numbered.insert(number, ty),
            Name::Text(text) => self.named.insert(text.into(), ty),
        };
    }

    fn by_name(&mut self, name: Name) -> Ty {
        self.find(name).unwrap_or_else(|| {
            let ty = Ty::Compound(self.add(Shape::Opaque, Some(name.to_string().into())));
            self.give_name(name, ty);
            ty
        })
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        match ty {
            Ty::Compound(id) => Some(&self.compounds[id].shape),
            _ => None,
        }
    }

    /// The type's spelling for a message, without what is deep inside it.
    pub fn describe(&self, ty: Ty) -> String {
        let outer = |ty| match ty {
            Ty::Plain(ty) => ty.to_string(),
            Ty::Compound(id) => self.compounds[id].name.as_ref().map_or("...".to_owned(), |name| format!("%{name}")),
            Ty::Label => "label".to_owned(),
            Ty::Metadata => "metadata".to_owned(),
        };
        let list = |types: &[Ty]| types.iter().map(|&ty| outer(ty)).collect::<Vec<_>>().join(", ");
        match (ty, self.shape(ty)) {
            (Ty::Compound(id), _) if self.compounds[id].name.is_some() => outer(ty),
            (_, Some(Shape::Array { length, element })) => format!("[{length} x {}]", outer(*element)),
            (_, Some(Shape::Struct { fields, .. })) => format!("{{ {} }}", list(fields)),
            (_, Some(Shape::Function { result, params, .. })) => format!("{} ({})", outer(*result), list(params)),
            _ => outer(ty),
        }
    }

    #[inline]
    pub fn layout(&mut self, ty: Ty) -> Result<Layout> {
        self.layout_within(ty, 0)
    }

    fn layout_within(&mut self, ty: Ty, outer_levels: u32) -> Result<Layout> {
        match ty {
            Ty::Plain(plain) if plain.bits() > 0 => {
                let align = self.data_layout.align(plain);
                let size = (u64::from(plain.bytes()) + align - 1) & !(align - 1);
                Ok(Layout {
                    size,
                    align,
                    scalars: 1,
                    has_reference: plain.lane() == Type::REFERENCE,
                    ..Layout::default()
                })
            }
            Ty::Compound(id) => self.compounds[id].layout.map_or_else(|| self.lay_out(id, outer_levels), Ok),
            _ => Err(self.unsized_type(ty)),
        }
    }

    fn unsized_type(&self, ty: Ty) -> Error {
        Error::invalid(format!("the type `{}` has no size", self.describe(ty)))
    }

    fn lay_out(&mut self, id: ShapeId, outer_levels: u32) -> Result<Layout> {
        if outer_levels > MAX_NESTING {
            return Err(too_deep());
        }
        let too_large = || Error::limit("a type must be smaller than 2^64 bytes");
        let mut whole = Layout { align: 1, ..Layout::default() };
        match self.compounds[id].shape.clone() {
            Shape::Array { length, element } => {
                whole = self.layout_within(element, outer_levels + 1)?;
                whole.size = whole.size.checked_mul(length).ok_or_else(too_large)?;
                whole.scalars = whole.scalars.saturating_mul(length);
                whole.largest_array = Some(whole.size);
                whole.has_reference &= length > 0;
                whole.longest_buffer = if element == Ty::Plain(Type::I8) { length } else { 0 };
            }
            Shape::Struct { fields, packed } => {
                for ty in fields {
                    let field = self.layout_within(ty, outer_levels + 1)?;
                    let align = if packed { 1 } else { field.align };
                    let offset = whole.size.checked_next_multiple_of(align).ok_or_else(too_large)?;
                    self.compounds[id].starts.push((offset, whole.scalars));
                    whole = Layout {
                        size: offset.checked_add(field.size).ok_or_else(too_large)?,
                        align: whole.align.max(align),
                        scalars: whole.scalars.saturating_add(field.scalars),
                        depth: whole.depth.max(field.depth),
                        largest_array: whole.largest_array.max(field.largest_array),
                        has_reference: whole.has_reference || field.has_reference,
                        longest_buffer: whole.longest_buffer.max(field.longest_buffer),
                    };
                }
                whole.size = whole.size.checked_next_multiple_of(whole.align).ok_or_else(too_large)?;
            }
            Shape::Function { .. } | Shape::Opaque => return Err(self.unsized_type(Ty::Compound(id))),
        }
        whole.depth += 1;
        if whole.depth > MAX_NESTING {
            return Err(too_deep());
        }
        self.compounds[id].layout = Some(whole);
        Ok(whole)
    }

    /// The number of fields or elements, if the type is a struct or an array.
    pub fn length(&self, ty: Ty) -> Option<u64> {
        match self.shape(ty)? {
            Shape::Array { length, .. } => Some(*length),
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    pub fn member(&mut self, ty: Ty, index: u64) -> Result<Member> {
        self.layout(ty)?;
        match (ty, self.shape(ty)) {
            (_, Some(&Shape::Array { length, element })) if index < length => {
                let layout = self.layout(element)?;
                let scalars_before = layout.scalars.saturating_mul(index);
                Ok(Member { ty: element, offset: layout.size * index, scalars_before })
            }
            (Ty::Compound(id), Some(Shape::Struct { fields, .. })) if index < fields.len() as u64 => {
                let (offset, scalars_before) = self.compounds[id].starts[index as usize];
                Ok(Member { ty: fields[index as usize], offset, scalars_before })
            }
            _ => Err(Error::invalid(format!("`{}` has no member {index}", self.describe(ty)))),
        }
    }

    /// The number of IR values that stand for one value of the type.
    #[inline]
    pub fn count(&mut self, ty: Ty) -> Result<usize> {
        if let Ty::Plain(ty) = ty {
            return Ok(usize::from(ty != Type::VOID));
        }
        match self.layout(ty)?.scalars {
            count @ ..=MAX_SCALARS => Ok(count as usize),
            _ => Err(Error::limit(format!("an aggregate value may hold at most {MAX_SCALARS} scalars"))),
        }
    }

    #[inline]
    pub fn flatten(&mut self, ty: Ty) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        self.flatten_into(ty, 0, &mut scalars)?;
        Ok(scalars)
    }

    /// Appends the offsets of the references in a value of the type at `offset`.
    pub fn references(&mut self, ty: Ty, offset: u64, into: &mut Vec<u32>) -> Result<()> {
        let too_many =
            || Error::limit(format!("a slot may hold at most {} references, in its first 4 GiB", Slot::MAX_REFERENCES));
        match ty {
            _ if !self.layout(ty)?.has_reference => {}
            Ty::Plain(ty) => {
                for lane in 0..u64::from(ty.lanes()) {
                    let offset = if into.len() < Slot::MAX_REFERENCES {
                        u32::try_from(offset.saturating_add(8 * lane)).ok()
                    } else {
                        None
                    };
                    into.push(offset.ok_or_else(too_many)?);
                }
            }
            _ => {
                for index in 0..self.length(ty).unwrap_or(0) {
                    let member = self.member(ty, index)?;
                    self.references(member.ty, offset.saturating_add(member.offset), into)?;
                }
            }
        }
        Ok(())
    }

    fn flatten_into(&mut self, ty: Ty, offset: u64, scalars: &mut Scalars) -> Result<()> {
        match ty {
            _ if self.count(ty)? == 0 => {}
            Ty::Plain(ty) => scalars.push((ty, offset)),
            _ => {
                for index in 0..self.length(ty).unwrap_or(0) {
                    let member = self.member(ty, index)?;
                    self.flatten_into(member.ty, offset + member.offset, scalars)?;
                }
            }
        }
        Ok(())
    }
}
