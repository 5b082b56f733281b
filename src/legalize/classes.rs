//! `llvm.is.fpclass`. Read as unsigned numbers, the bits of floats go through the classes in order, first with one sign
//! and then with the other. So a run of neighbouring classes is one test of a range, even where it wraps round.

use super::Legalizer;
use super::formats::fraction_bits;
use crate::ir::Op::*;
use crate::ir::{Attributes, Op, Type, Value};

/// A class is a bit: signalling and quiet NaNs, then each class of numbers from -inf to +inf.
const ALL: u64 = 0x3ff;
const NANS: u64 = 0x3;
const MINUS_INFINITY: u64 = 0x4;
const ZEROS: u64 = 0x60;
const INFINITY: u64 = 0x200;
/// The classes in the order of their bits.
const RING: [u32; 12] = [6, 7, 8, 9, 0, 1, 5, 4, 3, 2, 0, 1];
const MAGNITUDES: usize = RING.len() / 2;

/// Where each run of members of a ring starts, and where it has ended.
fn runs(members: &[bool]) -> Vec<[usize; 2]> {
    let count = members.len();
    let starts = (0..count).filter(|&at| members[at] && !members[(at + count - 1) % count]);
    let end = |start: usize| (start..).map(|at| at % count).find(|&at| !members[at]).expect("a run starts after a gap");
    starts.map(|start| [start, end(start)]).collect()
}

impl Legalizer<'_, '_> {
    pub(super) fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let classes = classes & ALL;
        let truth = self.ty(value).with_lane(Type::I1);
        if classes == 0 || classes == ALL {
            return self.constant(truth, (classes == ALL).into());
        }
        if let Some(found) = self.compare_for_classes(value, classes) {
            return found;
        }
        // The classes that are there with both signs can be tested by magnitude, if that takes fewer ranges.
        let members = RING.map(|class| classes >> class & 1 != 0);
        let both: [bool; MAGNITUDES] = std::array::from_fn(|at| members[at] && members[at + MAGNITUDES]);
        let rest: [bool; RING.len()] = std::array::from_fn(|at| members[at] && !both[at % MAGNITUDES]);
        let (by_magnitude, by_bits) = match (runs(&both), runs(&rest), runs(&members)) {
            (both, rest, all) if both.len() + rest.len() < all.len() => (both, rest),
            (.., all) => (Vec::new(), all),
        };
        let bits = self.as_int(value);
        let mut found = self.constant(truth, 0);
        for (is_magnitude, runs) in [(true, by_magnitude), (false, by_bits)] {
            for run in runs {
                let kept = self.bit_range(self.ty(bits), 0..self.ty(bits).lane_bits() - u32::from(is_magnitude));
                let number = if is_magnitude { self.binary(And, bits, kept) } else { bits };
                let inside = self.is_in_run(number, self.ty(value), run);
                found = self.binary(Or, found, inside);
            }
        }
        found
    }

    fn is_in_run(&mut self, number: Value, float: Type, [first, past]: [usize; 2]) -> Value {
        let [start, end] = [first, past].map(|place| self.start_of_class(float, place));
        let length = self.binary(Sub, end, start);
        match self.uniform(length) {
            Some(1) => self.compare(Eq, number, start),
            _ if past == 0 => self.compare(Uge, number, start),
            _ => {
                let offset = self.binary(Sub, number, start);
                self.compare(Ult, offset, length)
            }
        }
    }

    /// The least bits of the class at this place in the ring.
    fn start_of_class(&mut self, float: Type, place: usize) -> Value {
        let ty = float.as_int();
        let point = fraction_bits(float);
        let sign = ty.lane_bits() - 1;
        // The x87's format stores the bit before the point.
        let stored_point = point - u32::from(float.lane() == Type::F80);
        let (ones, next) = match place % MAGNITUDES {
            next @ (0 | 1) => (0..0, next),
            2 => (stored_point..point + 1, 0),
            3 => (stored_point..sign, 0),
            4 => (stored_point..sign, 1),
            _ => (stored_point - 1..sign, 0),
        };
        let magnitude = self.bit_range(ty, ones);
        let magnitude = self.binary_const(Or, magnitude, next as u64);
        let sign = self.bit_range(ty, sign..sign + u32::from(place >= MAGNITUDES));
        self.binary(Or, magnitude, sign)
    }

    /// One comparison of floats, if there is such a one, and nobody watches the flag that it may raise.
    fn compare_for_classes(&mut self, value: Value, classes: u64) -> Option<Value> {
        let ty = self.ty(value);
        if self.is_strict() || !self.legal.has_op(FOeq, ty.lane()) {
            return None;
        }
        let sees_denormals = !self.function.attributes.contains(Attributes::FLUSHES_DENORMALS);
        let test = |classes: u64| -> Option<(Op, u64)> {
            let op = match (classes & NANS, classes & !NANS) {
                (NANS, 0) => FUno,
                (NANS, ZEROS) if sees_denormals => FUeq,
                // The bits of any other float are as near.
                (0, ZEROS) if ty.lane() == Type::F80 => FOeq,
                (NANS, numbers) if numbers & !(INFINITY | MINUS_INFINITY) == 0 => FUeq,
                (0, MINUS_INFINITY) => FOle,
                (0, numbers) if numbers != 0 && numbers & !(INFINITY | MINUS_INFINITY) == 0 => FOge,
                _ => return None,
            };
            Some((op, classes & !NANS))
        };
        let opposite = || test(classes ^ ALL).and_then(|(op, numbers)| Some((op.negated()?, numbers)));
        let (op, numbers) = test(classes).or_else(opposite)?;
        let other = match numbers {
            0 => value,
            ZEROS => self.constant(ty, 0),
            _ => {
                let bits = self.start_of_class(ty, if numbers == MINUS_INFINITY { 3 + MAGNITUDES } else { 3 });
                self.bitcast(bits, ty)
            }
        };
        let operand = if numbers == INFINITY | MINUS_INFINITY { self.unary(FAbs, value) } else { value };
        Some(self.compare(op, operand, other))
    }
}
