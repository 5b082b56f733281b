//! From the name of a level to a set of features.

use crate::ir::{Function, Module};
use crate::target::{Catalog, Feature, Features};
use crate::{Error, Options, Result};

include!(concat!(env!("OUT_DIR"), "/bpf_features.rs"));

const LEVELS: &str = "v1, v2, v3 and v4";

/// The option comes before the function's own level: it says which kernel the object is for.
pub(super) fn of(options: &Options, function: &Function) -> Result<Features> {
    let name = options.cpu.as_deref().or(function.cpu.as_deref()).unwrap_or("v3");
    let unknown = || Error::unsupported(format!("unknown BPF level `{name}`; the levels are {LEVELS}"));
    CATALOG.apply(CATALOG.cpu(name)?.ok_or_else(unknown)?, &[options.features.as_deref()])
}

/// The functions of a module that was made for another machine name that one's CPU.
pub(super) fn forget_host(module: &mut Module) {
    if module.triple.as_ref().is_some_and(|triple| !triple.starts_with("bpf")) {
        for function in &mut module.functions {
            function.cpu.take_if(|cpu| !matches!(CATALOG.cpu(cpu), Ok(Some(_))));
            function.features = None;
        }
    }
}

pub(super) fn check_names(options: &Options) -> Result<()> {
    CATALOG.check_options(options.cpu.as_deref(), options.features.as_deref(), LEVELS)
}
