//! From the types of arguments and results to the scalars of a signature.
//!
//! The IR has no aggregates, but two things about them decide where LLVM's code looks for a value: whether an `i128`
//! argument is part of one, and how the results are laid out if they go through memory. `Passing::Member` keeps both,
//! and printed IR spells it as the attribute `"chainsel-offsets"`. Likewise `Passing::Array` and `"chainsel-array"`
//! keep which arguments were one array.

use super::Reader;
use super::attributes::ParamAttributes;
use super::types::{Shape, Ty};
use crate::ir::{Param, Passing, Type};
use crate::{Error, Result};

fn member(ty: Type, offset: u64) -> Result<Param> {
    let offset = u32::try_from(offset).map_err(|_| Error::limit("an aggregate value must be smaller than 4 GiB"))?;
    Ok(Param { passing: Passing::Member { offset }, ..Param::new(ty) })
}

/// The value of `"chainsel-array"`: a length and an alignment.
pub(super) fn stated_array(text: &str) -> Result<Passing> {
    let parse = || {
        let (length, align) = text.split_once(',')?;
        let length = length.parse().ok().filter(|&length| length > 0)?;
        Some(Passing::Array { length, align_log2: align.parse::<u32>().ok()?.checked_ilog2()? as u8 })
    };
    parse().ok_or_else(|| Error::invalid("`chainsel-array` takes a length and an alignment"))
}

impl Reader<'_> {
    /// Appends a parameter for each scalar of the type. Only a plain value keeps its attributes.
    #[inline]
    pub(super) fn push_params(&mut self, ty: Ty, attributes: ParamAttributes, params: &mut Vec<Param>) -> Result<()> {
        match ty {
            Ty::VOID | Ty::Metadata => {}
            Ty::Plain(ty) if attributes.offsets.is_none() && attributes.stack_align_log2.is_none() => {
                params.push(Param { ty, ..attributes.param })
            }
            _ => {
                let first = params.len();
                for (ty, offset) in self.scalars(ty, attributes)? {
                    params.push(if ty == Type::I128 { member(ty, offset)? } else { Param::new(ty) });
                }
                let members = &mut params[first..];
                let is_alike = members.iter().all(|member| member.ty == members[0].ty && member.ty != Type::I128);
                let is_array = matches!(self.caches.types.shape(ty), Some(Shape::Array { .. })) && is_alike;
                match (u16::try_from(members.len()), attributes.stack_align_log2) {
                    (Ok(length @ 1..), stated) if is_array => {
                        let align_log2 = stated.unwrap_or(self.caches.types.layout(ty)?.align.ilog2() as u8);
                        members[0].passing = Passing::Array { length, align_log2 };
                    }
                    (_, Some(_)) => return Err(Error::unsupported("`alignstack` is supported only on an array")),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The same for what a function returns.
    #[inline]
    pub(super) fn push_results(&mut self, ty: Ty, attributes: ParamAttributes, results: &mut Vec<Param>) -> Result<()> {
        match ty {
            Ty::VOID | Ty::Metadata => {}
            Ty::Plain(ty) => results.push(Param { ty, dereferenceable: 0, ..attributes.param }),
            _ => {
                let mut end = 0;
                for (ty, offset) in self.scalars(ty, attributes)? {
                    let plain = Param::new(ty);
                    let result = if plain.place_after(&mut { end }) == offset { plain } else { member(ty, offset)? };
                    result.place_after(&mut end);
                    results.push(result);
                }
            }
        }
        Ok(())
    }

    /// Each scalar of the type with its offset, which is the stated one if there is any.
    fn scalars(&mut self, ty: Ty, attributes: ParamAttributes) -> Result<Vec<(Type, u64)>> {
        let mut scalars = self.caches.types.flatten(ty)?.to_vec();
        let Some(at) = attributes.offsets else { return Ok(scalars) };
        let mut lex = self.lex;
        lex.at = at;
        let stated: Option<Vec<u64>> = lex.string()?.split(',').map(|number| number.trim().parse().ok()).collect();
        let Some(stated) = stated.filter(|stated| stated.len() == scalars.len()) else {
            return Err(self.lex.invalid_at(at, "`chainsel-offsets` takes a number for each scalar"));
        };
        scalars.iter_mut().zip(stated).for_each(|((_, offset), stated)| *offset = stated);
        Ok(scalars)
    }
}
