//! Moves a packet pointer along with its bounds checks.
//!
//! A check of `p + 14` against the end takes a copy of `p`, only because `p` is read later. If all those readers can
//! take an offset, `p` itself is advanced and they reach back. The verifier counts from the start of the packet either
//! way. It forgets the checked range of a register that fails a check, so `p` must be dead on that edge.

use super::super::insn::*;
use super::super::program::*;
use super::liveness::{Liveness, Point};

pub(super) fn advance(program: &mut Program) -> bool {
    if program.blocks.iter().all(|block| check(block).is_none()) {
        return false;
    }
    let (mut liveness, mut changed) = (Liveness::new(program), false);
    for block in 0..program.blocks.len() {
        let Some((step, failure)) = check(&program.blocks[block]) else { continue };
        let at = program.blocks[block].lines.len() - 3;
        let Insn { dst: sum, src: pointer, .. } = program.blocks[block].lines[at].insn;
        if liveness[(failure, 0)] & only(pointer) == 0
            && let Some(changes) = reach_back(program, &mut liveness, (block, at + 2), pointer, step)
        {
            changes.into_iter().for_each(|((block, at), line)| program.blocks[block].lines[at] = line);
            let lines = &mut program.blocks[block].lines;
            lines[at] = Line { insn: Insn { dst: pointer, ..lines[at + 1].insn }, ..lines[at + 1] };
            lines[at + 1] = Line::copy(sum, pointer, lines[at].origin);
            changed = true;
        }
    }
    changed
}

/// For a block that ends with `sum = pointer; sum += step; if sum > end`, the step and where it goes if that is so.
fn check(block: &Block) -> Option<(i64, usize)> {
    let [.., copy, addition, branch] = &block.lines[..] else { return None };
    let (Insn { dst: sum, src: pointer, .. }, test) = (copy.insn, branch.insn);
    let step = addition.addend().filter(|&step| step > 0 && copy.is_copy() && addition.insn.dst == sum)?;
    let is_above = [JGT, JGE, JLT, JLE].iter().position(|operation| test.code == JMP | X | operation)? < 2;
    let is_check = branch.reads() & (only(sum) | only(pointer)) == only(sum);
    is_check.then(|| (step, block.targets[usize::from(is_above != (test.dst == sum))]))
}

/// The new forms of the lines that read a pointer after `start`, if it is `step` further on from there.
fn reach_back(
    program: &Program,
    liveness: &mut Liveness,
    start: Point,
    pointer: u8,
    step: i64,
) -> Option<Vec<(Point, Line)>> {
    let (bit, mut changes, mut is_accessed) = (only(pointer), Vec::new(), false);
    let points = liveness.flood([start], |liveness, (block, at), work| {
        let Block { lines, targets } = &program.blocks[block];
        let Some(line) = lines.get(at) else {
            work.extend(targets.iter().map(|&to| (to, 0)).filter(|&to| liveness[to] & bit != 0));
            return Some(());
        };
        if line.reads() & bit != 0 {
            let (at, mut changed) = if line.is_copy() { (at + 1, lines[at + 1]) } else { (at, *line) };
            if let Some(addend) = changed.addend().filter(|_| changed.insn.dst == line.insn.dst) {
                // The same check again would be made on the pointer itself, whatever its failing edge needs.
                if addend == step && lines[at + 1].is_branch() {
                    return None;
                }
                changed.insn.imm = i32::try_from(addend - step).ok()?.into();
            } else {
                let (base, data) = match line.insn.class() {
                    LDX => (line.insn.src, FP),
                    ST => (line.insn.dst, FP),
                    STX => (line.insn.dst, line.insn.src),
                    _ => return None,
                };
                let is_base =
                    base == pointer && data != pointer && line.link == Link::None && line.insn.mode() != ATOMIC;
                changed.insn.offset = i16::try_from(i64::from(line.insn.offset) - step).ok().filter(|_| is_base)?;
                is_accessed = true;
            }
            changes.push(((block, at), changed));
        }
        if line.writes() & bit == 0 && liveness[(block, at + 1)] & bit != 0 {
            work.push((block, at + 1));
        }
        Some(())
    })?;
    // No path may come to those lines with the pointer where it was, or come round to the check again.
    let is_inside = |from: usize| liveness.was_visited((from, program.blocks[from].lines.len()));
    let is_closed = points
        .iter()
        .filter(|point| point.1 == 0)
        .all(|&(block, _)| liveness.predecessors[block].iter().all(|&from| is_inside(from)));
    (is_accessed && is_closed && !liveness.was_visited((start.0, start.1 - 2))).then_some(changes)
}
