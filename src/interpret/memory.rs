//! Objects in one flat address space. Gaps lie between them and no address is used twice, so that a stray or stale
//! pointer meets no object.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Error, Result};

/// What memory holds while its contents are unknown.
pub(super) const UNKNOWN: u8 = 0xa5;
const GAP: u64 = 4096;
/// Above 4 GiB, so that a pointer that is cut to 32 bits goes astray.
const FIRST_ADDRESS: u64 = 0x5a00_0000_0000;
const MAX_LIVE_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Memory {
    objects: BTreeMap<u64, Object>,
    used_addresses: u64,
    live_bytes: u64,
}

struct Object {
    bytes: Vec<u8>,
    writable: bool,
}

impl Memory {
    pub fn allocate(&mut self, size: u64, align_log2: u8) -> Result<u64> {
        if size > MAX_LIVE_BYTES - self.live_bytes {
            return Err(Error::limit(format!("the interpreter holds at most {MAX_LIVE_BYTES} bytes")));
        }
        // An odd multiple of the alignment shows up an access that claims more.
        let align = 1 << align_log2.min(32);
        let start = (self.used_addresses + GAP).next_multiple_of(align) | align;
        self.used_addresses = start + size;
        self.live_bytes += size;
        self.objects.insert(FIRST_ADDRESS + start, Object { bytes: vec![UNKNOWN; size as usize], writable: true });
        Ok(FIRST_ADDRESS + start)
    }

    /// Ends an object, and gives what it held.
    pub fn free(&mut self, start: u64) -> Result<Vec<u8>> {
        let object = self.objects.remove(&start);
        let object = object.ok_or_else(|| Error::invalid(format!("no object starts at {start:#x}")))?;
        self.live_bytes -= object.bytes.len() as u64;
        Ok(object.bytes)
    }

    pub fn protect(&mut self, start: u64) {
        self.objects.entry(start).and_modify(|object| object.writable = false);
    }

    pub fn read(&self, address: u64, length: u64) -> Result<&[u8]> {
        if length == 0 {
            return Ok(&[]);
        }
        let object = self.objects.range(..=address).next_back();
        let bytes = object.and_then(|(start, object)| object.bytes.get(span(address - start, length)?));
        bytes.ok_or_else(|| Error::invalid(format!("a read of {length} bytes at {address:#x} is in no object")))
    }

    pub fn bytes_mut(&mut self, address: u64, length: u64) -> Result<&mut [u8]> {
        if length == 0 {
            return Ok(&mut []);
        }
        let object = self.objects.range_mut(..=address).next_back().filter(|(_, object)| object.writable);
        let bytes = object.and_then(|(start, object)| object.bytes.get_mut(span(address - start, length)?));
        bytes.ok_or_else(|| {
            Error::invalid(format!("a write of {length} bytes at {address:#x} is in no writable object"))
        })
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.bytes_mut(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        let bytes = self.read(from, length)?.to_vec();
        self.write(to, &bytes)
    }

    /// As `memcpy`, whose two ranges are the same or apart.
    pub fn copy_apart(&mut self, to: u64, from: u64, length: u64) -> Result<()> {
        if to != from && to.abs_diff(from) < length {
            return Err(Error::invalid(format!("a copy of {length} bytes from {from:#x} to {to:#x} overlaps itself")));
        }
        self.copy(to, from, length)
    }
}

fn span(offset: u64, length: u64) -> Option<Range<usize>> {
    Some(offset.try_into().ok()?..offset.checked_add(length)?.try_into().ok()?)
}
