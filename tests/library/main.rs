//! The library and the command, as their users meet them.

mod abi;
mod builder;
mod c_types;
mod command;
mod damage;
mod expressiveness;
mod graphs;
mod handles;
mod large;
mod misuse;
mod reader;
#[path = "../common/seeded.rs"]
mod seeded;
mod shortcuts;
mod view;

use std::path::Path;
use std::process::Command;

/// Links the files of a folder with the system's C compiler, runs the program, and gives its output.
fn link_and_run(folder: &Path, files: &[&str]) -> Result<String, String> {
    link_and_run_with(folder, files, "cc", &[])
}

fn link_and_run_with(folder: &Path, files: &[&str], compiler: &str, emulator: &[&str]) -> Result<String, String> {
    let run = |command: &mut Command| {
        let output = command.current_dir(folder).output().map_err(|error| error.to_string())?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(text) } else { Err(format!("{}: {text}", output.status)) }
    };
    run(Command::new(compiler).args(["-w", "-Wno-psabi", "-o", "program"]).args(files))?;
    let words = [emulator, &["./program"]].concat();
    run(Command::new(words[0]).args(&words[1..]))
}
