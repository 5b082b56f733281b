//! Small units share pages.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use chainsel::Jit;
use chainsel::jit::Unit;

use crate::jit::{add, get, new_jit, permissions, refusal};

/// `f{n}` gives `n`, from a constant and a variable. `code{n}` gives an address of the unit's code.
fn small(jit: &Jit, n: i64) -> Unit {
    add(
        jit,
        &format!(
            "@constant{n} = constant i64 {n}
             @variable{n} = global i64 0
             define internal void @own{n}() {{ ret void }}
             define i64 @code{n}() {{ ret i64 ptrtoint (ptr @own{n} to i64) }}
             define i64 @f{n}() {{
               %a = load volatile i64, ptr @constant{n}
               %b = load volatile i64, ptr @variable{n}
               %sum = add i64 %a, %b
               ret i64 %sum
             }}"
        ),
    )
}

/// Of a unit's code, constants and variables.
fn addresses(jit: &Jit, n: i64) -> [usize; 3] {
    let [constant, variable] = ["constant", "variable"].map(|name| jit.address(&format!("{name}{n}")).unwrap().addr());
    [get(jit, &format!("code{n}")) as usize, constant, variable]
}

#[test]
fn a_page_holds_many_units_and_goes_with_the_last() {
    let jit = new_jit();
    let units: Vec<Unit> = (0..40).map(|n| small(&jit, n)).collect();
    let places: Vec<[usize; 3]> = (0..40).map(|n| addresses(&jit, n)).collect();
    let pages: BTreeSet<usize> = places.iter().flatten().map(|address| address / 4096).collect();
    assert!(pages.len() <= 12, "{}", pages.len());
    for (n, unit) in (0..).zip(units) {
        let place = places[n as usize];
        assert_eq!(get(&jit, &format!("f{n}")), n);
        assert_eq!(place.map(permissions), ["r-x", "r--", "rw-"]);
        assert_eq!(jit.lookup(place[0] as *const u8).unwrap().function, format!("own{n}"));
        // SAFETY: nothing runs.
        unsafe { jit.free(unit).unwrap() };
        assert!(jit.lookup(place[0] as *const u8).is_none());
    }
    assert!(places.iter().flatten().all(|&address| permissions(address) == "---"));
}

#[test]
fn a_unit_that_is_refused_leaves_no_page_writable() {
    let jit = new_jit();
    for n in 0..40 {
        let unlinkable =
            "@c = constant i8 1\n declare void @absent()\n define void @g() { call void @absent()  ret void }";
        assert!(refusal(&jit, unlinkable).contains("`absent` is not defined"));
        small(&jit, n);
        assert_eq!(addresses(&jit, n).map(permissions), ["r-x", "r--", "rw-"]);
        assert_eq!(get(&jit, &format!("f{n}")), n);
    }
}

/// Adds units beside one that another thread keeps calling.
fn add_beside_running_code(jit: &Jit, first: i64) {
    let stop = AtomicBool::new(false);
    small(jit, first);
    let f = jit.function::<unsafe extern "C" fn() -> i64>(&format!("f{first}")).unwrap();
    let results: Vec<i64> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                // SAFETY: the function only reads its unit's data.
                assert_eq!(unsafe { f() }, first);
            }
        });
        let results = (first + 1..first + 20).map(|n| (small(jit, n), get(jit, &format!("f{n}"))).1).collect();
        stop.store(true, SeqCst);
        results
    });
    assert!(results.into_iter().eq(first + 1..first + 20));
}

#[test]
fn code_runs_on_while_its_page_is_filled() {
    add_beside_running_code(&new_jit(), 0);
}

/// Whether the process has some process's memory open.
fn has_memory_open() -> bool {
    let files = std::fs::read_dir("/proc/self/fd").unwrap();
    files.filter_map(|file| file.unwrap().path().read_link().ok()).any(|path| path.ends_with("mem"))
}

/// A child may compile only if no other test held a lock when it was made, so this runs itself in a process of its own.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_forked_child_fills_its_own_pages_even_if_it_cannot_open_files() {
    if std::env::var_os("CHAINSEL_ALONE").is_none() {
        let name = "pages::a_forked_child_fills_its_own_pages_even_if_it_cannot_open_files";
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.args(["--exact", name]).env("CHAINSEL_ALONE", "1").output().unwrap();
        return assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
            "{output:?}"
        );
    }
    let jit = new_jit();
    (0..2).for_each(|n| _ = small(&jit, n));
    assert!(!has_memory_open());
    for may_open in [true, false] {
        // SAFETY: the other thread only waits for this one.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                if !may_open {
                    // SAFETY: the limit is a valid one.
                    let failure =
                        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
                    assert_eq!(failure, 0);
                }
                add_beside_running_code(&jit, 2);
            }));
            // SAFETY: the child is done.
            unsafe { libc::_exit(outcome.is_err().into()) };
        }
        let mut status = -1;
        // SAFETY: it is this process's child.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    }
    let [_, constant, _] = addresses(&jit, 1);
    // SAFETY: the page is readable. The child's first constant is on the next cache line of its own copy.
    assert_eq!(unsafe { *((constant + 64) as *const i64) }, 0);
}
