//! The JIT's address space: one reservation under 2 GiB, so that all its code and data are in reach of each other.
//!
//! No page is ever writable and executable at once, under any address. Code is written before it becomes executable,
//! or else by the kernel. It is changed by moving an edited copy of its pages over it, which other threads see as one step.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;

use super::machine::publish_code;
use super::plan::{Segment, Segments};
use crate::{Error, ErrorKind, Result};

pub(super) const SPACE_BYTES: usize = (1 << 31) - (1 << 20);

/// The largest segment that takes pages that were made ready before.
const MAX_SMALL_PAGES: usize = 4;
const MAX_BATCH_PAGES: usize = 64;

const WRITABLE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const EXECUTABLE: c_int = libc::PROT_READ | libc::PROT_EXEC;
const UNBACKED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// The size of a page. On AArch64, that is the kernel's choice.
pub(super) fn page() -> usize {
    // SAFETY: the C library only reads a variable for this, so a signal handler may ask too.
    if cfg!(target_arch = "x86_64") { 4096 } else { unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize } }
}

pub(super) fn system_error(action: &str) -> Error {
    Error::new(ErrorKind::System, format!("cannot {action}: {}", std::io::Error::last_os_error()))
}

/// Pages of zeros, which take no memory until they are written.
pub(super) struct Mapping {
    pub start: usize,
    size: usize,
}

impl Mapping {
    fn new(size: usize, protection: c_int) -> Result<Mapping> {
        // SAFETY: the kernel chooses an unused range.
        let start = unsafe { libc::mmap(null_mut(), size, protection, UNBACKED, -1, 0) };
        if start == libc::MAP_FAILED {
            Err(system_error("map memory"))
        } else {
            Ok(Mapping { start: start as usize, size })
        }
    }

    pub fn writable(size: usize) -> Result<Mapping> {
        Mapping::new(size, WRITABLE)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own.
        unsafe { libc::munmap(self.start as *mut c_void, self.size) };
    }
}

/// # Safety
/// The pages are the caller's, and nothing relies on an access that they lose.
unsafe fn protect(pages: Range<usize>, protection: c_int) -> Result<()> {
    // SAFETY: as the caller promises.
    let failed =
        !pages.is_empty() && unsafe { libc::mprotect(pages.start as *mut c_void, pages.len(), protection) } != 0;
    if failed { Err(system_error("change the protection of memory")) } else { Ok(()) }
}

/// Gives writable pages the protection that a kind of segment has.
///
/// # Safety
/// The pages are the caller's, and nothing writes to code or constants again.
pub(super) unsafe fn seal(pages: Range<usize>, segment: Segment) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        match segment {
            Segment::Code => protect(pages.clone(), EXECUTABLE).map(|()| publish_code(pages)),
            Segment::Constants => protect(pages, libc::PROT_READ),
            Segment::Variables => Ok(()),
        }
    }
}

/// Writes unused bytes of a sealed page, whose other bytes may be in use.
///
/// The kernel does that without changing the page's protection, as it does for a debugger. Hardened systems refuse, and
/// there the page is replaced, which takes over twice as long.
///
/// # Safety
/// As for [`rewrite`].
pub(super) unsafe fn fill_protected(address: usize, bytes: &[u8], segment: Segment) -> Result<()> {
    // To keep the file open would save three microseconds. But a sandbox that is entered later would keep a way to
    // write code, and a host that closes all descriptors would have us write to whatever took this one's number.
    let memory = File::options().write(true).open("/proc/self/mem");
    if memory.and_then(|memory| memory.write_all_at(bytes, address as u64)).is_err() {
        // SAFETY: as the caller promises.
        return unsafe { rewrite(address, bytes, segment) };
    }
    if segment == Segment::Code {
        publish_code(address..address + bytes.len());
    }
    Ok(())
}

/// Changes bytes that other threads may be running or reading.
///
/// # Safety
/// The bytes replace others on sealed pages of this kind in a [`Space`], which no other thread is changing.
pub(super) unsafe fn rewrite(address: usize, bytes: &[u8], segment: Segment) -> Result<()> {
    let pages = address / page() * page()..(address + bytes.len()).next_multiple_of(page());
    let copy = Mapping::writable(pages.len())?;
    // SAFETY: the copy is as large as the pages, and takes their place whole.
    unsafe {
        (copy.start as *mut u8).copy_from_nonoverlapping(pages.start as *const u8, pages.len());
        ((copy.start + address - pages.start) as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        seal(copy.start..copy.start + copy.size, segment)?;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        if libc::mremap(copy.start as *mut c_void, copy.size, copy.size, flags, pages.start) == libc::MAP_FAILED {
            return Err(system_error("replace a page"));
        }
    }
    std::mem::forget(copy);
    publish_code(pages);
    Ok(())
}

pub(super) struct Space {
    reservation: Mapping,
    /// The end of each unused range, by its start. No two touch.
    unused: BTreeMap<usize, usize>,
    /// Each kind of segment has its own. Neighbouring pages then end up with one protection, and the kernel, which
    /// limits a process's mappings, counts them as one.
    stocks: Segments<Stock>,
}

#[derive(Default)]
struct Stock {
    /// Pages that are writable and present already, so that a small segment costs no system call but the one that
    /// protects it.
    ready: Range<usize>,
    /// How many bytes were made ready last time. It doubles, so that a JIT with little code takes little memory.
    batch: usize,
}

impl Space {
    pub fn new() -> Result<Space> {
        let reservation = Mapping::new(SPACE_BYTES, libc::PROT_NONE)?;
        let unused = BTreeMap::from([(reservation.start, reservation.start + SPACE_BYTES)]);
        Ok(Space { unused, reservation, stocks: Segments::default() })
    }

    pub fn start(&self) -> usize {
        self.reservation.start
    }

    /// Writable pages of zeros.
    pub fn allocate(&mut self, segment: Segment, size: usize, alignment: usize) -> Result<Range<usize>> {
        let size = size.max(1).next_multiple_of(page());
        if size > MAX_SMALL_PAGES * page() || alignment > page() {
            return self.open(size, 0, alignment);
        }
        if self.stocks[segment].ready.len() < size {
            self.restock(segment, size)?;
        }
        let ready = &mut self.stocks[segment].ready;
        ready.start += size;
        Ok(ready.start - size..ready.start)
    }

    /// Makes at least `size` bytes ready.
    fn restock(&mut self, segment: Segment, size: usize) -> Result<()> {
        let rest = std::mem::take(&mut self.stocks[segment].ready);
        // SAFETY: the pages were never handed out.
        unsafe { self.release(rest) };
        let batch = (2 * self.stocks[segment].batch).clamp(MAX_SMALL_PAGES * page(), MAX_BATCH_PAGES * page());
        let ready = self.open(size, batch - size, page())?;
        // SAFETY: this changes no contents. If the kernel declines, each page comes when it is first written.
        unsafe { libc::madvise(ready.start as *mut c_void, ready.len(), libc::MADV_POPULATE_WRITE) };
        self.stocks[segment] = Stock { ready, batch };
        Ok(())
    }

    /// Makes the first unused range of this size writable, with as many of the `spare` bytes after it as are unused.
    fn open(&mut self, size: usize, spare: usize, alignment: usize) -> Result<Range<usize>> {
        let fits =
            |(&start, &end): (&usize, &usize)| (start.next_multiple_of(alignment) + size <= end).then_some(start..end);
        let gap = self
            .unused
            .iter()
            .find_map(fits)
            .ok_or_else(|| Error::limit("a JIT holds less than 2 GiB of code and data"))?;
        let start = gap.start.next_multiple_of(alignment);
        let size = (size + spare).min(gap.end - start);
        // SAFETY: the pages are unused.
        unsafe { protect(start..start + size, WRITABLE)? };
        self.unused.remove(&gap.start);
        self.unused
            .extend([(gap.start, start), (start + size, gap.end)].into_iter().filter(|(start, end)| start < end));
        Ok(start..start + size)
    }

    /// # Safety
    /// The pages come from [`Space::allocate`], and nothing uses them again.
    pub unsafe fn release(&mut self, pages: Range<usize>) {
        if pages.is_empty() {
            return;
        }
        let flags = UNBACKED | libc::MAP_FIXED;
        // SAFETY: as the caller promises.
        if unsafe { libc::mmap(pages.start as *mut c_void, pages.len(), libc::PROT_NONE, flags, -1, 0) }
            == libc::MAP_FAILED
        {
            // The pages still have their contents, so they are never handed out again.
            return;
        }
        let end = self.unused.remove(&pages.end).unwrap_or(pages.end);
        let before = self.unused.range(..pages.start).next_back().filter(|&(_, &end)| end == pages.start);
        self.unused.insert(before.map_or(pages.start, |(&start, _)| start), end);
    }
}
