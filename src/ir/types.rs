//! Value types. There are no aggregates: a struct or array value is one SSA value for each scalar in it.

use std::fmt;

use rustc_apfloat::{Float, FloatConvert, ieee};

use crate::{Error, Result};

/// The type of an SSA value: an integer, a float, a pointer, or a fixed vector of one of those.
// Layout: lanes in the top 14 bits (0 for a scalar), then 15 bits of width, address space or format, then the kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(u32);

const VOID: u32 = 0;
const INT: u32 = 1;
const POINTER: u32 = 2;
const FLOAT: u32 = 3;
const BRAIN_FLOAT: u32 = 4;
const TOKEN: u32 = 5;
const KIND_BITS: u32 = 3;
const SCALAR_BITS: u32 = 18;
const MAX_VECTOR_BITS: u32 = 1 << 16;

impl Type {
    /// The type of an instruction that has no value.
    pub const VOID: Type = Type(VOID);
    /// A truth value.
    pub const I1: Type = Type::int(1);
    /// An 8-bit integer.
    pub const I8: Type = Type::int(8);
    /// A 16-bit integer.
    pub const I16: Type = Type::int(16);
    /// A 32-bit integer.
    pub const I32: Type = Type::int(32);
    /// A 64-bit integer.
    pub const I64: Type = Type::int(64);
    /// A 128-bit integer.
    pub const I128: Type = Type::int(128);
    /// A pointer in address space 0.
    pub const PTR: Type = Type::pointer(0);
    /// A pointer in address space 1, which a garbage collector may move.
    pub const REFERENCE: Type = Type::pointer(1);
    /// IEEE binary16.
    pub const F16: Type = Type::scalar_of(FLOAT, 16);
    /// The upper half of a binary32.
    pub const BF16: Type = Type::scalar_of(BRAIN_FLOAT, 16);
    /// IEEE binary32.
    pub const F32: Type = Type::scalar_of(FLOAT, 32);
    /// IEEE binary64.
    pub const F64: Type = Type::scalar_of(FLOAT, 64);
    /// The x87's extended precision.
    pub const F80: Type = Type::scalar_of(FLOAT, 80);
    /// IEEE binary128.
    pub const F128: Type = Type::scalar_of(FLOAT, 128);
    /// Ties an intrinsic call to another; it never reaches a register.
    pub(crate) const TOKEN: Type = Type(TOKEN);

    /// The widest integer, and the highest address space.
    pub const MAX_BITS: u32 = (1 << (SCALAR_BITS - KIND_BITS)) - 1;
    /// The most lanes that a vector can have.
    pub const MAX_LANES: u32 = (1 << (32 - SCALAR_BITS)) - 1;

    const fn scalar_of(kind: u32, parameter: u32) -> Type {
        debug_assert!(parameter <= Type::MAX_BITS);
        Type(parameter << KIND_BITS | kind)
    }

    const fn kind(self) -> u32 {
        self.0 & ((1 << KIND_BITS) - 1)
    }

    const fn parameter(self) -> u32 {
        self.lane().0 >> KIND_BITS
    }

    pub(crate) const fn int(bits: u32) -> Type {
        Type::scalar_of(INT, bits)
    }

    pub(crate) const fn pointer(address_space: u32) -> Type {
        Type::scalar_of(POINTER, address_space)
    }

    /// An integer of any width from 1 to [`Type::MAX_BITS`].
    pub fn integer(bits: u32) -> Result<Type> {
        match bits {
            1..=Type::MAX_BITS => Ok(Type::int(bits)),
            _ => Err(Error::limit(format!("an integer has from 1 to {} bits", Type::MAX_BITS))),
        }
    }

    /// A vector of integers, floats or pointers, with up to [`Type::MAX_LANES`] lanes and 65,536 bits.
    pub fn vector(lane: Type, lanes: u32) -> Result<Type> {
        if lane.is_vector() || lane.bits() == 0 || lanes == 0 {
            return Err(Error::invalid("a vector has one or more lanes, of integers, floats or pointers"));
        }
        if lanes > Type::MAX_LANES || lane.bits() * lanes > MAX_VECTOR_BITS {
            return Err(Error::limit(format!(
                "a vector has at most {} lanes and {MAX_VECTOR_BITS} bits",
                Type::MAX_LANES
            )));
        }
        Ok(lane.by(lanes))
    }

    /// A vector of `lanes` of this type's lane. No lanes gives the scalar.
    pub(crate) const fn by(self, lanes: u32) -> Type {
        debug_assert!(lanes <= Type::MAX_LANES);
        Type(lanes << SCALAR_BITS | self.lane().0)
    }

    /// The same shape with another lane type.
    pub(crate) const fn with_lane(self, lane: Type) -> Type {
        lane.by(self.0 >> SCALAR_BITS)
    }

    /// The same shape with integer lanes of the same width.
    pub(crate) const fn as_int(self) -> Type {
        self.with_lane(Type::int(self.lane_bits()))
    }

    /// The type of a vector's lanes; a scalar is its own lane.
    pub const fn lane(self) -> Type {
        Type(self.0 & ((1 << SCALAR_BITS) - 1))
    }

    /// The number of lanes; 1 for a scalar.
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> SCALAR_BITS } else { 1 }
    }

    /// Whether this is a vector, of any length from 1.
    pub const fn is_vector(self) -> bool {
        self.0 >> SCALAR_BITS != 0
    }

    /// Whether this is an integer or a vector of integers.
    pub const fn is_int(self) -> bool {
        self.kind() == INT
    }

    /// Whether this is a float or a vector of floats.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), FLOAT | BRAIN_FLOAT)
    }

    /// Whether this is a pointer or a vector of pointers.
    pub const fn is_pointer(self) -> bool {
        self.kind() == POINTER
    }

    /// The address space, if the lanes are pointers.
    pub const fn address_space(self) -> Option<u32> {
        if self.is_pointer() { Some(self.parameter()) } else { None }
    }

    /// The width of one lane. Pointers have 64 bits on every target.
    pub const fn lane_bits(self) -> u32 {
        if self.is_pointer() { 64 } else { self.parameter() }
    }

    /// The width of the whole value.
    pub const fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    /// The number of bytes that a load or store of this type touches.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Ones in the low `lane_bits`, up to 64 of them.
    pub(crate) const fn lane_mask(self) -> u64 {
        if self.lane_bits() >= 64 { u64::MAX } else { (1 << self.lane_bits()) - 1 }
    }

    /// The bits of a `double`, rounded to this scalar float type.
    pub(crate) fn float_bits(self, double: u64) -> u128 {
        fn convert<To: Float>(double: u64) -> u128
        where
            ieee::Double: FloatConvert<To>,
        {
            let converted: To = ieee::Double::from_bits(double.into()).convert(&mut false).value;
            converted.to_bits()
        }
        let payload = double >> 29 & 0x7f_ffff;
        match self {
            Type::F64 => double.into(),
            // A conversion would make a signalling NaN quiet.
            Type::F32 if f64::from_bits(double).is_nan() && payload != 0 => {
                (double >> 63 << 31 | 0x7f80_0000 | payload).into()
            }
            Type::F32 => convert::<ieee::Single>(double),
            Type::F16 => convert::<ieee::Half>(double),
            Type::BF16 => convert::<ieee::BFloat>(double),
            Type::F80 => convert::<ieee::X87DoubleExtended>(double),
            _ => convert::<ieee::Quad>(double),
        }
    }

    /// Reads the low `lane_bits` of `bits` as a signed number.
    pub(crate) const fn signed(self, bits: u64) -> i64 {
        let unused = 64u32.saturating_sub(self.lane_bits()) & 63;
        (bits << unused) as i64 >> unused
    }
}

/// LLVM's spelling.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_vector() {
            return write!(f, "<{} x {}>", self.lanes(), self.lane());
        }
        match (self.kind(), self.parameter()) {
            (INT, bits) => write!(f, "i{bits}"),
            (POINTER, 0) => f.write_str("ptr"),
            (POINTER, space) => write!(f, "ptr addrspace({space})"),
            (FLOAT, 16) => f.write_str("half"),
            (FLOAT, 32) => f.write_str("float"),
            (FLOAT, 64) => f.write_str("double"),
            (FLOAT, 80) => f.write_str("x86_fp80"),
            (FLOAT, _) => f.write_str("fp128"),
            (BRAIN_FLOAT, _) => f.write_str("bfloat"),
            (TOKEN, _) => f.write_str("token"),
            _ => f.write_str("void"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
