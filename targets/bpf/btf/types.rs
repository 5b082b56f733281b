//! From debug metadata to BTF types.
//!
//! Kernel headers tie thousands of structs together by pointers, and a loader needs few of them. So each type is asked
//! for with a depth, and a named struct that is only ever behind a member's pointer stays a forward declaration.
//! A type has its number from the first request on, and is described again if a later request is deeper.

use super::names;
use super::table::{Kind, Record, Scope, Table, TypeId};
use crate::ir::metadata::{Field, Node};
use crate::ir::{MdId, Metadata};
use crate::{Error, Result};

/// Bounds a walk through typedefs and qualifiers, which bad metadata may tie in a circle.
const LONGEST_CHAIN: usize = 256;
const WHOLE_DECLARATION: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    Unseen,
    /// The name of a struct is enough.
    Pointee,
    /// The layout is needed, but not that of what pointers lead to.
    Member,
    Whole,
    /// A map's definition: the layouts behind its members' pointers are needed too.
    Map,
}

pub(super) struct Types<'a> {
    pub table: Table,
    metadata: &'a Metadata,
    known: Vec<(TypeId, Depth)>,
    pending: Vec<MdId>,
    index_type: Option<TypeId>,
}

pub(in super::super) fn tag<'a>(node: &Node<'a>) -> &'a [u8] {
    node.field("tag").0.strip_prefix(b"DW_TAG_").unwrap_or_default()
}

pub(in super::super) fn number(node: &Node, field: &str) -> u64 {
    node.field(field).int().unwrap_or(0) as u64
}

/// The type behind any qualifiers and, if asked, typedefs.
pub(in super::super) fn unqualified(metadata: &Metadata, mut id: MdId, typedefs: bool) -> Option<(MdId, Node<'_>)> {
    for _ in 0..LONGEST_CHAIN {
        let node = metadata.node(id)?;
        match tag(&node) {
            b"const_type" | b"volatile_type" | b"restrict_type" | b"atomic_type" => {}
            b"typedef" if typedefs => {}
            _ => return Some((id, node)),
        }
        id = node.field("baseType").id()?;
    }
    None
}

/// The nodes of a list.
pub(in super::super) fn listed<'a>(metadata: &'a Metadata, list: Field<'a>) -> impl Iterator<Item = Node<'a>> {
    let items = metadata.follow(list).map(|list| list.fields).unwrap_or_default();
    items.into_iter().filter_map(|(_, item)| metadata.follow(item))
}

impl<'a> Types<'a> {
    pub fn new(metadata: &'a Metadata) -> Self {
        let known = vec![(0, Depth::Unseen); metadata.ids().count()];
        Types { table: Table::new(), metadata, known, pending: Vec::new(), index_type: None }
    }

    /// The number of a type, which `finish` will describe.
    pub fn request(&mut self, mut id: Option<MdId>, depth: Depth) -> TypeId {
        // BTF has no `_Atomic`.
        for _ in 0..LONGEST_CHAIN {
            match id.filter(|&id| self.metadata.text(id).starts_with(b"!DIDerivedType(tag: DW_TAG_atomic_type")) {
                Some(atomic) => id = self.metadata.node(atomic).and_then(|node| node.field("baseType").id()),
                None => break,
            }
        }
        if depth == Depth::Map {
            id = id.map(|id| unwrapped(self.metadata, id));
        }
        let Some((id, known)) = id.and_then(|id| Some((id, self.known.get_mut(id.0 as usize)?))) else { return 0 };
        if known.1 == Depth::Unseen {
            known.0 = self.table.add(Record::default());
        }
        if depth > known.1 {
            known.1 = depth;
            self.pending.push(id);
        }
        known.0
    }

    pub fn finish(&mut self) -> Result<()> {
        let mut described = vec![Depth::Unseen; self.known.len()];
        while let Some(id) = self.pending.pop() {
            let (number, depth) = self.known[id.0 as usize];
            let before = std::mem::replace(&mut described[id.0 as usize], depth);
            if before != depth {
                let node = self.metadata.node(id).ok_or_else(|| Error::invalid(format!("!{} is no type", id.0)))?;
                let record = self.describe(&node, number, depth, before)?;
                self.table.set(number, record);
            }
        }
        Ok(())
    }

    fn name(&mut self, node: &Node) -> u32 {
        let Some(name) = node.field("name").string() else { return 0 };
        // The kernel does not look at the name of a number's type, and C's have blanks.
        if node.kind == b"DIBasicType" {
            self.table.string(&name)
        } else {
            self.table.string(&names::identifier(&name))
        }
    }

    fn describe(&mut self, node: &Node<'a>, id: TypeId, depth: Depth, before: Depth) -> Result<Record> {
        let base = node.field("baseType").id();
        let mut modifier = |kind| Record::new(kind, 0, self.request(base, depth));
        Ok(match (node.kind, tag(node)) {
            (b"DIBasicType", _) => self.basic(node),
            (b"DISubroutineType", _) => {
                self.prototype(node, if depth < Depth::Whole { Depth::Pointee } else { depth }, None)
            }
            (_, b"const_type") => modifier(Kind::Const),
            (_, b"volatile_type") => modifier(Kind::Volatile),
            (_, b"restrict_type") => modifier(Kind::Restrict),
            (_, b"typedef") => {
                if before == Depth::Unseen {
                    self.declaration_tags(node, id, WHOLE_DECLARATION);
                }
                Record::new(Kind::Typedef, self.name(node), self.request(base, depth))
            }
            (_, b"pointer_type" | b"reference_type" | b"rvalue_reference_type") => self.pointer(node, depth),
            (_, b"array_type") => self.array(node, depth),
            (_, b"enumeration_type") => self.enumeration(node)?,
            (_, b"structure_type" | b"class_type" | b"union_type") => self.aggregate(node, id, depth, before)?,
            (_, b"variant_part") => self.variants(node)?,
            _ => self.bytes(number(node, "size")),
        })
    }

    fn basic(&mut self, node: &Node) -> Record {
        let bits = number(node, "size") as u32;
        let encoding = match node.field("encoding").0 {
            b"DW_ATE_float" => return Record::new(Kind::Float, self.name(node), bits / 8),
            b"DW_ATE_signed" | b"DW_ATE_signed_char" => 1,
            b"DW_ATE_boolean" => 4,
            _ => 0,
        };
        match bits {
            8 | 16 | 32 | 64 | 128 => Record::new(Kind::Int, self.name(node), bits / 8).with(&[encoding << 24 | bits]),
            _ => self.bytes(bits.into()),
        }
    }

    /// Stands for a type that BTF cannot describe.
    fn bytes(&mut self, bits: u64) -> Record {
        Record::new(Kind::Struct, 0, (bits / 8) as u32)
    }

    fn annotations(&self, node: &Node<'a>, key: &'static str) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let pairs = listed(self.metadata, node.field("annotations"));
        pairs.filter(move |pair| pair.item(0).string().as_deref() == Some(key.as_bytes())).map(|pair| pair.item(1))
    }

    pub fn declaration_tags(&mut self, node: &Node<'a>, of: TypeId, component: u32) {
        for text in self.annotations(node, "btf_decl_tag").filter_map(Field::string) {
            let name = self.table.string(&text);
            self.table.add(Record::new(Kind::DeclarationTag, name, of).with(&[component]));
        }
    }

    fn pointer(&mut self, node: &Node<'a>, depth: Depth) -> Record {
        let tags: Vec<_> = self.annotations(node, "btf_type_tag").filter_map(Field::string).collect();
        // The kernel looks into what a tagged pointer, such as a `__kptr`, leads to.
        let depth = match depth {
            Depth::Pointee | Depth::Member if tags.is_empty() => Depth::Pointee,
            _ => depth.max(Depth::Whole),
        };
        let mut pointee = self.request(node.field("baseType").id(), depth);
        for text in tags {
            let name = self.table.string(&text);
            pointee = self.table.add(Record::new(Kind::TypeTag, name, pointee));
        }
        Record::new(Kind::Pointer, 0, pointee)
    }

    fn array(&mut self, node: &Node<'a>, depth: Depth) -> Record {
        let index = *self.index_type.get_or_insert_with(|| {
            let name = self.table.string(b"__ARRAY_SIZE_TYPE__");
            self.table.add(Record::new(Kind::Int, name, 4).with(&[32]))
        });
        let count = |range: Node| range.field("count").int().unwrap_or(0).max(0) as u32;
        let counts: Vec<u32> = listed(self.metadata, node.field("elements")).map(count).collect();
        let of = |element, count| Record::new(Kind::Array, 0, 0).with(&[element, index, count]);
        let element = self.request(node.field("baseType").id(), depth.max(Depth::Member));
        let element = counts.iter().skip(1).rev().fold(element, |element, &count| self.table.add(of(element, count)));
        of(element, counts.first().copied().unwrap_or(0))
    }

    fn enumeration(&mut self, node: &Node<'a>) -> Result<Record> {
        let base = node.field("baseType").id().and_then(|base| unqualified(self.metadata, base, true));
        let signed = base.is_some_and(|(_, base)| base.field("encoding").0.starts_with(b"DW_ATE_signed"));
        let bits = node.field("size").int().unwrap_or(32) as u32;
        if ![8, 16, 32, 64].contains(&bits) {
            return Ok(self.bytes(bits.into()));
        }
        let mut record = Record::new(if bits > 32 { Kind::Enum64 } else { Kind::Enum }, self.name(node), bits / 8);
        let mut count = 0;
        for enumerator in listed(self.metadata, node.field("elements")) {
            let value = number(&enumerator, "value");
            record.0.extend([self.name(&enumerator), value as u32]);
            record.0.extend((bits > 32).then_some((value >> 32) as u32));
            count += 1;
        }
        Ok(record.counting(within_limit(count)?).flagged(signed))
    }

    fn aggregate(&mut self, node: &Node<'a>, id: TypeId, depth: Depth, before: Depth) -> Result<Record> {
        let name = self.name(node);
        let is_union = tag(node) == b"union_type";
        let is_forward = |depth| depth == Depth::Unseen || name != 0 && depth == Depth::Pointee;
        if is_forward(depth) || node.field("flags").has("DIFlagFwdDecl") {
            return Ok(Record::new(Kind::Forward, name, 0).flagged(is_union));
        }
        let mut record =
            Record::new(if is_union { Kind::Union } else { Kind::Struct }, name, (number(node, "size") / 8) as u32);
        let mut count = 0;
        let mut has_bitfield = false;
        let mut is_far = false;
        // The kernel wants members in the order of their offsets, and rustc lists them as they were declared.
        let mut members: Vec<_> = listed(self.metadata, node.field("elements")).filter(is_member).collect();
        // A loader takes each member of a map's definition for a setting, and Rust's markers are none.
        members.retain(|member| depth != Depth::Map || !is_marker(self.metadata, member));
        crate::ir::sort_by_key(&mut members, |member| number(member, "offset"));
        for member in members {
            let depth = match (depth, member.field("name").0) {
                (Depth::Map, b"\"key\"" | b"\"value\"") => Depth::Whole,
                (Depth::Map, _) => Depth::Map,
                _ => Depth::Member,
            };
            let width = if member.field("flags").has("DIFlagBitField") { number(&member, "size") } else { 0 };
            let offset = number(&member, "offset");
            has_bitfield |= width != 0;
            is_far |= offset >= 1 << 24;
            let ty = self.request(member.field("baseType").id(), depth);
            record.0.extend([self.name(&member), ty, (width << 24 | offset) as u32]);
            if is_forward(before) {
                self.declaration_tags(&member, id, count as u32);
            }
            count += 1;
        }
        for (_, element) in self.metadata.follow(node.field("elements")).map(|list| list.fields).unwrap_or_default() {
            // rustc gives an enum with data no other element, so this one does not upset the order.
            if count == 0 && element.id().is_some_and(|id| is_variant_part(self.metadata, id)) {
                record.0.extend([0, self.request(element.id(), Depth::Member), 0]);
                count += 1;
            }
        }
        if has_bitfield && is_far {
            return Err(Error::limit("BTF cannot describe a struct with bitfields that is over 2 MiB"));
        }
        if is_forward(before) {
            self.declaration_tags(node, id, WHOLE_DECLARATION);
        }
        Ok(record.counting(within_limit(count)?).flagged(has_bitfield))
    }

    /// The inside of a Rust enum with data is a union of its discriminant and its variants.
    fn variants(&mut self, node: &Node<'a>) -> Result<Record> {
        let discriminant = self.metadata.follow(node.field("discriminator"));
        let discriminant = discriminant.map(|member| (self.table.string(b"discriminant"), member));
        let variants = listed(self.metadata, node.field("elements")).filter(is_member);
        let members: Vec<_> =
            discriminant.into_iter().chain(variants.map(|member| (self.name(&member), member))).collect();
        let size = (number(node, "size") / 8) as u32;
        let mut record = Record::new(Kind::Union, 0, size);
        for (name, member) in &members {
            let ty = self.request(member.field("baseType").id(), Depth::Member);
            record.0.extend(match number(member, "offset") as u32 {
                0 => [*name, ty, 0],
                // The discriminant may lie in a niche of a variant, but the members of a union have no offsets.
                offset => {
                    [0, self.table.add(Record::new(Kind::Struct, 0, size).with(&[*name, ty, offset]).counting(1)), 0]
                }
            });
        }
        Ok(record.counting(within_limit(members.len())?))
    }

    /// The kernel wants the parameters of a function that has code to be named.
    fn prototype(&mut self, node: &Node<'a>, depth: Depth, parameters: Option<&[Node<'a>]>) -> Record {
        let types = self.metadata.follow(node.field("types")).map(|list| list.fields).unwrap_or_default();
        let result = self.request(types.first().and_then(|(_, ty)| ty.id()), depth);
        let mut record = Record::new(Kind::Prototype, 0, result);
        for (position, (_, ty)) in types.iter().enumerate().skip(1).take(Record::MOST_ITEMS) {
            let name = parameters.filter(|_| ty.id().is_some()).map_or(0, |parameters| {
                let parameter = parameters.iter().find(|parameter| number(parameter, "arg") == position as u64);
                match parameter.map_or(0, |parameter| self.name(parameter)) {
                    0 => self.table.string(format!("arg{position}").as_bytes()),
                    name => name,
                }
            });
            record.0.extend([name, self.request(ty.id(), depth)]);
        }
        let count = (record.0.len() - 3) / 2;
        record.counting(count)
    }

    /// A function without a `DISubprogram` is given as `long name(void)`.
    pub fn function(&mut self, name: &[u8], subprogram: Option<MdId>, scope: Scope) -> TypeId {
        let node = subprogram.and_then(|id| self.metadata.node(id));
        let retained = node.iter().flat_map(|node| listed(self.metadata, node.field("retainedNodes")));
        let parameters: Vec<_> = retained.filter(|variable| number(variable, "arg") != 0).collect();
        let prototype = match node.as_ref().and_then(|node| self.metadata.follow(node.field("type"))) {
            Some(ty) => self.prototype(&ty, Depth::Whole, Some(&parameters)),
            None => {
                let long = self.table.string(b"long");
                Record::new(Kind::Prototype, 0, self.table.add(Record::new(Kind::Int, long, 8).with(&[1 << 24 | 64])))
            }
        };
        let prototype = self.table.add(prototype);
        // The symbol of a static function may have a suffix that is no part of an identifier.
        let source_name = if matches!(scope, Scope::Static) { node.as_ref().map(|node| self.name(node)) } else { None };
        // A loader looks an extern up by its name, and knows the others by their places.
        let name = if matches!(scope, Scope::Extern) { name.into() } else { names::identifier(name) };
        let name = source_name.filter(|&name| name != 0).unwrap_or_else(|| self.table.string(&name));
        let id = self.table.add(Record::new(Kind::Function, name, prototype).counting(scope as usize));
        for parameter in &parameters {
            self.declaration_tags(parameter, id, number(parameter, "arg") as u32 - 1);
        }
        node.inspect(|node| self.declaration_tags(node, id, WHOLE_DECLARATION));
        id
    }

    /// `debug` is a `DIGlobalVariableExpression`.
    pub fn variable(&mut self, name: &[u8], debug: MdId, scope: Scope, depth: Depth) -> Option<TypeId> {
        let node = self.metadata.follow(self.metadata.node(debug)?.field("var"))?;
        // A loader finds the symbol of any but a static variable by its name. So one that has to be renamed is static.
        let is_renamed = matches!(scope, Scope::Global) && depth != Depth::Map && !names::has_plain_characters(name);
        let scope = if is_renamed { Scope::Static } else { scope };
        let name = self.table.string(&if matches!(scope, Scope::Static) { names::variable(name) } else { name.into() });
        let ty = self.request(node.field("type").id(), depth);
        let id = self.table.add(Record::new(Kind::Variable, name, ty).with(&[scope as u32]));
        self.declaration_tags(&node, id, WHOLE_DECLARATION);
        Some(id)
    }
}

fn is_member(node: &Node) -> bool {
    tag(node) == b"member" && !node.field("flags").has("DIFlagStaticMember")
}

fn is_variant_part(metadata: &Metadata, id: MdId) -> bool {
    let text = metadata.text(id);
    text.strip_prefix(b"distinct ").unwrap_or(text).starts_with(b"!DICompositeType(tag: DW_TAG_variant_part")
}

/// The struct that a member is, if it is one.
fn struct_of<'a>(metadata: &'a Metadata, member: &Node) -> Option<(MdId, Node<'a>)> {
    unqualified(metadata, member.field("baseType").id()?, true).filter(|(_, node)| tag(node) == b"structure_type")
}

/// Whether a member is a struct of no bytes, such as a `PhantomData`.
fn is_marker(metadata: &Metadata, member: &Node) -> bool {
    struct_of(metadata, member).is_some_and(|(_, node)| number(&node, "size") == 0)
}

/// A map's definition without the structs that only hold it, such as an `UnsafeCell`. libbpf knows no wrappers.
fn unwrapped(metadata: &Metadata, outer: MdId) -> MdId {
    let inner = |&id: &MdId| {
        let (_, node) = unqualified(metadata, id, true).filter(|(_, node)| tag(node) == b"structure_type")?;
        let mut members =
            listed(metadata, node.field("elements")).filter(|member| is_member(member) && !is_marker(metadata, member));
        let (inner, _) = struct_of(metadata, &members.next()?)?;
        members.next().is_none().then_some(inner)
    };
    std::iter::successors(Some(outer), inner).take(LONGEST_CHAIN).last().unwrap_or(outer)
}

pub(super) fn within_limit(count: usize) -> Result<usize> {
    match count <= Record::MOST_ITEMS {
        true => Ok(count),
        false => Err(Error::limit(format!("a BTF type has at most {} members", Record::MOST_ITEMS))),
    }
}
