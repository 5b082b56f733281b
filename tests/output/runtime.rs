//! What compiled code finds in the JIT's process: its memory, its threads and its heap.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::mpsc;

use chainsel::{ErrorKind, Jit};

use crate::jit::{add, get, new_jit, permissions, refusal};
use crate::{Folder, parse};

#[test]
fn constants_are_neither_executable_nor_writable() {
    let jit = new_jit();
    add(
        &jit,
        r#"@text = constant [3 x i8] c"ab\00"
           @addresses = constant ptr @text
           @named = constant i8 1, section "mine"
           @large = constant [100000 x i8] zeroinitializer, align 8192
           module asm ".section .rodata; .globl written; written: .quad 5""#,
    );
    for name in ["text", "addresses", "named", "large", "written"] {
        assert_eq!(permissions(jit.address(name).unwrap().addr()), "r--", "{name}");
    }
    assert!(jit.address("large").unwrap().addr().is_multiple_of(8192));
}

#[test]
fn thousands_of_units_have_thread_locals_and_take_few_mappings() {
    const UNITS: i64 = 2000;
    let jit = new_jit();
    for n in 0..UNITS {
        add(
            &jit,
            &format!(
                "@own = internal thread_local global i64 {n}
                 @shared{n} = global i64 0
                 define i64 @next{n}() {{ %a = atomicrmw add ptr @own, i64 1 monotonic  ret i64 %a }}"
            ),
        );
    }
    let all_give = |more| (0..UNITS).all(|n| get(&jit, &format!("next{n}")) == n + more);
    assert!(all_give(0) && all_give(1));
    assert!(std::thread::scope(|scope| scope.spawn(|| all_give(0)).join().unwrap()));

    let span = jit.address("shared0").unwrap().addr()..jit.address("shared1999").unwrap().addr();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let starts = maps.lines().map(|line| usize::from_str_radix(line.split('-').next().unwrap(), 16).unwrap());
    let mappings = starts.filter(|start| span.contains(start)).count();
    assert!((1..200).contains(&mappings), "{mappings}");
}

#[test]
fn a_new_unit_does_not_see_the_thread_locals_of_a_freed_one() {
    let jit = &new_jit();
    let counter = |start| {
        format!(
            "@own = thread_local global i64 {start}
             define i64 @next() {{ %a = atomicrmw add ptr @own, i64 1 monotonic  ret i64 %a }}"
        )
    };
    std::thread::scope(|scope| {
        let (ask, asked) = mpsc::channel();
        let (answer, answered) = mpsc::channel();
        scope.spawn(move || asked.iter().for_each(|()| answer.send(get(jit, "next")).unwrap()));
        for start in [10, 20, 30] {
            let unit = add(jit, &counter(start));
            ask.send(()).unwrap();
            assert_eq!([answered.recv().unwrap(), get(jit, "next")], [start; 2]);
            // SAFETY: the other thread has left the code.
            unsafe { jit.free(unit).unwrap() };
        }
    });
}

#[test]
fn a_freed_unit_leaves_no_destructor_for_a_thread_to_call() {
    let jit = &new_jit();
    let log = AtomicI64::new(0);
    jit.define_symbol("log", log.as_ptr().cast());
    let unit = add(
        jit,
        "@log = external global i64
         @__dso_handle = external hidden global i8
         @object = thread_local global i64 7
         declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
         define internal void @destroy(ptr %p) { %a = load i64, ptr %p  atomicrmw add ptr @log, i64 %a seq_cst  ret void }
         define i64 @touch() { call i32 @__cxa_thread_atexit(ptr @destroy, ptr @object, ptr @__dso_handle)  ret i64 0 }",
    );
    std::thread::scope(|scope| {
        scope.spawn(|| get(jit, "touch")).join().unwrap();
        assert_eq!(log.load(SeqCst), 7);

        let (touched, has_touched) = mpsc::channel();
        let (freed, is_freed) = mpsc::channel::<()>();
        let survivor = scope.spawn(move || {
            touched.send(get(jit, "touch")).unwrap();
            is_freed.recv().ok();
        });
        has_touched.recv().unwrap();
        get(jit, "touch");
        // SAFETY: the other thread has left the code.
        unsafe { jit.free(unit).unwrap() };
        drop(freed);
        survivor.join().unwrap();
    });
    assert_eq!(log.load(SeqCst), 14);
}

/// Each thread sets its variable, and prints it from a key's destructor, in every round that the C library makes.
/// The last thread to end prints it again from an exit handler.
const LAST_WORDS: &str = r#"
    @word = thread_local global [2 x i8] c"?\00"
    @key = global i32 0
    declare i32 @pthread_key_create(ptr, ptr)
    declare i32 @pthread_setspecific(i32, ptr)
    declare i32 @pthread_create(ptr, ptr, ptr, ptr)
    declare i32 @pthread_join(i64, ptr)
    declare void @pthread_exit(ptr)
    declare i32 @atexit(ptr)
    declare i32 @printf(ptr, ...)
    define void @say() { call i32 (ptr, ...) @printf(ptr @word)  ret void }
    define void @again(ptr %p) {
      %key = load i32, ptr @key
      call i32 @pthread_setspecific(i32 %key, ptr %p)
      ret void
    }
    define void @destroy(ptr %p) { call void @say()  call void @again(ptr %p)  ret void }
    define ptr @work(ptr %letter) {
      %code = ptrtoint ptr %letter to i8
      store i8 %code, ptr @word
      call void @again(ptr %letter)
      ret ptr null
    }
    define i32 @main() {
      %thread = alloca i64
      call i32 @pthread_key_create(ptr @key, ptr @destroy)
      call i32 @atexit(ptr @say)
      call ptr @work(ptr inttoptr (i8 109 to ptr))
      call i32 @pthread_create(ptr %thread, ptr null, ptr @work, ptr inttoptr (i8 116 to ptr))
      %id = load i64, ptr %thread
      call i32 @pthread_join(i64 %id, ptr null)
      call void @pthread_exit(ptr null)
      unreachable
    }"#;

#[test]
#[cfg(target_arch = "x86_64")]
fn thread_locals_outlive_key_destructors_and_exit_handlers() {
    let folder = Folder::new();
    folder.write("in.ll", LAST_WORDS);
    assert_eq!(folder.run(env!("CARGO_BIN_EXE_chainsel"), &["run", "-j4", "in.ll"]), "ttttmmmmm");
}

fn defining(name: &str) -> String {
    format!("define ptr @{name}(i64 %size) {{ ret ptr null }}\n")
}

fn using(name: &str) -> String {
    format!("declare void @{name}()\n @address.{name} = global ptr @{name}\n")
}

fn is_refused(jit: &Jit, text: &str, names: [&str; 2]) -> bool {
    jit.add(parse(text)).is_err_and(|error| {
        error.kind() == ErrorKind::Unsupported
            && names.iter().all(|name| error.message().contains(&format!("`{name}`")))
    })
}

#[test]
fn an_own_allocator_is_refused_where_a_library_could_trade_blocks_with_it() {
    for names @ [own, library] in [["malloc", "free"], ["free", "strdup"], ["malloc", "calloc"], ["realloc", "getline"]]
    {
        assert!(is_refused(&new_jit(), &(defining(own) + &using(library)), names), "{names:?}");
        for [first, second] in [[defining(own), using(library)], [using(library), defining(own)]] {
            let jit = new_jit();
            let unit = add(&jit, &first);
            assert!(is_refused(&jit, &second, names), "{names:?}");
            // SAFETY: nothing is running.
            unsafe { jit.free(unit).unwrap() };
            add(&jit, &second);
        }
    }
    add(&new_jit(), &[defining("malloc"), using("puts"), using("memcpy"), using("sin"), using("atexit")].concat());
    add(&new_jit(), &(defining("malloc").replace("define", "define hidden") + &using("strdup")));
}

#[test]
fn an_own_operator_new_is_refused_where_the_library_would_go_round_it() {
    if new_jit().add(parse(&using("_Znwm"))).is_err() {
        return eprintln!("skipped: libstdc++ is not installed");
    }
    for library in ["_ZnamRKSt9nothrow_t", "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_createERmm"] {
        assert!(is_refused(&new_jit(), &(defining("_Znwm") + &using(library)), ["_Znwm", library]), "{library}");
    }
    let harmless = ["_Znam", "_ZdlPv", "malloc", "_ZSt20__throw_length_errorPKc", "_ZSt4cout"].map(using).concat();
    add(&new_jit(), &(defining("_Znwm") + &harmless));
}

#[test]
fn own_bytes_in_the_unwind_table_are_refused() {
    let jit = new_jit();
    let modules = [
        r#"@bytes = constant i64 -2, section ".eh_frame""#,
        r#"module asm ".section .eh_frame, \22a\22; .long 99""#,
        r#"define void @f() { call void asm sideeffect ".pushsection .eh_frame, \22a\22; .long 9; .popsection", ""()  ret void }"#,
        r#"define void @f() section ".eh_frame" { ret void }"#,
    ];
    for text in modules {
        assert!(refusal(&jit, text).contains("`.eh_frame`"), "{text}");
    }
}
