//! Constants, and the operations that only compute.

use super::{Builder, NO_VALUE};
use crate::ir::{Op, Type, Value};
use crate::{Error, Result};

/// A value, or a number that takes the type of the operand beside it: `b.add(x, 1)`, `b.fmul(y, 0.5)`.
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

/// Declares a method for each operation, in the shape that the section's keyword names.
macro_rules! operations {
    ($shape:ident: $($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $(operations!(@$shape $(#[$doc])* $name $op);)*
    };
    (@unary $(#[$doc:meta])* $name:ident $op:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, a: Value) -> Value {
            self.op(stringify!($name), Op::$op, self.type_of(a), &[a])
        }
    };
    (@binary $(#[$doc:meta])* $name:ident $op:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, a: Value, b: impl Into<Operand>) -> Value {
            self.with_operand(stringify!($name), Op::$op, self.type_of(a), a, b.into())
        }
    };
    (@test $(#[$doc:meta])* $name:ident $op:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, a: Value, b: impl Into<Operand>) -> Value {
            self.with_operand(stringify!($name), Op::$op, self.type_of(a).with_lane(Type::I1), a, b.into())
        }
    };
    (@ternary $(#[$doc:meta])* $name:ident $op:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, a: Value, b: Value, c: Value) -> Value {
            self.op(stringify!($name), Op::$op, self.type_of(a), &[a, b, c])
        }
    };
    (@conversion $(#[$doc:meta])* $name:ident $op:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Type, a: Value) -> Value {
            if self.type_of(a) == to && matches!(Op::$op, Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast) {
                return a;
            }
            self.op(stringify!($name), Op::$op, to, &[a])
        }
    };
}

/// Constants. They belong to no block, and can be used anywhere in the function.
impl Builder<'_> {
    /// An integer or an address, cut to the type's width. A vector has it in every lane.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: impl Into<i128>) -> Value {
        self.operand("int", ty, Operand(Source::Integer(value.into())))
    }

    /// A float, rounded to the type. A vector has it in every lane.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.operand("float", ty, value.into())
    }

    /// A vector of these numbers or scalars.
    #[track_caller]
    pub fn vector<T: Into<Operand> + Copy>(&mut self, lane: Type, lanes: &[T]) -> Value {
        let ty = Type::vector(lane, u32::try_from(lanes.len()).unwrap_or(u32::MAX));
        let Some(ty) = self.accept("vector", ty) else { return NO_VALUE };
        let (mut bytes, mut computed) = (Vec::new(), Vec::new());
        for (index, &operand) in lanes.iter().enumerate() {
            let value = self.operand("vector", lane, operand.into());
            let bits = (self.type_of(value) == lane).then(|| self.function.as_const(value)).flatten();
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

    /// A constant of any type, from its lanes: each little-endian, in whole bytes.
    #[track_caller]
    pub fn constant(&mut self, ty: Type, bytes: &[u8]) -> Value {
        let fits = ty.bits() > 0 && bytes.len() == (ty.lane().bytes() * ty.lanes()) as usize;
        if !self.require("constant", fits, "the bytes are not as many as the type has") {
            return NO_VALUE;
        }
        let (mut bytes, width) = (bytes.to_vec(), ty.lane().bytes());
        bytes
            .iter_mut()
            .skip(width as usize - 1)
            .step_by(width as usize)
            .for_each(|top| *top &= 0xff >> (width * 8 - ty.lane_bits()));
        self.function.constant_from_bytes(ty, &bytes)
    }

    /// Any value of the type.
    #[track_caller]
    pub fn undefined(&mut self, ty: Type) -> Value {
        if self.require("undefined", ty.bits() > 0, "`void` has no values") {
            self.function.leaf(Op::Undef, ty)
        } else {
            NO_VALUE
        }
    }

    #[track_caller]
    pub(super) fn operand(&mut self, method: &str, ty: Type, operand: Operand) -> Value {
        let width = ty.lane().bytes() as usize;
        let lane: Result<Vec<u8>> = match operand.0 {
            Source::Value(value) => return value,
            Source::Integer(number) if ty.is_int() || ty.is_pointer() => {
                if ty.lane_bits() <= 64 {
                    return self.function.constant(ty, number as u64);
                }
                Ok(number
                    .to_le_bytes()
                    .into_iter()
                    .chain(std::iter::repeat((number >> 127) as u8))
                    .take(width)
                    .collect())
            }
            Source::Float(number) if ty.is_float() => {
                Ok(ty.lane().float_bits(number.to_bits()).to_le_bytes()[..width].to_vec())
            }
            Source::Integer(number) => Err(Error::invalid(format!("the integer {number} is no value of type `{ty}`"))),
            Source::Float(number) => Err(Error::invalid(format!("the float {number:?} is no value of type `{ty}`"))),
        };
        self.accept(method, lane).map_or(NO_VALUE, |lane| self.constant(ty, &lane.repeat(ty.lanes() as usize)))
    }

    #[track_caller]
    fn with_operand(&mut self, method: &str, op: Op, ty: Type, a: Value, b: Operand) -> Value {
        let b = if self.are_values(method, &[a]) { self.operand(method, self.type_of(a), b) } else { NO_VALUE };
        self.op(method, op, ty, &[a, b])
    }
}

/// Integers. They wrap, have no sign of their own, and work lane by lane in vectors.
impl Builder<'_> {
    operations! { binary:
        /// `a + b`
        add = Add;
        /// `a - b`
        sub = Sub;
        /// `a * b`
        mul = Mul;
        /// The upper half of the unsigned product.
        umul_high = UMulHi;
        /// The upper half of the signed product.
        smul_high = SMulHi;
        /// Unsigned `a / b`. It may trap if `b` is zero.
        udiv = UDiv;
        /// Signed `a / b`, rounded towards zero. It may trap if `b` is zero or the quotient overflows.
        sdiv = SDiv;
        /// Unsigned `a % b`. It may trap as [`udiv`](Self::udiv) does.
        urem = URem;
        /// Signed `a % b`, with the sign of `a`. It may trap as [`sdiv`](Self::sdiv) does.
        srem = SRem;
        /// `a & b`
        and = And;
        /// `a | b`
        or = Or;
        /// `a ^ b`
        xor = Xor;
        /// `a << b`. Every shift's count has the type of `a`, and is taken modulo the width.
        shl = Shl;
        /// `a >> b`, shifting zeros in.
        lshr = LShr;
        /// `a >> b`, shifting the sign in.
        ashr = AShr;
        /// Rotates `a` left by `b` bits.
        rotl = RotL;
        /// Rotates `a` right by `b` bits.
        rotr = RotR;
        /// The signed minimum.
        smin = SMin;
        /// The signed maximum.
        smax = SMax;
        /// The unsigned minimum.
        umin = UMin;
        /// The unsigned maximum.
        umax = UMax;
        /// Unsigned `a + b`, saturating.
        uadd_sat = UAddSat;
        /// Signed `a + b`, saturating.
        sadd_sat = SAddSat;
        /// Unsigned `a - b`, saturating.
        usub_sat = USubSat;
        /// Signed `a - b`, saturating.
        ssub_sat = SSubSat;
        /// Unsigned `a << b`, saturating.
        ushl_sat = UShlSat;
        /// Signed `a << b`, saturating.
        sshl_sat = SShlSat;
    }
    operations! { unary:
        /// The number of ones.
        ctpop = Ctpop;
        /// The number of leading zeros; the width for zero.
        ctlz = Ctlz;
        /// The number of trailing zeros; the width for zero.
        cttz = Cttz;
        /// Reverses the bytes.
        bswap = Bswap;
        /// Reverses the bits.
        bitreverse = BitReverse;
        /// The absolute value. That of the least number is itself.
        abs = Abs;
    }
    operations! { ternary:
        /// The upper half of `a:b << c`.
        fshl = FShl;
        /// The lower half of `a:b >> c`.
        fshr = FShr;
    }
    operations! { test:
        /// `a == b`. Every comparison gives `i1` lanes; these take pointers too.
        eq = Eq;
        /// `a != b`
        ne = Ne;
        /// Unsigned `a < b`.
        ult = Ult;
        /// Unsigned `a <= b`.
        ule = Ule;
        /// Unsigned `a > b`.
        ugt = Ugt;
        /// Unsigned `a >= b`.
        uge = Uge;
        /// Signed `a < b`.
        slt = Slt;
        /// Signed `a <= b`.
        sle = Sle;
        /// Signed `a > b`.
        sgt = Sgt;
        /// Signed `a >= b`.
        sge = Sge;
        /// Whether unsigned `a + b` overflows.
        uadd_overflows = UAddO;
        /// Whether signed `a + b` overflows.
        sadd_overflows = SAddO;
        /// Whether unsigned `a - b` overflows.
        usub_overflows = USubO;
        /// Whether signed `a - b` overflows.
        ssub_overflows = SSubO;
        /// Whether unsigned `a * b` overflows.
        umul_overflows = UMulO;
        /// Whether signed `a * b` overflows.
        smul_overflows = SMulO;
    }
}

/// Floats, as IEEE 754 has them.
impl Builder<'_> {
    operations! { binary:
        /// `a + b`
        fadd = FAdd;
        /// `a - b`
        fsub = FSub;
        /// `a * b`
        fmul = FMul;
        /// `a / b`
        fdiv = FDiv;
        /// C's `fmod`.
        frem = FRem;
        /// The magnitude of `a` with the sign of `b`.
        copysign = CopySign;
        /// The lesser; the other if one is NaN.
        minnum = MinNum;
        /// The greater; the other if one is NaN.
        maxnum = MaxNum;
        /// The lesser; NaN if either is.
        minimum = Minimum;
        /// The greater; NaN if either is.
        maximum = Maximum;
    }
    operations! { unary:
        /// `-a`
        fneg = FNeg;
        /// The absolute value.
        fabs = FAbs;
        /// The square root.
        sqrt = Sqrt;
        /// Rounds down.
        floor = Floor;
        /// Rounds up.
        ceil = Ceil;
        /// Rounds towards zero.
        round_to_zero = RoundToZero;
        /// Rounds to the nearest integer, and a tie to the even one.
        round_even = RoundEven;
        /// Rounds to the nearest integer, and a tie away from zero.
        round_away = RoundAway;
        /// Rounds in the current rounding mode.
        rint = Rint;
    }
    operations! { ternary:
        /// `a * b + c`, rounded once.
        fma = Fma;
        /// `a * b + c`, rounded once or twice, whichever is faster.
        fmuladd = FMulAdd;
    }
    operations! { test:
        /// `a == b`. These comparisons treat NaN as C and Rust do: only [`fne`](Self::fne) is true of it.
        feq = FOeq;
        /// `a != b`
        fne = FUne;
        /// `a < b`
        flt = FOlt;
        /// `a <= b`
        fle = FOle;
        /// `a > b`
        fgt = FOgt;
        /// `a >= b`
        fge = FOge;
        /// Whether either is NaN.
        unordered = FUno;
    }
}

/// Conversions, choices and vectors.
impl Builder<'_> {
    operations! { conversion:
        /// Keeps the low bits of an integer.
        trunc = Trunc;
        /// Widens an integer with zeros.
        zext = ZExt;
        /// Widens an integer with its sign.
        sext = SExt;
        /// Rounds a float to a narrower one.
        fptrunc = FpTrunc;
        /// Widens a float.
        fpext = FpExt;
        /// A float to a signed integer, rounded towards zero. Out of range, it gives any value.
        fptosi = FpToSi;
        /// A float to an unsigned integer, rounded towards zero. Out of range, it gives any value.
        fptoui = FpToUi;
        /// A float to a signed integer, as Rust's `as` does it.
        fptosi_sat = FpToSiSat;
        /// A float to an unsigned integer, as Rust's `as` does it.
        fptoui_sat = FpToUiSat;
        /// A signed integer to a float.
        sitofp = SiToFp;
        /// An unsigned integer to a float.
        uitofp = UiToFp;
        /// The same bits as another type.
        bitcast = Bitcast;
        /// A pointer to an `i64`.
        ptrtoint = PtrToInt;
        /// An `i64` to a pointer.
        inttoptr = IntToPtr;
        /// A pointer to one in another address space.
        addrspacecast = AddrSpaceCast;
        /// A vector with the scalar in every lane.
        splat = Splat;
    }

    /// `then` where the condition is true, else `otherwise`. The condition is an `i1`, or a vector of them.
    #[track_caller]
    pub fn select(&mut self, condition: Value, then: Value, otherwise: impl Into<Operand>) -> Value {
        let (ty, is_condition) = (self.type_of(then), self.type_of(condition).lane() == Type::I1);
        self.require("select", is_condition, "a condition has lanes of `i1`");
        let otherwise = self.operand("select", ty, otherwise.into());
        self.op("select", Op::Select, ty, &[condition, then, otherwise])
    }

    /// One lane of a vector. The index is an `i64`, taken modulo the length.
    #[track_caller]
    pub fn extract(&mut self, vector: Value, lane: impl Into<Operand>) -> Value {
        let lane = self.operand("extract", Type::I64, lane.into());
        self.op("extract", Op::ExtractLane, self.type_of(vector).lane(), &[vector, lane])
    }

    /// The vector with one lane replaced.
    #[track_caller]
    pub fn insert(&mut self, vector: Value, lane: impl Into<Operand>, scalar: Value) -> Value {
        let lane = self.operand("insert", Type::I64, lane.into());
        self.op("insert", Op::InsertLane, self.type_of(vector), &[vector, scalar, lane])
    }

    /// A vector of the chosen lanes of `a` and `b`, which are numbered as if laid end to end.
    #[track_caller]
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u16]) -> Value {
        let ty = Type::vector(self.type_of(a).lane(), u32::try_from(lanes.len()).unwrap_or(u32::MAX));
        let Some(ty) = self.accept("shuffle", ty) else { return NO_VALUE };
        let mask = self.function.masks.push(lanes.iter().map(|&lane| lane.into()).collect());
        self.op("shuffle", Op::Shuffle(mask), ty, &[a, b])
    }
}
