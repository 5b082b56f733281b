//! Running the other programs of a toolchain.

use std::io;
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

pub fn cannot_run(command: &Command, error: &io::Error) -> String {
    format!("chainsel: error: cannot run {}: {error}", command.get_program().display())
}

/// A program that fails has said why itself, so the message is empty unless it was killed.
pub fn check(command: &Command, status: ExitStatus) -> Result<(), String> {
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(String::new()),
        None => Err(format!("chainsel: error: {} ended with {status}", command.get_program().display())),
    }
}

pub fn run(command: &mut Command) -> Result<(), String> {
    let status = command.status().map_err(|error| cannot_run(command, &error))?;
    check(command, status)
}

pub fn temporary_folder() -> Result<TempDir, String> {
    TempDir::with_prefix("chainsel-")
        .map_err(|error| format!("chainsel: error: cannot make a temporary folder: {error}"))
}
