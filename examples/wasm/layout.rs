//! What compiled code and the runtime agree on.
//!
//! Every function takes its instance's *context* first. That one pointer leads both ways, so that one register serves
//! for the instance and for its memory:
//!
//! ```text
//! tables      a pointer to each `Table`
//! globals     16 bytes each: the value, or a pointer to it if it is imported
//! `Header`
//!             <- the context
//! memory      the module's own, if it has one, then guard pages as far as any access can reach
//! ```

use std::fmt;

use crate::instance::Instance;
use crate::memory::Memory;
use crate::module::Module;

pub const PAGE_BYTES: u64 = 1 << 16;

#[repr(C, align(16))]
pub struct Header {
    pub instance: *const Instance,
    /// By their indices. Those that nothing refers to are null.
    pub functions: *const *const Function,
    pub memory: *const Memory,
    pub stack_limit: usize,
}

/// The offset from the context of a field of the `Header`.
pub const fn header(field: usize) -> i64 {
    field as i64 - size_of::<Header>() as i64
}

pub fn global(index: u32) -> i64 {
    header(0) - 16 * (i64::from(index) + 1)
}

pub fn table(module: &Module, index: u32) -> i64 {
    header(0) - 16 * module.globals.len() as i64 - 8 * (i64::from(index) + 1)
}

/// The bytes that lie before the context.
pub fn fields_bytes(module: &Module) -> usize {
    size_of::<Header>() + 16 * module.globals.len() + 8 * module.tables.len()
}

/// What a `funcref` points at. Its code has the C convention, so a function of the host needs no wrapper.
#[repr(C)]
pub struct Function {
    pub code: *const u8,
    pub context: *const u8,
    /// The store's number for its type. Equal types have one number.
    pub ty: u32,
}

/// Calls a function of one type. The values are its arguments, and then its results.
pub type Trampoline = unsafe extern "C" fn(function: *const Function, values: *mut u128);

macro_rules! traps {
    ($($name:ident = $message:literal,)*) => {
        /// Why a program stopped. Its number is the code that chainsel is given, and gives back.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Trap {
            $($name,)*
        }

        const TRAPS: &[(Trap, &str)] = &[$((Trap::$name, $message),)*];
    };
}

traps! {
    Unreachable = "unreachable",
    MemoryOutOfBounds = "out of bounds memory access",
    TableOutOfBounds = "out of bounds table access",
    UndefinedElement = "undefined element",
    UninitializedElement = "uninitialized element",
    TypeMismatch = "indirect call type mismatch",
    DivisionByZero = "integer divide by zero",
    Overflow = "integer overflow",
    InvalidConversion = "invalid conversion to integer",
    StackExhausted = "call stack exhausted",
    Exit = "the program has exited",
}

impl Trap {
    pub fn from_code(code: u8) -> Option<Trap> {
        TRAPS.get(usize::from(code)).map(|&(trap, _)| trap)
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(TRAPS[*self as usize].1)
    }
}

impl std::error::Error for Trap {}
