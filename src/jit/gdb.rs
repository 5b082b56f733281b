//! gdb's JIT interface: a list of object files in this process's memory, and a function that the debugger breaks at.
//!
//! Each unit is shown as the relocatable object that it was loaded from, with the address of each section filled in.
//! The debugger applies the relocations of the unwind table and of DWARF itself.

use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

/// Guards the descriptor and its entries, for all JITs of the process.
static LIST: Mutex<()> = Mutex::new(());

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn tell_debugger() {
    // This keeps the call, and the stores before it.
    std::hint::black_box(&raw mut DESCRIPTOR);
}

/// An object that the debugger knows of until this is dropped.
pub(super) struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for Registration {}

impl Registration {
    pub fn new(object: Vec<u8>) -> Registration {
        let entry =
            Entry { next: null_mut(), previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        let _guard = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every entry in the list is alive.
        unsafe {
            (*entry).next = DESCRIPTOR.first;
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            DESCRIPTOR = Descriptor { version: 1, action: REGISTER, relevant: entry, first: entry };
        }
        tell_debugger();
        Registration { entry, _object: object }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: as in `new`. The entry is freed once nothing leads to it.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            DESCRIPTOR.action = UNREGISTER;
            DESCRIPTOR.relevant = self.entry;
            tell_debugger();
            DESCRIPTOR.action = 0;
            DESCRIPTOR.relevant = null_mut();
            drop(Box::from_raw(self.entry));
        }
    }
}
