//! Stack maps in object files and executables.

use std::process::Command;

use chainsel::gc::{Location, read_section};
use chainsel::{Module, OptLevel, Output};
use object::{Object, ObjectSection};

use crate::heap::options;

fn compile(name: &str) -> Output<Vec<u8>> {
    let text = format!(
        r#"declare i32 @getpid()
        define i32 @{name}(i32 %count) gc "statepoint-example" {{
          %pid = call i32 @getpid() "deopt-lowering"="live-in" [ "deopt"(i32 %count, i64 1099511627776), "gc-transition"() ]
          ret i32 0
        }}"#
    );
    Module::parse(text).unwrap().emit_object(&options(OptLevel::Speed)).unwrap()
}

fn section(image: &[u8]) -> &[u8] {
    object::File::parse(image).unwrap().section_by_name(".llvm_stackmaps").unwrap().data().unwrap()
}

#[test]
fn the_section_holds_what_the_library_hands_over() {
    let output = compile("main");
    let [read] = &read_section(section(&output.contents)).unwrap()[..] else { panic!("one function has safepoints") };
    assert_eq!((&read.records, read.frame_size), (&output.stack_maps[0].records, output.stack_maps[0].frame_size));
    assert_eq!(read.records[0].flags, 3);
    assert!(matches!(
        read.records[0].deopt[..],
        [Location::Indirect { size: 4, .. }, Location::Constant(0x100_0000_0000)]
    ));
}

#[test]
fn two_objects_link_into_a_position_independent_executable() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["main", "other"] {
        std::fs::write(folder.path().join(name).with_extension("o"), compile(name).contents).unwrap();
    }
    let mut link = Command::new("cc");
    link.current_dir(&folder).args(["-pie", "-Wl,-z,text", "main.o", "other.o", "-o", "program"]);
    assert!(link.status().unwrap().success());
    let program = folder.path().join("program");
    assert!(Command::new(&program).status().unwrap().success());
    assert_eq!(read_section(section(&std::fs::read(program).unwrap())).unwrap().len(), 2);
}
