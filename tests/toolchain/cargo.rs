//! Cargo, with the settings that the manual gives. `tests/guest/run` does the same for BPF.

use crate::Folder;

/// The two crates from the registry are ones that chainsel has brought to this machine.
const MANIFEST: &str = r#"
[package]
name = "sample"
edition = "2024"

[dependencies]
itoa = "1"
smallvec = "1"
answer = { path = "answer" }

[workspace]
"#;

const CONFIGURATION: &str = r#"
[target.x86_64-unknown-linux-gnu]
linker = "chainsel-rust-linker"
rustflags = ["-Clinker-plugin-lto"]
"#;

/// It leaves machine code in an rlib, beside the bitcode.
const BUILD_SCRIPT: &str = r#"
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let script = "cc -c native.c -o \"$0/native.o\" && ar rcs \"$0/libnative.a\" \"$0/native.o\"";
    assert!(std::process::Command::new("sh").args(["-c", script, &out]).status().unwrap().success());
    println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=native");
}
"#;

const MACRO: &str = r#"
#[proc_macro]
pub fn answer(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    "40".parse().unwrap()
}
"#;

const LIBRARY: &str = r#"
unsafe extern "C" {
    safe fn native() -> u32;
}

#[unsafe(no_mangle)]
extern "C" fn called_back() -> u32 {
    answer::answer!()
}

/// ```
/// assert_eq!(sample::digits(), "42");
/// ```
pub fn digits() -> String {
    let bytes: smallvec::SmallVec<[u8; 1]> = itoa::Buffer::new().format(native()).bytes().collect();
    std::thread::spawn(move || String::from_utf8(bytes.into_vec()).unwrap()).join().unwrap()
}

#[test]
#[should_panic = "unwinds"]
fn a_panic() {
    panic!("{} unwinds", digits());
}
"#;

#[test]
fn cargo_builds_and_tests_a_project_with_dependencies() {
    let folder = Folder::with(&[
        ("Cargo.toml", MANIFEST),
        (".cargo/config.toml", CONFIGURATION),
        ("build.rs", BUILD_SCRIPT),
        ("native.c", "unsigned called_back(void);\nunsigned native(void) { return called_back() + 2; }"),
        ("answer/Cargo.toml", "[package]\nname = \"answer\"\nedition = \"2024\"\n[lib]\nproc-macro = true"),
        ("answer/src/lib.rs", MACRO),
        ("src/lib.rs", LIBRARY),
        ("src/main.rs", "fn main() { println!(\"{}\", sample::digits()); }"),
    ]);
    let cargo = "unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_TARGET_DIR; cargo --offline";
    assert_eq!(folder.run(&format!("{cargo} test")).matches("ok. 1 passed").count(), 2);
    assert_eq!(folder.run(&format!("{cargo} run --release")), "42\n");
    // rustc has made no machine code of a dependency.
    let object = "for rlib in target/release/deps/libitoa-*.rlib; do ar p $rlib $(ar t $rlib | grep -m1 '\\.o$'); done";
    assert!(folder.run(object).starts_with("BC"));
}
