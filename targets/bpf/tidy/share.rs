//! Keeps a constant that is made several times in a register that is free all the way.
//!
//! The lines that make one constant are a group. If a register is free from their nearest common dominator to each of
//! them, the constant is made there once. If none is, the group is halved and each half tried. No value is ever spilled
//! for this.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::super::data::plain_section;
use super::super::program::*;
use super::liveness::{Liveness, Point, first_of};
use crate::ir::Module;

/// How far a line's uses are looked for.
const LOOKAHEAD: usize = 16;

#[derive(Clone, Copy)]
struct Site {
    point: Point,
    /// The slots that are saved if the constant is in another register.
    saving: usize,
}

pub(super) fn run(program: &mut Program, module: &Module) {
    let mut liveness = Liveness::new(program);
    let mut groups: BTreeMap<Constant, Vec<Site>> = BTreeMap::new();
    for (index, block) in program.blocks.iter().enumerate() {
        for (at, line) in block.lines.iter().enumerate() {
            if let Some(constant) = line.constant() {
                let saving = line.slots() - usize::from(!takes_any_register(block, &liveness, (index, at)));
                if saving > 0 {
                    groups.entry(constant).or_default().push(Site { point: (index, at), saving });
                }
            }
        }
    }
    let line_at = |program: &Program, (block, at): Point| program.blocks[block].lines[at];
    let gain = |program: &Program, sites: &[Site]| {
        // With no call between, the last site can most likely take the register over.
        let ((block, first), last) = (sites[0].point, sites[sites.len() - 1]);
        let slots = line_at(program, last.point).slots();
        let takes_over = last.saving < slots
            && last.point.0 == block
            && (1..=LOOKAHEAD).contains(&(last.point.1 - first))
            && program.blocks[block].lines[first..last.point.1].iter().all(|line| line.fixed_writes == 0);
        (sites.iter().map(|site| site.saving).sum::<usize>() + usize::from(takes_over)).saturating_sub(slots)
    };
    let mut groups: Vec<Vec<Site>> = groups.into_values().filter(|sites| gain(program, sites) > 0).collect();
    if groups.is_empty() {
        return;
    }
    groups.sort_by_cached_key(|sites| Reverse(gain(program, sites)));
    let dominators = dominators(&liveness.predecessors);
    let mut added = Vec::new();
    for group in &groups {
        let mut work = vec![&group[..]];
        while let Some(sites) = work.pop() {
            if sites.is_empty() || gain(program, sites) == 0 {
                continue;
            }
            let home = sites.iter().fold(sites[0].point.0, |home, site| common(&dominators, home, site.point.0));
            let start =
                if home == sites[0].point.0 { sites[0].point } else { (home, program.blocks[home].body().len()) };
            let points: Vec<Point> = sites.iter().map(|site| site.point).collect();
            let is_safe = start == sites[0].point
                || line_at(program, sites[0].point).constant().is_some_and(|constant| may_run_early(constant, module));
            let Some(register) = is_safe.then(|| reserve(program, &mut liveness, start, &points)).flatten() else {
                let (first, second) = sites.split_at(cut(program, sites));
                work.extend([second, first]);
                continue;
            };
            let mut line = line_at(program, sites[0].point);
            (line.insn.dst, line.origin) = (register, line_at(program, start).origin);
            added.push((start, line));
            for &Site { point: (block, at), .. } in sites {
                let line = &mut program.blocks[block].lines[at];
                *line = Line::copy(line.insn.dst, register, line.origin);
            }
        }
    }
    added.sort_by_key(|&(point, _)| point);
    for group in added.chunk_by(|a, b| a.0.0 == b.0.0) {
        let lines = &mut program.blocks[group[0].0.0].lines;
        let mut group = group.iter().peekable();
        for (at, line) in std::mem::take(lines).into_iter().enumerate() {
            lines.extend(std::iter::from_fn(|| group.next_if(|(point, _)| point.1 == at)).map(|(_, line)| *line));
            lines.push(line);
        }
    }
}

/// A loader makes what it cannot resolve an invalid instruction, which must stay unreached.
pub(super) fn may_run_early(constant: Constant, module: &Module) -> bool {
    match constant {
        Constant::Symbol(symbol, _) => plain_section(&module.symbols[symbol]).is_some(),
        Constant::Patched(_) => false,
        Constant::Number(_) | Constant::Frame(_) => true,
    }
}

/// Where to divide a group: near its middle, and if possible at a call, which few registers survive.
fn cut(program: &Program, sites: &[Site]) -> usize {
    let is_apart = |&second: &usize| {
        let ((block, from), (other, to)) = (sites[second - 1].point, sites[second].point);
        block != other || program.blocks[block].lines[from..to].iter().any(|line| line.fixed_writes != 0)
    };
    let middle = sites.len() / 2;
    (sites.len() / 4 + 1..=sites.len() * 3 / 4).filter(is_apart).min_by_key(|at| at.abs_diff(middle)).unwrap_or(middle)
}

/// Whether the value that a line makes is only read, nearby, by lines that could read it from any register.
fn takes_any_register(block: &Block, liveness: &Liveness, (index, at): Point) -> bool {
    let bit = only(block.lines[at].insn.dst);
    for (at, line) in block.lines.iter().enumerate().skip(at + 1).take(LOOKAHEAD) {
        if (line.fixed_reads | line.updates()) & bit != 0 {
            return false;
        }
        if (line.writes() | !liveness[(index, at + 1)]) & bit != 0 {
            return true;
        }
    }
    false
}

/// Finds a register that is free on every path from `start` to the sites, and marks it live there.
pub(super) fn reserve(program: &Program, liveness: &mut Liveness, start: Point, sites: &[Point]) -> Option<u8> {
    let mut free = ALLOCATABLE;
    let points = liveness.flood(sites.iter().copied(), |liveness, point, work| {
        free &= !liveness[point];
        if point != start {
            free &= !point.1.checked_sub(1).map_or(0, |before| program.blocks[point.0].lines[before].writes());
            liveness.push_earlier(program, point, work);
        }
        (free != 0 && (point == start || point != (0, 0))).then_some(())
    })?;
    // The last site's own readers must find it there too.
    let (block, at) = sites[sites.len() - 1];
    let soon_written = program.blocks[block].lines[at + 1..].iter().take(2).fold(0, |all, line| all | line.writes());
    let register = first_of(Some(free & !soon_written).filter(|&left| left != 0).unwrap_or(free));
    points.into_iter().for_each(|point| liveness[point] |= only(register));
    Some(register)
}

/// The immediate dominator of each block. Blocks are in reverse post-order.
fn dominators(predecessors: &Predecessors) -> Vec<usize> {
    let mut above: Vec<usize> = predecessors.iter().map(|sources| sources.iter().copied().min().unwrap_or(0)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, sources) in predecessors.iter().enumerate() {
            let nearest = sources.iter().rev().copied().reduce(|a, b| common(&above, a, b));
            let nearest = common(&above, nearest.unwrap_or(0), above[block]);
            changed |= std::mem::replace(&mut above[block], nearest) != nearest;
        }
    }
    above
}

fn common(above: &[usize], mut a: usize, mut b: usize) -> usize {
    while a != b {
        (a, b) = (above[a.max(b)], a.min(b));
    }
    a
}
