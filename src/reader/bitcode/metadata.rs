//! The table of metadata. Strings, values and nodes share its numbers, and each function reuses those past the module's.
//! In the text only nodes have numbers, each its own.

use super::constants::{Typed, Value};
use super::stream::{Bits, Block, Fields};
use super::text::{List, Piece, Quoted, Word, numbered, put, when};
use super::types::Ty;
use super::{Decoder, block, damaged};
use crate::Result;
use crate::ir::hash::Map;

const VALUE: u64 = 2;
const TUPLE: u64 = 3;
const NAME: u64 = 4;
const DISTINCT_TUPLE: u64 = 5;
const LOCATION: u64 = 7;
const NAMED_LIST: u64 = 10;
const EXPRESSION: u64 = 29;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENTS: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;
const ARGUMENT_LIST: u64 = 46;

pub(super) enum Entry<'a> {
    String(&'a [u8]),
    Value(Typed),
    Node(u64),
    /// These two are written where they are used.
    Expression(String),
    Arguments(Vec<u64>),
}

#[derive(Default)]
pub(super) struct Metadata<'a> {
    pub entries: Vec<Entry<'a>>,
    kinds: Map<u64, Vec<u8>>,
    nodes: u64,
    /// Instructions spell their positions out, and equal ones must be one node. The module's, and the function's.
    locations: [Map<Location, u64>; 2],
    is_in_function: bool,
}

impl Metadata<'_> {
    fn new_node(&mut self) -> u64 {
        self.nodes += 1;
        self.nodes - 1
    }

    pub fn leave_function(&mut self, outer_entries: usize) {
        self.entries.truncate(outer_entries);
        self.locations[1] = Map::default();
    }
}

/// The fields of a `DILocation`'s record.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Location([u64; 8]);

impl Location {
    pub fn new(line: u64, column: u64, scope: u64, mut rest: Fields) -> Location {
        let [inlined_at, is_implicit, atom_group, atom_rank] = std::array::from_fn(|_| rest.optional());
        Location([0, line, column, scope, inlined_at, is_implicit, atom_group, atom_rank])
    }
}

/// An entry of the table.
#[derive(Clone, Copy)]
pub(super) struct Md(pub u64);

impl Piece for Md {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        match decoder.entry(self)? {
            Entry::String(text) => put!(decoder, out, "!", Quoted(text)),
            Entry::Value(value) => put!(decoder, out, *value),
            Entry::Node(number) => put!(decoder, out, "!", *number),
            Entry::Expression(text) => put!(decoder, out, text),
            Entry::Arguments(ids) => {
                put!(decoder, out, "!DIArgList(");
                for (index, &id) in ids.iter().enumerate() {
                    let Entry::Value(value) = decoder.entry(Md(id))? else {
                        return Err(damaged("a `DIArgList` holds something other than values"));
                    };
                    put!(decoder, out, when(index > 0, ", "), *value);
                }
                put!(decoder, out, ")");
            }
        }
        decoder.check_length(out)
    }
}

/// One more than the number of an entry, or 0.
pub(super) struct MdOrNull(pub u64);

impl Piece for MdOrNull {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        match self.0.checked_sub(1) {
            Some(id) => Md(id).put(decoder, out),
            None => "null".put(decoder, out),
        }
    }
}

impl<'a> Decoder<'a> {
    pub(super) fn entry(&self, Md(id): Md) -> Result<&Entry<'a>> {
        numbered(&self.metadata.entries, id, "metadata")
    }

    pub(super) fn read_metadata_kinds(&mut self, module: &Block) -> Result<()> {
        for (_, mut fields) in self.stream.read_inner(module, block::METADATA_KINDS)?.records() {
            self.metadata.kinds.insert(fields.take()?, fields.bytes());
        }
        Ok(())
    }

    /// Adds the metadata of the module or of a function to the table, and then writes its nodes, which refer ahead.
    pub(super) fn read_metadata(&mut self, outer: &Block<'a>, out: &mut String) -> Result<()> {
        let block = self.stream.read_inner(outer, block::METADATA)?;
        let mut next = self.metadata.nodes;
        for (code, fields) in block.records() {
            self.add_entries(code, fields, block.blob)?;
        }
        let mut name = Vec::new();
        for (code, mut fields) in block.records() {
            match code {
                VALUE | EXPRESSION | STRINGS | INDEX_OFFSET | INDEX | ARGUMENT_LIST => {}
                NAME => name = fields.bytes(),
                NAMED_LIST => put!(self, out, "!", Word(&name), " = !{", List(fields.0.iter().copied().map(Md)), "}\n"),
                GLOBAL_ATTACHMENTS => {
                    let symbol = fields.take()?;
                    for pair in fields.0.chunks(2) {
                        let mut text = String::new();
                        self.write_attachments(Fields(pair), "", &mut text)?;
                        self.global_attachments.entry(symbol).or_default().push(text);
                    }
                }
                _ => {
                    put!(self, out, "!", next, " = ");
                    if let TUPLE | DISTINCT_TUPLE = code {
                        let items = List(fields.0.iter().copied().map(MdOrNull));
                        put!(self, out, when(code == DISTINCT_TUPLE, "distinct "), "!{", items, "}");
                    } else {
                        self.debug_node(code, fields, out)?;
                    }
                    out.push('\n');
                    next += 1;
                }
            }
        }
        self.metadata.is_in_function = true;
        Ok(())
    }

    fn add_entries(&mut self, code: u64, mut fields: Fields, blob: &'a [u8]) -> Result<()> {
        let entry = match code {
            NAME | NAMED_LIST | GLOBAL_ATTACHMENTS | INDEX_OFFSET | INDEX => return Ok(()),
            STRINGS => return self.add_strings(fields, blob),
            VALUE => Entry::Value(Typed(Ty(fields.take()?), Value(fields.take()?))),
            ARGUMENT_LIST => Entry::Arguments(fields.0.to_vec()),
            EXPRESSION => Entry::Expression(self.debug_expression(fields)?),
            _ => {
                let number = self.metadata.new_node();
                if let (LOCATION, &[0, line, column, scope, ref rest @ ..]) = (code, fields.0) {
                    let location = Location::new(line, column, scope, Fields(rest));
                    self.metadata.locations[usize::from(self.metadata.is_in_function)].insert(location, number);
                }
                Entry::Node(number)
            }
        };
        self.metadata.entries.push(entry);
        Ok(())
    }

    /// The blob has the lengths of all strings, and then their characters.
    fn add_strings(&mut self, mut fields: Fields, blob: &'a [u8]) -> Result<()> {
        let outside = || damaged("a string lies outside its table");
        let [count, start] = fields.several()?;
        let (lengths, mut characters) = blob.split_at_checked(start as usize).ok_or_else(outside)?;
        if self.metadata.entries.len() > self.longest_text / 32 {
            return Err(outside());
        }
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let text = characters.split_off(..lengths.variable(6)? as usize).ok_or_else(outside)?;
            self.metadata.entries.push(Entry::String(text));
        }
        Ok(())
    }

    /// The number of an instruction's `DILocation`, which is written to `nodes` if it is new.
    pub(super) fn position(&mut self, location: Location, nodes: &mut String) -> Result<u64> {
        if let Some(&number) = self.metadata.locations.iter().find_map(|known| known.get(&location)) {
            return Ok(number);
        }
        let number = self.metadata.new_node();
        self.metadata.locations[1].insert(location, number);
        put!(self, nodes, "!", number, " = ");
        self.debug_node(LOCATION, Fields(&location.0), nodes)?;
        nodes.push('\n');
        Ok(number)
    }

    /// Pairs of a kind and a node.
    pub(super) fn write_attachments(&self, mut fields: Fields, separator: &str, out: &mut String) -> Result<()> {
        while !fields.is_empty() {
            let [kind, node] = fields.several()?;
            let kind = self.metadata.kinds.get(&kind).ok_or_else(|| damaged("there is no such kind of metadata"))?;
            put!(self, out, separator, "!", Word(kind), " ", Md(node));
        }
        Ok(())
    }
}
