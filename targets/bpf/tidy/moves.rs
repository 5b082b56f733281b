//! Removes moves by giving both sides one register.

use super::super::insn::*;
use super::super::program::*;
use super::liveness::{Liveness, Point};
use super::sink;

/// How far after a move the readers of its source are changed.
const MOST_READERS: usize = 16;
/// How far back the same constant is looked for.
const LOOKBACK: usize = 32;

pub(super) fn coalesce(program: &mut Program) {
    let mut liveness = Liveness::new(program);
    // Evictions come last, since each may take a register that another move could have had for nothing.
    for may_evict in [false, true] {
        for block in 0..program.blocks.len() {
            for at in 0..program.blocks[block].lines.len() {
                if program.blocks[block].lines[at].is_copy() {
                    if may_evict {
                        hand_over(program, &mut liveness, (block, at));
                    }
                    commute(program, &mut liveness, (block, at));
                    join(program, &mut liveness, (block, at), may_evict);
                }
            }
        }
    }
    sink::run(program, &liveness);
}

/// Makes a constant in the register that will want it again, as an argument say, so that the second line does nothing.
pub(super) fn make_constants_in_place(program: &mut Program) {
    let mut liveness = Liveness::new(program);
    for block in 0..program.blocks.len() {
        for at in 0..program.blocks[block].lines.len() {
            let line = program.blocks[block].lines[at];
            let Some(constant) = line.constant() else { continue };
            let before = |&(block, at): &Point| match (at, &liveness.predecessors[block][..]) {
                (1.., _) => Some((block, at - 1)),
                (0, &[from]) => Some((from, program.blocks[from].body().len())),
                _ => None,
            };
            let earlier = std::iter::successors(before(&(block, at)), before)
                .take(LOOKBACK)
                .map(|(block, at)| ((block, at + 1), program.blocks[block].lines[at]))
                .take_while(|(_, earlier)| earlier.writes() & only(line.insn.dst) == 0)
                .find(|(_, earlier)| earlier.constant() == Some(constant));
            if let Some((point, earlier)) = earlier {
                liveness.claim(program, earlier.insn.dst, point, line.insn.dst, false);
            }
        }
    }
}

fn join(program: &mut Program, liveness: &mut Liveness, (block, at): Point, may_evict: bool) {
    let line = program.blocks[block].lines[at];
    let (dst, src) = (line.insn.dst, line.insn.src);
    let source_dies = line.is_copy() && dst != src && liveness[(block, at + 1)] & only(src) == 0;
    if source_dies && !liveness.claim(program, src, (block, at), dst, may_evict) {
        // A failed attempt may have evicted the result.
        let dst = program.blocks[block].lines[at].insn.dst;
        liveness.claim(program, dst, (block, at + 1), src, may_evict);
    }
    let line = &mut program.blocks[block].lines[at];
    if line.is_copy() && line.insn.dst == line.insn.src {
        line.delete();
    }
}

/// Lets the last readers of a move's source read its result instead, so that the source dies at the move.
fn hand_over(program: &mut Program, liveness: &mut Liveness, (block, at): Point) {
    let lines = &mut program.blocks[block].lines;
    let (dst, src) = (lines[at].insn.dst, lines[at].insn.src);
    let is_live = |point: usize, register| liveness[(block, point)] & only(register) != 0;
    if dst == src || !is_live(at + 1, src) {
        return;
    }
    for last in (at + 1..lines.len()).take(MOST_READERS) {
        let line = lines[last];
        if (line.fixed_reads | line.updates()) & only(src) != 0 || !is_live(last, dst) {
            return;
        }
        if line.writes() & only(src) != 0 || !is_live(last + 1, src) {
            for (point, line) in lines.iter_mut().enumerate().take(last + 1).skip(at + 1) {
                line.rename(Role::Read, |register| if register == src { dst } else { register });
                liveness[(block, point)] &= !only(src);
            }
            return;
        }
        if line.writes() & only(dst) != 0 {
            return;
        }
    }
}

/// Turns `a = b; a += c` into `c += b; a = c` where `c` dies, so that the move's source is free to be renamed.
fn commute(program: &mut Program, liveness: &mut Liveness, (block, at): Point) {
    let [copy, next, ..] = &mut program.blocks[block].lines[at..] else { return };
    let (a, b, c) = (copy.insn.dst, copy.insn.src, next.insn.src);
    let after = liveness[(block, at + 2)];
    if next.commutes()
        && next.insn.dst == a
        && ![a, b, FP].contains(&c)
        && after & only(b) != 0
        && after & only(c) == 0
        && a != b
    {
        let operation = Line { insn: Insn { dst: c, src: b, ..next.insn }, ..*next };
        (*copy, *next) = (operation, Line::copy(a, c, next.origin));
        liveness[(block, at + 1)] = after & !only(a) | only(c);
    }
}
