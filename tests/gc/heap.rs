//! A collector that moves every object at every safepoint and poisons the old copy, and the host functions that call it.
//!
//! An object is a link and then [`WORDS`] words. Poison is valid memory, so a stale reference gives a wrong result and
//! no crash, and the failing case can be shrunk.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use chainsel::gc::{Stack, StackMaps};
use chainsel::ir::Module;
use chainsel::{Jit, OptLevel, Options};

pub const WORDS: usize = 6;
const POISON: u64 = 0xdbdb_dbdb_dbdb_dbdb;

/// What every test program may use.
pub const PRELUDE: &str = "
declare ptr addrspace(1) @allocate(i64)
declare void @poll()
declare void @throw_if(i64)
declare i64 @inspect()
declare i64 @call_back(ptr, i64)
declare void @escape(ptr) \"gc-leaf-function\"
declare i32 @__gcc_personality_v0(...)
";

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Object {
    link: *mut Object,
    words: [u64; WORDS],
}

#[derive(Default)]
struct Heap {
    maps: Arc<StackMaps>,
    live: Vec<*mut Object>,
    dead: Vec<*mut Object>,
    faults: Vec<String>,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::default();
}

pub fn mix(hash: u64, value: u64) -> u64 {
    hash.wrapping_mul(1_000_003) ^ value ^ (hash >> 31)
}

pub fn initial_words(seed: u64) -> [u64; WORDS] {
    std::array::from_fn(|index| seed.wrapping_add(index as u64))
}

impl Heap {
    fn collect(&mut self, stack: &Stack) {
        let mut moved: HashMap<*mut Object, *mut Object> = self.live.iter().map(|&old| (old, old)).collect();
        let (mut kept, faults) = (Vec::new(), &mut self.faults);
        let mut forward = |old: *mut Object, kept: &mut Vec<*mut Object>| match moved.get_mut(&old) {
            Some(new) if *new == old => {
                // SAFETY: the object is live.
                *new = Box::into_raw(Box::new(unsafe { *old }));
                kept.push(*new);
                *new
            }
            Some(new) => *new,
            // A tagged integer.
            None if old.addr() & 1 == 1 => old,
            None => {
                faults.push(format!("{old:p} is stale, or not the start of an object"));
                old
            }
        };
        // SAFETY: the frames are stopped below the caller, and every object is a box that is freed only by `drop`.
        unsafe {
            stack.relocate(&self.maps, |base| forward(base.cast(), &mut kept).cast()).unwrap();
            let mut scanned = 0;
            while let Some(&object) = kept.get(scanned) {
                (*object).link = forward((*object).link, &mut kept);
                scanned += 1;
            }
            for old in std::mem::replace(&mut self.live, kept) {
                *old = Object { link: old, words: [POISON; WORDS] };
                self.dead.push(old);
            }
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: each is a box, and is listed once.
        self.live.iter().chain(&self.dead).for_each(|&object| drop(unsafe { Box::from_raw(object) }));
    }
}

/// Collects with the roots of a stack that may be another thread's.
pub fn collect(stack: &Stack) {
    HEAP.with_borrow_mut(|heap| heap.collect(stack));
}

/// Twice, since a call can collect any number of times.
pub extern "C" fn poll() {
    let stack = Stack::capture();
    collect(&stack);
    collect(&stack);
}

/// An object that links to itself.
extern "C" fn allocate(seed: u64) -> *mut Object {
    poll();
    let object = Box::into_raw(Box::new(Object { link: std::ptr::null_mut(), words: initial_words(seed) }));
    // SAFETY: it was just made.
    unsafe { (*object).link = object };
    HEAP.with_borrow_mut(|heap| heap.live.push(object));
    object
}

/// Mixes the caller's deopt values: two integers, and then pointers or vectors of them, which stand for their words.
extern "C" fn inspect() -> u64 {
    poll();
    let (stack, maps) = (Stack::capture(), maps());
    let frame = stack.frames(&maps).next().unwrap();
    // SAFETY: the frame is the caller's, and the pointers are to words of objects.
    unsafe {
        let integers = frame.deopt_values().unwrap().into_iter().take(2);
        let pointers: Vec<u8> = frame.record().deopt[2..].iter().flat_map(|&at| frame.read(at).unwrap()).collect();
        let words = pointers.as_chunks().0.iter().map(|&bytes| *(usize::from_le_bytes(bytes) as *const u64));
        integers.chain(words).fold(0, mix)
    }
}

/// Puts a host frame between two compiled ones.
extern "C" fn call_back(function: extern "C" fn(u64) -> u64, seed: u64) -> u64 {
    !function(seed)
}

extern "C" fn escape(_: *mut c_void) {}

/// Unwinds to the nearest cleanup, which the test programs never resume from.
extern "C-unwind" fn throw_if(condition: u64) {
    type Stop = extern "C" fn(c_int, c_int, u64, *mut c_void, *mut c_void, *mut c_void) -> c_int;
    unsafe extern "C-unwind" {
        fn _Unwind_ForcedUnwind(exception: *mut [u128; 2], stop: Stop, state: *mut c_void) -> c_int;
    }
    extern "C" fn go_on(_: c_int, _: c_int, _: u64, _: *mut c_void, _: *mut c_void, _: *mut c_void) -> c_int {
        0
    }
    thread_local! {
        static EXCEPTION: std::cell::Cell<[u128; 2]> = const { std::cell::Cell::new([0; 2]) };
    }
    poll();
    if condition != 0 {
        // SAFETY: the header has the ABI's size and alignment, and no host frame that is left has anything to drop.
        unsafe { _Unwind_ForcedUnwind(EXCEPTION.with(std::cell::Cell::as_ptr), go_on, std::ptr::null_mut()) };
    }
}

pub fn maps() -> Arc<StackMaps> {
    HEAP.with_borrow(|heap| heap.maps.clone())
}

pub const LEVELS: [OptLevel; 2] = [OptLevel::None, OptLevel::Speed];

pub fn options(level: OptLevel) -> Options {
    Options::new().level(level).verify(true)
}

/// A JIT that knows the host functions of [`PRELUDE`].
pub fn jit(level: OptLevel) -> Jit {
    let jit = Jit::new(&options(level)).unwrap();
    let host: [(&str, *const u8); 6] = [
        ("allocate", allocate as _),
        ("poll", poll as _),
        ("throw_if", throw_if as _),
        ("inspect", inspect as _),
        ("call_back", call_back as _),
        ("escape", escape as _),
    ];
    host.into_iter().for_each(|(name, address)| jit.define_symbol(name, address));
    jit
}

/// Calls `i64 @entry(i64)` with an empty heap.
pub fn call_entry(jit: &Jit, seed: u64) -> Result<u64, String> {
    let entry = jit.function::<unsafe extern "C-unwind" fn(u64) -> u64>("entry").map_err(|error| error.to_string())?;
    HEAP.with_borrow_mut(|heap| heap.maps = jit.stack_maps());
    // SAFETY: the test programs touch only their objects.
    let result = unsafe { entry(seed) };
    let heap = HEAP.take();
    // SAFETY: dead objects are freed only with the heap.
    let is_untouched = |&old: &*mut Object| unsafe { (*old).link == old && (*old).words == [POISON; WORDS] };
    match heap.faults.first() {
        Some(fault) => Err(fault.clone()),
        None if !heap.dead.iter().all(is_untouched) => Err("a store went through a stale reference".to_owned()),
        None => Ok(result),
    }
}

/// Compiles a whole module, and calls its entry.
pub fn run(text: &str, level: OptLevel, seed: u64) -> Result<u64, String> {
    let jit = jit(level);
    Module::parse(text).and_then(|module| jit.add(module)).map_err(|error| error.to_string())?;
    call_entry(&jit, seed)
}
