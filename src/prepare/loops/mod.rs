//! Passes on natural loops.
//!
//! Most of them stand together in the list of passes, and share one [`Forest`] for as long as none changes anything.
//! They leave values unfolded, for the combiner.

mod checks;
mod delete;
mod exit_tests;
mod expand;
mod form;
mod hints;
mod hoist;
mod idioms;
mod increments;
mod memory;
mod partial;
mod peel;
mod promote;
mod reduce;
mod rotate;
mod unroll;
mod unswitch;
mod variables;
mod widen;

pub(crate) use checks::move_range_checks;
pub(crate) use delete::delete_idle_loops;
pub(crate) use exit_tests::replace_exit_tests;
pub(crate) use hoist::{hoist_from_tests, hoist_invariants, hoist_vectors};
pub(crate) use idioms::replace_idioms;
pub(crate) use increments::place_increments;
pub(crate) use partial::unroll_partly;
pub(crate) use promote::promote_locations;
pub(crate) use reduce::reduce_strength;
pub(crate) use rotate::rotate_loops;
pub(crate) use unroll::unroll_loops;
pub(crate) use unswitch::unswitch_loops;
pub(crate) use variables::remove_redundant_variables;
pub(crate) use widen::widen_variables;

use crate::Context;
use crate::analysis::{Forest, Loop};
use crate::ir::{Arena, Block, Function};
use form::SimpleForm;

/// How often a pass runs in a row. Each time it can get one level further out in a nest.
const MAX_RUNS: usize = 4;

pub(crate) type LoopPass = fn(&mut Function, &Forest, &mut Context) -> Change;

/// What a pass has done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    /// At most, it has moved instructions, and told the forest.
    Nothing,
    /// It has changed instructions and parameters, and may have left copies and dead code.
    Values,
    /// It has also changed the graph, and may have left needless blocks.
    Graph,
    /// The same, and the pass may find more to do with a new forest.
    Unfinished,
}

impl Change {
    fn only_if(self, changed: bool) -> Change {
        if changed { self } else { Change::Nothing }
    }
}

/// What lasts from one loop pass to the next.
#[derive(Default)]
pub(crate) struct LoopPasses {
    form: Option<SimpleForm>,
    has_no_loops: bool,
}

impl LoopPasses {
    /// Tells whether the pass has changed the graph. Only then is it worth folding values at once: what the other passes
    /// leave decides no branch, and can wait for the combiner's last run.
    pub fn run(&mut self, pass: LoopPass, function: &mut Function, cx: &mut Context) -> bool {
        let mut made_work = false;
        for _ in 0..MAX_RUNS {
            if self.form.is_none() && !self.has_no_loops {
                self.form = SimpleForm::new(function);
                self.has_no_loops = self.form.is_none();
            }
            let Some(form) = &self.form else { break };
            let change = pass(function, &form.forest, cx);
            if change != Change::Nothing {
                function.resolve_copies();
            }
            made_work |= change >= Change::Graph;
            match change {
                Change::Nothing => {}
                Change::Values => self.form = self.form.take().map(|form| form.refresh(function)),
                Change::Graph | Change::Unfinished => {
                    self.form = None;
                    super::tidy(function);
                }
            }
            if change != Change::Unfinished {
                break;
            }
        }
        made_work
    }

    pub fn is_done(&self) -> bool {
        self.has_no_loops
    }

    pub fn finish(self, function: &mut Function) {
        if let Some(form) = self.form {
            form.undo(function);
        }
    }
}

/// The loops that the forest no longer describes, since a pass has added blocks to a loop inside them.
struct Outdated {
    headers: Arena<Block, bool>,
    change: Change,
}

impl Outdated {
    fn new(function: &Function) -> Outdated {
        Outdated { headers: Arena::filled(function.blocks.len(), false), change: Change::Nothing }
    }

    fn contains(&self, lp: Loop) -> bool {
        self.headers[lp.header]
    }

    fn note_rewrite(&mut self, lp: Loop) {
        self.change = self.change.max(Change::Graph);
        let mut inner = lp.header;
        while let Some(outer) = lp.forest.nest.loops.outer(inner).filter(|&outer| !self.headers[outer]) {
            self.headers[outer] = true;
            self.change = Change::Unfinished;
            inner = outer;
        }
    }
}
