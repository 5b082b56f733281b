//! Types and parameters that only a user of the builder has to spell.

use crate::ir::{Param, Passing, PointerFacts, Type};
use crate::{Error, Result};

impl Type {
    /// Sixteen `i8`s in 128 bits.
    pub const I8X16: Type = Type::I8.by(16);
    /// Eight `i16`s in 128 bits.
    pub const I16X8: Type = Type::I16.by(8);
    /// Four `i32`s in 128 bits.
    pub const I32X4: Type = Type::I32.by(4);
    /// Two `i64`s in 128 bits.
    pub const I64X2: Type = Type::I64.by(2);
    /// Four `f32`s in 128 bits.
    pub const F32X4: Type = Type::F32.by(4);
    /// Two `f64`s in 128 bits.
    pub const F64X2: Type = Type::F64.by(2);

    /// A pointer in an address space, up to [`Type::MAX_BITS`]. On x86-64, 256 is relative to `gs` and 257 to `fs`.
    pub fn pointer_in(address_space: u32) -> Result<Type> {
        match address_space {
            270 | 271 => Err(Error::unsupported("pointers of 32 bits are not supported")),
            0..=Type::MAX_BITS => Ok(Type::pointer(address_space)),
            _ => Err(Error::limit(format!("the highest address space is {}", Type::MAX_BITS))),
        }
    }
}

impl Param {
    /// The static chain of a nested function. On x86-64 it is passed in `r10`, and takes no argument register.
    pub const fn static_chain() -> Param {
        Param { passing: Passing::Nest, ..Param::new(Type::PTR) }
    }

    /// Promises that the pointer is a multiple of the lowest set bit of `align`.
    #[must_use]
    pub const fn aligned(self, align: u32) -> Param {
        Param { align_log2: align.trailing_zeros() as u8 % 32, ..self }
    }

    /// Promises that so many bytes can be read at the pointer for as long as the function runs. A load from there may
    /// then leave a loop or pass a branch.
    #[must_use]
    pub const fn dereferenceable(self, bytes: u32) -> Param {
        Param { dereferenceable: bytes, ..self }
    }

    /// Promises that the function neither keeps nor returns a copy of the pointer.
    #[must_use]
    pub const fn not_captured(self) -> Param {
        Param { facts: self.facts.union(PointerFacts::NO_CAPTURE), ..self }
    }

    /// Promises that the function does not write through the pointer.
    #[must_use]
    pub const fn read_only(self) -> Param {
        Param { facts: self.facts.union(PointerFacts::NO_WRITE), ..self }
    }
}
