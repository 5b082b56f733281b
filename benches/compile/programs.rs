//! Lua and SQLite, whose sources Cargo fetches and clang turns into IR.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection, SectionKind};

use crate::tools::{self, CHAINSEL, least_processor_time, llvm_tool, scratch};
use crate::{path_of_object, stages};

pub fn run() {
    let (Some(clang), Some(llc)) = (llvm_tool("clang"), llvm_tool("llc")) else {
        return println!("\nLua and SQLite are left out, since they need clang and llc");
    };
    let (folder, sources) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs"), scratch("sources"));
    tools::run(Command::new(env!("CARGO")).args(["vendor", "--quiet"]).arg(&sources).current_dir(&folder));
    for name in ["lua", "sqlite"] {
        let ir = scratch(&format!("{name}.ll"));
        if !ir.exists() {
            let mut command = Command::new(&clang);
            command.args(["-O2", "-fPIE", "-w", "-S", "-emit-llvm", "-I"]).arg(&sources);
            tools::run(command.arg(folder.join(format!("{name}.c"))).arg("-o").arg(&ir));
        }
        stages(&ir);
        let [ours, theirs] = [Path::new(CHAINSEL), &llc].map(|compiler| {
            let (object, program) = (path_of_object(compiler, "-O2"), scratch(name));
            tools::run(Command::new("cc").arg(&object).args(["-lm", "-o"]).arg(&program));
            let (time, printed) = least_processor_time(&mut Command::new(program), 5);
            (time, code_size(&object), printed)
        });
        assert_eq!(ours.2, theirs.2, "{name} prints something else than with llc");
        let (time, size) = (ours.0.div_duration_f64(theirs.0), ours.1 as f64 / theirs.1 as f64);
        println!("  -O2 code against llc's: {time:.3} of the run time, {size:.3} of the size");
    }
}

fn code_size(object: &Path) -> u64 {
    let bytes = std::fs::read(object).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    file.sections().filter(|section| section.kind() == SectionKind::Text).map(|section| section.size()).sum()
}
