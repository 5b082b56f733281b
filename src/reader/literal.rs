//! The spelling of numbers.

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

use super::lexer::Lexer;
use crate::Result;
use crate::ir::Type;

/// More digits than the widest integer has.
const MAX_DIGITS: usize = 10_000;

/// A scalar, little-endian in whole bytes, with zeros above its width.
pub(super) type Bits = SmallVec<[u8; 16]>;

impl Lexer<'_> {
    /// An integer of at most 64 bits, if one comes next.
    #[inline]
    pub fn small_integer(&mut self, ty: Type) -> Option<u64> {
        if !ty.is_int() || ty.is_vector() || ty.bits() > 64 {
            return None;
        }
        let negative = self.peek() == b'-';
        let (magnitude, length) = self.digits(usize::from(negative))?;
        self.advance(length);
        Some(if negative { magnitude.wrapping_neg() } else { magnitude } & ty.lane_mask())
    }

    /// Any scalar that is written as one token, if one comes next.
    pub fn literal(&mut self, ty: Type) -> Result<Option<Bits>> {
        let mut token = self.peek_word();
        if token.last().is_some_and(|last| last.eq_ignore_ascii_case(&b'e')) && self.ahead(token.len()) == b'+' {
            let exponent = self.rest()[token.len() + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            token = &self.rest()[..token.len() + 1 + exponent];
        }
        let bits = match token {
            b"true" | b"false" => (ty == Type::I1).then(|| Bits::from_slice(&[u8::from(token == b"true")])),
            b"null" => ty.is_pointer().then(Bits::new),
            [b'0'..=b'9' | b'-', ..] if ty.is_int() => integer(token, ty),
            [b'0'..=b'9' | b'-', ..] if ty.is_float() => float(token, ty).map(|bits| Bits::from(bits.to_le_bytes())),
            [b'0'..=b'9' | b'-', ..] => None,
            _ => return Ok(None),
        };
        let mut bits =
            bits.filter(|_| !ty.is_vector()).ok_or_else(|| self.expected(&format!("a value of type `{ty}`")))?;
        bits.resize(ty.bytes() as usize, 0);
        self.advance(token.len());
        Ok(Some(bits))
    }
}

fn integer(token: &[u8], ty: Type) -> Option<Bits> {
    let number = (token.len() <= MAX_DIGITS).then(|| BigInt::parse_bytes(token, 10))??;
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
        [b'0', b'x', b'H', digits @ ..] => return hex(digits, 4).filter(|_| ty == Type::F16),
        [b'0', b'x', b'R', digits @ ..] => return hex(digits, 4).filter(|_| ty == Type::BF16),
        [b'0', b'x', b'K', digits @ ..] => return hex(digits, 20).filter(|_| ty == Type::F80),
        // The low half is written first.
        [b'0', b'x', b'L', digits @ ..] => return Some(hex(digits, 32).filter(|_| ty == Type::F128)?.rotate_left(64)),
        [b'0', b'x', digits @ ..] => hex(digits, 16)? as u64,
        _ => str::from_utf8(token).ok()?.parse::<f64>().ok()?.to_bits(),
    };
    Some(ty.float_bits(double))
}
