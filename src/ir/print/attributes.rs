//! The spelling of signatures and attributes.

use super::{list, put};
use crate::ir::{Attributes, CallConv, Extension, Param, Passing, Signature};

const KEYWORDS: &[(Attributes, &str)] = &[
    (Attributes::NO_UNWIND, "nounwind"),
    (Attributes::NO_RETURN, "noreturn"),
    (Attributes::RETURNS_TWICE, "returns_twice"),
    (Attributes::COLD, "cold"),
    (Attributes::WILL_RETURN, "willreturn"),
    (Attributes::NO_INLINE, "noinline"),
    (Attributes::ALWAYS_INLINE, "alwaysinline"),
    (Attributes::INLINE_HINT, "inlinehint"),
    (Attributes::OPT_NONE, "optnone"),
    (Attributes::OPT_SIZE, "optsize"),
    (Attributes::NAKED, "naked"),
    (Attributes::NO_RED_ZONE, "noredzone"),
    (Attributes::NO_IMPLICIT_FLOAT, "noimplicitfloat"),
    (Attributes::NO_JUMP_TABLES, "\"no-jump-tables\"=\"true\""),
    (Attributes::FRAME_POINTER, "\"frame-pointer\"=\"all\""),
    (Attributes::PROBE_STACK, "\"probe-stack\"=\"inline-asm\""),
    (Attributes::REALIGN_STACK, "\"stackrealign\""),
    (Attributes::UNWIND_TABLE, "uwtable"),
    (Attributes::STACK_PROTECTOR, "sspreq"),
    (Attributes::NO_TAIL_CALLS, "\"disable-tail-calls\"=\"true\""),
    (Attributes::NO_BUILTIN, "nobuiltin"),
    (Attributes::NON_LAZY_BIND, "nonlazybind"),
    (Attributes::STRICT_FP, "strictfp"),
    (Attributes::GC_LEAF, "\"gc-leaf-function\""),
    (Attributes::DEOPT_LIVE_IN, "\"deopt-lowering\"=\"live-in\""),
];

/// Each attribute, after a blank.
pub(super) fn of_function(attributes: Attributes) -> String {
    let keywords = KEYWORDS.iter().filter(|(flag, _)| attributes.contains(*flag));
    let memory = match (attributes.contains(Attributes::NO_READ), attributes.contains(Attributes::NO_WRITE)) {
        (true, true) => " memory(none)",
        (true, false) => " memory(write)",
        (false, true) => " memory(read)",
        (false, false) => "",
    };
    keywords.flat_map(|(_, keyword)| [" ", keyword]).chain([memory]).collect()
}

/// Each attribute, after a blank.
pub(super) fn of_param(param: &Param) -> String {
    let mut text = String::from(match param.extension {
        Extension::None => "",
        Extension::Zero => " zeroext",
        Extension::Sign => " signext",
    });
    if param.noalias {
        text += " noalias";
    }
    match param.passing {
        Passing::ByVal { size, align_log2 } => {
            return format!("{text} byval([{size} x i8]) align {}", 1u64 << align_log2);
        }
        Passing::StructRet => text += " sret(i8)",
        Passing::Nest => text += " nest",
        Passing::Value | Passing::Split { .. } | Passing::Stored => {}
    }
    if param.align_log2 > 0 {
        put!(text, " align {}", 1u64 << param.align_log2);
    }
    text
}

pub(super) fn result_type(signature: &Signature) -> String {
    match &signature.results[..] {
        [] => "void".to_owned(),
        [result] => result.ty.to_string(),
        results => format!("{{ {} }}", list(results.iter().map(|result| result.ty))),
    }
}

pub(super) fn function_type(signature: &Signature) -> String {
    format!("{} ({})", result_type(signature), parameters(signature, |param| param.ty.to_string()))
}

fn parameters(signature: &Signature, spell: impl FnMut(&Param) -> String) -> String {
    let fixed = signature.params.iter().take(signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize));
    list(fixed.map(spell).chain(signature.fixed_params.map(|_| "...".to_owned())))
}

/// The calling convention and the result's attributes, each followed by a blank.
pub(super) fn before_type(signature: &Signature) -> String {
    let conv = match signature.conv {
        CallConv::C => "",
        CallConv::Fast => " fastcc",
        CallConv::Cold => " coldcc",
        CallConv::Tail => " tailcc",
        CallConv::PreserveMost => " preserve_mostcc",
        CallConv::PreserveAll => " preserve_allcc",
        CallConv::Win64 => " win64cc",
    };
    let result = if let [result] = &signature.results[..] { of_param(result) } else { String::new() };
    format!("{conv}{result} ").trim_start().to_owned()
}

/// `fastcc i32 @name(ptr noalias %a, ...)`. Each of `names` starts with a blank, or is empty.
pub(super) fn prototype(signature: &Signature, name: &str, mut names: impl Iterator<Item = String>) -> String {
    let params =
        parameters(signature, |param| format!("{}{}{}", param.ty, of_param(param), names.next().unwrap_or_default()));
    format!("{}{} {name}({params})", before_type(signature), result_type(signature))
}
