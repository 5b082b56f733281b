//! Keeps a spilled value in a register after all, where earlier tidying or a parallel move left one free.

use std::collections::BTreeMap;

use super::super::insn::LDX;
use super::super::program::*;
use super::liveness::{Liveness, Point};
use super::share::reserve;

pub(super) fn promote(program: &mut Program) {
    // For each slot, its accesses in order, and whether each is a reload.
    let mut slots: BTreeMap<u32, Vec<(Point, bool)>> = BTreeMap::new();
    if !program.lines_mut().any(|line| matches!(line.link, Link::Spill(_))) {
        return;
    }
    let mut liveness = Liveness::new(program);
    for (index, block) in program.blocks.iter().enumerate() {
        for (at, line) in block.lines.iter().enumerate() {
            if let Link::Spill(slot) = line.link {
                slots.entry(slot).or_default().push(((index, at), line.insn.class() == LDX));
            }
        }
    }
    for accesses in slots.values().filter(|accesses| !accesses[0].1) {
        // A reload is known to read the spill before it if that is in its block, or is the only one.
        let runs: Vec<_> = accesses.chunk_by(|_, next| next.1).collect();
        if runs.len() > 1 && runs.iter().any(|run| run.iter().any(|(point, _)| point.0 != run[0].0.0)) {
            continue;
        }
        for run in runs.into_iter().filter(|run| run.len() > 1) {
            let ((block, at), reloads) = (run[0].0, run[1..].iter().map(|&(point, _)| point).collect::<Vec<_>>());
            let Some(register) = reserve(program, &mut liveness, (block, at + 1), &reloads) else { continue };
            for &((block, at), is_reload) in run {
                let line = &mut program.blocks[block].lines[at];
                let (dst, src) = if is_reload { (line.insn.dst, register) } else { (register, line.insn.src) };
                *line = Line::copy(dst, src, line.origin);
            }
        }
    }
}
