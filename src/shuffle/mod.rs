//! Chooses the instructions for all that only moves bytes among vectors: shuffles, insertions, extractions, masks of
//! whole bytes, and the loads that feed them. `docs/shuffles.md` gives the whole idea.
//!
//! The way the input spells such a thing says little about the best way to do it. So `trace` finds what each vector
//! holds and which of its bytes matter, `search` finds instructions for a list of bytes in the target's `table`, and
//! `cover` decides which of the vectors are made at all. Before that, `reshape` adapts the arithmetic between them.
//!
//! The only shuffles that are left take a register for one of another size, and need no instruction.

mod build;
mod bytes;
mod cover;
mod detours;
mod emit;
mod fit;
mod plan;
mod request;
mod reshape;
mod search;
mod table;
mod trace;

pub(crate) use table::{Arithmetic, Control, Mover, Pick, Reads, Use, VectorTable};

use crate::ir::hash::Set;
use crate::ir::{Block, Function, Op, Value};
use crate::target::Features;
use crate::{Context, Result, prepare};
use trace::Traces;

/// One rewrite of the arithmetic can make way for another.
const RESHAPING_ROUNDS: usize = 3;

/// What lasts from one function to the next, for one CPU.
#[derive(Default)]
struct Known {
    features: Option<Features>,
    table: VectorTable,
    answers: cover::Answers,
}

/// The target's instructions for a CPU.
type TableFor<'a> = &'a dyn Fn(Features) -> VectorTable;

/// Does nothing on a target that has no such instructions.
fn with_table(
    table_for: TableFor,
    cx: &mut Context,
    work: impl FnOnce(&mut Context, &mut Known) -> Result<()>,
) -> Result<()> {
    cx.with_scratch(|cx, known: &mut Known| {
        if known.features != Some(cx.features) {
            *known = Known { features: Some(cx.features), table: table_for(cx.features), answers: Default::default() };
        }
        if known.table.movers.is_empty() { Ok(()) } else { work(cx, known) }
    })
}

/// The part that comes before the legalizer.
pub(crate) fn build_vectors(function: &mut Function, table_for: TableFor, cx: &mut Context) -> Result<()> {
    if !function.insts.items.iter().any(|inst| matches!(inst.op, Op::InsertLane)) {
        return Ok(());
    }
    with_table(table_for, cx, |cx, known| {
        build::build_vectors(function, &known.table, cx.target.legal(cx.features));
        Ok(())
    })
}

fn moves_lanes(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Shuffle(_) | Op::InsertLane | Op::ExtractLane | Op::Splat => true,
        Op::Machine(_) | Op::Select => function[value].ty.is_vector(),
        _ => false,
    }
}

pub(crate) fn run(function: &mut Function, table_for: TableFor, cx: &mut Context) -> Result<()> {
    let optimizes = prepare::optimizes(function, cx);
    if !optimizes && function.masks.items.is_empty() {
        return Ok(());
    }
    let has_moves = |&block: &Block| function.blocks[block].insts.iter().any(|&value| moves_lanes(function, value));
    let blocks: Vec<Block> = function.blocks.keys().filter(has_moves).collect();
    if blocks.is_empty() {
        return Ok(());
    }
    with_table(table_for, cx, |cx, known| {
        let mut traces = Traces {
            table: &known.table,
            module: cx.module,
            optimizes,
            is_thorough: optimizes && !cx.is_light(),
            reshapes_loads: optimizes && !cx.options.locates_faults(),
            escaping: escaping(function),
            positions: Default::default(),
            facts: Vec::new(),
        };
        let mut replaced = Vec::new();
        for block in blocks {
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            traces.analyze(function, &insts);
            for _ in 0..if optimizes { RESHAPING_ROUNDS } else { 0 } {
                let Some(new) = reshape::reshape(function, &insts, &traces, cx.target.legal(cx.features)) else {
                    break;
                };
                insts = new;
                traces.analyze(function, &insts);
            }
            function.blocks[block].insts = cover::cover(function, &insts, &traces, &mut known.answers, &mut replaced)?;
        }
        // The traces speak of the old instructions, so those have stayed as they were.
        replaced.into_iter().for_each(|(old, new)| function.replace(old, new));
        function.resolve_copies();
        if optimizes {
            prepare::remove_dead_code(function);
            emit::uncast_loads(function);
        }
        Ok(())
    })
}

/// The values that are used outside their own block.
fn escaping(function: &Function) -> Set<Value> {
    let homes = function.homes();
    let mut escaping = Set::default();
    for (block, data) in function.blocks.iter() {
        let operands = data.insts.iter().flat_map(|&value| &function[value].args);
        escaping.extend(operands.filter(|&&arg| homes[arg] != block));
        escaping.extend(data.edges.iter().flat_map(|edge| &edge.args));
    }
    escaping
}
