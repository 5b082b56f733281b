//! The `chainsel` command.

use std::fs;
use std::process::Command;

use crate::reader::SAMPLE;

/// A folder to run in.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join(name), contents).unwrap();
        folder
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chainsel"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// The exit status, standard output and standard error.
    pub fn run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn llcs_spellings_mean_the_same_as_ours() {
    let folder = Folder::with("in.ll", SAMPLE);
    let llc = "-O3 -mtriple=x86_64-linux-gnu -mcpu x86-64-v2 -mattr=-popcnt -filetype=obj -relocation-model=static -function-sections in.ll -o a.o";
    let ours =
        "--mtriple x86_64-linux-gnu --mcpu=v2 --mattr -popcnt --relocation-model static --function-sections -j 3 in.ll";
    assert_eq!([folder.run(llc).0, folder.run(ours).0, folder.run("in.ll -o plain.o").0], [0; 3]);
    assert_eq!(folder.read("a.o"), folder.read("in.o"));
    assert_ne!(folder.read("a.o"), folder.read("plain.o"));
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let folder = Folder::with("in.ll", SAMPLE);
    let input = fs::File::open(folder.0.path().join("in.ll")).unwrap();
    let piped = folder.command("-filetype=asm - -o -").stdin(input).output().unwrap().stdout;
    assert_eq!(folder.run("--emit asm in.ll").0, 0);
    assert_eq!(piped, folder.read("in.s"));
    assert_eq!(crate::link_and_run(folder.0.path(), &["in.s"]), Err("exit status: 42: ".to_owned()));
}

#[test]
fn run_passes_arguments_and_the_exit_status() {
    let text = "declare i32 @puts(ptr)
        define i32 @main(i32 %count, ptr %words) {
          %second = getelementptr ptr, ptr %words, i64 1
          %word = load ptr, ptr %second
          call i32 @puts(ptr %word)
          ret i32 %count
        }";
    assert_eq!(Folder::with("in.ll", text).run("run -O0 in.ll -- -mcpu b"), (3, "-mcpu\n".to_owned(), String::new()));
    assert!(Folder::with("in.ll", "").run("run in.ll").2.contains("no function `main`"));
}

#[test]
fn an_error_shows_the_line_and_leaves_the_output_alone() {
    let folder = Folder::with("in.ll", "define i32 @f() {\r\n\tret i32 %x ; \x1b[2J\r\n}\r\n");
    fs::write(folder.0.path().join("in.o"), "old").unwrap();
    let message =
        "in.ll:2:10: error: in function `f`: `%x` is never defined\n\tret i32 %x ; \u{fffd}[2J\n\t        ^\n";
    assert_eq!(folder.run("in.ll"), (1, String::new(), message.to_owned()));
    assert_eq!(folder.read("in.o"), b"old");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn a_message_quotes_no_line_from_a_file_that_has_changed() {
    use std::io::Write;
    use std::process::Stdio;

    let text = "define void @f() {\n  call void @llvm.unheard.of()\n  ret void\n}\n";
    let folder = Folder::with("in.ll", text);
    let mut child = folder.command("in.ll - -o out.o").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so that the first input has been read when this returns.
    child.stdin.as_mut().unwrap().write_all(&vec![b' '; 1 << 21]).unwrap();
    let mut file = fs::File::create(folder.0.path().join("in.ll")).unwrap();
    file.write_all(b"one\nanother\n").unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    let message = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(message.starts_with("in.ll:2: error: in function `f`") && !message.contains("another"), "{message}");
}

#[test]
fn a_refusal_names_the_construct_the_function_and_the_source_line() {
    let text = SAMPLE.replace("@choose(i32 1)", "@llvm.unheard.of(i32 1)");
    let (status, _, message) = Folder::with("in.ll", text).run("in.ll");
    assert_eq!(status, 1);
    for part in ["in.ll:65:3: error: in function `main`", "`llvm.unheard.of`", "\n  ^\nsample.c:2:3: note"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn other_kinds_of_file_get_the_command_that_converts_them() {
    let cases: [(_, &[u8], _); 2] = [
        ("it's.c", b"int main() {}", "clang -O2 -S -emit-llvm \"it's.c\""),
        ("a.rs", b"fn main() {}", "rustc -O --emit=llvm-ir a.rs"),
    ];
    for (name, contents, command) in cases {
        let (status, _, message) = Folder::with(name, contents).run(&format!("{name} -o out.o"));
        assert!(status == 1 && message.contains(command), "{message}");
    }
}

#[test]
fn mistakes_in_the_command_are_explained() {
    let folder = Folder::with("in.ll", SAMPLE);
    fs::write(folder.0.path().join("riscv.ll"), "\ntarget triple = \"riscv64-linux-gnu\"").unwrap();
    let cases = [
        ("missing.ll", "cannot read missing.ll"),
        ("in.ll -o nowhere/a.o", "cannot write nowhere/a.o"),
        ("in.ll -o ./in.ll", "would overwrite the input"),
        ("riscv.ll", "riscv.ll:2:1: error: unknown target `riscv64-linux-gnu`"),
        ("in.ll -mcpu=z80", "unknown CPU `z80`"),
        ("in.ll --emit llvm --stop-after lunch", "no stage `lunch`"),
        ("in.ll --explain mian", "no function `mian`"),
    ];
    for (arguments, expected) in cases {
        let (status, _, message) = folder.run(arguments);
        assert!(status == 1 && message.contains(expected), "{arguments}: {message}");
    }
    assert_eq!(folder.read("in.ll"), SAMPLE.as_bytes());
}

#[test]
fn the_stages_can_be_watched() {
    let folder = Folder::with(
        "in.ll",
        "define i32 @f(i32 %x) {\n%p = alloca i32\nstore i32 %x, ptr %p\n%y = load i32, ptr %p\nret i32 %y\n}",
    );
    assert!(folder.run("--emit llvm --stop-after read in.ll").1.contains("alloca"));
    assert!(folder.run("--emit llvm --stop-after simplify in.ll").1.contains("b0:\n  ret i32 %v0"));
    assert!(folder.run("--emit llvm --stop-after simplify/unreachable in.ll").1.contains("alloca"));
    assert!(!folder.run("--emit llvm --stop-after promote-slots in.ll").1.contains("alloca"));
    assert!(folder.run("--emit machine --stop-after select in.ll").1.contains(":v0"));
    assert!(!folder.run("--emit machine in.ll").1.contains(":v0"));
    let times = folder.run("--time-passes --emit null in.ll").2;
    assert!(
        ["read", "  promote-slots", "combine", "allocate", "total"].iter().all(|stage| times.contains(stage)),
        "{times}"
    );
    assert!(times.contains(" 0 complaints of the order checker\n") && times.ends_with(" 0 spent budgets\n"), "{times}");
    assert!(folder.run("completions bash").1.contains("--stop-after"));
}

#[test]
fn the_allocator_traces_its_decisions() {
    // Twenty values are live at once, the last one for the shortest time. Then a constant is live across a call.
    let loads: String = (0..20).map(|n| format!("%v{n} = load volatile i64, ptr %p\n")).collect();
    let stores: String = (0..20).rev().map(|n| format!("store volatile i64 %v{n}, ptr %p\n")).collect();
    let rest = "br label %loop\nloop:\n%x = load volatile double, ptr %p\n%more = fcmp ogt double 0.0, %x
        call void @g(double 0.0)\nbr i1 %more, label %loop, label %end\nend:\nret void";
    let function = |name| format!("define void @{name}(ptr %p) {{\n{loads}{stores}{rest}\n}}\n");
    let folder = Folder::with("in.ll", function("one") + &function("two") + "declare void @g(double)");
    let (status, _, trace) = folder.run("--trace allocate -j 4 in.ll -o traced.o");
    assert_eq!(status, 0);
    for decision in ["assign", "evict", "split", "spill", "reload", "rematerialize"] {
        assert!(trace.contains(&format!("\none: {decision} v")), "no `{decision}` in\n{trace}");
    }
    let (first, second) = trace.split_at(trace.find("two: ").unwrap());
    assert_eq!(first.replace("one: ", "two: "), second);
    assert_eq!(folder.run("in.ll"), (0, String::new(), String::new()));
    assert_eq!(folder.read("in.o"), folder.read("traced.o"));
    assert!(!folder.run("--trace extract in.ll").2.contains(": assign v"));
}

#[test]
fn coverage_depends_on_the_cpu() {
    let folder = Folder::with("unused", "");
    let [(status, oldest, _), (_, newest, _)] = ["v1", "v3"].map(|cpu| folder.run(&format!("coverage -mcpu={cpu}")));
    assert!(status == 0 && oldest.contains("ctpop") && oldest != newest, "{oldest}");
}

#[test]
fn the_extractor_traces_its_drafts() {
    let folder = Folder::with("in.ll", "define i32 @f(i32 %x) {\n%y = udiv i32 %x, 8\nret i32 %y\n}");
    let trace = folder.run("--trace extract in.ll").2;
    assert!(trace.starts_with("f: line 2, `udiv`: `lshr` changes the cost by -"), "{trace}");
    assert!(trace.ends_with("f: line 2, `udiv`: takes `lshr`\n"), "{trace}");
}

#[test]
fn each_pass_of_each_target_can_be_stopped_after() {
    let text = "define i64 @f(ptr %p, i64 %n) {
        entry:
          %sum = alloca i64
          store i64 0, ptr %sum
          br label %head
        head:
          %i = phi i64 [0, %entry], [%next, %body]
          %more = icmp ult i64 %i, %n
          br i1 %more, label %body, label %done
        body:
          %old = load i64, ptr %sum
          %item = load i64, ptr %p
          %new = add i64 %old, %item
          store i64 %new, ptr %sum
          %next = add i64 %i, 1
          br label %head
        done:
          %result = load i64, ptr %sum
          ret i64 %result
        }";
    for (triple, own_pass) in [("x86_64-unknown-linux-gnu", "va-arg"), ("bpfel", "access-indices")] {
        let options = chainsel::Options::new().triple(triple).verify(true);
        let stages = chainsel::passes(&options).unwrap();
        assert!(stages.iter().any(|(_, passes)| passes.contains(&own_pass)));
        let selection = stages.iter().position(|&(stage, _)| stage == "select").unwrap();
        for (index, (stage, passes)) in stages.iter().enumerate() {
            for name in passes.iter().map(|pass| format!("{stage}/{pass}")) {
                let module = || chainsel::Module::parse(text).unwrap();
                assert_eq!(module().emit_llvm(&options, Some(&name)).is_ok(), index < selection, "{name}");
                assert_eq!(module().emit_machine_ir(&options, Some(&name)).is_ok(), index >= selection, "{name}");
            }
        }
    }
    assert!(Folder::with("in.ll", text).run("passes -march=bpfel").1.contains("\nmodule\n  check-cpu\n"));
}
