//! Branch relaxation and alignment, for a target whose instructions vary in length.
//!
//! The emitter leaves the most room that each branch or padding could need, and records every offset as if that were
//! final. Here each gap gets its real length, the bytes are closed up, and the offsets follow.

use super::{Code, Label};
use crate::ir::Arena;

/// After this many rounds, the branches that are still in doubt stay long.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Filling {
    /// Takes `short` bytes if the distance from its end fits a signed byte.
    Branch { to: Label, kind: u8, short: u8 },
    /// Reaches a multiple of `align` if the room is enough for that, and is empty if not.
    Padding { align: u8 },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub at: u32,
    pub room: u8,
    pub filling: Filling,
}

/// Closes the gaps, which are in order. `fill` appends one of the given length; for a branch it is told the distance
/// from its end. `labels` holds the offset of each block.
pub(crate) fn relax(
    code: &mut Code,
    gaps: &[Gap],
    labels: &Arena<Label, u32>,
    fill: impl Fn(&mut Vec<u8>, Filling, u8, i32),
) {
    let gaps_before = |offset: u32| gaps.partition_point(|gap| gap.at < offset);
    let targets: Vec<_> =
        gaps.iter()
            .map(|gap| {
                if let Filling::Branch { to, .. } = gap.filling {
                    (labels[to], gaps_before(labels[to]))
                } else {
                    (0, 0)
                }
            })
            .collect();
    let mut lengths: Vec<u8> =
        gaps.iter().map(|gap| if let Filling::Branch { short, .. } = gap.filling { short } else { 0 }).collect();
    // The bytes saved by the gaps before each one.
    let mut saved = vec![0; gaps.len() + 1];
    let distance = |saved: &[u32], index: usize| {
        let (target, before) = targets[index];
        (target - saved[before]) as i32 - (gaps[index].at + u32::from(gaps[index].room) - saved[index + 1]) as i32
    };
    for round in 0.. {
        for (index, gap) in gaps.iter().enumerate() {
            if let Filling::Padding { align } = gap.filling {
                let needed = (code.prefix.bytes.len() as u32 + gap.at - saved[index]).wrapping_neg() % u32::from(align);
                lengths[index] = if needed <= gap.room.into() { needed as u8 } else { 0 };
            }
            saved[index + 1] = saved[index] + u32::from(gap.room - lengths[index]);
        }
        let mut grew = false;
        for (index, gap) in gaps.iter().enumerate() {
            if matches!(gap.filling, Filling::Branch { .. }) && lengths[index] < gap.room {
                let unrelaxed = || targets[index].0 as i32 - gap.at as i32;
                let reach = if round < MAX_ROUNDS {
                    distance(&saved, index)
                } else {
                    unrelaxed() - i32::from(unrelaxed() <= 0) * i32::from(gap.room)
                };
                if i8::try_from(reach).is_err() {
                    lengths[index] = gap.room;
                    grew = true;
                }
            }
        }
        if !grew {
            break;
        }
    }
    let mut bytes = Vec::with_capacity(code.bytes.len() - saved[gaps.len()] as usize);
    let mut copied = 0;
    for (index, gap) in gaps.iter().enumerate() {
        bytes.extend_from_slice(&code.bytes[copied..gap.at as usize]);
        fill(&mut bytes, gap.filling, lengths[index], distance(&saved, index));
        copied = gap.at as usize + usize::from(gap.room);
    }
    bytes.extend_from_slice(&code.bytes[copied..]);
    code.bytes = bytes;
    // Offsets mostly come in order, and then the search starts where the last one ended.
    let mut before = 0;
    code.move_offsets(|offset| {
        let is_at = |before: usize| {
            before <= gaps.len()
                && gaps[..before].last().is_none_or(|gap| gap.at < *offset)
                && gaps.get(before).is_none_or(|gap| gap.at >= *offset)
        };
        before = (before..before + 3).find(|&near| is_at(near)).unwrap_or_else(|| gaps_before(*offset));
        *offset -= saved[before];
    });
}
