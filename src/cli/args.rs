//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use chainsel::ir::CodeModel;
use chainsel::{OptLevel, Options, RelocationModel};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::drivers::{self, Driver};
use crate::files::File;
use crate::trace::Subject;

/// Compiles LLVM IR for x86-64, AArch64 or BPF.
///
/// Long options may have one dash, as llc's do: -mcpu=v3, -filetype=asm.
#[derive(Parser)]
#[command(name = "chainsel", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// LLVM IR as text or bitcode, or - for standard input. Several files, and archives, are linked into one module
    #[arg(default_value = "-", hide_default_value = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output [default: the input's name, with the output's extension]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// What to write
    #[arg(long, visible_alias = "filetype", value_enum, default_value = "obj", value_name = "KIND")]
    pub emit: Emit,
    /// With --emit llvm, dot or machine: the stage or pass to stop after, which `chainsel passes` lists
    #[arg(long, value_name = "STAGE")]
    pub stop_after: Option<String>,
    /// With --emit html or dot: the function to show
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub exports: Exports,
}

/// Ordered, so that the same command links the same members of an archive.
pub type Names = std::collections::BTreeSet<Vec<u8>>;

#[derive(Args)]
pub struct Exports {
    /// Keeps these symbols visible; all others become internal, and go unless they are needed
    #[arg(long, value_name = "NAMES", value_delimiter = ',', action = clap::ArgAction::Append, help_heading = "Linking")]
    export: Vec<String>,
    /// The same for the symbols in a file, one to a line
    #[arg(long, value_name = "FILE", help_heading = "Linking")]
    export_symbols: Option<PathBuf>,
}

impl Exports {
    /// `None` if nothing was said about them.
    pub fn names(&self) -> Result<Option<Names>, String> {
        let file = self.export_symbols.as_deref().map(File::read).transpose()?;
        let text =
            file.as_ref().map_or(&[][..], |file| file.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file.bytes));
        let names = text.split(|byte| b"\r\n".contains(byte)).chain(self.export.iter().map(String::as_bytes));
        let names = names.map(|name| name.trim_ascii().to_vec()).filter(|name| !name.is_empty());
        Ok((file.is_some() || !self.export.is_empty()).then(|| names.collect()))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Compiles a module in memory, and runs its `main`
    #[cfg(feature = "jit")]
    #[command(args_override_self = true)]
    Run {
        #[command(flatten)]
        tools: crate::run::Tools,
        #[command(flatten)]
        settings: Box<Settings>,
        /// The file of LLVM IR, or - for standard input
        input: PathBuf,
        /// The program's arguments; put -- before them if any starts with a dash
        arguments: Vec<OsString>,
    },
    #[command(flatten)]
    Driver(Driver),
    /// Lists how a target handles each operation and type, and the patterns that another always shadows
    Coverage(Machine),
    /// Lists a target's stages and their passes, in order
    Passes(Machine),
    /// Prints a script that completes these options in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// An ELF object file
    Obj,
    /// Assembly text
    Asm,
    /// The IR as it reaches instruction selection
    Llvm,
    /// The machine instructions as they reach the emitter
    Machine,
    /// The DAG, for Graphviz
    Dot,
    /// A web page that shows one function at each step
    Html,
    /// Nothing
    Null,
}

#[derive(Clone, Copy, ValueEnum)]
enum Relocation {
    Pic,
    Static,
}

#[derive(Clone, Copy, ValueEnum)]
enum Reach {
    Small,
    Kernel,
    Medium,
    Large,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FramePointer {
    All,
    NonLeaf,
    None,
}

#[derive(Args)]
pub struct Machine {
    /// The target, in place of the module's: x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu, bpfel or bpfeb
    #[arg(long, visible_alias = "march", value_name = "TRIPLE", help_heading = "Target")]
    mtriple: Option<String>,
    /// x86-64, x86-64-v2 to x86-64-v4, or a model such as skylake or neoverse-n1; for BPF, v1 to v4
    #[arg(long, value_name = "CPU", help_heading = "Target")]
    mcpu: Option<String>,
    /// Features to add or remove: +avx2,-bmi
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, action = clap::ArgAction::Append, help_heading = "Target")]
    mattr: Vec<String>,
}

impl Machine {
    pub fn options(&self) -> Options {
        // llc's -march spells this one with a dash.
        let triple = self.mtriple.as_ref().map(|triple| triple.replace("x86-64", "x86_64"));
        let options = triple.into_iter().fold(Options::new(), Options::triple);
        self.mattr.iter().fold(self.mcpu.iter().fold(options, Options::cpu), Options::features)
    }
}

#[derive(Args)]
pub struct Settings {
    /// 0 compiles fastest, 1 suits IR that is optimized already, 2 and 3 are the same, and s and z make small code
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: String,
    #[command(flatten)]
    machine: Machine,
    /// Where the code may be loaded: anywhere, or at a fixed low address
    #[arg(long, value_enum, default_value = "pic", value_name = "MODEL", help_heading = "Target")]
    relocation_model: Relocation,
    /// x86-64: how far apart code and data may lie, in place of what the module says
    #[arg(long, value_enum, value_name = "MODEL", help_heading = "Target")]
    code_model: Option<Reach>,
    /// Which functions keep a frame pointer, besides those that ask for one
    #[arg(long, value_enum, default_value = "none", value_name = "WHICH", help_heading = "Target")]
    frame_pointer: FramePointer,
    /// Puts each function in a section of its own
    #[arg(long, help_heading = "Target")]
    function_sections: bool,
    /// Puts each variable in a section of its own
    #[arg(long, help_heading = "Target")]
    data_sections: bool,
    /// BPF: leaves the text of source lines out of the object, and reads no source file
    #[arg(long, help_heading = "Target")]
    no_source_text: bool,
    /// How many functions to compile at once [default: as many as the cores and the input's size make worthwhile]
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<usize>,
    /// Checks the work of every stage
    #[arg(long, help_heading = "Looking inside")]
    verify: bool,
    /// Counts the uses of each rule and fallback
    #[arg(long, help_heading = "Looking inside")]
    stats: bool,
    /// Times each stage
    #[arg(long, help_heading = "Looking inside")]
    pub time_passes: bool,
    /// Lists the size of each function's frame
    #[arg(long, help_heading = "Looking inside")]
    frame_sizes: bool,
    /// BPF: lists the source line of each instruction, by the number that the verifier gives it
    #[arg(long, help_heading = "Looking inside")]
    instruction_lines: bool,
    /// Says which rewrites were made in this function, and why others were not
    #[arg(long, value_name = "FUNCTION", help_heading = "Looking inside")]
    explain: Option<String>,
    /// Prints each decision of these passes
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',', action = clap::ArgAction::Append, help_heading = "Looking inside")]
    pub trace: Vec<Subject>,
    /// Turns these rules off
    #[arg(long, value_name = "RULES", value_delimiter = ',', action = clap::ArgAction::Append, help_heading = "Looking inside")]
    disable_rule: Vec<String>,
    /// Makes at most this many rewrites in each function, to bisect a fault
    #[arg(long, value_name = "N", help_heading = "Looking inside")]
    rewrite_limit: Option<u64>,
}

impl Settings {
    /// A thread has a heap and tables to set up, which only some ten milliseconds of work pay for.
    fn threads(&self, text_bytes: usize) -> usize {
        let bytes_per_thread = if self.level == "0" { 2 << 20 } else { 1 << 19 };
        match (self.threads, text_bytes / bytes_per_thread) {
            _ if !self.trace.is_empty() => 1,
            (Some(threads), _) => threads,
            (None, ..=1) => 1,
            (None, most) => cores().min(most),
        }
    }

    /// For an input of about so much text.
    pub fn options(&self, text_bytes: usize) -> Options {
        let mut options = self
            .machine
            .options()
            .level(level_named(&self.level).unwrap_or_default())
            .relocation_model(match self.relocation_model {
                Relocation::Pic => RelocationModel::Pic,
                Relocation::Static => RelocationModel::Static,
            })
            .frame_pointers(self.frame_pointer != FramePointer::None)
            .function_sections(self.function_sections)
            .data_sections(self.data_sections)
            .read_sources(!self.no_source_text)
            .threads(self.threads(text_bytes))
            .verify(self.verify)
            .stats(self.stats)
            .time_stages(self.time_passes)
            .frame_sizes(self.frame_sizes)
            .instruction_lines(self.instruction_lines);
        let model = self.code_model.map(|model| match model {
            Reach::Small => CodeModel::Small,
            Reach::Kernel => CodeModel::Kernel,
            Reach::Medium => CodeModel::Medium,
            Reach::Large => CodeModel::Large,
        });
        options = model.into_iter().fold(options, Options::code_model);
        options = self.explain.iter().fold(options, Options::explain);
        options = self.disable_rule.iter().fold(options, Options::disable_rule);
        self.rewrite_limit.into_iter().fold(options, Options::rewrite_limit)
    }
}

/// The level for what follows `-O`.
pub fn level_named(name: &str) -> Option<OptLevel> {
    Some(match name {
        "0" => OptLevel::None,
        "" | "1" | "g" => OptLevel::Light,
        "2" | "3" | "fast" => OptLevel::Speed,
        "s" => OptLevel::Size,
        "z" => OptLevel::MinSize,
        _ => return None,
    })
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Parses the process's arguments, after giving llc's long options their second dash.
pub fn parse() -> Result<Cli, clap::Error> {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(arguments) = drivers::arguments(&arguments) {
        return Cli::try_parse_from(arguments);
    }
    let command = Cli::command();
    let names: Vec<&str> =
        command.get_arguments().filter_map(|arg| arg.get_long_and_visible_aliases()).flatten().collect();
    let mut in_options = true;
    Cli::try_parse_from(arguments.into_iter().map(|argument| {
        in_options &= argument != "--";
        let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
        if in_options && name.is_some_and(|name| names.contains(&name) || ["help", "version"].contains(&name)) {
            [OsString::from("-"), argument].into_iter().collect()
        } else {
            argument
        }
    }))
}
