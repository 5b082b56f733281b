//! The bitstream: nested blocks of records, each a code and some numbers, packed by abbreviations that the file defines.
//!
//! Every count in the file is held against the bits that are left before anything is allocated for it. The
//! `llvm-bitcode` crate trusts them, and refuses the fields of no width that LLVM writes.

use std::ops::Range;
use std::rc::Rc;

use super::damaged;
use crate::Result;
use crate::ir::hash::Map;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

/// The block that defines abbreviations for other blocks, and its record that says for which.
const BLOCK_INFO: u64 = 0;
const CHOOSE_BLOCK: u64 = 1;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Bits<'a> {
        Bits { bytes, at: 0 }
    }

    fn left(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// At most 32 bits.
    #[inline]
    fn fixed(&mut self, width: u8) -> Result<u64> {
        if usize::from(width) > self.left() {
            return Err(damaged("a block ends in the middle of a record"));
        }
        let rest = &self.bytes[self.at / 8..];
        let word = match rest.first_chunk() {
            Some(&chunk) => u64::from_le_bytes(chunk),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let bits = word >> (self.at % 8) & ((1 << width) - 1);
        self.at += usize::from(width);
        Ok(bits)
    }

    /// A number in pieces of `width` bits, whose highest says that another follows.
    #[inline]
    pub fn variable(&mut self, width: u8) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut number = 0;
        let mut shift = 0;
        while shift < 64 {
            let piece = self.fixed(width)?;
            number |= (piece & !more) << shift;
            if piece & more == 0 {
                return Ok(number);
            }
            shift += width - 1;
        }
        Err(damaged("a number has more than 64 bits"))
    }

    /// The number of items that follow.
    fn count(&mut self, width: u8) -> Result<usize> {
        match self.variable(width)? {
            count if count <= self.left() as u64 => Ok(count as usize),
            _ => Err(damaged("a record is longer than its block")),
        }
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32).min(self.bytes.len() * 8);
    }

    fn bytes(&mut self, length: u64) -> Result<&'a [u8]> {
        self.align();
        let bytes = usize::try_from(length).ok().and_then(|length| self.bytes[self.at / 8..].get(..length));
        let bytes = bytes.ok_or_else(|| damaged("it is cut short"))?;
        self.at += bytes.len() * 8;
        self.align();
        Ok(bytes)
    }

    fn inner_block(&mut self) -> Result<Unread<'a>> {
        let id = self.variable(8)?;
        let width @ 2..=32 = self.variable(4)? else { return Err(damaged("a block has a bad header")) };
        self.align();
        let words = self.fixed(32)?;
        Ok(Unread { id, width: width as u8, bytes: self.bytes(words * 4)? })
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let mut parts = Vec::new();
        for _ in 0..self.count(5)? {
            if self.fixed(1)? == 1 {
                parts.push(Part::Literal(self.variable(8)?));
                continue;
            }
            parts.push(match self.fixed(3)? {
                kind @ (1 | 2) => match (kind, self.variable(5)?) {
                    (_, 0) => Part::Literal(0),
                    (1, width @ ..=32) => Part::Fixed(width as u8),
                    (_, width @ 2..=32) => Part::Variable(width as u8),
                    _ => return Err(bad_abbreviation()),
                },
                3 => Part::Array,
                4 => Part::Char6,
                5 => Part::Blob,
                _ => return Err(bad_abbreviation()),
            });
        }
        Ok(parts.into())
    }

    #[inline]
    fn scalar(&mut self, part: Part) -> Result<u64> {
        match part {
            Part::Literal(number) => Ok(number),
            Part::Fixed(width) => self.fixed(width),
            Part::Variable(width) => self.variable(width),
            Part::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Part::Array | Part::Blob => Err(bad_abbreviation()),
        }
    }

    /// Appends a record's numbers, and gives its code and its blob.
    fn abbreviated(&mut self, parts: &[Part], numbers: &mut Vec<u64>) -> Result<(u64, &'a [u8])> {
        let (&code, mut parts) = parts.split_first().ok_or_else(bad_abbreviation)?;
        let code = self.scalar(code)?;
        loop {
            match *parts {
                [] => return Ok((code, &[])),
                [Part::Blob] => return Ok((code, self.variable(6).and_then(|length| self.bytes(length))?)),
                [Part::Array, element] => {
                    for _ in 0..self.count(6)? {
                        numbers.push(self.scalar(element)?);
                    }
                    return Ok((code, &[]));
                }
                [part, ..] => numbers.push(self.scalar(part)?),
            }
            parts = &parts[1..];
        }
    }
}

fn bad_abbreviation() -> crate::Error {
    damaged("an abbreviation is malformed")
}

#[derive(Clone, Copy)]
enum Part {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
    /// The next part is that of its elements.
    Array,
    Blob,
}

type Abbreviation = Rc<[Part]>;

/// A block whose contents have been stepped over.
#[derive(Clone, Copy)]
pub(super) struct Unread<'a> {
    pub id: u64,
    width: u8,
    bytes: &'a [u8],
}

/// The blocks that follow the magic number. Archives and sections may pad them with a few bytes.
pub(super) fn outer_blocks(bytes: &[u8]) -> Result<Vec<Unread<'_>>> {
    let mut bits = Bits::new(bytes);
    let mut blocks = Vec::new();
    while bits.left() > 64 && bytes[bits.at / 8..].iter().any(|&byte| byte != 0) {
        if bits.fixed(2)? != ENTER_BLOCK {
            return Err(damaged("there is something else where a block should start"));
        }
        blocks.push(bits.inner_block()?);
    }
    Ok(blocks)
}

#[derive(Default)]
pub(super) struct Block<'a> {
    records: Vec<(u64, Range<usize>)>,
    numbers: Vec<u64>,
    /// That of the last record that has one. No block of a module has two.
    pub blob: &'a [u8],
    inner: Vec<Unread<'a>>,
}

impl<'a> Block<'a> {
    pub fn records(&self) -> impl Iterator<Item = (u64, Fields<'_>)> {
        self.records.iter().map(|(code, range)| (*code, Fields(&self.numbers[range.clone()])))
    }

    pub fn inner(&self, id: u64) -> impl Iterator<Item = Unread<'a>> {
        self.inner.iter().copied().filter(move |block| block.id == id)
    }
}

/// The abbreviations that all blocks of a kind start with.
#[derive(Default)]
pub(super) struct Stream {
    shared: Map<u64, Vec<Abbreviation>>,
}

impl Stream {
    /// The first block of this kind in another, or an empty one.
    pub fn read_inner<'a>(&mut self, outer: &Block<'a>, id: u64) -> Result<Block<'a>> {
        outer.inner(id).next().map_or_else(|| Ok(Block::default()), |block| self.read(block))
    }

    pub fn read<'a>(&mut self, unread: Unread<'a>) -> Result<Block<'a>> {
        let mut bits = Bits::new(unread.bytes);
        let mut block = Block::default();
        let mut own = Vec::new();
        let mut chosen = None;
        loop {
            let start = block.numbers.len();
            let code = match bits.fixed(unread.width)? {
                END_BLOCK => return Ok(block),
                ENTER_BLOCK => {
                    match bits.inner_block()? {
                        inner if inner.id == BLOCK_INFO && unread.id != BLOCK_INFO => drop(self.read(inner)?),
                        inner => block.inner.push(inner),
                    }
                    continue;
                }
                DEFINE_ABBREVIATION => {
                    chosen.map_or(&mut own, |id| self.shared.entry(id).or_default()).push(bits.abbreviation()?);
                    continue;
                }
                PLAIN_RECORD => {
                    let code = bits.variable(6)?;
                    for _ in 0..bits.count(6)? {
                        block.numbers.push(bits.variable(6)?);
                    }
                    code
                }
                number => {
                    let shared = self.shared.get(&unread.id).map_or(&[][..], Vec::as_slice);
                    let index = (number - PLAIN_RECORD - 1) as usize;
                    let parts = shared.get(index).or_else(|| own.get(index - shared.len()));
                    let parts = parts.ok_or_else(|| damaged("a record uses an abbreviation that is not defined"))?;
                    let (code, blob) = bits.abbreviated(parts, &mut block.numbers)?;
                    if !blob.is_empty() {
                        block.blob = blob;
                    }
                    code
                }
            };
            // Literals take no bits, so a few bytes could stand for any amount of them.
            if block.numbers.len() > unread.bytes.len() * 8 {
                return Err(damaged("a block holds more numbers than bits"));
            }
            if unread.id == BLOCK_INFO && code == CHOOSE_BLOCK {
                chosen = block.numbers.get(start).copied();
            }
            block.records.push((code, start..block.numbers.len()));
        }
    }
}

/// The numbers of a record that have not been taken yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(too_short)
    }

    #[inline]
    pub fn several<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (&taken, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(taken)
    }

    /// A field that is left out if it is 0, or that older versions lack.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn slice(&mut self, length: u64) -> Result<Fields<'r>> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).map(Fields).ok_or_else(too_short)
    }

    /// The characters up to a 0, which is taken too.
    pub fn terminated(&mut self) -> Result<Fields<'r>> {
        let text = self.slice(self.0.iter().position(|&number| number == 0).ok_or_else(too_short)? as u64)?;
        self.take().map(|_| text)
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.iter().map(|&number| number as u8).collect()
    }
}

#[cold]
fn too_short() -> crate::Error {
    damaged("a record is too short")
}

/// Signed numbers have their sign in the lowest bit. A negative zero is the least of them.
pub(super) fn signed(number: u64) -> i64 {
    match number {
        1 => i64::MIN,
        _ if number & 1 == 1 => -((number >> 1) as i64),
        _ => (number >> 1) as i64,
    }
}
