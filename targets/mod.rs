//! The targets, and the one place that tells them apart.

#[cfg(feature = "aarch64")]
pub(crate) mod aarch64;
#[cfg(feature = "bpf")]
pub(crate) mod bpf;
#[cfg(any(feature = "x86-64", feature = "aarch64"))]
mod native;
#[cfg(feature = "x86-64")]
pub(crate) mod x86_64;

use target_lexicon::{BinaryFormat, PointerWidth, Triple};

use crate::ir::Module;
use crate::pipeline::TargetMachine;
use crate::{Error, Options, Result};

/// For a module that names no target. The JIT must be able to run it, so it follows the machine, as llc's does.
const DEFAULT_TRIPLE: &str =
    if cfg!(target_arch = "aarch64") { "aarch64-unknown-linux-gnu" } else { "x86_64-unknown-linux-gnu" };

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
    let name = options.triple.as_deref().or(module.triple.as_deref()).unwrap_or(DEFAULT_TRIPLE);
    // Plain `bpf`, which target-lexicon does not know, has the byte order of the data layout.
    let (architecture, rest) = name.split_at(name.find('-').unwrap_or(name.len()));
    let spelled = match architecture {
        "bpf" if module.big_endian == Some(true) => "bpfeb".to_owned(),
        "bpf" | "bpfel" => "bpfel".to_owned(),
        "bpfeb" => "bpfeb".to_owned(),
        _ => format!("{architecture}{rest}"),
    };
    let target = spelled.parse().ok().as_ref().and_then(make).ok_or_else(|| {
        Error::unsupported(format!("unknown target `{name}`; this build has: {}", BUILT_IN.join(", ")))
    })?;
    if module.big_endian.is_some_and(|big| big != target.big_endian()) {
        return Err(Error::unsupported(format!("the module's data layout has the wrong byte order for `{name}`")));
    }
    Ok(target)
}

fn make(triple: &Triple) -> Option<Box<dyn TargetMachine>> {
    let is_elf = matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Unknown);
    if !is_elf || triple.pointer_width() != Ok(PointerWidth::U64) {
        return None;
    }
    #[cfg(feature = "x86-64")]
    if triple.architecture == target_lexicon::Architecture::X86_64 {
        return Some(Box::new(x86_64::X86));
    }
    #[cfg(feature = "aarch64")]
    if triple.architecture == target_lexicon::Architecture::Aarch64(target_lexicon::Aarch64Architecture::Aarch64) {
        return Some(Box::new(aarch64::AArch64));
    }
    #[cfg(feature = "bpf")]
    if matches!(triple.architecture, target_lexicon::Architecture::Bpfel | target_lexicon::Architecture::Bpfeb) {
        return Some(Box::new(bpf::Bpf::new(triple.endianness() == Ok(target_lexicon::Endianness::Big))));
    }
    None
}
