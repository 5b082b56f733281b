//! Intrinsics for the CPU's own state: counters, random numbers, flags, saved contexts and the rounding mode.
//!
//! They are rare, and many have several results, so each becomes inline assembly.

use crate::ir::{Args, Type};
use crate::prepare::legalize::{Intrinsic, Legalizer};

struct Assembly {
    template: String,
    constraints: &'static str,
    params: &'static [Type],
    results: &'static [Type],
}

/// `FLT_ROUNDS` and the CPU number the four modes differently. Each constant lists the other's numbers, in two bits each.
const GET_ROUNDING: &str = "pushq %rax; stmxcsr (%rsp); popq %rcx; shrl $$12, %ecx; andl $$6, %ecx; \
                            movl $$0x2d, %eax; shrl %cl, %eax; andl $$3, %eax";
const SET_ROUNDING: &str = "leal ($0,$0), %ecx; movl $$0x63, %eax; shrl %cl, %eax; andl $$3, %eax; shll $$10, %eax; \
                            pushq %rax; fnstcw (%rsp); andw $$0xf3ff, (%rsp); orw %ax, (%rsp); fldcw (%rsp); \
                            shll $$3, %eax; stmxcsr (%rsp); andl $$0x9fff, (%rsp); orl %eax, (%rsp); ldmxcsr (%rsp); \
                            popq %rax";

fn assembly(name: &str) -> Option<Assembly> {
    const I32: Type = Type::I32;
    const I64: Type = Type::I64;
    const PTR: Type = Type::PTR;
    let words: Vec<&str> = name.split('.').skip(1).filter(|&word| word != "x86").collect();
    let first = *words.first()?;
    let joined = || format!("{first}; shlq $$32, %rdx; orq %rdx, %rax");
    let (template, constraints, params, results): (String, _, &[Type], &[Type]) = match *words {
        ["rdtscp"] => (joined(), "={ax},={cx},~{dx}", &[], &[I64, I32]),
        ["rdpmc"] => (joined(), "={ax},{cx},~{dx}", &[I32], &[I64]),
        ["rdrand" | "rdseed", "16"] => (format!("{first} $0"), "=r,={@ccc}", &[], &[Type::I16, I32]),
        ["rdrand" | "rdseed", "32"] => (format!("{first} $0"), "=r,={@ccc}", &[], &[I32, I32]),
        ["rdrand" | "rdseed", "64"] => (format!("{first} $0"), "=r,={@ccc}", &[], &[I64, I32]),
        ["rdpid"] => ("rdpid ${0:q}".into(), "=r", &[], &[I32]),
        ["rdfsbase" | "rdgsbase", "32"] => (format!("{first} $0"), "=r", &[], &[I32]),
        ["rdfsbase" | "rdgsbase", "64"] => (format!("{first} $0"), "=r", &[], &[I64]),
        ["wrfsbase" | "wrgsbase", "32"] => (format!("{first} $0"), "r", &[I32], &[]),
        ["wrfsbase" | "wrgsbase", "64"] => (format!("{first} $0"), "r", &[I64], &[]),
        ["flags", "read", "u64"] => ("pushfq; popq $0".into(), "=r", &[], &[I64]),
        ["flags", "write", "u64"] => ("pushq $0; popfq".into(), "r", &[I64], &[]),
        ["fxsave" | "fxsave64" | "fxrstor" | "fxrstor64" | "clflushopt" | "clwb"] => {
            (format!("{first} ($0)"), "r", &[PTR], &[])
        }
        [_] if first.starts_with("xsave") || first.starts_with("xrstor") => {
            (format!("{first} ($0)"), "r,{dx},{ax}", &[PTR, I32, I32], &[])
        }
        ["xsetbv"] => (first.into(), "{cx},{dx},{ax}", &[I32; 3], &[]),
        ["sse3", "monitor"] => ("monitor".into(), "{ax},{cx},{dx}", &[PTR, I32, I32], &[]),
        ["sse3", "mwait"] => ("mwait".into(), "{cx},{ax}", &[I32; 2], &[]),
        ["mmx", "emms"] => ("emms".into(), "", &[], &[]),
        ["get", "rounding"] | ["flt", "rounds"] => (GET_ROUNDING.into(), "={ax},~{cx}", &[], &[I32]),
        ["set", "rounding"] => (SET_ROUNDING.into(), "r,~{ax},~{cx}", &[I32], &[]),
        _ => return None,
    };
    Some(Assembly { template, constraints, params, results })
}

pub(super) fn lower(legalizer: &mut Legalizer, call: &Intrinsic) -> Option<Args> {
    let Assembly { template, constraints, params, results } = assembly(call.name)?;
    if call.results != results || !call.args.iter().map(|&arg| legalizer.ty(arg)).eq(params.iter().copied()) {
        return None;
    }
    let mut constraints = format!("{constraints},~{{memory}},~{{flags}}");
    if template.contains("xrstor") {
        constraints.extend((0..16).map(|number| format!(",~{{xmm{number}}}")));
    }
    Some(legalizer.call_assembly(&template, &constraints, call.args, results))
}
