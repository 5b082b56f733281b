//! From CPU names and feature lists to a set of features.

use crate::ir::{Function, Module, Setting, Type};
use crate::target::{Catalog, Feature, Features};
use crate::{Error, Options, Result};

include!(concat!(env!("OUT_DIR"), "/x86_64_features.rs"));

pub(super) fn of(options: &Options, function: &Function) -> Result<Features> {
    let mut features = CATALOG.of_function(Features(SSE2.0 | X87.0), options, function)?;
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

pub(super) fn check_names(module: &Module, options: &Options, warnings: &mut Vec<Error>) -> Result<()> {
    CATALOG.check_names(module, options, "x86-64, x86-64-v2, x86-64-v3 or x86-64-v4", warnings)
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
