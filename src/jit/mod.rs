//! Compiles modules into this process's memory.
//!
//! A module is compiled and laid out with no lock held. Only linking takes the JIT's one lock, and compiled code never
//! runs under it, so that code may call back into the JIT.

mod blocks;
mod catch;
#[cfg(feature = "jit-debug")]
mod gdb;
mod heap;
#[cfg(feature = "jit-debug")]
mod jitdump;
mod link;
mod lookup;
mod machine;
mod memory;
mod names;
mod plan;
mod pointer;
mod process;
mod threads;
#[cfg(feature = "jit-debug")]
mod tools;

pub use crate::output::host::Trap;
pub use catch::Trapped;
pub use lookup::{CodeAddress, SourcePosition};
pub use pointer::{CStruct, FunctionPointer};

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::gc::{self, StackMaps};
use crate::ir::hash::Map;
use crate::ir::{self, Module};
use crate::machine::Code;
use crate::output::{self, host::Host};
use crate::pipeline::TargetMachine;
use crate::{Error, ErrorKind, Options, Output, RelocationModel, Report, Result, pipeline, targets};
use blocks::Blocks;
use heap::Heap;
use link::{IndirectFunction, Loaded};
use lookup::{Functions, PageTable};
use memory::Space;
use names::{Location, Names};
use plan::{Plan, Segment};

/// Compiles modules and links them, with each other and with this process. It can be shared between threads.
///
/// Dropping it frees every unit, as [`Jit::free`] does.
pub struct Jit {
    options: Options,
    host: &'static dyn Host,
    pages: PageTable,
    workspace: pipeline::Workspace,
    #[cfg(feature = "jit-debug")]
    tools: tools::Tools,
    state: Mutex<State>,
}

struct State {
    space: Space,
    blocks: Blocks,
    names: Names,
    heap: Heap,
    host_symbols: Map<Box<[u8]>, usize>,
    /// In the order in which they were added.
    units: BTreeMap<u64, (Loaded, Arc<Functions>)>,
    stack_maps: Arc<StackMaps>,
    perf_map: Option<File>,
}

/// A module that a [`Jit`] has loaded. Dropping this handle leaves the code in place.
#[derive(Debug)]
pub struct Unit {
    id: u64,
    report: Report,
    patch_sites: Vec<PatchSite>,
}

/// The no-ops that a safepoint asked for in place of its call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PatchSite {
    unit: u64,
    id: u64,
    start: usize,
    size: usize,
}

impl Unit {
    /// The warnings of the compilation, and whatever else the options asked for.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The unit's patch sites, function by function.
    pub fn patch_sites(&self) -> &[PatchSite] {
        &self.patch_sites
    }
}

impl PatchSite {
    /// The safepoint's ID.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The site's first byte.
    pub fn address(&self) -> *const u8 {
        self.start as *const u8
    }

    /// The number of bytes. The safepoint's return address comes right after them.
    pub fn size(&self) -> usize {
        self.size
    }
}

fn foreign_unit() -> Error {
    Error::invalid("the unit was freed, or belongs to another JIT")
}

impl Jit {
    /// A JIT with no code yet. Unless the options name a CPU, it compiles for the one that it runs on.
    pub fn new(options: &Options) -> Result<Jit> {
        let mut options = Options { jit: true, relocation_model: RelocationModel::Pic, ..options.clone() };
        options.function_sections = false;
        options.data_sections = false;
        let host = host_of(&*targets::choose(&Module::default(), &options)?)?;
        if options.cpu.is_none() {
            options.host_features = host.features()?.0;
        }
        let space = Space::new()?;
        let pages = PageTable::new(space.start())?;
        let state = State {
            space,
            blocks: Blocks::default(),
            names: Names::default(),
            heap: Heap::default(),
            host_symbols: Map::default(),
            units: BTreeMap::new(),
            stack_maps: Arc::default(),
            perf_map: None,
        };
        Ok(Jit {
            options,
            host,
            pages,
            workspace: pipeline::Workspace::default(),
            #[cfg(feature = "jit-debug")]
            tools: tools::Tools::default(),
            state: Mutex::new(state),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a name to a function or variable of the host, at any address, for the modules that are added later.
    ///
    /// A name is sought among the JIT's own definitions, then among these, then in the process's libraries.
    pub fn define_symbol(&self, name: &str, address: *const u8) {
        self.state().host_symbols.insert(name.as_bytes().into(), address as usize);
    }

    /// Lets modules call a function that a later module will define. Until then, a call to it traps.
    ///
    /// The function keeps its address for as long as the JIT lasts, however often it is freed and defined again.
    pub fn declare_function(&self, name: &str) -> Result<()> {
        let State { names, space, .. } = &mut *self.state();
        let stub = match names.get(name.as_bytes()).map(|known| (known.stub, known.definition.is_some())) {
            Some((Some(stub), _)) => stub,
            Some((None, true)) => return Err(Error::invalid(format!("`{name}` is a variable"))),
            _ => names.new_stub(space, self.host)?,
        };
        names.hold(name.as_bytes()).stub = Some(stub);
        Ok(())
    }

    /// Compiles and links a module. None of its code runs; if it has constructors, call [`Jit::initialize`] next.
    ///
    /// It is an error to use a name that nothing defines, or to define one twice. A weak definition gives way to an
    /// earlier one. After an error, the JIT is as it was.
    pub fn add(&self, module: Module) -> Result<Unit> {
        self.load(module, false)
    }

    /// As [`Jit::add`], but the module's functions replace those that have their names, and must have their signatures.
    ///
    /// Other threads may be running: a call that has begun ends in the old code, and later calls reach the new code,
    /// through any pointer to the function. The exception is a call from the module that defined the old function,
    /// which may have been inlined or bound directly unless the function had [`Linkage::Weak`](ir::Linkage::Weak).
    pub fn redefine(&self, module: Module) -> Result<Unit> {
        self.load(module, true)
    }

    fn load(&self, module: Module, replace: bool) -> Result<Unit> {
        let work = |module: &mut Module, target: &dyn TargetMachine, report: &mut Report| {
            Ok((self.compile_and_link(module, target, report, replace)?, Vec::new()))
        };
        let Output { contents: (id, patch_sites), report, .. } = module.compile_with(&self.options, work)?;
        Ok(Unit { id, report, patch_sites })
    }

    /// Gives the new unit's number and its patch sites.
    fn compile_and_link(
        &self,
        module: &mut Module,
        target: &dyn TargetMachine,
        report: &mut Report,
        replace: bool,
    ) -> Result<(u64, Vec<PatchSite>)> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let options = &self.options;
        host_of(target)?;
        let codes = pipeline::compile(&self.workspace, module, options, target, report)?;
        let image = output::loadable(module, &codes, target, options, report)?;
        let plan = Plan::new(&image, self.host)?;
        if let Some(code) = codes.iter().find(|code| plan.offset_in_code(&image, code.symbol).is_none()) {
            let name = module.symbols[code.symbol].display_name();
            return Err(Error::unsupported(format!("the JIT cannot run `{name}` in the section that it asks for")));
        }
        let offset_of = |symbol: ir::SymbolId| plan.offset_in_code(&image, symbol).unwrap_or(0);
        let mut functions = Functions::new(module, &codes, |code| offset_of(code.symbol));
        let maps = gc::function_maps(module, &codes)?;

        let state = &mut *self.state();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let mut loaded = link::load(state, self.host, (module, &image, &plan), id, replace)?;
        let base = loaded.code().start;
        functions.shift(base);
        let functions = Arc::new(functions);
        self.pages.set(loaded.code(), Some(&functions));
        for mut map in maps {
            let address = base + map.symbol.map_or(0, offset_of);
            map.symbol = map.symbol.map(|id| module.handle(id));
            Arc::make_mut(&mut state.stack_maps).insert(map.placed_at(address as u64));
        }
        if let Some(Err(error)) = state.perf_map.as_mut().map(|file| list_for_perf(file, &functions)) {
            report.warnings.push(error);
        }
        let patch_sites = codes.iter().flat_map(|code| patch_sites(code, id, base + offset_of(code.symbol))).collect();
        #[cfg(feature = "jit-debug")]
        report.warnings.extend(self.tools.announce((module, &codes), (image, &plan), &mut loaded, target).err());
        // Other threads can enter the code from here on, so all that describes it is in place by now.
        std::mem::take(&mut loaded.entries).into_iter().for_each(|(stub, code)| stub.aim(Some(code), self.host));
        state.units.insert(id, (loaded, functions));
        Ok((id, patch_sites))
    }

    /// Resolves a unit's indirect functions and runs its constructors, unless that has been done. Its destructors then
    /// run when it is freed or when the process exits.
    ///
    /// # Safety
    /// That code must be sound to run, at those times.
    pub unsafe fn initialize(&self, unit: &Unit) -> Result<()> {
        // On AArch64 a resolver takes the CPU's capabilities, one bit of which would promise a second argument.
        type Resolver = unsafe extern "C" fn(libc::c_ulong) -> usize;
        type Constructor = unsafe extern "C-unwind" fn(c_int, *const *const c_char, *const *const c_char);
        let (startup, owner) = {
            let mut state = self.state();
            let (loaded, _) = state.units.get_mut(&unit.id).ok_or_else(foreign_unit)?;
            (std::mem::take(&mut loaded.startup), loaded.code().start as *const c_void)
        };
        let no_strings = [std::ptr::null()];
        // SAFETY: these are addresses of functions with such signatures, and the caller vouches for their code.
        unsafe {
            for IndirectFunction { stub, resolver, name } in startup.indirect {
                let code = std::mem::transmute::<usize, Resolver>(resolver)(libc::getauxval(libc::AT_HWCAP));
                let state = self.state();
                // A later unit may have redefined it.
                let definer = |name: Box<[u8]>| Some(state.names.get(&name)?.definition.as_ref()?.unit);
                if name.is_none_or(|name| definer(name) == Some(unit.id)) {
                    stub.aim(Some(code), self.host);
                }
            }
            for destructor in startup.destructors {
                if process::__cxa_atexit(destructor as *const c_void, std::ptr::null(), owner) != 0 {
                    return Err(memory::system_error("register a destructor"));
                }
            }
            for constructor in startup.constructors {
                std::mem::transmute::<usize, Constructor>(constructor)(0, no_strings.as_ptr(), no_strings.as_ptr());
            }
        }
        Ok(())
    }

    /// The address of a function or variable that a module exports. For a thread-local variable it is this thread's.
    pub fn address(&self, name: &str) -> Option<*const u8> {
        let state = self.state();
        let address = match state.names.get(name.as_bytes()).filter(|name| name.definition.is_some())?.location()? {
            Location::At(address) => address,
            // SAFETY: the lock keeps the defining unit loaded.
            Location::PerThread(pair) => unsafe { threads::thread_address(&pair) },
        };
        Some(address as *const u8)
    }

    /// An exported function, as a pointer whose type is checked against its signature.
    ///
    /// The pointer follows the function through redefinitions. It must not be called once the function's unit is freed
    /// or the JIT is dropped, unless [`Jit::declare_function`] keeps the name. For a type that [`FunctionPointer`]
    /// lacks, transmute [`Jit::address`].
    pub fn function<F: FunctionPointer>(&self, name: &str) -> Result<F> {
        let state = self.state();
        let known = state.names.get(name.as_bytes()).filter(|known| known.definition.is_some());
        let Some((stub, signature)) = known.and_then(|known| known.stub.zip(known.signature.as_ref())) else {
            return Err(Error::invalid(format!("no module exports a function `{name}`")));
        };
        if !pointer::fits(signature, &F::signature()?)? {
            let spell =
                |list: &[ir::Param]| list.iter().map(|param| param.ty.to_string()).collect::<Vec<_>>().join(", ");
            let params = spell(&signature.params);
            let results = spell(&signature.results);
            let pointer = std::any::type_name::<F>();
            let message =
                format!("`{name}` takes ({params}) and gives ({results}), and cannot be called as `{pointer}`");
            return Err(Error::invalid(message));
        }
        // SAFETY: `F` is a pointer to an unsafe function.
        Ok(unsafe { std::mem::transmute_copy(&stub.0) })
    }

    /// What is at an address of compiled code. This takes no lock and allocates nothing, so a signal handler may call it.
    ///
    /// For a return address, look up the byte before it.
    pub fn lookup(&self, address: *const u8) -> Option<CodeAddress<'_>> {
        self.pages.find(address as usize, self.host)
    }

    /// The stack maps of all the code that is loaded now.
    pub fn stack_maps(&self) -> Arc<StackMaps> {
        self.state().stack_maps.clone()
    }

    /// Replaces all the bytes of a patch site, in one step as other threads see it.
    ///
    /// # Safety
    /// The code must keep the calling convention of the safepoint's call. A thread that is within the site must be at
    /// the start of an instruction of the new code too.
    pub unsafe fn patch(&self, site: &PatchSite, code: &[u8]) -> Result<()> {
        let state = self.state();
        state.units.get(&site.unit).ok_or_else(foreign_unit)?;
        if code.len() != site.size {
            return Err(Error::invalid(format!("the patch site has {} bytes, not {}", site.size, code.len())));
        }
        // SAFETY: the site is in the code of a loaded unit, and the lock keeps other writers out.
        unsafe { memory::rewrite(site.start, code, Segment::Code) }
    }

    /// Fills a patch site with a call that returns to the safepoint. That takes 5 bytes for a function of this JIT, and
    /// up to 13 for one that is further away.
    ///
    /// # Safety
    /// As for [`Jit::patch`].
    pub unsafe fn patch_call(&self, site: &PatchSite, function: *const u8) -> Result<()> {
        let mut code = vec![0; site.size];
        let target = function as usize;
        if !self.host.write_call(&mut code, target, target.wrapping_sub(site.start + site.size) as i64) {
            return Err(Error::invalid(format!("a call to {function:p} does not fit in {} bytes", site.size)));
        }
        // SAFETY: as the caller promises.
        unsafe { self.patch(site, &code) }
    }

    /// Lists every function, those loaded and those to come, in `/tmp/perf-PID.map`, where `perf report` looks.
    pub fn write_perf_map(&self) -> Result<()> {
        let state = &mut *self.state();
        if state.perf_map.is_none() {
            let path = format!("/tmp/perf-{}.map", std::process::id());
            let file = File::options().create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(&path);
            let mut file =
                file.map_err(|error| Error::new(ErrorKind::System, format!("cannot open {path}: {error}")))?;
            state.units.values().try_for_each(|(_, functions)| list_for_perf(&mut file, functions))?;
            state.perf_map = Some(file);
        }
        Ok(())
    }

    /// Runs a unit's destructors, and frees its code, data, stack maps and unwind table. Until another module defines
    /// them, calls to its functions from other units trap, or go to a weak definition that had given way.
    ///
    /// Of its `thread_local` objects, this thread's are destroyed, and those of other threads only freed.
    ///
    /// # Safety
    /// No thread may have a frame of the unit's code, and nothing may still hold it as a callback, `atexit` included.
    /// Nothing may use its variables again, and no [`Jit::lookup`] of its addresses may be in progress or in use.
    pub unsafe fn free(&self, unit: Unit) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.unload(unit.id) }
    }

    /// # Safety
    /// As for [`Jit::free`].
    unsafe fn unload(&self, id: u64) -> Result<()> {
        let owner = self.state().units.get(&id).ok_or_else(foreign_unit)?.0.code().start;
        // SAFETY: only code that somebody vouched for can have registered a handler.
        unsafe {
            threads::finalize(owner);
            process::__cxa_finalize(owner as *const c_void);
            // A static object's destructor may have been the first to use a thread-local one.
            threads::finalize(owner);
        }
        let state = &mut *self.state();
        let (loaded, functions) = state.units.remove(&id).ok_or_else(foreign_unit)?;
        self.pages.set(loaded.code(), None);
        if state.stack_maps.functions().next().is_some() {
            let maps = Arc::make_mut(&mut state.stack_maps);
            functions.0.iter().for_each(|function| maps.remove(function.code.start as u64));
        }
        // SAFETY: as the caller promises.
        unsafe { loaded.unload(state, self.host) };
        Ok(())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        let units: Vec<u64> = self.state().units.keys().copied().collect();
        for id in units.into_iter().rev() {
            // SAFETY: whoever calls compiled code promises that the JIT outlives the call. A destructor may have freed
            // the unit already.
            unsafe { self.unload(id) }.ok();
        }
    }
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Jit").field("options", &self.options).finish_non_exhaustive()
    }
}

fn host_of(target: &dyn TargetMachine) -> Result<&'static dyn Host> {
    target.host().ok_or_else(|| Error::unsupported("the JIT cannot run code for this target on this machine"))
}

fn patch_sites(code: &Code, unit: u64, start: usize) -> impl Iterator<Item = PatchSite> {
    code.calls.iter().filter_map(move |call| {
        let safepoint = call.safepoint.as_ref().filter(|safepoint| safepoint.patch_bytes != 0)?;
        let size = safepoint.patch_bytes as usize;
        Some(PatchSite { unit, id: safepoint.id, start: start + call.end as usize - size, size })
    })
}

fn list_for_perf(file: &mut File, functions: &Functions) -> Result<()> {
    let line = |function: &lookup::FunctionInfo| {
        format!(
            "{:x} {:x} {}\n",
            function.code.start,
            function.code.len(),
            function.name.replace(char::is_control, "?")
        )
    };
    let lines: String = functions.0.iter().map(line).collect();
    file.write_all(lines.as_bytes())
        .map_err(|error| Error::new(ErrorKind::System, format!("cannot write the perf map: {error}")))
}

#[cfg(all(doctest, feature = "reader"))]
#[doc = include_str!("../../docs/jit.md")]
struct Manual;
