//! Loads an image: copies it to its pages, binds its symbols and applies its relocations.
//!
//! Whatever can fail comes before the unit's definitions are published, so a failure leaves the JIT as it was.

use std::collections::VecDeque;
use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use object::elf;

use super::host::{Host, Reach, STUB_BYTES};
use super::names::{Definition, Location, Stub};
use super::plan::{Plan, reach};
use super::process::{self, ThreadBlock};
use super::{State, memory};
use crate::ir::{Arena, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind};
use crate::output::layout::DEFAULT_PRIORITY;
use crate::output::{EntryId, Fixup, Image, Place, unwind};
use crate::{Error, Result};

/// What a unit holds until it is freed.
#[derive(Default)]
pub(super) struct Loaded {
    pub id: u64,
    pub pages: Range<usize>,
    /// Where the executable pages end.
    pub code_end: usize,
    names: Vec<Box<[u8]>>,
    private_stubs: Vec<Stub>,
    thread_block: Option<Box<ThreadBlock>>,
    foreign_names: Vec<CString>,
    unwind_table: Option<usize>,
    /// The stub of each exported function, and the code that it is to be aimed at. Those that other threads may be
    /// calling come last, since their new code may call the others.
    pub entries: VecDeque<(Stub, usize)>,
    pub startup: Startup,
}

/// The code that must run before a unit is used.
#[derive(Default)]
pub(super) struct Startup {
    pub indirect: Vec<IndirectFunction>,
    /// Each in the order of its priorities.
    pub constructors: Vec<usize>,
    pub destructors: Vec<usize>,
}

pub(super) struct IndirectFunction {
    pub stub: Stub,
    pub resolver: usize,
    /// If it is exported.
    pub name: Option<Box<[u8]>>,
}

impl Loaded {
    /// # Safety
    /// Nothing uses the unit's code or data again.
    pub unsafe fn unload(self, state: &mut State, host: &dyn Host) {
        self.names.iter().for_each(|name| state.names.release(name, self.id, &self.pages, host));
        self.private_stubs.iter().for_each(|&stub| state.names.return_stub(stub));
        // SAFETY: the table was registered, and the pages are this unit's.
        unsafe {
            self.unwind_table.into_iter().for_each(|table| process::__deregister_frame(table as *const u8));
            state.space.release(self.pages);
        }
    }
}

struct Linker<'a> {
    state: &'a mut State,
    host: &'a dyn Host,
    module: &'a Module,
    image: &'a Image<'a>,
    plan: &'a Plan,
    loaded: Loaded,
    /// What a reference to each entry means, once that is known.
    bound: Arena<EntryId, Option<Location>>,
    /// The entries whose definitions other units will see.
    exports: Vec<(EntryId, Location)>,
}

/// Loads an image as the unit `id`. If `replace`, its functions take the place of those that have their names.
pub(super) fn load(
    state: &mut State,
    host: &dyn Host,
    (module, image, plan): (&Module, &Image, &Plan),
    id: u64,
    replace: bool,
) -> Result<Loaded> {
    let pages = state.space.allocate(plan.size, plan.alignment)?;
    let loaded = Loaded { id, code_end: pages.start + plan.writable, pages, ..Loaded::default() };
    let bound = Arena::filled(image.entries.len(), None);
    let mut linker = Linker { state, host, module, image, plan, loaded, bound, exports: Vec::new() };
    match linker.link(replace) {
        Ok(()) => Ok(linker.publish()),
        Err(error) => {
            // SAFETY: nobody has been given an address in the unit.
            unsafe { linker.loaded.unload(linker.state, host) };
            Err(error)
        }
    }
}

fn same_types(first: &Signature, second: &Signature) -> bool {
    let passed = |signature: &Signature| {
        let [params, results] = [&signature.params, &signature.results]
            .map(|list| list.iter().map(|param| (param.ty, param.passing)).collect::<Vec<_>>());
        (signature.conv, signature.fixed_params, params, results)
    };
    passed(first) == passed(second)
}

impl Linker<'_> {
    fn link(&mut self, replace: bool) -> Result<()> {
        let (image, plan, base) = (self.image, self.plan, self.loaded.pages.start);
        if image.sections.items.iter().any(|section| section.shape.has(elf::SHF_TLS)) {
            let block = ThreadBlock::new(base + plan.template.start, plan.template.len(), plan.template_alignment)?;
            self.loaded.thread_block = Some(block);
        }
        for id in image.entries.keys() {
            self.bind_definition(id, replace)?;
        }
        // SAFETY: the pages are new and writable, and nothing else refers to them.
        let memory = unsafe { std::slice::from_raw_parts_mut(base as *mut u8, plan.size) };
        let mut arrays = Vec::new();
        for (id, section) in image.sections.iter() {
            let Some(start) = plan.sections[id] else { continue };
            memory[start..][..section.bytes.len()].copy_from_slice(&section.bytes);
            for fixup in &section.fixups {
                self.relocate(memory, start + fixup.offset as usize, fixup)?;
            }
            if matches!(section.shape.kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY) {
                let suffix =
                    section.name.rsplit(|&byte| byte == b'.').next().and_then(|suffix| str::from_utf8(suffix).ok());
                arrays.push((
                    suffix.and_then(|suffix| suffix.parse().ok()).unwrap_or(DEFAULT_PRIORITY),
                    start,
                    section,
                ));
            }
        }
        arrays.sort_by_key(|&(priority, ..)| priority);
        for (_, start, section) in arrays {
            let Startup { constructors, destructors, .. } = &mut self.loaded.startup;
            let list = if section.shape.kind == elf::SHT_INIT_ARRAY { constructors } else { destructors };
            let words = memory[start..][..section.bytes.len()].as_chunks().0;
            list.extend(words.iter().map(|&word| usize::from_ne_bytes(word)).filter(|&function| function != 0));
        }
        // SAFETY: the last write is done.
        unsafe { memory::make_executable(base..self.loaded.code_end) }
    }

    fn symbol(&self, id: EntryId) -> Option<&Symbol> {
        self.module.symbols.get(SymbolId(id.0))
    }

    fn signature(&self, id: EntryId) -> Option<&Arc<Signature>> {
        match &self.symbol(id)?.kind {
            SymbolKind::Function { signature, .. } => Some(signature),
            _ => None,
        }
    }

    /// Where this unit's own definition of an entry is.
    fn own_location(&self, id: EntryId) -> Option<Location> {
        let (section, offset) = match self.image.entries[id].place {
            Place::In(section, offset) => (section, offset as usize),
            Place::Absolute(value) => return Some(Location::At(value as usize)),
            _ => return None,
        };
        let offset = self.plan.sections[section]?.wrapping_add(offset);
        Some(match &self.loaded.thread_block {
            Some(block) if self.image.sections[section].shape.has(elf::SHF_TLS) => {
                Location::PerThread(block.pair(offset.wrapping_sub(self.plan.template.start)))
            }
            _ => Location::At(self.loaded.pages.start.wrapping_add(offset)),
        })
    }

    fn bind_definition(&mut self, id: EntryId, replace: bool) -> Result<()> {
        let Some(own) = self.own_location(id) else { return Ok(()) };
        let entry = &self.image.entries[id];
        let (location, wins) = if !entry.is_local() {
            self.export(id, own, replace)?
        } else if entry.kind == elf::STT_GNU_IFUNC {
            let stub = self.state.names.new_stub(&mut self.state.space, self.host)?;
            self.loaded.private_stubs.push(stub);
            (Location::At(stub.0), true)
        } else {
            (own, true)
        };
        if let (elf::STT_GNU_IFUNC, true, Location::At(stub), Location::At(resolver)) =
            (entry.kind, wins, location, own)
        {
            let name = (!entry.is_local()).then(|| (*entry.name).into());
            self.loaded.startup.indirect.push(IndirectFunction { stub: Stub(stub), resolver, name });
        }
        self.bound[id] = Some(location);
        Ok(())
    }

    /// Gives what the entry's name means from now on, and whether that is this unit's definition.
    fn export(&mut self, id: EntryId, own: Location, replace: bool) -> Result<(Location, bool)> {
        let entry = &self.image.entries[id];
        let refuse = |why: &str| Err(Error::invalid(format!("`{}` {why}", entry.display_name())));
        let is_function = matches!(entry.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC);
        let linkage = self.symbol(id).map(|symbol| symbol.linkage);
        let weak = entry.binding == elf::STB_WEAK || linkage == Some(Linkage::Common);
        let signature = self.signature(id).cloned();
        let State { names, space, .. } = &mut *self.state;
        let known = names.get(&entry.name).filter(|name| name.location().is_some());
        if known.is_some_and(|name| name.stub.is_some() != is_function) {
            return refuse("is both a function and a variable");
        }
        let wins = match known.and_then(|name| name.definition.as_ref()) {
            None => true,
            Some(_) if weak => is_function && replace && linkage == Some(Linkage::Weak),
            Some(old) if is_function && (replace || old.weak) => true,
            Some(_) => return refuse("is already defined in this JIT"),
        };
        let old_signature = known.and_then(|name| name.signature.as_ref());
        let differs = old_signature.zip(signature.as_ref()).is_some_and(|(old, new)| !same_types(old, new));
        if differs && wins {
            return refuse("had another signature, which its callers may rely on");
        }
        let stub = match known.and_then(|name| name.stub) {
            None if is_function => Some(names.new_stub(space, self.host)?),
            stub => stub,
        };
        let name = names.hold(&entry.name);
        name.stub = stub;
        self.loaded.names.push((*entry.name).into());
        if wins {
            self.exports.push((id, own));
        } else if let (elf::STT_FUNC, Location::At(address), false) = (entry.kind, own, differs) {
            name.standbys.push((self.loaded.id, address));
        }
        Ok((name.location().unwrap_or(own), wins))
    }

    /// The bounds of a section, by the names that linkers give them.
    fn section_bound(&self, name: &[u8]) -> Option<usize> {
        let (wanted, end) = name
            .strip_prefix(b"__start_")
            .map(|rest| (rest, 0))
            .or(name.strip_prefix(b"__stop_").map(|rest| (rest, 1)))?;
        let (id, section) = self.image.sections.iter().find(|(_, section)| section.name == wanted)?;
        Some(self.loaded.pages.start + self.plan.sections[id]? + end * section.size() as usize)
    }

    fn bind_reference(&mut self, id: EntryId) -> Result<Location> {
        let entry = &self.image.entries[id];
        // The C++ library cannot see a unit's `operator new`, so its defaults would not pass their calls on to it.
        let is_default = |name: &[u8]| !self.state.host_symbols.contains_key(name);
        let mut candidates =
            std::iter::successors(Some(&*entry.name), |name| process::forwarded(name).filter(|_| is_default(name)));
        if let Some((name, location)) =
            candidates.find_map(|name| Some((name, self.state.names.get(name)?.location()?)))
        {
            self.state.names.hold(name);
            self.loaded.names.push(name.into());
            return Ok(location);
        }
        let own = if *entry.name == *b"__dso_handle" {
            Some(self.loaded.pages.start)
        } else {
            self.section_bound(&entry.name)
        };
        let given = own.or(self.state.host_symbols.get(&*entry.name).copied());
        match (given.or_else(|| process::find(&entry.name)), CString::new(&*entry.name)) {
            (Some(_), Ok(name)) if entry.kind == elf::STT_TLS && given.is_none() => {
                let pair = process::foreign_pair(&name);
                self.loaded.foreign_names.push(name);
                Ok(Location::PerThread(pair))
            }
            (Some(address), _) => Ok(Location::At(address)),
            (None, _) if entry.binding == elf::STB_WEAK => Ok(Location::At(0)),
            (None, _) => Err(Error::invalid(format!("`{}` is not defined", entry.display_name()))),
        }
    }

    fn relocate(&mut self, memory: &mut [u8], at: usize, fixup: &Fixup) -> Result<()> {
        let location = match self.bound[fixup.to] {
            Some(location) => location,
            None => self.bind_reference(fixup.to)?,
        };
        self.bound[fixup.to] = Some(location);
        let (entry, plan, base) = (&self.image.entries[fixup.to], self.plan, self.loaded.pages.start);
        let distance = |to: usize| (to.wrapping_sub(base + at) as i64).wrapping_add(fixup.addend);
        let mut fill_cell = |words: &[usize]| {
            let offset = plan.cells[&fixup.to] * STUB_BYTES;
            for (slot, word) in memory[plan.words + offset..].chunks_exact_mut(8).zip(words) {
                slot.copy_from_slice(&word.to_ne_bytes());
            }
            memory[plan.stubs + offset..][..STUB_BYTES]
                .copy_from_slice(&self.host.stub((plan.words - plan.stubs) as i32));
            base + offset
        };
        let is_thread_local = entry.kind == elf::STT_TLS;
        let (value, size) = match (reach(self.image, self.host, fixup.kind, fixup.to)?, location) {
            (Reach::Address, Location::At(address)) => ((address as i64).wrapping_add(fixup.addend), 8),
            (Reach::Distance(size), Location::At(address)) => (distance(address), size),
            (Reach::Cell, Location::At(address)) => (distance(plan.words + fill_cell(&[address])), 4),
            (Reach::Call, Location::At(address)) => match self.own_location(fixup.to) {
                // Only a weak function is called through its stub by its own unit.
                Some(Location::At(own)) if entry.kind == elf::STT_FUNC && entry.binding != elf::STB_WEAK => {
                    (distance(own), 4)
                }
                None if i32::try_from(distance(address)).is_err() => (distance(plan.stubs + fill_cell(&[address])), 4),
                _ => (distance(address), 4),
            },
            (Reach::ThreadPair, Location::PerThread(pair)) if is_thread_local => {
                (distance(plan.words + fill_cell(&pair)), 4)
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{}` is thread-local in one place and not in another",
                    entry.display_name()
                )));
            }
        };
        let unused = 64 - 8 * u32::from(size);
        if value << unused >> unused != value {
            return Err(Error::unsupported(format!(
                "`{}` is too far away for a {size}-byte distance",
                entry.display_name()
            )));
        }
        memory[at..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
        Ok(())
    }

    fn publish(mut self) -> Loaded {
        let table = self.image.sections.iter().find(|(_, section)| section.name == unwind::SECTION);
        if let Some(offset) = table.and_then(|(id, _)| self.plan.sections[id]) {
            let table = self.loaded.pages.start + offset;
            // SAFETY: the table is complete, and `unload` takes it back.
            unsafe { process::__register_frame(table as *const u8) };
            self.loaded.unwind_table = Some(table);
        }
        for (id, location) in std::mem::take(&mut self.exports) {
            let (entry, signature) = (&self.image.entries[id], self.signature(id).cloned());
            let Some(name) = self.state.names.get_mut(&entry.name) else { continue };
            let weak = entry.binding == elf::STB_WEAK;
            let replaces = name.definition.replace(Definition { unit: self.loaded.id, location, weak }).is_some();
            name.signature = signature;
            if let (Some(stub), Location::At(address), elf::STT_FUNC) = (name.stub, location, entry.kind) {
                let add = if replaces { VecDeque::push_back } else { VecDeque::push_front };
                add(&mut self.loaded.entries, (stub, address));
            }
        }
        self.loaded
    }
}
