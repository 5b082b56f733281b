//! The operations that only compute.

use super::{Builder, NO_VALUE, Operand};
use crate::ir::{Op, Type, Value};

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
                self.are_values(stringify!($name), &[a]);
                return a;
            }
            self.op(stringify!($name), Op::$op, to, &[a])
        }
    };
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
        /// Whether neither is NaN.
        ordered = FOrd;
        /// `a < b || a > b`
        fone = FOne;
        /// `a == b`, or either is NaN.
        fueq = FUeq;
        /// `a < b`, or either is NaN.
        fult = FUlt;
        /// `a <= b`, or either is NaN.
        fule = FUle;
        /// `a > b`, or either is NaN.
        fugt = FUgt;
        /// `a >= b`, or either is NaN.
        fuge = FUge;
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
    operations! { unary:
        /// The same value, of which the optimizer knows nothing.
        opaque = Opaque;
    }

    /// `then` where the condition is true, else `otherwise`. The condition is an `i1`, or a vector of them.
    #[track_caller]
    pub fn select(&mut self, condition: Value, then: Value, otherwise: impl Into<Operand>) -> Value {
        let ty = self.type_of(then);
        let is_condition = self.type_of(condition).lane() == Type::I1;
        self.are_values("select", &[condition, then]);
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
        self.are_values("shuffle", &[a, b]);
        let ty = Type::vector(self.type_of(a).lane(), u32::try_from(lanes.len()).unwrap_or(u32::MAX));
        let Some(ty) = self.accept("shuffle", ty) else { return NO_VALUE };
        let mask = self.function.masks.push(lanes.iter().map(|&lane| lane.into()).collect());
        self.op("shuffle", Op::Shuffle(mask), ty, &[a, b])
    }
}
