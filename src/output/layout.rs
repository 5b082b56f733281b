//! Gives every function and variable its place in an image.
//!
//! Functions and variables are placed first, in the module's order. What depends on places comes after: aliases,
//! differences of addresses, and the tables that describe the code.

use std::borrow::Cow;

use object::elf;

use super::Format;
use super::fragment::{Site, resolve_aliases};
use super::{Class, Entry, EntryId, Fixup, Group, GroupId, Image, Link, SectionId, SymbolValue, notes, unwind};
use crate::asm::Shape;
use crate::ir::hash::Map;
use crate::ir::{Address, Attributes, Initializer, Linkage, Module, Origin, Symbol, SymbolId, SymbolKind, Visibility};
use crate::machine::{Code, Referent};
use crate::{Error, Options, RelocationModel, Report, Result, gc};

/// The priority of a constructor that states none.
pub(crate) const DEFAULT_PRIORITY: u32 = 65535;

pub(super) struct Layout<'a> {
    pub module: &'a Module,
    pub target: &'a dyn Format,
    pub options: &'a Options,
    pub image: Image<'a>,
    /// Whether a system linker will read the image, and not the JIT or a loader.
    is_linked: bool,
    /// The sections that definitions share.
    common_sections: Map<Class, SectionId>,
    pool: Map<&'a [u8], EntryId>,
    /// See `direct_entry`.
    local_names: Map<SymbolId, EntryId>,
    /// Addresses in data, with the place of their variable.
    addresses: Vec<(SectionId, u64, SymbolId, &'a [Address])>,
}

pub(super) fn image<'a>(
    module: &'a Module,
    codes: &'a [Code],
    target: &'a dyn Format,
    options: &'a Options,
    report: &mut Report,
) -> Result<Image<'a>> {
    let mut layout = Layout {
        module,
        target,
        options,
        image: Image::default(),
        is_linked: target.conventions().system_linker && !options.jit,
        common_sections: Map::default(),
        pool: Map::default(),
        local_names: Map::default(),
        addresses: Vec::new(),
    };
    layout.declare();
    for code in codes {
        layout.place_function(code).map_err(|error| error.at(code.origin))?;
    }
    for (id, symbol) in module.symbols.iter() {
        layout.place_variable(id).map_err(|error| at_symbol(error, symbol))?;
    }
    layout.list_initializers(".init_array", &module.constructors)?;
    layout.list_initializers(".fini_array", &module.destructors)?;
    layout.place_aliases()?;
    layout.merge_assembly(codes)?;
    for (section, start, variable, addresses) in std::mem::take(&mut layout.addresses) {
        for address in addresses {
            let filled = layout.fill_address(section, start + address.offset, address);
            filled.map_err(|error| at_symbol(error, &module.symbols[variable]))?;
        }
    }
    for (&symbol, &local) in &layout.local_names {
        layout.image.entries[local].value = layout.image.entries[symbol.into()].value;
    }
    unwind::describe_functions(&mut layout, codes)?;
    if layout.is_linked {
        layout.add_stack_maps(codes)?;
        notes::add_sections(module, &mut layout.image)?;
        #[cfg(feature = "dwarf")]
        super::dwarf::add_sections(&mut layout.image, module, codes, target)?;
        layout.image.section(b".note.GNU-stack", Shape::UNLOADED, None);
    }
    let mut image = layout.image;
    target.finish_image(&mut image, module, codes, options, report)?;
    Ok(image)
}

pub(super) fn data_relocation(target: &dyn Format, size: u8, relative: bool) -> Result<u32> {
    target.data_relocation(size, relative).ok_or_else(|| {
        let what = if relative { "distance to a symbol" } else { "address" };
        Error::unsupported(format!("this target cannot hold a {size}-byte {what} in data"))
    })
}

fn at_symbol(error: Error, symbol: &Symbol) -> Error {
    error.at(Origin { line: symbol.line, ..Origin::NONE })
}

fn is_private(symbol: &Symbol) -> bool {
    symbol.linkage == Linkage::Private || matches!(symbol.kind, SymbolKind::Label { .. })
}

/// What assembly calls a symbol.
pub(crate) fn entry_name(symbol: &Symbol) -> Cow<'_, [u8]> {
    if is_private(symbol) { Cow::Owned([b".L", &*symbol.name].concat()) } else { Cow::Borrowed(&symbol.name) }
}

fn declaration(symbol: &Symbol) -> Entry<'_> {
    let binding = match symbol.linkage {
        _ if is_private(symbol) || symbol.is_local() => elf::STB_LOCAL,
        Linkage::External | Linkage::Common | Linkage::AvailableExternally => elf::STB_GLOBAL,
        _ => elf::STB_WEAK,
    };
    let visibility = match symbol.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    let kind = if symbol.tls.is_some() { elf::STT_TLS } else { elf::STT_NOTYPE };
    // A block of a function that is not emitted still has an address that is not null.
    let value =
        if matches!(symbol.kind, SymbolKind::Label { .. }) { SymbolValue::Absolute(1) } else { SymbolValue::Undefined };
    Entry { binding, visibility, kind, ..Entry::new(entry_name(symbol), value) }
}

impl<'a> Layout<'a> {
    fn declare(&mut self) {
        for symbol in &self.module.symbols.items {
            self.image.add_named(declaration(symbol));
        }
        for comdat in &self.module.comdats.items {
            let signature = self.image.find(&comdat.name);
            let signature =
                signature.unwrap_or_else(|| self.image.add_named(Entry::new(&*comdat.name, SymbolValue::Undefined)));
            self.image.groups.push(Group { signature, deduplicate: comdat.deduplicate });
        }
    }

    fn define(&mut self, id: SymbolId, value: SymbolValue, size: u64, kind: elf::SymbolType) {
        let symbol = &self.module.symbols[id];
        let entry = &mut self.image.entries[id.into()];
        entry.value = value;
        entry.size = size;
        entry.kind = if symbol.tls.is_some() { elf::STT_TLS } else { kind };
        entry.listed = symbol.linkage != Linkage::Private;
    }

    fn group_of(&self, symbol: SymbolId) -> Option<GroupId> {
        if self.options.jit { None } else { self.module.symbols[symbol].comdat.map(|comdat| GroupId(comdat.0)) }
    }

    pub fn common_section(&mut self, class: Class) -> SectionId {
        *self.common_sections.entry(class).or_insert_with(|| self.image.section(&class.name(), class.shape(), None))
    }

    /// The section for something that the linker should keep or drop along with `owner`.
    pub fn section_with(&mut self, owner: SymbolId, class: Class) -> SectionId {
        let symbol = &self.module.symbols[owner];
        let apart = match symbol.kind {
            SymbolKind::Function { .. } => self.options.function_sections,
            _ => self.options.data_sections,
        };
        let group = self.group_of(owner);
        if class.is_shared() || !(apart || group.is_some()) {
            return self.common_section(class);
        }
        self.image.section(&[&class.name()[..], b".", &symbol.name].concat(), class.shape(), group)
    }

    fn section_of(&mut self, id: SymbolId, usual: Class) -> SectionId {
        let symbol = &self.module.symbols[id];
        let mut class = self.target.section_class(symbol, usual);
        let chosen = symbol.section.as_deref().or_else(|| class.chosen_by_pragma(symbol));
        let is_retained = symbol.used && !symbol.linker_may_drop && self.is_linked;
        let link = match symbol.associated {
            Some(associated) if self.is_linked => Some(Link(associated.symbol.map(Into::into))),
            _ => None,
        };
        if chosen.is_none() && link.is_none() && !is_retained && symbol.excluded.is_none() {
            return self.section_with(id, class);
        }
        if class.is_shared() {
            class = Class::ReadOnly;
        }
        // The linker keeps or drops whole sections, so a symbol with a rule of its own gets one to itself.
        let name = chosen.map_or_else(|| [&class.name()[..], b".", &symbol.name].concat(), Vec::from);
        let mut shape = Shape::by_name(&name).unwrap_or(class.shape());
        shape.flags.0 |= class.shape().flags.0;
        if symbol.excluded.is_some() && self.is_linked {
            shape.flags = elf::SHF_EXCLUDE;
        } else if is_retained {
            shape.flags.0 |= elf::SHF_GNU_RETAIN.0;
        }
        self.image.linked_section(&name, shape, self.group_of(id), link)
    }

    /// The entry by which a reference reaches a symbol without a table.
    ///
    /// In a shared library the linker allows no such reference to an exported name, since another definition may take
    /// the name. `dso_local` says that this one will do, so the reference goes to a local name for the same place.
    fn direct_entry(&mut self, id: SymbolId) -> EntryId {
        let symbol = &self.module.symbols[id];
        let may_be_shared = self.options.relocation_model == RelocationModel::Pic && !self.module.pie && self.is_linked;
        let is_exported = symbol.linkage == Linkage::External && symbol.visibility == Visibility::Default;
        // The linker may drop this copy of a COMDAT, and a local name would go with it.
        let is_final = symbol.is_defined()
            && !matches!(symbol.kind, SymbolKind::IFunc { .. })
            && symbol.comdat.is_none_or(|comdat| !self.module.comdats[comdat].deduplicate);
        if !(symbol.dso_local && may_be_shared && is_exported && is_final) {
            return id.into();
        }
        let name = || [b".L", &*symbol.name, b"$local"].concat();
        *self.local_names.entry(id).or_insert_with(|| self.image.add_named(Entry::new(name(), SymbolValue::Undefined)))
    }

    /// Adds an aligned address to a section, and gives its offset.
    pub fn append_pointer(&mut self, section: SectionId, to: EntryId) -> Result<u64> {
        let kind = data_relocation(self.target, 8, false)?;
        let section = &mut self.image.sections[section];
        let offset = section.append(&[], 8, 3)?;
        section.fixups.push(Fixup { offset, kind, to, addend: 0 });
        Ok(offset)
    }

    fn place_function(&mut self, code: &'a Code) -> Result<()> {
        let cold = code.attributes.contains(Attributes::COLD);
        let section = self.section_of(code.symbol, if cold { Class::ColdText } else { Class::Text });
        let align_log2 = code.align_log2.max(self.module.symbols[code.symbol].align_log2.unwrap_or(0));
        let size = code.bytes.len() as u64;
        let text = &mut self.image.sections[section];
        text.align(align_log2, self.target.conventions().code_padding)?;
        let prefix = text.append(&code.prefix.bytes, code.prefix.bytes.len() as u64, 0)?;
        let start = text.append(&code.bytes, size, 0)?;
        for (offset, data) in [(prefix, &code.prefix), (start, &code.prologue)] {
            if !data.bytes.is_empty() {
                text.verbatim.push(offset..offset + data.bytes.len() as u64);
                self.addresses.push((section, offset, code.symbol, &data.addresses));
            }
        }
        if let Some(site) = &code.patch_site {
            // The list must not keep alive a function that nothing else needs.
            let link = (!self.options.jit).then(|| Link(Some(self.image.sections[section].start)));
            let group = self.group_of(code.symbol);
            let list = self.image.linked_section(site.list.as_bytes(), Shape::DATA, group, link);
            let nops = self.image.mark(section, start.wrapping_add_signed(site.offset));
            self.append_pointer(list, nops)?;
        }
        self.define(code.symbol, SymbolValue::In(section, start), size, elf::STT_FUNC);
        for &(label, offset) in &code.labels {
            self.image.entries[label.into()].value = SymbolValue::In(section, start + u64::from(offset));
        }
        let mut tables = Vec::new();
        for targets in &code.jump_tables {
            tables.push(self.place_jump_table(code.symbol, targets, section, start)?);
        }
        let mut own_pool = Vec::new();
        if self.has_far_code() {
            for bytes in &code.pool {
                let size = bytes.len().next_power_of_two() as u64;
                let offset = self.image.sections[section].append(bytes, size, size.trailing_zeros() as u8)?;
                own_pool.push(self.image.mark(section, offset));
            }
            let text = &mut self.image.sections[section];
            text.verbatim.extend(Some(start + size..text.bytes.len() as u64).filter(|data| !data.is_empty()));
        }
        for relocation in &code.relocations {
            let to = match &relocation.to {
                &Referent::Symbol(symbol) if self.target.needs_symbol(relocation.kind) => symbol.into(),
                &Referent::Symbol(symbol) => self.direct_entry(symbol),
                Referent::Named(name) => self.image.named(name.as_bytes()),
                Referent::Pool(index) if self.has_far_code() => own_pool[*index as usize],
                Referent::Pool(index) => self.place_constant(&code.pool[*index as usize])?,
                Referent::JumpTable(index) => tables[*index as usize],
            };
            let offset = start + u64::from(relocation.offset);
            let fixup = Fixup { offset, kind: relocation.kind, to, addend: relocation.addend };
            self.image.sections[section].fixups.push(fixup);
        }
        Ok(())
    }

    /// Then a function's constants and jump tables follow its code, since no other section need be within reach.
    pub fn has_far_code(&self) -> bool {
        self.module.code_model == crate::ir::CodeModel::Large
    }

    fn place_jump_table(&mut self, owner: SymbolId, targets: &[u32], text: SectionId, start: u64) -> Result<EntryId> {
        let kind = data_relocation(self.target, 4, true)?;
        let section = if self.has_far_code() { text } else { self.section_with(owner, Class::ReadOnly) };
        let table = self.image.sections[section].append(&[], 4 * targets.len() as u64, 2)?;
        for (distance, &target) in (0..).step_by(4).zip(targets) {
            let to = self.image.mark(text, start + u64::from(target));
            self.image.sections[section].fixups.push(Fixup {
                offset: table + distance,
                kind,
                to,
                addend: distance as i64,
            });
        }
        Ok(self.image.mark(section, table))
    }

    fn place_constant(&mut self, bytes: &'a [u8]) -> Result<EntryId> {
        if let Some(&known) = self.pool.get(bytes) {
            return Ok(known);
        }
        let size = bytes.len().next_power_of_two() as u64;
        let align_log2 = size.trailing_zeros() as u8;
        let section = self.common_section(Class::of_constant(size, align_log2));
        let offset = self.image.sections[section].append(bytes, size, align_log2)?;
        let entry = self.image.mark(section, offset);
        self.pool.insert(bytes, entry);
        Ok(entry)
    }

    fn place_variable(&mut self, id: SymbolId) -> Result<()> {
        let symbol = &self.module.symbols[id];
        let &SymbolKind::Variable { size, constant, contents: Some(ref contents) } = &symbol.kind else {
            return Ok(());
        };
        if !symbol.is_defined() || symbol.section.as_deref() == Some("llvm.metadata") {
            return Ok(());
        }
        let align_log2 = symbol.align_log2.unwrap_or(0);
        if symbol.linkage == Linkage::Common && symbol.tls.is_none() && !self.options.jit {
            self.define(id, SymbolValue::Common { align_log2 }, size.max(1), elf::STT_OBJECT);
            return Ok(());
        }
        let class = Class::of_variable(symbol, size, constant, contents, self.options);
        let is_large = self.is_linked && self.target.has_code_models() && self.module.is_large(symbol);
        let section = self.section_of(id, if is_large { class.large() } else { class });
        let data = &mut self.image.sections[section];
        // Two variables never share an address, except in a named section, which may be read as one array.
        let room = size.max(u64::from(symbol.section.is_none() && data.is_zeros()));
        let start = data.append(&contents.bytes, room, align_log2)?;
        if !contents.addresses.is_empty() {
            if data.is_zeros() {
                return Err(Error::invalid(format!("`{}` is in a section of zeros", symbol.display_name())));
            }
            self.addresses.push((section, start, id, &contents.addresses));
        }
        self.define(id, SymbolValue::In(section, start), size, elf::STT_OBJECT);
        Ok(())
    }

    fn list_initializers(&mut self, array: &str, initializers: &[Initializer]) -> Result<()> {
        for initializer in initializers {
            if initializer.key.is_some_and(|key| !self.module.symbols[key].is_defined()) {
                continue;
            }
            let name = match initializer.priority {
                DEFAULT_PRIORITY => array.to_owned(),
                priority => format!("{array}.{priority:05}"),
            };
            let shape = Shape::by_name(array.as_bytes()).unwrap_or(Shape::DATA);
            let group = initializer.key.and_then(|key| self.group_of(key));
            let section = self.image.section(name.as_bytes(), shape, group);
            self.append_pointer(section, initializer.function.into())?;
        }
        Ok(())
    }

    /// Aliases and indirect functions take the place of what they name, which may be another of them.
    fn place_aliases(&mut self) -> Result<()> {
        let symbols = &self.module.symbols;
        let named_by = |id: SymbolId| match symbols[id].kind {
            SymbolKind::Alias { target, offset, size } => Some((target, offset, Some(size))),
            SymbolKind::IFunc { resolver } => Some((resolver, 0, None)),
            _ => None,
        };
        let mut chain = Vec::new();
        for first in symbols.keys().filter(|&id| symbols[id].is_defined()) {
            let mut id = first;
            while let Some(link) = named_by(id)
                && self.image.position(id).is_none()
                && chain.len() <= symbols.len()
            {
                chain.push((id, link));
                id = link.0;
            }
            while let Some((id, (target, offset, size))) = chain.pop() {
                let Some((section, start)) = self.image.position(target) else {
                    let message = format!("`{}` does not lead to a definition", symbols[id].display_name());
                    return Err(at_symbol(Error::invalid(message), &symbols[id]));
                };
                let target = &self.image.entries[target.into()];
                let (kind, size) = match size {
                    None => (elf::STT_GNU_IFUNC, 0),
                    Some(_) if target.kind == elf::STT_FUNC && offset == 0 => (target.kind, target.size),
                    Some(size) => (target.kind, size),
                };
                self.define(id, SymbolValue::In(section, start.wrapping_add_signed(offset)), size, kind);
            }
        }
        Ok(())
    }

    /// The section is writable so that a position-independent program needs no relocations in read-only pages.
    fn add_stack_maps(&mut self, codes: &[Code]) -> Result<()> {
        let maps = gc::function_maps(self.module, codes)?;
        if maps.is_empty() {
            return Ok(());
        }
        let table = gc::encode(&maps);
        let kind = data_relocation(self.target, 8, false)?;
        let section = self.image.section(b".llvm_stackmaps", Shape::DATA, None);
        let start = self.image.sections[section].append(&table.bytes, table.bytes.len() as u64, 3)?;
        let fixup = |&(offset, function): &(u64, SymbolId)| Fixup {
            offset: start + offset,
            kind,
            to: function.into(),
            addend: 0,
        };
        self.image.sections[section].fixups.extend(table.addresses.iter().map(fixup));
        // A module that reads its own table has declared the name already.
        let name = self.image.named(b"__LLVM_StackMaps");
        let entry = &mut self.image.entries[name];
        entry.value = SymbolValue::In(section, start);
        entry.binding = elf::STB_LOCAL;
        entry.listed = true;
        Ok(())
    }

    fn merge_assembly(&mut self, codes: &[Code]) -> Result<()> {
        let mut aliases = Vec::new();
        if !self.module.assembly.trim().is_empty() {
            let fragment = self.target.assemble(&self.module.assembly)?;
            fragment.merge(&mut self.image, None, &mut aliases, self.target)?;
        }
        for code in codes {
            let (section, start) = self.position_of(code);
            for inline in &code.fragments {
                let exits: Vec<u64> = inline.exits.iter().map(|&exit| start + u64::from(exit)).collect();
                let site = Site { section, offset: start + u64::from(inline.offset), exits: &exits };
                let merged = inline.fragment.merge(&mut self.image, Some(site), &mut aliases, self.target);
                merged.map_err(|error| error.at(code.origin))?;
            }
        }
        resolve_aliases(&mut self.image, &aliases);
        Ok(())
    }

    /// Where this module's code for a function starts, even if the linker gives the name to another definition.
    pub fn position_of(&self, code: &Code) -> (SectionId, u64) {
        self.image.position(code.symbol).expect("functions are placed first")
    }

    fn fill_address(&mut self, section: SectionId, offset: u64, address: &Address) -> Result<()> {
        let mut to = address.symbol.into();
        let mut addend = address.addend;
        if let Some(minus) = address.minus {
            // The linker may choose another definition of a weak symbol, and may move a shared constant.
            let is_shared =
                self.image.position(to).is_some_and(|(home, _)| self.image.sections[home].shape.has(elf::SHF_MERGE));
            let movable = (is_shared || self.image.entries[to].binding == elf::STB_WEAK) && address.symbol != minus;
            match (self.image.position(to), self.image.position(minus)) {
                (Some((first, end)), Some((second, start))) if first == second && !movable => {
                    let value = end.wrapping_sub(start).wrapping_add_signed(addend);
                    let field = &mut self.image.sections[section].bytes[offset as usize..][..address.size.into()];
                    field.copy_from_slice(&i128::from(value as i64).to_le_bytes()[..field.len()]);
                    if self.target.big_endian() {
                        field.reverse();
                    }
                    return Ok(());
                }
                (_, Some((home, start))) if home == section => {
                    addend = addend.wrapping_add(offset.wrapping_sub(start) as i64)
                }
                _ => {
                    let [to, minus] = [address.symbol, minus].map(|symbol| self.module.symbols[symbol].display_name());
                    return Err(Error::unsupported(format!(
                        "no relocation gives the distance from `{minus}` to `{to}`"
                    )));
                }
            }
        }
        let mut kind = data_relocation(self.target, address.size, address.minus.is_some())?;
        if address.minus.is_some() {
            to = self.direct_entry(address.symbol);
            // A function of another library is at no fixed distance, but its stub is.
            let symbol = &self.module.symbols[address.symbol];
            if symbol.unnamed_addr && !symbol.is_near() && matches!(symbol.kind, SymbolKind::Function { .. }) {
                kind = self.target.stub_relocation(address.size).unwrap_or(kind);
            }
        }
        self.image.sections[section].fixups.push(Fixup { offset, kind, to, addend });
        Ok(())
    }
}
