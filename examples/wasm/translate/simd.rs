//! The instructions on vectors. The builder's operations work lane by lane, so most are the same as for scalars. Those
//! that change the width of lanes are spelled out with extensions and shuffles.

use chainsel::builder::{self, Builder as B};
use chainsel::ir::{Type, Value};
use wasmparser::{MemArg, Operator};

use super::{Translator, V128};

const I8X16: Type = Type::I8X16;
const I16X8: Type = Type::I16X8;
const I32X4: Type = Type::I32X4;
const I64X2: Type = Type::I64X2;
const F32X4: Type = Type::F32X4;
const F64X2: Type = Type::F64X2;

type Binary<'a> = fn(&mut B<'a>, Value, Value) -> Value;
type Conversion<'a> = fn(&mut B<'a>, Type, Value) -> Value;

/// Half of a vector's lanes.
#[derive(Clone, Copy)]
enum Half {
    Low,
    High,
    Even,
    Odd,
}

fn integers(bits: u32, lanes: u32) -> Type {
    Type::integer(bits).and_then(|lane| Type::vector(lane, lanes)).expect("the type is small")
}

fn half(b: &mut B, x: Value, which: Half) -> Value {
    let count = b.type_of(x).lanes() as u16 / 2;
    let lane = |index| match which {
        Half::Low => index,
        Half::High => count + index,
        Half::Even => 2 * index,
        Half::Odd => 2 * index + 1,
    };
    b.shuffle(x, x, &(0..count).map(lane).collect::<Vec<_>>())
}

fn concatenate(b: &mut B, low: Value, high: Value) -> Value {
    b.shuffle(low, high, &(0..2 * b.type_of(low).lanes() as u16).collect::<Vec<_>>())
}

/// The same lanes, twice as wide.
fn widen<'a>(b: &mut B<'a>, extension: Conversion<'a>, x: Value) -> Value {
    let ty = b.type_of(x);
    extension(b, integers(2 * ty.lane_bits(), ty.lanes()), x)
}

fn add_pairs(b: &mut B, x: Value) -> Value {
    let even = half(b, x, Half::Even);
    let odd = half(b, x, Half::Odd);
    b.add(even, odd)
}

impl<'a> Translator<'a> {
    pub fn simd(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        match *operator {
            V128Store8Lane { memarg, lane } => self.store_lane(I8X16, lane, memarg),
            V128Store16Lane { memarg, lane } => self.store_lane(I16X8, lane, memarg),
            V128Store32Lane { memarg, lane } => self.store_lane(I32X4, lane, memarg),
            V128Store64Lane { memarg, lane } => self.store_lane(I64X2, lane, memarg),
            _ => {
                let result = self.move_lanes(operator).or_else(|| self.lane_by_lane(operator));
                let Some(result) = result.or_else(|| self.change_lanes(operator)) else { return false };
                let result = if self.b.type_of(result).is_vector() { self.b.bitcast(V128, result) } else { result };
                self.push(result);
            }
        }
        true
    }

    /// Lanes from and to memory, scalars and other lanes.
    fn move_lanes(&mut self, operator: &Operator) -> Option<Value> {
        use Operator::*;
        Some(match *operator {
            V128Const { value } => self.b.constant(V128, value.bytes()),
            V128Load8x8S { memarg } => self.load_signed(integers(8, 8), I16X8, memarg),
            V128Load8x8U { memarg } => self.load_unsigned(integers(8, 8), I16X8, memarg),
            V128Load16x4S { memarg } => self.load_signed(integers(16, 4), I32X4, memarg),
            V128Load16x4U { memarg } => self.load_unsigned(integers(16, 4), I32X4, memarg),
            V128Load32x2S { memarg } => self.load_signed(integers(32, 2), I64X2, memarg),
            V128Load32x2U { memarg } => self.load_unsigned(integers(32, 2), I64X2, memarg),
            V128Load8Splat { memarg } => self.load_splat(I8X16, memarg),
            V128Load16Splat { memarg } => self.load_splat(I16X8, memarg),
            V128Load32Splat { memarg } => self.load_splat(I32X4, memarg),
            V128Load64Splat { memarg } => self.load_splat(I64X2, memarg),
            V128Load32Zero { memarg } => self.load_first_lane(I32X4, memarg),
            V128Load64Zero { memarg } => self.load_first_lane(I64X2, memarg),
            V128Load8Lane { memarg, lane } => self.load_lane(I8X16, lane, memarg),
            V128Load16Lane { memarg, lane } => self.load_lane(I16X8, lane, memarg),
            V128Load32Lane { memarg, lane } => self.load_lane(I32X4, lane, memarg),
            V128Load64Lane { memarg, lane } => self.load_lane(I64X2, lane, memarg),

            I8x16Splat => self.splat(I8X16),
            I16x8Splat => self.splat(I16X8),
            I32x4Splat => self.splat(I32X4),
            I64x2Splat => self.splat(I64X2),
            F32x4Splat => self.splat(F32X4),
            F64x2Splat => self.splat(F64X2),
            I8x16ExtractLaneS { lane } => self.extract_narrow(I8X16, lane, B::sext),
            I8x16ExtractLaneU { lane } => self.extract_narrow(I8X16, lane, B::zext),
            I16x8ExtractLaneS { lane } => self.extract_narrow(I16X8, lane, B::sext),
            I16x8ExtractLaneU { lane } => self.extract_narrow(I16X8, lane, B::zext),
            I32x4ExtractLane { lane } => self.extract(I32X4, lane),
            I64x2ExtractLane { lane } => self.extract(I64X2, lane),
            F32x4ExtractLane { lane } => self.extract(F32X4, lane),
            F64x2ExtractLane { lane } => self.extract(F64X2, lane),
            I8x16ReplaceLane { lane } => self.replace(I8X16, lane),
            I16x8ReplaceLane { lane } => self.replace(I16X8, lane),
            I32x4ReplaceLane { lane } => self.replace(I32X4, lane),
            I64x2ReplaceLane { lane } => self.replace(I64X2, lane),
            F32x4ReplaceLane { lane } => self.replace(F32X4, lane),
            F64x2ReplaceLane { lane } => self.replace(F64X2, lane),

            I8x16Shuffle { lanes } => self.two(I8X16, |b, x, y| b.shuffle(x, y, &lanes.map(u16::from))),
            // `pshufb` gives zero where an index has its top bit, which the sum sets for all from 16 on.
            I8x16Swizzle => self.two(I8X16, |b, x, indices| {
                let indices = b.uadd_sat(indices, 0x70);
                b.call_with(builder::Call::intrinsic("llvm.x86.ssse3.pshuf.b.128", &[I8X16]), &[x, indices])
            }),
            _ => return None,
        })
    }

    fn lane_by_lane(&mut self, operator: &Operator) -> Option<Value> {
        use Operator::*;
        // The operator's name starts with its shape, so each line has one entry for each shape that it exists in.
        macro_rules! by_shape {
            ($($method:ident $operation:expr => $($name:ident $shape:ident)|+;)*) => {
                match operator {
                    $($($name => self.$method($shape, $operation),)+)*
                    _ => return None,
                }
            };
        }
        Some(by_shape! {
            one |b, x| b.xor(x, -1) => V128Not V128;
            two B::and => V128And V128;
            two B::or => V128Or V128;
            two B::xor => V128Xor V128;
            two and_not => V128AndNot V128;
            three bit_select => V128Bitselect V128;

            mask B::eq => I8x16Eq I8X16 | I16x8Eq I16X8 | I32x4Eq I32X4 | I64x2Eq I64X2;
            mask B::ne => I8x16Ne I8X16 | I16x8Ne I16X8 | I32x4Ne I32X4 | I64x2Ne I64X2;
            mask B::slt => I8x16LtS I8X16 | I16x8LtS I16X8 | I32x4LtS I32X4 | I64x2LtS I64X2;
            mask B::sgt => I8x16GtS I8X16 | I16x8GtS I16X8 | I32x4GtS I32X4 | I64x2GtS I64X2;
            mask B::sle => I8x16LeS I8X16 | I16x8LeS I16X8 | I32x4LeS I32X4 | I64x2LeS I64X2;
            mask B::sge => I8x16GeS I8X16 | I16x8GeS I16X8 | I32x4GeS I32X4 | I64x2GeS I64X2;
            mask B::ult => I8x16LtU I8X16 | I16x8LtU I16X8 | I32x4LtU I32X4;
            mask B::ugt => I8x16GtU I8X16 | I16x8GtU I16X8 | I32x4GtU I32X4;
            mask B::ule => I8x16LeU I8X16 | I16x8LeU I16X8 | I32x4LeU I32X4;
            mask B::uge => I8x16GeU I8X16 | I16x8GeU I16X8 | I32x4GeU I32X4;
            mask B::feq => F32x4Eq F32X4 | F64x2Eq F64X2;
            mask B::fne => F32x4Ne F32X4 | F64x2Ne F64X2;
            mask B::flt => F32x4Lt F32X4 | F64x2Lt F64X2;
            mask B::fgt => F32x4Gt F32X4 | F64x2Gt F64X2;
            mask B::fle => F32x4Le F32X4 | F64x2Le F64X2;
            mask B::fge => F32x4Ge F32X4 | F64x2Ge F64X2;
            one any_true => V128AnyTrue I8X16;
            one all_true => I8x16AllTrue I8X16 | I16x8AllTrue I16X8 | I32x4AllTrue I32X4 | I64x2AllTrue I64X2;
            one signs => I8x16Bitmask I8X16 | I16x8Bitmask I16X8 | I32x4Bitmask I32X4 | I64x2Bitmask I64X2;

            one B::abs => I8x16Abs I8X16 | I16x8Abs I16X8 | I32x4Abs I32X4 | I64x2Abs I64X2;
            one negate => I8x16Neg I8X16 | I16x8Neg I16X8 | I32x4Neg I32X4 | I64x2Neg I64X2;
            one B::ctpop => I8x16Popcnt I8X16;
            two B::add => I8x16Add I8X16 | I16x8Add I16X8 | I32x4Add I32X4 | I64x2Add I64X2;
            two B::sub => I8x16Sub I8X16 | I16x8Sub I16X8 | I32x4Sub I32X4 | I64x2Sub I64X2;
            two B::mul => I16x8Mul I16X8 | I32x4Mul I32X4 | I64x2Mul I64X2;
            two B::sadd_sat => I8x16AddSatS I8X16 | I16x8AddSatS I16X8;
            two B::uadd_sat => I8x16AddSatU I8X16 | I16x8AddSatU I16X8;
            two B::ssub_sat => I8x16SubSatS I8X16 | I16x8SubSatS I16X8;
            two B::usub_sat => I8x16SubSatU I8X16 | I16x8SubSatU I16X8;
            two B::smin => I8x16MinS I8X16 | I16x8MinS I16X8 | I32x4MinS I32X4;
            two B::umin => I8x16MinU I8X16 | I16x8MinU I16X8 | I32x4MinU I32X4;
            two B::smax => I8x16MaxS I8X16 | I16x8MaxS I16X8 | I32x4MaxS I32X4;
            two B::umax => I8x16MaxU I8X16 | I16x8MaxU I16X8 | I32x4MaxU I32X4;
            two average => I8x16AvgrU I8X16 | I16x8AvgrU I16X8;
            two fixed_point_product => I16x8Q15MulrSatS I16X8;
            shift B::shl => I8x16Shl I8X16 | I16x8Shl I16X8 | I32x4Shl I32X4 | I64x2Shl I64X2;
            shift B::ashr => I8x16ShrS I8X16 | I16x8ShrS I16X8 | I32x4ShrS I32X4 | I64x2ShrS I64X2;
            shift B::lshr => I8x16ShrU I8X16 | I16x8ShrU I16X8 | I32x4ShrU I32X4 | I64x2ShrU I64X2;

            one B::fabs => F32x4Abs F32X4 | F64x2Abs F64X2;
            one B::fneg => F32x4Neg F32X4 | F64x2Neg F64X2;
            one B::sqrt => F32x4Sqrt F32X4 | F64x2Sqrt F64X2;
            one B::ceil => F32x4Ceil F32X4 | F64x2Ceil F64X2;
            one B::floor => F32x4Floor F32X4 | F64x2Floor F64X2;
            one B::round_to_zero => F32x4Trunc F32X4 | F64x2Trunc F64X2;
            one B::round_even => F32x4Nearest F32X4 | F64x2Nearest F64X2;
            two B::fadd => F32x4Add F32X4 | F64x2Add F64X2;
            two B::fsub => F32x4Sub F32X4 | F64x2Sub F64X2;
            two B::fmul => F32x4Mul F32X4 | F64x2Mul F64X2;
            two B::fdiv => F32x4Div F32X4 | F64x2Div F64X2;
            two B::minimum => F32x4Min F32X4 | F64x2Min F64X2;
            two B::maximum => F32x4Max F32X4 | F64x2Max F64X2;
            two |b, x, y| second_if(b, B::fgt, x, y) => F32x4PMin F32X4 | F64x2PMin F64X2;
            two |b, x, y| second_if(b, B::flt, x, y) => F32x4PMax F32X4 | F64x2PMax F64X2;
        })
    }

    /// The instructions whose result has lanes of another type.
    fn change_lanes(&mut self, operator: &Operator) -> Option<Value> {
        use Half::{High, Low};
        use Operator::*;
        Some(match *operator {
            I16x8ExtendLowI8x16S => self.pop_extended(I8X16, Low, B::sext),
            I16x8ExtendLowI8x16U => self.pop_extended(I8X16, Low, B::zext),
            I16x8ExtendHighI8x16S => self.pop_extended(I8X16, High, B::sext),
            I16x8ExtendHighI8x16U => self.pop_extended(I8X16, High, B::zext),
            I32x4ExtendLowI16x8S => self.pop_extended(I16X8, Low, B::sext),
            I32x4ExtendLowI16x8U => self.pop_extended(I16X8, Low, B::zext),
            I32x4ExtendHighI16x8S => self.pop_extended(I16X8, High, B::sext),
            I32x4ExtendHighI16x8U => self.pop_extended(I16X8, High, B::zext),
            I64x2ExtendLowI32x4S => self.pop_extended(I32X4, Low, B::sext),
            I64x2ExtendLowI32x4U => self.pop_extended(I32X4, Low, B::zext),
            I64x2ExtendHighI32x4S => self.pop_extended(I32X4, High, B::sext),
            I64x2ExtendHighI32x4U => self.pop_extended(I32X4, High, B::zext),
            I16x8ExtMulLowI8x16S => self.wide_product(I8X16, Low, B::sext),
            I16x8ExtMulLowI8x16U => self.wide_product(I8X16, Low, B::zext),
            I16x8ExtMulHighI8x16S => self.wide_product(I8X16, High, B::sext),
            I16x8ExtMulHighI8x16U => self.wide_product(I8X16, High, B::zext),
            I32x4ExtMulLowI16x8S => self.wide_product(I16X8, Low, B::sext),
            I32x4ExtMulLowI16x8U => self.wide_product(I16X8, Low, B::zext),
            I32x4ExtMulHighI16x8S => self.wide_product(I16X8, High, B::sext),
            I32x4ExtMulHighI16x8U => self.wide_product(I16X8, High, B::zext),
            I64x2ExtMulLowI32x4S => self.wide_product(I32X4, Low, B::sext),
            I64x2ExtMulLowI32x4U => self.wide_product(I32X4, Low, B::zext),
            I64x2ExtMulHighI32x4S => self.wide_product(I32X4, High, B::sext),
            I64x2ExtMulHighI32x4U => self.wide_product(I32X4, High, B::zext),
            I16x8ExtAddPairwiseI8x16S => self.wide_pairs(I8X16, B::sext),
            I16x8ExtAddPairwiseI8x16U => self.wide_pairs(I8X16, B::zext),
            I32x4ExtAddPairwiseI16x8S => self.wide_pairs(I16X8, B::sext),
            I32x4ExtAddPairwiseI16x8U => self.wide_pairs(I16X8, B::zext),
            I32x4DotI16x8S => self.two(I16X8, |b, x, y| {
                let [x, y] = [x, y].map(|operand| widen(b, B::sext, operand));
                let products = b.mul(x, y);
                add_pairs(b, products)
            }),
            I8x16NarrowI16x8S => self.narrow(I16X8, i8::MIN.into(), i8::MAX.into()),
            I8x16NarrowI16x8U => self.narrow(I16X8, 0, u8::MAX.into()),
            I16x8NarrowI32x4S => self.narrow(I32X4, i16::MIN.into(), i16::MAX.into()),
            I16x8NarrowI32x4U => self.narrow(I32X4, 0, u16::MAX.into()),

            I32x4TruncSatF32x4S => self.one(F32X4, |b, x| b.fptosi_sat(I32X4, x)),
            I32x4TruncSatF32x4U => self.one(F32X4, |b, x| b.fptoui_sat(I32X4, x)),
            F32x4ConvertI32x4S => self.one(I32X4, |b, x| b.sitofp(F32X4, x)),
            F32x4ConvertI32x4U => self.one(I32X4, |b, x| b.uitofp(F32X4, x)),
            F64x2ConvertLowI32x4S => self.doubles_of_low_half(I32X4, B::sitofp),
            F64x2ConvertLowI32x4U => self.doubles_of_low_half(I32X4, B::uitofp),
            F64x2PromoteLowF32x4 => self.doubles_of_low_half(F32X4, B::fpext),
            I32x4TruncSatF64x2SZero => self.low_half_of_doubles(Type::I32, B::fptosi_sat),
            I32x4TruncSatF64x2UZero => self.low_half_of_doubles(Type::I32, B::fptoui_sat),
            F32x4DemoteF64x2Zero => self.low_half_of_doubles(Type::F32, B::fptrunc),
            _ => return None,
        })
    }

    fn pop_vector(&mut self, shape: Type) -> Value {
        let vector = self.pop();
        self.b.bitcast(shape, vector)
    }

    /// The scalar for a lane. One for a narrow lane is an `i32`.
    fn pop_lane(&mut self, shape: Type) -> Value {
        let scalar = self.pop();
        self.b.trunc(shape.lane(), scalar)
    }

    fn one(&mut self, shape: Type, operation: impl FnOnce(&mut B<'a>, Value) -> Value) -> Value {
        let x = self.pop_vector(shape);
        operation(&mut self.b, x)
    }

    fn two(&mut self, shape: Type, operation: impl FnOnce(&mut B<'a>, Value, Value) -> Value) -> Value {
        let y = self.pop_vector(shape);
        self.one(shape, |b, x| operation(b, x, y))
    }

    fn three(&mut self, shape: Type, operation: fn(&mut B<'a>, Value, Value, Value) -> Value) -> Value {
        let z = self.pop_vector(shape);
        self.two(shape, |b, x, y| operation(b, x, y, z))
    }

    /// All ones in each lane where a comparison holds.
    fn mask(&mut self, shape: Type, comparison: Binary<'a>) -> Value {
        let holds = self.two(shape, comparison);
        self.b.sext(integers(shape.lane_bits(), shape.lanes()), holds)
    }

    fn shift(&mut self, shape: Type, operation: Binary<'a>) -> Value {
        let count = self.pop();
        let count = if shape == I64X2 { self.b.zext(Type::I64, count) } else { self.b.trunc(shape.lane(), count) };
        let counts = self.b.splat(shape, count);
        self.one(shape, |b, x| operation(b, x, counts))
    }

    fn splat(&mut self, shape: Type) -> Value {
        let scalar = self.pop_lane(shape);
        self.b.splat(shape, scalar)
    }

    fn extract(&mut self, shape: Type, lane: u8) -> Value {
        self.one(shape, |b, x| b.extract(x, lane))
    }

    fn extract_narrow(&mut self, shape: Type, lane: u8, extension: Conversion<'a>) -> Value {
        let scalar = self.extract(shape, lane);
        extension(&mut self.b, Type::I32, scalar)
    }

    fn replace(&mut self, shape: Type, lane: u8) -> Value {
        let scalar = self.pop_lane(shape);
        self.one(shape, |b, x| b.insert(x, lane, scalar))
    }

    fn load_splat(&mut self, shape: Type, memarg: MemArg) -> Value {
        let scalar = self.load(shape.lane(), memarg);
        self.b.splat(shape, scalar)
    }

    fn load_first_lane(&mut self, shape: Type, memarg: MemArg) -> Value {
        let scalar = self.load(shape.lane(), memarg);
        let zeros = self.b.int(shape, 0);
        self.b.insert(zeros, 0, scalar)
    }

    fn load_lane(&mut self, shape: Type, lane: u8, memarg: MemArg) -> Value {
        let vector = self.pop_vector(shape);
        let scalar = self.load(shape.lane(), memarg);
        self.b.insert(vector, lane, scalar)
    }

    fn store_lane(&mut self, shape: Type, lane: u8, memarg: MemArg) {
        let scalar = self.extract(shape, lane);
        self.store(scalar, memarg);
    }

    fn pop_extended(&mut self, shape: Type, which: Half, extension: Conversion<'a>) -> Value {
        let lanes = self.one(shape, |b, x| half(b, x, which));
        widen(&mut self.b, extension, lanes)
    }

    fn wide_product(&mut self, shape: Type, which: Half, extension: Conversion<'a>) -> Value {
        let y = self.pop_extended(shape, which, extension);
        let x = self.pop_extended(shape, which, extension);
        self.b.mul(x, y)
    }

    fn wide_pairs(&mut self, shape: Type, extension: Conversion<'a>) -> Value {
        let wide = self.one(shape, |b, x| widen(b, extension, x));
        add_pairs(&mut self.b, wide)
    }

    /// The lanes of two vectors, clamped to a range, in half the width.
    fn narrow(&mut self, shape: Type, least: i32, most: i32) -> Value {
        let lanes = self.two(shape, concatenate);
        let lanes = self.b.smax(lanes, least);
        let lanes = self.b.smin(lanes, most);
        self.b.trunc(integers(shape.lane_bits() / 2, 2 * shape.lanes()), lanes)
    }

    fn doubles_of_low_half(&mut self, shape: Type, conversion: Conversion<'a>) -> Value {
        let lanes = self.one(shape, |b, x| half(b, x, Half::Low));
        conversion(&mut self.b, F64X2, lanes)
    }

    /// The high half is zeros.
    fn low_half_of_doubles(&mut self, lane: Type, conversion: Conversion<'a>) -> Value {
        let pair = Type::vector(lane, 2).expect("the type is small");
        let low = self.one(F64X2, |b, x| conversion(b, pair, x));
        let zeros = self.b.constant(pair, &[0; 8]);
        concatenate(&mut self.b, low, zeros)
    }
}

fn and_not(b: &mut B, x: Value, y: Value) -> Value {
    let others = b.xor(y, -1);
    b.and(x, others)
}

fn bit_select(b: &mut B, x: Value, y: Value, mask: Value) -> Value {
    let from_x = b.and(x, mask);
    let from_y = and_not(b, y, mask);
    b.or(from_x, from_y)
}

fn negate(b: &mut B, x: Value) -> Value {
    let zeros = b.int(b.type_of(x), 0);
    b.sub(zeros, x)
}

fn second_if<'a>(b: &mut B<'a>, comparison: Binary<'a>, x: Value, y: Value) -> Value {
    let holds = comparison(b, x, y);
    b.select(holds, y, x)
}

/// An `i32` with a bit for each lane of a comparison.
fn bits_of(b: &mut B, holds: Value) -> Value {
    let bits = b.bitcast(Type::integer(b.type_of(holds).lanes()).expect("the type is small"), holds);
    b.zext(Type::I32, bits)
}

fn signs(b: &mut B, x: Value) -> Value {
    let is_negative = b.slt(x, 0);
    bits_of(b, is_negative)
}

fn any_true(b: &mut B, x: Value) -> Value {
    let is_set = b.ne(x, 0);
    let bits = bits_of(b, is_set);
    let any = b.ne(bits, 0);
    b.zext(Type::I32, any)
}

fn all_true(b: &mut B, x: Value) -> Value {
    let is_clear = b.eq(x, 0);
    let bits = bits_of(b, is_clear);
    let all = b.eq(bits, 0);
    b.zext(Type::I32, all)
}

/// `(x + y + 1) / 2`, of unsigned lanes.
fn average(b: &mut B, x: Value, y: Value) -> Value {
    let [wide_x, wide_y] = [x, y].map(|operand| widen(b, B::zext, operand));
    let sum = b.add(wide_x, wide_y);
    let rounded = b.add(sum, 1);
    let halved = b.lshr(rounded, 1);
    b.trunc(b.type_of(x), halved)
}

/// The rounded product of fractions with 15 bits. Only that of -1 and -1 is out of range.
fn fixed_point_product(b: &mut B, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|operand| widen(b, B::sext, operand));
    let product = b.mul(x, y);
    let rounded = b.add(product, 1 << 14);
    let scaled = b.ashr(rounded, 15);
    let clamped = b.smin(scaled, i16::MAX);
    b.trunc(I16X8, clamped)
}
