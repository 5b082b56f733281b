//! What the build has to know of the machine that chainsel itself will run on.

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Says this once, in place of the many errors that the JIT's system calls would give.
pub fn check_jit() -> Result<(), String> {
    let is_possible = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "64"
        && ["x86_64", "aarch64"].contains(&&*variable("CARGO_CFG_TARGET_ARCH"));
    if is_possible || variable("CARGO_FEATURE_JIT").is_empty() {
        return Ok(());
    }
    Err(format!(
        "chainsel's `jit` feature needs x86-64 or AArch64 Linux, and this build is for {}. All else works there: turn the default \
         features off, and choose from `x86-64`, `aarch64`, `bpf`, `reader` and `cli`",
        variable("TARGET")
    ))
}

/// To relocate the command's tables would take half of its start-up, and a megabyte. So it is linked for a fixed
/// address, as GCC's compilers are.
pub fn fix_address() {
    let is_dynamic = !std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if variable("TARGET").ends_with("-linux-gnu") && is_dynamic {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
