//! What the output stages ask of a target.

use std::ops::Range;

use gimli::write::CommonInformationEntry;
use object::elf;

use super::{Class, Image, Listing, SectionId};
use crate::asm::Fragment;
use crate::ir::{Module, Symbol};
use crate::machine::Code;
use crate::target::Target;
use crate::{Error, Options, Report, Result};

/// The fixed facts of a target's object files.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conventions {
    pub machine: elf::Machine,
    /// Whether relocations hold their addends. If not, [`Format::write_addend`] puts them in the relocated field.
    pub explicit_addends: bool,
    /// Whether the object goes to a system linker, and so has DWARF, `.note.GNU-stack` and retained sections.
    pub system_linker: bool,
    /// The byte that fills the gaps between functions.
    pub code_padding: u8,
    /// The name of the local symbol that must stand where code starts, if the ABI has such mapping symbols.
    pub code_mark: Option<&'static str>,
}

/// A target's part in objects and assembly text. A `field` starts at a relocation's offset and ends with the section.
pub(crate) trait Format: Target {
    fn conventions(&self) -> Conventions {
        Conventions::default()
    }

    /// The relocation type for an address of `size` bytes in data, or for its distance from the field if `relative`.
    fn data_relocation(&self, _size: u8, _relative: bool) -> Option<u32> {
        None
    }

    /// The relocation type for the distance, in `size` bytes of data, to a function or to a stub that jumps there.
    fn stub_relocation(&self, _size: u8) -> Option<u32> {
        None
    }

    /// The relocation type for the 8-byte offset of a thread-local variable in its module's block, for debuggers.
    fn thread_offset_relocation(&self) -> Option<u32> {
        None
    }

    /// Whether it has others than the small one.
    fn has_code_models(&self) -> bool {
        false
    }

    /// The kind of section for a definition, given the usual choice.
    fn section_class(&self, _symbol: &Symbol, usual: Class) -> Class {
        usual
    }

    /// The state of the frame at a function's entry, if the target has unwind tables. Assembly may choose the
    /// register that stands for the return address.
    fn frame_at_entry(&self, _return_column: Option<gimli::Register>) -> Option<CommonInformationEntry> {
        None
    }

    /// The distance from the stack pointer to the frame's address, at a function's entry.
    fn frame_offset_at_entry(&self) -> i32 {
        0
    }

    /// Prints some bytes of a code section. No symbol starts or ends within them.
    fn print_code(&self, listing: &mut Listing, section: SectionId, range: Range<u64>) -> Result<()> {
        listing.data(section, range)
    }

    /// What a `.reloc` directive calls a relocation type.
    fn relocation_name(&self, _kind: u32) -> Option<&'static str> {
        None
    }

    /// Assembles module-level assembly.
    fn assemble(&self, _text: &str) -> Result<Fragment> {
        Err(Error::unsupported("module-level assembly is not supported on this target"))
    }

    /// Runs last, when every symbol has its place.
    fn finish_image(
        &self,
        _image: &mut Image,
        _module: &Module,
        _codes: &[Code],
        _options: &Options,
        _report: &mut Report,
    ) -> Result<()> {
        Ok(())
    }

    /// How to run the target's code in this process, if that can be done.
    #[cfg(feature = "jit")]
    fn host(&self) -> Option<&'static dyn super::host::Host> {
        None
    }

    /// Whether a relocation must name a local symbol itself, and not its section and offset.
    fn needs_symbol(&self, _kind: u32) -> bool {
        false
    }

    /// Fills in a reference to a local symbol of the same section, if that needs no relocation. `distance` runs from
    /// the relocation's offset to the symbol plus the addend.
    fn resolve_nearby(&self, _kind: u32, _field: &mut [u8], _distance: i64) -> bool {
        false
    }

    /// Stores the addend of a relocation that cannot hold it. For a local symbol, it includes the offset in the section.
    fn write_addend(&self, _kind: u32, _field: &mut [u8], _addend: i64) {}
}
