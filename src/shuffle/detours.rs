//! Ways to make two simpler wants of one: side by side, or one after the other.

use smallvec::{SmallVec, smallvec};

use super::bytes::{BLOCK, Byte, Want, is_undefined, require, run, sourced, trimmed};
use super::plan::INTERMEDIATE;

type Pieces = SmallVec<[(u8, usize); 8]>;

/// The aligned pieces of this size that some bytes come from, in order: each a source and a number.
fn pieces(want: &[Byte<u8>], size: usize) -> Pieces {
    let mut pieces = Pieces::new();
    for (_, source, offset) in sourced(want) {
        if let Err(place) = pieces.binary_search(&(source, offset / size)) {
            pieces.insert(place, (source, offset / size));
        }
    }
    pieces
}

pub(super) fn blocks(want: &[Byte<u8>]) -> Pieces {
    pieces(want, BLOCK)
}

/// The most blocks that one block of a want draws on.
pub(super) fn depth(want: &Want) -> usize {
    want.chunks(BLOCK).map(|block| blocks(block).len()).max().unwrap_or(0)
}

/// Whether a want draws on so many blocks that only the steps which part them are worth their time.
pub(super) fn is_crowded(want: &Want) -> bool {
    depth(want) > 2
}

/// Sets of bytes that might be made apart from the others.
pub(super) fn partitions(want: &Want, has_byte_table: bool, is_thorough: bool) -> SmallVec<[u64; 4]> {
    let set = |test: &dyn Fn(usize, u8, usize) -> bool| {
        sourced(want).fold(0u64, |set, (at, source, offset)| set | u64::from(test(at, source, offset)) << at)
    };
    let all = set(&|_, _, _| true);
    let mut sets = SmallVec::new();
    let add = |sets: &mut SmallVec<[u64; 4]>, set: u64| {
        if set != 0 && set != all && !sets.contains(&set) && !sets.contains(&(all ^ set)) {
            sets.push(set);
        }
    };
    let constants = (0..).zip(want).filter(|(_, byte)| matches!(byte, Byte::Constant(_)));
    if constants.clone().any(|(_, &byte)| byte != Byte::Constant(0)) {
        sets.push(constants.fold(0, |set, (at, _)| set | 1 << at));
    }
    // By the register that a byte comes from, and by the rank of its block among those that its own block draws on.
    let registers = pieces(want, want.len());
    let blocks: SmallVec<[Pieces; 2]> = want.chunks(BLOCK).map(blocks).collect();
    let rank = |at: usize, source, offset: usize| blocks[at / BLOCK].partition_point(|&b| b < (source, offset / BLOCK));
    let depth = blocks.iter().map(Pieces::len).max().unwrap_or(0);
    let from_register = |cut: usize| set(&|_, source, offset| (source, offset / want.len()) >= registers[cut]);
    add(&mut sets, from_register(registers.len() / 2));
    add(&mut sets, set(&|at, source, offset| rank(at, source, offset) >= depth / 2));
    if registers.len() == 3 || (is_thorough && registers.len() > 3 && registers.len() <= 6) {
        add(&mut sets, from_register(registers.len() - 1));
    }
    if want.len() > BLOCK && registers.len() <= 2 {
        add(&mut sets, set(&|at, _, offset| (at ^ offset) & BLOCK != 0));
    }
    if sets.is_empty() && !has_byte_table && want.len() == BLOCK {
        // Bytes that move an odd way, or that share a word with one from elsewhere, are in the way of moving words.
        let is_torn = want.chunks(2).any(|word| sourced(word).count() == 2 && run(word).is_none());
        add(&mut sets, set(&|at, _, offset| (at ^ offset) & 1 != 0));
        if sets.is_empty() && is_torn {
            add(&mut sets, set(&|at, _, _| at & 1 != 0));
        }
        if sets.is_empty() {
            add(&mut sets, set(&|_, _, offset| offset & 8 != 0));
            let way = sourced(want).next().map(|(at, _, offset)| at.wrapping_sub(offset));
            add(&mut sets, set(&|at, _, offset| Some(at.wrapping_sub(offset)) == way));
        }
    }
    sets
}

/// Pairs of an arrangement of the wanted bytes, and the shuffle of it that gives the want.
pub(super) fn arrangements(want: &Want, widest: usize, has_byte_table: bool) -> SmallVec<[[Want; 2]; 4]> {
    let mut found: SmallVec<[[Want; 2]; 4]> = SmallVec::new();
    let mut add = |pair: Option<[Want; 2]>| {
        let pair = pair.map(|pair| pair.map(trimmed));
        found.extend(pair.filter(|pair| pair[0] != *want && !found.contains(pair)));
    };
    for piece in [8, 4, 2] {
        add(gathered(want, BLOCK, piece));
    }
    if want.len() > BLOCK {
        add(gathered(want, want.len(), BLOCK));
        add(gathered(want, want.len(), 4));
    }
    if widest > BLOCK {
        add(delivered(want, widest, BLOCK, 8));
        add(delivered(want, widest, BLOCK, 4));
    }
    if !has_byte_table && want.len() == BLOCK {
        add(gathered(want, 8, 4));
        add(delivered(want, BLOCK, 8, 4));
    }
    found
}

/// First gives each group of the want the pieces that it draws on. What is left stays within the groups.
fn gathered(want: &Want, group: usize, piece: usize) -> Option<[Want; 2]> {
    let room = group / piece;
    let mut inner: Want = smallvec![Byte::Any; want.len()];
    let mut outer = want.clone();
    for (start, bytes) in (0..).step_by(group).zip(want.chunks(group)) {
        let pieces = pieces(bytes, piece);
        if pieces.len() > room {
            return None;
        }
        // Instructions with two operands tend to fill one half from each.
        let register = |&(source, number): &(u8, usize)| (source, number * piece / BLOCK);
        let first = pieces.iter().take_while(|own| register(own) == register(&pieces[0])).count();
        let gap = if pieces.len() - first <= room / 2 { (room / 2).saturating_sub(first) } else { 0 };
        for (at, source, offset) in sourced(bytes) {
            let rank = pieces.partition_point(|&other| other < (source, offset / piece));
            let place = start + (rank + if rank < first { 0 } else { gap }) * piece + offset % piece;
            inner[place] = bytes[at];
            outer[start + at] = Byte::Of(INTERMEDIATE, place as u16);
        }
    }
    Some([inner, outer])
}

/// First makes each piece of the want in the group that its bytes come from. What is left moves whole pieces.
fn delivered(want: &Want, size: usize, group: usize, piece: usize) -> Option<[Want; 2]> {
    let mut inner: Want = smallvec![Byte::Any; size];
    let mut outer: Want = smallvec![Byte::Any; want.len()];
    for (start, bytes) in (0..).step_by(piece).zip(want.chunks(piece)).filter(|(_, bytes)| !is_undefined(bytes)) {
        let mut homes = sourced(bytes).map(|(_, _, offset)| offset % size / group * group);
        let home = homes.next().unwrap_or(0);
        if homes.any(|other| other != home) {
            return None;
        }
        let is_free = |&place: &usize| is_undefined(&inner[place..][..piece]) || inner[place..][..piece] == *bytes;
        let place = (home..home + group).step_by(piece).find(is_free)?;
        for (at, &byte) in bytes.iter().enumerate().filter(|(_, byte)| **byte != Byte::Any) {
            require(&mut inner[place + at], byte);
            outer[start + at] = Byte::Of(INTERMEDIATE, (place + at) as u16);
        }
    }
    Some([inner, outer])
}
