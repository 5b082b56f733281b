//! `examples/wasm` beside Wasmtime's Cranelift, on the same modules. Both validate them, and both pay for a sandbox
//! of guard pages and for a stack limit.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::programs::{PROGRAMS, ROUNDS, fetch_sources, folder, translate};
use crate::tools::{self, CHAINSEL, least_processor_time, llvm_tool, scratch};

const WASI_FLAGS: &str = "--target=wasm32-wasi -msimd128 -Iwasi -D_WASI_EMULATED_SIGNAL \
                          -D_WASI_EMULATED_PROCESS_CLOCKS -lwasi-emulated-signal -lwasi-emulated-process-clocks \
                          -Wl,--strip-all,-z,stack-size=1048576";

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
        let mut least = [Duration::MAX; 4];
        for _ in 0..ROUNDS {
            let script = folder().join("cranelift.py");
            let theirs = String::from_utf8(tools::run(Command::new("python3").arg(script).args([&module, &printed])));
            let theirs: Vec<f64> = theirs.unwrap().split_whitespace().map(|time| time.parse().unwrap()).collect();
            let compiling = least_processor_time(Command::new(&example).arg("--compile-only").arg(&module), 1).0;
            let (whole, output) = least_processor_time(Command::new(&example).arg(&module), 1);
            assert_eq!(output, std::fs::read(&printed).unwrap(), "{program} prints something else");
            let times = [Duration::from_secs_f64(theirs[0]), Duration::from_secs_f64(theirs[1]), compiling, whole];
            least = std::array::from_fn(|index| least[index].min(times[index]));
        }
        let [their_compiling, their_running, compiling, whole] = least;
        let running = whole.saturating_sub(compiling);
        println!("\n{program}.wasm");
        println!("  Cranelift compiles in {their_compiling:8.2?} and runs in {their_running:8.2?}");
        println!("  chainsel  compiles in {compiling:8.2?} and runs in {running:8.2?}");
        let faster = their_compiling.div_duration_f64(compiling);
        println!("  {faster:.2} times as fast to compile; run time {:.3}", running.div_duration_f64(their_running));
    }
}
