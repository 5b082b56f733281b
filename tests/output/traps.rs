//! A runtime can rely on its traps: each happens, in its place and with its code, and leads back to the host.

use chainsel::builder::{Access, Builder};
use chainsel::ir::{Signature, Type};
use chainsel::jit::{Trap, Trapped};
use chainsel::{ErrorKind, Jit, Module, OptLevel, Options};

use crate::parse;

type Risky = unsafe extern "C" fn(*mut u64, *mut u64, u64) -> u64;

/// A JIT at each level, with the module. One more has the module as it is printed and read back.
fn jits(module: &Module) -> [Jit; 3] {
    let reread = parse(&module.to_string());
    [(OptLevel::None, module), (OptLevel::Speed, module), (OptLevel::Speed, &reread)].map(|(level, module)| {
        let jit = Jit::new(&Options::new().level(level).verify(true)).unwrap();
        jit.add(module.clone()).unwrap();
        jit
    })
}

/// Makes `i64 @f(ptr %p, ptr %q, i64 %n)` of a body in which `!N` ends an access that may fault with code N.
fn function(body: &str) -> Module {
    let codes: String = (1..10).map(|code| format!("!{code} = !{{i32 {code}}}\n")).collect();
    let body = body.replace(" !", ", align 1, !chainsel.may_fault !");
    parse(&format!("define i64 @f(ptr %p, ptr %q, i64 %n) {{ {body} }}\n{codes}"))
}

fn built(results: &[Type], build: impl FnOnce(&mut Builder)) -> chainsel::Result<Module> {
    let mut module = Module::new();
    let f = module.declare_function("f", &Signature::new(&[Type::PTR, Type::PTR, Type::I64], results))?;
    let mut b = module.define(f)?;
    build(&mut b);
    b.finish()?;
    Ok(module)
}

fn try_call(jit: &Jit, p: *mut u64, q: *mut u64, n: u64) -> Result<u64, Trapped> {
    let f: Risky = jit.function("f").unwrap();
    // SAFETY: the closure owns nothing, and the tests' accesses are good or may fault.
    unsafe { jit.catch_traps(|| f(p, q, n)) }
}

fn call(jit: &Jit, p: *mut u64, q: *mut u64, n: u64) -> Result<u64, Option<u8>> {
    try_call(jit, p, q, n).map_err(|trapped| trapped.code)
}

/// The start of a page that cannot be touched, behind one of zeros.
fn guard() -> *mut u64 {
    // SAFETY: the pages are new.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 8192, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        assert_eq!(libc::mprotect(start, 4096, libc::PROT_READ | libc::PROT_WRITE), 0);
        start.byte_add(4096).cast()
    }
}

#[test]
fn each_trap_has_its_code() {
    let module = built(&[Type::I64], |b| {
        let n = b.param(2);
        for code in [0, 1, 127, 128, 255] {
            let is_chosen = b.eq(n, code);
            b.trap_if(is_chosen, code);
        }
        let divisor = b.sub(n, 2);
        let quotient = b.udiv(n, divisor);
        b.ret(&[quotient]);
    });
    let null = std::ptr::null_mut();
    for jit in jits(&module.unwrap()) {
        for code in [0, 1, 127, 128, 255] {
            let trapped = try_call(&jit, null, null, code.into()).unwrap_err();
            assert_eq!((trapped.trap, trapped.code), (Trap::Explicit, Some(code)));
            let found = jit.lookup(trapped.address.unwrap() as *const u8).unwrap();
            assert_eq!((found.function, found.code), ("f", Some(code)));
        }
        let by_zero = try_call(&jit, null, null, 2).map_err(|trapped| (trapped.trap, trapped.code));
        assert_eq!(by_zero, if cfg!(target_arch = "aarch64") { Ok(0) } else { Err((Trap::Division, None)) });
        assert_eq!(call(&jit, null, null, 4), Ok(2));
    }
}

#[test]
fn a_load_faults_on_its_last_byte_whatever_uses_it() {
    let users = [
        "ret i64 0",
        "%r = and i64 %a, 0  ret i64 %r",
        "%r = and i64 %a, 255  ret i64 %r",
        "%r = add i64 %a, %n  ret i64 %r",
        "%t = and i64 %a, 4  %c = icmp ne i64 %t, 0  %r = zext i1 %c to i64  ret i64 %r",
        "%t = trunc i64 %a to i16  store i16 %t, ptr %q  ret i64 0",
        "%c = icmp eq i64 %n, 0  br i1 %c, label %no, label %yes  yes: ret i64 %a  no: ret i64 0",
        "%b = or i64 %a, 1  store i64 %b, ptr %p !3  ret i64 0",
        "%v = bitcast i64 %a to <2 x i32>  %l = extractelement <2 x i32> %v, i64 0  %r = zext i32 %l to i64  ret i64 %r",
    ];
    for user in users {
        for jit in jits(&function(&format!("%a = load i64, ptr %p !3  {user}"))) {
            assert_eq!(call(&jit, guard().wrapping_byte_sub(7), &mut 0, 0), Err(Some(3)), "{user}");
            assert_eq!(call(&jit, guard().wrapping_byte_sub(8), &mut 0, 0), Ok(0), "{user}");
        }
    }
}

#[test]
fn the_stores_before_a_fault_are_made_and_no_others() {
    for faulting in ["%a = load i64, ptr %p !1", "store i64 %n, ptr %p !1  %a = add i64 %n, 0"] {
        for how in ["", " !2"] {
            let body = format!(
                "store i64 1, ptr %q{how}  {faulting}  store i64 2, ptr %q{how}  %r = xor i64 %a, %n  ret i64 %r"
            );
            for jit in jits(&function(&body)) {
                let mut word = 0;
                assert_eq!((call(&jit, guard(), &mut word, 0), word), (Err(Some(1)), 1), "{body}");
            }
        }
    }
}

#[test]
fn neighbouring_stores_stay_apart() {
    let body = "store i32 7, ptr %p !1  %next = getelementptr i8, ptr %p, i64 4  store i32 8, ptr %next !1  ret i64 0";
    for jit in jits(&function(body)) {
        let last = guard().wrapping_byte_sub(4);
        assert_eq!(call(&jit, last, last, 0), Err(Some(1)));
        // SAFETY: those four bytes can be read.
        assert_eq!(unsafe { last.cast::<u32>().read() }, 7);
    }
}

#[test]
fn the_first_of_two_faults_wins() {
    let bodies = [
        "%a = load i64, ptr %p !1  %b = load i64, ptr %q !2  %r = sub i64 %b, %a  ret i64 %r",
        "%a = load i64, ptr %p !1  %b = add i64 %a, 1  store i64 %b, ptr %q !2  ret i64 0",
        // Each side ends in the same instruction, but for its code.
        "%c = icmp eq i64 %n, 0  br i1 %c, label %x, label %y
         x: store i64 0, ptr %p !1  store i64 0, ptr %q !2  ret i64 0
         y: store i64 0, ptr %p !3  store i64 0, ptr %q !4  ret i64 0",
    ];
    for body in bodies {
        for jit in jits(&function(body)) {
            assert_eq!(call(&jit, guard(), guard(), 0), Err(Some(1)), "{body}");
            assert_eq!(call(&jit, &mut 0, guard(), 0), Err(Some(2)), "{body}");
        }
    }
    for jit in jits(&function(bodies[2])) {
        assert_eq!(call(&jit, &mut 0, guard(), 1), Err(Some(4)));
    }
}

#[test]
fn a_plain_load_stays_behind_the_access_that_guards_it() {
    let bodies = [
        "br label %loop
         loop: %i = phi i64 [ 0, %0 ], [ %next, %loop ]
           %tag = load i8, ptr %p !5
           %field = getelementptr i8, ptr %p, i64 8  %step = load i64, ptr %field
           %next = add i64 %i, %step  %more = icmp ult i64 %next, %n  br i1 %more, label %loop, label %done
         done: ret i64 %next",
        // The two halves would make one load, across the end of the page.
        "%before = getelementptr i8, ptr %p, i64 -4  %low = load i32, ptr %before
         %tag = load i8, ptr %p !5
         %high = load i32, ptr %p
         %l = zext i32 %low to i64  %h = zext i32 %high to i64  %s = shl i64 %h, 32  %r = or i64 %l, %s  ret i64 %r",
    ];
    for body in bodies {
        for jit in jits(&function(body)) {
            assert_eq!(call(&jit, guard(), guard(), 100), Err(Some(5)), "{body}");
        }
    }
}

/// Calls itself `n` times, with a frame of this many bytes, and notes where that lies in the word at `q`.
fn recursion(frame_bytes: u64) -> Module {
    let module = built(&[Type::I64], |b| {
        let [limit, lowest, n] = [0, 1, 2].map(|index| b.param(index));
        b.stack_limit(limit, 8, 42);
        let slot = b.slot(frame_bytes, 8);
        b.store_with(slot, n, Access::new().volatile());
        b.store(lowest, slot);
        let [deeper, done] = [b.block(), b.block()];
        let is_last = b.eq(n, 0);
        b.branch(is_last, done, deeper);
        b.switch_to(deeper);
        let f = b.module().lookup("f").unwrap();
        let less = b.sub(n, 1);
        b.call(f, &[limit, lowest, less]);
        b.jump(done);
        b.switch_to(done);
        let own = b.load_with(Type::I64, slot, Access::new().volatile());
        b.ret(&[own]);
    });
    module.unwrap()
}

#[test]
fn a_stack_limit_stops_frames_of_any_size() {
    const ROOM: u64 = 200_000;
    for frame_bytes in [8, 400, 600, 50_000, 100_000_000] {
        for jit in jits(&recursion(frame_bytes)) {
            let mut lowest = u64::MAX;
            let limit = (&raw const lowest).addr() as u64 - ROOM;
            let mut fields = [0, limit];
            assert_eq!(call(&jit, fields.as_mut_ptr(), &mut lowest, u64::MAX), Err(Some(42)));
            assert!(lowest >= limit - 1024, "{frame_bytes}");
            if frame_bytes < ROOM {
                assert!(lowest < limit + frame_bytes + 1024, "{frame_bytes}");
                assert_eq!(call(&jit, fields.as_mut_ptr(), &mut lowest, 2), Ok(2));
            }
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_stack_limit_follows_its_parameter_when_results_go_through_memory() {
    let module = built(&[Type::I64; 8], |b| {
        let limit = b.param(1);
        b.stack_limit(limit, 0, 1);
        let slot = b.slot(4096, 8);
        let word = b.load_with(Type::I64, slot, Access::new().volatile());
        b.ret(&[word; 8]);
    });
    let assembly = module.unwrap().emit_assembly(&Options::new()).unwrap().contents;
    assert!(assembly.lines().any(|line| line.contains("cmp") && line.contains("(%rdx)")), "{assembly}");
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let atomic = built(&[], |b| {
        let p = b.param(0);
        b.load_with(Type::I64, p, Access::new().may_fault(1).atomic(chainsel::ir::Ordering::Acquire));
        b.ret(&[]);
    });
    assert!(atomic.unwrap_err().message().contains("neither atomic nor masked"));
    let no_pointer = built(&[], |b| {
        let n = b.param(2);
        b.stack_limit(n, 0, 1);
        b.ret(&[]);
    });
    assert!(no_pointer.unwrap_err().message().contains("no pointer parameter"));
    let growing = built(&[], |b| {
        let [p, n] = [b.param(0), b.param(2)];
        b.stack_limit(p, 0, 1);
        let room = b.alloca(n, 8);
        b.store(p, room);
        b.ret(&[]);
    });
    assert_eq!(growing.unwrap().emit_object(&Options::new()).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn the_host_can_raise_nest_and_panic() {
    let [_, jit, _] = jits(&function("%a = load i64, ptr %p !1  ret i64 %a"));
    // SAFETY: no frame that a trap abandons owns anything.
    unsafe {
        let outer = jit.catch_traps::<()>(|| {
            assert_eq!(call(&jit, guard(), guard(), 0), Err(Some(1)));
            assert!(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| jit.catch_traps::<()>(|| panic!()))).is_err()
            );
            Jit::raise_trap(9)
        });
        assert!(matches!(outer, Err(Trapped { trap: Trap::Explicit, code: Some(9), address: None, .. })));
    }
}

#[test]
fn a_fault_that_was_not_meant_ends_the_process() {
    let [_, jit, _] = jits(&function("%a = load i64, ptr %p !1  %b = load volatile i64, ptr %q  ret i64 %a"));
    assert_eq!(call(&jit, guard(), guard(), 0), Err(Some(1)));
    let f: Risky = jit.function("f").unwrap();
    let bad = guard();
    for is_catching in [false, true] {
        // SAFETY: the child makes only system calls.
        let status = unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                _ = if is_catching { jit.catch_traps(|| f(&mut 0, bad, 0)) } else { Ok(f(bad, bad, 0)) };
                libc::_exit(0);
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert!(libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGSEGV, "{status:#x}");
    }
}
