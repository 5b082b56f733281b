//! Declaring symbols, and saying how they are linked.

use std::sync::Arc;

use super::Attribute;
use super::memory::align_log2;
use crate::ir::{
    Attributes, Comdat, Initializer, Linkage, Module, Op, Signature, Symbol, SymbolId, SymbolKind, TlsModel, Type,
    Visibility,
};
use crate::{Error, Result};

/// Changes how a symbol is linked. Do that before building the functions that use it.
#[derive(Debug)]
pub struct Declaration<'m> {
    module: &'m mut Module,
    id: SymbolId,
}

impl Declaration<'_> {
    fn change(&mut self, change: impl FnOnce(&mut Symbol)) -> &mut Self {
        change(&mut self.module.symbols[self.id]);
        self
    }

    /// Who sees it; at first, everybody.
    pub fn linkage(&mut self, linkage: Linkage) -> &mut Self {
        self.change(|symbol| symbol.linkage = linkage)
    }

    /// Whether other shared libraries see it.
    pub fn visibility(&mut self, visibility: Visibility) -> &mut Self {
        self.change(|symbol| symbol.visibility = visibility)
    }

    /// It is defined in the same executable or shared library, and cannot be replaced from outside.
    pub fn dso_local(&mut self) -> &mut Self {
        self.change(|symbol| symbol.dso_local = true)
    }

    /// The ELF section that it goes into.
    pub fn section(&mut self, name: &str) -> &mut Self {
        self.change(|symbol| symbol.section = Some(name.into()))
    }

    /// Each thread has its own. It is an error if a finished function already has its address.
    pub fn thread_local(&mut self, model: TlsModel) -> Result<&mut Self> {
        if self.module.functions.iter().any(|function| function.has_leaf(Op::Symbol(self.id), Type::PTR)) {
            return Err(Error::invalid("a variable must be made thread-local before any function uses it"));
        }
        Ok(self.change(|symbol| symbol.tls = Some(model)))
    }

    /// Its address is a multiple of this power of two. For a variable, [`Data::align`](super::Data::align) replaces it.
    pub fn align(&mut self, bytes: u64) -> Result<&mut Self> {
        let log2 = align_log2(bytes)?;
        Ok(self.change(|symbol| symbol.align_log2 = Some(log2)))
    }

    /// Its address is in this address space. On x86-64, 256 is relative to `gs` and 257 to `fs`.
    pub fn address_space(&mut self, space: u32) -> Result<&mut Self> {
        Type::pointer_in(space)?;
        Ok(self.change(|symbol| symbol.address_space = space))
    }

    /// Only its contents matter, so it may share its address with an equal constant.
    pub fn unnamed_addr(&mut self) -> &mut Self {
        self.change(|symbol| symbol.unnamed_addr = true)
    }

    /// Nothing writes to the variable, wherever it is defined. It has no effect on a function.
    pub fn constant(&mut self) -> &mut Self {
        self.change(|symbol| {
            if let SymbolKind::Variable { constant, .. } = &mut symbol.kind {
                *constant = true;
            }
        })
    }

    /// It is kept even if nothing uses it.
    pub fn used(&mut self) -> &mut Self {
        self.change(|symbol| symbol.used = true)
    }

    /// The linker keeps one copy of all that is in the COMDAT group of this name.
    pub fn comdat(&mut self, name: &str) -> &mut Self {
        self.group(name, true)
    }

    /// The linker keeps or drops all that is in the group of this name together, and does not merge groups.
    pub fn section_group(&mut self, name: &str) -> &mut Self {
        self.group(name, false)
    }

    fn group(&mut self, name: &str, deduplicate: bool) -> &mut Self {
        let Module { comdats, names, .. } = self.module;
        names.comdats.catch_up(comdats, |comdat| &comdat.name);
        let known = names.comdats.find(comdats, |comdat| &comdat.name, name);
        let id = known.unwrap_or_else(|| comdats.push(Comdat { name: name.as_bytes().into(), deduplicate }));
        self.change(|symbol| symbol.comdat = Some(id))
    }

    /// States something of a function. It has no effect on data, or on a body that is finished.
    pub fn attribute(&mut self, attribute: Attribute) -> &mut Self {
        self.change(|symbol| {
            if let SymbolKind::Function { attributes, .. } = &mut symbol.kind {
                *attributes |= attribute.flags();
            }
        })
    }
}

impl Module {
    /// An empty module for x86-64 Linux, or for AArch64 Linux if this program runs there.
    pub fn new() -> Module {
        Module::default()
    }

    /// An empty module for a target: `x86_64-unknown-linux-gnu`, `aarch64-unknown-linux-gnu`, `bpfel` or `bpfeb`.
    pub fn for_target(triple: impl Into<String>) -> Module {
        Module { triple: Some(triple.into()), ..Module::default() }
    }

    /// Names the source file in the object's symbol table.
    pub fn set_source_name(&mut self, name: &str) {
        self.source_name = Some(name.to_owned());
    }

    /// Promises that the code goes into an executable and not a shared library, so that thread-locals cost less.
    pub fn set_executable(&mut self, executable: bool) {
        self.pie = executable;
    }

    /// The symbol of this name.
    pub fn lookup(&self, name: &str) -> Option<SymbolId> {
        self.issued_handle(self.names.symbols.find(&self.symbols, |symbol| &symbol.name, name)?)
    }

    pub(super) fn undefined_function(&self, id: SymbolId) -> Result<(&Arc<Signature>, Attributes)> {
        let symbol = &self.symbols[id];
        match &symbol.kind {
            SymbolKind::Function { signature, attributes, defined: false } => Ok((signature, *attributes)),
            _ => Err(Error::invalid(format!("`{}` is no function, or is already defined", symbol.display_name()))),
        }
    }

    /// Adds a symbol, or finds the one of that name if `same` holds of it.
    pub(super) fn declare(
        &mut self,
        name: &str,
        kind: SymbolKind,
        same: impl FnOnce(&SymbolKind) -> bool,
    ) -> Result<SymbolId> {
        self.names.symbols.catch_up(&self.symbols, |symbol| &symbol.name);
        self.issue_handles();
        match self.lookup(name) {
            None if name.is_empty() || name.contains('\0') || name.starts_with("llvm.") => {
                Err(Error::invalid(format!("{name:?} cannot be the name of a symbol")))
            }
            None => Ok(self.add_symbol(Symbol::new(name.as_bytes(), kind))),
            Some(handle) if same(&self.symbols[self.index(handle)?].kind) => Ok(handle),
            Some(_) => Err(Error::invalid(format!("`{name}` is already declared as something else"))),
        }
    }

    /// Declares a function, or finds it again. Unless it is defined, it comes from outside the module.
    pub fn declare_function(&mut self, name: &str, signature: &Signature) -> Result<SymbolId> {
        crate::ir::verify::signature(signature)?;
        let kind = SymbolKind::Function {
            signature: Arc::new(signature.clone()),
            attributes: Attributes::empty(),
            defined: false,
        };
        self.declare(
            name,
            kind,
            |known| matches!(known, SymbolKind::Function { signature: known, .. } if **known == *signature),
        )
    }

    /// Gives a second name to a symbol that this module defines.
    pub fn alias(&mut self, name: &str, target: SymbolId) -> Result<SymbolId> {
        self.alias_at(name, target, 0)
    }

    /// Gives a name to the place this many bytes after a symbol that this module defines.
    pub fn alias_at(&mut self, name: &str, target: SymbolId, offset: i64) -> Result<SymbolId> {
        let target = self.index(target)?;
        let Symbol { tls, address_space, ref kind, .. } = self.symbols[target];
        let size = if let SymbolKind::Variable { size, .. } = kind { size.saturating_sub(offset as u64) } else { 0 };
        let id = self.declare(name, SymbolKind::Alias { target, offset, size }, |_| false)?;
        let alias = self.symbol_mut(id)?;
        alias.tls = tls;
        alias.address_space = address_space;
        Ok(id)
    }

    /// Declares a function whose address the loader gets by calling `resolver`.
    pub fn ifunc(&mut self, name: &str, resolver: SymbolId) -> Result<SymbolId> {
        let resolver = self.index(resolver)?;
        self.declare(name, SymbolKind::IFunc { resolver }, |_| false)
    }

    /// Opens a symbol's linkage and attributes to change.
    pub fn declaration(&mut self, id: SymbolId) -> Result<Declaration<'_>> {
        Ok(Declaration { id: self.index(id)?, module: self })
    }

    /// Has a function called before `main`. Lower priorities come first, and C's default is 65535.
    pub fn add_constructor(&mut self, function: SymbolId, priority: u16) -> Result<()> {
        self.initializer(function, priority, None).map(|initializer| self.constructors.push(initializer))
    }

    /// Has a function called at exit. Lower priorities come last.
    pub fn add_destructor(&mut self, function: SymbolId, priority: u16) -> Result<()> {
        self.initializer(function, priority, None).map(|initializer| self.destructors.push(initializer))
    }

    /// Like [`add_constructor`](Self::add_constructor), but the call goes with the COMDAT group of `key`. So it is made
    /// once, however many objects have the group.
    pub fn add_constructor_for(&mut self, key: SymbolId, function: SymbolId, priority: u16) -> Result<()> {
        self.initializer(function, priority, Some(key)).map(|initializer| self.constructors.push(initializer))
    }

    /// Like [`add_destructor`](Self::add_destructor), but the call goes with the COMDAT group of `key`.
    pub fn add_destructor_for(&mut self, key: SymbolId, function: SymbolId, priority: u16) -> Result<()> {
        self.initializer(function, priority, Some(key)).map(|initializer| self.destructors.push(initializer))
    }

    fn initializer(&self, function: SymbolId, priority: u16, key: Option<SymbolId>) -> Result<Initializer> {
        let key = key.map(|key| self.index(key)).transpose()?;
        Ok(Initializer { priority: priority.into(), function: self.index(function)?, key })
    }

    /// Adds assembly text outside any function.
    pub fn add_assembly(&mut self, text: &str) {
        self.assembly.extend([text, "\n"]);
    }
}
