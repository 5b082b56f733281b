//! Statements, and the words, numbers and strings in them.

use std::rc::Rc;

use super::Outcome;

/// Splits text at newlines and semicolons, and drops its comments: those of C, and from `comment` to the line's end.
pub(super) fn statements(text: &str, comment: &str) -> Vec<Rc<str>> {
    let is_special = |byte| matches!(byte, b'\n' | b';' | b'/' | b'"' | b'\'') || byte == comment.as_bytes()[0];
    let mut statements = Vec::new();
    let mut current = String::new();
    let mut rest = text;
    loop {
        let plain = rest.bytes().position(is_special).unwrap_or(rest.len());
        current += &rest[..plain];
        rest = &rest[plain..];
        let (length, kept) = match rest.as_bytes() {
            _ if rest.starts_with(comment) || rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            [] | [b'\n' | b';', ..] => {
                if !current.trim().is_empty() {
                    statements.push(current.trim().into());
                }
                current.clear();
                if rest.is_empty() {
                    return statements;
                }
                (1, false)
            }
            [b'/', b'*', ..] => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), false),
            // Nothing ends a statement within a string, or a character whose closing quote may be missing.
            [b'"', ..] => (string_length(rest), true),
            [b'\'', b'\\', b' '..=b'~', b'\'', ..] => (4, true),
            [b'\'', b' '..=b'~', b'\'', ..] | [b'\'', b'\\', b' '..=b'~', ..] => (3, true),
            [b'\'', b' '..=b'~', ..] => (2, true),
            _ => (1, true),
        };
        current += if kept { &rest[..length] } else { " " };
        rest = &rest[length..];
    }
}

/// Up to the closing quote, or else the end of the line.
fn string_length(text: &str) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '"' => return at + 1,
            '\n' => return at,
            '\\' => _ = characters.next(),
            _ => {}
        }
    }
    text.len()
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$') || !character.is_ascii()
}

/// The part of a statement that is still to be read. It never starts with a blank.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor(text.trim_start())
    }

    pub fn rest(self) -> &'a str {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(length);
        *self = Cursor::new(rest);
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.0.find(|character| !wanted(character)).unwrap_or(self.0.len()))
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.0.starts_with(text) && !self.take(text.len()).is_empty()
    }

    pub fn expect(&mut self, text: &str) -> Outcome {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    /// Fails, and says what should have come next.
    pub fn expected<T>(self, wanted: &str) -> Outcome<T> {
        Err(match self.0 {
            "" => format!("expected {wanted} at the end").into(),
            rest => format!("expected {wanted} before `{rest}`").into(),
        })
    }

    pub fn expect_end(self) -> Outcome {
        if self.is_empty() { Ok(()) } else { Err(format!("unexpected `{}`", self.0).into()) }
    }

    /// A name or a number; empty if there is neither.
    pub fn word(&mut self) -> &'a str {
        self.take_while(is_word_character)
    }

    /// Reads this word, in any case.
    pub fn eat_word(&mut self, wanted: &str) -> bool {
        self.attempt(|cursor| cursor.word().eq_ignore_ascii_case(wanted).then_some(())).is_some()
    }

    /// Moves on only if `read` finds something.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Cursor<'a>) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// A symbol's name, which may be in quotes.
    pub fn name(&mut self) -> Outcome<Vec<u8>> {
        let name = if self.0.starts_with('"') { self.string()? } else { self.word().into() };
        if name.is_empty() { self.expected("a name") } else { Ok(name) }
    }

    /// Reads a name and this mark, if both come next.
    pub fn name_before(&mut self, mark: &str) -> Option<Vec<u8>> {
        let mut ahead = *self;
        let length = if self.0.starts_with('"') { string_length(self.0) } else { ahead.word().len() };
        // Most statements have no such mark, and their first word is not worth copying.
        if !self.0[length..].trim_start().starts_with(mark) {
            return None;
        }
        self.attempt(|cursor| cursor.name().ok().inspect(|_| _ = cursor.eat(mark)))
    }

    pub fn string(&mut self) -> Outcome<Vec<u8>> {
        let quoted = self.take(if self.0.starts_with('"') { string_length(self.0) } else { 0 });
        let inner = quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).ok_or("expected a string")?;
        let mut bytes = Vec::new();
        let mut rest = inner.as_bytes();
        while !rest.is_empty() {
            let (byte, length) = character(rest);
            bytes.push(byte);
            rest = &rest[length..];
        }
        Ok(bytes)
    }

    /// A constant such as `'a'`, whose closing quote may be missing.
    pub fn character(&mut self) -> Option<u8> {
        let rest = self.0.strip_prefix('\'').filter(|rest| !rest.is_empty())?.as_bytes();
        let (byte, length) = character(rest);
        let length = 1 + length + usize::from(rest.get(length) == Some(&b'\''));
        self.0.is_char_boundary(length).then(|| self.take(length)).map(|_| byte)
    }
}

/// The first byte that some quoted text stands for, and the length of its spelling.
fn character(text: &[u8]) -> (u8, usize) {
    let number = |start: usize, radix: u32, most: usize| {
        let digits = text[start..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0u8, start), |(value, end), digit| {
            (value.wrapping_mul(radix as u8).wrapping_add(digit as u8), end + 1)
        })
    };
    match *text {
        [b'\\', b'0'..=b'7', ..] => number(1, 8, 3),
        [b'\\', b'x' | b'X', ..] => number(2, 16, usize::MAX),
        [b'\\', b'b', ..] => (0x08, 2),
        [b'\\', b't', ..] => (b'\t', 2),
        [b'\\', b'n', ..] => (b'\n', 2),
        [b'\\', b'f', ..] => (0x0c, 2),
        [b'\\', b'r', ..] => (b'\r', 2),
        [b'\\', other, ..] => (other, 2),
        _ => (text[0], 1),
    }
}

/// A number in C's notation, or with `0b`, or with Intel's `h`.
pub(super) fn number(word: &str) -> Option<u128> {
    // The C preprocessor leaves these in.
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u128::from_str_radix(digits, radix).ok()
}
