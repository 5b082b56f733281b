//! perf's jitdump format: each function's bytes and lines, from which `perf inject --jit` makes object files.
//!
//! A process has one such file, which all its JITs share. perf learns of it by seeing it mapped as executable.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::ir::Module;
use crate::machine::Code;
use crate::output::Sources;
use crate::{Error, ErrorKind, Result};

const MAGIC: u32 = 0x4a69_5444;
const HEADER_BYTES: u32 = 40;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

struct Dump {
    file: File,
    /// How many functions it has. perf names an object file after each one's number.
    count: u64,
}

static DUMP: Mutex<Option<Dump>> = Mutex::new(None);

/// On the clock of `perf record -k mono`.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn create(path: &Path, machine: u16) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let mut file = options.open(path)?;
    let words = [MAGIC, 1, HEADER_BYTES, machine.into(), 0, std::process::id()].map(u32::to_ne_bytes);
    file.write_all(&[words.as_flattened(), &now().to_ne_bytes(), &[0; 8]].concat())?;
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the mapping is new, nothing uses it, and it lasts as long as the process.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(file) }
}

/// Starts the file in a folder, unless the process has one.
pub(super) fn open(folder: &Path, machine: u16) -> Result<()> {
    let mut dump = DUMP.lock().unwrap_or_else(PoisonError::into_inner);
    if dump.is_none() {
        let path = folder.join(format!("jit-{}.dump", std::process::id()));
        let failed = |error| Error::new(ErrorKind::System, format!("cannot make {}: {error}", path.display()));
        *dump = Some(Dump { file: create(&path, machine).map_err(failed)?, count: 0 });
    }
    Ok(())
}

fn add_record(records: &mut Vec<u8>, kind: u32, parts: &[&[u8]]) {
    let size = 16 + parts.iter().map(|part| part.len()).sum::<usize>() as u32;
    records.extend([kind, size].map(u32::to_ne_bytes).as_flattened());
    records.extend(now().to_ne_bytes());
    parts.iter().for_each(|part| records.extend_from_slice(part));
}

/// The entries of a `DEBUG_INFO` record. The last marks the end of the code.
fn lines(code: &Code, start: u64, sources: &mut Sources) -> Vec<Vec<u8>> {
    let origins = [(0, code.origin)].into_iter().chain(code.origins.iter().copied());
    let mut rows: Vec<_> =
        origins.filter_map(|(offset, origin)| Some((offset, sources.location(origin.debug)?))).collect();
    rows.retain(|(_, location)| location.line != 0);
    rows.dedup_by_key(|(_, location)| (location.scope.file, location.line));
    rows.extend(rows.last().map(|&(_, last)| (code.bytes.len() as u32, last)));
    let entry = |(offset, location): (u32, crate::output::Location)| {
        let (directory, name) = sources.file(location.scope.file);
        let directory =
            directory.filter(|_| !name.starts_with(b"/")).map_or(Vec::new(), |it| [&it, &b"/"[..]].concat());
        let address = start + u64::from(offset);
        [&address.to_ne_bytes()[..], &location.line.to_ne_bytes(), &[0; 4], &directory, &name, &[0]].concat()
    };
    rows.into_iter().map(entry).collect()
}

/// # Safety
/// Each function's code is loaded at its address.
pub(super) unsafe fn add(module: &Module, codes: &[Code], address_of: impl Fn(&Code) -> usize) -> Result<()> {
    let Some(dump) = &mut *DUMP.lock().unwrap_or_else(PoisonError::into_inner) else { return Ok(()) };
    let mut sources = Sources::new(&module.metadata);
    let mut records = Vec::new();
    for code in codes.iter().filter(|code| !code.bytes.is_empty()) {
        let start = address_of(code) as u64;
        let lines = lines(code, start, &mut sources);
        if !lines.is_empty() {
            let head = [start, lines.len() as u64].map(u64::to_ne_bytes);
            add_record(&mut records, DEBUG_INFO, &[head.as_flattened(), &lines.concat()]);
        }
        // SAFETY: as the caller promises.
        let (thread, bytes) =
            unsafe { (libc::gettid(), std::slice::from_raw_parts(start as *const u8, code.bytes.len())) };
        let owner = [std::process::id(), thread as u32].map(u32::to_ne_bytes);
        let place = [start, start, bytes.len() as u64, dump.count].map(u64::to_ne_bytes);
        let name = module.symbols[code.symbol].display_name().replace(char::is_control, "?");
        add_record(
            &mut records,
            CODE_LOAD,
            &[owner.as_flattened(), place.as_flattened(), name.as_bytes(), &[0], bytes],
        );
        dump.count += 1;
    }
    let failed = |error| Error::new(ErrorKind::System, format!("cannot write the jitdump: {error}"));
    dump.file.write_all(&records).map_err(failed)
}
