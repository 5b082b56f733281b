//! What the kernel will be told of a program's surroundings: its context, and the sizes of its maps and sections.

use std::cell::RefCell;

use super::Number;
use super::machine::Machine;
use super::state::{Content, Pointer, Region, State};
use crate::ir::hash::Map;
use crate::ir::metadata::Node;
use crate::ir::{Function, MdId, Module, SymbolId};
use crate::targets::bpf::btf::{listed, number, tag, unqualified};
use crate::targets::bpf::data::{self, Places};

/// A context that leads to a packet.
struct PacketContext {
    name: &'static str,
    /// How the sections of its programs start, up to any `/`.
    sections: &'static [&'static str],
    /// The offsets of `data` and of `data_meta`.
    start: i16,
    metadata: i16,
}

const PACKET_CONTEXTS: [PacketContext; 2] = [
    PacketContext { name: "xdp_md", sections: &["xdp", "xdp.frags"], start: 0, metadata: 8 },
    PacketContext {
        name: "__sk_buff",
        sections: &["tc", "tcx", "classifier", "action", "netkit", "cgroup_skb", "sk_skb", "flow_dissector"],
        start: 76,
        metadata: 140,
    },
];

/// The types of map whose lookups give plain memory: hashes and arrays, also for each CPU, LRU hashes and tries.
const PLAIN_MAPS: [u64; 7] = [1, 2, 5, 6, 9, 10, 11];

pub(super) fn is_metadata_field(start: i16, offset: i16) -> bool {
    PACKET_CONTEXTS.iter().any(|context| (context.start, context.metadata) == (start, offset))
}

pub(super) fn may_be_packet_field(offset: i16) -> bool {
    PACKET_CONTEXTS.iter().any(|context| [context.start, context.start + 4, context.metadata].contains(&offset))
}

pub(super) struct Objects<'a> {
    pub module: &'a Module,
    places: &'a Places,
    value_sizes: RefCell<Map<SymbolId, Option<u32>>>,
}

impl<'a> Objects<'a> {
    pub fn new(module: &'a Module, places: &'a Places) -> Self {
        Objects { module, places, value_sizes: RefCell::default() }
    }

    /// The state in which a function starts. The verifier judges a static one anew for each call.
    pub fn entry(&self, function: &Function) -> State {
        let symbol = &self.module.symbols[function.symbol];
        let section = symbol.section.as_deref().and_then(|name| name.trim_start_matches('?').split('/').next());
        let is_program = section.is_some_and(|kind| !kind.starts_with(".text") && kind != "freplace");
        let mut state = State::new();
        for (index, param) in function.signature.params.iter().enumerate().take(5) {
            let is_context = is_program && index == 0 && !symbol.is_local();
            let packet = match section {
                Some(kind) if is_context => PACKET_CONTEXTS.iter().find(|context| context.sections.contains(&kind)),
                _ if param.ty.is_pointer() => self.declared_context(function, index),
                _ => None,
            };
            state.registers[1 + index] = match is_context || packet.is_some() {
                true => Content::Pointer(Pointer::to(Region::Context(packet.map(|context| context.start)))),
                false => Machine::unknown(param.ty, Number::any(), !symbol.is_local()),
            };
        }
        state
    }

    /// The context that the source says a parameter points to, unless an optimizer has changed the parameters.
    fn declared_context(&self, function: &Function, index: usize) -> Option<&'static PacketContext> {
        let metadata = &self.module.metadata;
        let prototype = metadata.follow(metadata.node(function.origin.debug)?.field("type"))?;
        let types = metadata.follow(prototype.field("types"))?;
        if types.fields.len() != 1 + function.signature.params.len() {
            return None;
        }
        let name = self.pointee(types.item(1 + index).id()?)?.field("name").string()?;
        PACKET_CONTEXTS.iter().find(|context| context.name.as_bytes() == &*name)
    }

    fn pointee(&self, pointer: MdId) -> Option<Node<'a>> {
        let metadata = &self.module.metadata;
        let (_, node) = unqualified(metadata, pointer, true).filter(|(_, node)| tag(node) == b"pointer_type")?;
        Some(unqualified(metadata, node.field("baseType").id()?, true)?.1)
    }

    /// What a wide load of a symbol's address gives.
    pub fn address(&self, id: SymbolId, offset: i64) -> Content {
        let symbol = &self.module.symbols[id];
        if symbol.section.as_deref() == Some(".maps") {
            return Content::Pointer(Pointer::to(Region::Map(id)));
        }
        let (Some(section), Some((at, size))) = (data::plain_section(symbol), self.places.extent(id)) else {
            return Content::Pointer(Pointer::to(Region::Unknown));
        };
        let region = Region::Memory { size, is_constant: section.starts_with(".rodata") };
        Content::Pointer(Pointer { fixed: at + offset, ..Pointer::to(region) })
    }

    /// Of the memory that a lookup in a map gives.
    pub fn value_size(&self, map: SymbolId) -> Option<u32> {
        *self.value_sizes.borrow_mut().entry(map).or_insert_with(|| self.read_value_size(map))
    }

    fn read_value_size(&self, map: SymbolId) -> Option<u32> {
        let metadata = &self.module.metadata;
        let variable = metadata.follow(metadata.node(self.module.symbols[map].debug?)?.field("var"))?;
        let (_, definition) = unqualified(metadata, variable.field("type").id()?, true)?;
        let members: Vec<Node> = listed(metadata, definition.field("elements")).collect();
        let field = |name: &str| {
            let member =
                members.iter().find(|member| member.field("name").string().as_deref() == Some(name.as_bytes()))?;
            self.pointee(member.field("baseType").id()?)
        };
        // A number is written as the length of an array.
        let count = |name| Some(number(&listed(metadata, field(name)?.field("elements")).next()?, "count"));
        let size = count("value_size").or_else(|| Some(number(&field("value")?, "size") / 8))?;
        if PLAIN_MAPS.contains(&count("type")?) && size > 0 { size.try_into().ok() } else { None }
    }
}
