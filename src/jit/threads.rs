//! Thread-local variables, and the destructors that C++ registers for them.
//!
//! A thread gets its copy of a unit's variables when it first uses one. Code may use that copy until the thread's very
//! last instruction: in the destructor of a `thread_local` object or of a thread key, and in the exit handlers, which
//! the last thread runs after both. No hook comes later than all of these, so a thread never frees its own copies.
//! It holds a robust mutex, which the kernel marks when the thread is gone, and a later thread frees them.

use std::alloc::Layout;
use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A unit's thread-local variables. Dropping it frees every thread's copy.
pub(super) struct ThreadBlock {
    /// Where each thread keeps its copy.
    slot: usize,
    template: usize,
    layout: Layout,
}

struct Thread {
    /// Locked by the thread for as long as it lives.
    life: UnsafeCell<libc::pthread_mutex_t>,
    /// By the blocks' slots. Only the thread itself changes the length, and it holds the registry's lock for that.
    copies: UnsafeCell<Vec<AtomicPtr<c_void>>>,
}

/// A thread's entry in the registry, from [`Box::into_raw`]. It must not move, since the kernel knows its address.
struct Entry(*mut Thread);

// SAFETY: other threads use an entry only under the registry's lock.
unsafe impl Send for Entry {}

struct Registry {
    threads: Vec<Entry>,
    /// How many threads were alive at the last sweep.
    survivors: usize,
    slot_count: usize,
    spare_slots: Vec<usize>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { threads: Vec::new(), survivors: 0, slot_count: 0, spare_slots: Vec::new() });

thread_local! {
    /// It has no destructor, so it can be read while the thread ends.
    static CURRENT: Cell<*const Thread> = const { Cell::new(null()) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Entry {
    fn of_this_thread() -> Entry {
        let life = UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER);
        let thread = Box::into_raw(Box::new(Thread { life, copies: UnsafeCell::default() }));
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the mutex is new. On a system without robust ones it stays a plain one, and its owner never seems gone.
        unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init((*thread).life.get(), attributes.as_ptr());
            libc::pthread_mutex_lock((*thread).life.get());
        }
        Entry(thread)
    }

    /// Frees all that the thread has if it is gone, and tells whether it was. The entry must then be dropped.
    fn free_if_gone(&self) -> bool {
        // SAFETY: once its thread is gone, only the registry refers to the entry.
        unsafe {
            let life = (*self.0).life.get();
            if libc::pthread_mutex_trylock(life) != libc::EOWNERDEAD {
                return false;
            }
            // The mutex is this thread's now, and must leave its list before the memory goes.
            libc::pthread_mutex_consistent(life);
            libc::pthread_mutex_unlock(life);
            Box::from_raw(self.0).copies.into_inner().into_iter().for_each(|copy| libc::free(copy.into_inner()));
        }
        true
    }
}

impl Registry {
    fn add_this_thread(&mut self) -> *const Thread {
        // A sweep only when the list has doubled costs each new thread a constant.
        if self.threads.len() >= 2 * self.survivors {
            self.threads.retain(|entry| !entry.free_if_gone());
            self.survivors = self.threads.len();
        }
        let entry = Entry::of_this_thread();
        let thread = entry.0;
        self.threads.push(entry);
        thread
    }
}

impl ThreadBlock {
    /// The template has the layout's size, and lasts as long as the block.
    pub fn new(template: usize, layout: Layout) -> Box<ThreadBlock> {
        let registry = &mut *lock(&REGISTRY);
        let slot = registry.spare_slots.pop().unwrap_or(registry.slot_count);
        registry.slot_count = registry.slot_count.max(slot + 1);
        Box::new(ThreadBlock { slot, template, layout })
    }

    /// What [`thread_address`] takes for the variable at this address of the template.
    pub fn pair(&self, address: usize) -> [usize; 2] {
        [std::ptr::from_ref(self) as usize, address.wrapping_sub(self.template)]
    }

    /// This thread's copy, if it has one. This takes no lock.
    fn copy(&self) -> Option<*mut c_void> {
        // SAFETY: a thread's entry outlasts it, and no other thread changes the list.
        let copies = unsafe { &*CURRENT.get().as_ref()?.copies.get() };
        Some(copies.get(self.slot)?.load(Ordering::Relaxed)).filter(|copy| !copy.is_null())
    }

    #[cold]
    fn make_copy(&self) -> *mut c_void {
        // SAFETY: the template and the copy have the layout's size, and the lock keeps other threads from the list.
        unsafe {
            // The program has not called anything, so it may be about to read `errno`.
            let errno = *libc::__errno_location();
            let copy = libc::aligned_alloc(self.layout.align(), self.layout.pad_to_align().size().max(1));
            if copy.is_null() {
                // The code that asked has no way to fail; the system's loader does the same.
                std::alloc::handle_alloc_error(self.layout);
            }
            copy.copy_from_nonoverlapping(self.template as *const c_void, self.layout.size());
            let mut registry = lock(&REGISTRY);
            if CURRENT.get().is_null() {
                CURRENT.set(registry.add_this_thread());
            }
            let copies = &mut *(*CURRENT.get()).copies.get();
            copies.resize_with(copies.len().max(self.slot + 1), AtomicPtr::default);
            copies[self.slot] = AtomicPtr::new(copy);
            drop(registry);
            *libc::__errno_location() = errno;
            copy
        }
    }
}

impl Drop for ThreadBlock {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        for entry in &registry.threads {
            // SAFETY: the lock keeps the list as it is, and nothing uses the unit's variables again.
            unsafe {
                let copies = &*(*entry.0).copies.get();
                libc::free(copies.get(self.slot).map_or(null_mut(), |copy| copy.swap(null_mut(), Ordering::Relaxed)));
            }
        }
        registry.spare_slots.push(self.slot);
    }
}

/// What [`thread_address`] takes for a thread-local variable of the process.
pub(super) fn foreign_pair(name: &CStr) -> [usize; 2] {
    [0, name.as_ptr() as usize]
}

/// Stands in for `__tls_get_addr`.
///
/// # Safety
/// The pair comes from [`ThreadBlock::pair`] or [`foreign_pair`], and what it was made from still exists.
pub(super) unsafe extern "C" fn thread_address(&[block, offset]: &[usize; 2]) -> usize {
    // SAFETY: as the caller promises.
    unsafe {
        match (block as *const ThreadBlock).as_ref() {
            Some(block) => (block.copy().unwrap_or_else(|| block.make_copy()) as usize).wrapping_add(offset),
            None => libc::dlsym(libc::RTLD_DEFAULT, offset as *const c_char) as usize,
        }
    }
}

type Destroy = unsafe extern "C" fn(*mut c_void);

/// The destructor of one thread's copy of a `thread_local` object.
struct Destructor {
    thread: u64,
    function: Destroy,
    object: usize,
}

/// The `__dso_handle` of the unit that registered a destructor, and a number that rises with each.
type Ticket = (usize, u64);

/// The C library cannot be told to forget a destructor, so it only gets a ticket for one of these.
static DESTRUCTORS: Mutex<BTreeMap<Ticket, Destructor>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Unlike a `pthread_t`, it never passes to a later thread.
    static THREAD_NUMBER: u64 = next_number();
}

fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Stands in for `__cxa_thread_atexit`, so that no thread calls into a unit that has been freed.
pub(super) extern "C" fn at_thread_exit(function: Destroy, object: *mut c_void, owner: *const c_void) -> c_int {
    type Register = unsafe extern "C" fn(Destroy, *mut c_void, *const c_void) -> c_int;

    unsafe extern "C" fn redeem(ticket: *mut c_void) {
        // SAFETY: the C library gives the ticket back once. A destructor that is still listed has its unit loaded.
        unsafe {
            let destructor = lock(&DESTRUCTORS).remove(&*Box::from_raw(ticket.cast::<Ticket>()));
            destructor.into_iter().for_each(|Destructor { function, object, .. }| function(object as *mut c_void));
        }
    }

    // SAFETY: the C library's function has this type, and takes any address in the object that holds the callback.
    unsafe {
        let register = libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_thread_atexit_impl".as_ptr());
        let Some(register) = std::mem::transmute::<*mut c_void, Option<Register>>(register) else { return -1 };
        let ticket = (owner as usize, next_number());
        let destructor = Destructor { thread: THREAD_NUMBER.with(|&number| number), function, object: object as usize };
        lock(&DESTRUCTORS).insert(ticket, destructor);
        register(redeem, Box::into_raw(Box::new(ticket)).cast(), (&raw const DESTRUCTORS).cast())
    }
}

/// Runs the destructors that a unit has registered for this thread, the latest first, and forgets those of all others.
///
/// # Safety
/// They must be sound to run.
pub(super) unsafe fn finalize(owner: usize) {
    loop {
        let mut destructors = lock(&DESTRUCTORS);
        let latest = destructors.range((owner, 0)..=(owner, u64::MAX)).next_back().map(|(&ticket, _)| ticket);
        let Some(destructor) = latest.and_then(|ticket| destructors.remove(&ticket)) else { return };
        // A destructor may register another.
        drop(destructors);
        if destructor.thread == THREAD_NUMBER.with(|&number| number) {
            // SAFETY: as the caller promises.
            unsafe { (destructor.function)(destructor.object as *mut c_void) };
        }
    }
}
