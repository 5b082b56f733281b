//! From a metadata node to its entry: the place in the tree, and the attributes that many kinds of node share.

use gimli::write::{AttributeValue, UnitEntryId};

use super::UnitWriter;
use crate::ir::MdId;
use crate::ir::debug::constant;
use crate::ir::metadata::{Field, Node};
use crate::output::source::{number, text};

/// An entry whose scopes nest more deeply than this is put at the top of its unit.
const MAX_SCOPE_DEPTH: usize = 256;

/// The words in `flags` and `spFlags` that become attributes as they are.
const FLAGS: &[(&str, gimli::DwAt)] = &[
    ("DIFlagArtificial", gimli::DW_AT_artificial),
    ("DIFlagEnumClass", gimli::DW_AT_enum_class),
    ("DIFlagExplicit", gimli::DW_AT_explicit),
    ("DIFlagExportSymbols", gimli::DW_AT_export_symbols),
    ("DIFlagFwdDecl", gimli::DW_AT_declaration),
    ("DIFlagLValueReference", gimli::DW_AT_reference),
    ("DIFlagNoReturn", gimli::DW_AT_noreturn),
    ("DIFlagPrototyped", gimli::DW_AT_prototyped),
    ("DIFlagRValueReference", gimli::DW_AT_rvalue_reference),
    ("DIFlagVector", gimli::DW_AT_GNU_vector),
    ("DISPFlagDeleted", gimli::DW_AT_deleted),
    ("DISPFlagMainSubprogram", gimli::DW_AT_main_subprogram),
];

/// Those that become attributes with a number.
const NUMBERED_FLAGS: &[(&str, gimli::DwAt, u8)] = &[
    ("DIFlagPrivate", gimli::DW_AT_accessibility, gimli::DW_ACCESS_private.0),
    ("DIFlagProtected", gimli::DW_AT_accessibility, gimli::DW_ACCESS_protected.0),
    ("DIFlagPublic", gimli::DW_AT_accessibility, gimli::DW_ACCESS_public.0),
    ("DIFlagTypePassByReference", gimli::DW_AT_calling_convention, gimli::DW_CC_pass_by_reference.0),
    ("DIFlagTypePassByValue", gimli::DW_AT_calling_convention, gimli::DW_CC_pass_by_value.0),
    ("DIFlagVirtual", gimli::DW_AT_virtuality, gimli::DW_VIRTUALITY_virtual.0),
    ("DISPFlagPureVirtual", gimli::DW_AT_virtuality, gimli::DW_VIRTUALITY_pure_virtual.0),
    ("DISPFlagVirtual", gimli::DW_AT_virtuality, gimli::DW_VIRTUALITY_virtual.0),
];

/// The fields that refer to another entry.
const REFERENCES: &[(&str, gimli::DwAt)] = &[
    ("baseType", gimli::DW_AT_type),
    ("containingType", gimli::DW_AT_containing_type),
    ("entity", gimli::DW_AT_import),
    ("vtableHolder", gimli::DW_AT_containing_type),
];

/// `None` for a node that has no entry of its own.
pub(super) fn tag_of(node: &Node) -> Option<gimli::DwTag> {
    let usual = match node.kind {
        b"" | b"DICompileUnit" | b"DIFile" | b"DILexicalBlockFile" | b"DIExpression" | b"DILocation" => return None,
        b"DIBasicType" => gimli::DW_TAG_base_type,
        b"DIEnumerator" => gimli::DW_TAG_enumerator,
        b"DILexicalBlock" => gimli::DW_TAG_lexical_block,
        b"DILocalVariable" if number(node, "arg") > 0 => gimli::DW_TAG_formal_parameter,
        b"DIGlobalVariable" | b"DILocalVariable" => gimli::DW_TAG_variable,
        b"DIModule" => gimli::DW_TAG_module,
        b"DINamespace" => gimli::DW_TAG_namespace,
        b"DIStringType" => gimli::DW_TAG_string_type,
        b"DISubprogram" => gimli::DW_TAG_subprogram,
        b"DISubrange" | b"DISubrangeType" => gimli::DW_TAG_subrange_type,
        b"DISubroutineType" => gimli::DW_TAG_subroutine_type,
        b"DITemplateTypeParameter" => gimli::DW_TAG_template_type_parameter,
        b"DITemplateValueParameter" => gimli::DW_TAG_template_value_parameter,
        _ => gimli::DW_TAG_unspecified_type,
    };
    Some(constant(node.field("tag")).filter(|&tag| tag != 0).map_or(usual, gimli::DwTag))
}

/// LLVM before 8 had a field for this.
fn is_definition(subprogram: &Node) -> bool {
    subprogram.field("spFlags").has("DISPFlagDefinition") || subprogram.field("isDefinition").has("true")
}

impl<'m> UnitWriter<'_, 'm> {
    pub(super) fn entry_of(&mut self, id: MdId) -> Option<UnitEntryId> {
        self.entries.get(&id).copied().or_else(|| self.place(Some(id), self.metadata.node(id)?))
    }

    /// The entry of the node that a field refers to, or holds in place.
    pub(super) fn entry(&mut self, field: Field<'m>) -> Option<UnitEntryId> {
        match field.id() {
            Some(id) => self.entry_of(id),
            None => self.place(None, self.metadata.follow(field)?),
        }
    }

    /// Makes a node's entry, and those of the scopes round it that have none yet.
    fn place(&mut self, id: Option<MdId>, node: Node<'m>) -> Option<UnitEntryId> {
        tag_of(&node)?;
        let mut parent = self.unit.root();
        let mut missing = vec![(id, node)];
        while let Some((_, inner)) = missing.last().filter(|_| missing.len() < MAX_SCOPE_DEPTH) {
            // A definition stands apart from the class that declares it.
            let Some(scope) = inner.field("scope").id().filter(|_| inner.field("declaration").id().is_none()) else {
                break;
            };
            if let Some(&known) = self.entries.get(&scope) {
                parent = known;
                break;
            }
            let Some(outer) = self.metadata.node(scope) else { break };
            missing.push((Some(scope), outer));
        }
        for (id, node) in missing.into_iter().rev() {
            parent = self.add_entry(parent, id, node).unwrap_or(parent);
        }
        Some(parent)
    }

    pub(super) fn add_entry(&mut self, parent: UnitEntryId, id: Option<MdId>, node: Node<'m>) -> Option<UnitEntryId> {
        let entry = self.unit.add(parent, tag_of(&node)?);
        self.entries.extend(id.map(|id| (id, entry)));
        let is_inlined = id.is_some_and(|id| self.inlined.contains(&id));
        if is_inlined {
            self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        }
        self.unfilled.push((entry, node));
        Some(entry)
    }

    /// Gives the members of a tuple their entries within another. One that has a scope has only one entry, but several
    /// lists may share a bound, an enumerator or a template's parameter.
    pub(super) fn add_children(&mut self, parent: UnitEntryId, list: Field<'m>, depth: usize) {
        for item in self.items(list) {
            let Some(node) = self.metadata.follow(item) else { continue };
            match tag_of(&node) {
                Some(gimli::DW_TAG_GNU_template_parameter_pack) if depth == 0 => {
                    let pack = self.unit.add(parent, gimli::DW_TAG_GNU_template_parameter_pack);
                    self.set_string(pack, gimli::DW_AT_name, text(&node, "name"));
                    self.add_children(pack, node.field("value"), depth + 1);
                }
                // These lead to no further lists, so a cycle cannot go on making entries.
                _ if node.kind.starts_with(b"DITemplate")
                    || matches!(node.kind, b"DISubrange" | b"DIEnumerator")
                    || node.kind == b"DIDerivedType" && !self.is_named_elsewhere(&node) =>
                {
                    self.add_entry(parent, None, node);
                }
                _ => _ = self.entry(item),
            }
        }
    }

    fn is_named_elsewhere(&self, member: &Node) -> bool {
        let is_part = matches!(tag_of(member), Some(gimli::DW_TAG_member | gimli::DW_TAG_inheritance));
        !is_part || member.field("flags").has("DIFlagStaticMember")
    }

    pub(super) fn fill_entries(&mut self) {
        while !self.unfilled.is_empty() {
            for (entry, node) in std::mem::take(&mut self.unfilled) {
                self.fill(entry, &node);
            }
        }
    }

    fn fill(&mut self, entry: UnitEntryId, node: &Node<'m>) {
        if node.kind == b"DILexicalBlock" {
            return;
        }
        self.set_string(entry, gimli::DW_AT_linkage_name, text(node, "linkageName"));
        if let Some(line @ 1..) = node.field("line").int() {
            let file = self.file(node.field("file").id());
            self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set_number(entry, gimli::DW_AT_decl_line, Some(line));
        }
        if matches!(node.kind, b"DISubprogram" | b"DICompositeType" | b"DIGlobalVariable") {
            self.add_children(entry, node.field("templateParams"), 0);
        }
        if let Some(declaration) = self.entry(node.field("declaration")).filter(|&other| other != entry) {
            return self.set(entry, gimli::DW_AT_specification, AttributeValue::UnitRef(declaration));
        }
        self.set_string(entry, gimli::DW_AT_name, text(node, "name"));
        self.set_number(entry, gimli::DW_AT_alignment, node.field("align").int().map(|bits| bits / 8));
        let lists = [node.field("flags"), node.field("spFlags")];
        if lists.iter().any(|list| !list.0.is_empty()) {
            let has = |flag: &str| lists.iter().any(|list| list.has(flag));
            FLAGS.iter().for_each(|&(flag, attribute)| self.set_flag(entry, attribute, has(flag)));
            for &(_, attribute, value) in NUMBERED_FLAGS.iter().filter(|(flag, ..)| has(flag)) {
                self.set(entry, attribute, AttributeValue::Data1(value));
            }
        }
        REFERENCES.iter().for_each(|&(field, attribute)| self.set_reference(entry, attribute, node.field(field)));
        match node.kind {
            b"DISubprogram" => self.fill_subprogram(entry, node),
            b"DINamespace" => {
                self.set_flag(entry, gimli::DW_AT_export_symbols, node.field("exportSymbols").has("true"))
            }
            b"DIGlobalVariable" => {
                self.set_reference(entry, gimli::DW_AT_type, node.field("type"));
                self.set_flag(entry, gimli::DW_AT_external, !node.field("isLocal").has("true"));
                self.set_flag(entry, gimli::DW_AT_declaration, node.field("isDefinition").has("false"));
            }
            _ => {
                self.set_reference(entry, gimli::DW_AT_type, node.field("type"));
                self.fill_type(entry, node);
            }
        }
    }

    fn fill_subprogram(&mut self, entry: UnitEntryId, node: &Node<'m>) {
        self.set_flag(entry, gimli::DW_AT_external, !node.field("spFlags").has("DISPFlagLocalToUnit"));
        self.set_flag(entry, gimli::DW_AT_declaration, !is_definition(node));
        if let Some(index) = node.field("virtualIndex").int().and_then(|index| u64::try_from(index).ok()) {
            let mut place = gimli::write::Expression::new();
            place.op_constu(index);
            self.set(entry, gimli::DW_AT_vtable_elem_location, AttributeValue::Exprloc(place));
        }
        // The parameters of a definition are among its variables.
        if let Some(ty) = self.metadata.follow(node.field("type")) {
            self.add_prototype(entry, &ty, !is_definition(node));
        }
    }
}
