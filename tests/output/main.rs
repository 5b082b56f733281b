//! Objects, assembly text, debug information and the JIT.

#![cfg(target_os = "linux")]
// On an Arm host only the tests of the JIT run.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_imports))]

#[cfg(target_arch = "x86_64")]
mod debug;
#[cfg(target_arch = "x86_64")]
mod faults;
#[cfg(target_arch = "x86_64")]
mod hardening;
mod jit;
#[cfg(target_arch = "x86_64")]
mod objects;
mod pages;
mod runtime;
mod traps;
#[cfg(target_arch = "x86_64")]
mod unwritable;
#[cfg(target_arch = "x86_64")]
mod variables;

use std::path::PathBuf;
use std::process::Command;

use chainsel::{Module, Options};

fn parse(text: &str) -> Module {
    Module::parse(text).unwrap_or_else(|error| panic!("line {:?}: {error}", error.line()))
}

/// A folder in which programs are built and run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Compiles to assembly or to an object, as the name says.
    fn compile(&self, name: &str, text: &str, options: &Options) {
        match name.ends_with(".s") {
            true => self.write(name, parse(text).emit_assembly(options).unwrap().contents),
            false => self.write(name, parse(text).emit_object(options).unwrap().contents),
        }
    }

    /// The output of a program that must succeed.
    fn run(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> String {
        let output = Command::new(program).args(args).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Links a program, with no warning, and gives its output.
    fn link_and_run(&self, args: &[&str]) -> String {
        self.run("cc", &[args, &["-pthread", "-Wl,--fatal-warnings,-rpath,$ORIGIN", "-o", "program"]].concat());
        self.run(self.path("program"), &[])
    }
}
