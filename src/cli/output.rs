//! All that the command writes. Whatever does not arrive whole is an error.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Writes a file, or standard output for `-`.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), String> {
    if path == "-" {
        return write_stream(io::stdout(), contents).map_err(|error| failure("to standard output", &error));
    }
    // A device, a pipe or a link must stay what it is.
    let is_special = path.symlink_metadata().is_ok_and(|existing| !existing.is_file());
    let written = if is_special { std::fs::write(path, contents) } else { replace(path, contents) };
    written.map_err(|error| failure(path.display(), &error))
}

/// Writes a line to standard error.
pub fn say(message: &str) -> Result<(), String> {
    write_stream(io::stderr(), format!("{message}\n").as_bytes()).map_err(|error| failure("to standard error", &error))
}

pub fn failure(what: impl std::fmt::Display, error: &io::Error) -> String {
    format!("chainsel: error: cannot write {what}: {error}")
}

/// Leaves either the old file or all of the new one, whatever happens.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().prefix(".chainsel").make_in(folder, |path| File::create_new(path))?;
    file.write_all(contents)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Rust's own streams report success when their descriptor is not open for writing.
#[cfg(unix)]
fn write_stream(stream: impl std::os::fd::AsFd, contents: &[u8]) -> io::Result<()> {
    File::from(stream.as_fd().try_clone_to_owned()?).write_all(contents)
}

#[cfg(not(unix))]
fn write_stream(mut stream: impl Write, contents: &[u8]) -> io::Result<()> {
    stream.write_all(contents)?;
    stream.flush()
}

/// Before `main`, Rust's runtime puts `/dev/null` in place of each standard stream that is closed, and that takes any
/// output. This comes earlier still, and puts it there for reading only.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static PLUG_CLOSED_STREAMS: extern "C" fn() = {
    extern "C" fn plug() {
        use std::os::fd::AsRawFd;
        // A new file gets the lowest descriptor that is free.
        while let Some(file) = File::open("/dev/null").ok().filter(|file| file.as_raw_fd() <= 2) {
            std::mem::forget(file);
        }
    }
    plug
};
