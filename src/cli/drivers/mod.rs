//! The command in the place of another program: a C compiler, or the linker that rustc runs.

#[cfg(feature = "bpf-linker")]
mod bpf_linker;
#[cfg(feature = "cc")]
mod cc;
#[cfg(any(feature = "cc", feature = "rust-linker"))]
mod objects;
#[cfg(any(feature = "cc", feature = "rust-linker"))]
mod process;
#[cfg(feature = "rust-linker")]
mod rust_linker;

use std::ffi::OsString;
use std::path::Path;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum Driver {
    /// Acts as a C compiler: clang makes the IR, and chainsel the machine code
    #[cfg(feature = "cc")]
    Cc {
        /// Those of clang or gcc
        arguments: Vec<OsString>,
    },
    /// The same for C++
    #[cfg(feature = "cc")]
    #[command(name = "c++")]
    Cxx {
        /// Those of clang++ or g++
        arguments: Vec<OsString>,
    },
    /// Acts as rustc's linker under -C linker-plugin-lto: compiles the bitcode, and links with cc
    #[cfg(feature = "rust-linker")]
    RustLinker {
        /// Those that rustc gives to cc
        arguments: Vec<OsString>,
    },
    /// Acts as bpf-linker: links the bitcode of a Rust program, and compiles it for BPF
    #[cfg(feature = "bpf-linker")]
    BpfLinker(Box<bpf_linker::Arguments>),
}

impl Driver {
    pub fn run(self) -> Result<(), String> {
        match self {
            #[cfg(feature = "cc")]
            Driver::Cc { arguments } => cc::run(&arguments),
            #[cfg(feature = "cc")]
            Driver::Cxx { arguments } => cc::run(&[&["--driver-mode=g++".into()], &arguments[..]].concat()),
            #[cfg(feature = "rust-linker")]
            Driver::RustLinker { arguments } => rust_linker::run(&arguments),
            #[cfg(feature = "bpf-linker")]
            Driver::BpfLinker(arguments) => bpf_linker::run(&arguments),
        }
    }
}

/// If the process's arguments call a driver, gives them as clap must see them.
///
/// Some tools take only one word for a program. So a link named `chainsel-cc` stands for `chainsel cc`, and likewise
/// for the others. rustc looks for `bpf-linker` under that very name.
pub fn arguments(all: &[OsString]) -> Option<Vec<OsString>> {
    let (program, rest) = all.split_first()?;
    let own_name = Path::new(program).file_name()?.to_str()?;
    let (driver, rest) = match own_name.strip_prefix("chainsel-").unwrap_or(own_name) {
        name if Driver::has_subcommand(name) && name != own_name || name == "bpf-linker" => (name, rest),
        _ => (rest.first()?.to_str().filter(|name| Driver::has_subcommand(name))?, &rest[1..]),
    };
    let mut arguments = vec!["chainsel".into(), driver.into()];
    if driver != "bpf-linker" {
        arguments.push("--".into());
    }
    for argument in rest {
        match listed_in(argument) {
            Some(listed) if driver.ends_with("linker") => arguments.extend(listed),
            _ => arguments.push(argument.clone()),
        }
    }
    Some(arguments)
}

/// The arguments that `@FILE` stands for. rustc writes such a file when a command would be too long.
fn listed_in(argument: &OsString) -> Option<Vec<OsString>> {
    let text = std::fs::read_to_string(argument.to_str()?.strip_prefix('@')?).ok()?;
    Some(text.lines().map(|line| line.replace("\\ ", " ").replace("\\\\", "\\").into()).collect())
}
