//! A compilation unit: symbols, their contents, and the bodies of functions.

use std::sync::Arc;

use super::{Arena, Attributes, Functions, MdId, Metadata, Settings, Signature, entities};

entities! {
    /// A function, a global variable or another name in a module.
    pub SymbolId;
    pub(crate) ComdatId;
    pub(crate) ScopesId;
}

impl ScopesId {
    pub const NONE: ScopesId = ScopesId(u32::MAX);
}

/// Who sees a symbol, and what the linker does with several of one name. The names are LLVM's.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Linkage {
    /// Other objects see it, and there is one definition.
    #[default]
    External,
    /// Only this module sees it, as with C's `static`.
    Internal,
    /// Like `Internal`, and it is not in the symbol table either.
    Private,
    /// Another definition may take its place.
    Weak,
    /// Like `Weak`, but all definitions behave alike, so it may be inlined.
    WeakOdr,
    /// Like `Weak`, and dropped if the module does not use it.
    LinkOnce,
    /// Like `WeakOdr`, and dropped if the module does not use it, as with C++'s `inline`.
    LinkOnceOdr,
    /// A variable of zeros that is merged with others of its name.
    Common,
    /// A declaration whose address is null if nothing defines it.
    ExternWeak,
    /// A copy of a definition that is elsewhere. It may be inlined, and is never emitted.
    AvailableExternally,
}

/// ELF's symbol visibility.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Visibility {
    /// Other shared libraries see it, and may replace it.
    #[default]
    Default,
    /// Other shared libraries do not see it.
    Hidden,
    /// Other shared libraries see it, but cannot replace it.
    Protected,
}

/// How a thread-local variable is reached, from the most general model to the most special.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[non_exhaustive]
pub enum TlsModel {
    /// The variable may be anywhere.
    GeneralDynamic,
    /// It is in the same executable or shared library as the code.
    LocalDynamic,
    /// It is in something that is loaded when the program starts.
    InitialExec,
    /// It and the code are both in the executable.
    LocalExec,
}

#[derive(Clone, Debug)]
pub(crate) struct Symbol {
    /// The name in the object file.
    pub name: Box<[u8]>,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Whether the input says that the definition is in the same executable or shared library.
    pub dso_local: bool,
    /// Whether only the contents matter, so that equal constants may share an address.
    pub unnamed_addr: bool,
    /// Whether LLVM's optimizer has seen its module, and it had the linkage then that it has now.
    pub was_optimized: bool,
    /// Whether it is in `llvm.used` or `llvm.compiler.used`.
    pub used: bool,
    /// Whether it is only in `llvm.compiler.used`, which does not bind the linker.
    pub linker_may_drop: bool,
    pub associated: Option<Associated>,
    /// Whether a definition that behaves differently may take its place when the program is loaded.
    pub interposable: bool,
    /// `!exclude`: the linker leaves its section out.
    pub excluded: Option<MdId>,
    pub settings: Settings,
    pub tls: Option<TlsModel>,
    /// What its own `code_model` says, whatever the module's.
    pub is_large: Option<bool>,
    pub address_space: u32,
    /// Always there for a variable.
    pub align_log2: Option<u8>,
    pub section: Option<Box<str>>,
    pub comdat: Option<ComdatId>,
    /// The `!dbg` attachment.
    pub debug: Option<MdId>,
    /// The `!llvm.preserve.access.index` attachment.
    pub debug_type: Option<MdId>,
    /// The line of the IR text, from 1; 0 if there is none.
    pub line: u32,
}

/// `!associated`: the linker keeps the symbol's section exactly if it keeps that of the symbol which the node names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Associated {
    pub node: MdId,
    pub symbol: Option<SymbolId>,
}

#[derive(Clone, Debug)]
pub(crate) enum SymbolKind {
    /// If `defined`, its body is in `Module::functions`.
    Function {
        signature: Arc<Signature>,
        attributes: Attributes,
        defined: bool,
    },
    Variable {
        size: u64,
        constant: bool,
        contents: Option<Contents>,
    },
    Alias {
        target: SymbolId,
        offset: i64,
        size: u64,
    },
    IFunc {
        resolver: SymbolId,
    },
    /// The address of a block; see `BlockData::label`.
    Label {
        function: SymbolId,
    },
}

/// A variable's initial value, in the target's byte order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    /// Zeros follow, up to the variable's size.
    pub bytes: Vec<u8>,
    pub addresses: Vec<Address>,
    /// Whether the input wrote it as an array of bytes that ends at its first NUL.
    pub c_string: bool,
}

/// `symbol - minus + addend`, in `size` bytes at `offset` of a variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub offset: u64,
    pub size: u8,
    pub symbol: SymbolId,
    pub minus: Option<SymbolId>,
    pub addend: i64,
}

impl Symbol {
    /// The largest variable: the size of the address space.
    pub const MAX_SIZE: u64 = 1 << 47;
    /// How far into a variable anything but zeros may lie.
    pub const MAX_INITIALIZED: u64 = 1 << 30;

    pub fn new(name: &[u8], kind: SymbolKind) -> Symbol {
        Symbol {
            name: name.into(),
            kind,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            unnamed_addr: false,
            was_optimized: false,
            used: false,
            linker_may_drop: false,
            associated: None,
            interposable: false,
            excluded: None,
            settings: Settings::default(),
            tls: None,
            is_large: None,
            address_space: 0,
            align_log2: None,
            section: None,
            comdat: None,
            debug: None,
            debug_type: None,
            line: 0,
        }
    }

    /// The name, for messages.
    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }

    /// Whether this module emits a definition.
    pub fn is_defined(&self) -> bool {
        self.linkage != Linkage::AvailableExternally && self.has_contents()
    }

    /// Whether it is more than a declaration.
    pub fn has_contents(&self) -> bool {
        !matches!(self.kind, SymbolKind::Function { defined: false, .. } | SymbolKind::Variable { contents: None, .. })
    }

    /// Whether other object files cannot name it.
    pub fn is_local(&self) -> bool {
        matches!(self.linkage, Linkage::Internal | Linkage::Private)
    }

    /// Whether the definition will be in the same executable or shared library as this module.
    pub fn is_near(&self) -> bool {
        self.linkage != Linkage::ExternWeak
            && (self.dso_local || self.is_local() || self.visibility != Visibility::Default)
    }

    /// Whether the definition here behaves as the one that the program will use.
    pub fn is_exact(&self) -> bool {
        !self.interposable
            && !matches!(self.linkage, Linkage::Weak | Linkage::LinkOnce | Linkage::Common | Linkage::ExternWeak)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Comdat {
    pub name: Box<[u8]>,
    /// False for `nodeduplicate`.
    pub deduplicate: bool,
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Initializer {
    pub priority: u32,
    pub function: SymbolId,
    /// It runs only if this symbol's COMDAT is kept.
    pub key: Option<SymbolId>,
}

/// The `!alias.scope` and `!noalias` lists of an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Scopes {
    pub member_of: Option<MdId>,
    pub apart_from: Option<MdId>,
}

/// A compilation unit: functions, data, and the names that they have for the linker.
// The reader and the builder verify each function as they add it. Symbols can change until the module is compiled.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub(crate) source_name: Option<String>,
    pub(crate) triple: Option<String>,
    /// The line of the IR text that gives the triple; 0 if there is none.
    pub(crate) triple_line: u32,
    /// What the data layout says, or else the order in which initializers were written, if that matters.
    pub(crate) big_endian: Option<bool>,
    /// Whether the module's flags say that it goes into an executable.
    pub(crate) pie: bool,
    pub(crate) flags: Settings,
    /// Set from the options or the flags when a compilation to a file starts.
    pub(crate) code_model: super::CodeModel,
    /// Whether some function has the `error` or `warning` attribute.
    pub(crate) forbids_calls: bool,
    pub(crate) symbols: Arena<SymbolId, Symbol>,
    /// The pipeline takes these out while it compiles them.
    pub(crate) functions: Functions,
    pub(crate) comdats: Arena<ComdatId, Comdat>,
    pub(crate) constructors: Vec<Initializer>,
    pub(crate) destructors: Vec<Initializer>,
    /// Module-level assembly.
    pub(crate) assembly: String,
    pub(crate) metadata: Metadata,
    pub(crate) names: super::names::Names,
    pub(crate) scopes: Arena<ScopesId, Scopes>,
    pub(crate) ranges: super::Ranges,
    /// If it was linked: for each input, how many lines come before its own, and its number.
    pub(crate) inputs: Vec<(u32, usize)>,
}

impl Module {
    /// A symbol for the address of one of the function's blocks.
    pub(crate) fn add_label(&mut self, function: SymbolId) -> SymbolId {
        let label =
            Symbol::new(format!("blockaddress.{}", self.symbols.len()).as_bytes(), SymbolKind::Label { function });
        self.symbols.push(Symbol { linkage: Linkage::Private, ..label })
    }
}
