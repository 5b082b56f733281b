//! Telling a value, a block, a variable or a symbol from the one that has its index elsewhere.
//!
//! Inside the compiler each of them is an index. What a user holds is a *handle*: a serial number from a counter of the
//! whole process, so that no other function or module has it. No handle reaches the IR, so none affects the output.
//!
//! A counter has 32 bits, as an index has, and starts again when it has used them up. An owner that lives to see that
//! passes over the numbers that it has already, so its own handles never become ambiguous.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use smallvec::SmallVec;

use crate::ir::Entity;

static NEXT_LOCAL: AtomicU32 = AtomicU32::new(0);

/// The numbers of one builder. They come in runs, each twice as long as the one before, and stand for the indices in
/// order. Values, blocks and variables share them, since their types keep them apart.
pub(super) struct Tag {
    runs: SmallVec<[Range<u32>; 4]>,
}

impl Tag {
    const FIRST_RUN: u32 = 32;

    pub fn new() -> Tag {
        let mut tag = Tag { runs: SmallVec::new() };
        tag.add_run(&NEXT_LOCAL);
        tag
    }

    fn add_run(&mut self, counter: &AtomicU32) {
        let length = Tag::FIRST_RUN << self.runs.len();
        loop {
            let start = counter.fetch_add(length, Ordering::Relaxed);
            // This also leaves out the last number, which is what a misuse gives.
            let Some(end) = start.checked_add(length) else { continue };
            if self.runs.iter().all(|own| own.end <= start || end <= own.start) {
                return self.runs.push(start..end);
            }
        }
    }

    pub fn handle<E: Entity>(&mut self, index: E) -> E {
        loop {
            match self.known_handle(index) {
                Some(handle) => return handle,
                None => self.add_run(&NEXT_LOCAL),
            }
        }
    }

    /// The handle of an index that is no higher than one that [`Tag::handle`] has been given.
    pub fn known_handle<E: Entity>(&self, index: E) -> Option<E> {
        // The runs before any one are together as long as it is, less the first.
        let shifted = index.index() + Tag::FIRST_RUN as usize;
        let run = self.runs.get((shifted / Tag::FIRST_RUN as usize).ilog2() as usize)?;
        Some(E::new(run.start as usize + shifted - run.len()))
    }

    /// For another builder's handle, this is out of range.
    pub fn index<E: Entity>(&self, handle: E) -> E {
        let number = handle.index() as u32;
        // Most operands are recent.
        let run = self.runs.iter().rev().find(|run| run.contains(&number));
        E::new(run.map_or(u32::MAX, |run| run.len() as u32 - Tag::FIRST_RUN + (number - run.start)) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Value;

    #[test]
    fn a_counter_that_starts_again_repeats_no_number_of_the_builder() {
        let mut tag = Tag { runs: SmallVec::new() };
        tag.add_run(&AtomicU32::new(32));
        tag.add_run(&AtomicU32::new(u32::MAX - 63));
        assert_eq!(tag.runs[..], [32..64, 64..128]);
        assert_eq!([tag.index(Value(127)), tag.index(Value(128))], [Value(95), Value(u32::MAX)]);
    }
}
