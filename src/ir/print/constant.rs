//! The spelling of strings, names and numbers.

use std::fmt::{self, Display};

use num_bigint::{BigInt, BigUint};

use super::list;
use crate::ir::Type;

/// The inside of a string.
pub(crate) struct Escaped<'a>(pub &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => write!(f, "{}", char::from(byte)),
            _ => write!(f, "\\{byte:02X}"),
        })
    }
}

/// What follows `@`, `%` or `$`.
pub(super) struct Name<'a>(pub &'a [u8]);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bare = self.0.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        let quote = if bare && self.0.first().is_some_and(|first| !first.is_ascii_digit()) { "" } else { "\"" };
        write!(f, "{quote}{}{quote}", Escaped(self.0))
    }
}

/// A constant of any type, from bytes laid out as for `Op::Bytes`.
pub(super) fn spell(ty: Type, bytes: &[u8]) -> String {
    let mut lanes = bytes.chunks(ty.lane().bytes().max(1) as usize);
    let first = lanes.next().unwrap_or_default();
    if !ty.is_vector() {
        scalar(ty, first)
    } else if bytes.iter().all(|&byte| byte == 0) {
        "zeroinitializer".to_owned()
    } else if lanes.all(|lane| lane == first) {
        format!("splat ({} {})", ty.lane(), scalar(ty.lane(), first))
    } else {
        format!(
            "<{}>",
            list(bytes.chunks(first.len()).map(|lane| format!("{} {}", ty.lane(), scalar(ty.lane(), lane))))
        )
    }
}

fn scalar(ty: Type, bytes: &[u8]) -> String {
    let bits = bytes.iter().take(16).rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    match ty {
        Type::I1 => (bits != 0).to_string(),
        Type::F16 => format!("0xH{bits:04X}"),
        Type::BF16 => format!("0xR{bits:04X}"),
        // A conversion would make a signalling NaN quiet.
        Type::F32 if f32::from_bits(bits as u32).is_nan() => {
            format!("0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        Type::F32 => double(f32::from_bits(bits as u32).into()),
        Type::F64 => double(f64::from_bits(bits as u64)),
        Type::F80 => format!("0xK{bits:020X}"),
        Type::F128 => format!("0xL{:032X}", bits.rotate_left(64)),
        _ if ty.is_pointer() && bits == 0 => "null".to_owned(),
        _ if ty.is_pointer() => format!("inttoptr (i64 {bits} to {ty})"),
        _ if ty.bits() <= 64 => ty.signed(bits as u64).to_string(),
        _ => {
            let unsigned = BigUint::from_bytes_le(bytes);
            let sign = BigInt::from(u8::from(unsigned.bit(u64::from(ty.bits()) - 1))) << ty.bits();
            (BigInt::from(unsigned) - sign).to_string()
        }
    }
}

/// In decimal if that is short, and exact.
fn double(value: f64) -> String {
    let decimal = format!("{value:?}");
    let plain = decimal.len() <= 12 && decimal.contains('.') && !decimal.contains('e');
    if plain { decimal } else { format!("0x{:016X}", value.to_bits()) }
}
