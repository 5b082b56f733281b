//! Types and variables, as a real gdb shows them. The programs are in `debugged/`, and need clang and rustc.

use std::process::Command;

use chainsel::builder::{Data, Local, SourceType};
use chainsel::ir::{Signature, Type};
use chainsel::{Module, OptLevel, Options};
use object::{Object, ObjectSection};

use crate::{Folder, parse};

const CLANG: &str = "clang-22";
const RAW: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes"];

fn has_tools() -> bool {
    let lacking = ["gdb", CLANG].into_iter().find(|tool| Command::new(tool).arg("--version").output().is_err());
    lacking.inspect(|tool| eprintln!("skipped: {tool} is not installed")).is_none()
}

fn source(name: &str) -> String {
    format!("{}/tests/output/debugged/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn options(level: OptLevel) -> Options {
    Options::new().level(level).verify(true)
}

impl Folder {
    fn clang(&self, name: &str, flags: &[&str]) -> String {
        self.run(
            CLANG,
            &[&["-g", "-S", "-emit-llvm", "-fno-rtti", "-fno-exceptions", "-o-", &source(name)], flags].concat(),
        )
    }

    /// What gdb prints for a script, which must run to its end.
    fn gdb(&self, script: &str, program: &[&str]) -> String {
        self.write("script", format!("set print address off\nset breakpoint pending on\n{script}\n"));
        self.run("gdb", &[&["-nx", "-batch", "-x", "script", "--args"], program].concat())
    }

    /// Checks the value of each expression in the caller of `stop`.
    fn expect_values(&self, program: &[&str], expected: &[(&str, &str)]) {
        let prints: String = expected.iter().map(|(expression, _)| format!("print {expression}\n")).collect();
        let log = self.gdb(&format!("break stop\nrun\nup\n{prints}"), program);
        let values = log.lines().filter_map(|line| Some(line.strip_prefix('$')?.split_once(" = ")?.1));
        let shown: Vec<_> = expected.iter().map(|&(expression, _)| expression).zip(values).collect();
        assert_eq!(shown, expected, "{log}");
    }

    fn expect_of_ir(&self, file: &str, text: &str, expected: &[(&str, &str)]) {
        self.compile(file, text, &options(OptLevel::None));
        self.link_and_run(&[file]);
        self.expect_values(&["program"], expected);
    }
}

const OF_C: &[(&str, &str)] = &[
    ("copy", "{first = 1, rest = {2, 3, 4}}"),
    ("count", "99 'c'"),
    ("calls", "7"),
    ("colour", "RED"),
    ("flags", "{low = 5, high = -200}"),
    ("both.bytes[2] + 0", "3"),
    ("first.next->name", "\"last\""),
    ("grid", "{{1, 2}, {3, 4}}"),
    ("truth", "true"),
    ("half", "0.5"),
    ("wide", "1267650600228229401496703205376"),
    ("varying", "{9, 9}"),
    ("hidden", "5"),
    // These two are not for the JIT, where a pointer to a function leads to its stub.
    ("self == inspect", "1"),
    ("mine", "6"),
];

#[test]
fn c_by_way_of_objects_assembly_and_printed_ir() {
    if !has_tools() {
        return;
    }
    let folder = Folder::new();
    let text = folder.clang("types.c", &[]);
    folder.expect_of_ir("types.o", &text, OF_C);
    folder.expect_of_ir("types.s", &text, OF_C);
    folder.expect_of_ir("types.o", &folder.clang("types.c", &["-gdwarf-4"]), OF_C);
    folder.expect_of_ir("types.o", &parse(&text).to_string(), OF_C);
    let lowered = parse(&text).emit_llvm(&options(OptLevel::None), Some("simplify")).unwrap().contents;
    folder.expect_of_ir("types.o", &lowered, &OF_C[1..11]);
}

#[test]
fn calls_of_intrinsics_say_what_records_do() {
    if !has_tools() {
        return;
    }
    let as_call = |line: &str| {
        let Some((kind, rest)) = line.trim().strip_prefix("#dbg_").and_then(|rest| rest.split_once('(')) else {
            return format!("{line}\n");
        };
        let (operands, location) = rest.trim_end_matches(')').rsplit_once(", ").unwrap();
        let operands = operands.replace(", !", ", metadata !").replace(", ptr ", ", metadata ptr ");
        format!("  call void @llvm.dbg.{kind}(metadata {operands}), !dbg {location}\n")
    };
    let folder = Folder::new();
    for flags in [&["-O0"], &["-O2"]] {
        let records = folder.clang("values.c", flags);
        let mut calls: String = records.lines().map(as_call).collect();
        for (kind, count) in [("declare", 3), ("value", 3), ("assign", 6)] {
            calls += &format!("declare void @llvm.dbg.{kind}({})\n", vec!["metadata"; count].join(", "));
        }
        let [first, second] = [records, calls].map(|text| parse(&text).emit_object(&Options::new()).unwrap().contents);
        assert!(first == second, "{flags:?}");
    }
}

#[test]
fn cpp_classes() {
    if !has_tools() {
        return;
    }
    let expected = [
        ("cells", "{4, 0}"),
        ("first", "(const short &) 4"),
        ("kind", "shapes::Kind::Solid"),
        ("member", "&shapes::Named::id"),
        ("this->id", "1"),
        ("shapes::Shape::most", "-3"),
        ("made", "8"),
    ];
    let folder = Folder::new();
    folder.expect_of_ir("classes.o", &folder.clang("classes.cpp", &[]), &expected);
}

#[test]
fn rust_enums() {
    if !has_tools() {
        return;
    }
    let folder = Folder::new();
    let flags = ["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort", "-Awarnings", "-o-"];
    let text = folder.run("rustc", &[&flags[..], &[&source("enums.rs")]].concat());
    let expected = [
        ("dot", "enums::Shape::Dot"),
        ("line", "enums::Shape::Line(-4)"),
        ("chest", "enums::Shape::Box{wide: 2, high: 3}"),
        ("*some.0", "7"),
        ("none", "core::option::Option<char>::None"),
        ("pair", "(1.5, \"text\")"),
        ("nothing", "()"),
    ];
    folder.expect_of_ir("enums.o", &text, &expected);
}

/// Every argument and local of the caller at each call of `stop`, by name and value.
fn trace(folder: &Folder, text: &str, level: OptLevel) -> Vec<Vec<(String, String)>> {
    folder.compile("values.o", text, &options(level));
    folder.link_and_run(&["values.o"]);
    let script = "break stop\ncommands\nsilent\necho @\\n\nup-silently\ninfo args\ninfo locals\ncontinue\nend\nrun";
    let log = folder.gdb(script, &["program"]);
    let variable = |line: &str| line.split_once(" = ").map(|(name, value)| (name.to_owned(), value.to_owned()));
    log.split("@\n").skip(1).map(|stop| stop.lines().filter_map(variable).collect()).collect()
}

#[test]
fn optimized_values_are_right_or_absent() {
    if !has_tools() {
        return;
    }
    let folder = Folder::new();
    let truth = trace(&folder, &folder.clang("values.c", &[]), OptLevel::None);
    let inputs =
        [(RAW, OptLevel::Speed), (RAW, OptLevel::Size), (&["-O2"], OptLevel::Speed), (&["-O1"], OptLevel::None)];
    for (flags, level) in inputs {
        let stops = trace(&folder, &folder.clang("values.c", flags), level);
        assert_eq!(stops.len(), truth.len());
        let mut shown = 0;
        for (index, (stop, truth)) in stops.iter().zip(&truth).enumerate() {
            // clang's own optimizer leaves a stale value for `which`.
            for (name, value) in stop.iter().filter(|(name, _)| flags == RAW || name != "which") {
                let (_, right) = truth.iter().find(|(other, _)| other == name).unwrap();
                // A struct may be known in part.
                let parts =
                    value.split(", ").zip(right.split(", ")).filter(|(part, _)| !part.contains("<optimized out>"));
                for (part, right) in parts {
                    assert_eq!(part, right, "`{name}` at stop {index}, from {flags:?} at {level:?}: {stop:?}");
                    shown += 1;
                }
            }
        }
        let all: usize = truth.iter().map(Vec::len).sum();
        assert!(3 * shown >= 2 * all, "only {shown} of {all} values show, from {flags:?} at {level:?}");
    }
}

#[test]
fn debug_information_does_not_change_the_code() {
    if !has_tools() {
        return;
    }
    let code = |text: &str, level| {
        let bytes = parse(text).emit_object(&options(level)).unwrap().contents;
        let file = object::File::parse(&*bytes).unwrap();
        let sections = file.sections().filter(|section| section.kind() == object::SectionKind::Text);
        sections.map(|section| section.data().unwrap().to_vec()).collect::<Vec<_>>()
    };
    let folder = Folder::new();
    for (name, flags) in [("values.c", RAW), ("values.c", &["-O2"]), ("types.c", RAW), ("classes.cpp", RAW)] {
        let with = folder.clang(name, flags);
        let without = folder.clang(name, &[flags, &["-g0"]].concat());
        assert!(with.contains("#dbg_") && !without.contains("!dbg"));
        for level in [OptLevel::None, OptLevel::Speed, OptLevel::MinSize] {
            assert!(code(&with, level) == code(&without, level), "{name} from {flags:?} at {level:?}");
        }
    }
}

fn built() -> chainsel::Result<Module> {
    let int = SourceType::signed("int", 4);
    let state = int.enumeration("state", &[("off", 0), ("on", 3)]);
    let next = SourceType::declared("cell").pointer();
    let cell = SourceType::structure("cell", 16, &[("states", 0, &state.array(2)), ("next", 8, &next)]);
    let mut module = Module::new();
    let limit = module.define_data("data", Data::new(11i32.to_le_bytes()))?;
    module.name_data(limit, "limit", &int, "made.src", 1)?;
    let stop = module.declare_function("stop", &Signature::new(&[], &[]))?;
    let main = module.declare_function("main", &Signature::new(&[Type::I32], &[Type::I32]))?;
    let mut b = module.define(main)?;
    b.position("made.src", 2, 1);
    let count = b.param(0);
    b.name_value(count, Local::param(0, "count", &int));
    let slot = b.slot(16, 8);
    b.name_memory(slot, Local::new("ring", &cell));
    let [states, link] = [b.int(Type::I64, 3), b.offset(slot, 8)];
    b.store(slot, states);
    b.store(link, slot);
    b.enter_scope();
    b.position("made.src", 3, 1);
    let total = b.variable(Type::I32);
    b.name_variable(total, Local::new("total", &int));
    let sum = b.add(count, 41);
    b.set(total, sum);
    b.position("made.src", 4, 1);
    b.call(stop, &[]);
    b.leave_scope();
    let sum = b.get(total);
    let result = b.sub(sum, count);
    let result = b.sub(result, 41);
    b.ret(&[result]);
    b.finish()?;
    Ok(module)
}

#[test]
fn the_builder_names_variables_and_types() {
    if !has_tools() {
        return;
    }
    let expected = [("count", "1"), ("total", "42"), ("ring.next->next->states", "{on, off}"), ("limit", "11")];
    let folder = Folder::new();
    folder.write("stop.c", "void stop(void) {}");
    for module in [built().unwrap(), parse(&built().unwrap().to_string())] {
        folder.write("built.o", module.emit_object(&options(OptLevel::None)).unwrap().contents);
        folder.link_and_run(&["built.o", "stop.c"]);
        folder.expect_values(&["program"], &expected);
    }
}

#[cfg(feature = "jit-debug")]
#[test]
fn jit_code_shows_in_gdb() {
    if !has_tools() {
        return;
    }
    let folder = Folder::new();
    folder.write("types.ll", folder.clang("types.c", &[]));
    let command = [env!("CARGO_BIN_EXE_chainsel"), "run", "--debugger", "-O0", "types.ll"];
    folder.expect_values(&command, &OF_C[..OF_C.len() - 2]);
    let log = folder.gdb("set print frame-arguments none\nbreak types.c:12\nrun\nbacktrace 3", &command);
    let frames = log.lines().filter(|line| line.starts_with('#'));
    let frames: Vec<_> =
        frames.map(|line| (line.split_whitespace().nth(1).unwrap(), line.rsplit('/').next().unwrap())).collect();
    assert_eq!(frames, [("stop", "types.c:12"), ("inspect", "types.c:29"), ("main", "types.c:35")], "{log}");
}

#[cfg(feature = "jit-debug")]
#[test]
fn the_jitdump_has_each_function_with_its_bytes_and_lines() {
    let folder = Folder::new();
    let jit = chainsel::Jit::new(&Options::new()).unwrap();
    jit.write_jitdump(folder.path("")).unwrap();
    jit.add(parse(include_str!("inlined.ll"))).unwrap();
    let dump = std::fs::read(folder.path(&format!("jit-{}.dump", std::process::id()))).unwrap();
    let word = |bytes: &[u8], at: usize| u32::from_ne_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
    let address = |bytes: &[u8], at: usize| usize::from_ne_bytes(bytes[at..at + 8].try_into().unwrap());
    let (lines, load) = dump[word(&dump, 8)..].split_at(word(&dump, 44));
    let load = &load[..word(load, 4)];
    assert_eq!([word(&dump, 0), word(lines, 0), word(load, 0)], [0x4a69_5444, 2, 0]);
    let start = address(load, 32) as *const u8;
    // SAFETY: the JIT still has the code.
    let code = unsafe { std::slice::from_raw_parts(start, address(load, 40)) };
    let first = jit.lookup(address(lines, 32) as *const u8).unwrap();
    assert_eq!(load[56..], [first.function.as_bytes(), b"\0", code].concat());
    assert_eq!(first.offset, 0);
    assert!(word(lines, 40) > 0 && lines.ends_with(b"steps.c\0"));
}
