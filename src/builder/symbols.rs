//! Declaring functions and data.

use std::sync::Arc;

use super::memory::align_log2;
use crate::ir::{
    Address, Attributes, Comdat, Contents, Entity, Initializer, Linkage, Module, Op, Signature, Symbol, SymbolId,
    SymbolKind, TlsModel, Type, Visibility,
};
use crate::{Error, Result};

/// Something that is true of a function, or of one call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// No exception leaves it.
    NoUnwind,
    /// It never returns.
    NoReturn,
    /// It can return twice, as `setjmp` does.
    ReturnsTwice,
    /// It seldom runs.
    Cold,
    /// It returns, and writes no memory.
    ReadOnly,
    /// It returns, and touches no memory.
    Pure,
    /// It is never inlined.
    NoInline,
    /// It is inlined wherever that is possible.
    AlwaysInline,
    /// Its size matters more than its speed.
    OptimizeSize,
    /// It keeps a frame pointer.
    FramePointer,
    /// It touches each page of a large frame in turn, so that it cannot step over a guard page.
    ProbeStack,
    /// It checks a canary before it returns.
    StackProtector,
    /// Its values of type [`Type::REFERENCE`](crate::ir::Type::REFERENCE) are tracked, and its calls are safepoints.
    Gc,
    /// It never collects, so a call of it is no safepoint.
    GcLeaf,
    /// A call's deoptimization values are needed only as the callee is entered.
    DeoptLiveIn,
}

impl Attribute {
    pub(super) fn flags(self) -> Attributes {
        let read_only = Attributes::NO_WRITE | Attributes::WILL_RETURN | Attributes::NO_UNWIND;
        match self {
            Attribute::NoUnwind => Attributes::NO_UNWIND,
            Attribute::NoReturn => Attributes::NO_RETURN,
            Attribute::ReturnsTwice => Attributes::RETURNS_TWICE,
            Attribute::Cold => Attributes::COLD,
            Attribute::ReadOnly => read_only,
            Attribute::Pure => read_only | Attributes::NO_READ,
            Attribute::NoInline => Attributes::NO_INLINE,
            Attribute::AlwaysInline => Attributes::ALWAYS_INLINE,
            Attribute::OptimizeSize => Attributes::OPT_SIZE,
            Attribute::FramePointer => Attributes::FRAME_POINTER,
            Attribute::ProbeStack => Attributes::PROBE_STACK,
            Attribute::StackProtector => Attributes::STACK_PROTECTOR,
            Attribute::Gc => Attributes::GC,
            Attribute::GcLeaf => Attributes::GC_LEAF,
            Attribute::DeoptLiveIn => Attributes::DEOPT_LIVE_IN,
        }
    }
}

/// The contents of a variable. They are writable and aligned to 16 bytes, unless stated otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Data {
    size: u64,
    align: u64,
    constant: bool,
    contents: Contents,
}

impl Data {
    /// These bytes, in the target's byte order.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Data {
        let contents = Contents { bytes: bytes.into(), ..Contents::default() };
        Data { size: contents.bytes.len() as u64, align: 16, constant: false, contents }
    }

    /// Zeros, which take no room in an object file.
    pub fn zeroed(size: u64) -> Data {
        Data { size, ..Data::new([]) }
    }

    /// Nothing writes to it.
    pub fn constant(self) -> Data {
        Data { constant: true, ..self }
    }

    /// Its address is a multiple of this power of two.
    pub fn align(self, align: u64) -> Data {
        Data { align, ..self }
    }

    /// The eight bytes at `offset` hold the address of a symbol, plus `addend`.
    pub fn address(mut self, offset: u64, symbol: SymbolId, addend: i64) -> Data {
        self.contents.addresses.push(Address { offset, size: 8, symbol, minus: None, addend });
        self
    }

    /// The four bytes at `offset` hold the distance from one symbol to another, plus `addend`. The symbol `from` must
    /// be this variable, or another in its section.
    pub fn distance(mut self, offset: u64, from: SymbolId, to: SymbolId, addend: i64) -> Data {
        self.contents.addresses.push(Address { offset, size: 4, symbol: to, minus: Some(from), addend });
        self
    }
}

/// Changes how a symbol is linked. Do that before building the functions that use it.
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

    /// It is kept even if nothing uses it.
    pub fn used(&mut self) -> &mut Self {
        self.change(|symbol| symbol.used = true)
    }

    /// The linker keeps one copy of all that is in the COMDAT group of this name.
    pub fn comdat(&mut self, name: &str) -> &mut Self {
        let comdats = &mut self.module.comdats;
        let known = comdats.iter().rfind(|(_, comdat)| *comdat.name == *name.as_bytes()).map(|(id, _)| id);
        let id = known.unwrap_or_else(|| comdats.push(Comdat { name: name.as_bytes().into(), deduplicate: true }));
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
    /// An empty module for x86-64 Linux.
    pub fn new() -> Module {
        Module::default()
    }

    /// An empty module for a target: `x86_64-unknown-linux-gnu`, `bpfel` or `bpfeb`.
    pub fn for_target(triple: impl Into<String>) -> Module {
        Module { triple: Some(triple.into()), ..Module::default() }
    }

    /// The symbol of this name.
    pub fn lookup(&self, name: &str) -> Option<SymbolId> {
        let mut unindexed = (self.indexed_symbols..self.symbols.len()).map(SymbolId::new);
        self.by_name
            .get(name.as_bytes())
            .copied()
            .or_else(|| unindexed.find(|&id| *self.symbols[id].name == *name.as_bytes()))
    }

    pub(super) fn known(&self, id: SymbolId) -> Result<&Symbol> {
        self.symbols.get(id).ok_or_else(|| Error::invalid("that is no symbol of this module"))
    }

    pub(super) fn undefined_function(&self, id: SymbolId) -> Result<(&Arc<Signature>, Attributes)> {
        let symbol = self.known(id)?;
        match &symbol.kind {
            SymbolKind::Function { signature, attributes, defined: false } => Ok((signature, *attributes)),
            _ => Err(Error::invalid(format!("`{}` is no function, or is already defined", symbol.display_name()))),
        }
    }

    /// Adds a symbol, or finds the one of that name if `same` holds of it.
    fn declare(&mut self, name: &str, kind: SymbolKind, same: impl FnOnce(&SymbolKind) -> bool) -> Result<SymbolId> {
        for id in
            (std::mem::replace(&mut self.indexed_symbols, self.symbols.len())..self.symbols.len()).map(SymbolId::new)
        {
            self.by_name.insert(self.symbols[id].name.clone(), id);
        }
        match self.lookup(name) {
            None if name.is_empty() || name.contains('\0') || name.starts_with("llvm.") => {
                Err(Error::invalid(format!("{name:?} cannot be the name of a symbol")))
            }
            None => Ok(self.symbols.push(Symbol::new(name.as_bytes(), kind))),
            Some(id) if same(&self.symbols[id].kind) => Ok(id),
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

    /// Declares a variable, or finds it again. Unless it is defined, it comes from outside the module.
    pub fn declare_data(&mut self, name: &str) -> Result<SymbolId> {
        let kind = SymbolKind::Variable { size: 0, constant: false, contents: None };
        let id = self.declare(name, kind, |known| matches!(known, SymbolKind::Variable { .. }))?;
        self.symbols[id].align_log2.get_or_insert(0);
        Ok(id)
    }

    /// Defines a variable, and declares it if need be.
    pub fn define_data(&mut self, name: &str, data: Data) -> Result<SymbolId> {
        let Data { size, align, constant, mut contents } = data;
        let (align_log2, mut free_from) = (align_log2(align)?, 0);
        contents.addresses.sort_by_key(|address| address.offset);
        for address in &contents.addresses {
            self.known(address.symbol).and(self.known(address.minus.unwrap_or(address.symbol)))?;
            if address.offset < free_from || address.offset.saturating_add(address.size.into()) > size {
                return Err(Error::invalid(format!(
                    "the address at offset {} overlaps another, or the end of `{name}`",
                    address.offset
                )));
            }
            free_from = address.offset + u64::from(address.size);
        }
        if size > Symbol::MAX_SIZE || free_from > Symbol::MAX_INITIALIZED {
            return Err(Error::limit("a variable may have at most 2^47 bytes, with addresses only in its first GiB"));
        }
        contents.bytes.resize(contents.bytes.len().max(free_from as usize), 0);
        contents
            .addresses
            .iter()
            .for_each(|address| contents.bytes[address.offset as usize..][..address.size.into()].fill(0));
        let id = self.declare_data(name)?;
        let symbol = &mut self.symbols[id];
        if symbol.has_contents() {
            return Err(Error::invalid(format!("`{name}` is already defined")));
        }
        (symbol.kind, symbol.align_log2) =
            (SymbolKind::Variable { size, constant, contents: Some(contents) }, Some(align_log2));
        Ok(id)
    }

    /// Gives a second name to a symbol that this module defines.
    pub fn alias(&mut self, name: &str, target: SymbolId) -> Result<SymbolId> {
        let (tls, size) = match self.known(target)? {
            &Symbol { tls, kind: SymbolKind::Variable { size, .. }, .. } => (tls, size),
            symbol => (symbol.tls, 0),
        };
        let id = self.declare(name, SymbolKind::Alias { target, offset: 0, size }, |_| false)?;
        self.symbols[id].tls = tls;
        Ok(id)
    }

    /// Declares a function whose address the loader gets by calling `resolver`.
    pub fn ifunc(&mut self, name: &str, resolver: SymbolId) -> Result<SymbolId> {
        self.known(resolver)?;
        self.declare(name, SymbolKind::IFunc { resolver }, |_| false)
    }

    /// Opens a symbol's linkage and attributes to change.
    pub fn declaration(&mut self, id: SymbolId) -> Result<Declaration<'_>> {
        self.known(id)?;
        Ok(Declaration { module: self, id })
    }

    /// Has a function called before `main`. Lower priorities come first, and C's default is 65535.
    pub fn add_constructor(&mut self, function: SymbolId, priority: u16) -> Result<()> {
        self.known(function)?;
        self.constructors.push(Initializer { priority: priority.into(), function, key: None });
        Ok(())
    }

    /// Has a function called at exit. Lower priorities come last.
    pub fn add_destructor(&mut self, function: SymbolId, priority: u16) -> Result<()> {
        self.known(function)?;
        self.destructors.push(Initializer { priority: priority.into(), function, key: None });
        Ok(())
    }

    /// Adds assembly text outside any function.
    pub fn add_assembly(&mut self, text: &str) {
        self.assembly.extend([text, "\n"]);
    }
}
