//! The constrained intrinsics against IEEE 754: the result and the flags of each, at each type, on the values at the
//! edges and in every rounding mode.
//!
//! Each operation is tried as a scalar and as one kind of vector. With `CHAINSEL_THOROUGH` set, it is tried as every
//! kind, and on more CPUs.
#![cfg(all(target_arch = "x86_64", target_os = "linux", feature = "cli", feature = "x86-64"))]

#[expect(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod operations;
mod probe;
mod reference;
mod values;

use common::Target;
use num_bigint::BigUint;
use operations::{Expected, FORMATS, Lane, Operation};
use probe::{DECLARATIONS, Library, Shape};
use reference::{Answer, Format, Mode, Number, Outcome};

const LENGTHS: [usize; 7] = [1, 2, 3, 4, 5, 8, 11];
const MODES: [Mode; 4] = [Mode::Nearest, Mode::Down, Mode::Up, Mode::Zero];

/// A target, a level, and perhaps the stage after which the module is printed and read again.
type Build = (&'static str, &'static str, Option<&'static str>);
const QUICK: [Build; 3] = [("x86-64", "-O2", None), ("x86-64/v2", "-O0", Some("read")), ("x86-64/v3", "-O2", None)];
const FURTHER: [Build; 5] = [
    ("x86-64", "-O0", None),
    ("x86-64/v2", "-O2", None),
    ("x86-64/sandybridge", "-O2", Some("read")),
    ("x86-64/v3", "-O0", None),
    ("x86-64/v4", "-O2", None),
];

fn is_thorough() -> bool {
    std::env::var_os("CHAINSEL_THOROUGH").is_some()
}

fn shapes(number: usize, operation: &Operation) -> Vec<Shape> {
    // The other types go lane by lane, whatever the length.
    let is_in_registers =
        operation.operands.iter().map(|&(lane, _)| lane).chain([operation.result]).all(|lane| match lane {
            Lane::Float(format) => matches!(format.bits, 32 | 64),
            Lane::Int(bits) => bits <= 64,
        });
    let lengths = match (is_in_registers, is_thorough()) {
        (true, true) => &LENGTHS[..],
        (true, false) => &LENGTHS[number % LENGTHS.len()..][..1],
        (false, _) if is_thorough() || number.is_multiple_of(5) => &[3],
        (false, _) => &[],
    };
    [None].into_iter().chain(lengths.iter().copied().map(Some)).collect()
}

fn compile((target, level, stage): Build, text: &str) -> Library {
    let target = Target(target);
    let printed = stage.map(|stage| target.compile(&[level, "--emit", "llvm", "--stop-after", stage], text).unwrap());
    let printed = printed.map(|bytes| String::from_utf8(bytes).unwrap());
    Library::load(&target.compile(&[level, "--emit", "obj"], printed.as_deref().unwrap_or(text)).unwrap())
}

/// Operands and a rounding mode, with what must come of them.
struct Trial {
    operands: Vec<BigUint>,
    mode: Mode,
    outcome: Outcome,
    /// What comes of the ones that fill a vector's other lanes.
    of_ones: Outcome,
}

fn trials(number: usize, operation: &Operation, library: &Library) -> Vec<Trial> {
    let outcome = |operands: &[BigUint], mode| match (&operation.expected, operation.result) {
        (Expected::Computed(compute), _) => compute(operands, mode),
        (Expected::Library(_), result) => {
            let mut memory = Vec::from_iter(operation.operands.iter().map(|(lane, _)| lane.hazards()));
            for (n, operand) in operands.iter().enumerate() {
                operation.operands[n].0.write(&mut memory[n], 0, operand);
            }
            let mut out = result.hazards();
            let flags = library.probe(&format!("library{number}")).run(mode, &mut out, &memory);
            Outcome::new(Answer::Bits(result.read(&out, 0)), flags)
        }
    };
    let combinations = operation.operands.iter().fold(vec![Vec::new()], |starts: Vec<Vec<BigUint>>, (_, values)| {
        let extended =
            starts.iter().flat_map(|start| values.iter().map(|value| [start, &[value.clone()][..]].concat()));
        extended.collect()
    });
    let mut all = Vec::new();
    for operands in combinations {
        let mut ones = Vec::from_iter(operation.operands.iter().map(|(lane, _)| lane.one()));
        // All lanes share this one's exponent.
        if operation.stem == "powi" {
            ones[1] = operands[1].clone();
        }
        all.extend(MODES.map(|mode| Trial {
            operands: operands.clone(),
            mode,
            outcome: outcome(&operands, mode),
            of_ones: outcome(&ones, mode),
        }));
    }
    all
}

fn is_right(answer: &Answer, lane: Lane, bits: &BigUint) -> bool {
    match (answer, lane) {
        (Answer::Bits(wanted), _) => bits == wanted,
        (Answer::QuietNan, Lane::Float(format)) => matches!(format.decode(bits), Number::Nan { signalling: false }),
        (Answer::EitherZero, Lane::Float(format)) => format.decode(bits).is_zero(),
        (Answer::Anything, _) => true,
        _ => false,
    }
}

/// Describes the first trial that goes wrong. Each takes the next lane.
fn first_fault(operation: &Operation, shape: Shape, probe: &probe::Probe, trials: &[Trial]) -> Option<String> {
    let lanes = shape.unwrap_or(1);
    let mut ones = Vec::from_iter(operation.operands.iter().map(|(lane, _)| lane.hazards()));
    for ((lane, _), memory) in operation.operands.iter().zip(&mut ones) {
        (0..lanes).for_each(|at| lane.write(memory, at, &lane.one()));
    }
    let mut out = operation.result.hazards();
    for (count, trial) in trials.iter().enumerate() {
        let place = count / MODES.len() % lanes;
        let mut memory = ones.clone();
        for (n, operand) in trial.operands.iter().enumerate() {
            let at = if operation.stem == "powi" && n == 1 { 0 } else { place };
            operation.operands[n].0.write(&mut memory[n], at, operand);
        }
        let flags = probe.run(trial.mode, &mut out, &memory);
        let outcome_of = |at| if at == place { &trial.outcome } else { &trial.of_ones };
        let wanted = (0..lanes).fold(0, |flags, at| flags | outcome_of(at).flags);
        let result_of = |at| operation.result.read(&out, at);
        let wrong_lane = (0..lanes).find(|&at| !is_right(&outcome_of(at).answer, operation.result, &result_of(at)));
        if wrong_lane.is_some() || (flags ^ wanted) & !trial.outcome.optional_flags != 0 {
            let at = wrong_lane.unwrap_or(place);
            return Some(format!(
                "{:x?} in lane {place}, {:?}: lane {at} is {:#x} with flags {flags:#x}, not {:x?} with {wanted:#x}",
                trial.operands,
                trial.mode,
                result_of(at),
                outcome_of(at).answer
            ));
        }
    }
    None
}

fn check(family: fn(Format) -> Vec<Operation>) {
    let operations: Vec<Operation> = FORMATS.into_iter().flat_map(family).collect();
    let probe_name = |number, shape: Shape| format!("probe{number}_{}", shape.unwrap_or(0));
    let mut text = DECLARATIONS.to_owned();
    for (number, operation) in operations.iter().enumerate() {
        for shape in shapes(number, operation) {
            operation.write_probe(&mut text, &probe_name(number, shape), shape, None).unwrap();
        }
        if let Expected::Library(function) = &operation.expected {
            operation.write_probe(&mut text, &format!("library{number}"), None, Some(function)).unwrap();
        }
    }
    let builds = QUICK.iter().chain(if is_thorough() { &FURTHER[..] } else { &[] });
    let builds = builds.filter(|(target, ..)| Target(target).runs_here());
    let libraries: Vec<_> = builds.map(|&build| (build, compile(build, &text))).collect();

    let mut faults = Vec::new();
    for (number, operation) in operations.iter().enumerate() {
        let trials = trials(number, operation, &libraries[0].1);
        let mut runs =
            shapes(number, operation).into_iter().flat_map(|shape| libraries.iter().map(move |it| (shape, it)));
        faults.extend(runs.find_map(|(shape, (build, library))| {
            let fault = first_fault(operation, shape, &library.probe(&probe_name(number, shape)), &trials)?;
            let [from, to] = [operation.operands[0].0, operation.result].map(|lane| lane.spelled(shape));
            Some(format!(
                "{} {} of {from} to {to} on {build:?}: {fault}",
                operation.stem,
                operation.predicate.unwrap_or("")
            ))
        }));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! families {
    ($($family:ident),*) => {$(
        #[test]
        fn $family() {
            check(operations::$family);
        }
    )*};
}
families!(arithmetic, extremes, comparisons, roundings, to_integers, from_integers, between_formats, functions);
