//! The types and strings of a `.BTF` section.

use crate::ir::hash::Map;
use object::{Endian, Endianness};
use smallvec::SmallVec;

pub(super) const MAGIC: u16 = 0xeb9f;
const HEADER_BYTES: u32 = 24;

/// The number of a type; 0 is `void`.
pub(super) type TypeId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Int = 1,
    Pointer,
    Array,
    Struct,
    Union,
    Enum,
    Forward,
    Typedef,
    Volatile,
    Const,
    Restrict,
    Function,
    Prototype,
    Variable,
    Section,
    Float,
    DeclarationTag,
    TypeTag,
    Enum64,
}

/// Of a function or a variable.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Static,
    Global,
    Extern,
}

/// A type's words: its name, its kind with a count and a flag, its size or the type it refers to, and the rest.
#[derive(Clone, Default)]
pub(super) struct Record(pub SmallVec<[u32; 6]>);

impl Record {
    pub const MOST_ITEMS: usize = 0xffff;

    pub fn new(kind: Kind, name: u32, size_or_type: u32) -> Record {
        Record(SmallVec::from_slice(&[name, (kind as u32) << 24, size_or_type]))
    }

    pub fn counting(mut self, count: usize) -> Record {
        self.0[1] |= count as u32;
        self
    }

    pub fn flagged(mut self, flag: bool) -> Record {
        self.0[1] |= u32::from(flag) << 31;
        self
    }

    pub fn with(mut self, words: &[u32]) -> Record {
        self.0.extend_from_slice(words);
        self
    }
}

pub(super) struct Table {
    records: Vec<Record>,
    strings: Vec<u8>,
    offsets: Map<Box<[u8]>, u32>,
}

impl Table {
    pub fn new() -> Table {
        Table { records: Vec::new(), strings: vec![0], offsets: Map::default() }
    }

    pub fn string(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return 0;
        }
        self.offsets.get(text).copied().unwrap_or_else(|| {
            let offset = self.strings.len() as u32;
            self.strings.extend(text.iter().take_while(|&&byte| byte != 0).chain(&[0]));
            self.offsets.insert(text.into(), offset);
            offset
        })
    }

    pub fn add(&mut self, record: Record) -> TypeId {
        self.records.push(record);
        self.records.len() as TypeId
    }

    pub fn set(&mut self, id: TypeId, record: Record) {
        self.records[id as usize - 1] = record;
    }

    /// Where the next record will start in the section.
    pub fn end(&self) -> u32 {
        HEADER_BYTES + 4 * self.records.iter().map(|record| record.0.len() as u32).sum::<u32>()
    }

    pub fn bytes(&self, order: Endianness) -> Vec<u8> {
        let types = self.end() - HEADER_BYTES;
        let header = [HEADER_BYTES, 0, types, types, self.strings.len() as u32];
        let mut bytes = section(order, header.iter().chain(self.records.iter().flat_map(|record| &record.0)));
        bytes.extend(&self.strings);
        bytes
    }
}

/// The magic number and version that `.BTF` and `.BTF.ext` open with, and then these words.
pub(super) fn section<'a>(order: Endianness, words: impl Iterator<Item = &'a u32>) -> Vec<u8> {
    let mut bytes = [order.write_u16(MAGIC), [1, 0]].concat();
    words.for_each(|&word| bytes.extend(order.write_u32(word)));
    bytes
}
