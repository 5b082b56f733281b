//! The kinds of section, and how text spells them.

use object::elf;

const ALLOC: u64 = elf::SHF_ALLOC.0;
const WRITABLE: u64 = ALLOC | elf::SHF_WRITE.0;
const THREAD: u64 = WRITABLE | elf::SHF_TLS.0;

/// How a `.section` directive spells flags.
pub(crate) const FLAG_LETTERS: [(char, elf::SectionFlags); 9] = [
    ('a', elf::SHF_ALLOC),
    ('w', elf::SHF_WRITE),
    ('x', elf::SHF_EXECINSTR),
    ('M', elf::SHF_MERGE),
    ('S', elf::SHF_STRINGS),
    ('T', elf::SHF_TLS),
    ('R', elf::SHF_GNU_RETAIN),
    ('e', elf::SHF_EXCLUDE),
    ('l', elf::SectionFlags(LARGE)),
];

/// `SHF_X86_64_LARGE`: the linker puts the section beyond those that must be near the code.
const LARGE: u64 = 0x1000_0000;

/// How a `.section` directive spells types.
pub(crate) const TYPE_NAMES: [(&str, elf::SectionType); 6] = [
    ("progbits", elf::SHT_PROGBITS),
    ("nobits", elf::SHT_NOBITS),
    ("note", elf::SHT_NOTE),
    ("init_array", elf::SHT_INIT_ARRAY),
    ("fini_array", elf::SHT_FINI_ARRAY),
    ("preinit_array", elf::SHT_PREINIT_ARRAY),
];

/// What a section's header says of its contents.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Shape {
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub entry_size: u8,
}

impl Shape {
    pub const fn new(kind: elf::SectionType, flags: u64) -> Shape {
        Shape { kind, flags: elf::SectionFlags(flags), entry_size: 0 }
    }

    pub const TEXT: Shape = Shape::new(elf::SHT_PROGBITS, ALLOC | elf::SHF_EXECINSTR.0);
    pub const READ_ONLY: Shape = Shape::new(elf::SHT_PROGBITS, ALLOC);
    pub const DATA: Shape = Shape::new(elf::SHT_PROGBITS, WRITABLE);
    pub const ZEROS: Shape = Shape::new(elf::SHT_NOBITS, WRITABLE);
    pub const LARGE_READ_ONLY: Shape = Shape::new(elf::SHT_PROGBITS, ALLOC | LARGE);
    pub const LARGE_DATA: Shape = Shape::new(elf::SHT_PROGBITS, WRITABLE | LARGE);
    pub const LARGE_ZEROS: Shape = Shape::new(elf::SHT_NOBITS, WRITABLE | LARGE);
    pub const THREAD_DATA: Shape = Shape::new(elf::SHT_PROGBITS, THREAD);
    pub const THREAD_ZEROS: Shape = Shape::new(elf::SHT_NOBITS, THREAD);
    /// Contents that are not loaded.
    pub const UNLOADED: Shape = Shape::new(elf::SHT_PROGBITS, 0);

    pub fn has(self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// What linkers take a section of this name to be, if it is a standard name or extends one after a dot.
    pub fn by_name(name: &[u8]) -> Option<Shape> {
        let standard = [
            (".text", Shape::TEXT),
            (".init", Shape::TEXT),
            (".fini", Shape::TEXT),
            (".rodata", Shape::READ_ONLY),
            (".data", Shape::DATA),
            (".bss", Shape::ZEROS),
            (".lrodata", Shape::LARGE_READ_ONLY),
            (".ldata", Shape::LARGE_DATA),
            (".lbss", Shape::LARGE_ZEROS),
            (".tdata", Shape::THREAD_DATA),
            (".tbss", Shape::THREAD_ZEROS),
            (".init_array", Shape::new(elf::SHT_INIT_ARRAY, WRITABLE)),
            (".fini_array", Shape::new(elf::SHT_FINI_ARRAY, WRITABLE)),
            (".preinit_array", Shape::new(elf::SHT_PREINIT_ARRAY, WRITABLE)),
            (".note.GNU-stack", Shape::UNLOADED),
            (".note", Shape::new(elf::SHT_NOTE, 0)),
        ];
        let extends =
            |prefix: &str| name.strip_prefix(prefix.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
        standard.into_iter().find(|(prefix, _)| extends(prefix)).map(|(_, shape)| shape)
    }
}
