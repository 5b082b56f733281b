//! Runs the recipes of the manual.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use chainsel::Jit;
use chainsel::gc::{Stack, StackMaps};
use chainsel::ir::Module;

use crate::heap::{LEVELS, options};

const DRIVER: &str = r#"
define i64 @entry(i64 %count) gc "statepoint-example" {
start:
  br label %build
build:
  %n = phi i64 [ %count, %start ], [ %less, %build ]
  %list = phi ptr addrspace(1) [ null, %start ], [ %longer, %build ]
  %item = call ptr addrspace(1) @tag(i64 %n)
  %longer = call ptr addrspace(1) @cons(ptr addrspace(1) %item, ptr addrspace(1) %list)
  %less = sub i64 %n, 1
  %more = icmp ne i64 %less, 0
  br i1 %more, label %build, label %add
add:
  %once = call i64 @accumulate(ptr addrspace(1) %longer)
  store i8 1, ptr @stop_requested
  %twice = call i64 @accumulate(ptr addrspace(1) %longer)
  ret i64 %twice
}"#;

static FREE: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(0);
static STOP_REQUESTED: AtomicU8 = AtomicU8::new(0);
static CARDS: [AtomicU8; 64] = [const { AtomicU8::new(0) }; 64];
static MAPS: Mutex<Option<Arc<StackMaps>>> = Mutex::new(None);
static SPACE: Mutex<Vec<[usize; 2]>> = Mutex::new(Vec::new());

/// Marks a cell that has moved; its second word then says where.
const MOVED: usize = 2;

/// Copies the live cells, and leaves room for three more.
extern "C" fn collect() {
    let mut space = SPACE.lock().unwrap();
    let mut to: Vec<[usize; 2]> = Vec::with_capacity(space.capacity() + 3);
    let copy = |value: usize, to: &mut Vec<[usize; 2]>| {
        if value == 0 || value & 1 == 1 {
            return value;
        }
        // SAFETY: an even value is a cell of the old space.
        let cell = unsafe { &mut *(value as *mut [usize; 2]) };
        if cell[0] != MOVED {
            to.push(*cell);
            *cell = [MOVED, to.as_ptr_range().end.wrapping_sub(1) as usize];
        }
        cell[1]
    };
    let maps = MAPS.lock().unwrap().clone().unwrap();
    // SAFETY: the frames are this call's callers.
    unsafe { Stack::capture().relocate(&maps, |base| copy(base as usize, &mut to) as *mut u8) }.unwrap();
    let mut scanned = 0;
    while let Some(&cell) = to.get(scanned) {
        to[scanned] = cell.map(|value| copy(value, &mut to));
        scanned += 1;
    }
    let free = to.as_mut_ptr_range().end as usize;
    FREE.store(free, Relaxed);
    LIMIT.store(free + 3 * 16, Relaxed);
    *space = to;
}

#[test]
fn the_recipes_run_under_a_copying_collector() {
    let blocks = include_str!("../../docs/gc.md").split("```").filter_map(|block| block.strip_prefix("llvm"));
    let text: String = blocks.chain([DRIVER]).collect();
    for level in LEVELS {
        let jit = Jit::new(&options(level)).unwrap();
        jit.define_symbol("collect", collect as _);
        jit.define_symbol("next_free", FREE.as_ptr().cast());
        jit.define_symbol("limit", LIMIT.as_ptr().cast());
        jit.define_symbol("stop_requested", STOP_REQUESTED.as_ptr());
        jit.define_symbol("cards", CARDS.as_ptr().cast());
        jit.add(Module::parse(&text).unwrap()).unwrap();
        *MAPS.lock().unwrap() = Some(jit.stack_maps());
        STOP_REQUESTED.store(0, Relaxed);

        let entry = jit.function::<unsafe extern "C" fn(u64) -> u64>("entry").unwrap();
        // SAFETY: the module touches only the statics above and their cells.
        assert_eq!(unsafe { entry(20) }, 20 * 21 * 22 / 6, "the sum of the first 20 triangular numbers");
        assert!(CARDS.iter().map(|card| card.swap(0, Relaxed)).sum::<u8>() > 0);
    }
}
