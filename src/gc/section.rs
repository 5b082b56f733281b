//! The `.llvm_stackmaps` section, version 3, little-endian.
//!
//! ```text
//! header     u8 3, u8 0, u16 0, u32 functions, u32 constants, u32 records
//! function   u64 address, u64 frame size, u64 records
//! constant   u64
//! record     u64 id, u32 offset, u16 0, u16 locations, the locations, padding to 8,
//!            u16 0, u16 live-outs, 4 bytes for each, padding to 8
//! location   u8 kind, u8 0, u16 size, u16 register, u16 0, i32 offset or constant
//! ```
//!
//! A safepoint's locations are three constants (convention, flags, the number of deopt values), the deopt values,
//! the pairs, and the regions. A linker puts the tables of several objects end to end.

use super::{FunctionMap, Location, Pair, Record};
use crate::ir::hash::Map;
use crate::ir::{SymbolId, sort_by_key};
use crate::{Error, Result};

const VERSION: u8 = 3;
const REGISTER: u8 = 1;
const DIRECT: u8 = 2;
const INDIRECT: u8 = 3;
const CONSTANT: u8 = 4;
const CONSTANT_INDEX: u8 = 5;
const VARYING_FRAME: u64 = u64::MAX;

/// The constants that open every record.
pub(super) const LEADING_LOCATIONS: usize = 3;

pub(crate) struct Section {
    pub bytes: Vec<u8>,
    /// Where the 64-bit address of each function goes.
    pub addresses: Vec<(u64, SymbolId)>,
}

/// Writes one table. No record has more locations than 16 bits can count.
pub(crate) fn encode(maps: &[FunctionMap]) -> Section {
    let mut records = RecordWriter::default();
    maps.iter().flat_map(|map| &map.records).for_each(|record| records.record(record));

    let mut section = Section { bytes: vec![VERSION, 0, 0, 0], addresses: Vec::new() };
    for count in [maps.len(), records.constants.len(), maps.iter().map(|map| map.records.len()).sum()] {
        section.bytes.extend((count as u32).to_le_bytes());
    }
    for map in maps {
        section.addresses.extend(map.symbol.map(|symbol| (section.bytes.len() as u64, symbol)));
        for field in [map.address, map.frame_size.unwrap_or(VARYING_FRAME), map.records.len() as u64] {
            section.bytes.extend(field.to_le_bytes());
        }
    }
    section.bytes.extend(records.constants.iter().flat_map(|constant| constant.to_le_bytes()));
    section.bytes.extend(records.bytes);
    section
}

#[derive(Default)]
struct RecordWriter {
    bytes: Vec<u8>,
    constants: Vec<i64>,
    constant_numbers: Map<i64, i32>,
}

impl RecordWriter {
    fn record(&mut self, record: &Record) {
        let leading: [i64; LEADING_LOCATIONS] =
            [record.convention.into(), record.flags.into(), record.deopt.len() as i64];
        let locations = (leading.map(Location::Constant).into_iter())
            .chain(record.deopt.iter().copied())
            .chain(record.pairs.iter().flat_map(|pair| [pair.base, pair.derived]))
            .chain(record.regions.iter().copied());
        self.bytes.extend(record.id.to_le_bytes());
        self.bytes.extend(record.offset.to_le_bytes());
        self.bytes.extend([0, 0]);
        self.bytes.extend((locations.clone().count() as u16).to_le_bytes());
        locations.for_each(|location| self.location(location));
        // With no live-outs, their count and its padding are eight zeros.
        self.bytes.resize(self.bytes.len().next_multiple_of(8) + 8, 0);
    }

    fn location(&mut self, location: Location) {
        let (kind, size, register, number) = match location {
            Location::Register { register, size } => (REGISTER, size, register, 0),
            Location::Direct { register, offset } => (DIRECT, 8, register, offset),
            Location::Indirect { register, offset, size } => (INDIRECT, size, register, offset),
            Location::Constant(value) => match i32::try_from(value) {
                Ok(small) => (CONSTANT, 8, 0, small),
                Err(_) => (CONSTANT_INDEX, 8, 0, self.constant_number(value)),
            },
        };
        self.bytes.extend([kind, 0]);
        self.bytes.extend([size, register, 0].into_iter().flat_map(u16::to_le_bytes));
        self.bytes.extend(number.to_le_bytes());
    }

    fn constant_number(&mut self, value: i64) -> i32 {
        *self.constant_numbers.entry(value).or_insert_with(|| {
            self.constants.push(value);
            self.constants.len() as i32 - 1
        })
    }
}

/// Reads the contents of a `.llvm_stackmaps` section: every table in it, whether chainsel or LLVM wrote it.
///
/// Read from a running program's memory, the maps have their functions' addresses and can be collected into
/// [`StackMaps`](super::StackMaps).
///
/// # Errors
/// If the bytes end early, the version is not 3, or a record is not a safepoint's.
pub fn read_section(bytes: &[u8]) -> Result<Vec<FunctionMap>> {
    let mut reader = Reader { bytes, at: 0, constants: Vec::new() };
    let mut maps = Vec::new();
    while reader.at < bytes.len() {
        maps.append(&mut reader.table()?);
    }
    Ok(maps)
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    constants: Vec<i64>,
}

impl Reader<'_> {
    fn malformed(&self, what: &str) -> Error {
        Error::invalid(format!("at byte {} of the stack maps: {what}", self.at))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let field = self.bytes.get(self.at..).and_then(<[u8]>::first_chunk).copied();
        let field = field.ok_or_else(|| self.malformed("the section ends early"))?;
        self.at += N;
        Ok(field)
    }

    fn u16(&mut self) -> Result<u16> {
        self.take().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.take().map(u64::from_le_bytes)
    }

    /// A count is not trusted with an allocation: the items must really be there.
    fn repeat<T>(&mut self, count: u64, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }

    fn table(&mut self) -> Result<Vec<FunctionMap>> {
        let [version, ..] = self.take::<4>()?;
        if version != VERSION {
            return Err(self.malformed(&format!("the version is {version}, not {VERSION}")));
        }
        let functions = self.u32()?;
        let constants = self.u32()?;
        let records = self.u32()?;
        let functions = self.repeat(functions.into(), |reader| Ok((reader.u64()?, reader.u64()?, reader.u64()?)))?;
        self.constants = self.repeat(constants.into(), |reader| reader.take().map(i64::from_le_bytes))?;
        if functions.iter().map(|&(.., count)| u128::from(count)).sum::<u128>() != records.into() {
            return Err(self.malformed("the functions' records do not add up to the header's count"));
        }
        let function = |(address, frame_size, count)| {
            let mut records = self.repeat(count, Reader::record)?;
            sort_by_key(&mut records, |record| record.offset);
            let frame_size = (frame_size != VARYING_FRAME).then_some(frame_size);
            Ok(FunctionMap { symbol: None, address, frame_size, records })
        };
        functions.into_iter().map(function).collect()
    }

    fn record(&mut self) -> Result<Record> {
        let id = self.u64()?;
        let offset = self.u32()?;
        let _ = self.u16()?;
        let count = self.u16()?;
        let locations = self.repeat(count.into(), Reader::location)?;
        self.at = self.at.next_multiple_of(8);
        let _ = self.u16()?;
        let live_outs = self.u16()?;
        self.repeat(u64::from(live_outs | 1), Reader::u32)?;
        safepoint(id, offset, &locations).ok_or_else(|| self.malformed("the record is not a safepoint's"))
    }

    fn location(&mut self) -> Result<Location> {
        let [kind, _] = self.take()?;
        let size = self.u16()?;
        let register = self.u16()?;
        let _ = self.u16()?;
        let offset = i32::from_le_bytes(self.take()?);
        Ok(match kind {
            REGISTER => Location::Register { register, size },
            DIRECT => Location::Direct { register, offset },
            INDIRECT => Location::Indirect { register, offset, size },
            CONSTANT => Location::Constant(offset.into()),
            CONSTANT_INDEX => {
                let constant = self.constants.get(offset as u32 as usize);
                Location::Constant(*constant.ok_or_else(|| self.malformed("there is no such constant"))?)
            }
            _ => return Err(self.malformed(&format!("{kind} is no kind of location"))),
        })
    }
}

/// Sorts a record's locations into their roles.
fn safepoint(id: u64, offset: u32, locations: &[Location]) -> Option<Record> {
    let &[Location::Constant(convention), Location::Constant(flags), Location::Constant(deopt), ref rest @ ..] =
        locations
    else {
        return None;
    };
    let (deopt, rest) = rest.split_at_checked(deopt.try_into().ok()?)?;
    let first_region = rest.iter().rposition(|location| !matches!(location, Location::Direct { .. }));
    let (pairs, regions) = rest.split_at(first_region.map_or(0, |last| last + 1));
    let (pairs, []) = pairs.as_chunks() else { return None };
    Some(Record {
        id,
        offset,
        convention: convention.try_into().ok()?,
        flags: flags.try_into().ok()?,
        deopt: deopt.to_vec(),
        pairs: pairs.iter().map(|&[base, derived]| Pair { base, derived }).collect(),
        regions: regions.to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<FunctionMap> {
        let slot = |offset| Location::Indirect { register: 6, offset, size: 8 };
        let record = Record {
            id: 0x1234_5678_9abc_def0,
            offset: 17,
            convention: 9,
            flags: 2,
            deopt: vec![Location::Constant(-1), Location::Constant(1 << 40), slot(-24)],
            pairs: vec![Pair { base: slot(-8), derived: slot(-16) }],
            regions: vec![Location::Direct { register: 6, offset: -64 }],
        };
        let bare = Record { offset: 30, deopt: vec![], pairs: vec![], regions: vec![], ..record };
        vec![FunctionMap { symbol: None, address: 0x4000, frame_size: None, records: vec![record, bare] }]
    }

    #[test]
    fn tables_laid_end_to_end_are_read_back() {
        let bytes = encode(&sample()).bytes;
        assert_eq!(bytes.len(), 16 + 24 + 8 + (16 + 9 * 12 + 4 + 8) + (16 + 3 * 12 + 4 + 8));
        assert_eq!(read_section(&bytes.repeat(2)).unwrap(), [sample(), sample()].concat());
    }

    #[test]
    fn a_table_cut_short_is_refused() {
        let bytes = encode(&sample()).bytes;
        for length in 1..bytes.len() {
            assert!(read_section(&bytes[..length]).is_err(), "{length} bytes");
        }
    }

    #[test]
    fn no_damaged_byte_panics() {
        let bytes = encode(&sample()).bytes;
        let refused = (0..bytes.len()).filter(|&at| {
            let mut damaged = bytes.clone();
            damaged[at] = 0xff;
            read_section(&damaged).is_err()
        });
        assert!(refused.count() >= 13, "the version and the three counts are checked");
    }
}
