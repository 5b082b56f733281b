//! How values are represented, and Cheney's copying collector.
//!
//! A value is a word: 0 for `nil`, `2n + 1` for the number `n`, or the address of an object. An object is a header and
//! then fields, which are values.
//!
//! ```text
//! pair      header, head, tail
//! closure   header, code, captured values...      (the code's address is kept as a number)
//! ```

use std::sync::Arc;

use chainsel::gc::{Stack, StackMaps};

pub const WORD: usize = size_of::<usize>();

/// A header's low byte. It is odd, which tells it from the new address that replaces it when the object moves.
pub const PAIR: u8 = 1;

pub fn closure_kind(parameters: usize) -> u8 {
    3 + 2 * parameters as u8
}

pub fn header(kind: u8, fields: usize) -> usize {
    fields << 8 | usize::from(kind)
}

/// Compiled code allocates by moving `free` up to `limit`.
#[repr(C)]
pub struct Heap {
    pub free: usize,
    pub limit: usize,
    pub maps: Arc<StackMaps>,
    pub collections: usize,
    space: Vec<usize>,
    /// The words that are left free by a collection, besides as many as survived it.
    room: usize,
}

impl Heap {
    pub fn new(room: usize) -> Heap {
        Heap { free: 0, limit: 0, maps: Arc::default(), collections: 0, space: Vec::new(), room }
    }
}

/// What compiled code calls when an object of `bytes` does not fit.
///
/// # Safety
/// The heap must be that of the calling code.
pub unsafe extern "C" fn collect(heap: &mut Heap, bytes: usize) {
    let spare = heap.room.max(bytes / WORD);
    let used = heap.free.saturating_sub(heap.space.as_ptr() as usize) / WORD;
    let mut to = Vec::with_capacity(2 * used + spare);

    // These two lines are all that the stack asks of a collector.
    let stack = Stack::capture();
    // SAFETY: the frames are waiting for this call to return, and what they hold are values.
    let walked = unsafe { stack.relocate(&heap.maps, |value| copy(value as usize, &mut to) as *mut u8) };
    walked.expect("chainsel keeps references in the frame");

    // A header looks like a number, so the copies can be scanned as one run of values.
    let mut scanned = 0;
    while let Some(&value) = to.get(scanned) {
        // SAFETY: what has not been scanned still points into the old space.
        to[scanned] = unsafe { copy(value, &mut to) };
        scanned += 1;
    }
    heap.free = to.as_mut_ptr_range().end as usize;
    heap.limit = heap.free + (to.len() + spare) * WORD;
    heap.space = to;
    heap.collections += 1;
}

/// Gives the value's new form, and appends its object to the new space unless it is there already.
///
/// # Safety
/// An address must be that of an object in the old space, and `to` must have the capacity for it.
unsafe fn copy(value: usize, to: &mut Vec<usize>) -> usize {
    if value == 0 || value & 1 == 1 {
        return value;
    }
    let object = value as *mut usize;
    // SAFETY: an object starts with its header, which counts its fields, or with its new address.
    unsafe {
        if *object & 1 == 1 {
            let new = to.as_mut_ptr_range().end as usize;
            to.extend_from_slice(std::slice::from_raw_parts(object, 1 + (*object >> 8)));
            *object = new;
        }
        *object
    }
}

/// # Safety
/// The value's heap must be alive, and must not have been collected since the value was returned.
pub unsafe fn show(value: usize) -> String {
    enum Piece {
        Value(usize),
        /// What follows an item of a list.
        Rest(usize),
    }
    // SAFETY: every object has a header and a field, and a pair has two.
    let pair = |value: usize| unsafe {
        (value != 0 && value & 1 == 0 && *(value as *const u8) == PAIR).then(|| *(value as *const [usize; 3]))
    };
    let (mut text, mut work) = (String::new(), vec![Piece::Value(value)]);
    while let Some(piece) = work.pop() {
        let (Piece::Value(value) | Piece::Rest(value)) = piece;
        match (piece, pair(value)) {
            (piece, Some([_, head, tail])) => {
                text.push(if matches!(piece, Piece::Value(_)) { '(' } else { ' ' });
                work.extend([Piece::Rest(tail), Piece::Value(head)]);
            }
            (Piece::Rest(0), _) => text.push(')'),
            (Piece::Rest(_), _) => {
                text += " . ";
                work.extend([Piece::Rest(0), Piece::Value(value)]);
            }
            (Piece::Value(0), _) => text += "nil",
            _ if value & 1 == 1 => text += &(value as isize >> 1).to_string(),
            _ => text += "<function>",
        }
    }
    text
}
