//! The layout of C's structs and unions, with bit-fields and the attributes that change alignment.

use super::c_type::{CType, Form, Member};
use super::memory::align_log2;
use crate::{Error, Result};

/// A struct or union that [`CType::structure`] and [`CType::union`] cannot describe. It is laid out as by GCC for
/// System V.
///
/// ```
/// use chainsel::builder::{CRecord, CType};
///
/// // struct __attribute__((packed)) { uint8_t version : 4, words : 4; int length; }
/// let header = CRecord::structure().bit_field(&CType::U8, 4).bit_field(&CType::U8, 4).field(&CType::I32);
/// let header = header.packed().finish()?;
/// assert_eq!((header.size(), header.bit_offset(1), header.offset(2)), (5, Some(4), Some(1)));
/// # Ok::<(), chainsel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CRecord {
    is_union: bool,
    fields: Vec<(CType, Field)>,
    packing: Packing,
    align: u64,
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Whole { align: u64 },
    Bits { width: u32, is_named: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Packing {
    Natural,
    Attribute,
    Pragma(u64),
}

impl CRecord {
    /// A struct with no fields yet.
    pub fn structure() -> CRecord {
        CRecord { is_union: false, fields: Vec::new(), packing: Packing::Natural, align: 1 }
    }

    /// A union with no members yet.
    pub fn union() -> CRecord {
        CRecord { is_union: true, ..CRecord::structure() }
    }

    fn with(mut self, ty: &CType, field: Field) -> CRecord {
        self.fields.push((ty.clone(), field));
        self
    }

    /// Adds a field. Fields of every kind are numbered from 0, in the order in which they are added.
    pub fn field(self, ty: &CType) -> CRecord {
        self.aligned_field(ty, 1)
    }

    /// Adds a field that is aligned to at least this power of two, as by `_Alignas`.
    pub fn aligned_field(self, ty: &CType, align: u64) -> CRecord {
        self.with(ty, Field::Whole { align })
    }

    /// Adds `ty name : width`.
    pub fn bit_field(self, ty: &CType, width: u32) -> CRecord {
        self.with(ty, Field::Bits { width, is_named: true })
    }

    /// Adds `ty : width`. A width of 0 moves the next field to the alignment of `ty`.
    pub fn unnamed_bit_field(self, ty: &CType, width: u32) -> CRecord {
        self.with(ty, Field::Bits { width, is_named: false })
    }

    /// `__attribute__((packed))`: no field is aligned, unless it asks to be.
    pub fn packed(self) -> CRecord {
        CRecord { packing: Packing::Attribute, ..self }
    }

    /// `#pragma pack(most)`, in place of [`packed`](Self::packed): no field is aligned to more than this power of two.
    pub fn pack(self, most: u64) -> CRecord {
        CRecord { packing: Packing::Pragma(most), ..self }
    }

    /// `__attribute__((aligned(align)))`: the whole is aligned to at least this power of two.
    pub fn align(self, align: u64) -> CRecord {
        CRecord { align, ..self }
    }

    /// Lays the fields out.
    pub fn finish(self) -> Result<CType> {
        align_log2(self.align)?;
        // Both count bits.
        let mut next = 0u64;
        let mut end = 0;
        let mut members = Vec::new();
        let mut align = self.align;
        for (ty, field) in &self.fields {
            let (start, bits) = match *field {
                Field::Whole { align: asked } => {
                    let own = self.field_align(ty, asked)?;
                    align = align.max(own);
                    (next.next_multiple_of(8 * own), None)
                }
                Field::Bits { width, is_named } => {
                    check_bit_field(ty, width, is_named)?;
                    align = align.max(if is_named { self.field_align(ty, 1)? } else { 1 });
                    let unit = 8 * ty.align();
                    let straddles = self.packing == Packing::Natural && next % unit + u64::from(width) > unit;
                    (if width == 0 || straddles { next.next_multiple_of(unit) } else { next }, Some(width))
                }
            };
            end = end.max(start + bits.map_or(8 * ty.size(), u64::from));
            CType::check_size(end.div_ceil(8))?;
            next = if self.is_union { 0 } else { end };
            let asked = match *field {
                Field::Whole { align } => self.field_align(ty, align)?,
                Field::Bits { width: 0, .. } => ty.align(),
                Field::Bits { .. } => self.field_align(ty, 1)?,
            };
            members.push(Member { bit_offset: start, bits, align: asked, ty: ty.clone() });
        }
        CType::compound(Form::Members(members.into()), end.div_ceil(8), align)
    }

    fn field_align(&self, ty: &CType, asked: u64) -> Result<u64> {
        align_log2(asked)?;
        Ok(match self.packing {
            Packing::Natural => ty.align().max(asked),
            Packing::Attribute => asked,
            Packing::Pragma(most) => ty.align().max(asked).min(1 << align_log2(most)?),
        })
    }
}

fn check_bit_field(ty: &CType, width: u32, is_named: bool) -> Result<()> {
    let Some(integer) = ty.as_scalar().map(|param| param.ty).filter(|ty| ty.is_int()) else {
        return Err(Error::invalid("a bit-field has an integer type"));
    };
    if width > integer.bits() || width == 0 && is_named {
        return Err(Error::invalid(format!("a bit-field of type `{integer}` cannot have {width} bits")));
    }
    Ok(())
}
