//! Steps over text that is spaced just as LLVM prints it.
//!
//! A [`Scan`] knows no blanks, comments or errors, so it fits in two registers. It takes a keyword
//! without a branch on its letters. A step that gives `None` says only that the lexer has to
//! have a look.

use super::lexer::{IN_WORD, Lexer, Name, STARTS_STATEMENT};
use crate::ir::Type;

/// The rest of the text.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a>(pub &'a [u8]);

const fn in_each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// A perfect hash table of words, each known by its first eight bytes.
pub(super) struct Keywords<T, const SLOTS: usize> {
    factor: u64,
    /// A free slot repeats the first word, which no search for that word comes to.
    slots: [(u64, T); SLOTS],
}

impl<T: Copy, const SLOTS: usize> Keywords<T, SLOTS> {
    /// Tries factors until one gives each word a slot of its own.
    pub const fn new(words: &[(&str, T)]) -> Self {
        let filler = (Self::key(words[0].0.as_bytes()), words[0].1);
        let mut table = Keywords { factor: 1, slots: [filler; SLOTS] };
        let mut placed = 1;
        while placed < words.len() {
            let key = Self::key(words[placed].0.as_bytes());
            let slot = table.slot(key);
            if table.slot(table.slots[slot].0) != slot {
                table.slots[slot] = (key, words[placed].1);
                placed += 1;
            } else {
                table = Keywords { factor: table.factor.wrapping_mul(0x9e37_79b9_7f4a_7c15), slots: [filler; SLOTS] };
                placed = 1;
            }
        }
        table
    }

    const fn key(word: &[u8]) -> u64 {
        let mut bytes = [0; 8];
        bytes.split_at_mut(word.len()).0.copy_from_slice(word);
        u64::from_le_bytes(bytes)
    }

    const fn slot(&self, key: u64) -> usize {
        (key.wrapping_mul(self.factor) >> (u64::BITS - SLOTS.ilog2())) as usize
    }

    #[inline(always)]
    fn find(&self, key: u64) -> Option<T> {
        let (known, meaning) = self.slots[self.slot(key)];
        (known == key).then_some(meaning)
    }

    pub fn get(&self, word: &[u8]) -> Option<T> {
        if word.len() <= 8 { self.find(Self::key(word)) } else { None }
    }
}

static SCALARS: Keywords<Type, 16> = Keywords::new(&[
    ("ptr", Type::PTR),
    ("i1", Type::I1),
    ("i8", Type::I8),
    ("i16", Type::I16),
    ("i32", Type::I32),
    ("i64", Type::I64),
    ("float", Type::F32),
    ("double", Type::F64),
]);

impl<'a> Lexer<'a> {
    pub fn scan(&self) -> Scan<'a> {
        Scan(self.rest())
    }

    pub fn position_of(&self, scan: Scan) -> usize {
        self.text.len() - scan.0.len()
    }

    /// Catches up with a scan that has passed no line break, and goes on to the next token.
    pub fn follow(&mut self, scan: Scan) {
        if !self.follow_line(scan) {
            self.at = self.position_of(scan);
            self.advance(0);
        }
    }

    /// The same, if the scan is at the end of its line and a statement or a label comes next.
    #[inline(always)]
    pub fn follow_line(&mut self, scan: Scan) -> bool {
        let (bytes, lines) = match scan.0.first_chunk() {
            Some(&[b'\n', b' ', b' ', next]) if STARTS_STATEMENT[usize::from(next)] => (3, 1),
            Some(&[b'\n', b'\n', next, _]) if STARTS_STATEMENT[usize::from(next)] => (2, 2),
            _ => return false,
        };
        self.at = self.position_of(scan) + bytes;
        self.line += lines;
        true
    }
}

impl<'a> Scan<'a> {
    #[inline(always)]
    pub fn eat(&mut self, phrase: &str) -> bool {
        self.expect(phrase).is_some()
    }

    #[inline(always)]
    pub fn expect(&mut self, phrase: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(phrase.as_bytes())?;
        Some(())
    }

    /// The next eight bytes, if at least one follows them.
    #[inline(always)]
    fn eight_bytes(self) -> Option<u64> {
        self.0.first_chunk::<9>()?.first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Takes a word of the table, or its first eight bytes. The caller checks what follows.
    #[inline(always)]
    pub fn keyword<T: Copy, const SLOTS: usize>(&mut self, table: &Keywords<T, SLOTS>) -> Option<T> {
        let bytes = self.eight_bytes()?;
        // Blanks, commas and brackets are all below `-`. The lowest mark is on the first such byte.
        let marks = bytes.wrapping_sub(in_each_byte(b'-')) & !bytes & in_each_byte(0x80);
        let before_mark = (marks >> 7).wrapping_sub(1) & !(marks >> 7);
        let meaning = table.find(bytes & before_mark)?;
        self.0 = &self.0[marks.trailing_zeros() as usize / 8..];
        Some(meaning)
    }

    /// The same with the blank after it.
    #[inline(always)]
    pub fn spaced_keyword<T: Copy, const SLOTS: usize>(&mut self, table: &Keywords<T, SLOTS>) -> Option<T> {
        let mut ahead = *self;
        let meaning = ahead.keyword(table)?;
        ahead.expect(" ")?;
        *self = ahead;
        Some(meaning)
    }

    /// One of the scalar types that most values have. The caller checks that no suffix follows.
    #[inline(always)]
    pub fn ty(&mut self) -> Option<Type> {
        self.keyword(&SCALARS)
    }

    /// A word of one to seven digits.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u32> {
        let bytes: &[u8; 8] = self.0.first_chunk()?;
        let mut value = 0;
        // Neighbouring lines have numbers of one length, so the way out of this loop is well predicted.
        for (length, &byte) in bytes.iter().enumerate() {
            if !byte.is_ascii_digit() {
                if length == 0 || IN_WORD[usize::from(byte)] {
                    return None;
                }
                self.0 = &self.0[length..];
                return Some(value);
            }
            value = value * 10 + u32::from(byte - b'0');
        }
        None
    }

    /// Such a number or its negative, as the bits of an integer type.
    #[inline(always)]
    pub fn integer(&mut self, ty: Type) -> Option<u64> {
        let is_negative = self.0.first() == Some(&b'-');
        let mut ahead = Scan(&self.0[usize::from(is_negative)..]);
        let magnitude = u64::from(ahead.number()?);
        let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
        ty.is_int().then(|| {
            *self = ahead;
            bits & ty.lane_mask()
        })
    }

    /// An alignment in bytes, as its logarithm.
    #[inline(always)]
    pub fn alignment(&mut self) -> Option<u8> {
        if let [digit @ b'1'..=b'8', b',' | b'\n', ..] = *self.0 {
            self.0 = &self.0[1..];
            let bytes = digit - b'0';
            return (bytes & (bytes - 1) == 0).then_some(bytes.trailing_zeros() as u8);
        }
        self.number().filter(|bytes| bytes.is_power_of_two()).map(|bytes| bytes.trailing_zeros() as u8)
    }

    /// What follows a sigil, if it has no quotes or escapes.
    #[inline(always)]
    pub fn name(&mut self) -> Option<Name<'a>> {
        if let Some(number) = self.number() {
            return Some(Name::Number(number));
        }
        let name = self.word()?;
        self.0 = &self.0[name.len()..];
        Some(Name::Text(name))
    }

    fn word(self) -> Option<&'a [u8]> {
        let length = self.0.iter().position(|&byte| !IN_WORD[usize::from(byte)])?;
        (length > 0 && !self.0[0].is_ascii_digit() && self.0[length] != b'\\').then(|| &self.0[..length])
    }

    /// A block's label, and the list of its predecessors.
    pub fn label(&mut self) -> Option<Name<'a>> {
        const COMMENT_COLUMN: usize = 50;
        let start = *self;
        let name = self.name()?;
        self.expect(":")?;
        if let Some((line, [b';', comment @ ..])) = start.0.split_at_checked(COMMENT_COLUMN)
            && let Some(padding) = line.get(start.0.len() - self.0.len()..)
            && [b' '; COMMENT_COLUMN].starts_with(padding)
        {
            self.0 = &comment[memchr::memchr2(b'\n', b'\r', comment)?..];
        }
        Some(name)
    }

    /// Whether no further operand follows, and no suffix of a type, even on the next line.
    #[inline(always)]
    pub fn is_past_operands(self) -> bool {
        matches!(self.0, [b'\n', b' ', b' ', b'%' | b'#' | b'b'..=b'z', ..] | [b',', b' ', b'!', ..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_whole_word_of_up_to_seven_digits() {
        let number = |word: &str| Scan(format!("{word}, and so on").as_bytes()).number();
        for value in (0..10_000_000).step_by(9973).chain([9, 10, 9_999_999]) {
            assert_eq!(number(&value.to_string()), Some(value));
        }
        for word in ["", "10000000", "12a", "1.5", "7$", "-1", "/", ":", "\u{b1}"] {
            assert_eq!(number(word), None, "{word}");
        }
    }

    #[test]
    fn a_keyword_is_no_prefix_of_a_longer_word() {
        let ty = |word: &str| Scan(format!("{word} %1, and so on").as_bytes()).ty();
        assert_eq!(["i1", "i16", "double"].map(ty), [Type::I1, Type::I16, Type::F64].map(Some));
        assert_eq!(["", "i", "i128", "ptr.", "doubleword", "i8\u{e9}"].map(ty), [None; 6]);
    }
}
