//! Writes to memory that the process itself may not write, through `/proc/self/mem`, as a debugger does.
//!
//! To open that file takes four times as long as to write a small function, so it stays open. It then stands for the
//! memory of the process that opened it: the child of a `fork` must neither use it nor keep it.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// The ID of the process that opened the file, above its descriptor; or 0. A lock might be held during a `fork`.
static OPEN: AtomicU64 = AtomicU64::new(0);

extern "C" fn close_in_child() {
    let open = OPEN.swap(0, SeqCst);
    if open != 0 {
        // SAFETY: the descriptor is this module's, and a new child has no other thread that could be using it.
        unsafe { libc::close(open as RawFd) };
    }
}

/// # Safety
/// The bytes are the caller's to change.
pub(super) unsafe fn write(address: usize, bytes: &[u8]) -> io::Result<()> {
    static WATCHES_FORKS: Once = Once::new();
    // A bare `clone` runs no handler.
    let process = u64::from(std::process::id());
    let open = OPEN.load(SeqCst);
    if open >> 32 == process {
        // SAFETY: the descriptor stays open for as long as this process lives.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(open as RawFd) });
        return file.write_all_at(bytes, address as u64);
    }
    let file = File::options().write(true).open("/proc/self/mem")?;
    file.write_all_at(bytes, address as u64)?;
    // SAFETY: the handler does only what a signal handler may.
    WATCHES_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) });
    if OPEN.compare_exchange(open, process << 32 | file.as_raw_fd() as u64, SeqCst, SeqCst).is_ok() {
        std::mem::forget(file);
    }
    Ok(())
}
