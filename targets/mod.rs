//! The targets, and the one place that tells them apart.

#[cfg(feature = "bpf")]
pub(crate) mod bpf;
#[cfg(feature = "x86-64")]
pub(crate) mod x86_64;

use target_lexicon::{Architecture, BinaryFormat, Triple};

use crate::ir::Module;
use crate::target::Target;
use crate::{Error, Options, Result};

const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// The target that the options name, or else the module.
pub(crate) fn choose(module: &Module, options: &Options) -> Result<Box<dyn Target>> {
    let name = options.triple.as_deref().or(module.triple.as_deref()).unwrap_or(DEFAULT_TRIPLE);
    // Plain `bpf`, which target-lexicon does not know, has the byte order of the data layout.
    let (architecture, rest) = name.split_at(name.find('-').unwrap_or(name.len()));
    let spelled = match architecture {
        "bpf" if module.big_endian == Some(true) => "bpfeb".to_owned(),
        "bpf" | "bpfel" => "bpfel".to_owned(),
        "bpfeb" => "bpfeb".to_owned(),
        _ => format!("{architecture}{rest}"),
    };
    let unknown =
        || Error::unsupported(format!("unknown target `{name}`; the targets are x86_64 (ELF), bpfel and bpfeb"));
    let triple: Triple = spelled.parse().map_err(|_| unknown())?;
    let is_elf = matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Unknown);
    let target: Box<dyn Target> = match triple.architecture {
        #[cfg(feature = "x86-64")]
        Architecture::X86_64 if is_elf && triple.pointer_width().is_ok_and(|width| width.bits() == 64) => {
            Box::new(x86_64::X86)
        }
        #[cfg(feature = "bpf")]
        Architecture::Bpfel | Architecture::Bpfeb if is_elf => {
            Box::new(bpf::Bpf::new(triple.architecture == Architecture::Bpfeb))
        }
        _ => return Err(unknown()),
    };
    if module.big_endian.is_some_and(|big| big != target.big_endian()) {
        return Err(Error::unsupported(format!("the module's data layout has the wrong byte order for `{name}`")));
    }
    Ok(target)
}
