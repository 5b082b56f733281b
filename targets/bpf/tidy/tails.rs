//! Keeps one copy of the code that several paths end or start with.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::super::insn::*;
use super::super::program::*;
use super::jumps::shorten;

/// How far from the end of its block a line is taken.
const WINDOW: usize = 8;

pub(super) fn merge(program: &mut Program) {
    merge_twins(program);
    merge_branches(program);
    merge_ends(program);
    merge_starts(program);
}

/// Gives each way to a short ending its own copy, in which the result can be made in place or is known already.
pub(super) fn copy_exits(program: &mut Program) -> bool {
    let (predecessors, blocks) = (program.predecessors(), &mut program.blocks);
    let is_short = |block: &Block| {
        block.last().insn.code == EXIT && matches!(block.body(), [line] if line.is_copy() || line.constant().is_some())
    };
    for index in 0..predecessors.len() {
        for edge in 0..blocks[index].targets.len() {
            let to = blocks[index].targets[edge];
            if predecessors[to].len() > 1 && is_short(&blocks[to]) {
                blocks[index].targets[edge] = blocks.len();
                blocks.push(blocks[to].clone());
            }
        }
    }
    let changed = blocks.len() > predecessors.len();
    shorten(program);
    changed
}

/// Where a result's low half is found equal to what is then returned, clears the other half before the test. All of it
/// is then known, and the block that set it again can go.
pub(super) fn reuse_results(program: &mut Program) {
    let (predecessors, blocks) = (program.predecessors(), &mut program.blocks);
    for index in 0..blocks.len() {
        let last = *blocks[index].last();
        let Some(edge) = [JMP32 | JEQ, JMP32 | JNE].iter().position(|&code| code == last.insn.code) else { continue };
        let (equal, other) = (blocks[index].targets[edge], blocks[index].targets[1 - edge]);
        let result = |block: usize| match blocks[block].body() {
            [line] if line.insn.dst == 0 => line.constant(),
            _ => None,
        };
        let is_ending = blocks[equal].last().insn.code == EXIT || blocks[equal].goes_to().is_some();
        if last.insn.dst == 0
            && result(equal) == Some(Constant::Number(last.insn.imm & 0xffff_ffff))
            && result(other).is_some()
            && is_ending
            && predecessors[equal].len() == 1
        {
            let end = blocks[index].body().len();
            blocks[index].lines.insert(end, Line::new(Insn::new(ALU32 | MOV | X, 0, 0, 0, 0), last.origin));
        }
    }
}

/// Gives each `exit` a block of its own, and then keeps one of several blocks that are the same.
fn merge_twins(program: &mut Program) {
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
        let lines: Vec<_> = block.lines.iter().map(Line::key).collect();
        let targets: Vec<_> = block.targets.iter().map(|&to| twins[to]).collect();
        twins[index] = *known.entry((lines, targets)).or_insert(index);
    }
    if exits.len() > 1 || twins.iter().enumerate().any(|(index, &twin)| index != twin) {
        blocks.iter_mut().flat_map(|block| &mut block.targets).for_each(|to| *to = twins[*to]);
        shorten(program);
    }
}

/// Gives the blocks that end with the same line and the same branch one copy of the branch, for `merge_ends` to go on.
fn merge_branches(program: &mut Program) {
    let mut groups: FxHashMap<_, SmallVec<[usize; 2]>> = FxHashMap::default();
    for (index, block) in program.blocks.iter().enumerate() {
        if let [.., line, branch] = &block.lines[..]
            && branch.is_branch()
        {
            groups.entry((line.key(), branch.key(), block.targets.clone())).or_default().push(index);
        }
    }
    let mut groups: Vec<_> = groups.into_values().filter(|group| group.len() > 1).collect();
    groups.sort_unstable();
    for group in &groups {
        let (model, shared) = (&program.blocks[group[0]], program.blocks.len());
        program.blocks.push(Block { lines: vec![*model.last()], targets: model.targets.clone() });
        group.iter().for_each(|&index| program.blocks[index].end_with_goto(shared));
    }
    if !groups.is_empty() {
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
fn merge_ends(program: &mut Program) {
    let mut work: Vec<_> =
        program.predecessors().into_iter().enumerate().filter(|(_, sources)| sources.len() > 1).collect();
    let (blocks, count) = (&mut program.blocks, work.len());
    let mut changed = false;
    let mut budget = WINDOW * (count + blocks.iter().map(|block| block.lines.len()).sum::<usize>());
    while let Some((join, mut sources)) = work.pop() {
        sources.retain(|source| blocks[*source].goes_to() == Some(join));
        let Some(left) = budget.checked_sub(sources.len()) else {
            program.is_cut_short.set(true);
            break;
        };
        budget = left;
        let mut groups: Vec<Vec<(usize, usize)>> = Vec::new();
        let mut known = FxHashMap::default();
        for &source in sources.iter().filter(|_| sources.len() > 1) {
            for at in movable(blocks[source].body().iter().enumerate().rev()) {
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
