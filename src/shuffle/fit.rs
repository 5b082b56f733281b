//! One instruction against one want: which control to give it, and what its operands must then hold.
//!
//! The control is a guess. Whatever it is, `pull_back` asks of the operands exactly what makes the result right.

use smallvec::smallvec;

use super::bytes::{Byte, MAX_SIZE, Want, is_undefined, require, sourced, trimmed};
use super::table::{Choices, Control, Mover, Pick};

/// The place that asks for a zero in place of a lane.
const NOWHERE: u8 = 0x80;

/// What the operands must hold for the result to be as wanted, if that is possible.
pub(super) fn pull_back(mover: &Mover, choices: &[u8], want: &[Byte<u8>]) -> Option<[Want; 2]> {
    let mut operands = [[Byte::Any; MAX_SIZE]; 2];
    for (lane, bytes) in want.chunks(mover.lane).enumerate().filter(|(_, bytes)| !is_undefined(bytes)) {
        let mut ask = |(operand, at): (usize, usize), bytes: &[Byte<u8>]| {
            operands[operand][at * mover.lane..].iter_mut().zip(bytes).all(|(place, &byte)| require(place, byte))
        };
        let is_possible = match mover.pick(choices[lane], lane) {
            Pick::Lane(operand, at) => ask((operand, at), bytes),
            Pick::BesideZero([own, zero]) => ask(own, bytes) && ask(zero, &[Byte::Constant(0); 8][..mover.lane]),
            Pick::Constant(bits) => is_all(bytes, bits),
            Pick::Unknown => false,
        };
        if !is_possible {
            return None;
        }
    }
    Some(operands.each_ref().map(|bytes| trimmed(Want::from_slice(&bytes[..super::bytes::extent(bytes)]))))
}

fn is_all(bytes: &[Byte<u8>], bits: u8) -> bool {
    bytes.iter().all(|&byte| byte == Byte::Any || byte == Byte::Constant(bits))
}

/// A control that takes each byte from *home*: the offset that it has in its source, as far as the mover reaches.
pub(super) fn from_home(mover: &Mover, want: &[Byte<u8>]) -> Option<Choices> {
    let within = mover.reach - 1;
    choose(mover, want, |_, bytes, (_, at)| {
        sourced(bytes).all(|(inner, _, offset)| (at * mover.lane + inner) & within == offset & within)
    })
}

/// A control that takes the bytes in the set `second` from the second operand, and the others from the first.
pub(super) fn by_sides(mover: &Mover, want: &[Byte<u8>], second: u64) -> Option<Choices> {
    let has_constant_side =
        want.iter().enumerate().any(|(at, byte)| matches!(byte, Byte::Constant(_)) && second >> at & 1 != 0);
    choose(mover, want, |lane, bytes, (operand, _)| {
        let is_free = |byte: &Byte<u8>| *byte == Byte::Any || (*byte == Byte::Constant(0) && !has_constant_side);
        (lane * mover.lane..).zip(bytes).all(|(at, byte)| is_free(byte) || (second >> at & 1) as usize == operand)
    })
}

/// `suits` is asked about a lane's number, its bytes, and the operand and lane that it would come from.
fn choose(
    mover: &Mover,
    want: &[Byte<u8>],
    suits: impl Fn(usize, &[Byte<u8>], (usize, usize)) -> bool,
) -> Option<Choices> {
    let is_unary = mover.arity == 1;
    let lanes = want.chunks(mover.lane).enumerate().filter(|(_, bytes)| !is_undefined(bytes));
    // A constant is best made by the instruction itself. Else it needs an operand of its own.
    let merit = |choice: u8, lane: usize, bytes: &[Byte<u8>]| match mover.pick(choice, lane) {
        Pick::Constant(bits) => 2 * u8::from(is_all(bytes, bits)),
        _ if is_unary && sourced(bytes).next().is_none() => 0,
        Pick::Lane(operand, at) | Pick::BesideZero([(operand, at), _]) => suits(lane, bytes, (operand, at)).into(),
        Pick::Unknown => 0,
    };
    let Control::Number { base, field } = mover.control else {
        let is_places = matches!(mover.control, Control::Places);
        let mut choices: Choices = smallvec![if is_places { NOWHERE } else { 0 }; mover.lanes()];
        for (lane, bytes) in lanes {
            let home = sourced(bytes).next().map_or(0, |(_, _, offset)| (offset % mover.reach / mover.lane) as u8);
            let options = if is_places { [home, NOWHERE] } else { [0, 0xff] };
            choices[lane] = options.into_iter().find(|&choice| merit(choice, lane, bytes) > 0)?;
        }
        return Some(choices);
    };
    // For the field that starts at each bit, the set of values that suit all its lanes so far.
    let mut allowed = [u16::MAX; 8];
    let field = |lane: usize| field(lane & (mover.span / mover.lane - 1));
    for (lane, bytes) in lanes {
        let (shift, width) = field(lane);
        if width == 0 {
            continue;
        }
        let mut by_merit = [0; 3];
        for value in (0..1 << width).filter(|value| allowed[shift] >> value & 1 != 0) {
            by_merit[usize::from(merit(base | value << shift, lane, bytes))] |= 1 << value;
        }
        allowed[shift] = [by_merit[2], by_merit[1]].into_iter().find(|&set| set != 0)?;
    }
    // An open field takes a lane that no other does. The instruction may then also serve a shuffle of the other lanes.
    let mut taken =
        allowed.iter().filter(|&&set| set != u16::MAX).fold(0u16, |taken, set| taken | 1 << set.trailing_zeros());
    let mut number = base;
    for (shift, width) in (0..mover.span / mover.lane).map(field).filter(|&(_, width)| width > 0) {
        if allowed[shift] == u16::MAX {
            allowed[shift] = 1 << if width == 2 { taken.trailing_ones() % 4 } else { 0 };
            taken |= allowed[shift];
        }
        number |= (allowed[shift].trailing_zeros() as u8) << shift;
    }
    Some(smallvec![number; mover.lanes()])
}
