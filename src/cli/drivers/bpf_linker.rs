//! `chainsel bpf-linker`: the command line with which rustc links for its BPF targets.

use std::path::PathBuf;

use chainsel::{Linker, OptLevel, Options};
use clap::{ArgAction, Args, ValueEnum};

use crate::args::{Exports, cores, level_named};
use crate::input::Input;
use crate::output::{say, write};

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    Obj,
    Asm,
    LlvmIr,
}

#[derive(Args)]
#[command(version, args_override_self = true)]
pub struct Arguments {
    /// Bitcode, IR text, objects that carry bitcode, and archives of those
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What to write; of several, the first counts
    #[arg(long, value_enum, default_value = "obj", value_name = "KIND")]
    emit: Vec<Emit>,
    /// bpfel or bpfeb [default: the byte order of the inputs]
    #[arg(long, default_value = "bpf", hide_default_value = true, value_name = "TRIPLE")]
    target: String,
    /// v1 to v4; generic is v1
    #[arg(long, default_value = "generic")]
    cpu: String,
    /// Features to add or remove: +alu32
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    cpu_features: Option<String>,
    /// s and z make small code, and the others are the same
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: String,
    /// Describes types and source lines, from the inputs' debug information
    #[arg(long)]
    btf: bool,
    #[command(flatten)]
    exports: Exports,
    /// Lets functions be inlined in spite of #[inline(never)]
    #[arg(long)]
    ignore_inline_never: bool,
    /// Also writes the linked module, as IR text
    #[arg(long, value_name = "FILE")]
    dump_module: Option<PathBuf>,
    #[command(flatten)]
    _accepted: WithoutEffect,
    #[arg(long, hide = true)]
    unroll_loops: bool,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    llvm_args: Vec<String>,
}

/// These adjust bpf-linker's log, or work round things that LLVM does and we do not.
#[derive(Args)]
struct WithoutEffect {
    #[arg(short = 'L', hide = true)]
    library_path: Vec<PathBuf>,
    #[arg(long, hide = true)]
    debug: bool,
    #[arg(long, hide = true)]
    log_file: Option<PathBuf>,
    #[arg(long, hide = true)]
    log_level: Option<String>,
    #[arg(long, hide = true, action = ArgAction::Set)]
    fatal_errors: Option<bool>,
    #[arg(long, hide = true)]
    allow_bpf_trap: bool,
    #[arg(long, hide = true)]
    disable_expand_memcpy_in_order: bool,
    #[arg(long, hide = true)]
    disable_memory_builtins: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), String> {
    for (is_given, option) in
        [(arguments.unroll_loops, "--unroll-loops"), (!arguments.llvm_args.is_empty(), "--llvm-args")]
    {
        if is_given {
            say(&format!("chainsel: warning: {option} is for LLVM, and has no effect"))?;
        }
    }
    // Rust's library passes the verifier only once it is inlined.
    let level = level_named(&arguments.level).filter(|level| matches!(level, OptLevel::Size | OptLevel::MinSize));
    let options = Options::new().triple(&arguments.target).cpu(&arguments.cpu).read_sources(true).threads(cores());
    let options = arguments.cpu_features.iter().fold(options.level(level.unwrap_or_default()), Options::features);

    let mut linker = Linker::new();
    if !arguments.btf {
        linker.strip_debug();
    }
    if arguments.ignore_inline_never {
        linker.ignore_noinline();
    }
    let input = Input::read(&arguments.inputs, false)?;
    let exports = arguments.exports.names()?.unwrap_or_default();
    let failed = |error| input.error(&error);
    let module = input.fill(linker, &options)?.finish_exporting(|name| exports.contains(name)).map_err(failed)?;
    if let Some(path) = &arguments.dump_module {
        write(path, module.to_string().as_bytes())?;
    }
    let text = |output: chainsel::Output<String>| (output.contents.into_bytes(), output.report);
    let compiled = match arguments.emit[0] {
        Emit::Obj => module.emit_object(&options).map(|output| (output.contents, output.report)),
        Emit::Asm => module.emit_assembly(&options).map(text),
        Emit::LlvmIr => module.emit_llvm(&options, None).map(text),
    };
    let (contents, report) = compiled.map_err(failed)?;
    crate::show(&report, &input, None)?;
    write(&arguments.output, &contents)
}
