//! The command, when its output has nowhere to go.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::Folder;

const PROGRAM: &str = "define i32 @main() {\n  ret i32 0\n}";

/// The exit status and standard error, for each way in which the stream with this descriptor can refuse output.
fn outcomes(arguments: &str, descriptor: i32) -> [(Option<i32>, String); 4] {
    let folder = Folder::new();
    folder.write("in.ll", PROGRAM);
    // Another thread's child holds a copy of the pipe's reading end until it starts its program. A socket that is
    // shut down refuses output whoever holds it.
    let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let broken_pipe = Stdio::from(std::os::fd::OwnedFd::from(socket));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let read_only = File::open("/dev/null").unwrap();
    [Some(broken_pipe), Some(full.into()), Some(read_only.into()), None].map(|stream| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chainsel"));
        command.args(arguments.split(' ')).current_dir(folder.0.path());
        match stream {
            Some(stream) if descriptor == 1 => command.stdout(stream),
            Some(stream) => command.stderr(stream),
            // SAFETY: `close` may be called between `fork` and `exec`.
            None => unsafe {
                command.pre_exec(move || {
                    libc::close(descriptor);
                    Ok(())
                })
            },
        };
        let output = command.output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
    })
}

#[test]
fn lost_standard_output_is_an_error() {
    let kinds = ["obj", "asm", "llvm", "dot", "html"].map(|kind| format!("in.ll --emit {kind} -o -"));
    let others = ["coverage", "completions bash", "--help", "--version", "run --help"];
    for arguments in kinds.iter().map(String::as_str).chain(others) {
        for (status, message) in outcomes(arguments, 1) {
            assert!(status == Some(1) && message.contains("cannot write to standard output"), "{arguments}: {message}");
        }
    }
}

#[test]
fn a_lost_report_is_an_error() {
    let cases = [
        ("in.ll --time-passes", 1),
        ("in.ll --emit null --stats", 1),
        ("run --stats in.ll", 1),
        ("missing.ll", 1),
        ("--no-such-option", 2),
        ("in.ll", 0),
    ];
    for (arguments, expected) in cases {
        assert_eq!(outcomes(arguments, 2).map(|(status, _)| status), [Some(expected); 4], "{arguments}");
    }
}

#[test]
fn a_full_device_is_an_error() {
    let (status, message) = &outcomes("in.ll -o /dev/full", 1)[0];
    assert!(*status == Some(1) && message.contains("cannot write /dev/full"), "{message}");
}
