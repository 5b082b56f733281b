//! `chainsel run`: a module's `main`, called in this process.

use std::ffi::{CString, OsString, c_char, c_int};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStringExt;

use chainsel::{Jit, Options};

use crate::input::Input;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Tools {
    /// Writes /tmp/perf-PID.map, so that `perf` can name the functions
    #[arg(long)]
    perf_map: bool,
    /// Writes jit-PID.dump in this folder, so that `perf annotate` can show the code
    #[cfg(feature = "jit-debug")]
    #[arg(long, value_name = "FOLDER")]
    jitdump: Option<std::path::PathBuf>,
    /// Shows the code, with its lines and variables, to a debugger that runs this command
    #[cfg(feature = "jit-debug")]
    #[arg(long)]
    debugger: bool,
}

type Main = unsafe extern "C-unwind" fn(c_int, *const *mut c_char, *const *mut c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *mut c_char;
}

/// Calls `main` from a frame that ends the stack, as `_start` does. Otherwise Rust's runtime would catch an exception
/// that nothing handles, and the unwinding of `pthread_exit`.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn enter(argc: c_int, argv: *const *mut c_char, envp: *const *mut c_char, main: Main) -> c_int {
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".cfi_undefined rip",
        "push rax",
        "call rcx",
        "pop rcx",
        "ret",
        ".cfi_endproc"
    )
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn enter(argc: c_int, argv: *const *mut c_char, envp: *const *mut c_char, main: Main) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { main(argc, argv, envp) }
}

/// Returns only if the program cannot be started.
pub fn run(input: &Input, options: Options, arguments: Vec<OsString>, tools: &Tools) -> Result<(), String> {
    let failed = |error| input.error(&error);
    let (progress, options) = Progress::start(options);
    // The code must outlive this frame, which `pthread_exit` leaves.
    let jit = ManuallyDrop::new(Jit::new(&options).map_err(failed)?);
    #[cfg(feature = "jit-debug")]
    {
        tools
            .jitdump
            .iter()
            .try_for_each(|folder| jit.write_jitdump(folder))
            .map_err(|error| format!("error: {error}"))?;
        if tools.debugger {
            jit.show_to_debugger();
        }
    }
    let unit = jit.add(input.parse(&options)?).map_err(failed)?;
    drop(progress);
    if tools.perf_map {
        jit.write_perf_map().map_err(failed)?;
    }
    crate::show(unit.report(), input, None)?;
    let main =
        jit.address("main").ok_or_else(|| format!("{}: error: there is no function `main` to run", input.name()))?;

    let words =
        std::iter::once(input.name().to_owned().into_bytes()).chain(arguments.into_iter().map(OsString::into_vec));
    let mut argv: Vec<_> = words.map(|word| CString::new(word).unwrap_or_default().into_raw()).collect();
    let argc = argv.len() as c_int;
    argv.push(std::ptr::null_mut());
    // SAFETY: running the program is what the user asked for. `exit` runs its handlers while the code is still mapped.
    unsafe {
        // Rust ignores this signal, and a C program expects to die of it.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        jit.initialize(&unit).map_err(failed)?;
        let main = std::mem::transmute::<*const u8, Main>(main);
        std::process::exit(enter(argc, argv.as_ptr(), environ, main))
    }
}
