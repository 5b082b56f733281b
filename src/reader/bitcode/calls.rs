//! The records of `call`, `invoke` and `callbr`.

use super::Decoder;
use super::attributes::{AttributesAt, Convention, FUNCTION, RESULT};
use super::constants::Typed;
use super::instructions::{FLOAT_FLAGS, Label};
use super::metadata::Md;
use super::stream::Fields;
use super::text::{Flags, List, Quoted, numbered, put, when};
use super::types::{Shape, Ty};
use crate::Result;

const CONVENTION_MASK: u64 = 1023;

impl Decoder<'_> {
    pub(super) fn call(&self, mut fields: Fields, bundles: &[Fields], out: &mut String) -> Result<Ty> {
        let [attributes, marks] = fields.several()?;
        let has = |bit: u32| marks >> bit & 1 == 1;
        let tail = if has(14) { "musttail " } else { when(has(0), "tail ") };
        let float_flags = if has(17) { fields.take()? } else { 0 };
        put!(self, out, tail, when(has(16), "notail "), "call", Flags(float_flags, FLOAT_FLAGS));
        self.site(attributes, marks >> 1, fields, bundles, out)
    }

    pub(super) fn invoke(&self, mut fields: Fields, bundles: &[Fields], out: &mut String) -> Result<Ty> {
        let [attributes, convention, normal, unwind] = fields.several()?;
        put!(self, out, "invoke");
        let result = self.site(attributes, convention, fields, bundles, out)?;
        put!(self, out, " to ", Label(normal), " unwind ", Label(unwind));
        Ok(result)
    }

    pub(super) fn asm_goto(&self, mut fields: Fields, bundles: &[Fields], out: &mut String) -> Result<Ty> {
        let [attributes, marks, normal, count] = fields.several()?;
        let labels = fields.slice(count)?;
        put!(self, out, "callbr");
        let result = self.site(attributes, marks >> 1, fields, bundles, out)?;
        put!(self, out, " to ", Label(normal), " [", List(labels.0.iter().copied().map(Label)), "]");
        Ok(result)
    }

    /// All from the convention to the bundles. Gives the type of the result.
    fn site(
        &self,
        attributes: u64,
        convention: u64,
        mut fields: Fields,
        bundles: &[Fields],
        out: &mut String,
    ) -> Result<Ty> {
        let fields = &mut fields;
        let ty = Ty(fields.take()?);
        let (result, params, variadic) = self.function_type(ty)?;
        let callee = self.typed_operand(fields)?;
        put!(self, out, Convention(convention & CONVENTION_MASK), AttributesAt(attributes, RESULT));
        if let &Shape::Pointer(space @ 1..) = self.shape(callee.0)? {
            put!(self, out, " addrspace(", space, ")");
        }
        put!(self, out, " ", if variadic { ty } else { result }, " ", callee.1, "(");
        let mut index = 0;
        while index < params.len() || !fields.is_empty() {
            let Typed(ty, value) = match params.get(index) {
                Some(&ty) => Typed(ty, self.operand(fields)?),
                None => self.typed_operand(fields)?,
            };
            put!(self, out, when(index > 0, ", "), ty, AttributesAt(attributes, index as u64 + 1), " ");
            match self.shape(ty)? {
                Shape::Word("metadata") => put!(self, out, Md(value.0)),
                _ => put!(self, out, value),
            }
            index += 1;
        }
        put!(self, out, ")", AttributesAt(attributes, FUNCTION));
        for (index, &bundle) in bundles.iter().enumerate() {
            put!(self, out, if index == 0 { " [ " } else { ", " });
            self.bundle(bundle, out)?;
        }
        put!(self, out, when(!bundles.is_empty(), " ]"));
        Ok(result)
    }

    fn bundle(&self, mut fields: Fields, out: &mut String) -> Result<()> {
        const METADATA_FOLLOWS: u64 = 1 << 31;
        put!(self, out, Quoted(numbered(&self.bundle_tags, fields.take()?, "kind of bundle")?), "(");
        while let Some(&first) = fields.0.first() {
            if first == METADATA_FOLLOWS {
                fields.take()?;
                put!(self, out, "metadata ", Md(self.operand(&mut fields)?.0));
            } else {
                put!(self, out, self.typed_operand(&mut fields)?);
            }
            put!(self, out, when(!fields.is_empty(), ", "));
        }
        put!(self, out, ")");
        Ok(())
    }
}
