//! IR as LLVM text, which the reader reads back.
//!
//! Values and blocks are named by their numbers, so that one can follow them from stage to stage. An operation that
//! LLVM lacks is spelled with several instructions, or as a call of `llvm.chainsel.*`.

mod attributes;
mod body;
mod call;
mod constant;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::ops::Range;

use super::hash::Map;
use super::{
    Block, Contents, Function, Initializer, Linkage, Module, Symbol, SymbolId, SymbolKind, TlsModel, Type, Value,
    Visibility,
};
use crate::ir::sort_by_key;
pub(crate) use constant::Escaped;
use constant::Name;

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $text, format_args!($($format)*));
    }};
}
pub(crate) use put;

/// A block's label, a phi or an instruction, on one line and without its source position.
pub(crate) struct Line {
    pub block: Block,
    /// `None` for the label.
    pub value: Option<Value>,
    pub text: String,
}

/// A function's body, for showing.
pub(crate) fn lines(module: &Module, function: &Function) -> Vec<Line> {
    let mut printer = Printer::new(module, std::slice::from_ref(function));
    body::Body::new(&mut printer, function).blocks();
    let line = |(range, block, value): (Range<usize>, Block, Option<Value>)| {
        let whole = printer.text[range].lines().map(str::trim).collect::<Vec<_>>().join("  ");
        let positioned = value.is_some_and(|value| function.location(function[value].origin.debug).present().is_some());
        let text = match whole.rsplit_once(", !dbg ") {
            Some((text, _)) if positioned => text.to_owned(),
            _ => whole.to_string(),
        };
        (!text.is_empty()).then_some(Line { block, value, text })
    };
    std::mem::take(&mut printer.spans).into_iter().filter_map(line).collect()
}

/// A module with these functions in place of its own.
pub(crate) fn module(module: &Module, functions: &[Function]) -> String {
    let mut printer = Printer::new(module, functions);
    printer.preamble();
    for (id, symbol) in module.symbols.iter() {
        printer.variable(id, symbol);
    }
    printer.special_lists();
    for function in functions {
        printer.text.push('\n');
        printer.definition(function);
    }
    printer.declarations(functions);
    printer.metadata();
    printer.text
}

/// The module as LLVM IR text.
impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&module(self, &self.functions))
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        put!(text, "{}{item}", if index == 0 { "" } else { ", " });
    }
    text
}

struct Printer<'m> {
    module: &'m Module,
    text: String,
    /// Where the text of each label, phi and instruction is.
    spans: Vec<(Range<usize>, Block, Option<Value>)>,
    labels: Map<SymbolId, Block>,
    /// The declaration of each intrinsic and runtime function that the code calls, by name.
    needed: BTreeMap<String, String>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, functions: &[Function]) -> Printer<'m> {
        let blocks = functions.iter().flat_map(|function| function.blocks.iter());
        let labels = blocks.filter_map(|(block, data)| Some((data.label?, block))).collect();
        Printer { module, text: String::new(), spans: Vec::new(), labels, needed: BTreeMap::new() }
    }

    fn symbol(&self, id: SymbolId) -> String {
        match (&self.module.symbols[id].kind, self.labels.get(&id)) {
            (&SymbolKind::Label { function }, Some(block)) => {
                format!("blockaddress({}, %b{})", self.symbol(function), block.0)
            }
            // LLVM, too, gives this address to a block that is gone.
            (SymbolKind::Label { .. }, None) => "inttoptr (i64 1 to ptr)".to_owned(),
            _ => format!("@{}", Name(&self.module.symbols[id].name)),
        }
    }

    /// A type and an address.
    fn address(&self, id: SymbolId, offset: i64) -> String {
        let ty = Type::pointer(self.module.symbols[id].address_space);
        let symbol = self.symbol(id);
        if offset == 0 {
            format!("{ty} {symbol}")
        } else {
            format!("{ty} getelementptr (i8, {ty} {symbol}, i64 {offset})")
        }
    }

    fn preamble(&mut self) {
        if let Some(name) = &self.module.source_name {
            put!(self.text, "source_filename = \"{}\"\n", Escaped(name.as_bytes()));
        }
        if self.module.big_endian == Some(true) {
            self.text += "target datalayout = \"E-i64:64-i128:128\"\n";
        }
        if let Some(triple) = &self.module.triple {
            put!(self.text, "target triple = \"{}\"\n", Escaped(triple.as_bytes()));
        }
        for line in self.module.assembly.lines() {
            put!(self.text, "module asm \"{}\"\n", Escaped(line.as_bytes()));
        }
        for comdat in &self.module.comdats.items {
            put!(
                self.text,
                "${} = comdat {}\n",
                Name(&comdat.name),
                if comdat.deduplicate { "any" } else { "nodeduplicate" }
            );
        }
    }

    /// The keywords before a symbol's type, each followed by a blank.
    fn linkage(symbol: &Symbol, defined: bool) -> String {
        let linkage = match symbol.linkage {
            Linkage::ExternWeak => "extern_weak ",
            _ if !defined => "external ",
            Linkage::External => "",
            Linkage::Internal => "internal ",
            Linkage::Private => "private ",
            Linkage::Weak => "weak ",
            Linkage::WeakOdr => "weak_odr ",
            Linkage::LinkOnce => "linkonce ",
            Linkage::LinkOnceOdr => "linkonce_odr ",
            Linkage::Common => "common ",
            Linkage::AvailableExternally => "available_externally ",
        };
        let visibility = match symbol.visibility {
            Visibility::Default => "",
            Visibility::Hidden => "hidden ",
            Visibility::Protected => "protected ",
        };
        let tls = match symbol.tls {
            None => "",
            Some(TlsModel::GeneralDynamic) => "thread_local ",
            Some(TlsModel::LocalDynamic) => "thread_local(localdynamic) ",
            Some(TlsModel::InitialExec) => "thread_local(initialexec) ",
            Some(TlsModel::LocalExec) => "thread_local(localexec) ",
        };
        [linkage, if symbol.dso_local { "dso_local " } else { "" }, visibility, tls].concat()
    }

    /// The section, COMDAT and alignment, each after `separator`.
    fn placement(&mut self, symbol: &Symbol, defined: bool, separator: &str) {
        if let Some(section) = &symbol.section {
            put!(self.text, "{separator}section \"{}\"", Escaped(section.as_bytes()));
        }
        if let Some(comdat) = symbol.comdat
            && defined
        {
            put!(self.text, "{separator}comdat(${})", Name(&self.module.comdats[comdat].name));
        }
        if let Some(log2) = symbol.align_log2 {
            put!(self.text, "{separator}align {}", 1u64 << log2);
        }
    }

    fn variable(&mut self, id: SymbolId, symbol: &Symbol) {
        let unnamed = if symbol.unnamed_addr { "unnamed_addr " } else { "" };
        let head = format!("{} = {}{unnamed}", self.symbol(id), Self::linkage(symbol, symbol.has_contents()));
        match symbol.kind {
            SymbolKind::Function { .. } | SymbolKind::Label { .. } => return,
            SymbolKind::Alias { target, offset, size } => {
                let address = self.address(target, offset);
                // An expression stands without its type.
                let aliasee =
                    if offset == 0 { &*address } else { &address[address.find("getelementptr (i8").unwrap_or(0)..] };
                put!(self.text, "{head}alias [{size} x i8], {aliasee}");
            }
            SymbolKind::IFunc { resolver } => {
                let resolver = self.address(resolver, 0);
                put!(self.text, "{head}ifunc void (), {resolver}");
            }
            SymbolKind::Variable { size, constant, ref contents } => {
                let value =
                    contents.as_ref().map_or(format!("[{size} x i8]"), |contents| self.contents(contents, size));
                let space = if symbol.address_space == 0 {
                    String::new()
                } else {
                    format!("addrspace({}) ", symbol.address_space)
                };
                put!(self.text, "{head}{space}{} {value}", if constant { "constant" } else { "global" });
                self.placement(symbol, contents.is_some(), ", ");
                if let Some(is_large) = symbol.is_large {
                    put!(self.text, ", code_model \"{}\"", if is_large { "large" } else { "small" });
                }
                let attachments = [
                    ("dbg", symbol.debug),
                    ("llvm.preserve.access.index", symbol.debug_type),
                    ("associated", symbol.associated.map(|associated| associated.node)),
                    ("exclude", symbol.excluded),
                ];
                for (kind, node) in attachments {
                    node.into_iter().for_each(|node| put!(self.text, ", !{kind} !{}", node.0));
                }
                self.text += &attributes::of_settings(&symbol.settings);
            }
        }
        self.text.push('\n');
    }

    /// A packed struct of runs of bytes and of addresses.
    fn contents(&self, contents: &Contents, size: u64) -> String {
        if contents.c_string {
            let text = contents.bytes.strip_suffix(&[0]).unwrap_or(&contents.bytes);
            return format!("[{size} x i8] c\"{}\\00\"", Escaped(text));
        }
        let mut fields: Vec<(String, String)> = Vec::new();
        let run = |from: u64, to: u64, fields: &mut Vec<_>| {
            let written = to.min(contents.bytes.len() as u64).max(from);
            if let Some(bytes @ [_, ..]) = contents.bytes.get(from as usize..written as usize) {
                fields.push((format!("[{} x i8]", bytes.len()), format!("c\"{}\"", Escaped(bytes))));
            }
            if written < to {
                fields.push((format!("[{} x i8]", to - written), "zeroinitializer".to_owned()));
            }
        };
        let mut addresses = contents.addresses.clone();
        let mut done = 0;
        sort_by_key(&mut addresses, |address| address.offset);
        for address in addresses {
            run(done, address.offset, &mut fields);
            let mut value = format!("ptrtoint ({} to i64)", self.address(address.symbol, address.addend));
            if let Some(minus) = address.minus {
                value = format!("sub (i64 {value}, i64 ptrtoint ({} to i64))", self.address(minus, 0));
            }
            let ty = format!("i{}", address.size * 8);
            fields.push((ty.clone(), if address.size < 8 { format!("trunc (i64 {value} to {ty})") } else { value }));
            done = address.offset + u64::from(address.size);
        }
        run(done, size, &mut fields);
        match &fields[..] {
            [] => "[0 x i8] zeroinitializer".to_owned(),
            [(ty, value)] => format!("{ty} {value}"),
            _ => {
                let values = list(fields.iter().map(|(ty, value)| format!("{ty} {value}")));
                format!("<{{ {} }}> <{{ {values} }}>", list(fields.iter().map(|(ty, _)| ty)))
            }
        }
    }

    fn special_lists(&mut self) {
        let entry = |entry: &Initializer| {
            let key = entry.key.map_or("ptr null".to_owned(), |key| self.address(key, 0));
            format!("{{ i32, ptr, ptr }} {{ i32 {}, {}, {key} }}", entry.priority, self.address(entry.function, 0))
        };
        let used = |by_linker: bool| {
            let symbols =
                self.module.symbols.iter().filter(|(_, symbol)| symbol.used && symbol.linker_may_drop != by_linker);
            let address = |(id, symbol): (SymbolId, &Symbol)| match symbol.address_space {
                0 => self.address(id, 0),
                _ => format!("ptr addrspacecast ({} to ptr)", self.address(id, 0)),
            };
            symbols.map(address).collect()
        };
        let lists: [(_, _, Vec<_>); 4] = [
            ("global_ctors", "{ i32, ptr, ptr }", self.module.constructors.iter().map(entry).collect()),
            ("global_dtors", "{ i32, ptr, ptr }", self.module.destructors.iter().map(entry).collect()),
            ("used", "ptr", used(true)),
            ("compiler.used", "ptr", used(false)),
        ];
        for (name, ty, items) in lists.iter().filter(|(.., items)| !items.is_empty()) {
            put!(self.text, "@llvm.{name} = appending global [{} x {ty}] [{}]\n", items.len(), list(items));
        }
    }

    fn definition(&mut self, function: &Function) {
        let symbol = &self.module.symbols[function.symbol];
        let names = function.blocks[Function::ENTRY].params.iter().map(|param| format!(" %v{}", param.0));
        let prototype = attributes::prototype(&function.signature, &self.symbol(function.symbol), names);
        let unnamed = if symbol.unnamed_addr { " unnamed_addr" } else { "" };
        put!(
            self.text,
            "define {}{prototype}{unnamed}{}",
            Self::linkage(symbol, true),
            attributes::of_function(function.attributes)
        );
        self.text += &attributes::of_settings(&function.settings);
        for (key, value) in [("target-cpu", &function.cpu), ("target-features", &function.features)] {
            value.iter().for_each(|value| put!(self.text, " \"{key}\"=\"{}\"", Escaped(value.as_bytes())));
        }
        self.placement(symbol, true, " ");
        if function.attributes.contains(super::Attributes::GC) {
            self.text += " gc \"statepoint-example\"";
        }
        if let Some(data) = &function.entry_data {
            for (keyword, contents) in [("prefix", &data.prefix), ("prologue", &data.prologue)] {
                if !contents.bytes.is_empty() {
                    let constant = self.contents(contents, contents.bytes.len() as u64);
                    put!(self.text, " {keyword} {constant}");
                }
            }
        }
        if let Some(personality) = function.personality.map(|personality| self.address(personality, 0)) {
            put!(self.text, " personality {personality}");
        }
        symbol.associated.iter().for_each(|associated| put!(self.text, " !associated !{}", associated.node.0));
        function.origin.debug.present().into_iter().for_each(|node| put!(self.text, " !dbg !{}", node.0));
        if let Some(node) = function.entry_data.as_ref().and_then(|data| data.checked_type) {
            put!(self.text, " !func_sanitize !{}", node.0);
        }
        self.text += " {\n";
        body::Body::new(self, function).blocks();
        self.text += "}\n";
    }

    fn declarations(&mut self, functions: &[Function]) {
        let defined: BTreeSet<SymbolId> = functions.iter().map(|function| function.symbol).collect();
        self.text.push('\n');
        for (id, symbol) in self.module.symbols.iter() {
            self.needed.remove(&*symbol.display_name());
            if let SymbolKind::Function { signature, attributes, defined: had_body } = &symbol.kind
                && !defined.contains(&id)
                && !(*had_body && symbol.is_local())
            {
                let debug = match symbol.debug {
                    Some(node) if !had_body => format!("!dbg !{} ", node.0),
                    _ => String::new(),
                };
                let prototype = attributes::prototype(signature, &self.symbol(id), std::iter::repeat(String::new()));
                let linkage = Self::linkage(symbol, false).replace("external ", "");
                let unnamed = if symbol.unnamed_addr { " unnamed_addr" } else { "" };
                put!(self.text, "declare {debug}{linkage}{prototype}{unnamed}{}", attributes::of_function(*attributes));
                self.text += &attributes::of_settings(&symbol.settings);
                self.placement(symbol, false, " ");
                self.text.push('\n');
            }
        }
        self.needed.values().for_each(|declaration| put!(self.text, "declare {declaration}\n"));
    }

    fn metadata(&mut self) {
        let metadata = &self.module.metadata;
        for (name, nodes) in &metadata.named {
            put!(self.text, "!{name} = !{{{}}}\n", list(nodes.iter().map(|node| format!("!{}", node.0))));
        }
        for id in metadata.ids().filter(|&id| !metadata.text(id).is_empty()) {
            put!(self.text, "!{} = {}\n", id.0, String::from_utf8_lossy(metadata.text(id)));
        }
    }
}
