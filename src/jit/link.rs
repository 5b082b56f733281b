//! Loads an image: copies it to its place, binds its symbols and applies its relocations.
//!
//! Whatever can fail comes before the unit's definitions are published, so a failure leaves the JIT as it was.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use object::elf;

use super::blocks::Draft;
use super::heap::{self, Dealings, Import};
use super::names::{Definition, Location, Stub};
use super::plan::{Plan, Segment, Segments, Template, reach};
use super::threads::{self, ThreadBlock};
use super::{State, process};
use crate::ir::{Arena, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind, sort_by_key};
use crate::output::host::{Host, Reach, STUB_BYTES};
use crate::output::{DEFAULT_PRIORITY, EntryId, Fixup, Image, SectionId, SymbolValue, UNWIND_SECTION};
use crate::{Error, Result};

/// What a unit holds until it is freed.
#[derive(Default)]
pub(super) struct Loaded {
    pub id: u64,
    blocks: Segments<Range<usize>>,
    names: Vec<Box<[u8]>>,
    private_stubs: Vec<Stub>,
    thread_block: Option<Box<ThreadBlock>>,
    foreign_names: Vec<CString>,
    unwind_table: Option<usize>,
    /// The stub of each exported function, and the code that it is to be aimed at. Those that other threads may be
    /// calling come last, since their new code may call the others.
    pub entries: VecDeque<(Stub, usize)>,
    pub startup: Startup,
    #[cfg(feature = "jit-debug")]
    pub registration: Option<super::gdb::Registration>,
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
    /// The executable block. Every unit has one, so its start also serves as its `__dso_handle`.
    pub fn code(&self) -> Range<usize> {
        self.blocks[Segment::Code].clone()
    }

    /// The address of a section that is loaded.
    pub fn start_of(&self, plan: &Plan, section: SectionId) -> Option<usize> {
        plan.sections[section].map(|(segment, offset)| self.blocks[segment].start + offset)
    }

    /// # Safety
    /// Nothing uses the unit's code or data again.
    pub unsafe fn unload(self, state: &mut State, host: &dyn Host) {
        self.names.iter().for_each(|name| state.names.release(name, self.id, &self.code(), host));
        state.heap.remove(self.id);
        self.private_stubs.iter().for_each(|&stub| state.names.return_stub(stub));
        // SAFETY: the table was registered, and the blocks are this unit's.
        unsafe {
            self.unwind_table.into_iter().for_each(|table| process::__deregister_frame(table as *const u8));
            for segment in Segment::ALL {
                state.blocks.release(&mut state.space, segment, self.blocks[segment].clone());
            }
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
    drafts: Segments<Draft>,
    /// What a reference to each entry means, once that is known.
    bound: Arena<EntryId, Option<Location>>,
    /// The entries whose definitions other units will see.
    exports: Vec<(EntryId, Location)>,
    dealings: Dealings,
}

/// Loads an image as the unit `id`. If `replace`, its functions take the place of those that have their names.
pub(super) fn load(
    state: &mut State,
    host: &dyn Host,
    (module, image, plan): (&Module, &Image, &Plan),
    id: u64,
    replace: bool,
) -> Result<Loaded> {
    let loaded = Loaded { id, ..Loaded::default() };
    let bound = Arena::filled(image.entries.len(), None);
    let mut linker = Linker {
        state,
        host,
        module,
        image,
        plan,
        loaded,
        drafts: Segments::default(),
        bound,
        exports: Vec::new(),
        dealings: Dealings::default(),
    };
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
    fn allocate(&mut self) -> Result<()> {
        for segment in Segment::ALL {
            if let Some(extent) = self.plan.extents[segment] {
                self.drafts[segment] = self.state.blocks.allocate(&mut self.state.space, segment, extent)?;
                self.loaded.blocks[segment] = self.drafts[segment].block.clone();
            }
        }
        if let Some(Template { offsets, alignment }) = &self.plan.template {
            let layout = Layout::from_size_align(offsets.len(), *alignment).expect("the template has been allocated");
            let template = self.loaded.blocks[Segment::Constants].start + offsets.start;
            self.loaded.thread_block = Some(ThreadBlock::new(template, layout));
        }
        Ok(())
    }

    fn start_of(&self, section: SectionId) -> Option<usize> {
        self.loaded.start_of(self.plan, section)
    }

    fn link(&mut self, replace: bool) -> Result<()> {
        let image = self.image;
        self.allocate()?;
        for id in image.entries.keys() {
            self.bind_definition(id, replace)?;
        }
        let mut arrays = Vec::new();
        for (id, section) in image.sections.iter() {
            let Some((segment, offset)) = self.plan.sections[id] else { continue };
            let start = self.loaded.blocks[segment].start + offset;
            self.drafts[segment].write(start, &section.bytes);
            for fixup in &section.fixups {
                self.relocate(segment, start + fixup.offset as usize, fixup)?;
            }
            if matches!(section.shape.kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY) {
                let suffix =
                    section.name.rsplit(|&byte| byte == b'.').next().and_then(|suffix| str::from_utf8(suffix).ok());
                arrays.push((
                    suffix.and_then(|suffix| suffix.parse().ok()).unwrap_or(DEFAULT_PRIORITY),
                    segment,
                    start,
                    section,
                ));
            }
        }
        sort_by_key(&mut arrays, |&(priority, ..)| priority);
        for (_, segment, start, section) in arrays {
            let Startup { constructors, destructors, .. } = &mut self.loaded.startup;
            let list = if section.shape.kind == elf::SHT_INIT_ARRAY { constructors } else { destructors };
            let words = self.drafts[segment].bytes_from(start)[..section.bytes.len()].as_chunks().0;
            list.extend(words.iter().map(|&word| usize::from_ne_bytes(word)).filter(|&function| function != 0));
        }
        self.state.heap.add(self.loaded.id, std::mem::take(&mut self.dealings))?;
        for segment in Segment::ALL {
            // SAFETY: the block is this unit's, and the JIT's lock is held.
            unsafe { std::mem::take(&mut self.drafts[segment]).finish(segment)? };
        }
        Ok(())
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
        let (section, offset) = match self.image.entries[id].value {
            SymbolValue::In(section, offset) => (section, offset as usize),
            SymbolValue::Absolute(value) => return Some(Location::At(value as usize)),
            _ => return None,
        };
        let address = self.start_of(section)?.wrapping_add(offset);
        Some(match &self.loaded.thread_block {
            Some(block) if self.image.sections[section].shape.has(elf::SHF_TLS) => {
                Location::PerThread(block.pair(address))
            }
            _ => Location::At(address),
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
        if entry.visibility != elf::STV_HIDDEN && entry.kind != elf::STT_OBJECT {
            self.dealings.define(&entry.name);
        }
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
        Some(self.start_of(id)? + end * section.size() as usize)
    }

    fn bind_reference(&mut self, id: EntryId) -> Result<Location> {
        let entry = &self.image.entries[id];
        // The C++ library cannot see a unit's `operator new`, so its defaults would not pass their calls on to it.
        let is_default = |name: &[u8]| !self.state.host_symbols.contains_key(name);
        let mut candidates =
            std::iter::successors(Some(&*entry.name), |name| heap::forwarded(name).filter(|_| is_default(name)));
        if let Some((name, location)) =
            candidates.find_map(|name| Some((name, self.state.names.get(name)?.location()?)))
        {
            self.state.names.hold(name);
            self.loaded.names.push(name.into());
            return Ok(location);
        }
        let own = if *entry.name == *b"__dso_handle" {
            Some(self.loaded.code().start)
        } else {
            self.section_bound(&entry.name)
        };
        let given = own.or(self.state.host_symbols.get(&*entry.name).copied());
        match (given.or_else(|| process::find(&entry.name)), CString::new(&*entry.name)) {
            (Some(_), Ok(name)) if entry.kind == elf::STT_TLS && given.is_none() => {
                let pair = threads::foreign_pair(&name);
                self.loaded.foreign_names.push(name);
                Ok(Location::PerThread(pair))
            }
            (Some(address), _) => {
                if given.is_none() {
                    self.dealings.imports.push(Import { name: (*entry.name).into(), address });
                }
                Ok(Location::At(address))
            }
            (None, _) if entry.binding == elf::STB_WEAK => Ok(Location::At(0)),
            (None, _) => Err(Error::invalid(format!("`{}` is not defined", entry.display_name()))),
        }
    }

    /// Writes to an entry's place among the words, or among the stubs, and gives that.
    fn fill_cell(&mut self, among: usize, entry: EntryId, bytes: &[u8]) -> Option<usize> {
        let cell = self.loaded.code().start + among + self.plan.cells.get(&entry)? * STUB_BYTES;
        self.drafts[Segment::Code].write(cell, bytes);
        Some(cell)
    }

    /// Applies a relocation to the field at the address `at`.
    fn relocate(&mut self, segment: Segment, at: usize, fixup: &Fixup) -> Result<()> {
        let location = match self.bound[fixup.to] {
            Some(location) => location,
            None => self.bind_reference(fixup.to)?,
        };
        self.bound[fixup.to] = Some(location);
        let entry = &self.image.entries[fixup.to];
        let plan = self.plan;
        let fill = |this: &mut Self, to: usize| {
            let to = to.wrapping_add_signed(fixup.addend as isize);
            this.host.fill(fixup.kind, this.drafts[segment].bytes_from(at), at, to)
        };
        let fill_through = |this: &mut Self, among: usize, bytes: &[u8]| {
            let cell = this.fill_cell(among, fixup.to, bytes)?;
            fill(this, cell)
        };
        let is_thread_local = entry.kind == elf::STT_TLS;
        let filled = match (reach(self.image, self.host, fixup.kind, fixup.to)?, location) {
            (Reach::Symbol, Location::At(address)) => fill(self, address),
            (Reach::Cell, Location::At(address)) => fill_through(self, plan.words, &address.to_ne_bytes()),
            (Reach::Call, Location::At(address)) => match self.own_location(fixup.to) {
                // Only a weak function is called through its stub by its own unit.
                Some(Location::At(own)) if entry.kind == elf::STT_FUNC && entry.binding != elf::STB_WEAK => {
                    fill(self, own)
                }
                _ => fill(self, address).or_else(|| {
                    self.fill_cell(plan.words, fixup.to, &address.to_ne_bytes())?;
                    let stub = self.host.stub((plan.words - plan.stubs) as i32)?;
                    fill_through(self, plan.stubs, &stub)
                }),
            },
            (Reach::ThreadPair, Location::PerThread(pair)) if is_thread_local => {
                fill_through(self, plan.words, pair.map(usize::to_ne_bytes).as_flattened())
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{}` is thread-local in one place and not in another",
                    entry.display_name()
                )));
            }
        };
        filled
            .ok_or_else(|| Error::unsupported(format!("`{}` is too far away for its relocation", entry.display_name())))
    }

    fn publish(mut self) -> Loaded {
        let table = self.image.sections.iter().find(|(_, section)| section.name == UNWIND_SECTION);
        if let Some(table) = table.and_then(|(id, _)| self.start_of(id)) {
            // SAFETY: the table is complete, and `unload` takes it back.
            unsafe { process::__register_frame(table as *const u8) };
            self.loaded.unwind_table = Some(table);
        }
        for (id, location) in std::mem::take(&mut self.exports) {
            let entry = &self.image.entries[id];
            let signature = self.signature(id).cloned();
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
