//! Holds the table against the reader, and against the page that is made from it.

use std::fmt::Write;

use super::{Effect, Kind, State, table};
use crate::ir::Intrinsic;
use crate::ir::hash::Set;

const INTRODUCTION: &str = "# LLVM's names

Every attribute, convention, flag, kind of metadata and intrinsic of LLVM 22 is applied, ignored for a stated reason, or
refused with a message that names it. A string attribute or metadata that LLVM does not know belongs to the front end,
and is ignored. An unknown keyword or intrinsic is an error. [ir.md](ir.md) has the CPUs and the targets' own intrinsics,
and [bpf.md](bpf.md) what BPF refuses besides.

A name that ends in `*` stands for the others that start so. This page is made from `src/ir/vocabulary/table.rs` and
`src/ir/intrinsics.rs` by `CHAINSEL_BLESS=1 cargo test --lib vocabulary`.
";

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::FunctionAttribute => "Function attributes",
        Kind::StringAttribute => "String attributes",
        Kind::ParameterAttribute => "Parameter attributes",
        Kind::Convention => "Calling conventions",
        Kind::SymbolClause => "Clauses of a symbol",
        Kind::ModuleFlag => "Module flags",
        Kind::NamedMetadata => "Named metadata",
        Kind::Attachment => "Metadata attachments",
        Kind::Bundle => "Operand bundles",
        Kind::Intrinsic => "Intrinsics, after `llvm.`",
    }
}

/// The table's entries, and the intrinsics that LLVM's own targets share.
fn entries() -> impl Iterator<Item = (Kind, String, State)> {
    let intrinsics = Intrinsic::all().map(|(prefix, name, intrinsic)| {
        let state = match intrinsic {
            Intrinsic::Assume | Intrinsic::Fact => State::Ignored(table::FACT),
            Intrinsic::NoEffect => {
                State::Ignored("has no effect, and only a loop that must end is removed for having none")
            }
            Intrinsic::ForTools => State::Ignored("is only for debuggers and other tools"),
            _ => State::Applied(Effect::Special),
        };
        (Kind::Intrinsic, format!("{prefix}{name}"), state)
    });
    let is_shared = |name: &str| !name.starts_with("chainsel.") && !name.starts_with("bpf.") && name != "va_arg";
    let listed = super::entries().map(|(kind, name, state)| (kind, name.to_owned(), state));
    listed.chain(intrinsics.filter(move |(_, name, _)| is_shared(name)))
}

fn label(state: State) -> String {
    match state {
        State::Applied(_) => "Applied".to_owned(),
        State::Ignored(reason) => format!("Ignored: {reason}"),
        State::Refused => "Refused".to_owned(),
    }
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for &(kind, _) in table::TABLE {
        writeln!(page, "\n## {}\n\n| State | Names |\n|---|---|", title(kind)).unwrap();
        let of_kind = || entries().filter(|entry| entry.0 == kind);
        let mut labels: Vec<String> = of_kind().map(|entry| label(entry.2)).collect();
        labels.sort();
        labels.dedup();
        for state in labels {
            let names = of_kind().filter(|entry| label(entry.2) == state).map(|entry| entry.1);
            let mut names: Vec<String> = names.map(|name| format!("`{}`", name.replace('~', " "))).collect();
            names.sort();
            writeln!(page, "| {state} | {} |", names.join(", ")).unwrap();
        }
    }
    page
}

#[test]
fn the_page_says_what_the_table_does() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/vocabulary.md");
    if std::env::var_os("CHAINSEL_BLESS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap();
    assert!(written.lines().eq(page().lines()), "run `CHAINSEL_BLESS=1 cargo test --lib vocabulary`");
}

#[test]
fn no_name_has_two_states() {
    let mut seen = Set::default();
    for (kind, name, _) in entries() {
        assert!(seen.insert((kind, name.clone())), "`{name}` is in two rows");
    }
}

/// A module that has the name in its place.
#[cfg(all(feature = "reader", feature = "x86-64"))]
fn module_with(kind: Kind, name: &str) -> String {
    let (key, value) = name.split_once('=').unwrap_or((name, "7"));
    let function = |before: &str, param: &str, after: &str, body: &str| {
        format!("define {before} void @f(ptr {param} %p) {after} {{\n{body}\nret void\n}}\n!0 = !{{}}\n")
    };
    match kind {
        Kind::SymbolClause if matches!(name, "code_model" | "partition") => {
            format!(r#"@g = global i8 0, {name} "tiny""#)
        }
        Kind::SymbolClause => format!("@g = global i8 0, {name}"),
        Kind::FunctionAttribute => function("", "", name, ""),
        Kind::StringAttribute => function("", "", &format!(r#""{key}"="{value}""#), ""),
        Kind::ParameterAttribute if name == "byref" => function("", "byref(i8)", "", ""),
        Kind::ParameterAttribute => function("", name, "", ""),
        Kind::Convention => function(name, "", "", ""),
        Kind::ModuleFlag => {
            let value = if value.parse::<u32>().is_ok() { format!("i32 {value}") } else { format!(r#"!"{value}""#) };
            format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{key}\", {value}}}")
        }
        Kind::NamedMetadata => format!("!{name} = !{{}}"),
        Kind::Attachment => function("", "", "", &format!("store i8 0, ptr %p, !{name} !0")),
        Kind::Bundle => function("", "", "", &format!(r#"call void %p() [ "{name}"() ]"#)),
        Kind::Intrinsic => function("", "", "", &format!("call void @llvm.{name}()")),
    }
}

#[test]
#[cfg(all(feature = "reader", feature = "x86-64"))]
fn what_is_refused_is_named_and_what_is_ignored_compiles() {
    for (kind, name, state) in entries().filter(|(.., state)| !matches!(state, State::Applied(_))) {
        let name = name.replace('~', " ").replace('*', "99");
        let outcome = crate::Module::parse(module_with(kind, &name))
            .and_then(|module| module.emit_object(&crate::Options::new()));
        match (state, outcome) {
            (State::Refused, Err(error)) => {
                assert_eq!(error.kind(), crate::ErrorKind::Unsupported, "{name}: {error}");
                assert!(error.message().contains(name.split('=').next().unwrap()), "{name}: {error}");
            }
            (State::Ignored(_), Ok(_)) => {}
            (_, outcome) => panic!("`{name}` is {state:?}, but gave {:?}", outcome.err()),
        }
    }
}
