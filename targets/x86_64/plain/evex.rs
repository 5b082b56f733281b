//! The plain instructions that need an EVEX prefix. The JIT of a host with AVX-512 has a few in most programs.
//!
//! ```text
//! | 62 | R X B R' 0 map | W vvvv 1 prefix | z length b V' mask |
//! ```

use iced_x86::Code;

use super::super::avx512::evex::twin;
use super::super::encode::Memory;
use super::super::lower::Mode;
use super::{FORMS, Field, Room, Scheme, extension_bits, finish, sort_operands};
use crate::machine::{Arg, Class};

/// As [`super::encode`], for what that has refused. After its own operands, an instruction may have a mask, and then a
/// number if the lanes that are off become zero.
pub(in super::super) fn encode(
    code: Code,
    args: &[Arg],
    memory: Option<&Memory>,
    bytes: &mut Vec<u8>,
) -> Option<usize> {
    FORMS[code as usize].as_ref()?;
    let form = FORMS[twin(code)? as usize].as_ref()?;
    let Scheme::Evex { length, unit_log2, can_zero } = form.scheme else { return None };
    let (own, further) = args.split_at_checked(form.fields.iter().filter(|&&field| field != Field::Absent).count())?;
    let (mask, zeroes) = match *further {
        [] => (0, false),
        [Arg::Reg(mask), ref rest @ ..] if mask.class() == Class::Mask => (mask.number(), can_zero && !rest.is_empty()),
        _ => return None,
    };
    let operands = sort_operands(form, own, true)?;
    let is_broadcast = memory.is_some_and(|memory| memory.mode == Mode::BROADCAST);
    let w = u8::from(form.is_wide);
    let start = bytes.len();
    let mut room = Room::after(bytes, memory)?;
    // The prefix holds the register bits inverted.
    let first = !(extension_bits(&operands, memory) << 1 | operands.reg >> 4) << 4 | form.map;
    let second = w << 7 | (!operands.vvvv & 15) << 3 | 4 | form.prefix;
    let third =
        u8::from(zeroes) << 7 | length << 5 | u8::from(is_broadcast) << 4 | (!operands.vvvv >> 4 & 1) << 3 | mask;
    room.put_first(4, [0x62, first, second, third]);
    let displacement = finish(form, &operands, memory, if is_broadcast { 2 + w } else { unit_log2 }, &mut room);
    let end = start + room.length;
    bytes.truncate(end);
    Some(start + displacement)
}
