//! `examples/wasm` beside Wasmtime's Cranelift, on the same modules. Both validate them, and both pay for a sandbox
//! of guard pages and for a stack limit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::programs::{PROGRAMS, ROUNDS, fetch_sources, folder, translate};
use crate::tools::{self, CHAINSEL, least_processor_time, llvm_tool, scratch};

const WASI_FLAGS: &str = "--target=wasm32-wasi -msimd128 -Iwasi -D_WASI_EMULATED_SIGNAL \
                          -D_WASI_EMULATED_PROCESS_CLOCKS -lwasi-emulated-signal -lwasi-emulated-process-clocks \
                          -Wl,--strip-all,-z,stack-size=1048576";

const LEVELS: [&str; 2] = ["-O1", "-O2"];

struct Times {
    compiling: Duration,
    /// To compile and then run.
    whole: Duration,
}

impl Times {
    const UNKNOWN: Times = Times { compiling: Duration::MAX, whole: Duration::MAX };

    fn lower_to(&mut self, other: Times) {
        self.compiling = self.compiling.min(other.compiling);
        self.whole = self.whole.min(other.whole);
    }

    fn running(&self) -> Duration {
        self.whole.saturating_sub(self.compiling)
    }
}

pub fn run() {
    let has_wasmtime =
        Command::new("python3").args(["-c", "import wasmtime"]).output().is_ok_and(|it| it.status.success());
    let builds = |clang: PathBuf| {
        fetch_sources();
        PROGRAMS.iter().all(|name| translate(&clang, name, "wasm", WASI_FLAGS))
    };
    if !has_wasmtime || !llvm_tool("clang").is_some_and(builds) {
        return println!(
            "\nWebAssembly is left out, since it needs a clang that links for WASI and Python's `wasmtime`"
        );
    }
    let mut build = Command::new(env!("CARGO"));
    tools::run(build.args(["build", "--quiet", "--profile=bench", "--example=wasm"]));
    let example = PathBuf::from(CHAINSEL).with_file_name("examples/wasm");
    for program in PROGRAMS {
        let [module, printed] = ["wasm", "txt"].map(|extension| scratch(&format!("{program}.{extension}")));
        let mut theirs = Times::UNKNOWN;
        let mut ours = LEVELS.map(|_| Times::UNKNOWN);
        for _ in 0..ROUNDS {
            theirs.lower_to(cranelift(&module, &printed));
            for (level, least) in LEVELS.into_iter().zip(&mut ours) {
                let time = |args: &[&str]| least_processor_time(Command::new(&example).args(args).arg(&module), 1);
                let (whole, output) = time(&[level]);
                assert_eq!(output, std::fs::read(&printed).unwrap(), "{program} prints something else at {level}");
                least.lower_to(Times { compiling: time(&[level, "--compile-only"]).0, whole });
            }
        }
        println!("\n{program}.wasm");
        println!("  Cranelift    compiles in {:8.2?} and runs in {:8.2?}", theirs.compiling, theirs.running());
        for (level, own) in LEVELS.into_iter().zip(ours) {
            let faster = theirs.compiling.div_duration_f64(own.compiling);
            let running = own.running().div_duration_f64(theirs.running());
            println!(
                "  chainsel {level} compiles in {:8.2?}, {faster:.2} times as fast; run time {running:.3}",
                own.compiling
            );
        }
    }
}

/// What the program prints goes to a file.
fn cranelift(module: &Path, printed: &Path) -> Times {
    let output = tools::run(Command::new("python3").arg(folder().join("cranelift.py")).args([module, printed]));
    let output = String::from_utf8(output).unwrap();
    let mut times = output.split_whitespace().map(|seconds| Duration::from_secs_f64(seconds.parse().unwrap()));
    let compiling = times.next().unwrap();
    Times { compiling, whole: compiling + times.next().unwrap() }
}
