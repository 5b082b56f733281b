//! Linear memory. All that an access can reach is reserved at once, so memory never moves, and an access that is out of
//! bounds meets a page that faults.

use std::cell::Cell;
use std::io;
use std::ptr::{null_mut, slice_from_raw_parts_mut};

use wasmparser::MemoryType;

use crate::layout::{PAGE_BYTES, Trap};

const MAX_PAGES: u64 = 1 << 16;
/// An address and an offset have 32 bits each, and the access may be 16 bytes wide.
const REACH: usize = (2 << 32) + PAGE_BYTES as usize;

/// An instance's mapping: its fields, and behind them its own memory if it has one.
#[repr(C)]
pub struct Memory {
    pub base: *mut u8,
    pub bytes: Cell<u64>,
    pub maximum: Option<u64>,
    before: usize,
    reserved: usize,
}

impl Memory {
    /// Leaves room for so many bytes of fields before `base`.
    pub fn new(fields_bytes: usize, ty: Option<MemoryType>) -> io::Result<Memory> {
        let before = fields_bytes.next_multiple_of(PAGE_BYTES as usize);
        let reserved = before + if ty.is_some() { REACH } else { 0 };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is new.
        let start = unsafe { libc::mmap(null_mut(), reserved, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let base = start.cast::<u8>().wrapping_add(before);
        let memory = Memory { base, bytes: Cell::new(0), maximum: ty.and_then(|ty| ty.maximum), before, reserved };
        memory.resize(ty.map_or(0, |ty| ty.initial))?;
        Ok(memory)
    }

    pub fn pages(&self) -> u64 {
        self.bytes.get() / PAGE_BYTES
    }

    fn resize(&self, pages: u64) -> io::Result<()> {
        let length = self.before + (pages * PAGE_BYTES) as usize;
        // SAFETY: the pages are part of the mapping.
        if unsafe { libc::mprotect(self.base.sub(self.before).cast(), length, libc::PROT_READ | libc::PROT_WRITE) } != 0
        {
            return Err(io::Error::last_os_error());
        }
        self.bytes.set(pages * PAGE_BYTES);
        Ok(())
    }

    /// Gives the number of pages that it had.
    pub fn grow(&self, more: u32) -> Option<u32> {
        let old = self.pages();
        let new = old + u64::from(more);
        (new <= self.maximum.unwrap_or(MAX_PAGES) && self.resize(new).is_ok()).then_some(old as u32)
    }

    pub fn range(&self, address: u32, length: usize) -> Result<*mut [u8], Trap> {
        if u64::from(address) + length as u64 > self.bytes.get() {
            return Err(Trap::MemoryOutOfBounds);
        }
        Ok(slice_from_raw_parts_mut(self.base.wrapping_add(address as usize), length))
    }

    pub fn read(&self, address: u32, length: usize) -> Result<Vec<u8>, Trap> {
        // SAFETY: the range is in bounds, and no compiled code runs meanwhile.
        self.range(address, length).map(|range| unsafe { &*range }.to_vec())
    }

    pub fn write(&self, address: u32, bytes: &[u8]) -> Result<(), Trap> {
        // SAFETY: as for `read`.
        self.range(address, bytes.len()).map(|range| unsafe { &mut *range }.copy_from_slice(bytes))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the store has gone, and with it all code that knew the mapping.
        unsafe { libc::munmap(self.base.sub(self.before).cast(), self.reserved) };
    }
}
