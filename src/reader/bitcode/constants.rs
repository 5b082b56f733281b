//! The table of values: symbols, then constants, then what the current function defines. A constant may name later
//! ones, so it stays a record until something uses it.

use std::ops::Range;

use super::instructions::{self, GEP_FLAGS};
use super::stream::{Block, Fields, signed};
use super::text::{Flags, Name, Piece, Quoted, Wide, numbered, put, when};
use super::types::{Shape, Ty};
use super::{Decoder, block, damaged, unknown};
use crate::Result;
use crate::ir::hash::Map;
use crate::reader::{MAX_NESTING, too_deep};

const SET_TYPE: u64 = 1;
const NULL: u64 = 2;
const INTEGER: u64 = 4;
const WIDE_INTEGER: u64 = 5;
const FLOAT: u64 = 6;
const AGGREGATE: u64 = 7;
const DATA: u64 = 22;

pub(super) enum Definition {
    /// With its `@`.
    Symbol(String),
    Constant(u64, Range<usize>),
    Local,
}

#[derive(Default)]
pub(super) struct Values {
    pub entries: Vec<(Ty, Definition)>,
    /// The fields of the constants.
    pub numbers: Vec<u64>,
    pub locals: Locals,
}

/// In the text, a function's blocks take the first numbers, and its parameters and instructions those that follow.
#[derive(Default)]
pub(super) struct Locals {
    pub blocks: u64,
    pub params: Range<u64>,
    pub first_instruction: u64,
    pub names: Map<u64, Vec<u8>>,
}

/// A value, without its type.
#[derive(Clone, Copy)]
pub(super) struct Value(pub u64);

/// A value after its type. One that is not defined yet has its type from the record that uses it.
#[derive(Clone, Copy)]
pub(super) struct Typed(pub Ty, pub Value);

impl Piece for Value {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        decoder.value(self, 0, out)
    }
}

impl Piece for Typed {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        put!(decoder, out, self.0, " ", self.1);
        Ok(())
    }
}

/// An operand of a constant, after its type, and how deep it lies.
struct Operand(u64, u32);

impl Piece for Operand {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        put!(decoder, out, decoder.typed(self.0)?.0, " ");
        decoder.value(Value(self.0), self.1 + 1, out)
    }
}

impl Decoder<'_> {
    pub(super) fn read_constants(&mut self, outer: &Block) -> Result<()> {
        let mut ty = None;
        for (code, mut fields) in self.stream.read_inner(outer, block::CONSTANTS)?.records() {
            if code == SET_TYPE {
                ty = Some(Ty(fields.take()?));
                continue;
            }
            let start = self.values.numbers.len();
            self.values.numbers.extend(fields.0);
            let ty = ty.ok_or_else(|| damaged("a constant has no type"))?;
            self.values.entries.push((ty, Definition::Constant(code, start..self.values.numbers.len())));
        }
        Ok(())
    }

    /// A value that has been defined.
    pub(super) fn typed(&self, id: u64) -> Result<Typed> {
        numbered(&self.values.entries, id, "value").map(|&(ty, _)| Typed(ty, Value(id)))
    }

    /// The bits of an integer constant of at most 64.
    pub(super) fn integer(&self, id: u64) -> Option<i64> {
        match self.values.entries.get(usize::try_from(id).ok()?)? {
            (ty, _) if !matches!(self.shape(*ty), Ok(Shape::Int(_))) => None,
            (_, Definition::Constant(NULL, _)) => Some(0),
            (_, Definition::Constant(INTEGER, range)) => {
                self.values.numbers[range.clone()].first().copied().map(signed)
            }
            _ => None,
        }
    }

    fn value(&self, Value(id): Value, depth: u32, out: &mut String) -> Result<()> {
        let locals = &self.values.locals;
        match usize::try_from(id).ok().and_then(|index| self.values.entries.get(index)) {
            Some((_, Definition::Symbol(name))) => put!(self, out, name),
            Some((_, Definition::Constant(..))) if depth > MAX_NESTING => return Err(too_deep()),
            Some((ty, Definition::Constant(code, range))) => {
                self.constant(*ty, *code, Fields(&self.values.numbers[range.clone()]), depth, out)?;
            }
            _ if let Some(name) = locals.names.get(&id) => put!(self, out, "%", Name(name)),
            _ => {
                let constants = if id < locals.params.end { 0 } else { locals.first_instruction - locals.params.end };
                put!(self, out, "%", id.wrapping_sub(locals.params.start + constants).wrapping_add(locals.blocks));
            }
        }
        self.check_length(out)
    }

    fn constant(&self, ty: Ty, code: u64, mut fields: Fields, depth: u32, out: &mut String) -> Result<()> {
        match (code, self.shape(ty)?) {
            (NULL, Shape::Int(_) | Shape::Float(_)) => self.number(ty, [0, 0], out)?,
            (NULL, Shape::Pointer(_)) => put!(self, out, "null"),
            (NULL, Shape::Word("token")) => put!(self, out, "none"),
            (NULL, _) => put!(self, out, "zeroinitializer"),
            (3, _) => put!(self, out, "undef"),
            (26, _) => put!(self, out, "poison"),
            (INTEGER | WIDE_INTEGER | FLOAT, &Shape::Vector { lane, .. }) if self.lane_type(lane)? == lane => {
                put!(self, out, "splat (", lane, " ");
                self.constant(lane, code, fields, depth, out)?;
                put!(self, out, ")");
            }
            (INTEGER, _) => self.number(ty, [signed(fields.take()?) as u64, 0], out)?,
            (WIDE_INTEGER, &Shape::Int(bits)) => put!(self, out, Wide { words: fields.0, bits, is_signed: true }),
            (FLOAT, _) => self.number(ty, [fields.take()?, fields.optional()], out)?,
            (AGGREGATE | DATA, _) => self.aggregate(ty, code, fields, depth, out)?,
            (8, _) => put!(self, out, "c", Quoted(&fields.bytes())),
            (9, _) => put!(self, out, "c", Quoted(&[&fields.bytes()[..], &[0]].concat())),
            (30, _) => {
                let [_, flags, length] = fields.several()?;
                let template = fields.slice(length)?.bytes();
                let constraints = fields.take().and_then(|length| fields.slice(length))?.bytes();
                put!(self, out, "asm", Flags(flags, &[" sideeffect", " alignstack", " inteldialect", " unwind"]));
                put!(self, out, " ", Quoted(&template), ", ", Quoted(&constraints));
            }
            _ => self.expression(ty, code, fields, depth, out)?,
        }
        Ok(())
    }

    fn number(&self, ty: Ty, [first, second]: [u64; 2], out: &mut String) -> Result<()> {
        let hexadecimal = match *self.shape(ty)? {
            Shape::Int(1) => return if first & 1 == 1 { "true" } else { "false" }.put(self, out),
            Shape::Int(bits @ 2..64) => return ((first as i64) << (64 - bits) >> (64 - bits)).put(self, out),
            Shape::Int(_) => return (first as i64).put(self, out),
            Shape::Float("half") => format!("0xH{first:04X}"),
            Shape::Float("bfloat") => format!("0xR{first:04X}"),
            Shape::Float("float") => format!("0x{:016X}", as_double(first as u32)),
            Shape::Float("double") => format!("0x{first:016X}"),
            Shape::Float("x86_fp80") => format!("0xK{first:016X}{second:04X}"),
            Shape::Float("fp128") => format!("0xL{first:016X}{second:016X}"),
            Shape::Word("ppc_fp128") => format!("0xM{first:016X}{second:016X}"),
            _ => return Err(damaged("a number has a type that holds none")),
        };
        hexadecimal.as_str().put(self, out)
    }

    /// The members of `DATA` are numbers in place, and those of `AGGREGATE` are other values.
    fn aggregate(&self, ty: Ty, code: u64, fields: Fields, depth: u32, out: &mut String) -> Result<()> {
        let (open, close, element) = match *self.shape(ty)? {
            Shape::Array(_, element) => ("[", "]", element),
            Shape::Vector { lane, .. } => ("<", ">", lane),
            Shape::Struct { packed: true, .. } => ("<{ ", " }>", ty),
            _ => ("{ ", " }", ty),
        };
        put!(self, out, open);
        for (index, &member) in fields.0.iter().enumerate() {
            put!(self, out, when(index > 0, ", "));
            if code == DATA {
                put!(self, out, element, " ");
                self.number(element, [member, 0], out)?;
            } else {
                put!(self, out, Operand(member, depth));
            }
        }
        close.put(self, out)
    }

    fn expression(&self, ty: Ty, code: u64, mut fields: Fields, depth: u32, out: &mut String) -> Result<()> {
        let operand = |id| Operand(id, depth);
        let (name, operands) = match code {
            10 => {
                let [operation, a, b] = fields.several()?;
                self.binary_operation(operation, ty, fields.optional(), out)?;
                ("", vec![a, b])
            }
            11 => {
                let [operation, _, source] = fields.several()?;
                put!(self, out, instructions::cast_name(operation)?, " (", operand(source), " to ", ty, ")");
                return Ok(());
            }
            12 | 20 | 24 | 31 | 32 => return self.constant_address(code, fields, depth, out),
            13 => ("select", fields.several::<3>()?.into()),
            14 => ("extractelement", fields.several().map(|[_, vector, _, lane]| vec![vector, lane])?),
            15 => ("insertelement", fields.several().map(|[vector, value, _, lane]| vec![vector, value, lane])?),
            16 => ("shufflevector", fields.several::<3>()?.into()),
            19 => ("shufflevector", fields.several::<4>()?[1..].into()),
            17 => {
                let [_, a, b, predicate] = fields.several()?;
                self.comparison(predicate, 0, out)?;
                ("", vec![a, b])
            }
            21 | 27 | 29 => {
                let [_, symbol] = fields.several()?;
                let (_, Definition::Symbol(name)) = numbered(&self.values.entries, symbol, "value")? else {
                    return Err(damaged("a constant stands where a symbol must"));
                };
                match code {
                    21 => put!(self, out, "blockaddress(", name, ", %", fields.take()?, ")"),
                    27 => put!(self, out, "dso_local_equivalent ", name),
                    _ => put!(self, out, "no_cfi ", name),
                }
                return Ok(());
            }
            _ => return Err(unknown("a constant", code)),
        };
        put!(self, out, name, " (", super::text::List(operands.into_iter().map(operand)), ")");
        Ok(())
    }

    /// Each version of LLVM has its own code for `getelementptr`. `inrange` says nothing that a back end uses.
    fn constant_address(&self, code: u64, mut fields: Fields, depth: u32, out: &mut String) -> Result<()> {
        let element = Ty(fields.take()?);
        let flags = match code {
            12 => 0,
            20 => 1,
            24 => fields.take()? & 1,
            _ => fields.take()?,
        };
        if code == 31 {
            self.range(fields.take()?, &mut fields, &mut String::new())?;
        }
        put!(self, out, "getelementptr", Flags(instructions::address_flags(flags), GEP_FLAGS), " (", element);
        while !fields.is_empty() {
            let [_, operand] = fields.several()?;
            put!(self, out, ", ", Operand(operand, depth));
        }
        ")".put(self, out)
    }
}

/// Text spells a `float` as the `double` of the same value. A conversion would change a signalling NaN.
fn as_double(bits: u32) -> u64 {
    let float = f32::from_bits(bits);
    let bits = u64::from(bits);
    if float.is_nan() { bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29 } else { f64::from(float).to_bits() }
}
