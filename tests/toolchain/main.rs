//! Bitcode, linking, code models, and the command in the place of other tools.
//!
//! The tests that are marked as ignored need clang 15 and 22, and `.ci/run` runs them.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bitcode;
mod cargo;
mod cc;
mod linking;
mod reach;

use std::path::{Path, PathBuf};
use std::process::Command;

/// A folder in which shell commands run, with `chainsel` and the links to it on their path.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::Builder::new().prefix("with blank").tempdir().unwrap());
        std::fs::create_dir(folder.path("bin")).unwrap();
        for name in ["chainsel", "chainsel-cc", "chainsel-rust-linker", "bpf-linker"] {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_chainsel"), folder.path("bin").join(name)).unwrap();
        }
        for (name, text) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Whether the commands succeed, and their two streams of output.
    fn attempt(&self, commands: &str) -> (bool, String, String) {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let output =
            Command::new("sh").args(["-ec", commands]).current_dir(&self.0).env("PATH", path).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        (output.status.success(), out, errors)
    }

    #[track_caller]
    fn run(&self, commands: &str) -> String {
        let (succeeded, out, errors) = self.attempt(commands);
        assert!(succeeded, "{commands}\n{out}{errors}");
        out
    }

    #[track_caller]
    fn fails(&self, commands: &str, message: &str) {
        let (succeeded, _, errors) = self.attempt(commands);
        assert!(!succeeded && errors.contains(message), "{commands}\n{errors}");
    }
}
