//! What the e-graph gains by keeping rivals until extraction, on raw IR of Lua and SQLite.

use std::process::Command;

use crate::programs::{PROGRAMS, code_size, fetch_sources, translate};
use crate::tools::{self, CHAINSEL, llvm_tool, scratch};

pub fn run() {
    let Some(clang) = llvm_tool("clang") else { return println!("\nThe rivals are left out, since they need clang") };
    fetch_sources();
    println!("\nBytes of code with rivals kept, and with the first that matches taken");
    for program in PROGRAMS {
        let flags = "-fPIE -S -emit-llvm -Xclang -disable-llvm-passes";
        assert!(translate(&clang, program, "raw.ll", flags), "clang fails on {program}");
        let size = |options: &[&str]| {
            let object = scratch("rivals.o");
            let input = scratch(&format!("{program}.raw.ll"));
            tools::run(Command::new(CHAINSEL).args(options).arg(input).arg("-o").arg(&object));
            code_size(&object)
        };
        let kept = size(&[]);
        let first = size(&["--disable-rule=keep-rivals"]);
        println!("  {program:8} {kept:8} {first:8} {:+.2} %", 100.0 * (first as f64 / kept as f64 - 1.0));
    }
}
