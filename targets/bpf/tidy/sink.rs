//! Removes a move whose target is still in use when its source is made, by making the source at the move instead.
//!
//! This is what sets the arguments of a call in an order that needs no spare register.

use super::super::insn::*;
use super::super::program::*;
use super::liveness::Liveness;

/// How far before a move its source is made.
const LOOKBACK: usize = 12;

pub(super) fn run(program: &mut Program, liveness: &Liveness) {
    for (index, block) in program.blocks.iter_mut().enumerate() {
        for at in 0..block.lines.len() {
            let line = block.lines[at];
            if line.is_copy() && liveness[(index, at + 1)] & only(line.insn.src) == 0 {
                absorb(&mut block.lines[..=at]);
            }
        }
    }
}

/// The last line is the move, and its source dies there.
fn absorb(lines: &mut [Line]) {
    let [before @ .., copy] = lines else { return };
    let Insn { dst, src, .. } = copy.insn;
    let (mut reads, mut writes, mut has_effect) = (0, 0, false);
    for line in before.iter_mut().rev().take(LOOKBACK).filter(|line| line.link != Link::Deleted) {
        if line.writes() & only(src) == 0 {
            (reads, writes) = (reads | line.reads(), writes | line.writes());
            has_effect |= !line.is_pure() && line.insn.class() != LDX;
            continue;
        }
        let is_free = line.is_plain_load && !has_effect || line.is_pure() && !(line.insn.class() == LDX && has_effect);
        if !is_free || reads & only(src) != 0 {
            return;
        }
        if line.updates() == 0 && line.reads() & writes == 0 {
            *copy = Line { insn: Insn { dst, ..line.insn }, ..*line };
            line.delete();
        } else if line.commutes() && line.insn.src == dst && (reads | writes) & only(dst) == 0 {
            (line.insn.dst, line.insn.src) = (dst, src);
            copy.delete();
        }
        return;
    }
}
