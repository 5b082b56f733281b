use num_bigint::BigUint;

use super::*;
use crate::ir::Op::*;

#[rustfmt::skip]
const SAME_TYPE: &[Op] = &[
    Add, Sub, Mul, UMulHi, SMulHi, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, RotL, RotR, FShl, FShr, Ctpop,
    Ctlz, Cttz, BitReverse, Abs, SMin, SMax, UMin, UMax, UAddSat, SAddSat, USubSat, SSubSat, UShlSat, SShlSat,
];
const TRUTH: &[Op] = &[UAddO, SAddO, USubO, SSubO, UMulO, SMulO, Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge];

#[test]
fn machine_arithmetic_agrees_with_unbounded_arithmetic() {
    for from in [1, 3, 8, 24, 33, 64].map(Type::int) {
        let ones = from.lane_mask();
        let samples = [0, 1, 2, 67, ones >> 1, !(ones >> 1), ones, 0x9e37_79b9_7f4a_7c15].map(|word| word & ones);
        let typed = SAME_TYPE.iter().map(|&op| (op, from)).chain(TRUTH.iter().map(|&op| (op, Type::I1)));
        for (op, ty) in typed.chain([(SExt, Type::I64)]).chain(from.bits().is_multiple_of(8).then_some((Bswap, from))) {
            for args in samples.iter().flat_map(|&a| samples.map(|b| [a, b, (a ^ b) / 3])) {
                let exact = wide::apply(op, ty, from, &args.map(BigUint::from)).unwrap();
                assert_eq!(scalar(op, ty, from, &args).map(BigUint::from), Some(exact), "{op:?} {from} {args:x?}");
            }
        }
    }
}

#[test]
fn floats_agree_with_the_host() {
    let samples = [0.0, -0.0, 0.5, -2.5, 3.0, 1e-310, 2.0, 1e300, 9_007_199_254_740_993.0, f64::INFINITY, f64::NAN];
    for (a, b) in samples.iter().flat_map(|&a| samples.map(|b| (a, b))) {
        let run = |op, ty| scalar(op, ty, Type::F64, &[a.to_bits(), b.to_bits(), a.to_bits()]).unwrap();
        let host = [(FSub, a - b), (FDiv, a / b), (FRem, a % b), (Sqrt, a.sqrt()), (Fma, a.mul_add(b, a))];
        for (op, expected) in host.into_iter().chain([(RoundAway, a.round()), (CopySign, a.copysign(b))]) {
            let got = f64::from_bits(run(op, Type::F64));
            assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(), "{op:?} {a} {b}: {got}");
        }
        assert_eq!(run(FOlt, Type::I1), u64::from(a < b));
        assert_eq!(run(FUne, Type::I1), u64::from(a != b));
        assert_eq!(run(FpToSiSat, Type::I32), u64::from(a as i32 as u32));
        assert_eq!(run(FpToUiSat, Type::I64), a as u64);
    }
}

#[test]
fn a_conversion_out_of_range_has_no_result() {
    let convert = |op, number: f64| scalar(op, Type::I8, Type::F64, &[number.to_bits()]);
    assert_eq!([-128.9, 128.0, f64::NAN].map(|number| convert(FpToSi, number)), [Some(0x80), None, None]);
    assert_eq!([-0.9, -1.0].map(|number| convert(FpToUi, number)), [Some(0), None]);
}

#[test]
fn a_wide_integer_is_rounded_once() {
    let mut bits = [0; 32];
    // 2^200 + 2^147 + 1 lies just above the midpoint of two doubles.
    (bits[25], bits[18], bits[0]) = (1, 8, 1);
    let rounded = value(UiToFp, Type::F64, &[(Type::int(256), &bits)], &[], false).unwrap();
    assert_eq!(to_word(&rounded), 2f64.powi(200).to_bits() + 1);
}

#[test]
fn a_bitcast_follows_the_byte_order() {
    let cast = |ty, from, bits: &[u8], big_endian| value(Bitcast, ty, &[(from, bits)], &[], big_endian).unwrap();
    assert_eq!(*cast(Type::I32, Type::I16.by(2), &[1, 2, 3, 4], false), [1, 2, 3, 4]);
    assert_eq!(*cast(Type::I32, Type::I16.by(2), &[1, 2, 3, 4], true), [3, 4, 1, 2]);
    assert_eq!(*cast(Type::int(4), Type::I1.by(4), &[1, 1, 0, 0], false), [0b0011]);
    assert_eq!(*cast(Type::int(4), Type::I1.by(4), &[1, 1, 0, 0], true), [0b1100]);
}
