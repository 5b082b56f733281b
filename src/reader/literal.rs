//! The spelling of numbers.

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

use super::lexer::{IN_WORD, Lexer};
use crate::Result;
use crate::ir::Type;

/// More digits than the widest integer has.
const MAX_DIGITS: usize = 10_000;

/// A scalar, little-endian in whole bytes, with zeros above its width.
pub(super) type Bits = SmallVec<[u8; 16]>;

#[cold]
fn long_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl<'a> Lexer<'a> {
    /// The value and length of the decimal number `skip` bytes on, if that is a whole word and fits.
    pub fn digits(&self, skip: usize) -> Option<(u64, usize)> {
        if !self.ahead(skip).is_ascii_digit() {
            return None;
        }
        let start = self.at + skip;
        let mut value = 0u64;
        let mut end = start;
        let after = loop {
            match self.text.get(end).copied().unwrap_or(0) {
                digit @ b'0'..=b'9' => {
                    (value, end) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), end + 1)
                }
                other => break other,
            }
        };
        match end - start {
            _ if IN_WORD[usize::from(after)] => None,
            ..=19 => Some((value, end - self.at)),
            _ => Some((long_number(&self.text[start..end])?, end - self.at)),
        }
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let (value, length) = self.digits(0).map_or_else(|| self.hexadecimal(), Ok)?;
        self.advance(length);
        Ok(value)
    }

    #[cold]
    fn hexadecimal(&self) -> Result<(u64, usize)> {
        let word = self.peek_word();
        let value = big_integer(word).and_then(|value| u64::try_from(value).ok());
        Ok((value.ok_or_else(|| self.expected("a number below 2^64"))?, word.len()))
    }

    /// The `N x` of an array or a vector, where the blank may be missing.
    pub fn length(&mut self) -> Result<u64> {
        let word = self.peek_word();
        if let Some(length) = word.strip_suffix(b"x").and_then(long_number) {
            self.advance(word.len());
            return Ok(length);
        }
        let length = self.number()?;
        self.expect_word("x").map(|()| length)
    }

    pub fn parenthesized_number(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        let number = self.number()?;
        self.expect(b')')?;
        Ok(number)
    }

    /// An alignment in bytes, as its logarithm.
    pub fn alignment(&mut self) -> Result<u8> {
        let at = self.at;
        let bytes = if self.peek() == b'(' { self.parenthesized_number()? } else { self.number()? };
        if !bytes.is_power_of_two() || bytes > 1 << 32 {
            return Err(self.invalid_at(at, "an alignment is a power of two, up to 2^32"));
        }
        Ok(bytes.trailing_zeros() as u8)
    }

    /// The word or number that starts here.
    pub fn peek_literal(&self) -> &'a [u8] {
        let rest = self.rest();
        // `+` is in no word, but a float may have one before it and in its exponent.
        let word_end = |from: usize| from + Lexer { at: self.at + from, ..*self }.peek_word().len();
        let mut token = &rest[..word_end(usize::from(self.peek() == b'+'))];
        if token.last().is_some_and(|last| last.eq_ignore_ascii_case(&b'e')) && self.ahead(token.len()) == b'+' {
            token = &rest[..word_end(token.len() + 1)];
        }
        token
    }

    /// An integer of at most 64 bits, if one comes next.
    #[inline]
    pub fn small_integer(&mut self, ty: Type) -> Option<u64> {
        if !ty.is_int() || ty.is_vector() || ty.bits() > 64 {
            return None;
        }
        let (bits, length) = match self.peek() {
            b'-' => self.digits(1).map(|(magnitude, length)| (magnitude.wrapping_neg(), length))?,
            _ => self.digits(0)?,
        };
        self.advance(length);
        Some(bits & ty.lane_mask())
    }

    /// Any scalar that is written as one token, if one comes next.
    pub fn literal(&mut self, ty: Type) -> Result<Option<Bits>> {
        let token = self.peek_literal();
        let bits = match token {
            b"true" | b"false" => (ty == Type::I1).then(|| Bits::from_slice(&[u8::from(token == b"true")])),
            b"null" => ty.is_pointer().then(Bits::new),
            [b'0'..=b'9' | b'-', ..] | [b'u' | b's', b'0', b'x', ..] if ty.is_int() => integer(token, ty),
            [b'0'..=b'9' | b'-' | b'+', ..] if ty.is_float() => {
                float(token, ty).map(|bits| Bits::from(bits.to_le_bytes()))
            }
            [b'0'..=b'9' | b'-' | b'+', ..] | [b'u' | b's', b'0', b'x', ..] => None,
            _ => return Ok(None),
        };
        let mut bits =
            bits.filter(|_| !ty.is_vector()).ok_or_else(|| self.expected(&format!("a value of type `{ty}`")))?;
        bits.resize(ty.bytes() as usize, 0);
        self.advance(token.len());
        Ok(Some(bits))
    }
}

/// A decimal integer, or a hexadecimal one after `u0x` or `s0x`.
pub(super) fn big_integer(token: &[u8]) -> Option<BigInt> {
    match token {
        _ if token.len() > MAX_DIGITS || token.contains(&b'_') => None,
        [sign @ (b'u' | b's'), b'0', b'x', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => {
            let number = BigInt::parse_bytes(digits, 16)?;
            // The sign bit is the highest bit that is set, so even `s0x01` is -1.
            let is_negative = *sign == b's' && number.bits() > 0;
            Some(if is_negative { &number - (BigInt::from(1) << number.bits()) } else { number })
        }
        _ => BigInt::parse_bytes(token, 10),
    }
}

fn integer(token: &[u8], ty: Type) -> Option<Bits> {
    let number = big_integer(token)?;
    let mut bits = Bits::from_vec(number.to_signed_bytes_le());
    bits.resize(ty.bytes() as usize, if number.sign() == Sign::Minus { 0xff } else { 0 });
    *bits.last_mut()? &= 0xff >> (ty.bytes() * 8 - ty.bits());
    Some(bits)
}

fn float(token: &[u8], ty: Type) -> Option<u128> {
    let hex = |digits: &[u8], most: usize| {
        u128::from_str_radix(str::from_utf8(digits).ok().filter(|digits| digits.len() <= most)?, 16).ok()
    };
    let double = match token {
        [b'0', b'x', b'H', digits @ ..] if ty == Type::F16 => return hex(digits, 4),
        [b'0', b'x', b'R', digits @ ..] if ty == Type::BF16 => return hex(digits, 4),
        [b'0', b'x', b'K', digits @ ..] if ty == Type::F80 => return hex(digits, 20),
        // The low half is written first.
        [b'0', b'x', b'L', digits @ ..] if ty == Type::F128 => return Some(hex(digits, 32)?.rotate_left(64)),
        [b'0', b'x', digits @ ..] => hex(digits, 16)? as u64,
        _ => str::from_utf8(token).ok()?.parse::<f64>().ok()?.to_bits(),
    };
    Some(ty.float_bits(double))
}
