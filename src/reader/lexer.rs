//! A position in the text, and the small steps that move it. It always rests on the first byte of a token.

use std::borrow::Cow;
use std::fmt;

use crate::ir::metadata::unescape;
use crate::{Error, Result};

/// What follows `%`, `@` or `$`, with any escapes still in it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    Text(&'a [u8]),
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Name::Number(number) => write!(f, "{number}"),
            Name::Text(text) => f.write_str(&shown(text)),
        }
    }
}

/// The start of some input, for a message.
pub(super) fn shown(text: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&text[..text.len().min(200)])
}

/// A table that tells which bytes match a pattern.
macro_rules! byte_set {
    ($pattern:pat) => {{
        let mut table = [false; 256];
        let mut byte = 0;
        while byte < table.len() {
            table[byte] = matches!(byte as u8, $pattern);
            byte += 1;
        }
        table
    }};
}

pub(super) static IN_WORD: [bool; 256] = byte_set!(b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-');

pub(super) static STARTS_STATEMENT: [bool; 256] = byte_set!(b'%' | b'a'..=b'z' | b'0'..=b'9');

/// Whether a byte is neither blank nor the start of a comment.
#[inline(always)]
pub(super) fn starts_token(byte: u8) -> bool {
    static STARTS_TOKEN: [bool; 256] = byte_set!(b'!'..=b':' | b'<'..);
    STARTS_TOKEN[usize::from(byte)]
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Lexer<'a> {
        let mut lexer = Lexer { text: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), at: 0, line: 1 };
        lexer.advance(0);
        lexer
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.ahead(0)
    }

    #[inline]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// The next bytes, unless the text ends among them.
    #[inline(always)]
    pub fn window<const LENGTH: usize>(&self) -> Option<&'a [u8; LENGTH]> {
        self.next_bytes(LENGTH)?.first_chunk()
    }

    #[inline(always)]
    fn next_bytes(&self, count: usize) -> Option<&'a [u8]> {
        // No text is longer, and saying so saves a check for overflow.
        let at = self.at as u32 as usize;
        self.text.get(at..at + count)
    }

    /// Steps over `length` bytes that hold no line break, and over the blanks and comments after them.
    #[inline(never)]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        match *self.rest() {
            [next, ..] if starts_token(next) => {}
            [b' ', next, ..] if starts_token(next) => self.at += 1,
            _ => self.skip_blanks(),
        }
    }

    #[inline(never)]
    fn skip_blanks(&mut self) {
        let mut at = self.at;
        loop {
            // Indentation, and the padding before a block's comment, are most of all blanks.
            while let Some(&chunk) = self.text[at..].first_chunk() {
                let spaces = (u64::from_le_bytes(chunk) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
                at += spaces;
                if spaces < 8 {
                    break;
                }
            }
            match self.text.get(at) {
                Some(b'\n') => (at, self.line) = (at + 1, self.line + 1),
                Some(b' ' | b'\t' | b'\r') => at += 1,
                Some(b';') => at = self.end_of_line(at),
                _ => break,
            }
        }
        self.at = at;
    }

    pub fn end_of_line(&self, from: usize) -> usize {
        memchr::memchr2(b'\n', b'\r', &self.text[from..]).map_or(self.text.len(), |distance| from + distance)
    }

    pub fn skip_line(&mut self) {
        self.advance(self.end_of_line(self.at) - self.at);
    }

    /// Moves to `end`, over any number of lines.
    pub fn jump(&mut self, end: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.text[self.at..end]).count() as u32;
        self.advance(end - self.at);
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    pub fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    /// Whether another item of a list follows. Takes the comma before it, or else the closing bracket.
    pub fn more(&mut self, first: &mut bool, close: u8) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if !std::mem::take(first) && !self.eat(b',') {
            return Err(self.expected_more(close));
        }
        Ok(true)
    }

    #[cold]
    fn expected_more(&self, close: u8) -> Error {
        self.expected(&format!("`,` or `{}`", char::from(close)))
    }

    /// The keyword, number or bare name that starts here; empty if there is none.
    pub fn peek_word(&self) -> &'a [u8] {
        if let Some(window) = self.window::<16>()
            && let Some(length) = window.iter().position(|&byte| !IN_WORD[usize::from(byte)])
        {
            return &window[..length];
        }
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !IN_WORD[usize::from(byte)]).unwrap_or(rest.len())]
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found =
            self.next_bytes(word.len()) == Some(word.as_bytes()) && !IN_WORD[usize::from(self.ahead(word.len()))];
        if found {
            self.advance(word.len());
        }
        found
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    #[cold]
    fn expected_word(&self, word: &str) -> Error {
        self.expected(&format!("`{word}`"))
    }

    /// Takes several tokens at once, if they are spaced just so. The phrase ends in a blank.
    #[inline(always)]
    pub fn eat_phrase(&mut self, phrase: &str) -> bool {
        let found = self.next_bytes(phrase.len()) == Some(phrase.as_bytes());
        if found {
            self.advance(phrase.len());
        }
        found
    }

    /// Takes `, word`, if that comes next.
    pub fn eat_clause(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.eat_word(word);
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes a comma that leads to another operand, not to metadata.
    pub fn eat_operand_comma(&mut self) -> bool {
        let before = (self.at, self.line);
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            (self.at, self.line) = before;
        }
        found
    }

    /// The position of the quote that closes the one at `open`.
    pub fn closing_quote(&self, open: usize) -> Result<usize> {
        let length = memchr::memchr(b'"', &self.text[open + 1..]);
        length.map(|length| open + 1 + length).ok_or_else(|| self.invalid_at(open, "this string never ends"))
    }

    /// What stands between quotes, escapes and all.
    pub fn quoted(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let close = self.closing_quote(self.at)?;
        let inside = &self.text[self.at + 1..close];
        self.jump(close + 1);
        Ok(inside)
    }

    pub fn string(&mut self) -> Result<String> {
        let at = self.at;
        String::from_utf8(unescape(self.quoted()?).into_owned())
            .map_err(|_| self.unsupported_at(at, "a string that is not UTF-8 here"))
    }

    /// A name with this sigil before it.
    pub fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        if self.peek() != sigil {
            return Err(self.expected_byte(sigil));
        }
        self.at += 1;
        self.bare_name()
    }

    pub fn bare_name(&mut self) -> Result<Name<'a>> {
        if let Some((number, length)) = self.digits(0)
            && number < u64::from(u32::MAX)
        {
            self.advance(length);
            return Ok(Name::Number(number as u32));
        }
        self.spelled_name()
    }

    fn spelled_name(&mut self) -> Result<Name<'a>> {
        match self.peek_word() {
            [] if self.peek() == b'"' => self.quoted().map(Name::Text),
            // The name of a kind of metadata has its escapes without quotes.
            word if self.ahead(word.len()) == b'\\' => {
                let length =
                    self.rest().iter().take_while(|&&byte| IN_WORD[usize::from(byte)] || byte == b'\\').count();
                let name = &self.rest()[..length];
                self.advance(length);
                Ok(Name::Text(name))
            }
            [] => Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                Ok(Name::Text(word))
            }
        }
    }

    /// Whether `name:` starts here.
    pub fn at_label(&self) -> bool {
        let mut ahead = *self;
        let named = if self.peek() == b'"' { ahead.quoted().is_ok() } else { !ahead.word().is_empty() };
        named && ahead.peek() == b':'
    }

    /// Gives an error the line and column of a byte, unless it has a place.
    #[cold]
    pub fn place(&self, at: usize, mut error: Error) -> Error {
        if error.0.origin.line == 0 {
            let before = &self.text[..at];
            let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
            error.0.origin.line = memchr::memchr_iter(b'\n', before).count() as u32 + 1;
            error.0.column = String::from_utf8_lossy(&before[line_start..]).chars().count() as u32 + 1;
        }
        error
    }

    #[cold]
    pub fn invalid_at(&self, at: usize, message: impl Into<String>) -> Error {
        self.place(at, Error::invalid(message))
    }

    #[cold]
    pub fn invalid(&self, message: impl Into<String>) -> Error {
        self.invalid_at(self.at, message)
    }

    #[cold]
    pub fn unsupported_at(&self, at: usize, what: &str) -> Error {
        self.place(at, Error::unsupported(format!("{what} is not supported")))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        match self.peek_word() {
            [] if self.at_end() => {
                self.invalid_at(self.text.trim_ascii_end().len(), format!("expected {what}, but the file ends"))
            }
            [] => self.invalid(format!("expected {what}, found `{}`", self.peek().escape_ascii())),
            word => self.invalid(format!("expected {what}, found `{}`", shown(word))),
        }
    }
}
