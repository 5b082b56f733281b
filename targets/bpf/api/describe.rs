//! Writes the debug metadata that a C compiler would, from which the target makes BTF.

use super::types::{BtfType, Form, Member};
use crate::ir::hash::Map;
use crate::ir::print::Escaped;
use crate::ir::{MdId, Metadata};

/// The nodes that have been written, by their text, so that each type is described once.
#[derive(Clone, Debug, Default)]
pub(super) struct Nodes(Map<String, MdId>);

pub(super) struct Describer<'a> {
    pub nodes: &'a mut Nodes,
    pub metadata: &'a mut Metadata,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", Escaped(name.as_bytes()))
}

impl Describer<'_> {
    fn add(&mut self, text: String) -> MdId {
        *self.nodes.0.entry(text).or_insert_with_key(|text| self.metadata.add(text.as_bytes()))
    }

    /// How another node refers to the type.
    fn reference(&mut self, ty: &BtfType) -> String {
        if let Form::Void = ty.form { "null".to_owned() } else { format!("!{}", self.ty(ty).0) }
    }

    pub fn ty(&mut self, ty: &BtfType) -> MdId {
        let bits = 8 * ty.size();
        let composite =
            |tag: &str, fields: String| format!("!DICompositeType(tag: DW_TAG_{tag}_type, size: {bits}, {fields})");
        let text = match &ty.form {
            Form::Void => "!DIBasicType(tag: DW_TAG_unspecified_type, name: \"void\")".to_owned(),
            Form::Integer { signed: true } => {
                format!("!DIBasicType(name: \"__s{bits}\", size: {bits}, encoding: DW_ATE_signed)")
            }
            Form::Integer { .. } => {
                format!("!DIBasicType(name: \"__u{bits}\", size: {bits}, encoding: DW_ATE_unsigned)")
            }
            Form::Enumeration { name, signed } => {
                let base = self.reference(&BtfType::integer(ty.size(), *signed));
                composite("enumeration", format!("name: {}, baseType: {base}, elements: !{{}}", quoted(name)))
            }
            Form::Pointer(to) => {
                let to = self.reference(to.as_deref().unwrap_or(&BtfType::VOID));
                format!("!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {to}, size: 64)")
            }
            Form::Array(element, length) => composite(
                "array",
                format!("baseType: {}, elements: !{{!DISubrange(count: {length})}}", self.reference(element)),
            ),
            Form::Composite { name, is_union, members } => {
                let members: Vec<_> = members.iter().map(|member| self.member(member)).collect();
                let fields = format!("name: {}, elements: !{{{}}}", quoted(name), members.join(", "));
                composite(if *is_union { "union" } else { "structure" }, fields)
            }
            Form::Function(types) => {
                let types: Vec<_> = types.iter().map(|ty| self.reference(ty)).collect();
                format!("!DISubroutineType(types: !{{{}}})", types.join(", "))
            }
        };
        self.add(text)
    }

    fn member(&mut self, Member { name, ty, bit_offset, bits }: &Member) -> String {
        let size = if *bits == 0 { (8 * ty.size()).to_string() } else { format!("{bits}, flags: DIFlagBitField") };
        let name = quoted(name);
        let ty = self.reference(ty);
        let text = format!(
            "!DIDerivedType(tag: DW_TAG_member, name: {name}, baseType: {ty}, offset: {bit_offset}, size: {size})"
        );
        format!("!{}", self.add(text).0)
    }

    pub fn variable(&mut self, name: &str, ty: &BtfType) -> MdId {
        let ty = self.reference(ty);
        let variable =
            self.add(format!("distinct !DIGlobalVariable(name: {}, type: {ty}, isDefinition: true)", quoted(name)));
        self.add(format!("!DIGlobalVariableExpression(var: !{}, expr: !DIExpression())", variable.0))
    }

    /// The kernel wants a source line for the start of every function, so each has a file of its own name.
    pub fn function(&mut self, name: &str, ty: &BtfType) -> MdId {
        let file = self.add(format!("!DIFile(filename: {}, directory: \"\")", quoted(&format!("<{name}>"))));
        let ty = self.reference(ty);
        self.add(format!("distinct !DISubprogram(name: {}, file: !{}, line: 1, type: {ty})", quoted(name), file.0))
    }
}
