//! Line tables and inlined frames, as a debugger sees them.

use std::process::Command;

use chainsel::{OptLevel, Options};

use crate::Folder;

#[test]
fn gdb_stops_at_a_line_and_shows_inlined_frames() {
    if Command::new("gdb").arg("--version").output().is_err() {
        eprintln!("skipped: gdb is not installed");
        return;
    }
    let folder = Folder::new();
    for (file, level) in [("steps.o", OptLevel::Speed), ("steps.o", OptLevel::None), ("steps.s", OptLevel::Speed)] {
        folder.compile(file, include_str!("inlined.ll"), &Options::new().level(level));
        folder.link_and_run(&[file]);
        let commands = ["set print address off", "break steps.c:4", "run", "backtrace", "print (int) sink"];
        let args: Vec<&str> = commands.into_iter().flat_map(|command| ["-ex", command]).collect();
        let log = folder.run("gdb", &[&["-nx", "-batch", "program"], &args[..]].concat());
        let said: Vec<&str> = log.lines().filter(|line| line.starts_with(['#', '$'])).collect();
        let expected =
            ["#0  inner () at steps.c:4", "#1  middle () at steps.c:7", "#2  main () at steps.c:11", "$1 = 1"];
        assert_eq!(said, expected, "{file} at {level:?}:\n{log}");
    }
}
