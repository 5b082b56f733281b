//! Finding and updating the references on a thread's stack, on x86-64 and AArch64.
//!
//! A [`Stack`] only notes where each frame is. Which of them have safepoints is looked up later, so a thread can take
//! one, hand it to the collector's thread and park.

use std::ffi::{c_int, c_void};
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::{FunctionMap, Location, Record, StackMaps};
use crate::{Error, Result};

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// DWARF's numbers for the registers that a frame can be addressed from. Only LLVM's code has a base pointer.
const BASE_POINTER: u16 = if IS_ARM { 19 } else { 3 };
const FRAME_POINTER: u16 = if IS_ARM { 29 } else { 6 };
const STACK_POINTER: u16 = if IS_ARM { 31 } else { 7 };
const WORD: usize = size_of::<usize>();

unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

/// The registers that a frame can be addressed from, as they are at its call.
#[derive(Clone, Copy, Debug)]
struct Registers {
    return_address: usize,
    /// On AArch64 a frame pointer may point anywhere into its frame, so there only the unwinder knows it.
    stack_pointer: Option<usize>,
    frame_pointer: usize,
    /// Only the unwinder knows it.
    base_pointer: Option<usize>,
}

/// A return address as it was before any signature was put in its upper bits.
#[cfg(target_arch = "aarch64")]
fn unsigned(mut address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which changes that register or does nothing.
    unsafe { std::arch::asm!("hint #7", inout("lr") address, options(pure, nomem, nostack)) };
    address
}

#[cfg(not(target_arch = "aarch64"))]
use std::convert::identity as unsigned;

/// The frames of one thread, innermost first. It can be sent to another thread.
#[derive(Clone, Debug)]
pub struct Stack {
    frames: Vec<Registers>,
}

impl Stack {
    /// The calling thread's frames, found by the system's unwinder.
    ///
    /// Call it in a host function that compiled code called. Host frames, above or between the compiled ones, need
    /// no frame pointers, only the unwind tables that Rust and C compilers write by default.
    pub fn capture() -> Stack {
        extern "C" fn step(context: *mut c_void, frames: *mut c_void) -> c_int {
            // SAFETY: the unwinder passes a valid context and the vector below. It knows every callee-saved register.
            unsafe {
                (*frames.cast::<Vec<Registers>>()).push(Registers {
                    return_address: _Unwind_GetIP(context),
                    stack_pointer: Some(_Unwind_GetCFA(context)),
                    frame_pointer: _Unwind_GetGR(context, FRAME_POINTER.into()),
                    base_pointer: Some(_Unwind_GetGR(context, BASE_POINTER.into())),
                });
            }
            0
        }
        let mut frames: Vec<Registers> = Vec::new();
        // SAFETY: `step` takes the state for what it is.
        unsafe { _Unwind_Backtrace(step, (&raw mut frames).cast()) };
        Stack { frames }
    }

    /// The frames that a chain of frame pointers links, which is much faster to follow than unwind tables.
    ///
    /// `innermost` is the frame pointer of the function that compiled code called. The walk ends before the frame
    /// whose frame pointer is `outermost`.
    ///
    /// # Safety
    /// Both frames must be live on one stack that is not changing, and every function from one to the other must
    /// keep a frame pointer. Functions with a `gc` strategy always do.
    pub unsafe fn from_frame_pointers(innermost: *const c_void, outermost: *const c_void) -> Stack {
        let mut frames = Vec::new();
        let mut callee = innermost.expose_provenance();
        while callee < outermost.addr() {
            // SAFETY: a frame pointer points at the caller's, and the return address is above that.
            let [frame_pointer, saved] = unsafe { with_exposed_provenance::<[usize; 2]>(callee).read() };
            if frame_pointer <= callee || frame_pointer >= outermost.addr() {
                break;
            }
            let stack_pointer = (!IS_ARM).then_some(callee + 2 * WORD);
            frames.push(Registers {
                return_address: unsigned(saved),
                stack_pointer,
                frame_pointer,
                base_pointer: None,
            });
            callee = frame_pointer;
        }
        Stack { frames }
    }

    /// The frames that are stopped at a safepoint of `maps`, innermost first.
    pub fn frames<'a>(&'a self, maps: &'a StackMaps) -> impl Iterator<Item = Frame<'a>> {
        self.frames.iter().filter_map(|&registers| {
            let (function, record) = maps.find(registers.return_address as u64)?;
            Some(Frame { function, record, registers })
        })
    }

    /// Does [`Frame::relocate`] for every frame.
    ///
    /// # Safety
    /// As for [`Frame::relocate`].
    ///
    /// # Errors
    /// As for [`Frame::relocate`].
    pub unsafe fn relocate(&self, maps: &StackMaps, mut moved: impl FnMut(*mut u8) -> *mut u8) -> Result<()> {
        // SAFETY: the caller's promise covers every frame.
        self.frames(maps).try_for_each(|frame| unsafe { frame.relocate(&mut moved) })
    }
}

/// A call of a compiled function that is stopped at a safepoint.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    function: &'a FunctionMap,
    record: &'a Record,
    registers: Registers,
}

impl<'a> Frame<'a> {
    /// The function's map.
    pub fn function(&self) -> &'a FunctionMap {
        self.function
    }

    /// The safepoint's record.
    pub fn record(&self) -> &'a Record {
        self.record
    }

    /// The stack pointer as it is at the call. On x86-64, the frame's own return address is
    /// [`FunctionMap::frame_size`] above it. On AArch64 it is null if the frame was found by frame pointers.
    pub fn stack_pointer(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.registers.stack_pointer.unwrap_or(0))
    }

    /// The frame pointer, which points at the caller's.
    pub fn frame_pointer(&self) -> *mut u8 {
        with_exposed_provenance_mut(self.registers.frame_pointer)
    }

    /// Asks `moved` for the new address of each object that the frame refers to, and updates the frame's references,
    /// interior ones included.
    ///
    /// `moved` is given the old address of an object's start, never null, and perhaps several times. It returns a
    /// tagged integer, or an object that stays in place, as it is.
    ///
    /// # Safety
    /// The call that the frame is stopped in must not have returned since the stack was taken, and nothing else may
    /// touch the frame meanwhile.
    ///
    /// # Errors
    /// If the record keeps a reference in a register, which chainsel's never do. The frame is then unchanged.
    pub unsafe fn relocate(&self, mut moved: impl FnMut(*mut u8) -> *mut u8) -> Result<()> {
        // One slot can be in several pairs, so all are read before any is written.
        let mut updates = smallvec::SmallVec::<[(*mut usize, usize); 16]>::new();
        for pair in &self.record.pairs {
            if matches!(pair.base, Location::Constant(_)) || matches!(pair.derived, Location::Constant(_)) {
                continue;
            }
            let (bases, size) = self.memory(pair.base)?;
            let (derived, _) = self.memory(pair.derived)?;
            for lane in 0..size / WORD {
                let slot = derived.cast::<usize>().wrapping_add(lane);
                // SAFETY: the record says that both are in this frame.
                let (base, old) = unsafe { (bases.cast::<usize>().add(lane).read_unaligned(), slot.read_unaligned()) };
                if base != 0 {
                    let new_base = moved(with_exposed_provenance_mut(base)).expose_provenance();
                    updates.push((slot, new_base.wrapping_add(old.wrapping_sub(base))));
                }
            }
        }
        for (slot, value) in updates {
            // SAFETY: it was read above.
            unsafe { slot.write_unaligned(value) };
        }
        Ok(())
    }

    /// The little-endian bytes of the value at one of the record's locations, such as a deopt value. A constant
    /// or an address has eight.
    ///
    /// # Safety
    /// As for [`Frame::relocate`], and the location must be from this frame's record.
    ///
    /// # Errors
    /// If the value is in a register, which it never is in chainsel's records.
    pub unsafe fn read(&self, location: Location) -> Result<Vec<u8>> {
        Ok(match location {
            Location::Constant(value) => value.to_le_bytes().to_vec(),
            Location::Direct { register, offset } => self.address(register, offset)?.to_le_bytes().to_vec(),
            _ => {
                let (start, size) = self.memory(location)?;
                // SAFETY: the record says that these bytes are in this frame.
                unsafe { std::slice::from_raw_parts(start, size) }.to_vec()
            }
        })
    }

    /// The first eight bytes of each deopt value, zero-extended.
    ///
    /// # Safety
    /// As for [`Frame::relocate`].
    ///
    /// # Errors
    /// As for [`Frame::read`].
    pub unsafe fn deopt_values(&self) -> Result<Vec<u64>> {
        let word = |bytes: Vec<u8>| bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        // SAFETY: the locations are the record's.
        self.record.deopt.iter().map(|&location| unsafe { self.read(location) }.map(word)).collect()
    }

    fn memory(&self, location: Location) -> Result<(*mut u8, usize)> {
        let Location::Indirect { register, offset, size } = location else {
            return Err(Error::unsupported(format!("{location:?} is not in the frame's memory")));
        };
        Ok((with_exposed_provenance_mut(self.address(register, offset)?), size.into()))
    }

    fn address(&self, register: u16, offset: i32) -> Result<usize> {
        let base = match register {
            STACK_POINTER => self.registers.stack_pointer,
            FRAME_POINTER => Some(self.registers.frame_pointer),
            BASE_POINTER => self.registers.base_pointer,
            _ => None,
        };
        let base = base.ok_or_else(|| Error::unsupported(format!("the value of register {register} is not known")))?;
        Ok(base.wrapping_add_signed(offset as isize))
    }
}
