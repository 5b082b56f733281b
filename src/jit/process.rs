//! What JIT code needs of the process: its libraries, exit handlers and the unwinder.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use super::threads;

unsafe extern "C" {
    pub(super) fn __register_frame(table: *const u8);
    pub(super) fn __deregister_frame(table: *const u8);
    pub(super) fn __cxa_atexit(handler: *const c_void, argument: *const c_void, owner: *const c_void) -> c_int;
    pub(super) fn __cxa_finalize(owner: *const c_void);
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

/// What a C or C++ compiler links a program with. Each is opened when a symbol is first missing from all before it.
const RUNTIME_LIBRARIES: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1", c"libstdc++.so.6"];

/// The address of a symbol of the process; for a thread-local variable, this thread's.
pub(super) fn find(name: &[u8]) -> Option<usize> {
    static OPENED: [OnceLock<usize>; RUNTIME_LIBRARIES.len()] = [const { OnceLock::new() }; RUNTIME_LIBRARIES.len()];
    match name {
        b"__tls_get_addr" => return Some(threads::thread_address as *const () as usize),
        b"__cxa_thread_atexit" | b"__cxa_thread_atexit_impl" => {
            return Some(threads::at_thread_exit as *const () as usize);
        }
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

/// Whether an address that [`find`] gave is in the C library, the compiler's runtime, or the object that holds the JIT.
pub(super) fn is_runtime(address: usize) -> bool {
    const LOADER: &CStr =
        if cfg!(target_arch = "aarch64") { c"ld-linux-aarch64.so.1" } else { c"ld-linux-x86-64.so.2" };
    const SYSTEM: [&CStr; 6] =
        [c"libc.so.6", c"libpthread.so.0", c"libdl.so.2", c"librt.so.1", LOADER, c"linux-vdso.so.1"];
    let object_at = |address: usize| {
        let mut info = MaybeUninit::uninit();
        // SAFETY: the loader takes any address, and fills in the rest if it knows that one.
        unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
    };
    // A thread-local variable is in no object, and is no function either.
    let Some(object) = object_at(address) else { return true };
    // SAFETY: the name lasts as long as the library.
    let path = unsafe { CStr::from_ptr(object.dli_fname) }.to_bytes();
    let file = path.rsplit(|&byte| byte == b'/').next();
    SYSTEM.iter().chain(&RUNTIME_LIBRARIES).any(|library| file == Some(library.to_bytes()))
        || object_at(find as *const () as usize).is_some_and(|own| own.dli_fbase == object.dli_fbase)
}
