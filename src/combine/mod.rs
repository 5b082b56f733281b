//! The combiner: value and memory rewrites in an e-graph. `docs/combiner.md` gives the whole idea.
//!
//! Instructions are entered in the order of the dominator tree. Each is extracted at once, at its own place, so there
//! is a valid program at every step, and the input's form is always there to fall back on. Stores are then pruned and
//! merged block by block, when it is known which loads are left.
//!
//! | Type | Knows |
//! |---|---|
//! | `language::Node`, `analysis::Rows`, `graph::Graph` | terms and their equalities, and nothing of the function |
//! | `program::Program` | the function, and which of its values is in which class |
//! | `memory::Memory` | what may alias, and which store came last |
//! | `extract::Extractor` | what one point of the function can have, and at what price |

mod analysis;
mod conditions;
mod demanded;
mod division;
mod extract;
mod graph;
mod language;
mod ledger;
mod memory;
mod params;
mod plain;
mod program;
mod promises;
mod rules;
mod seen;
mod target;
#[cfg(test)]
mod tests;
mod vectors;
mod walk;

use crate::analysis::{Aliasing, Verdicts};
use crate::ir::{Dominators, Function, Op};
use crate::target::RuleKinds;
use crate::{Context, Result, prepare};
use memory::Memory;
use program::Program;

/// The name of everything that `--stats` can count here, and that `--disable-rule` can turn off.
pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    rules::RULES.iter().chain(ledger::REWRITES).copied()
}

/// The combiner runs before each pass that changes the graph, and a last time after the legalizer.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Phase {
    /// Any type and operation will do. Branches and promises decide comparisons, and accesses keep their shapes.
    Early,
    /// The function is legal and stays so. Accesses take the shapes that suit the target.
    #[default]
    Late,
}

/// The early run. Tells whether it has found anything that may be of use to the passes that change the graph.
pub(crate) fn simplify(function: &mut Function, cx: &mut Context) -> Result<bool> {
    let has_news = combine(function, cx, Phase::Early)?;
    Ok(prepare::fold_branches(function) | has_news)
}

/// The late run. Tells whether it may have made a shuffle, which need not be legal: only the legalizer knows which
/// instructions one takes.
pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<bool> {
    let first_new = function.insts.len();
    combine(function, cx, Phase::Late)?;
    Ok(function.insts.items[first_new..].iter().any(|inst| matches!(inst.op, Op::Shuffle(_))))
}

fn combine(function: &mut Function, cx: &mut Context, phase: Phase) -> Result<bool> {
    let cfg = prepare::reachable_graph(function);
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let dominators = Dominators::new(&cfg);
        let mut memory = Memory::new(function, Aliasing::new(cx.module, verdicts, function), cx.options);
        let mut program = Program::new(function, cx, &cfg, &dominators, phase);
        let negated = walk::walk(&mut program, &mut memory);
        program.commit();
        if phase == Phase::Late && !program.target.leaves_memory {
            memory::choose_stores(&mut program, &mut memory);
        }
        let Program { function, graph, has_news, .. } = program;
        // What comes round a loop is settled only now.
        if has_news && phase == Phase::Early {
            prepare::remove_trivial_params(function, &cfg);
        }
        memory.checker.finish(&mut cx.report)?;
        negated.into_iter().for_each(|block| function.blocks[block].edges.swap(0, 1));
        // For a verifier's sake, markers and barriers have held the early run back.
        if phase == Phase::Early && !cx.target.has_verifier() {
            seen::remember(function);
        }
        graph.ledger.report(function, cx);
        Ok(has_news)
    })
}
