//! Keeps one copy of the code that several paths end or start with.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::super::insn::*;
use super::super::program::*;
use super::jumps::shorten;
use crate::ir::Module;

/// How far from the end of its block a line is taken.
const WINDOW: usize = 8;
/// The helpers that the kernel specializes for the map or the callback that a call site has: lookup, tail call,
/// for each element, timer callback, find area, loop, pointer exchange, and user ring buffer.
const SPECIALIZED_HELPERS: [i64; 8] = [1, 12, 164, 170, 180, 181, 194, 209];

/// Whether two paths may share one copy of the line. For an access and for a call of a kernel function, the verifier
/// records the one kind of pointer that it is used with. A `steady` register holds the same on every path.
fn may_merge(line: &Line, steady: Registers, module: &Module) -> bool {
    match (line.insn.class(), line.link) {
        (_, Link::Patch(_) | Link::Assembly(_)) => false,
        (LDX, _) => steady & only(line.insn.src) != 0,
        (ST | STX, _) => steady & only(line.insn.dst) != 0,
        (_, Link::Symbol(callee)) if line.insn.code == CALL => module.symbols[callee].is_defined(),
        _ => line.insn.code != CALL || !SPECIALIZED_HELPERS.contains(&line.insn.imm),
    }
}

pub(super) fn merge(program: &mut Program, module: &Module) {
    // The registers of arguments are written before the function starts.
    let (_, rewritten) = program
        .lines_mut()
        .fold((LOST_IN_CALLS, 0), |(once, twice), line| (once | line.writes(), twice | once & line.writes()));
    let may_merge = |line: &Line| may_merge(line, !rewritten, module);
    merge_twins(program, may_merge);
    merge_ends(program, may_merge);
    merge_starts(program);
}

/// Gives each `exit` a block of its own, and then keeps one of several blocks that are the same.
fn merge_twins(program: &mut Program, may_merge: impl Fn(&Line) -> bool) {
    let blocks = &mut program.blocks;
    let exits: Vec<usize> = (0..blocks.len()).filter(|&index| blocks[index].last().insn.code == EXIT).collect();
    for &index in exits.iter().filter(|_| exits.len() > 1) {
        let exit = blocks.len();
        blocks.push(Block { lines: vec![*blocks[index].last()], targets: SmallVec::new() });
        blocks[index].end_with_goto(exit);
    }
    let mut known = FxHashMap::default();
    let mut twins: Vec<usize> = (0..blocks.len()).collect();
    for (index, block) in blocks.iter().enumerate().skip(1).rev() {
        if block.lines.iter().all(&may_merge) {
            let lines: Vec<_> = block.lines.iter().map(Line::key).collect();
            let targets: Vec<_> = block.targets.iter().map(|&to| twins[to]).collect();
            twins[index] = *known.entry((lines, targets)).or_insert(index);
        }
    }
    if exits.len() > 1 || twins.iter().enumerate().any(|(index, &twin)| index != twin) {
        blocks.iter_mut().flat_map(|block| &mut block.targets).for_each(|to| *to = twins[*to]);
        shorten(program);
    }
}

/// The positions of the lines that could come before all those that precede them here.
fn movable<'a>(lines: impl Iterator<Item = (usize, &'a Line)>) -> impl Iterator<Item = usize> {
    let (mut reads, mut writes, mut has_effect) = (0, 0, false);
    lines.take(WINDOW).filter_map(move |(at, line)| {
        let touches_memory = !line.is_pure() || line.insn.class() == LDX;
        let is_free =
            line.writes() & (reads | writes) == 0 && line.reads() & writes == 0 && !(touches_memory && has_effect);
        (reads, writes, has_effect) = (reads | line.reads(), writes | line.writes(), has_effect || touches_memory);
        is_free.then_some(at)
    })
}

/// Moves the line that most of the blocks before a join can end with into a block of its own, again and again.
fn merge_ends(program: &mut Program, may_merge: impl Fn(&Line) -> bool) {
    let mut work: Vec<_> =
        program.predecessors().into_iter().enumerate().filter(|(_, sources)| sources.len() > 1).collect();
    let (blocks, count) = (&mut program.blocks, work.len());
    let mut changed = false;
    let mut budget = WINDOW * (count + blocks.iter().map(|block| block.lines.len()).sum::<usize>());
    while let Some((join, mut sources)) = work.pop() {
        sources.retain(|source| blocks[*source].goes_to() == Some(join));
        let Some(left) = budget.checked_sub(sources.len()) else { break };
        budget = left;
        let mut groups: Vec<Vec<(usize, usize)>> = Vec::new();
        let mut known = FxHashMap::default();
        for &source in sources.iter().filter(|_| sources.len() > 1) {
            for at in movable(blocks[source].body().iter().enumerate().rev())
                .filter(|&at| may_merge(&blocks[source].lines[at]))
            {
                let group = *known.entry(blocks[source].lines[at].key()).or_insert(groups.len());
                groups.resize(groups.len().max(group + 1), Vec::new());
                groups[group].push((source, at));
            }
        }
        let Some(group) = groups.into_iter().rev().max_by_key(Vec::len).filter(|group| group.len() > 1) else {
            continue;
        };
        let shared = blocks.len();
        let mut line = blocks[group[0].0].lines[group[0].1];
        for &(source, at) in &group {
            line = blocks[source].lines.remove(at);
            blocks[source].end_with_goto(shared);
        }
        blocks.push(Block { lines: vec![line, Line::goto(line.origin)], targets: SmallVec::from_slice(&[join]) });
        sources.push(shared);
        work.push((join, sources));
        work.push((shared, group.into_iter().map(|(source, _)| source).collect()));
        changed = true;
    }
    if changed {
        shorten(program);
    }
}

/// Moves a computation that both sides of a branch start with to before the branch.
fn merge_starts(program: &mut Program) {
    let (predecessors, blocks) = (program.predecessors(), &mut program.blocks);
    for index in (0..blocks.len()).rev() {
        let (branch, &[first, second]) = (*blocks[index].last(), &blocks[index].targets[..]) else { continue };
        while branch.is_branch() && predecessors[first].len() == 1 && predecessors[second].len() == 1 {
            // What reads a tested register may need the bound that the test gives.
            let is_apart =
                |line: &Line| line.constant().is_some() || line.is_copy() && line.reads() & branch.reads() == 0;
            let starts = |side: usize| movable(blocks[side].body().iter().enumerate());
            let common = starts(first).find_map(|at| {
                let line = Some(&blocks[first].lines[at])
                    .filter(|line| is_apart(line) && line.writes() & branch.reads() == 0)?;
                Some((at, starts(second).find(|&other| blocks[second].lines[other].key() == line.key())?))
            });
            let Some((at, other)) = common else { break };
            blocks[second].lines.remove(other);
            let (line, end) = (blocks[first].lines.remove(at), blocks[index].body().len());
            blocks[index].lines.insert(end, line);
        }
    }
    shorten(program);
}
