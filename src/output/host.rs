//! What the JIT asks of the target that it runs on.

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

/// The size of a stub, and of the word that it jumps through.
pub(crate) const STUB_BYTES: usize = 8;

/// What a relocation puts in its field.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Reach {
    /// The symbol's address, in 8 bytes.
    Address,
    /// The distance to the symbol, in this many bytes.
    Distance(u8),
    /// The 32-bit distance to the symbol, or to a stub that jumps there.
    Call,
    /// The 32-bit distance to a word that holds the address.
    Cell,
    /// The 32-bit distance to the two words that `__tls_get_addr` takes.
    ThreadPair,
}

pub(crate) trait Host: Sync {
    /// This CPU's features, as a list such as `+avx2,+bmi`.
    fn features(&self) -> String;

    fn reach(&self, relocation: u32) -> Option<Reach>;

    /// Code that jumps through the word at this distance from its own start.
    fn stub(&self, cell_distance: i32) -> [u8; STUB_BYTES];

    /// The offset in a stub of an instruction that traps.
    fn stub_trap(&self) -> usize;

    /// Fills `site` with code whose last instruction calls `target`, which is `distance` from the site's end. False if
    /// the site is too small.
    fn write_call(&self, site: &mut [u8], target: usize, distance: i64) -> bool;

    /// Why the first instruction of `code` would fault. This must be safe in a signal handler.
    fn trap(&self, code: &[u8]) -> Trap;
}
