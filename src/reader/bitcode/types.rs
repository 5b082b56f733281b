//! The table of types. Most instructions do not state their result's type, so it must be known what is inside each.

use super::stream::{Block, Fields};
use super::text::{List, Name, Piece, numbered, put, when};
use super::{Decoder, block, damaged, unknown};
use crate::Result;
use crate::ir::hash::Map;

/// A type with a longer spelling gets a name, so that the text stays in proportion however types nest.
const LONGEST_SPELLING: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ty(pub u64);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// One that is a keyword, and no float.
    Word(&'static str),
    Float(&'static str),
    Int(u64),
    Pointer(u64),
    Array(u64, Ty),
    Vector {
        lanes: u64,
        lane: Ty,
        scalable: bool,
    },
    Struct {
        fields: Vec<Ty>,
        packed: bool,
    },
    Function {
        result: Ty,
        params: Vec<Ty>,
        variadic: bool,
    },
}

#[derive(Default)]
pub(super) struct Types {
    entries: Vec<(Shape, String)>,
    unnamed: Map<Shape, Ty>,
}

impl Piece for Ty {
    #[inline]
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        out.push_str(&numbered(&decoder.types.entries, self.0, "type")?.1);
        Ok(())
    }
}

impl Piece for &Shape {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        match *self {
            Shape::Word(word) | Shape::Float(word) => put!(decoder, out, word),
            Shape::Int(bits) => put!(decoder, out, "i", bits),
            Shape::Pointer(0) => put!(decoder, out, "ptr"),
            Shape::Pointer(space) => put!(decoder, out, "ptr addrspace(", space, ")"),
            Shape::Array(length, element) => put!(decoder, out, "[", length, " x ", element, "]"),
            Shape::Vector { lanes, lane, scalable } => {
                put!(decoder, out, "<", when(scalable, "vscale x "), lanes, " x ", lane, ">");
            }
            Shape::Struct { ref fields, packed } => {
                put!(decoder, out, when(packed, "<"), "{ ", List(fields.iter().copied()), " }", when(packed, ">"));
            }
            Shape::Function { result, ref params, variadic } => {
                put!(decoder, out, result, " (", List(params.iter().copied()));
                put!(decoder, out, when(variadic && !params.is_empty(), ", "), when(variadic, "..."), ")");
            }
        }
        Ok(())
    }
}

fn type_list(fields: Fields) -> Vec<Ty> {
    fields.0.iter().copied().map(Ty).collect()
}

impl Decoder<'_> {
    pub(super) fn read_types(&mut self, module: &Block, out: &mut String) -> Result<()> {
        const COUNT: u64 = 1;
        const NAME: u64 = 19;
        const OPAQUE: u64 = 6;
        const NAMED_STRUCT: u64 = 20;
        let mut name = Vec::new();
        for (code, mut fields) in self.stream.read_inner(module, block::TYPES)?.records() {
            let shape = match code {
                COUNT => continue,
                NAME => {
                    name = fields.bytes();
                    continue;
                }
                2 => Shape::Word("void"),
                3 => Shape::Float("float"),
                4 => Shape::Float("double"),
                5 => Shape::Word("label"),
                OPAQUE => Shape::Word("opaque"),
                7 => Shape::Int(fields.take()?),
                // What a typed pointer points to says nothing that its users do not.
                8 => Shape::Pointer(fields.take().map(|_| fields.optional())?),
                10 => Shape::Float("half"),
                11 => Shape::Array(fields.take()?, Ty(fields.take()?)),
                12 => {
                    Shape::Vector { lanes: fields.take()?, lane: Ty(fields.take()?), scalable: fields.optional() != 0 }
                }
                13 => Shape::Float("x86_fp80"),
                14 => Shape::Float("fp128"),
                15 => Shape::Word("ppc_fp128"),
                16 => Shape::Word("metadata"),
                17 => Shape::Word("x86_mmx"),
                18 | NAMED_STRUCT => Shape::Struct { packed: fields.take()? != 0, fields: type_list(fields) },
                21 => Shape::Function {
                    variadic: fields.take()? != 0,
                    result: Ty(fields.take()?),
                    params: type_list(fields),
                },
                22 => Shape::Word("token"),
                23 => Shape::Float("bfloat"),
                24 => Shape::Word("x86_amx"),
                25 => Shape::Pointer(fields.take()?),
                26 => Shape::Word("target"),
                _ => return Err(unknown("a type", code)),
            };
            let name = std::mem::take(&mut name);
            let is_named = matches!(code, OPAQUE | NAMED_STRUCT);
            let ty = Ty(self.types.entries.len() as u64);
            let mut spelling = String::new();
            put!(self, &mut spelling, &shape);
            if is_named || spelling.len() > LONGEST_SPELLING {
                let body = std::mem::take(&mut spelling);
                match name.len() {
                    1..=LONGEST_SPELLING => put!(self, &mut spelling, "%", Name(&name)),
                    _ => put!(self, &mut spelling, "%", ty.0),
                }
                put!(self, out, &spelling, " = type ", &body, "\n");
                self.check_length(out)?;
            }
            if !is_named {
                self.types.unnamed.entry(shape.clone()).or_insert(ty);
            }
            self.types.entries.push((shape, spelling));
        }
        Ok(())
    }

    pub(super) fn shape(&self, ty: Ty) -> Result<&Shape> {
        numbered(&self.types.entries, ty.0, "type").map(|(shape, _)| shape)
    }

    pub(super) fn type_of_shape(&mut self, shape: Shape) -> Result<Ty> {
        if let Some(&ty) = self.types.unnamed.get(&shape) {
            return Ok(ty);
        }
        let ty = Ty(self.types.entries.len() as u64);
        let mut spelling = String::new();
        put!(self, &mut spelling, &shape);
        self.types.entries.push((shape.clone(), spelling));
        self.types.unnamed.insert(shape, ty);
        Ok(ty)
    }

    /// The type of a vector's lanes, or the type itself.
    pub(super) fn lane_type(&self, ty: Ty) -> Result<Ty> {
        Ok(if let Shape::Vector { lane, .. } = *self.shape(ty)? { lane } else { ty })
    }

    /// As many of `lane` as `model` has lanes.
    pub(super) fn with_lane(&mut self, model: Ty, lane: Ty) -> Result<Ty> {
        match *self.shape(model)? {
            Shape::Vector { lanes, scalable, .. } => self.type_of_shape(Shape::Vector { lanes, lane, scalable }),
            _ => Ok(lane),
        }
    }

    pub(super) fn is_float(&self, ty: Ty) -> Result<bool> {
        Ok(matches!(self.shape(self.lane_type(ty)?)?, Shape::Float(_)))
    }

    pub(super) fn member_type(&self, ty: Ty, index: u64) -> Result<Ty> {
        match self.shape(ty)? {
            Shape::Array(_, element) => Ok(*element),
            Shape::Struct { fields, .. } => numbered(fields, index, "field").copied(),
            _ => Err(damaged("a member is taken from what is no aggregate")),
        }
    }

    /// The result, the parameters, and whether more may follow.
    pub(super) fn function_type(&self, ty: Ty) -> Result<(Ty, &[Ty], bool)> {
        match self.shape(ty)? {
            Shape::Function { result, params, variadic } => Ok((*result, params, *variadic)),
            _ => Err(damaged("a function has another kind of type")),
        }
    }
}
