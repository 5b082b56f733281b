//! The data layout string: byte order, and the alignment of scalars.

use crate::ir::Type;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct DataLayout {
    pub big_endian: bool,
    /// Widths in bits, rising, each with its alignment in bytes.
    integers: Vec<(u32, u64)>,
    floats: Vec<(u32, u64)>,
    vectors: Vec<(u32, u64)>,
    /// The address spaces whose pointers do not have 64 bits.
    pub narrow_spaces: Vec<u32>,
    /// What `addrspace("A")`, `"G"` and `"P"` stand for, where that is stated.
    pub named_spaces: Vec<(String, u32)>,
}

/// What all targets use.
impl Default for DataLayout {
    fn default() -> DataLayout {
        DataLayout {
            big_endian: false,
            integers: vec![(8, 1), (16, 2), (32, 4), (64, 8), (128, 16)],
            floats: Vec::new(),
            vectors: Vec::new(),
            narrow_spaces: Vec::new(),
            named_spaces: Vec::new(),
        }
    }
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<DataLayout> {
        // These are LLVM's defaults, which a string only amends.
        let mut layout = DataLayout { integers: vec![(8, 1), (16, 2), (32, 4), (64, 4)], ..DataLayout::default() };
        for item in text.split('-') {
            let malformed = || Error::invalid(format!("`{item}` in the data layout is malformed"));
            let Some((kind, numbers)) = item.split_at_checked(1) else { continue };
            let number = |index| numbers.split(':').nth(index).and_then(|number| number.parse::<u32>().ok());
            let table = match kind {
                "i" => &mut layout.integers,
                "f" => &mut layout.floats,
                "v" => &mut layout.vectors,
                "e" | "E" => {
                    layout.big_endian = kind == "E";
                    continue;
                }
                "A" | "G" | "P" => {
                    layout.named_spaces.push((kind.to_owned(), number(0).ok_or_else(malformed)?));
                    continue;
                }
                "p" if number(1).ok_or_else(malformed)? != 64 => {
                    let space = number(0).filter(|&space| space != 0);
                    let refusal = || Error::unsupported("only targets with 64-bit pointers are supported");
                    layout.narrow_spaces.push(space.ok_or_else(refusal)?);
                    continue;
                }
                _ => continue,
            };
            let align = number(1).filter(|bits| bits.is_power_of_two() && *bits >= 8);
            let (width, align) = number(0).zip(align).ok_or_else(malformed)?;
            table.retain(|&(known, _)| known != width);
            table.insert(table.partition_point(|&(known, _)| known < width), (width, u64::from(align / 8)));
        }
        Ok(layout)
    }

    pub fn align(&self, ty: Type) -> u64 {
        let exact = |table: &[(u32, u64)]| table.iter().find(|(width, _)| *width == ty.bits()).copied();
        let stated = if ty.is_vector() {
            exact(&self.vectors)
        } else if ty.is_int() {
            self.integers.iter().find(|(width, _)| *width >= ty.bits()).or(self.integers.last()).copied()
        } else if ty.is_float() {
            exact(&self.floats)
        } else {
            None
        };
        stated.map_or(u64::from(ty.bytes()).next_power_of_two(), |(_, align)| align)
    }
}
