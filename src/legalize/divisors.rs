//! Division of a vector by constants, which may differ from lane to lane. All lanes take the same steps, so these are
//! the steps that the hardest divisor needs, with numbers that make them idle for the others.

use super::Legalizer;
use crate::analysis::{divisibility, inverse, reciprocal};
use crate::ir::Op::*;
use crate::ir::{Inst, Op, Promises, Type, Value};

/// A division's divisors, of which none is zero.
struct Divisors {
    ty: Type,
    is_signed: bool,
    magnitudes: Vec<u64>,
    /// All ones for a negative divisor, and else zero.
    signs: Vec<u64>,
}

impl Legalizer<'_, '_> {
    fn divisors(&self, division: &Inst) -> Option<Divisors> {
        let ty = division.ty;
        if !division.op.may_trap() || !self.is_in_vector_registers(ty) {
            return None;
        }
        let lanes = self.constant_lanes(division.args[1]).filter(|lanes| !lanes.contains(&0))?;
        let is_signed = matches!(division.op, SDiv | SRem);
        let signs: Vec<u64> =
            lanes.iter().map(|&lane| if is_signed && ty.signed(lane) < 0 { u64::MAX } else { 0 }).collect();
        let magnitude = |(&lane, &sign): (&u64, &u64)| (lane ^ sign).wrapping_sub(sign) & ty.lane_mask();
        Some(Divisors { ty, is_signed, magnitudes: lanes.iter().zip(&signs).map(magnitude).collect(), signs })
    }

    /// An operation with these numbers as its second operand.
    fn with_lanes(&mut self, op: Op, a: Value, lanes: impl IntoIterator<Item = u64>) -> Value {
        let b = self.vector_constant(self.ty(a), lanes);
        self.binary(op, a, b)
    }

    pub(super) fn divide_lanes(&mut self, inst: &Inst) -> Option<Value> {
        let divisors = self.divisors(inst)?;
        let Divisors { ty, is_signed, ref magnitudes, ref signs } = divisors;
        let x = inst.args[0];
        let zeros = || magnitudes.iter().map(|magnitude| u64::from(magnitude.trailing_zeros()));
        if inst.promises.contains(Promises::EXACT) && matches!(inst.op, UDiv | SDiv) {
            let shifted = self.with_lanes(if is_signed { AShr } else { LShr }, x, zeros());
            let factor = |(magnitude, sign): (&u64, &u64)| {
                (inverse(magnitude >> magnitude.trailing_zeros()) ^ sign).wrapping_sub(*sign)
            };
            return Some(self.with_lanes(Mul, shifted, magnitudes.iter().zip(signs).map(factor)));
        }
        let are_powers = magnitudes.iter().all(|magnitude| magnitude.is_power_of_two());
        let quotient = if is_signed && are_powers {
            // A negative dividend is first raised, so that the shift rounds towards zero.
            let sign = self.sign_fill(x);
            let bias = self.with_lanes(And, sign, magnitudes.iter().map(|magnitude| magnitude - 1));
            let raised = self.binary(Add, x, bias);
            if inst.op == SRem {
                let multiple =
                    self.with_lanes(And, raised, magnitudes.iter().map(|magnitude| magnitude.wrapping_neg()));
                return Some(self.binary(Sub, x, multiple));
            }
            self.with_lanes(AShr, raised, zeros())
        } else if are_powers || ty.lane_bits() > 32 {
            // The former is a row. The high half of so wide a product takes longer than the lanes do one by one.
            return None;
        } else {
            let quotient = if is_signed { self.signed_quotients(x, magnitudes) } else { self.quotients(x, magnitudes) };
            let by_one = self.vector_constant(ty.with_lane(Type::I1), magnitudes.iter().map(|&it| u64::from(it == 1)));
            self.select(by_one, x, quotient)
        };
        if matches!(inst.op, URem | SRem) {
            let multiple = self.with_lanes(Mul, quotient, magnitudes.iter().copied());
            return Some(self.binary(Sub, x, multiple));
        }
        if !signs.contains(&0) {
            return Some(self.negate(quotient));
        }
        let signs = self.vector_constant(ty, signs.iter().copied());
        Some(self.negate_if(signs, quotient))
    }

    /// The lanes in which the divisor is one hold anything.
    fn quotients(&mut self, x: Value, divisors: &[u64]) -> Value {
        let bits = self.ty(x).lane_bits();
        let most = self.known(x).maybe();
        let divisors = without_ones(divisors);
        // A dividend that has lost the divisor's factors of two needs a shorter reciprocal.
        let short = |&divisor: &u64| {
            if divisor.is_power_of_two() {
                return Some([0, (1 << bits) / divisor, 0]);
            }
            [0, divisor.trailing_zeros()].into_iter().find_map(|before| {
                let (power, factor) = reciprocal(divisor >> before, most >> before, bits);
                (factor >> bits == 0).then_some([before.into(), factor as u64, (power - bits).into()])
            })
        };
        if let Some(steps) = divisors.iter().map(short).collect::<Option<Vec<[u64; 3]>>>() {
            let ops = [LShr, UMulHi, LShr].into_iter().enumerate();
            return ops.fold(x, |value, (at, op)| self.with_lanes(op, value, steps.iter().map(|step| step[at])));
        }
        // The factor's bit above the lanes adds `x`; halving first keeps the sum from overflowing.
        let high = self.with_lanes(UMulHi, x, divisors.iter().map(|&divisor| long_reciprocal(divisor, bits + 1)));
        let rest = self.binary(Sub, x, high);
        let half = self.binary_const(LShr, rest, 1u32);
        let mean = self.binary(Add, half, high);
        self.with_lanes(LShr, mean, divisors.iter().map(|divisor| (divisor - 1).ilog2().into()))
    }

    /// The same for a signed dividend. The product rounds down, so a negative one needs one added.
    fn signed_quotients(&mut self, x: Value, divisors: &[u64]) -> Value {
        let bits = self.ty(x).lane_bits();
        let divisors = without_ones(divisors);
        let short: Vec<(u32, u128)> = divisors.iter().map(|&it| reciprocal(it, 1 << (bits - 1), bits)).collect();
        let floor = if short.iter().all(|(_, factor)| factor >> (bits - 1) == 0) {
            let high = self.with_lanes(SMulHi, x, short.iter().map(|&(_, factor)| factor as u64));
            self.with_lanes(AShr, high, short.iter().map(|&(power, _)| (power - bits).into()))
        } else {
            // Read as signed, the factor is too small by 2^bits.
            let high = self.with_lanes(SMulHi, x, divisors.iter().map(|&divisor| long_reciprocal(divisor, bits)));
            let sum = self.binary(Add, high, x);
            self.with_lanes(AShr, sum, divisors.iter().map(|divisor| (divisor - 1).ilog2().into()))
        };
        let sign = self.sign_fill(x);
        self.binary(Sub, floor, sign)
    }

    /// `x % d == r` without the remainders.
    pub(super) fn test_remainders(&mut self, inst: &Inst) -> Option<Value> {
        let remainder = self.source(inst.args[0]).clone();
        if !matches!(remainder.op, URem | SRem) {
            return None;
        }
        let Divisors { ty, is_signed, magnitudes, .. } = self.divisors(&remainder)?;
        let wanted = self.constant_lanes(inst.args[1])?;
        if is_signed && wanted.iter().any(|&lane| lane != 0) {
            return None;
        }
        let x = remainder.args[0];
        if magnitudes.iter().all(|magnitude| magnitude.is_power_of_two()) {
            let low = self.with_lanes(And, x, magnitudes.iter().map(|magnitude| magnitude - 1));
            return Some(self.op(inst.op, inst.ty, &[low, inst.args[1]]));
        }
        let numbers = |(&divisor, &wanted): (&u64, &u64)| {
            // No remainder is as great as its divisor, and 1 is not at most 0.
            if wanted < divisor { divisibility(ty, is_signed, divisor, wanted) } else { [0, 1, 0, 0] }
        };
        let steps: Vec<[u64; 4]> = magnitudes.iter().zip(&wanted).map(numbers).collect();
        let ops = [Mul, Add, RotR].into_iter().enumerate();
        let quotient = ops.fold(x, |value, (at, op)| self.with_lanes(op, value, steps.iter().map(|step| step[at])));
        let bounds = self.vector_constant(ty, steps.iter().map(|step| step[3]));
        Some(self.op(if inst.op == Eq { Ule } else { Ugt }, inst.ty, &[quotient, bounds]))
    }
}

/// The divisors, with another of them in place of each 1, so that as many steps as possible are alike in all lanes.
fn without_ones(divisors: &[u64]) -> Vec<u64> {
    let other = divisors.iter().copied().find(|&divisor| divisor != 1).unwrap_or(2);
    divisors.iter().map(|&divisor| if divisor == 1 { other } else { divisor }).collect()
}

/// The rounded-up reciprocal that has this many bits.
fn long_reciprocal(divisor: u64, bits: u32) -> u64 {
    ((1u128 << (bits + (divisor - 1).ilog2())) / u128::from(divisor)) as u64 + 1
}
