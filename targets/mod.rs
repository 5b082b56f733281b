//! The targets, and the one place that tells them apart.

#[cfg(feature = "aarch64")]
pub(crate) mod aarch64;
#[cfg(feature = "bpf")]
pub(crate) mod bpf;
#[cfg(any(feature = "x86-64", feature = "aarch64"))]
mod native;
#[cfg(feature = "x86-64")]
pub(crate) mod x86_64;

use target_lexicon::{Aarch64Architecture, Architecture, BinaryFormat, PointerWidth, Triple};

use crate::ir::Module;
use crate::pipeline::TargetMachine;
use crate::{Error, Options, Result};

/// For a module that names no target. The JIT must be able to run it, so it follows the machine, as llc's does.
const DEFAULT: Architecture = match cfg!(target_arch = "aarch64") {
    true => Architecture::Aarch64(Aarch64Architecture::Aarch64),
    false => Architecture::X86_64,
};

const BUILT_IN: &[&str] = &[
    #[cfg(feature = "x86-64")]
    "x86_64 (ELF)",
    #[cfg(feature = "aarch64")]
    "aarch64 (ELF)",
    #[cfg(feature = "bpf")]
    "bpfel, bpfeb",
];

/// The target that the options name, or else the module.
pub(crate) fn choose(module: &Module, options: &Options) -> Result<Box<dyn TargetMachine>> {
    let stated = options.triple.as_deref().or(module.triple.as_deref());
    let name = || stated.map_or_else(|| format!("{DEFAULT}-unknown-linux-gnu"), str::to_owned);
    let target = stated.map_or(Some(DEFAULT), |name| architecture(name, module)).and_then(make).ok_or_else(|| {
        Error::unsupported(format!("unknown target `{}`; this build has: {}", name(), BUILT_IN.join(", ")))
    })?;
    if module.big_endian.is_some_and(|big| big != target.big_endian()) {
        return Err(Error::unsupported(format!("the module's data layout has the wrong byte order for `{}`", name())));
    }
    Ok(target)
}

/// That of a triple for ELF with pointers of 64 bits.
fn architecture(name: &str, module: &Module) -> Option<Architecture> {
    // Plain `bpf`, which target-lexicon does not know, has the byte order of the data layout.
    let spelled = match name.split('-').next()? {
        "bpf" if module.big_endian == Some(true) => "bpfeb",
        "bpf" | "bpfel" => "bpfel",
        "bpfeb" => "bpfeb",
        _ => name,
    };
    let triple: Triple = spelled.parse().ok()?;
    let is_elf = matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Unknown);
    (is_elf && triple.pointer_width() == Ok(PointerWidth::U64)).then_some(triple.architecture)
}

#[cfg_attr(not(any(feature = "x86-64", feature = "aarch64", feature = "bpf")), expect(unused_variables))]
fn make(architecture: Architecture) -> Option<Box<dyn TargetMachine>> {
    #[cfg(feature = "x86-64")]
    if architecture == Architecture::X86_64 {
        return Some(Box::new(x86_64::X86));
    }
    #[cfg(feature = "aarch64")]
    if architecture == Architecture::Aarch64(Aarch64Architecture::Aarch64) {
        return Some(Box::new(aarch64::AArch64));
    }
    #[cfg(feature = "bpf")]
    if matches!(architecture, Architecture::Bpfel | Architecture::Bpfeb) {
        return Some(Box::new(bpf::Bpf::new(architecture == Architecture::Bpfeb)));
    }
    None
}
