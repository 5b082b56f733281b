//! Hash tables for keys that the input chooses.
//!
//! The low bits of an Fx hash ignore the high bits of the last word, so names such as `value123`, or floats with
//! short mantissas, would all share a bucket. Rotating the finished hash puts its best bits where the table looks.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

pub(crate) type Map<K, V> = HashMap<K, V, BuildHasherDefault<Rotated>>;
pub(crate) type Set<K> = HashSet<K, BuildHasherDefault<Rotated>>;

#[derive(Default)]
pub(crate) struct Rotated(fxhash::FxHasher64);

impl Hasher for Rotated {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn write_u8(&mut self, word: u8) {
        self.0.write_u8(word);
    }

    fn write_u32(&mut self, word: u32) {
        self.0.write_u32(word);
    }

    fn write_u64(&mut self, word: u64) {
        self.0.write_u64(word);
    }

    fn write_usize(&mut self, word: usize) {
        self.0.write_usize(word);
    }

    fn finish(&self) -> u64 {
        self.0.finish().rotate_left(26)
    }
}
