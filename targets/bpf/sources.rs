//! The source line of each instruction, and its text, which the verifier quotes in its log.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use fxhash::FxHashMap;

use super::btf::number;
use crate::Options;
use crate::ir::{MdId, Metadata};
use crate::machine::Code;

/// A file larger than this is not quoted.
const LARGEST_FILE: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Line {
    /// An index into `Sources::files`.
    file: usize,
    /// From 1; 0 if unknown.
    pub number: u32,
    pub column: u32,
}

#[derive(Default)]
struct File {
    path: String,
    text: Vec<u8>,
    lines: Vec<Range<usize>>,
}

pub(super) struct Sources<'a> {
    metadata: &'a Metadata,
    reads_files: bool,
    /// The first is no file.
    files: Vec<File>,
    /// The file of each scope, and of each `DIFile`.
    known: FxHashMap<MdId, usize>,
}

impl<'a> Sources<'a> {
    pub fn new(metadata: &'a Metadata, options: &Options) -> Self {
        Sources {
            metadata,
            reads_files: options.read_sources,
            files: vec![File::default()],
            known: FxHashMap::default(),
        }
    }

    /// The offsets at which the line changes. The first is 0, since the kernel wants a line for each function's start.
    pub fn lines(&mut self, code: &Code) -> Vec<(u32, Line)> {
        let mut lines = vec![(0, self.line(code.origin.debug).unwrap_or_default())];
        for &(offset, origin) in &code.origins {
            if let Some(line) = self.line(origin.debug).filter(|line| line.number != 0) {
                lines.pop_if(|last| last.0 == offset);
                lines.extend(lines.last().is_none_or(|last| last.1 != line).then_some((offset, line)));
            }
        }
        lines
    }

    pub fn path(&self, line: Line) -> &[u8] {
        self.files[line.file].path.as_bytes()
    }

    /// Empty if the file is not to be had.
    pub fn text(&self, line: Line) -> &[u8] {
        let file = &self.files[line.file];
        file.lines
            .get((line.number as usize).wrapping_sub(1))
            .map_or(&[], |range| file.text[range.clone()].trim_ascii_end())
    }

    /// Of a `DILocation` or a `DISubprogram`.
    fn line(&mut self, id: MdId) -> Option<Line> {
        let node = self.metadata.node(id)?;
        let scope = if node.kind == b"DILocation" { node.field("scope").id()? } else { id };
        let file = self.known.get(&scope).copied().or_else(|| {
            let file = self.file(self.metadata.node(scope)?.field("file").id()?)?;
            self.known.insert(scope, file);
            Some(file)
        })?;
        Some(Line { file, number: number(&node, "line") as u32, column: number(&node, "column") as u32 })
    }

    fn file(&mut self, id: MdId) -> Option<usize> {
        if let Some(&known) = self.known.get(&id) {
            return Some(known);
        }
        let node = self.metadata.node(id)?;
        let string = |field| String::from_utf8_lossy(&node.field(field).string().unwrap_or_default()).into_owned();
        let path = Path::new(&string("directory")).join(string("filename"));
        let is_quotable = || path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        let read = || (self.reads_files && is_quotable()).then(|| std::fs::read(&path).ok()).flatten();
        let text = node.field("source").string().map(Cow::into_owned).or_else(read).unwrap_or_default();
        let ends = memchr::memchr_iter(b'\n', &text).chain([text.len()]);
        let lines = ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect();
        self.files.push(File { path: path.to_string_lossy().into_owned(), text, lines });
        self.known.insert(id, self.files.len() - 1);
        Some(self.files.len() - 1)
    }
}
