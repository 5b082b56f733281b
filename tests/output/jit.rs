//! The JIT, through its public interface.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use chainsel::builder::CType;
use chainsel::jit::{CStruct, Trap, Unit};
use chainsel::{Jit, Options};

use crate::parse;

type Get = unsafe extern "C" fn() -> i64;
type Map = unsafe extern "C" fn(i64) -> i64;

pub fn new_jit() -> Jit {
    Jit::new(&Options::new().verify(true)).unwrap()
}

pub fn add(jit: &Jit, text: &str) -> Unit {
    jit.add(parse(text)).unwrap()
}

pub fn refusal(jit: &Jit, text: &str) -> String {
    jit.add(parse(text)).unwrap_err().to_string()
}

fn constant(name: &str, value: i64) -> String {
    format!("define i64 @{name}() {{ ret i64 {value} }}\n")
}

pub fn get(jit: &Jit, name: &str) -> i64 {
    // SAFETY: the tests' functions are sound.
    unsafe { jit.function::<Get>(name).unwrap()() }
}

/// The permissions of the page at an address, as the kernel lists them.
pub fn permissions(address: usize) -> String {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let holds = |line: &str| {
        let mut bounds = line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
    };
    maps.lines().find(|line| holds(line)).unwrap().split(' ').nth(1).unwrap()[..3].to_owned()
}

#[test]
fn code_reaches_the_host_its_libraries_and_earlier_modules() {
    extern "C" fn double(a: i64) -> i64 {
        2 * a
    }
    let (jit, on_the_stack) = (new_jit(), 20i64);
    jit.define_symbol("double", double as *const u8);
    jit.define_symbol("given", (&raw const on_the_stack).cast());
    add(&jit, "@kept = global i64 -2");
    add(
        &jit,
        "@given = external dso_local global i64
         @kept = external global i64
         declare dso_local i64 @double(i64)
         declare double @cbrt(double)
         define i64 @sum() {
           %given = load i64, ptr @given
           %kept = load i64, ptr @kept
           %cube = sitofp i64 %kept to double
           %big = fmul double %cube, -32.0
           %root = call double @cbrt(double %big)
           %four = fptosi double %root to i64
           %forty = call i64 @double(i64 %given)
           %r = add i64 %forty, %four
           ret i64 %r
         }",
    );
    assert_eq!(get(&jit, "sum"), 44);
}

#[test]
fn a_function_pointer_must_have_the_functions_type() {
    let jit = new_jit();
    add(&jit, "@data = global i8 0\n define double @f(ptr %p, i32 %a) { ret double 1.0 }");
    assert!(jit.function::<unsafe extern "C" fn(*const u8, u32) -> f64>("f").is_ok());
    assert!(jit.function::<unsafe extern "C" fn(*const u8, u64) -> f64>("f").is_err());
    assert!(jit.function::<unsafe extern "C" fn(*const u8, u32)>("f").is_err());
    assert!(jit.function::<Get>("data").is_err() && jit.function::<Get>("absent").is_err());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_function_pointer_can_pass_structs_and_callbacks() {
    #[repr(C)]
    #[derive(Clone, Copy, PartialEq, Debug)]
    struct Pair<A, B>(A, B);
    impl CStruct for Pair<i32, f64> {
        fn c_type() -> chainsel::Result<CType> {
            CType::structure(&[CType::I32, CType::DOUBLE])
        }
    }
    impl CStruct for Pair<[i64; 2], i64> {
        fn c_type() -> chainsel::Result<CType> {
            CType::array(&CType::I64, 3)
        }
    }
    impl CStruct for Pair<i8, i8> {
        fn c_type() -> chainsel::Result<CType> {
            <Pair<i32, f64>>::c_type()
        }
    }
    extern "C" fn negate(a: i32) -> i32 {
        -a
    }
    type Callback = Option<extern "C" fn(i32) -> i32>;
    type Large = Pair<[i64; 2], i64>;
    let jit = new_jit();
    add(
        &jit,
        "define { i32, double } @small(i32 %count, double %price, ptr %change) {
           %changed = call i32 %change(i32 %count)
           %half = insertvalue { i32, double } poison, i32 %changed, 0
           %r = insertvalue { i32, double } %half, double %price, 1
           ret { i32, double } %r
         }
         define void @large(ptr sret([3 x i64]) %to, ptr byval([3 x i64]) %from) {
           %all = load [3 x i64], ptr %from
           store [3 x i64] %all, ptr %to
           ret void
         }",
    );
    let small = jit.function::<unsafe extern "C" fn(Pair<i32, f64>, Callback) -> Pair<i32, f64>>("small").unwrap();
    let large = jit.function::<unsafe extern "C" fn(Large) -> Large>("large").unwrap();
    // SAFETY: the types are the functions'.
    unsafe {
        assert_eq!((small(Pair(3, 1.5), Some(negate)), large(Pair([1, 2], 3))), (Pair(-3, 1.5), Pair([1, 2], 3)))
    };
    assert!(jit.function::<unsafe extern "C" fn(Large, Callback) -> Pair<i32, f64>>("small").is_err());
    assert!(jit.function::<unsafe extern "C" fn(Pair<i8, i8>, Callback) -> Pair<i32, f64>>("small").is_err());
    assert!(jit.function::<unsafe extern "C" fn(*const Large) -> Large>("large").is_err());
}

#[test]
fn a_weak_function_outlives_the_unit_that_defined_it_first() {
    let jit = new_jit();
    let [first, _] = ["first", "second"].map(|name| {
        let shared = "define linkonce_odr i64 @shared() noinline { ret i64 8 }";
        add(&jit, &format!("{shared}\n define i64 @{name}() {{ %r = call i64 @shared()  ret i64 %r }}"))
    });
    // SAFETY: nothing is running.
    unsafe { jit.free(first).unwrap() };
    assert_eq!([get(&jit, "second"), get(&jit, "shared")], [8, 8]);
}

#[test]
fn a_late_initialization_does_not_undo_a_redefinition() {
    let jit = new_jit();
    let indirect = "@f = ifunc i64 (), ptr @pick\n define internal ptr @pick() { ret ptr @old }\n";
    let unit = add(&jit, &(constant("old", 1) + indirect));
    jit.redefine(parse(&constant("f", 2))).unwrap();
    // SAFETY: the resolver only gives an address.
    unsafe { jit.initialize(&unit).unwrap() };
    assert_eq!(get(&jit, "f"), 2);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn code_can_ask_the_runtime_what_the_cpu_has() {
    let jit = new_jit();
    add(
        &jit,
        "@__cpu_model = external dso_local global [4 x i32]
         declare dso_local void @__cpu_indicator_init()
         define i64 @has_sse2() {
           call void @__cpu_indicator_init()
           %features = load i32, ptr getelementptr (i32, ptr @__cpu_model, i64 3)
           %bit = and i32 %features, 16
           %r = zext i32 %bit to i64
           ret i64 %r
         }",
    );
    assert_eq!(get(&jit, "has_sse2"), 16);
}

#[test]
fn a_default_of_cpp_passes_its_call_to_a_replacement() {
    let jit = new_jit();
    add(
        &jit,
        "@freed = global i64 0
         declare void @_ZdaPvm(ptr, i64)
         define void @_ZdlPv(ptr %p) { store ptr %p, ptr @freed  ret void }
         define i64 @delete() { call void @_ZdaPvm(ptr inttoptr (i64 48 to ptr), i64 1)  %r = load i64, ptr @freed  ret i64 %r }",
    );
    assert_eq!(get(&jit, "delete"), 48);
}

#[test]
fn a_module_that_fails_leaves_nothing_behind() {
    let jit = new_jit();
    add(&jit, &constant("taken", 1));
    let unresolved = format!("{}@p = global ptr @nowhere\n @nowhere = external global i8", constant("fresh", 2));
    assert!(refusal(&jit, &unresolved).contains("`nowhere` is not defined"));
    assert!(refusal(&jit, &(constant("fresh", 2) + &constant("taken", 2))).contains("already defined"));
    assert!(refusal(&jit, "@taken = global i8 0").contains("both a function and a variable"));
    assert!(jit.redefine(parse("define i32 @taken() { ret i32 2 }")).is_err());
    assert_eq!((jit.address("fresh"), get(&jit, "taken")), (None, 1));
    add(&jit, "@fresh = global i8 0");
}

#[test]
fn weak_definitions_are_shared() {
    let jit = new_jit();
    for name in ["first", "second"] {
        let bump = "%old = atomicrmw add ptr @count, i64 1 seq_cst  ret i64 %old";
        add(&jit, &format!("@count = linkonce_odr global i64 0\n define i64 @{name}() {{ {bump} }}"));
    }
    assert_eq!([get(&jit, "first"), get(&jit, "second"), get(&jit, "first")], [0, 1, 2]);
}

#[test]
fn a_declared_function_can_be_defined_after_its_caller() {
    let jit = new_jit();
    jit.declare_function("later").unwrap();
    add(&jit, "declare i64 @later()\n define i64 @caller() { %r = call i64 @later()  ret i64 %r }");
    let first = add(&jit, &constant("later", 5));
    assert_eq!(get(&jit, "caller"), 5);
    // SAFETY: nothing is running.
    unsafe { jit.free(first).unwrap() };
    add(&jit, &constant("later", 6));
    assert_eq!(get(&jit, "caller"), 6);
}

#[test]
fn a_running_caller_sees_a_redefinition() {
    let jit = new_jit();
    add(
        &jit,
        "@spins = global i64 0
         define weak i64 @answer() { ret i64 0 }
         define i64 @wait() {
         entry:
           br label %loop
         loop:
           atomicrmw add ptr @spins, i64 1 seq_cst
           %r = call i64 @answer()
           %none = icmp eq i64 %r, 0
           br i1 %none, label %loop, label %done
         done:
           ret i64 %r
         }",
    );
    let before = jit.address("answer");
    // SAFETY: the variable is an aligned 64-bit integer that is only used atomically.
    let spins = unsafe { &*jit.address("spins").unwrap().cast::<AtomicI64>() };
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| get(&jit, "wait"));
        while spins.load(SeqCst) < 2 {
            std::thread::yield_now();
        }
        jit.redefine(parse(&constant("answer", 42))).unwrap();
        assert_eq!(waiter.join().unwrap(), 42);
    });
    assert_eq!(jit.address("answer"), before);
}

#[test]
fn threads_compile_at_once() {
    let jit = new_jit();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let jit = &jit;
            // More than one page of stubs.
            scope.spawn(move || (thread..600).step_by(4).for_each(|n| _ = add(jit, &constant(&format!("f{n}"), n))));
        }
    });
    assert!((0..600).all(|n| get(&jit, &format!("f{n}")) == n));
}

#[test]
fn each_thread_has_its_own_thread_locals() {
    let jit = new_jit();
    add(&jit, "@first = thread_local global i8 1\n @count = thread_local global i64 10, align 64");
    add(
        &jit,
        "@count = external thread_local global i64
         define i64 @next() { %a = load i64, ptr @count  %b = add i64 %a, 1  store i64 %b, ptr @count  ret i64 %b }",
    );
    assert_eq!([get(&jit, "next"), get(&jit, "next")], [11, 12]);
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| get(&jit, "next")).join().unwrap()), 11);
    assert!(jit.address("count").unwrap().addr().is_multiple_of(64));
}

const PATCHED: &str = r#"
    declare i64 @placeholder(i64)
    define i64 @through(i64 %a) gc "statepoint-example" {
      %r = call i64 @placeholder(i64 %a) "statepoint-id"="7" "statepoint-num-patch-bytes"="13"
      ret i64 %r
    }
    define i64 @near(i64 %a) { %r = add i64 %a, 1  ret i64 %r }"#;

#[test]
#[cfg(target_arch = "x86_64")]
fn a_patch_site_is_refilled_while_it_runs() {
    extern "C" fn far(a: i64) -> i64 {
        a + 100
    }
    let jit = new_jit();
    jit.declare_function("placeholder").unwrap();
    let unit = add(&jit, &format!("{PATCHED}\n define i64 @other(i64 %a) {{ %r = add i64 %a, 2  ret i64 %r }}"));
    let &[site] = unit.patch_sites() else { panic!("{:?}", unit.patch_sites()) };
    assert_eq!((site.id(), site.size()), (7, 13));
    assert_eq!(jit.stack_maps().find((site.address().addr() + 13) as u64).map(|(_, record)| record.id), Some(7));
    let (through, stop) = (jit.function::<Map>("through").unwrap(), AtomicBool::new(false));
    // SAFETY: every callee has the call's signature, and the two near calls have the same instruction boundaries.
    unsafe {
        assert!(jit.patch(&site, &[0x90; 12]).is_err());
        jit.patch_call(&site, far as *const u8).unwrap();
        assert_eq!(through(1), 101);
        jit.patch_call(&site, jit.address("near").unwrap()).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !stop.load(SeqCst) {
                    assert!(matches!(through(1), 2 | 3));
                }
            });
            let mut callees = ["near", "other"].into_iter().cycle().take(200);
            let outcome = callees.try_for_each(|name| jit.patch_call(&site, jit.address(name).unwrap()));
            stop.store(true, SeqCst);
            outcome.unwrap();
        });
        assert_eq!(through(1), 3);
    }
    assert_eq!(permissions(site.address().addr()), "r-x");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn freeing_runs_destructors_and_gives_everything_back() {
    let (jit, log) = (new_jit(), AtomicI64::new(0));
    jit.define_symbol("log", log.as_ptr().cast());
    jit.declare_function("placeholder").unwrap();
    let text = format!(
        "{PATCHED}
         @log = external global i64
         @variable = global i8 0
         @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @note, ptr null }}]
         @llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @note, ptr null }}]
         define internal void @note() {{ atomicrmw add ptr @log, i64 1 seq_cst  ret void }}"
    );
    let unit = add(&jit, &text);
    let (site, variable) = (unit.patch_sites()[0], jit.address("variable").unwrap());
    assert_eq!([site.address(), variable].map(|address| permissions(address.addr())), ["r-x", "rw-"]);
    // SAFETY: the constructor and the destructor only count, and nothing else runs.
    unsafe {
        assert_eq!(log.load(SeqCst), 0);
        jit.initialize(&unit).and_then(|()| jit.initialize(&unit)).unwrap();
        assert_eq!(log.load(SeqCst), 1);
        assert!(new_jit().initialize(&unit).is_err());
        jit.free(unit).unwrap();
        assert!(jit.patch(&site, &[0x90; 13]).is_err());
    }
    assert_eq!((log.load(SeqCst), jit.stack_maps().functions().count()), (2, 0));
    assert!(jit.lookup(site.address()).is_none() && jit.address("through").is_none());
    assert_eq!(permissions(variable.addr()), "---");
    // Three of these would not fit at once.
    for _ in 0..4 {
        // SAFETY: nothing uses the variable.
        unsafe { jit.free(add(&jit, "@big = global [900000000 x i8] zeroinitializer")).unwrap() };
    }
}

#[test]
fn a_panic_runs_cleanups_on_its_way_through() {
    extern "C-unwind" fn fail() {
        std::panic::resume_unwind(Box::new(5u8));
    }
    let jit = new_jit();
    jit.define_symbol("fail", fail as *const u8);
    add(
        &jit,
        "@cleaned = global i64 0
         declare void @fail()
         declare i32 @__gcc_personality_v0(...)
         define void @guarded() personality ptr @__gcc_personality_v0 {
           invoke void @fail() to label %returned unwind label %cleanup
         returned:
           ret void
         cleanup:
           %exception = landingpad { ptr, i32 } cleanup
           store i64 1, ptr @cleaned
           resume { ptr, i32 } %exception
         }
         define i64 @was_cleaned() { %r = load i64, ptr @cleaned  ret i64 %r }",
    );
    let guarded = jit.function::<unsafe extern "C-unwind" fn()>("guarded").unwrap();
    // SAFETY: the function may unwind.
    let payload = std::panic::catch_unwind(|| unsafe { guarded() }).unwrap_err();
    assert_eq!((payload.downcast_ref(), get(&jit, "was_cleaned")), (Some(&5u8), 1));
}

#[test]
fn an_exception_selects_the_clause_for_its_type() {
    let jit = new_jit();
    let module = parse(
        "@_ZTIi = external constant ptr
         @_ZTIc = external constant ptr
         declare ptr @__cxa_allocate_exception(i64)
         declare void @__cxa_throw(ptr, ptr, ptr)
         declare ptr @__cxa_begin_catch(ptr)
         declare void @__cxa_end_catch()
         declare i32 @__gxx_personality_v0(...)
         declare i32 @llvm.eh.typeid.for(ptr)
         define i64 @is_int() personality ptr @__gxx_personality_v0 {
           %object = call ptr @__cxa_allocate_exception(i64 4)
           invoke void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null) to label %never unwind label %caught
         never:
           unreachable
         caught:
           %pad = landingpad { ptr, i32 } cleanup catch ptr @_ZTIc catch ptr @_ZTIi catch ptr null
           %exception = extractvalue { ptr, i32 } %pad, 0
           %selector = extractvalue { ptr, i32 } %pad, 1
           call ptr @__cxa_begin_catch(ptr %exception)
           call void @__cxa_end_catch()
           %int = call i32 @llvm.eh.typeid.for(ptr @_ZTIi)
           %same = icmp eq i32 %selector, %int
           %r = zext i1 %same to i64
           ret i64 %r
         }",
    );
    match jit.add(module) {
        Err(error) if error.message().ends_with("is not defined") => eprintln!("skipped: libstdc++ is not installed"),
        outcome => assert_eq!(outcome.map(|_| get(&jit, "is_int")).unwrap(), 1),
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_signal_handler_learns_where_and_why_code_trapped() {
    static JIT: std::sync::LazyLock<Jit> = std::sync::LazyLock::new(new_jit);
    /// Exits with the line, or with 0 if anything else is not as it should be.
    extern "C" fn handler(signal: i32, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
        // SAFETY: the kernel passes a context, and `_exit` may be called anywhere.
        unsafe {
            let at = (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize];
            let expected = match signal {
                libc::SIGFPE => Trap::Division,
                libc::SIGILL => Trap::Explicit,
                _ => Trap::Memory,
            };
            let found = JIT.lookup(at as *const u8).filter(|found| (found.function, found.trap) == ("risky", expected));
            let position = found.and_then(|found| found.position).filter(|position| &*position.file == "risky.c");
            libc::_exit(position.map_or(0, |position| position.line as i32));
        }
    }
    add(
        &JIT,
        r#"declare void @llvm.trap()
        define i64 @risky(ptr %p) !dbg !1 {
          %divisor = load volatile i64, ptr %p, !dbg !2
          %quotient = udiv i64 100, %divisor, !dbg !3
          store volatile i64 %quotient, ptr %p, !dbg !3
          call void @llvm.trap(), !dbg !4
          unreachable
        }
        !0 = !DIFile(filename: "risky.c", directory: "")
        !1 = distinct !DISubprogram(name: "risky", file: !0, line: 10)
        !2 = !DILocation(line: 11, scope: !1)
        !3 = !DILocation(line: 12, scope: !1)
        !4 = !DILocation(line: 13, scope: !1)"#,
    );
    let risky = JIT.function::<unsafe extern "C" fn(*mut i64) -> i64>("risky").unwrap();
    // SAFETY: the child makes only system calls before it traps, and exits in the handler.
    let line_of_trap = |pointer: *mut i64| unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            let action = libc::sigaction {
                sa_sigaction: handler as *const () as usize,
                sa_flags: libc::SA_SIGINFO,
                ..std::mem::zeroed()
            };
            for signal in [libc::SIGSEGV, libc::SIGFPE, libc::SIGILL] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
            risky(pointer);
            libc::_exit(1);
        }
        libc::waitpid(child, &mut status, 0);
        libc::WEXITSTATUS(status)
    };
    assert_eq!([line_of_trap(std::ptr::null_mut()), line_of_trap(&mut 0), line_of_trap(&mut 1)], [11, 12, 13]);
    assert!(JIT.lookup(handler as *const u8).is_none());
}

#[test]
fn the_perf_map_has_a_line_for_each_function() {
    let jit = new_jit();
    add(&jit, &constant("before", 1));
    jit.write_perf_map().unwrap();
    add(&jit, &constant(r#""two\0Alines""#, 2));
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let names = map.lines().map(|line| {
        let [start, _, name] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        (name, jit.lookup(usize::from_str_radix(start, 16).unwrap() as *const u8).map(|found| found.offset))
    });
    assert_eq!(names.collect::<Vec<_>>(), [("before", Some(0)), ("two?lines", Some(0))]);
}
