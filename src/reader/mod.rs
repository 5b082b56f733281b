//! LLVM IR to a [`Module`].
//!
//! A module names things before it defines them, so it is read in two passes. The first takes in the top level, and
//! only skips over initializers and function bodies; the second reads those, with every symbol, attribute group and
//! metadata node known. Both work on the bytes, with no tokens in between.
//!
//! The reader checks that each value is used at its own type. Whether an operation suits those types, and whether
//! definitions dominate their uses, is for the verifier to say, if a function does not pass the `screen`.

mod attributes;
#[cfg(feature = "bitcode")]
pub(crate) mod bitcode;
mod body;
mod call;
mod comments;
mod control;
mod data;
mod entry;
mod exits;
mod globals;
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
use std::sync::Arc;

use crate::ir::hash::{Map, Set};
use crate::ir::{ComdatId, Function, Module, Scopes, ScopesId, Signature, SymbolId, verify};
use crate::{Error, Result};
use attributes::FunctionAttributes;
use lexer::{Lexer, Name};

/// How deeply types and constants may nest.
const MAX_NESTING: u32 = 200;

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
    placed: bool,
}

struct Reader<'a> {
    lex: Lexer<'a>,
    module: Module,
    types: types::Types<'a>,
    big_endian: bool,
    nesting: u32,
    /// A number for a metadata node that is above all those in the text, once one is needed.
    spare_node: Option<u32>,
    globals: Map<GlobalName<'a>, Global>,
    intrinsics: Vec<intrinsic::Declaration>,
    groups: Map<u64, FunctionAttributes>,
    comdats: Map<Cow<'a, [u8]>, ComdatId>,
    signatures: Set<Arc<Signature>>,
    scopes: Map<Scopes, ScopesId>,
    /// What each `!range` node, or `!nonnull` without one, says of a type.
    ranges: Map<(Option<crate::ir::MdId>, crate::ir::Type), crate::ir::RangeId>,
    labels: Map<SymbolId, Vec<Label<'a>>>,
    label_symbols: Map<(SymbolId, Name<'a>), SymbolId>,
}

/// Whether it starts as bitcode does, or as the header that says where in a file the bitcode is.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

/// Reads and verifies a module. `is_big_endian` is asked about one that has no data layout.
pub(crate) fn read(text: &[u8], is_big_endian: &dyn Fn(&Module) -> bool) -> Result<Module> {
    if is_bitcode(text) {
        #[cfg(feature = "bitcode")]
        return read(bitcode::bitcode_to_text(text)?.as_bytes(), is_big_endian);
        #[cfg(not(feature = "bitcode"))]
        return Err(Error::unsupported("this is LLVM bitcode, which takes chainsel's Cargo feature `bitcode`"));
    }
    if u32::try_from(text.len()).is_err() {
        return Err(Error::limit("the input is larger than 4 GiB"));
    }
    let text = comments::blank_out(text)?;
    let mut reader = Reader {
        lex: Lexer::new(&text),
        module: Module::default(),
        types: types::Types::default(),
        big_endian: false,
        nesting: 0,
        spare_node: None,
        globals: Map::default(),
        intrinsics: Vec::new(),
        groups: Map::default(),
        comdats: Map::default(),
        signatures: Set::default(),
        scopes: Map::default(),
        ranges: Map::default(),
        labels: Map::default(),
        label_symbols: Map::default(),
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
    let verdicts = reader.bodies(&outline.functions)?;
    verify::symbols(&reader.module)?;
    verdicts.into_iter().collect::<Result<()>>()?;
    optimized::recognize(&mut reader.module);
    reader.module.issue_handles();
    Ok(reader.module)
}

impl<'a> Reader<'a> {
    /// Gives the verifier's verdict on each, which counts only if nothing else is wrong with the text.
    fn bodies(&mut self, headers: &[globals::Header<'a>]) -> Result<Vec<Result<()>>> {
        let mut buffers = body::Buffers::default();
        let mut verdicts = Vec::with_capacity(headers.len());
        self.module.functions.reserve(headers.len());
        for header in headers {
            let function = body::read(self, header, &mut buffers)?;
            verdicts.push(self.verdict(&function, &buffers));
            self.module.functions.push(function);
        }
        // A function may take the address of a block of an earlier one, which is then read again.
        for (index, header) in headers.iter().enumerate() {
            let labels = self.labels.get(&header.symbol());
            if labels.is_some_and(|labels| labels.iter().any(|label| !label.placed)) {
                self.module.functions[index] = body::read(self, header, &mut buffers)?;
                verdicts[index] = self.verdict(&self.module.functions[index], &buffers);
            }
        }
        let missing = self.labels.values().flatten().filter(|label| !label.placed).min_by_key(|label| label.symbol);
        missing.map_or(Ok(verdicts), |label| {
            Err(self.lex.invalid_at(label.mentioned_at, format!("that function has no block `%{}`", label.block)))
        })
    }

    fn verdict(&self, function: &Function, buffers: &body::Buffers) -> Result<()> {
        if !buffers.screen.has_doubt {
            debug_assert!(verify::function(&self.module, function).is_ok(), "the screen has missed a fault");
            return Ok(());
        }
        verify::function(&self.module, function).map_err(|error| error.within(&self.module, function))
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
        self.signatures.get(signature).cloned().unwrap_or_else(|| {
            let shared = Arc::new(signature.clone());
            self.signatures.insert(shared.clone());
            shared
        })
    }
}

fn too_deep() -> Error {
    Error::limit(format!("types and constants may nest at most {MAX_NESTING} deep"))
}
