//! What must hold of every generated program.

use chainsel::{Error, ErrorKind, Module, RelocationModel, Report};

use crate::common::{Program, Target};
use crate::generate::{
    ACCESSES, COMPARISONS, FLOATS, Features, LOOPS, NATIVE, NO_X87, PORTABLE, Recipe, VECTORS, WIDE,
};
use crate::seeded;
use crate::tally::Tally;

const EVERYTHING: Features = NATIVE | WIDE | FLOATS | VECTORS;

/// All that the loop passes count.
const LOOP_REWRITES: &[&str] = &[
    "rotate-loop",
    "hoist-value",
    "hoist-load",
    "peel-checks",
    "peel-trip",
    "promote-loads",
    "promote-stores",
    "widen-variable",
    "merge-variables",
    "exit-value",
    "fill-idiom",
    "copy-idiom",
    "delete-loop",
    "unswitch-loop",
    "move-range-check",
    "rebase-address",
    "reduce-strength",
    "replace-exit-test",
    "unroll-evenly",
    "unroll-with-remainder",
];

/// A target with its CPU, and a level.
type Setting = (&'static str, &'static str);
type Verdict = Result<(), String>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Family {
    #[value(name = "x86-64")]
    X86,
    #[value(name = "aarch64")]
    AArch64,
    Bpf,
}

impl Family {
    fn settings(self) -> &'static [Setting] {
        match self {
            Family::X86 => &[
                ("x86-64", "-O0"),
                ("x86-64", "-O2"),
                ("x86-64/v2", "-O2"),
                ("x86-64/v3", "-O0"),
                ("x86-64/v3", "-O1"),
                ("x86-64/v3", "-O2"),
                ("x86-64/v4", "-O2"),
            ],
            Family::AArch64 => &[("aarch64", "-O0"), ("aarch64", "-O2"), ("aarch64/neoverse-n1", "-O2")],
            Family::Bpf => &[
                ("bpf", "-O0"),
                ("bpf", "-O2"),
                ("bpf/v1", "-O2"),
                ("bpf/v2", "-O2"),
                ("bpf/v4", "-O2"),
                ("bpfeb/v4", "-O2"),
            ],
        }
    }

    /// Those that `settings` does not have at both levels.
    fn other_cpus(self) -> &'static [&'static str] {
        match self {
            Family::X86 => &["x86-64/v2", "x86-64/sandybridge"],
            Family::AArch64 => &["aarch64/neoverse-n1"],
            Family::Bpf => &["bpf/v1", "bpfeb/v2", "bpf/v4"],
        }
    }
}

pub struct Property {
    pub name: String,
    pub family: Family,
    /// The share of the stages that the interpreter may have to pass over.
    pub skippable_percent: u64,
    /// The rewrites that some program must have led to.
    pub must_fire: &'static [&'static str],
    /// Tries the program of one seed. A failure is a report with the shrunk program.
    pub attempt: Box<dyn Fn(u64) -> Result<Tally, String> + Send>,
}

fn property<const FEATURES: Features>(
    name: &str,
    family: Family,
    holds: fn(&Program, Family, &mut Tally) -> Verdict,
) -> Property {
    let attempt = move |seed| {
        seeded::attempt(seed, |recipe: Recipe<FEATURES>| {
            let mut tally = Tally::default();
            holds(&Program { text: recipe.text(), calls: recipe.calls() }, family, &mut tally).map(|()| tally)
        })
    };
    // From `legalize` on, which is eight stages of twelve, most vector code and some float code names machine
    // instructions. BPF's last stages may too.
    let skippable_percent = match family {
        Family::Bpf => 10,
        _ if FEATURES & VECTORS != 0 => 67,
        _ if FEATURES & FLOATS != 0 => 52,
        // Now and then the combiner makes a vector of scalar accesses, whose shuffles become machine instructions.
        _ => 15,
    };
    Property { name: name.to_owned(), family, skippable_percent, must_fire: &[], attempt: Box::new(attempt) }
}

fn of_programs<const FEATURES: Features>(kind: &str, family: Family) -> [Property; 3] {
    [
        property::<FEATURES>(&format!("{kind}::stages"), family, stages_keep_meaning),
        property::<FEATURES>(&format!("{kind}::code"), family, code_keeps_meaning),
        property::<FEATURES>(&format!("{kind}::levels"), family, both_levels_accept),
    ]
}

pub fn all() -> Vec<Property> {
    use Family::{AArch64, Bpf, X86};
    let by_kind = [
        of_programs::<NATIVE>("integers", X86),
        of_programs::<{ NATIVE | ACCESSES }>("accesses", X86),
        of_programs::<{ NATIVE | LOOPS }>("loops", X86),
        of_programs::<{ NATIVE | COMPARISONS }>("comparisons", X86),
        of_programs::<{ NATIVE | WIDE }>("wide", X86),
        of_programs::<{ NATIVE | FLOATS }>("floats", X86),
        of_programs::<{ NATIVE | VECTORS }>("vectors", X86),
        of_programs::<EVERYTHING>("mixed", X86),
        of_programs::<{ EVERYTHING | ACCESSES }>("mixed_accesses", X86),
        of_programs::<PORTABLE>("bpf_integers", Bpf),
        of_programs::<{ PORTABLE | ACCESSES }>("bpf_accesses", Bpf),
    ];
    let others = [
        property::<{ NATIVE | ACCESSES }>("aarch64_accesses::code", AArch64, code_keeps_meaning),
        property::<{ NATIVE | LOOPS | COMPARISONS }>("aarch64_loops::code", AArch64, code_keeps_meaning),
        property::<{ EVERYTHING | NO_X87 }>("aarch64_mixed::code", AArch64, code_keeps_meaning),
        property::<EVERYTHING>("printed_ir_reads_back_with_the_same_meaning", X86, |program, family, tally| {
            reads_back(program, family, "--stop-after=simplify", tally)
        }),
        // Legal vector and float code may name rows of the instruction table, which only the selector understands.
        property::<{ NATIVE | WIDE }>("printed_integer_ir_reads_back_at_the_end", X86, |program, family, tally| {
            reads_back(program, family, "--stop-after=finish", tally)
        }),
        property::<EVERYTHING>("any_number_of_threads_gives_the_same_bytes", X86, threads_change_nothing),
        Property {
            must_fire: LOOP_REWRITES,
            ..property::<{ NATIVE | LOOPS }>("loops::every_rewrite_fires", X86, count_loop_rewrites)
        },
    ];
    by_kind.into_iter().flatten().chain(others).collect()
}

fn first_difference(actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Verdict {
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
    settings: &[Setting],
    mut run: impl FnMut(Target, &str, &[Vec<u8>]) -> Verdict,
) -> Verdict {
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

/// Compiles in this process, which gives an error its kind.
fn compile(program: &Program, target: Target, level: &str, model: RelocationModel) -> chainsel::Result<Report> {
    let module = Module::parse(target.aim(&program.text))?;
    Ok(module.emit_object(&target.options(level).relocation_model(model))?.report)
}

/// BPF's stack is small, and a program that outgrows it is rightly refused.
fn is_too_large(target: Target, error: &Error) -> bool {
    target.is_bpf() && error.kind() == ErrorKind::Limit
}

fn stages_keep_meaning(program: &Program, family: Family, tally: &mut Tally) -> Verdict {
    let settings = family.settings();
    agrees(program, &[settings[1], settings[settings.len() - 1]], |target, level, expected| {
        let stages = program.check_stages(target, level, |actual| first_difference(actual, expected))?;
        let skipped_stages = stages.iter().filter(|&&was_run| !was_run).count() as u64;
        *tally += Tally { runs: 1, stages: stages.len() as u64, skipped_stages, ..Tally::default() };
        Ok(())
    })
}

fn code_keeps_meaning(program: &Program, family: Family, tally: &mut Tally) -> Verdict {
    agrees(program, family.settings(), |target, level, expected| {
        tally.runs += 1;
        if !target.runs_here() {
            tally.not_executed += 1;
            return target.compile(&[level], &program.text).map(drop);
        }
        let outcome = program.execute(target, &[level]);
        let refusal = || compile(program, target, level, RelocationModel::default()).err();
        if outcome.is_err() && target.is_bpf() && refusal().is_some_and(|error| is_too_large(target, &error)) {
            tally.discarded += 1;
            return Ok(());
        }
        // The stage at fault, if there is one, says more than the wrong result.
        outcome.and_then(|actual| first_difference(&actual, expected)).or_else(|complaint| {
            program.check_stages(target, level, |actual| first_difference(actual, expected)).and(Err(complaint))
        })
    })
}

/// Every generated program is valid, so no level may refuse one. Nor is any large enough to spend a budget.
fn both_levels_accept(program: &Program, family: Family, tally: &mut Tally) -> Verdict {
    let models = [RelocationModel::Static, RelocationModel::default()].into_iter().cycle();
    for (&name, model) in family.other_cpus().iter().zip(models) {
        for level in ["-O0", "-O2"] {
            tally.runs += 1;
            match compile(program, Target(name), level, model) {
                Err(error) if is_too_large(Target(name), &error) => tally.discarded += 1,
                Err(error) => return Err(format!("{name} {level}, {model:?}: {:?}: {error}", error.kind())),
                Ok(report) => {
                    if let Some((budget, _)) = report.spent_budgets().next() {
                        return Err(format!("{name} {level}, {model:?}: the budget for {budget} is spent"));
                    }
                }
            }
        }
    }
    Ok(())
}

/// The other properties of loops try the same programs, and would say little of a pass that never changed one.
fn count_loop_rewrites(program: &Program, _: Family, tally: &mut Tally) -> Verdict {
    let target = Target("x86-64");
    let module = Module::parse(target.aim(&program.text)).map_err(|error| error.to_string())?;
    let output = module.emit_object(&target.options("-O2").stats(true)).map_err(|error| error.to_string())?;
    tally.runs += 1;
    for (name, _) in output.report.counts() {
        tally.fired |= LOOP_REWRITES.iter().position(|&known| known == name).map_or(0, |index| 1 << index);
    }
    Ok(())
}

fn reads_back(program: &Program, family: Family, stop_after: &str, tally: &mut Tally) -> Verdict {
    agrees(program, &family.settings()[..2], |target, level, expected| {
        tally.runs += 1;
        let printed = target.compile(&[level, "--emit=llvm", stop_after], &program.text)?;
        let text = String::from_utf8(printed).map_err(|error| error.to_string())?;
        let read_back = Program { text, calls: program.calls.clone() };
        first_difference(&read_back.interpret(target).map_err(|error| error.to_string())?, expected)
    })
}

fn threads_change_nothing(program: &Program, _: Family, tally: &mut Tally) -> Verdict {
    tally.runs += 1;
    let compile = |threads| Target("x86-64").compile(&["-O2", threads], &program.text);
    if compile("-j1")? == compile("-j3")? { Ok(()) } else { Err("the objects differ".into()) }
}
