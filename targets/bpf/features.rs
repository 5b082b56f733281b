//! From the name of a level to a set of features.

use crate::ir::Function;
use crate::target::Features;
use crate::{Error, Options, Result};

include!(concat!(env!("OUT_DIR"), "/bpf_features.rs"));

/// The option comes before the function's own level: it says which kernel the object is for.
pub(super) fn of(options: &Options, function: &Function) -> Result<Features> {
    let level = match options.cpu.as_deref().or(function.cpu.as_deref()).unwrap_or("v3") {
        "v1" | "generic" => Features::default(),
        "v2" => V2,
        "v3" => V3,
        "v4" => V4,
        name => {
            return Err(Error::unsupported(format!("unknown BPF level `{name}`; the levels are v1, v2, v3 and v4")));
        }
    };
    Ok(options.features.as_deref().map_or(level, |list| level.changed_by(list, NAMES)))
}
