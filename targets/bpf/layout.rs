//! Puts a program's blocks in a row, and encodes them.
//!
//! A block needs a `goto` unless one of its targets comes next, so blocks are first linked into chains with as few of
//! those as a greedy choice finds. Below level v2 some comparisons exist only one way round, and `&` has no opposite.

use object::{Endianness, elf};
use smallvec::SmallVec;

use super::assembler::{Labels, Output};
use super::features::{V2, V4};
use super::insn::*;
use super::program::{Block, Line, Link, Program};
use crate::ir::Origin;
use crate::machine::{Code, Referent, Relocation};
use crate::target::Features;
use crate::{Context, Error, Result};

/// What inline assembly calls label number `index` of piece number `piece`.
pub(super) fn label_name(piece: u32, index: usize) -> String {
    format!(".Lasm{piece}_{index}")
}

/// Each comparison, its opposite, and its mirror image.
const RELATIVES: [[u8; 3]; 10] = [
    [JEQ, JNE, JEQ],
    [JNE, JEQ, JNE],
    [JGT, JLE, JLT],
    [JGE, JLT, JLE],
    [JLT, JGE, JGT],
    [JLE, JGT, JGE],
    [JSGT, JSLE, JSLT],
    [JSGE, JSLT, JSLE],
    [JSLT, JSGE, JSGT],
    [JSLE, JSGT, JSGE],
];

/// The instruction that jumps where a branch would take edge number `edge`, if the level has one.
fn jump_along(branch: Insn, edge: usize, features: Features) -> Option<Insn> {
    let relative = |operation, which: usize| RELATIVES.iter().find(|row| row[0] == operation).map(|row| row[which]);
    let with = |operation: u8| branch.code & 0x0f | operation;
    match if edge == 0 { branch.operation() } else { relative(branch.operation(), 1)? } {
        less @ (JLT | JLE | JSLT | JSLE) if !features.has(V2) => {
            let code = with(relative(less, 2)?);
            branch.has_source().then_some(Insn { code, dst: branch.src, src: branch.dst, ..branch })
        }
        operation => Some(Insn { code: with(operation), ..branch }),
    }
}

/// The targets that could come next at no cost, the best first.
fn followers(program: &Program, block: &Block, features: Features) -> SmallVec<[usize; 2]> {
    let last = block.last();
    if !last.is_branch() {
        return block.targets.iter().copied().take(1).collect();
    }
    let edges = (0..2).filter(|&edge| jump_along(last.insn, 1 - edge, features).is_some());
    let mut followers: SmallVec<[usize; 2]> = edges.map(|edge| block.targets[edge]).collect();
    followers.sort_unstable_by_key(|&to| (exactness(program, block, to), to));
    followers
}

/// In a loop it is worth a `goto` that a block which only notes a match is not walked before the way round it.
fn set_matches_aside(program: &Program, followers: &mut [SmallVec<[usize; 2]>]) {
    // Blocks are in reverse post-order, so one is in a loop if an edge leads from it or past it to before it.
    let mut earliest = usize::MAX;
    for (index, block) in program.blocks.iter().enumerate().rev() {
        earliest = block.targets.iter().copied().fold(earliest, usize::min);
        if let [join, side] = followers[index][..]
            && earliest <= index
            && program.blocks[side].goes_to() == Some(join)
            && matches!(exactness(program, block, side), (1.., true))
        {
            followers[index].pop();
            followers[side].clear();
        }
    }
}

/// How much the verifier will know on the way from a branch to one of its targets, on a rough scale.
///
/// It walks the next block first, and later cuts off each path whose state is within one that it has finished. So the
/// path that leaves the widest ranges must be the next block: if it comes second, all that follows is walked again,
/// and in a loop again for each round.
fn exactness(program: &Program, block: &Block, to: usize) -> (u8, bool) {
    let side = &program.blocks[to];
    let only = |test: fn(&Line) -> bool| side.goes_to().is_some() && side.body().iter().all(test);
    let sets_constants = only(|line| line.constant().is_some());
    let computes_nothing =
        only(|line| line.constant().is_some() || line.is_copy() || matches!(line.link, Link::Spill(_)));
    // A test for zero is mostly of a pointer or a flag, whose two cases are apart in any order.
    let test = block.last().insn;
    let equal_edge = [JEQ, JNE].iter().position(|&operation| operation == test.operation());
    let learns_value = equal_edge.is_some_and(|edge| block.targets[edge] == to) && (test.has_source() || test.imm != 0);
    (u8::from(sets_constants) + u8::from(computes_nothing), learns_value)
}

fn only_exits(block: &Block) -> bool {
    matches!(&block.lines[..], [only] if only.insn.code == EXIT)
}

fn order(program: &Program, features: Features) -> Vec<usize> {
    let count = program.blocks.len();
    let mut followers: Vec<_> = program.blocks.iter().map(|block| followers(program, block, features)).collect();
    set_matches_aside(program, &mut followers);
    let mut suitors = vec![0; count];
    followers.iter().flatten().for_each(|&to| suitors[to] += 1);
    // Each block's successor in its chain, whether it has a predecessor, and for each end of a chain the other end.
    let (mut next, mut is_linked, mut other_end) = (vec![None; count], vec![false; count], Vec::from_iter(0..count));
    // First the links that nothing competes for, then those of blocks that have no other choice, then any.
    for round in 0..3 {
        for from in (0..count).rev() {
            let is_open = |&&to: &&usize| next[from].is_none() && !is_linked[to] && other_end[from] != to;
            let mut open = followers[from].iter().filter(is_open);
            let choice = match round {
                0 => open.find(|&&to| suitors[to] == 1),
                1 => open.next().filter(|_| open.next().is_none()),
                _ => open.next(),
            };
            if let Some(&to) = choice {
                let (head, tail) = (other_end[from], other_end[to]);
                (next[from], is_linked[to], other_end[head], other_end[tail]) = (Some(to), true, tail, head);
            }
        }
    }
    let heads = (0..count).filter(|&block| !is_linked[block]);
    heads.flat_map(|head| std::iter::successors(Some(head), |&block| next[block])).collect()
}

/// A line in its final place, with the block that it jumps to.
struct Placed {
    line: Line,
    to: Option<usize>,
    /// Whether the jump needs more than 16 bits.
    is_long: bool,
}

/// The lines in a row, and the position of each block's first.
fn flatten(program: &Program, features: Features) -> (Vec<Placed>, Vec<usize>) {
    let order = order(program, features);
    let (mut row, mut starts) = (Vec::new(), vec![0; program.blocks.len()]);
    for (position, &index) in order.iter().enumerate() {
        let (block, next) = (&program.blocks[index], order.get(position + 1).copied());
        starts[index] = row.len();
        let mut add = |line, to| row.push(Placed { line, to, is_long: false });
        block.body().iter().for_each(|&line| add(line, None));
        let (last, mut onward) = (*block.last(), block.targets.first().copied());
        if last.is_branch() {
            let jumps = (0..2).filter_map(|edge| Some((edge, jump_along(last.insn, edge, features)?)));
            let is_free = |to: usize| (Some(to) == next, only_exits(&program.blocks[to]));
            if let Some((edge, insn)) = jumps.rev().max_by_key(|&(edge, _)| is_free(block.targets[1 - edge])) {
                add(Line { insn, ..last }, Some(block.targets[edge]));
                onward = Some(block.targets[1 - edge]);
            }
        } else if block.goes_to().is_none() {
            add(last, None);
        }
        match onward.filter(|_| onward != next) {
            Some(to) if only_exits(&program.blocks[to]) => add(*program.blocks[to].last(), None),
            Some(to) => add(Line::goto(last.origin), Some(to)),
            None => {}
        }
    }
    // The verifier refuses an instruction that nothing reaches, which a lone `exit` may have become.
    let mut is_reached = vec![false; program.blocks.len()];
    let labels = program.blocks.iter().filter(|block| matches!(block.last().link, Link::Assembly(_)));
    let labels = labels.flat_map(|block| block.targets.iter().skip(1).copied());
    row.iter().filter_map(|placed| placed.to).chain(labels).chain([0]).for_each(|to| is_reached[to] = true);
    for index in order.into_iter().filter(|&index| !is_reached[index] && only_exits(&program.blocks[index])) {
        let before = row[starts[index] - 1].line;
        if matches!(before.insn.code, GOTO | EXIT) || before.link == Link::Deleted {
            row[starts[index]].line.delete();
        }
    }
    (row, starts)
}

/// The slots that the program takes, apart from its inline assembly and with every jump short.
pub(super) fn size(program: &Program, features: Features) -> usize {
    flatten(program, features).0.iter().map(|placed| placed.line.slots()).sum()
}

/// The offset in slots of each line and of the end, once every jump has the form that reaches.
fn measure(program: &Program, row: &mut [Placed], starts: &[usize], features: Features) -> Result<Vec<i64>> {
    // Two slots are kept in hand for each conditional jump, so one round settles all of them.
    let offsets = |row: &[Placed], is_long: &dyn Fn(&Placed) -> bool| {
        let slots = |placed: &Placed| match placed.line.link {
            Link::Assembly(piece) => program.assembly[piece as usize].size / SLOT,
            _ if placed.line.is_branch() && is_long(placed) => 3,
            _ => placed.line.slots(),
        };
        let ends = row.iter().scan(0, |end, placed| Some((*end += slots(placed) as i64, *end).1));
        std::iter::once(0).chain(ends).collect::<Vec<i64>>()
    };
    let is_far = |offsets: &[i64], at: usize, to: Option<usize>| {
        to.is_some_and(|to| i16::try_from(offsets[starts[to]] - offsets[at] - 1).is_err())
    };
    let short = offsets(row, &|_| false);
    let Some(far) = (0..row.len()).find(|&at| is_far(&short, at, row[at].to)) else { return Ok(short) };
    if !features.has(V4) {
        let message = "a jump is longer than 32767 instructions, which needs BPF level v4; or split the function";
        return Err(Error::limit(message).at(row[far].line.origin));
    }
    let worst = offsets(row, &|_| true);
    row.iter_mut().enumerate().for_each(|(at, placed)| placed.is_long = is_far(&worst, at, placed.to));
    Ok(offsets(row, &|placed| placed.is_long))
}

pub(super) fn encode(program: &Program, order: Endianness, cx: &Context, code: &mut Code) -> Result<()> {
    let (features, is_watched) = (cx.features, cx.options.snapshots.is_some());
    let (mut row, starts) = flatten(program, features);
    let offsets = measure(program, &mut row, &starts, features)?;
    let labels = labels(program, &row, &starts, &offsets)?;
    for (at, &Placed { line, to, is_long }) in
        row.iter().enumerate().filter(|(_, placed)| placed.line.link != Link::Deleted)
    {
        let (mut insn, offset) = (line.insn, code.bytes.len() as u32);
        let is_new =
            |last: &(u32, Origin)| if is_watched { last.1 != line.origin } else { last.1.debug != line.origin.debug };
        if (is_watched || line.origin.debug.present().is_some()) && code.origins.last().is_none_or(is_new) {
            code.origins.push((offset, line.origin));
        }
        let distance = to.map(|to| offsets[starts[to]] - offsets[at + 1]);
        match (line.link, distance) {
            (Link::Assembly(piece), _) => {
                let (bytes, relocations, start) =
                    (&mut code.bytes, &mut code.relocations, Referent::Symbol(code.symbol));
                let encoded =
                    program.assembly[piece as usize].encode(&labels, &mut Output { order, bytes, relocations, start });
                encoded.map_err(|error| error.at(line.origin))?;
                continue;
            }
            (Link::Symbol(symbol), _) => {
                let kind = if insn.code == WIDE { elf::R_BPF_64_64 } else { elf::R_BPF_64_32 }.0;
                let addend = std::mem::take(&mut insn.imm);
                code.relocations.push(Relocation { offset, kind, to: Referent::Symbol(symbol), addend });
            }
            (Link::Patch(placeholder), _) => code.patches.push((offset, placeholder)),
            (Link::Frame, _) => {
                Line::copy(insn.dst, FP, line.origin).insn.encode(order, &mut code.bytes);
                insn = Insn::new(ALU64 | ADD, insn.dst, 0, 0, insn.imm);
            }
            (_, Some(distance)) if is_long => {
                if line.is_branch() {
                    Insn { offset: 1, ..insn }.encode(order, &mut code.bytes);
                    Insn::new(GOTO, 0, 0, 1, 0).encode(order, &mut code.bytes);
                }
                insn = Insn::new(GOTOL, 0, 0, 0, distance);
            }
            (_, Some(distance)) => insn.offset = distance as i16,
            _ => {}
        }
        insn.encode(order, &mut code.bytes);
    }
    code.origins.retain(|&(offset, _)| (offset as usize) < code.bytes.len());
    Ok(())
}

/// The labels that inline assembly defines or jumps to.
fn labels(program: &Program, row: &[Placed], starts: &[usize], offsets: &[i64]) -> Result<Labels> {
    let mut labels = Labels::default();
    for (placed, &offset) in row.iter().zip(offsets) {
        if let Link::Assembly(piece) = placed.line.link {
            for (name, distance) in &program.assembly[piece as usize].labels {
                labels.define(name, offset as usize * SLOT + distance).map_err(|error| error.at(placed.line.origin))?;
            }
        }
    }
    for block in &program.blocks {
        if let Link::Assembly(piece) = block.last().link {
            for (index, &to) in block.targets.iter().skip(1).enumerate() {
                labels.define(&label_name(piece, index), offsets[starts[to]] as usize * SLOT)?;
            }
        }
    }
    Ok(labels)
}
