//! What the JIT asks of the target that it runs on.

use crate::Result;
use crate::target::Features;

/// Why an instruction would stop the program.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Trap {
    /// It is a trap that the program asked for.
    Explicit,
    /// It is a debugger's breakpoint.
    Breakpoint,
    /// It divides integers: by zero, or with a quotient that is too large.
    Division,
    /// It is none of the others, so it can fault only by touching memory that it may not.
    Memory,
}

/// The room for a stub, and for the word that it jumps through.
pub(crate) const STUB_BYTES: usize = if cfg!(target_arch = "aarch64") { 16 } else { 8 };

/// What a relocation leads to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Reach {
    Symbol,
    /// The symbol, or a stub that jumps there if it is too far away.
    Call,
    /// A word that holds the address.
    Cell,
    /// The two words that `__tls_get_addr` takes.
    ThreadPair,
}

pub(crate) trait Host: Sync {
    /// This CPU's features.
    fn features(&self) -> Result<Features>;

    fn reach(&self, relocation: u32) -> Option<Reach>;

    /// Applies a relocation that has a `reach` to a field that will be at the address `at`. With `None`, `to` is too far away.
    fn fill(&self, relocation: u32, field: &mut [u8], at: usize, to: usize) -> Option<()>;

    /// Code that jumps through the word at this distance from its own start, if that is near enough.
    fn stub(&self, cell_distance: i32) -> Option<[u8; STUB_BYTES]>;

    /// The offset in a stub of an instruction that traps.
    fn stub_trap(&self) -> usize;

    /// Fills `site` with code whose last instruction calls `target`, which is `distance` from the site's end. False if
    /// the site is too small.
    fn write_call(&self, site: &mut [u8], target: usize, distance: i64) -> bool;

    /// Why the first instruction of `code` would fault. This must be safe in a signal handler.
    fn trap(&self, code: &[u8]) -> Trap;
}
