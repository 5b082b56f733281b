//! Every constrained intrinsic at every type, with its operands and what it must give.

use std::cmp::Ordering::{Equal, Greater, Less};

use num_bigint::{BigInt, BigUint};

use crate::reference::{Answer, DIVISION_BY_ZERO, Format, INEXACT, INVALID, Mode, Number, Outcome, power, signalled};
use crate::values;

pub const FORMATS: [Format; 6] = [
    Format { name: "half", bits: 16, precision: 11, max_exponent: 15 },
    Format { name: "bfloat", bits: 16, precision: 8, max_exponent: 127 },
    Format { name: "float", bits: 32, precision: 24, max_exponent: 127 },
    Format { name: "double", bits: 64, precision: 53, max_exponent: 1023 },
    Format { name: "x86_fp80", bits: 80, precision: 64, max_exponent: 16383 },
    Format { name: "fp128", bits: 128, precision: 113, max_exponent: 16383 },
];
const WIDTHS: [u32; 12] = [1, 8, 16, 24, 32, 47, 64, 65, 100, 128, 129, 1100];

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Float(Format),
    Int(u32),
}

type Model = dyn Fn(&[BigUint], Mode) -> Outcome;

/// What a result is held against.
pub enum Expected {
    Computed(Box<Model>),
    /// A plain call of this function of the C library.
    Library(String),
}

pub struct Operation {
    pub stem: &'static str,
    pub predicate: Option<&'static str>,
    pub takes_mode: bool,
    /// Each with the values to try, in every combination.
    pub operands: Vec<(Lane, Vec<BigUint>)>,
    pub result: Lane,
    pub expected: Expected,
}

/// An operation on floats of one format.
fn on_floats(
    stem: &'static str,
    format: Format,
    values: Vec<Vec<BigUint>>,
    result: Lane,
    expected: impl Fn(&[Number], Mode) -> Outcome + 'static,
) -> Operation {
    let fixed =
        "fpext fptosi fptoui fcmp fcmps minnum maxnum minimum maximum floor ceil trunc round roundeven lround llround";
    let decoding = move |bits: &[BigUint], mode| expected(&Vec::from_iter(bits.iter().map(|x| format.decode(x))), mode);
    Operation {
        stem,
        predicate: None,
        takes_mode: !fixed.split(' ').any(|name| name == stem),
        operands: values.into_iter().map(|values| (Lane::Float(format), values)).collect(),
        result,
        expected: Expected::Computed(Box::new(decoding)),
    }
}

fn signed(bits: &BigUint, width: u32) -> BigInt {
    let is_negative = bits.bit((width - 1).into());
    BigInt::from(bits.clone()) - if is_negative { power(width.into()).into() } else { BigInt::ZERO }
}

pub fn arithmetic(format: Format) -> Vec<Operation> {
    let float = Lane::Float(format);
    let exactly = |stem, count, compute: fn(&[Number], Mode) -> Number| {
        on_floats(stem, format, vec![values::ordinary(format); count], float, move |x, mode| {
            let mut outcome = format.finish(x, mode, || compute(x, mode));
            if stem == "fdiv" && x[1].is_zero() && !x[0].is_zero() && matches!(x[0], Number::Finite { .. }) {
                outcome.flags |= DIVISION_BY_ZERO;
            }
            outcome
        })
    };
    let fused = move |x: &[Number], mode| {
        let outcome = format.finish(x, mode, || x[0].times(&x[1]).plus(&x[2], mode));
        let is_open = x[2].is_nan() && !x[0].is_nan() && !x[1].is_nan() && x[0].times(&x[1]).is_nan();
        Outcome { optional_flags: if is_open { INVALID & !outcome.flags } else { 0 }, ..outcome }
    };
    // Its products are exact, so that it does not matter whether they are fused.
    let factors = [-1, 1].map(|sign| format.encode(&Number::new(sign, 0), Mode::Nearest).0).to_vec();
    vec![
        exactly("fadd", 2, |x, mode| x[0].plus(&x[1], mode)),
        exactly("fsub", 2, |x, mode| x[0].plus(&x[1].clone().negated(), mode)),
        exactly("fmul", 2, |x, _| x[0].times(&x[1])),
        exactly("fdiv", 2, |x, _| x[0].over(&x[1])),
        exactly("frem", 2, |x, _| x[0].remainder(&x[1])),
        exactly("sqrt", 1, |x, _| x[0].root()),
        on_floats("fma", format, vec![values::few(format); 3], float, fused),
        on_floats("fmuladd", format, vec![values::few(format), factors, values::few(format)], float, fused),
    ]
}

pub fn extremes(format: Format) -> Vec<Operation> {
    let one = |stem: &'static str| {
        on_floats(stem, format, vec![values::ordinary(format); 2], Lane::Float(format), move |x, mode| {
            let prefers_numbers = stem.ends_with("num");
            match x {
                [nan, other] | [other, nan] if prefers_numbers && nan.is_nan() && signalled(x) == 0 => {
                    format.finish(std::slice::from_ref(other), mode, || other.clone())
                }
                [a, b] if prefers_numbers && a.is_zero() && b.is_zero() => Outcome::new(Answer::EitherZero, 0),
                _ => format.finish(x, mode, || x[usize::from(x[1].is_below(&x[0]) == stem.starts_with("min"))].clone()),
            }
        })
    };
    ["minnum", "maxnum", "minimum", "maximum"].map(one).into()
}

pub fn comparisons(format: Format) -> Vec<Operation> {
    let one = |stem: &'static str, predicate: &'static str| {
        let expected = move |x: &[Number], _| {
            let order = x[0].compare(&x[1]);
            let holds = match (order, &predicate[1..]) {
                (None, _) => predicate.starts_with('u'),
                (Some(Less), test) => matches!(test, "lt" | "le" | "ne" | "rd"),
                (Some(Equal), test) => matches!(test, "le" | "eq" | "ge" | "rd"),
                (Some(Greater), test) => matches!(test, "gt" | "ge" | "ne" | "rd"),
            };
            let flags = if stem == "fcmps" && order.is_none() { INVALID } else { signalled(x) };
            Outcome::new(Answer::Bits(holds.into()), flags)
        };
        let operation = on_floats(stem, format, vec![values::few(format); 2], Lane::Int(1), expected);
        Operation { predicate: Some(predicate), ..operation }
    };
    let predicates = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split(' ');
    predicates.flat_map(|predicate| ["fcmp", "fcmps"].map(|stem| one(stem, predicate))).collect()
}

pub fn roundings(format: Format) -> Vec<Operation> {
    let mut all = Vec::new();
    #[rustfmt::skip]
    let to_floats = [
        ("floor", Some(Mode::Down)), ("ceil", Some(Mode::Up)), ("trunc", Some(Mode::Zero)),
        ("round", Some(Mode::NearestAway)), ("roundeven", Some(Mode::Nearest)), ("rint", None), ("nearbyint", None),
    ];
    for (stem, fixed) in to_floats {
        all.push(on_floats(
            stem,
            format,
            vec![values::near_integers(format, 8)],
            Lane::Float(format),
            move |x, mode| {
                let (whole, is_inexact) = x[0].rounded_to(0, fixed.unwrap_or(mode));
                let mut outcome = format.finish(x, mode, || whole);
                outcome.flags |= if is_inexact && stem == "rint" { INEXACT } else { 0 };
                outcome
            },
        ));
    }
    for (stem, bits) in [("lrint", 32), ("lrint", 64), ("llrint", 64), ("lround", 32), ("lround", 64), ("llround", 64)]
    {
        all.push(on_floats(
            stem,
            format,
            vec![values::near_integers(format, bits)],
            Lane::Int(bits),
            move |x, mode| {
                if stem.ends_with("rint") {
                    return x[0].to_integer(bits, true, mode);
                }
                // C lets `lround` be inexact.
                let outcome = x[0].to_integer(bits, true, Mode::NearestAway);
                Outcome { flags: outcome.flags & !INEXACT, optional_flags: outcome.flags & INEXACT, ..outcome }
            },
        ));
    }
    all
}

pub fn to_integers(format: Format) -> Vec<Operation> {
    let one = |stem, bits| {
        on_floats(stem, format, vec![values::near_integers(format, bits)], Lane::Int(bits), move |x, _| {
            x[0].to_integer(bits, stem == "fptosi", Mode::Zero)
        })
    };
    WIDTHS.into_iter().flat_map(|bits| ["fptosi", "fptoui"].map(|stem| one(stem, bits))).collect()
}

pub fn from_integers(format: Format) -> Vec<Operation> {
    let one = |stem, bits| {
        let expected = move |x: &[BigUint], mode| {
            let whole = if stem == "sitofp" { signed(&x[0], bits) } else { x[0].clone().into() };
            format.finish(&[], mode, || Number::new(whole, 0))
        };
        Operation {
            stem,
            predicate: None,
            takes_mode: true,
            operands: vec![(Lane::Int(bits), values::integers(bits, format))],
            result: Lane::Float(format),
            expected: Expected::Computed(Box::new(expected)),
        }
    };
    WIDTHS.into_iter().flat_map(|bits| ["sitofp", "uitofp"].map(|stem| one(stem, bits))).collect()
}

pub fn between_formats(from: Format) -> Vec<Operation> {
    let one = |to: Format| {
        let (stem, values) = if to.bits > from.bits {
            ("fpext", values::ordinary(from))
        } else {
            ("fptrunc", values::near_narrower(from, to))
        };
        on_floats(stem, from, vec![values], Lane::Float(to), move |x, mode| to.finish(x, mode, || x[0].clone()))
    };
    FORMATS.into_iter().filter(|to| to.bits != from.bits).map(one).collect()
}

pub fn functions(format: Format) -> Vec<Operation> {
    let float = Lane::Float(format);
    let counts = |all: &[i32]| (Lane::Int(32), all.iter().map(|&count| BigUint::from(count as u32)).collect());
    let one = |stem, operands, expected| Operation {
        stem,
        predicate: None,
        takes_mode: true,
        operands,
        result: float,
        expected,
    };
    let scaled = move |x: &[BigUint], mode| {
        let number = format.decode(&x[0]);
        let scale = Number::new(1, signed(&x[1], 32).try_into().unwrap());
        format.finish(std::slice::from_ref(&number), mode, || number.times(&scale))
    };
    let operands = vec![(float, values::ordinary(format)), counts(&[0, 1, -1, -20, -130, 200, 40000, -40000])];
    let mut all = vec![one("ldexp", operands, Expected::Computed(Box::new(scaled)))];
    let (suffix, powi) = match format.bits {
        16 => return all,
        32 => ("f", "__powisf2"),
        64 => ("", "__powidf2"),
        80 => ("l", "__powixf2"),
        _ => ("f128", "__powitf2"),
    };
    all.push(one("powi", vec![(float, values::few(format)), counts(&[0, 2, -3])], Expected::Library(powi.into())));
    for stem in "pow atan2 sin cos tan asin acos atan sinh cosh tanh exp exp2 log log2 log10".split(' ') {
        let operands = vec![(float, values::few(format)); if matches!(stem, "pow" | "atan2") { 2 } else { 1 }];
        all.push(one(stem, operands, Expected::Library(format!("{stem}{suffix}"))));
    }
    all
}
