//! The run time of small kernels from the builder, through the JIT and through `opt -O2` and `llc -O2`.
//!
//! `cargo bench --bench kernels -- NAME...` runs some of them. Each leaves its IR and both compilers' assembly in
//! `target/tmp`.

mod kernels;
mod runtime;
#[expect(dead_code)]
#[path = "../compile/tools.rs"]
mod tools;

use std::ffi::CString;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use chainsel::Options;
use chainsel::jit::Jit;

use kernels::{Contents, KERNELS, Kernel};
use runtime::Array;
use tools::{llvm_tool, run, scratch};

type Entry = unsafe extern "C" fn(*const Array, *const Array, *const Array, i64) -> i64;

/// Each figure is the median of so many batches of calls. They are short, so that most escape all disturbance.
const BATCHES: usize = 2000;
const CALLS: u32 = 20;

fn options() -> Options {
    Options::new().cpu("x86-64")
}

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let llvm = llvm_tool("opt").zip(llvm_tool("llc"));
    let mut ratios = Vec::new();
    for kernel in KERNELS.iter().filter(|kernel| names.is_empty() || names.iter().any(|name| name == kernel.name)) {
        let file = |extension| scratch(&format!("{}.{extension}", kernel.name));
        std::fs::write(file("ll"), kernel.module().emit_llvm(&options(), Some("read")).unwrap().contents).unwrap();
        std::fs::write(file("s"), kernel.module().emit_assembly(&options()).unwrap().contents).unwrap();
        let jit = Jit::new(&options()).unwrap();
        let _unit = jit.add(kernel.module()).unwrap();
        // SAFETY: that is the signature of every kernel.
        let ours = unsafe { std::mem::transmute::<*const u8, Entry>(jit.address("kernel").unwrap()) };
        let Some((opt, llc)) = &llvm else {
            let time = median_time(&batches(kernel, [ours]), 0);
            println!("{:12} {time:9.2?}; opt and llc are not installed", kernel.name);
            continue;
        };
        let theirs = through_llvm(opt, llc, &file("ll"));
        assert!(outcome(kernel, ours) == outcome(kernel, theirs), "`{}` has two different results", kernel.name);
        let batches = batches(kernel, [ours, theirs]);
        // The two halves of a batch run at nearly the same clock speed, however much that changes meanwhile.
        let ratio = median(batches.iter().map(|[ours, theirs]| ours / theirs));
        let [ours, theirs] = [0, 1].map(|which| median_time(&batches, which));
        println!("{:12} {ours:9.2?}, LLVM {theirs:9.2?}: {ratio:.2}", kernel.name);
        ratios.push(ratio);
    }
    if !ratios.is_empty() {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("geometric mean {mean:.2}, worst {:.2}", ratios.iter().copied().fold(0.0, f64::max));
    }
}

/// Compiles a file of IR to a shared library, which stays loaded.
fn through_llvm(opt: &Path, llc: &Path, ir: &Path) -> Entry {
    let [optimized, assembly, library] = ["llvm.ll", "llvm.s", "so"].map(|extension| ir.with_extension(extension));
    let no_vectors = ["-vectorize-loops=false", "-vectorize-slp=false"];
    run(Command::new(opt).args(["-O2", "-S"]).args(no_vectors).arg(ir).arg("-o").arg(&optimized));
    run(Command::new(llc).args(["-O2", "-relocation-model=pic"]).arg(&optimized).arg("-o").arg(&assembly));
    run(Command::new("cc").arg("-shared").arg(&assembly).arg("-o").arg(&library));
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: the library has no code but the kernel's, and that has the signature of every kernel.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null(), "{} does not load", library.display());
        std::mem::transmute::<*mut libc::c_void, Option<Entry>>(libc::dlsym(handle, c"kernel".as_ptr())).unwrap()
    }
}

/// Calls a kernel so many times, and gives its last result.
fn call(entry: Entry, contents: &mut [Contents; 3], n: i64, calls: u32) -> i64 {
    let [x, y, z] =
        contents.each_mut().map(|(words, length)| Array { length: *length as u64, data: words.as_mut_ptr().cast() });
    // SAFETY: a kernel checks each index against the length of its array.
    (0..calls).fold(0, |_, _| unsafe { entry(&x, &y, &z, n) })
}

/// What one call returns, and leaves in the arrays.
fn outcome(kernel: &Kernel, entry: Entry) -> (i64, [Contents; 3]) {
    let (mut contents, n) = (kernel.inputs)();
    (call(entry, &mut contents, n, 1), contents)
}

/// For each batch, the seconds that one call of each takes. They take turns, on the same arrays.
fn batches<const COUNT: usize>(kernel: &Kernel, entries: [Entry; COUNT]) -> Vec<[f64; COUNT]> {
    let (mut contents, n) = (kernel.inputs)();
    let mut time = |entry| {
        let start = Instant::now();
        call(entry, &mut contents, n, CALLS);
        start.elapsed().as_secs_f64() / f64::from(CALLS)
    };
    (0..BATCHES).map(|_| entries.map(&mut time)).collect()
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

fn median_time<const COUNT: usize>(batches: &[[f64; COUNT]], which: usize) -> Duration {
    Duration::from_secs_f64(median(batches.iter().map(|times| times[which])))
}
