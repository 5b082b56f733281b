//! Finding and timing other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

pub const CHAINSEL: &str = env!("CARGO_BIN_EXE_chainsel");

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The newest release of an LLVM tool on the path whose IR chainsel reads.
pub fn llvm_tool(name: &str) -> Option<PathBuf> {
    let names = (19..=22).rev().map(|release| format!("{name}-{release}")).chain([name.to_owned()]);
    names.map(PathBuf::from).find(|tool| Command::new(tool).arg("--version").output().is_ok())
}

/// A command for chainsel, on one thread, or for `llc`.
pub fn compile(compiler: &Path, level: &str, ir: &Path, object: &Path) -> Command {
    let mut command = Command::new(compiler);
    command.args([level, "-filetype=obj", "-relocation-model=pic"]).arg(ir).arg("-o").arg(object);
    command.args((compiler == Path::new(CHAINSEL)).then_some("-j1"));
    command
}

fn time_of_children() -> Duration {
    // SAFETY: zeros are a valid `rusage`, and the call writes no more than one.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32))
        .sum()
}

/// Runs a command, which must succeed, and gives what it printed.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", output.status);
    output.stdout
}

/// The user and system time of the fastest run, and what it printed.
pub fn least_processor_time(command: &mut Command, runs: usize) -> (Duration, Vec<u8>) {
    let once = |_| {
        let before = time_of_children();
        let printed = run(command);
        (time_of_children() - before, printed)
    };
    (0..runs).map(once).min().unwrap()
}
