//! Hands out the memory of segments, so that small ones share a page.
//!
//! Each kind of segment fills one page at a time from its start. No byte is handed out twice, so a block always holds
//! zeros, and no processor has seen other code there. The page goes back to the system with the last of its blocks.
//!
//! The first block of a page is written in place, and then the page gets its protection. Other threads may be using it
//! from then on, so a later block is written aside and copied in by the kernel.

use std::ops::Range;

use fxhash::FxHashMap;

use super::memory::{self, Space, page};
use super::plan::{Extent, Segment, Segments};
use crate::Result;

/// The blocks of a shared page start at multiples of this part of it, so that two units never share a cache line.
pub(super) const PARTS: usize = 64;

pub(super) fn part() -> usize {
    page() / PARTS
}

pub(super) fn is_shared(block: &Range<usize>) -> bool {
    block.len() < page()
}

fn page_of(address: usize) -> Range<usize> {
    let start = address / page() * page();
    start..start + page()
}

#[derive(Default)]
pub(super) struct Blocks {
    /// What is left of the page that each kind is filling.
    rest: Segments<Range<usize>>,
    /// The number of blocks in each shared page, by its start.
    tenants: FxHashMap<usize, u32>,
}

/// A block that is being written.
#[derive(Default)]
pub(super) struct Draft {
    pub block: Range<usize>,
    /// Its contents, if its page cannot be written.
    aside: Option<Vec<u8>>,
}

impl Blocks {
    /// The draft must be finished or released before the next of its kind is asked for.
    pub fn allocate(&mut self, space: &mut Space, segment: Segment, extent: Extent) -> Result<Draft> {
        let size = extent.size.max(1).next_multiple_of(part());
        if size > page() / 2 || extent.alignment > part() {
            return Ok(Draft { block: space.allocate(segment, size, extent.alignment)?, aside: None });
        }
        let rest = &mut self.rest[segment];
        let is_first = rest.len() < size;
        if is_first {
            *rest = space.allocate(segment, page(), page())?;
        }
        let block = rest.start..rest.start + size;
        rest.start = block.end;
        *self.tenants.entry(page_of(block.start).start).or_default() += 1;
        Ok(Draft { block, aside: (!is_first && segment != Segment::Variables).then(|| vec![0; size]) })
    }

    /// # Safety
    /// The block comes from [`Blocks::allocate`] or is empty, and nothing uses it again.
    pub unsafe fn release(&mut self, space: &mut Space, segment: Segment, mut block: Range<usize>) {
        if !block.is_empty() && is_shared(&block) {
            block = page_of(block.start);
            let tenants = self.tenants.get_mut(&block.start).expect("the block has been counted");
            *tenants -= 1;
            if *tenants > 0 {
                return;
            }
            self.tenants.remove(&block.start);
            if self.rest[segment].end == block.end {
                self.rest[segment] = 0..0;
            }
        }
        // SAFETY: nothing is left on these pages.
        unsafe { space.release(block) }
    }
}

impl Draft {
    /// The bytes that will be at an address of the block, and from there to its end.
    pub fn bytes_from(&mut self, address: usize) -> &mut [u8] {
        let all = match &mut self.aside {
            Some(bytes) => bytes,
            // SAFETY: the block is writable until the draft is finished, and nobody else refers to it.
            None => unsafe { std::slice::from_raw_parts_mut(self.block.start as *mut u8, self.block.len()) },
        };
        &mut all[address - self.block.start..]
    }

    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        self.bytes_from(address)[..bytes.len()].copy_from_slice(bytes);
    }

    /// Puts the contents in place, under the protection of their kind.
    ///
    /// # Safety
    /// The block has not been released, and no other thread is changing the JIT's memory.
    pub unsafe fn finish(self, segment: Segment) -> Result<()> {
        let Range { start, end } = self.block;
        // SAFETY: as the caller promises. What is written in place has its pages to itself so far.
        unsafe {
            match self.aside {
                Some(bytes) => memory::fill_protected(start, &bytes, segment),
                None => memory::seal(start..end.next_multiple_of(page()), segment),
            }
        }
    }
}
