//! Runs x86-64 code under `chainsel run`, from a `main` that prints each call's memory.
//!
//! The memory lies against a page that faults: behind it in even calls, and before it in odd ones.

use std::fmt::Write;

use super::{Outcome, Program, Target, succeeded};

const PAGE: usize = 4096;

pub fn has_cpu(cpu: Option<&str>) -> bool {
    #[cfg(target_arch = "x86_64")]
    return match cpu {
        None | Some("v1") => true,
        Some("v2") => is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("popcnt"),
        Some("sandybridge") => is_x86_feature_detected!("avx"),
        Some("v4") => announced("v4", is_x86_feature_detected!("avx512vl")),
        Some("znver4") => announced("znver4", is_x86_feature_detected!("avx512vbmi2")),
        Some(_) => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2"),
    };
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Many machines lack AVX-512, and it must be seen that they have not tested it. The harness would swallow `eprintln!`.
#[cfg(target_arch = "x86_64")]
fn announced(cpu: &str, is_present: bool) -> bool {
    static ONCE: std::sync::Once = std::sync::Once::new();
    if !is_present {
        let line = format!("\nthis CPU cannot run code for `{cpu}`, whose tests are skipped\n");
        ONCE.call_once(|| std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap());
    }
    is_present
}

pub fn execute(program: &Program, target: Target, flags: &[&str]) -> Outcome {
    memories(program, &succeeded(target.chainsel(&[&["run"], flags].concat(), &with_main(program)))?)
}

/// What each call left, from all that `main` has printed.
pub fn memories(program: &Program, mut rest: &[u8]) -> Outcome {
    let next = |(name, memory): &(String, Vec<u8>)| {
        rest.split_off(..memory.len()).map(<[u8]>::to_vec).ok_or_else(|| format!("`{name}` did not return"))
    };
    program.calls.iter().map(next).collect()
}

pub fn with_main(program: &Program) -> String {
    let mut text = program.text.replace("@main(", "@tested.main(");
    let mut body = format!(
        "%pages = call ptr @mmap(ptr null, i64 {}, i32 {}, i32 {}, i32 -1, i64 0)
         %page = getelementptr i8, ptr %pages, i64 {PAGE}
         call i32 @mprotect(ptr %page, i64 {PAGE}, i32 {})\n",
        3 * PAGE,
        libc::PROT_NONE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        libc::PROT_READ | libc::PROT_WRITE
    );
    for (index, (name, memory)) in program.calls.iter().enumerate() {
        let length = memory.len();
        let escaped: String = memory.iter().map(|byte| format!("\\{byte:02x}")).collect();
        writeln!(text, "\n@memory.{index} = private constant [{length} x i8] c\"{escaped}\"").unwrap();
        writeln!(
            body,
            "%at.{index} = getelementptr i8, ptr %page, i64 {}
             call ptr @memcpy(ptr %at.{index}, ptr @memory.{index}, i64 {length}) nobuiltin
             call void @{name}(ptr %at.{index}) noinline
             call i64 @write(i32 1, ptr %at.{index}, i64 {length})",
            if index % 2 == 0 { PAGE - length } else { 0 }
        )
        .unwrap();
    }
    for (result, name, params) in [
        ("ptr", "@mmap(", "ptr, i64, i32, i32, i32, i64"),
        ("i32", "@mprotect(", "ptr, i64, i32"),
        ("ptr", "@memcpy(", "ptr, ptr, i64"),
        ("i64", "@write(", "i32, ptr, i64"),
    ] {
        if !program.text.contains(name) {
            writeln!(text, "declare {result} {name}{params})").unwrap();
        }
    }
    format!("{text}define i32 @main() {{\n{body}ret i32 0\n}}\n")
}
