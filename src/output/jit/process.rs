//! What JIT code needs of the process: its libraries, thread-local storage, exit handlers and the unwinder.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::{Error, Result};

unsafe extern "C" {
    pub(super) fn __register_frame(table: *const u8);
    pub(super) fn __deregister_frame(table: *const u8);
    pub(super) fn __cxa_atexit(handler: *const c_void, argument: *const c_void, owner: *const c_void) -> c_int;
    pub(super) fn __cxa_finalize(owner: *const c_void);
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

/// What a C or C++ compiler links a program with. Each is opened when a symbol is first missing from all before it.
const RUNTIME_LIBRARIES: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1", c"libstdc++.so.6"];

/// The function to which C++'s default of an allocation function passes its call. Any further argument is ignored.
pub(super) fn forwarded(name: &[u8]) -> Option<&'static [u8]> {
    Some(match name {
        b"_Znam" => b"_Znwm",
        b"_ZnamSt11align_val_t" => b"_ZnwmSt11align_val_t",
        b"_ZdaPvm" | b"_ZdaPvRKSt9nothrow_t" => b"_ZdaPv",
        b"_ZdaPv" | b"_ZdlPvm" | b"_ZdlPvRKSt9nothrow_t" => b"_ZdlPv",
        b"_ZdaPvSt11align_val_t" => b"_ZdlPvSt11align_val_t",
        _ => return None,
    })
}

/// The address of a symbol of the process; for a thread-local variable, this thread's.
pub(super) fn find(name: &[u8]) -> Option<usize> {
    static OPENED: [OnceLock<usize>; RUNTIME_LIBRARIES.len()] = [const { OnceLock::new() }; RUNTIME_LIBRARIES.len()];
    match name {
        b"__tls_get_addr" => return Some(thread_address as *const () as usize),
        // glibc links these into each program, where the loader cannot see them.
        b"atexit" => return Some(libc::atexit as *const () as usize),
        b"at_quick_exit" => return Some(at_quick_exit as *const () as usize),
        b"pthread_atfork" => return Some(libc::pthread_atfork as *const () as usize),
        _ => {}
    }
    // libgcc_s has what `__builtin_cpu_supports` needs only under a version that is not the default.
    let version = matches!(name, b"__cpu_model" | b"__cpu_indicator_init").then_some(c"GCC_4.8.0");
    let name = CString::new(name).ok()?;
    let libraries = OPENED.iter().zip(RUNTIME_LIBRARIES).map(|(handle, library)| {
        // SAFETY: these libraries are the system's own, and stay open.
        *handle.get_or_init(|| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) } as usize)
    });
    let mut scopes = [libc::RTLD_DEFAULT as usize].into_iter().chain(libraries.filter(|&handle| handle != 0));
    scopes.find_map(|scope| {
        // SAFETY: each scope is the default one or an open library.
        let found = unsafe {
            match version {
                #[cfg(target_env = "gnu")]
                Some(version) => libc::dlvsym(scope as *mut c_void, name.as_ptr(), version.as_ptr()),
                _ => libc::dlsym(scope as *mut c_void, name.as_ptr()),
            }
        };
        (!found.is_null()).then_some(found as usize)
    })
}

/// A unit's thread-local variables. A thread gets its copy when it first uses one, and loses it when it ends.
pub(super) struct ThreadBlock {
    key: libc::pthread_key_t,
    template: usize,
    size: usize,
    alignment: usize,
}

impl ThreadBlock {
    pub fn new(template: usize, size: usize, alignment: usize) -> Result<Box<ThreadBlock>> {
        let mut key = 0;
        // SAFETY: the key's values come from `aligned_alloc`.
        if unsafe { libc::pthread_key_create(&mut key, Some(libc::free)) } != 0 {
            return Err(Error::limit("too many units with thread-local variables are loaded"));
        }
        Ok(Box::new(ThreadBlock { key, template, size, alignment }))
    }

    /// What [`thread_address`] takes for the variable at this offset.
    pub fn pair(&self, offset: usize) -> [usize; 2] {
        [std::ptr::from_ref(self) as usize, offset]
    }
}

impl Drop for ThreadBlock {
    fn drop(&mut self) {
        // SAFETY: the unit's code runs no more.
        unsafe {
            libc::free(libc::pthread_getspecific(self.key));
            libc::pthread_key_delete(self.key);
        }
    }
}

/// What [`thread_address`] takes for a thread-local variable of the process.
pub(super) fn foreign_pair(name: &CStr) -> [usize; 2] {
    [0, name.as_ptr() as usize]
}

/// Stands in for `__tls_get_addr`.
///
/// # Safety
/// The pair comes from [`ThreadBlock::pair`] or [`foreign_pair`], and what it was made from still exists.
pub(super) unsafe extern "C" fn thread_address(&[block, offset]: &[usize; 2]) -> usize {
    // SAFETY: as the caller promises; a template lasts as long as its block.
    unsafe {
        let Some(block) = (block as *const ThreadBlock).as_ref() else {
            return libc::dlsym(libc::RTLD_DEFAULT, offset as *const c_char) as usize;
        };
        let mut copy = libc::pthread_getspecific(block.key);
        if copy.is_null() {
            copy = libc::aligned_alloc(block.alignment, block.size.max(1).next_multiple_of(block.alignment));
            if copy.is_null() || libc::pthread_setspecific(block.key, copy) != 0 {
                // The code that asked has no way to fail; the system's loader does the same.
                libc::abort();
            }
            copy.copy_from_nonoverlapping(block.template as *const c_void, block.size);
        }
        copy as usize + offset
    }
}
