//! `chainsel cc` and `chainsel c++`.
//!
//! A C compiler's command line has a thousand options, and we read none of them. With `-###`, clang lists the jobs that
//! it would run. We run them ourselves, and ask each that would make machine code for bitcode instead.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chainsel::{Options, RelocationModel};

use super::{objects, process};
use crate::args::level_named;
use crate::input::{Input, Source};
use crate::output::{say, write};

const CLANG_VERSIONS: std::ops::RangeInclusive<u32> = 15..=22;

/// The options of a job that would change the output and leave no trace in the IR, and what the user wrote for them.
const REFUSED: [(&str, &str); 9] = [
    ("-femulated-tls", "-femulated-tls"),
    ("-fno-use-init-array", "-fno-use-init-array"),
    ("-split-dwarf-output", "-gsplit-dwarf"),
    ("-stack-usage-file", "-fstack-usage"),
    ("-fstack-size-section", "-fstack-size-section"),
    ("-fbasic-block-", "-fbasic-block-sections"),
    ("-fsplit-machine-functions", "-fsplit-machine-functions"),
    ("-fembed-bitcode", "-fembed-bitcode"),
    ("-exception-model=sjlj", "-fsjlj-exceptions"),
];

/// A program and its arguments.
type Job = Vec<OsString>;

pub fn run(arguments: &[OsString]) -> Result<(), String> {
    let clang = find_clang()?;
    let end_of_options = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    let (options, files) = arguments.split_at(end_of_options);
    let command = |first: &[&str]| {
        let mut command = Command::new(&clang);
        // The linker would hand the objects of `-flto` to LLVM.
        command.args(first).args(options).arg("-fno-lto").args(files);
        command
    };
    let has = |option: &str| options.iter().any(|argument| argument == option);
    if has("-###") || options.is_empty() {
        return process::run(&mut command(&[]));
    }
    let folder = process::temporary_folder()?;
    let mut listing = command(&["-###"]);
    let listed =
        listing.env("TMPDIR", folder.path()).output().map_err(|error| process::cannot_run(&listing, &error))?;
    let (jobs, remarks) = read_listing(&listed.stderr);
    if jobs.iter().all(|job| is_clang(job) && machine_code_action(job).is_none()) {
        return process::run(&mut command(&[]));
    }
    if options.iter().any(|option| option.as_encoded_bytes().starts_with(b"-MJ")) {
        return Err(unsupported("-MJ"));
    }

    let is_verbose = has("-v") || has("--verbose");
    let is_diagnostic = |line: &str| [": warning: ", ": error: ", ": note: "].iter().any(|mark| line.contains(mark));
    remarks.iter().filter(|line| is_verbose || is_diagnostic(line)).try_for_each(|line| say(line))?;
    // Before version 17, clang lists what it can after an error, and reports success.
    if !listed.status.success() || remarks.iter().any(|line| line.contains(": error: ")) {
        return Err(String::new());
    }
    for job in jobs {
        if is_verbose {
            say(&shown(&job))?;
        }
        match machine_code_action(&job) {
            Some(action) => compile(job, action)?,
            None if is_clang(&job) => process::run(Command::new(&job[0]).args(&job[1..]))?,
            None => objects::link(&job[0], &job[1..], Options::new())?,
        }
    }
    Ok(())
}

/// The one that `CHAINSEL_CLANG` names, or else the newest on the path whose bitcode we read.
fn find_clang() -> Result<PathBuf, String> {
    if let Some(chosen) = std::env::var_os("CHAINSEL_CLANG") {
        return Ok(chosen.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut names = CLANG_VERSIONS.rev().map(|version| format!("clang-{version}")).chain(["clang".to_owned()]);
    let found = names
        .find_map(|name| std::env::split_paths(&path).map(|folder| folder.join(&name)).find(|file| file.is_file()));
    found.ok_or_else(|| {
        let (first, last) = CLANG_VERSIONS.into_inner();
        format!(
            "chainsel: error: there is no clang on the path; install one from {first} to {last}, or set CHAINSEL_CLANG"
        )
    })
}

/// The jobs, and all other lines. A job starts with a blank and has each word in quotes, where a line may break.
fn read_listing(text: &[u8]) -> (Vec<Job>, Vec<String>) {
    let mut jobs = Vec::new();
    let mut remarks = Vec::new();
    let mut job = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if !job.is_empty() || line.starts_with(b" \"") {
            job.extend_from_slice(line);
            if let Some(words) = shlex::bytes::split(&job) {
                jobs.push(words.into_iter().map(OsString::from_vec).collect());
                job.clear();
            }
        } else if line != b" (in-process)\n" {
            remarks.push(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
        }
    }
    (jobs, remarks)
}

/// As clang shows a job under `-v`. CMake and libtool find the system's libraries in the linker's line.
fn shown(job: &Job) -> String {
    let words = job.iter().map(|word| word.to_string_lossy()).enumerate();
    let needs_quotes = |word: &str| word.is_empty() || word.contains([' ', '"', '\\', '$', '\n']);
    words
        .map(|(index, word)| if index == 0 || needs_quotes(&word) { format!(" {word:?}") } else { format!(" {word}") })
        .collect()
}

/// Whether it is clang's compiler proper or its assembler, and no other tool.
fn is_clang(job: &Job) -> bool {
    job.get(1).is_some_and(|mode| mode == "-cc1" || mode == "-cc1as")
}

/// The place of the option that asks the compiler proper for an object or for assembly.
fn machine_code_action(job: &Job) -> Option<usize> {
    if job.get(1)? == "-cc1" { job.iter().position(|word| word == "-emit-obj" || word == "-S") } else { None }
}

fn unsupported(option: &str) -> String {
    format!("chainsel: error: {option} is not supported")
}

fn compile(mut job: Job, action: usize) -> Result<(), String> {
    let words: Vec<_> = job.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let has = |option: &str| words.iter().any(|word| word == option);
    let place_of_value =
        |option: &str| words[..words.len() - 1].iter().rposition(|word| word == option).map(|at| at + 1);
    if let Some((_, option)) = REFUSED.iter().find(|(start, _)| words.iter().any(|word| word.starts_with(start))) {
        return Err(unsupported(option));
    }
    let level = words.iter().rev().find_map(|word| level_named(word.strip_prefix("-O")?));
    let is_static = place_of_value("-mrelocation-model").is_some_and(|at| words[at] == "static");
    let options = Options::new()
        .level(level.unwrap_or(chainsel::OptLevel::None))
        .relocation_model(if is_static { RelocationModel::Static } else { RelocationModel::Pic })
        .function_sections(has("-ffunction-sections"))
        .data_sections(has("-fdata-sections"))
        .read_sources(true);

    job[action] = "-emit-llvm-bc".into();
    let output = place_of_value("-o").ok_or("chainsel: error: clang names no output")?;
    let output = std::mem::replace(&mut job[output], "-".into());
    let mut front_end = Command::new(&job[0]);
    front_end.args(&job[1..]).stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let made = front_end.output().map_err(|error| process::cannot_run(&front_end, &error))?;
    process::check(&front_end, made.status)?;

    let input = Input::new(vec![Source::new(words[words.len() - 1].clone(), made.stdout, false)]);
    let module = input.parse(&options)?;
    let compiled = match words[action].as_str() {
        "-S" => module.emit_assembly(&options).map(|output| (output.contents.into_bytes(), output.report)),
        _ => module.emit_object(&options).map(|output| (output.contents, output.report)),
    };
    let (contents, report) = compiled.map_err(|error| input.error(&error))?;
    if !has("-w") {
        crate::show(&report, &input, None)?;
    }
    write(Path::new(&output), &contents)
}
