//! `Jit::lookup` names the instruction of the source that faulted, whatever was done to the code.

use std::sync::atomic::{AtomicPtr, Ordering};

use chainsel::jit::Trap;
use chainsel::{Jit, OptLevel, Options};

use crate::parse;

type Risky = unsafe extern "C" fn(usize, usize, i64) -> i64;

/// The exit statuses of a child in which nothing faulted, and in which the kind of trap did not match the signal.
const RETURNED: i32 = 200;
const WRONG_KIND: i32 = 201;

/// Makes `i64 @f(ptr %p, ptr %q, i64 %n)` of a body in which `!N` ends an instruction of line N, for N from 11 to 19.
fn source(body: &str) -> String {
    let lines: String = (11..20).map(|line| format!("!{line} = !DILocation(line: {line}, scope: !1)\n")).collect();
    format!(
        "declare void @llvm.trap()
         define i64 @f(ptr %p, ptr %q, i64 %n) !dbg !1 {{ {} }}
         !0 = !DIFile(filename: \"f.c\", directory: \"\")
         !1 = distinct !DISubprogram(name: \"f\", file: !0, line: 10)
         {lines}",
        body.replace(" !", ", !dbg !")
    )
}

/// Calls `f` in a child process, and gives the line of its fault; 0 if that has none.
fn line_of_fault(jit: &Jit, (p, q, n): (usize, usize, i64)) -> i32 {
    static JIT: AtomicPtr<Jit> = AtomicPtr::new(std::ptr::null_mut());
    extern "C" fn handler(signal: i32, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
        let expected = match signal {
            libc::SIGFPE => Trap::Division,
            libc::SIGILL => Trap::Explicit,
            _ => Trap::Memory,
        };
        // SAFETY: the kernel passes a context, the JIT outlives the call, and `_exit` may be called anywhere.
        unsafe {
            let at = (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize];
            let found = (*JIT.load(Ordering::Relaxed)).lookup(at as *const u8).filter(|found| found.trap == expected);
            libc::_exit(found.map_or(WRONG_KIND, |found| found.position.map_or(0, |position| position.line as i32)));
        }
    }
    let f = jit.function::<Risky>("f").unwrap();
    // SAFETY: the child makes only system calls before it traps, and exits in the handler.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            JIT.store(std::ptr::from_ref(jit).cast_mut(), Ordering::Relaxed);
            let sa_sigaction = handler as *const () as usize;
            let action = libc::sigaction { sa_sigaction, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
            for signal in [libc::SIGSEGV, libc::SIGFPE, libc::SIGILL] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
            f(p, q, n);
            libc::_exit(RETURNED);
        }
        let mut status = 0;
        libc::waitpid(child, &mut status, 0);
        libc::WEXITSTATUS(status)
    }
}

fn assert_faults(body: &str, cases: &[((usize, usize, i64), i32)]) {
    for level in [OptLevel::None, OptLevel::Speed] {
        let jit = Jit::new(&Options::new().level(level).verify(true)).unwrap();
        jit.add(parse(&source(body))).unwrap();
        for &(arguments, line) in cases {
            assert_eq!(line_of_fault(&jit, arguments), line, "{arguments:x?} at {level:?}");
        }
    }
}

/// A page of zeros with this protection, before one that cannot be touched.
fn page(protection: i32) -> usize {
    // SAFETY: the pages are new.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 8192, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        assert_eq!(libc::mprotect(start, 4096, protection), 0);
        start as usize
    }
}

fn writable() -> usize {
    page(libc::PROT_READ | libc::PROT_WRITE)
}

#[test]
fn each_trap_has_its_own_line_or_none() {
    let body = "switch i64 %n, label %fine [ i64 1, label %a  i64 2, label %b  i64 3, label %c  i64 4, label %d ] !11
        a: call void @llvm.trap() !12  unreachable
        b: call void @llvm.trap() !13  unreachable
        c: call void @llvm.trap()  unreachable
        d: call void @llvm.trap() !15  unreachable
        fine: ret i64 0 !16";
    assert_faults(body, &[((0, 0, 0), RETURNED), ((0, 0, 1), 12), ((0, 0, 2), 13), ((0, 0, 3), 0), ((0, 0, 4), 15)]);
}

#[test]
fn a_folded_load_keeps_its_line() {
    let users = [
        "%r = add i64 %n, %a !12",
        "%c = icmp ult i64 %a, 77 !12  %r = zext i1 %c to i64 !13",
        "%c = icmp eq i64 %a, %n !12  br i1 %c, label %y, label %x !13  y: ret i64 5 !14  x: %r = add i64 %n, 1 !15",
        "%t = trunc i64 %a to i8 !12  %r = sext i8 %t to i64 !13",
        "%f = sitofp i64 %a to double !12  %r = bitcast double %f to i64 !13",
        "%f = inttoptr i64 %a to ptr !12  %r = call i64 %f() !13",
        "%v = insertelement <2 x i64> zeroinitializer, i64 %a, i64 0 !12  store <2 x i64> %v, ptr %q !13  %r = add i64 %n, 1",
    ];
    for user in users {
        assert_faults(&format!("%a = load i64, ptr %p !11  {user}  ret i64 %r !19"), &[((0, writable(), 1), 11)]);
    }
    let lane =
        "%v = load <4 x i64>, ptr %p !11  %i = and i64 %n, 3  %r = extractelement <4 x i64> %v, i64 %i !12  ret i64 %r";
    assert_faults(lane, &[((0, 0, 1), 11)]);
}

#[test]
fn two_loads_of_one_selection_keep_their_lines() {
    let body = "%a = load i64, ptr %p !11  %b = load i64, ptr %q !12
        %c = icmp eq i64 %a, 0 !13  %r = select i1 %c, i64 %b, i64 %n !14  ret i64 %r !15";
    assert_faults(body, &[((0, writable(), 0), 11), ((writable(), 0, 0), 12)]);
}

#[test]
fn an_update_faults_where_it_reads_or_where_it_writes() {
    let body = "%a = load i64, ptr %p !11  %b = add i64 %a, %n !12  store i64 %b, ptr %p !13  ret i64 0 !14";
    assert_faults(body, &[((0, 0, 1), 11), ((page(libc::PROT_READ), 0, 1), 13)]);
}

#[test]
fn a_division_is_told_from_the_load_of_its_divisor() {
    for line in [11, 12] {
        let body = format!("%a = load i64, ptr %p !11  %r = sdiv i64 %n, %a !{line}  ret i64 %r !13");
        assert_faults(&body, &[((0, 0, 1), 11), ((writable(), 0, 1), line)]);
    }
}

#[test]
fn the_first_of_a_quotient_and_its_remainder_traps() {
    for [first, second] in [["urem", "udiv"], ["udiv", "urem"], ["srem", "sdiv"]] {
        let body = format!(
            "%x = ptrtoint ptr %p to i64  %a = {first} i64 %x, %n !11  %b = {second} i64 %x, %n !12
             %r = xor i64 %a, %b !13  ret i64 %r"
        );
        assert_faults(&body, &[((9, 0, 0), 11)]);
    }
}

#[test]
fn neighbouring_accesses_keep_their_lines() {
    let cases = [((0, 0, 0), 11), ((writable() + 4095, 0, 0), 12)];
    assert_faults(
        "%h = getelementptr i8, ptr %p, i64 1  store i8 1, ptr %p !11  store i8 2, ptr %h !12  ret i64 0",
        &cases,
    );
    let loads = "%h = getelementptr i8, ptr %p, i64 1  %a = load i8, ptr %p !11  %b = load i8, ptr %h !12
        %low = zext i8 %a to i64  %wide = zext i8 %b to i64  %high = shl i64 %wide, 8  %r = or i64 %low, %high  ret i64 %r";
    assert_faults(loads, &cases[1..]);
}

#[test]
fn equal_ends_of_blocks_keep_their_lines() {
    let ending = |line| format!("store i64 1, ptr %p !{line}  store volatile i64 2, ptr %q !{line}  ret i64 3");
    let body = format!("%c = icmp eq i64 %n, 0  br i1 %c, label %a, label %b  a: {}  b: {}", ending(11), ending(12));
    assert_faults(&body, &[((0, 0, 0), 11), ((0, 0, 1), 12)]);
}

#[test]
fn positions_do_not_change_the_code_of_an_object() {
    let body = "%a = load i64, ptr %p !11  %b = add i64 %a, 1 !12  store i64 %b, ptr %p !13
        switch i64 %n, label %z [ i64 1, label %x  i64 9, label %y ]
        x: call void @llvm.trap() !14  unreachable
        y: call void @llvm.trap() !15  unreachable
        z: ret i64 0";
    let text = parse(&source(body)).emit_assembly(&Options::new()).unwrap().contents;
    assert_eq!([text.matches("ud2").count(), text.matches("incq").count()], [1, 1], "{text}");
}
