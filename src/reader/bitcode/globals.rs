//! The module's own records: its target, and its variables, functions, aliases and COMDATs.

use super::attributes::{AttributesAt, Convention, FUNCTION, RESULT};
use super::constants::{Definition, Typed, Value};
use super::stream::{Block, Fields};
use super::text::{Flags, Name, Piece, Quoted, numbered, put, when};
use super::types::{Shape, Ty};
use super::{Decoder, block, damaged, unknown};
use crate::Result;
use crate::ir::sort_by_key;

const VARIABLE: u64 = 7;
const FUNCTION_HEADER: u64 = 8;
const ALIAS: u64 = 14;
const IFUNC: u64 = 18;

/// The fields that the four kinds of symbol have between them. Those that refer to a table count from 1, with 0 for none.
#[derive(Default)]
struct Symbol<'a> {
    kind: u64,
    id: u64,
    name: &'a [u8],
    ty: u64,
    address_space: u64,
    linkage: u64,
    visibility: u64,
    is_dso_local: u64,
    thread_local: u64,
    unnamed_addr: u64,
    alignment: u64,
    section: u64,
    comdat: u64,
    attributes: u64,
    /// The length of its partition's name.
    partition: u64,
    /// The initializer, or what an alias or ifunc stands for.
    contents: u64,

    is_constant: bool,
    is_externally_initialized: u64,
    sanitizers: u64,
    code_model: u64,

    convention: u64,
    is_declaration: u64,
    collector: u64,
    prologue: u64,
    prefix: u64,
    personality: u64,
}

#[derive(Default)]
pub(super) struct Symbols<'a> {
    /// In the order of the text: variables, aliases, ifuncs, functions.
    all: Vec<Symbol<'a>>,
    sections: Vec<Vec<u8>>,
    collectors: Vec<Vec<u8>>,
    comdats: Vec<(&'a [u8], u64)>,
}

/// Sets these fields of a symbol from the next numbers of its record. `_` skips one.
macro_rules! take {
    ($symbol:ident, $fields:ident: $($name:tt)*) => {{ $(take!(@one $symbol, $fields, $name);)* }};
    (@one $symbol:ident, $fields:ident, _) => { $fields.optional() };
    (@one $symbol:ident, $fields:ident, $name:ident) => { $symbol.$name = $fields.optional() };
}

impl<'a> Decoder<'a> {
    pub(super) fn preamble(&self, module: &Block, out: &mut String) -> Result<()> {
        for (code, mut fields) in module.records() {
            match code {
                1 if fields.take()? != 2 => return Err(damaged("its layout is not that of its version")),
                2 => put!(self, out, "target triple = ", Quoted(&fields.bytes()), "\n"),
                3 => put!(self, out, "target datalayout = ", Quoted(&fields.bytes()), "\n"),
                16 => put!(self, out, "source_filename = ", Quoted(&fields.bytes()), "\n"),
                4 => {
                    let text = fields.bytes();
                    for line in text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n') {
                        put!(self, out, "module asm ", Quoted(line), "\n");
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn symbol_name(&self, fields: &mut Fields) -> Result<&'a [u8]> {
        let [offset, length] = fields.several()?.map(|number| usize::try_from(number).unwrap_or(usize::MAX));
        let name = self.strings.get(offset..).and_then(|rest| rest.get(..length));
        name.ok_or_else(|| damaged("a name lies outside the table of names"))
    }

    pub(super) fn read_symbols(&mut self, module: &Block) -> Result<Symbols<'a>> {
        let mut symbols = Symbols::default();
        for (code, mut fields) in module.records() {
            match code {
                5 => symbols.sections.push(fields.bytes()),
                11 => symbols.collectors.push(fields.bytes()),
                12 => symbols.comdats.push((self.symbol_name(&mut fields)?, fields.take()?)),
                VARIABLE | FUNCTION_HEADER | ALIAS | IFUNC => symbols.all.push(self.read_symbol(code, fields)?),
                // The preamble, and an offset and a hash that serve lazy readers.
                1..=4 | 13 | 16 | 17 => {}
                _ => return Err(unknown("a record", code)),
            }
        }
        sort_by_key(&mut symbols.all, |symbol| [VARIABLE, ALIAS, IFUNC].map(|kind| symbol.kind != kind));
        let mut unnamed = 0;
        let mut length = 0;
        for symbol in &symbols.all {
            let mut name = String::new();
            if symbol.name.is_empty() {
                put!(self, &mut name, "@", unnamed);
                unnamed += 1u64;
            } else {
                put!(self, &mut name, "@", Name(symbol.name));
            }
            length += name.len();
            if length > self.longest_text {
                return Err(damaged("the names of its symbols overlap"));
            }
            self.values.entries[symbol.id as usize].1 = Definition::Symbol(name);
        }
        Ok(symbols)
    }

    fn read_symbol(&mut self, kind: u64, mut fields: Fields) -> Result<Symbol<'a>> {
        let name = self.symbol_name(&mut fields)?;
        let id = self.values.entries.len() as u64;
        let mut symbol = Symbol { kind, id, name, ty: fields.take()?, ..Symbol::default() };
        match kind {
            VARIABLE => {
                let flags = fields.take()?;
                symbol.is_constant = flags & 1 == 1;
                symbol.address_space = flags >> 2;
                take!(symbol, fields: contents linkage alignment section visibility thread_local unnamed_addr
                    is_externally_initialized _ comdat attributes is_dso_local _ partition sanitizers code_model);
            }
            FUNCTION_HEADER => {
                take!(symbol, fields: convention is_declaration linkage attributes alignment section visibility collector
                    unnamed_addr prologue _ comdat prefix personality is_dso_local address_space _ partition);
            }
            ALIAS => {
                take!(symbol, fields: address_space contents linkage visibility _ thread_local unnamed_addr is_dso_local
                    _ partition);
            }
            _ => take!(symbol, fields: address_space contents linkage visibility is_dso_local _ partition),
        }
        let ty = self.type_of_shape(Shape::Pointer(symbol.address_space))?;
        self.values.entries.push((ty, Definition::Local));
        Ok(symbol)
    }

    pub(super) fn write_symbols(&mut self, symbols: &Symbols, module: &Block<'a>, out: &mut String) -> Result<()> {
        // Text has the COMDATs in this order, which becomes that of the object's groups.
        let of_kind = |kind| symbols.all.iter().filter(move |symbol| symbol.kind == kind && symbol.comdat != 0);
        let mut written = crate::ir::hash::Set::default();
        for symbol in of_kind(FUNCTION_HEADER).chain(of_kind(VARIABLE)).filter(|symbol| written.insert(symbol.comdat)) {
            let &(name, kind) = numbered(&symbols.comdats, symbol.comdat - 1, "COMDAT")?;
            let kinds = ["any", "exactmatch", "largest", "nodeduplicate", "samesize"];
            put!(
                self,
                out,
                "$",
                Name(name),
                " = comdat ",
                *numbered(&kinds, kind.wrapping_sub(1), "kind of COMDAT")?,
                "\n"
            );
        }
        let mut bodies = module.inner(block::FUNCTION);
        for symbol in &symbols.all {
            match symbol.kind {
                FUNCTION_HEADER if symbol.is_declaration != 0 => {
                    put!(self, out, "declare");
                    self.write_global_attachments(symbol, " ", out)?;
                    self.function_header(symbol, symbols, out)?;
                }
                FUNCTION_HEADER => {
                    let body = bodies.next().ok_or_else(|| damaged("a function's body is missing"))?;
                    self.function(body, Ty(symbol.ty), out, |decoder, out| {
                        decoder.function_header(symbol, symbols, out)
                    })?;
                }
                _ => self.variable(symbol, symbols, out)?,
            }
            out.push('\n');
        }
        bodies.next().map_or(Ok(()), |_| Err(damaged("a body belongs to no function")))
    }

    fn write_global_attachments(&self, symbol: &Symbol, separator: &str, out: &mut String) -> Result<()> {
        for attachment in self.global_attachments.get(&symbol.id).into_iter().flatten() {
            put!(self, out, separator, attachment);
        }
        Ok(())
    }

    /// A variable, an alias or an ifunc.
    fn variable(&self, symbol: &Symbol, symbols: &Symbols, out: &mut String) -> Result<()> {
        let is_declaration = symbol.kind == VARIABLE && symbol.contents == 0;
        put!(self, out, Value(symbol.id), " =", when(is_declaration && symbol.linkage == 0, " external"));
        self.linkage(symbol, out)?;
        let models = ["", "", "(localdynamic)", "(initialexec)", "(localexec)"];
        put!(self, out, when(symbol.thread_local != 0, " thread_local"));
        put!(self, out, *numbered(&models, symbol.thread_local, "TLS model")?);
        self.address(symbol, out)?;
        if symbol.kind != VARIABLE {
            let keyword = if symbol.kind == ALIAS { " alias " } else { " ifunc " };
            put!(self, out, keyword, Ty(symbol.ty), ", ", self.typed(symbol.contents)?);
            return self.placement(symbol, symbols, ", ", out);
        }
        put!(self, out, when(symbol.is_externally_initialized != 0, " externally_initialized"));
        put!(self, out, if symbol.is_constant { " constant " } else { " global " }, Ty(symbol.ty));
        if !is_declaration {
            put!(self, out, " ", self.typed(symbol.contents - 1)?.1);
        }
        self.placement(symbol, symbols, ", ", out)?;
        if symbol.code_model != 0 {
            let models = ["tiny", "small", "kernel", "medium", "large"];
            put!(self, out, ", code_model \"", *numbered(&models, symbol.code_model - 1, "code model")?, "\"");
        }
        let sanitizers =
            [", no_sanitize_address", ", no_sanitize_hwaddress", ", sanitize_memtag", ", sanitize_address_dyninit"];
        put!(self, out, Flags(symbol.sanitizers, &sanitizers));
        self.write_global_attachments(symbol, ", ", out)?;
        AttributesAt(symbol.attributes, FUNCTION).put(self, out)
    }

    /// What follows `define` or `declare`.
    fn function_header(&self, symbol: &Symbol, symbols: &Symbols, out: &mut String) -> Result<()> {
        let (result, params, variadic) = self.function_type(Ty(symbol.ty))?;
        self.linkage(symbol, out)?;
        put!(self, out, Convention(symbol.convention), AttributesAt(symbol.attributes, RESULT));
        put!(self, out, " ", result, " ", Value(symbol.id), "(");
        for (index, &ty) in (0..).zip(params) {
            put!(self, out, when(index > 0, ", "), ty, AttributesAt(symbol.attributes, index + 1));
            if symbol.is_declaration == 0 {
                put!(self, out, " ", Value(self.values.locals.params.start + index));
            }
        }
        put!(self, out, when(variadic && !params.is_empty(), ", "), when(variadic, "..."), ")");
        self.address(symbol, out)?;
        put!(self, out, AttributesAt(symbol.attributes, FUNCTION));
        self.placement(symbol, symbols, " ", out)?;
        if symbol.collector != 0 {
            put!(self, out, " gc ", Quoted(numbered(&symbols.collectors, symbol.collector - 1, "collector")?));
        }
        let clauses =
            [(" prefix ", symbol.prefix), (" prologue ", symbol.prologue), (" personality ", symbol.personality)];
        for (keyword, value) in clauses.into_iter().filter(|&(_, value)| value != 0) {
            let value: Typed = self.typed(value - 1)?;
            put!(self, out, keyword, value);
        }
        Ok(())
    }

    fn linkage(&self, symbol: &Symbol, out: &mut String) -> Result<()> {
        let linkage = match symbol.linkage {
            0 => "",
            2 => " appending",
            3 => " internal",
            7 => " extern_weak",
            8 => " common",
            9 => " private",
            12 => " available_externally",
            16 => " weak",
            17 => " weak_odr",
            18 => " linkonce",
            19 => " linkonce_odr",
            other => return Err(unknown("a linkage", other)),
        };
        let is_implied =
            matches!(linkage, " internal" | " private") || symbol.visibility != 0 && linkage != " extern_weak";
        put!(self, out, linkage, when(symbol.is_dso_local != 0 && !is_implied, " dso_local"));
        numbered(&["", " hidden", " protected"], symbol.visibility, "visibility")?.put(self, out)
    }

    fn address(&self, symbol: &Symbol, out: &mut String) -> Result<()> {
        put!(
            self,
            out,
            *numbered(&["", " unnamed_addr", " local_unnamed_addr"], symbol.unnamed_addr, "kind of address")?
        );
        if symbol.address_space != 0 {
            put!(self, out, " addrspace(", symbol.address_space, ")");
        }
        Ok(())
    }

    fn placement(&self, symbol: &Symbol, symbols: &Symbols, separator: &str, out: &mut String) -> Result<()> {
        if symbol.partition != 0 {
            return Err(crate::Error::unsupported("`partition` is not supported"));
        }
        if symbol.section != 0 {
            put!(self, out, separator, "section ", Quoted(numbered(&symbols.sections, symbol.section - 1, "section")?));
        }
        if symbol.comdat != 0 {
            put!(
                self,
                out,
                separator,
                "comdat($",
                Name(numbered(&symbols.comdats, symbol.comdat - 1, "COMDAT")?.0),
                ")"
            );
        }
        if symbol.alignment != 0 {
            put!(self, out, separator, "align ", super::instructions::alignment(symbol.alignment)?);
        }
        Ok(())
    }
}
