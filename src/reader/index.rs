//! A file whose bodies are left in it.
//!
//! Bodies are nearly all of a module's text. One pass over the file notes where they are, and keeps the rest. It goes by
//! the lines on which LLVM starts and ends a function, and may be misled by a string or a comment. Then the first pass
//! finds no body where one was cut out, or a body does not end where it should, and the file is read as a whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// It stays in the cache, and takes few system calls.
const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct Index<'a> {
    file: &'a File,
    /// The file has one position.
    turn: Mutex<()>,
    /// The text, with nothing but their line breaks in those bodies.
    pub skeleton: Vec<u8>,
    pub length: usize,
    /// For each, the line that ends with its opening brace, and its bytes from there to the closing one.
    pub bodies: Vec<(u32, Range<u64>)>,
}

/// Goes past the next `}` that starts a line. Gives the number of bytes and of line breaks.
fn skip_body(text: &mut impl BufRead) -> io::Result<(u64, usize)> {
    let mut bytes = 0;
    let mut lines = 0;
    let mut previous = b'\n';
    loop {
        let chunk = text.fill_buf()?;
        let starts_line = |&at: &usize| at.checked_sub(1).map_or(previous, |before| chunk[before]) == b'\n';
        let brace = memchr::memchr_iter(b'}', chunk).find(starts_line);
        let length = brace.map_or(chunk.len(), |brace| brace + 1);
        previous = *chunk.last().ok_or(io::ErrorKind::UnexpectedEof)?;
        bytes += length as u64;
        lines += memchr::memchr_iter(b'\n', &chunk[..length]).count();
        text.consume(length);
        if brace.is_some() {
            return Ok((bytes, lines));
        }
    }
}

impl<'a> Index<'a> {
    pub fn of(file: &'a File) -> io::Result<Index<'a>> {
        let mut text = BufReader::with_capacity(BUFFER_BYTES, file.take(u32::MAX.into()));
        let mut skeleton = Vec::new();
        let mut bodies = Vec::new();
        let mut position = 0;
        let mut line = 0;
        while let length @ 1.. = text.read_until(b'\n', &mut skeleton)? {
            position += length as u64;
            line += 1;
            let latest = &skeleton[skeleton.len() - length..];
            if latest.starts_with(b"define ") && latest.ends_with(b" {\n") {
                let (bytes, lines) = skip_body(&mut text)?;
                bodies.push((line as u32, position - "{\n".len() as u64..position + bytes));
                position += bytes;
                line += lines;
                skeleton.resize(skeleton.len() + lines, b'\n');
                skeleton.push(b'}');
                // The rest of its line must not be taken for the start of another.
                position += text.read_until(b'\n', &mut skeleton)? as u64;
                line += 1;
            }
        }
        Ok(Index { file, turn: Mutex::new(()), skeleton, length: position as usize, bodies })
    }

    /// Where the body is that has been cut out at this brace, if one has.
    pub fn find(&self, opening: super::Lexer) -> Option<Range<u64>> {
        let number = self.bodies.binary_search_by_key(&opening.line, |&(line, _)| line).ok()?;
        opening.rest().starts_with(b"{\n").then(|| self.bodies[number].1.clone())
    }

    pub fn read<'b>(&self, range: Range<u64>, buffer: &'b mut Vec<u8>) -> io::Result<&'b [u8]> {
        let length = (range.end - range.start) as usize;
        buffer.resize(buffer.len().max(length), 0);
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = self.file;
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut buffer[..length])?;
        Ok(&buffer[..length])
    }
}
