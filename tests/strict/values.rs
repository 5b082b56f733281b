//! The operands worth trying: those at and beside each edge of a format, an integer type or a rounding step.

use num_bigint::{BigInt, BigUint};

use crate::reference::{Format, Mode, Number, power};

/// Each number, rounded down and up into the format, with either sign. Then the infinities and the NaNs.
fn in_format(format: Format, numbers: impl IntoIterator<Item = Number>) -> Vec<BigUint> {
    let numbers = numbers.into_iter().chain([Number::Infinite { negative: false }]);
    let signed = numbers.flat_map(|number| [number.clone().negated(), number]);
    let all = signed.chain([false, true].map(|signalling| Number::Nan { signalling }));
    let mut bits: Vec<BigUint> =
        all.flat_map(|number| [Mode::Down, Mode::Up].map(|mode| format.encode(&number, mode).0)).collect();
    bits.sort();
    bits.dedup();
    bits
}

/// The number, and two that are nearer to it than any float is.
fn around(number: Number) -> [Number; 3] {
    let [below, above] = [-1, 1].map(|step| number.times(&Number::new(BigInt::from(power(200)) + step, -200)));
    [below, number, above]
}

fn third() -> Number {
    Number::new(1, 0).over(&Number::new(3, 0))
}

/// Few enough to try every triple.
pub fn few(format: Format) -> Vec<BigUint> {
    let least = Number::new(1, format.min_exponent() - format.precision + 1);
    // The product of the last two lies halfway between two floats.
    let odd = Number::new(power(format.precision - 1) + 1u8, 1 - format.precision);
    in_format(format, [Number::new(0, 0), least, Number::new(1, format.max_exponent), Number::new(3, -1), odd])
}

/// Few enough to try every pair.
pub fn ordinary(format: Format) -> Vec<BigUint> {
    let edges = [1, format.min_exponent()].into_iter().flat_map(|exponent| around(Number::new(1, exponent)));
    let least = Number::new(1, format.min_exponent() - format.precision + 1);
    let too_large = Number::new(1, format.max_exponent + 1);
    let halves = [0, 1, 3, 5].map(|halves| Number::new(halves, -1));
    in_format(format, edges.chain([least, too_large, third()]).chain(halves))
}

/// Floats near the ends of the range of this integer type, and of those through which it may be converted.
pub fn near_integers(format: Format, bits: u32) -> Vec<BigUint> {
    let ends = [0, 31, 63, 64, 127, format.precision - 1, i64::from(bits) - 1, bits.into()];
    let near = ends
        .into_iter()
        .flat_map(|end| [-2, -1, 0, 1, 2].map(|halves| Number::new(BigInt::from(power(end + 1)) + halves, -1)));
    let dense = (0..i64::from(bits)).step_by(13).map(|exponent| third().times(&Number::new(1, exponent)));
    [ordinary(format), in_format(format, near.flat_map(around).chain(dense))].concat()
}

/// Floats near where rounding to a narrower format changes its course.
pub fn near_narrower(format: Format, narrow: Format) -> Vec<BigUint> {
    let starts =
        [0, narrow.min_exponent(), narrow.min_exponent() - 3, narrow.max_exponent + 1, narrow.max_exponent + 9];
    let eighths = starts.into_iter().flat_map(|start| {
        let shift = narrow.precision + 2;
        (-9..=13).map(move |eighths| Number::new(BigInt::from(power(shift)) + eighths, start - shift))
    });
    let denormals = (1..8).map(|quarters| Number::new(quarters, narrow.min_exponent() - narrow.precision - 1));
    [ordinary(format), in_format(format, eighths.chain(denormals).flat_map(around))].concat()
}

/// Integers of many lengths that are exact in the format, halfway between two of its numbers, or beside such.
pub fn integers(bits: u32, format: Format) -> Vec<BigUint> {
    let size = BigInt::from(power(bits.into()));
    let lengths =
        [0, 7, 15, 16, 24, 31, 32, 53, 63, 64, 65, 126, 127, 128, 129, 1024, i64::from(bits) - 1, bits.into()];
    let mut all = Vec::new();
    for length in lengths.into_iter().filter(|&length| length <= bits.into()) {
        let half_step = BigInt::from(power((length - format.precision).max(0)));
        for (halves, nudge) in (-1..=3).flat_map(|halves| [-1, 0, 1].map(|nudge| (halves, nudge))) {
            let number: BigInt = BigInt::from(power(length)) + &half_step * halves + nudge;
            all.extend([-&number, number].map(|number| ((number % &size + &size) % &size).into_parts().1));
        }
    }
    all.sort();
    all.dedup();
    all
}
