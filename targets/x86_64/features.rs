//! From CPU names and feature lists to a set of features.

use crate::ir::hash::Set;
use crate::ir::{Function, Module, Setting, Type};
use crate::target::{Catalog, Feature, Features};
use crate::{Error, Options, Result};

include!(concat!(env!("OUT_DIR"), "/x86_64_features.rs"));

/// A function has all that the option's CPU and its own have. Its own features change that, and the option's come last.
pub(super) fn of(options: &Options, function: &Function) -> Result<Features> {
    let mut features = CATALOG.apply(Features(SSE2.0 | X87.0), &[options.host_features.as_deref()])?;
    for name in [options.cpu.as_deref(), function.cpu.as_deref()].into_iter().flatten() {
        features.0 |= CATALOG.cpu(name)?.unwrap_or_default().0;
    }
    let mut features = CATALOG.apply(features, &[function.features.as_deref(), options.features.as_deref()])?;
    if !features.has(SSE2) {
        return Err(Error::unsupported("code for a CPU without SSE2 is not supported"));
    }
    // `crc32` is part of SSE4.2. That is no `implies`, or `-crc32` would take AVX away.
    if features.has(SSE4_2) {
        features.0 |= CRC32.0;
    }
    if features.has(AVX512F) {
        let x86_64_v4 = Features(AVX512BW.0 | AVX512DQ.0 | AVX512VL.0);
        let is_refused = !CATALOG.apply(x86_64_v4, &[options.features.as_deref()])?.has(x86_64_v4);
        features = super::avx512::choose(features, function, is_refused);
    }
    Ok(features)
}

/// An unknown name in the options is an error. One in an attribute may come from a front end that is newer than these
/// tables, and gets one warning for the module, as from llc.
pub(super) fn check_names(module: &Module, options: &Options, warnings: &mut Vec<Error>) -> Result<()> {
    CATALOG.check_options(
        options.cpu.as_deref(),
        options.features.as_deref(),
        "x86-64, x86-64-v2, x86-64-v3 or x86-64-v4",
    )?;
    let mut reported = Set::default();
    let mut previous = None;
    for function in &module.functions {
        let asked = (function.cpu.as_deref(), function.features.as_deref());
        if previous.replace(asked) == Some(asked) {
            continue;
        }
        let cpu = asked.0.filter(|&name| !name.is_empty() && matches!(CATALOG.cpu(name), Ok(None)));
        let features = CATALOG.unknown_features(asked.1.unwrap_or_default());
        for (what, name) in cpu.map(|name| ("CPU", name)).into_iter().chain(features.map(|name| ("CPU feature", name)))
        {
            if reported.insert((what, name)) {
                warnings
                    .push(Error::unsupported(format!("unknown {what} `{name}` is ignored")).within(module, function));
            }
        }
    }
    Ok(())
}

/// Refuses a function that cannot do without a feature that was taken away.
pub(super) fn check_needs(function: &Function, features: Features) -> Result<()> {
    if let Some(list) = function.settings.text(Setting::AbiFeatures)
        && CATALOG.apply(features, &[Some(list)])? != features
    {
        return Err(Error::unsupported(format!("a C signature here needs `{list}`, which the options take away")));
    }
    if !features.has(X87)
        && let Some(inst) = function.insts.items.iter().find(|inst| inst.ty.lane() == Type::F80)
    {
        return Err(Error::unsupported("`x86_fp80` is not supported without the CPU feature `x87`").at(inst.origin));
    }
    Ok(())
}
