//! Compiles and runs WebAssembly: the 2.0 core with SIMD, and enough of WASI for a C program.
//!
//! ```text
//! $ clang --target=wasm32-wasi -O2 hello.c -o hello.wasm
//! $ cargo run --release --example wasm hello.wasm
//! ```
//!
//! `module` decodes, `translate` builds each function, `instance` links and `store` calls; `layout` is what compiled
//! code and the rest agree on. The translation is naive, one instruction at a time, and all optimizing is chainsel's.
//!
//! WebAssembly comes from an optimizer, so the default level is `-O1`.
//!
//! A program gets its arguments, the clocks, random bytes and the three standard streams. It sees no environment, and
//! no file outside the folders that `--dir` names.

mod helpers;
mod instance;
mod layout;
mod memory;
mod module;
#[cfg(test)]
mod spec;
mod store;
mod table;
mod translate;
mod wasi;

use std::io::Write;
use std::process::ExitCode;

use chainsel::{OptLevel, Options};

use layout::Trap;
use store::{Extern, Store};
use wasi::Wasi;

/// A compiler allocates many small things, and spends a tenth of its time on that with the C library's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str =
    "usage: wasm [-O0|-O1|-O2] [--compile-only] [--emit-llvm] [--perf-map] [--dir FOLDER]... FILE.wasm [ARGUMENT]...";

/// Instantiates a WASI program and calls its `_start`. Gives its exit status.
fn run(store: &mut Store, compiled: store::Compiled, wasi: Wasi) -> Result<u32> {
    let wasi = store.keep(wasi);
    let imports = compiled.module.imports.iter().map(|import| wasi.import(store, &compiled.module, import));
    let imports = imports.collect::<Result<Vec<_>>>()?;
    let outcome = store.instantiate(compiled, &imports).and_then(|instance| {
        let (Some(Extern::Memory(memory)), Some(Extern::Function(start))) =
            (instance.export("memory"), instance.export("_start"))
        else {
            return Err("a WASI program exports `memory` and `_start`".into());
        };
        wasi.attach(memory);
        store.call(&start, &[])
    });
    match outcome {
        Ok(_) => Ok(0),
        Err(error) if error.downcast_ref() == Some(&Trap::Exit) => Ok(wasi.exit_status()),
        Err(error) => Err(error),
    }
}

fn command() -> Result<u32> {
    let mut args = std::env::args().skip(1);
    let mut level = OptLevel::Light;
    let mut emit_llvm = false;
    let mut compile_only = false;
    let mut perf_map = false;
    let mut folders = Vec::new();
    let path = loop {
        match args.next().ok_or(USAGE)? {
            flag if flag == "-O0" => level = OptLevel::None,
            flag if flag == "-O1" => level = OptLevel::Light,
            flag if flag == "-O2" => level = OptLevel::Speed,
            flag if flag == "--compile-only" => compile_only = true,
            flag if flag == "--emit-llvm" => emit_llvm = true,
            flag if flag == "--perf-map" => perf_map = true,
            flag if flag == "--dir" => folders.push(args.next().ok_or(USAGE)?),
            flag if flag.starts_with('-') => return Err(USAGE.into()),
            path => break path,
        }
    };
    let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let mut store = Store::new(&Options::new().level(level))?;
    if emit_llvm {
        write!(std::io::stdout(), "{}", store.translate(&bytes)?.0)?;
        return Ok(0);
    }
    if perf_map {
        store.jit.write_perf_map()?;
    }
    let compiled = store.compile(&bytes)?;
    if compile_only {
        return Ok(0);
    }
    run(&mut store, compiled, Wasi::new(std::iter::once(path).chain(args).collect(), &folders)?)
}

fn main() -> ExitCode {
    match command() {
        Ok(status) => ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
