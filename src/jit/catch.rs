//! The way from a trap in compiled code back to the host that called it.
//!
//! [`Jit::catch_traps`] saves the registers that a call preserves, and notes the stack pointer in a record of the
//! thread. The signal handler asks `lookup` whether the fault is one that the program meant. If so, it points the
//! interrupted context at code that restores those registers, and returns; so the kernel restores the signal mask and
//! leaves the alternate stack, as it does after any handler.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Once, OnceLock};

use super::machine::{EXPLICIT_TRAP, call_saving_registers, faulting_address, restore_registers, resume_at};
use super::{Jit, Trap};

const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, EXPLICIT_TRAP, libc::SIGFPE];

/// The handler that each of `SIGNALS` had before ours.
static EARLIER: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; SIGNALS.len()];

thread_local! {
    /// It has no destructor and needs no initializing, so a signal handler may read it.
    static INNERMOST: Cell<*const Catcher> = const { Cell::new(std::ptr::null()) };
}

/// Why a call of [`Jit::catch_traps`] was cut short.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Trapped {
    /// The kind of instruction. What the host raised is [`Trap::Explicit`].
    pub trap: Trap,
    /// The code of the trap, the access or the stack limit, if it has one.
    pub code: Option<u8>,
    /// The address of the instruction, for [`Jit::lookup`]; `None` if the host raised the trap.
    pub address: Option<usize>,
}

/// A call of `catch_traps` that has not returned yet.
struct Catcher {
    jit: *const Jit,
    /// Where `call_saving_registers` has pushed the registers.
    stack_pointer: Cell<usize>,
    trapped: Cell<Option<Trapped>>,
}

impl Jit {
    /// Runs `call`, and comes back here if this JIT's code traps under it: at a trap, a division, a stack limit or an
    /// access that [may fault](crate::builder::Access::may_fault). Calls may nest, and the innermost of the thread
    /// catches. Any other fault goes to the signal handler that the process had.
    ///
    /// The first call installs handlers for `SIGSEGV`, `SIGBUS`, `SIGFPE` and `SIGILL`, which on AArch64 is `SIGTRAP`.
    /// A handler that is installed later must pass these signals on, or ask [`Jit::resume_after_trap`].
    ///
    /// # Safety
    /// A trap abandons every frame between here and the trap, as `longjmp` does. None of them, that of `call` included,
    /// may own a value that has a destructor.
    pub unsafe fn catch_traps<T>(&self, call: impl FnOnce() -> T) -> Result<T, Trapped> {
        extern "C" fn run(body: *mut c_void) {
            // SAFETY: it is the pointer to `body` below.
            unsafe { (*body.cast::<&mut dyn FnMut()>())() }
        }
        install_handlers();
        let mut call = Some(call);
        let mut outcome = None;
        // A panic is carried past the assembly, so that the thread's record is restored on every way out.
        let mut body: &mut dyn FnMut() = &mut || outcome = call.take().map(|call| catch_unwind(AssertUnwindSafe(call)));
        let catcher = Catcher { jit: self, stack_pointer: Cell::new(0), trapped: Cell::new(None) };
        let outer = INNERMOST.replace(&catcher);
        // SAFETY: `run` gets what it expects, and the caller vouches for the frames that a trap abandons.
        unsafe { call_saving_registers((&raw mut body).cast(), run, catcher.stack_pointer.as_ptr()) };
        INNERMOST.set(outer);
        match (catcher.trapped.get(), outcome) {
            (Some(trapped), _) => Err(trapped),
            (None, Some(returned)) => Ok(returned.unwrap_or_else(|panic| resume_unwind(panic))),
            (None, None) => unreachable!("a call returns, panics or traps"),
        }
    }

    /// Traps from a function of the host that compiled code has called. It panics outside [`Jit::catch_traps`].
    ///
    /// # Safety
    /// As for [`Jit::catch_traps`]: the caller's frame is abandoned too.
    pub unsafe fn raise_trap(code: u8) -> ! {
        // SAFETY: the record is that of a call which has not returned.
        let catcher = unsafe { INNERMOST.get().as_ref() }.expect("a trap was raised outside `Jit::catch_traps`");
        catcher.trapped.set(Some(Trapped { trap: Trap::Explicit, code: Some(code), address: None }));
        // SAFETY: as the caller promises.
        unsafe { restore_registers(catcher.stack_pointer.get()) }
    }

    /// For a signal handler of the host's own: tells whether [`Jit::catch_traps`] catches this fault. If it does, the
    /// context has been changed, and the handler must return at once.
    ///
    /// # Safety
    /// The pointers are the second and third argument of a running `SA_SIGINFO` handler.
    pub unsafe fn resume_after_trap(info: *const c_void, context: *mut c_void) -> bool {
        // SAFETY: as the caller promises. The record, and the JIT that it borrows, belong to a call that is running.
        unsafe {
            let Some(catcher) = INNERMOST.get().as_ref() else { return false };
            let info = &*info.cast::<libc::siginfo_t>();
            let context = &mut *context.cast::<libc::ucontext_t>();
            let address = faulting_address(context);
            let Some(found) = (*catcher.jit).lookup(address as *const u8) else { return false };
            let is_meant = match found.trap {
                Trap::Explicit => info.si_signo == EXPLICIT_TRAP,
                Trap::Division => info.si_signo == libc::SIGFPE,
                Trap::Memory => matches!(info.si_signo, libc::SIGSEGV | libc::SIGBUS) && found.code.is_some(),
                Trap::Breakpoint => false,
            };
            if !is_meant || was_sent(info) {
                return false;
            }
            catcher.trapped.set(Some(Trapped { trap: found.trap, code: found.code, address: Some(address) }));
            resume_at(context, catcher.stack_pointer.get());
        }
        true
    }
}

/// Whether a process sent the signal, so that no instruction is at fault.
fn was_sent(info: &libc::siginfo_t) -> bool {
    info.si_code <= 0
}

fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
            // SAFETY: zeros are an empty `sigaction`, and `handle` has the signature that `SA_SIGINFO` asks for. The
            // calls cannot fail for these signals.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                // Another thread may fault as soon as our handler is in place, so the earlier one is known by then.
                libc::sigaction(signal, std::ptr::null(), &mut action);
                earlier.get_or_init(|| action);
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    });
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Detailed = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: the kernel passes these arguments, and the flags of the earlier handler tell its signature.
    unsafe {
        if Jit::resume_after_trap(info.cast(), context) {
            return;
        }
        let Some(earlier) = SIGNALS.iter().position(|&known| known == signal).and_then(|at| EARLIER[at].get()) else {
            libc::abort()
        };
        match earlier.sa_sigaction {
            libc::SIG_IGN if was_sent(&*info) => {}
            // The instruction faults again once this returns, and then ends the process.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                if was_sent(&*info) {
                    libc::raise(signal);
                }
            }
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Detailed>(handler)(signal, info, context)
            }
            handler => std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
