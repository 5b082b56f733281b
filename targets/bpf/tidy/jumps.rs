//! Removes jumps.

use std::cmp::Reverse;

use super::super::insn::{FP, JSET};
use super::super::program::*;
use super::liveness::{Liveness, Web};
use super::share::may_run_early;
use crate::ir::Module;

/// The most lines that are moved above a branch.
const MOST_HOISTED: usize = 4;
/// How many blocks back the same value is looked for.
const LOOKBACK: usize = 8;

/// Leads edges past empty blocks, and joins each block that has one way in to the block before it.
pub(super) fn shorten(program: &mut Program) {
    program.compact();
    let blocks = &mut program.blocks;
    let mut changed = false;
    // Later blocks first, so that a chain of empty blocks is passed in one step.
    for index in (0..blocks.len()).rev() {
        for edge in 0..blocks[index].targets.len() {
            let next = &blocks[blocks[index].targets[edge]];
            if let Some(to) = next.goes_to().filter(|_| next.body().is_empty()) {
                blocks[index].targets[edge] = to;
                changed = true;
            }
        }
        if let [taken, other] = blocks[index].targets[..]
            && taken == other
            && blocks[index].last().is_branch()
        {
            blocks[index].end_with_goto(taken);
        }
    }
    if std::mem::take(&mut changed) {
        program.compact();
    }
    let (predecessors, blocks) = (program.predecessors(), &mut program.blocks);
    for index in 0..blocks.len() {
        while !blocks[index].lines.is_empty()
            && let Some(next) = blocks[index].goes_to().filter(|&next| predecessors[next].len() == 1)
        {
            let next = std::mem::take(&mut blocks[next]);
            blocks[index].lines.pop();
            blocks[index].lines.extend(next.lines);
            blocks[index].targets = next.targets;
            changed = true;
        }
    }
    if changed {
        program.compact();
    }
}

/// Moves a block that only sets registers above the branches that lead to it, where that saves its `goto`.
pub(super) fn hoist(program: &mut Program, module: &Module) -> bool {
    let mut changed = false;
    let mut liveness = Liveness::new(program);
    let mut hoisted: Vec<Vec<Line>> = vec![Vec::new(); program.blocks.len()];
    // How many blocks end in a `goto` to each; only one of them can fall through instead.
    let mut gotos = vec![0; program.blocks.len()];
    program.blocks.iter().filter_map(Block::goes_to).for_each(|to| gotos[to] += 1);
    let mut sides: Vec<usize> = (1..program.blocks.len()).collect();
    sides.sort_by_key(|&side| Reverse(liveness.predecessors[side].len()));
    for index in sides {
        let block = &program.blocks[index];
        let lines: Vec<Line> =
            block.body().iter().copied().filter(|line| line.link != Link::Deleted).take(MOST_HOISTED + 1).collect();
        let only_sets =
            |line: &Line| line.is_copy() || line.constant().is_some_and(|constant| may_run_early(constant, module));
        let Some(join) = block.goes_to().filter(|&join| gotos[join] > 1 && join != index) else { continue };
        if lines.len() > MOST_HOISTED || !lines.iter().all(only_sets) {
            continue;
        }
        let writes = lines.iter().fold(0, |all, line| all | line.writes());
        let sources = liveness.predecessors[index].clone();
        let is_open = |&source: &usize| {
            let block = &program.blocks[source];
            // A jump on a bit has no opposite, so it can skip only what follows it.
            let can_skip = block.last().insn.operation() != JSET || block.targets[0] == index;
            block.last().is_branch() && can_skip && block.targets.iter().all(|&to| liveness[(to, 0)] != Registers::MAX)
        };
        if !sources.iter().all(is_open) {
            continue;
        }
        if sources.len() > 1 {
            let is_constant = lines.iter().all(|line| line.constant().is_some());
            let is_new =
                |&&source: &&usize| !is_constant || !follows_another(program, &liveness, source, index, writes);
            let slots: usize = lines.iter().map(Line::slots).sum();
            if sources.iter().filter(is_new).count() * slots > slots {
                continue;
            }
        }
        sources.iter().for_each(|&source| make_room(program, &mut liveness, source, index));
        if sources.iter().any(|&source| in_the_way(program, &liveness, source, index) != 0) {
            continue;
        }
        // The lines move at the end, so that points keep their numbers. Until then no web may be renamed across them.
        let body = program.blocks[index].body().len();
        for &source in &sources {
            hoisted[source] = program.blocks[index].body().to_vec();
            liveness[(source, program.blocks[source].body().len())] = Registers::MAX;
        }
        program.blocks[index].lines[..body].iter_mut().for_each(Line::delete);
        (0..=body).for_each(|at| liveness[(index, at)] = Registers::MAX);
        gotos[join] -= 1;
        changed = true;
    }
    for (block, lines) in program.blocks.iter_mut().zip(hoisted) {
        let end = block.body().len();
        block.lines.splice(end..end, lines);
    }
    shorten(program);
    changed
}

/// Whether the only way to a block is from another that leads to `shared`, with the registers left alone.
fn follows_another(
    program: &Program,
    liveness: &Liveness,
    mut block: usize,
    shared: usize,
    registers: Registers,
) -> bool {
    for _ in 0..LOOKBACK {
        let is_kept = program.blocks[block].lines.iter().all(|line| line.writes() & registers == 0);
        let (&[before], true) = (&liveness.predecessors[block][..], is_kept) else { break };
        if program.blocks[before].targets.contains(&shared) {
            return true;
        }
        block = before;
    }
    false
}

/// The registers that `side` writes, and that the branch of `block` or its other edge needs.
fn in_the_way(program: &Program, liveness: &Liveness, block: usize, side: usize) -> Registers {
    let others = program.blocks[block].targets.iter().filter(|&&to| to != side);
    let needed = others.fold(program.blocks[block].last().reads(), |all, &to| all | liveness[(to, 0)]);
    needed & program.blocks[side].lines.iter().fold(0, |all, line| all | line.writes())
}

fn make_room(program: &mut Program, liveness: &mut Liveness, block: usize, side: usize) {
    let (point, registers) = ((block, program.blocks[block].body().len()), in_the_way(program, liveness, block, side));
    for register in (0..FP).filter(|&register| registers & only(register) != 0) {
        // Either what the branch needs moves to another register, or what the side makes does.
        let end = (side, program.blocks[side].body().len());
        let choices = [(point, !registers), (end, !liveness[point])];
        let is_movable = |web: &Web| web.free != 0;
        let web = choices.into_iter().find_map(|(point, wanted)| {
            (liveness[point] & only(register) != 0)
                .then(|| liveness.web(program, register, point, wanted))?
                .filter(is_movable)
        });
        if let Some(web) = web {
            liveness.rename(program, &web);
        }
    }
}
