//! Map definitions. A loader reads one from the type of a variable in `.maps`.

use super::types::BtfType;
use crate::ir::SymbolId;
use crate::{Error, Result};

/// The kinds of map, numbered as `enum bpf_map_type`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum MapKind {
    /// A hash table.
    Hash = 1,
    /// An array, whose keys are 32-bit indices.
    Array = 2,
    /// Programs, for `Helper::TAIL_CALL`.
    ProgramArray = 3,
    /// Perf's buffers, one for each CPU.
    PerfEventArray = 4,
    /// A hash table with a value for each CPU.
    PerCpuHash = 5,
    /// An array with a value for each CPU.
    PerCpuArray = 6,
    /// Stack traces, for `Helper::GET_STACKID`.
    StackTrace = 7,
    /// Control groups.
    CgroupArray = 8,
    /// A hash table that drops old entries when it is full.
    LruHash = 9,
    /// The same with a value for each CPU.
    LruPerCpuHash = 10,
    /// A table that finds the longest matching prefix.
    LpmTrie = 11,
    /// An array of maps. See [`Map::array_of_maps`].
    ArrayOfMaps = 12,
    /// A hash table of maps. See [`Map::hash_of_maps`].
    HashOfMaps = 13,
    /// An array of network devices to redirect packets to.
    DeviceMap = 14,
    /// An array of sockets.
    SocketMap = 15,
    /// CPUs to redirect packets to.
    CpuMap = 16,
    /// `AF_XDP` sockets to redirect packets to.
    XdpSocketMap = 17,
    /// A hash table of sockets.
    SocketHash = 18,
    /// Values without keys, first in and first out.
    Queue = 22,
    /// Values without keys, last in and first out.
    Stack = 23,
    /// A value for each socket.
    SocketStorage = 24,
    /// A hash table of network devices.
    DeviceHash = 25,
    /// Records from programs to user space.
    RingBuffer = 27,
    /// A value for each inode.
    InodeStorage = 28,
    /// A value for each task.
    TaskStorage = 29,
    /// A set that may claim to hold more than it does.
    BloomFilter = 30,
    /// Records from user space to programs.
    UserRingBuffer = 31,
}

/// The definition of a map.
#[derive(Clone, Debug)]
#[must_use]
pub struct Map {
    kind: MapKind,
    entries: u32,
    key: Option<BtfType>,
    value: Option<BtfType>,
    flags: u32,
    pinned: bool,
    /// For a map of maps, what those are like, and the ones that it starts with.
    inner: Option<Box<Map>>,
    pub(super) held: Vec<SymbolId>,
}

impl Map {
    /// A map with room for this many entries, and as yet no types.
    pub fn new(kind: MapKind, entries: u32) -> Map {
        Map { kind, entries, key: None, value: None, flags: 0, pinned: false, inner: None, held: Vec::new() }
    }

    /// A hash table.
    pub fn hash(key: &BtfType, value: &BtfType, entries: u32) -> Map {
        Map::new(MapKind::Hash, entries).key(key).value(value)
    }

    /// An array, whose keys are 32-bit indices.
    pub fn array(value: &BtfType, entries: u32) -> Map {
        Map::new(MapKind::Array, entries).key(&BtfType::U32).value(value)
    }

    /// A ring buffer. The kernel wants a power of two that is at least a page.
    pub fn ring_buffer(bytes: u32) -> Map {
        Map::new(MapKind::RingBuffer, bytes)
    }

    /// An array of maps that are like `inner`. A lookup in it gives a map, which helpers take like any other.
    pub fn array_of_maps(inner: &Map, entries: u32) -> Map {
        Map { inner: Some(Box::new(inner.clone())), ..Map::new(MapKind::ArrayOfMaps, entries).key(&BtfType::U32) }
    }

    /// A hash table of such maps.
    pub fn hash_of_maps(key: &BtfType, inner: &Map, entries: u32) -> Map {
        Map { inner: Some(Box::new(inner.clone())), ..Map::new(MapKind::HashOfMaps, entries).key(key) }
    }

    /// The maps that the loader puts into a map of maps, at the 32-bit keys 0, 1 and so on.
    pub fn holding(self, maps: &[SymbolId]) -> Map {
        Map { held: maps.to_vec(), ..self }
    }

    /// The type of its keys.
    pub fn key(self, ty: &BtfType) -> Map {
        Map { key: Some(ty.clone()), ..self }
    }

    /// The type of its values.
    pub fn value(self, ty: &BtfType) -> Map {
        Map { value: Some(ty.clone()), ..self }
    }

    /// Its `BPF_F_` flags.
    pub fn flags(self, flags: u32) -> Map {
        Map { flags, ..self }
    }

    /// The loader pins it by its name, or reuses the map that is pinned there.
    pub fn pinned(self) -> Map {
        Map { pinned: true, ..self }
    }

    /// Finds what a loader would refuse of a map of maps.
    fn check_inner(&self) -> std::result::Result<(), &'static str> {
        let holds_maps = |map: &Map| matches!(map.kind, MapKind::ArrayOfMaps | MapKind::HashOfMaps);
        match &self.inner {
            None if holds_maps(self) => Err("needs an inner map: see `Map::array_of_maps`"),
            None if !self.held.is_empty() => Err("is no map of maps, and can hold none"),
            Some(inner) if holds_maps(inner) || inner.pinned => Err("has an inner map that holds maps or is pinned"),
            Some(_) if self.value.is_some() => Err("holds maps, and can have no other type of value"),
            _ if self.held.len() > self.entries as usize => Err("holds more maps than it has entries"),
            _ if !self.held.is_empty() && self.key.as_ref().is_none_or(|key| key.size() != 4) => {
                Err("needs keys of 32 bits to hold maps from the start")
            }
            _ => Ok(()),
        }
    }

    /// A struct of pointers: a number is the length of the array that one points to.
    pub(super) fn definition(&self, name: &str) -> Result<BtfType> {
        self.check_inner().map_err(|fault| Error::invalid(format!("the map `{name}` {fault}")))?;
        let numbers = [
            ("type", self.kind as u32),
            ("max_entries", self.entries),
            ("map_flags", self.flags),
            ("pinning", self.pinned.into()),
        ];
        let mut fields = Vec::new();
        for (field, number) in numbers.into_iter().filter(|&(_, number)| number != 0) {
            fields.push((field, BtfType::pointer(&BtfType::number(number)?)?));
        }
        for (field, ty) in [("key", &self.key), ("value", &self.value)] {
            if let Some(ty) = ty {
                ty.check_storable()?;
                fields.push((field, BtfType::pointer(ty)?));
            }
        }
        if let Some(inner) = &self.inner {
            // A flexible array, which the addresses of the held maps follow.
            let pointer = BtfType::pointer(&inner.definition(&format!("{name}_inner"))?)?;
            fields.push(("values", BtfType::array(&pointer, 0)?));
        }
        BtfType::structure(&format!("{name}_definition"), &fields)
    }
}
