//! The CPU features, and what cannot be compiled with or without them.

use crate::ir::{Attributes, CallConv, Function, Setting};
use crate::target::{Catalog, Feature, Features};
use crate::{Error, Result};

include!(concat!(env!("OUT_DIR"), "/aarch64_features.rs"));

/// Refuses what this target has no way to do. To pass over it would be to break a promise in silence.
pub(super) fn check_function(function: &Function, features: Features) -> Result<()> {
    let refuse = |what: &str| Err(Error::unsupported(format!("{what} is not supported on AArch64")));
    let attributes = [
        (Attributes::FENTRY, "`\"fentry-call\"`"),
        (Attributes::RETURN_THUNK, "`fn_ret_thunk_extern`"),
        (Attributes::NO_CALLER_SAVED, "`\"no_caller_saved_registers\"`"),
        (Attributes::NO_CALLEE_SAVED, "`\"no_callee_saved_registers\"`"),
    ];
    if let Some((_, name)) = attributes.iter().find(|(attribute, _)| function.attributes.contains(*attribute)) {
        return refuse(name);
    }
    let settings =
        [(Setting::ZeroRegisters, "`\"zero-call-used-regs\"`"), (Setting::Patchable, "`\"patchable-function\"`")];
    if let Some((_, name)) = settings.iter().find(|(setting, _)| function.settings.text(*setting).is_some()) {
        return refuse(name);
    }
    for signature in function.calls.items.iter().map(|call| &call.signature).chain([&function.signature]) {
        match signature.conv {
            CallConv::Win64 => return refuse("`win64cc`"),
            CallConv::PreserveAll => return refuse("`preserve_allcc`"),
            CallConv::PreserveNone if signature.fixed_params.is_some() => {
                return refuse("a variadic `preserve_nonecc`");
            }
            _ => {}
        }
    }
    if !features.has(FP_ARMV8) && function.insts.items.iter().any(|inst| inst.ty.is_float()) {
        return refuse("floating point without the CPU feature `fp-armv8`");
    }
    Ok(())
}
