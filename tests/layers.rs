//! The crate's top-level modules form layers: each imports only from those before it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// From the bottom up. `docs/architecture.md` says what each holds.
#[rustfmt::skip]
const LAYERS: &[&str] = &[
    "ir", "options", "report", "target", "context", "threads", "analysis", "asm", "machine", "prepare", "legalize", "dag",
    "combine", "shuffle", "select", "gc", "output", "debug", "reader", "link", "builder", "pipeline", "targets", "compile", "c_calls", "bpf",
    "interpret", "coverage", "view", "jit", "capi", "prove",
];

/// The names that the crate's root takes from its modules.
fn home(name: &str) -> &str {
    match name {
        "Error" | "ErrorKind" | "Module" | "Position" | "Result" => "ir",
        "OptLevel" | "Options" | "RelocationModel" => "options",
        "Report" => "report",
        "Context" => "context",
        "Output" => "output",
        "Interpreter" => "interpret",
        "Jit" => "jit",
        "Linker" => "link",
        module => module,
    }
}

fn source_files(folder: &Path, into: &mut Vec<PathBuf>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            source_files(&path, into);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            into.push(path);
        }
    }
}

/// `None` for the root, the command and tests, which may use anything.
fn module_of(path: &Path) -> Option<String> {
    let path = path.with_extension("");
    let parts: Vec<&str> = path.iter().map(|part| part.to_str().unwrap()).collect();
    match parts[..] {
        _ if parts.contains(&"tests") => None,
        ["src", "lib" | "cli", ..] => None,
        ["targets", "bpf", "api", ..] => Some("bpf".to_owned()),
        ["src", module, ..] | [module, ..] => Some(module.to_owned()),
        [] => None,
    }
}

/// The first name of each path that starts at `crate::`, outside comments and a module of tests.
fn imports(text: &str) -> BTreeSet<String> {
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    let code: String = lines.flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
    let first_name = |path: &str| path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        names.insert(first_name(path));
        let mut depth = 0;
        for (at, byte) in path.bytes().enumerate() {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            match (depth, byte) {
                (..=0, _) => break,
                (1, b'{' | b',') => _ = names.insert(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn imports_are_found_in_lists_and_paths() {
    let text =
        "use crate::{Error, gc::{a, b}, ir};\n// crate::view\nlet x = crate::jit::f(1, y);\nmod tests {\ncrate::dag";
    assert_eq!(Vec::from_iter(imports(text)), ["Error", "gc", "ir", "jit"]);
}

#[test]
fn each_module_imports_only_from_below() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Vec::new();
    source_files(&root.join("src"), &mut files);
    source_files(&root.join("targets"), &mut files);
    for file in files {
        let shown = file.strip_prefix(root).unwrap();
        let Some(module) = module_of(shown) else { continue };
        let height = |name: &str| {
            let found = LAYERS.iter().position(|&layer| layer == name);
            found.unwrap_or_else(|| panic!("{}: `{name}` has no layer", shown.display()))
        };
        for name in imports(&std::fs::read_to_string(&file).unwrap()) {
            assert!(height(home(&name)) <= height(&module), "{} imports `{name}` from above", shown.display());
        }
    }
}
