//! Which kind of section a definition belongs in.

use object::elf;

use crate::asm::Shape;
use crate::ir::{Contents, Setting, Symbol};
use crate::{Options, RelocationModel};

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
    /// The same three, for variables that need not be near the code.
    LargeReadOnly,
    LargeData,
    LargeZeros,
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

    /// The class for a large variable. One that the loader relocates must stay where it is protected afterwards.
    pub(super) fn large(self) -> Class {
        match self {
            Class::ReadOnly => Class::LargeReadOnly,
            Class::Data => Class::LargeData,
            Class::Zeros => Class::LargeZeros,
            other => other,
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
            Class::ReadOnly | Class::LargeReadOnly | Class::Strings { .. } | Class::Constants { .. } => {
                Setting::RodataSection
            }
            Class::Relocated => Setting::RelroSection,
            Class::Data | Class::LargeData => Setting::DataSection,
            Class::Zeros | Class::LargeZeros => Setting::BssSection,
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
            Class::LargeReadOnly => ".lrodata".into(),
            Class::LargeData => ".ldata".into(),
            Class::LargeZeros => ".lbss".into(),
            Class::ThreadData => ".tdata".into(),
            Class::ThreadZeros => ".tbss".into(),
            Class::ExceptionTable => ".gcc_except_table".into(),
        }
    }

    pub fn shape(self) -> Shape {
        let shared = |flags: u64, entry_size| Shape {
            entry_size,
            ..Shape::new(elf::SHT_PROGBITS, elf::SHF_ALLOC.0 | elf::SHF_MERGE.0 | flags)
        };
        match self {
            Class::Text | Class::ColdText => Shape::TEXT,
            Class::ReadOnly | Class::ExceptionTable => Shape::READ_ONLY,
            Class::Strings { .. } => shared(elf::SHF_STRINGS.0, 1),
            Class::Constants { size } => shared(0, size),
            Class::Relocated | Class::Data => Shape::DATA,
            Class::Zeros => Shape::ZEROS,
            Class::LargeReadOnly => Shape::LARGE_READ_ONLY,
            Class::LargeData => Shape::LARGE_DATA,
            Class::LargeZeros => Shape::LARGE_ZEROS,
            Class::ThreadData => Shape::THREAD_DATA,
            Class::ThreadZeros => Shape::THREAD_ZEROS,
        }
    }
}
