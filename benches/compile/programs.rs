//! Lua and SQLite, whose sources Cargo fetches and clang turns into IR.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use object::{Object, ObjectSection, SectionKind};

use crate::tools::{self, CHAINSEL, compile, least_processor_time, llvm_tool, scratch};
use crate::{chart, stages};

pub const PROGRAMS: [&str; 2] = ["lua", "sqlite"];
/// The compilers take turns, which gives each the same share of whatever else the machine is doing.
pub const ROUNDS: usize = 5;

/// One compiler's times for one program, its bytes of code, and what the program printed.
struct Outcome {
    compiling: Duration,
    running: Duration,
    size: u64,
    printed: Vec<u8>,
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs")
}

pub fn fetch_sources() {
    tools::run(Command::new(env!("CARGO")).args(["vendor", "--quiet"]).arg(scratch("sources")).current_dir(folder()));
}

pub fn run() {
    let (Some(clang), Some(llc)) = (llvm_tool("clang"), llvm_tool("llc")) else {
        return println!("\nLua and SQLite are left out, since they need clang and llc");
    };
    fetch_sources();
    let compilers = [
        ("llc -O2", &*llc, "-O2"),
        ("llc -O0", &*llc, "-O0"),
        ("chainsel -O2", Path::new(CHAINSEL), "-O2"),
        ("chainsel -O0", Path::new(CHAINSEL), "-O0"),
    ];
    let mut points: Vec<_> = compilers.iter().map(|&(name, ..)| (name, 1.0, 1.0)).collect();
    for program in PROGRAMS {
        assert!(translate(&clang, program, "ll", "-fPIE -S -emit-llvm"), "clang fails on {program}");
        stages(&scratch(&format!("{program}.ll")));
        let round =
            |_| compilers.iter().map(|&(_, compiler, level)| measure(compiler, level, program)).collect::<Vec<_>>();
        let least = |a: Vec<_>, b| a.into_iter().zip(b).map(|(a, b)| Outcome::least(a, b)).collect();
        let outcomes = (0..ROUNDS).map(round).reduce(least).unwrap();
        let reference = &outcomes[0];
        for (outcome, (name, compile_time, run_time)) in outcomes.iter().zip(&mut points) {
            assert_eq!(outcome.printed, reference.printed, "{program} prints something else with {name}");
            let faster = reference.compiling.div_duration_f64(outcome.compiling);
            let running = outcome.running.div_duration_f64(reference.running);
            let size = outcome.size as f64 / reference.size as f64;
            let time = outcome.compiling;
            println!(
                "  {name:12} compiles in {time:8.2?}, {faster:5.2} times as fast; run time {running:.3}, size {size:.3}"
            );
            *compile_time /= faster.powf(1.0 / PROGRAMS.len() as f64);
            *run_time *= running.powf(1.0 / PROGRAMS.len() as f64);
        }
    }
    let path = scratch("performance.svg");
    chart::draw(&points, &path).unwrap();
    println!("\nThe chart is in {}", path.display());
}

/// Has clang make a file with this extension of a program, unless it is there. False if clang fails.
pub fn translate(clang: &Path, program: &str, extension: &str, flags: &str) -> bool {
    let output = scratch(&format!("{program}.{extension}"));
    let mut command = Command::new(clang);
    command.current_dir(folder()).args(["-O2", "-w", "-I"]).arg(scratch("sources")).arg(format!("{program}.c"));
    output.exists()
        || command.args(flags.split(' ')).arg("-o").arg(&output).status().is_ok_and(|status| status.success())
}

fn measure(compiler: &Path, level: &str, program: &str) -> Outcome {
    let [ir, object, executable] = ["ll", "o", "exe"].map(|extension| scratch(&format!("{program}.{extension}")));
    let compiling = least_processor_time(&mut compile(compiler, level, &ir, &object), 1).0;
    tools::run(Command::new("cc").arg(&object).args(["-lm", "-o"]).arg(&executable));
    let (running, printed) = least_processor_time(&mut Command::new(executable), 3);
    Outcome { compiling, running, size: code_size(&object), printed }
}

impl Outcome {
    fn least(self, other: Outcome) -> Outcome {
        Outcome { compiling: self.compiling.min(other.compiling), running: self.running.min(other.running), ..self }
    }
}

pub fn code_size(object: &Path) -> u64 {
    let bytes = std::fs::read(object).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    file.sections().filter(|section| section.kind() == SectionKind::Text).map(|section| section.size()).sum()
}
