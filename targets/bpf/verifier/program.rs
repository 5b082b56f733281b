//! A function's finished bytes as a graph of blocks. Inline assembly is no different from other code here.

use std::sync::Arc;

use smallvec::SmallVec;

use super::callees::{Callee, Callees};
use super::state::{Locations, REGISTERS, word_of};
use crate::ir::{self, Arena, Block, Cfg, Dominators, Function, Loops, Op, SymbolId, Value};
use crate::machine::{Code, Referent};
use crate::targets::bpf::insn::*;

/// How many sweeps liveness gets. A register that it misses only makes two paths look alike.
const MOST_SWEEPS: usize = 8;
/// What a call overwrites.
const CALL_REGISTERS: Locations = 0b11_1111;

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub insn: Insn,
    /// The IR instruction that it was made for.
    pub source: Value,
    /// What it calls or takes the address of, and the offset from that.
    pub symbol: Option<(SymbolId, i64)>,
    /// Whether the loader puts another number in it.
    pub is_patched: bool,
    /// How many a call has.
    pub arguments: usize,
    /// Whether it is a jump of which one way leaves a loop.
    pub is_loop_test: bool,
}

#[derive(Clone, Default)]
pub(super) struct Node {
    /// Its slots.
    pub start: usize,
    pub end: usize,
    /// Of two, the second is where the jump is taken.
    pub successors: SmallVec<[Block; 2]>,
    pub live: Locations,
    /// The static function that it ends with a call of.
    pub callee: Option<Arc<Callee>>,
}

pub(in super::super) struct Program {
    /// One for each slot.
    pub(super) steps: Vec<Step>,
    /// The first is empty, so that no edge leads to it.
    pub(super) blocks: Arena<Block, Node>,
    pub cfg: Cfg,
    pub loops: Loops,
    /// The words of the stack that are ever loaded through `r10`.
    pub loaded: Locations,
}

pub(super) fn is_jump(insn: Insn) -> bool {
    matches!(insn.class(), JMP | JMP32) && !matches!(insn.code, CALL | CALLX)
}

/// The slots at which a block goes on after its last instruction.
fn onward(insn: Insn, at: usize) -> SmallVec<[usize; 2]> {
    let next = at + 1;
    match insn.code {
        EXIT | GOTOX => SmallVec::new(),
        GOTO => [next.wrapping_add_signed(insn.offset.into())][..].into(),
        GOTOL => [next.wrapping_add_signed(insn.imm as isize)][..].into(),
        _ if is_jump(insn) => [next, next.wrapping_add_signed(insn.offset.into())].into(),
        _ => [next][..].into(),
    }
}

/// What an instruction reads, and what it overwrites.
fn effects(step: &Step) -> (Locations, Locations) {
    let insn = step.insn;
    let dst = 1 << insn.dst;
    let src = 1 << insn.src;
    let operand = if insn.has_source() { src } else { 0 };
    let word = |base| word_of(insn.offset.into()).map_or(0, |word| Locations::from(base == FP) << (REGISTERS + word));
    match insn.class() {
        ALU32 | ALU64 if insn.operation() == MOV => (operand, dst),
        ALU32 | ALU64 => (dst | operand, dst),
        LDX => (src | word(insn.src), dst),
        ST => (dst, word(insn.dst)),
        STX => (dst | src, word(insn.dst)),
        _ if insn.code == WIDE => (0, dst),
        _ if insn.code == EXIT => (1, 0),
        _ if matches!(insn.code, GOTO | GOTOL | MAY_GOTO) => (0, 0),
        _ if is_jump(insn) => (dst | operand, 0),
        _ => (((1 << step.arguments) - 1) << 1, CALL_REGISTERS),
    }
}

impl Program {
    /// Gives nothing if inline assembly has left what is no instruction, or jumps out of the function.
    pub fn decode(function: &Function, code: &Code, order: object::Endianness, callees: &Callees) -> Option<Program> {
        let mut steps = Vec::with_capacity(code.sources.len());
        for (at, &source) in code.sources.iter().enumerate() {
            let insn = Insn::decode(code.bytes.get(at * SLOT..)?, order).filter(|insn| insn.dst.max(insn.src) <= FP)?;
            let is_call = function[source]
                .op
                .call()
                .is_some_and(|call| matches!(function.calls[call].callee, ir::Callee::Pointer));
            let arguments = if is_call { (function[source].args.len() - 1).min(5) } else { 5 };
            steps.push(Step { insn, source, symbol: None, is_patched: false, arguments, is_loop_test: false });
        }
        for relocation in &code.relocations {
            let step = steps.get_mut(relocation.offset as usize / SLOT)?;
            match relocation.to {
                Referent::Symbol(symbol) => step.symbol = Some((symbol, relocation.addend)),
                _ => step.is_patched = true,
            }
        }
        code.patches.iter().for_each(|&(offset, _)| steps[offset as usize / SLOT].is_patched = true);

        let calls = steps.iter().enumerate().filter(|(_, step)| step.insn.code == CALL);
        let calls: Vec<_> = calls
            .filter_map(|(at, step)| Some((at + 1, callees.get(function, function.callee(step.source)?)?)))
            .collect();
        let mut blocks = split(&steps, calls.iter().map(|&(end, _)| end))?;
        for (end, callee) in calls {
            let block = blocks.items.partition_point(|node| node.end < end);
            blocks.items[block].callee = Some(callee);
        }
        let cfg = Cfg::of_graph(blocks.len(), |block| &blocks[block].successors, |successors, edge| successors[edge]);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        for (block, node) in blocks.iter().filter(|(_, node)| node.successors.len() == 2) {
            let last = &mut steps[node.end - 1];
            let leaves = node.successors.iter().any(|&to| loops.depth(to) < loops.depth(block));
            last.is_loop_test = leaves && function[last.source].op == Op::Branch;
        }
        let mut program = Program { steps, blocks, cfg, loops, loaded: 0 };
        program.find_live();
        Some(program)
    }

    /// The slots at which a block's instructions start.
    pub fn slots(&self, block: Block) -> impl DoubleEndedIterator<Item = usize> {
        (self.blocks[block].start..self.blocks[block].end).filter(|&at| self.steps[at].insn.code != 0)
    }

    fn find_live(&mut self) {
        let summarize = |block| {
            let each = self.slots(block).rev().map(|at| effects(&self.steps[at]));
            each.fold((0, 0), |(live, all), (reads, writes)| (live & !writes | reads, all | writes))
        };
        let summaries: Arena<Block, (Locations, Locations)> = self.blocks.keys().map(summarize).collect();
        self.loaded = self.steps.iter().fold(0, |loaded, step| loaded | effects(step).0);
        for _ in 0..MOST_SWEEPS {
            let mut changed = false;
            for &block in self.cfg.order.iter().rev() {
                let (reads, writes) = summaries[block];
                let after = self.blocks[block].successors.iter().fold(0, |live, &to| live | self.blocks[to].live);
                let live = (after & !writes | reads) & !(1 << FP);
                changed |= std::mem::replace(&mut self.blocks[block].live, live) != live;
            }
            if !changed {
                break;
            }
        }
    }
}

fn split(steps: &[Step], after_calls: impl Iterator<Item = usize>) -> Option<Arena<Block, Node>> {
    let mut starts = vec![0, steps.len()];
    starts.extend(after_calls);
    for (at, step) in steps.iter().enumerate().filter(|(_, step)| is_jump(step.insn)) {
        starts.extend(onward(step.insn, at).into_iter().chain([at + 1]));
    }
    starts.sort_unstable();
    starts.dedup();
    if steps.is_empty() || starts.last() != Some(&steps.len()) {
        return None;
    }
    let block_at = |slot: usize| Some(Block(1 + starts[..starts.len() - 1].binary_search(&slot).ok()? as u32));
    let mut blocks = Arena::default();
    blocks.push(Node { successors: [Block(1)][..].into(), ..Node::default() });
    for pair in starts.windows(2) {
        let last = pair[1] - 1;
        let successors = onward(steps[last].insn, last).into_iter().map(block_at).collect::<Option<_>>()?;
        blocks.push(Node { start: pair[0], end: pair[1], successors, live: 0, callee: None });
    }
    Some(blocks)
}
