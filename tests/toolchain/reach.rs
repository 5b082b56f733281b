//! Code models and thread-local variables, in programs that are linked where only the right code reaches.

use crate::Folder;

/// `main` returns 0 if every kind of reference finds what it names.
const PROGRAM: &str = r#"
@small = dso_local global i32 1
@big = dso_local global [20000 x i32] zeroinitializer
@table = internal constant [20000 x i32] zeroinitializer
@pinned = dso_local global i32 2, code_model "large"
@second = dso_local alias i32, getelementptr (i32, ptr @big, i64 1)
@text = private unnamed_addr constant [3 x i8] c"30\00"
@other = private unnamed_addr constant [4 x i8] c"400\00"
@absent = extern_weak global i32
@opterr = external global i32
declare i32 @atoi(ptr)

define internal i32 @number(ptr %text) noinline {
  %number = tail call i32 @atoi(ptr %text)
  ret i32 %number
}

define i32 @main(i32 %one) {
  switch i32 %one, label %wrong [ i32 1, label %sum  i32 2, label %two  i32 3, label %three  i32 4, label %four  i32 5, label %five ]
sum:
  store volatile i32 5000, ptr @second
  %a = load volatile i32, ptr @small
  %in.big = getelementptr i32, ptr @big, i32 %a
  %in.table = getelementptr i32, ptr @table, i32 %a
  %b = load volatile i32, ptr %in.big
  %c = load volatile i32, ptr %in.table
  %d = load volatile i32, ptr @pinned
  %e = call i32 @number(ptr @text)
  %f = call i32 @number(ptr @other)
  %g = load volatile i32, ptr @opterr
  %h = ptrtoint ptr @absent to i32
  %float = sitofp i32 %one to double
  %scaled = fmul double %float, 6.00005e4
  %i = fptosi double %scaled to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %ef = add i32 %e, %f
  %gh = add i32 %g, %h
  %abcd = add i32 %ab, %cd
  %efgh = add i32 %ef, %gh
  %most = add i32 %abcd, %efgh
  %all = add i32 %most, %i
  %differs = icmp ne i32 %all, 65434
  %status = zext i1 %differs to i32
  ret i32 %status
two:
  %2 = call i32 @number(ptr null)
  ret i32 2
three:
  store volatile i32 0, ptr @small
  ret i32 3
four:
  store volatile i32 0, ptr @pinned
  ret i32 4
five:
  store volatile i32 0, ptr @big
  ret i32 5
wrong:
  ret i32 9
}
"#;

/// Its zeros lie between the code and the large variables that come after them.
const FILLER: &str = "@filler = global [5000000000 x i8] zeroinitializer, code_model \"large\"";

#[test]
fn large_variables_may_lie_beyond_4_gib() {
    let folder = Folder::with(&[("program.ll", PROGRAM), ("filler.ll", FILLER)]);
    folder.run("chainsel filler.ll");
    for model in ["medium", "large"] {
        for (options, link) in [("-O0", "-pie"), ("-O2", "-pie"), ("-relocation-model=static", "-no-pie")] {
            for output in ["-o program.o", "--emit asm -o program.s"] {
                let file = output.rsplit(' ').next().unwrap();
                folder.run(&format!("chainsel --verify -code-model={model} {options} program.ll {output}"));
                folder.run(&format!("cc {link} -Wl,--fatal-warnings filler.o {file}; ./a.out # {model} {options}"));
            }
        }
    }
    folder.fails(
        "chainsel program.ll; cc filler.o program.o -Wl,--section-start=.bss=0x300000000",
        "relocation truncated",
    );
}

#[test]
fn large_code_has_no_short_reference_to_another_section() {
    let folder = Folder::with(&[("program.ll", PROGRAM)]);
    for options in ["-O0", "-O2", "-relocation-model=static"] {
        let listing =
            folder.run(&format!("chainsel -code-model=large {options} program.ll; objdump -r -j .text program.o"));
        let mut relocations = listing.lines().filter(|line| line.contains("R_X86_64_")).peekable();
        assert!(relocations.peek().is_some());
        assert!(relocations.all(|line| line.contains("64 ") || line.contains(" .text")), "{listing}");
    }
}

#[test]
#[ignore = "needs clang"]
fn exceptions_pass_through_large_code() {
    let folder = Folder::with(&[("sample.cpp", include_str!("sample.cpp"))]);
    for way in ["sample.cpp", "-fno-integrated-as sample.cpp"] {
        assert_eq!(folder.run(&format!("chainsel c++ -O1 -mcmodel=large {way}; ./a.out")), "thrown 1, 3 2.5 -3\n");
    }
}

#[test]
fn a_kernel_links_in_the_highest_2_gib_with_no_offset_table() {
    let rest = "@opterr = global i32 1\ndefine i32 @atoi(ptr) sspreq {\nret i32 0\n}\ndefine void @__stack_chk_fail() {\nunreachable\n}";
    let folder = Folder::with(&[("program.ll", PROGRAM), ("rest.ll", rest)]);
    let compile = "chainsel -code-model=kernel -mtriple=x86_64-linux-gnu";
    let listing = folder.run(&format!("{compile} program.ll; {compile} rest.ll; objdump -dr program.o rest.o"));
    assert!(listing.contains("R_X86_64_32S") && listing.contains("%gs:0x28") && !listing.contains("GOT"), "{listing}");
    folder.run("ld --fatal-warnings -e main -Ttext-segment=0xffffffff80000000 program.o rest.o");
}

#[test]
fn other_targets_have_only_the_small_model() {
    let folder = Folder::with(&[("empty.ll", "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 4}")]);
    folder.fails("chainsel -mtriple=bpfel empty.ll", "only the small code model");
}

const LIBRARY: &str = r#"
@first = internal thread_local global i32 1
@second = internal thread_local global i32 20
@third = hidden thread_local global i32 0

define i32 @step(i1 zeroext %further) {
  %a = atomicrmw add ptr @first, i32 1 monotonic
  %b = atomicrmw add ptr @second, i32 20 monotonic
  %ab = add i32 %a, %b
  br i1 %further, label %more, label %done
more:
  %c = atomicrmw add ptr @third, i32 300 monotonic
  %abc = add i32 %ab, %c
  ret i32 %abc
done:
  ret i32 %ab
}
"#;

const THREADS: &str = r#"
#include <pthread.h>
#include <stdio.h>
int step(_Bool);
void *work(void *unused) { int a = step(1), b = step(0); printf("%d %d %d;", a, b, step(1)); return unused; }
int main(void) { pthread_t other; work(0); pthread_create(&other, 0, work, 0); return pthread_join(other, 0); }
"#;

#[test]
fn the_thread_locals_of_a_library_share_one_call() {
    let without_plt = format!("{LIBRARY}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 7, !\"RtLibUseGOT\", i32 1}}");
    let folder = Folder::with(&[("plt.ll", LIBRARY), ("got.ll", &without_plt), ("main.c", THREADS)]);
    let assembly = folder.run("cc -c main.c; chainsel plt.ll --emit asm -o -");
    assert!(assembly.matches("__tls_get_addr").count() == 1 && assembly.contains("first@TLSLD"), "{assembly}");
    for (compile, file) in [("-O0 plt.ll", "a.o"), ("plt.ll", "a.o"), ("got.ll", "a.o"), ("--emit asm plt.ll", "a.s")] {
        folder.run(&format!("chainsel --verify {compile} -o {file}; cc -shared {file} -o step.so"));
        // In an executable, the linker rewrites the call.
        for rest in ["./step.so", file] {
            assert_eq!(folder.run(&format!("cc -pthread main.o {rest}; ./a.out")), "21 42 363;21 42 363;", "{compile}");
        }
    }
}
