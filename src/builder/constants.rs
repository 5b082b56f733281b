//! Constants, and numbers that stand for them.

use super::{Builder, NO_VALUE};
use crate::ir::{Op, Type, Value};
use crate::{Error, Result};

/// A value, or a number that takes the type of the operand beside it: `b.add(x, 1)`, `b.fmul(y, 0.5)`.
///
/// The number must fit that type. An integer may be signed or unsigned, so an `i8` takes -128 to 255. A float is
/// rounded, but must not become infinite or zero by that.
#[derive(Clone, Copy, Debug)]
pub struct Operand(Source);

#[derive(Clone, Copy, Debug)]
enum Source {
    Value(Value),
    Integer(i128),
    Float(f64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Operand {
        Operand(Source::Value(value))
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Operand {
        Operand(Source::Float(number))
    }
}

macro_rules! integer_operands {
    ($($ty:ty)*) => {$(
        impl From<$ty> for Operand {
            fn from(number: $ty) -> Operand {
                Operand(Source::Integer(number as i128))
            }
        }
    )*};
}
integer_operands!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);

/// Refuses an integer that would lose bits, whether the lanes of `ty` are read as signed or as unsigned.
pub(super) fn check_fit(number: i128, ty: Type) -> Result<()> {
    let needed = if number < 0 { i128::BITS - number.leading_ones() + 1 } else { i128::BITS - number.leading_zeros() };
    if needed > ty.lane_bits() {
        return Err(Error::invalid(format!("the integer {number} does not fit in `{}`", ty.lane())));
    }
    Ok(())
}

/// The bytes of a float in one lane of `ty`.
fn float_lane(number: f64, ty: Type) -> Result<Vec<u8>> {
    let lane = ty.lane();
    let rounded = |number: f64| lane.float_bits(number.to_bits());
    let is_lost = |limit: f64| number.abs() != limit && rounded(number.abs()) == rounded(limit);
    if is_lost(f64::INFINITY) || is_lost(0.0) {
        return Err(Error::invalid(format!("the float {number:?} does not fit in `{lane}`")));
    }
    Ok(rounded(number).to_le_bytes()[..lane.bytes() as usize].to_vec())
}

/// Constants. They belong to no block, and can be used anywhere in the function.
impl Builder<'_> {
    /// An integer or an address, which must [fit](Operand) the type. A vector has it in every lane.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: impl Into<i128>) -> Value {
        self.operand("int", ty, Operand(Source::Integer(value.into())))
    }

    /// A float, rounded to the type, whose range must [hold](Operand) it. A vector has it in every lane.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.operand("float", ty, value.into())
    }

    /// A vector of these numbers or scalars.
    #[track_caller]
    pub fn vector<T: Into<Operand> + Copy>(&mut self, lane: Type, lanes: &[T]) -> Value {
        let ty = Type::vector(lane, u32::try_from(lanes.len()).unwrap_or(u32::MAX));
        let Some(ty) = self.accept("vector", ty) else { return NO_VALUE };
        let mut bytes = Vec::new();
        let mut computed = Vec::new();
        for (index, &operand) in lanes.iter().enumerate() {
            let value = self.operand("vector", lane, operand.into());
            self.are_values("vector", &[value]);
            let bits = (self.type_of(value) == lane).then(|| self.function.as_const(self.tag.index(value))).flatten();
            bytes.extend(
                bits.unwrap_or(0).to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(lane.bytes() as usize),
            );
            computed.extend(bits.is_none().then_some((index, value)));
        }
        let mut vector = self.constant(ty, &bytes);
        for (index, value) in computed {
            vector = self.insert(vector, index, value);
        }
        vector
    }

    /// A constant of any type, from its lanes: each little-endian, in whole bytes. The bits above a lane's width are
    /// zeros, or copies of its sign.
    #[track_caller]
    pub fn constant(&mut self, ty: Type, bytes: &[u8]) -> Value {
        let fits = ty.bits() > 0 && bytes.len() == (ty.lane().bytes() * ty.lanes()) as usize;
        if !self.require("constant", fits, "the bytes are not as many as the type has") {
            return NO_VALUE;
        }
        let width = ty.lane().bytes();
        let spare = width * 8 - ty.lane_bits();
        let mut bytes = bytes.to_vec();
        for top in bytes.iter_mut().skip(width as usize - 1).step_by(width as usize) {
            let is_extended = top.leading_zeros() >= spare || top.leading_ones() > spare;
            self.require("constant", is_extended, "a lane has bits that do not fit in its type");
            *top &= 0xff >> spare;
        }
        self.tag.handle(self.function.constant_from_bytes(ty, &bytes))
    }

    /// Any value of the type.
    #[track_caller]
    pub fn undefined(&mut self, ty: Type) -> Value {
        if self.require("undefined", ty.bits() > 0, "`void` has no values") {
            self.leaf(Op::Undef, ty)
        } else {
            NO_VALUE
        }
    }

    #[track_caller]
    pub(super) fn operand(&mut self, method: &'static str, ty: Type, operand: Operand) -> Value {
        let width = ty.lane().bytes() as usize;
        let lane: Result<Vec<u8>> = match operand.0 {
            Source::Value(value) => return value,
            Source::Integer(number) if ty.is_int() || ty.is_pointer() => {
                if self.accept(method, check_fit(number, ty)).is_none() {
                    return NO_VALUE;
                }
                if ty.lane_bits() <= 64 {
                    return self.tag.handle(self.function.constant(ty, number as u64));
                }
                Ok(number
                    .to_le_bytes()
                    .into_iter()
                    .chain(std::iter::repeat((number >> 127) as u8))
                    .take(width)
                    .collect())
            }
            Source::Float(number) if ty.is_float() => float_lane(number, ty),
            Source::Integer(number) => Err(Error::invalid(format!("the integer {number} is no value of type `{ty}`"))),
            Source::Float(number) => Err(Error::invalid(format!("the float {number:?} is no value of type `{ty}`"))),
        };
        self.accept(method, lane).map_or(NO_VALUE, |lane| self.constant(ty, &lane.repeat(ty.lanes() as usize)))
    }

    #[track_caller]
    pub(super) fn with_operand(&mut self, method: &'static str, op: Op, ty: Type, a: Value, b: Operand) -> Value {
        let b = if self.are_values(method, &[a]) { self.operand(method, self.type_of(a), b) } else { NO_VALUE };
        self.op(method, op, ty, &[a, b])
    }
}
