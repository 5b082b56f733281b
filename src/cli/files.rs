//! What is in the files that a linker is given: IR, objects, and archives of both.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind};

pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A whole file, or a member of an archive.
pub struct Part<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
    pub is_member: bool,
}

pub fn unreadable(name: &str, error: &std::io::Error) -> String {
    format!("chainsel: error: cannot read {name}: {error}")
}

/// Whether the start of a regular file is that of nothing but text.
pub fn holds_text(path: &Path) -> bool {
    let mut start = File { name: String::new(), bytes: Vec::new() };
    let read = std::fs::File::open(path).and_then(|file| file.take(8).read_to_end(&mut start.bytes));
    read.is_ok() && !start.is_container() && !chainsel::is_bitcode(&start.bytes)
}

impl File {
    pub fn read(path: &Path) -> Result<File, String> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let read =
            if path == "-" { std::io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
        let bytes = read.map_err(|error| unreadable(&name, &error))?;
        Ok(File { name, bytes })
    }

    fn is_archive(&self) -> bool {
        [object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| self.bytes.starts_with(magic))
    }

    /// Whether any IR is inside it, and not the whole of it.
    pub fn is_container(&self) -> bool {
        self.is_archive() || self.bytes.starts_with(b"\x7fELF")
    }

    /// An rlib's metadata is left out, since only rustc reads it.
    pub fn parts(&self) -> Result<Vec<Part<'_>>, String> {
        if !self.is_archive() {
            return Ok(vec![Part { name: self.name.clone(), bytes: Cow::Borrowed(&self.bytes), is_member: false }]);
        }
        let damaged = |error| format!("{}: error: the archive is damaged: {error}", self.name);
        let mut parts = Vec::new();
        for member in ArchiveFile::parse(&*self.bytes).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            if member.name().starts_with(b"lib.rmeta") {
                continue;
            }
            let name = String::from_utf8_lossy(member.name());
            // A thin archive holds only the paths of its members, from its own folder.
            let bytes = match member.is_thin() {
                true => File::read(&Path::new(&self.name).with_file_name(&*name))?.bytes.into(),
                false => member.data(&*self.bytes).map_err(damaged)?.into(),
            };
            parts.push(Part { name: format!("{}({})", self.name, name.escape_debug()), bytes, is_member: true });
        }
        Ok(parts)
    }
}

impl Part<'_> {
    pub fn object(&self) -> Option<ElfFile64<'_, Endianness>> {
        ElfFile64::parse(&*self.bytes).ok()
    }

    /// The part itself, or the bitcode that an object carries beside its code. `None` for an object that defines nothing,
    /// such as the one by which rustc tells a linker which symbols to keep.
    pub fn ir(&self) -> Result<Option<Vec<u8>>, String> {
        let Some(object) = self.object() else { return Ok(Some(self.bytes.to_vec())) };
        let embedded = [".llvmbc", ".llvm.lto"].into_iter().find_map(|name| object.section_by_name(name)?.data().ok());
        // `-fembed-bitcode=marker` makes the section, and puts nothing in it.
        let embedded = embedded.filter(|bytes| chainsel::is_bitcode(bytes));
        let has_names = object.symbols().any(|symbol| symbol.is_global() && !symbol.is_undefined());
        // A constructor needs no name.
        let has_code = object.sections().any(|section| section.kind() == SectionKind::Text && section.size() > 0);
        if embedded.is_none() && (has_names || has_code) {
            return Err(format!(
                "{}: error: this is machine code, not LLVM IR; give it to the system's linker",
                self.name
            ));
        }
        Ok(embedded.map(<[u8]>::to_vec))
    }
}
