//! The relocation types that assembly text can ask for.

use object::elf;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in super::super) struct Relocation {
    pub kind: elf::RelocationType,
    pub name: &'static str,
    /// What follows the symbol, such as `@PLT`.
    pub suffix: &'static str,
    pub size: usize,
    /// Whether the value is counted from the field.
    pub relative: bool,
}

macro_rules! relocations {
    ($($name:ident $suffix:literal $size:literal $relative:literal,)*) => {
        &[$(Relocation { kind: elf::$name, name: stringify!($name), suffix: $suffix, size: $size, relative: $relative }),*]
    };
}

/// Of those that are spelled alike, the assembler makes the first.
pub(in super::super) const RELOCATIONS: &[Relocation] = relocations! {
    R_X86_64_8 "" 1 false,
    R_X86_64_16 "" 2 false,
    R_X86_64_32 "" 4 false,
    R_X86_64_32S "" 4 false,
    R_X86_64_64 "" 8 false,
    R_X86_64_PC8 "" 1 true,
    R_X86_64_PC16 "" 2 true,
    R_X86_64_PC32 "" 4 true,
    R_X86_64_PC64 "" 8 true,
    R_X86_64_GOTPC64 "" 8 true,
    R_X86_64_PLT32 "@PLT" 4 true,
    R_X86_64_GOTPCREL "@GOTPCREL" 4 true,
    R_X86_64_GOTPCRELX "@GOTPCREL" 4 true,
    R_X86_64_REX_GOTPCRELX "@GOTPCREL" 4 true,
    R_X86_64_GOT32 "@GOT" 4 false,
    R_X86_64_GOT64 "@GOT" 8 false,
    R_X86_64_GOTOFF64 "@GOTOFF" 8 false,
    R_X86_64_TLSGD "@TLSGD" 4 true,
    R_X86_64_TLSLD "@TLSLD" 4 true,
    R_X86_64_GOTTPOFF "@GOTTPOFF" 4 true,
    R_X86_64_TPOFF32 "@TPOFF" 4 false,
    R_X86_64_TPOFF64 "@TPOFF" 8 false,
    R_X86_64_DTPOFF32 "@DTPOFF" 4 false,
    R_X86_64_DTPOFF64 "@DTPOFF" 8 false,
    R_X86_64_SIZE32 "@SIZE" 4 false,
    R_X86_64_SIZE64 "@SIZE" 8 false,
};
