//! Runs AArch64 code: linked by the cross compiler's driver, under QEMU.

use std::path::Path;
use std::process::Command;

use super::{Outcome, Program, Target, native, run_bounded, succeeded};

pub const C_COMPILER: &str = "aarch64-linux-gnu-gcc";

pub fn command(program: &Path) -> Command {
    let mut qemu = Command::new("qemu-aarch64");
    qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(program);
    qemu
}

pub fn execute(program: &Program, target: Target, flags: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] = ["test.o", "test"].map(|name| folder.path().join(name));
    std::fs::write(&object, target.compile(flags, &native::with_main(program))?).unwrap();
    let mut link = Command::new(C_COMPILER);
    link.arg(&object).args(["-Wl,--as-needed", "-lm", "-latomic", "-o"]).arg(&linked);
    link.args(flags.contains(&"-relocation-model=static").then_some("-no-pie"));
    succeeded(run_bounded(link))?;
    native::memories(program, &succeeded(run_bounded(command(&linked)))?)
}
