//! Runs one program in the interpreter and as compiled code, so that tests can compare them.
//!
//! The compiler and x86-64 code run in processes of their own, so a crash or an endless loop fails one test only.

mod bpf;
pub mod emulated;
mod native;

use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use chainsel::ir::Module;
use chainsel::{ErrorKind, Interpreter, OptLevel, Options};

/// Far more processor time than any test needs; it only ends endless loops.
const PROCESSOR_SECONDS: u64 = 120;

/// A target and perhaps a CPU, spelled `x86-64`, `x86-64/v3`, `aarch64`, `bpf/v4` or `bpfeb`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Target<'a>(pub &'a str);

/// IR text, and calls to make in turn. Each names a `void (ptr)` function, and gives the memory behind that pointer:
/// a multiple of 64 bytes, and at most a page.
pub struct Program {
    pub text: String,
    pub calls: Vec<(String, Vec<u8>)>,
}

/// The memory as each call left it.
pub type Outcome<E = String> = Result<Vec<Vec<u8>>, E>;

impl Target<'_> {
    pub fn is_bpf(self) -> bool {
        self.0.starts_with("bpf")
    }

    pub fn is_aarch64(self) -> bool {
        self.0.starts_with("aarch64")
    }

    fn cpu(self) -> Option<String> {
        self.0.split_once('/').map(|(_, cpu)| cpu.to_owned())
    }

    /// Adds a triple and a data layout unless the text has its own. Lines keep their numbers.
    pub fn aim(self, text: &str) -> String {
        let (triple, layout) = match self.0.split('/').next() {
            _ if text.lines().any(|line| line.starts_with("target ")) => return text.to_owned(),
            Some("aarch64") => ("aarch64-unknown-linux-gnu", "e-m:e-i64:64-i128:128-n32:64-S128"),
            Some("bpf") => ("bpfel", "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
            Some("bpfeb") => ("bpfeb", "E-m:e-p:64:64-i64:64-i128:128-n32:64-S128"),
            _ => ("x86_64-unknown-linux-gnu", "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"),
        };
        format!("target datalayout = \"{layout}\" target triple = \"{triple}\" {text}")
    }

    /// Whether this machine can run the target's code.
    pub fn runs_here(self) -> bool {
        self.is_bpf() || self.is_aarch64() || native::has_cpu(self.cpu().as_deref())
    }

    /// The library's options for this CPU and level, with every checker on.
    pub fn options(self, level: &str) -> Options {
        let options = Options::new().verify(true).level(match level {
            "-O0" => OptLevel::None,
            "-O1" => OptLevel::Light,
            _ => OptLevel::Speed,
        });
        self.cpu().into_iter().fold(options, Options::cpu)
    }

    /// Runs `chainsel` on the text, with every checker on. `args` come first.
    pub fn chainsel(self, args: &[&str], text: &str) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(self.aim(text).as_bytes()).and_then(|()| input.rewind()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_chainsel"));
        command.args(args).args(self.cpu().map(|cpu| format!("-mcpu={cpu}"))).args(["--verify", "-"]).stdin(input);
        run_bounded(command)
    }

    /// What `chainsel` writes for the text.
    pub fn compile(self, args: &[&str], text: &str) -> Result<Vec<u8>, String> {
        succeeded(self.chainsel(&[args, &["-o", "-"]].concat(), text))
    }
}

impl Program {
    pub fn interpret(&self, target: Target) -> Outcome<chainsel::Error> {
        self.run_in(&mut Interpreter::new(&Module::parse(target.aim(&self.text).as_bytes())?)?)
    }

    /// Interprets the program after each stage, until `check` complains. Tells of each stage whether it was run: one
    /// is passed over if it leaves something that the interpreter does not have, such as a machine instruction.
    pub fn check_stages(
        &self,
        target: Target,
        level: &str,
        check: impl Fn(&[Vec<u8>]) -> Result<(), String>,
    ) -> Result<Vec<bool>, String> {
        let stages = Module::parse(target.aim(&self.text).as_bytes())
            .and_then(|module| Interpreter::after_each_stage(&module, &target.options(level)));
        let run = |(stage, mut interpreter)| {
            match self.run_in(&mut interpreter) {
                Err(error) if error.kind() == ErrorKind::Unsupported => Ok(false),
                outcome => {
                    outcome.map_err(|error| error.to_string()).and_then(|memories| check(&memories)).map(|()| true)
                }
            }
            .map_err(|complaint| format!("interpreted after `{stage}`: {complaint}"))
        };
        stages.map_err(|error| error.to_string())?.into_iter().map(run).collect()
    }

    fn run_in(&self, interpreter: &mut Interpreter) -> Outcome<chainsel::Error> {
        interpreter.set_step_limit(5_000_000);
        let call = |(name, memory): &(String, Vec<u8>)| {
            let address = interpreter.allocate(memory)?;
            interpreter.call(name, &[address])?;
            Ok(interpreter.read(address, memory.len())?.to_vec())
        };
        self.calls.iter().map(call).collect()
    }

    /// Compiles the program and runs it.
    pub fn execute(&self, target: Target, flags: &[&str]) -> Outcome {
        if target.is_aarch64() {
            return emulated::execute(self, target, flags);
        }
        if !target.is_bpf() {
            return native::execute(self, target, flags);
        }
        let mut image = bpf::Image::link(&target.compile(flags, &self.text)?)?;
        self.calls.iter().map(|(name, memory)| image.call(name, memory)).collect()
    }
}

pub fn run_bounded(mut command: Command) -> Output {
    let limit = libc::rlimit { rlim_cur: PROCESSOR_SECONDS, rlim_max: PROCESSOR_SECONDS };
    // SAFETY: `setrlimit` is a bare system call, which may be made between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            Ok(())
        })
    };
    command.output().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()))
}

/// The standard output, or else the status and the standard error.
pub fn succeeded(output: Output) -> Result<Vec<u8>, String> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr)))
}
