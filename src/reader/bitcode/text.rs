//! Writing LLVM's text, a piece at a time. It is all ASCII.

use num_bigint::BigInt;

use super::stream::signed;
use super::{Decoder, damaged};
use crate::Result;
use crate::ir::Type;

/// Something that can be spelled, perhaps by looking it up in the module.
pub(super) trait Piece {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()>;
}

/// Appends each piece in turn, or returns the error of one.
macro_rules! put {
    ($decoder:expr, $out:expr, $($piece:expr),+ $(,)?) => {{
        $($crate::reader::bitcode::text::Piece::put($piece, $decoder, $out)?;)+
    }};
}
pub(super) use put;

impl Piece for &str {
    #[inline]
    fn put(self, _: &Decoder, out: &mut String) -> Result<()> {
        out.push_str(self);
        Ok(())
    }
}

impl Piece for &String {
    #[inline]
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        self.as_str().put(decoder, out)
    }
}

impl Piece for u64 {
    fn put(self, _: &Decoder, out: &mut String) -> Result<()> {
        out.push_str(itoa::Buffer::new().format(self));
        Ok(())
    }
}

impl Piece for i64 {
    fn put(self, _: &Decoder, out: &mut String) -> Result<()> {
        out.push_str(itoa::Buffer::new().format(self));
        Ok(())
    }
}

/// The word, if the condition holds.
pub(super) fn when(condition: bool, word: &str) -> &str {
    if condition { word } else { "" }
}

/// The words of the bits that are set. The first word is that of bit 0.
pub(super) struct Flags<'w>(pub u64, pub &'w [&'w str]);

impl Piece for Flags<'_> {
    fn put(self, _: &Decoder, out: &mut String) -> Result<()> {
        out.extend(self.1.iter().enumerate().map(|(bit, word)| when(self.0 >> bit & 1 == 1, word)));
        Ok(())
    }
}

/// The items, with commas between them.
pub(super) struct List<I>(pub I);

impl<I: Iterator<Item: Piece>> Piece for List<I> {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        for (index, item) in self.0.enumerate() {
            put!(decoder, out, when(index > 0, ", "), item);
        }
        Ok(())
    }
}

/// The item that a field chooses by its number.
pub(super) fn numbered<'t, T>(items: &'t [T], number: u64, what: &str) -> Result<&'t T> {
    let item = usize::try_from(number).ok().and_then(|index| items.get(index));
    item.ok_or_else(|| damaged(&format!("there is no {what} number {number}")))
}

fn escape(bytes: &[u8], stays: impl Fn(u8) -> bool, out: &mut String) {
    for &byte in bytes {
        if stays(byte) {
            out.push(byte.into());
        } else {
            let digit = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
            out.extend(['\\', digit(byte >> 4), digit(byte & 15)]);
        }
    }
}

pub(super) struct Quoted<'b>(pub &'b [u8]);

impl Piece for Quoted<'_> {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        out.push('"');
        escape(self.0, |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\', out);
        out.push('"');
        decoder.check_length(out)
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-')
}

/// What follows `%`, `@` or `$`.
pub(super) struct Name<'b>(pub &'b [u8]);

impl Piece for Name<'_> {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        if self.0.first().is_none_or(u8::is_ascii_digit) || !self.0.iter().all(|&byte| is_in_word(byte)) {
            return Quoted(self.0).put(decoder, out);
        }
        Word(self.0).put(decoder, out)
    }
}

/// What follows `!`, where there are escapes but no quotes.
pub(super) struct Word<'b>(pub &'b [u8]);

impl Piece for Word<'_> {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        escape(self.0, is_in_word, out);
        decoder.check_length(out)
    }
}

/// An integer in words of 64 bits, lowest first, each written as a signed number. Zeros fill it up to its width.
pub(super) struct Wide<'r> {
    pub words: &'r [u64],
    pub bits: u64,
    pub is_signed: bool,
}

impl Piece for Wide<'_> {
    fn put(self, _: &Decoder, out: &mut String) -> Result<()> {
        if !(1..=u64::from(Type::MAX_BITS)).contains(&self.bits) {
            return Err(crate::Error::limit(format!("an integer may have from 1 to {} bits", Type::MAX_BITS)));
        }
        let words = self.words.iter().take(self.bits.div_ceil(64) as usize);
        let modulus = BigInt::from(1) << self.bits;
        let mut number = words.rev().fold(BigInt::ZERO, |high, &word| (high << 64) + signed(word) as u64) % &modulus;
        if self.is_signed && number.bit(self.bits - 1) {
            number -= modulus;
        }
        out.push_str(&number.to_string());
        Ok(())
    }
}
