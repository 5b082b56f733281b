//! Both forms of a module give the same object, and damage gives an error.

use chainsel::{ErrorKind, Module, bitcode_to_text};

use crate::Folder;

const RUST: &str = r#"
#[derive(Debug)]
enum Length { Long(u128), Short { ratio: f32 } }

fn main() {
    let of = |word: String| if word.len() > 3 { Length::Long(1 << 100) } else { Length::Short { ratio: 1.5 } };
    println!("{:?}", std::env::args().skip(1).map(of).collect::<Vec<_>>());
}
"#;

const SMALL: &str = r#"
#![no_std]
#[unsafe(no_mangle)]
pub static TABLE: [(&str, f32); 2] = [("one", 1.0), ("two", 2.0)];
#[unsafe(no_mangle)]
pub fn sum(items: &[u8], other: fn(u8) -> u32) -> u32 {
    items.iter().map(|&item| match item { 1 => 7, 4 => 9, _ => other(item) }).sum()
}
"#;

/// Compiles `NAME.bc` and `NAME.ll` to `NAME.o`.
fn compile_both(folder: &Folder, name: &str, level: u32) {
    folder.run(&format!("chainsel -O{level} {name}.ll -o text.o; chainsel -O{level} {name}.bc"));
    assert!(folder.read("text.o") == folder.read(&format!("{name}.o")), "the objects of {name} differ at -O{level}");
}

#[test]
fn from_rustc() {
    let folder = Folder::with(&[("main.rs", RUST)]);
    folder.run("rustc -O -g -Ccodegen-units=1 --emit=llvm-bc,llvm-ir main.rs");
    compile_both(&folder, "main", 2);
}

#[test]
#[ignore = "needs clang"]
fn from_the_oldest_and_the_newest_clang() {
    let folder = Folder::with(&[("sample.cpp", include_str!("sample.cpp"))]);
    for (version, level) in [(15, 0), (15, 2), (22, 0), (22, 2)] {
        let clang = format!("clang++-{version} -w -g -O{level} -emit-llvm sample.cpp");
        folder.run(&format!("{clang} -c; {clang} -S"));
        compile_both(&folder, "sample", level);
        assert_eq!(folder.run("clang++-22 sample.o; ./a.out"), "thrown 1, 3 2.5 -3\n", "{version} at -O{level}");
    }
}

fn small() -> Vec<u8> {
    let folder = Folder::with(&[("small.rs", SMALL)]);
    folder.run("rustc -Copt-level=1 -g --edition=2024 --crate-type=lib -Ccodegen-units=1 --emit=llvm-bc small.rs");
    folder.read("small.bc")
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let whole = small();
    Module::parse(&whole).unwrap();
    // The end may be padding, and a table for linkers.
    for length in (4..whole.len() / 2).step_by(13) {
        let error = Module::parse(&whole[..length]).unwrap_err();
        assert!(error.message().starts_with("the bitcode is damaged"), "at {length} bytes: {error}");
    }
    let mut refused = 0;
    for bit in (32..whole.len() * 8).step_by(whole.len() / 100 * 2 + 1) {
        let mut damaged = whole.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let outcome = std::panic::catch_unwind(|| Module::parse(&damaged).map(drop).map_err(|error| error.kind()));
        let outcome = outcome.unwrap_or_else(|_| panic!("bit {bit} gives a panic"));
        assert_ne!(outcome, Err(ErrorKind::Internal), "bit {bit}");
        refused += usize::from(outcome.is_err());
    }
    assert!(refused > 20, "only {refused} were refused");
}

#[test]
fn a_wrapper_and_padding_change_nothing() {
    let plain = small();
    let header = [0x0b17_c0de, 0, 20, plain.len() as u32, 0].map(u32::to_le_bytes).concat();
    let text = bitcode_to_text(&plain).unwrap();
    assert!(bitcode_to_text(&[&header[..], &plain, b"other"].concat()).unwrap() == text);
    assert!(bitcode_to_text(&[&plain[..], &[0; 40]].concat()).unwrap() == text);
}

#[test]
fn an_error_quotes_the_instruction() {
    let source = "#[unsafe(no_mangle)]\npub fn odd() { unsafe { std::arch::asm!(\"nonsense\") } }";
    let folder = Folder::with(&[("odd.rs", source)]);
    folder.run("rustc -O -g --edition=2024 --crate-type=lib --emit=llvm-bc odd.rs");
    for part in ["odd.bc: error: in function `odd`", "call void asm sideeffect", "odd.rs:2:25: note"] {
        folder.fails("chainsel odd.bc", part);
    }
}
