//! The first pass: everything at the top level, with initializers and bodies skipped.

use std::borrow::Cow;

use super::attributes::{FunctionAttributes, Groups};
use super::entry::EntryClauses;
use super::layout::DataLayout;
use super::lexer::{Lexer, Name, shown};
use super::types::Ty;
use super::{Global, GlobalName, Names, Reader};
use crate::ir::hash::Set;
use crate::ir::metadata::unescape;
use crate::ir::vocabulary::{self, Kind, State};
use crate::ir::{
    Attributes, Comdat, ComdatId, Contents, Linkage, Setting, Signature, Symbol, SymbolId, SymbolKind, TlsModel,
    Visibility,
};
use crate::{Error, Result};

/// What the second pass has to read.
#[derive(Default)]
pub(super) struct Outline<'a> {
    pub functions: Vec<Header<'a>>,
    pub variables: Vec<Variable<'a>>,
    /// The symbols that were written with a leading `\01`, which the object file's name lacks.
    verbatim: Set<SymbolId>,
}

pub(super) struct Header<'a> {
    pub global: Global,
    pub start: Lexer<'a>,
    pub attributes: FunctionAttributes,
    groups: Groups,
    pub result: Ty,
    pub params: Vec<(Ty, Option<Name<'a>>)>,
    pub personality: Option<Lexer<'a>>,
    pub entry: EntryClauses<'a>,
    /// Its `!prof`.
    profile: Option<crate::ir::MdId>,
    /// Its opening brace, and its number of lines.
    pub body: Option<(Lexer<'a>, usize)>,
}

impl<'a> Header<'a> {
    /// The opening brace of a definition.
    pub fn opening(&self) -> Lexer<'a> {
        self.body.expect("it is a definition").0
    }

    /// The symbol of a definition.
    pub fn symbol(&self) -> SymbolId {
        match self.global {
            Global::Symbol(symbol) => symbol,
            Global::Intrinsic(_) => unreachable!("an intrinsic with a body has been refused"),
        }
    }
}

/// A variable, alias or ifunc.
pub(super) struct Variable<'a> {
    pub role: Role,
    pub at: usize,
    pub ty: Ty,
    pub initializer: Option<Lexer<'a>>,
    /// Where the token after the initializer starts.
    pub end: usize,
    pub attributes: Option<Box<(FunctionAttributes, Groups)>>,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Symbol(SymbolId),
    /// `llvm.used` binds the linker too, and `llvm.compiler.used` does not.
    Used {
        by_linker: bool,
    },
    Constructors,
    Destructors,
}

pub(super) fn global_name(name: Name<'_>) -> GlobalName<'_> {
    match name {
        Name::Number(number) => GlobalName::Number(number),
        Name::Text(text) => GlobalName::Text(unescape(text.strip_prefix(b"\\01").unwrap_or(text))),
    }
}

/// As `global_name`, for a name that is known to have no escapes.
pub(super) fn plain_name(name: Name<'_>) -> GlobalName<'_> {
    match name {
        Name::Number(number) => GlobalName::Number(number),
        Name::Text(text) => GlobalName::Text(text.into()),
    }
}

/// An error in a header may come before the function's name, which is then looked for on the same line.
fn naming_function(mut header: Lexer, error: Error) -> Error {
    let Some(distance) = memchr::memchr2(b'@', b'\n', header.rest()) else { return error };
    header.at += distance;
    match header.name(b'@') {
        Ok(name) => error.within_named(name.to_string()),
        Err(_) => error,
    }
}

impl<'a> Reader<'a> {
    pub(super) fn outline(&mut self) -> Result<Outline<'a>> {
        let mut outline = Outline::default();
        while !self.lex.at_end() {
            let at = self.lex.at;
            self.top_level(&mut outline).map_err(|error| self.lex.place(at, error))?;
        }
        Ok(outline)
    }

    fn top_level(&mut self, outline: &mut Outline<'a>) -> Result<()> {
        let start = self.lex;
        match self.lex.peek() {
            b'!' => return self.metadata_definition(),
            b'%' => return self.type_definition(),
            b'@' => return self.variable(outline),
            b'$' => return self.comdat_definition(),
            b'^' => self.lex.skip_line(),
            _ => match self.lex.word() {
                word @ (b"define" | b"declare") => {
                    self.function(start, word == b"define", outline).map_err(|error| naming_function(start, error))?;
                }
                b"attributes" => self.attribute_group()?,
                b"source_filename" => {
                    self.lex.expect(b'=')?;
                    self.module.source_name = Some(String::from_utf8_lossy(&unescape(self.lex.quoted()?)).into_owned());
                }
                b"target" if self.lex.eat_word("triple") => {
                    self.lex.expect(b'=')?;
                    self.module.triple_line = self.lex.line;
                    self.module.triple = Some(self.lex.string()?).filter(|triple| !triple.is_empty());
                }
                b"target" => {
                    self.lex.expect_word("datalayout")?;
                    self.lex.expect(b'=')?;
                    let text = self.lex.string()?;
                    if !text.is_empty() {
                        self.caches.types.data_layout = DataLayout::parse(&text)?;
                        self.module.big_endian = Some(self.caches.types.data_layout.big_endian);
                    }
                }
                b"module" => {
                    self.lex.expect_word("asm")?;
                    self.module.assembly += &(self.lex.string()? + "\n");
                }
                b"uselistorder" | b"uselistorder_bb" => self.lex.skip_line(),
                _ => return Err(start.expected("a definition or declaration")),
            },
        }
        Ok(())
    }

    /// `@name`. An intrinsic needs no declaration.
    #[inline]
    pub(super) fn global(&mut self) -> Result<Global> {
        let at = self.lex.at;
        let name = self.lex.name(b'@')?;
        match (self.names.globals.get(&global_name(name)), name) {
            (Some(&global), _) => Ok(global),
            (None, Name::Text(text)) if text.starts_with(b"llvm.") => {
                self.may_change_module().map(|()| self.declare_intrinsic(text))
            }
            _ => Err(self.lex.invalid_at(at, format!("`@{name}` is not declared"))),
        }
    }

    pub(super) fn symbol(&mut self) -> Result<SymbolId> {
        let at = self.lex.at;
        match self.global()? {
            Global::Symbol(symbol) => Ok(symbol),
            Global::Intrinsic(_) => Err(self.lex.invalid_at(at, "an intrinsic has no address")),
        }
    }

    fn declare_intrinsic(&mut self, name: &'a [u8]) -> Global {
        let Names { globals, intrinsics, .. } = &mut *self.names;
        *globals.entry(global_name(Name::Text(name))).or_insert_with(|| {
            intrinsics.push(super::intrinsic::Declaration::new(&String::from_utf8_lossy(name)));
            Global::Intrinsic(intrinsics.len() - 1)
        })
    }

    /// Adds a symbol. Gives `None` if it only declares again, under another spelling, what is there.
    fn declare(&mut self, name: Name<'a>, mut symbol: Symbol, outline: &mut Outline) -> Result<Option<SymbolId>> {
        let key = global_name(name);
        symbol.name = match &key {
            GlobalName::Number(number) => format!("__unnamed_{number}").into_bytes().into(),
            GlobalName::Text(text) if text.is_empty() || text.contains(&0) => {
                return Err(Error::invalid("a symbol's name cannot be empty or hold a NUL"));
            }
            GlobalName::Text(text) => text.as_ref().into(),
        };
        let verbatim = matches!(name, Name::Text(text) if text.starts_with(b"\\01"));
        let respelled = |known| verbatim != outline.verbatim.contains(&known);
        let id = match self.names.globals.get(&key) {
            None => self.module.symbols.push(symbol),
            Some(&Global::Symbol(known)) if respelled(known) && !symbol.has_contents() => return Ok(None),
            Some(&Global::Symbol(known)) if respelled(known) && !self.module.symbols[known].has_contents() => {
                outline.functions.retain(|header| !matches!(header.global, Global::Symbol(id) if id == known));
                outline.variables.retain(|variable| !matches!(variable.role, Role::Symbol(id) if id == known));
                self.module.symbols[known] = symbol;
                known
            }
            Some(_) => return Err(Error::invalid(format!("`@{name}` is defined twice"))),
        };
        if verbatim {
            outline.verbatim.insert(id);
        }
        self.names.globals.insert(key, Global::Symbol(id));
        Ok(Some(id))
    }

    fn comdat(&mut self, name: Name<'a>) -> ComdatId {
        let name = match global_name(name) {
            GlobalName::Number(number) => Cow::Owned(number.to_string().into_bytes()),
            GlobalName::Text(text) => text,
        };
        let add = |name: &Cow<[u8]>| self.module.comdats.push(Comdat { name: name.as_ref().into(), deduplicate: true });
        *self.names.comdats.entry(name).or_insert_with_key(add)
    }

    fn comdat_definition(&mut self) -> Result<()> {
        let name = self.lex.name(b'$')?;
        self.lex.expect(b'=')?;
        self.lex.expect_word("comdat")?;
        let id = self.comdat(name);
        let at = self.lex.at;
        self.module.comdats[id].deduplicate = match self.lex.word() {
            b"any" => true,
            b"nodeduplicate" => false,
            kind => return Err(self.lex.unsupported_at(at, &format!("the COMDAT kind `{}`", shown(kind)))),
        };
        Ok(())
    }

    /// Reads the keywords that say how a symbol is linked, and tells whether one of them makes it a declaration.
    fn linkage(&mut self, symbol: &mut Symbol) -> Result<bool> {
        let mut external = false;
        loop {
            let start = self.lex;
            match self.lex.word() {
                b"external" => external = true,
                b"extern_weak" => (symbol.linkage, external) = (Linkage::ExternWeak, true),
                b"private" => symbol.linkage = Linkage::Private,
                b"internal" => symbol.linkage = Linkage::Internal,
                b"weak" => symbol.linkage = Linkage::Weak,
                b"weak_odr" => symbol.linkage = Linkage::WeakOdr,
                b"linkonce" => symbol.linkage = Linkage::LinkOnce,
                b"linkonce_odr" => symbol.linkage = Linkage::LinkOnceOdr,
                b"common" => symbol.linkage = Linkage::Common,
                b"available_externally" => symbol.linkage = Linkage::AvailableExternally,
                b"hidden" => symbol.visibility = Visibility::Hidden,
                b"protected" => symbol.visibility = Visibility::Protected,
                b"dso_local" => symbol.dso_local = true,
                b"unnamed_addr" => symbol.unnamed_addr = true,
                b"local_unnamed_addr" => symbol.was_optimized = true,
                b"addrspace" => symbol.address_space = self.address_space()?,
                b"thread_local" => symbol.tls = Some(self.tls_model()?),
                b"appending" | b"default" | b"dso_preemptable" | b"dllimport" | b"dllexport" => {}
                _ => {
                    self.lex = start;
                    return Ok(external);
                }
            }
        }
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if self.lex.peek() != b'(' {
            return Ok(TlsModel::GeneralDynamic);
        }
        let at = self.lex.at;
        match self.lex.parenthesized()?.trim_ascii() {
            b"localdynamic" => Ok(TlsModel::LocalDynamic),
            b"initialexec" => Ok(TlsModel::InitialExec),
            b"localexec" => Ok(TlsModel::LocalExec),
            _ => Err(self.lex.invalid_at(at, "expected `localdynamic`, `initialexec` or `localexec`")),
        }
    }

    /// Reads one of the clauses that functions and variables share, if one comes next.
    fn placement(&mut self, name: Name<'a>, symbol: &mut Symbol) -> Result<bool> {
        let start = self.lex;
        if self.at_attachment() {
            return self.symbol_attachment(symbol).map(|()| true);
        }
        match self.lex.word() {
            b"section" => symbol.section = Some(self.lex.string()?.into_boxed_str()).filter(|name| !name.is_empty()),
            b"align" => symbol.align_log2 = Some(self.lex.alignment()?),
            b"comdat" if self.lex.eat(b'(') => {
                symbol.comdat = Some(self.lex.name(b'$').map(|name| self.comdat(name))?);
                self.lex.expect(b')')?;
            }
            b"comdat" => symbol.comdat = Some(self.comdat(name)),
            b"code_model" if let model @ (b"small" | b"large") = self.lex.quoted()? => {
                symbol.is_large = Some(model == b"large");
            }
            b"partition" if self.lex.quoted()?.is_empty() => {}
            word => match vocabulary::state(Kind::SymbolClause, word) {
                None => {
                    self.lex = start;
                    return Ok(false);
                }
                Some(State::Ignored(_)) => {}
                Some(_) => return Err(start.unsupported_at(start.at, &format!("`{}`", shown(word)))),
            },
        }
        Ok(true)
    }

    fn new_symbol(&self) -> Symbol {
        let kind = SymbolKind::Variable { size: 0, constant: false, contents: None };
        Symbol { line: self.lex.line, ..Symbol::new(b"", kind) }
    }

    fn variable(&mut self, outline: &mut Outline<'a>) -> Result<()> {
        let at = self.lex.at;
        let mut symbol = self.new_symbol();
        let name = self.lex.name(b'@')?;
        self.lex.expect(b'=')?;
        let is_appending = self.lex.peek_word() == b"appending";
        let external = self.linkage(&mut symbol)?;
        let changes_unseen = self.lex.eat_word("externally_initialized");
        // Like `llvm.compiler.used`, it says that the module does not show all that happens to the variable.
        symbol.used |= changes_unseen;
        symbol.linker_may_drop |= changes_unseen;
        let keyword = self.lex;
        // The second pass fills in sizes and targets.
        symbol.kind = match self.lex.word() {
            word @ (b"global" | b"constant") => SymbolKind::Variable {
                size: 0,
                constant: word == b"constant" && !changes_unseen,
                contents: (!external).then(Contents::default),
            },
            b"alias" => SymbolKind::Alias { target: SymbolId(0), offset: 0, size: 0 },
            b"ifunc" => SymbolKind::IFunc { resolver: SymbolId(0) },
            _ => return Err(keyword.expected("`global`, `constant`, `alias` or `ifunc`")),
        };
        let ty = self.ty()?;
        if !matches!(symbol.kind, SymbolKind::Variable { .. }) {
            self.lex.expect(b',')?;
        }
        let initializer = symbol.has_contents().then_some(self.lex);
        if initializer.is_some() {
            if !matches!(symbol.kind, SymbolKind::Variable { .. }) && !self.at_untyped_aliasee() {
                self.ty()?;
            }
            self.lex.skip_constant()?;
        }
        let end = self.lex.at;
        while self.lex.eat(b',') {
            if !self.placement(name, &mut symbol)? {
                return Err(self.lex.expected("`section`, `comdat`, `align` or metadata"));
            }
        }
        let mut attributes: Option<Box<(FunctionAttributes, Groups)>> = None;
        if matches!(self.lex.peek(), b'#' | b'"') {
            let (stated, groups) = &mut **attributes.insert(Box::default());
            self.function_attributes(stated, groups)?;
        }
        let role = match name {
            Name::Text(b"llvm.used") => Some(Role::Used { by_linker: true }),
            Name::Text(b"llvm.compiler.used") => Some(Role::Used { by_linker: false }),
            Name::Text(b"llvm.global_ctors") => Some(Role::Constructors),
            Name::Text(b"llvm.global_dtors") => Some(Role::Destructors),
            Name::Text(b"llvm.global.annotations") => None,
            _ if is_appending && symbol.section.as_deref() != Some("llvm.metadata") => {
                return Err(Error::unsupported(format!("`@{name}` is `appending`, but no list that a back end knows")));
            }
            _ => {
                if symbol.section.as_deref() == Some("llvm.metadata") {
                    symbol.linkage = Linkage::AvailableExternally;
                }
                self.declare(name, symbol, outline)?.map(Role::Symbol)
            }
        };
        outline.variables.extend(role.map(|role| Variable { role, at, ty, initializer, end, attributes }));
        Ok(())
    }

    fn function(&mut self, start: Lexer<'a>, defined: bool, outline: &mut Outline<'a>) -> Result<()> {
        let mut symbol = self.new_symbol();
        while self.at_attachment() {
            self.symbol_attachment(&mut symbol)?;
        }
        self.linkage(&mut symbol)?;
        let mut signature = Signature { conv: self.calling_convention()?, ..Signature::default() };
        let result_attributes = self.param_attributes()?;
        let result = self.ty()?;
        self.push_results(result, result_attributes, &mut signature.results)?;
        let name = self.lex.name(b'@')?;
        let params = self.parameters(&mut signature)?;
        self.linkage(&mut symbol)?;

        let mut attributes = FunctionAttributes::default();
        let mut groups = Groups::new();
        let mut personality = None;
        self.function_attributes(&mut attributes, &mut groups)?;
        let mut entry = EntryClauses::default();
        let mut profile = None;
        loop {
            if self.lex.eat_word("gc") {
                let at = self.lex.at;
                match self.lex.quoted()? {
                    b"statepoint-example" | b"coreclr" => attributes.flags |= Attributes::GC,
                    other => return Err(self.lex.unsupported_at(at, &format!("the GC strategy `{}`", shown(other)))),
                }
            } else if self.lex.eat_word("personality") {
                personality = Some(self.lex);
                self.skip_personality()?;
            } else if let Some(node) = self.profile()? {
                profile = Some(node);
            } else if !self.entry_clause(&mut entry)? && !self.placement(name, &mut symbol)? {
                break;
            }
        }
        let opening = self.lex;
        if defined {
            if self.lex.peek() != b'{' {
                return Err(self.lex.expected("`{` or a known attribute"));
            }
            self.lex.skip_body()?;
        }
        let body = defined.then_some((opening, (self.lex.line - opening.line) as usize));

        let global = match name {
            Name::Text(text) if text.starts_with(b"llvm.") && defined => {
                return Err(Error::invalid("an intrinsic cannot be defined"));
            }
            Name::Text(text) if text.starts_with(b"llvm.") => Some(self.declare_intrinsic(text)),
            _ => {
                symbol.kind =
                    SymbolKind::Function { signature: self.intern(&signature), attributes: attributes.flags, defined };
                self.declare(name, symbol, outline)?.map(Global::Symbol)
            }
        };
        let header =
            |global| Header { global, start, attributes, groups, result, params, personality, entry, profile, body };
        outline.functions.extend(global.map(header));
        Ok(())
    }

    fn parameters(&mut self, signature: &mut Signature) -> Result<Vec<(Ty, Option<Name<'a>>)>> {
        self.lex.expect(b'(')?;
        let mut params = Vec::new();
        let mut first = true;
        while self.lex.more(&mut first, b')')? {
            if self.lex.eat_word("...") {
                signature.fixed_params = Some(signature.params.len() as u32);
                self.lex.expect(b')')?;
                break;
            }
            let ty = self.ty()?;
            let attributes = self.param_attributes()?;
            self.push_params(ty, attributes, &mut signature.params)?;
            params.push((ty, (self.lex.peek() == b'%').then(|| self.lex.name(b'%')).transpose()?));
        }
        Ok(params)
    }

    /// A type and a function, which typed pointers wrap in a cast.
    fn skip_personality(&mut self) -> Result<()> {
        self.ty()?;
        if self.lex.eat_word("bitcast") { self.lex.parenthesized().map(drop) } else { self.lex.name(b'@').map(drop) }
    }

    /// Completes a function's attributes, now that all groups are known.
    pub(super) fn apply_groups(&mut self, header: &mut Header) -> Result<()> {
        for &group in &header.groups {
            header.attributes.merge(self.group(group)?);
        }
        if header.profile.is_some_and(|node| self.never_ran(node)) {
            header.attributes.flags |= Attributes::COLD | Attributes::OPT_SIZE;
        }
        match header.global {
            Global::Intrinsic(index) => self.names.intrinsics[index].attributes = header.attributes.flags,
            Global::Symbol(id) => {
                let module = &mut *self.module;
                let symbol = &mut module.symbols[id];
                symbol.settings.clone_from(&header.attributes.settings);
                let complaints = [Setting::ErrorIfCalled, Setting::WarningIfCalled];
                module.forbids_calls |= complaints.into_iter().any(|kind| symbol.settings.text(kind).is_some());
                symbol.align_log2 = symbol.align_log2.or(header.attributes.align_log2);
                if let SymbolKind::Function { attributes, .. } = &mut symbol.kind {
                    *attributes = header.attributes.flags;
                }
            }
        }
        Ok(())
    }
}
