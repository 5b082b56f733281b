//! LLVM's types, which exist only while reading: their syntax, their layout, and the scalars that they flatten to.

use smallvec::SmallVec;

use super::layout::DataLayout;
use super::lexer::{Lexer, Name, shown, starts_token};
use super::{MAX_NESTING, Reader, too_deep};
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

struct Compound<'a> {
    shape: Shape,
    name: Option<Name<'a>>,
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

#[derive(Default)]
pub(super) struct Types<'a> {
    pub data_layout: DataLayout,
    compounds: Arena<ShapeId, Compound<'a>>,
    literal: Map<Shape, ShapeId>,
    named: Map<Name<'a>, Ty>,
}

impl<'a> Types<'a> {
    fn add(&mut self, shape: Shape, name: Option<Name<'a>>) -> ShapeId {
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

    fn by_name(&mut self, name: Name<'a>) -> Ty {
        self.named.get(&name).copied().unwrap_or_else(|| {
            let ty = Ty::Compound(self.add(Shape::Opaque, Some(name)));
            self.named.insert(name, ty);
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
            Ty::Compound(id) => self.compounds[id].name.map_or("...".to_owned(), |name| format!("%{name}")),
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

impl Lexer<'_> {
    /// Takes one of the few types that most values have, if it is plain to see that no suffix follows.
    #[inline(never)]
    fn common_type(&mut self) -> Option<Type> {
        let (ty, length, after, next) = match *self.window()? {
            [b'p', b't', b'r', after, next] => (Type::PTR, 3, after, next),
            [b'i', b'3', b'2', after, next] => (Type::I32, 3, after, next),
            [b'i', b'6', b'4', after, next] => (Type::I64, 3, after, next),
            [b'i', b'1', b'6', after, next] => (Type::I16, 3, after, next),
            [b'i', b'8', after, next, _] => (Type::I8, 2, after, next),
            [b'i', b'1', after, next, _] => (Type::I1, 2, after, next),
            _ => return None,
        };
        self.at += match after {
            b',' => length,
            b' ' if next == b'%' || starts_token(next) && !matches!(next, b'*' | b'(' | b'a') => length + 1,
            _ => return None,
        };
        Some(ty)
    }

    /// Whether it is plain to see that a type comes next, which saves asking the vocabulary if it is a keyword.
    #[inline]
    pub fn at_common_type(&self) -> bool {
        matches!(self.window::<5>(), Some([b'i', b'0'..=b'9', ..] | [b'p', b't', b'r', b' ', _] | b"void "))
    }
}

impl<'a> Reader<'a> {
    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let at = self.lex.at;
        let name = self.lex.name(b'%')?;
        self.lex.expect(b'=')?;
        self.lex.expect_word("type")?;
        if self.lex.eat_word("opaque") {
            return Ok(());
        }
        let body = self.ty()?;
        let known = self.types.named.contains_key(&name);
        match (self.types.by_name(name), self.types.shape(body).cloned()) {
            (Ty::Compound(id), Some(shape @ Shape::Struct { .. }))
                if self.types.compounds[id].shape == Shape::Opaque =>
            {
                self.types.compounds[id].shape = shape;
            }
            _ if !known => drop(self.types.named.insert(name, body)),
            _ => return Err(self.lex.invalid_at(at, format!("the type `%{name}` is defined twice, or too late"))),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Ty> {
        self.lex.common_type().map_or_else(|| self.any_type(), |ty| Ok(Ty::Plain(ty)))
    }

    #[inline(never)]
    fn any_type(&mut self) -> Result<Ty> {
        let ty = self.type_without_suffixes()?;
        match (self.lex.peek(), self.lex.ahead(1)) {
            (b'*' | b'(', _) | (b'a', b'd') => self.type_suffixes(ty),
            _ => Ok(ty),
        }
    }

    /// A type that the IR has too, other than `void`.
    #[inline(always)]
    pub(super) fn plain_type(&mut self) -> Result<Type> {
        self.lex.common_type().map_or_else(|| self.any_plain_type(), Ok)
    }

    #[inline(never)]
    fn any_plain_type(&mut self) -> Result<Type> {
        let at = self.lex.at;
        match self.any_type()? {
            Ty::Plain(ty) if ty != Type::VOID => Ok(ty),
            ty => {
                Err(self.lex.invalid_at(at, format!("expected a scalar or vector, not `{}`", self.types.describe(ty))))
            }
        }
    }

    /// Address spaces, typed pointers and the parameters of function types.
    #[inline(never)]
    fn type_suffixes(&mut self, mut ty: Ty) -> Result<Ty> {
        loop {
            if self.lex.eat(b'*') {
                ty = Ty::Plain(Type::PTR);
            } else if self.lex.eat_word("addrspace") {
                let pointer = Ty::Plain(Type::pointer(self.address_space()?));
                if !self.lex.eat(b'*') && ty != Ty::Plain(Type::PTR) {
                    return Err(self.lex.expected("`*`"));
                }
                ty = pointer;
            } else if self.lex.eat(b'(') {
                let (params, variadic) = self.type_list(b')')?;
                ty = self.types.intern(Shape::Function { result: ty, params, variadic });
            } else {
                return Ok(ty);
            }
        }
    }

    /// The `(N)` after `addrspace`.
    pub(super) fn address_space(&mut self) -> Result<u32> {
        let at = self.lex.at;
        self.lex.expect(b'(')?;
        let space = if self.lex.peek() == b'"' {
            let name = self.lex.string()?;
            if !matches!(&*name, "A" | "G" | "P") {
                return Err(self.lex.invalid_at(at, "an address space is a number, or is named `A`, `G` or `P`"));
            }
            let stated = self.types.data_layout.named_spaces.iter().rfind(|(known, _)| *known == name);
            stated.map_or(0, |&(_, space)| space.into())
        } else {
            self.lex.number()?
        };
        self.lex.expect(b')')?;
        if space > u64::from(Type::MAX_BITS) || self.types.data_layout.narrow_spaces.contains(&(space as u32)) {
            return Err(self.lex.unsupported_at(at, &format!("address space {space}")));
        }
        Ok(space as u32)
    }

    /// The types up to `close`, and whether `...` ends them.
    fn type_list(&mut self, close: u8) -> Result<(SmallVec<[Ty; 4]>, bool)> {
        self.enter()?;
        let mut types = SmallVec::new();
        let mut first = true;
        let mut variadic = false;
        while self.lex.more(&mut first, close)? {
            if close == b')' && self.lex.eat_word("...") {
                self.lex.expect(close)?;
                variadic = true;
                break;
            }
            types.push(self.ty()?);
        }
        self.leave();
        Ok((types, variadic))
    }

    fn type_without_suffixes(&mut self) -> Result<Ty> {
        let start = self.lex;
        if self.lex.peek() == b'%' {
            return self.lex.name(b'%').map(|name| self.types.by_name(name));
        }
        let angled = self.lex.eat(b'<');
        if self.lex.eat(b'{') {
            let (fields, _) = self.type_list(b'}')?;
            if angled {
                self.lex.expect(b'>')?;
            }
            return Ok(self.types.intern(Shape::Struct { fields, packed: angled }));
        }
        if angled || self.lex.eat(b'[') {
            return self.sequence_type(start.at, angled);
        }
        Ok(Ty::Plain(match self.lex.word() {
            b"ptr" => Type::PTR,
            b"void" => Type::VOID,
            b"float" => Type::F32,
            b"double" => Type::F64,
            b"half" => Type::F16,
            b"bfloat" => Type::BF16,
            b"x86_fp80" => Type::F80,
            b"fp128" => Type::F128,
            b"token" => Type::TOKEN,
            b"label" => return Ok(Ty::Label),
            b"metadata" => return Ok(Ty::Metadata),
            word @ (b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target") => {
                return Err(start.unsupported_at(start.at, &format!("the type `{}`", shown(word))));
            }
            [b'i', b'0', ..] if let Some((bits @ 1..=128, _)) = start.digits(1) => Type::int(bits as u32),
            [b'i', b'1'..=b'9', ..] => match start.digits(1) {
                Some((bits, _)) if bits <= u64::from(Type::MAX_BITS) => Type::int(bits as u32),
                _ => {
                    let limit = Error::limit(format!("an integer may have at most {} bits", Type::MAX_BITS));
                    return Err(start.place(start.at, limit));
                }
            },
            _ => return Err(start.expected("a type")),
        }))
    }

    /// An array or vector type, after its opening bracket.
    fn sequence_type(&mut self, at: usize, is_vector: bool) -> Result<Ty> {
        if self.lex.eat_word("vscale") {
            return Err(self.lex.unsupported_at(at, "a scalable vector"));
        }
        let length = self.lex.length()?;
        self.enter()?;
        let element = self.ty()?;
        self.leave();
        self.lex.expect(if is_vector { b'>' } else { b']' })?;
        match element {
            _ if !is_vector => Ok(self.types.intern(Shape::Array { length, element })),
            Ty::Plain(lane) => {
                let lanes = u32::try_from(length).unwrap_or(u32::MAX);
                Type::vector(lane, lanes).map(Ty::Plain).map_err(|error| self.lex.place(at, error))
            }
            _ => Err(self.lex.invalid_at(at, "a vector has one or more lanes, of integers, floats or pointers")),
        }
    }
}
