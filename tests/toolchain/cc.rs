//! `chainsel cc` and `chainsel c++`.

use crate::Folder;

const MAIN: &str =
    "#include <stdio.h>\n#include \"twice.h\"\nint main(void) { printf(\"%s %d\\n\", WORD, twice(21)); }";
const FILES: [(&str, &str); 4] = [
    ("main.c", MAIN),
    ("twice.h", "int twice(int);"),
    ("twice.c", "int twice(int x) { return 2 * x; }"),
    (
        "Makefile",
        "a.out: main.o libtwice.so\n\t$(CC) main.o -L. -ltwice '-Wl,-rpath,$$ORIGIN'\nlibtwice.so: twice.c\n\t$(CC) $(CFLAGS) -fPIC -shared $< -o $@",
    ),
];

/// clang's own back end adds this section to each object.
fn assert_ours(folder: &Folder, object: &str) {
    let sections = folder.run(&format!("readelf -SW {object}"));
    assert!(sections.contains(".text") && !sections.contains(".llvm_addrsig"), "{sections}");
}

#[test]
#[ignore = "needs clang"]
fn make_builds_a_program_and_its_library() {
    let folder = Folder::with(&FILES);
    folder.run(r#"make CC="chainsel cc" CFLAGS="-g -O2 -MD -flto -Werror -DWORD='\"a \$\$b\"'""#);
    assert_eq!(folder.run("./a.out"), "a $b 42\n");
    assert_ours(&folder, "main.o");
    assert!(folder.run("cat main.d").starts_with("main.o: main.c "));
    assert!(folder.run("readelf -SW libtwice.so").contains(".debug_line"));
}

#[test]
#[ignore = "needs clang"]
fn every_way_to_machine_code_is_ours() {
    let folder = Folder::with(&FILES);
    let ways = [
        "chainsel-cc -c twice.c",
        "chainsel cc -x c -c - -o twice.o < twice.c",
        "echo '-c twice.c -flto' > listed; chainsel cc @listed",
        "chainsel cc -save-temps -c twice.c",
        "chainsel cc -S twice.c; chainsel cc -c twice.s",
        "chainsel cc -S -emit-llvm twice.c; chainsel cc -c twice.ll",
        "clang-22 -flto -c twice.c -o bitcode.o; chainsel cc -r bitcode.o -o twice.o",
        "CHAINSEL_CLANG=clang-15 chainsel cc -Os -c twice.c",
    ];
    for way in ways {
        folder.run(&format!("rm -f twice.o; {way}"));
        assert_ours(&folder, "twice.o");
        assert_eq!(folder.run(r#"cc -DWORD='"is"' main.c twice.o; ./a.out"#), "is 42\n", "{way}");
    }
}

#[test]
#[ignore = "needs clang"]
fn bitcode_comes_out_of_an_archive_only_if_it_is_missing() {
    let folder = Folder::with(&[
        ("main.c", "int main(void) { return 0; }"),
        ("spare.c", "int main(void) { return 1; }"),
        ("asked.c", "int asked(void) { return 2; }"),
    ]);
    folder.run("clang-22 -flto -c spare.c asked.c; ar rcS library.a spare.o asked.o");
    for option in ["-u asked", "-Wl,--undefined=asked"] {
        assert!(folder.run(&format!("chainsel cc main.c library.a {option}; ./a.out; nm a.out")).contains("T asked"));
    }
}

#[test]
#[ignore = "needs clang"]
fn the_cxx_driver_links_the_runtime() {
    let folder = Folder::with(&[("sample.cpp", include_str!("sample.cpp"))]);
    assert_eq!(folder.run("chainsel c++ -O1 sample.cpp; ./a.out"), "thrown 1, 3 2.5 -3\n");
}

#[test]
#[ignore = "needs clang"]
fn the_address_sanitizer_catches_an_overflow() {
    let source = "#include <stdlib.h>\nint main(int count, char **) {\n volatile char *p = malloc(8);\n p[6 + count] = 1;\n free((char *)p);\n}";
    let folder = Folder::with(&[("overflow.c", source)]);
    folder.run("chainsel cc -g -O1 -fsanitize=address overflow.c; ASAN_OPTIONS=detect_leaks=0 ./a.out");
    folder.fails("ASAN_OPTIONS=symbolize=0 ./a.out further", "AddressSanitizer: heap-buffer-overflow");
}

#[test]
#[ignore = "needs clang"]
fn questions_and_mistakes_are_answered_as_by_clang() {
    let folder = Folder::with(&[("bad.c", "int f() { return }"), ("good.c", "int x = X;"), ("good.o", "old")]);
    assert!(folder.run("chainsel cc --version").contains("clang version"));
    assert!(folder.run("chainsel cc -E -DX=5 good.c").contains("int x = 5;"));
    folder.fails("chainsel cc -c bad.c", "bad.c:1:18: error: expected expression");
    folder.fails("chainsel cc -c absent.c", "no such file or directory: 'absent.c'");
    folder.fails("chainsel cc -DX=1 -fno-such-thing -c good.c", "unknown argument");
    folder.fails("chainsel cc -DX=1 good.c", "main");
    folder.fails("chainsel cc -DX=1 -femulated-tls -c good.c", "-femulated-tls is not supported");
    folder.fails("chainsel cc -DX=1 -m32 -c good.c", "good.c: error: ");
    assert_eq!(folder.read("good.o"), b"old");
}

#[test]
fn a_missing_clang_is_explained() {
    Folder::with(&[]).fails("PATH=bin chainsel cc a.c", "there is no clang on the path");
}

#[test]
fn a_signal_leaves_no_temporary_folder() {
    // In the place of clang, this stops the driver and waits until it has gone.
    let stopper = "#!/bin/sh\ntouch \"$TMPDIR/part\"; kill -TERM $PPID; while kill -0 $PPID; do sleep 0.01; done";
    let folder = Folder::with(&[("stopper", stopper)]);
    let driver = "TMPDIR=tmp CHAINSEL_CLANG=./stopper chainsel cc a.c";
    assert_eq!(folder.run(&format!("mkdir tmp; chmod +x stopper; {driver} || echo $?; ls tmp")), "143\n");
}
