//! Objects, assembly text and the JIT.
//!
//! All three start from one [`Image`]: the sections, symbols and relocations that `layout` makes of a module and its
//! compiled functions. What differs between targets is asked of [`Format`].

mod dwarf;
mod elf;
mod exceptions;
mod format;
mod image;
#[cfg(feature = "jit")]
pub(crate) mod jit;
mod layout;
mod sections;
mod source;
mod unwind;

pub(crate) use format::*;
pub(crate) use image::*;
pub(crate) use sections::Class;

use crate::ir::Module;
use crate::machine::Code;
use crate::target::Target;
use crate::{Options, Report, Result};

/// A relocatable ELF file.
pub(crate) fn object(
    module: &Module,
    codes: &[Code],
    target: &dyn Target,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<u8>> {
    let image = layout::image(module, codes, target, options, report)?;
    elf::write(image, module.source_name.as_deref(), target)
}
