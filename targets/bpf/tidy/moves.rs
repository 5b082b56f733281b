//! Removes moves by giving both sides one register.

use super::super::insn::*;
use super::super::program::*;
use super::liveness::{Liveness, Point};

pub(super) fn coalesce(program: &mut Program) {
    let mut liveness = Liveness::new(program);
    for block in 0..program.blocks.len() {
        for at in 0..program.blocks[block].lines.len() {
            if program.blocks[block].lines[at].is_copy() {
                commute(program, &mut liveness, (block, at));
                join(program, &mut liveness, (block, at));
            }
        }
    }
}

fn join(program: &mut Program, liveness: &mut Liveness, (block, at): Point) {
    let line = program.blocks[block].lines[at];
    let (dst, src) = (line.insn.dst, line.insn.src);
    if line.is_copy() && dst != src && liveness[(block, at + 1)] & only(src) == 0 {
        let sides = [(src, (block, at), dst), (dst, (block, at + 1), src)];
        let web = sides.into_iter().find_map(|(from, point, to)| liveness.web(program, from, point, only(to)));
        web.inspect(|web| liveness.rename(program, web));
    }
    let line = &mut program.blocks[block].lines[at];
    if line.is_copy() && line.insn.dst == line.insn.src {
        line.delete();
    }
}

/// Turns `a = b; a += c` into `c += b; a = c` where `c` dies, so that the move's source is free to be renamed.
fn commute(program: &mut Program, liveness: &mut Liveness, (block, at): Point) {
    let [copy, next, ..] = &mut program.blocks[block].lines[at..] else { return };
    let (a, b, c) = (copy.insn.dst, copy.insn.src, next.insn.src);
    let commutes = matches!(next.insn.class(), ALU32 | ALU64)
        && matches!(next.insn.operation(), ADD | MUL | AND | OR | XOR)
        && next.insn.has_source();
    let after = liveness[(block, at + 2)];
    if commutes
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
