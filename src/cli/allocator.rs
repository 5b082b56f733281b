//! The command's allocator: mimalloc for small things, and the system's for the rest.
//!
//! mimalloc is the quicker, but keeps each size in pages of its own for each thread. The vectors of a compiler grow
//! through all sizes, and would leave twice as much memory resident as is in use. A heap that joins its free
//! neighbours does not.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const MAX_SMALL: usize = 256;

struct BySize;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

/// Has glibc take large blocks from its heaps too. Each would otherwise have its pages mapped anew. The top of a heap
/// still goes back to the system, where another thread's heap can have it.
pub fn reuse_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (limit, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, 1 << 20)] {
        // SAFETY: it only sets a limit, and no other thread runs yet.
        unsafe { libc::mallopt(limit, value) };
    }
}

// SAFETY: a block's size alone says whose it is, and callers state the size that they asked for.
unsafe impl GlobalAlloc for BySize {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if layout.size() <= MAX_SMALL { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { if layout.size() <= MAX_SMALL { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) } }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            if layout.size() <= MAX_SMALL { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            match (layout.size() <= MAX_SMALL, size <= MAX_SMALL) {
                (true, true) => MiMalloc.realloc(block, layout, size),
                (false, false) => System.realloc(block, layout, size),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
