//! Running the other programs of a toolchain.

use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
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

/// A folder that goes when it is dropped, or when a signal ends the process.
pub fn temporary_folder() -> Result<TempDir, String> {
    static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let failure = |error| format!("chainsel: error: cannot make a temporary folder: {error}");
    let mut folders = FOLDERS.lock().unwrap();
    if folders.is_empty() {
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_fatal)).map_err(failure)?;
        let watch = move || {
            for signal in &mut signals {
                let folders = FOLDERS.lock().unwrap();
                folders.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        };
        std::thread::Builder::new().spawn(watch).map_err(failure)?;
    }
    let folder = TempDir::with_prefix("chainsel-").map_err(failure)?;
    folders.push(folder.path().into());
    Ok(folder)
}

/// Under `nohup`, or in a shell's background, a signal is ignored and must stay so.
fn is_fatal(&signal: &i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL
    }
}
