//! Options, which are set by name so that a new one needs no new function.

use std::ffi::c_char;

use super::{boxed, chainsel_error, free, guard, text, unique};
use crate::{Error, OptLevel, Options, RelocationModel};

/// The settings of a compilation. Wherever they are taken, NULL stands for the defaults: optimized,
/// position-independent code for the module's own target, compiled on the caller's thread.
pub struct chainsel_options(Options);

pub(super) unsafe fn or_default(options: *const chainsel_options) -> Options {
    options.as_ref().map_or_else(Options::new, |options| options.0.clone())
}

#[unsafe(no_mangle)]
pub extern "C" fn chainsel_options_new() -> *mut chainsel_options {
    boxed(chainsel_options(Options::new()))
}

/// Sets one of these:
///
///   "level"              "0", "1", "2", "s" or "z"
///   "triple"             "x86_64-unknown-linux-gnu", "bpfel", ...
///   "cpu"                "x86-64-v3", "skylake", ...
///   "features"           "+avx2,-bmi", which adds to those before
///   "relocation-model"   "pic" or "static"
///   "threads"            a number
///   "function-sections", "data-sections", "frame-pointers", "verify"    "true" or "false"
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_options_set(
    options: *mut chainsel_options,
    name: *const c_char,
    value: *const c_char,
) -> *mut chainsel_error {
    guard(|| {
        let options = &mut unique(options, "options")?.0;
        let name = text(name, "name")?;
        let value = text(value, "value")?;
        let refusal = || Error::invalid(format!("the option `{name}` cannot be `{value}`"));
        let switch = || value.parse::<bool>().map_err(|_| refusal());
        let old = options.clone();
        *options = match (name, value) {
            ("level", "0") => old.level(OptLevel::None),
            ("level", "1") => old.level(OptLevel::Light),
            ("level", "2") => old.level(OptLevel::Speed),
            ("level", "s") => old.level(OptLevel::Size),
            ("level", "z") => old.level(OptLevel::MinSize),
            ("relocation-model", "pic") => old.relocation_model(RelocationModel::Pic),
            ("relocation-model", "static") => old.relocation_model(RelocationModel::Static),
            ("level" | "relocation-model", _) => return Err(refusal()),
            ("triple", _) => old.triple(value),
            ("cpu", _) => old.cpu(value),
            ("features", _) => old.features(value),
            ("threads", _) => old.threads(value.parse().map_err(|_| refusal())?),
            ("function-sections", _) => old.function_sections(switch()?),
            ("data-sections", _) => old.data_sections(switch()?),
            ("frame-pointers", _) => old.frame_pointers(switch()?),
            ("verify", _) => old.verify(switch()?),
            _ => return Err(Error::invalid(format!("there is no option `{name}`"))),
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_options_free(options: *mut chainsel_options) {
    free(options);
}
