//! LLVM IR to a [`Module`].
//!
//! A module names things before it defines them, so it is read in two passes. The first takes in the top level, and
//! only skips over initializers and function bodies; the second reads those, with every symbol, attribute group and
//! metadata node known. Both work on the bytes, with no tokens in between.
//!
//! The reader checks that each value is used at its own type. Whether an operation suits those types, and whether
//! definitions dominate their uses, is for the verifier to say, if a function does not pass the `screen`.

mod annex;
mod attributes;
#[cfg(feature = "bitcode")]
pub(crate) mod bitcode;
mod bodies;
mod body;
mod call;
mod comments;
mod control;
mod data;
mod demand;
mod entry;
mod exits;
mod globals;
mod index;
mod instruction;
mod intrinsic;
mod layout;
mod lexer;
mod lists;
mod literal;
mod memory;
mod metadata;
mod operand;
mod optimized;
mod phi;
mod protector;
mod records;
mod scan;
mod screen;
mod signature;
mod skip;
mod types;
mod usual;

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::ir::hash::{Map, Set};
use crate::ir::{ComdatId, MdId, Module, Signature, StatedRange, SymbolId, Type, verify};
use crate::{Error, ErrorKind, Options, Output, Result};
use attributes::FunctionAttributes;
use bodies::Source;
pub(crate) use demand::Unread;
use globals::Header;
use index::Index;
use lexer::{Lexer, Name};

/// How deeply types and constants may nest.
const MAX_NESTING: u32 = 200;

/// From this many bytes of text, bodies are read side by side and packed.
const LARGE: usize = 1 << 17;

/// What `@name` stands for.
#[derive(Clone, Copy)]
enum Global {
    Symbol(SymbolId),
    /// An index into `Reader::intrinsics`.
    Intrinsic(usize),
}

/// A name with its escapes undone.
#[derive(Clone, PartialEq, Eq, Hash)]
enum GlobalName<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

/// A block whose address is taken.
struct Label<'a> {
    block: Name<'a>,
    symbol: SymbolId,
    mentioned_at: usize,
}

/// What the top level has declared.
#[derive(Default)]
struct Names<'a> {
    globals: Map<GlobalName<'a>, Global>,
    intrinsics: Vec<intrinsic::Declaration>,
    groups: Map<u64, FunctionAttributes>,
    comdats: Map<Cow<'a, [u8]>, ComdatId>,
    labels: Map<SymbolId, Vec<Label<'a>>>,
    label_symbols: Map<(SymbolId, Name<'a>), SymbolId>,
}

/// What bodies add to without a trace in the module. Each thread has a copy.
#[derive(Clone, Default)]
struct Caches {
    types: types::Types,
    signatures: Set<Arc<Signature>>,
    /// What each `!range` node, or `!nonnull` without one, says of a type.
    ranges: Map<(Option<MdId>, Type), Option<StatedRange>>,
}

/// Something that the reader has to itself, or shares with the readers of other bodies.
enum Held<'a, T> {
    Own(Box<T>),
    Shared(&'a T),
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Held::Own(own) => own,
            Held::Shared(shared) => shared,
        }
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        let Held::Own(own) = self else { unreachable!("a body calls `may_change_module` first") };
        own
    }
}

struct Reader<'a> {
    lex: Lexer<'a>,
    module: Held<'a, Module>,
    names: Held<'a, Names<'a>>,
    caches: Caches,
    /// With the bodies that are left in a file.
    text_length: usize,
    big_endian: bool,
    nesting: u32,
    /// A number for a metadata node that is above all those in the text, once one is needed.
    spare_node: Option<u32>,
}

/// Is asked about a module that has no data layout.
type IsBigEndian<'a> = &'a dyn Fn(&Module) -> bool;

/// Whether it starts as bitcode does, or as the header that says where in a file the bitcode is.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

/// Reads and verifies a module.
pub(crate) fn read(text: &[u8], options: &Options, is_big_endian: IsBigEndian) -> Result<Module> {
    if is_bitcode(text) {
        #[cfg(feature = "bitcode")]
        return read(bitcode::bitcode_to_text(text)?.as_bytes(), options, is_big_endian);
        #[cfg(not(feature = "bitcode"))]
        return Err(Error::unsupported("this is LLVM bitcode, which takes chainsel's Cargo feature `bitcode`"));
    }
    if u32::try_from(text.len()).is_err() {
        return Err(Error::limit("the input is larger than 4 GiB"));
    }
    let text = comments::blank_out(text)?;
    let (mut reader, headers) = Reader::first_pass(&text, text.len(), is_big_endian)?;
    let is_read = text.len() >= LARGE && reader.bodies_side_by_side(&headers, None, options).is_some();
    let verdict = if is_read { Ok(()) } else { reader.bodies_in_turn(&headers)? };
    let module = reader.finish(&headers)?;
    verdict.map(|()| module)
}

/// Compiles a module whose bodies are unread, or gives up.
pub(crate) type OnDemand<'a> = &'a dyn Fn(Module, &Unread) -> Option<Output<Vec<u8>>>;

/// What has become of a file.
pub(crate) enum Outcome {
    Read(Box<Module>),
    Compiled(Box<Output<Vec<u8>>>),
}

/// As [`read`], for a file, of which it holds little at once if it can.
pub(crate) fn read_file(
    mut file: &File,
    options: &Options,
    is_big_endian: IsBigEndian,
    on_demand: Option<OnDemand>,
) -> Result<Outcome> {
    let unreadable = |error| Error::new(ErrorKind::System, format!("cannot read the file: {error}"));
    let metadata = file.metadata().map_err(unreadable)?;
    if metadata.is_file() && (LARGE as u64..u32::MAX.into()).contains(&metadata.len()) {
        let stamp = |metadata: std::fs::Metadata| Some((metadata.len(), metadata.modified().ok()?));
        if let Some(outcome) = read_by_index(file, options, is_big_endian, on_demand)
            && file.metadata().is_ok_and(|now| stamp(now) == stamp(metadata))
        {
            return Ok(outcome);
        }
        file.rewind().map_err(unreadable)?;
    }
    let mut text = Vec::new();
    file.read_to_end(&mut text).map_err(unreadable)?;
    read(&text, options, is_big_endian).map(|module| Outcome::Read(module.into()))
}

/// Leaves it to `read` to say what is wrong.
fn read_by_index(
    file: &File,
    options: &Options,
    is_big_endian: IsBigEndian,
    on_demand: Option<OnDemand>,
) -> Option<Outcome> {
    let index = Index::of(file).ok()?;
    let text = comments::blank_out(&index.skeleton).ok()?;
    let (mut reader, headers) = Reader::first_pass(&text, index.length, is_big_endian).ok()?;
    // A spare number must be above those in the bodies too.
    if reader.spare_node.is_some() {
        return None;
    }
    if let Some(compile) = on_demand
        && !demand::is_hopeless(&reader.module, &headers)
    {
        let mut module = reader.finish(&headers).ok()?;
        let unread = Unread::new(&mut module, Source::new(&reader, &headers, Some(&index))?, &reader.caches, &headers);
        return compile(module, &unread).map(|output| Outcome::Compiled(output.into()));
    }
    reader.bodies_side_by_side(&headers, Some(&index), options)?;
    reader.finish(&headers).ok().map(|module| Outcome::Read(module.into()))
}

impl<'a> Reader<'a> {
    /// Reads all but the bodies, and gives the headers of those.
    fn first_pass(text: &'a [u8], text_length: usize, is_big_endian: IsBigEndian) -> Result<(Self, Vec<Header<'a>>)> {
        let mut reader = Reader {
            lex: Lexer::new(text),
            module: Held::Own(Box::default()),
            names: Held::Own(Box::default()),
            caches: Caches::default(),
            text_length,
            big_endian: false,
            nesting: 0,
            spare_node: None,
        };
        let mut outline = reader.outline()?;
        reader.big_endian = reader.module.big_endian.unwrap_or_else(|| is_big_endian(&reader.module));
        reader.module_flags()?;
        reader.describe_symbols();
        for header in &mut outline.functions {
            reader.apply_groups(header)?;
        }
        for variable in &outline.variables {
            reader.initialize(variable)?;
        }
        outline.functions.retain(|header| header.body.is_some());
        Ok((reader, outline.functions))
    }

    fn finish(&mut self, headers: &[Header]) -> Result<Module> {
        let mut module = std::mem::take(&mut *self.module);
        verify::symbols(&module)?;
        let was_optimized = optimized::has_sign(&module, headers);
        module.symbols.items.iter_mut().for_each(|symbol| symbol.was_optimized = was_optimized);
        module.issue_handles();
        Ok(module)
    }

    /// Nobody sees this error: the bodies are then read in turn.
    fn may_change_module(&self) -> Result<()> {
        match self.module {
            Held::Own(_) => Ok(()),
            Held::Shared(_) => Err(Error::internal("this body cannot be read beside others")),
        }
    }

    fn enter(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.lex.place(self.lex.at, too_deep()));
        }
        Ok(())
    }

    fn leave(&mut self) {
        self.nesting -= 1;
    }

    fn intern(&mut self, signature: &Signature) -> Arc<Signature> {
        self.caches.signatures.get(signature).cloned().unwrap_or_else(|| {
            let shared = Arc::new(signature.clone());
            self.caches.signatures.insert(shared.clone());
            shared
        })
    }
}

fn too_deep() -> Error {
    Error::limit(format!("types and constants may nest at most {MAX_NESTING} deep"))
}
