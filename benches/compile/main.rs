//! Compile time by stage, its growth with a function's size, and compile time, run time and size beside `llc` and
//! Cranelift.
//!
//! `cargo bench -- WORD...` runs the parts named `stages`, `growth`, `rivals`, `programs` or `wasm`. A word that ends in `.ll` is one
//! more input for `stages`.

mod chart;
mod inputs;
mod programs;
mod rivals;
mod shapes;
mod tools;
mod wasm;

use std::path::Path;
use std::time::{Duration, Instant};

use chainsel::{Module, OptLevel, Options};

use tools::{CHAINSEL, compile, least_processor_time, llvm_tool, scratch};

const LEVELS: [(&str, OptLevel); 2] = [("-O2", OptLevel::Speed), ("-O0", OptLevel::None)];

fn main() {
    let args = std::env::args().skip(1).filter(|arg| !arg.starts_with('-'));
    let (files, parts): (Vec<String>, Vec<String>) = args.partition(|arg| arg.ends_with(".ll"));
    let wanted = |part: &str| parts.iter().any(|name| name == part) || parts.is_empty() && files.is_empty();
    if wanted("stages") {
        let path = scratch("everyday.ll");
        std::fs::write(&path, inputs::everyday(2000)).unwrap();
        stages(&path);
    }
    files.iter().for_each(|file| stages(Path::new(file)));
    if wanted("growth") {
        growth();
    }
    if wanted("rivals") {
        rivals::run();
    }
    if wanted("programs") {
        programs::run();
    }
    if wanted("wasm") {
        wasm::run();
    }
}

/// Prints where the time goes, and how the whole process compares with `llc`.
fn stages(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    let instructions = text.lines().filter(|line| line.starts_with("  ") && !line.starts_with("   ")).count();
    println!("\n{}: {instructions} instructions", path.file_name().unwrap().display());
    for (flag, level) in LEVELS {
        let once = |_| {
            let start = Instant::now();
            let module = Module::parse(&text).unwrap();
            let mut times = vec![("read".to_owned(), start.elapsed())];
            let report = module.emit_object(&Options::new().level(level).time_stages(true)).unwrap().report;
            times.extend(report.times().map(|(stage, time)| (stage.to_owned(), time)));
            (times, start.elapsed())
        };
        let (times, total) = (0..5).map(once).min_by_key(|(_, total)| *total).unwrap();
        for (stage, time) in times.into_iter().chain([("total".to_owned(), total)]) {
            let (each, share) = (time.as_nanos() as f64 / instructions as f64, 100.0 * time.div_duration_f64(total));
            println!("  {flag} {stage:12} {each:7.0} ns an instruction {share:5.1} %");
        }
        let time = |compiler: &Path| least_processor_time(&mut compile(compiler, flag, path, &scratch("out.o")), 3).0;
        let ours = time(Path::new(CHAINSEL));
        match llvm_tool("llc").map(|llc| time(&llc)) {
            Some(llc) => {
                println!("  {flag} process {ours:.2?}, llc {llc:.2?}: {:.2} times as fast", llc.div_duration_f64(ours))
            }
            None => println!("  {flag} process {ours:.2?}; llc is not installed"),
        }
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let on_threads = |threads| fastest(&text, &Options::new().threads(threads));
    println!(
        "  -O2 on {cores} threads: {:.2} of the wall time on one",
        on_threads(cores).div_duration_f64(on_threads(1))
    );
}

fn fastest(text: &str, options: &Options) -> Duration {
    let once = |_| {
        let start = Instant::now();
        Module::parse(text).unwrap().emit_object(options).unwrap();
        start.elapsed()
    };
    (0..3).map(once).min().unwrap()
}

fn growth() {
    println!("\nOne function of 5,000 and of 50,000 steps; linear growth is 10");
    for (name, shape) in shapes::SHAPES {
        for (flag, level) in LEVELS {
            let [small, large] = [5000, 50_000].map(|steps| fastest(&shape(steps), &Options::new().level(level)));
            println!("  {flag} {name:16} {small:8.1?} {large:8.1?} {:5.1}", large.div_duration_f64(small));
        }
    }
}
