//! Runs every `.ll` file in this folder against the expectations in its comments; `docs/testing.md` gives the format.

mod checks;
#[path = "../common/mod.rs"]
mod common;
mod runs;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

use common::{Target, emulated, run_bounded, succeeded};
use runs::Runs;

const LEVELS: [&str; 2] = ["-O0", "-O2"];

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name, move || Ok(test(&path)?))
    };
    libtest_mimic::run(&Arguments::from_args(), files_in(&root).into_iter().map(trial).collect()).exit_code()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "ll")).collect()
}

fn is_target(word: &str) -> bool {
    matches!(word.split('/').next(), Some("x86-64" | "aarch64" | "bpf" | "bpfeb"))
}

fn test(path: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    let mut targets = vec!["interp", if text.contains("target triple = \"bpf") { "bpf" } else { "x86-64" }];
    let (mut flags, mut runs, mut listings) = (Vec::new(), Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let comment = line.trim_start().strip_prefix("; ");
        let Some((head, rest)) = comment.and_then(|comment| comment.split_once(": ")) else { continue };
        match head {
            "targets" => targets = rest.split_whitespace().collect(),
            "flags" => flags.extend(rest.split_whitespace()),
            "run" => runs.push((number, rest)),
            _ if head.split(' ').next().is_some_and(is_target) => listings.push((number, head, rest)),
            _ if !head.contains(|c: char| c == ' ' || c.is_uppercase() || c == '`') => {
                return Err(format!("line {number}: `{head}` is no directive"));
            }
            _ => {}
        }
    }
    let driver = Some(path.with_extension("c")).filter(|driver| driver.exists());
    if runs.is_empty() && listings.is_empty() && driver.is_none() {
        return Err("the file expects nothing".into());
    }
    if let Some(unknown) = targets.iter().find(|&&name| name != "interp" && !is_target(name)) {
        return Err(format!("`{unknown}` is no target"));
    }
    let interpreted = targets.contains(&"interp");
    let targets: Vec<Target> = targets.into_iter().filter(|&name| name != "interp").map(Target).collect();

    if !runs.is_empty() {
        Runs::new(&text, &runs)?.check_on(&targets, interpreted, &flags)?;
    }
    if let Some(driver) = driver {
        for &target in targets.iter().filter(|target| !target.is_bpf() && target.runs_here()) {
            for level in LEVELS {
                let object = target.compile(&[&[level], &flags[..]].concat(), &text);
                let outcome = object.and_then(|object| drive(target, &driver, &object, &flags));
                outcome.map_err(|complaint| format!("{} {level} with its driver: {complaint}", target.0))?;
            }
        }
    }
    let mut checker = checks::Checker::new(&text, &flags);
    let complaint = |(number, head, rest)| Some(format!("line {number}: {}", checker.check(head, rest).err()?));
    let complaints: Vec<String> = listings.into_iter().filter_map(complaint).collect();
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("\n")) }
}

/// Links the object with a C program, which must exit with status 0.
fn drive(target: Target, driver: &Path, object: &[u8], flags: &[&str]) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (object_path, program) = (folder.path().join("test.o"), folder.path().join("test"));
    std::fs::write(&object_path, object).unwrap();
    let mut cc = Command::new(if target.is_aarch64() { emulated::C_COMPILER } else { "cc" });
    cc.args(["-O1", "-fexceptions", "-pthread"]).arg(driver).arg(object_path).args(["-lm", "-o"]).arg(&program);
    cc.args(flags.contains(&"-relocation-model=static").then_some("-no-pie"));
    succeeded(run_bounded(cc))?;
    succeeded(run_bounded(if target.is_aarch64() { emulated::command(&program) } else { Command::new(program) }))
        .map(drop)
}
