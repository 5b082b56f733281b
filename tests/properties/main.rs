//! Random programs must do the same in the interpreter, after every stage, and as compiled code.
//!
//! `CHAINSEL_SEED` chooses other programs, and `CHAINSEL_CASES` how many each property tries.

#[path = "../common/mod.rs"]
mod common;
mod generate;
#[path = "../common/seeded.rs"]
mod seeded;

use common::{Program, Target};
use generate::{ACCESSES, FLOATS, Features, NATIVE, PORTABLE, Recipe, VECTORS, WIDE};
use seeded::check;

const CASES: u64 = 25;
const EVERYTHING: Features = NATIVE | WIDE | FLOATS | VECTORS;

const X86: &[(&str, &str)] =
    &[("x86-64", "-O0"), ("x86-64", "-O2"), ("x86-64/v2", "-O2"), ("x86-64/v3", "-O0"), ("x86-64/v3", "-O2")];
const BPF: &[(&str, &str)] =
    &[("bpf", "-O0"), ("bpf", "-O2"), ("bpf/v1", "-O2"), ("bpf/v2", "-O2"), ("bpf/v4", "-O2"), ("bpfeb/v4", "-O2")];

fn program<const FEATURES: Features>(recipe: &Recipe<FEATURES>) -> Program {
    Program { text: recipe.text(), calls: recipe.calls() }
}

fn first_difference(actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<(), String> {
    for (call, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let mut words = actual.chunks(8).zip(expected.chunks(8)).enumerate();
        if let Some((word, (actual, expected))) = words.find(|(_, (actual, expected))| actual != expected) {
            return Err(format!("call {call} leaves {actual:02x?} at %m + {}, not {expected:02x?}", 8 * word));
        }
    }
    Ok(())
}

/// Holds `run` against the interpreter in each setting.
fn agrees(
    program: &Program,
    settings: &[(&str, &str)],
    run: impl Fn(Target, &str, &[Vec<u8>]) -> Result<(), String>,
) -> Result<(), String> {
    let mut by_byte_order = [None, None];
    for &(target, level) in settings {
        let expected = by_byte_order[usize::from(target.starts_with("bpfeb"))]
            .get_or_insert_with(|| program.interpret(Target(target)))
            .as_ref()
            .map_err(|error| format!("interpreted as read: {error}"))?;
        run(Target(target), level, expected).map_err(|complaint| format!("{target} {level}: {complaint}"))?;
    }
    Ok(())
}

fn stages_keep_meaning(program: &Program, settings: &[(&str, &str)]) -> Result<(), String> {
    agrees(program, settings, |target, level, expected| {
        program.check_stages(target, level, |actual| first_difference(actual, expected))
    })
}

fn code_keeps_meaning(program: &Program, settings: &[(&str, &str)]) -> Result<(), String> {
    agrees(program, settings, |target, level, expected| {
        if !target.runs_here() {
            return target.compile(&[level], &program.text).map(drop);
        }
        let complaint = match program.execute(target, &[level]).and_then(|actual| first_difference(&actual, expected)) {
            // BPF's stack is small, and a program that outgrows it is rightly refused.
            Err(complaint) if !(target.is_bpf() && complaint.contains("512")) => complaint,
            _ => return Ok(()),
        };
        program.check_stages(target, level, |actual| first_difference(actual, expected)).and(Err(complaint))
    })
}

macro_rules! properties {
    ($($name:ident: $features:expr, $settings:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn stages() {
                check(CASES, |recipe: Recipe<{ $features }>| {
                    stages_keep_meaning(&program(&recipe), &[$settings[1], $settings[$settings.len() - 1]])
                });
            }

            #[test]
            fn code() {
                check(CASES, |recipe: Recipe<{ $features }>| code_keeps_meaning(&program(&recipe), $settings));
            }
        }
    )*};
}

properties! {
    integers: NATIVE, X86;
    accesses: NATIVE | ACCESSES, X86;
    wide: NATIVE | WIDE, X86;
    floats: NATIVE | FLOATS, X86;
    vectors: NATIVE | VECTORS, X86;
    mixed: EVERYTHING, X86;
    mixed_accesses: EVERYTHING | ACCESSES, X86;
    bpf_integers: PORTABLE, BPF;
    bpf_accesses: PORTABLE | ACCESSES, BPF;
}

fn reads_back<const FEATURES: Features>(stop_after: &str) {
    check(CASES, |recipe: Recipe<FEATURES>| {
        let program = program(&recipe);
        agrees(&program, &X86[..2], |target, level, expected| {
            let printed = target.compile(&[level, "--emit=llvm", stop_after], &program.text)?;
            let text = String::from_utf8(printed).map_err(|error| error.to_string())?;
            let read_back = Program { text, calls: program.calls.clone() };
            first_difference(&read_back.interpret(target).map_err(|error| error.to_string())?, expected)
        })
    });
}

#[test]
fn printed_ir_reads_back_with_the_same_meaning() {
    reads_back::<EVERYTHING>("--stop-after=simplify");
}

/// Legal vector and float code may name rows of the instruction table, which only the selector understands.
#[test]
fn printed_integer_ir_reads_back_after_the_last_stage() {
    reads_back::<{ NATIVE | WIDE }>("--stop-after=finish");
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    check(CASES, |recipe: Recipe<EVERYTHING>| {
        let compile = |threads| Target("x86-64").compile(&["-O2", threads], &recipe.text());
        if compile("-j1")? == compile("-j3")? { Ok(()) } else { Err("the objects differ".into()) }
    });
}
