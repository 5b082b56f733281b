//! Objects, assembly text, and what the JIT loads.
//!
//! All three start from one [`Image`]: the sections, symbols and relocations that `layout` makes of a module and its
//! compiled functions. What differs between targets is asked of [`Format`].

#[cfg(feature = "dwarf")]
mod dwarf;
mod elf;
mod exceptions;
mod format;
mod fragment;
#[cfg(feature = "jit")]
pub(crate) mod host;
mod image;
mod layout;
mod listing;
#[cfg(feature = "dwarf")]
mod nesting;
mod notes;
mod sections;
mod source;
mod unwind;

pub(crate) use format::*;
pub(crate) use image::*;
pub(crate) use layout::{DEFAULT_PRIORITY, entry_name};
pub(crate) use listing::{Listing, quoted};
#[cfg(feature = "dwarf")]
pub(crate) use nesting::Nesting;
pub(crate) use sections::Class;
pub(crate) use source::{Location, Sources};
pub(crate) use unwind::SECTION as UNWIND_SECTION;

use crate::gc::FunctionMap;
use crate::ir::Module;
use crate::machine::Code;
use crate::{Error, Options, Report, Result};

/// What a compilation gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output<T> {
    /// The object file or the text.
    pub contents: T,
    /// Warnings, and whatever else the options asked for.
    pub report: Report,
    /// The stack maps of the functions that have safepoints. An object holds the same in `.llvm_stackmaps`.
    pub stack_maps: Vec<FunctionMap>,
}

/// A relocatable ELF file.
pub(crate) fn object(
    module: &Module,
    codes: &[Code],
    target: &dyn Format,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<u8>> {
    let mut image = layout::image(module, codes, target, options, report)?;
    unwind::encode(&mut image, target)?;
    elf::write(image, module.source_name.as_deref(), target)
}

/// An image for the JIT to load, with its unwind table.
pub(crate) fn loadable<'a>(
    module: &'a Module,
    codes: &'a [Code],
    target: &'a dyn Format,
    options: &'a Options,
    report: &mut Report,
) -> Result<Image<'a>> {
    let mut image = layout::image(module, codes, target, options, report)?;
    // The unwinder trusts each byte of a table, for every exception and backtrace in the process.
    if image.sections.items.iter().any(|section| section.name == unwind::SECTION) {
        let message = "the JIT cannot load a module's own `.eh_frame` section; describe frames with `.cfi` directives";
        return Err(Error::unsupported(message));
    }
    unwind::encode(&mut image, target)?;
    Ok(image)
}

/// An object file that describes a loaded image, whose sections have their addresses.
#[cfg(feature = "jit-debug")]
pub(crate) fn for_debugger(mut image: Image, module: &Module, codes: &[Code], target: &dyn Format) -> Result<Vec<u8>> {
    dwarf::add_sections(&mut image, module, codes, target)?;
    elf::write(image, module.source_name.as_deref(), target)
}

/// Text that assembles to an object with the same behaviour.
pub(crate) fn assembly(
    module: &Module,
    codes: &[Code],
    target: &dyn Format,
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
    target: &dyn Format,
    options: &Options,
) -> Result<Vec<Vec<(u32, String)>>> {
    let image = layout::image(module, codes, target, options, &mut Report::default())?;
    listing::of_functions(image, codes.iter().map(|code| code.symbol.into()), target)
}
