//! The spelling of signatures and attributes.

use super::{Escaped, list, put};
use crate::ir::vocabulary::{Effect, Kind, spelling};
use crate::ir::{Attributes, CallConv, Extension, ModRef, Param, Passing, PointerFacts, Settings, Signature};

/// Each attribute, after a blank.
pub(super) fn of_function(attributes: Attributes) -> String {
    let mut text = String::new();
    let non_leaf = Attributes::FRAME_POINTER | Attributes::BARE_LEAF;
    let joint = attributes.contains(non_leaf).then_some(non_leaf);
    let flags = (attributes - Attributes::MEMORY - joint.unwrap_or_default()).iter().chain(joint);
    for (kind, name) in flags.filter_map(|flag| spelling(Effect::Flags(flag))) {
        match (kind, name.split_once('=')) {
            (Kind::FunctionAttribute, _) => put!(text, " {name}"),
            (_, Some((key, value))) => put!(text, " \"{key}\"=\"{value}\""),
            (_, None) => put!(text, " \"{name}\""),
        }
    }
    if attributes.contains(Attributes::STACK_PROTECTOR) {
        text += " sspreq";
    } else if attributes.contains(Attributes::PROTECTABLE) {
        text += " ssp";
    }
    text + &of_memory(attributes)
}

fn of_memory(attributes: Attributes) -> String {
    if !attributes.intersects(Attributes::MEMORY) {
        return String::new();
    }
    let spell = |allowed: ModRef| ["none", "read", "write", "readwrite"][usize::from(allowed.bits())];
    let effects = attributes.memory_effects();
    let mut text = format!(" memory({}", spell(effects.other));
    for (kind, allowed) in [("argmem", effects.arguments), ("inaccessiblemem", effects.hidden)] {
        if allowed != effects.other {
            put!(text, ", {kind}: {}", spell(allowed));
        }
    }
    text + ")"
}

fn of_pointer(param: &Param) -> String {
    let has = |facts| param.facts.contains(facts);
    let mut text = String::new();
    if has(PointerFacts::NO_CAPTURE) {
        text += if has(PointerFacts::ANY_ADDRESS) { " captures(address_is_null)" } else { " captures(address)" };
    }
    text += match (has(PointerFacts::NO_READ), has(PointerFacts::NO_WRITE)) {
        (true, true) => " readnone",
        (true, false) => " writeonly",
        (false, true) => " readonly",
        (false, false) => "",
    };
    if has(PointerFacts::NOT_NULL) {
        text += " nonnull";
    }
    if has(PointerFacts::DEAD_ON_UNWIND) {
        text += " dead_on_unwind";
    }
    if has(PointerFacts::DEAD_ON_RETURN) {
        text += " dead_on_return";
    }
    if param.dereferenceable > 0 {
        put!(text, " dereferenceable({})", param.dereferenceable);
    }
    text
}

/// Each setting as an attribute, after a blank.
pub(super) fn of_settings(settings: &Settings) -> String {
    let mut text = String::new();
    for (setting, value) in settings.iter() {
        let found = spelling(Effect::Text(setting)).or_else(|| spelling(Effect::Number(setting)));
        match found.expect("the table has a row for each setting") {
            (Kind::FunctionAttribute, name) => put!(text, " {name}({value})"),
            (_, key) => put!(text, " \"{key}\"=\"{}\"", Escaped(value.as_bytes())),
        }
    }
    text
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
    text += &of_pointer(param);
    match param.passing {
        Passing::ByVal { size, align_log2 } => {
            return format!("{text} byval([{size} x i8]) align {}", 1u64 << align_log2);
        }
        Passing::StructRet => text += " sret(i8)",
        Passing::Nest => text += " nest",
        Passing::Member { offset } => put!(text, " \"chainsel-offsets\"=\"{offset}\""),
        Passing::Array { length, align_log2 } => put!(text, " \"chainsel-array\"=\"{length},{}\"", 1u64 << align_log2),
        Passing::Value | Passing::Split { .. } => {}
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
        conv => spelling(Effect::Conv(conv)).expect("the table has a row for each convention").1,
    };
    let result = match &signature.results[..] {
        [result] => of_param(result),
        results if results.iter().any(|result| matches!(result.passing, Passing::Member { .. })) => {
            format!(" \"chainsel-offsets\"=\"{}\"", list(signature.result_offsets()))
        }
        _ => String::new(),
    };
    format!("{conv}{result} ").trim_start().to_owned()
}

/// `fastcc i32 @name(ptr noalias %a, ...)`. Each of `names` starts with a blank, or is empty.
pub(super) fn prototype(signature: &Signature, name: &str, mut names: impl Iterator<Item = String>) -> String {
    let params =
        parameters(signature, |param| format!("{}{}{}", param.ty, of_param(param), names.next().unwrap_or_default()));
    format!("{}{} {name}({params})", before_type(signature), result_type(signature))
}
