//! Objects, assembly text and the JIT.
//!
//! All three start from one [`Image`]: the sections, symbols and relocations that `layout` makes of a module and its
//! compiled functions. What differs between targets is asked of [`Format`].

mod dwarf;
mod elf;
mod exceptions;
mod format;
mod fragment;
mod image;
#[cfg(feature = "jit")]
pub(crate) mod jit;
mod layout;
mod listing;
mod notes;
mod sections;
mod source;
mod unwind;

pub(crate) use format::*;
pub(crate) use fragment::*;
pub(crate) use image::*;
pub(crate) use layout::entry_name;
pub(crate) use listing::{Listing, quoted};
pub(crate) use sections::{Class, FLAG_LETTERS, TYPE_NAMES};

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
    let mut image = layout::image(module, codes, target, options, report)?;
    unwind::encode(&mut image, target)?;
    elf::write(image, module.source_name.as_deref(), target)
}

/// Text that assembles to an object with the same behaviour.
pub(crate) fn assembly(
    module: &Module,
    codes: &[Code],
    target: &dyn Target,
    options: &Options,
    report: &mut Report,
) -> Result<String> {
    let image = layout::image(module, codes, target, options, report)?;
    listing::write(image, module.source_name.as_deref(), target)
}

/// For each function, the lines of its code alone, each with its offset.
pub(crate) fn listings(
    module: &Module,
    codes: &[Code],
    target: &dyn Target,
    options: &Options,
) -> Result<Vec<Vec<(u32, String)>>> {
    let image = layout::image(module, codes, target, options, &mut Report::default())?;
    listing::of_functions(image, codes.iter().map(|code| code.symbol.into()), target)
}
