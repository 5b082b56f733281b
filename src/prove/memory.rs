//! Memory as a formula: unknown bytes, and the writes that were made over them.

use super::solver::{Bv, Query};

#[derive(Clone)]
pub struct Memory {
    initial: String,
    /// The address, byte and condition of each write, oldest first.
    writes: Vec<(Bv, Bv, Bv)>,
    /// The address and condition of each byte read.
    reads: Vec<(Bv, Bv)>,
}

fn offset(address: &Bv, bytes: u32) -> Bv {
    address.op("add", &address.like(bytes.into()))
}

impl Memory {
    pub fn unknown(query: &mut Query) -> Memory {
        Memory { initial: query.memory(None), writes: Vec::new(), reads: Vec::new() }
    }

    /// These bytes at `start`, and zeros elsewhere.
    pub fn holding(query: &mut Query, start: u64, bytes: &[u8]) -> Memory {
        let contents = Bv::bytes(8 * bytes.len() as u32, bytes);
        let offset = Bv::new(64, "address").op("sub", &Bv::number(64, start as i64)).resize(contents.width, false);
        let byte = contents.op("lshr", &offset.op("shl", &offset.like(3))).slice(0, 8);
        Memory { initial: query.memory(Some(byte)), writes: Vec::new(), reads: Vec::new() }
    }

    pub fn bytes_written(&self) -> usize {
        self.writes.len()
    }

    pub fn byte(&self, address: &Bv) -> Bv {
        let initial = Bv::new(8, format_args!("({} {address})", self.initial));
        self.writes.iter().fold(initial, |older, (at, byte, on)| at.equals(address).and(on).choose(byte, &older))
    }

    /// The bits at an address, least significant byte first, without counting as an access.
    pub fn peek(&self, query: &mut Query, address: &Bv, bits: u32) -> Bv {
        let bytes = Bv::join((0..bits.div_ceil(8)).map(|at| self.byte(&offset(address, at))));
        query.share(bytes.slice(0, bits))
    }

    /// A read that is made only if `on`.
    pub fn read(&mut self, query: &mut Query, address: &Bv, bits: u32, on: &Bv) -> Bv {
        self.reads.extend((0..bits.div_ceil(8)).map(|at| (offset(address, at), on.clone())));
        self.peek(query, address, bits)
    }

    pub fn write(&mut self, address: &Bv, value: &Bv, on: &Bv) {
        let value = value.resize(value.width.next_multiple_of(8), false);
        self.writes.extend((0..value.width / 8).map(|at| (offset(address, at), value.slice(8 * at, 8), on.clone())));
    }

    pub fn was_read(&self, address: &Bv) -> Bv {
        Bv::all(self.reads.iter().map(|(at, on)| at.equals(address).and(on).not())).not()
    }

    pub fn was_written(&self, address: &Bv) -> Bv {
        Bv::all(self.writes.iter().map(|(at, _, on)| at.equals(address).and(on).not())).not()
    }

    /// Whether, at any one address, this memory ends as `original` does and was touched no more than it.
    pub fn can_replace(&self, query: &mut Query, original: &Memory) -> Bv {
        if self.reads.is_empty() && self.writes.is_empty() && original.writes.is_empty() {
            return Bv::TRUE;
        }
        let at = query.unknown("address", 64);
        Bv::all([
            self.byte(&at).equals(&original.byte(&at)),
            self.was_written(&at).implies(&original.was_written(&at)),
            self.was_read(&at).implies(&original.was_read(&at).or(&original.was_written(&at))),
        ])
    }
}
