//! Which kind of section a definition belongs in, and what a section's name says of it.

use object::elf;

use crate::asm::Shape;
use crate::ir::{Contents, Setting, Symbol};
use crate::{Options, RelocationModel};

const ALLOC: u64 = elf::SHF_ALLOC.0;
const WRITABLE: u64 = ALLOC | elf::SHF_WRITE.0;
const THREAD: u64 = WRITABLE | elf::SHF_TLS.0;

/// How a `.section` directive spells flags.
pub(crate) const FLAG_LETTERS: [(char, elf::SectionFlags); 8] = [
    ('a', elf::SHF_ALLOC),
    ('w', elf::SHF_WRITE),
    ('x', elf::SHF_EXECINSTR),
    ('M', elf::SHF_MERGE),
    ('S', elf::SHF_STRINGS),
    ('T', elf::SHF_TLS),
    ('R', elf::SHF_GNU_RETAIN),
    ('e', elf::SHF_EXCLUDE),
];

/// How a `.section` directive spells types.
pub(crate) const TYPE_NAMES: [(&str, elf::SectionType); 6] = [
    ("progbits", elf::SHT_PROGBITS),
    ("nobits", elf::SHT_NOBITS),
    ("note", elf::SHT_NOTE),
    ("init_array", elf::SHT_INIT_ARRAY),
    ("fini_array", elf::SHT_FINI_ARRAY),
    ("preinit_array", elf::SHT_PREINIT_ARRAY),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Class {
    Text,
    ColdText,
    ReadOnly,
    /// C strings, which the linker may share.
    Strings {
        align_log2: u8,
    },
    /// Constants of one size, which the linker may share.
    Constants {
        size: u8,
    },
    /// Read-only once the loader has filled in its addresses.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    ExceptionTable,
}

impl Class {
    pub(super) fn of_variable(
        symbol: &Symbol,
        size: u64,
        constant: bool,
        contents: &Contents,
        options: &Options,
    ) -> Class {
        // The linker decides what a named section is next to, so it gets real zeros unless its name says otherwise.
        let zeros = || {
            symbol.section.is_none() && contents.addresses.is_empty() && contents.bytes.iter().all(|&byte| byte == 0)
        };
        let align_log2 = symbol.align_log2.unwrap_or(0);
        if symbol.tls.is_some() {
            if zeros() { Class::ThreadZeros } else { Class::ThreadData }
        } else if !constant {
            if zeros() { Class::Zeros } else { Class::Data }
        } else if !contents.addresses.is_empty() {
            let loader_writes = options.relocation_model == RelocationModel::Pic
                && contents.addresses.iter().any(|address| address.minus.is_none());
            if loader_writes { Class::Relocated } else { Class::ReadOnly }
        } else if !symbol.unnamed_addr || !symbol.is_local() || symbol.section.is_some() || symbol.comdat.is_some() {
            Class::ReadOnly
        } else if contents.c_string {
            Class::Strings { align_log2 }
        } else {
            Class::of_constant(size, align_log2)
        }
    }

    /// For bytes whose address does not matter.
    pub(super) fn of_constant(size: u64, align_log2: u8) -> Class {
        if matches!(size, 4 | 8 | 16 | 32) && 1 << align_log2 <= size {
            Class::Constants { size: size as u8 }
        } else {
            Class::ReadOnly
        }
    }

    /// The section that `#pragma clang section` has chosen for a symbol of this class.
    pub fn chosen_by_pragma(self, symbol: &Symbol) -> Option<&str> {
        let setting = match self {
            Class::Text | Class::ColdText => Setting::TextSection,
            Class::ReadOnly | Class::Strings { .. } | Class::Constants { .. } => Setting::RodataSection,
            Class::Relocated => Setting::RelroSection,
            Class::Data => Setting::DataSection,
            Class::Zeros => Setting::BssSection,
            Class::ThreadData | Class::ThreadZeros | Class::ExceptionTable => return None,
        };
        symbol.settings.text(setting).filter(|name| !name.is_empty())
    }

    pub(super) fn is_shared(self) -> bool {
        matches!(self, Class::Strings { .. } | Class::Constants { .. })
    }

    pub(super) fn name(self) -> Vec<u8> {
        match self {
            Class::Text => ".text".into(),
            Class::ColdText => ".text.unlikely".into(),
            Class::ReadOnly => ".rodata".into(),
            Class::Strings { align_log2 } => format!(".rodata.str1.{}", 1u64 << align_log2).into(),
            Class::Constants { size } => format!(".rodata.cst{size}").into(),
            Class::Relocated => ".data.rel.ro".into(),
            Class::Data => ".data".into(),
            Class::Zeros => ".bss".into(),
            Class::ThreadData => ".tdata".into(),
            Class::ThreadZeros => ".tbss".into(),
            Class::ExceptionTable => ".gcc_except_table".into(),
        }
    }

    pub fn shape(self) -> Shape {
        let shared = |flags: u64, entry_size| Shape {
            entry_size,
            ..Shape::new(elf::SHT_PROGBITS, ALLOC | elf::SHF_MERGE.0 | flags)
        };
        match self {
            Class::Text | Class::ColdText => Shape::new(elf::SHT_PROGBITS, ALLOC | elf::SHF_EXECINSTR.0),
            Class::ReadOnly | Class::ExceptionTable => Shape::new(elf::SHT_PROGBITS, ALLOC),
            Class::Strings { .. } => shared(elf::SHF_STRINGS.0, 1),
            Class::Constants { size } => shared(0, size),
            Class::Relocated | Class::Data => Shape::new(elf::SHT_PROGBITS, WRITABLE),
            Class::Zeros => Shape::new(elf::SHT_NOBITS, WRITABLE),
            Class::ThreadData => Shape::new(elf::SHT_PROGBITS, THREAD),
            Class::ThreadZeros => Shape::new(elf::SHT_NOBITS, THREAD),
        }
    }
}

impl Shape {
    /// What linkers take a section of this name to be, if it is a standard name or extends one after a dot.
    pub fn by_name(name: &[u8]) -> Option<Shape> {
        let standard = [
            (".text", Class::Text.shape()),
            (".init", Class::Text.shape()),
            (".fini", Class::Text.shape()),
            (".rodata", Class::ReadOnly.shape()),
            (".data", Class::Data.shape()),
            (".bss", Class::Zeros.shape()),
            (".tdata", Class::ThreadData.shape()),
            (".tbss", Class::ThreadZeros.shape()),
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
