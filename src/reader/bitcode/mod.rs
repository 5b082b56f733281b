//! LLVM bitcode to the text that it stands for.
//!
//! The reader keeps metadata as text, and its messages quote a line. So bitcode is spelled out, in memory, and read as
//! any other input: one piece of code decides what each construct means, and both forms of a module give the same object.
//! This module knows only how things are encoded. Whether they make sense is left to the reader and the verifier.
//!
//! The text is `llvm-dis`'s, except for the numbers of values, blocks and nodes and the order of a node's fields.

mod attributes;
mod calls;
mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod nodes;
mod stream;
mod text;
mod types;

use crate::ir::hash::Map;
use crate::{Error, Result};
use stream::{Block, Stream, Unread};

const MAGIC: &[u8] = b"BC\xc0\xde";
const VERSIONS: std::ops::RangeInclusive<u32> = 15..=22;

/// The kinds of block.
mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const SYNC_SCOPES: u64 = 26;
}

/// The tables that records refer to. A function adds to those of values and metadata while it is being written.
#[derive(Default)]
struct Decoder<'a> {
    stream: Stream,
    /// The names of symbols and COMDATs.
    strings: &'a [u8],
    types: types::Types,
    attributes: attributes::Attributes,
    values: constants::Values,
    metadata: metadata::Metadata<'a>,
    /// The attachments of variables and declarations, as the text has them, by value.
    global_attachments: Map<u64, Vec<String>>,
    bundle_tags: Vec<Vec<u8>>,
    sync_scopes: Vec<Vec<u8>>,
    /// Bitcode shares constants and strings that text repeats, so a small file could stand for any amount of text.
    longest_text: usize,
}

/// The IR text that LLVM bitcode stands for. The lines and columns of errors in a module from bitcode refer to it.
///
/// It is for [`Module::parse`](crate::Module::parse) and for people: LLVM itself wants values numbered in another order.
pub fn bitcode_to_text(bitcode: &[u8]) -> Result<String> {
    let stream = unwrapped(bitcode)?.strip_prefix(MAGIC).ok_or_else(|| Error::invalid("this is not LLVM bitcode"))?;
    let blocks = stream::outer_blocks(stream)?;
    let only = |id, what| match blocks.iter().filter(|block| block.id == id).collect::<Vec<_>>()[..] {
        [&block] => Ok(block),
        [] => Err(damaged(&format!("it has no {what}"))),
        _ => Err(Error::unsupported("bitcode that holds several modules is not supported")),
    };
    let longest_text = bitcode.len().saturating_mul(256).saturating_add(32 << 20).min(u32::MAX as usize);
    let mut decoder = Decoder { longest_text, ..Decoder::default() };
    decoder.check_producer(only(block::IDENTIFICATION, "producer")?)?;
    decoder.strings = decoder.stream.read(only(block::STRINGS, "table of names")?)?.blob;
    let module = decoder.stream.read(only(block::MODULE, "module")?)?;
    decoder.module(&module)
}

/// The third and fourth words of a wrapper are the bitcode's offset and size.
fn unwrapped(bytes: &[u8]) -> Result<&[u8]> {
    if bytes.starts_with(MAGIC) || !super::is_bitcode(bytes) {
        return Ok(bytes);
    }
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let inside = word(8).zip(word(12)).and_then(|(offset, size)| bytes.get(offset..)?.get(..size));
    inside.ok_or_else(|| damaged("it is cut short"))
}

impl<'a> Decoder<'a> {
    /// A later LLVM may give old records new fields, which must not be skipped in silence.
    fn check_producer(&mut self, identification: Unread) -> Result<()> {
        let block = self.stream.read(identification)?;
        let name = block.records().next().map(|(_, name)| name.bytes()).unwrap_or_default();
        let name = name.escape_ascii().to_string();
        let version = name.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse().ok());
        if version.is_some_and(|version| VERSIONS.contains(&version)) {
            return Ok(());
        }
        let (first, last) = VERSIONS.into_inner();
        Err(Error::unsupported(format!(
            "this bitcode is from `{name:.60}`, and only that of LLVM {first} to {last} is supported; try IR text"
        )))
    }

    fn module(&mut self, module: &Block<'a>) -> Result<String> {
        let mut out = String::new();
        let mut names = |id| -> Result<Vec<Vec<u8>>> {
            Ok(self.stream.read_inner(module, id)?.records().map(|(_, name)| name.bytes()).collect())
        };
        (self.bundle_tags, self.sync_scopes) = (names(block::BUNDLE_TAGS)?, names(block::SYNC_SCOPES)?);
        self.preamble(module, &mut out)?;
        self.read_types(module, &mut out)?;
        self.read_attributes(module, &mut out)?;
        let symbols = self.read_symbols(module)?;
        self.read_constants(module)?;
        self.read_metadata_kinds(module)?;
        self.read_metadata(module, &mut out)?;
        self.write_symbols(&symbols, module, &mut out)?;
        Ok(out)
    }

    #[inline]
    fn check_length(&self, text: &str) -> Result<()> {
        if text.len() > self.longest_text {
            return Err(Error::limit("bitcode may stand for at most 256 times as much text, and 32 MiB more"));
        }
        Ok(())
    }
}

#[cold]
fn damaged(how: &str) -> Error {
    Error::invalid(format!("the bitcode is damaged: {how}"))
}

#[cold]
fn unknown(what: &str, code: u64) -> Error {
    Error::unsupported(format!("the bitcode has {what} of kind {code}, which is not supported"))
}
