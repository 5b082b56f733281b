//! Vectors as lists of bytes, in which the width of lanes no longer shows.

use smallvec::SmallVec;

use crate::ir::Value;

/// The size of the smallest vector register. Most instructions treat each such block of a larger one alike.
pub(super) const BLOCK: usize = 16;
/// The size of the largest that is taken apart. A set of its bytes fits a `u64`.
pub(super) const MAX_SIZE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) enum Byte<S> {
    /// It is undefined, or nobody looks at it.
    Any,
    Constant(u8),
    /// A source, and an offset in it.
    Of(S, u16),
}

/// What a value holds, lowest byte first.
pub(super) type Bytes = SmallVec<[Byte<Value>; 32]>;

/// What a register is to hold. Its sources are numbered, so that one answer serves all shuffles of one form.
pub(super) type Want = SmallVec<[Byte<u8>; 32]>;

pub(super) fn low_bits(count: usize) -> u64 {
    u64::MAX.unbounded_shr(64 - count as u32)
}

/// The place, the source and the offset of each byte that has a source.
pub(super) fn sourced<S: Copy>(bytes: &[Byte<S>]) -> impl DoubleEndedIterator<Item = (usize, S, usize)> + Clone {
    bytes.iter().enumerate().filter_map(|(at, byte)| match *byte {
        Byte::Of(source, offset) => Some((at, source, offset.into())),
        _ => None,
    })
}

pub(super) fn is_undefined<S>(bytes: &[Byte<S>]) -> bool {
    bytes.iter().all(|byte| matches!(byte, Byte::Any))
}

/// The source, if all that is wanted lies in one just as it is wanted, and at which offset the first byte would be.
pub(super) fn run<S: Copy + Eq>(bytes: &[Byte<S>]) -> Option<(S, isize)> {
    let (first, source, offset) = sourced(bytes).next()?;
    let start = offset as isize - first as isize;
    let is_in_run = |(at, byte): (isize, &Byte<S>)| match *byte {
        Byte::Any => true,
        Byte::Constant(_) => false,
        Byte::Of(own, offset) => own == source && offset as isize == start + at,
    };
    (0..).zip(bytes).all(is_in_run).then_some((source, start))
}

/// The bits of a list without sources. What is open repeats the rest where it can, since zeros and ones are cheap.
pub(super) fn constant<S>(bytes: &[Byte<S>]) -> Option<SmallVec<[u8; 32]>> {
    let is_ones = !is_undefined(bytes) && bytes.iter().all(|byte| matches!(byte, Byte::Any | Byte::Constant(0xff)));
    let bits = |byte: &Byte<S>| match *byte {
        Byte::Any => Some(if is_ones { 0xff } else { 0 }),
        Byte::Constant(bits) => Some(bits),
        Byte::Of(..) => None,
    };
    bytes.iter().map(bits).collect()
}

/// The number of bytes up to the last one that matters.
pub(super) fn extent<S>(bytes: &[Byte<S>]) -> usize {
    bytes.iter().rposition(|byte| !matches!(byte, Byte::Any)).map_or(0, |last| last + 1)
}

/// The same, as long as the smallest register that holds it.
pub(super) fn trimmed(mut want: Want) -> Want {
    want.resize(extent(&want).next_power_of_two().max(BLOCK), Byte::Any);
    want
}

/// Asks for a byte in a place. False if another is wanted there.
pub(super) fn require<S: Copy + Eq>(place: &mut Byte<S>, byte: Byte<S>) -> bool {
    if *place == Byte::Any {
        *place = byte;
    }
    byte == Byte::Any || *place == byte
}

/// How far a want is from being met. Each step of the search makes this smaller, and so it ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    pub sourced: usize,
    pub size: usize,
    /// For each byte, the fewer the larger the power of two that divides its way.
    pub disorder: u32,
    /// A zero counts once, and any other constant twice.
    pub constants: u32,
    /// The largest power of two that divides the way of each byte. No lane of that size need be taken apart.
    pub alignment: usize,
}

impl Distance {
    pub fn of(want: &[Byte<u8>]) -> Distance {
        let mut distance = Distance { sourced: 0, size: want.len(), disorder: 0, constants: 0, alignment: MAX_SIZE };
        for (at, byte) in want.iter().enumerate() {
            match *byte {
                Byte::Any => {}
                Byte::Constant(bits) => distance.constants += 1 + u32::from(bits != 0),
                Byte::Of(_, offset) => {
                    let order = ((at ^ usize::from(offset)) | MAX_SIZE).trailing_zeros();
                    distance.sourced += 1;
                    distance.disorder += MAX_SIZE.ilog2() - order;
                    distance.alignment = distance.alignment.min(1 << order);
                }
            }
        }
        distance
    }
}
