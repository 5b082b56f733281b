//! The combiner: value and memory rewrites in an e-graph, then the schedule. `docs/combiner.md` gives the whole idea.
//!
//! Instructions are entered in the order of the dominator tree. Each is extracted at once, at its own place, so there
//! is a valid program at every step, and the input's form is always there to fall back on. Stores are then pruned and
//! merged block by block, when it is known which loads are left.

mod division;
mod extract;
mod graph;
mod known;
mod ledger;
mod memory;
mod program;
mod promises;
mod rules;
#[cfg(test)]
mod tests;
mod walk;

use crate::dag::{self, Aliasing, Verdicts};
use crate::ir::{Cfg, Dominators, Function};
use crate::target::RuleKinds;
use crate::{Context, Result, prepare};
use program::Combiner;

/// The name of everything that `--stats` can count here, and that `--disable-rule` can turn off.
pub(crate) fn rule_names() -> impl Iterator<Item = &'static str> {
    rules::RULES.iter().chain(ledger::REWRITES).copied()
}

/// Tells whether it has made a shuffle, which need not be legal: only the legalizer knows which instructions one takes.
pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<bool> {
    let mut cfg = Cfg::new(function);
    if cfg.order.len() < function.blocks.len() {
        prepare::remove_unreachable(function);
        cfg = Cfg::new(function);
    }
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let dominators = Dominators::new(&cfg);
        let mut aliasing = Aliasing::new(cx.module, verdicts, function);
        let mut combiner = Combiner::new(function, cx, &mut aliasing, &cfg, &dominators);
        let branches = combiner.walk();
        combiner.choose_stores();
        let (mut ledger, mut checker, has_shuffles) = (combiner.graph.ledger, combiner.checker, combiner.has_shuffles);
        dag::schedule(function, &mut aliasing, &mut checker, || ledger.fire(ledger::SINK, RuleKinds::empty()));
        checker.report(cx);
        checker.finish()?;
        branches.finish(function);
        ledger.report(function, cx);
        Ok(has_shuffles)
    })
}
