//! What is particular to the entries of types and their parts.

use gimli::write::{AttributeValue, Expression, UnitEntryId};

use super::UnitWriter;
use super::nodes::tag_of;
use crate::ir::debug::constant;
use crate::ir::metadata::{Field, Node};

/// A constant such as `i32 -1`, `i1 true` or `7`. If `is_unsigned`, a negative one is cut to the width of its type.
fn value_of(field: Field, is_unsigned: bool) -> Option<AttributeValue> {
    let words: Vec<&str> = str::from_utf8(field.0).ok()?.split_ascii_whitespace().collect();
    let number = match words[..] {
        [.., "true"] => 1,
        [.., "false" | "null"] => 0,
        ["double", text] => return Some(AttributeValue::Data8(float_of(text)?.to_bits())),
        ["float", text] => return Some(AttributeValue::Data4((float_of(text)? as f32).to_bits())),
        [.., text] => text.parse::<i128>().or_else(|_| text.parse::<u128>().map(u128::cast_signed)).ok()?,
        [] => return None,
    };
    let bits = words[0].strip_prefix('i').and_then(|bits| bits.parse::<u32>().ok()).filter(|&bits| bits <= 64);
    let number = bits.filter(|_| is_unsigned).map_or(number, |bits| number & ((1 << bits) - 1));
    Some(match (u64::try_from(number), i64::try_from(number)) {
        (Ok(number), _) => AttributeValue::Udata(number),
        (_, Ok(number)) => AttributeValue::Sdata(number),
        _ => AttributeValue::Block(number.to_le_bytes().into()),
    })
}

/// LLVM writes the bits of a `double` where digits would not be exact.
fn float_of(text: &str) -> Option<f64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    }
}

impl<'m> UnitWriter<'_, 'm> {
    pub(super) fn fill_type(&mut self, entry: UnitEntryId, node: &Node<'m>) {
        let bytes = node.field("size").int().map(|bits| bits.saturating_add(7) / 8);
        match (node.kind, self.unit.get(entry).tag()) {
            (b"DICompositeType", gimli::DW_TAG_variant_part) => self.add_variants(entry, node),
            (b"DICompositeType", tag) => {
                let is_sized = if tag == gimli::DW_TAG_array_type { "DIFlagVector" } else { "DIFlagFwdDecl" };
                if node.field("flags").has(is_sized) == (tag == gimli::DW_TAG_array_type) {
                    self.set_number(entry, gimli::DW_AT_byte_size, bytes.or(Some(0)));
                }
                self.add_children(entry, node.field("elements"), 0);
            }
            (b"DISubroutineType", _) => {
                let has_prototype = !matches!(self.items(node.field("types"))[..], [_, Field(b"null")]);
                self.set_flag(entry, gimli::DW_AT_prototyped, has_prototype);
                self.add_prototype(entry, node, true);
            }
            (b"DIDerivedType", gimli::DW_TAG_member | gimli::DW_TAG_variable | gimli::DW_TAG_inheritance) => {
                self.fill_member(entry, node);
            }
            (_, gimli::DW_TAG_ptr_to_member_type) => {
                self.set_reference(entry, gimli::DW_AT_containing_type, node.field("extraData"));
            }
            (_, gimli::DW_TAG_base_type | gimli::DW_TAG_string_type) => {
                self.set_number(entry, gimli::DW_AT_encoding, constant(node.field("encoding")).map(i128::from));
                self.set_number(entry, gimli::DW_AT_byte_size, bytes.or(Some(0)));
            }
            (_, gimli::DW_TAG_subrange_type) => self.fill_bounds(entry, node),
            (_, gimli::DW_TAG_enumerator | gimli::DW_TAG_template_value_parameter) => {
                self.set_constant(entry, gimli::DW_AT_const_value, node.field("value"), node.field("type"));
            }
            _ => {}
        }
    }

    fn is_unsigned(&self, ty: Field<'m>) -> bool {
        /// Typedefs and qualifiers that nest more deeply than this are taken to be a cycle.
        const MAX_DEPTH: usize = 64;
        let bases = std::iter::successors(self.metadata.follow(ty), |ty| self.metadata.follow(ty.field("baseType")));
        bases.take(MAX_DEPTH).last().is_some_and(|base| !base.field("encoding").0.starts_with(b"DW_ATE_signed"))
    }

    fn set_constant(&mut self, entry: UnitEntryId, attribute: gimli::DwAt, value: Field<'m>, ty: Field<'m>) {
        // Newer front ends may wrap it in a tuple.
        let value = self.metadata.follow(value).map_or(value, |tuple| tuple.item(0));
        if let Some(value) = value_of(value, self.is_unsigned(ty)) {
            self.set(entry, attribute, value);
        }
    }

    /// The result of a `DISubroutineType`, its `...`, and its parameters if those are asked for.
    pub(super) fn add_prototype(&mut self, entry: UnitEntryId, ty: &Node<'m>, with_params: bool) {
        let types = self.items(ty.field("types"));
        let Some((&result, params)) = types.split_first() else { return };
        self.set_reference(entry, gimli::DW_AT_type, result);
        for &param in params {
            if param.0 == b"null" {
                self.unit.add(entry, gimli::DW_TAG_unspecified_parameters);
            } else if with_params {
                let child = self.unit.add(entry, gimli::DW_TAG_formal_parameter);
                let is_hidden = self.metadata.follow(param).is_some_and(|ty| ty.field("flags").has("DIFlagArtificial"));
                self.set_reference(child, gimli::DW_AT_type, param);
                self.set_flag(child, gimli::DW_AT_artificial, is_hidden);
            }
        }
    }

    fn fill_member(&mut self, entry: UnitEntryId, node: &Node<'m>) {
        let flags = node.field("flags");
        let offset = node.field("offset").int().unwrap_or(0);
        if flags.has("DIFlagStaticMember") {
            self.set_flag(entry, gimli::DW_AT_external, true);
            self.set_flag(entry, gimli::DW_AT_declaration, true);
            self.set_constant(entry, gimli::DW_AT_const_value, node.field("extraData"), node.field("baseType"));
        } else if flags.has("DIFlagBitField") {
            self.set_number(entry, gimli::DW_AT_bit_size, node.field("size").int());
            self.set_number(entry, gimli::DW_AT_data_bit_offset, Some(offset));
        } else if flags.has("DIFlagVirtual") {
            // The distance to a virtual base is in the table, so many bytes before where the object points.
            let mut place = Expression::new();
            place.op_pick(0);
            place.op_deref();
            place.op_constu(offset as u64);
            place.op(gimli::DW_OP_minus);
            place.op_deref();
            place.op(gimli::DW_OP_plus);
            self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Exprloc(place));
        } else {
            self.set_number(entry, gimli::DW_AT_data_member_location, Some(offset / 8));
        }
    }

    /// Each is a number or a variable. A count of -1 stands for none.
    fn fill_bounds(&mut self, entry: UnitEntryId, node: &Node<'m>) {
        let bounds = [
            ("count", gimli::DW_AT_count),
            ("lowerBound", gimli::DW_AT_lower_bound),
            ("upperBound", gimli::DW_AT_upper_bound),
        ];
        for (name, attribute) in bounds {
            match node.field(name).int() {
                None => self.set_reference(entry, attribute, node.field(name)),
                Some(..0) if name == "count" => {}
                Some(_) => self.set_constant(entry, attribute, node.field(name), Field::default()),
            }
        }
    }

    /// The cases of a Rust enum. Each member is in the variant that its `extraData` chooses, or in the default one.
    fn add_variants(&mut self, part: UnitEntryId, node: &Node<'m>) {
        let is_member = |member: &Node| member.kind == b"DIDerivedType" && tag_of(member) == Some(gimli::DW_TAG_member);
        let mut tag_type = Field::default();
        if let Some(tag) = self.metadata.follow(node.field("discriminator")).filter(is_member) {
            tag_type = tag.field("baseType");
            let tag = self.add_entry(part, None, tag);
            tag.into_iter().for_each(|tag| self.set(part, gimli::DW_AT_discr, AttributeValue::UnitRef(tag)));
        }
        for item in self.items(node.field("elements")) {
            let Some(member) = self.metadata.follow(item).filter(is_member) else { continue };
            let variant = self.unit.add(part, gimli::DW_TAG_variant);
            self.set_constant(variant, gimli::DW_AT_discr_value, member.field("extraData"), tag_type);
            self.add_entry(variant, None, member);
        }
    }
}
