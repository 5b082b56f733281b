//! Keeps the blocks of two allocators apart.
//!
//! A linker makes a program's own `malloc` or `operator new` serve the libraries too. The JIT cannot: they were bound
//! before it started, and have blocks in use. So a unit's allocator serves only the units, and a block that crossed
//! between them and a library would go back to the wrong allocator. Where one could, the module is refused.

use std::collections::BTreeMap;

use super::process;
use crate::{Error, Result};

/// The functions that a program replaces to have its own heap.
const C_ALLOCATOR: [&str; 13] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "free",
    "free_sized",
    "free_aligned_sized",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
    "malloc_usable_size",
];

/// The other functions of the C and C++ libraries that give their caller a block of `malloc`, or take one.
const C_TRADERS: &str = "strdup strndup wcsdup __strdup __strndup asprintf vasprintf __asprintf __asprintf_chk \
    __vasprintf_chk getline getdelim __getdelim open_memstream open_wmemstream realpath canonicalize_file_name getcwd \
    get_current_dir_name tempnam scandir scandir64 scandirat scandirat64 backtrace_symbols __sched_cpualloc \
    __sched_cpufree __cxa_demangle";

/// How the names start of what C++'s library has that neither gives nor takes a block of `operator new`.
const CPP_BYSTANDERS: &str = "_ZTI _ZTVN10__cxxabiv1 _ZSt7nothrow _ZSt9terminate _ZSt13set_terminate \
    _ZSt15get_new_handler _ZSt15set_new_handler _ZSt4cout _ZSt4cerr _ZSt4clog _ZSt4endl _ZSt16__ostream_insert _ZNSo \
    _ZStlsISt11char_traits _ZNKSt5ctypeIcE _ZNSt8ios_base4Init _ZSt21ios_base_library_init \
    _ZNSt9basic_iosIcSt11char_traitsIcEE5clear _ZNSt9exceptionD _ZNKSt9exception4what _ZTVSt9bad_alloc \
    _ZNSt9bad_allocD _ZSt18_Rb_tree_ _ZSt28_Rb_tree_ _ZSt29_Rb_tree_ _ZNSt8__detail15_List_node_base \
    _ZNKSt8__detail20_Prime_rehash_policy _ZSt11_Hash_bytes";

/// The operators `new`, `new[]`, `delete` and `delete[]` outside any class.
const OPERATORS: [&str; 4] = ["_Znw", "_Zna", "_Zdl", "_Zda"];

fn is_listed(list: &str, name: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == name)
}

fn is_c_allocator(name: &[u8]) -> bool {
    C_ALLOCATOR.iter().any(|listed| listed.as_bytes() == name)
}

fn is_operator(name: &[u8]) -> bool {
    OPERATORS.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// The function to which C++'s default of an operator passes its call.
fn default_callee(name: &[u8]) -> Option<&'static [u8]> {
    Some(match name {
        b"_ZnwmRKSt9nothrow_t" => b"_Znwm",
        b"_ZnamRKSt9nothrow_t" => b"_Znam",
        b"_ZnwmSt11align_val_tRKSt9nothrow_t" => b"_ZnwmSt11align_val_t",
        b"_ZnamSt11align_val_tRKSt9nothrow_t" => b"_ZnamSt11align_val_t",
        b"_ZdlPvmSt11align_val_t" => b"_ZdlPvSt11align_val_t",
        b"_ZdaPvmSt11align_val_t" => b"_ZdaPvSt11align_val_t",
        _ => return forwarded(name),
    })
}

/// The same, where the callee takes the first of the same arguments and fails in the same way. It can stand in.
pub(super) fn forwarded(name: &[u8]) -> Option<&'static [u8]> {
    Some(match name {
        b"_Znam" => b"_Znwm",
        b"_ZnamSt11align_val_t" => b"_ZnwmSt11align_val_t",
        b"_ZdaPvm" | b"_ZdaPvRKSt9nothrow_t" => b"_ZdaPv",
        b"_ZdaPv" | b"_ZdlPvm" | b"_ZdlPvRKSt9nothrow_t" => b"_ZdlPv",
        b"_ZdaPvSt11align_val_tRKSt9nothrow_t" => b"_ZdaPvSt11align_val_t",
        b"_ZdaPvSt11align_val_t" | b"_ZdlPvSt11align_val_tRKSt9nothrow_t" => b"_ZdlPvSt11align_val_t",
        _ => return None,
    })
}

/// A symbol that a unit takes from the process's libraries.
pub(super) struct Import {
    pub name: Box<[u8]>,
    pub address: usize,
}

impl Import {
    /// Whether a linker would have made it use `own`, an allocation function, for a block that its caller sees.
    /// `replaces_operators` says whether the units have some operator of their own.
    fn bypasses(&self, own: &[u8], replaces_operators: bool) -> bool {
        let name = &*self.name;
        match (is_operator(own), is_operator(name)) {
            (true, true) => std::iter::successors(Some(name), |name| default_callee(name)).any(|callee| callee == own),
            // The library's operators use its own heap, which is sound as long as they only meet each other.
            (false, true) => replaces_operators,
            (true, false) => {
                let only_throws = name.starts_with(b"_ZSt") && memchr::memmem::find(name, b"__throw_").is_some();
                let stands_by = CPP_BYSTANDERS.split(' ').any(|start| name.starts_with(start.as_bytes()));
                name.starts_with(b"_Z") && !only_throws && !stands_by
            }
            (false, false) => {
                is_c_allocator(name)
                    || is_listed(C_TRADERS, name)
                    || name.starts_with(b"argz_")
                    || name.starts_with(b"envz_")
                    // The conversion `%ms` allocates.
                    || name.ends_with(b"scanf")
                    || !process::is_runtime(self.address)
            }
        }
    }
}

/// What one unit has to do with the heap.
#[derive(Default)]
pub(super) struct Dealings {
    allocators: Vec<Box<[u8]>>,
    pub imports: Vec<Import>,
}

impl Dealings {
    /// Notes a definition that a linker would show to the libraries.
    pub fn define(&mut self, name: &[u8]) {
        if is_operator(name) || is_c_allocator(name) {
            self.allocators.push(name.into());
        }
    }
}

/// The dealings of all loaded units, by their numbers. Any unit can hand a block to any other.
#[derive(Default)]
pub(super) struct Heap {
    allocators: BTreeMap<u64, Vec<Box<[u8]>>>,
    imports: BTreeMap<u64, Vec<Import>>,
}

impl Heap {
    pub fn add(&mut self, unit: u64, new: Dealings) -> Result<()> {
        let allocators = || self.allocators.values().flatten().chain(&new.allocators);
        let replaces_operators = allocators().any(|name| is_operator(name));
        // The earlier units' imports have been held against all but the new allocators.
        let earlier = self.imports.values().take(if new.allocators.is_empty() { 0 } else { usize::MAX });
        for import in new.imports.iter().chain(earlier.flatten()) {
            if let Some(own) = allocators().find(|own| import.bypasses(own, replaces_operators)) {
                return Err(refusal(own, &import.name));
            }
        }
        if !new.allocators.is_empty() {
            self.allocators.insert(unit, new.allocators);
        }
        if !new.imports.is_empty() {
            self.imports.insert(unit, new.imports);
        }
        Ok(())
    }

    pub fn remove(&mut self, unit: u64) {
        self.allocators.remove(&unit);
        self.imports.remove(&unit);
    }
}

fn refusal(own: &[u8], import: &[u8]) -> Error {
    let family = if is_operator(own) { "`operator new` and `operator delete`" } else { "`malloc` and `free`" };
    Error::unsupported(format!(
        "the JIT cannot make libraries use a program's own {family}: a module defines `{}`, and a library's `{}` may \
         give or take a block of the other heap",
        own.escape_ascii(),
        import.escape_ascii(),
    ))
}
