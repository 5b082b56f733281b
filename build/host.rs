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

/// Packed relocations make the command a tenth smaller. Only glibc 2.36 and later can load them, so they are used only
/// where the command is built on such a system for the same. A linker that does not know the option ignores it.
pub fn pack_relocations() {
    if variable("HOST") == variable("TARGET") && glibc_version().is_some_and(|version| version >= vec![2, 36]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<Vec<u32>> {
    let answer = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    str::from_utf8(&answer.stdout)
        .ok()?
        .trim()
        .strip_prefix("glibc ")?
        .split('.')
        .map(|part| part.parse().ok())
        .collect()
}
