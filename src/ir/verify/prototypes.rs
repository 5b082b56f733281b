//! The types of the intrinsics that targets expand without looking at them.

use crate::ir::{Signature, Type, intrinsics};
use crate::{Error, Result};

/// Results, then parameters. `ptr` is a pointer in any address space, and `T`
/// any type, which is the same wherever it stands.
fn prototype(stem: &str) -> Option<(&'static str, &'static str)> {
    Some(match stem {
        "trap" | "debugtrap" | "eh.unwind.init" => ("", ""),
        "ubsantrap" => ("", "i8"),
        "va_start" | "va_end" | "eh.sjlj.longjmp" => ("", "ptr"),
        "va_copy" | "clear_cache" => ("", "ptr, ptr"),
        "va_arg" => ("T", "ptr"),
        "prefetch" => ("", "ptr, i32, i32, i32"),
        "frameaddress" | "returnaddress" | "eh.dwarf.cfa" => ("ptr", "i32"),
        "addressofreturnaddress" | "thread.pointer" => ("ptr", ""),
        "readcyclecounter" | "x86.rdtsc" => ("i64", ""),
        "eh.sjlj.setjmp" => ("i32", "ptr"),
        "bpf.passthrough" => ("T", "i32, T"),
        "bpf.compare" => ("i1", "i32, T, T"),
        "bpf.load.byte" | "bpf.load.half" | "bpf.load.word" => ("i64", "ptr, i64"),
        "bpf.btf.type.id" => ("i64", "i32, i64"),
        "bpf.preserve.field.info" => ("i32", "ptr, i64"),
        "bpf.preserve.type.info" => ("i32", "i32, i64"),
        "bpf.preserve.enum.value" => ("i64", "i32, ptr, i64"),
        "preserve.static.offset" => ("ptr", "ptr"),
        "preserve.struct.access.index" | "preserve.array.access.index" => ("ptr", "ptr, i32, i32, i64"),
        "preserve.union.access.index" => ("ptr", "ptr, i32, i64"),
        _ => return None,
    })
}

pub(super) fn check(name: &str, signature: &Signature) -> Result<()> {
    let Some((results, params)) = prototype(intrinsics::stem(name)) else { return Ok(()) };
    let mut variable = None;
    let mut fits = |pattern: &str, ty: Type| match pattern {
        "T" => ty.bits() > 0 && *variable.get_or_insert(ty) == ty,
        "ptr" => ty.is_pointer() && !ty.is_vector(),
        _ => pattern[1..].parse().is_ok_and(|bits| ty == Type::int(bits)),
    };
    let right = [(results, &signature.results), (params, &signature.params)].iter().all(|(patterns, given)| {
        let patterns = patterns.split_terminator(", ");
        patterns.clone().count() == given.len() && patterns.zip(*given).all(|(pattern, given)| fits(pattern, given.ty))
    });
    if right { Ok(()) } else { Err(Error::invalid(format!("`{name}` takes ({params}) and gives ({results})"))) }
}
