//! From CPU names and feature lists to a set of features.

use crate::ir::{Function, Module};
use crate::target::Features;
use crate::{Error, Options, Result};

include!(concat!(env!("OUT_DIR"), "/x86_64_features.rs"));

const V2: u64 = SSE4_2.0 | POPCNT.0 | CX16.0;
const V3: u64 = V2 | AVX2.0 | FMA.0 | F16C.0 | LZCNT.0 | BMI.0 | BMI2.0 | MOVBE.0 | XSAVE.0;

fn of_cpu(name: &str) -> Option<u64> {
    Some(match name {
        "generic" | "x86-64" | "v1" | "k8" | "opteron" | "athlon64" | "nocona" | "core2" | "penryn" | "atom" => 0,
        "x86-64-v2" | "v2" | "nehalem" | "corei7" | "westmere" | "silvermont" | "goldmont" | "tremont" => V2,
        "sandybridge" | "ivybridge" | "btver2" | "bdver1" | "bdver2" => V2 | AVX.0,
        "x86-64-v3" | "v3" | "x86-64-v4" | "v4" | "haswell" | "core-avx2" | "broadwell" | "skylake"
        | "skylake-avx512" | "cascadelake" | "icelake-client" | "icelake-server" | "tigerlake" | "alderlake"
        | "sapphirerapids" | "znver1" | "znver2" | "znver3" | "znver4" | "znver5" => V3,
        _ => return None,
    })
}

/// A function's own CPU comes before the option's, and its features after, as in llc. An unknown CPU in a function's
/// attributes is harmless, since front ends list its features too.
pub(super) fn of(options: &Options, function: &Function) -> Result<Features> {
    let asked = options.cpu.as_deref().map_or(Ok(0), |name| {
        of_cpu(name)
            .ok_or_else(|| Error::unsupported(format!("unknown CPU `{name}`; try x86-64, x86-64-v2 or x86-64-v3")))
    })?;
    let cpu = Features(SSE2.0 | asked | function.cpu.as_deref().and_then(of_cpu).unwrap_or(0));
    let lists = [options.features.as_deref(), function.features.as_deref()];
    if lists.iter().flatten().any(|list| list.split(',').any(|item| matches!(item, "-sse" | "-sse2" | "+soft-float"))) {
        return Err(Error::unsupported("code for a CPU without SSE2 is not supported"));
    }
    Ok(lists.into_iter().flatten().fold(cpu, |features, list| features.changed_by(list, NAMES)))
}

/// How the names of the features that guard against speculative execution start.
const HARDENING: [&str; 4] = ["+retpoline", "+lvi-", "+harden-sls-", "+seses"];

/// One warning for the module, since a front end puts the request on every function.
pub(super) fn unmet_hardening(module: &Module, options: &Options) -> Option<Error> {
    let warning = |list: &str| {
        let name = list.split(',').map(str::trim).find(|item| HARDENING.iter().any(|start| item.starts_with(start)))?;
        Some(Error::unsupported(format!("`{name}` is ignored: the code is not hardened against speculative execution")))
    };
    let in_function = |function: &Function| Some(warning(function.features.as_deref()?)?.within(module, function));
    options.features.as_deref().and_then(warning).or_else(|| module.functions.iter().find_map(in_function))
}
