//! Lists of strings that named metadata hands to the linker and to other tools.

use object::elf;

use super::Image;
use crate::asm::Shape;
use crate::ir::Module;
use crate::{Error, Result};

const STRINGS: u64 = elf::SHF_MERGE.0 | elf::SHF_STRINGS.0;
/// LLVM's own section types, which lld and mold read.
const LINKER_OPTIONS: elf::SectionType = elf::SectionType(0x6fff_4c01);
const DEPENDENT_LIBRARIES: elf::SectionType = elf::SectionType(0x6fff_4c04);

/// The metadata, its section, and how many strings each node has.
const LISTS: [(&str, &str, Shape, usize); 3] = [
    ("llvm.dependent-libraries", ".deplibs", Shape { entry_size: 1, ..Shape::new(DEPENDENT_LIBRARIES, STRINGS) }, 1),
    ("llvm.linker.options", ".linker-options", Shape::new(LINKER_OPTIONS, elf::SHF_EXCLUDE.0), 2),
    ("llvm.commandline", ".GCC.command.line", Shape { entry_size: 1, ..Shape::new(elf::SHT_PROGBITS, STRINGS) }, 1),
];

pub(super) fn add_sections(module: &Module, image: &mut Image) -> Result<()> {
    for (name, nodes) in &module.metadata.named {
        let Some(&(_, section, shape, count)) = LISTS.iter().find(|(known, ..)| known == name) else { continue };
        for &id in nodes {
            let node = module.metadata.node(id);
            let strings: Vec<_> = node.iter().flat_map(|node| node.items()).map_while(|item| item.string()).collect();
            if strings.len() != count {
                let expected = if count == 1 { "one string" } else { "two strings" };
                return Err(Error::invalid(format!("each node of `!{name}` must hold {expected}")));
            }
            let section = image.section(section.as_bytes(), shape, None);
            for string in strings {
                image.sections[section].append(&string, string.len() as u64 + 1, 0)?;
            }
        }
    }
    Ok(())
}

impl Image<'_> {
    /// Adds the note that tells the linker which protections the object is ready for, if there are any.
    pub fn add_property(&mut self, kind: elf::GnuPropertyType, features: u32) -> Result<()> {
        if features == 0 {
            return Ok(());
        }
        // A note has the sizes of its owner's name and of its contents, its type, and the name. A property has its
        // type, the size of its value, the value, and padding.
        let header = [4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, u32::from_le_bytes(*b"GNU\0")];
        let bytes: Vec<u8> = header.into_iter().chain([kind.0, 4, features, 0]).flat_map(u32::to_le_bytes).collect();
        let section = self.section(b".note.gnu.property", Shape::new(elf::SHT_NOTE, elf::SHF_ALLOC.0), None);
        self.sections[section].append(&bytes, bytes.len() as u64, 3).map(drop)
    }
}
